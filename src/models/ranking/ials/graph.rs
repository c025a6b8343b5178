//! The definition, in plain libtorch operations. With the other side's vectors `V` fixed, each vector `u` solves
//!
//! ```text
//! (w VᵀV + Σ clicked strength × v vᵀ + ridge) u = Σ clicked strength × v
//! ```
//!
//! by a few steps of preconditioned conjugate gradients, for all the vectors of a side at once.

use super::{Alternation, CLICKED_EXCESS, Ials, LEAST_PROGRESS, LEAST_RIDGE};
use crate::{
    compute::tensor::{product, row_totals},
    models::parts::{prelude::*, projection::weights_of_tensors},
};
use anyhow::Context;

/// The improved vectors, and the loss that they had before.
pub fn improve(
    settings: &Ials,
    vectors: &Tensor,
    fixed: &Tensor,
    clicks: &Bags,
    steps: usize,
) -> Result<(Tensor, Tensor)> {
    let unobserved = settings.unobserved_weight;
    let others = fixed.size()[0] as f64;
    let counts = clicks.times(&fixed.narrow(1, 0, 1).ones_like());
    let ridge = ((&counts + unobserved * others) * settings.regularization).clamp_min(f64::from(LEAST_RIDGE));
    let gram = product(&fixed.tr(), fixed);
    let penalty = |vectors: &Tensor| product(vectors, &gram) * unobserved + vectors * &ridge;
    let sum_clicked = |weights: Tensor| clicks.with_values(weights * &clicks.values).times(fixed);

    // The preconditioner takes each clicked vector for an average one.
    let (eigenvalues, axes) = gram.f_linalg_eigh("L").context(super::DIVERGED)?;
    let stiffness = eigenvalues.clamp_min(0.0) * (counts * (f64::from(CLICKED_EXCESS) / others) + unobserved) + &ridge;
    let precondition = |residual: &Tensor| product(&(product(residual, &axes) / &stiffness), &axes.tr());

    let errors: Tensor = 1.0 - clicks.products(vectors, fixed);
    let penalties = penalty(vectors);
    let loss = tensor::total(&(errors.square() * &clicks.values)) + tensor::total(&(vectors * &penalties));
    let mut residual = sum_clicked(errors) - penalties;
    let mut vectors = vectors.copy();
    let mut direction = vectors.zeros_like();
    let mut previous = ridge.ones_like();
    for _ in 0..steps {
        let steepest = precondition(&residual);
        let progress = row_totals(&(&residual * &steepest)).clamp_min(f64::from(LEAST_PROGRESS));
        direction = steepest + direction * (&progress / previous);
        let image = penalty(&direction) + sum_clicked(clicks.products(&direction, fixed));
        let length = &progress / row_totals(&(&direction * &image)).clamp_min(f64::from(LEAST_PROGRESS));
        vectors += &length * &direction;
        residual -= length * image;
        previous = progress;
    }
    Ok((vectors, loss))
}

pub struct Sides<'a> {
    data: &'a Training,
    by_user: Bags,
    by_item: Bags,
    users: Tensor,
    items: Tensor,
}

impl<'a> Sides<'a> {
    pub fn new(data: &'a Training, items: &Table, device: Device) -> Self {
        Self::of(data, tensor::zeros([data.users, items.columns()], device), items.to_tensor().contiguous().to(device))
    }

    fn of(data: &'a Training, users: Tensor, items: Tensor) -> Self {
        let [by_user, by_item] = [data.by_user(), data.by_item()].map(|clicks| Bags::new(clicks, users.device()));
        Self { data, by_user, by_item, users, items }
    }
}

impl<'a> Alternation<'a> for Sides<'a> {
    fn switch_to(&mut self, data: &'a Training) {
        *self = Self::of(data, self.users.shallow_clone(), self.items.shallow_clone());
    }

    fn alternate(&mut self, settings: &Ials) -> Result<f64> {
        let steps = settings.steps;
        self.users = improve(settings, &self.users, &self.items, &self.by_user, steps)?.0;
        let (items, loss) = improve(settings, &self.items, &self.users, &self.by_item, steps)?;
        self.items = items;
        Ok(tensor::scalar(&loss) / self.data.rows.len() as f64)
    }

    fn weights(&self) -> Weights {
        // An epoch makes new tensors, and leaves these alone.
        weights_of_tensors(self.users.shallow_clone(), self.items.shallow_clone(), self.data)
    }
}
