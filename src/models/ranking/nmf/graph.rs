//! The definition: each factor in turn takes its best value for every row at once, on any device.

use super::*;
use crate::{compute::tensor::total, models::parts::projection::weights_of_tensors};

/// Improves the rows of `moving`. Returns them, and the loss less `|X|²` and the fixed side's penalty.
pub fn descend(moving: &Tensor, fixed: &Tensor, clicks: &Bags, ridge: f64, sweeps: usize) -> (Tensor, Tensor) {
    let identity = Tensor::eye(fixed.size()[1], (Kind::Float, fixed.device()));
    let gram = fixed.tr().mm(fixed) + &identity * ridge;
    let targets = clicks.times(fixed);
    // With the others held, factor k is best at (target k - Σ other j × gram[k][j]) / gram[k][k], or else at 0.
    let curvatures = gram.diagonal(0, 0, 1).unsqueeze(1);
    let alone = (targets.tr() / &curvatures).unbind(0);
    let couplings = (identity - &gram / &curvatures).unbind(0);
    let factors = moving.tr().contiguous().copy();
    for _ in 0..sweeps {
        for ((factor, alone), coupling) in factors.unbind(0).iter().zip(&alone).zip(&couplings) {
            drop(alone.addmv(&factors.tr(), coupling).clamp_min_out(factor, 0.0));
        }
    }
    let moved = factors.tr().contiguous();
    let loss = total(&(&moved * (moved.mm(&gram) - 2.0 * targets)));
    (moved, loss)
}

pub fn fold_in(items: &Tensor, clicks: &Bags, ridge: f64) -> Tensor {
    let start = tensor::zeros([clicks.shape()[0], tensor::shape(items)[1]], items.device());
    descend(&start, items, clicks, ridge, FOLD_IN_SWEEPS).0
}

pub struct Graph<'a> {
    data: &'a Training,
    ridge: f64,
    by_user: Bags,
    by_item: Bags,
    users: Tensor,
    items: Tensor,
}

impl<'a> Graph<'a> {
    pub fn new(data: &'a Training, ridge: f64, items: &Table, device: Device) -> Self {
        Self {
            data,
            ridge,
            by_user: Bags::new(data.by_user(), device),
            by_item: Bags::new(data.by_item(), device),
            users: tensor::zeros([data.users, items.columns()], device),
            items: items.to_tensor().to(device),
        }
    }
}

impl Learner for Graph<'_> {
    fn epoch(&mut self, _: usize) -> Result<f64> {
        (self.users, _) = descend(&self.users, &self.items, &self.by_user, self.ridge, SWEEPS);
        let (items, loss) = descend(&self.items, &self.users, &self.by_item, self.ridge, SWEEPS);
        self.items = items;
        Ok(1.0 + tensor::scalar(&loss) / self.data.rows.len() as f64)
    }

    fn weights(&self) -> Weights {
        weights_of_tensors(self.users.shallow_clone(), self.items.shallow_clone(), self.data)
    }
}
