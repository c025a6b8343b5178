//! Item-based neighbours (Deshpande and Karypis 2004): each clicked item adds its similarity to its neighbours.
//!
//! ```text
//! similarity(clicked, offered) = Σ shared users' weights / (√clicks(clicked) × clicks(offered)^discount + shrinkage)
//! ```
//!
//! The defaults weigh users and discount popular items as a random walk does (RP3β, Paudel et al. 2016).

use crate::{
    model::settings::{self, Settings},
    models::parts::{
        emphasis::{self, Emphasis},
        item_weights::{ItemWeights, MOST_UNSEARCHED, best_discount, most_weights, weights_of},
        prelude::*,
        probe::{self, Probe},
        shared_users::{SharedUsers, Similarity},
    },
    recipe::Registry,
};

/// Items that the same people clicked.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ItemKnn {
    /// Nearest items that each item keeps.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub neighbours: usize,
    /// Discounts similarities that rest on few users.
    #[schemars(range(min = 0.0, max = 1e9))]
    pub shrinkage: f64,
    /// A user weighs as their clicks to minus this power.
    #[serde(default)]
    #[schemars(range(min = 0.0, max = 2.0))]
    pub user_damping: f64,
    /// An item's score is divided by its clicks to this power; 0.5 gives the cosine.
    #[serde(default = "as_in_a_cosine")]
    #[schemars(range(min = -1.0, max = 2.0))]
    pub discount: f64,
    /// What a clicked item offers is divided by its total to this power.
    #[serde(default)]
    #[schemars(range(min = 0.0, max = 1.0))]
    pub normalization: f64,
    /// Whether the offered item keeps its nearest neighbours, in place of the clicked one.
    #[serde(default)]
    pub per_candidate: bool,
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
    /// Whether a short search on hidden clicks corrects `discount`. Setting that turns this off.
    #[serde(default)]
    pub search: bool,
    /// The paper's plain cosine, whatever the settings above but `neighbours` say.
    #[serde(default)]
    pub paper: bool,
}

fn as_in_a_cosine() -> f64 {
    0.5
}

/// Each item's nearest other items by cosine, in index order.
pub fn nearest(data: &Training, neighbours: usize, shrinkage: f32, deadline: Deadline) -> Result<Sparse> {
    let nearest = SharedUsers::new(data, 0.0).nearest(Similarity::cosine(shrinkage.into()), neighbours, deadline)?;
    Ok(nearest.transpose().transpose())
}

impl Recipe for ItemKnn {
    const NAME: &str = "item-knn";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "items that the same people clicked";
    const SEARCH: &[Dimension] = &[
        ("neighbours", 10.0, 1000.0),
        ("discount", 0.03, 0.7),
        ("normalization", 0.1, 1.0),
        ("user_damping", 0.2, 1.2),
        ("shrinkage", 0.5, 100.0),
        emphasis::HALF_LIFE,
        emphasis::TREND,
        emphasis::WEIGHTING,
        emphasis::MEMORY,
    ];

    fn defaults(size: &Size) -> Self {
        // Where an item has few clicks among many items, each similarity is noisy, and it takes more of them.
        let neighbours = (size.items as f64 / size.clicks_per_item()).clamp(70.0, 400.0) as usize;
        // A few clicks say little, so the popular items stay a good guess.
        let evidence = |clicks: f64| (clicks / 6.0).ln().max(0.0);
        // The next period's clicks go to what is popular now, which a search among past clicks cannot see.
        let is_period = size.ahead == Ahead::Period;
        let Emphasis { weighting, half_life, memory, trend } = Emphasis::defaults(size);
        Self {
            weighting,
            half_life,
            trend,
            memory,
            neighbours: neighbours.min(most_weights(size) / size.items.max(1)),
            shrinkage: 2.0,
            user_damping: 0.65,
            discount: if is_period { 0.0 } else { tidy((0.17 * evidence(size.typical_clicks())).min(0.45)) },
            normalization: tidy((0.35 * evidence(size.clicks_per_user())).min(0.6)),
            per_candidate: true,
            search: size.items > MOST_UNSEARCHED && !is_period,
            paper: false,
        }
    }

    fn resolve(size: &Size, overrides: &Settings, _: Device, _: &Registry) -> Result<Self> {
        let mut defaults = Self::defaults(size);
        defaults.search &= !overrides.contains_key("discount");
        let chosen = settings::apply(Self::NAME, &defaults, overrides)?;
        Ok(if chosen.paper { chosen.plain() } else { chosen })
    }

    fn departure(&self) -> Option<&'static str> {
        (*self != self.plain()).then_some("its similarity is not the plain cosine of a clicked item with its nearest")
    }

    fn check_data(&self, data: &Training) -> Result<()> {
        self.emphasis().check_data(data)
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let items = trainer.data.items;
        memory::require(6.0 * items as f64 * self.neighbours.min(items) as f64, "item-knn", "lower neighbours")?;
        // Order weighs only a query's items: what went together long ago in a history still goes together.
        let (strengths, _) = Emphasis { memory: 0.0, ..self.emphasis() }.apply(trainer.data);
        let data = strengths.as_ref().unwrap_or(trainer.data);
        let mut discount = self.discount;
        if let Some(probe) = self.search.then(|| Probe::carve(data, trainer.seed)).flatten() {
            discount = best_discount(&self.offers(&probe.shown, trainer.deadline)?, &probe, discount)?;
            probe::tell(trainer, "discount", self.discount, discount);
        }
        let offers = Self { discount, ..*self }.offers(data, trainer.deadline)?;
        Ok(weights_of(&offers).with_all(self.emphasis().weights(trainer.data, 1.0)))
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        self.emphasis().wrap(ItemWeights::load(weights)?, weights)
    }
}

impl ItemKnn {
    fn emphasis(&self) -> Emphasis {
        Emphasis { weighting: self.weighting, half_life: self.half_life, memory: self.memory, trend: self.trend }
    }

    /// The paper's model with as many neighbours.
    fn plain(self) -> Self {
        Self {
            shrinkage: 0.0,
            user_damping: 0.0,
            discount: as_in_a_cosine(),
            normalization: 0.0,
            per_candidate: false,
            weighting: 0.0,
            half_life: 0.0,
            trend: 0.0,
            memory: 0.0,
            search: false,
            ..self
        }
    }

    /// A row for each clicked item.
    fn offers(&self, data: &Training, deadline: Deadline) -> Result<Sparse> {
        let shared = SharedUsers::new(data, self.user_damping);
        let nearest = |similarity| shared.nearest(similarity, self.neighbours, deadline);
        let cosine = Similarity::cosine(self.shrinkage);
        // Transposing also puts each row in order.
        let by_candidate = match self.per_candidate {
            true => nearest(Similarity { own: self.discount, ..cosine })?,
            false => nearest(Similarity { other: self.discount, ..cosine })?.transpose(),
        };
        let mut offers = by_candidate.transpose();
        drop(by_candidate);
        for item in 0..data.items {
            let weights = offers.values_mut(item);
            let scale = weights.iter().sum::<f32>().powf(-self.normalization as f32);
            weights.iter_mut().for_each(|weight| *weight *= scale);
        }
        Ok(offers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::rows::Rows;

    /// Three users have the items {0, 1}, {0, 1} and {0, 1, 2, 3}, and a fourth has {0, 2}.
    fn offers(settings: &[&str]) -> Sparse {
        let users = vec![0, 0, 1, 1, 2, 2, 2, 2, 3, 3];
        let items = vec![0, 1, 0, 1, 0, 1, 2, 3, 0, 2];
        let data = Training::new(Rows::new(users, items, vec![1.0; 10], None), Sparse::new(0));
        let overrides = settings::parse_settings([settings, &["neighbours=1"]].concat()).unwrap();
        let settings = ItemKnn::resolve(&data.size(), &overrides, Device::Cpu, &Registry::default()).unwrap();
        assert_eq!(settings.departure().is_none(), settings.paper);
        settings.offers(&data, Deadline::default()).unwrap()
    }

    #[track_caller]
    fn assert_row(offers: &Sparse, item: usize, expected: &[(u32, f32)]) {
        let row = Vec::from_iter(offers.entries(item));
        let agree =
            row.iter().zip(expected).all(|(found, wanted)| found.0 == wanted.0 && (found.1 - wanted.1).abs() < 1e-6);
        assert!(agree && row.len() == expected.len(), "{row:?}");
    }

    #[test]
    fn in_the_paper_a_clicked_item_offers_its_cosines() {
        let offers = offers(&["paper=true"]);
        assert_row(&offers, 0, &[(1, 3.0 / 12_f32.sqrt())]);
        assert_row(&offers, 3, &[(2, 1.0 / 2_f32.sqrt())]);
    }

    #[test]
    fn by_default_each_candidate_chooses_who_offers_it() {
        let offers = offers(&["shrinkage=0", "user_damping=1", "discount=1", "normalization=1"]);
        // Item 1 chooses item 0 by (1/2 + 1/2 + 1/4) / 3, and item 2 does by (1/4 + 1/2) / 2.
        assert_row(&offers, 0, &[(1, 10.0 / 19.0), (2, 9.0 / 19.0)]);
        assert_row(&offers, 3, &[]);
    }
}
