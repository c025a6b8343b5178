//! Non-negative factorisation of the click matrix, `min |X - W Hᵀ|² + regularization × (|W|² + |H|²)`,
//! by coordinate descent with several sweeps for each sparse product (Gillis and Glineur 2012).

use crate::{
    compute::{cached::Cached, simd::*},
    models::parts::{
        self,
        prelude::*,
        projection::{FoldIn, Projection, weights_of},
    },
};

const SWEEPS: usize = 3;
const FOLD_IN_SWEEPS: usize = 30;

/// Non-negative factorisation of the click matrix.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Nmf {
    /// Length of each user's and item's vector.
    #[schemars(range(min = 1, max = 4096))]
    pub factors: usize,
    /// Most passes over the data; a full-batch step or a Gibbs sweep is one.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub epochs: usize,
    /// Strength of the penalty on weights.
    #[schemars(range(min = 0.0, max = 1e12))]
    pub regularization: f64,
    /// Epochs without a better validation figure before stopping; 0 runs them all and keeps the last.
    #[schemars(range(min = 0, max = 10_000_000))]
    pub patience: usize,
}

impl Recipe for Nmf {
    const NAME: &str = "nmf";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "non-negative factorisation of the click matrix";
    const SEARCH: &[Dimension] = &[("factors", 4.0, 256.0), ("regularization", 0.1, 100.0)];

    fn defaults(size: &Size) -> Self {
        let rows = size.rows as f64;
        Self {
            factors: (2.0 * rows.powf(0.25)).ceil() as usize,
            epochs: 30,
            regularization: tidy(0.02 * rows.sqrt()),
            patience: 10,
        }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let data = trainer.data;
        parts::require_vectors(data, self.factors, 5)?;
        // Each component starts as the clicks of a few random users, which is far nearer the answer than noise.
        let mut items = Table::zeros(data.items, self.factors);
        let order = random::permutation(&mut trainer.random(), data.users);
        for (at, &user) in order.iter().cycle().take(8 * self.factors).enumerate() {
            data.by_user()
                .indices(user as usize)
                .iter()
                .for_each(|&item| items.values_mut(item as usize)[at / 8] += 0.25);
        }
        let mut descent =
            Descent { data, ridge: self.regularization as f32, users: Table::zeros(data.users, self.factors), items };
        trainer.run(&mut descent, Schedule::new(self.epochs, self.patience, NDCG).every(5), |weights| {
            self.build(weights, Device::Cpu)
        })
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        Projection::load(weights, Newcomers { ridge: self.regularization as f32, gram: Cached::default() })
    }
}

fn ridged_gram(side: &Table, ridge: f32) -> Table {
    let mut gram = side.gram();
    (0..gram.rows()).for_each(|at| gram.values_mut(at)[at] += ridge.max(1e-6));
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

struct Descent<'a> {
    data: &'a Training,
    ridge: f32,
    users: Table,
    items: Table,
}

impl Learner for Descent<'_> {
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

struct Newcomers {
    ridge: f32,
    gram: Cached<Table>,
}

impl FoldIn for Newcomers {
    fn fold_in(&self, items: &Table, clicks: &Sparse) -> Result<Table> {
        let mut vectors = Table::zeros(clicks.rows(), items.columns());
        descend(&mut vectors, items, self.gram.get_or_make(|| ridged_gram(items, self.ridge)), clicks, FOLD_IN_SWEEPS);
        Ok(vectors)
    }
}
