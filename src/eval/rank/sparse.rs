//! Top-N for models that score few items, at a cost that does not grow with the catalogue.

use super::{Best, List, Person, Standing, within};
use crate::{
    compute::{pool::Pool, tally::Tally},
    model::SparseScores,
};
use rayon::prelude::*;
use std::sync::LazyLock;

/// The `length` highest scores above 0, where `scores[n]` is that of `items[n]`. Ties fall to the lower item.
pub fn top_positive(items: &[u32], scores: &[f32], length: usize, admit: impl Fn(usize) -> bool) -> List {
    let mut best = Best { bar: f32::MIN_POSITIVE, ..Best::new(length.min(scores.len())) };
    if best.length > 0 {
        best.scan(scores, |at| Some(items[at] as usize).filter(|&item| admit(item)));
    }
    best.into_list()
}

/// Each person's best `length` eligible items. A list ends early where only scores below 0 are left.
pub fn top_lists(
    model: &dyn SparseScores,
    tallies: &Pool<Tally>,
    people: &[Person],
    standing: &[Standing],
    length: usize,
) -> Vec<List> {
    let is_eligible = |item: usize| standing.get(item) == Some(&Standing::Eligible);
    let eligible = LazyLock::new(|| Vec::from_iter((0..standing.len() as u32).filter(|&at| is_eligible(at as usize))));
    let list = |tally: &mut Tally, person: &Person| {
        model.add_scores(within(person.query, model.items()).query(), tally);
        let seen = person.barred();
        seen.clone().for_each(|item| tally.forget(item));
        tally.drain(|items, scores| {
            let mut list = top_positive(items, scores, length, is_eligible);
            if list.len() < length {
                let scored = items.iter().zip(&*scores).filter(|(_, score)| **score != 0.0).map(|(&item, _)| item);
                let passed_over = foldhash::HashSet::from_iter(scored.chain(seen));
                let zeros = eligible.iter().filter(|item| !passed_over.contains(item)).map(|&item| (item, 0.0));
                list.extend(zeros.take(length - list.len()));
            }
            list
        })
    };
    people
        .par_iter()
        .map(|person| tallies.lend(|| Tally::for_scanning(model.items()), |tally| list(tally, person)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        compute::{random::stream, sparse::Sparse},
        eval::rank,
        model::{Model, Query},
    };
    use rand::{RngExt, seq::IndexedRandom};

    const ITEMS: usize = 60;

    /// A row of scores for each user.
    struct Fixed(Sparse);

    impl Model for Fixed {
        fn items(&self) -> usize {
            ITEMS
        }

        fn sparse(&self) -> Option<&dyn SparseScores> {
            Some(self)
        }
    }

    impl SparseScores for Fixed {
        fn add_scores(&self, query: Query, tally: &mut Tally) {
            tally.add_row(&self.0, query.user.unwrap() as usize);
        }
    }

    #[test]
    fn few_scores_give_the_lists_of_scoring_everything() {
        for seed in 0..200 {
            let random = &mut stream(seed, 0);
            let mut row = |share: f64| {
                let items = Vec::from_iter((0..ITEMS as u32).filter(|_| random.random_bool(share)));
                Vec::from_iter(items.into_iter().map(|item| (item, random.random_range(-2..3) as f32)))
            };
            let model = Fixed(Sparse::from_rows(ITEMS, [row(0.0), row(0.2), row(0.9)]));
            let tiers = &[Standing::Eligible, Standing::Barred, Standing::Reserve][..=seed as usize % 3];
            let standing = Vec::from_iter((0..ITEMS - seed as usize % 5).map(|_| *tiers.choose(random).unwrap()));
            let seen = Vec::from_iter((0..ITEMS as u32 + 5).filter(|_| random.random_bool(0.2)));
            let (also_seen, items) = seen.split_at(seen.len() / 2);
            let ratings = &vec![1.0; items.len()];
            let people = [0, 1, 2].map(|user| Person {
                query: Query { repeats: seed % 4 == 0, ..Query::new(Some(user), items, ratings) },
                also_seen,
            });
            let length = random.random_range(1..ITEMS);
            assert_eq!(
                rank::top_lists(&model, &Pool::default(), &people, &standing, length).unwrap(),
                rank::score_everything(&model, &people, &standing, length).unwrap(),
                "seed {seed}"
            );
        }
    }
}
