//! Small ridge regressions of one vector on the rows of a table, solved or sampled by Cholesky.

use super::{simd::*, table::Table};

/// Observations gathered at a time, so that they stay in the first-level cache.
const CHUNK: usize = 96;

/// Solves for `x` and an intercept in `target ≈ x · row + intercept`.
///
/// Each observation is laid out as `[row, 1, target]`. The Gram matrix of these holds both sides
/// of the normal equations, and factorising it does the forward substitution as well.
pub struct Ridge {
    factors: usize,
    gram: Table,
    observations: Table,
    pending: usize,
    pivot: Vec<Lane>,
}

impl Ridge {
    pub fn new(factors: usize) -> Self {
        let gram = Table::zeros((factors + 2).next_multiple_of(WIDTH), factors + 2);
        let pivot = vec![[0.0; WIDTH]; gram.width()];
        Self { factors, gram, observations: Table::zeros(CHUNK, factors + 2), pending: 0, pivot }
    }

    /// Adds an observation whose noise has the deviation `1 / sharpness`.
    #[inline(always)]
    pub fn observe<S: Simd>(&mut self, simd: S, row: &[Lane], target: f32, sharpness: f32) {
        let observation = self.observations.row_mut(self.pending);
        for (out, lane) in observation.iter_mut().zip(row) {
            (load(simd, lane) * sharpness).store_array(out);
        }
        observation.as_flattened_mut()[self.factors..][..2].copy_from_slice(&[sharpness, sharpness * target]);
        self.pending += 1;
        if self.pending == CHUNK {
            self.accumulate(simd);
        }
    }

    /// Adds the pending observations to the upper triangle, in tiles of eight registers.
    #[inline(always)]
    fn accumulate<S: Simd>(&mut self, simd: S) {
        let width = self.gram.width();
        let observations = &self.observations.lanes()[..std::mem::take(&mut self.pending) * width];
        for down in 0..width {
            for across in down..width {
                let mut tile = [f32x8::splat(simd, 0.0); WIDTH];
                for observation in observations.chunks_exact(width) {
                    let lane = load(simd, &observation[across]);
                    for (sum, &value) in tile.iter_mut().zip(&observation[down]) {
                        *sum = lane.mul_add(value, *sum);
                    }
                }
                for (at, sum) in tile.into_iter().enumerate() {
                    let out = &mut self.gram.row_mut(down * WIDTH + at)[across];
                    (sum + load(simd, out)).store_array(out);
                }
            }
        }
    }

    /// Writes `[x, intercept]` under independent normal priors, and forgets the observations.
    /// `solution` comes in as zeros for the posterior mean, or as unit normal noise for a sample.
    #[inline(always)]
    pub fn solve<S: Simd>(&mut self, simd: S, prior_mean: &[f32], prior_precision: &[f32], solution: &mut [f32]) {
        self.accumulate(simd);
        let unknowns = self.factors + 1;
        for at in 0..unknowns {
            let row = self.gram.values_mut(at);
            row[at] += prior_precision[at];
            row[unknowns] += prior_precision[at] * prior_mean[at];
        }
        for (at, &least) in prior_precision[..unknowns].iter().enumerate() {
            // No pivot can be below its prior precision; rounding alone could make it so.
            let scale = self.gram.values(at)[at].max(least).sqrt().recip();
            for (pivot, lane) in self.pivot.iter_mut().zip(self.gram.row_mut(at)) {
                (load(simd, lane) * scale).store_array(lane);
                *pivot = *lane;
            }
            for below in at + 1..unknowns {
                let weight = -self.pivot.as_flattened()[below];
                let from = below / WIDTH;
                add_scaled(simd, &mut self.gram.row_mut(below)[from..], weight, &self.pivot[from..]);
            }
            self.gram.values_mut(at)[at] = scale;
        }
        for (at, value) in solution[..unknowns].iter_mut().enumerate() {
            *value += self.gram.values(at)[unknowns];
        }
        for at in (0..unknowns).rev() {
            solution[at] *= self.gram.values(at)[at];
            let (earlier, known) = solution.split_at_mut(at);
            for (value, row) in earlier.iter_mut().zip(self.gram.lanes().chunks_exact(self.gram.width())) {
                *value -= row.as_flattened()[at] * known[0];
            }
        }
        self.gram.lanes_mut().fill([0.0; WIDTH]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::{random, tensor};
    use tch::Tensor;

    #[test]
    fn matches_libtorchs_solver() {
        for factors in [0, 1, 6, 7, 8, 30] {
            let random = &mut random::stream(3, factors as u64);
            let rows = Table::gaussian(random, 200, factors, 1.0);
            let targets = random::gaussians(random, 200, 1.0);
            let mut ridge = Ridge::new(factors);
            let mut ours = vec![0.0; factors + 1];
            vectorised!(simd => {
                (0..200).for_each(|row| ridge.observe(simd, rows.row(row), targets[row], 2.0));
                ridge.solve(simd, &vec![0.5; factors + 1], &vec![30.0; factors + 1], &mut ours);
            });
            let design = Tensor::cat(&[rows.to_tensor(), tensor::matrix(&[1.0; 200], [200, 1])], 1);
            let left = design.tr().mm(&design) * 4.0 + Tensor::eye(factors as i64 + 1, tch::kind::FLOAT_CPU) * 30.0;
            let right = design.tr().mv(&Tensor::from_slice(&targets)) * 4.0 + 15.0;
            assert!(Tensor::linalg_solve(&left, &right, true).allclose(&Tensor::from_slice(&ours), 1e-4, 1e-5, false));
        }
    }
}
