//! The fitted model on the CPU.

use super::{Spectral, fused::Polynomial, plateau};
use crate::{
    model::{scores_from_one, weights::PERSONAL},
    models::parts::{prelude::*, shared_users::powers_of_lengths},
};

/// An eigenvalue below this share of the largest is rounding, and gets no weight.
const LEAST_EIGENVALUE: f32 = 1e-3;

pub struct Filter {
    pub polynomial: Polynomial,
    /// Eigenvectors scaled so that the low-rank pass is `vectors × vectorsᵀ`.
    pub vectors: Table,
    /// What each item counts for in a history.
    pub before: Vec<f32>,
    /// What each item's score is multiplied by.
    pub after: Vec<f32>,
}

impl Filter {
    pub fn new(settings: &Spectral, weights: &Weights) -> Result<Self> {
        let by_user = weights.sparse(&format!("{PERSONAL}clicks"))?;
        let by_item = by_user.transpose();
        let eigenvalues = weights.values("eigenvalues")?;
        let mut vectors = weights.table("eigenvectors")?;
        let is_whole = vectors.rows() == by_item.rows() && vectors.columns().max(1) <= eigenvalues.len();
        ensure!(is_whole, "the eigenvectors do not belong to these histories");
        let edge = eigenvalues[eigenvalues.len() - 1].max(LEAST_EIGENVALUE * eigenvalues[0]);
        let root_of_gain = |&eigenvalue: &f32| match eigenvalue > edge {
            true => (settings.low_pass as f32 * (1.0 - edge / eigenvalue).powf(settings.taper as f32)).sqrt(),
            false => 0.0,
        };
        let scales = Vec::from_iter(eigenvalues.iter().map(root_of_gain));
        for item in 0..vectors.rows() {
            vectors.values_mut(item).iter_mut().zip(&scales).for_each(|(value, scale)| *value *= scale);
        }
        let graph = settings.normalised(&by_user, &by_item, eigenvalues[0].sqrt().recip());
        Ok(Self {
            polynomial: Polynomial::new(graph, plateau::coefficients(settings.order, settings.flatness)),
            vectors,
            before: powers_of_lengths(&by_item, -settings.item_damping),
            after: powers_of_lengths(&by_item, 0.5 - settings.discount),
        })
    }

    /// Writes `diag(after) F diag(before)` times each set of items.
    fn apply<'a>(&self, sets: impl Iterator<Item = &'a [u32]>, [before, after]: [&[f32]; 2], out: &mut [f32]) {
        let signal = |items: &'a [u32]| items.iter().map(|&item| (item, before[item as usize]));
        let signals = Sparse::from_rows(self.items(), sets.map(signal));
        if signals.rows() > 0 {
            self.vectors.products_with(&self.vectors.weighted_sums(&signals), out);
            self.polynomial.add_and_scale(&signals, after, out);
        }
    }
}

impl Model for Filter {
    fn items(&self) -> usize {
        self.vectors.rows()
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        self.apply(queries.iter().map(|query| query.items), [&self.before, &self.after], scores);
        Ok(())
    }

    fn similarity(&self, item: u32) -> Result<Option<Vec<f32>>> {
        scores_from_one(self, item)
    }

    /// `F` is symmetric, so filtering a target backwards gives what every item offers it.
    fn contributions(&self, query: Query, targets: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        const BATCH: usize = 64;
        let of_history = |offers: &[f32]| Vec::from_iter(query.items.iter().map(|&item| offers[item as usize]));
        let mut contributions = Vec::with_capacity(targets.len());
        for targets in targets.chunks(BATCH) {
            let mut offers = vec![0.0; targets.len() * self.items()];
            self.apply(targets.chunks(1), [&self.after, &self.before], &mut offers);
            contributions.extend(offers.chunks(self.items()).map(of_history));
        }
        Ok(Some(contributions))
    }
}
