//! The baseline of rating models: each item's mean rating, and the overall mean for an unseen item.

use crate::models::parts::prelude::*;

/// Each item's mean rating (the baseline).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Mean {}

pub fn item_means(data: &Training) -> Vec<f32> {
    let mut totals = vec![(0.0, 0.0); data.items];
    for (&item, &rating) in data.rows.items().iter().zip(data.rows.ratings()) {
        let (sum, count) = &mut totals[item as usize];
        *sum += f64::from(rating);
        *count += 1.0;
    }
    totals.into_iter().map(|(sum, count)| (sum / count) as f32).collect()
}

impl Recipe for Mean {
    const NAME: &str = "mean";
    const TASK: Task = Task::Rating;
    const ABOUT: &str = "each item's mean rating (the baseline)";

    fn defaults(_: &Size) -> Self {
        Self {}
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let data = trainer.data;
        Ok(Weights::default()
            .with("item_means", Tensor::from_slice(&item_means(data)))
            .with_number("mean", data.scale.mean))
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(crate::models::ranking::popular::Unpersonal::new(
            weights.values("item_means")?,
            Some(weights.number("mean")?),
        )))
    }
}
