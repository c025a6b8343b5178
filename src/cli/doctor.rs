use super::{console::tell, options::Common};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use tchrec::{
    Dataset, Device, Lab, MODELS, ModelKind, Plan, Split, Task,
    fetch::{PUBLIC_SETS, cache_folder},
    parse_settings,
    report::{Cell, Grid},
    system,
};

/// The share by which two figures may differ. Rounding can move the epoch at which a fit stops.
const TOLERANCE: f64 = 0.02;

/// Report on libtorch, CUDA, threads and memory
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tchrec doctor
  tchrec doctor --models                 does every model work on this GPU?
  tchrec doctor --models ratings.csv     and is it quicker on these ratings?")]
pub struct Doctor {
    /// Fit every GPU model on the GPU and on the CPU, and print both results and times [default: on demo]
    #[arg(long, value_name = "DATA", num_args = 0..=1, default_missing_value = "demo")]
    models: Option<PathBuf>,
}

impl Doctor {
    pub fn run(self, common: &Common) -> Result<()> {
        self.models.map_or_else(|| report(common), |data| try_models(common, &data))
    }
}

fn report(common: &Common) -> Result<()> {
    let cuda = match system::find_gpu() {
        Ok(_) => format!("{} GPU(s)", system::count_gpus()?),
        Err(reason) => format!("not available: {reason:#}. To use a GPU, see libtorch-setup.md"),
    };
    let device = system::choose_device(&common.device)?;
    let sum = (tch::Tensor::from_slice(&[1.0_f32, 2.0]).f_to(device)? * 2.0).f_sum(None)?.f_double_value(&[])?;
    let outcome = if sum == 6.0 { "right" } else { "WRONG" };
    let memory = system::gpu_memory(device).map(|bytes| format!(" with {:.1} GB", bytes as f64 / 1e9));
    let name = system::device_name(device) + &memory.unwrap_or_default();
    let fetched: Vec<&str> = PUBLIC_SETS.iter().filter(|set| set.fetched().is_ok()).map(|set| set.name).collect();
    let findings = [
        ("tchrec", env!("CARGO_PKG_VERSION").to_owned()),
        ("libtorch", format!("{}, built against {}", system::LIBTORCH_VERSION, system::LIBTORCH_FOLDER)),
        ("cuda_library", if tch::utils::has_cudart() { "loaded" } else { "not loaded" }.into()),
        ("cuda", cuda),
        ("device", format!("{name}, where a test sum is {outcome}")),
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

/// One model's test figure and time on both devices.
#[derive(Serialize)]
struct Trial {
    model: &'static str,
    metric: Option<String>,
    cpu: Option<f64>,
    gpu: Option<f64>,
    cpu_seconds: Option<f64>,
    gpu_seconds: Option<f64>,
    verdict: String,
}

impl Trial {
    const COLUMNS: [&str; 7] = ["model", "metric", "cpu", "gpu", "cpu_seconds", "gpu_seconds", "verdict"];
    const AGREES: &str = "agrees";

    fn run(kind: &'static ModelKind, split: &Split, lab: Lab) -> Self {
        let fit = |device: Device, plan: Plan| {
            let run = Lab { device, ..lab }.fit(&plan, split);
            run.map(|run| run.record).with_context(|| format!("failed on {}", system::device_name(device)))
        };
        let outcomes = [Device::Cpu, lab.device].map(|device| fit(device, kind.plan()));
        let records = outcomes.each_ref().map(|outcome| outcome.as_ref().ok());
        let metric = records.iter().flatten().find_map(|record| Some(record.headline().iter().next()?.0));
        let [cpu, gpu] = records.map(|record| record?.headline().get(metric?));
        let [cpu_seconds, gpu_seconds] = records.map(|record| record.map(|record| record.fit_seconds));
        // The CPU's own engine may sample where the GPU's is exact, and then differs as another seed would.
        let by_graph = || {
            let plan = kind.plan().set(parse_settings(["engine=graph"]).ok()?);
            fit(Device::Cpu, plan).ok()?.headline().get(metric?)
        };
        let is_near = |cpu: f64| gpu.is_some_and(|gpu| (gpu - cpu).abs() <= TOLERANCE * cpu.abs());
        let verdict = match (outcomes.iter().find_map(|outcome| outcome.as_ref().err()), cpu) {
            (Some(error), _) => format!("{error:#}"),
            (None, None) => "the data has no held-out rows".into(),
            (None, Some(cpu)) if is_near(cpu) => Self::AGREES.into(),
            (None, Some(_)) => match by_graph().filter(|&cpu| is_near(cpu)) {
                Some(cpu) => format!("{} with engine=graph on the CPU, {cpu:.4}", Self::AGREES),
                None => format!("differs by over {}%", 100.0 * TOLERANCE),
            },
        };
        Self { model: kind.name, metric: metric.map(String::from), cpu, gpu, cpu_seconds, gpu_seconds, verdict }
    }

    fn row(&self) -> Vec<Cell<'_>> {
        let names = [self.model, self.metric.as_deref().unwrap_or("")].map(Cell::from);
        let figures = [self.cpu, self.gpu, self.cpu_seconds, self.gpu_seconds].map(Cell::from);
        names.into_iter().chain(figures).chain([self.verdict.as_str().into()]).collect()
    }
}

fn try_models(common: &Common, data: &Path) -> Result<()> {
    let device = match common.device.as_str() {
        "auto" => system::find_gpu().context("there is no GPU to try (see libtorch-setup.md)")?,
        name => system::choose_device(name)?,
    };
    ensure!(device.is_cuda(), "--models compares a GPU with the CPU: leave out --device cpu");
    let lab = Lab { device, seed: common.seed, ..Lab::default() };
    let data = Dataset::open(data)?;
    let mut trials = Vec::new();
    for task in [Task::Rating, Task::Ranking] {
        if task == Task::Rating && !data.has_ratings() {
            tell("the data has no ratings, so the rating models are not tried");
            continue;
        }
        let split = lab.split(&data, task)?;
        for kind in MODELS.iter().filter(|kind| kind.uses_gpu && kind.task == task) {
            tell(&format!("fitting {} on cpu and on {}", kind.name, system::device_name(device)));
            trials.push(Trial::run(kind, &split, lab));
        }
    }
    let document = json!({"device": system::device_name(device), "models": trials});
    common.print(&document, &Grid::new(&Trial::COLUMNS, trials.iter().map(Trial::row)))?;
    let failed = Vec::from_iter(
        trials.iter().filter(|trial| !trial.verdict.starts_with(Trial::AGREES)).map(|trial| trial.model),
    );
    ensure!(failed.is_empty(), "the devices do not agree on {}", failed.join(", "));
    Ok(())
}
