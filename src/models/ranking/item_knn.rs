//! Item-based neighbours (Deshpande and Karypis 2004): each clicked item adds its similarity to its neighbours.
//!
//! ```text
//! similarity(clicked, offered) = Σ shared users' weights / (√clicks(clicked) × clicks(offered)^discount + shrinkage)
//! ```
//!
//! The defaults weigh users and discount popular items as a random walk does (RP3β, Paudel et al. 2016).

use crate::models::parts::{
    item_weights::{ItemWeights, most_weights, weights_of},
    prelude::*,
    shared_users::{SharedUsers, Similarity},
};

/// Items that the same people clicked.
#[derive(Serialize, Deserialize, JsonSchema)]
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
    ];

    fn defaults(size: &Size) -> Self {
        // Where an item has few clicks among many items, each similarity is noisy, and it takes more of them.
        let neighbours = (size.items as f64 / size.clicks_per_item()).clamp(60.0, 400.0) as usize;
        // A short history says little, so the popular items stay a good guess.
        let evidence = (size.clicks_per_user() / 5.0).ln().max(0.0);
        Self {
            neighbours: neighbours.min(most_weights(size) / size.items.max(1)),
            shrinkage: 2.0,
            user_damping: 0.6,
            discount: tidy((0.15 * evidence).min(0.45)),
            normalization: tidy((0.35 * evidence).min(0.6)),
            per_candidate: true,
            paper: false,
        }
    }

    fn settle(self, _: Device) -> Self {
        if !self.paper {
            return self;
        }
        let discount = as_in_a_cosine();
        Self { shrinkage: 0.0, user_damping: 0.0, discount, normalization: 0.0, per_candidate: false, ..self }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let items = trainer.data.items;
        memory::require(6.0 * items as f64 * self.neighbours.min(items) as f64, "item-knn", "lower neighbours")?;
        let shared = SharedUsers::new(trainer.data, self.user_damping);
        let nearest = |similarity| shared.nearest(similarity, self.neighbours, trainer.deadline);
        let cosine = Similarity::cosine(self.shrinkage);
        // Transposing also puts each row in order.
        let by_candidate = match self.per_candidate {
            true => nearest(Similarity { own: self.discount, ..cosine })?,
            false => nearest(Similarity { other: self.discount, ..cosine })?.transpose(),
        };
        let mut offers = by_candidate.transpose();
        drop(by_candidate);
        for item in 0..items {
            let weights = offers.values_mut(item);
            let scale = weights.iter().sum::<f32>().powf(-self.normalization as f32);
            weights.iter_mut().for_each(|weight| *weight *= scale);
        }
        Ok(weights_of(&offers))
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        ItemWeights::load(weights)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::rows::Rows;

    /// Three users have the items {0, 1}, {0, 1} and {0, 1, 2, 3}, and a fourth has {0, 2}.
    fn offers(change: impl FnOnce(&mut ItemKnn)) -> Sparse {
        let users = vec![0, 0, 1, 1, 2, 2, 2, 2, 3, 3];
        let items = vec![0, 1, 0, 1, 0, 1, 2, 3, 0, 2];
        let data = Training::new(Rows::new(users, items, vec![1.0; 10], None), Sparse::new(0));
        let mut settings = ItemKnn { neighbours: 1, ..ItemKnn::defaults(&data.size()) };
        change(&mut settings);
        let weights = settings.settle(Device::Cpu).fit(&mut Trainer::new(&data, Device::Cpu, 1)).unwrap();
        weights.sparse("item_weights").unwrap()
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
        let offers = offers(|knn| knn.paper = true);
        assert_row(&offers, 0, &[(1, 3.0 / 12_f32.sqrt())]);
        assert_row(&offers, 3, &[(2, 1.0 / 2_f32.sqrt())]);
    }

    #[test]
    fn by_default_each_candidate_chooses_who_offers_it() {
        let offers = offers(|knn| {
            *knn = ItemKnn { shrinkage: 0.0, user_damping: 1.0, discount: 1.0, normalization: 1.0, ..*knn }
        });
        // Item 1 chooses item 0 by (1/2 + 1/2 + 1/4) / 3, and item 2 does by (1/4 + 1/2) / 2.
        assert_row(&offers, 0, &[(1, 10.0 / 19.0), (2, 9.0 / 19.0)]);
        assert_row(&offers, 3, &[]);
    }
}
