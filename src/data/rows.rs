//! Indexed ratings as a polars frame.

use crate::compute::sparse::Sparse;
use anyhow::Result;
use polars::prelude::*;

/// A frame with the columns `user` and `item` (indices), `rating`, and perhaps `time`.
/// A click is a rating of 1, and what was seen but not rated has NaN.
#[derive(Clone)]
pub struct Rows(DataFrame);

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
        Self(DataFrame::new(height, columns).expect("the columns have one length"))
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
        Ok(Self(frame))
    }

    /// The frame itself.
    pub fn frame(&self) -> &DataFrame {
        &self.0
    }

    fn column<T: PolarsNumericType>(&self, column: usize) -> &[T::Native] {
        let values: &ChunkedArray<T> = self.0.columns()[column].as_materialized_series().as_ref().as_ref();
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
        (self.0.width() > 3).then(|| self.column::<Int64Type>(3))
    }

    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.0.height()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows at whose position `keep` is true, in order.
    pub fn filter(&self, keep: impl FnMut(usize) -> bool) -> Self {
        let mask: NoNull<BooleanChunked> = (0..self.len()).map(keep).collect();
        let mut frame = self.0.filter(&mask.into_inner()).expect("the mask has the frame's height");
        frame.rechunk_mut();
        Self(frame)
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
        Self(self.0.slice(rows.start as i64, rows.len()))
    }

    /// The rows of users who have at least `least` of them.
    pub fn of_users_with(&self, least: usize) -> Self {
        let users = self.users();
        let counts = counts(self.users(), 0);
        self.filter(|row| counts[users[row] as usize] as usize >= least)
    }

    pub(crate) fn without_times(&self) -> Self {
        Self(self.0.drop("time").unwrap_or_else(|_| self.0.clone()))
    }

    pub(crate) fn with_ratings(&self, ratings: Vec<f32>) -> Self {
        let mut frame = self.0.clone();
        frame.with_column(Float32Chunked::from_vec("rating".into(), ratings).into_column()).expect("one rating a row");
        Self(frame)
    }

    /// Maps each old index through the given tables, and drops the times.
    pub(crate) fn renumber(&self, users: &[u32], items: &[u32]) -> Self {
        let map = |name: &str, old: &[u32], new: &[u32]| {
            UInt32Chunked::from_vec(name.into(), old.iter().map(|&index| new[index as usize]).collect()).into_column()
        };
        let columns =
            vec![map("user", self.users(), users), map("item", self.items(), items), self.0.columns()[2].clone()];
        Self(DataFrame::new(self.len(), columns).expect("the columns have one length"))
    }

    /// These rows and then the others, without times.
    pub(crate) fn chain(&self, other: &Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other } else { self }.without_times();
        }
        let ratings = [self.ratings(), other.ratings()].concat();
        Self::new([self.users(), other.users()].concat(), [self.items(), other.items()].concat(), ratings, None)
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
