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
//! With a `memory`, [`ordered`] regresses each item on what came before it.

mod blocks;
mod exact;
mod graph;
mod groups;
mod ordered;
mod problem;
#[cfg(test)]
mod tests;

use crate::{
    model::settings::{self, Settings},
    models::parts::{
        emphasis::{self, Emphasis},
        item_weights::{
            GraphItemWeights, ItemWeights, MOST_UNSEARCHED, best_discount, merits_of, most_weights, weights_of,
        },
        prelude::*,
        probe::{self, Probe, climb},
    },
    recipe::Registry,
};
use anyhow::Context;
use problem::Problem;

/// Up to this many items, the default solution is exact.
const MOST_EXACT: usize = 8000;
/// A search ranks a sample of a larger catalogue.
const MOST_SEARCHED: usize = 200_000;
/// In sparse data, what came after an item says almost as much as what came before it.
const BACKWARD: f64 = 0.5;
const EVERY_WEIGHT: usize = 4_000_000_000;

/// A linear item-to-item autoencoder, solved in closed form.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// Above 0, it learns the next item from a history in which a weight halves over this many events. It is set for --split last.
    #[serde(default)]
    #[schemars(range(min = 0.0, max = 1000.0), extend("off_at_zero" = true))]
    pub memory: f64,
    /// With a `memory`, how much it also learns from histories read backwards.
    #[serde(default)]
    #[schemars(range(min = 0.0, max = 1.0), extend("off_at_zero" = true))]
    pub backward: f64,
    /// About how many of the largest item-item weights are kept.
    #[schemars(range(min = 1, max = 4e9))]
    pub max_weights: usize,
    /// Related items that are solved together, on the CPU; 0 solves all at once, which is exact.
    #[serde(default)]
    #[schemars(range(min = 0, max = 65_536))]
    pub block: usize,
    /// Whether a short search on hidden clicks corrects `regularization` and `discount`. Setting either turns this off.
    #[serde(default)]
    pub search: bool,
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
    const SEARCH: &[Dimension] = &[
        ("regularization", 1.0, 5000.0),
        ("dropout", 0.05, 0.8),
        ("discount", 0.01, 0.4),
        ("user_damping", 0.1, 1.0),
        emphasis::HALF_LIFE,
        emphasis::TREND,
        emphasis::WEIGHTING,
        emphasis::MEMORY,
        ("backward", 0.03, 1.0),
    ];

    fn defaults(size: &Size) -> Self {
        // The more clicks an item has, the more of its ties are more than chance.
        let block = ((64.0 * size.clicks_per_item()) as usize).next_multiple_of(256).clamp(1024, 4096);
        // Fine ties between items do not last into the next period.
        let caution = if size.ahead == Ahead::Period { 4.0 } else { 1.0 };
        let Emphasis { weighting, half_life, memory, trend } = Emphasis::defaults(size);
        Self {
            weighting,
            half_life,
            trend,
            memory,
            backward: if memory > 0.0 { BACKWARD } else { 0.0 },
            regularization: tidy(caution * (2.0 * size.clicks_per_user()).max(50.0)),
            dropout: 0.5,
            user_damping: 0.4,
            discount: 0.05,
            max_weights: (300 * size.items).clamp(4_000_000, most_weights(size)),
            block: if size.items <= MOST_EXACT { 0 } else { block },
            search: size.items > MOST_UNSEARCHED,
            engine: Engine::Auto,
            paper: false,
        }
    }

    fn resolve(size: &Size, overrides: &Settings, _: Device, _: &Registry) -> Result<Self> {
        let mut defaults = Self::defaults(size);
        defaults.search &= !overrides.contains_key("regularization") && !overrides.contains_key("discount");
        let asked = settings::apply(Self::NAME, &defaults, overrides)?;
        if asked.paper {
            // The ridge has to do the dropout's work too.
            defaults.regularization = tidy(2.5 * defaults.regularization);
        }
        defaults.search &= asked.memory == 0.0;
        defaults.backward = if asked.memory > 0.0 { BACKWARD } else { 0.0 };
        if asked.engine == Engine::Graph {
            defaults.memory = 0.0;
            defaults.block = 0;
        }
        let chosen = settings::apply(Self::NAME, &defaults, overrides)?;
        let chosen = if chosen.paper { chosen.plain() } else { chosen };
        ensure!(chosen.engine != Engine::Graph || chosen.block == 0, "engine=graph is exact, and needs block=0");
        ensure!(chosen.engine != Engine::Graph || chosen.memory == 0.0, "engine=graph needs memory=0");
        Ok(chosen)
    }

    fn departure(&self) -> Option<&'static str> {
        match self {
            _ if *self == self.plain() => None,
            _ if self.memory > 0.0 => Some("it regresses each item on those that came before it"),
            Self { dropout: 0.0, .. } => Some("it weighs users or items, or keeps only some of the weights"),
            _ => Some(
                "it is EDLAE (Steck 2020), and by default weighs users and items and keeps only the largest weights",
            ),
        }
    }

    fn uses_gpu(&self) -> bool {
        self.block == 0 && self.memory == 0.0 && self.engine.uses_gpu()
    }

    fn check_data(&self, data: &Training) -> Result<()> {
        self.emphasis().check_data(data)
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let scaling = self.emphasis().weights(trainer.data, 1.0);
        if self.memory > 0.0 {
            return Ok(weights_of(&ordered::solve(self, trainer.data, trainer.deadline)?).with_all(scaling));
        }
        self.require_room(trainer.data.items, trainer.device)?;
        let (strengths, _) = self.emphasis().apply(trainer.data);
        let data = strengths.as_ref().unwrap_or(trainer.data);
        let probe = self.search.then(|| Probe::carve(data, trainer.seed)).flatten();
        let mut ties = None;
        let chosen = probe.map_or(Ok(*self), |probe| self.searched(&probe, &mut ties, trainer))?;
        Ok(weights_of(&Problem::new(&chosen, data).solve(&mut ties, trainer)?).with_all(scaling))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        let model =
            if self.is_graph(device) { GraphItemWeights::load(weights, device) } else { ItemWeights::load(weights) };
        self.emphasis().wrap(model?, weights)
    }
}

impl Ease {
    fn emphasis(&self) -> Emphasis {
        Emphasis { weighting: self.weighting, half_life: self.half_life, memory: self.memory, trend: self.trend }
    }

    /// The paper's model with the same ridge.
    fn plain(self) -> Self {
        Self {
            dropout: 0.0,
            user_damping: 0.0,
            discount: 0.0,
            weighting: 0.0,
            half_life: 0.0,
            trend: 0.0,
            memory: 0.0,
            backward: 0.0,
            max_weights: EVERY_WEIGHT,
            block: 0,
            search: false,
            ..self
        }
    }

    fn is_graph(&self, device: Device) -> bool {
        self.block == 0 && self.memory == 0.0 && self.engine.is_graph(device)
    }

    fn require_room(&self, items: usize, device: Device) -> Result<()> {
        let square = |side: usize| (side as f64).powi(2);
        let kept = square(items).min(self.max_weights as f64);
        let (working, remedy) = match self.block {
            0 => {
                let copies = if self.is_graph(device) { 3.0 } else { 1.0 };
                (copies * square(items), "set block=2048, without paper=true or engine=graph")
            }
            block => {
                (1.25 * square(block.min(items)) * rayon::current_num_threads() as f64, "lower block or max_weights")
            }
        };
        memory::require_on(device, working + 6.0 * kept, &format!("ease on {items} items"), remedy)
    }

    /// These settings with the ridge and the discount that do best on a probe.
    fn searched(&self, probe: &Probe, ties: &mut Option<Sparse>, trainer: &Trainer) -> Result<Self> {
        // On the CPU, small blocks tell as much in less time.
        let block = if self.is_graph(trainer.device) { 0 } else { 256 };
        let rough = Self { block, max_weights: self.max_weights.min(100 * probe.shown.items), ..*self };
        let ridge_at =
            |step: i32| if step == 0 { self.regularization } else { tidy(self.regularization * 4_f64.powi(step)) };
        let mut solutions = Vec::new();
        let best = climb(0..=2, 0.0, |step| {
            let settings = Self { regularization: ridge_at(step), ..rough };
            let problem = Problem { most_offered: MOST_SEARCHED, ..Problem::new(&settings, &probe.shown) };
            solutions.push(problem.solve(ties, trainer)?);
            merits_of(&solutions[step as usize], probe, 0.0)
        })?;
        let discount = best_discount(&solutions[best as usize], probe, self.discount)?;
        probe::tell(trainer, "regularization", self.regularization, ridge_at(best));
        probe::tell(trainer, "discount", self.discount, discount);
        Ok(Self { regularization: ridge_at(best), discount, ..*self })
    }
}

impl Problem<'_> {
    /// `B`, without its small weights. Blocks keep the `ties` between items for the next solution.
    fn solve(&self, ties: &mut Option<Sparse>, trainer: &Trainer) -> Result<Sparse> {
        let offers = match self.settings.block {
            0 if self.settings.is_graph(trainer.device) => graph::solve(self, trainer.device, trainer.deadline),
            0 => exact::solve(self, trainer.deadline),
            _ => blocks::solve(self, ties, trainer.deadline),
        };
        offers.context("ease could not be solved")
    }
}
