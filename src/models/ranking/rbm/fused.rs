//! The graph's step for the CPU, where the clicks stay sparse.

use super::*;
use crate::compute::{scratch::Scratch, tensor::product};
use rand::RngExt;
use tch::Device::Cpu;

/// The slope lies in `scratch`, and so lasts until its next use.
pub fn contrast(machine: &Machine, clicks: &Sparse, uniform: &Tensor, scratch: &mut [Scratch; 2]) -> Slope {
    let [logits, gradient] = scratch;
    let bags = Bags::new(clicks, Cpu);
    let hidden = machine.hidden_chances(bags.times(&machine.weights));
    let sampled = hidden.gt_tensor(uniform).to_kind(Kind::Float);
    let logits = logits.product(&sampled, &machine.weights.tr());
    *logits += &*machine.item_bias;
    let loss = -tensor::total(&logits.view(-1).index_select(0, &bags.cells()).log_sigmoid());
    let reconstruction = logits.sigmoid_();
    let hidden_again = machine.hidden_chances(product(&reconstruction, &machine.weights));

    let (items, by_item) = network::compact(clicks);
    let observed = Bags::new(&by_item, Cpu).times(&-&hidden);
    let expected = gradient.product(&reconstruction.tr(), &hidden_again);
    Slope {
        loss,
        weights: expected.index_add_(0, &tensor::indices(&items, Cpu), &observed),
        item_bias: column_sums(&reconstruction).index_add_(1, &bags.indices, &-bags.values.unsqueeze(0)),
        hidden_bias: column_sums(&(hidden_again - hidden)),
    }
}

pub struct Fused<'a> {
    by_user: &'a Sparse,
    random: Random,
    scratch: [Scratch; 2],
}

impl<'a> Fused<'a> {
    pub fn new(data: &'a Training, random: Random) -> Self {
        Self { by_user: data.by_user(), random, scratch: Default::default() }
    }
}

impl Gibbs for Fused<'_> {
    fn slopes<'a>(&'a mut self, machine: &'a Machine, size: usize) -> Box<dyn Iterator<Item = Slope> + 'a> {
        let order = random::permutation(&mut self.random, self.by_user.rows());
        Box::new((0..order.len()).step_by(size).map(move |first| {
            let clicks = self.by_user.select_rows(&order[first..order.len().min(first + size)]);
            let shape = [clicks.rows(), machine.hidden_bias.numel()];
            let uniform: Vec<f32> = (0..shape[0] * shape[1]).map(|_| self.random.random()).collect();
            contrast(machine, &clicks, &tensor::matrix(&uniform, shape), &mut self.scratch)
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::parts::tests::{assert_close, clicks};

    #[test]
    fn the_fused_step_is_the_graphs() {
        let data = clicks(30, 20);
        let random = &mut random::stream(1, 0);
        let shapes = [("weights", [20, 6]), ("item_bias", [1, 20]), ("hidden_bias", [1, 6])];
        let weights = shapes.map(|(name, shape)| (name, random::gaussian_tensor(random, shape, 0.7, Cpu)));
        let machine = Machine::load(&Weights::from_iter(weights)).unwrap();
        let uniform = random::gaussian_tensor(random, [30, 6], 1.5, Cpu).sigmoid();
        let fused = contrast(&machine, data.by_user(), &uniform, &mut Default::default());
        let graph = graph::contrast(&machine, &Bags::new(data.by_user(), Cpu).dense(), &uniform);
        assert_close(&fused.loss, &graph.loss, 1e-5);
        assert_close(&fused.weights, &graph.weights, 1e-5);
        assert_close(&fused.item_bias, &graph.item_bias, 1e-5);
        assert_close(&fused.hidden_bias, &graph.hidden_bias, 1e-5);
    }
}
