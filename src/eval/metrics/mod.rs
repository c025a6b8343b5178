//! Measures of quality, as pure functions.

#[path = "../../../notebooks-ported/ml20m/step2_metrics.rs"]
mod article;

pub use article::{dcg, ndcg, personalization};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::fmt::Display;

/// A measure of quality. It prints as its key in [`Metrics`] and in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// [`ndcg`] at a cut-off.
    Ndcg(usize),
    /// [`recall`] at a cut-off.
    Recall(usize),
    /// See [`personalization`].
    Personalization,
    /// See [`coverage`].
    Coverage,
}

impl Metric {
    /// Whether lower is better.
    pub fn is_error(self) -> bool {
        matches!(self, Self::Mae | Self::Rmse | Self::MaeRounded | Self::IntervalWidth)
    }
}

impl Display for Metric {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Ndcg(k) => return write!(formatter, "ndcg@{k}"),
            Self::Recall(k) => return write!(formatter, "recall@{k}"),
            Self::Mae => "mae",
            Self::Rmse => "rmse",
            Self::MaeRounded => "mae_rounded",
            Self::Accuracy => "accuracy",
            Self::IntervalCoverage => "interval_coverage",
            Self::IntervalWidth => "interval_width",
            Self::Personalization => "personalization",
            Self::Coverage => "coverage",
        })
    }
}

impl Serialize for Metric {
    fn serialize<Out: serde::Serializer>(&self, out: Out) -> Result<Out::Ok, Out::Error> {
        out.collect_str(self)
    }
}

/// Figures by [`Metric`] or other name, in the order in which they were added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metrics(Map<String, Value>);

impl Metrics {
    /// Adds or replaces a figure.
    pub fn with(mut self, name: impl Display, value: f64) -> Self {
        self.0.insert(name.to_string(), value.into());
        self
    }

    pub(crate) fn with_prefixed(self, prefix: &str, other: &Self) -> Self {
        other.iter().fold(self, |all, (name, value)| all.with(format!("{prefix}{name}"), value))
    }

    /// A figure, if it was measured.
    pub fn get(&self, name: impl Display) -> Option<f64> {
        self.0.get(&name.to_string())?.as_f64()
    }

    /// Every figure with its name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_f64()?)))
    }

    /// Whether nothing was measured.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A figure with its sign set so that higher is better; the lowest possible if it is absent.
    pub fn merit(&self, metric: Metric) -> f64 {
        self.get(metric).map_or(f64::NEG_INFINITY, |value| if metric.is_error() { -value } else { value })
    }
}

/// Hits among the first `k`, over `min(k, wanted)`.
pub fn recall(hits: &[bool], wanted: usize, k: usize) -> f64 {
    hits.iter().take(k).filter(|&&hit| hit).count() as f64 / k.min(wanted).max(1) as f64
}

/// Hits among the first `k`, over `k`.
pub fn precision(hits: &[bool], k: usize) -> f64 {
    recall(hits, k, k)
}

/// The share of the items that appear in some list.
pub fn coverage(lists: &[Vec<u32>], items: usize) -> f64 {
    let mut listed = vec![false; items];
    lists.iter().flatten().for_each(|&item| listed[item as usize] = true);
    listed.iter().filter(|&&listed| listed).count() as f64 / items as f64
}

/// The mean, and its standard error `s / √n`.
pub fn mean_and_error(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, (values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0) / count).sqrt())
}

/// Whether a paired two-sided z-test at the 5% level tells two models' figures on the same cases apart.
pub fn differ(first: &[f32], second: &[f32]) -> bool {
    let (mean, error) = mean_and_error(first.iter().zip(second).map(|(a, b)| f64::from(a - b)));
    mean.abs() > 1.96 * error
}
