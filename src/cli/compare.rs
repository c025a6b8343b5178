use super::{
    console::{Console, tell},
    options::{Common, Division, Measures, Output, Sweep, arguments, command_line},
    reading::Source,
};
use anyhow::{Result, ensure};
use tchrec::{Comparison, Entrant, MODELS, ModelKind, Split, Task, report::histograms};

/// Run a task's models on one split: a table, charts, a report, and a run for each
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tchrec compare ratings.csv --out runs/rating
  tchrec compare ratings.csv --task ranking --models ease,ials,vae
  tchrec compare ratings.csv --models mf,bayes --split kfold --folds 5
  tchrec compare splits/paper --models ials --set factors=32,64,128 --seeds 5 --format latex")]
pub struct Compare {
    /// [default: that of --models, or rating if the data has ratings]
    #[arg(long)]
    task: Option<Task>,
    /// The models to run beside the baseline [default: all of the task's]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    models: Vec<String>,
    #[command(flatten)]
    sweep: Sweep,
    #[command(flatten)]
    measures: Measures,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    division: Division,
    #[command(flatten)]
    source: Source,
}

impl Compare {
    pub fn run(self, common: &Common) -> Result<()> {
        let chosen = self.models.iter().map(|name| ModelKind::named(name.trim())).collect::<Result<Vec<_>>>()?;
        let console = Console::default();
        let lab = common.lab(&console, &self.measures.metrics)?;
        let shared = self.sweep.settings()?;
        let data = self.source.open()?;
        let task = self.task.or(chosen.first().map(|kind| kind.task)).or(self.measures.task());
        let task = task.unwrap_or_else(|| self.division.natural_task(&data));
        for kind in &chosen {
            ensure!(
                kind.task == task,
                "{} is a {} model, and this comparison is of {task} models",
                kind.name,
                kind.task
            );
        }
        lab.check_metrics(task)?;
        let goal = self.division.goal(&data, task)?;
        let protocols = self.division.protocols()?;
        let first_fold = Split::of(&data, goal, protocols[0], lab.seed)?;
        let is_wanted = |kind: &&'static ModelKind| match chosen.as_slice() {
            _ if kind.name == ModelKind::baseline(task).name => true,
            [] => lab
                .check(&kind.plan(), &first_fold)
                .inspect_err(|why| tell(&format!("{} is left out: {why:#}", kind.name)))
                .is_ok(),
            chosen => chosen.iter().any(|chosen| chosen.name == kind.name),
        };
        let kinds = MODELS.iter().filter(|kind| kind.task == task).filter(is_wanted);
        let entrants = Vec::from_iter(kinds.map(|kind| Entrant::new(kind.name, kind.plan())));
        let mut comparison = Comparison::open(lab, &data, shared, &self.output.path("compare"), self.output.force)?;
        comparison.picture("histograms", &histograms::of(&data))?;
        self.sweep.prepare_allocator();
        let mut first_fold = Some(first_fold);
        comparison.repeat(self.sweep.seeds.into(), |comparison| {
            for &protocol in &protocols {
                let split =
                    first_fold.take().map_or_else(|| Split::of(&data, goal, protocol, comparison.lab.seed), Ok)?;
                comparison.run(&entrants, &split)?;
            }
            Ok(())
        })?;
        conclude(comparison, &format!("Models for {task} on {}", data.name()), common)
    }
}

/// Writes the report and prints the table. A failed model makes the exit status non-zero, once the rest are safe.
pub fn conclude(comparison: Comparison, title: &str, common: &Common) -> Result<()> {
    let standings = comparison.finish(title, &command_line(arguments()))?;
    common.print(&standings, &if common.format().is_for_people() { standings.summary() } else { standings.grid() })?;
    let failures: Vec<String> =
        standings.failures.iter().map(|(name, error)| format!("{name} failed: {error}")).collect();
    ensure!(failures.is_empty(), failures.join("\n"));
    Ok(())
}
