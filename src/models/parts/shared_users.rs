//! How many users two items share, from which the item-to-item models start.

use super::prelude::*;
use crate::{
    compute::{
        pool::Pool,
        tally::{Tally, add_each},
    },
    eval::rank,
};

/// The products `Xᵀ diag(user_weights) X`, a row at a time.
#[derive(Clone)]
pub struct SharedUsers<'a> {
    pub by_user: &'a Sparse,
    pub by_item: &'a Sparse,
    pub user_weights: Vec<f32>,
    /// Whether every entry of `X` is 1, which spares reading them.
    pub is_binary: bool,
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
        let is_binary = data.scale.low == 1.0 && data.scale.high == 1.0;
        Self { by_user: data.by_user(), by_item: data.by_item(), user_weights, is_binary }
    }

    /// What `item` shares with itself.
    pub fn own_product(&self, item: usize) -> f64 {
        self.by_item
            .entries(item)
            .map(|(user, value)| f64::from(self.user_weights[user as usize] * value * value))
            .sum()
    }

    /// Each item's sum of squares, which for clicks is their number, to the power `exponent`.
    fn powers_of_sizes(&self, exponent: f64) -> Vec<f32> {
        if self.is_binary {
            return powers_of_lengths(self.by_item, exponent);
        }
        let size = |item| self.by_item.values(item).iter().map(|value| value * value).sum::<f32>();
        (0..self.items()).map(|item| size(item).max(1.0).powf(exponent as f32)).collect()
    }

    pub fn items(&self) -> usize {
        self.by_item.rows()
    }

    /// Adds `scale` times what `item` shares with every item.
    pub fn add_row(&self, item: usize, scale: f32, tally: &mut Tally) {
        for (users, values) in self.by_item.indices(item).chunks(32).zip(self.by_item.values(item).chunks(32)) {
            self.by_user.prefetch(users);
            for (&user, value) in users.iter().zip(values) {
                self.add_user(user as usize, scale * self.user_weights[user as usize] * value, tally);
            }
        }
    }

    /// Adds `scale` times a user's row of `X`.
    #[inline]
    pub fn add_user(&self, user: usize, scale: f32, tally: &mut Tally) {
        if self.is_binary {
            tally.add(self.by_user.indices(user), |_| scale);
        } else {
            tally.add_scaled_row(self.by_user, user, scale);
        }
    }

    /// Adds to `row` what `item` shares with each later item. Each user's items must be in order.
    pub fn add_later(&self, item: usize, row: &mut [f32]) {
        for (user, value) in self.by_item.entries(item) {
            let clicks = self.by_user.indices(user as usize);
            let first = clicks.partition_point(|&other| other as usize <= item);
            let weight = self.user_weights[user as usize] * value;
            if self.is_binary {
                add_each(row, &clicks[first..], |_| weight);
            } else {
                let values = &self.by_user.values(user as usize)[first..];
                add_each(row, &clicks[first..], |at| weight * values[at]);
            }
        }
    }

    /// Each item's `count` most similar other items, the nearest first.
    pub fn nearest(&self, similarity: Similarity, count: usize, deadline: Deadline) -> Result<Sparse> {
        /// Popular items cost the most, so the work is cut finely.
        const ROWS: usize = 32;
        let items = self.items();
        let own = self.powers_of_sizes(similarity.own);
        let others = self.powers_of_sizes(similarity.other);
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
