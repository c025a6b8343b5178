//! Biased matrix factorisation by stochastic gradient descent on squared error (Koren et al. 2009).
//!
//! Ratings lie in a fixed grid of blocks, and blocks that share no user or item run at once
//! (Gemulla et al. 2011). No update races, so the result is the same on any number of threads.

use crate::{
    compute::{
        simd::*,
        sparse::{balanced_ranges, group_starts, pieces},
    },
    models::parts::{
        self,
        factors::{Factors, with_noise},
        prelude::*,
    },
};
use rand::seq::SliceRandom;

/// Without a floor on the items' shrinkage, their vectors grow on large data and the users' overfit.
const MOST_COUNTED: usize = 2000;
/// In deviations from the mean. A rating further out is fitted as if it were here, since
/// vectors long enough to reach it would make every later step overshoot.
const FARTHEST: f32 = 6.0;

/// Biased factorisation by squared error and SGD (the fastest).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Mf {
    /// Length of each user's and item's vector.
    #[schemars(range(min = 1, max = 4096))]
    pub factors: usize,
    /// Most passes over the data; a full-batch step or a Gibbs sweep is one.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub epochs: usize,
    /// Step size of the first epoch; it falls in a straight line.
    #[schemars(range(min = 1e-12), extend("may_diverge" = true))]
    pub learning_rate: f64,
    /// Each update shrinks a vector by this over the square root of its number of ratings.
    #[schemars(range(min = 0.0, max = 1e12))]
    pub regularization: f64,
    /// Epochs without a better validation figure before stopping; 0 runs them all and keeps the last.
    #[schemars(range(min = 0, max = 10_000_000))]
    pub patience: usize,
}

impl Recipe for Mf {
    const NAME: &str = "mf";
    const TASK: Task = Task::Rating;
    const ABOUT: &str = "biased factorisation by squared error and SGD (the fastest)";
    const SEARCH: &[Dimension] =
        &[("regularization", 0.2, 5.0), ("learning_rate", 0.005, 0.1), ("factors", 8.0, 256.0), ("epochs", 8.0, 100.0)];

    fn defaults(_: &Size) -> Self {
        Self { factors: 32, epochs: 8, learning_rate: 0.07, regularization: 0.8, patience: 0 }
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        parts::require_vectors(trainer.data, self.factors, 4)?;
        let mut descent = Descent::new(self, trainer);
        let schedule =
            Schedule::new(self.epochs, self.patience, Metric::Rmse).every(if self.patience > 0 { 1 } else { 4 });
        trainer.run(&mut descent, schedule, |weights| self.build(weights, Device::Cpu))
    }

    fn build(&self, weights: &Weights, _: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(Factors::load(weights)?))
    }
}

/// A standardised rating, with its user's and item's places inside their groups.
#[derive(Clone, Copy, Default)]
struct Entry {
    user: u32,
    item: u32,
    rating: f32,
}

#[derive(Clone, Copy)]
struct Scalars {
    bias: f32,
    shrinkage: f32,
}

/// Users or items, cut into groups with about as many ratings each.
struct Side {
    factors: Table,
    scalars: Vec<Scalars>,
    groups: Vec<std::ops::Range<usize>>,
}

struct Group<'a> {
    factors: &'a mut [Lane],
    scalars: &'a mut [Scalars],
}

impl Side {
    fn new(settings: &Mf, indices: &[u32], count: usize, grid: usize, random: &mut random::Random) -> Self {
        let starts = group_starts(indices, count);
        let scalars = |span: &[usize]| Scalars {
            bias: 0.0,
            shrinkage: settings.regularization as f32 / ((span[1] - span[0]).min(MOST_COUNTED) as f32).sqrt(),
        };
        let factors = Table::gaussian(random, count, settings.factors, 0.05);
        Self { factors, scalars: starts.windows(2).map(scalars).collect(), groups: balanced_ranges(&starts, grid) }
    }

    /// Each index's group, and its place there.
    fn places(&self) -> Vec<(u32, u32)> {
        (0..)
            .zip(&self.groups)
            .flat_map(|(group, range)| (0..range.len() as u32).map(move |place| (group, place)))
            .collect()
    }

    fn split(&mut self) -> Vec<Group<'_>> {
        let width = self.factors.width();
        let factors = pieces(self.factors.lanes_mut(), self.groups.iter().map(|group| group.len() * width));
        let scalars = pieces(&mut self.scalars, self.groups.iter().map(|group| group.len()));
        factors.into_iter().zip(scalars).map(|(factors, scalars)| Group { factors, scalars }).collect()
    }
}

struct Descent<'a> {
    settings: &'a Mf,
    data: &'a Training,
    users: Side,
    items: Side,
    /// Row by row of the grid, each shuffled.
    blocks: Vec<Vec<Entry>>,
    mean: f64,
    deviation: f64,
}

impl<'a> Descent<'a> {
    fn new(settings: &'a Mf, trainer: &Trainer<'a>) -> Self {
        let data = trainer.data;
        let seed = trainer.seed;
        // Larger data gets more blocks, which keeps a block's vectors in cache and feeds more threads.
        let grid = ((data.rows.len() as f64 / 16_000.0).sqrt() as usize).next_power_of_two().clamp(2, 64);
        let (users, items) = rayon::join(
            || Side::new(settings, data.rows.users(), data.users, grid, &mut random::stream(seed, 0)),
            || Side::new(settings, data.rows.items(), data.items, grid, &mut random::stream(seed, 1)),
        );
        let Size { mean, deviation, .. } = data.size();
        let per_deviation = deviation.recip() as f32;
        let standardised = |rating: f32| ((rating - mean as f32) * per_deviation).clamp(-FARTHEST, FARTHEST);
        let user_places = users.places();
        let item_places = items.places();
        let expected = data.rows.len() / (grid * grid) * 5 / 4;
        let mut blocks: Vec<_> = (0..grid * grid).map(|_| Vec::with_capacity(expected)).collect();
        // Each thread reads every row but fills only its own blocks, so the order in a block is fixed.
        let share = grid.div_ceil(rayon::current_num_threads().min(4)) * grid;
        blocks.par_chunks_mut(share).enumerate().for_each(|(number, blocks)| {
            for ((&user, &item), &rating) in data.rows.users().iter().zip(data.rows.items()).zip(data.rows.ratings()) {
                let (row, user) = user_places[user as usize];
                let (column, item) = item_places[item as usize];
                if let Some(block) =
                    blocks.get_mut((row as usize * grid + column as usize).wrapping_sub(number * share))
                {
                    block.push(Entry { user, item, rating: standardised(rating) });
                }
            }
        });
        blocks
            .par_iter_mut()
            .enumerate()
            .for_each(|(number, block)| block.shuffle(&mut random::stream(seed, 2 + number as u64)));
        Self { settings, data, users, items, blocks, mean, deviation }
    }
}

/// Returns the block's summed squared error.
#[inline(always)]
fn descend<S: Simd>(simd: S, width: usize, block: &[Entry], users: &mut Group, items: &mut Group, rate: f32) -> f32 {
    /// Biases settle at a fraction of the factors' rate; more only adds noise.
    const BIAS_RATE: f32 = 0.3;
    let mut squares = 0.0;
    for entry in block {
        let user = &mut users.scalars[entry.user as usize];
        let item = &mut items.scalars[entry.item as usize];
        let p = &mut users.factors[entry.user as usize * width..][..width];
        let q = &mut items.factors[entry.item as usize * width..][..width];
        let error = entry.rating - user.bias - item.bias - dot(simd, p, q);
        let step = rate * error;
        let user_keeps = 1.0 - rate * user.shrinkage;
        let item_keeps = 1.0 - rate * item.shrinkage;
        for (p, q) in p.iter_mut().zip(q) {
            let old_p = load(simd, p);
            let old_q = load(simd, q);
            old_q.mul_add(step, old_p * user_keeps).store_array(p);
            old_p.mul_add(step, old_q * item_keeps).store_array(q);
        }
        user.bias += BIAS_RATE * step;
        item.bias += BIAS_RATE * step;
        squares += error * error;
    }
    squares
}

impl Learner for Descent<'_> {
    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        let rate = (self.settings.learning_rate * (1.0 - (epoch - 1) as f64 / self.settings.epochs as f64)) as f32;
        let width = self.users.factors.width();
        let blocks = &self.blocks;
        let mut users = self.users.split();
        let mut items = self.items.split();
        let grid = users.len();
        let mut squares = 0.0;
        for shift in 0..grid {
            let run = |(row, (users, items)): (usize, (&mut Group, &mut Group))| {
                let block = &blocks[row * grid + (row + shift) % grid];
                // A constant width unrolls the default's loops.
                f64::from(match width {
                    4 => vectorised!(simd => descend(simd, 4, block, users, items, rate)),
                    _ => vectorised!(simd => descend(simd, width, block, users, items, rate)),
                })
            };
            squares +=
                users.par_iter_mut().zip(&mut items).enumerate().map(run).collect::<Vec<_>>().iter().sum::<f64>();
            items.rotate_left(1);
        }
        Ok(squares / self.data.rows.len() as f64)
    }

    fn weights(&self) -> Weights {
        let mut weights = Weights::default().with_number("offset", self.mean);
        for (name, side) in [("user", &self.users), ("item", &self.items)] {
            let bias: Vec<f32> = side.scalars.iter().map(|scalars| scalars.bias * self.deviation as f32).collect();
            let mut factors = side.factors.clone();
            factors.lanes_mut().as_flattened_mut().iter_mut().for_each(|value| *value *= self.deviation.sqrt() as f32);
            weights = weights
                .with(&format!("{name}_factors"), factors.to_tensor())
                .with(&format!("{name}_bias"), tensor::column(&bias, Device::Cpu));
        }
        with_noise(weights, self.data)
    }
}
