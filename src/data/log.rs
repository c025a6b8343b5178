//! Every row of one or more ratings tables, indexed, in the order of the files.

use super::{
    catalogue::Catalogue,
    id_column::{IdColumn, NO_ID},
    ids::Ids,
    oddities,
    rows::{Rows, Units},
};
use crate::io::{
    limits,
    options::{Layout, ReadOptions},
    ratings::{Piece, Roles},
    signal::{Punctuation, Signal, UNRATED, VOID},
    table::{Places, Table},
    times::{self, Times},
};
use anyhow::{Context, Result, bail, ensure};
use std::ops::Range;

/// Tables are read into one log, so that one reading of their dates and of their scale holds for all.
#[derive(Default)]
pub struct Log {
    pub users: Ids,
    pub items: Catalogue,
    pub notes: Vec<String>,
    user_of: IdColumn,
    item_of: IdColumn,
    values: Vec<f32>,
    /// The rows whose values are amounts, until the log is finished.
    weighed: Vec<Range<usize>>,
    times: Times,
    /// The rows, up to the first table without times.
    timed_rows: usize,
    punctuation: Punctuation,
    /// The first table's name, and its column of ratings if it has one.
    first: Option<(String, Option<usize>)>,
    /// The first row of each piece, with its file and places.
    pieces: Vec<(usize, String, Places)>,
}

impl Log {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn has_ratings(&self) -> bool {
        matches!(self.first, Some((_, Some(_))))
    }

    /// Adds a table's rows, and says what was understood of its columns.
    pub fn add(&mut self, table: &Table, options: &ReadOptions) -> Result<String> {
        let outline = &table.outline;
        let roles = Roles::find(outline, options).with_context(|| table.name.clone())?;
        let rating = roles.signal().column().filter(|_| matches!(roles.signal(), Signal::Ratings(_)));
        let (first, first_rating) = self.first.get_or_insert_with(|| (table.name.clone(), rating));
        let is_alike = rating.is_some() == first_rating.is_some() || outline.sample.is_empty();
        ensure!(is_alike, "only one of {first} and {} has a rating column", table.name);
        let start = self.len();
        roles.read(table, options, |piece| self.add_piece(piece, &table.name))?;
        self.weighed.extend(roles.signal().weighs().then_some(start..self.values.len()));
        if (roles.has_times() || self.len() == start) && self.timed_rows == start {
            self.timed_rows = self.len();
        }
        if let Roles::Long { user, item, .. } = roles {
            self.items.learn_subject(outline.name(item));
            match outline.names {
                Some(_) => self.check_header_is_not_repeated([user, item].map(|at| outline.name(at)))?,
                None if options.header.is_none() && start == 0 => self.check_first_row_is_no_header()?,
                None => {}
            }
        }
        self.items.learn_subject("");
        let titles = if options.items.is_none() { self.items.add_titles_of_log(table, options)? } else { None };
        Ok(Vec::from_iter([roles.describe(outline)].into_iter().chain(titles)).join(", "))
    }

    /// Adds a table of what people have seen, whatever it says of their ratings.
    pub fn add_unrated(&mut self, table: &Table) -> Result<()> {
        let (user, item) = table.outline.pair(&ReadOptions::default()).with_context(|| table.name.clone())?;
        let roles = Roles::Long { user, item, signal: Signal::Clicks, time: None, clock: None };
        let is_timed = self.timed_rows == self.len();
        let unrated = |piece: Piece| {
            let rows = piece.values.len();
            Piece { values: vec![UNRATED; rows], times: Times::unknown(if is_timed { rows } else { 0 }), ..piece }
        };
        roles.read(table, &ReadOptions::default(), |piece| self.add_piece(unrated(piece), &table.name))?;
        if is_timed {
            self.timed_rows = self.len();
        }
        Ok(())
    }

    fn add_piece(&mut self, piece: Piece, file: &str) -> Result<()> {
        let start = self.len();
        limits::rows(start + piece.values.len())?;
        if start + piece.values.len() > self.values.capacity() {
            limits::memory(20.0 * start as f64)?;
        }
        let mut values = piece.values;
        self.user_of.extend(&piece.users, &mut self.users, &mut values, &piece.places)?;
        self.item_of.extend(&piece.items, &mut self.items.ids, &mut values, &piece.places)?;
        self.values.extend(values);
        self.times.append(piece.times);
        self.punctuation.append(piece.punctuation);
        self.pieces.push((start, file.into(), piece.places));
        Ok(())
    }

    /// A row's file and line.
    fn place(&self, row: usize) -> String {
        let (start, file, places) = &self.pieces[self.pieces.partition_point(|(start, ..)| *start <= row) - 1];
        format!("{file}: {}", places.of(row - start))
    }

    fn check_header_is_not_repeated(&self, [user, item]: [&str; 2]) -> Result<()> {
        let Some(pair) = self.users.index(user).zip(self.items.ids.index(item)) else { return Ok(()) };
        let found = (0..self.len()).find(|&row| (self.user_of.indices[row], self.item_of.indices[row]) == pair);
        found.map_or(Ok(()), |row| {
            bail!("{} repeats the header: delete it, or put the files in a folder", self.place(row))
        })
    }

    /// Words above words may be a header. They are in doubt if nothing else in the file stands alone as they do.
    fn check_first_row_is_no_header(&self) -> Result<()> {
        const ENOUGH_ROWS: usize = 10;
        let is_words = |ids: &Ids| !ids.is_empty() && !ids.name(0).contains(|letter: char| letter.is_ascii_digit());
        if self.len() < ENOUGH_ROWS || self.has_ratings() || !is_words(&self.users) || !is_words(&self.items.ids) {
            return Ok(());
        }
        let pairs = || {
            self.user_of
                .indices
                .iter()
                .zip(&self.item_of.indices)
                .filter(|(user, item)| **user != NO_ID && **item != NO_ID)
        };
        let user_rows = super::rows::counts(&Vec::from_iter(pairs().map(|(user, _)| *user)), 0);
        let item_rows = super::rows::counts(&Vec::from_iter(pairs().map(|(_, item)| *item)), 0);
        let lone = pairs().filter(|(user, item)| user_rows[**user as usize] == 1 && item_rows[**item as usize] == 1);
        ensure!(!lone.eq([(&0, &0)]), "{} may be a header: pass --header yes or --header no", self.place(0));
        Ok(())
    }

    /// pandas writes `1.0` in a part that has a gap, and `1` in the others.
    fn check_ids_are_written_one_way(&self) -> Result<()> {
        for ids in [&self.users, &self.items.ids] {
            let floats = Vec::from_iter(ids.names().filter_map(|id| id.strip_suffix(".0")));
            let twins = Vec::from_iter(
                floats.iter().filter(|whole| whole.parse::<u64>().is_ok() && ids.index(whole).is_some()),
            );
            if twins.len() > 2 && 2 * twins.len() > floats.len() {
                bail!("{} ids are written both as `{1}` and as `{1}.0`: save them all one way", twins.len(), twins[0]);
            }
        }
        Ok(())
    }

    /// The rows between each two of `bounds`, without those that are no events.
    pub fn finish(&mut self, bounds: &[usize], options: &ReadOptions) -> Result<Vec<Rows>> {
        let file = self.first.as_ref().map(|(file, _)| file.clone()).unwrap_or_default();
        self.punctuation.check().with_context(|| file.clone())?;
        let times = std::mem::take(&mut self.times);
        let has_times = self.timed_rows == self.len() && self.timed_rows > 0;
        let times = has_times.then(|| times.resolve(options.dates, &mut self.notes)).transpose().context(file)?;
        let (times, clock) = times.unzip();
        let undated = times
            .iter()
            .flatten()
            .zip(&self.values)
            .filter(|(time, value)| **time == times::UNKNOWN && value.is_finite())
            .count();
        self.notes.extend((undated > 0).then(|| format!("{undated} row(s) have no time, and count as the earliest")));
        self.check_ids_are_written_one_way()?;
        if self.has_ratings() {
            self.set_marks_aside(options)?;
        }
        let has_gaps = self.values.iter().fold(false, |found, &value| found | (value == VOID));
        if has_gaps {
            self.note_gaps();
        }
        let amounts = self.take_amounts();
        let typical_amount = amounts.as_deref().map_or(1.0, median_above_zero);
        self.notes.extend(amounts.as_ref().map(|_| format!("an amount of {typical_amount} is typical and weighs 1; others weigh log2(1 + amount / {typical_amount})")));
        let units = Units { clock: clock.unwrap_or_default(), typical_amount };
        let [users, items] = [&mut self.user_of.indices, &mut self.item_of.indices].map(std::mem::take);
        let all =
            Rows::new(users, items, std::mem::take(&mut self.values), times).with_amounts(amounts).with_units(units);
        let part = |span: &[usize]| {
            let rows = all.slice(span[0]..span[1]);
            let values = rows.ratings();
            if has_gaps { rows.filter(|row| values[row] != VOID) } else { rows }
        };
        Ok(bounds.windows(2).map(part).collect())
    }

    /// Each row's amount, if any table had them. Their values become 1 for a click, and otherwise 0.
    fn take_amounts(&mut self) -> Option<Vec<f32>> {
        if self.weighed.is_empty() || self.has_ratings() {
            return None;
        }
        let mut amounts = vec![1.0; self.len()];
        for row in self.weighed.iter().cloned().flatten() {
            let value = &mut self.values[row];
            amounts[row] = if *value == VOID { 0.0 } else { std::mem::replace(value, f32::from(*value > 0.0)) };
        }
        let returns = amounts.iter().filter(|&&amount| amount < 0.0).count();
        self.notes.extend(
            (returns > 0).then(|| format!("{returns} row(s) with a count below 0 are returns, and cancel purchases")),
        );
        Some(amounts)
    }

    /// Sets aside the values that only mark a title as unrated, and refuses those that may.
    fn set_marks_aside(&mut self, options: &ReadOptions) -> Result<()> {
        let is_wide = options.layout == Some(Layout::Wide);
        let keeps_all = options.unrated.as_ref().is_some_and(Vec::is_empty);
        let mut tally = oddities::Tally::of(&self.values);
        // The anime layout's scale is 1 to 10, and -1 marks a title that was watched but not rated.
        let is_anime = self.items.subject.as_deref() == Some("anime");
        let mark =
            if is_wide { tally.blank_mark() } else { tally.lone_negative().filter(|&mark| is_anime && mark == -1.0) };
        if let Some(mark) = mark.filter(|_| !keeps_all) {
            self.values.iter_mut().filter(|value| **value == mark).for_each(|value| *value = UNRATED);
            self.notes.push(format!("{mark} is read as \"not rated\""));
            tally.remove(mark);
        }
        let has_blanks =
            self.len() < self.users.len() * self.items.ids.len() || self.values.iter().any(|value| value.is_nan());
        ensure!(
            !is_wide || has_blanks || keeps_all || !tally.starts_at_zero(),
            "{}: the matrix has no blanks, so 0 may be one: pass --unrated 0, or --unrated none if it is a rating",
            self.place(self.values.iter().position(|&value| value == 0.0).unwrap_or(0))
        );
        if is_wide {
            self.values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = VOID);
        }
        let Some(oddity) = tally.oddity().filter(|_| !keeps_all) else { return Ok(()) };
        let row = self.values.iter().position(|value| oddity.values.contains(value)).unwrap_or(0);
        let column = self.first.as_ref().and_then(|(_, column)| *column).filter(|_| !is_wide);
        bail!("{}: {}", self.place(row), oddity.explain(self.values[row], column))
    }

    fn note_gaps(&mut self) {
        let mut counts = [0; 3];
        for row in (0..self.len()).filter(|&row| self.values[row] == VOID) {
            match (self.user_of.indices[row], self.item_of.indices[row]) {
                (NO_ID, NO_ID) => {}
                (NO_ID, _) => counts[0] += 1,
                (_, NO_ID) => counts[1] += 1,
                _ => counts[2] += usize::from(!self.has_ratings()),
            }
        }
        let causes = ["no user", "no item", "no event, or a count of 0,"];
        let noted = counts.into_iter().zip(causes).filter(|(count, _)| *count > 0);
        self.notes.extend(noted.map(|(count, cause)| format!("{count} row(s) with {cause} skipped")));
    }
}

fn median_above_zero(amounts: &[f32]) -> f32 {
    let mut positive = Vec::from_iter(amounts.iter().copied().filter(|&amount| amount > 0.0));
    let middle = positive.len() / 2;
    if positive.is_empty() { 1.0 } else { *positive.select_nth_unstable_by(middle, f32::total_cmp).1 }
}
