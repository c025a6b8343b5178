//! A learner for any objective that libtorch can differentiate.

use super::Learner;
use crate::{
    compute::{adam::libtorch_adam, tensor},
    model::weights::Weights,
};
use anyhow::Result;
use tch::{COptimizer, Device, Tensor};

/// Takes one Adam step on the objective in each epoch.
pub struct Autograd<Objective> {
    variables: Weights,
    adam: COptimizer,
    objective: Objective,
}

impl<Objective: FnMut(&Weights) -> Tensor> Autograd<Objective> {
    /// Starts from a copy of `start` on `device`. Weights that the objective does not use stay as they are.
    pub fn new(start: &Weights, device: Device, learning_rate: f64, objective: Objective) -> Result<Self> {
        let variables = start.snapshot().trainable(device);
        let adam = libtorch_adam(variables.iter().map(|(_, variable)| variable), learning_rate, 0.0)?;
        Ok(Self { variables, adam, objective })
    }
}

impl<Objective: FnMut(&Weights) -> Tensor> Learner for Autograd<Objective> {
    fn launch(&mut self, _: usize) -> Result<Tensor> {
        let loss = (self.objective)(&self.variables);
        self.adam.zero_grad()?;
        loss.f_backward()?;
        self.adam.step()?;
        Ok(loss.detach())
    }

    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        Ok(tensor::scalar(&self.launch(epoch)?))
    }

    fn weights(&self) -> Weights {
        self.variables.snapshot()
    }
}
