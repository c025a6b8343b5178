//! Stacked generalisation (Wolpert 1992) for lists: other ranking models propose candidates, and a small
//! network re-ranks them from those models' scores, the item's popularity and its closest ties to the history.
//!
//! The network learns only from users whom the members did not see. The training users are cut into
//! folds, the members are fitted without each fold in turn, and that fold's users show some of their clicks.

use candidates::{Proposer, Ties};
mod candidates;

use super::members::Members;
use crate::models::ranking::{ease::Ease, ials::Ials};
use crate::recipe::{Plan, Registry};
use crate::{
    compute::{adam::Adam, random::Random},
    data::{protocol::hide_a_fifth, rows::counts},
    model::settings::Settings,
    models::{
        parts::{
            network::{
                self,
                layers::{linear, with_linear},
            },
            prelude::*,
        },
        ranking::item_knn,
    },
};

/// Neighbours of each item from which its ties to a history are read.
const NEIGHBOURS: usize = 100;
/// Each item's own terms see few examples, so they decay faster than the shared weights.
const ITEM_DECAY: f64 = 1.0;
const LISTS_IN_A_STEP: i64 = 32;

/// A small network that re-ranks other models' candidates (the most accurate).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Stack {
    /// Groups of users, each held out once to teach the re-ranker.
    #[schemars(range(min = 2, max = 100))]
    pub folds: usize,
    /// Items re-ranked for each person.
    #[schemars(range(min = 1, max = 5000))]
    pub candidates: usize,
    /// About how many lists the re-ranker learns from.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub examples: usize,
    /// Width of hidden layers.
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
    #[serde(flatten)]
    members: Members,
}

impl Recipe for Stack {
    const NAME: &str = "stack";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "a small network that re-ranks other models' candidates (the most accurate)";
    const SEARCH: &[Dimension] =
        &[("learning_rate", 0.001, 0.02), ("regularization", 0.01, 1.0), ("hidden", 16.0, 128.0)];

    fn defaults(size: &Size) -> Self {
        // Each fold fits every member again, so large data gets fewer to save time.
        let folds = if size.users > 50_000 { 3 } else { 6 };
        let examples = (4 * size.users).clamp(2000, 16_000);
        Self {
            folds,
            candidates: 200,
            examples,
            hidden: 48,
            epochs: 4,
            learning_rate: 0.005,
            regularization: 0.05,
            members: Members::new(&[Ease::NAME, Ials::NAME]),
        }
    }

    fn resolve(size: &Size, overrides: &Settings, device: Device, registry: &Registry) -> Result<Self> {
        Members::resolve(size, overrides, device, registry, |stack: &mut Self| &mut stack.members)
    }

    fn link(&mut self, registry: &Registry) -> Result<()> {
        self.members.link(registry)
    }

    fn check_data(&self, data: &Training) -> Result<()> {
        let folds = self.folds;
        ensure!(data.users >= 2 * folds, "stack needs at least two training users for each of its {folds} folds");
        self.members.check_data(data)
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let data = trainer.data;
        let mut random = trainer.random();
        let members = self.fit_members(trainer)?;
        let proposer = self.proposer(&members)?;
        let features = proposer.features();
        let candidates = self.candidates.min(data.items);
        memory::require(
            3.0 * (self.examples * candidates * (features + 2)) as f64,
            "stack",
            "lower examples or candidates",
        )?;
        let examples = self.examples(trainer, &mut random)?;
        let flat = examples.features.flatten(0, 1);
        let scaling = Weights::default()
            .with("feature_mean", flat.mean_dim(0, true, Kind::Float))
            .with("feature_scale", (flat.std_dim(0, false, true) + 1e-3).reciprocal());
        let mut network = Weights::default().with("item_terms", tensor::zeros([data.items, self.hidden], Device::Cpu));
        for (name, shape) in [
            ("first", [features, self.hidden]),
            ("second", [self.hidden, self.hidden / 2 + 1]),
            ("last", [self.hidden / 2 + 1, 1]),
        ] {
            network = with_linear(network, name, shape, &mut random);
        }
        let network = network.trainable(Device::Cpu);
        let adams = network
            .iter()
            .map(|(name, weight)| {
                Adam::new(weight, if name == "item_terms" { ITEM_DECAY } else { self.regularization })
            })
            .collect::<Result<_>>()?;
        let mut descent =
            Descent { settings: self, fixed: members.with_part("scaling", &scaling), network, adams, examples, random };
        trainer.run(&mut descent, Schedule::new(self.epochs, 0, NDCG).ceiling(50.0), |weights| {
            self.build(weights, Device::Cpu)
        })
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(Reranker {
            proposer: self.proposer(weights)?,
            scaling: SharedWeights::new(weights.part("scaling")),
            network: SharedWeights::new(weights.part("network")),
        }))
    }
}

/// Lists of candidates, of shape [lists, candidates] or [lists, candidates, features].
struct Examples {
    items: Tensor,
    features: Tensor,
    /// Each hit's share of its list's weight.
    hits: Tensor,
}

impl Stack {
    /// A re-ranking of these models' candidates. [`Plan::then`] adds its own settings.
    pub fn of(members: impl IntoIterator<Item = Plan>) -> Plan {
        Members::choose(Self::plan(), members.into_iter().collect())
    }

    /// The members, and the counts and neighbours that the features need.
    fn fit_members(&self, trainer: &mut Trainer) -> Result<Weights> {
        let members = self.members.fit(trainer)?;
        let data = trainer.data;
        let clicks: Vec<f32> =
            counts(data.rows.items(), data.items).iter().map(|&count| count as f32 / data.users as f32).collect();
        let neighbours = item_knn::nearest(data, NEIGHBOURS, 5.0, trainer.deadline)?;
        Ok(members
            .with("popularity", Tensor::from_slice(&clicks))
            .with_sparse("neighbours", &neighbours)
            .with_sparse("item_genres", &data.genres))
    }

    fn proposer(&self, weights: &Weights) -> Result<Proposer> {
        let members = self.members.build(weights, Device::Cpu)?;
        let popularity = weights.values("popularity")?;
        let ties =
            Ties { neighbours: weights.sparse("neighbours")?, genres: weights.sparse("item_genres")?, popularity };
        Ok(Proposer { members, candidates: self.candidates.min(ties.popularity.len()), ties })
    }

    fn examples(&self, trainer: &Trainer, random: &mut Random) -> Result<Examples> {
        let data = trainer.data;
        let order = random::permutation(random, trainer.data.users);
        let mut items = Vec::new();
        let mut features = Vec::new();
        let mut hits = Vec::new();
        for fold in order.chunks(data.users.div_ceil(self.folds)) {
            trainer.deadline.check()?;
            let others = data.without_users(fold);
            let proposer = self.proposer(&self.fit_members(&mut Trainer {
                replay: &trainer.log.kept_epochs,
                deadline: trainer.deadline,
                ..Trainer::new(&others, Device::Cpu, trainer.seed)
            })?)?;
            let users: Vec<_> = fold.iter().cycle().take(self.examples.div_ceil(self.folds)).collect();
            for users in users.chunks(256) {
                trainer.deadline.check()?;
                let mut clicks: Vec<Vec<u32>> =
                    users.iter().map(|&&user| data.by_user().indices(user as usize).to_vec()).collect();
                let halves: Vec<_> = clicks.iter_mut().map(|clicks| hide_a_fifth(clicks, random)).collect();
                let ones = vec![1.0; data.items];
                let queries: Vec<_> = halves
                    .iter()
                    .map(|(_, shown)| Query { user: None, items: shown, ratings: &ones[..shown.len()] })
                    .collect();
                let proposal = proposer.propose(&queries, &mut vec![0.0; queries.len() * data.items])?;
                for ((hidden, _), list) in halves.iter().zip(proposal.items.chunks(proposer.candidates)) {
                    // A hit is worth what it adds to its user's NDCG, so people with few clicks count as much.
                    let worth = crate::eval::metrics::dcg(&vec![true; hidden.len().clamp(1, 100)]).recip() as f32;
                    hits.extend(list.iter().map(|item| if hidden.contains(item) { worth } else { 0.0 }));
                }
                items.extend(proposal.items);
                features.extend(proposal.features);
            }
        }
        let candidates = self.candidates.min(data.items) as i64;
        let items = tensor::indices(&items, Device::Cpu).view([-1, candidates]);
        let hits = Tensor::from_slice(&hits).view([-1, candidates]);
        Ok(Examples { features: Tensor::from_slice(&features).view([items.size()[0], candidates, -1]), items, hits })
    }
}

/// The candidates' scores, of the shape of `items`.
fn rescore(network: &Weights, scaling: &Weights, items: &Tensor, features: &Tensor) -> Tensor {
    let inputs = (features.flatten(0, 1) - &scaling["feature_mean"]) * &scaling["feature_scale"];
    let mut first = linear(network, "first", &inputs) + network["item_terms"].index_select(0, &items.view(-1));
    linear(network, "last", &linear(network, "second", &first.relu_()).relu_()).view_as(items)
}

struct Descent<'a> {
    settings: &'a Stack,
    fixed: Weights,
    network: Weights,
    adams: Vec<Adam>,
    examples: Examples,
    random: Random,
}

impl Learner for Descent<'_> {
    /// The loss is the cross-entropy of a softmax over each list.
    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        let Examples { items, features, hits } = &self.examples;
        let scaling = self.fixed.part("scaling");
        let batches = tensor::indices(&random::permutation(&mut self.random, items.size()[0] as usize), Device::Cpu)
            .split(LISTS_IN_A_STEP, 0);
        let mut total = 0.0;
        for (step, lists) in batches.iter().enumerate() {
            let scores =
                rescore(&self.network, &scaling, &items.index_select(0, lists), &features.index_select(0, lists));
            let loss = -tensor::total(&(scores.log_softmax(1, Kind::Float) * hits.index_select(0, lists)));
            loss.f_backward()?;
            total += tensor::scalar(&loss);
            let rate = network::annealed(
                self.settings.learning_rate,
                (epoch - 1) * batches.len() + step + 1,
                self.settings.epochs * batches.len(),
            );
            self.adams.iter_mut().try_for_each(|adam| adam.step_from_autograd(rate))?;
        }
        Ok(total / tensor::scalar(&tensor::total(hits)).max(1e-9))
    }

    fn weights(&self) -> Weights {
        self.fixed.clone().with_part("network", &self.network.snapshot())
    }
}

struct Reranker {
    proposer: Proposer,
    scaling: SharedWeights,
    network: SharedWeights,
}

impl Model for Reranker {
    fn items(&self) -> usize {
        self.proposer.ties.popularity.len()
    }

    /// Candidates score their share of the softmax. Other items follow below 0, in the members' order.
    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        let proposal = self.proposer.propose(queries, scores)?;
        let shape = [queries.len() as i64, self.proposer.candidates as i64];
        let items = tensor::indices(&proposal.items, Device::Cpu).view(shape);
        let features = Tensor::from_slice(&proposal.features).view([shape[0], shape[1], -1]);
        let logits = rescore(&self.network.get(), &self.scaling.get(), &items, &features);
        let chances = tensor::to_vec(&logits.softmax(1, Kind::Float));
        let lists = proposal.items.chunks(self.proposer.candidates).zip(chances.chunks(self.proposer.candidates));
        for (scores, (list, chances)) in scores.chunks_mut(self.items()).zip(lists) {
            let bar = scores[list[list.len() - 1] as usize];
            scores.iter_mut().for_each(|score| *score = (*score - bar).max(-100.0) * 1e-3 - 1e-6);
            list.iter().zip(chances).for_each(|(&item, &chance)| scores[item as usize] = chance);
        }
        Ok(())
    }

    fn item_vectors(&self) -> Option<Table> {
        self.proposer.members.iter().find_map(|member| member.item_vectors())
    }

    fn similarity(&self, item: u32) -> Result<Option<Vec<f32>>> {
        self.proposer.members[0].similarity(item)
    }

    fn contributions(&self, query: Query, targets: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        self.proposer.members[0].contributions(query, targets)
    }
}
