//! A matrix in compressed sparse rows.

use super::memory::in_huge_pages;
use anyhow::{Result, ensure};
use std::{iter::zip, ops::Range};

/// Fewer are placed as soon by one thread.
const ENTRIES_FOR_A_THREAD: usize = 2_000_000;

/// Entries keep the order in which they were given within each row.
#[derive(Clone, Debug, PartialEq)]
pub struct Sparse {
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f32>,
    columns: usize,
}

/// Where each key's group starts once `keys` is sorted, and the total last.
pub fn group_starts(keys: &[u32], groups: usize) -> Vec<usize> {
    starts_of(keys.iter(), groups)
}

fn starts_of<'a>(keys: impl Iterator<Item = &'a u32>, groups: usize) -> Vec<usize> {
    let mut starts = vec![0; groups + 1];
    keys.for_each(|&key| starts[key as usize + 1] += 1);
    for group in 0..groups {
        starts[group + 1] += starts[group];
    }
    starts
}

/// The positions of `keys` in stable sorted order, and [`group_starts`].
pub fn group_positions(keys: &[u32], groups: usize) -> (Vec<u32>, Vec<usize>) {
    let starts = group_starts(keys, groups);
    let mut next = starts.clone();
    let mut positions = vec![0; keys.len()];
    for (position, &key) in keys.iter().enumerate() {
        positions[next[key as usize]] = position as u32;
        next[key as usize] += 1;
    }
    (positions, starts)
}

impl Sparse {
    /// A matrix with no rows yet.
    pub fn new(columns: usize) -> Self {
        Self { starts: vec![0], indices: Vec::new(), values: Vec::new(), columns }
    }

    /// Takes each row's columns and values.
    pub fn from_rows<Row: IntoIterator<Item = (u32, f32)>>(
        columns: usize,
        rows: impl IntoIterator<Item = Row>,
    ) -> Self {
        let mut matrix = Self::new(columns);
        rows.into_iter().for_each(|row| matrix.push_row(row));
        matrix
    }

    pub(crate) fn from_entries([rows, columns]: [usize; 2], row_of: &[u32], column_of: &[u32], values: &[f32]) -> Self {
        let entries = row_of.iter().zip(column_of).zip(values).map(|((&row, &column), &value)| (row, column, value));
        Self::scatter(group_starts(row_of, rows), columns, entries)
    }

    /// The entries of a row-major matrix whose size is above `bar`.
    pub(crate) fn from_dense(dense: &[f32], columns: usize, bar: f32) -> Self {
        let room = dense.iter().filter(|value| value.abs() > bar).count() + 1;
        let mut starts = vec![0];
        let mut indices = vec![0; room];
        let mut values = vec![0.0; room];
        let mut next = 0;
        for row in dense.chunks(columns) {
            // Writing every entry, and moving on only after a kept one, needs no branch.
            for (column, &value) in (0..).zip(row) {
                indices[next] = column;
                values[next] = value;
                next += usize::from(value.abs() > bar);
            }
            starts.push(next);
        }
        indices.truncate(next);
        values.truncate(next);
        Self { starts, indices, values, columns }
    }

    /// The rows of one or more matrices of the same width.
    pub(crate) fn stacked(blocks: &[Self]) -> Self {
        let count = blocks.iter().map(Self::count).sum();
        let mut all = Self {
            indices: in_huge_pages(Vec::with_capacity(count)),
            values: in_huge_pages(Vec::with_capacity(count)),
            ..Self::new(blocks[0].columns)
        };
        for block in blocks {
            all.starts.extend(block.starts[1..].iter().map(|start| all.indices.len() + start));
            all.indices.extend(&block.indices);
            all.values.extend(&block.values);
        }
        all
    }

    /// Checks parts that come from a file.
    pub(crate) fn from_parts(starts: Vec<usize>, indices: Vec<u32>, values: Vec<f32>, columns: usize) -> Result<Self> {
        let spans = starts.first() == Some(&0) && starts.is_sorted() && starts.last() == Some(&indices.len());
        let inside = indices.iter().max().is_none_or(|&index| (index as usize) < columns);
        ensure!(spans && inside && values.len() == indices.len(), "a sparse matrix is inconsistent");
        Ok(Self { starts, indices, values, columns })
    }

    /// The time goes in scattered writes. So several threads each read every entry, and write those of their own rows.
    fn scatter(
        starts: Vec<usize>,
        columns: usize,
        entries: impl Iterator<Item = (u32, u32, f32)> + Clone + Sync,
    ) -> Self {
        let count = starts[starts.len() - 1];
        let mut indices = in_huge_pages(vec![0; count]);
        let mut values = in_huge_pages(vec![0.0; count]);
        let shares = balanced_ranges(&starts, (count / ENTRIES_FOR_A_THREAD).clamp(1, rayon::current_num_threads()));
        let fill = |(rows, (indices, values)): (&Range<usize>, (&mut [u32], &mut [f32]))| {
            let mut next = Vec::from_iter(starts[rows.clone()].iter().map(|start| start - starts[rows.start]));
            entries.clone().for_each(|(row, column, value)| {
                if let Some(at) = next.get_mut((row as usize).wrapping_sub(rows.start)) {
                    indices[*at] = column;
                    values[*at] = value;
                    *at += 1;
                }
            });
        };
        let lengths = || shares.iter().map(|rows| starts[rows.end] - starts[rows.start]);
        let mut work = shares.iter().zip(zip(pieces(&mut indices, lengths()), pieces(&mut values, lengths())));
        // Callers may hold a lock, which a waiting rayon thread could ask for again.
        std::thread::scope(|scope| {
            let own = work.next();
            for share in work {
                scope.spawn(move || fill(share));
            }
            own.into_iter().for_each(fill);
        });
        Self { starts, indices, values, columns }
    }

    pub(crate) fn push_row(&mut self, entries: impl IntoIterator<Item = (u32, f32)>) {
        for (index, value) in entries {
            self.indices.push(index);
            self.values.push(value);
        }
        self.starts.push(self.indices.len());
    }

    /// For a matrix whose width was not known until its rows were.
    pub(crate) fn with_columns(self, columns: usize) -> Self {
        Self { columns, ..self }
    }

    pub(crate) fn select_rows(&self, rows: &[u32]) -> Self {
        Self::from_rows(self.columns, rows.iter().map(|&row| self.entries(row as usize)))
    }

    /// Takes each column from a row of some other matrix, which is `rows` wide. Rows of the result are sorted.
    pub(crate) fn from_columns<'a>(
        rows: usize,
        columns: impl ExactSizeIterator<Item = (&'a Self, usize)> + Clone + Sync,
    ) -> Self {
        let width = columns.len();
        let starts = starts_of(columns.clone().flat_map(|(matrix, row)| matrix.indices(row)), rows);
        let entries = (0..)
            .zip(columns)
            .flat_map(|(column, (matrix, row))| matrix.entries(row).map(move |(at, value)| (at, column, value)));
        Self::scatter(starts, width, entries)
    }

    /// Rows of the result are sorted.
    pub fn transpose(&self) -> Self {
        Self::from_columns(self.columns, (0..self.rows()).map(|row| (self, row)))
    }

    /// Its height.
    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// Its width.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Stored entries.
    pub fn count(&self) -> usize {
        self.indices.len()
    }

    #[inline(always)]
    pub(crate) fn span(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// The columns that a row has.
    #[inline(always)]
    pub fn indices(&self, row: usize) -> &[u32] {
        &self.indices[self.span(row)]
    }

    /// Their values.
    #[inline(always)]
    pub fn values(&self, row: usize) -> &[f32] {
        &self.values[self.span(row)]
    }

    pub(crate) fn values_mut(&mut self, row: usize) -> &mut [f32] {
        let span = self.span(row);
        &mut self.values[span]
    }

    /// Brings some rows' columns into cache. The loads overlap, which they cannot once stores come between them.
    #[inline]
    pub(crate) fn prefetch(&self, rows: &[u32]) {
        let touch =
            |&row: &u32| self.indices(row as usize).iter().step_by(16).take(4).fold(0, |bits, index| bits | index);
        std::hint::black_box(rows.iter().map(touch).fold(0, |bits, more| bits | more));
    }

    /// Starts to bring a whole row into cache, while another is in use.
    #[inline]
    pub(crate) fn fetch_ahead(&self, row: usize) {
        super::memory::fetch_ahead(self.indices(row));
        super::memory::fetch_ahead(self.values(row));
    }

    /// Both together.
    #[inline(always)]
    pub fn entries(&self, row: usize) -> impl Iterator<Item = (u32, f32)> + Clone + '_ {
        self.indices(row).iter().copied().zip(self.values(row).iter().copied())
    }

    pub(crate) fn parts(&self) -> (&[usize], &[u32], &[f32]) {
        (&self.starts, &self.indices, &self.values)
    }
}

/// Cuts the groups that `starts` describes into `parts` ranges with about as many entries each.
pub fn balanced_ranges(starts: &[usize], parts: usize) -> Vec<Range<usize>> {
    let groups = starts.len() - 1;
    let cut = |part: usize| match part {
        _ if part == parts => groups,
        _ => starts.partition_point(|&start| start < starts[groups] * part / parts),
    };
    (0..parts).map(|part| cut(part)..cut(part + 1)).collect()
}

/// Splits `slice` into consecutive pieces of the given lengths.
pub fn pieces<T>(mut slice: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.into_iter().map(|length| slice.split_off_mut(..length).expect("the lengths fit the slice")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_share_a_large_transposition_without_changing_it() {
        let row = |row: u32| (0..1000).map(move |at| (9 * at + row % 9, (row ^ at) as f32));
        let matrix = Sparse::from_rows(9000, (0..(3 * ENTRIES_FOR_A_THREAD / 1000) as u32).map(row));
        let with = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let shared = with(3).install(|| matrix.transpose());
        assert!(shared == with(1).install(|| matrix.transpose()));
        assert!(with(2).install(|| shared.transpose()) == matrix);
    }
}
