//! Everything that was read from one source.

use super::{catalogue::Catalogue, columns::ReadOptions, ids::Ids, ratings, rows::Rows, scale::Scale, sheet::Sheet};
use anyhow::{Result, ensure};
use polars::prelude::DataFrame;
use std::{path::PathBuf, sync::OnceLock};

/// Ratings or clicks with the caller's ids, merged so that each pair has one row.
#[derive(Clone, Default)]
pub struct Dataset {
    pub(crate) name: String,
    pub(crate) users: Ids,
    pub(crate) items: Catalogue,
    pub(crate) rows: Rows,
    pub(crate) unrated: Rows,
    pub(crate) has_ratings: bool,
    /// A split folder's own division of `rows`.
    pub(crate) preset: Option<Parts>,
    pub(crate) notes: Vec<String>,
    /// The files and folders that it was read from, which no output may replace.
    pub(crate) sources: Vec<PathBuf>,
    /// The scale and the active counts, once they are asked for.
    pub(crate) facts: OnceLock<(Scale, [usize; 2])>,
}

/// Rows divided for training and evaluation.
#[derive(Clone, Default)]
pub struct Parts {
    /// What a model learns from.
    pub train: Rows,
    /// What chooses epochs and settings.
    pub valid: Part,
    /// What is read once, at the end.
    pub test: Part,
}

/// Held-out rows.
#[derive(Clone, Default)]
pub struct Part {
    /// What a model must predict or find.
    pub hidden: Rows,
    /// What it is shown of users whom it never saw. Other users show their training rows.
    pub shown: Option<Rows>,
}

impl From<Rows> for Part {
    fn from(hidden: Rows) -> Self {
        Self { hidden, shown: None }
    }
}

impl Parts {
    pub(crate) fn map(&self, change: impl Fn(&Rows) -> Rows) -> Self {
        let part = |part: &Part| Part { hidden: change(&part.hidden), shown: part.shown.as_ref().map(&change) };
        Self { train: change(&self.train), valid: part(&self.valid), test: part(&self.test) }
    }

    /// Each part with its name in a split folder.
    pub(crate) fn files(&self) -> Vec<(&'static str, &Rows)> {
        let shown = [("valid_history.csv", &self.valid.shown), ("test_history.csv", &self.test.shown)];
        let main = [("train.csv", &self.train), ("valid.csv", &self.valid.hidden), ("test.csv", &self.test.hidden)];
        main.into_iter().chain(shown.into_iter().filter_map(|(name, rows)| Some((name, rows.as_ref()?)))).collect()
    }
}

impl Dataset {
    /// Takes ratings from a polars frame, whose columns are found as a file's are.
    pub fn from_frame(frame: &DataFrame, options: &ReadOptions) -> Result<Self> {
        Self::from_sheet(Sheet::from_frame("the frame", frame, "a polars frame")?, options)?.with_titles_file(options)
    }

    /// Adds titles and genres from a polars frame.
    pub fn with_titles(mut self, frame: &DataFrame) -> Result<Self> {
        self.notes.push(self.items.add_titles(&Sheet::from_frame("the titles frame", frame, "")?, false)?);
        Ok(self)
    }

    pub(super) fn from_sheet(sheet: Sheet, options: &ReadOptions) -> Result<Self> {
        let mut data = Self { name: sheet.name.clone(), ..Self::default() };
        let reading = ratings::read(sheet, options, &mut data.users, &mut data.items.ids)?;
        ensure!(
            !reading.rows.is_empty(),
            "{} has no ratings: it is empty below its header, or every rating is blank",
            data.name
        );
        Ok(Self {
            rows: reading.rows,
            unrated: reading.unrated,
            has_ratings: reading.has_ratings,
            notes: reading.notes,
            ..data
        })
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
        self.facts.get_or_init(|| rayon::join(|| Scale::of(self.rows.ratings()), || sides.map(distinct)))
    }

    /// What was understood, skipped and merged, a line each.
    pub fn summary(&self) -> Vec<String> {
        let ([users, items], count) = (self.active(), self.rows.len());
        let what = match self.has_ratings.then(|| self.scale()) {
            Some(scale) => format!("ratings from {} to {}", scale.low, scale.high),
            None => "clicks".into(),
        };
        self.notes.iter().cloned().chain([format!("{count} {what}, by {users} users on {items} items")]).collect()
    }

    /// Changes when any id, rating or genre does.
    pub(crate) fn fingerprint(&self) -> String {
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
        }
        self.users.names().chain(self.items.ids.names()).for_each(|name| digest.update([name, "\n"].concat()));
        digest.update(serde_json::to_vec(&self.items.details).unwrap_or_default());
        super::fetch::hex(&digest.finalize())
    }
}
