//! The one top-N: seen items, filters and ties.

mod device;
mod lister;
mod pruned;
mod screen;
mod sparse;

pub use device::{Crowd, top_columns};
pub use lister::{Kept, Lister};
pub use sparse::top_positive;

use crate::{
    compute::{pool::Pool, simd::*, tally::Tally},
    data::histories::Histories,
    model::{Model, Query, query::Narrowed},
};
use anyhow::Result;
use rayon::prelude::*;

/// Scores held at once: enough for an efficient matrix product, few enough to stay in cache.
const BATCH_SCORES: usize = 1 << 22;

/// Someone to recommend to. Unlike a model's query, the history may hold items that the model lacks.
#[derive(Clone, Copy)]
pub struct Person<'a> {
    pub query: Query<'a>,
    /// Always hidden from the list, and not shown to the model.
    pub also_seen: &'a [u32],
}

impl<'a> Person<'a> {
    /// The person in one row of `histories`.
    pub fn of(histories: &'a Histories, row: usize, user: Option<u32>, repeats: bool) -> Self {
        let Histories { evidence, also_seen, .. } = histories;
        let events = histories.events(row);
        let query = Query { user, items: evidence.indices(row), ratings: evidence.values(row), events, repeats };
        Self { query, also_seen: also_seen.indices(row) }
    }

    /// What their list may not hold.
    fn barred(&self) -> impl Iterator<Item = u32> + Clone + use<'a> {
        let own = if self.query.repeats { &[] } else { self.query.items };
        own.iter().chain(self.also_seen).copied()
    }

    fn hide_barred(&self, scores: &mut [f32]) {
        for seen in self.barred() {
            if let Some(score) = scores.get_mut(seen as usize) {
                *score = f32::NEG_INFINITY;
            }
        }
    }
}

/// Whether an item may be listed.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Barred,
    /// Listed only when the eligible items run out.
    Reserve,
    Eligible,
}

/// Items with their scores, best first.
pub type List = Vec<(u32, f32)>;

/// A history without the items from `items` on.
pub fn within(query: Query<'_>, items: usize) -> Narrowed<'_> {
    query.keeping(|item| (item as usize) < items)
}

/// Hands `use_them` the queries without the items that the model lacks.
fn with_known<T>(model: &dyn Model, queries: &[Query], use_them: impl FnOnce(&[Query]) -> T) -> T {
    let histories: Vec<_> = queries.iter().map(|&query| within(query, model.items())).collect();
    use_them(&Vec::from_iter(histories.iter().map(Narrowed::query)))
}

/// Scores any queries, whatever items their histories hold.
pub fn score_within(model: &dyn Model, queries: &[Query], scores: &mut [f32]) -> Result<()> {
    with_known(model, queries, |queries| model.score(queries, scores))
}

/// Each person's best `length` unseen items. Items past the end of `standing` are barred.
fn top_lists(
    model: &dyn Model,
    tallies: &Pool<Tally>,
    people: &[Person],
    standing: &[Standing],
    length: usize,
) -> Result<Vec<List>> {
    const WORTH_PRUNING: usize = 100;
    let standing = &standing[..standing.len().min(model.items())];
    let length = length.min(model.items());
    if let Some(scores) = model.sparse() {
        return complete(sparse::top_lists(scores, tallies, people, standing, length), model, people, standing, length);
    }
    let queries: Vec<_> = people.iter().map(|person| person.query).collect();
    let products = (people.len() >= WORTH_PRUNING && length > 0)
        .then(|| with_known(model, &queries, |queries| model.products(queries)));
    let Some(products) = products.transpose()?.flatten() else {
        return score_everything(model, people, standing, length);
    };
    let lists = pruned::top_lists(&products, people, standing, length);
    if standing.contains(&Standing::Reserve) { complete(lists, model, people, standing, length) } else { Ok(lists) }
}

/// Makes the lists that came out short again, from every score.
fn complete(
    mut lists: Vec<List>,
    model: &dyn Model,
    people: &[Person],
    standing: &[Standing],
    length: usize,
) -> Result<Vec<List>> {
    let short: Vec<Person> =
        people.iter().zip(&lists).filter(|(_, list)| list.len() < length).map(|(person, _)| *person).collect();
    let filled = score_everything(model, &short, standing, length)?;
    lists.iter_mut().filter(|list| list.len() < length).zip(filled).for_each(|(list, filled)| *list = filled);
    Ok(lists)
}

fn score_everything(model: &dyn Model, people: &[Person], standing: &[Standing], length: usize) -> Result<Vec<List>> {
    let items = model.items();
    let batch = (BATCH_SCORES / items).clamp(1, 1024).min(people.len().max(1));
    let mut buffer = vec![0.0; batch * items];
    let mut lists = Vec::with_capacity(people.len());
    for people in people.chunks(batch) {
        let scores = &mut buffer[..people.len() * items];
        score_within(model, &people.iter().map(|person| person.query).collect::<Vec<_>>(), scores)?;
        lists.par_extend(
            scores
                .par_chunks_mut(items)
                .zip(people)
                .map(|(scores, person)| top_unseen(scores, person, standing, length)),
        );
    }
    Ok(lists)
}

fn top_unseen(scores: &mut [f32], person: &Person, standing: &[Standing], length: usize) -> List {
    person.hide_barred(scores);
    top_by_standing(scores, standing, length)
}

pub fn top_by_standing(scores: &[f32], standing: &[Standing], length: usize) -> List {
    let scores = &scores[..scores.len().min(standing.len())];
    let mut list = top(scores, length, |item| standing[item] == Standing::Eligible);
    if list.len() < length {
        list.extend(top(scores, length - list.len(), |item| standing[item] == Standing::Reserve));
    }
    list
}

/// The `length` highest scores above minus infinity. Ties fall to the lower index.
pub fn top(scores: &[f32], length: usize, admit: impl Fn(usize) -> bool) -> List {
    let mut best = Best::new(length.min(scores.len()));
    if best.length > 0 {
        best.scan(scores, |item| admit(item).then_some(item));
    }
    best.into_list()
}

/// Candidates as integer keys that sort best first, thinned whenever there are twice too many.
struct Best {
    keys: Vec<u64>,
    length: usize,
    /// No lower score can enter the list.
    bar: f32,
    /// The key of that score.
    worst: u64,
}

/// Reverses the order of floats as integers. It is its own inverse.
fn descending(bits: u32) -> u32 {
    if bits >> 31 == 0 { bits ^ 0x7fff_ffff } else { bits }
}

fn score_of(key: u64) -> f32 {
    f32::from_bits(descending((key >> 32) as u32))
}

impl Best {
    fn new(length: usize) -> Self {
        Self { keys: Vec::with_capacity(2 * length), length, bar: f32::MIN, worst: u64::MAX }
    }

    /// Offers each score that reaches the bar, as the item that `item_at` gives for its position, if any.
    #[inline(always)]
    fn scan(&mut self, scores: &[f32], item_at: impl Fn(usize) -> Option<usize>) {
        self.for_each_reaching(
            scores,
            #[inline(always)]
            |best, at| {
                if let Some(item) = item_at(at) {
                    best.offer(item, scores[at]);
                }
            },
        );
    }

    /// Visits the position of each score that reaches the bar, which `visit` may raise.
    #[inline(always)]
    fn for_each_reaching(&mut self, scores: &[f32], mut visit: impl FnMut(&mut Self, usize)) {
        const BLOCK: usize = 4 * WIDTH;
        let (blocks, rest) = scores.as_chunks::<BLOCK>();
        vectorised!(simd => for (number, block) in blocks.iter().enumerate() {
            let mut reaching = 0;
            for (at, lane) in block.as_chunks::<WIDTH>().0.iter().enumerate() {
                reaching |= load(simd, lane).simd_ge(self.bar).to_bitmask() << (at * WIDTH);
            }
            while reaching != 0 {
                visit(self, number * BLOCK + reaching.trailing_zeros() as usize);
                reaching &= reaching - 1;
            }
        });
        for (at, &score) in (scores.len() - rest.len()..).zip(rest) {
            if score >= self.bar {
                visit(self, at);
            }
        }
    }

    #[inline]
    fn offer(&mut self, item: usize, score: f32) {
        // Adding zero turns -0 into 0.
        let key = u64::from(descending((score + 0.0).to_bits())) << 32 | item as u64;
        if key < self.worst {
            self.keys.push(key);
            if self.keys.len() >= 2 * self.length {
                self.thin();
            }
        }
    }

    fn thin(&mut self) {
        if self.keys.len() > self.length {
            self.worst = *self.keys.select_nth_unstable(self.length - 1).1;
            self.keys.truncate(self.length);
            self.bar = score_of(self.worst);
        }
    }

    fn into_list(mut self) -> List {
        self.keys.sort_unstable();
        self.keys.iter().take(self.length).map(|&key| (key as u32, score_of(key))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::random::stream;
    use rand::RngExt;

    #[test]
    fn top_equals_a_stable_sort() {
        for seed in 0..300 {
            let random = &mut stream(seed, 0);
            let values = [f32::NEG_INFINITY, f32::NAN, -3.5, -1.0, -0.0, 0.0, 1e-9, 2.0, random.random()];
            let scores: Vec<f32> =
                (0..random.random_range(0..200)).map(|_| values[random.random_range(0..values.len())]).collect();
            let length = random.random_range(0..60);
            let admit = |item: usize| item % 7 != 3;
            let mut expected: List =
                (0..).zip(scores.clone()).filter(|&(item, score)| admit(item as usize) && score.is_finite()).collect();
            expected.sort_by(|a, b| b.1.partial_cmp(&a.1).unwrap());
            expected.truncate(length);
            assert_eq!(top(&scores, length, admit), expected, "seed {seed}");
        }
    }
}
