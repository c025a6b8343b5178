//! Whether a result reproduces a study's published figures.

use crate::{
    eval::metrics::{Metric, Metrics},
    report::curves::label,
};
use serde::{Serialize, Serializer};

/// Two runs that differ only in their seeds are within this many standard deviations, 19 times in 20.
const REPEATABILITY: f64 = 1.96 * std::f64::consts::SQRT_2;

/// What a study published for one model.
#[derive(Clone, Default)]
pub struct Published {
    pub(super) figures: Metrics,
    tolerances: Metrics,
    /// Why our figures cannot be held to these.
    obstacle: Option<String>,
}

impl Published {
    /// Adds a figure that ours is held to. `seed_deviation` is the standard deviation of ours over seeds.
    pub fn figure(self, metric: Metric, figure: f64, seed_deviation: f64) -> Self {
        let tolerances = self.tolerances.clone().with(metric, REPEATABILITY * seed_deviation);
        Self { tolerances, ..self.for_reference(metric, figure) }
    }

    /// Adds a figure that is only shown beside ours.
    pub fn for_reference(self, metric: Metric, figure: f64) -> Self {
        Self { figures: self.figures.with(metric, figure), ..self }
    }

    /// Makes the verdict `not comparable` if there is a reason. The first reason stands.
    pub fn unless(self, reason: Option<&str>) -> Self {
        Self { obstacle: self.obstacle.or(reason.map(str::to_owned)), ..self }
    }

    /// `None` if nothing was published. `ours` is the mean of so many seeds.
    pub(super) fn judge(&self, ours: &Metrics, seeds: usize) -> Option<Judgement> {
        if self.figures.is_empty() {
            return None;
        }
        let judgement = match &self.obstacle {
            Some(obstacle) => Judgement::not_comparable(obstacle),
            None if self.tolerances.is_empty() => Judgement::not_comparable("no tolerance is known"),
            None => self.compare(ours, seeds),
        };
        Some(judgement)
    }

    fn compare(&self, ours: &Metrics, seeds: usize) -> Judgement {
        // A mean of ours varies less than one run, though the published run varies as much.
        let narrowing = f64::midpoint(1.0, 1.0 / seeds as f64).sqrt();
        let tolerances = Metrics::from_iter(self.tolerances.iter().map(|(metric, width)| (metric, narrowing * width)));
        let mut verdict = Verdict::Reproduced;
        let mut findings = Vec::new();
        for (metric, tolerance) in tolerances.iter() {
            let Some((ours, theirs)) = ours.get(metric).zip(self.figures.get(metric)) else {
                return Judgement::not_comparable(&format!("{} was not measured", label(metric)));
            };
            let is_within = (ours - theirs).abs() <= tolerance;
            if !is_within {
                verdict = Verdict::NotReproduced;
            }
            findings.push(format!(
                "{} {} ±{tolerance:.4}",
                label(metric),
                if is_within { "within" } else { "outside" }
            ));
        }
        Judgement { verdict, reason: findings.join("; "), tolerance: tolerances }
    }
}

/// How a result stands to the published one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Every figure is within its tolerance.
    Reproduced,
    /// Some figure is outside it, whether better or worse.
    NotReproduced,
    /// The data or the settings are not the study's.
    NotComparable,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Reproduced => "reproduced",
            Self::NotReproduced => "not reproduced",
            Self::NotComparable => "not comparable",
        })
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A verdict with its grounds.
#[derive(Clone, Debug, Serialize)]
pub struct Judgement {
    /// The outcome.
    pub verdict: Verdict,
    /// The tolerances in words, or why there is no comparing.
    #[serde(rename = "verdict_reason")]
    pub reason: String,
    /// How far each figure may be from the published one; empty if they were not compared.
    #[serde(skip_serializing_if = "Metrics::is_empty")]
    pub tolerance: Metrics,
}

impl Judgement {
    fn not_comparable(reason: &str) -> Self {
        Self { verdict: Verdict::NotComparable, reason: reason.into(), tolerance: Metrics::default() }
    }
}
