//! Item-based neighbours (Deshpande and Karypis 2004): each clicked item adds its cosine to its nearest items.
//!
//! `cosine(i, j) = shared users / (√(users of i × users of j) + shrinkage)`

use crate::{
    eval::rank,
    models::parts::{
        item_weights::{ItemWeights, count_shared_users, weights_of},
        prelude::*,
    },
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
}

/// Writes the cosine of `item` with every item.
pub fn cosines(by_user: &Sparse, by_item: &Sparse, item: usize, shrinkage: f32, cosines: &mut [f32]) {
    cosines.fill(0.0);
    count_shared_users(by_user, by_item, item, cosines);
    let own = by_item.span(item).len() as f32;
    let starts = by_item.parts().0;
    for ((cosine, start), end) in cosines.iter_mut().zip(starts).zip(&starts[1..]) {
        *cosine /= (own * (end - start) as i32 as f32).sqrt().max(1.0) + shrinkage;
    }
}

/// An item's nearest other items in index order, with their cosines. `scratch` has a place for every item.
pub fn nearest_to(data: &Training, item: usize, neighbours: usize, shrinkage: f32, scratch: &mut [f32]) -> rank::List {
    cosines(data.by_user(), data.by_item(), item, shrinkage, scratch);
    let mut nearest = rank::top(scratch, neighbours, |other| other != item && scratch[other] > 0.0);
    nearest.sort_unstable_by_key(|neighbour| neighbour.0);
    nearest
}

/// [`nearest_to`] each item.
pub fn nearest(data: &Training, neighbours: usize, shrinkage: f32, deadline: Deadline) -> Result<Sparse> {
    let items = data.by_item().rows();
    let row = |scratch: &mut Vec<f32>, item: usize| {
        deadline.check().map(|()| nearest_to(data, item, neighbours, shrinkage, scratch))
    };
    // Popular items come first and cost the most, so the work is cut finely.
    let rows: Result<Vec<_>> = (0..items).into_par_iter().with_max_len(32).map_init(|| vec![0.0; items], row).collect();
    Ok(Sparse::from_rows(items, rows?))
}

impl Recipe for ItemKnn {
    const NAME: &str = "item-knn";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "items that the same people clicked";
    const SEARCH: &[Dimension] = &[("neighbours", 5.0, 1000.0), ("shrinkage", 0.5, 500.0)];

    fn defaults(_: &Size) -> Self {
        Self { neighbours: 30, shrinkage: 5.0 }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let items = trainer.data.items;
        memory::require(6.0 * items as f64 * self.neighbours.min(items) as f64, "item-knn", "lower neighbours")?;
        Ok(weights_of(&nearest(trainer.data, self.neighbours, self.shrinkage as f32, trainer.deadline)?))
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        ItemWeights::load(weights)
    }
}
