//! Which items a request lets into a list.

use super::{Recommender, Request};
use crate::{
    data::{search::Finder, training::Task},
    eval::rank::Standing,
    io::{lists, options::ReadOptions},
    train::Observer,
};
use anyhow::{Result, ensure};
use std::{collections::BTreeSet, path::Path};

/// Looking for near misses takes a pass over every title.
const MOST_SUGGESTIONS: usize = 5;

impl Recommender {
    /// Reads a file of ids or titles for [`Request::allow`] or [`Request::exclude`], as the ids of this run.
    /// Titles that are only planned are left out, unless the file has no others.
    pub fn read_filter(&self, path: impl AsRef<Path>, observer: &dyn Observer) -> Result<Vec<String>> {
        let none = Some("none".to_owned());
        let options = ReadOptions {
            rating_column: none.clone(),
            weight_column: none.clone(),
            event_column: none,
            ..Default::default()
        };
        let finder = self.finder();
        let mut ids = Vec::new();
        let mut absent = Vec::new();
        for history in &lists::read(path.as_ref(), &options, &finder)? {
            let has_seen = history.entries.iter().any(|entry| entry.status.is_seen());
            let found = history.entries.iter().zip(self.candidates(history, &finder));
            for (entry, items) in found.filter(|(entry, _)| entry.status.is_seen() || !has_seen) {
                absent.extend(items.is_empty().then(|| entry.label().to_owned()));
                ids.extend(items.iter().map(|&item| self.items.ids.name(item).to_owned()));
            }
        }
        note_absent(&absent, &finder, observer);
        Ok(ids)
    }

    pub(super) fn standing(
        &self,
        request: &Request,
        finder: &Finder,
        observer: &dyn Observer,
    ) -> Result<Vec<Standing>> {
        // A rating model is too sure of items with few ratings, so they only fill a list that is short.
        let enough = ((self.header.training_users as f64).sqrt() / 2.0).ceil() as u32;
        let least = if self.task() == Task::Rating { enough } else { 0 };
        let of_support = |item: usize| {
            if self.support.get(item).copied().unwrap_or(0) < least { Standing::Reserve } else { Standing::Eligible }
        };
        let mut standing = vec![Standing::Eligible; self.items.ids.len()];
        if least > 0 {
            standing.iter_mut().enumerate().for_each(|(item, standing)| *standing = of_support(item));
        }
        if let Some(allowed) = &request.allow {
            standing.fill(Standing::Barred);
            find_all(allowed, finder, observer).into_iter().for_each(|item| standing[item] = of_support(item));
        }
        find_all(&request.exclude, finder, observer).into_iter().for_each(|item| standing[item] = Standing::Barred);
        if !request.genres.is_empty() {
            let wanted = self.known_genres(&request.genres)?;
            for (item, standing) in (0..).zip(&mut standing) {
                if !self.items.details(item).genres.iter().any(|genre| wanted.contains(&genre.to_lowercase())) {
                    *standing = Standing::Barred;
                }
            }
        }
        Ok(standing)
    }

    /// The genres in lower case, if the run has them all.
    fn known_genres(&self, genres: &[String]) -> Result<Vec<String>> {
        let known: BTreeSet<&str> =
            self.items.details.iter().flat_map(|details| &details.genres).map(String::as_str).collect();
        ensure!(!known.is_empty(), "this run has no genres: train with --items");
        let check = |genre: String| {
            let is_known = known.iter().any(|known| known.to_lowercase() == genre);
            ensure!(
                is_known,
                "there is no genre `{genre}`; the genres are {}",
                Vec::from_iter(known.clone()).join(", ")
            );
            Ok(genre)
        };
        genres.iter().map(|genre| check(genre.trim().to_lowercase())).collect()
    }
}

/// A title that several items share names them all.
fn find_all(names: &[String], finder: &Finder, observer: &dyn Observer) -> Vec<usize> {
    let mut items = Vec::new();
    let mut absent = Vec::new();
    for name in names {
        let found = finder.by_id_or_title(name);
        absent.extend(found.is_empty().then(|| name.clone()));
        items.extend(found.into_iter().map(|item| item as usize));
    }
    note_absent(&absent, finder, observer);
    items
}

/// A filter may name items that the run lacks, such as a shop's newest, so that is never an error.
fn note_absent(names: &[String], finder: &Finder, observer: &dyn Observer) {
    names.iter().take(MOST_SUGGESTIONS).for_each(|name| observer.note(&finder.absence(name)));
    if !names.is_empty() {
        observer.note(&format!("{} item(s) of a filter are not in this run", names.len()));
    }
}
