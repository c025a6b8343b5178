//! EASE (Steck 2019) with EDLAE's ridge (Steck 2020): each item is regressed on all the others.
//!
//! ```text
//! P = (XᵀX + diag(regularization + clicks × dropout / (1 - dropout)))⁻¹      B[i][j] = -P[i][j] / P[j][j]
//! ```
//!
//! Only the largest weights are kept, so that the saved model has a practical size. The time grows with the
//! cube of the items, so a large catalogue's rarest items stay out of the solve and only point to their neighbours.

use crate::{
    compute::inverse::{invert_upper, require_time},
    models::parts::{
        item_weights::{ItemWeights, add_at, weights_of},
        prelude::*,
    },
};
use anyhow::Context;

/// Up to this many items, the solution is exact.
const ALWAYS_SOLVED: usize = 8000;
/// A rare item's cosines are scaled by this, so that they decide only where nothing else does.
const FAINT: f32 = 0.01;

/// A linear item-to-item autoencoder, solved in closed form.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Ease {
    /// The ridge that every item has.
    #[schemars(range(min = 0.0, max = 1e12))]
    pub regularization: f64,
    /// EDLAE's dropout, which adds to each item's ridge in proportion to its clicks; 0 is plain EASE.
    #[schemars(range(min = 0.0, max = 0.95))]
    pub dropout: f64,
    /// About how many of the largest item-item weights are kept.
    #[schemars(range(min = 1, max = 4e9))]
    pub max_weights: usize,
    /// Share of the clicks whose items are solved for, beyond 8,000 items; 1 is exact.
    #[schemars(range(min = 0.0, max = 1.0))]
    pub solved: f64,
}

impl Recipe for Ease {
    const NAME: &str = "ease";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "a linear item-to-item autoencoder, solved in closed form";
    const USES_GPU: bool = true;
    const SEARCH: &[Dimension] = &[("regularization", 1.0, 5000.0), ("dropout", 0.05, 0.8)];

    fn defaults(size: &Size) -> Self {
        Self {
            regularization: tidy((2.5 * size.rows as f64 / size.users as f64).max(20.0)),
            dropout: 0.45,
            max_weights: (500 * size.items).max(4_000_000),
            solved: 0.995,
        }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let data = trainer.data;
        let solved = self.solved_items(trainer.data);
        let items = solved.len();
        let cells = (solved.len() as f64).powi(2);
        let copies = if trainer.device.is_cuda() { 2.0 } else { 1.0 };
        memory::require(
            copies * cells + 6.0 * cells.min(self.max_weights as f64),
            &format!("ease on {items} items"),
            "use ials",
        )?;
        let deadline = trainer.deadline;
        require_time(items, trainer.device, deadline)?;
        let by_item = if items < data.items { &data.by_item().select_rows(&solved) } else { data.by_item() };
        let mut matrix = self.gram(by_item, deadline)?;
        invert_upper(&mut matrix, items, trainer.device, deadline).context("ease could not be solved")?;
        if items == data.items {
            return Ok(weights_of(&self.largest_weights(&matrix, &vec![1.0; items])));
        }
        // Few of a large catalogue's weights are kept, so those of items in many histories come first.
        let importance: Vec<f32> = (0..items).map(|item| (by_item.span(item).len().max(1) as f32).sqrt()).collect();
        let weights = self.largest_weights(&matrix, &importance);
        let row = |scratch: &mut Vec<f32>, item: usize| match solved.binary_search(&(item as u32)) {
            Ok(at) => {
                weights.entries(at).map(|(other, weight)| (solved[other as usize], weight / importance[at])).collect()
            }
            Err(_) => Vec::from_iter(
                super::item_knn::nearest_to(data, item, 30, 5.0, scratch)
                    .into_iter()
                    .map(|(other, cosine)| (other, FAINT * cosine)),
            ),
        };
        let row_in_time = |scratch: &mut Vec<f32>, item: usize| deadline.check().map(|()| row(scratch, item));
        let rows: Result<Vec<_>> =
            (0..data.items).into_par_iter().map_init(|| vec![0.0; data.items], row_in_time).collect();
        Ok(weights_of(&Sparse::from_rows(data.items, rows?)))
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        ItemWeights::load(weights)
    }
}

impl Ease {
    /// The most clicked items that together have the share `solved` of the clicks, in index order.
    fn solved_items(&self, data: &Training) -> Vec<u32> {
        let clicks = |item: u32| data.by_item().span(item as usize).len();
        let mut items = Vec::from_iter(0..data.items as u32);
        items.sort_by_key(|&item| std::cmp::Reverse(clicks(item)));
        let mut spare = (1.0 - self.solved) * data.rows.len() as f64;
        while let Some(rare) =
            items.last().map(|&item| clicks(item) as f64).filter(|&rare| rare <= spare && items.len() > ALWAYS_SOLVED)
        {
            spare -= rare;
            items.pop();
        }
        items.sort_unstable();
        items
    }

    /// The upper triangle of the matrix to invert.
    fn gram(&self, by_item: &Sparse, deadline: Deadline) -> Result<Vec<f32>> {
        let items = by_item.rows();
        let sorted = by_item.transpose();
        let mut gram = memory::in_huge_pages(vec![0.0; items * items]);
        gram.par_chunks_mut(items).enumerate().with_max_len(32).try_for_each(|(item, row)| {
            for &user in by_item.indices(item) {
                let clicks = sorted.indices(user as usize);
                add_at(row, &clicks[clicks.partition_point(|&other| (other as usize) < item)..], 1.0);
            }
            row[item] = row[item] / (1.0 - self.dropout as f32) + self.regularization as f32;
            deadline.check()
        })?;
        Ok(gram)
    }

    /// `B` with each row times its importance, without the small weights.
    fn largest_weights(&self, inverse: &[f32], importance: &[f32]) -> Sparse {
        let items = importance.len();
        const BLOCK: usize = 32;
        let scales: Vec<f32> = (0..items).map(|item| -inverse[item * items + item].recip()).collect();
        // The part of a row left of the diagonal is a column of the triangle, so rows are read a block at a time.
        let rows_of = |first: usize, count: usize| {
            let mut rows = vec![0.0; count * items];
            for other in 0..first + count {
                let column = &inverse[other * items + first..][..count];
                column.iter().enumerate().for_each(|(at, value)| rows[at * items + other] = value * scales[other]);
            }
            for (item, row) in (first..).zip(rows.chunks_mut(items)) {
                let upper = inverse[item * items..][item..items].iter().zip(&scales[item..]);
                row[item..].iter_mut().zip(upper).for_each(|(weight, (value, scale))| *weight = value * scale);
                row[item] = 0.0;
                row.iter_mut().for_each(|weight| *weight *= importance[item]);
            }
            rows
        };
        // A sample of the rows finds the bar.
        let sampled = (0..items).into_par_iter().step_by(items / 100 + 1);
        let mut sample: Vec<f32> = sampled.flat_map_iter(|item| rows_of(item, 1)).map(f32::abs).collect();
        let kept = (sample.len() as f64 * self.max_weights as f64 / (items as f64).powi(2)) as usize;
        let bar = if kept < sample.len() { *sample.select_nth_unstable_by(kept, |a, b| b.total_cmp(a)).1 } else { 0.0 };
        let block = |first: usize| Sparse::from_dense(&rows_of(first, BLOCK.min(items - first)), items, bar);
        Sparse::stacked(&(0..items).into_par_iter().step_by(BLOCK).map(block).collect::<Vec<_>>())
    }
}
