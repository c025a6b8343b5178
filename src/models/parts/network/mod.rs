//! What the autoencoders share: a network from a user's clicks to a softmax over the items.
//!
//! ```text
//! clicks → `input` rows summed → a model's own body → `output` rows → multinomial likelihood
//! ```
//!
//! [`graph`] is the definition. [`fused`] has the same gradient from sparse rows, and a test holds them together.

mod batch;
mod fused;
mod graph;
pub mod layers;
mod regimen;
mod scorer;
#[cfg(test)]
mod tests;

pub use batch::compact;
pub use regimen::{Regimen, Target, annealed, batch_size, epochs, loss_ceiling};
pub use scorer::Scorer;

use super::prelude::*;
use crate::compute::{adam::Adam, deal::block_rows};

/// The logit of an item that stays out of a softmax.
const MASKED: f64 = -1e9;

/// A model's own layers, between the two that are as wide as the catalogue.
pub trait Body: Clone + Send + 'static {
    fn load(weights: &Weights) -> Result<Self>;

    /// From the input layer's sums, before any bias, to the last hidden layer of a fitted network.
    fn forward(&self, sums: &Tensor) -> Tensor;
}

/// What a body may ask of a training step.
pub trait Step {
    /// Standard normal draws.
    fn noise(&mut self, shape: [usize; 2]) -> Tensor;
    /// A column with each user's number of clicks.
    fn click_counts(&self) -> Tensor;
    /// The sums that an input layer gives without dropout.
    fn whole_sums(&self, input: &Tensor) -> Tensor;
}

/// A body in training: from the input layer's sums to the last hidden layer and any penalty, summed over the batch.
pub type Forward<'a> = dyn Fn(&Tensor, &mut dyn Step) -> (Tensor, Option<Tensor>) + 'a;

/// Which weights a pass changes.
#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    All,
    /// All but the output layer.
    Encoder,
    /// The output layer.
    Decoder,
}

/// Adam over some of a network's weights, in the order of their names.
pub struct Optimiser {
    update: Update,
    adam: Adam,
}

/// What an engine is given for one pass over the users.
struct Pass<'a> {
    weights: &'a Weights,
    regimen: Regimen,
    optimiser: &'a mut Optimiser,
    rate: f64,
    body: &'a Forward<'a>,
    deadline: Deadline<'a>,
}

enum Form<'a> {
    Graph(graph::Graph),
    Fused(fused::Fused<'a>),
}

/// Each row of clicks scaled to length 1.
fn normalised(clicks: &Bags) -> Bags {
    clicks.with_values(clicks.lengths().rsqrt().index_select(0, &clicks.row_indices()))
}

/// The sizes of a body's layers.
pub struct Shape {
    /// Each linear layer's name, with its inputs and outputs.
    pub layers: Vec<(String, [usize; 2])>,
    /// Any other weights, at their starting values.
    pub others: Weights,
    /// The width that it hands to the output layer.
    pub last: usize,
}

pub struct Network<'a> {
    regimen: Regimen,
    pub weights: Weights,
    form: Form<'a>,
    deadline: Deadline<'a>,
}

impl<'a> Network<'a> {
    pub fn new(regimen: Regimen, trainer: &Trainer<'a>, shape: Shape) -> Result<Self> {
        let data = trainer.data;
        let device = trainer.device;
        let mut random = trainer.random();
        require_memory(&regimen, trainer, &shape)?;
        let mut weights = shape.others.with("input.bias", tensor::zeros([1, regimen.hidden], Device::Cpu));
        for (name, shape) in &shape.layers {
            weights = layers::with_linear(weights, name, *shape, &mut random);
        }
        // The output's last column is its bias, which starts at each item's popularity.
        let clicks: Vec<f32> = (0..data.items).map(|item| (data.by_item().span(item).len() as f32).ln_1p()).collect();
        let output = [layers::glorot([data.items, shape.last], &mut random), tensor::column(&clicks, Device::Cpu)];
        let weights = weights
            .with("input", layers::glorot([data.items, regimen.hidden], &mut random))
            .with("output", Tensor::cat(&output, 1))
            .trainable(device);
        let form = if regimen.engine.is_graph(device) {
            Form::Graph(graph::Graph::new(data, &mut random, device))
        } else {
            Form::Fused(fused::Fused::new(data.by_user(), random))
        };
        Ok(Self { regimen, weights, form, deadline: trainer.deadline })
    }

    /// No weight may have two optimisers.
    pub fn optimiser(&self, update: Update) -> Optimiser {
        let is_updated = |name: &str| update == Update::All || (name == "output") == (update == Update::Decoder);
        let updated = self.weights.iter().filter(|(name, _)| is_updated(name));
        Optimiser { update, adam: Adam::new(updated.map(|(_, weight)| (weight, self.regimen.regularization))) }
    }

    /// One pass over the users. Returns the loss for each click that was predicted, still on the device.
    pub fn pass(&mut self, optimiser: &mut Optimiser, epoch: usize, dropout: f64, body: &Forward) -> Result<Tensor> {
        let regimen = Regimen { dropout, ..self.regimen };
        let rate = regimen.rate(epoch);
        let pass = Pass { weights: &self.weights, regimen, optimiser, rate, body, deadline: self.deadline };
        match &mut self.form {
            Form::Graph(graph) => graph.pass(pass),
            Form::Fused(fused) => fused.pass(pass),
        }
    }
}

fn require_memory(regimen: &Regimen, trainer: &Trainer, shape: &Shape) -> Result<()> {
    let data = trainer.data;
    let batch = regimen.batch_size.min(data.users);
    let dense_rows = if regimen.engine.is_graph(trainer.device) {
        5 * batch + 3 * block_rows([data.users, data.items], batch, trainer.device)
    } else {
        3 * batch
    };
    let wide = data.items as f64 * (7 * (regimen.hidden + shape.last) + dense_rows) as f64;
    let narrow: f64 = shape.layers.iter().map(|(_, [inputs, outputs])| 7.0 * (inputs * outputs) as f64).sum();
    memory::require_on(trainer.device, wide + narrow, "the network", "lower hidden or batch_size")
}

/// A network with one pass an epoch.
pub struct Passes<'a, F> {
    network: Network<'a>,
    optimiser: Optimiser,
    body: F,
}

impl<'a, F: Fn(&Tensor, &mut dyn Step, usize) -> (Tensor, Option<Tensor>)> Passes<'a, F> {
    /// `body` is a [`Forward`] that is also given the epoch.
    pub fn new(network: Network<'a>, body: F) -> Self {
        Self { optimiser: network.optimiser(Update::All), network, body }
    }
}

impl<F: Fn(&Tensor, &mut dyn Step, usize) -> (Tensor, Option<Tensor>)> Learner for Passes<'_, F> {
    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        let Self { network, optimiser, body } = self;
        let dropout = network.regimen.dropout;
        Ok(tensor::scalar(&network.pass(optimiser, epoch, dropout, &|sums, step| body(sums, step, epoch))?))
    }

    fn weights(&self) -> Weights {
        self.network.weights.snapshot()
    }
}
