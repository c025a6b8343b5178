//! A model with its ids, titles and histories: the library's public face.

mod assessment;
mod container;
mod embeddings;
mod filters;
mod lists;
mod matching;
mod migration;
mod neighbours;
mod newcomers;
mod placed;
mod scoring;
mod store;
mod visitors;

pub use embeddings::Embeddings;
pub use lists::{Audience, Recommendation, Request};
pub use matching::Match;
pub(crate) use placed::Placed;
pub use scoring::Prediction;
pub(crate) use store::is_intact;
pub use visitors::Answer;

use crate::{
    compute::cached::Cached,
    data::{
        catalogue::Catalogue,
        goal::Goal,
        histories::Histories,
        ids::Ids,
        rows::{Rows, counts},
        scale::Scale,
        search::{Finder, TitleIndex},
        split::Split,
        training::Task,
    },
    eval::rank::{Kept, Lister},
    model::{
        settings::Settings,
        weights::{SharedWeights, Weights},
    },
    recipe::Spec,
};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// A fitted model that speaks the caller's ids. Threads may share it.
pub struct Recommender {
    /// The format version that it was made in.
    format: u64,
    header: Header,
    pub(crate) spec: Spec,
    pub(crate) weights: SharedWeights,
    pub(crate) model: Placed,
    /// Empty in a model that was shared without its histories.
    users: Ids,
    items: Catalogue,
    titles: TitleIndex,
    kept: Kept,
    /// The training rows of each item that has any.
    support: Vec<u32>,
    histories: Option<Histories>,
    /// Of the histories' latest event.
    last_day: Cached<Option<f64>>,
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
    /// The catalogue's.
    #[serde(default)]
    subject: Option<String>,
    /// The count that weighs 1, if the data had counts or kinds of event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    typical_amount: Option<f32>,
}

/// What a run knows of its users. Of a split folder that is what the test was shown, so that lists can be checked against it.
fn histories_of(split: &Split) -> Histories {
    let Split { data, goal, .. } = split;
    let (evidence, seen) = match data.preset().map(|parts| parts.for_goal(*goal)) {
        Some(parts) if goal.task == Task::Ranking && !parts.test.wanted(goal.repeats).is_empty() => {
            (parts.before_test().into_iter().cloned().collect(), vec![parts.valid.seen, parts.test.seen])
        }
        Some(parts) => (parts.before_validation().into_iter().cloned().collect(), vec![parts.valid.seen]),
        None => (vec![goal.select(data.rows())], vec![goal.reject(data.rows()), data.unrated.clone()]),
    };
    let [evidence, seen] =
        [evidence, seen].map(|all: Vec<Rows>| Vec::from_iter(all.iter().map(|rows| split.renumber(rows))));
    let shape = [data.users().len(), data.items().ids().len()];
    Histories::new(&Vec::from_iter(&evidence), &Vec::from_iter(&seen), shape, None)
}

impl Recommender {
    pub(crate) fn new(spec: Spec, weights: Weights, model: Placed, split: &Split) -> Self {
        let Split { data, goal, training, .. } = split;
        let histories = Some(histories_of(split));
        let scale = if goal.task == Task::Rating { training.scale.clone() } else { data.scale() };
        let subject = data.items().subject.clone();
        let header = Header {
            model: spec.kind.name.into(),
            settings: spec.settings.clone(),
            goal: *goal,
            scale,
            training_users: training.users,
            subject,
            typical_amount: training.rows.amounts().map(|_| training.rows.units().typical_amount),
        };
        let support = counts(training.rows.items(), training.items);
        let format = container::FORMAT_VERSION;
        Self {
            format,
            header,
            spec,
            weights: SharedWeights::new(weights),
            model,
            users: split.users(),
            items: split.items(),
            titles: TitleIndex::default(),
            kept: Kept::default(),
            support,
            histories,
            last_day: Cached::default(),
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

    pub(crate) fn scale(&self) -> &Scale {
        &self.header.scale
    }

    /// Every item of the data, rated or not.
    pub fn items(&self) -> &Catalogue {
        &self.items
    }

    /// Indices into [`Recommender::items`] of the items with the most training rows, most first.
    pub fn best_known(&self, count: usize) -> Vec<u32> {
        crate::eval::rank::top(&self.lister().popularity(), count, |_| true).into_iter().map(|(item, _)| item).collect()
    }

    /// The same for the items whose id is `text`, or whose title has all of its words or nearly is it.
    pub fn search(&self, text: &str, count: usize) -> Vec<u32> {
        self.finder().search(text, count)
    }

    fn lister(&self) -> Lister<'_> {
        Lister { model: &*self.model, task: self.task(), support: &self.support, kept: Some(&self.kept) }
    }

    fn finder(&self) -> Finder<'_> {
        Finder::new(&self.items, &self.support, &self.titles)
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
