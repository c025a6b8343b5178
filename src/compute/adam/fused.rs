//! Adam's step as one threaded, vectorised pass over the CPU's memory.

use super::{BETA1, BETA2, Gradient, corrected};
use crate::compute::{raw, simd::vectorised, tensor, threads};
use rayon::prelude::*;
use tch::Tensor;

/// Keeps idle moments from decaying into subnormal numbers, which some processors handle slowly.
const FLOOR: f32 = 1e-30;
const CHUNK: usize = 1 << 14;

/// Adam's state for one slice of parameters.
pub struct Moments {
    mean: Vec<f32>,
    square: Vec<f32>,
    steps: i32,
}

#[derive(Clone, Copy)]
struct Step {
    size: f32,
    epsilon: f32,
    keep: f32,
}

impl Step {
    #[inline(always)]
    fn apply(self, values: &mut [f32], gradient: &[f32], mean: &mut [f32], square: &mut [f32]) {
        for (((value, &slope), mean), square) in values.iter_mut().zip(gradient).zip(mean).zip(square) {
            *mean = BETA1 as f32 * *mean + ((1.0 - BETA1) as f32 * slope + FLOOR);
            *square = BETA2 as f32 * *square + ((1.0 - BETA2) as f32 * slope * slope + FLOOR);
            *value = self.keep * *value - self.size * *mean / (square.sqrt() + self.epsilon);
        }
    }
}

impl Moments {
    pub fn new(count: usize) -> Self {
        Self { mean: vec![0.0; count], square: vec![0.0; count], steps: 0 }
    }

    pub fn step(&mut self, values: &mut [f32], gradient: &[f32], rate: f64) {
        self.step_chunks(values, CHUNK, rate, 0.0, |chunk| &gradient[chunk * CHUNK..]);
    }

    pub(super) fn step_matrix(&mut self, parameter: &mut Tensor, gradient: &Gradient, rate: f64, decay: f64) {
        let [height, width] = tensor::shape(parameter);
        let given = gradient.values.contiguous();
        assert!(raw::are_apart(&given, parameter), "a step would overwrite its gradient");
        // SAFETY: the step touches these two alone, and they lie apart.
        let given = unsafe { raw::floats(&given) };
        // SAFETY: as above.
        let values = unsafe { raw::floats_mut(parameter) };
        let zeros = vec![0.0; width];
        let mut slopes = vec![zeros.as_slice(); height];
        for (at, slope) in given.chunks(width).enumerate() {
            slopes[gradient.rows.as_ref().map_or(at, |rows| rows[at] as usize)] = slope;
        }
        if height * width > 1 << 19 {
            threads::rest_libtorch();
        }
        self.step_chunks(values, width, rate, decay, |row| slopes[row]);
    }

    fn step_chunks<'a>(
        &mut self,
        values: &mut [f32],
        chunk: usize,
        rate: f64,
        decay: f64,
        gradient: impl Fn(usize) -> &'a [f32] + Sync,
    ) {
        self.steps += 1;
        let [size, epsilon] = corrected(rate, self.steps).map(|value| value as f32);
        let step = Step { size, epsilon, keep: (1.0 - rate * decay) as f32 };
        (values.par_chunks_mut(chunk), self.mean.par_chunks_mut(chunk), self.square.par_chunks_mut(chunk))
            .into_par_iter()
            .enumerate()
            .with_min_len(CHUNK.div_ceil(chunk))
            .for_each(|(at, (values, mean, square))| {
                let gradient = gradient(at);
                vectorised!(_ => step.apply(values, gradient, mean, square));
            });
    }
}
