//! New people's lists, in the model's terms.

use super::{Histories, Recommender};
use crate::{
    compute::sparse::Sparse,
    data::{
        events::Timelines,
        repeats::merged_clicks,
        rows::{Rows, Units},
        scale::LIKED_SHARE,
        search::Finder,
        training::Task,
    },
    io::{
        lists::{self, Entry, History, Status},
        options::ReadOptions,
    },
    train::Observer,
};
use anyhow::{Result, bail, ensure};
use std::{collections::BTreeMap, path::Path};

/// Looking for near misses takes a pass over every title.
const MOST_SUGGESTIONS: usize = 10;

/// The entries of one list that name an item.
struct Matched<'a> {
    /// Oldest first.
    in_order: Vec<(u32, &'a Entry)>,
    /// Of two for one item the later stands, unless it is a return or an unrated rewatch.
    entries: BTreeMap<u32, &'a Entry>,
}

impl<'a> Matched<'a> {
    fn of(mut in_order: Vec<(u32, &'a Entry)>) -> Self {
        in_order.sort_by(|(_, a), (_, b)| a.day.unwrap_or(0.0).total_cmp(&b.day.unwrap_or(0.0)));
        let mut entries = BTreeMap::new();
        for &(item, entry) in in_order.iter().filter(|(_, entry)| entry.amount.is_none_or(|amount| amount >= 0.0)) {
            let standing: &mut &Entry = entries.entry(item).or_insert(entry);
            *standing = if entry.rating.is_some() || standing.rating.is_none() { entry } else { standing };
        }
        Self { in_order, entries }
    }
}

impl Recommender {
    /// Reads people's lists: a table, a title or id on each line, or a MyAnimeList export.
    pub fn read_histories(&self, path: impl AsRef<Path>, options: &ReadOptions) -> Result<Vec<History>> {
        let histories = lists::read(path.as_ref(), options, &self.finder())?;
        ensure!(
            histories.iter().any(|history| !history.entries.is_empty()),
            "{} lists no items",
            path.as_ref().display()
        );
        Ok(histories)
    }

    pub(super) fn newcomers(
        &self,
        histories: &[History],
        finder: &Finder,
        observer: &dyn Observer,
    ) -> Result<Histories> {
        if let Some(cause) = histories.iter().find_map(|history| history.bad_times.as_ref()) {
            ensure!(!self.model.heeds_time(), "{cause}");
        }
        let matched = self.match_all(histories, finder, observer)?;
        let ratings = histories.iter().flat_map(|history| &history.entries).filter_map(|entry| entry.rating);
        let span = ratings.fold([f32::MAX, f32::MIN], |[low, high], rating| [low.min(rating), high.max(rating)]);
        let items = self.items.ids.len();
        let mut all = Histories { evidence: Sparse::new(items), also_seen: Sparse::new(items), timelines: None };
        let mut events = Vec::new();
        for (history, Matched { entries, in_order }) in histories.iter().zip(matched) {
            let has_ratings = history.entries.iter().any(|entry| entry.rating.is_some() && entry.status.is_seen());
            let scale = if has_ratings { self.scale_of(history, span)? } else { None };
            let value = |entry: &Entry| match entry.rating {
                Some(rating) => self.evidence_of(rating, scale),
                // A list with no ratings at all is a list of likes.
                None if has_ratings || entry.status == Status::Dropped => None,
                None => Some(if self.task() == Task::Rating { self.header.scale.high } else { 1.0 }),
            };
            let is_shown = |(item, _): &(u32, &Entry)| entries.get(item).is_some_and(|entry| value(entry).is_some());
            let kept = self.clicks_of(&Vec::from_iter(in_order.into_iter().filter(is_shown)));
            let is_kept = foldhash::HashSet::from_iter(kept.items());
            let (shown, others): (Vec<_>, Vec<_>) = entries.iter().partition(|(item, _)| is_kept.contains(item));
            all.evidence.push_row(shown.into_iter().filter_map(|(&item, entry)| Some((item, value(entry)?))));
            all.also_seen.push_row(others.into_iter().map(|(&item, _)| (item, 0.0)));
            events.push(Timelines::new(&kept, 1));
        }
        Ok(Histories { timelines: Some(Timelines::joined(&events)), ..all })
    }

    /// One person's entries as rows, without what they returned.
    fn clicks_of(&self, entries: &[(u32, &Entry)]) -> Rows {
        let days: Option<Vec<f64>> = entries.iter().map(|(_, entry)| entry.day).collect();
        let amounts: Option<Vec<f32>> = entries.iter().map(|(_, entry)| entry.amount).collect();
        let items = entries.iter().map(|(item, _)| *item).collect();
        let log = Rows::new(vec![0; entries.len()], items, vec![1.0; entries.len()], None);
        let log = log.with_days(days.as_deref()).with_amounts(amounts);
        let units = Units { typical_amount: self.header.typical_amount.unwrap_or(1.0), ..log.units() };
        let log = log.with_units(units);
        let pairs = if log.amounts().is_some() { merged_clicks(&log) } else { log };
        pairs.with_values(|value| value > 0.0)
    }

    fn match_all<'a>(
        &self,
        histories: &'a [History],
        finder: &Finder,
        observer: &dyn Observer,
    ) -> Result<Vec<Matched<'a>>> {
        let mut matched = Vec::new();
        let mut missed = Vec::new();
        for history in histories {
            let mut in_order = Vec::new();
            let candidates = history.entries.iter().zip(self.candidates(history, finder));
            for (entry, items) in candidates.filter(|(entry, _)| entry.status.is_seen()) {
                match items[..] {
                    [item] => in_order.push((item, entry)),
                    _ => missed.push((entry, items)),
                }
            }
            matched.push(Matched::of(in_order));
        }
        let found: usize = matched.iter().map(|matched| matched.entries.len()).sum();
        let reason = |(entry, items): &(&Entry, Vec<u32>)| {
            let year = entry.year.map(|year| format!(" ({year})")).unwrap_or_default();
            let name = format!("{}{year}", entry.label());
            if items.is_empty() { finder.absence(&name) } else { finder.ambiguity(&name, items) }
        };
        let titled = missed.iter().filter(|(entry, _)| entry.is_typed || !entry.title.is_empty());
        let reasons: Vec<String> = titled.take(MOST_SUGGESTIONS).map(reason).collect();
        if found == 0 && !missed.is_empty() {
            let is_foreign =
                histories.iter().any(|history| history.origin.is_myanimelist || self.is_of_other_things(history));
            let cause = if is_foreign {
                ": the list is from another catalogue, or the run has no titles to show otherwise"
            } else {
                ""
            };
            let reasons = String::from_iter(reasons.iter().map(|reason| format!("\n  {reason}")));
            bail!("none of the {} listed item(s) is in this run{cause}{reasons}", missed.len());
        }
        reasons.iter().for_each(|reason| observer.note(&format!("skipped: {reason}")));
        let mut summary = format!("{found} listed item(s) found, {} unknown and skipped", missed.len());
        for (status, why) in [(Status::Planned, "only planned"), (Status::Unclear, "of a status that may mean planned")]
        {
            let entries = histories.iter().flat_map(|history| &history.entries);
            if let count @ 1.. = entries.filter(|entry| entry.status == status).count() {
                summary += &format!(", {count} {why} and taken as unseen");
            }
        }
        observer.note(&summary);
        Ok(matched)
    }

    /// The scale of a list whose ratings lie within `span`, if it is not the model's.
    fn scale_of(&self, history: &History, span: [f32; 2]) -> Result<Option<[f32; 2]>> {
        let [lowest, highest] = span;
        let site = history.origin.site_scale;
        let ours = &self.header.scale;
        let remedy = || {
            let example = site.unwrap_or(if highest <= 1.0 {
                [0.0, 1.0]
            } else if highest <= 5.0 {
                [0.5, 5.0]
            } else {
                [1.0, 10.0]
            });
            format!("say which scale the list is on, as in --list-scale {}-{}", example[0], example[1])
        };
        if let Some([low, high]) = history.scale {
            ensure!(
                low <= lowest && highest <= high,
                "the list's ratings run from {lowest} to {highest}, outside --list-scale {low}-{high}; \
                 --unrated names a value that is no rating"
            );
            return Ok(history.scale);
        }
        if self.task() == Task::Ranking && self.header.goal.min_rating.is_none() {
            // A model of clicks has no scale, so the list's is the shortest usual one that holds it.
            let is_binary = span == [0.0, 1.0];
            let usual = [1.0, 5.0, 10.0].into_iter().find(|&top| highest <= top && (top > 1.0 || is_binary));
            let is_clear = site.is_some() || (usual.is_some() && lowest >= 0.0 && span != [1.0, 1.0]);
            ensure!(
                is_clear,
                "the list's ratings run from {lowest} to {highest}, and a model of clicks cannot tell which are likes: \
                 {}, or pass --rating-column none if all are",
                remedy()
            );
            return Ok(site.or(usual.map(|top| [0.0, top])));
        }
        let is_ours = match site {
            Some([_, top]) => (0.75..1.3).contains(&(ours.high / top)),
            None => !history.origin.is_file || !(ours.dwarfs(highest) || (span == [0.0, 1.0] && ours.high > 2.0)),
        };
        ensure!(
            is_ours && ours.admits(span),
            "the list's ratings run from {lowest} to {highest}{}, but this model's run from {} to {}: {}",
            site.map(|[_, top]| format!(" out of its site's {top}")).unwrap_or_default(),
            ours.low,
            ours.high,
            remedy()
        );
        Ok(None)
    }

    /// What the model is shown of a rating on a scale that may not be its own; `None` for a dislike.
    fn evidence_of(&self, rating: f32, scale: Option<[f32; 2]>) -> Option<f32> {
        let ours = &self.header.scale;
        let mapped = scale.map(|[low, high]| ours.low + (rating - low) / (high - low) * (ours.high - ours.low));
        let [_, top] = scale.unwrap_or([ours.low, ours.high]);
        let is_liked = match self.header.goal.min_rating {
            _ if self.task() == Task::Rating => return Some(mapped.unwrap_or(rating)),
            Some(least) if least != ours.liked() || top <= 0.0 => {
                mapped.map_or(rating, |mapped| ours.round_all(&[mapped])[0]) >= least
            }
            _ => rating > LIKED_SHARE * top,
        };
        is_liked.then_some(1.0)
    }
}
