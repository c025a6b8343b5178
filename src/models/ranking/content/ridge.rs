//! Kernel ridge regression by conjugate gradients. The kernel is never formed, so a step costs as much as the
//! features have entries.

use super::features::{Examples, Features};
use crate::{compute::simd::*, models::parts::prelude::*};

/// Targets solved together: few enough that their weights stay in cache.
const STRIP: usize = 32;
const MOST_STEPS: usize = 60;
/// Of the residual's length, as a share of the target's. Lists no longer change below it.
const TOLERANCE: f32 = 0.02;

/// Learns the `targets` of `examples` from their features, and predicts them for `all`.
pub fn predict(
    examples: &Examples,
    targets: &Table,
    regularization: f32,
    all: &Features,
    deadline: Deadline,
) -> Result<Table> {
    let firsts = Vec::from_iter((0..targets.columns()).step_by(STRIP));
    let solve_strip = |&first: &usize| {
        let mut strip = Table::zeros(targets.rows(), STRIP.min(targets.columns() - first));
        let width = strip.columns();
        strip.view_mut().copy_from(targets.view().subcols(first, width));
        let duals = solve(examples, strip, regularization, deadline)?;
        Ok(all.kernel_times(examples, &duals))
    };
    let strips = firsts.par_iter().with_max_len(1).map(solve_strip).collect::<Result<Vec<_>>>()?;
    let mut predictions = Table::zeros(all.rows(), targets.columns());
    for (first, strip) in firsts.into_iter().zip(strips) {
        predictions.view_mut().subcols_mut(first, strip.columns()).copy_from(strip.view());
    }
    Ok(predictions)
}

/// `(kernel + regularization)⁻¹ targets`, each column on its own.
fn solve(examples: &Examples, targets: Table, regularization: f32, deadline: Deadline) -> Result<Table> {
    let mut solution = Table::zeros(targets.rows(), targets.columns());
    let mut direction = targets.clone();
    let mut residual = targets;
    let mut squares = column_dots(&residual, &residual);
    let enough = TOLERANCE.powi(2) * squares.iter().sum::<f32>();
    let ratios = |above: &[f32], below: &[f32]| {
        Vec::from_iter(above.iter().zip(below).map(|(above, &below)| if below > 0.0 { above / below } else { 0.0 }))
    };
    for _ in 0..MOST_STEPS {
        deadline.check()?;
        if squares.iter().sum::<f32>() <= enough {
            break;
        }
        let mut image = examples.features.kernel_times(examples, &direction);
        vectorised!(simd => add_scaled(simd, image.lanes_mut(), regularization, direction.lanes()));
        let steps = ratios(&squares, &column_dots(&direction, &image));
        update(&mut solution, &direction, &steps, |own, other, step| own + step * other);
        update(&mut residual, &image, &steps, |own, other, step| own - step * other);
        let earlier = std::mem::replace(&mut squares, column_dots(&residual, &residual));
        update(&mut direction, &residual, &ratios(&squares, &earlier), |own, other, kept| other + kept * own);
    }
    Ok(solution)
}

fn column_dots(left: &Table, right: &Table) -> Vec<f32> {
    let mut sums = vec![0.0; left.columns()];
    for row in 0..left.rows() {
        sums.iter_mut().zip(left.values(row)).zip(right.values(row)).for_each(|((sum, a), b)| *sum += a * b);
    }
    sums
}

/// Replaces each cell by a rule of it, the other table's cell, and its column's factor.
fn update(table: &mut Table, other: &Table, factors: &[f32], rule: impl Fn(f32, f32, f32) -> f32) {
    for row in 0..table.rows() {
        let cells = table.values_mut(row).iter_mut().zip(other.values(row)).zip(factors);
        cells.for_each(|((own, &other), &factor)| *own = rule(*own, other, factor));
    }
}
