//! A model's vectors with their ids.

use super::Recommender;
use crate::compute::table::Table;
use anyhow::{Context, Result};
use polars::prelude::*;

/// Vectors with ids, and for items titles.
pub struct Embeddings<'a> {
    /// One for each vector.
    pub ids: Vec<&'a str>,
    /// One for each item's vector; `None` for users.
    pub titles: Option<Vec<&'a str>>,
    vectors: Table,
}

impl Embeddings<'_> {
    /// The vector of `ids[row]`.
    pub fn vector(&self, row: usize) -> &[f32] {
        self.vectors.values(row)
    }

    /// Columns `item` and `title`, or `user`, and then `f0`, `f1` and so on.
    pub fn frame(&self) -> Result<DataFrame> {
        let mut columns = vec![Column::new(if self.titles.is_some() { "item" } else { "user" }.into(), &self.ids)];
        columns.extend(self.titles.as_ref().map(|titles| Column::new("title".into(), titles)));
        let factor = |at: usize| {
            Column::new(format!("f{at}").into(), Vec::from_iter((0..self.ids.len()).map(|row| self.vector(row)[at])))
        };
        columns.extend((0..self.vectors.columns()).map(factor));
        Ok(DataFrame::new(self.ids.len(), columns)?)
    }
}

impl Recommender {
    /// The vector of each item that had training rows.
    pub fn item_embeddings(&self) -> Result<Embeddings<'_>> {
        let vectors = self.model.item_vectors();
        let vectors =
            vectors.with_context(|| format!("{} has no embeddings: train a factor model", self.model_name()))?;
        let titles = (0..vectors.rows() as u32).map(|item| self.items.details(item).title.as_str()).collect();
        Ok(Embeddings { ids: self.items.ids.names().take(vectors.rows()).collect(), titles: Some(titles), vectors })
    }

    /// The vector of each training user, if the model has them. They are saved with the histories.
    pub fn user_embeddings(&self) -> Option<Embeddings<'_>> {
        let vectors = self.model.user_vectors().filter(|vectors| vectors.rows() > 0)?;
        Some(Embeddings { ids: self.users.names().take(vectors.rows()).collect(), titles: None, vectors })
    }
}
