//! Small layers under autograd.

use crate::{compute::random::Random, models::parts::prelude::*};

/// Normal weights with the variance of Glorot and Bengio 2010.
pub fn glorot(shape @ [inputs, outputs]: [usize; 2], random: &mut Random) -> Tensor {
    random::gaussian_tensor(random, shape, (2.0 / (inputs + outputs) as f32).sqrt(), Device::Cpu)
}

/// Adds the starting weights of a [`Linear`] layer with so many inputs and outputs.
pub fn with_linear(weights: Weights, name: &str, shape: [usize; 2], random: &mut Random) -> Weights {
    weights
        .with(&format!("{name}.weight"), glorot(shape, random))
        .with(&format!("{name}.bias"), tensor::zeros([1, shape[1]], Device::Cpu))
}

/// A handle on one weight. Cloning shares its numbers.
pub struct Weight(Tensor);

impl Weight {
    pub fn load(weights: &Weights, name: &str) -> Result<Self> {
        Ok(Self(weights.get(name)?.shallow_clone()))
    }
}

impl From<Tensor> for Weight {
    fn from(tensor: Tensor) -> Self {
        Self(tensor)
    }
}

impl Clone for Weight {
    fn clone(&self) -> Self {
        Self(self.0.shallow_clone())
    }
}

impl std::ops::Deref for Weight {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.0
    }
}

#[derive(Clone)]
pub struct Linear {
    pub weight: Weight,
    pub bias: Weight,
}

impl Linear {
    pub fn load(weights: &Weights, name: &str) -> Result<Self> {
        let part = |part: &str| Weight::load(weights, &format!("{name}.{part}"));
        Ok(Self { weight: part("weight")?, bias: part("bias")? })
    }

    /// `layer2`, `layer3` and so on, as far as there are any.
    pub fn load_numbered(weights: &Weights) -> Result<Vec<Self>> {
        let names = (2..).map(|layer| format!("layer{layer}"));
        names.take_while(|name| weights.has(&format!("{name}.weight"))).map(|name| Self::load(weights, &name)).collect()
    }

    pub fn forward(&self, input: &Tensor) -> Tensor {
        self.bias.addmm(input, &self.weight)
    }
}

/// Appends a column of ones, which carries a bias through a product.
pub fn with_ones(matrix: &Tensor) -> Tensor {
    Tensor::cat(&[matrix, &matrix.narrow(1, 0, 1).ones_like()], 1)
}

/// A diagonal Gaussian for each user.
pub struct Gaussian {
    pub mean: Tensor,
    pub log_variance: Tensor,
}

impl Gaussian {
    /// From a linear layer's output, whose first half is the mean.
    pub fn from_halves(layer: Tensor) -> Self {
        // This only guards the exponential, so the gradient passes as if it were not there, which saves five launches.
        drop(layer.detach().chunk(2, 1)[1].clamp_(-20.0, 10.0));
        let halves = layer.chunk(2, 1);
        Self { mean: halves[0].shallow_clone(), log_variance: halves[1].shallow_clone() }
    }

    /// The reparameterisation trick (Kingma and Welling 2014), with standard normal `noise`.
    pub fn sample(&self, noise: impl FnOnce([usize; 2]) -> Tensor) -> Tensor {
        &self.mean + noise(tensor::shape(&self.mean)) * (&self.log_variance * 0.5).exp()
    }

    /// Of each coordinate, without the constant term.
    pub fn log_density(&self, at: &Tensor) -> Tensor {
        (&self.log_variance + (at - &self.mean).square() / self.log_variance.exp()) * -0.5
    }
}
