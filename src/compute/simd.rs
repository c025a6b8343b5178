//! Vector primitives over the rows of a [`Table`](super::table::Table), for instructions chosen at run time.
//!
//! Everything between [`vectorised!`] and these functions must be `#[inline(always)]`,
//! or it is compiled for the baseline processor.

pub use fearless_simd::{Simd, f32x8, prelude::*};

pub const WIDTH: usize = 8;
pub type Lane = [f32; WIDTH];

/// Evaluates the expression with the best vector instructions of this processor.
macro_rules! vectorised {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
pub(crate) use vectorised;

#[inline(always)]
pub fn load<S: Simd>(simd: S, lane: &Lane) -> f32x8<S> {
    f32x8::load_array_ref(simd, lane)
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, left: &[Lane], right: &[Lane]) -> f32 {
    let mut sum = f32x8::splat(simd, 0.0);
    for (a, b) in left.iter().zip(right) {
        sum = load(simd, a).mul_add(load(simd, b), sum);
    }
    sum.reduce_sum()
}

/// `sum += weight * vector`
#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, sum: &mut [Lane], weight: f32, vector: &[Lane]) {
    for (total, lane) in sum.iter_mut().zip(vector) {
        load(simd, lane).mul_add(weight, load(simd, total)).store_array(total);
    }
}

#[inline(always)]
fn row(table: &[Lane], width: usize, index: u32) -> &[Lane] {
    let start = index as usize * width;
    &table[start..start + width]
}

#[inline(always)]
fn four_rows<'a>(table: &'a [Lane], width: usize, [a, b, c, d]: &[u32; 4]) -> [&'a [Lane]; 4] {
    [row(table, width, *a), row(table, width, *b), row(table, width, *c), row(table, width, *d)]
}

/// The total of each of four vectors. Transposing them reduces them together.
#[inline(always)]
pub fn totals<S: Simd>([a, b, c, d]: [f32x8<S>; 4]) -> fearless_simd::f32x4<S> {
    let a = a.split();
    let b = b.split();
    let c = c.split();
    let d = d.split();
    let a = a.0 + a.1;
    let b = b.0 + b.1;
    let c = c.0 + c.1;
    let d = d.0 + d.1;
    let front = a.unzip_low(b) + a.unzip_high(b);
    let back = c.unzip_low(d) + c.unzip_high(d);
    front.unzip_low(back) + front.unzip_high(back)
}

/// `products[n] = vector · table[indices[n]]`
#[inline(always)]
pub fn dot_rows<S: Simd>(simd: S, vector: &[Lane], table: &[Lane], indices: &[u32], products: &mut [f32]) {
    let width = vector.len();
    let (groups, rest) = indices.as_chunks::<4>();
    let (grouped, remaining) = products[..indices.len()].as_chunks_mut::<4>();
    for (group, out) in groups.iter().zip(grouped) {
        let rows = four_rows(table, width, group);
        let mut sums = [f32x8::splat(simd, 0.0); 4];
        for (at, lane) in vector.iter().enumerate() {
            for (sum, row) in sums.iter_mut().zip(rows) {
                *sum = load(simd, &row[at]).mul_add(load(simd, lane), *sum);
            }
        }
        totals(sums).store_array(out);
    }
    for (&index, out) in rest.iter().zip(remaining) {
        *out = dot(simd, vector, row(table, width, index));
    }
}

/// `sum += Σ weights[n] * table[indices[n]]`
#[inline(always)]
pub fn add_rows<S: Simd>(simd: S, sum: &mut [Lane], table: &[Lane], indices: &[u32], weights: &[f32]) {
    let width = sum.len();
    let (groups, rest) = indices.as_chunks::<4>();
    let (grouped, remaining) = weights[..indices.len()].as_chunks::<4>();
    for (group, &[wa, wb, wc, wd]) in groups.iter().zip(grouped) {
        let [a, b, c, d] = four_rows(table, width, group);
        for (at, total) in sum.iter_mut().enumerate() {
            let part = load(simd, &b[at]).mul_add(wb, load(simd, &a[at]) * wa);
            let part = load(simd, &d[at]).mul_add(wd, load(simd, &c[at]).mul_add(wc, part));
            (part + load(simd, total)).store_array(total);
        }
    }
    for (&index, &weight) in rest.iter().zip(remaining) {
        add_scaled(simd, sum, weight, row(table, width, index));
    }
}

/// `table[indices[n]] += weights[n] * vector`
#[inline(always)]
pub fn add_to_rows<S: Simd>(simd: S, table: &mut [Lane], indices: &[u32], weights: &[f32], vector: &[Lane]) {
    for (&index, &weight) in indices.iter().zip(weights) {
        let start = index as usize * vector.len();
        add_scaled(simd, &mut table[start..start + vector.len()], weight, vector);
    }
}
