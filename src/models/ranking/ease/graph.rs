//! The definition, in plain libtorch operations. The clicks go to the device, and only the kept weights come back.

use super::{Ease, Problem};
use crate::models::parts::prelude::*;
use anyhow::Context;

/// Cells of the users × items matrix that are dense at once.
const BATCH_CELLS: usize = 1 << 24;

/// `B`, without its small weights.
pub fn solve(problem: &Problem, device: Device, deadline: Deadline) -> Result<Sparse> {
    let Ease { dropout, regularization, .. } = *problem.settings;
    let gram = gram(problem, device, deadline)?;
    let mut diagonal = gram.diagonal(0, 0, 1);
    let ridge = &diagonal * (dropout / (1.0 - dropout)) + regularization;
    diagonal += ridge;
    let factor = gram.f_linalg_cholesky(false).context("the matrix is not positive definite: raise regularization")?;
    drop((gram, diagonal));
    let mut weights = factor.f_cholesky_inverse(false)?;
    drop(factor);
    let scales = -Tensor::from_slice(&problem.discounts).to(device) / weights.diagonal(0, 0, 1);
    weights *= scales;
    largest(problem, &weights.fill_diagonal_(0.0, false))
}

fn gram(problem: &Problem, device: Device, deadline: Deadline) -> Result<Tensor> {
    let clicks = Bags::new(problem.shared.by_user, device);
    let user_weights = tensor::column(&problem.shared.user_weights, device);
    let [users, items] = clicks.shape();
    let batch = (memory::piece(device, BATCH_CELLS) / items).max(1);
    let mut gram = tensor::zeros([items, items], device);
    for (first, user_weights) in (0..users).step_by(batch).zip(user_weights.split(batch as i64, 0)) {
        deadline.check()?;
        let rows = clicks.rows(first..users.min(first + batch)).dense();
        gram = gram.addmm_(&rows.tr(), &(&rows * user_weights));
    }
    Ok(gram)
}

fn largest(problem: &Problem, weights: &Tensor) -> Result<Sparse> {
    let sizes = weights.abs();
    let sample = sizes.slice(0, 0, None, problem.sample_step() as i64).flatten(0, 1);
    let is_kept = match sample.numel().saturating_sub(problem.kept_of(sample.numel())) {
        0 => sizes.gt(0.0),
        dropped => sizes.gt_tensor(&sample.kthvalue(dropped as i64, 0, false).0),
    };
    let cells = Vec::<i32>::try_from(is_kept.nonzero().tr().to_kind(Kind::Int).flatten(0, 1).to(Device::Cpu))?;
    let (rows, columns) = bytemuck::cast_slice(&cells).split_at(cells.len() / 2);
    Ok(Sparse::from_entries(tensor::shape(weights), rows, columns, &tensor::to_vec(&weights.masked_select(&is_kept))))
}
