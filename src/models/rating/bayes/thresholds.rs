//! The steps of the rating scale, and the thresholds between them.
//!
//! A user's thresholds are a row `[-FAR, θ₁ … θₙ₋₁, FAR]`. The one in the middle of the data stays at 0, and the
//! logarithms of the gaps share a multivariate normal prior that is learned from all users.

use super::*;
use crate::compute::{
    normal::{NORMAL, exact_quantile},
    random::{Random, gaussian},
};
use faer::{Mat, linalg::solvers::DenseSolveCore};
use rand::RngExt;

pub const FAR: f32 = 1e4;
/// A finer scale is grouped into this many steps.
const MOST_STEPS: usize = 21;
/// A value this many deviations from the bulk of the ratings joins the nearest step. As a step of its own,
/// the least chance of it would outweigh all the others in every predicted mean.
const FARTHEST_STEP: f64 = 100.0;
/// The deviation of z at the start, in units of its noise.
const INITIAL_SPREAD: f64 = 1.35;

/// The steps' values, and how ratings map to them.
pub struct Steps {
    pub values: Vec<f32>,
}

impl Steps {
    pub fn of(data: &Training) -> Self {
        if (1..=MOST_STEPS).contains(&data.scale.steps.len()) {
            let bulk = data.size();
            let is_near = |step: &f32| (f64::from(*step) - bulk.mean).abs() <= FARTHEST_STEP * bulk.deviation;
            return Self { values: data.scale.steps.iter().copied().filter(is_near).collect() };
        }
        let mut sorted = data.rows.ratings().to_vec();
        sorted.par_sort_unstable_by(f32::total_cmp);
        let mut values = group_middles(&sorted, MOST_STEPS);
        // A value that nearly everyone gave takes every group, and leaves nothing to tell apart.
        if let [common] = values[..] {
            sorted.retain(|&rating| rating != common);
            values.extend(group_middles(&sorted, MOST_STEPS - 1));
            values.sort_unstable_by(f32::total_cmp);
        }
        Self { values }
    }

    pub fn nearest(&self, rating: f32) -> u8 {
        self.values.windows(2).filter(|pair| rating >= 0.5 * (pair[0] + pair[1])).count() as u8
    }
}

/// The distinct middle values of `groups` equal shares of `sorted`.
fn group_middles(sorted: &[f32], groups: usize) -> Vec<f32> {
    let mut middles: Vec<f32> =
        sorted.chunks(sorted.len().div_ceil(groups)).map(|group| group[group.len() / 2]).collect();
    middles.dedup();
    middles
}

/// Thresholds that give each step its share of the ratings, and which of them is fixed at 0.
pub fn initial(steps_of_ratings: &[u8], steps: usize) -> (Vec<f32>, usize) {
    let mut counts = vec![1.0; steps];
    steps_of_ratings.iter().for_each(|&step| counts[step as usize] += 1.0);
    let total: f64 = counts.iter().sum();
    let below = |step: usize| counts[..step].iter().sum::<f64>() / total;
    let inner = (1..steps).map(|step| (INITIAL_SPREAD * exact_quantile(below(step))) as f32);
    let mut row: Vec<f32> = [-FAR].into_iter().chain(inner).chain([FAR]).collect();
    let anchor = (1..steps).min_by(|&a, &b| row[a].abs().total_cmp(&row[b].abs())).unwrap_or(0);
    let shift = row[anchor];
    row[1..steps].iter_mut().for_each(|threshold| *threshold -= shift);
    (row, anchor)
}

/// Gap `n` lies between thresholds `n + 1` and `n + 2`.
fn log_gaps(row: &[f32]) -> impl Iterator<Item = f32> + '_ {
    row[1..row.len() - 1].windows(2).map(|pair| (pair[1] - pair[0]).ln())
}

/// The prior over a user's log gaps.
pub struct GapPrior {
    anchor: usize,
    mean: Vec<f32>,
    precision: Mat<f32>,
}

/// One user's ratings: each one's step, its predicted z, and one over the deviation of its noise.
pub struct Evidence<'a> {
    pub steps: &'a [u8],
    pub means: &'a [f32],
    pub sharpness: &'a [f32],
}

impl GapPrior {
    pub fn new(row: &[f32], anchor: usize) -> Self {
        let mean: Vec<f32> = log_gaps(row).collect();
        Self { anchor, precision: Mat::<f32>::identity(mean.len(), mean.len()) * faer::Scale(10.0), mean }
    }

    /// Moves to the users' own mean and covariance. There are so many users that sampling these would add nothing.
    pub fn learn(&mut self, rows: &[f32]) {
        const PSEUDO_USERS: f32 = 20.0;
        const PSEUDO_VARIANCE: f32 = 0.1;
        let gaps = self.mean.len();
        let values: Vec<f32> = rows.chunks(gaps + 3).flat_map(log_gaps).collect();
        let Some(users) = values.len().checked_div(gaps) else { return };
        for (gap, mean) in self.mean.iter_mut().enumerate() {
            *mean = (values.iter().skip(gap).step_by(gaps).sum::<f32>() + *mean) / (users + 1) as f32;
        }
        let centred = Mat::from_fn(users, gaps, |user, gap| values[user * gaps + gap] - self.mean[gap]);
        let scatter = centred.transpose() * &centred
            + Mat::<f32>::identity(gaps, gaps) * faer::Scale(PSEUDO_USERS * PSEUDO_VARIANCE);
        if let Ok(factor) = scatter.llt(faer::Side::Lower) {
            self.precision = factor.inverse() * faer::Scale(users as f32 + PSEUDO_USERS);
        }
    }

    /// A Metropolis step for every other threshold, with z integrated out. No rating touches two of
    /// them, so one pass over the ratings judges all the proposals.
    #[inline(always)]
    pub fn sample(&self, row: &mut [f32], evidence: &Evidence, parity: usize, random: &mut Random) {
        let steps = row.len() - 1;
        let normal = &*NORMAL;
        if steps < 3 {
            return;
        }
        let mut counts = [0_u32; MOST_STEPS];
        evidence.steps.iter().for_each(|&step| counts[step as usize] += 1);
        let moving = (1 + parity..steps).step_by(2).filter(|&at| at != self.anchor);
        let mut proposal = [0.0; MOST_STEPS + 1];
        proposal[..=steps].copy_from_slice(row);
        for at in moving.clone() {
            let room = (row[at + 1] - row[at - 1]).min(1.5);
            proposal[at] += gaussian(random) * room / (10.0 + 0.5 * (counts[at - 1] + counts[at]) as f32).sqrt();
        }
        let mut ratios = [(1.0_f64, 0.0_f64); MOST_STEPS];
        for ((&step, &mean), &sharpness) in evidence.steps.iter().zip(evidence.means).zip(evidence.sharpness) {
            let step = step as usize;
            let chance = |row: &[f32]| {
                normal.between((row[step] - mean) * sharpness, (row[step + 1] - mean) * sharpness) + 1e-20
            };
            // Multiplying, with a rare logarithm, is much cheaper than a logarithm for each rating.
            let (product, logarithm) = &mut ratios[step];
            *product *= f64::from(chance(&proposal) / chance(row));
            if !(1e-200..1e200).contains(product) {
                *logarithm += product.ln();
                *product = 1.0;
            }
        }
        let mut offsets = [0.0; MOST_STEPS];
        offsets.iter_mut().zip(log_gaps(row).zip(&self.mean)).for_each(|(offset, (gap, mean))| *offset = gap - mean);
        for at in moving.filter(|&at| proposal[at] > proposal[at - 1] + 1e-4 && proposal[at] < proposal[at + 1] - 1e-4)
        {
            let before = ratios[at - 1];
            let after = ratios[at];
            let mut gain = (before.0.ln() + after.0.ln() + before.1 + after.1) as f32;
            let mut moved = offsets;
            for gap in at.saturating_sub(2)..at.min(self.mean.len()) {
                let change = ((proposal[gap + 2] - proposal[gap + 1]) / (row[gap + 2] - row[gap + 1])).ln();
                let pull: f32 = self
                    .precision
                    .col_as_slice(gap)
                    .iter()
                    .zip(&moved)
                    .map(|(precision, offset)| precision * offset)
                    .sum();
                // The last term is the Jacobian from log gaps to thresholds.
                gain -= change * (pull + 0.5 * change * self.precision[(gap, gap)]) + change;
                moved[gap] += change;
            }
            if gain >= 0.0 || random.random::<f32>() < gain.exp() {
                row[at] = proposal[at];
                offsets = moved;
            }
        }
    }
}
