//! Matching a person's list to the catalogue. An entry matches only if nothing in it contradicts the match.

use super::Recommender;
use crate::{
    data::search::Finder,
    io::lists::{Entry, History, Status},
};

/// What one entry of a list was taken for.
#[derive(Clone, Debug, PartialEq)]
pub struct Match<'a> {
    /// Whose list it is on.
    pub person: &'a str,
    /// The entry's title, or else its id.
    pub entry: &'a str,
    /// `found`, `unknown`, `ambiguous`, `planned` or `unclear status`. Only the first is used.
    pub outcome: &'static str,
    /// The item's id, or nothing.
    pub item: &'a str,
    /// The item's title, or nothing.
    pub title: &'a str,
}

/// What a list's ids are worth.
#[derive(Clone, Copy, PartialEq)]
enum Trust {
    /// They are another catalogue's, so one counts only beside a title that agrees.
    Foreign,
    /// One counts unless the title beside it disagrees.
    Usual,
    /// They are this catalogue's own, and a title that disagrees has only been translated or renamed.
    Full,
}

impl Recommender {
    /// What each entry of each list matches.
    pub fn matches<'a>(&'a self, histories: &'a [History]) -> Vec<Match<'a>> {
        let finder = self.finder();
        let mut matches = Vec::new();
        for history in histories {
            for (entry, items) in history.entries.iter().zip(self.candidates(history, &finder)) {
                let outcome = match (entry.status, items.len()) {
                    (Status::Planned, _) => "planned",
                    (Status::Unclear, _) => "unclear status",
                    (_, 0) => "unknown",
                    (_, 1) => "found",
                    _ => "ambiguous",
                };
                let [item, title] = match items[..] {
                    [item] => [self.items.ids.name(item), &self.items.details(item).title],
                    _ => ["", ""],
                };
                matches.push(Match { person: &history.person, entry: entry.label(), outcome, item, title });
            }
        }
        matches
    }

    /// Whether a list is of other things than this run, such as books beside films.
    pub(super) fn is_of_other_things(&self, history: &History) -> bool {
        match (history.origin.subject, self.items.subject().unwrap_or("")) {
            ("", _) | (_, "") | ("screen", "movie" | "anime" | "imdb" | "tmdb") | ("movie", "imdb" | "tmdb") => false,
            (theirs, ours) => theirs != ours,
        }
    }

    /// For each entry, the items that it may mean.
    pub(super) fn candidates(&self, history: &History, finder: &Finder) -> Vec<Vec<u32>> {
        let trust = self.trust(history, finder);
        let numbers_are_titles = self.lists_only_titles(history, finder);
        let is_of_other_things = self.is_of_other_things(history);
        let candidates = |entry: &Entry| {
            let by_id = self.items.ids.index(&entry.id).filter(|&item| finder.fits_year(item, entry.year));
            let agrees = self.agrees(entry, finder);
            if is_of_other_things || (entry.is_no_film && self.items.subject() == Some("movie")) {
                return Vec::from_iter(by_id.filter(|_| agrees == Some(true)));
            }
            if entry.is_typed && (by_id.is_none() || (numbers_are_titles && entry.id.parse::<u64>().is_ok())) {
                let titled = finder.by_title(&entry.id, entry.year);
                return if titled.is_empty() { Vec::from_iter(by_id) } else { titled };
            }
            match (by_id, agrees, trust) {
                (Some(item), _, Trust::Full) | (Some(item), Some(true), _) | (Some(item), None, Trust::Usual) => {
                    vec![item]
                }
                // An id that this catalogue lacks is a title that it lacks, such as a remake.
                (None, _, Trust::Full) if !entry.id.is_empty() => Vec::new(),
                _ if entry.title.is_empty() => Vec::new(),
                _ => finder.by_title(&entry.title, entry.year),
            }
        };
        history.entries.iter().map(candidates).collect()
    }

    /// Whether an entry's title is that of the item with its id, if both titles are known.
    fn agrees(&self, entry: &Entry, finder: &Finder) -> Option<bool> {
        if entry.title.is_empty() {
            return None;
        }
        let item = self.items.ids.index(&entry.id).filter(|&item| !self.items.details(item).title.is_empty())?;
        let titled = finder.by_title(&entry.title, entry.year);
        Some(titled.contains(&item) || (titled.is_empty() && finder.is_spelling_of(item, &entry.title, entry.year)))
    }

    fn trust(&self, history: &History, finder: &Finder) -> Trust {
        let checks: Vec<bool> = history.entries.iter().filter_map(|entry| self.agrees(entry, finder)).collect();
        let agreed = checks.iter().filter(|&&agrees| agrees).count();
        let disagreed = checks.len() - agreed;
        if !history.origin.is_myanimelist {
            let is_site = history.origin.site_scale.is_some() && self.items.subject().is_some_and(str::is_empty);
            let is_unproven =
                is_site && agreed == 0 && history.entries.iter().all(|entry| entry.id.parse::<u64>().is_ok());
            let is_numbered_elsewhere =
                history.origin.numbered_by.is_some_and(|site| self.items.subject() != Some(site));
            return if disagreed > agreed || is_unproven || (is_numbered_elsewhere && agreed == 0) {
                Trust::Foreign
            } else {
                Trust::Usual
            };
        }
        let is_proven = agreed >= 3 && agreed >= 4 * disagreed;
        let is_renumbered = disagreed >= 10 && disagreed > 2 * agreed;
        match self.items.subject() {
            _ if is_proven => Trust::Full,
            Some("anime") if !is_renumbered => Trust::Full,
            None if self.items.details.is_empty() => Trust::Usual,
            _ => Trust::Foreign,
        }
    }

    /// Whether a typed list has titles and no sure id, so that `1917` is the film.
    fn lists_only_titles(&self, history: &History, finder: &Finder) -> bool {
        let is_id = |entry: &&Entry| self.items.ids.index(&entry.id).is_some();
        let is_title = |entry: &Entry| !finder.by_exact_title(&entry.id).is_empty();
        let typed = || history.entries.iter().filter(|entry| entry.is_typed);
        typed().any(|entry| !is_id(&entry) && entry.id.parse::<u64>().is_err()) && typed().filter(is_id).all(is_title)
    }
}
