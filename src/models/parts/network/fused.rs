//! The graph's gradient for the CPU. The two item-wide layers hold nearly all the weights, so they are
//! differentiated by hand: the input is never made dense, and the softmax covers a weighted sample of the items
//! (Jean et al. 2015). The body runs under autograd.

use super::{
    Forward, MASKED, Pass, Step, Update,
    batch::{Batch, compact},
    layers::with_ones,
};
use crate::{
    compute::{
        adam::Gradient,
        random::Random,
        scratch::Scratch,
        tensor::{product, total},
    },
    models::parts::prelude::*,
};
use std::collections::BTreeMap;
use tch::Device::Cpu;

struct SparseStep<'a> {
    whole: &'a Sparse,
    random: &'a mut Random,
}

impl Step for SparseStep<'_> {
    fn noise(&mut self, shape: [usize; 2]) -> Tensor {
        random::gaussian_tensor(self.random, shape, 1.0, Cpu)
    }

    fn click_counts(&self) -> Tensor {
        tensor::column(&Vec::from_iter((0..self.whole.rows()).map(|user| self.whole.span(user).len() as f32)), Cpu)
    }

    fn whole_sums(&self, input: &Tensor) -> Tensor {
        Bags::new(self.whole, Cpu).times(input)
    }
}

/// A batch's loss, and the gradient of each weight that is updated. They last until the next batch.
pub struct Slope {
    pub loss: f64,
    pub gradients: BTreeMap<String, Gradient>,
}

pub struct Fused<'a> {
    by_user: &'a Sparse,
    random: Random,
    scratch: [Scratch; 4],
}

impl<'a> Fused<'a> {
    pub fn new(by_user: &'a Sparse, random: Random) -> Self {
        Self { by_user, random, scratch: Default::default() }
    }

    /// One pass over the users. Returns the loss for each click that was predicted.
    pub fn pass(&mut self, pass: Pass) -> Result<Tensor> {
        let Pass { weights, regimen, optimiser, rate, body, deadline } = pass;
        let mut loss = 0.0;
        let mut clicks = 0.0;
        for users in random::permutation(&mut self.random, self.by_user.rows()).chunks(regimen.batch_size) {
            let batch = Batch::draw(self.by_user, users, &regimen, &mut self.random);
            let slope = self.differentiate(weights, &batch, body, optimiser.update)?;
            optimiser.adam.step(slope.gradients.into_values(), rate);
            loss += slope.loss;
            clicks += f64::from(batch.targets.parts().2.iter().sum::<f32>());
            if deadline.is_due() {
                break;
            }
        }
        Ok(Tensor::from(loss / clicks.max(1.0)))
    }

    pub fn differentiate(&mut self, weights: &Weights, batch: &Batch, body: &Forward, update: Update) -> Result<Slope> {
        let sums = Bags::new(&batch.shown, Cpu).times(&weights["input"]).set_requires_grad(true);
        let (hidden, penalty) = body(&sums, &mut SparseStep { whole: &batch.whole, random: &mut self.random });
        let penalty = penalty.unwrap_or_else(|| Tensor::from(0.0_f32));
        let (mut slope, hidden_gradient) = self.differentiate_output(&weights["output"], batch, &hidden, update);
        slope.loss += tensor::scalar(&penalty);
        let Some(hidden_gradient) = hidden_gradient else { return Ok(slope) };

        let inner = weights.iter().filter(|(name, _)| !["input", "output"].contains(name));
        let (names, leaves): (Vec<_>, Vec<_>) = inner.chain([("input", &sums)]).unzip();
        let gradients = Tensor::f_run_backward(&[total(&(hidden * hidden_gradient)) + penalty], &leaves, false, false)?;
        slope.gradients.extend(names.into_iter().map(String::from).zip(gradients.into_iter().map(Gradient::from)));
        slope.gradients.entry("input".into()).and_modify(|of_sums| {
            let (items, by_item) = compact(&batch.shown);
            *of_sums = Gradient { values: Bags::new(&by_item, Cpu).times(&of_sums.values), rows: Some(items) };
        });
        Ok(slope)
    }

    /// The negative log likelihood with its gradient at the output layer, and its gradient at the hidden layer.
    fn differentiate_output(
        &mut self,
        output: &Tensor,
        batch: &Batch,
        hidden: &Tensor,
        update: Update,
    ) -> (Slope, Option<Tensor>) {
        let [users, width] = tensor::shape(hidden);
        let [rows, logits, chances, gradient] = &mut self.scratch;
        let candidates = batch.candidates.len();
        let rows = rows.matrix([candidates, width + 1], Cpu);
        let rows = output.detach().index_select_out(rows, 0, &tensor::indices(&batch.candidates, Cpu));
        let mut bias = rows.select(1, width as i64);
        bias -= Tensor::from_slice(&batch.chances).log();
        let hidden = with_ones(&hidden.detach());
        let logits = logits.product(&hidden, &rows.tr());
        drop(logits.view(-1).index_fill_(0, &Tensor::from_slice(&batch.masked_cells), MASKED));
        let chances = logits.internal_softmax_out(chances.matrix([users, candidates], Cpu), 1, false);

        let cells = Tensor::from_slice(&batch.target_cells);
        let weights = Tensor::from_slice(batch.targets.parts().2);
        let log_chances = chances.view(-1).index_select(0, &cells).clamp_min(1e-30).log() - weights.log();
        let mut slope = Slope { loss: -tensor::scalar(&total(&(log_chances * weights))), gradients: BTreeMap::new() };

        // The gradient at the logits is each user's total weight times (chances - weights / that total).
        let counts: Vec<f32> = (0..users).map(|user| batch.targets.values(user).iter().sum()).collect();
        let shares = counts
            .iter()
            .enumerate()
            .flat_map(|(user, total)| batch.targets.values(user).iter().map(move |weight| -weight / total));
        drop(chances.view(-1).index_add_(0, &cells, &Tensor::from_slice(&shares.collect::<Vec<_>>())));
        let counts = tensor::column(&counts, Cpu);
        let hidden_gradient =
            (update != Update::Decoder).then(|| product(&chances, &rows.narrow(1, 0, width as i64)) * &counts);
        if update != Update::Encoder {
            let values = gradient.product(&chances.tr(), &(hidden * counts)).shallow_clone();
            slope.gradients.insert("output".into(), Gradient { values, rows: Some(batch.candidates.clone()) });
        }
        (slope, hidden_gradient)
    }
}
