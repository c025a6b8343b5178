//! The few values that a visible unit can take.

use crate::models::parts::prelude::*;

/// A finer scale is cut into about this many levels, with as many ratings each.
const MOST_LEVELS: usize = 12;

pub struct Levels {
    /// The mean rating of each.
    pub means: Vec<f32>,
    /// A rating from one of these up is of the next level.
    bounds: Vec<f32>,
}

impl Levels {
    pub fn of(data: &Training) -> Self {
        let mut sorted = data.rows.ratings().to_vec();
        sorted.par_sort_unstable_by(f32::total_cmp);
        let values = Vec::from_iter(sorted.chunk_by(f32::eq));
        let least = if values.len() > MOST_LEVELS { sorted.len() / MOST_LEVELS } else { 1 };
        let mut levels = Self { means: Vec::new(), bounds: Vec::new() };
        let mut start = 0;
        let mut end = 0;
        for equal in values {
            end += equal.len();
            if end - start >= least || end == sorted.len() {
                let sum: f64 = sorted[start..end].iter().copied().map(f64::from).sum();
                levels.means.push((sum / (end - start) as f64) as f32);
                levels.bounds.extend(sorted.get(end).map(|&next| equal[0].midpoint(next).max(equal[0].next_up())));
                start = end;
            }
        }
        levels
    }

    pub fn load(weights: &Weights) -> Result<Self> {
        let levels = Self { means: weights.values("level_means")?, bounds: weights.values("level_bounds")? };
        ensure!(levels.means.len() == levels.bounds.len() + 1, "the levels and their bounds differ in number");
        Ok(levels)
    }

    pub fn weights(&self) -> Weights {
        let named = [("level_means", &self.means), ("level_bounds", &self.bounds)];
        named.into_iter().map(|(name, values)| (name, Tensor::from_slice(values))).collect()
    }

    pub fn count(&self) -> usize {
        self.means.len()
    }

    /// The visible unit that a rating turns on.
    pub fn unit(&self, item: u32, rating: f32) -> u32 {
        item * self.count() as u32 + self.bounds.partition_point(|&bound| bound <= rating) as u32
    }

    /// A row of visible units for each history.
    pub fn visible<Row>(&self, items: usize, histories: impl Iterator<Item = Row>, device: Device) -> Bags
    where
        Row: Iterator<Item = (u32, f32)>,
    {
        let rows = histories.map(|history| history.map(|(item, rating)| (self.unit(item, rating), 1.0)));
        Bags::new(&Sparse::from_rows(items * self.count(), rows), device)
    }
}
