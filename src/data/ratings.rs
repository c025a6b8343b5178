//! A table of ratings becomes indexed rows.

use super::{
    columns::{ReadOptions, Roles},
    ids::Ids,
    rows::Rows,
    sheet::{Batch, Sheet, ShortRows, as_text},
    values::{self, Time},
};
use crate::compute::sparse::group_positions;
use anyhow::{Context, Result, bail, ensure};
use polars::prelude::*;

const MOST_ROWS: usize = 1_000_000_000;
const LARGEST_RATING: f32 = 1e6;

/// What one ratings table held.
pub struct Reading {
    pub rows: Rows,
    /// Pairs without a rating: seen, so never recommended, but not learned from.
    pub unrated: Rows,
    pub has_ratings: bool,
    pub notes: Vec<String>,
}

/// Reads a table, adding its ids to `users` and `items`.
pub fn read(sheet: Sheet, options: &ReadOptions, users: &mut Ids, items: &mut Ids) -> Result<Reading> {
    let (name, outline) = (sheet.name.clone(), &sheet.outline);
    let roles = outline.roles(options).with_context(|| name.clone())?;
    let labelled =
        [("user", Some(roles.user)), ("item", Some(roles.item)), ("rating", roles.rating), ("time", roles.time)];
    let understood: Vec<_> =
        labelled.iter().filter_map(|(role, column)| Some(format!("{role} {}", outline.label((*column)?)))).collect();
    let mut notes = vec![format!("{name}: {}; {}", sheet.form, understood.join(", "))];
    let is_anime = outline.find("anime") == Some(roles.item);

    let Columns { users: user_of, items: item_of, ratings, times } = Columns::read(&sheet, roles, users, items)?;
    drop(sheet);
    let times = roles.time.map(|_| times.resolve(&mut notes)).transpose().with_context(|| name.clone())?;
    let ratings = if roles.rating.is_some() { ratings } else { vec![1.0; user_of.len()] };
    let mut rows = Rows::new(user_of, item_of, ratings, times);

    // The anime layout's scale is 1 to 10, and -1 marks a title that was watched but not rated.
    let marks_unrated =
        is_anime && rows.ratings().iter().all(|&rating| rating == -1.0 || rating >= 0.0 || rating.is_nan());
    let is_unrated = |rating: f32| rating.is_nan() || (marks_unrated && rating == -1.0);
    let mut unrated = Rows::default();
    if rows.ratings().iter().any(|&rating| is_unrated(rating)) {
        let ratings = rows.ratings();
        let empty = ratings.iter().filter(|rating| rating.is_nan()).count();
        unrated = rows.filter(|row| is_unrated(ratings[row])).without_times();
        notes.extend((empty > 0).then(|| format!("{empty} row(s) with an empty rating skipped")));
        notes.extend(
            (unrated.len() > empty)
                .then(|| format!("{} row(s) of -1 (watched, not rated) set aside", unrated.len() - empty)),
        );
        rows = rows.filter(|row| !is_unrated(ratings[row]));
    }
    let before = rows.len();
    let rows = keep_latest(rows, users.len(), items.len());
    notes.extend(
        (rows.len() < before)
            .then(|| format!("{} repeated user-item pair(s) merged, keeping the latest", before - rows.len())),
    );
    notes.extend(roles.rating.is_none().then(|| "no rating column: every row is a click".to_owned()));
    Ok(Reading { rows, unrated, has_ratings: roles.rating.is_some(), notes })
}

#[derive(Default)]
struct Columns {
    users: Vec<u32>,
    items: Vec<u32>,
    /// NaN stands for an empty cell until those rows are set aside.
    ratings: Vec<f32>,
    times: Times,
}

const EMPTY_ID: u32 = u32::MAX;

impl Columns {
    fn read(sheet: &Sheet, roles: Roles, users: &mut Ids, items: &mut Ids) -> Result<Self> {
        let wanted = [roles.user, roles.item, roles.rating.unwrap_or(roles.user), roles.time.unwrap_or(roles.user)];
        let (mut all, mut has_blank_rows) = (Self::default(), false);
        let (mut user_numbers, mut item_numbers) = (Vec::new(), Vec::new());
        let decimal =
            roles.rating.filter(|&column| ![Some(roles.user), Some(roles.item), roles.time].contains(&Some(column)));
        sheet.batches(&wanted, decimal, ShortRows::Refuse, |batch| {
            let first = all.users.len();
            let (users_and_times, items_and_ratings) = rayon::join(
                || {
                    intern(&batch.columns[0], users, &mut user_numbers, &mut all.users)?;
                    roles.time.map_or(Ok(()), |_| all.times.extend(batch, &batch.columns[3]))
                },
                || {
                    intern(&batch.columns[1], items, &mut item_numbers, &mut all.items)?;
                    roles.rating.map_or(Ok(()), |_| extend_ratings(batch, &batch.columns[2], &mut all.ratings))
                },
            );
            items_and_ratings.and(users_and_times)?;
            ensure!(all.users.len() <= MOST_ROWS, "it has more than the limit of {MOST_ROWS} rows");
            let has_gaps = all.users[first..].contains(&EMPTY_ID) || all.items[first..].contains(&EMPTY_ID);
            let suspects = if has_gaps { first..all.users.len() } else { 0..0 };
            for row in suspects.filter(|&row| all.users[row] == EMPTY_ID || all.items[row] == EMPTY_ID) {
                let is_blank =
                    all.users[row] == all.items[row] && all.ratings.get(row).is_none_or(|rating| rating.is_nan());
                let role = if all.users[row] == EMPTY_ID { "user" } else { "item" };
                ensure!(is_blank, "{}: the {role} is empty", batch.place(row - first));
                has_blank_rows = true;
            }
            Ok(())
        })?;
        if has_blank_rows {
            all.drop_blank_rows();
        }
        Ok(all)
    }

    fn drop_blank_rows(&mut self) {
        fn retain<T>(column: &mut Vec<T>, users: &[u32]) {
            let mut users = users.iter();
            column.retain(|_| users.next() != Some(&EMPTY_ID));
        }
        retain(&mut self.items, &self.users);
        retain(&mut self.ratings, &self.users);
        retain(&mut self.times.day_first, &self.users);
        retain(&mut self.times.month_first, &self.users);
        self.users.retain(|&user| user != EMPTY_ID);
    }
}

/// Appends each cell's index. `by_number` remembers those of small whole numbers, which spares hashing them.
fn intern(column: &Column, ids: &mut Ids, by_number: &mut Vec<u32>, indices: &mut Vec<u32>) -> Result<()> {
    const SMALL: usize = 1 << 24;
    if let Some(numbers) = column.try_i64().filter(|numbers| !numbers.has_nulls()) {
        // Zero stands for unknown, so that untouched pages cost nothing.
        if by_number.is_empty() {
            *by_number = vec![0; SMALL];
        }
        let mut index = |&number: &i64| match by_number.get_mut(number as usize) {
            Some(known @ 1..) => *known - 1,
            slot => {
                let index = ids.intern(&number.to_string());
                slot.into_iter().for_each(|slot| *slot = index + 1);
                index
            }
        };
        numbers.data_views().for_each(|numbers| indices.extend(numbers.iter().map(&mut index)));
        return Ok(());
    }
    for chunk in as_text(column)?.downcast_iter() {
        // Files are usually sorted by one of the two ids.
        let (mut last_name, mut last_index) = ("", EMPTY_ID);
        indices.extend(chunk.iter().map(|cell| {
            let name = cell.unwrap_or("");
            if name != last_name {
                let trimmed = values::unshielded(name.trim());
                (last_name, last_index) = (name, if trimmed.is_empty() { EMPTY_ID } else { ids.intern(trimmed) });
            }
            last_index
        }));
    }
    Ok(())
}

/// A cell of a rating column; `None` if it is empty.
#[inline]
pub fn rating(cell: &str) -> Result<Option<f32>> {
    match values::number(cell).or_else(|| values::verdict(cell)) {
        Some(rating) if rating.abs() <= LARGEST_RATING => Ok(Some(rating)),
        Some(_) => bail!(
            "the rating `{cell}` is beyond the limit of ±{LARGEST_RATING}; --rating-column chooses another column"
        ),
        None if cell.trim().is_empty() => Ok(None),
        None => bail!("the rating `{cell}` is not a finite number"),
    }
}

fn extend_ratings(batch: &Batch, column: &Column, ratings: &mut Vec<f32>) -> Result<()> {
    let first = ratings.len();
    if column.dtype().is_primitive_numeric() {
        let numbers = column.cast(&DataType::Float32)?;
        let (numbers, is_sound) = (numbers.f32()?, |number: &f32| number.abs() <= LARGEST_RATING);
        if numbers.downcast_iter().all(|chunk| {
            chunk.values().iter().all(is_sound) || chunk.non_null_values_iter().all(|number| is_sound(&number))
        }) {
            numbers.fill_null_with_values(f32::NAN)?.data_views().for_each(|numbers| ratings.extend(numbers));
            return Ok(());
        }
    }
    for chunk in column.cast(&DataType::String)?.str()?.downcast_iter() {
        for cell in chunk {
            let parsed = rating(cell.unwrap_or("")).with_context(|| batch.place(ratings.len() - first))?;
            ratings.push(parsed.unwrap_or(f32::NAN));
        }
    }
    Ok(())
}

/// Times under both readings of dates such as 01/02/2024, until the whole column has been seen.
#[derive(Default)]
struct Times {
    day_first: Vec<i64>,
    /// Empty while it would equal `day_first`.
    month_first: Vec<i64>,
    not_day_first: bool,
    not_month_first: bool,
    ambiguous: Option<String>,
}

impl Times {
    fn extend(&mut self, batch: &Batch, column: &Column) -> Result<()> {
        // A row without a time counts as the earliest.
        const UNKNOWN: i64 = i64::MIN;
        let first = self.day_first.len();
        if self.ambiguous.is_none() && (column.dtype().is_integer() || column.dtype().is_temporal()) {
            let times = column.cast(&DataType::Int64)?.i64()?.fill_null_with_values(UNKNOWN)?;
            times.data_views().for_each(|times| self.day_first.extend(times));
            return Ok(());
        }
        for cell in as_text(column)?.downcast_iter().flatten().map(|cell| cell.unwrap_or("")) {
            let place = || batch.place(self.day_first.len() - first);
            let time = values::time(cell).or_else(|| cell.trim().is_empty().then(|| Time::exactly(UNKNOWN)));
            let Some(time) = time else {
                bail!("{}: the time `{cell}` is not a number or a date; --time-column none ignores times", place())
            };
            if time.day_first != time.month_first && self.ambiguous.is_none() {
                self.ambiguous = Some(format!("`{cell}` on {}", place()));
                self.month_first = self.day_first.clone();
            }
            self.day_first.push(time.day_first.unwrap_or(UNKNOWN));
            if self.ambiguous.is_some() {
                self.month_first.push(time.month_first.unwrap_or(UNKNOWN));
                self.not_day_first |= time.day_first.is_none();
                self.not_month_first |= time.month_first.is_none();
            }
        }
        Ok(())
    }

    fn resolve(self, notes: &mut Vec<String>) -> Result<Vec<i64>> {
        let Some(example) = self.ambiguous else { return Ok(self.day_first) };
        if self.not_day_first != self.not_month_first {
            notes.push(format!("dates are read {} first", if self.not_day_first { "month" } else { "day" }));
            return Ok(if self.not_day_first { self.month_first } else { self.day_first });
        }
        // Only the order of times is used, so two readings that agree on it are as good as one.
        let mut both: Vec<_> = self.day_first.iter().zip(&self.month_first).collect();
        both.sort_unstable();
        ensure!(
            !self.not_day_first && both.is_sorted_by_key(|(_, month_first)| *month_first),
            "dates such as {example} may be day first or month first: write them as 2024-01-31, or pass --time-column none"
        );
        Ok(self.day_first)
    }
}

/// Keeps one row for each user and item: the latest, or among equals the last in the file.
fn keep_latest(rows: Rows, users: usize, items: usize) -> Rows {
    // Most files already list each user's rows together.
    let positions = (!rows.users().is_sorted()).then(|| group_positions(rows.users(), users).0);
    let (user_of, item_of, times) = (rows.users(), rows.items(), rows.times());
    let (mut latest, mut superseded) = (vec![(u32::MAX, 0); items], Vec::new());
    for row in (0..user_of.len()).map(|at| positions.as_ref().map_or(at, |positions| positions[at] as usize)) {
        let slot = &mut latest[item_of[row] as usize];
        if slot.0 == user_of[row] {
            let earlier = slot.1 as usize;
            let loser = if times.is_some_and(|times| times[row] < times[earlier]) { row } else { earlier };
            superseded.resize(rows.len(), false);
            superseded[loser] = true;
            if loser == row {
                continue;
            }
        }
        *slot = (user_of[row], row as u32);
    }
    if superseded.is_empty() { rows } else { rows.filter(|row| !superseded[row]) }
}
