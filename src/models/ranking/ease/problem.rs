//! What every solver starts from.

use super::Ease;
use crate::models::parts::{
    prelude::*,
    shared_users::{SharedUsers, powers_of_lengths},
};

pub struct Problem<'a> {
    pub settings: &'a Ease,
    pub shared: SharedUsers<'a>,
    /// What each column of `B` is multiplied by.
    pub discounts: Vec<f32>,
    /// Blocks solve about this many columns at most, and leave the others empty.
    pub most_offered: usize,
}

impl<'a> Problem<'a> {
    pub fn new(settings: &'a Ease, data: &'a Training) -> Self {
        let discounts = powers_of_lengths(data.by_item(), -settings.discount);
        Self { settings, shared: SharedUsers::new(data, settings.user_damping), discounts, most_offered: usize::MAX }
    }

    /// The diagonal of the matrix to invert.
    pub fn diagonal(&self) -> Vec<f32> {
        let Ease { dropout, regularization, .. } = *self.settings;
        let with_ridge = |item: usize| (self.shared.own_product(item) / (1.0 - dropout) + regularization) as f32;
        (0..self.shared.items()).map(with_ridge).collect()
    }

    /// The exact solvers find which weights to keep from the rows of `B` that are this far apart.
    pub fn sample_step(&self) -> usize {
        self.shared.items() / 100 + 1
    }

    /// How many of a sample's weights are among those kept.
    pub fn kept_of(&self, sampled: usize) -> usize {
        (sampled as f64 * self.settings.max_weights as f64 / (self.shared.items() as f64).powi(2)) as usize
    }
}
