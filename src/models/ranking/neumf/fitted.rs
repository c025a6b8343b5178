//! A fitted network, which finds a new person's vector by gradient steps.

use super::*;
use crate::{
    compute::shared::Shared,
    models::parts::{
        network::layers::Weight,
        projection::{KnownUsers, clicks_of},
    },
};
use std::ops::Range;

const FOLD_IN_STEPS: usize = 20;
const FOLD_IN_CLICKS: usize = 32;
const FOLD_IN_RATE: f64 = 0.05;

pub struct Fitted {
    settings: NeuMf,
    network: Shared<Neural>,
    known: KnownUsers,
    /// The vector from which a new person's starts.
    average_user: Shared<Weight>,
    items: usize,
    device: Device,
}

impl Fitted {
    pub fn load(settings: NeuMf, weights: &Weights, device: Device) -> Result<Self> {
        let average_user = Shared::new(weights.population("user_vectors")?.mean.to(device).into());
        let network = Neural::load(&weights.clone().with("user_vectors", weights.users("user_vectors")?).to(device))?;
        let known = KnownUsers::new(&network.users, Vec::new());
        let [items, _] = tensor::shape(&network.items);
        Ok(Self { settings, network: Shared::new(network), known, average_user, items, device })
    }

    /// Everyone draws the same random numbers, so a batch gives what single queries do.
    fn sampler(&self, batch: &QueryBatch, people: Range<usize>) -> Box<dyn Sampler> {
        let mut random = random::stream(0, 0);
        let negatives = self.settings.negatives;
        if self.settings.engine.is_graph(self.device) {
            return Box::new(graph::Graph::new(&batch.clicks.rows(people), negatives, &mut random));
        }
        let sorted = clicks_of(&batch.queries[people], self.items).transpose().transpose();
        Box::new(fused::Fused::new(sorted, [&[], &[]], negatives, random))
    }

    fn fold_in(&self, network: &Neural, batch: &QueryBatch) -> Result<Tensor> {
        let floats = FOLD_IN_CLICKS * (self.settings.negatives + 1) * tensor::shape(&network.items)[1];
        let at_once = if self.device.is_cuda() { (memory::piece(self.device, 1 << 24) / floats).max(1) } else { 128 };
        let start = self.average_user.get();
        let mut found = Vec::new();
        for first in (0..batch.queries.len()).step_by(at_once) {
            let people = first..batch.queries.len().min(first + at_once);
            let vectors = start.repeat([people.len() as i64, 1]).set_requires_grad(true);
            let mut sampler = self.sampler(batch, people);
            let mut adam = Adam::new([(&vectors, 0.0)]);
            for step in 1..=FOLD_IN_STEPS {
                let loss = network.loss(&vectors, &sampler.for_each_user(FOLD_IN_CLICKS));
                adam.minimise(&loss, network::annealed(FOLD_IN_RATE, step, FOLD_IN_STEPS))?;
            }
            found.push(vectors.detach());
        }
        Ok(Tensor::cat(&found, 0))
    }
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
        let network = self.network.get();
        let vectors = self.known.vectors(batch, || self.fold_in(&network, batch))?;
        let items = network.items.unsqueeze(0);
        let people = (if self.device.is_cuda() { memory::piece(self.device, 1 << 25) } else { 1 << 20 }
            / (self.items * DENSE[0]))
            .max(1) as i64;
        let scores = Tensor::empty([batch.queries.len() as i64, self.items as i64], (Kind::Float, self.device));
        for (vectors, mut scores) in vectors.split(people, 0).iter().zip(scores.split(people, 0)) {
            scores.copy_(&network.logits(vectors, &items));
        }
        Ok(scores)
    }

    fn item_vectors(&self) -> Option<Table> {
        let network = self.network.get();
        Some(Table::from_tensor(&network.items.narrow(1, 0, network.users.size()[1])))
    }

    fn user_vectors(&self) -> Option<Table> {
        Some(Table::from_tensor(&self.network.get().users))
    }

    /// Sampling noise in the fitted vector would drown one item's effect.
    fn contributions(&self, _: Query, _: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        Ok(None)
    }
}
