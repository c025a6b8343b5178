//! Stacked generalisation (Wolpert 1992) for lists: other ranking models propose candidates, and a small
//! network re-ranks them from those models' scores, the item's popularity and its closest ties to the history.
//!
//! The network learns only from users whom the members did not see. The training users are cut into
//! folds, the members are fitted without each fold in turn, and that fold's users show some of their clicks.
//! Where the split asks what comes next, the members are fitted without the latest events instead, and the network
//! also sees [`timing`]'s features.
//! If a member alone does better on the validation part, that member is the model.

mod candidates;
mod examples;
mod graph;
mod lessons;
mod reranker;
mod timing;
mod trends;

pub use lessons::HoldOut;

use super::members::Members;
use crate::models::ranking::{ease::Ease, ials::Ials, item_knn::ItemKnn, popular::Popular};
use crate::recipe::{Plan, Registry};
use crate::{
    compute::{adam::Adam, draws::Draws},
    data::rows::counts,
    model::settings::Settings,
    models::{
        parts::{
            network::{self, layers::with_linear},
            prelude::*,
        },
        ranking::item_knn,
    },
};
use anyhow::Context;
use candidates::{Proposal, Proposer, Ties};
use examples::Examples;
use reranker::{Reranker, Rescorer};
use std::sync::Arc;
use timing::Timing;

/// Neighbours of each item from which its ties to a history are read.
const NEIGHBOURS: usize = 100;
const MOST_CELLS_TO_CHART: usize = 100_000_000;
/// The weight that names the member which is used in place of the network.
const ALONE: &str = "member_alone";
const LISTS_IN_A_STEP: i64 = 32;

/// A small network that re-ranks other models' candidates (the most accurate).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Stack {
    /// What is held out to teach the re-ranker: users, last (each user's last events) or time (the latest periods).
    /// It follows the split. The last two add features of time, repeats, trends and attributes.
    #[serde(default)]
    pub hold_out: HoldOut,
    /// Groups of users, events or periods, each held out once.
    #[schemars(range(min = 1, max = 100))]
    pub folds: usize,
    /// With `hold_out=time`, the length of a period, as a share of the training data's.
    #[serde(default)]
    #[schemars(range(min = 0.0, max = 0.5))]
    pub period: f64,
    /// Whether it learns to rank a person's own items too, which needs `hold_out` last or time. It follows --repeats.
    #[serde(default)]
    pub repeats: bool,
    /// Items re-ranked for each person.
    #[schemars(range(min = 1, max = 5000), extend("takes_memory" = true))]
    pub candidates: usize,
    /// About how many lists the re-ranker learns from.
    #[schemars(range(min = 1, max = 10_000_000), extend("takes_memory" = true))]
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
    const USES_GPU: bool = true;
    const SEARCH: &[Dimension] =
        &[("learning_rate", 0.001, 0.02), ("regularization", 0.01, 1.0), ("hidden", 16.0, 128.0)];

    fn defaults(size: &Size) -> Self {
        // Each fold fits every member again, so large data gets fewer to save time.
        let folds = if size.users > 50_000 { 3 } else { 6 };
        let examples = (4 * size.users).clamp(2000, 16_000);
        let usual = Self {
            hold_out: HoldOut::Users,
            folds,
            period: 0.1,
            repeats: size.repeats && size.ahead != Ahead::Any,
            candidates: 200,
            examples,
            hidden: 48,
            epochs: 4,
            learning_rate: 0.005,
            regularization: 0.05,
            members: Members::new(&[Ease::NAME, Ials::NAME]),
        };
        match size.ahead {
            Ahead::Any => usual,
            Ahead::NextEvent => {
                let members = Members::new(&[Ease::NAME, ItemKnn::NAME, Ials::NAME]);
                Self { hold_out: HoldOut::Last, folds: 1, examples: 25_000, members, ..usual }
            }
            Ahead::Period => {
                let members = Members::new(&[Ease::NAME, Ials::NAME, Popular::NAME]);
                Self { hold_out: HoldOut::Time, candidates: 300, examples: 8000, members, ..usual }
            }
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
        if self.hold_out == HoldOut::Users {
            ensure!(folds > 1, "bad setting folds=1: holding out users needs at least 2");
            ensure!(data.users >= 2 * folds, "stack needs at least two training users for each of its {folds} folds");
            ensure!(!self.repeats, "repeats=true needs hold_out=last or hold_out=time");
        }
        let has_periods = data.size().days > 0.0 && self.period > 0.0;
        ensure!(self.hold_out != HoldOut::Time || has_periods, "hold_out=time needs times, and a period above 0");
        self.members.check_data(data)
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let data = trainer.data;
        let mut random = trainer.random();
        let members = self.fit_members(trainer, data.size().days)?;
        let device = trainer.device;
        let proposer = Arc::new(self.proposer(&members, device)?);
        let features = proposer.features();
        let candidates = self.candidates.min(data.items);
        memory::require_on(
            device,
            3.0 * (self.examples * candidates * (features + 2)) as f64,
            "stack",
            "lower examples or candidates",
        )?;
        let examples = self.remembered_examples(trainer)?;
        let flat = examples.proposal.features.flatten(0, 1);
        let scaling = Weights::default()
            .with("feature_mean", flat.mean_dim(0, true, Kind::Float))
            .with("feature_scale", (flat.std_dim(0, false, true) + 1e-3).reciprocal());
        let mut network = Weights::default();
        for (name, shape) in [
            ("first", [features, self.hidden]),
            ("second", [self.hidden, self.hidden / 2 + 1]),
            ("last", [self.hidden / 2 + 1, 1]),
        ] {
            network = with_linear(network, name, shape, &mut random);
        }
        let network = network.trainable(device);
        let mut descent = Descent {
            settings: self,
            adam: Adam::new(network.iter().map(|(_, weight)| (weight, self.regularization))),
            rescorer: Rescorer::load(&scaling, &network)?,
            fixed: members.with_part("scaling", &scaling),
            network,
            examples,
            draws: Draws::new(&mut random, device),
        };
        // A validation takes every member's score of every item, and only draws the curve.
        let every = if data.users * data.items > MOST_CELLS_TO_CHART { self.epochs } else { 1 };
        let schedule = Schedule::new(self.epochs, 0, NDCG).every(every).ceiling(50.0);
        let weights = trainer.run(&mut descent, schedule, |weights| Reranker::load(proposer.clone(), weights))?;
        let Some(member) = trainer.choose(&proposer.members, NDCG)? else { return Ok(weights) };
        trainer.validated = None;
        Ok(weights.with_number(ALONE, member as f64))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        if weights.has(ALONE) {
            let member = self.members.build(weights, device)?.into_iter().nth(weights.number(ALONE)? as usize);
            return member.context("the stack lacks the member that it names");
        }
        Reranker::load(Arc::new(self.proposer(weights, device)?), weights)
    }
}

impl Stack {
    /// A re-ranking of these models' candidates. [`Plan::then`] adds its own settings.
    pub fn of(members: impl IntoIterator<Item = Plan>) -> Plan {
        Members::choose(Self::plan(), members.into_iter().collect())
    }

    /// The members, and the counts and neighbours that the features need. The whole training period has so many `days`.
    fn fit_members(&self, trainer: &mut Trainer, days: f64) -> Result<Weights> {
        let mut members = self.members.fit(trainer)?;
        let data = trainer.data;
        if self.hold_out != HoldOut::Users {
            members = members.with_part("timing", &Timing::fit(data, days));
        }
        let clicks: Vec<f32> =
            counts(data.rows.items(), data.items).iter().map(|&count| count as f32 / data.users as f32).collect();
        let neighbours = item_knn::nearest(data, NEIGHBOURS, 5.0, trainer.deadline)?;
        Ok(members
            .with("popularity", Tensor::from_slice(&clicks))
            .with_sparse("neighbours", &neighbours)
            .with_sparse("item_genres", &data.genres))
    }

    fn proposer(&self, weights: &Weights, device: Device) -> Result<Proposer> {
        let members = self.members.build(weights, device)?;
        let popularity = weights.values("popularity")?;
        let ties =
            Ties { neighbours: weights.sparse("neighbours")?, genres: weights.sparse("item_genres")?, popularity };
        let proposer = Proposer::new(members, ties, self.candidates, device);
        if self.hold_out == HoldOut::Users {
            return Ok(proposer);
        }
        let timing = Timing::load(&weights.part("timing"), &proposer.ties.genres, self.hold_out == HoldOut::Last)?;
        Ok(proposer.with_timing(timing, self.repeats))
    }
}

struct Descent<'a> {
    settings: &'a Stack,
    fixed: Weights,
    network: Weights,
    rescorer: Rescorer,
    adam: Adam,
    examples: Examples,
    draws: Draws,
}

impl Learner for Descent<'_> {
    /// The loss is the cross-entropy of a softmax over each list.
    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        let Examples { proposal: Proposal { items, features }, hits } = &self.examples;
        let batches = self.draws.permutation(items.size()[0] as usize).split(LISTS_IN_A_STEP, 0);
        let steps = self.settings.epochs * batches.len();
        let mut total = tensor::zeros([1, 1], items.device());
        for (step, lists) in ((epoch - 1) * batches.len() + 1..).zip(&batches) {
            let batch = Proposal { items: items.index_select(0, lists), features: features.index_select(0, lists) };
            let log_chances = self.rescorer.logits(&batch).log_softmax(1, Kind::Float);
            let loss = -tensor::total(&(log_chances * hits.index_select(0, lists)));
            self.adam.minimise(&loss, network::annealed(self.settings.learning_rate, step, steps))?;
            total += loss.detach();
        }
        Ok(tensor::scalar(&(total / tensor::total(hits).clamp_min(1e-9))))
    }

    fn weights(&self) -> Weights {
        self.fixed.clone().with_part("network", &self.network.snapshot())
    }
}
