//! Top-N for factor models without scoring every item.
//!
//! `bias + user · item ≤ bias + |user| × |item|`. Items are taken in blocks, the most promising first, and a
//! person drops out once no later item could enter their list. The lists are those of scoring everything.

use super::{Best, List, Person, Standing};
use crate::{compute::table::Table, model::Products};
use faer::{Accum, MatMut, Par, linalg::matmul::matmul};
use rayon::prelude::*;

const PEOPLE: usize = 192;
const BLOCK: usize = 256;

/// The eligible items, the most promising first.
struct Shelf {
    items: Vec<u32>,
    /// Each item's place in `items`, or `u32::MAX`.
    places: Vec<u32>,
    vectors: Table,
    bias: Vec<f32>,
    /// For each block, bounds on the bias and the length of any item in it.
    ceilings: Vec<[f32; 2]>,
}

impl Shelf {
    fn new(products: &Products, standing: &[Standing], usual_length: f32) -> Self {
        let bias = |item: u32| products.item_bias.get(item as usize).copied().unwrap_or(0.0);
        let lengths: Vec<f32> = (0..standing.len()).map(|item| products.items.length(item)).collect();
        let promise = |&item: &u32| bias(item) + usual_length * lengths[item as usize];
        let mut items: Vec<u32> =
            (0..standing.len() as u32).filter(|&item| standing[item as usize] == Standing::Eligible).collect();
        items.sort_by(|a, b| promise(b).total_cmp(&promise(a)));
        let mut places = vec![u32::MAX; standing.len()];
        let mut vectors = Table::zeros(items.len(), products.items.columns());
        for (place, &item) in items.iter().enumerate() {
            places[item as usize] = place as u32;
            vectors.row_mut(place).copy_from_slice(products.items.row(item as usize));
        }
        let raise =
            |[most, longest]: [f32; 2], &item: &u32| [most.max(bias(item)), longest.max(lengths[item as usize])];
        let ceilings = items.chunks(BLOCK).map(|block| block.iter().fold([f32::MIN, 0.0], raise)).collect();
        Self { bias: items.iter().map(|&item| bias(item)).collect(), items, places, vectors, ceilings }
    }

    /// The lists of the people from `first` on.
    fn lists(&self, products: &Products, first: usize, people: &[Person], count: usize) -> Vec<List> {
        let blocks = self.ceilings.len();
        // Each person's seen places by block, as bits.
        let mut seen = vec![[0_u64; BLOCK / 64]; people.len() * blocks];
        for (row, person) in people.iter().enumerate() {
            let places = person.barred().filter_map(|item| self.places.get(item as usize));
            for place in places.filter(|&&place| place != u32::MAX).map(|&place| place as usize) {
                seen[row * blocks + place / BLOCK][place % BLOCK / 64] |= 1 << (place % 64);
            }
        }
        let lengths: Vec<f32> = (0..people.len()).map(|row| products.people.length(first + row)).collect();
        let mut best: Vec<Best> = people.iter().map(|_| Best::new(count)).collect();
        let mut vectors = Table::zeros(people.len(), self.vectors.columns());
        let mut scores = vec![0.0; people.len() * BLOCK];
        for (block, (items, &[most, longest])) in self.items.chunks(BLOCK).zip(&self.ceilings).enumerate() {
            let base = |row: usize| products.bases.get(first + row).copied().unwrap_or(0.0);
            // The margin covers rounding in the products.
            let reach =
                |row: usize| base(row) + most + 1.001 * lengths[row] * longest + 1e-6 * (base(row).abs() + most.abs());
            let active: Vec<usize> = (0..people.len()).filter(|&row| reach(row) >= best[row].bar).collect();
            active
                .iter()
                .enumerate()
                .for_each(|(at, row)| vectors.row_mut(at).copy_from_slice(products.people.row(first + row)));
            let scores = &mut scores[..active.len() * items.len()];
            let left = vectors.view().subrows(0, active.len());
            let right = self.vectors.view().subrows(block * BLOCK, items.len());
            matmul(
                MatMut::from_row_major_slice_mut(scores, active.len(), items.len()),
                Accum::Replace,
                left,
                right.transpose(),
                1.0,
                Par::Seq,
            );
            for (&row, scores) in active.iter().zip(scores.chunks_mut(items.len())) {
                let base = base(row);
                let seen = &seen[row * blocks + block];
                scores.iter_mut().zip(&self.bias[block * BLOCK..]).for_each(|(score, bias)| *score += base + bias);
                best[row].scan(scores, |at| (seen[at / 64] >> (at % 64) & 1 == 0).then(|| items[at] as usize));
                best[row].thin();
            }
        }
        best.into_iter().map(Best::into_list).collect()
    }
}

/// Each person's best `count` eligible items, or all of them if there are fewer.
pub fn top_lists(products: &Products, people: &[Person], standing: &[Standing], count: usize) -> Vec<List> {
    let usual_length = (0..people.len()).map(|row| products.people.length(row)).sum::<f32>() / people.len() as f32;
    let shelf = Shelf::new(products, standing, usual_length);
    let lists = |(number, people): (usize, &[Person])| shelf.lists(products, number * PEOPLE, people, count);
    people.par_chunks(PEOPLE).enumerate().flat_map_iter(lists).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{compute::random::stream, eval::rank::top, model::Query};
    use rand::RngExt;

    #[test]
    fn pruning_changes_no_list() {
        for seed in 0..12 {
            let random = &mut stream(seed, 0);
            // Small whole numbers make the products exact, and ties common.
            let mut table = |rows: usize| {
                let mut table = Table::zeros(rows, seed as usize % 4);
                for row in 0..rows {
                    let most = if random.random_bool(0.1) { 5 } else { 1 };
                    table.values_mut(row).fill_with(|| random.random_range(-most..=most) as f32);
                }
                table
            };
            let users = table(200);
            let items = table(1000);
            let bias: Vec<f32> = (0..1000).map(|_| random.random_range(0..=seed / 4 * 4) as f32).collect();
            let standing: Vec<_> =
                (0..1000).map(|item| if item % 9 == 0 { Standing::Barred } else { Standing::Eligible }).collect();
            let seen: Vec<Vec<u32>> =
                (0..200).map(|_| (0..1010).filter(|_| random.random_bool(0.2)).collect()).collect();
            let people: Vec<_> =
                seen.iter().map(|also_seen| Person { query: Query::new(None, &[], &[]), also_seen }).collect();
            let mut scores = vec![0.0; 200 * 1000];
            items.products_with(&users, &mut scores);
            let products = Products { people: users, bases: vec![2.0; 200], items: &items, item_bias: &bias };
            for ((list, scores), seen) in
                top_lists(&products, &people, &standing, 7).iter().zip(scores.chunks(1000)).zip(&seen)
            {
                let scores: Vec<f32> = scores.iter().zip(&bias).map(|(score, bias)| score + bias + 2.0).collect();
                assert_eq!(
                    *list,
                    top(&scores, 7, |item| item % 9 > 0 && !seen.contains(&(item as u32))),
                    "seed {seed}"
                );
            }
        }
    }
}
