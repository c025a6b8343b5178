//! Predictions from the chain's averages. The mean of z is the snapshots' average prediction, and its
//! variance is the noise plus the user's and the item's uncertainty.

use super::{dates::Trails, thresholds::Steps, trail::Shift, *};
use crate::{
    compute::{
        normal::{NORMAL, density},
        ridge::Ridge,
        simd::*,
    },
    models::parts::factors::{Factors, Side},
};

const PERCENTILES: [f32; 3] = [0.1, 0.5, 0.9];
const FOLD_IN_ROUNDS: usize = 4;

#[derive(Clone, Copy)]
struct Noise {
    sharpness: f32,
    uncertainty: f32,
}

pub struct Posterior {
    factors: usize,
    /// The snapshots side by side, as one wide factor model of z. Each side has one more row, for an unseen id.
    latent: Factors,
    steps: Steps,
    thresholds: Table,
    user_noise: Vec<Noise>,
    item_noise: Vec<Noise>,
    trails: Trails,
    shares: Vec<f32>,
    /// For new people: the items and the prior's effects, with a row for each snapshot of each.
    items: Table,
    effects: Table,
    precision: Table,
}

/// Each row's bias, averaged over the snapshots.
pub fn mean_biases(snapshots: &Tensor, shares: &Tensor) -> Tensor {
    snapshots.select(2, -1).mv(shares)
}

/// The users' rows, and one more for an unseen id: the average one.
fn users_and_average(weights: &Weights, name: &str) -> Result<Tensor> {
    Ok(Tensor::cat(&[weights.users(name)?, weights.population(name)?.mean], 0))
}

/// Each id's noise, and last an unseen id's, which may be anywhere among the others' biases.
fn noise_of(pairs: &Tensor, bias_variance: &Tensor) -> Vec<Noise> {
    let unseen = Noise { sharpness: 1.0, uncertainty: tensor::scalar(bias_variance) as f32 };
    let pairs = tensor::to_vec(pairs);
    pairs.chunks(2).map(|pair| Noise { sharpness: pair[0], uncertainty: pair[1] }).chain([unseen]).collect()
}

impl Posterior {
    pub fn load(weights: &Weights, factors: usize) -> Result<Self> {
        let shares = weights.get("snapshot_shares")?;
        let side = |snapshots: &Tensor, scale: &Tensor| {
            let scaled = snapshots.narrow(2, 0, factors as i64) * scale.view([1, -1, 1]);
            let bias = tensor::to_vec(&mean_biases(snapshots, shares));
            Side { factors: Table::from_tensor(&scaled.flatten(1, 2)), bias }
        };

        let users = side(&users_and_average(weights, "user_snapshots")?, shares);
        // The average row counts among the biases, as it does for the items.
        let biases = weights.population("user_bias")?;
        let bias_variance = biases.variance * (biases.count as f64 / (biases.count + 1) as f64);
        let user_noise = noise_of(&weights.users("user_noise")?, &bias_variance);

        let rated = weights.get("item_snapshots")?;
        let item_snapshots = Tensor::cat(&[rated, &rated.mean_dim(0, true, Kind::Float)], 0);
        let items = side(&item_snapshots, &shares.ones_like());
        let item_noise = noise_of(weights.get("item_noise")?, &mean_biases(&item_snapshots, shares).var(false));

        let by_snapshot = |name: &str| weights.get(name).map(|snapshots| Table::from_tensor(&snapshots.flatten(0, 1)));
        let mut latent = Factors::of_sides(users, items);
        latent.rated_items -= 1;
        Ok(Self {
            factors,
            latent,
            steps: Steps { values: weights.values("steps")? },
            thresholds: Table::from_tensor(&users_and_average(weights, "user_thresholds")?),
            user_noise,
            item_noise,
            trails: Trails::load(weights)?,
            shares: tensor::to_vec(shares),
            items: by_snapshot("item_snapshots")?,
            effects: by_snapshot("prior_effects")?,
            precision: by_snapshot("prior_precision")?,
        })
    }

    fn unseen_user(&self) -> usize {
        self.user_noise.len() - 1
    }

    /// The chance that the rating is at most each step but the last.
    #[inline]
    fn cumulative(&self, user: usize, item: usize, mean: f32, drift: Shift) -> impl Iterator<Item = f32> + Clone {
        let mean = mean + drift.mean;
        let ours = self.user_noise[user];
        let theirs = self.item_noise[item];
        let normal = &*NORMAL;
        let noise = (ours.sharpness * theirs.sharpness).powi(-2);
        let scale = (noise + ours.uncertainty + theirs.uncertainty + drift.variance).sqrt().recip();
        self.thresholds.values(user)[1..self.steps.values.len()]
            .iter()
            .map(move |threshold| normal.cdf((threshold - mean) * scale))
    }

    #[inline]
    fn expected(&self, cumulative: impl Iterator<Item = f32>) -> f32 {
        let steps = &self.steps.values;
        steps[0]
            + cumulative.zip(steps.windows(2)).map(|(below, pair)| (1.0 - below) * (pair[1] - pair[0])).sum::<f32>()
    }

    /// Finds a new person's vector in each snapshot by expectation-maximisation. Returns their bias.
    fn fold_in(&self, query: &Query, vector: &mut [f32]) -> f32 {
        let factors = self.factors;
        let snapshots = self.shares.len();
        let thresholds = self.thresholds.values(self.unseen_user());
        let mut ridge = Ridge::new(factors);
        let mut bias = 0.0;
        for (snapshot, (out, share)) in vector.chunks_mut(factors).zip(&self.shares).enumerate() {
            let mut prior = self.effects.values(snapshot).to_vec();
            for &item in query.items.iter().filter(|_| self.effects.rows() > snapshots) {
                let effect = self.effects.values((item as usize + 1) * snapshots + snapshot);
                prior
                    .iter_mut()
                    .zip(effect)
                    .for_each(|(mean, effect)| *mean += effect / (query.items.len() as f32).sqrt());
            }
            let mut estimate = prior.clone();
            for _ in 0..FOLD_IN_ROUNDS {
                vectorised!(simd => {
                    for (&item, &rating) in query.items.iter().zip(query.ratings) {
                        let row = self.items.row(item as usize * snapshots + snapshot);
                        let step = self.steps.nearest(rating) as usize;
                        let values = row.as_flattened();
                        let own = estimate[factors] + values[..factors].iter().zip(&estimate).map(|(a, b)| a * b).sum::<f32>();
                        let [low, high] = [thresholds[step], thresholds[step + 1]].map(|threshold| threshold - own - values[factors]);
                        ridge.observe(simd, row, own + restricted_mean(low, high), 1.0);
                    }
                    estimate.fill(0.0);
                    ridge.solve(simd, &prior, self.precision.values(snapshot), &mut estimate);
                });
            }
            out.iter_mut().zip(&estimate).for_each(|(out, value)| *out = value * share);
            bias += estimate[factors] * share;
        }
        bias
    }
}

/// The mean of a standard normal restricted to `low..high`.
fn restricted_mean(low: f32, high: f32) -> f32 {
    let chance = NORMAL.between(low, high);
    let mean = if chance > 1e-9 { (density(low.into()) - density(high.into())) as f32 / chance } else { 0.0 };
    mean.max(low).min(high)
}

impl Model for Posterior {
    fn items(&self) -> usize {
        self.latent.rated_items
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        let known = &self.latent.users;
        let unseen = self.unseen_user();
        let row_of = |query: &Query| query.user.map_or(unseen, |user| unseen.min(user as usize));
        let mut factors = Table::zeros(queries.len(), known.factors.columns());
        let person = |(vector, query): (&mut [Lane], &Query)| match row_of(query) {
            user if user == unseen => self.fold_in(query, vector.as_flattened_mut()),
            user => {
                vector.copy_from_slice(known.factors.row(user));
                known.bias[user]
            }
        };
        let bias = factors.par_rows_mut().zip(queries).map(person).collect();
        self.latent.products_of(Side { factors, bias }).write(scores);
        scores.par_chunks_mut(self.items()).zip(queries).for_each(|(scores, query)| {
            let user = row_of(query);
            scores.iter_mut().enumerate().for_each(|(item, score)| {
                *score = self.expected(self.cumulative(user, item, *score, self.trails.timeless))
            });
        });
        Ok(())
    }

    fn predict(&self, users: &[u32], items: &[u32]) -> Option<Predictions> {
        self.predict_at(users, items, &[])
    }

    fn reads_times(&self) -> bool {
        !self.trails.is_empty()
    }

    fn predict_at(&self, users: &[u32], items: &[u32], days: &[f64]) -> Option<Predictions> {
        let capped =
            |indices: &[u32], unseen: usize| indices.iter().map(|&index| index.min(unseen as u32)).collect::<Vec<_>>();
        let users = capped(users, self.unseen_user());
        let items = capped(items, self.items());
        let describe = |(row, mean): (usize, f32)| {
            let user = users[row] as usize;
            let item = items[row] as usize;
            let drift = days.get(row).map_or(self.trails.timeless, |&day| self.trails.at([user, item], day));
            let cumulative = self.cumulative(user, item, mean, drift);
            (
                self.expected(cumulative.clone()),
                PERCENTILES
                    .map(|share| self.steps.values[cumulative.clone().take_while(|&below| below < share).count()]),
            )
        };
        let (mean, percentiles) =
            self.latent.predict_means(&users, &items).into_par_iter().enumerate().map(describe).unzip();
        Some(Predictions { mean, percentiles: Some(percentiles) })
    }

    fn item_vectors(&self) -> Option<Table> {
        Some(self.latent.items.factors.first_rows(self.items()))
    }

    fn user_vectors(&self) -> Option<Table> {
        Some(self.latent.users.factors.first_rows(self.unseen_user()))
    }
}
