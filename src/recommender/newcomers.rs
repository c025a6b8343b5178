//! New people's lists, in the model's terms.

use super::{Histories, Recommender};
use crate::{
    History, Observer, ReadOptions, Task,
    compute::sparse::Sparse,
    data::{
        history::{self, Entry, Key},
        search::Finder,
    },
};
use anyhow::{Result, bail, ensure};
use std::{collections::BTreeMap, path::Path};

/// Looking for near misses takes a pass over every title.
const MOST_SUGGESTIONS: usize = 10;

impl Recommender {
    /// Reads people's lists: a table, a title or id on each line, or a MyAnimeList export.
    pub fn read_histories(&self, path: impl AsRef<Path>, options: &ReadOptions) -> Result<Vec<History>> {
        history::read(path.as_ref(), options, &self.finder())
    }

    pub(super) fn newcomers(
        &self,
        histories: &[History],
        finder: &Finder,
        observer: &dyn Observer,
    ) -> Result<Histories> {
        let items = self.items.ids.len();
        let mut all = Histories { evidence: Sparse::new(items), also_seen: Sparse::new(items) };
        let (mut found, mut missed) = (0, Vec::new());
        for history in histories {
            // Of two lines for one item, the later stands.
            let mut entries = BTreeMap::new();
            for entry in &history.entries {
                match self.look_up(entry, finder) {
                    Some(item) => drop(entries.insert(item, entry)),
                    None => missed.push(entry),
                }
            }
            found += entries.len();
            let has_ratings = entries.values().any(|entry| entry.rating.is_some());
            let weigh = |(item, entry): (u32, &Entry)| Ok((item, self.evidence_of(entry, has_ratings)?));
            let weighed = entries.into_iter().map(weigh).collect::<Result<Vec<_>>>()?;
            all.evidence.push_row(weighed.iter().filter_map(|&(item, value)| Some((item, value?))));
            all.also_seen.push_row(weighed.iter().filter(|(_, value)| value.is_none()).map(|&(item, _)| (item, 0.0)));
        }
        let typed = missed.iter().filter(|entry| entry.key != Key::Id).take(MOST_SUGGESTIONS);
        let reasons: Vec<String> = typed
            .filter_map(|entry| {
                Some(
                    finder
                        .find_title(if entry.key == Key::Doubtful { &entry.title } else { &entry.item })
                        .err()?
                        .to_string(),
                )
            })
            .collect();
        if found == 0 && !missed.is_empty() {
            bail!(
                "none of the {} listed item(s) is in this run{}",
                missed.len(),
                reasons.iter().map(|reason| format!("\n  {reason}")).collect::<String>()
            );
        }
        reasons.iter().for_each(|reason| observer.note(&format!("skipped: {reason}")));
        observer.note(&format!("{found} listed item(s) found, {} unknown and skipped", missed.len()));
        Ok(all)
    }

    fn look_up(&self, entry: &Entry, finder: &Finder) -> Option<u32> {
        let by_id = self.items.ids.index(&entry.item).filter(|_| entry.key != Key::Title);
        let titled = if entry.title.is_empty() { Vec::new() } else { finder.by_title(&entry.title) };
        match (titled.as_slice(), entry.key) {
            (titled, _) if by_id.is_some_and(|item| titled.contains(&item)) => by_id,
            (&[item], _) => Some(item),
            (_, Key::Doubtful) => by_id.filter(|&item| self.items.details(item).title.is_empty()),
            (_, Key::Id) => by_id,
            _ => by_id.or_else(|| finder.only_title(&entry.item)),
        }
    }

    /// What the model is shown of an entry. A list with no ratings at all is a list of likes.
    fn evidence_of(&self, entry: &Entry, has_ratings: bool) -> Result<Option<f32>> {
        let (scale, goal) = (&self.header.scale, self.header.goal);
        let knows_ratings = goal.task == Task::Rating || goal.min_rating.is_some();
        let Some(rating) = entry.rating.filter(|_| knows_ratings) else {
            let liked = if goal.task == Task::Rating { scale.high } else { 1.0 };
            return Ok((!(entry.dropped || has_ratings && knows_ratings)).then_some(liked));
        };
        ensure!(
            scale.admits(rating),
            "`{}` is rated {rating}, but this model's ratings run from {} to {}",
            entry.item,
            scale.low,
            scale.high
        );
        Ok(goal.min_rating.map_or(Some(rating), |least| (rating >= least).then_some(1.0)))
    }
}
