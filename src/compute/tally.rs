//! Sums of sparse rows, at a cost that follows their entries and not their width.

use super::sparse::Sparse;

/// Adds `weight(n)` at `indices[n]`, which must be distinct. Reading eight totals before writing any
/// keeps loads from waiting on stores, which they do wherever store bypassing is switched off.
#[inline(always)]
pub fn add_each(totals: &mut [f32], indices: &[u32], weight: impl Fn(usize) -> f32) {
    let (groups, rest) = indices.as_chunks::<8>();
    for (number, &group) in groups.iter().enumerate() {
        let sums: [f32; 8] = std::array::from_fn(|at| totals[group[at] as usize] + weight(8 * number + at));
        group.into_iter().zip(sums).for_each(|(index, sum)| totals[index as usize] = sum);
    }
    (8 * groups.len()..).zip(rest).for_each(|(at, &index)| totals[index as usize] += weight(at));
}

/// Adds `weight` at each of `indices`, which must be distinct.
#[inline]
pub fn add_at(totals: &mut [f32], indices: &[u32], weight: f32) {
    add_each(totals, indices, |_| weight);
}

/// A running total for each column. Making one costs its width, so a thread keeps it between sums.
pub struct Tally {
    totals: Vec<f32>,
    /// The columns added to, with repeats, until there are so many that reading every column is quicker.
    touched: Vec<u32>,
    most_touched: usize,
    every_column: Vec<u32>,
    taken: Vec<f32>,
}

impl Tally {
    /// All zeros.
    pub fn new(columns: usize) -> Self {
        Self {
            totals: vec![0.0; columns],
            touched: Vec::new(),
            most_touched: columns / 2,
            every_column: Vec::new(),
            taken: Vec::new(),
        }
    }

    /// The same for a reader that only compares the totals with a bar, and so reads every column much sooner.
    pub fn for_scanning(columns: usize) -> Self {
        Self { most_touched: columns / 16, ..Self::new(columns) }
    }

    fn is_crowded(&self) -> bool {
        self.touched.len() > self.most_touched
    }

    /// Adds `weight(n)` to the column `indices[n]`. The columns of one call must be distinct.
    #[inline]
    pub fn add(&mut self, indices: &[u32], weight: impl Fn(usize) -> f32) {
        if !self.is_crowded() {
            self.touched.extend_from_slice(indices);
        }
        add_each(&mut self.totals, indices, weight);
    }

    /// Adds a row of `matrix`.
    #[inline]
    pub fn add_row(&mut self, matrix: &Sparse, row: usize) {
        let values = matrix.values(row);
        self.add(matrix.indices(row), |at| values[at]);
    }

    /// Adds `scale` times a row of `matrix`.
    #[inline]
    pub fn add_scaled_row(&mut self, matrix: &Sparse, row: usize, scale: f32) {
        let values = matrix.values(row);
        self.add(matrix.indices(row), |at| scale * values[at]);
    }

    /// Multiplies each column's total by its factor.
    pub fn multiply(&mut self, factors: &[f32]) {
        if self.is_crowded() {
            return self.totals.iter_mut().zip(factors).for_each(|(total, factor)| *total *= factor);
        }
        // A column may have been touched twice, so every total is read before any is written.
        self.taken.clear();
        self.taken.extend(self.touched.iter().map(|&column| self.totals[column as usize] * factors[column as usize]));
        self.touched.iter().zip(&self.taken).for_each(|(&column, &total)| self.totals[column as usize] = total);
    }

    /// Writes every column's total, and starts again from zeros.
    pub fn drain_into(&mut self, totals: &mut [f32]) {
        totals.copy_from_slice(&self.totals);
        self.totals.fill(0.0);
        self.touched.clear();
    }

    /// Sets a column's total back to 0.
    pub fn forget(&mut self, column: u32) {
        if let Some(total) = self.totals.get_mut(column as usize) {
            *total = 0.0;
        }
    }

    /// Hands `read` columns and their totals, and starts again from zeros.
    /// A total other than 0 comes once. Any column may also come with a 0, which means nothing.
    pub fn drain<T>(&mut self, read: impl FnOnce(&[u32], &mut [f32]) -> T) -> T {
        let result = if self.is_crowded() {
            self.every_column.extend(self.every_column.len() as u32..self.totals.len() as u32);
            let result = read(&self.every_column, &mut self.totals);
            self.totals.fill(0.0);
            result
        } else {
            let mut take = |column: u32| std::mem::take(&mut self.totals[column as usize]);
            let (groups, rest) = self.touched.as_chunks::<8>();
            self.taken.clear();
            groups.iter().for_each(|&group| self.taken.extend(group.map(&mut take)));
            self.taken.extend(rest.iter().map(|&column| take(column)));
            read(&self.touched, &mut self.taken)
        };
        self.touched.clear();
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_total_comes_once_whether_few_or_most_columns_are_touched() {
        for columns in [10, 1000] {
            let mut tally = Tally::new(columns);
            for _ in 0..2 {
                tally.add(&[0, 1, 2, 3, 4, 5, 6, 7, 9], |at| at as f32);
                tally.add(&[9, 2, 1], |_| -1.0);
                tally.forget(5);
                tally.multiply(&Vec::from_iter((0..columns).map(|column| if column == 9 { 2.0 } else { 1.0 })));
                let mut totals =
                    tally.drain(|columns, totals| Vec::from_iter(columns.iter().copied().zip(totals.to_vec())));
                totals.retain(|&(_, total)| total != 0.0);
                assert_eq!(totals, [(2, 1.0), (3, 3.0), (4, 4.0), (6, 6.0), (7, 7.0), (9, 14.0)]);
            }
        }
    }
}
