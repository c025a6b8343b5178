//! Content-based filtering, which scores the whole catalogue, clicked or not.
//!
//! [`learned`] finds from the clicks which words matter, after Gantner et al. 2010, "Learning Attribute-to-Feature
//! Mappings for Cold-Start Recommendations". [`nearest`] is the plain genre model of Bacuet's article.

mod features;
mod learned;
mod nearest;
mod ridge;
mod terms;

use crate::{
    model::settings::{self, Settings},
    models::parts::prelude::*,
    recipe::{Registry, moved},
};

/// By default, the known items' vectors hold no more numbers than this.
const MOST_NUMBERS: usize = 1 << 26;
const NEAREST_SEARCH: &[Dimension] = &[("neighbours", 2.0, 500.0)];

/// Learns what titles, descriptions, genres and vectors say of an item; ranks items that nobody has seen.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Content {
    /// Whether it learns from the clicks; false offers the nearest items by genre.
    #[serde(default)]
    pub learned: bool,
    /// Length of the vector that describes an item's audience.
    #[serde(default)]
    #[schemars(range(min = 1, max = 4096))]
    pub factors: usize,
    /// Strength of the penalty on the weights of words.
    #[serde(default)]
    #[schemars(range(min = 0.001, max = 1e6))]
    pub regularization: f64,
    /// Each factor counts as its eigenvalue to this power; more favours broad tastes over narrow ones.
    #[serde(default)]
    #[schemars(range(min = 0.0, max = 2.0))]
    pub taper: f64,
    /// A score is multiplied by the clicks that the item's features promise, to this power.
    #[serde(default)]
    #[schemars(range(min = 0.0, max = 2.0))]
    pub popularity: f64,
    /// Items that each seen item offers by genre. Setting it implies learned=false.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub neighbours: usize,
    /// Whether the more clicked of two equally near items comes first; the article leaves ties unbroken. Setting it
    /// implies learned=false.
    #[serde(default = "as_older_runs_did")]
    pub popular_ties: bool,
}

fn as_older_runs_did() -> bool {
    true
}

impl Recipe for Content {
    const NAME: &str = "content";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "learns from titles, descriptions, genres and vectors; ranks items that nobody has seen";
    const RANKS_NEW_ITEMS: bool = true;
    const SEARCH: &[Dimension] =
        &[("regularization", 0.2, 20.0), ("taper", 0.1, 0.8), ("popularity", 0.05, 1.0), ("factors", 64.0, 1024.0)];

    fn defaults(size: &Size) -> Self {
        Self {
            learned: true,
            // With the fame, 511 factors fill whole vector registers.
            factors: (MOST_NUMBERS / size.items.max(1)).clamp(64, 512) / 32 * 32 - 1,
            regularization: 2.0,
            taper: 0.3,
            popularity: 0.25,
            neighbours: 50,
            popular_ties: true,
        }
    }

    fn resolve(size: &Size, overrides: &Settings, _: Device, _: &Registry) -> Result<Self> {
        let learned = !["neighbours", "popular_ties"].iter().any(|key| overrides.contains_key(*key));
        settings::apply(Self::NAME, &Self { learned, ..Self::defaults(size) }, overrides)
    }

    fn neighbour(&self, direction: &[f64]) -> Settings {
        moved(self, if self.learned { Self::SEARCH } else { NEAREST_SEARCH }, direction)
    }

    fn check_data(&self, data: &Training) -> Result<()> {
        let (is_enough, needs) = match self.learned {
            true => (!data.details.is_empty(), "titles, descriptions, genres or vectors"),
            false => (data.genres.count() > 0, "genres"),
        };
        ensure!(is_enough, "content needs items' {needs}, and the data has none: add them with --items");
        Ok(())
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        if self.learned { learned::fit(self, trainer) } else { Ok(nearest::fit(trainer.data, self.popular_ties)) }
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        Ok(match self.learned {
            true => Box::new(learned::Learned::load(weights)?),
            false => Box::new(nearest::Genres::load(weights, self.neighbours)?),
        })
    }
}
