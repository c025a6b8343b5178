//! Adam (Kingma and Ba 2015) with decoupled weight decay: one fused pass on the CPU, plain operations elsewhere.

mod flat;
mod fused;

pub use fused::Moments;

use super::tensor;
use anyhow::Result;
use flat::Flat;
use tch::{COptimizer, Tensor};

const BETA1: f64 = 0.9;
const BETA2: f64 = 0.999;
const EPSILON: f64 = 1e-8;

/// The step size and epsilon that correct the moments' bias after so many steps.
fn corrected(rate: f64, steps: i32) -> [f64; 2] {
    let root = (1.0 - BETA2.powi(steps)).sqrt();
    [rate * root / (1.0 - BETA1.powi(steps)), EPSILON * root]
}

/// libtorch's Adam over `parameters`.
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

/// The gradient of one matrix.
pub struct Gradient {
    pub values: Tensor,
    /// If given, `values` holds these rows alone, and all others are zero.
    pub rows: Option<Vec<u32>>,
}

impl From<Tensor> for Gradient {
    fn from(values: Tensor) -> Self {
        Self { values, rows: None }
    }
}

impl Gradient {
    /// With every row of `parameter`.
    pub fn whole(&self, parameter: &Tensor) -> Tensor {
        match &self.rows {
            Some(rows) => {
                parameter.zeros_like().index_copy(0, &tensor::indices(rows, parameter.device()), &self.values)
            }
            None => self.values.shallow_clone(),
        }
    }
}

enum State {
    Fused(Vec<Moments>),
    Flat(Flat),
}

/// Adam for some matrices on one device.
pub struct Adam {
    /// Each with its weight decay.
    parameters: Vec<(Tensor, f64)>,
    state: State,
}

impl Adam {
    /// Takes each parameter with its weight decay. Views of them that were made earlier may not follow the steps.
    pub fn new<'a>(parameters: impl IntoIterator<Item = (&'a Tensor, f64)>) -> Self {
        let parameters = Vec::from_iter(parameters.into_iter().map(|(tensor, decay)| (tensor.shallow_clone(), decay)));
        let is_flat = parameters.iter().any(|(parameter, _)| parameter.device().is_cuda());
        Self::with_state(parameters, is_flat)
    }

    fn with_state(mut parameters: Vec<(Tensor, f64)>, is_flat: bool) -> Self {
        let state = if is_flat {
            State::Flat(Flat::new(&mut parameters))
        } else {
            State::Fused(parameters.iter().map(|(parameter, _)| Moments::new(parameter.numel())).collect())
        };
        Self { parameters, state }
    }

    /// Steps down the gradient of `loss`, in which every parameter must have a part.
    pub fn minimise(&mut self, loss: &Tensor, rate: f64) -> Result<()> {
        let parameters = Vec::from_iter(self.parameters.iter().map(|(parameter, _)| parameter));
        let gradients = Tensor::f_run_backward(&[loss], &parameters, false, false)?;
        self.step(gradients.into_iter().map(Gradient::from), rate);
        Ok(())
    }

    /// Takes a gradient for each parameter, in their order.
    pub fn step(&mut self, gradients: impl IntoIterator<Item = Gradient>, rate: f64) {
        let pairs = self.parameters.iter_mut().zip(gradients);
        match &mut self.state {
            State::Flat(flat) => {
                flat.step(&Vec::from_iter(pairs.map(|((parameter, _), gradient)| gradient.whole(parameter))), rate);
            }
            State::Fused(moments) => {
                for (((parameter, decay), gradient), moments) in pairs.zip(moments) {
                    moments.step_matrix(parameter, &gradient, rate, *decay);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::random::{gaussian_tensor, stream};
    use tch::Device::Cpu;

    #[test]
    fn both_forms_take_libtorchs_steps() {
        const DECAYS: [f64; 4] = [0.1, 0.1, 0.0, 2.0];
        for is_flat in [false, true] {
            let random = &mut stream(1, 0);
            let mut draw = |rows: usize| gaussian_tensor(random, [rows, 5], 1.0, Cpu);
            let ours = [9, 8, 10, 8].map(|rows| draw(rows).detach().set_requires_grad(true));
            let theirs = ours.each_ref().map(|parameter| parameter.detach().copy().set_requires_grad(true));
            let mut adam = Adam::with_state(ours.iter().map(Tensor::shallow_clone).zip(DECAYS).collect(), is_flat);
            let mut oracles = [0, 1, 2, 3].map(|at| libtorch_adam([&theirs[at]], 0.05, DECAYS[at]).unwrap());
            let mut follow = |loss: Tensor| {
                oracles.iter_mut().for_each(|oracle| oracle.zero_grad().unwrap());
                loss.backward();
                oracles.iter_mut().for_each(|oracle| oracle.step().unwrap());
            };
            let squares = |all: &[Tensor]| all.iter().map(|one| tensor::total(&one.square())).sum::<Tensor>();
            for _ in 0..10 {
                let gradients = DECAYS.map(|_| Gradient { values: draw(2), rows: Some(vec![7, 2]) });
                follow(
                    theirs.iter().zip(&gradients).map(|(one, slope)| tensor::total(&(one * slope.whole(one)))).sum(),
                );
                adam.step(gradients, 0.05);
                follow(squares(&theirs));
                adam.minimise(&squares(&ours), 0.05).unwrap();
            }
            assert!(ours.iter().zip(&theirs).all(|(ours, theirs)| ours.allclose(theirs, 1e-4, 1e-5, false)));
        }
    }
}
