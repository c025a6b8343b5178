//! What the autoencoders share: a network from a user's clicks to a softmax over the items.
//!
//! ```text
//! clicks → `input` rows summed → a model's own body → `output` rows → multinomial likelihood
//! ```
//!
//! The two item-wide layers hold nearly all the weights, so they are differentiated by hand: the input
//! is never made dense, and the softmax covers a weighted sample of the items (Jean et al. 2015).
//! The body runs under autograd.

mod batch;
pub mod layers;

use super::{prelude::*, projection::clicks_of};
use crate::compute::{
    adam::Adam,
    random::Random,
    scratch::Scratch,
    tensor::{product, total},
};
pub use batch::{Batch, Target, compact};

/// The settings of every network.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Regimen {
    /// Width of hidden layers.
    #[schemars(range(min = 1, max = 16_384))]
    pub hidden: usize,
    /// Most passes over the data; a full-batch step or a Gibbs sweep is one.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub epochs: usize,
    /// Step size.
    #[schemars(range(min = 1e-12), extend("may_diverge" = true))]
    pub learning_rate: f64,
    /// Decoupled weight decay.
    #[schemars(range(min = 0.0, max = 1e12))]
    pub regularization: f64,
    /// Examples in a step.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub batch_size: usize,
    /// Share of a user's clicks hidden while training.
    #[schemars(range(min = 0.0, max = 0.95))]
    pub dropout: f64,
    /// What a network learns to predict: all of a user's clicks, or the dropped ones.
    pub target: Target,
    /// An item's chance of entering a step's softmax, and again for each of its clicks there; 1 is exact.
    #[schemars(range(min = 0.001, max = 1.0))]
    pub sampling: f64,
    /// Epochs without a better validation figure before stopping; 0 runs them all and keeps the last.
    #[schemars(range(min = 0, max = 10_000_000))]
    pub patience: usize,
}

/// Enough users for an efficient step, and enough steps in an epoch.
pub fn batch_size(size: &Size) -> usize {
    (size.users / 16).next_multiple_of(10).clamp(20, 500)
}

/// More users need fewer passes.
pub fn epochs(size: &Size, at_5000_users: f64) -> usize {
    (at_5000_users * (5000.0 / size.users as f64).powf(0.3).min(1.5)).ceil() as usize
}

/// The loss is per click, so a sound one is near the logarithm of the number of items.
pub fn loss_ceiling(data: &Training) -> f64 {
    10.0 * (data.items as f64).ln() + 10.0
}

impl Regimen {
    pub(crate) fn defaults(size: &Size) -> Self {
        let batch_size = batch_size(size);
        let epochs = epochs(size, 60.0);
        Self {
            hidden: 600,
            epochs,
            learning_rate: 0.002,
            regularization: 0.1,
            batch_size,
            dropout: 0.5,
            target: Target::Dropped,
            sampling: 0.05,
            patience: 15,
        }
    }

    pub(crate) fn schedule(&self, data: &Training) -> Schedule {
        Schedule::new(self.epochs, self.patience, NDCG).ceiling(loss_ceiling(data))
    }

    pub(crate) fn rate(&self, epoch: usize) -> f64 {
        annealed(self.learning_rate, epoch, self.epochs)
    }
}

/// A rate that holds for half the epochs, and then falls in a straight line.
pub fn annealed(rate: f64, epoch: usize, epochs: usize) -> f64 {
    rate * (2.0 * (1.0 - (epoch - 1) as f64 / epochs as f64)).min(1.0)
}

/// What a body is given in a training step.
pub struct Step<'a> {
    pub weights: &'a Weights,
    /// The input layer's sums, before any bias.
    pub sums: &'a Tensor,
    pub batch: &'a Batch,
    pub random: &'a mut Random,
}

/// Which weights a pass changes.
#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    All,
    Encoder,
    Decoder,
}

pub struct Network<'a> {
    regimen: Regimen,
    data: &'a Training,
    pub weights: Weights,
    input: Adam,
    output: Adam,
    body: Vec<Adam>,
    random: Random,
    deadline: Deadline<'a>,
    scratch: [Scratch; 4],
}

impl<'a> Network<'a> {
    /// `layers` are the body's, with their inputs and outputs; `last` is the width that it hands on.
    pub fn new(regimen: Regimen, trainer: &Trainer<'a>, layers: &[(String, [usize; 2])], last: usize) -> Result<Self> {
        let data = trainer.data;
        let device = trainer.device;
        let mut random = trainer.random();
        let wide = data.items as f64 * (7 * (regimen.hidden + last) + 3 * regimen.batch_size.min(data.users)) as f64;
        let narrow: f64 = layers.iter().map(|(_, [inputs, outputs])| 7.0 * (inputs * outputs) as f64).sum();
        memory::require(wide + narrow, "the network", "lower hidden or batch_size, or use ials")?;
        let mut body = Weights::default().with("input.bias", tensor::zeros([1, regimen.hidden], device));
        for (name, shape) in layers {
            body = layers::with_linear(body, name, *shape, &mut random);
        }
        let body = body.trainable(device);
        // The output's last column is its bias, which starts at each item's popularity.
        let clicks: Vec<f32> = (0..data.items).map(|item| (data.by_item().span(item).len() as f32).ln_1p()).collect();
        let output =
            Tensor::cat(&[layers::glorot([data.items, last], &mut random), tensor::column(&clicks, Device::Cpu)], 1);
        let ends = Weights::default()
            .with("input", layers::glorot([data.items, regimen.hidden], &mut random))
            .with("output", output)
            .trainable(device);
        let adam = |weight: &Tensor| Adam::new(weight, regimen.regularization);
        let input = adam(&ends["input"])?;
        let output = adam(&ends["output"])?;
        let adams = body.iter().map(|(_, weight)| adam(weight)).collect::<Result<_>>()?;
        let weights = body.iter().chain(ends.iter()).map(|(name, weight)| (name, weight.shallow_clone())).collect();
        Ok(Self {
            regimen,
            data,
            weights,
            input,
            output,
            body: adams,
            random,
            deadline: trainer.deadline,
            scratch: Default::default(),
        })
    }

    /// One pass over the users. `body` gives the last hidden layer and any penalty, summed over the batch.
    /// Returns the loss for each click that was predicted.
    pub fn pass(
        &mut self,
        rate: f64,
        dropout: f64,
        update: Update,
        body: impl Fn(Step) -> (Tensor, Option<Tensor>),
    ) -> Result<f64> {
        let device = self.weights["input"].device();
        let mut loss = tensor::zeros([1, 1], device);
        let mut clicks = 0.0;
        for users in random::permutation(&mut self.random, self.data.users).chunks(self.regimen.batch_size) {
            let batch = Batch::draw(self.data.by_user(), users, &Regimen { dropout, ..self.regimen }, &mut self.random);
            let sums = Bags::new(&batch.shown, device).times(&self.weights["input"]).set_requires_grad(true);
            let (hidden, penalty) =
                body(Step { weights: &self.weights, sums: &sums, batch: &batch, random: &mut self.random });
            let penalty = penalty.unwrap_or_else(|| Tensor::zeros([], (Kind::Float, device)));
            let (likelihood_loss, hidden_gradient) = self.output_step(&batch, &hidden, rate, update)?;
            loss += likelihood_loss + penalty.detach();
            clicks += f64::from(batch.targets.parts().2.iter().sum::<f32>());
            if let Some(hidden_gradient) = hidden_gradient {
                (total(&(hidden * hidden_gradient)) + penalty).f_backward()?;
                let (items, by_item) = compact(&batch.shown);
                self.input.step(&Bags::new(&by_item, device).times(&sums.grad()), Some(&items), rate)?;
                self.body.iter_mut().try_for_each(|adam| adam.step_from_autograd(rate))?;
            }
            if self.deadline.is_due() {
                break;
            }
        }
        Ok(tensor::scalar(&loss) / clicks.max(1.0))
    }

    /// Steps the output layer. Returns the negative log likelihood, and its gradient at the hidden layer.
    fn output_step(
        &mut self,
        batch: &Batch,
        hidden: &Tensor,
        rate: f64,
        update: Update,
    ) -> Result<(Tensor, Option<Tensor>)> {
        let device = hidden.device();
        let [users, width] = tensor::shape(hidden);
        let [rows, logits, chances, gradient] = &mut self.scratch;
        let candidates = batch.candidates.len();
        let rows = self.weights["output"].detach().index_select_out(
            rows.matrix([candidates, width + 1], device),
            0,
            &tensor::indices(&batch.candidates, device),
        );
        let mut bias = rows.select(1, width as i64);
        bias -= Tensor::from_slice(&batch.chances).to(device).log();
        let hidden = layers::with_ones(&hidden.detach());
        let logits = logits.product(&hidden, &rows.tr());
        drop(logits.view(-1).index_fill_(0, &Tensor::from_slice(&batch.masked_cells).to(device), -1e9));
        let chances = logits.internal_softmax_out(chances.matrix([users, candidates], device), 1, false);

        // The gradient at the logits is each user's total weight times (chances - weights / that total).
        let cells = Tensor::from_slice(&batch.target_cells).to(device);
        let weights = Tensor::from_slice(batch.targets.parts().2).to(device);
        let log_chances = chances.view(-1).index_select(0, &cells).clamp_min(1e-30).log() - weights.log();
        let loss = -total(&(log_chances * weights));
        let counts: Vec<f32> = (0..users).map(|user| batch.targets.values(user).iter().sum()).collect();
        let shares = counts
            .iter()
            .enumerate()
            .flat_map(|(user, total)| batch.targets.values(user).iter().map(move |weight| -weight / total));
        drop(chances.view(-1).index_add_(0, &cells, &Tensor::from_slice(&shares.collect::<Vec<_>>()).to(device)));
        let counts = tensor::column(&counts, device);
        let hidden_gradient =
            (update != Update::Decoder).then(|| product(&chances, &rows.narrow(1, 0, width as i64)) * &counts);
        if update != Update::Encoder {
            self.output.step(gradient.product(&chances.tr(), &(hidden * counts)), Some(&batch.candidates), rate)?;
        }
        Ok((loss, hidden_gradient))
    }
}

/// A network with one pass an epoch.
pub struct Passes<'a, Body> {
    pub network: Network<'a>,
    /// Also given the epoch.
    pub body: Body,
}

impl<Body: Fn(Step, usize) -> (Tensor, Option<Tensor>)> Learner for Passes<'_, Body> {
    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        let regimen = self.network.regimen;
        self.network.pass(regimen.rate(epoch), regimen.dropout, Update::All, |step| (self.body)(step, epoch))
    }

    fn weights(&self) -> Weights {
        self.network.weights.snapshot()
    }
}

/// A fitted network. `body` maps the input layer's sums to the last hidden layer.
pub struct Scorer {
    weights: SharedWeights,
    items: usize,
    body: fn(&Weights, &Tensor) -> Tensor,
}

impl Scorer {
    pub fn load(weights: &Weights, device: Device, body: fn(&Weights, &Tensor) -> Tensor) -> Result<Box<dyn Model>> {
        weights.get("input")?;
        let [items, _] = tensor::shape(weights.get("output")?);
        let weights = SharedWeights::new(weights.map(|weight| weight.detach().to(device)));
        Ok(Box::new(Self { weights, items, body }))
    }
}

impl Model for Scorer {
    fn items(&self) -> usize {
        self.items
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        let weights = self.weights.get();
        let input = &weights["input"];
        let sums = Bags::new(&batch::normalised(&clicks_of(queries, self.items)), input.device()).times(input);
        let hidden = layers::with_ones(&(self.body)(&weights, &sums));
        tensor::product_into(&hidden, &weights["output"].tr(), scores);
        Ok(())
    }

    fn item_vectors(&self) -> Option<Table> {
        Some(Table::from_tensor(&self.weights.get()["output"].slice(1, 0, -1, 1)))
    }
}
