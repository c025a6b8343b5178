//! What a fitted model can do. Read this first, and then [`Recipe`](crate::Recipe), which makes one.
//!
//! A model never prints, opens a file, ranks, or sees an outside id.

pub mod batch;
pub mod query;
pub mod settings;
pub mod weights;

pub use batch::QueryBatch;
pub use query::Query;

use crate::compute::{table::Table, tally::Tally, tensor};
use anyhow::{Context, Result};
use rayon::prelude::*;
use tch::{Device, Tensor};

/// Predicted ratings, unclipped.
pub struct Predictions {
    /// The estimate that minimises squared error, or a model's only estimate.
    pub mean: Vec<f32>,
    /// The 10th, 50th and 90th percentiles, from a model that predicts a distribution.
    pub percentiles: Option<Vec<[f32; 3]>>,
}

/// Scores as `base + item bias + person's vector · item's vector`. An empty list of terms stands for zeros.
pub struct Products<'a> {
    /// A vector for each query.
    pub people: Table,
    /// A number for each query.
    pub bases: Vec<f32>,
    /// A vector for each item, the same whoever is asked about.
    pub items: &'a Table,
    /// A number for each item.
    pub item_bias: &'a [f32],
}

impl Products<'_> {
    /// Writes a row of scores for each person, for as many items as there is room for.
    pub fn write(&self, scores: &mut [f32]) {
        self.items.products_with(&self.people, scores);
        let items = scores.len() / self.people.rows().max(1);
        scores.par_chunks_mut(items.max(1)).zip(&self.bases).for_each(|(scores, base)| {
            scores.iter_mut().zip(self.item_bias).for_each(|(score, bias)| *score += base + bias);
        });
    }
}

/// A model that gives most items a score of 0.
pub trait SparseScores: Model {
    /// Adds one query's other scores to a tally of [`Model::items`] columns.
    fn add_scores(&self, query: Query, tally: &mut Tally);
}

/// What a model's similarities are.
pub enum Likeness<'a> {
    /// The cosines of these vectors.
    Cosines(Table),
    /// This model's scores for someone who liked one item alone.
    Scores(&'a dyn Model),
    /// Something else.
    OneByOne,
}

/// A fitted model. Threads share it, so one made of tensors keeps them in [`weights::SharedWeights`].
pub trait Model: Send + Sync {
    /// How many items it scores: those of the training set, or the whole catalogue.
    fn items(&self) -> usize;

    /// Writes a row of [`Model::items`] scores for each query. Higher is better.
    /// A model defines this, [`Model::products`] or [`Model::sparse`].
    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        if let Some(model) = self.sparse() {
            let rows = scores.par_chunks_mut(self.items()).zip(queries);
            rows.for_each_init(
                || Tally::new(self.items()),
                |tally, (scores, &query)| {
                    model.add_scores(query, tally);
                    tally.drain_into(scores);
                },
            );
            return Ok(());
        }
        self.products(queries)?.context("the model defines no scores")?.write(scores);
        Ok(())
    }

    /// The same scores as products, from a factor model. The ranker can then skip most items.
    fn products(&self, _queries: &[Query]) -> Result<Option<Products<'_>>> {
        Ok(None)
    }

    /// Itself, if it scores few items. A list then costs no more in a large catalogue than in a small one.
    fn sparse(&self) -> Option<&dyn SparseScores> {
        None
    }

    /// Whether the order or the times of [`Query::events`] change its scores. A list with unreadable times is then refused.
    fn heeds_time(&self) -> bool {
        false
    }

    /// Where its scores are made. On a GPU, lists are made there too, from [`Model::score_tensor`].
    fn device(&self) -> Device {
        Device::Cpu
    }

    /// The same scores as a matrix on the batch's device. By default they are made on the host and copied there.
    fn score_tensor(&self, batch: &QueryBatch) -> Result<Tensor> {
        uploaded_scores(self, batch)
    }

    /// `None` from a ranking model. An index past the training set's is an unseen id.
    fn predict(&self, _users: &[u32], _items: &[u32]) -> Option<Predictions> {
        None
    }

    /// Whether it has learned from the times of ratings, and so wants [`Model::predict_at`].
    fn reads_times(&self) -> bool {
        false
    }

    /// The same on a given day for each pair, as [`Rows::days`](crate::Rows::days) counts them. NaN is an unknown day.
    fn predict_at(&self, users: &[u32], items: &[u32], _days: &[f64]) -> Option<Predictions> {
        self.predict(users, items)
    }

    /// The same means on its device, from a model that can. It is then validated there.
    fn predict_tensor(&self, _users: &Tensor, _items: &Tensor) -> Option<Tensor> {
        None
    }

    /// A vector for each item, for `similar` and `export`.
    fn item_vectors(&self) -> Option<Table> {
        None
    }

    /// A vector for each training user, for `export`.
    fn user_vectors(&self) -> Option<Table> {
        None
    }

    /// How alike every item is to `item`, if the model has a notion of that.
    fn similarity(&self, item: u32) -> Result<Option<Vec<f32>>> {
        Ok(self.item_vectors().map(|vectors| vectors.cosines(item as usize)))
    }

    /// How [`Model::similarity`] is best had for many items. A model that has item vectors, and another
    /// similarity than their cosines, must say so here.
    fn likeness(&self) -> Likeness<'_> {
        self.item_vectors().map_or(Likeness::OneByOne, Likeness::Cosines)
    }

    /// For each target, how much each item of the history adds to its score; `None` if that means nothing.
    fn contributions(&self, query: Query, targets: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        leave_one_out(self, query, targets).map(Some)
    }
}

fn scores_of(model: &(impl Model + ?Sized), queries: &[Query]) -> Result<Vec<f32>> {
    let mut scores = vec![0.0; queries.len() * model.items()];
    model.score(queries, &mut scores)?;
    Ok(scores)
}

/// A model's [`Model::score`], copied to the batch's device.
pub fn uploaded_scores(model: &(impl Model + ?Sized), batch: &QueryBatch) -> Result<Tensor> {
    let scores = scores_of(model, batch.queries)?;
    Ok(tensor::matrix(&scores, [batch.queries.len(), model.items()]).to(batch.clicks.device()))
}

/// [`Model::score`] for a model that defines [`Model::score_tensor`].
pub fn score_by_tensor(model: &impl Model, queries: &[Query], scores: &mut [f32]) -> Result<()> {
    tensor::copy_into(&model.score_tensor(&QueryBatch::new(queries, model.items(), model.device()))?, scores);
    Ok(())
}

/// [`Model::predict`] for a model that defines [`Model::predict_tensor`].
pub fn predict_by_tensor(model: &impl Model, users: &[u32], items: &[u32]) -> Option<Predictions> {
    // `indices` reads the highest u32s as negative.
    let [users, items] =
        [users, items].map(|ids| tensor::indices(ids, model.device()).bitwise_and(i64::from(u32::MAX)));
    Some(Predictions { mean: tensor::to_vec(&model.predict_tensor(&users, &items)?), percentiles: None })
}

/// The scores of someone who liked `item` alone.
pub fn scores_from_one(model: &impl Model, item: u32) -> Result<Option<Vec<f32>>> {
    scores_of(model, &[Query::new(None, &[item], &[1.0])]).map(Some)
}

/// How far each target falls, against the average item, when one item leaves the history.
pub fn leave_one_out(model: &(impl Model + ?Sized), query: Query, targets: &[u32]) -> Result<Vec<Vec<f32>>> {
    const BATCH: usize = 64;
    let standing = |scores: &[f32]| -> Vec<f32> {
        let mean = scores.iter().map(|&score| f64::from(score)).sum::<f64>() / scores.len() as f64;
        targets.iter().map(|&target| scores[target as usize] - mean as f32).collect()
    };
    let whole = standing(&scores_of(model, &[Query { user: None, ..query }])?);
    let mut contributions = vec![Vec::new(); targets.len()];
    for first in (0..query.items.len()).step_by(BATCH) {
        let without = |at: usize| Query { user: None, ..query }.keeping(|item| item != query.items[at]);
        let histories: Vec<_> = (first..query.items.len().min(first + BATCH)).map(without).collect();
        let queries: Vec<_> = histories.iter().map(query::Narrowed::query).collect();
        for scores in scores_of(model, &queries)?.chunks(model.items()) {
            for ((row, with), without) in contributions.iter_mut().zip(&whole).zip(standing(scores)) {
                row.push(with - without);
            }
        }
    }
    Ok(contributions)
}
