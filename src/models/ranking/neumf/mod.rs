//! Neural matrix factorisation (He et al. 2017). A user's and an item's vectors each have two halves:
//!
//! ```text
//! logit = (first halves multiplied) · h₁ + dense layers(second halves) · h₂ + item bias
//! ```
//!
//! It is trained by logistic loss against sampled negatives. A new person's vector is fitted
//! by the same loss, with the rest of the network fixed.

mod fitted;
mod fused;
mod graph;
mod layers;

use crate::{
    compute::{adam::Adam, random::Random},
    models::parts::{
        self,
        network::{self, layers::with_linear},
        prelude::*,
    },
};
use layers::Neural;

const DENSE: [usize; 2] = [32, 16];

/// User and item vectors through a product and dense layers (NeuMF).
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct NeuMf {
    /// Length of each user's and item's vector.
    #[schemars(range(min = 1, max = 4096), extend("takes_memory" = true))]
    pub factors: usize,
    /// Unclicked items drawn for each click.
    #[schemars(range(min = 1, max = 1000), extend("takes_memory" = true))]
    pub negatives: usize,
    /// Most passes over the data; a full-batch step or a Gibbs sweep is one.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub epochs: usize,
    /// Step size.
    #[schemars(range(min = 1e-12), extend("may_diverge" = true))]
    pub learning_rate: f64,
    /// Strength of the penalty on weights.
    #[schemars(range(min = 0.0, max = 1e12))]
    pub regularization: f64,
    /// Examples in a step.
    #[schemars(range(min = 1, max = 1_000_000), extend("takes_memory" = true))]
    pub batch_size: usize,
    /// Epochs without a better validation figure before stopping; 0 runs them all and keeps the last.
    #[schemars(range(min = 0, max = 10_000_000))]
    pub patience: usize,
    /// Whether the first dense layer has weights of its own and items have no bias, as in the paper.
    #[serde(default)]
    pub paper: bool,
    /// `graph` (negatives drawn in tensors, on any device), fused (drawn in a loop on the CPU), or auto.
    #[serde(default)]
    pub engine: Engine,
}

impl Recipe for NeuMf {
    const NAME: &str = "neumf";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "user and item vectors through a product and dense layers (NeuMF)";
    const USES_GPU: bool = true;
    const SEARCH: &[Dimension] =
        &[("factors", 8.0, 128.0), ("learning_rate", 0.001, 0.03), ("regularization", 0.005, 1.0)];

    fn defaults(size: &Size) -> Self {
        // With a factor for every few items or users, the vectors would learn the clicks by heart.
        let factors = (size.users.min(size.items) / 4).clamp(2, 32);
        let epochs = network::epochs(size, 12.0);
        let batch_size = (size.rows / 100).next_power_of_two().clamp(32, 16384);
        Self {
            factors,
            negatives: 4,
            epochs,
            learning_rate: 0.01,
            regularization: 0.5,
            batch_size,
            patience: 6,
            paper: false,
            engine: Engine::Auto,
        }
    }

    fn departure(&self) -> Option<&'static str> {
        (!self.paper).then_some("each item has a bias, and the first dense layer is folded into the vectors")
    }

    fn uses_gpu(&self) -> bool {
        self.engine.uses_gpu()
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let data = trainer.data;
        let device = trainer.device;
        let mut random = trainer.random();
        parts::require_vectors(data, self.factors + DENSE[0], 7)?;
        memory::require_on(
            device,
            8.0 * (self.batch_size.min(data.rows.len()) * (self.negatives + 1) * (self.factors + DENSE[0])) as f64,
            "a batch",
            "lower batch_size",
        )?;
        let mut weights = Weights::default()
            .with(
                "user_vectors",
                random::gaussian_tensor(&mut random, [data.users, self.factors + DENSE[0]], 0.05, device),
            )
            .with(
                "item_vectors",
                random::gaussian_tensor(
                    &mut random,
                    [data.items, self.factors + DENSE[0] + usize::from(!self.paper)],
                    0.05,
                    device,
                ),
            )
            .with("product", Tensor::ones([1, self.factors as i64], (Kind::Float, device)));
        let joint = self.paper.then_some(("joint", [2 * DENSE[0], DENSE[0]]));
        for (name, shape) in [("dense", DENSE), ("output", [DENSE[1], 1])].into_iter().chain(joint) {
            weights = with_linear(weights, name, shape, &mut random);
        }
        let weights = weights.trainable(device);
        let adam = Adam::new(weights.iter().map(|(_, weight)| (weight, self.regularization)));
        let sampler: Box<dyn Sampler> = if self.engine.is_graph(device) {
            Box::new(graph::Graph::new(&Bags::new(data.by_user(), device), self.negatives, &mut random))
        } else {
            let examples = [data.rows.users(), data.rows.items()];
            Box::new(fused::Fused::new(data.by_item().transpose(), examples, self.negatives, random))
        };
        let network = Neural::load(&weights)?;
        let mut descent = Descent { settings: self, data, weights, network, sampler, adam, deadline: trainer.deadline };
        let schedule = Schedule::new(self.epochs, self.patience, NDCG).every(3).ceiling(20.0);
        trainer.run(&mut descent, schedule, |weights| self.build(weights, device))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(fitted::Fitted::load(*self, weights, device)?))
    }
}

/// What an engine does. It draws rows of items: a click, and then negatives from what that user did not click.
trait Sampler {
    /// Every click once in a random order, `size` at a time: their users, and their rows.
    fn batches(&mut self, size: usize) -> Box<dyn Iterator<Item = [Tensor; 2]> + '_>;

    /// So many rows for each user in turn. A user's draws do not depend on who the others are.
    fn for_each_user(&mut self, clicks: usize) -> Tensor;
}

struct Descent<'a> {
    settings: &'a NeuMf,
    data: &'a Training,
    weights: Weights,
    network: Neural,
    sampler: Box<dyn Sampler + 'a>,
    adam: Adam,
    deadline: Deadline<'a>,
}

impl Learner for Descent<'_> {
    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        let Self { settings, data, network, sampler, adam, deadline, .. } = self;
        let rate = network::annealed(settings.learning_rate, epoch, settings.epochs);
        let mut total = tensor::zeros([1, 1], network.users.device());
        for [users, drawn] in sampler.batches(settings.batch_size).take_while(|_| !deadline.is_due()) {
            let loss = network.loss(&network.users.index_select(0, &users), &drawn);
            adam.minimise(&loss, rate)?;
            total += loss.detach();
        }
        Ok(tensor::scalar(&total) / (data.rows.len() * (settings.negatives + 1)) as f64)
    }

    fn weights(&self) -> Weights {
        self.weights.snapshot()
    }
}
