//! Every item's most similar items.

use super::{Recommendation, Recommender, Request, lists::BATCH_ENTRIES};
use crate::{
    compute::table::Table,
    data::training::Task,
    eval::rank::{List, Lister, Person, Standing},
    model::{Likeness, Model, Products, Query},
    train::Observer,
};
use anyhow::{Context, Result};
use rayon::prelude::*;

impl Recommender {
    /// Hands `take` each item's id with what [`Recommender::similar`] gives for it, a batch at a time.
    pub fn all_similar<'a>(
        &'a self,
        request: &Request,
        observer: &dyn Observer,
        mut take: impl FnMut(&'a str, Vec<Recommendation<'a>>) -> Result<()>,
    ) -> Result<()> {
        let standing = self.standing(request, &self.finder(), observer)?;
        let items = Vec::from_iter(0..self.model.items() as u32);
        for batch in items.chunks((BATCH_ENTRIES / request.count.max(1)).max(1)) {
            let lists = self.model.ask(observer, |model| self.neighbours(model, batch, &standing, request.count))?;
            for (&item, list) in batch.iter().zip(lists) {
                take(self.items.ids.name(item), self.entries(&list, false))?;
            }
        }
        Ok(())
    }

    /// An item's neighbours are the list of someone who liked it alone, from a model whose scores are similarities.
    pub(super) fn neighbours(
        &self,
        model: &dyn Model,
        items: &[u32],
        standing: &[Standing],
        count: usize,
    ) -> Result<Vec<List>> {
        let liker = |item| Person { query: Query::new(None, std::slice::from_ref(item), &[1.0]), also_seen: &[] };
        let people = Vec::from_iter(items.iter().map(liker));
        let lists = |model: &dyn Model| {
            Lister { model, task: Task::Ranking, support: &self.support, kept: None }.lists(&people, standing, count)
        };
        match model.likeness() {
            Likeness::Cosines(vectors) => lists(&Cosines::of(vectors)),
            Likeness::Scores(model) => lists(model),
            Likeness::OneByOne => lists(&OneByOne { model, name: self.model_name() }),
        }
    }
}

/// Item vectors of length 1.
struct Cosines(Table);

impl Cosines {
    fn of(mut vectors: Table) -> Self {
        for item in 0..vectors.rows() {
            let length = vectors.length(item).max(f32::MIN_POSITIVE);
            vectors.values_mut(item).iter_mut().for_each(|value| *value /= length);
        }
        Self(vectors)
    }
}

impl Model for Cosines {
    fn items(&self) -> usize {
        self.0.rows()
    }

    fn products(&self, queries: &[Query]) -> Result<Option<Products<'_>>> {
        let mut people = Table::zeros(queries.len(), self.0.columns());
        for (row, query) in queries.iter().enumerate() {
            people.values_mut(row).copy_from_slice(self.0.values(query.items[0] as usize));
        }
        Ok(Some(Products { people, bases: Vec::new(), items: &self.0, item_bias: &[] }))
    }
}

struct OneByOne<'a> {
    model: &'a dyn Model,
    name: &'a str,
}

impl Model for OneByOne<'_> {
    fn items(&self) -> usize {
        self.model.items()
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        let lack = || format!("{} has no notion of similar items: train a factor or neighbour model", self.name);
        scores.par_chunks_mut(self.items()).zip(queries).try_for_each(|(scores, query)| {
            scores.copy_from_slice(&self.model.similarity(query.items[0])?.with_context(lack)?[..scores.len()]);
            Ok(())
        })
    }
}
