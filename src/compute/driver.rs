//! NVIDIA's driver, for what libtorch cannot say: whether there is one, and how much memory a card has.

use libloading::Library;
use std::{
    ffi::{c_int, c_uint},
    sync::LazyLock,
};

const NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
const SUCCESS: c_int = 0;

// SAFETY: loading the driver starts nothing, and it is never unloaded.
static DRIVER: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new(NAME) }.ok());

pub fn is_installed() -> bool {
    DRIVER.is_some()
}

/// In bytes. The driver numbers the cards as libtorch does.
pub fn total_memory(index: usize) -> Option<u64> {
    let driver = DRIVER.as_ref()?;
    let mut card = 0;
    let mut bytes = 0;
    // SAFETY: the types are those of cuda.h, and each call writes only to the local that it is given.
    unsafe {
        let start = driver.get::<unsafe extern "C" fn(c_uint) -> c_int>("cuInit").ok()?;
        let find = driver.get::<unsafe extern "C" fn(*mut c_int, c_int) -> c_int>("cuDeviceGet").ok()?;
        let measure = driver.get::<unsafe extern "C" fn(*mut usize, c_int) -> c_int>("cuDeviceTotalMem_v2").ok()?;
        let is_found = start(0) == SUCCESS && find(&mut card, index.try_into().ok()?) == SUCCESS;
        (is_found && measure(&mut bytes, card) == SUCCESS).then_some(bytes as u64)
    }
}
