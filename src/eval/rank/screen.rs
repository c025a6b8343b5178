//! One person's top-N from a factor model, which would otherwise wait on memory for every item's vector.
//!
//! A copy of the vectors with four bits a number is an eighth of the size, and bounds each score from above. Only items
//! whose bound reaches the list are scored exactly, so the list is that of scoring everything.

use super::{Best, List, Person, Standing, top};
use crate::{
    compute::{memory::in_huge_pages, simd::*, table::Table},
    model::Products,
};
use fearless_simd::{i16x16, i32x8};
use rayon::prelude::*;
use std::f32::consts::FRAC_1_SQRT_2;

/// A code from 0 to 15 stands for `(code - MIDDLE) × step`.
const MIDDLE: f32 = 7.5;
/// What the four codes in 16 bits come out multiplied by, when each is freed in one instruction.
const PLACES: [f32; 4] = [1.0, 16.0, 256.0, 1.0];
/// The share of an item's largest number that its codes span. Clipping a few numbers leaves finer steps for the rest.
const SPAN: f32 = 0.8;
/// Of a product of floats, as a share of the two lengths.
const ROUNDING: f32 = 1e-3;

/// One [`Lane`] of each of a group's items. An item has two neighbouring numbers, with four codes in each.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Word([i16; 2 * WIDTH]);

/// Item vectors in codes, in groups of [`WIDTH`] items.
pub struct Screen {
    words: Vec<Word>,
    groups: Vec<Group>,
    /// The steps of a person's largest number: as many as cannot overflow a sum.
    person_steps: f32,
}

#[derive(Default)]
struct Group {
    steps: Lane,
    /// The most that each item's score is off for a person of length 1.
    errors: Lane,
}

fn largest(values: &[f32]) -> f32 {
    values.iter().fold(1e-30, |most, value| most.max(value.abs()))
}

/// Turns a vector so that each number holds a little of many. Products stay the same, and no large number is left to
/// make the steps coarse. This is the Walsh-Hadamard transform, without the pairs that a vector is too short for.
fn spread(vector: &[Lane]) -> Vec<f32> {
    let mut values = vector.as_flattened().to_vec();
    for gap in (0..=values.len().ilog2()).map(|power| 1 << power) {
        for (front, back) in values.chunks_mut(2 * gap).filter_map(|both| both.split_at_mut_checked(gap)) {
            for (a, b) in front.iter_mut().zip(back) {
                (*a, *b) = (FRAC_1_SQRT_2 * (*a + *b), FRAC_1_SQRT_2 * (*a - *b));
            }
        }
    }
    values
}

/// Writes the codes of the item at `place` in a group. Returns their step, and the length of what they leave out.
fn encode(values: &[f32], words: &mut [Word], place: usize) -> [f32; 2] {
    let step = SPAN * largest(values) / MIDDLE;
    let mut squares = 0.0;
    for (word, lane) in words.iter_mut().zip(values.as_chunks::<WIDTH>().0) {
        for (at, value) in lane.iter().enumerate() {
            let code = (value / step + MIDDLE + 0.5).clamp(0.0, 2.0 * MIDDLE) as i16;
            word.0[2 * place + at % 2] |= code << (4 * (at / 2));
            squares += ((f32::from(code) - MIDDLE) * step - value).powi(2);
        }
    }
    [step, squares.sqrt()]
}

/// The products of a group's codes with a person's whole numbers.
#[inline(always)]
fn whole_products<S: Simd>(simd: S, words: &[Word], person: &[[Word; 4]]) -> f32x8<S> {
    let mut sums = [i32x8::splat(simd, 0); 4];
    for (word, own) in words.iter().zip(person) {
        let word = i16x16::load_array_ref(simd, &word.0);
        let codes = [word & 0x000f, word & 0x00f0, word & 0x0f00, (word.cast_unsigned() >> 12).cast_signed()];
        for at in 0..4 {
            sums[at] += codes[at].pairwise_dot_product(i16x16::load_array_ref(simd, &own[at].0));
        }
    }
    let mut total = f32x8::splat(simd, 0.0);
    for at in 0..4 {
        total = sums[at].to_float::<f32x8<S>>().mul_add(PLACES[at].recip(), total);
    }
    total
}

impl Screen {
    pub fn new(items: &Table) -> Self {
        let width = items.width();
        let person_steps = (i32::MAX as usize / 0x0f00 / (2 * width)).min(i16::MAX as usize - 1) as f32;
        let person_error = 0.5 * ((WIDTH * width) as f32).sqrt() / person_steps + ROUNDING;
        let count = items.rows().div_ceil(WIDTH) * width;
        let mut words = in_huge_pages(Vec::with_capacity(count));
        words.resize(count, Word::default());
        let encode_group = |(number, words): (usize, &mut [Word])| {
            let mut group = Group::default();
            for (place, item) in (number * WIDTH..items.rows()).take(WIDTH).enumerate() {
                let [step, error] = encode(&spread(items.row(item)), words, place);
                group.steps[place] = step;
                group.errors[place] = error + person_error * (items.length(item) + error);
            }
            group
        };
        let groups = words.par_chunks_mut(width).enumerate().map(encode_group).collect();
        Self { words, groups, person_steps }
    }

    /// For each item, and some past the last, no less than its product with the first vector of `people`.
    fn bounds(&self, people: &Table) -> Vec<f32> {
        let reach = people.length(0);
        let values = spread(people.row(0));
        let own_step = largest(&values) / self.person_steps;
        let whole = Vec::from_iter(values.iter().map(|value| (value / own_step).round() as i16));
        let middle = MIDDLE * whole.iter().copied().map(i32::from).sum::<i32>() as f32;
        let for_every_item = Vec::from_iter(whole.chunks(2).map(|pair| Word(std::array::from_fn(|at| pair[at % 2]))));
        let (person, _) = for_every_item.as_chunks();
        let mut bounds = vec![Lane::default(); self.groups.len()];
        let groups = self.words.chunks_exact(person.len()).zip(&self.groups).zip(&mut bounds);
        vectorised!(simd => for ((words, group), bounds) in groups {
            let estimates = (whole_products(simd, words, person) - middle) * load(simd, &group.steps) * own_step;
            load(simd, &group.errors).mul_add(reach, estimates).store_array(bounds);
        });
        bounds.into_flattened()
    }

    /// The best `count` eligible items of the one person in `products`, or all of them if there are fewer.
    pub fn top_list(&self, products: &Products, person: &Person, standing: &[Standing], count: usize) -> List {
        let Products { people, bases, items, item_bias } = products;
        let base = bases.first().copied().unwrap_or(0.0);
        let mut bounds = self.bounds(people);
        bounds.truncate(standing.len());
        bounds.iter_mut().zip(*item_bias).for_each(|(bound, bias)| *bound += base + bias);
        person.hide_barred(&mut bounds);
        let is_eligible = |item: usize| standing[item] == Standing::Eligible;
        let score = |item: usize| {
            let offset = item_bias.get(item).map_or(0.0, |bias| base + bias);
            vectorised!(simd => dot(simd, people.row(0), items.row(item))) + offset
        };
        // The likeliest items come first, since the bar that they set spares most of the others.
        let mut best = Best::new(count);
        for (item, _) in top(&bounds, 3 * count, is_eligible) {
            best.offer(item as usize, score(item as usize));
            bounds[item as usize] = f32::NEG_INFINITY;
        }
        best.thin();
        best.for_each_reaching(&bounds, |best, item| {
            if is_eligible(item) {
                best.offer(item, score(item));
            }
        });
        best.into_list()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        compute::random::{gaussians, stream},
        model::Query,
    };

    #[test]
    fn screening_changes_no_list() {
        for seed in 0..30 {
            let random = &mut stream(seed, 0);
            let columns = 1 + 7 * seed as usize;
            let mut items = Table::gaussian(random, 2000, columns, 1.0);
            // One large number drowns the others, and so makes the codes a poor copy.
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
