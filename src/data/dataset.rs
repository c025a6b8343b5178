//! Everything that was read from one source.

use super::{catalogue::Catalogue, goal::Goal, ids::Ids, parts::Parts, rows::Rows, scale::Scale};
use crate::compute::cached::Cached;
use anyhow::{Result, ensure};
use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

/// Ratings or clicks with the caller's ids, merged so that each pair has one row.
#[derive(Clone, Default)]
pub struct Dataset {
    pub(crate) name: String,
    pub(crate) users: Ids,
    pub(crate) items: Catalogue,
    pub(crate) rows: Rows,
    /// Pairs that are seen, and so never recommended, but not learned from: unrated titles, and dislikes among clicks.
    pub(crate) unrated: Rows,
    /// Where there are times, every row before repeats were merged, for a split that must not see the future.
    pub(crate) events: Option<Rows>,
    pub(crate) has_ratings: bool,
    /// A split folder's own division of `rows`.
    pub(crate) preset: Option<Parts>,
    pub(crate) notes: Vec<String>,
    /// The files and folders that it was read from, which no output may replace.
    pub(crate) sources: Vec<PathBuf>,
    /// The scale and the active counts, once they are asked for.
    pub(crate) facts: Cached<(Scale, [usize; 2])>,
    /// Shared with the copies that splits hold.
    pub(super) fingerprint: Arc<OnceLock<String>>,
}

/// Repeats are worth a note from one event in this many.
const MANY_REPEATS: usize = 10;

/// Returns are no events.
fn count_events(log: &Rows) -> usize {
    log.amounts().map_or(log.len(), |amounts| amounts.iter().filter(|&&amount| amount >= 0.0).count())
}

impl Dataset {
    /// Takes every row of a log.
    pub(super) fn with_events(mut self, events: Rows) -> Result<Self> {
        let goal = Goal::widest(self.has_ratings);
        let pairs = goal.merge(&events);
        self.rows = goal.select(&pairs);
        self.unrated = goal.reject(&pairs);
        self.note_merging(count_events(&events) - pairs.len())?;
        self.events = events.times().is_some().then_some(events);
        Ok(self)
    }

    /// Takes every row of a split folder's files.
    pub(super) fn with_preset(mut self, files: Parts) -> Result<Self> {
        let count = |parts: &Parts| parts.files().iter().map(|(_, rows)| count_events(rows)).sum::<usize>();
        let goal = Goal::widest(self.has_ratings);
        let pairs = files.map(|rows| goal.merge(rows));
        let parts = pairs.for_goal(goal).without_repeats(|earlier, later| earlier < later);
        parts.check_apart()?;
        let used = parts.files().into_iter().filter(|(stem, _)| !stem.ends_with("seen"));
        self.rows = used.fold(Rows::default(), |all, (_, rows)| all.chain(&rows.without_events()));
        self.unrated = parts.valid.seen.chain(&parts.test.seen);
        self.note_merging(count(&files) - pairs.files().iter().map(|(_, rows)| rows.len()).sum::<usize>())?;
        self.preset = Some(parts);
        Ok(self)
    }

    fn note_merging(&mut self, repeats: usize) -> Result<()> {
        ensure!(
            !self.rows.is_empty(),
            "{} has no ratings: it is empty below its header, or every row is unrated or skipped{}",
            self.name,
            String::from_iter(self.notes.iter().skip(1).map(|note| format!("; {note}")))
        );
        let aside = if self.has_ratings { "with an empty rating or marked as unrated" } else { "seen but not liked" };
        let events = self.rows.len() + self.unrated.len() + repeats;
        let kept = match () {
            () if self.has_ratings => "merged, keeping the latest",
            () if self.rows.times().is_some() || self.rows.amounts().is_some() => "merged, and kept as events",
            () => "merged",
        };
        let has_many_repeats = !self.has_ratings && self.rows.times().is_some() && MANY_REPEATS * repeats >= events;
        let notes = [
            (!self.unrated.is_empty())
                .then(|| format!("{} row(s) {aside} set aside, never to be offered", self.unrated.len())),
            (repeats > 0).then(|| format!("{repeats} repeated user-item pair(s) {kept}")),
            has_many_repeats.then(|| {
                let share = 100 * repeats / events;
                format!("{share}% of the events repeat what their user already had: lists leave such items out, unless you pass --repeats")
            }),
            (!self.has_ratings).then(|| "no rating column: the rows are clicks".to_owned()),
        ];
        self.notes.extend(notes.into_iter().flatten());
        Ok(())
    }

    /// Where the data came from.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The indexed ratings.
    pub fn rows(&self) -> &Rows {
        &self.rows
    }

    /// The users' ids.
    pub fn users(&self) -> &Ids {
        &self.users
    }

    /// The items' ids, titles and genres.
    pub fn items(&self) -> &Catalogue {
        &self.items
    }

    /// False for clicks.
    pub fn has_ratings(&self) -> bool {
        self.has_ratings
    }

    /// A split folder's own division of the rows.
    pub fn preset(&self) -> Option<&Parts> {
        self.preset.as_ref()
    }

    /// The scale of the ratings.
    pub fn scale(&self) -> Scale {
        self.facts().0.clone()
    }

    /// How many users and items have a rating.
    pub fn active(&self) -> [usize; 2] {
        self.facts().1
    }

    fn facts(&self) -> &(Scale, [usize; 2]) {
        let distinct = |(indices, bound): (&[u32], usize)| {
            let mut is_used = vec![false; bound];
            indices.iter().for_each(|&index| is_used[index as usize] = true);
            is_used.iter().filter(|&&is_used| is_used).count()
        };
        let sides = [(self.rows.users(), self.users.len()), (self.rows.items(), self.items.ids.len())];
        self.facts.get_or_make(|| rayon::join(|| Scale::of(self.rows.ratings()), || sides.map(distinct)))
    }

    /// What was understood, skipped and merged, a line each.
    pub fn summary(&self) -> Vec<String> {
        let [users, items] = self.active();
        let count = self.rows.len();
        let what = match self.has_ratings.then(|| self.scale()) {
            Some(scale) => format!("ratings from {} to {}", scale.low, scale.high),
            None => "clicks".into(),
        };
        self.notes.iter().cloned().chain([format!("{count} {what}, by {users} users on {items} items")]).collect()
    }

    /// Changes when any id, rating or genre does.
    pub(crate) fn fingerprint(&self) -> &str {
        self.fingerprint.get_or_init(|| self.digest())
    }

    fn digest(&self) -> String {
        use md5::{Digest, Md5};
        let mut digest = Md5::new();
        let preset = self.preset.iter().flat_map(Parts::files).map(|(_, rows)| rows);
        for rows in [&self.rows, &self.unrated].into_iter().chain(preset) {
            let times = bytemuck::cast_slice(rows.times().unwrap_or_default());
            for bytes in [
                bytemuck::cast_slice(rows.users()),
                bytemuck::cast_slice(rows.items()),
                bytemuck::cast_slice(rows.ratings()),
                times,
            ] {
                digest.update(crc32c::crc32c(bytes).to_le_bytes());
            }
            rows.amounts()
                .inspect(|amounts| digest.update(crc32c::crc32c(bytemuck::cast_slice(amounts)).to_le_bytes()));
        }
        self.users.names().chain(self.items.ids.names()).for_each(|name| digest.update([name, "\n"].concat()));
        digest.update(serde_json::to_vec(&self.items.details).unwrap_or_default());
        for details in &self.items.details {
            digest.update(details.description.as_bytes());
            digest.update(bytemuck::cast_slice(&details.vector));
        }
        hex::encode(digest.finalize())
    }
}
