//! The members' candidates for a person, and the features by which they are re-ranked.

use super::{
    graph::{self, TieTensors},
    timing::{TIMING_FEATURES, Timing},
};
use crate::{
    compute::{cached::Cached, shared::Shared},
    eval::rank,
    models::{blend::members::standard_scores, parts::prelude::*},
};

/// What is known of items besides the members' scores.
pub struct Ties {
    pub neighbours: Sparse,
    pub genres: Sparse,
    /// The share of users who clicked each item.
    pub popularity: Vec<f32>,
}

const TIE_FEATURES: usize = 12;
/// In standard scores: what brings a person's own recent items among the candidates, where repeats count.
const OWN_ITEM_BONUS: f32 = 3.0;

impl Ties {
    /// A cosine times this is the chance of `item` given `other`, and over it the reverse: a sequel needs its first part.
    pub fn ratio(&self, item: u32, other: u32) -> f32 {
        (self.popularity[item as usize] / self.popularity[other as usize]).sqrt()
    }

    pub fn rarity(&self, item: u32) -> f32 {
        -(self.popularity[item as usize] + 1e-5).ln()
    }

    /// Writes each candidate's features into the start of its row.
    fn describe(&self, history: &[u32], candidates: &[u32], rows: &mut [f32]) {
        let size = history.len().max(1) as f32;
        let mut is_seen = vec![false; self.popularity.len()];
        let mut tastes = vec![0.0; self.genres.columns()];
        for &item in history {
            is_seen[item as usize] = true;
            self.genres.indices(item as usize).iter().for_each(|&genre| tastes[genre as usize] += size.recip());
        }
        let usual_rarity = history.iter().map(|&item| self.rarity(item)).sum::<f32>() / size;
        let spread =
            (history.iter().map(|&item| (self.rarity(item) - usual_rarity).powi(2)).sum::<f32>() / size).sqrt();
        for (&item, row) in candidates.iter().zip(rows.chunks_mut(rows.len() / candidates.len())) {
            let mut best = 0.0_f32;
            let mut second = 0.0_f32;
            let mut seen_weight = 0.0;
            let mut all_weight = 1e-9;
            let mut best_chance = 0.0_f32;
            let mut missed_need = 0.0_f32;
            let mut best_need = 0.0_f32;
            for (other, cosine) in self.neighbours.entries(item as usize) {
                let ratio = self.ratio(item, other);
                all_weight += cosine.powi(4);
                if is_seen[other as usize] {
                    second = second.max(best.min(cosine));
                    best = best.max(cosine);
                    seen_weight += cosine.powi(4);
                    best_chance = best_chance.max(cosine * ratio);
                    best_need = best_need.max(cosine / ratio);
                } else {
                    missed_need = missed_need.max(cosine / ratio);
                }
            }
            let genres = self.genres.indices(item as usize);
            let taste = genres.iter().map(|&genre| tastes[genre as usize]).sum::<f32>() / genres.len().max(1) as f32;
            let seen = is_seen[item as usize].into();
            row[..TIE_FEATURES].copy_from_slice(&[
                seen,
                size.ln(),
                usual_rarity,
                spread,
                self.rarity(item),
                best,
                second,
                seen_weight / all_weight,
                best_chance,
                best_need,
                missed_need,
                taste,
            ]);
        }
    }
}

pub struct Proposer {
    pub members: Vec<Box<dyn Model>>,
    pub ties: Ties,
    pub candidates: usize,
    pub device: Device,
    /// For a stack that learned from what came next. Its proposals are made on the CPU.
    pub timing: Option<Timing>,
    /// Whether the network has learned from lists with people's own items.
    pub repeats: bool,
    tie_tensors: Cached<Shared<TieTensors>>,
}

/// Each person's candidates, and each candidate's features: of shape [people, candidates] and [.., .., features].
pub struct Proposal {
    pub items: Tensor,
    pub features: Tensor,
}

/// The network has only met people whom the members did not know.
pub fn as_newcomers<'a>(queries: &[Query<'a>]) -> Vec<Query<'a>> {
    queries.iter().map(|query| Query { user: None, ..*query }).collect()
}

impl Proposer {
    /// Seen items are last, and only fill a list that is otherwise too short.
    pub const SEEN: f32 = -1e4;

    pub fn new(members: Vec<Box<dyn Model>>, ties: Ties, candidates: usize, device: Device) -> Self {
        let candidates = candidates.min(ties.popularity.len());
        Self { members, ties, candidates, device, timing: None, repeats: false, tie_tensors: Cached::default() }
    }

    pub fn with_timing(self, timing: Timing, repeats: bool) -> Self {
        Self { timing: Some(timing), repeats, device: Device::Cpu, ..self }
    }

    pub fn tie_tensors(&self) -> TieTensors {
        self.tie_tensors.get_or_make(|| Shared::new(TieTensors::new(&self.ties, self.device))).get()
    }

    /// The proposal alone, made on the proposer's device.
    pub fn proposal(&self, queries: &[Query]) -> Result<Proposal> {
        let items = self.ties.popularity.len();
        if self.device.is_cuda() {
            return Ok(graph::propose(self, &QueryBatch::new(queries, items, self.device))?.0);
        }
        self.propose(queries, &mut vec![0.0; queries.len() * items])
    }

    pub fn features(&self) -> usize {
        TIE_FEATURES + 1 + 2 * self.members.len() + self.timing.as_ref().map_or(0, |_| TIMING_FEATURES)
    }

    /// On the CPU: writes the members' mean standard score into `blend`, and proposes its best unseen items.
    pub fn propose(&self, queries: &[Query], blend: &mut [f32]) -> Result<Proposal> {
        let items = self.ties.popularity.len();
        let width = self.features();
        let ties = &self.ties;
        let candidates = self.candidates;
        let queries = as_newcomers(queries);
        let scores = self
            .members
            .iter()
            .map(|member| standard_scores(&**member, &queries, items))
            .collect::<Result<Vec<_>>>()?;
        let mut lists = vec![0; queries.len() * candidates];
        let mut features = vec![0.0; queries.len() * candidates * width];
        let work = (
            blend.par_chunks_mut(items),
            lists.par_chunks_mut(candidates),
            features.par_chunks_mut(candidates * width),
        );
        work.into_par_iter().enumerate().for_each(|(person, (blend, list, rows))| {
            let own: Vec<&[f32]> = scores.iter().map(|scores| &scores[person * items..][..items]).collect();
            blend.fill(0.0);
            own.iter().for_each(|scores| {
                blend.iter_mut().zip(*scores).for_each(|(sum, score)| *sum += score / own.len() as f32)
            });
            let query = queries[person];
            let timed = self.timing.as_ref().map(|timing| (timing, timing.profile(query.events, &ties.genres)));
            if let Some((timing, profile)) = &timed {
                timing.favour_kindred(profile, blend);
            }
            match &timed {
                Some((_, profile)) if query.repeats => profile.favourites().for_each(|(item, lately)| {
                    blend[item as usize] += OWN_ITEM_BONUS * lately.ln_1p();
                }),
                _ => query.items.iter().for_each(|&item| blend[item as usize] = Self::SEEN),
            }
            // An earlier period lacks some of the items.
            blend
                .iter_mut()
                .zip(&ties.popularity)
                .filter(|(_, share)| timed.is_some() && **share == 0.0)
                .for_each(|(score, _)| *score = Self::SEEN);
            list.iter_mut().zip(rank::top(blend, candidates, |_| true)).for_each(|(slot, (item, _))| *slot = item);
            ties.describe(query.items, list, rows);
            timed.inspect(|(timing, profile)| timing.describe(profile, ties, list, rows));
            for (member, scores) in own.iter().enumerate() {
                let highest = list.iter().map(|&item| scores[item as usize]).fold(1.0, f32::max);
                for (place, (&item, row)) in list.iter().zip(rows.chunks_mut(width)).enumerate() {
                    row[TIE_FEATURES] = (place as f32 + 1.0).ln();
                    row[TIE_FEATURES + 1 + 2 * member..][..2]
                        .copy_from_slice(&[scores[item as usize].asinh(), scores[item as usize] / highest]);
                }
            }
        });
        Ok(Proposal {
            items: tensor::indices(&lists, Device::Cpu).view([-1, candidates as i64]),
            features: Tensor::from_slice(&features).view([-1, candidates as i64, width as i64]),
        })
    }
}
