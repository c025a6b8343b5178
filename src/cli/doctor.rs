use super::options::Common;
use anyhow::Result;
use serde_json::Value;
use tchrec::{
    fetch::{PUBLIC_SETS, cache_folder},
    report::{Cell, Grid},
    system,
};

pub fn run(common: &Common) -> Result<()> {
    let cuda = match system::count_gpus() {
        Ok(count) => format!("{count} GPU(s)"),
        Err(reason) => format!("not available: {reason}. To use a GPU, see libtorch-setup.md"),
    };
    let device = system::choose_device(&common.device)?;
    let sum = (tch::Tensor::from_slice(&[1.0_f32, 2.0]).f_to(device)? * 2.0).f_sum(None)?.f_double_value(&[])?;
    let fetched: Vec<&str> = PUBLIC_SETS.iter().filter(|set| set.fetched().is_ok()).map(|set| set.name).collect();
    let findings = [
        ("tchrec", env!("CARGO_PKG_VERSION").to_owned()),
        ("libtorch", format!("{}, built against {}", system::LIBTORCH_VERSION, system::LIBTORCH_FOLDER)),
        ("cuda_library", if tch::utils::has_cudart() { "loaded" } else { "not loaded" }.into()),
        ("cuda", cuda),
        (
            "device",
            format!(
                "{}, where a test sum is {}",
                system::device_name(device),
                if sum == 6.0 { "right" } else { "WRONG" }
            ),
        ),
        ("threads", rayon::current_num_threads().to_string()),
        ("free_memory", format!("{:.1} GB", system::available_memory() as f64 / 1e9)),
        ("cache", cache_folder().map_or_else(|error| error.to_string(), |folder| folder.display().to_string())),
        (
            "fetched",
            if fetched.is_empty() { "nothing yet; see `tchrec fetch --help`".into() } else { fetched.join(" ") },
        ),
    ];
    let grid = Grid::new(
        &["check", "found"],
        findings.iter().map(|(check, found)| [Cell::from(*check), found.as_str().into()]),
    );
    common.print(&findings.iter().cloned().collect::<Value>(), &grid)
}
