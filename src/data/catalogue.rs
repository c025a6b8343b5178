//! Items with their titles, genres, descriptions and vectors.

use super::{ids::Ids, search::name_and_year};
use crate::compute::sparse::Sparse;
use anyhow::Result;
use polars::prelude::*;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, LazyLock};

/// What is known of an item. Any part may be empty.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Details {
    /// The title as it is shown.
    pub title: String,
    /// The genres' names.
    pub genres: Vec<String>,
    /// The anime layout's type, such as `TV` or `Movie`.
    pub kind: String,
    /// The year, from a column of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub year: Option<i32>,
    /// Any longer text about it. Models learn from it, and runs do not save it.
    #[serde(skip)]
    pub description: Arc<str>,
    /// Numbers of the caller's own that describe it, as many as any other item's. Runs do not save them either.
    #[serde(skip)]
    pub vector: Arc<[f32]>,
}

impl Details {
    /// The year at the end of the title, or else in its own column.
    pub fn released(&self) -> Option<i32> {
        name_and_year(&self.title).1.or(self.year)
    }

    /// Whether nothing is known but perhaps the year.
    pub(crate) fn is_blank(&self) -> bool {
        let Self { title, genres, kind, description, vector, .. } = self;
        title.is_empty() && genres.is_empty() && kind.is_empty() && description.is_empty() && vector.is_empty()
    }
}

/// Every known item, rated or not.
#[derive(Clone, Default)]
pub struct Catalogue {
    pub(crate) ids: Ids,
    /// Shorter than `ids` when the last items have no details.
    pub(crate) details: Vec<Details>,
    /// What the data's names say that the items are, such as `anime`, or nothing. A run of format 1 has no record of it.
    pub(crate) subject: Option<String>,
}

impl Catalogue {
    /// The items' ids.
    pub fn ids(&self) -> &Ids {
        &self.ids
    }

    /// The details of the item at an index.
    pub fn details(&self, item: u32) -> &Details {
        static NONE: LazyLock<Details> = LazyLock::new(Details::default);
        self.details.get(item as usize).unwrap_or(&NONE)
    }

    /// The title, or the id if there is none.
    pub fn label(&self, item: u32) -> &str {
        Some(self.details(item).title.as_str()).filter(|title| !title.is_empty()).unwrap_or_else(|| self.ids.name(item))
    }

    /// Whether any item has a genre.
    pub fn has_genres(&self) -> bool {
        self.details.iter().any(|details| !details.genres.is_empty())
    }

    /// What the items are, as far as that is known.
    pub(crate) fn subject(&self) -> Option<&str> {
        let has_anime_types = self.details.iter().any(|details| matches!(details.kind.as_str(), "OVA" | "ONA"));
        if has_anime_types { Some("anime") } else { self.subject.as_deref() }
    }

    /// Takes the subject from a column's or a file's name, unless an earlier one gave it.
    pub(super) fn learn_subject(&mut self, name: &str) {
        if self.subject.as_ref().is_none_or(String::is_empty) {
            self.subject = Some(crate::io::names::subject(name).into());
        }
    }

    /// A frame of `item` (the index) and `type`, to join with ratings.
    pub fn frame(&self) -> Result<DataFrame> {
        let items: Vec<u32> = (0..self.ids.len() as u32).collect();
        let kinds: Vec<&str> = items.iter().map(|&item| self.details(item).kind.as_str()).collect();
        Ok(df!("item" => items, "type" => kinds)?)
    }

    pub(crate) fn select(&self, order: &[u32]) -> Self {
        Self { ids: self.ids.select(order), details: self.details_of(order), subject: self.subject.clone() }
    }

    /// The details of these items, in this order.
    pub(crate) fn details_of(&self, order: &[u32]) -> Vec<Details> {
        let described = if self.details.is_empty() { &[] } else { order };
        described.iter().map(|&item| self.details(item).clone()).collect()
    }

    /// Items by genres, with a 1 for each of an item's genres.
    pub(crate) fn genre_matrix(&self) -> Sparse {
        // Sorted, so that a saved model's columns say nothing of the order of the rows.
        let sorted: std::collections::BTreeSet<_> = self.details.iter().flat_map(|details| &details.genres).collect();
        let names: Ids = sorted.into_iter().collect();
        let row = |item| self.details(item).genres.iter().filter_map(|genre| Some((names.index(genre)?, 1.0)));
        Sparse::from_rows(names.len(), (0..self.ids.len() as u32).map(row))
    }

    pub(crate) fn describe(&mut self, id: &str, details: Details) {
        let item = self.ids.intern(id) as usize;
        self.details.resize_with(self.details.len().max(item + 1), Details::default);
        self.details[item] = details;
    }
}
