//! Non-negative factorisation of the click matrix, `min |X - W Hᵀ|² + regularization × (|W|² + |H|²)`,
//! by coordinate descent with several sweeps for each sparse product (Gillis and Glineur 2012).
//!
//! [`graph`] is the definition. [`fused`] takes the same steps a row at a time, and a test holds them together.

mod fused;
mod graph;

use crate::models::parts::{
    self,
    prelude::*,
    projection::{GraphProjection, Projection},
};

const SWEEPS: usize = 3;
const FOLD_IN_SWEEPS: usize = 30;

/// Non-negative factorisation of the click matrix.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Nmf {
    /// Length of each user's and item's vector.
    #[schemars(range(min = 1, max = 4096), extend("takes_memory" = true))]
    pub factors: usize,
    /// Most passes over the data; a full-batch step or a Gibbs sweep is one.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub epochs: usize,
    /// Strength of the penalty on weights.
    #[schemars(range(min = 0.0, max = 1e12))]
    pub regularization: f64,
    /// Epochs without a better validation figure before stopping; 0 runs them all and keeps the last.
    #[schemars(range(min = 0, max = 10_000_000))]
    pub patience: usize,
    /// `graph` (a factor at a time, on any device), fused (the same steps a row at a time, on the CPU), or auto.
    #[serde(default)]
    pub engine: Engine,
}

impl Recipe for Nmf {
    const NAME: &str = "nmf";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "non-negative factorisation of the click matrix";
    const USES_GPU: bool = true;
    const SEARCH: &[Dimension] = &[("factors", 4.0, 256.0), ("regularization", 0.1, 100.0)];

    fn defaults(size: &Size) -> Self {
        let rows = size.rows as f64;
        // More factors do better wherever each has some hundreds of clicks, and a few users and items, to learn from.
        let ample = (size.rows / 400).min(size.users.min(size.items) / 4).min(256);
        Self {
            factors: ample.max((2.0 * rows.powf(0.25)).ceil() as usize),
            epochs: 30,
            regularization: tidy(0.02 * rows.sqrt()),
            patience: 10,
            engine: Engine::Auto,
        }
    }

    fn uses_gpu(&self) -> bool {
        self.engine.uses_gpu()
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let data = trainer.data;
        parts::require_vectors(data, self.factors, 5)?;
        // Each component starts as the clicks of a few random users, which is far nearer the answer than noise.
        let mut items = Table::zeros(data.items, self.factors);
        let order = random::permutation(&mut trainer.random(), data.users);
        for (at, &user) in order.iter().cycle().take(8 * self.factors).enumerate() {
            data.by_user()
                .indices(user as usize)
                .iter()
                .for_each(|&item| items.values_mut(item as usize)[at / 8] += 0.25);
        }
        let device = trainer.device;
        let mut descent: Box<dyn Learner> = if self.engine.is_graph(device) {
            Box::new(graph::Graph::new(data, self.ridge(), &items, device))
        } else {
            Box::new(fused::Fused::new(data, self.ridge() as f32, items))
        };
        let schedule = Schedule::new(self.epochs, self.patience, NDCG).every(5);
        trainer.run(&mut *descent, schedule, |weights| self.build(weights, device))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        let ridge = self.ridge();
        if self.engine.is_graph(device) {
            return GraphProjection::load(weights, device, move |items, clicks| {
                Ok(graph::fold_in(items, clicks, ridge))
            });
        }
        Projection::load(weights, fused::Newcomers::new(ridge as f32))
    }
}

impl Nmf {
    /// A factor that nobody uses would otherwise have no curvature.
    fn ridge(&self) -> f64 {
        self.regularization.max(1e-6)
    }
}
