//! How many users two items share, from which the item-to-item models start.

use super::prelude::*;
use crate::{
    compute::{
        pool::Pool,
        tally::{Tally, add_at},
    },
    eval::rank,
};

/// The products `Xᵀ diag(user_weights) X`, a row at a time.
#[derive(Clone)]
pub struct SharedUsers<'a> {
    pub by_user: &'a Sparse,
    pub by_item: &'a Sparse,
    pub user_weights: Vec<f32>,
}

/// `similarity(item, other) = shared users / (clicks(item)^own × clicks(other)^other + shrinkage)`
#[derive(Clone, Copy)]
pub struct Similarity {
    pub own: f64,
    pub other: f64,
    pub shrinkage: f64,
}

impl Similarity {
    pub fn cosine(shrinkage: f64) -> Self {
        Self { own: 0.5, other: 0.5, shrinkage }
    }
}

/// Each row's number of entries, or 1 if it has none, to the power `exponent`.
pub fn powers_of_lengths(matrix: &Sparse, exponent: f64) -> Vec<f32> {
    (0..matrix.rows()).map(|row| (matrix.span(row).len().max(1) as f32).powf(exponent as f32)).collect()
}

impl<'a> SharedUsers<'a> {
    /// A user weighs `(mean clicks / their clicks)^damping`.
    pub fn new(data: &'a Training, damping: f64) -> Self {
        let typical = (data.rows.len() as f64 / data.users as f64).powf(damping) as f32;
        let user_weights = powers_of_lengths(data.by_user(), -damping).iter().map(|power| typical * power).collect();
        Self { by_user: data.by_user(), by_item: data.by_item(), user_weights }
    }

    pub fn items(&self) -> usize {
        self.by_item.rows()
    }

    /// Adds `scale` times what `item` shares with every item.
    pub fn add_row(&self, item: usize, scale: f32, tally: &mut Tally) {
        for users in self.by_item.indices(item).chunks(32) {
            self.by_user.prefetch(users);
            for &user in users {
                let weight = scale * self.user_weights[user as usize];
                tally.add(self.by_user.indices(user as usize), |_| weight);
            }
        }
    }

    /// Adds to `row` what `item` shares with each later item. Each user's items must be in order.
    pub fn add_later(&self, item: usize, row: &mut [f32]) {
        for &user in self.by_item.indices(item) {
            let clicks = self.by_user.indices(user as usize);
            let later = &clicks[clicks.partition_point(|&other| other as usize <= item)..];
            add_at(row, later, self.user_weights[user as usize]);
        }
    }

    /// Each item's `count` most similar other items, the nearest first.
    pub fn nearest(&self, similarity: Similarity, count: usize, deadline: Deadline) -> Result<Sparse> {
        /// Popular items cost the most, so the work is cut finely.
        const ROWS: usize = 32;
        let items = self.items();
        let own = powers_of_lengths(self.by_item, similarity.own);
        let others = powers_of_lengths(self.by_item, similarity.other);
        let shrinkage = similarity.shrinkage as f32;
        let row = |tally: &mut Tally, item: usize| {
            self.add_row(item, 1.0, tally);
            tally.forget(item as u32);
            tally.drain(|columns, shared| {
                for (shared, &other) in shared.iter_mut().zip(columns) {
                    *shared /= own[item] * others[other as usize] + shrinkage;
                }
                rank::top_positive(columns, shared, count, |_| true)
            })
        };
        let tallies = Pool::default();
        let piece = |first: usize| {
            deadline.check()?;
            let rows = first..items.min(first + ROWS);
            Ok(tallies.lend(|| Tally::new(items), |tally| Sparse::from_rows(items, rows.map(|item| row(tally, item)))))
        };
        let pieces: Result<Vec<_>> = (0..items).into_par_iter().step_by(ROWS).with_max_len(1).map(piece).collect();
        Ok(Sparse::stacked(&pieces?))
    }
}
