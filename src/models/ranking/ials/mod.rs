//! Implicit alternating least squares (Hu et al. 2008), in the form of Rendle et al. 2021:
//!
//! ```text
//! Σ clicks strength × (u · v - 1)² + w Σ all pairs (u · v)² + Σ vectors regularization × (w × others + clicks) × |vector|²
//! ```
//!
//! [`graph`] is the definition. [`fused`] takes the same steps by hand, and a test holds them together.

mod fused;
mod graph;
mod learner;

use crate::{
    model::settings::{self, Settings},
    models::parts::{
        self,
        emphasis::{self, Emphasis},
        prelude::*,
        probe::{self, Probe},
        projection::{GraphProjection, Projection},
    },
    recipe::Registry,
};
use learner::{Alternation, CHOSEN, Fitting, PROBED_EPOCHS};

const FOLD_IN_STEPS: usize = 6;
/// For the preconditioner: clicked vectors are longer than the average one, as popular items' are.
const CLICKED_EXCESS: f32 = 4.0;
const LEAST_RIDGE: f32 = 1e-6;
/// Below this, a vector counts as solved.
const LEAST_PROGRESS: f32 = 1e-20;
const DIVERGED: &str = "ials diverged: raise regularization";
/// The most numbers that all the vectors together have by default.
const MOST_FLOATS: usize = 200_000_000;

/// Weighted factorisation of clicks by alternating least squares.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Ials {
    /// Length of each user's and item's vector.
    #[schemars(range(min = 1, max = 4096), extend("takes_memory" = true))]
    pub factors: usize,
    /// Most passes over the data; a full-batch step or a Gibbs sweep is one.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub epochs: usize,
    /// Strength of the penalty on weights.
    #[schemars(range(min = 0.0, max = 1e12))]
    pub regularization: f64,
    /// Weight of every pair's pull towards 0, against 1 for a click's towards 1.
    #[schemars(range(min = 1e-6, max = 1e3))]
    pub unobserved_weight: f64,
    /// The power to which counts, kinds of event and repeats weigh a click; 0 ignores them.
    #[serde(default)]
    #[schemars(range(min = 0.0, max = 4.0), extend("off_at_zero" = true))]
    pub weighting: f64,
    /// The days after which an event weighs half; 0 ignores times. It is set for a split by time.
    #[serde(default)]
    #[schemars(range(min = 0.0), extend("off_at_zero" = true))]
    pub half_life: f64,
    /// The power to which a score follows the latest change in its item's popularity. It is set for a split by time.
    #[serde(default)]
    #[schemars(range(min = 0.0, max = 4.0), extend("off_at_zero" = true))]
    pub trend: f64,
    /// The later events after which one weighs half; 0 ignores order. It is set for --split last.
    #[serde(default)]
    #[schemars(range(min = 0.0, max = 1000.0), extend("off_at_zero" = true))]
    pub memory: f64,
    /// Conjugate-gradient steps for each vector in an epoch.
    #[schemars(range(min = 1, max = 100))]
    pub steps: usize,
    /// Epochs without a better validation figure before stopping; 0 runs them all and keeps the last.
    #[schemars(range(min = 0, max = 10_000_000))]
    pub patience: usize,
    /// Whether a short search on hidden clicks may raise `regularization`, given over 4 epochs and no patience.
    /// Setting that turns this off.
    #[serde(default)]
    pub search: bool,
    /// `graph` (plain libtorch, on any device), fused (tuned for the CPU), or auto.
    #[serde(default)]
    pub engine: Engine,
}

impl Recipe for Ials {
    const NAME: &str = "ials";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "weighted factorisation of clicks by alternating least squares";
    const USES_GPU: bool = true;
    const SEARCH: &[Dimension] = &[
        ("regularization", 0.0001, 0.1),
        ("unobserved_weight", 0.001, 2.0),
        ("factors", 16.0, 512.0),
        emphasis::HALF_LIFE,
        emphasis::TREND,
        emphasis::WEIGHTING,
        emphasis::MEMORY,
    ];

    fn defaults(size: &Size) -> Self {
        let side = (size.users as f64 * size.items as f64).sqrt();
        let clicks = size.typical_clicks();
        // The sparser the clicks, the less each blank may weigh, or together they pull every score to 0.
        let unobserved_weight = (3.8 * (clicks / side).powf(0.75)).min(0.4);
        // The ridge removes every pattern that is weaker than itself, so it follows the clicks that make patterns.
        let ridge = 0.71 * unobserved_weight.powf(0.6) * clicks.powf(0.72);
        // Fine patterns do not last into the next period, though a person's own habits do.
        let caution = if size.ahead == Ahead::Period && !size.repeats { 3.0 } else { 1.0 };
        let wanted = ((3.5 * (size.items as f64).sqrt()) as usize).clamp(128, 384);
        let affordable = (MOST_FLOATS / (size.users + size.items)).max(32);
        let Emphasis { weighting, half_life, memory, trend } = Emphasis::defaults(size);
        Self {
            weighting,
            half_life,
            trend: trend.min(1.0),
            // The items' vectors are learned from the same strengths, and need more of each history.
            memory: 3.0 * memory,
            factors: wanted.min(affordable).min(size.items).min(size.users).next_multiple_of(8),
            epochs: 5,
            regularization: tidy(ridge / (unobserved_weight * side + clicks)),
            unobserved_weight: tidy((caution * unobserved_weight).max(1e-5)),
            steps: 2,
            patience: 0,
            search: true,
            engine: Engine::Auto,
        }
    }

    fn resolve(size: &Size, overrides: &Settings, _: Device, _: &Registry) -> Result<Self> {
        let defaults = Self { search: !overrides.contains_key("regularization"), ..Self::defaults(size) };
        let chosen = settings::apply(Self::NAME, &defaults, overrides)?;
        // The hidden clicks need some epochs too, which stopping early could deny them.
        Ok(Self { search: chosen.search && chosen.epochs >= PROBED_EPOCHS + 2 && chosen.patience == 0, ..chosen })
    }

    fn uses_gpu(&self) -> bool {
        self.engine.uses_gpu()
    }

    fn check_data(&self, data: &Training) -> Result<()> {
        self.emphasis().check_data(data)
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let (strengths, scale) = self.emphasis().apply(trainer.data);
        let scaling = self.emphasis().weights(trainer.data, scale);
        let data = strengths.as_ref().unwrap_or(trainer.data);
        let device = trainer.device;
        let is_graph = self.engine.is_graph(device);
        parts::require_vectors(data, self.factors, 5)?;
        if is_graph {
            // Conjugate gradients keep several more tables of vectors, and each click has indices and errors.
            let floats = 10 * (data.users + data.items) * self.factors + 12 * data.rows.len();
            memory::require_on(device, floats as f64, "ials's graph", "lower factors")?;
        }
        let items =
            Table::gaussian(&mut trainer.random(), data.items, self.factors, 0.1 / (self.factors as f32).sqrt());
        let probe = self.search.then(|| Probe::carve(data, trainer.seed)).flatten();
        let first = probe.as_ref().map_or(data, |probe| &probe.shown);
        let alternation: Box<dyn Alternation> = match is_graph {
            true => Box::new(graph::Sides::new(first, &items, device)),
            false => Box::new(fused::Sides::new(first, items)),
        };
        let mut fitting =
            Fitting { settings: *self, alternation, data, probe: probe.as_ref(), device, deadline: trainer.deadline };
        let schedule = Schedule::new(self.epochs, self.patience, NDCG).every(if self.patience > 0 { 1 } else { 5 });
        let weights = trainer
            .run(&mut fitting, schedule, |weights| self.build(&weights.clone().with_all(scaling.clone()), device))?;
        probe::tell(trainer, "regularization", self.regularization, fitting.settings.regularization);
        Ok(weights.with_all(scaling))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        self.emphasis().wrap(self.projection(weights, device)?, weights)
    }
}

impl Ials {
    fn emphasis(&self) -> Emphasis {
        Emphasis { weighting: self.weighting, half_life: self.half_life, memory: self.memory, trend: self.trend }
    }

    fn projection(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        let settings = Self { regularization: weights.number(CHOSEN).map_or(self.regularization, f64::from), ..*self };
        if !self.engine.is_graph(device) {
            return Projection::load(weights, fused::Newcomers::new(settings));
        }
        GraphProjection::load(weights, device, move |items, clicks| {
            let zeros = tensor::zeros([clicks.shape()[0], tensor::shape(items)[1]], device);
            Ok(graph::improve(&settings, &zeros, items, clicks, FOLD_IN_STEPS)?.0)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::parts::tests::{assert_close, clicks, queries, scores};

    #[test]
    fn both_engines_reach_the_same_losses_and_scores() {
        // These are enough clicks for a search.
        let data = clicks(300, 30);
        let queries = queries(&data, |user| user % 2 == 0);
        let [graph, fused] = [Engine::Graph, Engine::Fused].map(|engine| {
            let settings = Ials { factors: 9, engine, ..Ials::defaults(&data.size()) };
            let mut trainer = Trainer::new(&data, Device::Cpu, 1);
            let model = settings.build(&settings.fit(&mut trainer).unwrap(), Device::Cpu).unwrap();
            let losses = Vec::from_iter(trainer.log.curves.iter().filter_map(|point| point.values.get("train_loss")));
            [Tensor::from_slice(&losses), scores(&*model, &queries)]
        });
        assert_eq!(graph[0].numel(), 5);
        fused.iter().zip(&graph).for_each(|(fused, graph)| assert_close(fused, graph, 1e-4));
    }

    #[test]
    fn enough_steps_solve_the_normal_equations() {
        let data = clicks(5, 30);
        let settings = Ials { regularization: 0.05, unobserved_weight: 0.2, ..Ials::defaults(&data.size()) };
        let items = random::gaussian_tensor(&mut random::stream(1, 0), [30, 6], 1.0, Device::Cpu);
        let by_user = Bags::new(data.by_user(), Device::Cpu);
        let (found, _) = graph::improve(&settings, &tensor::zeros([5, 6], Device::Cpu), &items, &by_user, 40).unwrap();
        for (found, clicked) in found.unbind(0).iter().zip(by_user.dense().unbind(0)) {
            let confidence = &clicked + 0.2;
            let ridge = Tensor::eye(6, tch::kind::FLOAT_CPU) * tensor::total(&confidence) * 0.05;
            let left = (items.tr() * confidence).mm(&items) + ridge;
            assert_close(found, &Tensor::linalg_solve(&left, &items.tr().mv(&clicked), true), 1e-4);
        }
    }
}
