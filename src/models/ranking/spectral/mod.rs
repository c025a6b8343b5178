//! A filter on the spectrum of the item graph, after ChebyCF (Kim et al. 2025).
//!
//! ```text
//! G = diag(user's clicks)^(-user_damping / 2) X diag(item's clicks + shrinkage)^(-1/2)
//! A = GᵀG / its largest eigenvalue, with the leading eigenvalues λ and eigenvectors V
//! F = plateau(A) + low_pass × V diag((1 - λ[rank] / λ)^taper) Vᵀ
//! scores = diag(clicks)^(1/2 - discount) F diag(clicks)^(-item_damping) history
//! ```
//!
//! The paper has `user_damping=1`, `shrinkage=0`, `taper=0` and `discount = 1/2 - item_damping`.
//! `F` is dense, so it is never formed: each history passes through the clicks `order` times.
//! [`graph`] is the definition, and [`fused`] the same by hand.

mod filter;
mod fused;
mod graph;
mod plateau;
#[cfg(test)]
mod tests;

use crate::{
    compute::singular,
    model::{
        settings::{self, Settings},
        weights::PERSONAL,
    },
    models::parts::{
        item_weights::MOST_UNSEARCHED,
        prelude::*,
        probe::{self, Probe, climb},
        shared_users::powers_of_lengths,
    },
    recipe::Registry,
    train::Log,
};
use filter::Filter;
use std::time::Instant;

/// By default, the eigenvectors hold no more numbers than this.
const MOST_NUMBERS: usize = 1 << 27;
/// The weight that takes the place of `low_pass`.
const SEARCHED: &str = "searched_low_pass";

/// A polynomial filter on the item graph, with a low-rank pass.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Spectral {
    /// The polynomial's degree: how many steps from item to item a history spreads.
    #[schemars(range(min = 1, max = 32))]
    pub order: usize,
    /// 1 weighs each pattern by its eigenvalue; more weighs the middling ones alike.
    #[schemars(range(min = 0.1, max = 100.0))]
    pub flatness: f64,
    /// Eigenvectors in the low-rank pass.
    #[schemars(range(min = 0, max = 8192), extend("takes_memory" = true))]
    pub rank: usize,
    /// The weight of that pass beside the polynomial.
    #[schemars(range(min = 0.0, max = 1000.0))]
    pub low_pass: f64,
    /// How gently that pass fades towards its last eigenvector; 0 cuts it off.
    #[schemars(range(min = 0.0, max = 10.0))]
    pub taper: f64,
    /// In the graph, a user weighs as their clicks to minus this power.
    #[schemars(range(min = 0.0, max = 2.0))]
    pub user_damping: f64,
    /// In the graph, clicks added to each item's count, which weakens the ties of rare items.
    #[schemars(range(min = 0.0, max = 1e6))]
    pub shrinkage: f64,
    /// An item of a history counts as its clicks to minus this power.
    #[schemars(range(min = -1.0, max = 2.0))]
    pub item_damping: f64,
    /// An item's score is divided by its clicks to this power.
    #[schemars(range(min = -1.0, max = 2.0))]
    pub discount: f64,
    /// Whether a short search on hidden clicks corrects `low_pass`. Setting that turns this off.
    #[serde(default)]
    pub search: bool,
    /// For scoring: `graph` (plain libtorch, on any device), fused (tuned for the CPU), or auto.
    pub engine: Engine,
}

impl Recipe for Spectral {
    const NAME: &str = "spectral";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "a polynomial filter on the item graph, with a low-rank pass";
    const USES_GPU: bool = true;
    // None of these changes the graph, so every trial has the same eigenvectors.
    const SEARCH: &[Dimension] =
        &[("discount", 0.1, 0.7), ("low_pass", 0.05, 4.0), ("flatness", 1.0, 8.0), ("item_damping", 0.05, 0.5)];

    fn defaults(size: &Size) -> Self {
        let side = size.users.min(size.items).max(1);
        let affordable = (MOST_NUMBERS / size.users.max(size.items).max(1)).min(1024);
        let rank = ((4.4 * (side as f64).sqrt()) as usize).next_multiple_of(16).min(side / 4).min(affordable);
        // A rank that is a good part of the whole reaches into noise, so the pass has to fade.
        let taper = (12.0 * rank as f64 / side as f64 - 0.3).clamp(0.0, 1.0);
        // A short history has few direct ties, and leans on the broad patterns.
        let shortness = (25.0 / size.clicks_per_user()).clamp(1.0, 4.0);
        Self {
            order: 3,
            flatness: 4.0,
            rank,
            low_pass: tidy((0.3 + 0.4 * taper) * shortness),
            taper: (10.0 * taper).round() / 10.0,
            user_damping: 0.7,
            shrinkage: tidy(0.6 * size.clicks_per_item()),
            item_damping: 0.25,
            discount: tidy((0.1 * size.clicks_per_item().ln() - 0.05).clamp(0.25, 0.4)),
            search: size.items > MOST_UNSEARCHED,
            engine: Engine::Auto,
        }
    }

    fn resolve(size: &Size, overrides: &Settings, _: Device, _: &Registry) -> Result<Self> {
        let mut defaults = Self::defaults(size);
        defaults.search &= !overrides.contains_key("low_pass");
        settings::apply(Self::NAME, &defaults, overrides)
    }

    fn uses_gpu(&self) -> bool {
        self.engine.uses_gpu()
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let weights = self.remembered_decomposition(trainer)?;
        let Some(probe) = self.search.then(|| Probe::carve(trainer.data, trainer.seed)).flatten() else {
            return Ok(weights);
        };
        let probed = self.decompose(&probe.shown, trainer)?;
        let low_pass = |step: i32| self.low_pass * 2_f64.powi(step);
        let best = climb(-3..=4, 0.01, |step| {
            trainer.deadline.check()?;
            probe.merits(&Filter::new(&Self { low_pass: low_pass(step), ..*self }, &probed)?)
        })?;
        probe::tell(trainer, "low_pass", self.low_pass, low_pass(best));
        Ok(weights.with_number(SEARCHED, low_pass(best)))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        let low_pass = weights.number(SEARCHED).map_or(self.low_pass, f64::from);
        let filter = Filter::new(&Self { low_pass, ..*self }, weights)?;
        Ok(if self.engine.is_graph(device) {
            Box::new(graph::GraphFilter::new(filter, device))
        } else {
            Box::new(filter)
        })
    }
}

impl Spectral {
    fn remembered_decomposition(&self, trainer: &mut Trainer) -> Result<Weights> {
        const KIND: &str = "eigenpairs of spectral";
        let key = format!("{KIND} {} {} {}", self.rank, self.user_damping, self.shrinkage);
        if let Some((weights, log)) = trainer.memo.get(&key) {
            trainer.log.absorb(log);
            return Ok(weights.clone());
        }
        let began = Instant::now();
        let weights = self.decompose(trainer.data, trainer)?;
        let log = Log { reused_seconds: began.elapsed().as_secs_f64(), ..Log::default() };
        // They are large, so only the latest are kept.
        trainer.memo.retain(|key, _| !key.starts_with(KIND));
        trainer.memo.insert(key, (weights.clone(), log));
        Ok(weights)
    }

    /// `G`, times `scale`.
    fn normalised(&self, by_user: &Sparse, by_item: &Sparse, scale: f32) -> Sparse {
        let of_users = powers_of_lengths(by_user, -self.user_damping / 2.0);
        let of_item = |clicks: &f32| scale / (clicks + self.shrinkage as f32).sqrt();
        let of_items = &Vec::from_iter(powers_of_lengths(by_item, 1.0).iter().map(of_item));
        let row = |(user, of_user): (usize, f32)| {
            by_user.indices(user).iter().map(move |&item| (item, of_user * of_items[item as usize]))
        };
        Sparse::from_rows(by_user.columns(), of_users.into_iter().enumerate().map(row))
    }

    /// The clicks, `rank` eigenvectors of `GᵀG`, and one eigenvalue more, which is where the pass ends.
    fn decompose(&self, data: &Training, trainer: &Trainer) -> Result<Weights> {
        let count = self.rank + 1;
        let floats = singular::floats_needed([data.users, data.items], count);
        memory::require_on(trainer.device, floats, &format!("spectral on {} items", data.items), "lower rank")?;
        let graph = self.normalised(data.by_user(), data.by_item(), 1.0);
        let pairs = singular::leading(&graph, count, &mut trainer.random(), trainer.device, trainer.deadline)?;
        // With no rank, one is still kept, since a saved tensor cannot be empty. It gets no weight.
        let kept = (pairs.values.len() - 1).max(1);
        Ok(Weights::default()
            .with("eigenvalues", Tensor::from_slice(&pairs.values))
            .with("eigenvectors", pairs.vectors.narrow(1, 0, kept as i64).contiguous().to(Device::Cpu))
            .with_sparse(&format!("{PERSONAL}clicks"), data.by_user()))
    }
}
