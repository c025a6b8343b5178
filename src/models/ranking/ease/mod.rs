//! EASE (Steck 2019) with EDLAE's ridge (Steck 2020): each item is regressed on all the others.
//!
//! ```text
//! G = Xᵀ diag(user weights) X
//! P = (G + diag(regularization + G[i][i] × dropout / (1 - dropout)))⁻¹
//! B[i][j] = -P[i][j] / P[j][j] / clicks(j)^discount
//! ```
//!
//! Only the largest weights are kept, so that the saved model has a practical size. [`graph`] is the definition, and
//! [`exact`] the same by hand. Their time grows with the cube of the items, so [`blocks`] solves large catalogues.

mod blocks;
mod exact;
mod graph;
mod groups;
#[cfg(test)]
mod tests;

use crate::{
    model::settings::{self, Settings},
    models::parts::{
        item_weights::{GraphItemWeights, ItemWeights, most_weights, weights_of},
        prelude::*,
        shared_users::{SharedUsers, powers_of_lengths},
    },
    recipe::Registry,
};
use anyhow::Context;

/// Up to this many items, the default solution is exact.
const MOST_EXACT: usize = 8000;
const EVERY_WEIGHT: usize = 4_000_000_000;

/// A linear item-to-item autoencoder, solved in closed form.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Ease {
    /// The ridge that every item has.
    #[schemars(range(min = 0.0, max = 1e12))]
    pub regularization: f64,
    /// EDLAE's dropout, which adds to each item's ridge in proportion to its clicks.
    #[schemars(range(min = 0.0, max = 0.95))]
    pub dropout: f64,
    /// A user weighs as their clicks to minus this power.
    #[serde(default)]
    #[schemars(range(min = 0.0, max = 2.0))]
    pub user_damping: f64,
    /// An item's score is divided by its clicks to this power.
    #[serde(default)]
    #[schemars(range(min = -1.0, max = 2.0))]
    pub discount: f64,
    /// About how many of the largest item-item weights are kept.
    #[schemars(range(min = 1, max = 4e9))]
    pub max_weights: usize,
    /// Related items that are solved together, on the CPU; 0 solves all at once, which is exact.
    #[serde(default)]
    #[schemars(range(min = 0, max = 65_536))]
    pub block: usize,
    /// For the exact solution: `graph` (plain libtorch, on any device), fused (tuned for the CPU), or auto.
    #[serde(default)]
    pub engine: Engine,
    /// The paper's EASE: exact, with every weight kept, and no dropout, damping or discount.
    #[serde(default)]
    pub paper: bool,
}

impl Recipe for Ease {
    const NAME: &str = "ease";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "a linear item-to-item autoencoder, solved in closed form";
    const USES_GPU: bool = true;
    const SEARCH: &[Dimension] =
        &[("regularization", 1.0, 5000.0), ("dropout", 0.05, 0.8), ("discount", 0.01, 0.4), ("user_damping", 0.1, 1.0)];

    fn defaults(size: &Size) -> Self {
        // The more clicks an item has, the more of its ties are more than chance.
        let block = ((64.0 * size.clicks_per_item()) as usize).next_multiple_of(256).clamp(1024, 4096);
        Self {
            regularization: tidy((2.0 * size.clicks_per_user()).max(50.0)),
            dropout: 0.5,
            user_damping: 0.4,
            discount: 0.05,
            max_weights: (300 * size.items).clamp(4_000_000, most_weights(size)),
            block: if size.items <= MOST_EXACT { 0 } else { block },
            engine: Engine::Auto,
            paper: false,
        }
    }

    fn resolve(size: &Size, overrides: &Settings, _: Device, _: &Registry) -> Result<Self> {
        let mut defaults = Self::defaults(size);
        let asked = settings::apply(Self::NAME, &defaults, overrides)?;
        if asked.paper {
            // The ridge has to do the dropout's work too.
            defaults.regularization = tidy(2.5 * defaults.regularization);
        }
        if asked.engine == Engine::Graph {
            defaults.block = 0;
        }
        let mut chosen = settings::apply(Self::NAME, &defaults, overrides)?;
        if chosen.paper {
            chosen =
                Self { dropout: 0.0, user_damping: 0.0, discount: 0.0, max_weights: EVERY_WEIGHT, block: 0, ..chosen };
        }
        ensure!(chosen.engine != Engine::Graph || chosen.block == 0, "engine=graph is exact, and needs block=0");
        Ok(chosen)
    }

    fn uses_gpu(&self) -> bool {
        self.block == 0 && self.engine.uses_gpu()
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let items = trainer.data.items;
        let problem = Problem::new(self, trainer.data);
        let what = format!("ease on {items} items");
        let kept = (items as f64).powi(2).min(self.max_weights as f64);
        let room = |floats: f64, remedy: &str| memory::require_on(trainer.device, floats + 6.0 * kept, &what, remedy);
        let square = |side: usize| (side as f64).powi(2);
        let use_blocks = "set block=2048, without paper=true or engine=graph";
        let offers = if self.block > 0 {
            room(
                1.25 * square(self.block.min(items)) * rayon::current_num_threads() as f64,
                "lower block or max_weights",
            )?;
            blocks::solve(&problem, trainer.deadline)
        } else if self.engine.is_graph(trainer.device) {
            room(3.0 * square(items), use_blocks)?;
            graph::solve(&problem, trainer.device, trainer.deadline)
        } else {
            room(square(items), use_blocks)?;
            exact::solve(&problem, trainer.deadline)
        };
        Ok(weights_of(&offers.context("ease could not be solved")?))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        if self.block == 0 && self.engine.is_graph(device) {
            GraphItemWeights::load(weights, device)
        } else {
            ItemWeights::load(weights)
        }
    }
}

/// What every solver starts from.
struct Problem<'a> {
    settings: &'a Ease,
    shared: SharedUsers<'a>,
    /// What each column of `B` is multiplied by.
    discounts: Vec<f32>,
}

impl<'a> Problem<'a> {
    fn new(settings: &'a Ease, data: &'a Training) -> Self {
        let discounts = powers_of_lengths(data.by_item(), -settings.discount);
        Self { settings, shared: SharedUsers::new(data, settings.user_damping), discounts }
    }

    /// The diagonal of the matrix to invert.
    fn diagonal(&self) -> Vec<f32> {
        let Ease { dropout, regularization, .. } = *self.settings;
        let with_ridge = |item: usize| {
            let weights = self.shared.by_item.indices(item).iter().map(|&user| self.shared.user_weights[user as usize]);
            (weights.map(f64::from).sum::<f64>() / (1.0 - dropout) + regularization) as f32
        };
        (0..self.shared.items()).map(with_ridge).collect()
    }

    /// The exact solvers find which weights to keep from the rows of `B` that are this far apart.
    fn sample_step(&self) -> usize {
        self.shared.items() / 100 + 1
    }

    /// How many of a sample's weights are among those kept.
    fn kept_of(&self, sampled: usize) -> usize {
        (sampled as f64 * self.settings.max_weights as f64 / (self.shared.items() as f64).powi(2)) as usize
    }
}
