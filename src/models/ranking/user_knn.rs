//! User-based neighbours: an item's score is the weighted share of the nearest users who clicked it.
//!
//! Neighbours are found for each query through the items' lists of users, so no users × users matrix exists.

use crate::{
    eval::rank,
    model::weights::PERSONAL,
    models::parts::{item_weights::add_at, prelude::*},
};

/// How near two users are.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Distance {
    /// Neighbours weigh as their cosine squared.
    Cosine,
    /// The number of items that only one of two users clicked. Neighbours weigh the same.
    Hamming,
}

/// The clicks of the nearest users.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct UserKnn {
    /// Nearest users who vote.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub neighbours: usize,
    /// `cosine` or hamming.
    pub distance: Distance,
}

impl Recipe for UserKnn {
    const NAME: &str = "user-knn";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "the clicks of the nearest users";
    const SEARCH: &[Dimension] = &[("neighbours", 10.0, 2000.0)];

    fn defaults(size: &Size) -> Self {
        Self { neighbours: ((size.users as f64).sqrt() * 1.5).ceil() as usize, distance: Distance::Cosine }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        Ok(Weights::default().with_sparse(&format!("{PERSONAL}clicks"), trainer.data.by_user()))
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        let by_user = weights.sparse(&format!("{PERSONAL}clicks"))?;
        let sizes = (0..by_user.rows()).map(|user| by_user.span(user).len() as f32).collect();
        Ok(Box::new(Neighbourhood { settings: *self, by_item: by_user.transpose(), by_user, sizes }))
    }
}

struct Neighbourhood {
    settings: UserKnn,
    by_user: Sparse,
    by_item: Sparse,
    sizes: Vec<f32>,
}

impl Neighbourhood {
    /// The nearest other users, with weights that sum to 1. `nearness` is scratch.
    fn neighbours(&self, query: &Query, nearness: &mut Vec<f32>) -> rank::List {
        nearness.clear();
        nearness.resize(self.sizes.len(), 0.0);
        query.items.iter().for_each(|&item| add_at(nearness, self.by_item.indices(item as usize), 1.0));
        let pairs = nearness.iter_mut().zip(&self.sizes);
        match self.settings.distance {
            Distance::Cosine => pairs.for_each(|(shared, size)| *shared = *shared * *shared / size),
            Distance::Hamming => pairs.for_each(|(shared, size)| *shared = 2.0 * *shared - size),
        }
        let mut nearest = rank::top(nearness, self.settings.neighbours, |user| query.user != Some(user as u32));
        if let Distance::Hamming = self.settings.distance {
            nearest.iter_mut().for_each(|neighbour| neighbour.1 = 1.0);
        }
        let total = nearest.iter().map(|neighbour| neighbour.1).sum::<f32>().max(f32::MIN_POSITIVE);
        nearest.into_iter().map(|(user, weight)| (user, weight / total)).collect()
    }
}

impl Model for Neighbourhood {
    fn items(&self) -> usize {
        self.by_item.rows()
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        scores.par_chunks_mut(self.items()).zip(queries).for_each_init(Vec::new, |scratch, (scores, query)| {
            scores.fill(0.0);
            for (user, weight) in self.neighbours(query, scratch) {
                add_at(scores, self.by_user.indices(user as usize), weight);
            }
        });
        Ok(())
    }

    /// The cosine between items' sets of users.
    fn similarity(&self, item: u32) -> Result<Option<Vec<f32>>> {
        let mut cosines = vec![0.0; self.items()];
        super::item_knn::cosines(&self.by_user, &self.by_item, item as usize, 0.0, &mut cosines);
        Ok(Some(cosines))
    }

    /// Each neighbour's vote for a target is shared among the items that made them a neighbour.
    fn contributions(&self, query: Query, targets: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        let mut contributions = vec![vec![0.0; query.items.len()]; targets.len()];
        for (user, weight) in self.neighbours(&query, &mut Vec::new()) {
            let clicked = |item: u32| self.by_item.indices(item as usize).binary_search(&user).is_ok();
            let shared: Vec<usize> = (0..query.items.len()).filter(|&at| clicked(query.items[at])).collect();
            for (row, _) in contributions.iter_mut().zip(targets).filter(|(_, target)| clicked(**target)) {
                // An item that everyone clicks says little about why these two are alike.
                shared.iter().for_each(|&at| {
                    row[at] += weight / (self.by_item.span(query.items[at] as usize).len() as f32).sqrt()
                });
            }
        }
        Ok(Some(contributions))
    }
}
