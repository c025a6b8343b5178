//! A model with its ids, titles and histories: the library's public face.

mod container;
mod embeddings;
mod lists;
mod migration;
mod newcomers;
mod scoring;
mod store;

pub use embeddings::Embeddings;
pub use lists::{Audience, Recommendation, Request};
pub use scoring::Prediction;
pub(crate) use store::is_intact;

use crate::{
    Catalogue, Goal, Ids, ModelKind, Rows, Scale, Settings, Split, Task,
    compute::sparse::Sparse,
    data::{rows::counts, search::Finder},
    model::{Model, Query},
    rank::Person,
    weights::Weights,
};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// A fitted model that speaks the caller's ids.
pub struct Recommender {
    /// The format version that it was made in.
    format: u64,
    header: Header,
    pub(crate) weights: Weights,
    pub(crate) model: Box<dyn Model>,
    /// Empty in a model that was shared without its histories.
    users: Ids,
    items: Catalogue,
    /// The training rows of each item that has any.
    support: Vec<u32>,
    histories: Option<Histories>,
    /// What it was fitted on or loaded from, which no output may replace.
    pub(crate) sources: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    model: String,
    settings: Settings,
    goal: Goal,
    /// Of the training ratings, before any became clicks.
    scale: Scale,
    training_users: usize,
}

/// A row for each user.
struct Histories {
    /// What the model is shown.
    evidence: Sparse,
    /// What the user has also seen: unrated titles, and ratings too low to be clicks.
    also_seen: Sparse,
}

impl Histories {
    fn person(&self, user: Option<u32>, row: usize) -> Person<'_> {
        let query = Query { user, items: self.evidence.indices(row), ratings: self.evidence.values(row) };
        Person { query, also_seen: self.also_seen.indices(row) }
    }
}

impl Recommender {
    pub(crate) fn new(
        kind: &ModelKind,
        settings: Settings,
        weights: Weights,
        model: Box<dyn Model>,
        split: &Split,
    ) -> Self {
        let Split { data, goal, training, .. } = split;
        // A split folder's hidden rows stay hidden, so that lists can be checked against them.
        let known = data.preset().map_or_else(
            || data.rows().clone(),
            |parts| {
                [&parts.valid.shown, &parts.test.shown]
                    .into_iter()
                    .flatten()
                    .fold(parts.train.clone(), |all, rows| all.chain(rows))
            },
        );
        let by_user = |rows: Rows| split.renumber(&rows).by_user([data.users().len(), data.items().ids().len()]);
        let also_seen = by_user(goal.reject(&known).chain(&data.unrated));
        let histories = Some(Histories { evidence: by_user(goal.select(&known.without_times())), also_seen });
        let scale = if goal.task == Task::Rating { training.scale.clone() } else { Scale::of(known.ratings()) };
        let header = Header { model: kind.name.into(), settings, goal: *goal, scale, training_users: training.users };
        let support = counts(training.rows.items(), training.items);
        let format = container::FORMAT_VERSION;
        Self {
            format,
            header,
            weights,
            model,
            users: split.users(),
            items: split.items(),
            support,
            histories,
            sources: data.sources.clone(),
        }
    }

    /// The model's name.
    pub fn model_name(&self) -> &str {
        &self.header.model
    }

    /// Whether it predicts ratings or ranks clicks.
    pub fn task(&self) -> Task {
        self.header.goal.task
    }

    /// Every user of the data, or none if the model came without `histories.safetensors`.
    pub fn users(&self) -> &Ids {
        &self.users
    }

    /// Every item of the data, rated or not.
    pub fn items(&self) -> &Catalogue {
        &self.items
    }

    /// Indices into [`Recommender::items`] of the items with the most training rows, most first.
    pub fn best_known(&self, count: usize) -> Vec<u32> {
        crate::rank::top(&self.popularity(), count, |_| true).into_iter().map(|(item, _)| item).collect()
    }

    fn popularity(&self) -> Vec<f32> {
        self.support.iter().map(|&rows| rows as f32).collect()
    }

    fn finder(&self) -> Finder<'_> {
        Finder::new(&self.items, &self.support)
    }

    /// Without this check, a model that lacks its users would answer for each of them as for a stranger.
    fn require_users(&self) -> Result<()> {
        ensure!(
            !self.users.is_empty(),
            "this run has no histories.safetensors, so it knows no user: restore that file, or use recommend --history"
        );
        Ok(())
    }

    fn histories(&self) -> Result<&Histories> {
        self.histories
            .as_ref()
            .context("this run has no histories.safetensors, so it knows nobody's list: use --history")
    }
}
