//! Inverting a large positive definite matrix by Cholesky factorisation.

use super::tensor;
use anyhow::{Context, Result};
use faer::{
    MatMut, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::cholesky::llt::factor,
};
use tch::Device;

/// Replaces the upper triangle of a row-major symmetric matrix with that of its inverse.
/// On the CPU it takes as much memory again.
pub fn invert_upper(matrix: &mut [f32], size: usize, device: Device) -> Result<()> {
    if device.is_cuda() { invert_with_libtorch(matrix, size, device) } else { invert_with_faer(matrix, size) }
}

fn invert_with_libtorch(matrix: &mut [f32], size: usize, device: Device) -> Result<()> {
    let factor = tensor::matrix(matrix, [size, size]).f_to(device)?.f_linalg_cholesky(true)?;
    // The result is symmetric and column-major, so its transpose is copied without rearranging.
    tensor::copy_into(&factor.f_cholesky_inverse(true)?.tr(), matrix);
    Ok(())
}

fn invert_with_faer(matrix: &mut [f32], size: usize) -> Result<()> {
    use faer::{Accum, linalg::matmul::triangular, linalg::triangular_inverse, reborrow::*};
    use triangular::BlockStructure::{TriangularLower, TriangularUpper};
    let threads = Par::rayon(0);
    let mut lower = MatMut::from_column_major_slice_mut(matrix, size, size);
    let mut scratch = MemBuffer::new(factor::cholesky_in_place_scratch::<f32>(size, threads, Default::default()));
    factor::cholesky_in_place(
        lower.rb_mut(),
        Default::default(),
        threads,
        MemStack::new(&mut scratch),
        Default::default(),
    )
    .ok()
    .context("the matrix is not positive definite: raise regularization")?;
    let mut spare = super::memory::in_huge_pages(vec![0.0; size * size]);
    let mut inverted = MatMut::from_column_major_slice_mut(&mut spare, size, size);
    triangular_inverse::invert_lower_triangular(inverted.rb_mut(), lower.rb(), threads);
    let inverted = inverted.rb();
    triangular::matmul(
        lower,
        TriangularLower,
        Accum::Replace,
        inverted.transpose(),
        TriangularUpper,
        inverted,
        TriangularLower,
        1.0,
        threads,
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_solvers_invert_from_the_upper_triangle_alone() {
        let (mut ours, mut libtorchs) = ([2.0, 1.0, 0.0, 3.0], [2.0, 1.0, 0.0, 3.0]);
        invert_with_faer(&mut ours, 2).unwrap();
        invert_with_libtorch(&mut libtorchs, 2, Device::Cpu).unwrap();
        for (at, expected) in [(0, 0.6), (1, -0.2), (3, 0.4)] {
            assert!((ours[at] - expected).abs() < 1e-6 && (libtorchs[at] - expected).abs() < 1e-6);
        }
        assert!(invert_with_faer(&mut [1.0, 2.0, 0.0, 1.0], 2).is_err());
    }
}
