//! The baseline of ranking models: an item's score is its number of clicks, or the sum of their strengths.

use crate::models::parts::{
    emphasis::{self, Emphasis},
    prelude::*,
};

/// The most clicked items (the baseline).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Popular {
    /// The power to which counts, kinds of event and repeats weigh a click; 0 ignores them.
    #[serde(default)]
    #[schemars(range(min = 0.0, max = 4.0), extend("off_at_zero" = true))]
    pub weighting: f64,
    /// The days after which an event weighs half; 0 ignores times. It is set for a split by time.
    #[serde(default)]
    #[schemars(range(min = 0.0), extend("off_at_zero" = true))]
    pub half_life: f64,
}

impl Popular {
    fn emphasis(&self) -> Emphasis {
        Emphasis { weighting: self.weighting, half_life: self.half_life, ..Emphasis::default() }
    }
}

impl Recipe for Popular {
    const NAME: &str = "popular";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "the most clicked items (the baseline)";
    const SEARCH: &[Dimension] = &[emphasis::HALF_LIFE, emphasis::WEIGHTING];

    fn defaults(size: &Size) -> Self {
        let Emphasis { weighting, half_life, .. } = Emphasis::defaults(size);
        // One number for each item needs fewer events than a pattern between items does.
        Self { weighting, half_life: tidy(half_life / 12.0) }
    }

    fn check_data(&self, data: &Training) -> Result<()> {
        self.emphasis().check_data(data)
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let (strengths, _) = self.emphasis().apply(trainer.data);
        let rows = &strengths.as_ref().unwrap_or(trainer.data).rows;
        let mut totals = vec![0.0; trainer.data.items];
        rows.items()
            .iter()
            .zip(rows.ratings())
            .for_each(|(&item, &strength)| totals[item as usize] += f64::from(strength));
        let clicks = Vec::from_iter(totals.into_iter().map(|total| total as f32));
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
