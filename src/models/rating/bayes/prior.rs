//! The prior of one side's vectors: `vector ~ N(Σ weight × feature's effect, 1 / precision)`, each term apart.
//!
//! This is SVD++'s implicit feedback (Koren 2008) written as a prior mean, so that a whole vector
//! can still be sampled at once.

use super::*;
use crate::compute::{
    random::{Random, gaussian},
    simd::*,
};
use rand::RngExt;

/// The precisions during the warm-up.
const FIRST_PRECISION: f32 = 10.0;
const FIRST_EFFECT_PRECISION: f32 = 60.0;

/// Features of one kind, whose effects share a variance.
pub struct Group {
    /// Features by owners.
    owners: Sparse,
    pub effects: Table,
    precision: Vec<f32>,
}

pub struct Prior {
    /// The constant comes first, then any implicit set, then any genres.
    pub groups: Vec<Group>,
    /// Each vector less its prior mean.
    residuals: Table,
    pub means: Table,
    pub precision: Vec<f32>,
}

/// The transpose of `features`, with each owner's row first scaled to length 1.
pub fn unit_features(features: &Sparse, owners: usize) -> Sparse {
    let row = |owner: usize| {
        features
            .indices(owner)
            .iter()
            .map(move |&feature| (feature, (features.span(owner).len() as f32).sqrt().recip()))
    };
    Sparse::from_rows(features.columns(), (0..owners).map(row)).transpose()
}

/// Samples each column's precision under a weak Gamma prior.
fn sample_precisions(values: &Table, precisions: &mut [f32], random: &mut Random) {
    let mut squares = vec![0.0; precisions.len()];
    for row in 0..values.rows() {
        squares.iter_mut().zip(values.values(row)).for_each(|(sum, value)| *sum += value * value);
    }
    for (precision, squares) in precisions.iter_mut().zip(squares) {
        *precision = gamma(1.0 + 0.5 * values.rows() as f32, 0.05 + 0.5 * squares, random);
    }
}

pub fn gamma(shape: f32, rate: f32, random: &mut Random) -> f32 {
    rand_distr::Gamma::new(shape, 1.0).map_or(f32::NAN, |gamma| random.sample(gamma) / rate)
}

impl Prior {
    /// `features` are matrices of features by owners.
    pub fn new(owners: usize, terms: usize, features: Vec<Sparse>) -> Self {
        let constant = Sparse::from_rows(owners, [(0..owners as u32).map(|owner| (owner, 1.0))]);
        let group = |owners: Sparse| Group {
            effects: Table::zeros(owners.rows(), terms),
            precision: vec![FIRST_EFFECT_PRECISION; terms],
            owners,
        };

        let groups = [constant].into_iter().chain(features).map(group).collect();
        Self {
            groups,
            residuals: Table::zeros(owners, terms),
            means: Table::zeros(owners, terms),
            precision: vec![FIRST_PRECISION; terms],
        }
    }

    /// Samples the effects and precisions, given the vectors. For the first sweeps the precisions
    /// stay as they are, or they would shrink the still meaningless factors to nothing.
    #[inline(always)]
    pub fn sample<S: Simd>(&mut self, simd: S, vectors: &Table, settled: bool, random: &mut Random) {
        let Self { groups, residuals, means, precision } = self;
        residuals.lanes_mut().copy_from_slice(vectors.lanes());
        add_scaled(simd, residuals.lanes_mut(), -1.0, means.lanes());
        let mut change = Table::zeros(1, vectors.columns());
        for Group { owners, effects, precision: effect_precision } in groups {
            for feature in 0..owners.rows() {
                let indices = owners.indices(feature);
                let weights = owners.values(feature);
                let mass: f32 = weights.iter().map(|weight| weight * weight).sum();
                change.lanes_mut().fill([0.0; WIDTH]);
                add_rows(simd, change.lanes_mut(), residuals.lanes(), indices, weights);
                for (term, (sum, effect)) in
                    change.values_mut(0).iter_mut().zip(effects.values_mut(feature)).enumerate()
                {
                    let variance = (precision[term] * mass + effect_precision[term]).recip();
                    let new = precision[term] * (*sum + mass * *effect) * variance + gaussian(random) * variance.sqrt();
                    *sum = *effect - new;
                    *effect = new;
                }
                add_to_rows(simd, residuals.lanes_mut(), indices, weights, change.lanes());
            }
            if settled {
                sample_precisions(effects, effect_precision, random);
            }
        }
        if settled {
            sample_precisions(residuals, precision, random);
        }
        means.lanes_mut().copy_from_slice(vectors.lanes());
        add_scaled(simd, means.lanes_mut(), -1.0, residuals.lanes());
    }
}
