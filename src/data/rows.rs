//! Indexed ratings as a polars frame.

use super::repeats::positions_in;
use crate::{compute::sparse::Sparse, io::clock::Clock};
use anyhow::Result;
use polars::prelude::*;

/// The ticks in a second of [`Rows::in_common_units`].
const COMMON_PARTS: i64 = 1000;

/// A frame with the columns `user` and `item` (indices), `rating`, and perhaps `time` and `amount`.
/// A click is a rating of 1, and what was seen but not rated has NaN.
#[derive(Clone)]
pub struct Rows {
    frame: DataFrame,
    units: Units,
    /// Where repeats were merged: the events, and how many rows they made. Any rows dropped since are still among them.
    merged_from: Option<Arc<(Rows, usize)>>,
}

/// What the numbers in the `time` and `amount` columns mean.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Units {
    pub clock: Clock,
    /// The amount that weighs 1.
    pub typical_amount: f32,
}

impl Default for Units {
    fn default() -> Self {
        Self { clock: Clock::default(), typical_amount: 1.0 }
    }
}

impl Default for Rows {
    fn default() -> Self {
        Self::new(Vec::new(), Vec::new(), Vec::new(), None)
    }
}

impl Rows {
    pub(crate) fn new(users: Vec<u32>, items: Vec<u32>, ratings: Vec<f32>, times: Option<Vec<i64>>) -> Self {
        let height = users.len();
        let mut columns = vec![
            UInt32Chunked::from_vec("user".into(), users).into_column(),
            UInt32Chunked::from_vec("item".into(), items).into_column(),
            Float32Chunked::from_vec("rating".into(), ratings).into_column(),
        ];
        columns.extend(times.map(|times| Int64Chunked::from_vec("time".into(), times).into_column()));
        let frame = DataFrame::new(height, columns).expect("the columns have one length");
        Self { frame, units: Units::default(), merged_from: None }
    }

    /// Takes back a frame that came from [`Rows::frame`] and was filtered or joined.
    pub fn from_frame(frame: &DataFrame) -> Result<Self> {
        let time = frame.column("time").is_ok().then_some("time");
        let mut frame = frame.select(["user", "item", "rating"].into_iter().chain(time))?;
        frame.rechunk_mut();
        for column in ["user", "item"] {
            frame.column(column)?.u32()?.cont_slice()?;
        }
        frame.column("rating")?.f32()?.cont_slice()?;
        if time.is_some() {
            frame.column("time")?.i64()?.cont_slice()?;
        }
        let mut rows = Self { frame, ..Self::default() };
        if let Some(times) = rows.times() {
            rows.units.clock = Clock::of_numbers(times, 1).starting_at(times);
        }
        Ok(rows)
    }

    /// The frame itself.
    pub fn frame(&self) -> &DataFrame {
        &self.frame
    }

    fn column<T: PolarsNumericType>(&self, column: usize) -> &[T::Native] {
        let values: &ChunkedArray<T> = self.frame.columns()[column].as_materialized_series().as_ref().as_ref();
        values.cont_slice().expect("columns are contiguous and have no nulls")
    }

    /// The user index of each row.
    pub fn users(&self) -> &[u32] {
        self.column::<UInt32Type>(0)
    }

    /// The item index of each row.
    pub fn items(&self) -> &[u32] {
        self.column::<UInt32Type>(1)
    }

    /// The rating of each row.
    pub fn ratings(&self) -> &[f32] {
        self.column::<Float32Type>(2)
    }

    /// The time of each row, if the data had times.
    pub fn times(&self) -> Option<&[i64]> {
        self.frame.get_column_index("time").map(|at| self.column::<Int64Type>(at))
    }

    /// The same as days since 1970. Numbers that are no dates stay as they are.
    pub fn days(&self) -> Option<Vec<f64>> {
        Some(self.times()?.iter().map(|&tick| self.units.clock.day(tick)).collect())
    }

    /// Each row's count, or the weight of its kind of event, if the data had those. Merged rows have the sum.
    pub fn amounts(&self) -> Option<&[f32]> {
        self.frame.get_column_index("amount").map(|at| self.column::<Float32Type>(at))
    }

    pub(crate) fn units(&self) -> Units {
        self.units
    }

    /// These rows as they were before repeats were merged.
    pub(crate) fn events(&self) -> Self {
        let Some((events, pairs)) = self.merged_from.as_deref() else { return self.clone() };
        if *pairs == self.len() {
            return events.clone();
        }
        let positions = positions_in(events, self);
        events.filter(|row| positions[row].is_some())
    }

    /// Records that these rows stand for `events`.
    pub(crate) fn merged_from(self, events: Self) -> Self {
        Self { merged_from: Some(Arc::new((events, self.len()))), ..self }
    }

    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.frame.height()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows at whose position `keep` is true, in order.
    pub fn filter(&self, keep: impl FnMut(usize) -> bool) -> Self {
        let mask: NoNull<BooleanChunked> = (0..self.len()).map(keep).collect();
        let mut frame = self.frame.filter(&mask.into_inner()).expect("the mask has the frame's height");
        frame.rechunk_mut();
        self.with_frame(frame)
    }

    /// The rows whose rating passes the test. If all do, nothing is copied.
    pub(crate) fn with_values(&self, test: impl Fn(f32) -> bool) -> Self {
        let ratings = self.ratings();
        match ratings.iter().filter(|&&rating| test(rating)).count() {
            0 => self.slice(0..0),
            count if count == self.len() => self.clone(),
            _ => self.filter(|row| test(ratings[row])),
        }
    }

    pub(crate) fn slice(&self, rows: std::ops::Range<usize>) -> Self {
        self.with_frame(self.frame.slice(rows.start as i64, rows.len()))
    }

    /// The rows of users who have at least `least` of them.
    pub fn of_users_with(&self, least: usize) -> Self {
        let users = self.users();
        let counts = counts(self.users(), 0);
        self.filter(|row| counts[users[row] as usize] as usize >= least)
    }

    /// Only the users, items and ratings.
    pub(crate) fn bare(&self) -> Self {
        Self { frame: self.frame.drop_many(["time", "amount"]), ..Self::default() }
    }

    /// Forgets what was merged.
    pub(crate) fn without_events(&self) -> Self {
        Self { merged_from: None, ..self.clone() }
    }

    fn with_frame(&self, frame: DataFrame) -> Self {
        let merged_from = self.merged_from.clone().filter(|_| frame.height() > 0);
        Self { frame, units: self.units, merged_from }
    }

    fn with_column<T: PolarsNumericType>(&self, name: &str, values: Option<Vec<T::Native>>) -> Self
    where
        ChunkedArray<T>: IntoColumn,
    {
        let mut frame = self.frame.clone();
        if let Some(values) = values {
            frame.with_column(ChunkedArray::<T>::from_vec(name.into(), values).into_column()).expect("one value a row");
        }
        self.with_frame(frame)
    }

    pub(crate) fn with_ratings(&self, ratings: Vec<f32>) -> Self {
        self.with_column::<Float32Type>("rating", Some(ratings))
    }

    pub(crate) fn with_amounts(&self, amounts: Option<Vec<f32>>) -> Self {
        self.with_column::<Float32Type>("amount", amounts)
    }

    pub(crate) fn with_days(&self, days: Option<&[f64]>) -> Self {
        let clock = Clock::of_dates(COMMON_PARTS);
        let ticks = days.map(|days| days.iter().map(|day| (day / clock.day(1)).round() as i64).collect());
        self.with_column::<Int64Type>("time", ticks).with_units(Units { clock, ..self.units })
    }

    pub(crate) fn with_units(self, units: Units) -> Self {
        Self { units, ..self }
    }

    /// In units in which rows from different sources can be chained, with an amount of `typical` as 1.
    pub(crate) fn in_common_units(&self, typical: f32) -> Self {
        self.changed(&|rows| {
            let amounts = rows.amounts().map(|amounts| amounts.iter().map(|amount| amount / typical).collect());
            let rows = rows.with_days(rows.days().as_deref()).with_amounts(amounts);
            let units = Units { typical_amount: 1.0, ..rows.units };
            rows.with_units(units)
        })
    }

    /// Makes a change to each row, and to the events behind it.
    fn changed(&self, change: &dyn Fn(&Self) -> Self) -> Self {
        match self.merged_from {
            Some(_) => change(self).merged_from(change(&self.events())),
            None => change(self),
        }
    }

    /// Maps each old index through the given tables.
    pub(crate) fn renumber(&self, users: &[u32], items: &[u32]) -> Self {
        let map = |old: &[u32], new: &[u32]| Some(old.iter().map(|&index| new[index as usize]).collect());
        self.changed(&|rows| {
            rows.with_column::<UInt32Type>("user", map(rows.users(), users))
                .with_column::<UInt32Type>("item", map(rows.items(), items))
        })
    }

    /// These rows and then the others, which are in the same units. There are times only if both have them.
    pub(crate) fn chain(&self, other: &Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other } else { self }.clone();
        }
        let amounts_of =
            |rows: &Self| rows.amounts().map_or_else(|| vec![self.units.typical_amount; rows.len()], Vec::from);
        let amounts = self.amounts().or(other.amounts()).map(|_| [self, other].map(amounts_of).concat());
        let both = Self::new(
            [self.users(), other.users()].concat(),
            [self.items(), other.items()].concat(),
            [self.ratings(), other.ratings()].concat(),
            self.times().zip(other.times()).map(|(first, second)| [first, second].concat()),
        );
        let both = both.with_amounts(amounts).with_units(self.units);
        let is_merged = self.merged_from.is_some() || other.merged_from.is_some();
        if is_merged { both.merged_from(self.events().chain(&other.events())) } else { both }
    }

    /// The entries of a matrix with a row for each user.
    pub(crate) fn of_matrix(matrix: &Sparse) -> Self {
        let users = (0..matrix.rows()).flat_map(|user| matrix.span(user).map(move |_| user as u32)).collect();
        let (_, items, values) = matrix.parts();
        Self::new(users, items.to_vec(), values.to_vec(), None)
    }

    pub(crate) fn by_user(&self, shape: [usize; 2]) -> Sparse {
        Sparse::from_entries(shape, self.users(), self.items(), self.ratings())
    }
}

/// How often each index occurs, for at least `size` indices.
pub fn counts(indices: &[u32], size: usize) -> Vec<u32> {
    let mut counts = vec![0; size.max(index_bound(indices))];
    indices.iter().for_each(|&index| counts[index as usize] += 1);
    counts
}

/// One more than the largest index.
pub fn index_bound(indices: &[u32]) -> usize {
    indices.iter().copied().max().map_or(0, |index| index as usize + 1)
}
