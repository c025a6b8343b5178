//! The settings that the networks share, and the rules for their defaults.

use crate::models::parts::prelude::*;

/// What a network learns to predict.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// Every click, shown or not, as in Liang et al. 2018.
    All,
    /// The clicks that dropout hid, with the shown ones out of the softmax. This is the task at test time.
    Dropped,
}

/// The settings of every network.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Regimen {
    /// Width of hidden layers.
    #[schemars(range(min = 1, max = 16_384), extend("takes_memory" = true))]
    pub hidden: usize,
    /// Most passes over the data; a full-batch step or a Gibbs sweep is one.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub epochs: usize,
    /// Step size.
    #[schemars(range(min = 1e-12), extend("may_diverge" = true))]
    pub learning_rate: f64,
    /// Decoupled weight decay.
    #[schemars(range(min = 0.0, max = 1e12))]
    pub regularization: f64,
    /// Examples in a step.
    #[schemars(range(min = 1, max = 1_000_000), extend("takes_memory" = true))]
    pub batch_size: usize,
    /// Share of a user's clicks hidden while training.
    #[schemars(range(min = 0.0, max = 0.95))]
    pub dropout: f64,
    /// What a network learns to predict: all of a user's clicks, or the dropped ones.
    pub target: Target,
    /// With the fused engine, an item's chance of entering a step's softmax, and again for each of its clicks there; 1 is exact.
    #[schemars(range(min = 0.001, max = 1.0))]
    pub sampling: f64,
    /// Epochs without a better validation figure before stopping; 0 runs them all and keeps the last.
    #[schemars(range(min = 0, max = 10_000_000))]
    pub patience: usize,
    /// `graph` (dense batches and the whole softmax, on any device), fused (sparse and sampled, on the CPU), or auto.
    #[serde(default)]
    pub engine: Engine,
}

/// Enough users for an efficient step, and enough steps in an epoch.
pub fn batch_size(size: &Size) -> usize {
    (size.users / 16).next_multiple_of(10).clamp(20, 500)
}

/// More users need fewer passes.
pub fn epochs(size: &Size, at_5000_users: f64) -> usize {
    (at_5000_users * (5000.0 / size.users as f64).powf(0.3).min(1.5)).ceil() as usize
}

/// The loss is per click, so a sound one is near the logarithm of the number of items.
pub fn loss_ceiling(data: &Training) -> f64 {
    10.0 * (data.items as f64).ln() + 10.0
}

impl Regimen {
    pub(crate) fn defaults(size: &Size) -> Self {
        let batch_size = batch_size(size);
        let epochs = epochs(size, 60.0);
        Self {
            hidden: 600,
            epochs,
            learning_rate: 0.002,
            regularization: 0.1,
            batch_size,
            dropout: 0.5,
            target: Target::Dropped,
            sampling: 0.05,
            patience: 15,
            engine: Engine::Auto,
        }
    }

    /// The same with the objective of the papers: every click, the whole softmax and no weight decay.
    pub(crate) fn plain(self) -> Self {
        Self { target: Target::All, sampling: 1.0, regularization: 0.0, ..self }
    }

    /// The first way in which the objective is not the papers'.
    pub(crate) fn shortcut(&self) -> Option<&'static str> {
        let differences = [
            (self.masks(), "it predicts only the clicks that dropout hid"),
            (self.sampling < 1.0 && self.engine != Engine::Graph, "on the CPU it samples the softmax's items"),
            (self.regularization > 0.0, "it has weight decay"),
        ];
        differences.into_iter().find_map(|(holds, difference)| holds.then_some(difference))
    }

    /// Whether the shown clicks stay out of the targets and the softmax.
    pub(crate) fn masks(&self) -> bool {
        self.target == Target::Dropped && self.dropout > 0.0
    }

    pub(crate) fn schedule(&self, data: &Training) -> Schedule {
        Schedule::new(self.epochs, self.patience, NDCG).ceiling(loss_ceiling(data))
    }

    pub(crate) fn rate(&self, epoch: usize) -> f64 {
        annealed(self.learning_rate, epoch, self.epochs)
    }
}

/// A rate that holds for half the epochs, and then falls in a straight line.
pub fn annealed(rate: f64, epoch: usize, epochs: usize) -> f64 {
    rate * (2.0 * (1.0 - (epoch - 1) as f64 / epochs as f64)).min(1.0)
}
