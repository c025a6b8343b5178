//! Small layers under autograd.

use super::*;

/// Normal weights with the variance of Glorot and Bengio 2010.
pub fn glorot(shape @ [inputs, outputs]: [usize; 2], random: &mut Random) -> Tensor {
    random::gaussian_tensor(random, shape, (2.0 / (inputs + outputs) as f32).sqrt(), Device::Cpu)
}

pub fn with_linear(weights: Weights, name: &str, shape: [usize; 2], random: &mut Random) -> Weights {
    weights
        .with(&format!("{name}.weight"), glorot(shape, random))
        .with(&format!("{name}.bias"), tensor::zeros([1, shape[1]], Device::Cpu))
}

pub fn linear(weights: &Weights, name: &str, input: &Tensor) -> Tensor {
    weights[&format!("{name}.bias")].addmm(input, &weights[&format!("{name}.weight")])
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
    /// From a layer whose first half is the mean.
    pub fn from_halves(layer: &Tensor) -> Self {
        let width = layer.size()[1] / 2;
        Self { mean: layer.narrow(1, 0, width), log_variance: layer.narrow(1, width, width).clamp(-20.0, 10.0) }
    }

    /// The reparameterisation trick (Kingma and Welling 2014).
    pub fn sample(&self, random: &mut Random) -> Tensor {
        let noise = random::gaussian_tensor(random, tensor::shape(&self.mean), 1.0, self.mean.device());
        &self.mean + noise * (&self.log_variance * 0.5).exp()
    }

    /// Of each coordinate, without the constant term.
    pub fn log_density(&self, at: &Tensor) -> Tensor {
        (&self.log_variance + (at - &self.mean).square() / self.log_variance.exp()) * -0.5
    }
}
