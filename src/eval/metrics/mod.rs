//! Measures of quality, as pure functions.

#[path = "../../../notebooks-ported/ml20m/step2_metrics.rs"]
mod article;
mod names;
mod significance;

pub use article::{dcg, ndcg, personalization};
pub use names::Metric;
pub use significance::{holm, mean_and_deviation, mean_and_error, paired_p};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::fmt::Display;

/// Figures by [`Metric`] or other name, in the order in which they were added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metrics(Map<String, Value>);

impl<Name: Display> FromIterator<(Name, f64)> for Metrics {
    fn from_iter<Figures: IntoIterator<Item = (Name, f64)>>(figures: Figures) -> Self {
        figures.into_iter().fold(Self::default(), |all, (name, value)| all.with(name, value))
    }
}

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

/// The ranks of the hits among the first `k`, from 1.
fn hit_ranks(hits: &[bool], k: usize) -> impl Iterator<Item = usize> {
    (1..).zip(hits.iter().take(k)).filter(|(_, hit)| **hit).map(|(rank, _)| rank)
}

/// Hits among the first `k`, over all that are `wanted`.
pub fn recall(hits: &[bool], wanted: usize, k: usize) -> f64 {
    hit_ranks(hits, k).count() as f64 / wanted.max(1) as f64
}

/// Hits among the first `k`, over `min(k, wanted)`: the recall of Liang et al. 2018.
pub fn capped_recall(hits: &[bool], wanted: usize, k: usize) -> f64 {
    recall(hits, wanted.min(k), k)
}

/// Hits among the first `k`, over `k`.
pub fn precision(hits: &[bool], k: usize) -> f64 {
    recall(hits, k, k)
}

/// 1 if any of the first `k` is a hit, and otherwise 0.
pub fn hit_rate(hits: &[bool], k: usize) -> f64 {
    hit_ranks(hits, k).next().is_some().into()
}

/// One over the rank of the first hit, or 0 if none is among the first `k`.
pub fn reciprocal_rank(hits: &[bool], k: usize) -> f64 {
    hit_ranks(hits, k).next().map_or(0.0, |rank| 1.0 / rank as f64)
}

/// The precision at each hit among the first `k`, summed, over all that are `wanted`, as trec_eval has it.
pub fn average_precision(hits: &[bool], wanted: usize, k: usize) -> f64 {
    let precisions = (1..).zip(hit_ranks(hits, k)).map(|(found, rank)| f64::from(found) / rank as f64);
    precisions.fold(0.0, |sum, precision| sum + precision) / wanted.max(1) as f64
}

/// The share of the items that appear in some list.
pub fn coverage(lists: &[Vec<u32>], items: usize) -> f64 {
    let mut listed = vec![false; items];
    lists.iter().flatten().for_each(|&item| listed[item as usize] = true);
    listed.iter().filter(|&&listed| listed).count() as f64 / items as f64
}
