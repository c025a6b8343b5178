use super::{
    console::{Console, tell},
    duration,
    options::{Common, arguments, command_line},
    train::Fitting,
};
use anyhow::{Result, ensure};
use std::time::Duration;
use tchrec::{ModelKind, Run, Settings, Task, pairs};

/// Search settings on validation data, and save the best run
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tchrec tune ease ratings.csv --budget 30s
  tchrec tune auto ratings.csv --task ranking --budget 2m --out runs/best
  tchrec tune mf ratings.csv --set factors=32      --set holds a setting fixed")]
pub struct Tune {
    /// One of `tchrec models`, or `auto` to choose the model too
    model: String,
    /// Time for the search, as in 45s, 10m or 2h; reading the data, and testing and refitting the winner, are extra
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = duration::parse)]
    budget: Duration,
    /// For `auto` [default: rating if the data has ratings]
    #[arg(long)]
    task: Option<Task>,
    #[command(flatten)]
    fitting: Fitting,
}

impl Tune {
    pub fn run(self, common: &Common) -> Result<()> {
        let kind = (self.model != "auto").then(|| ModelKind::named(&self.model)).transpose()?;
        let fitting = &self.fitting;
        let console = Console::default();
        let lab = common.lab(&console, &fitting.measures.metrics)?;
        let fixed = fitting.overrides.settings()?;
        let path = fitting.output.path(&format!("tune-{}", self.model));
        if let Some(kind) = kind {
            kind.plan().set(fixed.clone()).check()?;
            ensure!(self.task.is_none_or(|task| task == kind.task), "{} is a {} model", kind.name, kind.task);
        }
        let destination = Run::claim(&path, fitting.output.force)?;
        let data = fitting.source.open()?;
        let task = kind.map(|kind| kind.task).or(self.task).or(fitting.measures.task());
        let task = task.unwrap_or_else(|| fitting.division.natural_task(&data));
        let split = fitting.division.split(&data, task, lab.seed)?;
        fitting.overrides.prepare_allocator();
        let tuning = match kind {
            Some(kind) => lab.tune(&kind.plan().set(fixed), &split, self.budget)?,
            None => lab.tune_auto(&fixed, &split, self.budget)?,
        };
        let record = fitting.finish(&lab, tuning.run, split, destination, &path)?;
        let command = self.repeat(&record.model, &tuning.overrides);
        tell(&format!("the best of {} trial(s) is repeated by:\n  {command}", tuning.trials.len()));
        let mut document = serde_json::to_value(&record)?;
        document["trials"] = tuning.trials.len().into();
        document["command"] = command.into();
        common.print(&document, &fitting.grid(&record, common.format()))
    }

    /// This command as `train`, with the winner's settings.
    fn repeat(&self, model: &str, overrides: &Settings) -> String {
        const DROPPED: [&str; 5] = ["--budget", "--task", "--set", "--out", "--format"];
        let mut words = vec!["train".into(), model.into()];
        let mut given = arguments();
        let mut leading = vec![self.model.as_str(), "tune"];
        while let Some(word) = given.next() {
            if DROPPED.contains(&word.as_str()) {
                given.next();
            } else if leading.last() == Some(&word.as_str())
                && words.last().is_none_or(|last: &String| {
                    !last.starts_with("--")
                        || last.contains('=')
                        || ["--no-refit", "--repeats"].contains(&last.as_str())
                })
            {
                leading.pop();
            } else if word != "--force" && !word.split_once('=').is_some_and(|(option, _)| DROPPED.contains(&option)) {
                words.push(word);
            }
        }
        words.extend(pairs(overrides).into_iter().flat_map(|pair| ["--set".into(), pair]));
        command_line(words)
    }
}
