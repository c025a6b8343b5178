//! The Gibbs chain. A sweep samples users (with their thresholds and z), then items, both priors and any drift.

use super::{
    dates::Dates,
    prior::unit_features,
    side::{PIECES, Side, Worker},
    thresholds::{self, Evidence, GapPrior, Steps},
    *,
};
use crate::compute::{
    normal::NORMAL,
    random::Random,
    simd::*,
    sparse::{group_positions, pieces},
};
use rand::RngExt;

/// Sweeps before the variances are first sampled.
const WARM_UP: usize = 5;
/// Shapes of the Gamma priors on noise precision. Users differ more in it than items do.
const USER_NOISE_SHAPE: f32 = 10.0;
const ITEM_NOISE_SHAPE: f32 = 30.0;

/// Running sums of samples.
#[derive(Default)]
struct Sums {
    values: Vec<Vec<f32>>,
    count: usize,
}

impl Sums {
    fn add(&mut self, sample: &[&[f32]]) {
        self.values.resize_with(sample.len(), Vec::new);
        for (sums, values) in self.values.iter_mut().zip(sample) {
            sums.resize(values.len(), 0.0);
            sums.iter_mut().zip(*values).for_each(|(sum, value)| *sum += value);
        }
        self.count += 1;
    }

    fn mean(&self, at: usize, rows: usize) -> Tensor {
        let means: Vec<f32> = self.values[at].iter().map(|sum| sum / self.count as f32).collect();
        tensor::matrix(&means, [rows, means.len() / rows])
    }
}

pub struct Chain<'a> {
    settings: &'a Bayes,
    data: &'a Training,
    seed: u64,
    steps: Steps,
    /// Each rating's step, and its z less any drift, in the order of `by_user`.
    step_of: Vec<u8>,
    latents: Vec<f32>,
    /// Where each rating of `by_item` is in that order.
    positions: Vec<u32>,
    users: Side,
    items: Side,
    thresholds: Vec<f32>,
    gap_prior: GapPrior,
    dates: Option<Dates>,
    /// The factors drift slowly, so their average over a short block of sweeps still predicts well.
    blocks: Vec<Sums>,
    overall: Sums,
}

impl<'a> Chain<'a> {
    pub fn new(settings: &'a Bayes, data: &'a Training, dates: Option<Dates>, seed: u64) -> Self {
        let by_user = data.by_user();
        let by_item = data.by_item();
        let random = &mut random::stream(seed, 0);
        let steps = Steps::of(data);
        let step_of: Vec<u8> = by_user.parts().2.par_iter().map(|&rating| steps.nearest(rating)).collect();
        let (row, anchor) = thresholds::initial(&step_of, steps.values.len());
        let implicit =
            |ratings: &Sparse| Vec::from_iter(settings.implicit.then(|| unit_features(ratings, ratings.rows())));
        let mut item_features = implicit(by_item);
        item_features
            .extend((settings.genres && data.genres.count() > 0).then(|| unit_features(&data.genres, data.items)));
        Self {
            users: Side::new(by_user, settings.factors, implicit(by_user), random),
            items: Side::new(by_item, settings.factors, item_features, random),
            positions: group_positions(by_user.parts().1, data.items).0,
            latents: vec![0.0; step_of.len()],
            thresholds: row.repeat(data.users),
            gap_prior: GapPrior::new(&row, anchor),
            blocks: Vec::new(),
            overall: Sums::default(),
            dates,
            settings,
            data,
            seed,
            steps,
            step_of,
        }
    }

    fn generator(seed: u64, sweep: usize, task: usize) -> Random {
        random::stream(seed, (sweep * 4 * PIECES + task) as u64)
    }

    /// Returns the mean squared residual of z.
    fn sample_users(&mut self, sweep: usize) -> f64 {
        let Self { users, items, gap_prior, step_of, .. } = self;
        let ratings = self.data.by_user();
        let width = users.vectors.width();
        let stride = self.steps.values.len() + 1;
        let normal = &*NORMAL;
        let starts = ratings.parts().0;
        let personal = self.settings.personal && sweep > WARM_UP;
        let seed = self.seed;
        let shape = USER_NOISE_SHAPE;
        let drifts = self.dates.as_ref().map(|dates| &dates.drifts);
        let sized = |each: usize| users.pieces.iter().map(move |piece| piece.len() * each);
        let work = (
            users.pieces.clone(),
            pieces(users.vectors.lanes_mut(), sized(width)),
            pieces(&mut users.sharpness, sized(1)),
            pieces(&mut users.uncertainty, sized(1)),
            pieces(&mut self.thresholds, sized(stride)),
            pieces(&mut self.latents, users.pieces.iter().map(|piece| starts[piece.end] - starts[piece.start])),
        );
        let misfits = work.into_par_iter().enumerate().with_max_len(1).map(|(task, (piece, vectors, sharpness, uncertainty, thresholds, mut latents))| {
            let mut worker = Worker::new(items, Self::generator(seed, sweep, task));
            let mut total = 0.0;
            vectorised!(simd => for (at, user) in piece.enumerate() {
                let vector = &mut vectors[at * width..][..width];
                let row = &mut thresholds[at * stride..][..stride];
                let rated = ratings.indices(user);
                let steps = &step_of[ratings.span(user)];
                let latents = latents.split_off_mut(..rated.len()).expect("one z for each rating");
                worker.predict(simd, vector, sharpness[at], rated);
                let Worker { means, sharpness: noise, random, .. } = &mut worker;
                let drifts = drifts.map_or(&[][..], |drifts| &drifts[ratings.span(user)]);
                means.iter_mut().zip(drifts).for_each(|(mean, drift)| *mean += drift);
                if personal {
                    gap_prior.sample(row, &Evidence { steps, means, sharpness: noise }, sweep % 2, random);
                }
                for (((z, &step), mean), sharpness) in latents.iter_mut().zip(steps).zip(&*means).zip(&*noise) {
                    let low = (row[step as usize] - mean) * sharpness;
                    let high = (row[step as usize + 1] - mean) * sharpness;
                    *z = mean + normal.restricted(low, high, random.random()) / sharpness;
                }
                let misfit = worker.misfit(latents);
                for ((z, mean), drift) in latents.iter_mut().zip(&mut worker.means).zip(drifts) {
                    *z -= drift;
                    *mean -= drift;
                }
                if personal {
                    worker.sample_sharpness(&mut sharpness[at], misfit, shape);
                }
                worker.sample_vector(simd, vector, (users.prior.means.values(user), &users.prior.precision), sharpness[at], rated, latents);
                uncertainty[at] = worker.movement(simd, vector, rated);
                total += f64::from(misfit);
            });
            total
        });
        misfits.collect::<Vec<f64>>().iter().sum::<f64>() / ratings.count() as f64
    }

    fn sample_items(&mut self, sweep: usize) {
        let Self { users, items, positions, latents, .. } = self;
        let ratings = self.data.by_item();
        let width = items.vectors.width();
        let seed = self.seed;
        let shape = ITEM_NOISE_SHAPE;
        let sized = |each: usize| items.pieces.iter().map(move |piece| piece.len() * each);
        let work = (
            items.pieces.clone(),
            pieces(items.vectors.lanes_mut(), sized(width)),
            pieces(&mut items.sharpness, sized(1)),
            pieces(&mut items.uncertainty, sized(1)),
        );
        work.into_par_iter().enumerate().with_max_len(1).for_each(|(task, (piece, vectors, sharpness, uncertainty))| {
            let mut worker = Worker::new(users, Self::generator(seed, sweep, PIECES + task));
            let mut own = Vec::new();
            vectorised!(simd => for (at, item) in piece.enumerate() {
                let vector = &mut vectors[at * width..][..width];
                let raters = ratings.indices(item);
                own.clear();
                own.extend(positions[ratings.span(item)].iter().map(|&position| latents[position as usize]));
                worker.predict(simd, vector, sharpness[at], raters);
                if sweep > WARM_UP {
                    worker.sample_sharpness(&mut sharpness[at], worker.misfit(&own), shape);
                }
                worker.sample_vector(simd, vector, (items.prior.means.values(item), &items.prior.precision), sharpness[at], raters, &own);
                uncertainty[at] = worker.movement(simd, vector, raters);
            });
        });
    }

    fn sample_priors(&mut self, sweep: usize) {
        let sample = |side: &mut Side, task: usize| {
            let random = &mut Self::generator(self.seed, sweep, 2 * PIECES + task);
            vectorised!(simd => side.prior.sample(simd, &side.vectors, sweep > WARM_UP, random));
        };
        rayon::join(|| sample(&mut self.users, 0), || sample(&mut self.items, 1));
        if self.settings.personal && sweep > 3 * WARM_UP {
            self.gap_prior.learn(&self.thresholds);
        }
    }

    /// Each z becomes its residual, since the next sweep draws it afresh.
    fn sample_drift(&mut self, sweep: usize) {
        let Self { users, items, latents, dates: Some(dates), .. } = self else { return };
        let ratings = self.data.by_user();
        let starts = ratings.parts().0;
        let random = Self::generator(self.seed, sweep, 3 * PIECES);
        let lengths = || users.pieces.iter().map(|piece| starts[piece.end] - starts[piece.start]);
        let work = (&users.pieces, pieces(latents, lengths()), pieces(&mut dates.precisions, lengths()));
        work.into_par_iter().for_each(|(piece, latents, precisions)| {
            let mut worker = Worker::new(items, random.clone());
            let mut cells = latents.iter_mut().zip(precisions);
            vectorised!(simd => for user in piece.clone() {
                worker.predict(simd, users.vectors.row(user), users.sharpness[user], ratings.indices(user));
                for ((mean, sharpness), (z, precision)) in worker.means.iter().zip(&worker.sharpness).zip(&mut cells) {
                    *z -= mean;
                    *precision = sharpness * sharpness;
                }
            });
        });
        dates.sample(latents, random);
    }

    /// During burn-in only the latest sample is held.
    fn record(&mut self, sweep: usize) {
        let Bayes { epochs, burn_in, snapshots, .. } = *self.settings;
        let first = (burn_in * epochs as f64) as usize + 1;
        if sweep <= first {
            (self.blocks, self.overall) = Default::default();
        }
        if sweep.saturating_sub(first).is_multiple_of((epochs + 1 - first).div_ceil(snapshots)) {
            self.blocks.push(Sums::default());
        }
        self.dates.iter_mut().for_each(|dates| dates.record(sweep <= first));
        let Self { users, items, .. } = self;
        let flat = |table: &'_ Table| -> Vec<f32> { table.lanes().as_flattened().to_vec() };
        let effects: Vec<f32> = users.prior.groups.iter().flat_map(|group| flat(&group.effects)).collect();
        let block = self.blocks.last_mut().expect("the first sweep opens a block");
        block.add(&[
            users.vectors.lanes().as_flattened(),
            items.vectors.lanes().as_flattened(),
            &effects,
            &users.prior.precision,
        ]);
        self.overall.add(&[
            &self.thresholds,
            &users.sharpness,
            &users.uncertainty,
            &items.sharpness,
            &items.uncertainty,
        ]);
    }
}

impl Learner for Chain<'_> {
    fn epoch(&mut self, sweep: usize) -> Result<f64> {
        let misfit = self.sample_users(sweep);
        self.sample_items(sweep);
        self.sample_priors(sweep);
        self.sample_drift(sweep);
        self.record(sweep);
        Ok(misfit)
    }

    fn weights(&self) -> Weights {
        let Training { users, items, .. } = self.data;
        let terms = self.settings.factors as i64 + 1;
        let features = self.users.prior.groups.iter().map(|group| group.effects.rows()).sum();
        let stacked = |at: usize, rows: usize| {
            Tensor::stack(
                &self.blocks.iter().map(|block| block.mean(at, rows).narrow(1, 0, terms)).collect::<Vec<_>>(),
                1,
            )
        };
        let shares: Vec<f32> = self.blocks.iter().map(|block| block.count as f32 / self.overall.count as f32).collect();
        let user_snapshots = stacked(0, *users);
        let item_snapshots = stacked(1, *items);
        let drift = self.dates.as_ref().map(|dates| dates.weights([&user_snapshots, &item_snapshots]));
        drift
            .unwrap_or_default()
            .with("user_bias", posterior::mean_biases(&user_snapshots, &Tensor::from_slice(&shares)))
            .with("user_snapshots", user_snapshots)
            .with("item_snapshots", item_snapshots)
            .with("prior_effects", stacked(2, features))
            .with("prior_precision", stacked(3, 1))
            .with("snapshot_shares", Tensor::from_slice(&shares))
            .with("steps", Tensor::from_slice(&self.steps.values))
            .with("user_thresholds", self.overall.mean(0, *users))
            .with("user_noise", Tensor::cat(&[self.overall.mean(1, *users), self.overall.mean(2, *users)], 1))
            .with("item_noise", Tensor::cat(&[self.overall.mean(3, *items), self.overall.mean(4, *items)], 1))
    }
}

#[cfg(test)]
mod plain;
