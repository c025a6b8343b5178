//! Choosing the CPU or a GPU.

use anyhow::{Context, Result, bail, ensure};
use std::{path::Path, sync::OnceLock};
use tch::{Cuda, Device};

/// The folder of the libtorch that this build links.
pub const LIBTORCH_FOLDER: &str = env!("TCHREC_LIBTORCH_LIB");
/// The libtorch release that this build needs.
pub const LIBTORCH_VERSION: &str = env!("TCHREC_LIBTORCH_VERSION");

/// Turns `auto`, `cpu`, `cuda` or `cuda:N` into a device, or says why it cannot be had.
pub fn choose_device(name: &str) -> Result<Device> {
    let index = match name {
        "cpu" => return Ok(Device::Cpu),
        "auto" if may_have_gpu() && count_gpus().is_ok() => return Ok(Device::Cuda(0)),
        "auto" => return Ok(Device::Cpu),
        "cuda" => 0,
        _ => name
            .strip_prefix("cuda:")
            .and_then(|index| index.parse().ok())
            .with_context(|| format!("unknown device `{name}`: use auto, cpu, cuda or cuda:N"))?,
    };
    usable(Device::Cuda(index))
}

/// The device, once it is known to exist. For a GPU this loads libtorch's CUDA library.
pub fn usable(device: Device) -> Result<Device> {
    if let Device::Cuda(index) = device {
        let count = count_gpus().context("no GPU can be used (pass --device cpu, or see `tchrec doctor`)")?;
        ensure!(index < count, "there is no cuda:{index}: {count} GPU(s) were found");
    }
    Ok(device)
}

/// `cpu` or `cuda:N`.
pub fn device_name(device: Device) -> String {
    match device {
        Device::Cuda(index) => format!("cuda:{index}"),
        _ => "cpu".into(),
    }
}

/// The number of usable GPUs, or the reason why there is none.
pub fn count_gpus() -> Result<usize> {
    if let Err(reason) = load_cuda() {
        bail!("libtorch's CUDA library did not load, as is normal for the CPU set-up: {reason}");
    }
    match Cuda::device_count() {
        0 => bail!("libtorch's CUDA library loaded, but found no NVIDIA GPU with a working driver"),
        count => Ok(count as usize),
    }
}

/// Spares a machine without NVIDIA's driver the time and memory of loading the CUDA library.
fn may_have_gpu() -> bool {
    !cfg!(target_os = "linux") || ["/dev/nvidiactl", "/dev/dxg"].iter().any(|node| Path::new(node).exists())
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
