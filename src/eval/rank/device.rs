//! Top-N where a model's scores are made. Histories go up once, and only finished lists come down.

use super::{List, Person, Standing, with_known};
use crate::{
    compute::{bags::Bags, memory, sparse::Sparse},
    model::{
        Model, Query, QueryBatch,
        batch::{clicks_of, users_of},
    },
};
use anyhow::Result;
use tch::{Device, Kind, Tensor};

/// Scores held at once. With their sorting keys they take about 30 bytes each.
const BATCH_SCORES: usize = 1 << 23;

/// People's histories on a model's device.
pub struct Crowd {
    clicks: Bags,
    users: Tensor,
    /// All that is hidden from their lists.
    seen: Bags,
}

impl Crowd {
    pub fn new(model: &dyn Model, people: &[Person]) -> Self {
        let items = model.items();
        let device = model.device();
        let seen =
            people.iter().map(|person| person.barred().filter(|&item| (item as usize) < items).map(|item| (item, 1.0)));
        with_known(model, &queries_of(people), |queries| Self {
            clicks: Bags::new(&clicks_of(queries, items), device),
            users: users_of(queries, device),
            seen: Bags::new(&Sparse::from_rows(items, seen), device),
        })
    }

    /// The best `length` unseen items of each of the `people` of whom the crowd was made.
    pub fn top_lists(
        &self,
        model: &dyn Model,
        people: &[Person],
        standing: &[Standing],
        length: usize,
    ) -> Result<Vec<List>> {
        let items = model.items();
        let length = length.min(items);
        if length == 0 || people.is_empty() {
            return Ok(vec![List::new(); people.len()]);
        }
        let tiers = tiers(standing, items, model.device());
        let size = (memory::piece(model.device(), BATCH_SCORES) / items).max(1);
        let mut found = Vec::new();
        for (first, people) in (0..).step_by(size).zip(people.chunks(size)) {
            let rows = first..first + people.len();
            let clicks = self.clicks.rows(rows.clone());
            let users = self.users.narrow(0, first as i64, people.len() as i64);
            let score = |queries: &[Query]| model.score_tensor(&QueryBatch { queries, clicks, users });
            let scores = with_known(model, &queries_of(people), score)?;
            let unseen = scores.flatten(0, 1).index_fill(0, &self.seen.rows(rows).cells(), f64::NEG_INFINITY);
            let unseen = unseen.view_as(&scores);
            let best = |outside: &Option<Tensor>| match outside {
                Some(outside) => best_keys(&unseen.masked_fill(outside, f64::NEG_INFINITY), length),
                None => best_keys(&unseen, length),
            };
            found.push(Tensor::cat(&Vec::from_iter(tiers.iter().map(best)), 1));
        }
        let keys = Vec::<i64>::try_from(Tensor::cat(&found, 0).view(-1).to(Device::Cpu))?;
        let list = |keys: &[i64]| keys.iter().filter_map(|&key| entry(key)).take(length).collect();
        Ok(keys.chunks(tiers.len() * length).map(list).collect())
    }
}

fn queries_of<'a>(people: &[Person<'a>]) -> Vec<Query<'a>> {
    people.iter().map(|person| person.query).collect()
}

/// For the eligible items and then any reserve, a mask of the other items if there are any.
fn tiers(standing: &[Standing], items: usize, device: Device) -> Vec<Option<Tensor>> {
    let outside = |tier: Standing| {
        let mask = Vec::from_iter((0..items).map(|item| standing.get(item) != Some(&tier)));
        mask.contains(&true).then(|| Tensor::from_slice(&mask).to(device))
    };
    let reserve = standing.contains(&Standing::Reserve).then_some(Standing::Reserve);
    [Standing::Eligible].into_iter().chain(reserve).map(outside).collect()
}

/// Each row's `length` best as keys. `topk` leaves the order of ties open, so a key holds the score above the index.
fn best_keys(scores: &Tensor, length: usize) -> Tensor {
    // Adding zero turns -0 into 0.
    let scores = scores.nan_to_num(f64::NEG_INFINITY, f64::INFINITY, f64::NEG_INFINITY) + 0.0;
    let bits = scores.view_dtype(Kind::Int);
    // Negative floats sort backwards as integers.
    let ordered =
        bits.bitwise_right_shift_tensor_scalar(31).bitwise_and_(i64::from(i32::MAX)).bitwise_xor_tensor_(&bits);
    let mut keys = ordered.to_kind(Kind::Int64);
    keys *= -(1_i64 << 32);
    keys += Tensor::arange(scores.size()[1], (Kind::Int64, scores.device()));
    keys.topk(length as i64, 1, false, true).0
}

/// The item and the score in a key, unless it was masked.
fn entry(key: i64) -> Option<(u32, f32)> {
    let ordered = -(key >> 32) as i32;
    let score = f32::from_bits((ordered ^ (ordered >> 31 & i32::MAX)) as u32);
    (score > f32::NEG_INFINITY).then_some((key as u32, score))
}

/// The columns of each row's `length` highest scores, best first. Ties fall to the lower index.
pub fn top_columns(scores: &Tensor, length: usize) -> Tensor {
    best_keys(scores, length).bitwise_and_(i64::from(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{compute::random::stream, eval::rank::top_lists};
    use rand::{RngExt, seq::IndexedRandom};

    const ITEMS: usize = 40;

    /// A row of scores for each user.
    struct Fixed(Vec<Vec<f32>>);

    impl Model for Fixed {
        fn items(&self) -> usize {
            ITEMS
        }

        fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
            for (query, row) in queries.iter().zip(scores.chunks_mut(ITEMS)) {
                row.copy_from_slice(&self.0[query.user.unwrap() as usize]);
            }
            Ok(())
        }
    }

    #[test]
    fn tensors_give_the_lists_of_the_hosts_ranker() {
        for seed in 0..60 {
            let random = &mut stream(seed, 0);
            let values = [f32::NEG_INFINITY, f32::NAN, f32::MIN, -3.5, -0.0, 0.0, 1e-9, f32::INFINITY, random.random()];
            let mut row = || Vec::from_iter((0..ITEMS).map(|_| *values.choose(random).unwrap()));
            let model = Fixed(vec![row(), row(), row()]);
            let tiers = &[Standing::Eligible, Standing::Barred, Standing::Reserve][..=seed as usize % 3];
            let standing = Vec::from_iter((0..35 + seed % 10).map(|_| *tiers.choose(random).unwrap()));
            let seen = Vec::from_iter((0..ITEMS as u32 + 5).filter(|_| random.random_bool(0.3)));
            let ones = vec![1.0; seen.len()];
            let people = [0, seen.len() / 2, seen.len()].into_iter().zip(0..).map(|(cut, user)| Person {
                query: Query { repeats: seed % 4 == 0, ..Query::new(Some(user), &seen[cut..], &ones[cut..]) },
                also_seen: &seen[..cut],
            });
            let people = Vec::from_iter(people);
            let length = random.random_range(0..50);
            assert_eq!(
                Crowd::new(&model, &people).top_lists(&model, &people, &standing, length).unwrap(),
                top_lists(&model, &Default::default(), &people, &standing, length).unwrap(),
                "seed {seed}"
            );
        }
    }
}
