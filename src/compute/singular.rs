//! The leading singular vectors of a sparse matrix, by subspace iteration, on any device.

use super::{
    bags::Bags,
    deadline::Deadline,
    random::{Random, gaussian_tensor},
    sparse::Sparse,
    tensor::{self, product},
};
use anyhow::Result;
use std::f64::consts::FRAC_PI_2;
use tch::{Device, Kind, Tensor};

/// How often the subspace is multiplied by the matrix's square, at least.
const POWERS: usize = 7;
/// A matrix with a side this short is decomposed whole.
const MOST_EXACT: usize = 256;
/// Rounding hides a square below this share of the largest.
const NOISE: f64 = 1e-5;

/// Eigenpairs of `MᵀM`, the largest first.
pub struct Eigenpairs {
    /// The squares of `M`'s singular values.
    pub values: Vec<f32>,
    /// A column for each. One whose value is about 0 means nothing.
    pub vectors: Tensor,
}

/// About how many numbers [`leading`] holds at once.
pub fn floats_needed([rows, columns]: [usize; 2], count: usize) -> f64 {
    let side = rows.min(columns);
    width_for(count, side) as f64 * (5.0 * side as f64 + 2.0 * rows.max(columns) as f64)
}

/// Spare vectors make the wanted ones converge sooner.
fn width_for(count: usize, side: usize) -> usize {
    let width = (count + count / 16 + 8).next_multiple_of(16);
    if side <= MOST_EXACT.max(2 * width) { side } else { width }
}

/// The `count` largest eigenpairs of `matrixᵀ matrix`, or as many as its shorter side. The last are the least exact.
pub fn leading(
    matrix: &Sparse,
    count: usize,
    random: &mut Random,
    device: Device,
    deadline: Deadline,
) -> Result<Eigenpairs> {
    let is_wide = matrix.rows() < matrix.columns();
    // The dense work is done on the shorter side.
    let mut factors = [Bags::new(matrix, device), Bags::new(&matrix.transpose(), device)];
    if is_wide {
        factors.reverse();
    }
    let [tall, wide] = factors;
    let square = |vectors: &Tensor| {
        // On the CPU, a strip of few columns stays in cache.
        let strip = if device.is_cuda() { vectors.size()[1] } else { 32 };
        Tensor::cat(&Vec::from_iter(vectors.split(strip, 1).iter().map(|strip| wide.times(&tall.times(strip)))), 1)
    };
    let side = tall.shape()[1];
    let width = width_for(count, side);
    let (mut basis, mut powers) = if width == side {
        (Tensor::eye(side as i64, (Kind::Float, device)), POWERS)
    } else {
        (square(&gaussian_tensor(random, [side, width], 1.0, device)), 1)
    };
    loop {
        deadline.check()?;
        let image = square(&basis);
        let Eigenpairs { mut values, vectors: rotation } = within_span(&basis, &image)?;
        if powers >= POWERS {
            values.truncate(count);
            let mut vectors = product(&basis, &rotation.narrow(1, 0, values.len() as i64));
            if is_wide {
                let scales = values.iter().map(|value| value.max(NOISE as f32 * values[0]).sqrt().recip());
                vectors = tall.times(&(vectors * tensor::column(&Vec::from_iter(scales), device).tr()));
            }
            return Ok(Eigenpairs { values, vectors });
        }
        let largest = f64::from(values[0]);
        basis = product(&image, &(rotation / largest));
        let roots = damping_roots(f64::from(values[width - 1]) / largest, powers);
        for root in &roots[1..] {
            deadline.check()?;
            basis *= -root * largest;
            basis += square(&basis);
            basis /= largest;
        }
        powers += roots.len();
    }
}

/// The roots, from 0, of a polynomial that is small up to `least` and grows fast from there to 1.
/// If it grew too much, every vector would turn into the first; one that has had few `powers` bears less.
fn damping_roots(least: f64, powers: usize) -> Vec<f64> {
    let least = least.clamp(NOISE, 1.0);
    let growth: f64 = if powers < 3 { 1e4 } else { 1e6 };
    let degree = (growth.log(2.0 / least) as usize).clamp(1, POWERS - powers);
    (0..degree).map(|root| least * (FRAC_PI_2 * root as f64 / degree as f64).sin().powi(2)).collect()
}

/// Rayleigh-Ritz: the best eigenpairs within the span of `basis`, as combinations of its columns.
fn within_span(basis: &Tensor, image: &Tensor) -> Result<Eigenpairs> {
    let [gram, projected] = [basis, image].map(|right| product(&basis.tr(), right).to_kind(Kind::Double));
    let scales = gram.diagonal(0, 0, 1).clamp_min(1e-30).rsqrt().unsqueeze(1);
    let (spreads, axes) = (gram * &scales * scales.tr()).f_linalg_eigh("L")?;
    // An axis that is only rounding is shrunk, or it would seem to have an eigenvalue. The next round revives it.
    let floor = spreads.max() * NOISE;
    let trust = (&spreads / &floor).clamp(0.1, 1.0).square();
    let whitening = scales * axes * spreads.maximum(&floor).rsqrt() * trust;
    let (values, rotation) = whitening.tr().mm(&projected).mm(&whitening).f_linalg_eigh("L")?;
    Ok(Eigenpairs {
        values: tensor::to_vec(&values.flip(0).to_kind(Kind::Float)),
        vectors: whitening.mm(&rotation).flip(1).to_kind(Kind::Float),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::random::stream;
    use rand::RngExt;

    /// Synthetic: ones in six blocks of falling density. Rows repeat after `distinct`.
    fn blocks([rows, columns]: [usize; 2], distinct: usize) -> Sparse {
        let row = |row: usize| {
            let mut random = stream(3, (row % distinct) as u64);
            let block = row % 6;
            let chance = move |column: usize| if column % 6 == block { 0.9 - 0.1 * block as f64 } else { 0.02 };
            (0..columns).filter(move |&column| random.random_bool(chance(column))).map(|column| (column as u32, 1.0))
        };
        Sparse::from_rows(columns, (0..rows).map(row))
    }

    #[test]
    fn it_agrees_with_a_dense_decomposition_on_every_shape() {
        for (shape, distinct) in [([400, 300], 400), ([300, 400], 300), ([40, 60], 40), ([300, 400], 6)] {
            let matrix = blocks(shape, distinct);
            let found = leading(&matrix, 40, &mut stream(1, 0), Device::Cpu, Deadline::default()).unwrap();
            let (_, singular, vectors) = Bags::new(&matrix, Device::Cpu).dense().svd(true, true);
            let expected = tensor::to_vec(&singular.square());
            for (found, exact) in found.values.iter().zip(&expected) {
                assert!((found - exact).abs() < 3e-3 * expected[0], "{shape:?}: {found} for {exact}");
            }
            let cosines = tensor::to_vec(&found.vectors.tr().mm(&vectors).diagonal(0, 0, 1).abs());
            assert!(cosines[..6].iter().all(|cosine| (cosine - 1.0).abs() < 1e-3), "{shape:?}: {cosines:?}");
        }
    }
}
