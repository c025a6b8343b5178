//! Choosing the CPU or a GPU.

use super::{driver, guard};
use anyhow::{Context, Result, bail, ensure};
use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering},
};
use tch::{Cuda, Device, Kind, Tensor};

/// The folder of the libtorch that this build links.
pub const LIBTORCH_FOLDER: &str = env!("TCHREC_LIBTORCH_LIB");
/// The libtorch release that this build needs.
pub const LIBTORCH_VERSION: &str = env!("TCHREC_LIBTORCH_VERSION");

static ON_DEMAND: AtomicBool = AtomicBool::new(false);

/// Turns `auto`, `cpu`, `cuda` or `cuda:N` into a device, or says why it cannot be had.
/// `auto` is the GPU of [`find_gpu`], or else the CPU.
pub fn choose_device(name: &str) -> Result<Device> {
    let index = match name {
        "cpu" => return Ok(Device::Cpu),
        "auto" => return Ok(auto_device(|_| ())),
        "cuda" => 0,
        _ => name
            .strip_prefix("cuda:")
            .and_then(|index| index.parse().ok())
            .with_context(|| format!("unknown device `{name}`: use auto, cpu, cuda or cuda:N"))?,
    };
    usable(Device::Cuda(index))
}

/// The GPU of [`find_gpu`], or else the CPU. A machine that has NVIDIA's driver is told why.
pub fn auto_device(tell: impl FnOnce(&str)) -> Device {
    // A machine without the driver is spared the time and memory of loading the CUDA library.
    if !driver::is_installed() {
        return Device::Cpu;
    }
    find_gpu().unwrap_or_else(|reason| {
        tell(&format!("using the CPU: {reason:#} (see libtorch-setup.md; --device cpu skips this check)"));
        Device::Cpu
    })
}

/// The first GPU on which a small calculation comes out right, or the reason why there is none.
pub fn find_gpu() -> Result<Device> {
    let mut reasons = Vec::new();
    for device in (0..count_gpus()?).map(Device::Cuda) {
        match probe(device) {
            Ok(()) => return Ok(device),
            Err(reason) => reasons.push(format!("{reason:#}")),
        }
    }
    bail!("{}", reasons.join("; "))
}

/// The device, once it is known to work. Call it before a device is used, even the CPU.
pub fn usable(device: Device) -> Result<Device> {
    const NO_GPU: &str = "no GPU can be used (pass --device cpu, or see `tchrec doctor`)";
    if let Device::Cuda(index) = device {
        let count = count_gpus().context(NO_GPU)?;
        ensure!(index < count, "there is no cuda:{index}: {count} GPU(s) were found");
        probe(device).context(NO_GPU)?;
    } else if !ON_DEMAND.load(Ordering::Relaxed) && driver::is_installed() {
        // libtorch counts the GPUs once, at the first backward pass on any device.
        load_cuda();
    }
    Ok(device)
}

/// Spares work on the CPU the loading of libtorch's CUDA library, on a machine with a GPU. In return, a program
/// that does want the GPU must choose it before its first fit or query.
pub fn load_cuda_on_demand() {
    ON_DEMAND.store(true, Ordering::Relaxed);
}

/// libtorch counts a card that it has no kernels for, and fails only when one is launched.
fn probe(device: Device) -> Result<()> {
    static PASSED: OnceLock<Device> = OnceLock::new();
    if PASSED.get() == Some(&device) {
        return Ok(());
    }
    let calculate = || {
        let matrix = Tensor::f_arange(4, (Kind::Float, device))?.f_view([2, 2])?;
        let sum = matrix.f_matmul(&matrix)?.f_sum(None)?.f_double_value(&[])?;
        ensure!(sum == 22.0, "it gave {sum} in place of 22");
        Ok(())
    };
    guard::catch(calculate).with_context(|| format!("{} failed a small test calculation", device_name(device)))?;
    PASSED.get_or_init(|| device);
    Ok(())
}

/// `cpu` or `cuda:N`.
pub fn device_name(device: Device) -> String {
    match device {
        Device::Cuda(index) => format!("cuda:{index}"),
        _ => "cpu".into(),
    }
}

/// The number of GPUs that libtorch sees, or the reason why there is none.
pub fn count_gpus() -> Result<usize> {
    if let Err(reason) = load_cuda() {
        bail!("libtorch's CUDA library did not load, as is normal for the CPU set-up: {reason}");
    }
    match Cuda::device_count() {
        0 => bail!("libtorch's CUDA library loaded, but found no NVIDIA GPU with a working driver"),
        count => Ok(count as usize),
    }
}

/// Linkers drop `torch_cuda`, since no symbol names it, and libtorch then reports no GPU.
/// It registers itself when loaded, which must happen before the first question about CUDA.
fn load_cuda() -> &'static Result<(), String> {
    static LOADED: OnceLock<Result<(), String>> = OnceLock::new();
    LOADED.get_or_init(|| {
        let name = libloading::library_filename("torch_cuda");
        // The bare name follows the same search as the linked libraries, so the two always match.
        // SAFETY: the library's initialisers only register kernels, and it is never unloaded.
        #[cfg(unix)]
        let library = unsafe {
            use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
            Library::open(Some(&name), RTLD_LAZY | RTLD_GLOBAL)
        };
        #[cfg(not(unix))]
        let library = unsafe { libloading::Library::new(&name) };
        library.map(std::mem::forget).map_err(|error| anyhow::Error::from(error).root_cause().to_string())
    })
}
