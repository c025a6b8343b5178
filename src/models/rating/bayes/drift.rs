//! How a user's or an item's bias moves in time: a sum of Ornstein-Uhlenbeck processes, from one that lasts a
//! single moment to one that lasts for much of the log. They stand for the day and drift terms of Koren 2009.
//!
//! ```text
//! covariance of two ratings of one owner = Σ amplitude² × exp(-time between them / span)
//! ```
//!
//! Each process is Markov, so a whole path is sampled in two passes (Carter and Kohn 1994). The amplitudes are
//! sampled too, and fall to 0 where time says nothing. [`trail`](super::trail) reads the result at any time.

use super::{side::PIECES, trail::persistence, *};
use crate::compute::{
    random::{Random, gaussian},
    sparse::{balanced_ranges, group_positions, pieces},
};
use std::ops::Range;

const FIRST_AMPLITUDE: f32 = 0.15;
/// Of an amplitude's normal prior around 0.
const AMPLITUDE_PRECISION: f64 = 4.0;

/// The distinct times at which each owner has a rating.
pub struct Moments {
    /// Where each owner's start, and their number last.
    starts: Vec<usize>,
    times: Vec<f64>,
    of_rating: Vec<u32>,
}

impl Moments {
    pub fn new(owner_of: &[u32], owners: usize, time_of: impl Fn(usize) -> f64) -> Self {
        let (ratings, bounds) = group_positions(owner_of, owners);
        let mut moments = Self { starts: vec![0], times: Vec::new(), of_rating: vec![0; owner_of.len()] };
        for bounds in bounds.windows(2) {
            let timed = ratings[bounds[0]..bounds[1]].iter().map(|&rating| (time_of(rating as usize), rating));
            let mut own = Vec::from_iter(timed);
            own.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            for together in own.chunk_by(|a, b| a.0 == b.0) {
                let moment = moments.times.len() as u32;
                together.iter().for_each(|&(_, rating)| moments.of_rating[rating as usize] = moment);
                moments.times.push(together[0].0);
            }
            moments.starts.push(moments.times.len());
        }
        moments
    }

    fn of_owner(&self, owner: usize) -> Range<usize> {
        self.starts[owner]..self.starts[owner + 1]
    }

    /// The median time from one of an owner's moments to the next.
    pub fn usual_gap(&self) -> Option<f64> {
        let gaps_of = |owner| self.times[self.of_owner(owner)].windows(2).map(|pair| pair[1] - pair[0]);
        let mut gaps = Vec::from_iter((0..self.starts.len() - 1).flat_map(gaps_of));
        let middle = gaps.len() / 2;
        (!gaps.is_empty()).then(|| *gaps.select_nth_unstable_by(middle, f64::total_cmp).1)
    }

    /// The time within which the middle nine tenths of them lie, so that a stray date changes nothing.
    pub fn period(&self) -> f64 {
        let mut times = self.times.clone();
        let Some(last) = times.len().checked_sub(1) else { return 0.0 };
        let [early, late] = [last / 20, last - last / 20].map(|at| *times.select_nth_unstable_by(at, f64::total_cmp).1);
        late - early
    }

    /// Sums a number for each rating into one for each moment.
    fn totals(&self, values: impl Iterator<Item = f32>) -> Vec<f32> {
        let mut totals = vec![0.0; self.times.len()];
        self.of_rating.iter().zip(values).for_each(|(&moment, value)| totals[moment as usize] += value);
        totals
    }
}

struct Process {
    span: f64,
    amplitude: f32,
    /// At each moment, with a variance of 1 before any rating is seen.
    path: Vec<f32>,
    /// Of the recorded samples of the amplitude times the path, and of its square alone.
    sums: Vec<f32>,
    variance_sum: f32,
}

pub struct Drift {
    moments: Moments,
    processes: Vec<Process>,
    recorded: usize,
}

/// What one owner's ratings say at each of their moments.
struct Readings<'a> {
    times: &'a [f64],
    precisions: &'a [f32],
    /// The residuals without this process, times their precision.
    pulls: &'a [f32],
}

impl Readings<'_> {
    /// A Kalman filter forwards, and then draws backwards. `filtered` is room to work in.
    fn sample_path(
        &self,
        span: f64,
        amplitude: f32,
        path: &mut [f32],
        filtered: &mut Vec<[f32; 3]>,
        random: &mut Random,
    ) {
        filtered.clear();
        let mut mean = 0.0;
        let mut variance = 1.0;
        for (at, (precision, pull)) in self.precisions.iter().zip(self.pulls).enumerate() {
            let prior = variance;
            variance = prior / (1.0 + prior * amplitude * amplitude * precision);
            mean += variance * amplitude * (pull - amplitude * precision * mean);
            let kept = self.times.get(at + 1).map_or(0.0, |next| persistence(next - self.times[at], span));
            filtered.push([mean, variance, kept]);
            mean *= kept;
            variance = kept * kept * variance + (1.0 - kept * kept);
        }
        let mut next = 0.0;
        for (value, &[mean, variance, kept]) in path.iter_mut().zip(&*filtered).rev() {
            let renewed = 1.0 - kept * kept;
            let share = variance / (kept * kept * variance + renewed);
            next = mean + share * kept * (next - kept * mean) + (share * renewed).sqrt() * gaussian(random);
            *value = next;
        }
    }
}

impl Process {
    /// Samples the path and then the amplitude. `pulls` are the residuals times their precision, before and after.
    fn sample(&mut self, moments: &Moments, precisions: &[f32], pulls: &mut [f32], seed: u64) {
        let Self { span, amplitude, .. } = *self;
        let owners = balanced_ranges(&moments.starts, PIECES);
        let lengths = || owners.iter().map(|piece| moments.starts[piece.end] - moments.starts[piece.start]);
        let work = (&owners, pieces(&mut self.path, lengths()), pieces(pulls, lengths()));
        let sample_piece = |task: usize, piece: &Range<usize>, mut path: &mut [f32], mut pulls: &mut [f32]| {
            let random = &mut random::stream(seed, 1 + task as u64);
            let mut filtered = Vec::new();
            let mut fit = [0.0; 2];
            for own in piece.clone().map(|owner| moments.of_owner(owner)) {
                let path = path.split_off_mut(..own.len()).expect("the piece has each owner's moments");
                let pulls = pulls.split_off_mut(..own.len()).expect("and a pull for each");
                let precisions = &precisions[own.clone()];
                for ((pull, precision), value) in pulls.iter_mut().zip(precisions).zip(&*path) {
                    *pull += precision * amplitude * value;
                }
                let readings = Readings { times: &moments.times[own], precisions, pulls };
                readings.sample_path(span, amplitude, path, &mut filtered, random);
                for ((pull, precision), value) in pulls.iter().zip(precisions).zip(&*path) {
                    fit[0] += f64::from(pull * value);
                    fit[1] += f64::from(precision * value * value);
                }
            }
            fit
        };
        let tasks = work.into_par_iter().enumerate();
        let fits: Vec<_> = tasks.map(|(task, (piece, path, pulls))| sample_piece(task, piece, path, pulls)).collect();
        let [pull, mass] = [0, 1].map(|at| fits.iter().map(|fit| fit[at]).sum::<f64>());
        let precision = mass + AMPLITUDE_PRECISION;
        self.amplitude = (pull / precision) as f32 + gaussian(&mut random::stream(seed, 0)) / precision.sqrt() as f32;
        for ((pull, precision), value) in pulls.iter_mut().zip(precisions).zip(&self.path) {
            *pull -= precision * self.amplitude * value;
        }
    }
}

impl Drift {
    /// It has a process for each of the `spans`.
    pub fn new(moments: Moments, spans: &[f64]) -> Self {
        let zeros = || vec![0.0; moments.times.len()];
        let process =
            |&span| Process { span, amplitude: FIRST_AMPLITUDE, path: zeros(), sums: zeros(), variance_sum: 0.0 };
        Self { processes: spans.iter().map(process).collect(), moments, recorded: 0 }
    }

    /// Samples every process, given each rating's residual and precision, and takes the change off the residuals.
    pub fn sample(&mut self, residuals: &mut [f32], precisions: &[f32], random: &mut Random) {
        let moments = &self.moments;
        let (masses, before) = rayon::join(
            || moments.totals(precisions.iter().copied()),
            || moments.totals(residuals.iter().zip(precisions).map(|(residual, precision)| residual * precision)),
        );
        let mut after = before.clone();
        for process in &mut self.processes {
            process.sample(moments, &masses, &mut after, rand::RngExt::random(random));
        }
        residuals.par_iter_mut().zip(&moments.of_rating).for_each(|(residual, &moment)| {
            let moment = moment as usize;
            *residual += (after[moment] - before[moment]) / masses[moment];
        });
    }

    /// Adds the present sample to the averages, or starts them again from it.
    pub fn record(&mut self, is_first: bool) {
        let kept = f32::from(!is_first);
        self.recorded = if is_first { 1 } else { self.recorded + 1 };
        self.processes.par_iter_mut().for_each(|Process { amplitude, path, sums, variance_sum, .. }| {
            sums.iter_mut().zip(path).for_each(|(sum, value)| *sum = kept * *sum + *amplitude * *value);
            *variance_sum = kept * *variance_sum + amplitude.powi(2);
        });
    }

    /// What a [`Trail`](super::trail::Trail) is loaded from.
    pub fn weights(&self) -> Weights {
        let Self { moments, processes, recorded } = self;
        let paths = Vec::from_iter(processes.iter().map(|process| Tensor::from_slice(&process.sums)));
        let each = |number: &dyn Fn(&Process) -> f32| Tensor::from_slice(&Vec::from_iter(processes.iter().map(number)));
        Weights::default()
            .with("starts", Tensor::from_slice(&Vec::from_iter(moments.starts.iter().map(|&start| start as i64))))
            // A run's files hold no 64-bit floats, and 32 bits would merge moments.
            .with("time_bits", Tensor::from_slice(bytemuck::cast_slice::<f64, i64>(&moments.times)))
            .with("paths", Tensor::stack(&paths, 1).g_div_scalar_(*recorded as f64))
            .with("spans", each(&|process| process.span as f32))
            .with("variances", each(&|process| process.variance_sum / *recorded as f32))
            .with("usual", Tensor::from_slice(&self.usual()))
    }

    /// Each owner's mean drift over their ratings.
    fn usual(&self) -> Vec<f32> {
        let ratings = self.moments.totals(std::iter::repeat(1.0));
        let of_moment = |at: usize| ratings[at] * self.processes.iter().map(|process| process.sums[at]).sum::<f32>();
        let of_owner = |owner: usize| {
            let own = self.moments.of_owner(owner);
            own.clone().map(of_moment).sum::<f32>() / ratings[own].iter().sum::<f32>().max(1.0) / self.recorded as f32
        };
        (0..self.moments.starts.len() - 1).into_par_iter().map(of_owner).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sampled_paths_have_the_moments_of_a_dense_gaussian_process() {
        const DRAWS: usize = 40_000;
        let times = [0.0, 1.0, 3.0, 10.0, 11.0];
        let precisions = [1.0, 4.0, 0.5, 2.0, 1.0];
        let pulls = [1.0, 3.0, -1.0, -4.0, 0.5];
        let amplitude = 0.7;
        let random = &mut random::stream(1, 0);
        let mut paths = vec![0.0; DRAWS * times.len()];
        for path in paths.chunks_mut(times.len()) {
            let readings = Readings { times: &times, precisions: &precisions, pulls: &pulls };
            readings.sample_path(4.0, amplitude, path, &mut Vec::new(), random);
        }
        let paths = tensor::matrix(&paths, [DRAWS, times.len()]);
        let mean = paths.mean_dim(0, false, Kind::Float);
        let covariance = (&paths - &mean).tr().mm(&(&paths - &mean)) / DRAWS as f64;

        let times = Tensor::from_slice(&times).to_kind(Kind::Float);
        let prior = ((times.unsqueeze(0) - times.unsqueeze(1)).abs() / -4.0).exp();
        let amplitude = f64::from(amplitude);
        let exact = (prior.inverse() + Tensor::from_slice(&precisions).diag(0) * amplitude * amplitude).inverse();
        assert!(covariance.allclose(&exact, 0.0, 0.015, false), "{covariance} for {exact}");
        assert!(mean.allclose(&(exact.mv(&Tensor::from_slice(&pulls)) * amplitude), 0.0, 0.015, false), "{mean}");
    }
}
