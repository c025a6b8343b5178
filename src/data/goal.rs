//! Which rows a task learns from.

use super::{
    dataset::Dataset,
    repeats::{merged, merged_clicks},
    rows::Rows,
    training::Task,
};
use anyhow::{Result, ensure};

/// A task, and for ranking the least rating that counts as a click.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Goal {
    pub(crate) task: Task,
    pub(crate) min_rating: Option<f32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) repeats: bool,
}

impl Goal {
    /// Without `min_rating`, ratings above 70% of the scale's top are clicks.
    pub fn new(data: &Dataset, task: Task, min_rating: Option<f32>) -> Result<Self> {
        ensure!(
            data.has_ratings || task == Task::Ranking,
            "{} has no rating column, so a rating model has nothing to predict: use a ranking model",
            data.name
        );
        let has_threshold = task == Task::Ranking && data.has_ratings;
        let min_rating = has_threshold.then(|| min_rating.map_or_else(|| usual_threshold(data), Ok)).transpose()?;
        Ok(Self { task, min_rating, repeats: false })
    }

    /// Lets what a person already has be offered to them, and count as a hit.
    pub fn with_repeats(self) -> Result<Self> {
        ensure!(self.task == Task::Ranking, "--repeats is for ranking models; rating models make no lists to score");
        Ok(Self { repeats: true, ..self })
    }

    /// Every row that any task could use: all ratings, or all clicks.
    pub(crate) fn widest(has_ratings: bool) -> Self {
        Self { task: if has_ratings { Task::Rating } else { Task::Ranking }, min_rating: None, repeats: false }
    }

    /// Whether a row with this value is used. An unrated row never is, nor is a dislike among clicks.
    pub(crate) fn takes(self, value: f32) -> bool {
        value >= self.min_rating.unwrap_or(if self.task == Task::Rating { f32::MIN } else { 1.0 })
    }

    /// The rows that the task uses: all ratings, or the clicks.
    pub fn select(self, rows: &Rows) -> Rows {
        let taken = rows.with_values(|value| self.takes(value));
        if self.min_rating.is_some() { taken.with_ratings(vec![1.0; taken.len()]) } else { taken }
    }

    /// One row for each user and item of a log.
    pub(crate) fn merge(self, log: &Rows) -> Rows {
        if self.task == Task::Ranking && self.min_rating.is_none() { merged_clicks(log) } else { merged(log) }
    }

    /// The rows that [`Goal::select`] leaves out.
    pub(crate) fn reject(self, rows: &Rows) -> Rows {
        rows.bare().with_values(|value| !self.takes(value))
    }
}

/// Counts have no top that most rows come near, so a share of it would leave hardly any clicks.
fn usual_threshold(data: &Dataset) -> Result<f32> {
    let scale = data.scale();
    let least = scale.liked();
    let leans_low = scale.mean < f64::from(scale.low + (scale.high - scale.low) / 3.0);
    let clicks = || data.rows.ratings().iter().filter(|&&rating| rating >= least).count();
    ensure!(
        !leans_low || 20 * clicks() >= data.rows.len(),
        "only {} of the {} ratings in {} reach {least}, 70% of the top, so they look like counts: name their \
         column with --weight-column to make each a click, or set --min-rating",
        clicks(),
        data.rows.len(),
        data.name
    );
    Ok(least)
}
