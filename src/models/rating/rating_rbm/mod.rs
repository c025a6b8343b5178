//! The restricted Boltzmann machine of Salakhutdinov, Mnih and Hinton 2007. Each rated item is a softmax unit
//! over the levels of the scale, and a user's unrated items are no part of their machine:
//!
//! ```text
//! p(hidden j)          = sigmoid(hidden bias j + Σ rated items weights[item, its level, j])
//! p(item has level k)  = softmax over k (level bias[item, k] + Σ j hidden j × weights[item, k, j])
//! ```
//!
//! It learns by contrastive divergence, and predicts the expected rating from the hidden units' chances.

mod contrast;
mod fitted;
mod levels;

use crate::models::parts::{
    network::{self, layers::Weight},
    prelude::*,
};
use levels::Levels;

/// Ratings of the whole set's pattern that each item's own are mixed with, for its starting biases.
const PRIOR_RATINGS: f32 = 3.0;

/// A restricted Boltzmann machine with a softmax over each item's ratings (Salakhutdinov et al.).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RatingRbm {
    /// Hidden units.
    #[schemars(range(min = 1, max = 16_384), extend("takes_memory" = true))]
    pub hidden: usize,
    /// Most passes over the data; a full-batch step or a Gibbs sweep is one.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub epochs: usize,
    /// Step size.
    #[schemars(range(min = 1e-12), extend("may_diverge" = true))]
    pub learning_rate: f64,
    /// Strength of the penalty on weights.
    #[schemars(range(min = 0.0, max = 1e12))]
    pub regularization: f64,
    /// Examples in a step.
    #[schemars(range(min = 1, max = 1_000_000), extend("takes_memory" = true))]
    pub batch_size: usize,
    /// Epochs without a better validation figure before stopping; 0 runs them all and keeps the last.
    #[schemars(range(min = 0, max = 10_000_000))]
    pub patience: usize,
}

impl Recipe for RatingRbm {
    const NAME: &str = "rating-rbm";
    const TASK: Task = Task::Rating;
    const ABOUT: &str = "a restricted Boltzmann machine with a softmax over each item's ratings (Salakhutdinov et al.)";
    const USES_GPU: bool = true;
    const SEARCH: &[Dimension] =
        &[("hidden", 10.0, 300.0), ("learning_rate", 0.001, 0.03), ("regularization", 0.01, 3.0)];

    fn defaults(size: &Size) -> Self {
        Self {
            hidden: 100,
            epochs: network::epochs(size, 20.0),
            learning_rate: 0.005,
            regularization: 0.5,
            batch_size: network::batch_size(size),
            patience: 10,
        }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let data = trainer.data;
        let device = trainer.device;
        let mut random = trainer.random();
        let levels = Levels::of(data);
        let units = data.items * levels.count();
        let batch = data.rows.len() as f64 * (self.batch_size as f64 / data.users as f64).min(1.0);
        let floats = (7 * units + data.users) as f64 * self.hidden as f64
            + 12.0 * levels.count() as f64 * (batch + data.rows.len() as f64);
        memory::require_on(device, floats, "rating-rbm", "lower hidden or batch_size")?;
        let weights = Weights::default()
            .with("weights", random::gaussian_tensor(&mut random, [units, self.hidden], 0.01, device))
            .with("level_bias", starting_biases(data, &levels))
            .with("hidden_bias", tensor::zeros([1, self.hidden], device))
            .to(device);
        let mut contrast = contrast::Contrast::new(self, trainer, &levels, weights, random)?;
        let schedule = Schedule::new(self.epochs, self.patience, Metric::Rmse);
        trainer.run(&mut contrast, schedule, |weights| self.build(weights, device))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(fitted::Fitted::load(weights, device)?))
    }
}

/// The logarithm of each level's share of each item's ratings.
fn starting_biases(data: &Training, levels: &Levels) -> Tensor {
    let mut counts = vec![0.0; data.items * levels.count()];
    for (&item, &rating) in data.rows.items().iter().zip(data.rows.ratings()) {
        counts[levels.unit(item, rating) as usize] += 1.0;
    }
    let counts = tensor::matrix(&counts, [data.items, levels.count()]);
    let shares = counts.sum_dim_intlist(0, true, Kind::Float) / data.rows.len() as f64;
    (counts + shares * f64::from(PRIOR_RATINGS)).log()
}

#[derive(Clone)]
struct Machine {
    /// A row for each level of each item, which is a visible unit.
    weights: Weight,
    /// Items by levels.
    level_bias: Weight,
    hidden_bias: Weight,
}

impl Machine {
    fn load(weights: &Weights) -> Result<Self> {
        let weight = |name: &str| Weight::load(weights, name);
        Ok(Self { weights: weight("weights")?, level_bias: weight("level_bias")?, hidden_bias: weight("hidden_bias")? })
    }

    /// From people's visible units.
    fn hidden_chances(&self, visible: &Bags) -> Tensor {
        (visible.times(&self.weights) + &*self.hidden_bias).sigmoid()
    }

    /// A row of the levels' logits for each pair of a row of `hidden` and an item.
    fn level_logits(&self, hidden: &Tensor, people: &Tensor, items: &Tensor) -> Tensor {
        let by_item = self.weights.view([self.level_bias.size()[0], self.level_bias.size()[1], -1]);
        let floats = if hidden.device().is_cuda() { memory::piece(hidden.device(), 1 << 25) } else { 1 << 18 };
        let chunk = (floats / by_item.get(0).numel()).max(1) as i64;
        let sums = people.split(chunk, 0).into_iter().zip(items.split(chunk, 0)).map(|(people, items)| {
            let mut products = by_item.index_select(0, &items);
            products *= hidden.index_select(0, &people).unsqueeze(1);
            products.sum_dim_intlist(2, false, Kind::Float)
        });
        Tensor::cat(&Vec::from_iter(sums), 0) + self.level_bias.index_select(0, items)
    }
}
