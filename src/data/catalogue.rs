//! Items with their titles and genres.

use super::{
    columns::{self, ReadOptions},
    ids::Ids,
    sheet::{Sheet, ShortRows},
    source::Blob,
};
use crate::compute::sparse::Sparse;
use anyhow::{Context, Result, ensure};
use polars::prelude::*;
use serde::{Deserialize, Serialize};

/// What is known of an item. Any part may be empty.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Details {
    /// The title as it is shown.
    pub title: String,
    /// The genres' names.
    pub genres: Vec<String>,
    /// The anime layout's type, such as `TV` or `Movie`.
    pub kind: String,
}

/// Every known item, rated or not.
#[derive(Clone, Default)]
pub struct Catalogue {
    pub(crate) ids: Ids,
    /// Shorter than `ids` when the last items have no details.
    pub(crate) details: Vec<Details>,
}

/// The flag columns of MovieLens 100K's `u.item`, after `unknown`.
const ML_100K_GENRES: &str = "Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir \
    Horror Musical Mystery Romance Sci-Fi Thriller War Western";

impl Catalogue {
    /// The items' ids.
    pub fn ids(&self) -> &Ids {
        &self.ids
    }

    /// The details of the item at an index.
    pub fn details(&self, item: u32) -> &Details {
        static NONE: Details = Details { title: String::new(), genres: Vec::new(), kind: String::new() };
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

    /// A frame of `item` (the index) and `type`, to join with ratings.
    pub fn frame(&self) -> Result<DataFrame> {
        let items: Vec<u32> = (0..self.ids.len() as u32).collect();
        let kinds: Vec<&str> = items.iter().map(|&item| self.details(item).kind.as_str()).collect();
        Ok(df!("item" => items, "type" => kinds)?)
    }

    pub(crate) fn select(&self, order: &[u32]) -> Self {
        let described = if self.details.is_empty() { &[] } else { order };
        Self {
            ids: self.ids.select(order),
            details: described.iter().map(|&item| self.details(item).clone()).collect(),
        }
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

    pub(super) fn read_titles(&mut self, blob: Blob) -> Result<String> {
        let is_ml_100k = blob.name.ends_with("u.item");
        let separator = is_ml_100k.then(|| "|".to_owned());
        self.add_titles(&Sheet::open(blob, &ReadOptions { separator, ..Default::default() })?, is_ml_100k)
    }

    /// Adds a table of titles, and says how many of the items so far it covers.
    pub(super) fn add_titles(&mut self, sheet: &Sheet, is_ml_100k: bool) -> Result<String> {
        let outline = &sheet.outline;
        let by_position = |column: usize| (outline.names.is_none() && column < outline.width).then_some(column);
        let title = outline.find(columns::TITLE).or(by_position(1));
        let genres = outline.find(columns::GENRES).or(by_position(2));
        let item = outline.find(columns::ITEM).or(outline.find("id")).or(by_position(0)).or(title);
        let item = item.filter(|_| title.or(genres).is_some());
        let item =
            item.with_context(|| format!("{} needs an item column, and a title or genres column", sheet.name))?;
        let (rated, mut matched) = (self.ids.len(), 0);
        let mut wanted = [None; 22];
        wanted[..4].copy_from_slice(&[Some(item), title, genres.filter(|_| !is_ml_100k), outline.find("type")]);
        if is_ml_100k && outline.width == 24 {
            (4..22).for_each(|at| wanted[at] = Some(at + 2));
        }
        sheet.rows(wanted, ShortRows::Pad, |[id, title, genres, kind, flags @ ..]| {
            ensure!(!id.is_empty(), "the item is empty");
            let flagged = ML_100K_GENRES
                .split_whitespace()
                .take(if is_ml_100k { flags.len() } else { 0 })
                .zip(flags)
                .filter(|(_, flag)| *flag == "1")
                .map(|(name, _)| name);
            let listed = genres
                .split(['|', ',', ';'])
                .map(str::trim)
                .filter(|genre| !["", "(no genres listed)"].contains(genre));
            let genres = flagged.chain(listed).collect::<Ids>().names().map(str::to_owned).collect();
            matched += usize::from(self.ids.index(id).is_some_and(|item| (item as usize) < rated));
            self.describe(
                id,
                Details { title: html_escape::decode_html_entities(title).into(), genres, kind: kind.into() },
            );
            Ok(())
        })?;
        ensure!(matched > 0, "{} describes none of the rated items: its ids must be those of the ratings", sheet.name);
        Ok(format!(
            "{}: details for {} of {rated} items, and {} more that nobody rated",
            sheet.name,
            matched.min(rated),
            self.ids.len() - rated
        ))
    }
}
