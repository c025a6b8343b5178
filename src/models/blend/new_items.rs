//! Items that nobody has clicked, set among the known ones without changing the order of those.
//!
//! A model of clicks has no score for a new item, so it is placed by rank: if it is number `n` in the list of a
//! model of content, it takes place `n × spacing`.

use crate::{eval::rank, model::Likeness, models::parts::prelude::*};
use std::sync::Arc;

/// Beyond this place, new items follow all the known ones.
const DEPTH: usize = 1000;

pub struct WithNewItems {
    pub known: Box<dyn Model>,
    /// It scores the known items too.
    pub content: Arc<dyn Model>,
    pub spacing: usize,
}

impl WithNewItems {
    fn is_known(&self, item: u32) -> bool {
        (item as usize) < self.known.items()
    }
}

/// Turns one person's `scores` by content into the blend's, given their scores of the `known` items.
fn merge(barred: &[u32], known: &[f32], spacing: usize, scores: &mut [f32]) {
    let mut barred = barred.to_vec();
    barred.sort_unstable();
    let is_offered = |item: usize| barred.binary_search(&(item as u32)).is_err();
    let leaders = rank::top(known, DEPTH, is_offered);
    let by_content = rank::top(scores, leaders.len() / spacing, is_offered);

    let (old, new) = scores.split_at_mut(known.len());
    old.copy_from_slice(known);
    let floor = known.iter().copied().fold(0.0, f32::min) - 1.0;
    let best = new.iter().copied().fold(f32::MIN, f32::max);
    let range = new.iter().map(|score| best - score).fold(f32::MIN_POSITIVE, f32::max);
    new.iter_mut().for_each(|score| *score = floor * (1.0 + (best - *score) / range));

    let promoted = (1..).zip(by_content).filter(|&(_, (item, _))| item as usize >= known.len());
    let mut last = f32::MAX;
    for (earlier, (number, (item, _))) in promoted.enumerate() {
        // Just above the known item that it pushes down. Ties among those must not reorder the new ones.
        let (_, pushed) = leaders[number * spacing - 1 - earlier];
        last = (pushed + 1e-5 * pushed.abs().max(1.0)).min(last.next_down());
        scores[item as usize] = last;
    }
}

impl Model for WithNewItems {
    fn items(&self) -> usize {
        self.content.items()
    }

    fn heeds_time(&self) -> bool {
        self.known.heeds_time()
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        let mut known = vec![0.0; queries.len() * self.known.items()];
        rank::score_within(&*self.known, queries, &mut known)?;
        self.content.score(queries, scores)?;
        let rows = (queries, known.par_chunks(self.known.items()), scores.par_chunks_mut(self.items()));
        rows.into_par_iter().for_each(|(query, known, scores)| {
            // Clicks say nothing of someone who has liked only new items.
            if query.items.iter().any(|&item| self.is_known(item)) {
                merge(if query.repeats { &[] } else { query.items }, known, self.spacing, scores);
            }
        });
        Ok(())
    }

    fn item_vectors(&self) -> Option<Table> {
        self.known.item_vectors()
    }

    /// A known item's are as they would be without the new ones.
    fn similarity(&self, item: u32) -> Result<Option<Vec<f32>>> {
        let by_clicks = if self.is_known(item) { self.known.similarity(item)? } else { None };
        let Some(mut similarities) = by_clicks else { return self.content.similarity(item) };
        similarities.resize(self.items(), f32::NEG_INFINITY);
        Ok(Some(similarities))
    }

    fn likeness(&self) -> Likeness<'_> {
        Likeness::OneByOne
    }

    fn contributions(&self, query: Query, targets: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        let Some(mut rows) = self.content.contributions(query, targets)? else { return Ok(None) };
        let history = query.keeping(|item| self.is_known(item));
        if history.query().items.is_empty() {
            return Ok(Some(rows));
        }
        let known_targets = Vec::from_iter(targets.iter().copied().filter(|&target| self.is_known(target)));
        let Some(by_clicks) = self.known.contributions(history.query(), &known_targets)? else { return Ok(None) };
        let known_rows = rows.iter_mut().zip(targets).filter(|(_, target)| self.is_known(**target));
        for ((row, _), shares) in known_rows.zip(by_clicks) {
            let mut shares = shares.into_iter();
            let share = |&item: &u32| self.is_known(item).then(|| shares.next()).flatten().unwrap_or(0.0);
            *row = query.items.iter().map(share).collect();
        }
        Ok(Some(rows))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_item_takes_its_number_times_the_spacing_and_known_items_keep_their_order() {
        let known = [9.0, 8.0, 7.0, 6.0, 5.0, 4.0, 3.0];
        // By content, the unseen items begin 8, 5, 7, and 9 comes last.
        let by_content = [1.0, 0.2, 0.2, 0.2, 0.2, 0.8, 0.2, 0.7, 0.9, 0.1];
        for (spacing, expected) in
            [(1, [8, 1, 7, 2, 3, 4, 5, 6, 9]), (2, [1, 8, 2, 3, 4, 7, 5, 6, 9]), (50, [1, 2, 3, 4, 5, 6, 8, 7, 9])]
        {
            let mut scores = by_content;
            merge(&[0], &known, spacing, &mut scores);
            assert_eq!(Vec::from_iter(rank::top(&scores, 9, |item| item > 0).iter().map(|entry| entry.0)), expected);
        }
    }
}
