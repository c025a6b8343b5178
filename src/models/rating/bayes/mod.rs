//! Bayesian matrix factorisation by Gibbs sampling (Salakhutdinov and Mnih 2008) with an ordinal
//! likelihood (Albert and Chib 1993):
//!
//! ```text
//! z ~ N(user · item + user bias + item bias, 1 / (user precision × item precision))
//! the rating is the step between whose two thresholds z falls
//! ```
//!
//! Every user has thresholds of their own ([`thresholds`]). A vector's prior mean is a learned sum over what
//! the user rated, or over who rated the item and its genres ([`prior`]). Where ratings have times, both biases
//! move with them ([`drift`]). All variances are sampled, so there is no regularisation to tune. [`sampler`] runs the chain, and [`posterior`] predicts from it.

mod dates;
mod drift;
mod posterior;
mod prior;
mod sampler;
mod side;
mod thresholds;
mod trail;

use crate::models::parts::{self, prelude::*};

/// Bayesian ordinal factorisation; predicts a distribution, with nothing to tune (the most accurate).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Bayes {
    /// Length of each user's and item's vector.
    #[schemars(range(min = 1, max = 4096))]
    pub factors: usize,
    /// Gibbs sweeps.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub epochs: usize,
    /// Share of the sweeps that is discarded.
    #[schemars(range(min = 0.0, max = 0.9))]
    pub burn_in: f64,
    /// Block averages of the samples that are kept.
    #[schemars(range(min = 1, max = 1000))]
    pub snapshots: usize,
    /// Whether who rated what informs the vectors.
    pub implicit: bool,
    /// Whether items' genres inform their vectors.
    pub genres: bool,
    /// Whether each user has thresholds and noise of their own.
    pub personal: bool,
    /// Whether biases move with the ratings' times, where there are any.
    #[serde(default)]
    pub times: bool,
    /// Epochs without a better validation figure before stopping; 0 runs them all and keeps the last.
    #[schemars(range(min = 0, max = 10_000_000))]
    pub patience: usize,
}

impl Recipe for Bayes {
    const NAME: &str = "bayes";
    const TASK: Task = Task::Rating;
    const ABOUT: &str =
        "Bayesian ordinal factorisation; predicts a distribution, with nothing to tune (the most accurate)";
    const SEARCH: &[Dimension] = &[("factors", 6.0, 94.0), ("epochs", 100.0, 1000.0)];

    fn defaults(_: &Size) -> Self {
        // With the bias and the target, 30 factors fill whole vector registers.
        Self {
            factors: 30,
            epochs: 150,
            burn_in: 0.15,
            snapshots: 8,
            implicit: true,
            genres: true,
            personal: true,
            times: true,
            patience: 0,
        }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        ensure!(
            self.factors <= 256,
            "bad setting factors={}: bayes takes at most 256, as its time grows with the cube",
            self.factors
        );
        parts::require_vectors(trainer.data, self.factors, 8 + 4 * self.snapshots.min(self.epochs))?;
        let dates = if self.times { dates::Dates::of(trainer.data)? } else { None };
        let mut chain = sampler::Chain::new(self, trainer.data, dates, trainer.seed);
        let schedule = Schedule::new(self.epochs, self.patience, Metric::Rmse).every(self.epochs / 8);
        trainer.run(&mut chain, schedule, |weights| self.build(weights, Device::Cpu))
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(posterior::Posterior::load(weights, self.factors)?))
    }
}
