//! Content-based filtering as in Bacuet's article: each seen item offers its nearest items by the cosine
//! of their genre vectors, and an item's score is the best similarity offered.
//!
//! It scores the whole catalogue, rated or not. Items with the same genres are equally near,
//! and `popular_ties`, which the article lacks, prefers the one with more clicks.

use crate::{compute::tally::add_at, data::rows::counts, eval::rank, models::parts::prelude::*};
use std::sync::OnceLock;

pub fn fit(data: &Training, popular_ties: bool) -> Weights {
    let Training { genres, rows, .. } = data;
    // Far below any difference between two cosines.
    let nudge = |clicks: u32| if popular_ties { 1e-5 * (clicks as f32).ln_1p() } else { 0.0 };
    let nudges: Vec<f32> = counts(rows.items(), genres.rows()).into_iter().map(nudge).collect();
    Weights::default().with_sparse("item_genres", genres).with("tie_breaks", Tensor::from_slice(&nudges))
}

pub struct Genres {
    genres: Sparse,
    by_genre: Sparse,
    /// One over the length of each item's genre vector.
    scales: Vec<f32>,
    tie_breaks: Vec<f32>,
    nearest: Vec<OnceLock<rank::List>>,
    neighbours: usize,
}

impl Genres {
    pub fn load(weights: &Weights, neighbours: usize) -> Result<Self> {
        let genres = weights.sparse("item_genres")?;
        let scales = (0..genres.rows()).map(|item| (genres.span(item).len().max(1) as f32).sqrt().recip()).collect();
        let nearest = vec![OnceLock::new(); genres.rows()];
        let tie_breaks = weights.values("tie_breaks")?;
        Ok(Self { by_genre: genres.transpose(), genres, scales, tie_breaks, nearest, neighbours })
    }

    fn cosines(&self, item: usize) -> Vec<f32> {
        let mut cosines = vec![0.0; self.items()];
        self.genres
            .indices(item)
            .iter()
            .for_each(|&genre| add_at(&mut cosines, self.by_genre.indices(genre as usize), self.scales[item]));
        for ((cosine, scale), nudge) in cosines.iter_mut().zip(&self.scales).zip(&self.tie_breaks) {
            *cosine = if *cosine > 0.0 { *cosine * scale + nudge } else { 0.0 };
        }
        cosines
    }

    fn nearest(&self, item: u32) -> &rank::List {
        let item = item as usize;
        self.nearest[item].get_or_init(|| rank::top(&self.cosines(item), self.neighbours, |other| other != item))
    }
}

impl Model for Genres {
    fn items(&self) -> usize {
        self.genres.rows()
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        scores.par_chunks_mut(self.items()).zip(queries).for_each(|(scores, query)| {
            scores.fill(0.0);
            for &(item, cosine) in query.items.iter().flat_map(|&seen| self.nearest(seen)) {
                scores[item as usize] = scores[item as usize].max(cosine);
            }
        });
        Ok(())
    }

    fn similarity(&self, item: u32) -> Result<Option<Vec<f32>>> {
        Ok(Some(self.cosines(item as usize)))
    }

    fn contributions(&self, query: Query, targets: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        let offer = |seen: u32, target: u32| {
            self.nearest(seen).iter().find(|offer| offer.0 == target).map_or(0.0, |offer| offer.1)
        };
        Ok(Some(targets.iter().map(|&target| query.items.iter().map(|&seen| offer(seen, target)).collect()).collect()))
    }
}
