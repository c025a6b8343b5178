//! A restricted Boltzmann machine over clicks (Salakhutdinov et al. 2007), trained by contrastive
//! divergence with one Gibbs step: sample the hidden units, reconstruct the clicks, infer the units again.

use crate::{
    compute::{adam::Adam, scratch::Scratch, tensor::product},
    models::parts::{network, prelude::*, projection::clicks_of},
};
use rand::RngExt;

/// A restricted Boltzmann machine trained by Gibbs sampling.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Rbm {
    /// Hidden units.
    #[schemars(range(min = 1, max = 16_384))]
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
    #[schemars(range(min = 1, max = 1_000_000))]
    pub batch_size: usize,
    /// Epochs without a better validation figure before stopping; 0 runs them all and keeps the last.
    #[schemars(range(min = 0, max = 10_000_000))]
    pub patience: usize,
}

impl Recipe for Rbm {
    const NAME: &str = "rbm";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "a restricted Boltzmann machine trained by Gibbs sampling";
    const USES_GPU: bool = true;
    const SEARCH: &[Dimension] =
        &[("hidden", 20.0, 1000.0), ("learning_rate", 0.0005, 0.03), ("regularization", 0.01, 3.0)];

    fn defaults(size: &Size) -> Self {
        // A hidden unit sums the weights of a user's clicks. With few clicks those must grow larger, and
        // until they have, the validation figure stays at popularity's.
        let sparseness = (30.0 * size.users as f64 / size.rows as f64).max(1.0).powf(0.6);
        Self {
            hidden: 200,
            epochs: network::epochs(size, 40.0),
            learning_rate: tidy(0.003 * sparseness),
            regularization: 0.2,
            batch_size: network::batch_size(size),
            patience: (10.0 * sparseness) as usize,
        }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let data = trainer.data;
        let device = trainer.device;
        let mut random = trainer.random();
        memory::require(
            data.items as f64 * (7 * self.hidden + 2 * self.batch_size.min(data.users)) as f64,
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
            .trainable(device);
        let adams = [
            Adam::new(&weights["weights"], self.regularization)?,
            Adam::new(&weights["item_bias"], 0.0)?,
            Adam::new(&weights["hidden_bias"], 0.0)?,
        ];
        let mut contrast = Contrast {
            settings: self,
            data,
            machine: Machine(weights.map(Tensor::detach)),
            adams,
            random,
            deadline: trainer.deadline,
            scratch: Default::default(),
        };
        let schedule = Schedule::new(self.epochs, self.patience, NDCG).ceiling(network::loss_ceiling(data));
        trainer.run(&mut contrast, schedule, |weights| self.build(weights, device))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        let [items, _] = tensor::shape(weights.get("weights")?);
        Ok(Box::new(Fitted { weights: SharedWeights::new(weights.map(|weight| weight.to(device))), items }))
    }
}

struct Machine(Weights);

impl Machine {
    fn hidden_chances(&self, sums: Tensor) -> Tensor {
        (sums + &self.0["hidden_bias"]).sigmoid()
    }

    fn click_logits<'a>(&self, scratch: &'a mut Scratch, hidden: &Tensor) -> &'a mut Tensor {
        let logits = scratch.product(hidden, &self.0["weights"].tr());
        *logits += &self.0["item_bias"];
        logits
    }
}

struct Fitted {
    weights: SharedWeights,
    items: usize,
}

impl Model for Fitted {
    fn items(&self) -> usize {
        self.items
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        let machine = Machine(self.weights.get());
        let weights = &machine.0["weights"];
        let clicks = Bags::new(&clicks_of(queries, self.items), weights.device());
        let hidden = machine.hidden_chances(clicks.times(weights));
        tensor::copy_into(machine.click_logits(&mut Scratch::default(), &hidden), scores);
        Ok(())
    }

    fn item_vectors(&self) -> Option<Table> {
        Some(Table::from_tensor(&self.weights.get()["weights"]))
    }
}

struct Contrast<'a> {
    settings: &'a Rbm,
    data: &'a Training,
    machine: Machine,
    adams: [Adam; 3],
    random: random::Random,
    deadline: Deadline<'a>,
    scratch: [Scratch; 2],
}

impl Learner for Contrast<'_> {
    /// The loss is the cross-entropy of reconstructing a click.
    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        let Self { settings, data, machine, adams, random, deadline, scratch: [logits, gradient] } = self;
        let weights = &machine.0["weights"];
        let device = machine.0["weights"].device();
        let rate = network::annealed(settings.learning_rate, epoch, settings.epochs);
        let mut loss = tensor::zeros([1, 1], device);
        let column_sums = |matrix: &Tensor| matrix.sum_dim_intlist(0, true, Kind::Float);
        for users in
            random::permutation(random, data.users).chunks(settings.batch_size).take_while(|_| !deadline.is_due())
        {
            let clicks = data.by_user().select_rows(users);
            let items = data.items;
            let cells = |row: usize| clicks.indices(row).iter().map(move |&item| (row * items + item as usize) as i64);
            let cells: Vec<i64> = (0..users.len()).flat_map(cells).collect();
            let cells = Tensor::from_slice(&cells).to(device);
            let bags = Bags::new(&clicks, device);
            let hidden = machine.hidden_chances(bags.times(weights));
            let uniform: Vec<f32> = (0..hidden.numel()).map(|_| random.random()).collect();
            let sampled =
                hidden.gt_tensor(&tensor::matrix(&uniform, tensor::shape(&hidden)).to(device)).to_kind(Kind::Float);
            let reconstruction = machine.click_logits(logits, &sampled);
            loss -= tensor::total(&reconstruction.view(-1).index_select(0, &cells).log_sigmoid());
            let reconstruction = reconstruction.sigmoid_();
            let hidden_again = machine.hidden_chances(product(&reconstruction, weights));

            let (items, by_item) = network::compact(&clicks);
            let observed = Bags::new(&by_item, device).times(&-&hidden);
            adams[0].step(
                &gradient.product(&reconstruction.tr(), &hidden_again).index_add_(
                    0,
                    &tensor::indices(&items, device),
                    &observed,
                ),
                None,
                rate,
            )?;
            adams[1].step(
                &column_sums(&reconstruction).index_add_(1, &bags.indices, &-bags.values.unsqueeze(0)),
                None,
                rate,
            )?;
            adams[2].step(&column_sums(&(hidden_again - hidden)), None, rate)?;
        }
        Ok(tensor::scalar(&loss) / data.rows.len() as f64)
    }

    fn weights(&self) -> Weights {
        self.machine.0.snapshot()
    }
}
