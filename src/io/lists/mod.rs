//! People's own lists: a table, titles typed a line each, or a MyAnimeList export.

mod myanimelist;
mod status;
mod table;
mod typed;

pub use status::Status;

use super::{
    names,
    options::ReadOptions,
    source::Blob,
    table::{Empty, Table},
};
use anyhow::{Context, Result};
use std::path::Path;

/// The name of a person whose list has no user column.
const ANONYMOUS: &str = "you";

/// What a list's reader may ask of the catalogue, to tell a title from a title and a rating.
pub trait Lookup: Sync {
    fn has_id(&self, id: &str) -> bool;
    /// Whether some item has this id or title.
    fn knows(&self, typed: &str) -> bool;
    /// The same, with punctuation as it is.
    fn knows_exactly(&self, typed: &str) -> bool;
}

/// One line of a person's list.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// Either of `id` and `title` may be empty.
    pub id: String,
    pub title: String,
    /// Whether `id` is all that was given, and may just as well be a title.
    pub is_typed: bool,
    pub year: Option<i32>,
    /// Whether the list calls it a series, an episode or a game, which no film is.
    pub is_no_film: bool,
    pub rating: Option<f32>,
    pub status: Status,
    /// A count or the weight of a kind of event; below 0 for a return.
    pub amount: Option<f32>,
    /// As [`Clock::day`](super::clock::Clock::day). A list has one for every entry, or for none.
    pub day: Option<f64>,
}

impl Entry {
    fn typed(text: &str, rating: Option<f32>) -> Self {
        Self { id: text.trim().into(), is_typed: true, rating, ..Self::default() }
    }

    /// The title, or else the id.
    pub fn label(&self) -> &str {
        if self.title.is_empty() { &self.id } else { &self.title }
    }
}

/// What a list's form says of where it is from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    /// As [`names::subject`], or `screen` for films and series.
    pub subject: &'static str,
    pub is_myanimelist: bool,
    /// The site whose numbers its ids are, if its column names one.
    pub numbered_by: Option<&'static str>,
    /// The scale of the site that exported it.
    pub site_scale: Option<[f32; 2]>,
    /// A file may be on any scale, but a caller's own ratings are on the model's.
    pub is_file: bool,
}

/// What one person has seen, by id or title, with ratings where there are any.
#[derive(Clone, Debug)]
pub struct History {
    /// The name shown beside the person's recommendations.
    pub person: String,
    pub(crate) entries: Vec<Entry>,
    pub(crate) origin: Origin,
    pub(crate) scale: Option<[f32; 2]>,
    /// Why its times could not be read, which matters only to some models.
    pub(crate) bad_times: Option<String>,
}

impl Default for History {
    fn default() -> Self {
        Self::of(Vec::new(), Origin::default())
    }
}

impl History {
    /// Items that the person liked.
    pub fn liked<Item: ToString>(items: impl IntoIterator<Item = Item>) -> Self {
        Self::of(items.into_iter().map(|item| Entry::typed(&item.to_string(), None)).collect(), Origin::default())
    }

    /// Items with the person's ratings, on the scale of the training data.
    pub fn rated<Item: ToString>(items: impl IntoIterator<Item = (Item, f32)>) -> Self {
        let entries = items.into_iter().map(|(item, rating)| Entry::typed(&item.to_string(), Some(rating)));
        Self::of(entries.collect(), Origin::default())
    }

    /// Adds a later entry: an item's id, its title or both, where the other is empty.
    pub fn push(&mut self, id: &str, title: &str, rating: Option<f32>) {
        self.entries.push(Entry { id: id.trim().into(), title: title.trim().into(), rating, ..Entry::default() });
    }

    /// Says that the ratings run from `low` to `high`. They are mapped to the model's scale.
    pub fn on_scale(self, low: f32, high: f32) -> Self {
        Self { scale: Some([low, high]), ..self }
    }

    /// The ids or titles on the list, without those that are only planned.
    pub fn items(&self) -> impl Iterator<Item = &str> {
        let seen = self.entries.iter().filter(|entry| entry.status.is_seen());
        seen.map(|entry| if entry.id.is_empty() { entry.title.as_str() } else { &entry.id })
    }

    fn of(entries: Vec<Entry>, origin: Origin) -> Self {
        Self { person: ANONYMOUS.into(), entries, origin, scale: None, bad_times: None }
    }
}

/// Reads one person's list, or many people's if there is a user column. An empty file has none.
pub fn read(path: &Path, options: &ReadOptions, lookup: &dyn Lookup) -> Result<Vec<History>> {
    let blob = Blob::read(path)?;
    let histories = if Table::is_binary(&blob) {
        let names_items = |outline: &_| table::names_items(outline);
        Table::open(&blob, options, names_items).and_then(|table| table::read(&table, options, lookup))
    } else {
        read_text(&blob, options, lookup)
    };
    match histories {
        Err(error) if error.is::<Empty>() => Ok(Vec::new()),
        other => other,
    }
}

fn read_text(blob: &Blob, options: &ReadOptions, lookup: &dyn Lookup) -> Result<Vec<History>> {
    let name = || blob.name.clone();
    let text = blob.text().with_context(name)?;
    if text.trim_start().starts_with('<') && text.contains("<myanimelist") {
        return Ok(vec![myanimelist::read(&text).with_context(name)?]);
    }
    let mut table = Table::from_text(text.as_ref().into(), options).with_context(name)?;
    table.name = name();
    let outline = &table.outline;
    let has_header = outline.names.as_ref().is_some_and(|cells| {
        let is_one_title = outline.width == 1 || lookup.knows(&cells[0]) || lookup.knows(&cells.join(","));
        table.form() == "JSON" || (!is_one_title && names::count_known(cells, options) > 0)
    });
    let is_chosen = options.item_column.is_some() || options.user_column.is_some();
    if has_header || is_chosen || table::unnamed_item(outline, lookup).is_some() {
        return table::read(&table, options, lookup);
    }
    Ok(vec![typed::read(&text, options, lookup).with_context(name)?])
}
