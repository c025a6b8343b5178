//! Inverting a large positive definite matrix by Cholesky factorisation.

use super::{deadline::Deadline, product::multiply};
use anyhow::{Context, Result};
use faer::{
    Accum, Mat, MatMut, MatRef, Par,
    linalg::{
        matmul::{
            matmul,
            triangular::{self, BlockStructure},
        },
        triangular_inverse::invert_lower_triangular,
        triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place},
    },
    reborrow::*,
};
use rayon::prelude::*;
use std::time::{Duration, Instant};

/// Columns eliminated in a step.
const BLOCK: usize = 256;
/// Columns that one thread updates at a time.
const STRIP: usize = 512;

/// Gives up, before the matrix is even made, if the cores at their best could not invert it in time.
pub fn require_time(size: usize, deadline: Deadline) -> Result<()> {
    const PROBE: usize = 384;
    const NOT_WORTH_ASKING: usize = 4000;
    if deadline.end.is_none() || size < NOT_WORTH_ASKING {
        return deadline.check();
    }
    let ones = Mat::<f32>::ones(PROBE, PROBE);
    let mut product = ones.clone();
    let time_product = |_| {
        let began = Instant::now();
        matmul(&mut product, Accum::Replace, &ones, &ones, 1.0, Par::Seq);
        began.elapsed()
    };
    let quickest = (0..5).map(time_product).min().unwrap_or_default();
    // An inverse takes half as many operations as a product of its size.
    let products = 0.5 * (size as f64 / PROBE as f64).powi(3);
    deadline.require(quickest.mul_f64(products / rayon::current_num_threads() as f64))
}

/// Replaces the upper triangle of a row-major symmetric matrix with that of its inverse, in place.
/// It gives up as soon as it is clear that it would miss the deadline.
///
/// This is the sweep operator, a block of columns at a time. It takes as many operations as factorising, inverting
/// the factor and squaring it, but in equal steps, so the first few tell how long the rest will take.
pub fn invert_upper(matrix: &mut [f32], size: usize, deadline: Deadline) -> Result<()> {
    let mut lower = MatMut::from_column_major_slice_mut(matrix, size, size);
    let mut panel = Mat::zeros(size, BLOCK.min(size));
    let mut scaled = panel.clone();
    let mut quickest = Duration::MAX;
    for first in (0..size).step_by(BLOCK) {
        let began = Instant::now();
        let width = BLOCK.min(size - first);
        let mut panel = panel.subcols_mut(0, width);
        let mut scaled = scaled.subcols_mut(0, width);
        let inverse_factor = inverse_factor(lower.rb().submatrix(first, first, width, width))?;
        take_panel(lower.rb_mut(), first, panel.rb_mut());
        multiply(scaled.rb_mut(), panel.rb(), inverse_factor.transpose());
        subtract_square(lower.rb_mut(), scaled.rb(), deadline)?;
        quickest = quickest.min(began.elapsed());
        let steps_left = (size - first - width) / BLOCK;
        if steps_left > 0 {
            deadline.require(quickest * steps_left as u32)?;
        }
    }
    // Sweeping every column leaves the inverse's negative.
    let negate = |(row, values): (usize, &mut [f32])| values[row..].iter_mut().for_each(|value| *value = -*value);
    matrix.par_chunks_mut(size).enumerate().for_each(negate);
    Ok(())
}

/// Replaces a lower triangle with its Cholesky factor, on this thread.
fn factorise(lower: MatMut<f32>) -> Result<()> {
    use faer::{
        dyn_stack::{MemBuffer, MemStack},
        linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch},
    };
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f32>(lower.nrows(), Par::Seq, Default::default()));
    let done = cholesky_in_place(lower, Default::default(), Par::Seq, MemStack::new(&mut scratch), Default::default());
    done.ok().map(drop).context("the matrix is not positive definite: raise regularization")
}

/// The inverse of a block's lower Cholesky factor.
fn inverse_factor(block: MatRef<f32>) -> Result<Mat<f32>> {
    let mut factor = block.to_owned();
    factorise(factor.as_mut())?;
    let mut inverse = Mat::zeros(block.nrows(), block.ncols());
    invert_lower_triangular(inverse.as_mut(), factor.as_ref(), Par::Seq);
    Ok(inverse)
}

/// The last `count` columns of the inverse, one after another, computed on this thread.
/// It reads the upper triangle of a row-major symmetric matrix, and spoils it.
pub fn last_columns(matrix: &mut [f32], size: usize, count: usize) -> Result<Vec<f32>> {
    let mut factor = MatMut::from_column_major_slice_mut(matrix, size, size);
    factorise(factor.rb_mut())?;
    let mut values = vec![0.0; size * count];
    let mut columns = MatMut::from_column_major_slice_mut(&mut values, size, count);
    // Forward substitution leaves zeros above these columns' own rows.
    let first = size - count;
    invert_lower_triangular(columns.rb_mut().get_mut(first.., ..), factor.rb().get(first.., first..), Par::Seq);
    solve_upper_triangular_in_place(factor.rb().transpose(), columns, Par::Seq);
    Ok(values)
}

/// Replaces `right` with the matrix's inverse times it, on this thread. It reads and spoils the matrix as [`last_columns`].
pub fn solve_upper(matrix: &mut [f32], right: &mut [f32]) -> Result<()> {
    let size = right.len();
    let mut factor = MatMut::from_column_major_slice_mut(matrix, size, size);
    factorise(factor.rb_mut())?;
    let mut column = MatMut::from_column_major_slice_mut(right, size, 1);
    solve_lower_triangular_in_place(factor.rb(), column.rb_mut(), Par::Seq);
    solve_upper_triangular_in_place(factor.rb().transpose(), column, Par::Seq);
    Ok(())
}

/// Moves the symmetric matrix's columns from `first` on into `panel`, and leaves zeros. With minus the
/// identity in place of their diagonal block, one update then sweeps these columns along with the others.
fn take_panel(mut lower: MatMut<f32>, first: usize, mut panel: MatMut<f32>) {
    let width = panel.ncols();
    let mut left = lower.rb_mut().submatrix_mut(first, 0, width, first);
    panel.rb_mut().subrows_mut(0, first).copy_from(left.rb().transpose());
    left.fill(0.0);
    let height = lower.nrows() - first;
    let mut below = lower.submatrix_mut(first, first, height, width);
    panel.rb_mut().subrows_mut(first, height).copy_from(below.rb());
    below.fill(0.0);
    let mut block = panel.subrows_mut(first, width);
    block.fill(0.0);
    block.diagonal_mut().fill(-1.0);
}

/// `lower -= panel × panelᵀ`, in the lower triangle.
fn subtract_square(lower: MatMut<f32>, panel: MatRef<f32>, deadline: Deadline) -> Result<()> {
    use BlockStructure::{Rectangular, TriangularLower};
    let strips: Vec<_> = lower.par_col_chunks_mut(STRIP).enumerate().collect();
    // The longest strips go first, so that the threads end together.
    strips.into_iter().par_bridge().try_for_each(|(number, strip)| {
        let first = number * STRIP;
        let width = strip.ncols();
        let (corner, below) = strip.get_mut(first.., ..).split_at_row_mut(width);
        let (own, later) = panel.get(first.., ..).split_at_row(width);
        triangular::matmul(
            corner,
            TriangularLower,
            Accum::Add,
            own,
            Rectangular,
            own.transpose(),
            Rectangular,
            -1.0,
            Par::Seq,
        );
        matmul(below, Accum::Add, later, own.transpose(), -1.0, Par::Seq);
        deadline.check()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::{fault::Fault, random, tensor};
    use tch::Device;

    #[test]
    fn the_upper_triangle_alone_is_inverted() {
        let mut matrix = [2.0, 1.0, 0.0, 3.0];
        invert_upper(&mut matrix, 2, Deadline::default()).unwrap();
        for (at, expected) in [(0, 0.6), (1, -0.2), (3, 0.4)] {
            assert!((matrix[at] - expected).abs() < 1e-6);
        }
        assert!(invert_upper(&mut [1.0, 2.0, 0.0, 1.0], 2, Deadline::default()).is_err());
    }

    #[test]
    fn sweeps_over_several_blocks_match_libtorch_and_heed_a_deadline() {
        let size = STRIP + BLOCK / 2 + 1;
        let root = random::gaussian_tensor(&mut random::stream(1, 0), [size, 2 * size], 1.0, Device::Cpu);
        let matrix = tensor::to_vec(&root.mm(&root.tr()).triu(0));
        let mut ours = matrix.clone();
        invert_upper(&mut ours, size, Deadline::default()).unwrap();
        let libtorchs = root.mm(&root.tr()).linalg_cholesky(false).cholesky_inverse(false);
        assert!(tensor::matrix(&ours, [size, size]).triu(0).allclose(&libtorchs.triu(0), 1e-4, 1e-8, false));
        let last = tensor::matrix(&last_columns(&mut matrix.clone(), size, 70).unwrap(), [70, size]);
        assert!(last.allclose(&libtorchs.slice(0, -70, None, 1), 1e-4, 1e-8, false));

        let late = invert_upper(&mut matrix.clone(), size, Deadline { end: Some(Instant::now()), cancel: None });
        assert!(Fault::of(&late.unwrap_err()) == Fault::OutOfTime);
    }

    #[test]
    fn an_inverse_that_would_take_days_is_not_begun() {
        let in_an_hour = Deadline { end: Some(Instant::now() + Duration::from_secs(3600)), cancel: None };
        assert!(require_time(5_000_000, in_an_hour).is_err());
        assert!(require_time(5000, in_an_hour).is_ok());
    }
}
