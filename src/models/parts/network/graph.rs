//! The networks' definition: dense batches and the whole softmax, under autograd on any device.

use super::{Forward, MASKED, Pass, Step, layers::with_ones};
use crate::{
    compute::{deal::deal, draws::Draws, tensor::total},
    models::parts::prelude::*,
};

/// One step's users, each a row over all the items.
pub struct Batch {
    /// The clicks that survive dropout, scaled as a row of length 1 and up to make good the rest.
    pub shown: Tensor,
    /// 1 where a click is to be predicted.
    pub targets: Tensor,
    /// [`MASKED`] at the clicks that stay out of the softmax.
    pub mask: Tensor,
}

struct DenseStep<'a> {
    batch: &'a Batch,
    noise: &'a mut dyn FnMut([usize; 2]) -> Tensor,
}

impl DenseStep<'_> {
    fn clicks(&self) -> Tensor {
        &self.batch.targets + self.batch.mask.lt(0.0)
    }
}

impl Step for DenseStep<'_> {
    fn noise(&mut self, shape: [usize; 2]) -> Tensor {
        (self.noise)(shape)
    }

    fn click_counts(&self) -> Tensor {
        tensor::row_totals(&self.clicks())
    }

    fn whole_sums(&self, input: &Tensor) -> Tensor {
        self.clicks().mm(input) * self.click_counts().clamp_min(1.0).rsqrt()
    }
}

/// The negative log likelihood of the targets under a softmax over the items, plus the body's penalty.
pub fn loss(weights: &Weights, batch: &Batch, body: &Forward, noise: &mut dyn FnMut([usize; 2]) -> Tensor) -> Tensor {
    let (hidden, penalty) = body(&batch.shown.mm(&weights["input"]), &mut DenseStep { batch, noise });
    let logits = batch.mask.addmm(&with_ones(&hidden), &weights["output"].tr());
    let likelihood = logits.log_softmax(1, Kind::Float).view(-1).dot(&batch.targets.view(-1));
    match penalty {
        Some(penalty) => penalty - likelihood,
        None => -likelihood,
    }
}

pub struct Graph {
    /// Each user's row has length 1.
    clicks: Bags,
    draws: Draws,
}

impl Graph {
    pub fn new(data: &Training, random: &mut random::Random, device: Device) -> Self {
        Self { clicks: super::normalised(&Bags::new(data.by_user(), device)), draws: Draws::new(random, device) }
    }

    /// One pass over the users. Returns the loss for each click that was predicted.
    pub fn pass(&mut self, pass: Pass) -> Result<Tensor> {
        let Pass { weights, regimen, optimiser, rate, body, deadline } = pass;
        let is_shown = self.draws.uniform([self.clicks.values.numel(), 1]).view(-1).ge(regimen.dropout);
        let shown = &self.clicks.values * &is_shown / (1.0 - regimen.dropout);
        let is_masked = if regimen.masks() { is_shown } else { is_shown.zeros_like() };
        let targets = is_masked.logical_not().to_kind(Kind::Float);
        let targets_per_user = total(&targets).clamp_min(1.0) / self.clicks.shape()[0] as f64;

        let mut losses = Vec::new();
        let mut users = 0;
        let batches = deal(&self.clicks, [shown, targets, is_masked * MASKED], regimen.batch_size, &mut self.draws);
        for [shown, targets, mask] in batches {
            users += shown.size()[0];
            let batch = Batch { shown, targets, mask };
            let loss = loss(weights, &batch, body, &mut |shape| self.draws.gaussian(shape));
            optimiser.adam.minimise(&loss, rate)?;
            losses.push(loss.detach());
            if deadline.is_due() {
                break;
            }
        }
        Ok(total(&Tensor::stack(&losses, 0)) / (targets_per_user * users))
    }
}
