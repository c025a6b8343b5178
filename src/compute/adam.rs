//! Adam (Kingma and Ba 2015): one fused pass on the CPU, libtorch's own elsewhere.

use super::{raw, simd::vectorised, tensor};
use anyhow::Result;
use rayon::prelude::*;
use tch::{COptimizer, Tensor};

const BETA1: f64 = 0.9;
const BETA2: f64 = 0.999;
const EPSILON: f64 = 1e-8;
/// Keeps idle moments from decaying into subnormal numbers, which some processors handle slowly.
const FLOOR: f32 = 1e-30;
const CHUNK: usize = 1 << 14;

/// libtorch's Adam over `parameters`, with decoupled weight decay.
pub fn libtorch_adam<'a>(
    parameters: impl IntoIterator<Item = &'a Tensor>,
    rate: f64,
    decay: f64,
) -> Result<COptimizer> {
    let mut adam = match decay {
        0.0 => COptimizer::adam(rate, BETA1, BETA2, 0.0, EPSILON, false)?,
        _ => COptimizer::adamw(rate, BETA1, BETA2, decay, EPSILON, false)?,
    };
    for parameter in parameters {
        adam.add_parameters(parameter, 0)?;
    }
    Ok(adam)
}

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

    fn step_chunks<'a>(
        &mut self,
        values: &mut [f32],
        chunk: usize,
        rate: f64,
        decay: f64,
        gradient: impl Fn(usize) -> &'a [f32] + Sync,
    ) {
        self.steps += 1;
        let root = (1.0 - BETA2.powi(self.steps)).sqrt();
        let size = rate * root / (1.0 - BETA1.powi(self.steps));
        let step = Step { size: size as f32, epsilon: (EPSILON * root) as f32, keep: (1.0 - rate * decay) as f32 };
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

enum Backend {
    Fused(Moments),
    Libtorch(COptimizer),
}

/// Adam for one matrix on any device.
pub struct Adam {
    parameter: Tensor,
    backend: Backend,
    decay: f64,
}

impl Adam {
    /// `parameter` must be a leaf that requires a gradient.
    pub fn new(parameter: &Tensor, decay: f64) -> Result<Self> {
        Self::with_backend(parameter, decay, parameter.device().is_cuda())
    }

    fn with_backend(parameter: &Tensor, decay: f64, use_libtorch: bool) -> Result<Self> {
        let backend = if use_libtorch {
            // Gives the parameter a gradient buffer to write into.
            (tensor::total(parameter) * 0.0).backward();
            Backend::Libtorch(libtorch_adam([parameter], 0.0, decay)?)
        } else {
            Backend::Fused(Moments::new(parameter.numel()))
        };
        Ok(Self { parameter: parameter.shallow_clone(), backend, decay })
    }

    /// Steps along the gradient that autograd left, and clears it.
    pub fn step_from_autograd(&mut self, rate: f64) -> Result<()> {
        self.step(&self.parameter.grad(), None, rate)?;
        self.parameter.zero_grad();
        Ok(())
    }

    /// With `rows`, `gradient` holds those rows alone, and all others have a gradient of zero.
    pub fn step(&mut self, gradient: &Tensor, rows: Option<&[u32]>, rate: f64) -> Result<()> {
        match &mut self.backend {
            Backend::Libtorch(adam) => {
                let mut whole = self.parameter.grad();
                match rows {
                    Some(rows) => {
                        drop(whole.zero_().index_copy_(0, &tensor::indices(rows, gradient.device()), gradient))
                    }
                    None => whole.copy_(gradient),
                }
                adam.set_learning_rate(rate)?;
                adam.step()?;
            }
            Backend::Fused(moments) => {
                let [height, width] = tensor::shape(&self.parameter);
                let gradient = gradient.contiguous();
                assert!(raw::are_apart(&gradient, &self.parameter), "a step would overwrite its gradient");
                // SAFETY: the step touches these two alone, and they lie apart.
                let given = unsafe { raw::floats(&gradient) };
                // SAFETY: as above.
                let values = unsafe { raw::floats_mut(&mut self.parameter) };
                let zeros = vec![0.0; width];
                let mut slopes = vec![zeros.as_slice(); height];
                for (at, slope) in given.chunks(width).enumerate() {
                    slopes[rows.map_or(at, |rows| rows[at] as usize)] = slope;
                }
                if height * width > 1 << 19 {
                    super::threads::rest_libtorch();
                }
                moments.step_chunks(values, width, rate, self.decay, |row| slopes[row]);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::random::{gaussian_tensor, stream};
    use tch::Device::Cpu;

    #[test]
    fn the_fused_step_is_libtorchs() {
        let train = |use_libtorch| {
            let random = &mut stream(1, 0);
            let parameter = gaussian_tensor(random, [9, 5], 1.0, Cpu).detach().set_requires_grad(true);
            let mut adam = Adam::with_backend(&parameter, 0.1, use_libtorch).unwrap();
            for _ in 0..10 {
                adam.step(&gaussian_tensor(random, [2, 5], 1.0, Cpu), Some(&[7, 2]), 0.05).unwrap();
                adam.step(&gaussian_tensor(random, [9, 5], 1.0, Cpu), None, 0.01).unwrap();
                adam.parameter.zero_grad();
                parameter.square().sum(None).backward();
                adam.step_from_autograd(0.02).unwrap();
            }
            parameter
        };
        assert!(train(true).allclose(&train(false), 1e-5, 1e-6, false));
    }
}
