//! The fused engine's inner loop: eight ratings at a time, their errors and both sides' gradients.

use crate::compute::{simd::*, sparse::Sparse};
use std::{hint::black_box, ops::Range};

/// A lane of an item's row beside its gradient, so that one cache line brings both.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Slot {
    pub value: Lane,
    pub gradient: Lane,
}

/// What a pass over some users reads.
pub struct Pass<'a> {
    pub ratings: &'a Sparse,
    pub users: &'a [Lane],
    pub offset: f32,
    pub per_unit: f32,
    /// 1 for a user's learned terms, and 0 for the constant and the padding.
    pub learned: &'a [Lane],
    pub regularization: f32,
}

/// Adds the penalty's gradient, clears the constant's, and returns the penalty.
#[inline(always)]
pub fn penalise<S: Simd>(
    simd: S,
    values: &[Lane],
    gradient: &mut [Lane],
    learned: &[Lane],
    regularization: f32,
) -> f32x8<S> {
    let mut squares = f32x8::splat(simd, 0.0);
    for ((value, slope), mask) in values.iter().zip(gradient).zip(learned) {
        let value = load(simd, value) * load(simd, mask);
        load(simd, slope).mul_add(load(simd, mask), value * (2.0 * regularization)).store_array(slope);
        squares = value.mul_add(value, squares);
    }
    squares * regularization
}

/// A span in eights. Reading on into the next user's ratings avoids a scalar tail; only the very last need `spare`.
#[inline(always)]
fn eights<'a, T: Copy + Default>(values: &'a [T], span: &Range<usize>, spare: &'a mut Vec<T>) -> &'a [[T; WIDTH]] {
    let length = span.len().next_multiple_of(WIDTH);
    values.get(span.start..span.start + length).unwrap_or_else(|| padded(&values[span.clone()], spare)).as_chunks().0
}

#[cold]
fn padded<'a, T: Copy + Default>(values: &[T], spare: &'a mut Vec<T>) -> &'a [T] {
    values.clone_into(spare);
    spare.resize(values.len().next_multiple_of(WIDTH), T::default());
    spare
}

/// One user's ratings. Lanes past `count` are not theirs.
struct Rated<'a> {
    items: &'a [[u32; WIDTH]],
    ratings: &'a [Lane],
    count: usize,
}

impl Pass<'_> {
    /// Returns the users' share of the objective, and of the offset's gradient.
    #[inline(always)]
    pub fn run<S: Simd>(
        &self,
        simd: S,
        width: usize,
        users: Range<usize>,
        user_gradient: &mut [Lane],
        slots: &mut [Slot],
    ) -> [f64; 2] {
        let (_, items, ratings) = self.ratings.parts();
        let mut spare_items = Vec::new();
        let mut spare_ratings = Vec::new();
        let mut objective = 0.0;
        let mut offset_gradient = f32x8::splat(simd, 0.0);
        for (user, gradient) in users.zip(user_gradient.chunks_exact_mut(width)) {
            let vector = &self.users[user * width..][..width];
            let span = self.ratings.span(user);
            let rated = Rated {
                items: eights(items, &span, &mut spare_items),
                ratings: eights(ratings, &span, &mut spare_ratings),
                count: span.len(),
            };
            let [losses, signs] = if let [only] = *vector {
                // Local copies stay in registers, whatever is written to the slots.
                let mut sum = [[0.0; WIDTH]];
                let totals = self.visit(simd, rated, &[only], &mut sum, slots);
                gradient.copy_from_slice(&sum);
                totals
            } else {
                gradient.fill([0.0; WIDTH]);
                self.visit(simd, rated, vector, gradient, slots)
            };
            let penalty = penalise(simd, vector, gradient, self.learned, self.regularization);
            objective += f64::from((losses + penalty).reduce_sum());
            offset_gradient += signs;
        }
        [objective, offset_gradient.reduce_sum().into()]
    }

    /// Adds to the gradients of one user and their items. Returns the sums of the errors' sizes and of their signs.
    #[inline(always)]
    fn visit<S: Simd>(
        &self,
        simd: S,
        rated: Rated,
        vector: &[Lane],
        gradient: &mut [Lane],
        slots: &mut [Slot],
    ) -> [f32x8<S>; 2] {
        let Self { offset, per_unit, .. } = *self;
        let zero = f32x8::splat(simd, 0.0);
        let mut remaining = f32x8::from_fn(simd, |lane| lane as f32).mul_add(-1.0, rated.count as i32 as f32);
        let mut losses = zero;
        let mut sign_sums = zero;
        for (items, ratings) in rated.items.iter().zip(rated.ratings) {
            let starts = items.map(|item| item as usize * vector.len());
            // Adding to -0 changes nothing, so the first lane compiles to a plain product.
            let mut products = [f32x8::splat(simd, -0.0); WIDTH];
            for (at, lane) in vector.iter().enumerate() {
                for (product, start) in products.iter_mut().zip(starts) {
                    *product = load(simd, &slots[start + at].value).mul_add(load(simd, lane), *product);
                }
            }
            let [a, b, c, d, e, f, g, h] = products;
            let dots = totals([a, b, c, d]).combine(totals([e, f, g, h]));
            let errors = remaining.simd_gt(zero).select(dots + load(simd, ratings).mul_add(-per_unit, offset), zero);
            let sign = errors.simd_eq(zero).select(zero, f32x8::splat(simd, 1.0).copysign(errors));
            remaining -= WIDTH as f32;
            losses += errors.abs();
            sign_sums += sign;
            let mut signs = [0.0; WIDTH];
            sign.store_array(&mut signs);
            // A broadcast from memory is free, and one from a register costs shuffles.
            let signs = black_box(&signs);
            for (at, (lane, total)) in vector.iter().zip(gradient.iter_mut()).enumerate() {
                let lane = load(simd, lane);
                // Two sums halve the chain of dependent additions.
                let mut sums = [f32x8::splat(simd, -0.0); 2];
                for (place, (start, &sign)) in starts.into_iter().zip(signs).enumerate() {
                    let slot = &mut slots[start + at];
                    sums[place % 2] = load(simd, &slot.value).mul_add(sign, sums[place % 2]);
                    lane.mul_add(sign, load(simd, &slot.gradient)).store_array(&mut slot.gradient);
                }
                (sums[0] + sums[1] + load(simd, total)).store_array(total);
            }
        }
        [losses, sign_sums]
    }
}
