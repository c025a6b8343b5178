//! Neural matrix factorisation (He et al. 2017). A user's and an item's vectors each have two halves:
//!
//! ```text
//! logit = (first halves multiplied) · h₁ + dense layers(second halves) · h₂ + item bias
//! ```
//!
//! It is trained by logistic loss against sampled negatives. A new person's vector is fitted
//! by the same loss, with the rest of the network fixed.

use crate::{
    compute::{adam::Adam, random::Random},
    models::parts::{
        self,
        network::{
            self,
            layers::{linear, with_linear},
        },
        prelude::*,
        projection::vectors_of,
    },
};
use rand::RngExt;

const DENSE: [usize; 2] = [32, 16];
const FOLD_IN_STEPS: usize = 20;
const FOLD_IN_CLICKS: usize = 32;
const FOLD_IN_RATE: f64 = 0.05;
/// Names the vector from which a new person's starts.
const AVERAGE_USER: &str = "average_user";

/// User and item vectors through a product and dense layers (NeuMF).
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct NeuMf {
    /// Length of each user's and item's vector.
    #[schemars(range(min = 1, max = 4096))]
    pub factors: usize,
    /// Unclicked items drawn for each click.
    #[schemars(range(min = 1, max = 1000))]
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
    #[schemars(range(min = 1, max = 1_000_000))]
    pub batch_size: usize,
    /// Epochs without a better validation figure before stopping; 0 runs them all and keeps the last.
    #[schemars(range(min = 0, max = 10_000_000))]
    pub patience: usize,
}

impl Recipe for NeuMf {
    const NAME: &str = "neumf";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "user and item vectors through a product and dense layers (NeuMF)";
    const USES_GPU: bool = true;
    const SEARCH: &[Dimension] =
        &[("factors", 8.0, 128.0), ("learning_rate", 0.001, 0.03), ("regularization", 0.005, 1.0)];

    fn defaults(size: &Size) -> Self {
        let epochs = network::epochs(size, 12.0);
        let batch_size = (size.rows / 100).next_power_of_two().clamp(32, 16384);
        Self { factors: 32, negatives: 4, epochs, learning_rate: 0.01, regularization: 0.1, batch_size, patience: 6 }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let data = trainer.data;
        let device = trainer.device;
        let mut random = trainer.random();
        parts::require_vectors(data, self.factors + DENSE[0], 7)?;
        memory::require(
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
                random::gaussian_tensor(&mut random, [data.items, self.factors + DENSE[0] + 1], 0.05, device),
            )
            .with("product", Tensor::ones([1, self.factors as i64], (Kind::Float, device)));
        for (name, shape) in [("dense", DENSE), ("output", [DENSE[1], 1])] {
            weights = with_linear(weights, name, shape, &mut random);
        }
        let weights = weights.trainable(device);
        let adams = weights.iter().map(|(_, weight)| Adam::new(weight, self.regularization)).collect::<Result<_>>()?;
        let sorted = data.by_item().transpose();
        let network = Neural { settings: *self, weights };
        let mut descent = Descent { data, sorted, network, adams, random, deadline: trainer.deadline };
        let schedule = Schedule::new(self.epochs, self.patience, NDCG).every(3).ceiling(20.0);
        trainer.run(&mut descent, schedule, |weights| self.build(weights, device))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        let [items, _] = tensor::shape(weights.get("item_vectors")?);
        let users = Table::from_tensor(&weights.users("user_vectors")?);
        let weights = weights.clone().with(AVERAGE_USER, weights.population("user_vectors")?.mean);
        let weights = SharedWeights::new(weights.map(|weight| weight.to(device)));
        Ok(Box::new(Fitted { settings: *self, weights, users, items }))
    }
}

struct Neural {
    settings: NeuMf,
    weights: Weights,
}

impl Neural {
    /// From `users` of shape [n, width] and `items` of shape [n or 1, m, width + 1], logits of shape [n, m].
    ///
    /// A dense layer on two joined vectors is the sum of a linear map of each. Those maps are
    /// folded into the vectors, so the first layer is an addition.
    fn logits(&self, users: &Tensor, items: &Tensor) -> Tensor {
        let factors = self.settings.factors as i64;
        let dense = DENSE[0] as i64;
        let users = users.split_with_sizes([factors, dense], 1);
        let items = items.split_with_sizes([factors, dense, 1], 2);
        let products = (&users[0] * &self.weights["product"]).unsqueeze(1);
        let products = if items[0].size()[0] == 1 {
            products.squeeze_dim(1).mm(&items[0].get(0).tr())
        } else {
            (products * &items[0]).sum_dim_intlist(2, false, Kind::Float)
        };
        let first = (users[1].unsqueeze(1) + &items[1]).relu_().view([-1, dense]);
        let deep = linear(&self.weights, "output", &linear(&self.weights, "dense", &first).relu_());
        deep.view_as(&products) + products + items[2].squeeze_dim(2)
    }

    /// Appends a click and its negatives. A draw that hits the user's own clicks is retried only
    /// a few times, so that sampling ends for someone who clicked everything.
    fn draw(&self, click: u32, sorted_clicks: &[u32], items: usize, random: &mut Random, drawn: &mut Vec<u32>) {
        drawn.push(click);
        for _ in 0..self.settings.negatives {
            let mut tries = (0..8).map(|_| random.random_range(0..items as u32));
            drawn.push(tries.find(|item| sorted_clicks.binary_search(item).is_err()).unwrap_or(click));
        }
    }

    /// The summed logistic loss of `drawn`, whose groups are shared equally among `users`.
    fn loss(&self, users: &Tensor, drawn: &[u32]) -> Tensor {
        let table = &self.weights["item_vectors"];
        let group = self.settings.negatives as i64 + 1;
        let items =
            table.index_select(0, &tensor::indices(drawn, table.device())).view([users.size()[0], -1, table.size()[1]]);
        let logits = self.logits(users, &items).view([-1, group]);
        tensor::total(&logits.softplus()) - tensor::total(&logits.select(1, 0))
    }
}

struct Descent<'a> {
    data: &'a Training,
    sorted: Sparse,
    network: Neural,
    adams: Vec<Adam>,
    random: Random,
    deadline: Deadline<'a>,
}

impl Learner for Descent<'_> {
    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        let Self { data, sorted, network, adams, random, deadline } = self;
        let settings = network.settings;
        let table = &network.weights["user_vectors"];
        let rate = network::annealed(settings.learning_rate, epoch, settings.epochs);
        let mut total = tensor::zeros([1, 1], table.device());
        let user_of = data.rows.users();
        let item_of = data.rows.items();
        for rows in
            random::permutation(random, user_of.len()).chunks(settings.batch_size).take_while(|_| !deadline.is_due())
        {
            let users: Vec<u32> = rows.iter().map(|&row| user_of[row as usize]).collect();
            let mut drawn = Vec::new();
            for (&row, &user) in rows.iter().zip(&users) {
                network.draw(item_of[row as usize], sorted.indices(user as usize), data.items, random, &mut drawn);
            }
            let loss = network.loss(&table.index_select(0, &tensor::indices(&users, table.device())), &drawn);
            loss.f_backward()?;
            total += loss.detach();
            adams.iter_mut().try_for_each(|adam| adam.step_from_autograd(rate))?;
        }
        Ok(tensor::scalar(&total) / (user_of.len() * (settings.negatives + 1)) as f64)
    }

    fn weights(&self) -> Weights {
        self.network.weights.snapshot()
    }
}

struct Fitted {
    settings: NeuMf,
    weights: SharedWeights,
    users: Table,
    items: usize,
}

impl Fitted {
    /// Each person's draws come from a generator of their own, so a batch gives what single queries do.
    fn fold_in(&self, network: &Neural, clicks: &Sparse) -> Result<Table> {
        const PEOPLE: usize = 128;
        let sorted = clicks.transpose().transpose();
        let mut found = Vec::new();
        for first in (0..sorted.rows()).step_by(PEOPLE) {
            let people = first..sorted.rows().min(first + PEOPLE);
            let mut randoms = vec![random::stream(0, 0); people.len()];
            let vectors = network.weights[AVERAGE_USER].repeat([people.len() as i64, 1]).set_requires_grad(true);
            let mut adam = Adam::new(&vectors, 0.0)?;
            for step in 1..=FOLD_IN_STEPS {
                let mut drawn = Vec::new();
                for (own, random) in people.clone().map(|person| sorted.indices(person)).zip(&mut randoms) {
                    for _ in 0..FOLD_IN_CLICKS {
                        let click = own.get(random.random_range(0..own.len().max(1))).unwrap_or(&0);
                        network.draw(*click, own, self.items(), random, &mut drawn);
                    }
                }
                network.loss(&vectors, &drawn).f_backward()?;
                adam.step_from_autograd(network::annealed(FOLD_IN_RATE, step, FOLD_IN_STEPS))?;
            }
            found.push(vectors);
        }
        Ok(Table::from_tensor(&Tensor::cat(&found, 0)))
    }
}

impl Model for Fitted {
    fn items(&self) -> usize {
        self.items
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        let network = Neural { settings: self.settings, weights: self.weights.get() };
        let items = network.weights["item_vectors"].unsqueeze(0);
        let vectors = vectors_of(queries, &self.users, self.items(), |clicks| self.fold_in(&network, clicks))?
            .to_tensor()
            .to(items.device());
        let people = (if items.device().is_cuda() { 1 << 22 } else { 1 << 15 } / self.items()).max(1);
        for (vectors, scores) in vectors.split(people as i64, 0).iter().zip(scores.chunks_mut(people * self.items())) {
            tensor::copy_into(&network.logits(vectors, &items), scores);
        }
        Ok(())
    }

    fn item_vectors(&self) -> Option<Table> {
        Some(Table::from_tensor(&self.weights.get()["item_vectors"].slice(1, 0, -1, 1)))
    }

    fn user_vectors(&self) -> Option<Table> {
        Some(self.users.clone())
    }

    /// Sampling noise in the fitted vector would drown one item's effect.
    fn contributions(&self, _: Query, _: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        Ok(None)
    }
}
