//! A binary restricted Boltzmann machine over clicks, after Salakhutdinov et al. 2007, trained by contrastive
//! divergence with one Gibbs step: sample the hidden units, reconstruct the clicks, infer the units again.
//!
//! [`graph`] is the definition. [`fused`] takes the same step from sparse rows, and a test holds them together.

mod fused;
mod graph;

use crate::{
    compute::{
        adam::{Adam, Gradient},
        deal::block_rows,
        random::Random,
        shared::Shared,
    },
    models::parts::{
        network::{self, layers::Weight},
        prelude::*,
    },
};

/// A restricted Boltzmann machine trained by Gibbs sampling.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Rbm {
    /// Hidden units.
    #[schemars(range(min = 1, max = 16_384), extend("takes_memory" = true))]
    pub hidden: usize,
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
    /// `graph` (dense batches, on any device), fused (the same step from sparse rows, on the CPU), or auto.
    #[serde(default)]
    pub engine: Engine,
}

impl Recipe for Rbm {
    const NAME: &str = "rbm";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "a restricted Boltzmann machine trained by Gibbs sampling";
    const USES_GPU: bool = true;
    const PAPERS: &str = "the rating model rating-rbm";
    const SEARCH: &[Dimension] =
        &[("hidden", 20.0, 1000.0), ("learning_rate", 0.0005, 0.03), ("regularization", 0.01, 3.0)];

    fn defaults(size: &Size) -> Self {
        // A hidden unit sums the weights of a user's clicks. With few clicks those must grow larger.
        let sparseness = (30.0 * size.users as f64 / size.rows as f64).max(1.0).powf(0.6);
        let epochs = network::epochs(size, 40.0);
        Self {
            hidden: 200,
            epochs,
            learning_rate: tidy(0.003 * sparseness),
            regularization: 0.2,
            batch_size: network::batch_size(size),
            // Until the weights have grown, the validation figure stays at popularity's, for any number of epochs.
            patience: epochs,
            engine: Engine::Auto,
        }
    }

    fn departure(&self) -> Option<&'static str> {
        Some("its visible units are binary clicks on every item, not softmaxes over the rated items' ratings")
    }

    fn uses_gpu(&self) -> bool {
        self.engine.uses_gpu()
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let data = trainer.data;
        let device = trainer.device;
        let mut random = trainer.random();
        let is_graph = self.engine.is_graph(device);
        let batch = self.batch_size.min(data.users);
        let dense_rows =
            if is_graph { 5 * batch + block_rows([data.users, data.items], batch, device) } else { 2 * batch };
        memory::require_on(
            device,
            data.items as f64 * (7 * self.hidden + dense_rows) as f64,
            "rbm",
            "lower hidden or batch_size",
        )?;
        let log_odds = |item: usize| {
            let clicks = data.by_item().span(item).len() as f32 + 0.5;
            (clicks / (data.users as f32 + 1.0 - clicks)).ln()
        };
        let weights = Weights::default()
            .with("weights", random::gaussian_tensor(&mut random, [data.items, self.hidden], 0.01, device))
            .with("item_bias", tensor::matrix(&(0..data.items).map(log_odds).collect::<Vec<_>>(), [1, data.items]))
            .with("hidden_bias", tensor::zeros([1, self.hidden], device))
            .to(device);
        let machine = Machine::load(&weights)?;
        let adam = Adam::new([
            (&*machine.weights, self.regularization),
            (&machine.item_bias, 0.0),
            (&machine.hidden_bias, 0.0),
        ]);
        let gibbs: Box<dyn Gibbs> = if is_graph {
            Box::new(graph::Graph::new(data, &mut random, device))
        } else {
            Box::new(fused::Fused::new(data, random))
        };
        let mut contrast = Contrast { settings: self, data, weights, machine, gibbs, adam, deadline: trainer.deadline };
        let schedule = Schedule::new(self.epochs, self.patience, NDCG).ceiling(network::loss_ceiling(data));
        trainer.run(&mut contrast, schedule, |weights| self.build(weights, device))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        let machine = Machine::load(&weights.to(device))?;
        let [items, _] = tensor::shape(&machine.weights);
        Ok(Box::new(Fitted { machine: Shared::new(machine), items, device }))
    }
}

#[derive(Clone)]
struct Machine {
    /// Items by hidden units.
    weights: Weight,
    item_bias: Weight,
    hidden_bias: Weight,
}

impl Machine {
    fn load(weights: &Weights) -> Result<Self> {
        let weight = |name: &str| Weight::load(weights, name);
        Ok(Self { weights: weight("weights")?, item_bias: weight("item_bias")?, hidden_bias: weight("hidden_bias")? })
    }

    fn hidden_chances(&self, sums: Tensor) -> Tensor {
        (sums + &*self.hidden_bias).sigmoid()
    }
}

struct Fitted {
    machine: Shared<Machine>,
    items: usize,
    device: Device,
}

impl Model for Fitted {
    fn items(&self) -> usize {
        self.items
    }

    fn device(&self) -> Device {
        self.device
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        score_by_tensor(self, queries, scores)
    }

    fn score_tensor(&self, batch: &QueryBatch) -> Result<Tensor> {
        let machine = self.machine.get();
        let hidden = machine.hidden_chances(batch.clicks.times(&machine.weights));
        let mut logits = tensor::product(&hidden, &machine.weights.tr());
        logits += &*machine.item_bias;
        Ok(logits)
    }

    fn item_vectors(&self) -> Option<Table> {
        Some(Table::from_tensor(&self.machine.get().weights))
    }
}

/// For one batch, the cross-entropy of reconstructing its clicks, and the way down for each of a machine's weights.
struct Slope {
    loss: Tensor,
    weights: Tensor,
    item_bias: Tensor,
    hidden_bias: Tensor,
}

fn column_sums(matrix: &Tensor) -> Tensor {
    matrix.sum_dim_intlist(0, true, Kind::Float)
}

/// What an engine does.
trait Gibbs {
    /// One pass over the users in a random order, `size` at a time. Each slope is of the machine as it then is.
    fn slopes<'a>(&'a mut self, machine: &'a Machine, size: usize) -> Box<dyn Iterator<Item = Slope> + 'a>;
}

struct Contrast<'a> {
    settings: &'a Rbm,
    data: &'a Training,
    weights: Weights,
    machine: Machine,
    gibbs: Box<dyn Gibbs + 'a>,
    adam: Adam,
    deadline: Deadline<'a>,
}

impl Learner for Contrast<'_> {
    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        let Self { settings, data, machine, gibbs, adam, deadline, .. } = self;
        let rate = network::annealed(settings.learning_rate, epoch, settings.epochs);
        let mut loss = tensor::zeros([1, 1], machine.weights.device());
        for slope in gibbs.slopes(machine, settings.batch_size).take_while(|_| !deadline.is_due()) {
            loss += slope.loss;
            adam.step([slope.weights, slope.item_bias, slope.hidden_bias].map(Gradient::from), rate);
        }
        Ok(tensor::scalar(&loss) / data.rows.len() as f64)
    }

    fn weights(&self) -> Weights {
        self.weights.snapshot()
    }
}
