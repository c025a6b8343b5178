//! Dense matrix products on every thread.
//!
//! faer's own threads meet at a spinning barrier many times in one product, which is ruinous when other
//! processes hold the cores. So the result is cut into tiles, and one thread computes each from start to end.

use faer::{Accum, MatMut, MatRef, Par};

/// Multiplications below which waking another thread costs more than it saves.
const LEAST_SHARED: usize = 1 << 24;
/// Tiles are cut at multiples of this, which fill faer's widest kernels.
const GRAIN: usize = 64;

/// `out = left × right`
pub fn multiply(out: MatMut<f32>, left: MatRef<f32>, right: MatRef<f32>) {
    multiply_in_tiles(out, left, right, rayon::current_num_threads());
}

fn multiply_in_tiles(out: MatMut<f32>, left: MatRef<f32>, right: MatRef<f32>, tiles: usize) {
    let (rows, columns) = out.shape();
    if tiles < 2 || rows.max(columns) < 2 * GRAIN || rows * columns * left.ncols() < LEAST_SHARED {
        return faer::linalg::matmul::matmul(out, Accum::Replace, left, right, 1.0, Par::Seq);
    }
    let first_tiles = tiles / 2;
    let cut = (rows.max(columns) * first_tiles / tiles).next_multiple_of(GRAIN);
    let (outs, lefts, rights) = if rows >= columns {
        (out.split_at_row_mut(cut), left.split_at_row(cut), (right, right))
    } else {
        (out.split_at_col_mut(cut), (left, left), right.split_at_col(cut))
    };
    rayon::join(
        || multiply_in_tiles(outs.0, lefts.0, rights.0, first_tiles),
        || multiply_in_tiles(outs.1, lefts.1, rights.1, tiles - first_tiles),
    );
}
