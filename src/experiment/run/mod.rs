//! A fitted model with its figures, and the folder that holds them.

pub(crate) mod first_release;

use crate::{
    data::held_out::LeftOut,
    eval::metrics::{Metric, Metrics},
    io::output::{
        Destination,
        ownership::{Contents, files_in},
    },
    model::settings::Settings,
    recommender::Recommender,
    report::{self, curves, tensorboard},
    train::Point,
};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::{
    fs,
    path::{Path, PathBuf},
};

const RECORD_FILE: &str = "metrics.json";
pub(crate) const RUN: Contents = Contents { kind: "run", proves_itself: first_release::wrote };

/// What was fitted and how it did: the content of `metrics.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The result's name; the model's, outside a study.
    pub name: String,
    /// The model's name.
    pub model: String,
    /// Every setting, defaults included.
    pub settings: Settings,
    /// How the model differs from the paper that gives it its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub differs_from_paper: Option<String>,
    /// The validation metric that chose its epochs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chosen_by: Option<Metric>,
    /// Where it was fitted.
    pub device: String,
    /// Epochs run in the first fit.
    pub epochs: usize,
    /// For each training loop of the model, the epoch whose weights were kept.
    pub kept_epochs: Vec<usize>,
    /// For each choice that the fit made between its own model and rivals: 0, or the rival's number.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<usize>,
    /// The first fit with its validation, without reading or saving.
    pub fit_seconds: f64,
    /// The second fit, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refit_seconds: Option<f64>,
    /// Scoring the test part, or the validation part where there is none.
    pub query_seconds: f64,
    /// Metrics on the validation part.
    pub valid: Metrics,
    /// Metrics on the test part.
    pub test: Metrics,
    /// What the validation part had that could not be scored.
    #[serde(default, skip_serializing_if = "LeftOut::is_empty")]
    pub valid_left_out: LeftOut,
    /// The same for the test part.
    #[serde(default, skip_serializing_if = "LeftOut::is_empty")]
    pub test_left_out: LeftOut,
    /// What the simplest model achieves on the same parts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// A study's own figures.
    #[serde(default, skip_serializing_if = "Metrics::is_empty")]
    pub published: Metrics,
    /// The seed of the split and the fit.
    pub seed: u64,
    /// Whether the saved model was then fitted again: on every rating, or on all of a training part from which
    /// validation was carved.
    pub refit: bool,
    /// Whether Ctrl-C ended it early.
    pub interrupted: bool,
    /// Changes with the data and its split.
    pub fingerprint: String,
    /// The release of tchrec.
    pub version: String,
}

/// The figures that a model must beat to be of any use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Baseline {
    /// The name of the model that has them.
    pub model: String,
    /// On the validation part.
    pub valid: Metrics,
    /// On the test part.
    pub test: Metrics,
}

impl Record {
    /// Reads a run's `metrics.json`.
    pub fn read(run: &Path) -> Result<Self> {
        let path = run.join(RECORD_FILE);
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// The test metrics, or the validation ones where there is no test part.
    pub fn headline(&self) -> &Metrics {
        if self.test.is_empty() { &self.valid } else { &self.test }
    }
}

/// The outcome of training.
pub struct Run {
    /// Settings and metrics.
    pub record: Record,
    /// The model.
    pub recommender: Recommender,
    /// The first fit's progress.
    pub curves: Vec<Point>,
    /// Each held-out row's or user's part in the deciding metric.
    pub(crate) cases: Vec<f32>,
    /// More files for the folder.
    pub(crate) extras: Vec<(&'static str, Vec<u8>)>,
}

impl Run {
    /// Saves to a folder that is new or empty.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.save_to(Self::claim(folder.as_ref(), false)?)
    }

    /// Reserves a folder for [`Run::save_to`]. With `force`, it may hold an earlier run.
    pub fn claim(folder: &Path, force: bool) -> Result<Destination> {
        Destination::claim(folder, &RUN, force)
    }

    /// [`Run::save_to`], except that an interrupted run goes beside a finished one. If it does, this returns where.
    pub fn save_to_or_beside(&self, destination: Destination) -> Result<Option<PathBuf>> {
        if !self.would_replace_finished(destination.path()) {
            return self.save_to(destination).map(|()| None);
        }
        let numbered = |number: usize| {
            let mut name = destination.path().as_os_str().to_owned();
            name.push(format!("-interrupted-{number}"));
            PathBuf::from(name)
        };
        let beside = (1..).map(numbered).find(|path| path.symlink_metadata().is_err()).context("no name is free")?;
        self.save(&beside)?;
        Ok(Some(beside))
    }

    fn would_replace_finished(&self, folder: &Path) -> bool {
        let is_taken = files_in(folder).is_ok_and(|files| !files.is_empty());
        self.record.interrupted && is_taken && !Record::read(folder).is_ok_and(|earlier| earlier.interrupted)
    }

    /// Saves to a reserved folder, which appears whole or not at all. An interrupted run never replaces a finished one.
    pub fn save_to(&self, destination: Destination) -> Result<()> {
        ensure!(
            !self.would_replace_finished(destination.path()),
            "{} holds a finished run, which an interrupted one does not replace",
            destination.path().display()
        );
        destination.fill(&self.recommender.sources, |folder| {
            let curves = &self.curves;
            let name = &self.record.name;
            let picture = std::thread::scope(|scope| {
                let draw = || report::png(&[curves::twin_chart(name, curves)]);
                let picture = curves::has_epochs(curves).then(|| scope.spawn(draw));
                self.recommender.write(folder)?;
                picture.map(|picture| picture.join().ok().context("the curves could not be drawn")?).transpose()
            })?;
            picture.map(|picture| fs::write(folder.join("curves.png"), picture)).transpose()?;
            fs::write(folder.join("curves.csv"), curves::to_csv(curves)?)?;
            fs::write(folder.join(RECORD_FILE), format!("{:#}\n", serde_json::to_value(&self.record)?))?;
            tensorboard::write(folder, curves)?;
            self.extras.iter().try_for_each(|(name, bytes)| Ok(fs::write(folder.join(name), bytes)?))
        })
    }
}
