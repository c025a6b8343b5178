//! The metrics, and their names on the command line and in JSON.

use crate::data::training::Task;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::{fmt::Display, str::FromStr};

/// A measure of quality. It prints as its key in [`Metrics`](super::Metrics) and in JSON, and parses from that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Metric {
    /// The mean absolute error.
    Mae,
    /// The root of the mean squared error.
    Rmse,
    /// The mean absolute error of the nearest step of the scale.
    MaeRounded,
    /// The share of ratings that the nearest step equals.
    Accuracy,
    /// The share of ratings between the predicted 10th and 90th percentiles.
    IntervalCoverage,
    /// The mean distance between those.
    IntervalWidth,
    /// [`ndcg`](super::ndcg) at a cut-off.
    Ndcg(usize),
    /// [`recall`](super::recall) at a cut-off.
    Recall(usize),
    /// [`capped_recall`](super::capped_recall) at a cut-off.
    CappedRecall(usize),
    /// [`precision`](super::precision) at a cut-off.
    Precision(usize),
    /// [`hit_rate`](super::hit_rate) at a cut-off.
    HitRate(usize),
    /// The mean [`reciprocal_rank`](super::reciprocal_rank) at a cut-off.
    Mrr(usize),
    /// The mean [`average_precision`](super::average_precision) at a cut-off.
    Map(usize),
    /// See [`personalization`](super::personalization).
    Personalization,
    /// See [`coverage`](super::coverage).
    Coverage,
}

impl Metric {
    fn all_at(k: usize) -> [Self; 15] {
        use Metric::*;
        [
            Ndcg(k),
            Recall(k),
            CappedRecall(k),
            Precision(k),
            HitRate(k),
            Mrr(k),
            Map(k),
            Personalization,
            Coverage,
            Mae,
            Rmse,
            MaeRounded,
            Accuracy,
            IntervalCoverage,
            IntervalWidth,
        ]
    }

    fn stem(self) -> &'static str {
        match self {
            Self::Mae => "mae",
            Self::Rmse => "rmse",
            Self::MaeRounded => "mae_rounded",
            Self::Accuracy => "accuracy",
            Self::IntervalCoverage => "interval_coverage",
            Self::IntervalWidth => "interval_width",
            Self::Ndcg(_) => "ndcg",
            Self::Recall(_) => "recall",
            Self::CappedRecall(_) => "capped_recall",
            Self::Precision(_) => "precision",
            Self::HitRate(_) => "hit_rate",
            Self::Mrr(_) => "mrr",
            Self::Map(_) => "map",
            Self::Personalization => "personalization",
            Self::Coverage => "coverage",
        }
    }

    /// How far down a list it looks, if it counts hits.
    pub fn cutoff(self) -> Option<usize> {
        use Metric::*;
        match self {
            Ndcg(k) | Recall(k) | CappedRecall(k) | Precision(k) | HitRate(k) | Mrr(k) | Map(k) => Some(k),
            _ => None,
        }
    }

    /// The task whose models it measures.
    pub fn task(self) -> Task {
        let is_of_lists = self.cutoff().is_some() || matches!(self, Self::Personalization | Self::Coverage);
        if is_of_lists { Task::Ranking } else { Task::Rating }
    }

    /// Whether lower is better.
    pub fn is_error(self) -> bool {
        matches!(self, Self::Mae | Self::Rmse | Self::MaeRounded | Self::IntervalWidth)
    }

    /// Whether it says how right a model is. The others would choose a model that answers at random.
    pub fn can_decide(self) -> bool {
        !matches!(self, Self::Personalization | Self::Coverage | Self::IntervalCoverage | Self::IntervalWidth)
    }

    /// Fails unless each of `metrics` measures `task`.
    pub fn ensure_suit(metrics: &[Self], task: Task) -> Result<()> {
        for metric in metrics {
            ensure!(metric.task() == task, "{metric} measures {} models, and this is for {task}", metric.task());
            ensure!(metric.cutoff() != Some(0), "{metric} needs a cut-off of at least 1");
        }
        Ok(())
    }
}

impl Display for Metric {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.stem())?;
        self.cutoff().map_or(Ok(()), |k| write!(formatter, "@{k}"))
    }
}

impl FromStr for Metric {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, cutoff) = text.split_once('@').map_or((text, None), |(name, cutoff)| (name, Some(cutoff)));
        let whole = |cutoff: &str| cutoff.trim().parse::<u32>().ok().filter(|&k| k > 0);
        let k = cutoff.map_or(Some(1), whole).context("a cut-off is a whole number from 1, as in ndcg@10")?;
        let letters = |name: &str| name.replace(['_', '-', ' '], "").to_lowercase();
        let wanted = match letters(name).as_str() {
            "hr" | "hit" => "hitrate".into(),
            other => other.to_owned(),
        };
        let all = Self::all_at(k as usize);
        let metric = all.into_iter().find(|metric| letters(metric.stem()) == wanted).with_context(|| {
            let names = Self::all_at(10).map(|metric| metric.to_string()).join(", ");
            format!("unknown metric `{text}`; the metrics are {names}, with any cut-off")
        })?;
        let stem = metric.stem();
        ensure!(cutoff.is_some() || metric.cutoff().is_none(), "{stem} needs a cut-off, as in {stem}@10");
        ensure!(cutoff.is_none() || metric.cutoff().is_some(), "{stem} takes no cut-off");
        Ok(metric)
    }
}

impl TryFrom<String> for Metric {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Metric> for String {
    fn from(metric: Metric) -> Self {
        metric.to_string()
    }
}
