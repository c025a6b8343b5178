//! The baseline of ranking models: an item's score is its number of clicks.

use crate::{data::rows::counts, models::parts::prelude::*};

/// The most clicked items (the baseline).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Popular {}

impl Recipe for Popular {
    const NAME: &str = "popular";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "the most clicked items (the baseline)";

    fn defaults(_: &Size) -> Self {
        Self {}
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let clicks: Vec<f32> = counts(trainer.data.rows.items(), 0).into_iter().map(|count| count as f32).collect();
        Ok(Weights::default().with("clicks", Tensor::from_slice(&clicks)))
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(Unpersonal::new(weights.values("clicks")?, None)))
    }
}

/// The same scores for everybody.
pub struct Unpersonal {
    scores: Vec<f32>,
    /// Set if the scores are ratings.
    unseen_rating: Option<f32>,
    /// Of no width. As a factor model's, the lists need no pass over every item.
    vectors: Table,
}

impl Unpersonal {
    pub fn new(scores: Vec<f32>, unseen_rating: Option<f32>) -> Self {
        Self { vectors: Table::zeros(scores.len(), 0), scores, unseen_rating }
    }
}

impl Model for Unpersonal {
    fn items(&self) -> usize {
        self.scores.len()
    }

    fn score(&self, _: &[Query], scores: &mut [f32]) -> Result<()> {
        scores.chunks_mut(self.items()).for_each(|row| row.copy_from_slice(&self.scores));
        Ok(())
    }

    fn products(&self, queries: &[Query]) -> Result<Option<Products<'_>>> {
        let people = Table::zeros(queries.len(), 0);
        Ok(Some(Products { people, bases: vec![0.0; queries.len()], items: &self.vectors, item_bias: &self.scores }))
    }

    fn predict(&self, _: &[u32], items: &[u32]) -> Option<Predictions> {
        let unseen = self.unseen_rating?;
        Some(Predictions {
            mean: items.iter().map(|&item| *self.scores.get(item as usize).unwrap_or(&unseen)).collect(),
            percentiles: None,
        })
    }

    fn contributions(&self, _: Query, _: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        Ok(None)
    }
}
