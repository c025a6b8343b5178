//! The users or the items, and how one of their vectors is sampled.

use super::{
    prior::{Prior, gamma},
    *,
};
use crate::compute::{
    random::{Random, gaussian},
    ridge::Ridge,
    simd::*,
    sparse::balanced_ranges,
};
use std::ops::Range;

/// A fixed number of pieces of work, each with its own generator, makes the chain independent of the threads.
pub const PIECES: usize = 64;

/// The users or the items.
pub struct Side {
    /// Factors, then the bias.
    pub vectors: Table,
    /// The square root of each one's share in the noise precision.
    pub sharpness: Vec<f32>,
    /// What each one's own uncertainty adds to the variance of a prediction.
    pub uncertainty: Vec<f32>,
    pub prior: Prior,
    pub pieces: Vec<Range<usize>>,
}

impl Side {
    pub fn new(ratings: &Sparse, factors: usize, features: Vec<Sparse>, random: &mut Random) -> Self {
        let count = ratings.rows();
        let vectors = Table::gaussian(random, count, factors + 1, 0.1);
        let prior = Prior::new(count, factors + 1, features);
        Self {
            vectors,
            sharpness: vec![1.0; count],
            uncertainty: vec![0.0; count],
            prior,
            pieces: balanced_ranges(ratings.parts().0, PIECES),
        }
    }
}

/// One thread's tools for sampling vectors against the other side.
pub struct Worker<'a> {
    other: &'a Side,
    ridge: Ridge,
    /// The vector with 1 for its bias, so that a product with the other side's row includes that row's bias.
    probe: Table,
    pub means: Vec<f32>,
    pub sharpness: Vec<f32>,
    pub random: Random,
}

impl<'a> Worker<'a> {
    pub fn new(other: &'a Side, random: Random) -> Self {
        let terms = other.vectors.columns();
        Self {
            other,
            ridge: Ridge::new(terms - 1),
            probe: Table::zeros(1, terms),
            means: Vec::new(),
            sharpness: Vec::new(),
            random,
        }
    }

    /// Fills `means` and `sharpness` for the ratings of one vector.
    #[inline(always)]
    pub fn predict<S: Simd>(&mut self, simd: S, vector: &[Lane], own_sharpness: f32, others: &[u32]) {
        let factors = self.probe.columns() - 1;
        self.probe.row_mut(0).copy_from_slice(vector);
        let bias = std::mem::replace(&mut self.probe.values_mut(0)[factors], 1.0);
        self.means.resize(others.len(), 0.0);
        dot_rows(simd, self.probe.lanes(), self.other.vectors.lanes(), others, &mut self.means);
        self.means.iter_mut().for_each(|mean| *mean += bias);
        self.sharpness.clear();
        self.sharpness.extend(others.iter().map(|&other| own_sharpness * self.other.sharpness[other as usize]));
    }

    /// The summed squared residuals, in units of the noise.
    #[inline(always)]
    pub fn misfit(&self, latents: &[f32]) -> f32 {
        latents
            .iter()
            .zip(&self.means)
            .zip(&self.sharpness)
            .map(|((z, mean), sharpness)| ((z - mean) * sharpness).powi(2))
            .sum()
    }

    /// Samples a precision whose prior is Gamma with mean 1 and the given shape.
    #[inline(always)]
    pub fn sample_sharpness(&mut self, own: &mut f32, misfit: f32, shape: f32) {
        *own =
            gamma(shape + 0.5 * self.means.len() as f32, shape + 0.5 * misfit / own.powi(2), &mut self.random).sqrt();
    }

    /// Samples a vector given its z's.
    #[inline(always)]
    pub fn sample_vector<S: Simd>(
        &mut self,
        simd: S,
        vector: &mut [Lane],
        prior: (&[f32], &[f32]),
        own_sharpness: f32,
        others: &[u32],
        latents: &[f32],
    ) {
        let Side { vectors, sharpness, .. } = self.other;
        let factors = self.probe.columns() - 1;
        for (&other, z) in others.iter().zip(latents) {
            let row = vectors.row(other as usize);
            self.ridge.observe(simd, row, z - row.as_flattened()[factors], own_sharpness * sharpness[other as usize]);
        }
        let values = &mut vector.as_flattened_mut()[..=factors];
        for value in values.iter_mut() {
            *value = gaussian(&mut self.random);
        }
        self.ridge.solve(simd, prior.0, prior.1, values);
    }

    /// How much a new sample moved the predictions. Two independent samples differ by twice the variance.
    #[inline(always)]
    pub fn movement<S: Simd>(&mut self, simd: S, vector: &[Lane], others: &[u32]) -> f32 {
        const PROBES: usize = 8;
        let count = others.len().min(PROBES);
        let mut before = [0.0; PROBES];
        before[..count].copy_from_slice(&self.means[..count]);
        self.predict(simd, vector, 1.0, &others[..count]);
        self.means.iter().zip(before).map(|(after, before)| (after - before).powi(2)).sum::<f32>() / (2 * count) as f32
    }
}
