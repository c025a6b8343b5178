//! The graph's objective and gradient in one threaded, vectorised pass over the ratings.
//!
//! A user's row is `[factors, bias, 1]` and an item's is `[factors, 1, bias]`, so a prediction is one dot
//! product plus the offset, and each side's gradient is the other's rows summed with the errors' signs.

mod pass;

use super::*;
use crate::compute::{
    adam::Moments,
    simd::*,
    sparse::{balanced_ranges, pieces},
};
use pass::{Pass, Slot, penalise};
use std::ops::Range;

/// A table of parameters with its gradient.
pub struct Variable {
    values: Table,
    pub gradient: Table,
    moments: Moments,
}

impl Variable {
    fn new(start: &Tensor) -> Self {
        let values = Table::from_tensor(start);
        Self {
            gradient: Table::zeros(values.rows(), values.columns()),
            moments: Moments::new(values.lanes().len() * WIDTH),
            values,
        }
    }

    fn step(&mut self, rate: f64) {
        self.moments.step(self.values.lanes_mut().as_flattened_mut(), self.gradient.lanes().as_flattened(), rate);
    }
}

pub struct Fused<'a> {
    problem: Problem<'a>,
    factors: usize,
    pub users: Variable,
    pub items: Variable,
    pub offset: Variable,
    pub genres: Option<Variable>,
    /// Each thread's users, and its own copy of the items, in which it sums their gradient.
    shares: Vec<(Range<usize>, Vec<Slot>)>,
}

impl<'a> Fused<'a> {
    pub fn new(problem: Problem<'a>, start: &Weights) -> Result<Self> {
        let user_bias = start.get("user_bias")?;
        let item_bias = start.get("item_bias")?;
        let users = Variable::new(&Tensor::cat(&[start.get("user_factors")?, user_bias, &user_bias.ones_like()], 1));
        let items = Variable::new(&Tensor::cat(&[start.get("item_factors")?, &item_bias.ones_like(), item_bias], 1));
        let genres = start.get("genre_factors").ok().map(|factors| Variable::new(&factors.constant_pad_nd([0, 2])));
        let ranges = balanced_ranges(problem.data.by_user().parts().0, rayon::current_num_threads());
        let shares = ranges.into_iter().map(|range| (range, Vec::new())).collect();
        Ok(Self {
            problem,
            factors: users.values.columns() - 2,
            users,
            items,
            offset: Variable::new(start.get("offset")?),
            genres,
            shares,
        })
    }

    /// A row with ones for the factors, and for the bias if there is a place for it.
    fn mask(&self, bias: Option<usize>) -> Table {
        let mut mask = Table::zeros(1, self.factors + 2);
        (0..self.factors).chain(bias).for_each(|term| mask.values_mut(0)[term] = 1.0);
        mask
    }

    /// Fills every gradient, and returns the objective.
    pub fn differentiate(&mut self) -> f64 {
        let data = self.problem.data;
        let regularization = self.problem.regularization as f32;
        let width = self.users.values.width();
        let [user_mask, item_mask, genre_mask] =
            [Some(self.factors), Some(self.factors + 1), None].map(|bias| self.mask(bias));
        let with_genres = self.genres.as_ref().map(|genres| {
            let mut vectors = self.items.values.clone();
            vectorised!(simd => for item in 0..data.items {
                add_rows(simd, vectors.row_mut(item), genres.values.lanes(), data.genres.indices(item), data.genres.values(item));
            });
            vectors
        });
        let item_vectors = with_genres.as_ref().unwrap_or(&self.items.values).lanes();
        let pass = Pass {
            ratings: data.by_user(),
            users: self.users.values.lanes(),
            offset: self.offset.values.values(0)[0],
            per_unit: self.problem.unit.recip(),
            learned: user_mask.lanes(),
            regularization,
        };
        let user_gradients =
            pieces(self.users.gradient.lanes_mut(), self.shares.iter().map(|(users, _)| users.len() * width));
        let run = |((users, slots), user_gradient): (&mut (Range<usize>, Vec<Slot>), &mut [Lane])| {
            let users = users.clone();
            slots.clear();
            slots.extend(item_vectors.iter().map(|&value| Slot { value, gradient: [0.0; WIDTH] }));
            // A constant width lets the compiler keep a row of up to six factors in one register.
            match width {
                1 => vectorised!(simd => pass.run(simd, 1, users, user_gradient, slots)),
                _ => vectorised!(simd => pass.run(simd, width, users, user_gradient, slots)),
            }
        };
        let sums: Vec<[f64; 2]> = self.shares.par_iter_mut().zip(user_gradients).map(run).collect();
        self.offset.gradient.values_mut(0)[0] = sums.iter().map(|sums| sums[1]).sum::<f64>() as f32;
        let mut objective = sums.iter().map(|sums| sums[0]).sum();

        let Self { items, genres, shares, .. } = self;
        items.gradient.lanes_mut().fill([0.0; WIDTH]);
        vectorised!(simd => {
            for (_, slots) in shares.iter() {
                for (total, slot) in items.gradient.lanes_mut().iter_mut().zip(slots) {
                    (load(simd, total) + load(simd, &slot.gradient)).store_array(total);
                }
            }
            if let Some(Variable { values, gradient, .. }) = genres {
                gradient.lanes_mut().fill([0.0; WIDTH]);
                for item in 0..data.items {
                    add_to_rows(simd, gradient.lanes_mut(), data.genres.indices(item), data.genres.values(item), items.gradient.row(item));
                }
                for genre in 0..values.rows() {
                    penalise(simd, values.row(genre), gradient.row_mut(genre), genre_mask.lanes(), 0.0);
                }
            }
            for item in 0..data.items {
                let penalty = penalise(simd, items.values.row(item), items.gradient.row_mut(item), item_mask.lanes(), regularization);
                objective += f64::from(penalty.reduce_sum());
            }
        });
        objective
    }

    /// The variables, or their gradients, under the graph's names.
    pub fn named(&self, table: impl Fn(&Variable) -> &Table) -> Weights {
        let users = table(&self.users).to_tensor();
        let items = table(&self.items).to_tensor();
        let factors = self.factors as i64;
        let genres =
            self.genres.as_ref().map(|genres| ("genre_factors", table(genres).to_tensor().narrow(1, 0, factors)));
        Weights::from_iter(genres)
            .with("offset", table(&self.offset).to_tensor())
            .with("user_factors", users.narrow(1, 0, factors))
            .with("user_bias", users.narrow(1, factors, 1))
            .with("item_factors", items.narrow(1, 0, factors))
            .with("item_bias", items.narrow(1, factors + 1, 1))
    }
}

impl Learner for Fused<'_> {
    fn epoch(&mut self, _: usize) -> Result<f64> {
        let objective = self.differentiate();
        let rate = self.problem.learning_rate;
        [&mut self.users, &mut self.items, &mut self.offset]
            .into_iter()
            .chain(&mut self.genres)
            .for_each(|variable| variable.step(rate));
        Ok(objective)
    }

    fn weights(&self) -> Weights {
        self.problem.export(&self.named(|variable| &variable.values))
    }
}
