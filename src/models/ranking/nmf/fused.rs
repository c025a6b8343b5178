//! The graph's steps for the CPU, which keeps one row in cache for all its sweeps.

use super::*;
use crate::{
    compute::{cached::Cached, simd::*},
    models::parts::projection::{FoldIn, weights_of},
};

fn ridged_gram(side: &Table, ridge: f32) -> Table {
    let mut gram = side.gram();
    (0..gram.rows()).for_each(|at| gram.values_mut(at)[at] += ridge);
    gram
}

/// Improves each row of `moving` by exact steps along its coordinates. Returns the loss less `|X|²` and the fixed side's penalty.
fn descend(moving: &mut Table, fixed: &Table, gram: &Table, clicks: &Sparse, sweeps: usize) -> f64 {
    let factors = fixed.columns();
    let inverses: Vec<f32> = (0..factors).map(|at| gram.values(at)[at].recip()).collect();
    let all: Vec<u32> = (0..factors as u32).collect();
    let improve = |scratch: &mut Table, (row, vector): (usize, &mut [Lane])| {
        let (target, downhill) = scratch.lanes_mut().split_at_mut(vector.len());
        target.fill([0.0; WIDTH]);
        downhill.fill([0.0; WIDTH]);
        vectorised!(simd => {
            add_rows(simd, target, fixed.lanes(), clicks.indices(row), clicks.values(row));
            add_rows(simd, downhill, gram.lanes(), &all, vector.as_flattened());
            downhill.as_flattened_mut().iter_mut().zip(target.as_flattened()).for_each(|(slope, target)| *slope = target - *slope);
            for _ in 0..sweeps {
                for (at, (value, inverse)) in vector.as_flattened_mut().iter_mut().zip(&inverses).enumerate() {
                    let change = (downhill.as_flattened()[at] * inverse).max(-*value);
                    if change != 0.0 {
                        *value += change;
                        add_scaled(simd, downhill, -change, gram.row(at));
                    }
                }
            }
            -f64::from(dot(simd, vector, target) + dot(simd, vector, downhill))
        })
    };
    moving
        .par_rows_mut()
        .enumerate()
        .with_max_len(256)
        .map_init(|| Table::zeros(2, factors), improve)
        .collect::<Vec<_>>()
        .iter()
        .sum()
}

pub struct Fused<'a> {
    data: &'a Training,
    ridge: f32,
    users: Table,
    items: Table,
}

impl<'a> Fused<'a> {
    pub fn new(data: &'a Training, ridge: f32, items: Table) -> Self {
        Self { data, ridge, users: Table::zeros(data.users, items.columns()), items }
    }
}

impl Learner for Fused<'_> {
    fn epoch(&mut self, _: usize) -> Result<f64> {
        descend(&mut self.users, &self.items, &ridged_gram(&self.items, self.ridge), self.data.by_user(), SWEEPS);
        let loss =
            descend(&mut self.items, &self.users, &ridged_gram(&self.users, self.ridge), self.data.by_item(), SWEEPS);
        Ok(1.0 + loss / self.data.rows.len() as f64)
    }

    fn weights(&self) -> Weights {
        weights_of(&self.users, &self.items, self.data)
    }
}

pub struct Newcomers {
    ridge: f32,
    gram: Cached<Table>,
}

impl Newcomers {
    pub fn new(ridge: f32) -> Self {
        Self { ridge, gram: Cached::default() }
    }
}

impl FoldIn for Newcomers {
    fn fold_in(&self, items: &Table, clicks: &Sparse) -> Result<Table> {
        let mut vectors = Table::zeros(clicks.rows(), items.columns());
        descend(&mut vectors, items, self.gram.get_or_make(|| ridged_gram(items, self.ridge)), clicks, FOLD_IN_SWEEPS);
        Ok(vectors)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::parts::tests::{assert_close, clicks, queries, scores};

    #[test]
    fn both_engines_reach_the_same_losses_and_scores() {
        let data = clicks(40, 30);
        let mut queries = queries(&data, |user| user % 2 == 0);
        // This user's learned vector has not heard of their history.
        queries[0].items = &queries[0].items[1..];
        let [graph, fused] = [Engine::Graph, Engine::Fused].map(|engine| {
            let settings = Nmf { factors: 9, epochs: 3, engine, ..Nmf::defaults(&data.size()) };
            let mut trainer = Trainer::new(&data, Device::Cpu, 1);
            let model = settings.build(&settings.fit(&mut trainer).unwrap(), Device::Cpu).unwrap();
            let losses = Vec::from_iter(trainer.log.curves.iter().filter_map(|point| point.values.get("train_loss")));
            [Tensor::from_slice(&losses), scores(&*model, &queries)]
        });
        assert_eq!(graph[0].numel(), 3);
        fused.iter().zip(&graph).for_each(|(fused, graph)| assert_close(fused, graph, 1e-4));
    }
}
