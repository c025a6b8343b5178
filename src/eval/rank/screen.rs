//! One person's top-N from a factor model, which would otherwise wait on memory for every item's vector.
//!
//! A copy of the vectors in bytes is a quarter of the size, and bounds each score from above. Only items whose
//! bound reaches the list are scored exactly, so the list is that of scoring everything.

use super::{Best, List, Person, Standing};
use crate::{
    compute::{
        simd::{dot, vectorised},
        table::Table,
    },
    model::Products,
};
use rayon::prelude::*;

/// Rows are padded to whole registers of this many bytes.
const CHUNK: usize = 32;
/// Of a product of floats, as a share of the two lengths.
const ROUNDING: f32 = 1e-3;

/// Item vectors in bytes.
pub struct Screen {
    bytes: Vec<i8>,
    width: usize,
    /// For each item, what a step of its bytes is worth, and the most that its score is off for a person of length 1.
    scales: Vec<[f32; 2]>,
    /// The steps of a person's largest number: as many as cannot overflow a sum.
    person_steps: f32,
}

fn length(values: impl Iterator<Item = f32>) -> f32 {
    values.map(|value| value * value).sum::<f32>().sqrt()
}

fn step_of(values: &[f32], steps: f32) -> f32 {
    values.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs() / steps))
}

impl Screen {
    pub fn new(items: &Table) -> Self {
        let width = items.columns().max(1).next_multiple_of(CHUNK);
        let person_steps = (i32::MAX as usize / 128 / width).min(i16::MAX as usize - 1) as f32;
        let person_error = 0.5 * (width as f32).sqrt() / person_steps + ROUNDING;
        let mut bytes = vec![0; items.rows() * width];
        let shrink = |(item, bytes): (usize, &mut [i8])| {
            let values = items.values(item);
            let step = step_of(values, 127.0);
            bytes.iter_mut().zip(values).for_each(|(byte, value)| *byte = (value / step).round_ties_even() as i8);
            let error = length(values.iter().zip(&*bytes).map(|(value, &byte)| value - step * f32::from(byte)));
            [step, error + person_error * (length(values.iter().copied()) + error)]
        };
        let scales = bytes.par_chunks_mut(width).enumerate().map(shrink).collect();
        Self { bytes, width, scales, person_steps }
    }

    /// The best `count` eligible items of the one person in `products`, or all of them if there are fewer.
    pub fn top_list(&self, products: &Products, person: &Person, standing: &[Standing], count: usize) -> List {
        let vector = products.people.values(0);
        let reach = length(vector.iter().copied());
        let own_step = step_of(vector, self.person_steps);
        let mut whole = Vec::from_iter(vector.iter().map(|value| (value / own_step).round() as i16));
        whole.resize(self.width, 0);
        let base = products.bases.first().copied().unwrap_or(0.0);
        let barred = foldhash::HashSet::from_iter(person.barred());
        let mut best = Best::new(count);
        let rows = self.bytes.chunks_exact(self.width).zip(&self.scales).zip(standing).enumerate();
        vectorised!(simd => for (item, ((bytes, &[step, error]), &standing)) in rows {
            let offset = products.item_bias.get(item).map_or(0.0, |bias| base + bias);
            let bound = whole_product(bytes, &whole) as f32 * step * own_step + error * reach;
            if bound + offset >= best.bar && standing == Standing::Eligible && !barred.contains(&(item as u32)) {
                best.offer(item, dot(simd, products.people.row(0), products.items.row(item)) + offset);
            }
        });
        best.into_list()
    }
}

#[inline(always)]
fn whole_product(bytes: &[i8], person: &[i16]) -> i32 {
    bytes.iter().zip(person).map(|(&byte, &own)| i32::from(byte) * i32::from(own)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        compute::random::{gaussians, stream},
        eval::rank::top,
        model::Query,
    };

    #[test]
    fn screening_changes_no_list() {
        for seed in 0..30 {
            let random = &mut stream(seed, 0);
            let columns = 1 + 7 * seed as usize;
            let mut items = Table::gaussian(random, 2000, columns, 1.0);
            // One large number leaves the others few steps, and so makes the bytes a poor copy.
            (0..2000).step_by(2).for_each(|item| items.values_mut(item)[0] = 300.0);
            let mut people = Table::gaussian(random, 1, columns, 1e-3);
            people.values_mut(0)[0] *= (seed % 2) as f32;
            let item_bias = &gaussians(random, 2000, 1e-3 * (seed % 3) as f32);
            let products = Products { people, bases: vec![0.5], items: &items, item_bias };
            let standing = Vec::from_iter((0..1990).map(|at| [Standing::Eligible, Standing::Barred][at % 5 / 4]));
            let also_seen = &Vec::from_iter((0..2000).step_by(3));
            let person = Person { query: Query::new(None, &[], &[]), also_seen };
            let score = |item: usize| {
                vectorised!(simd => dot(simd, products.people.row(0), items.row(item))) + (0.5 + item_bias[item])
            };
            let expected = top(&Vec::from_iter((0..1990).map(score)), 20, |item| item % 5 < 4 && item % 3 > 0);
            assert_eq!(Screen::new(&items).top_list(&products, &person, &standing, 20), expected, "seed {seed}");
        }
    }
}
