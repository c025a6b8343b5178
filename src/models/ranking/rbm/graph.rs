//! The definition: contrastive divergence on dense batches, on any device.

use super::*;
use crate::compute::{deal::deal, draws::Draws};

/// `uniform` has a number for each user's hidden units.
pub fn contrast(machine: &Machine, clicks: &Tensor, uniform: &Tensor) -> Slope {
    let hidden = machine.hidden_chances(clicks.mm(&machine.weights));
    let sampled = hidden.gt_tensor(uniform).to_kind(Kind::Float);
    let logits = machine.item_bias.addmm(&sampled, &machine.weights.tr());
    let reconstruction = logits.sigmoid();
    let hidden_again = machine.hidden_chances(reconstruction.mm(&machine.weights));
    Slope {
        loss: -tensor::total(&(logits.log_sigmoid() * clicks)),
        weights: reconstruction.tr().mm(&hidden_again) - clicks.tr().mm(&hidden),
        item_bias: column_sums(&(reconstruction - clicks)),
        hidden_bias: column_sums(&(hidden_again - hidden)),
    }
}

pub struct Graph {
    clicks: Bags,
    draws: Draws,
}

impl Graph {
    pub fn new(data: &Training, random: &mut Random, device: Device) -> Self {
        Self { clicks: Bags::new(data.by_user(), device), draws: Draws::new(random, device) }
    }
}

impl Gibbs for Graph {
    fn slopes<'a>(&'a mut self, machine: &'a Machine, size: usize) -> Box<dyn Iterator<Item = Slope> + 'a> {
        let batches = deal(&self.clicks, [self.clicks.values.shallow_clone()], size, &mut self.draws);
        Box::new(batches.map(|[clicks]| {
            let [users, _] = tensor::shape(&clicks);
            contrast(machine, &clicks, &self.draws.uniform([users, machine.hidden_bias.numel()]))
        }))
    }
}
