//! Adam in plain operations. All the parameters lie in one vector, so a step costs the same few launches for any number.

use super::{BETA1, BETA2, corrected};
use tch::Tensor;

pub struct Flat {
    values: Tensor,
    mean: Tensor,
    /// Divided by `1 - BETA2`, which saves an operation.
    square: Tensor,
    /// Parts of `values`, each with its weight decay.
    decays: Vec<(Tensor, f64)>,
    steps: i32,
}

fn joined<'a>(tensors: impl Iterator<Item = &'a Tensor>) -> Tensor {
    Tensor::cat(&Vec::from_iter(tensors.map(|tensor| tensor.detach().reshape(-1))), 0)
}

impl Flat {
    /// Moves the parameters' numbers into the vector. Their handles stay good, but not earlier views of them.
    pub fn new(parameters: &mut [(Tensor, f64)]) -> Self {
        let values = joined(parameters.iter().map(|(parameter, _)| parameter));
        let mut decays = Vec::new();
        let mut end = 0;
        for alike in parameters.chunk_by_mut(|first, second| first.1 == second.1) {
            let start = end;
            for (parameter, _) in alike.iter_mut() {
                let length = parameter.numel() as i64;
                parameter.set_data(&values.narrow(0, end, length).view_as(parameter));
                end += length;
            }
            decays.push((values.slice(0, start, end, 1), alike[0].1));
        }
        decays.retain(|(_, decay)| *decay > 0.0);
        Self { mean: values.zeros_like(), square: values.zeros_like(), values, decays, steps: 0 }
    }

    pub fn step(&mut self, gradients: &[Tensor], rate: f64) {
        self.steps += 1;
        let [size, epsilon] = corrected(rate, self.steps);
        let root = (1.0 - BETA2).sqrt();
        let gradient = joined(gradients.iter());
        drop(self.mean.lerp_(&gradient, 1.0 - BETA1));
        self.square *= BETA2;
        drop(self.square.addcmul_(&gradient, &gradient));
        for (values, decay) in &mut self.decays {
            *values *= 1.0 - rate * *decay;
        }
        let mut divisor = self.square.sqrt_out(&gradient);
        divisor += epsilon / root;
        divisor *= -root / size;
        drop(self.values.addcdiv_(&self.mean, &divisor));
    }
}
