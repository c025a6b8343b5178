//! Holds the chain to a plain sampler of the same posterior: the model's log density written out, and
//! random-walk Metropolis on one number at a time. It needs no z, no conditional and no linear algebra.

use super::*;
use crate::{compute::normal::exact_cdf, data::rows::Rows};
use bytemuck::{Pod, Zeroable};

/// There are as many items as users.
const COUNT: usize = 5;
/// Each user's steps, from 1 to 4; 0 is a blank. Two tastes give the factor something to find.
const BOARD: [[usize; COUNT]; COUNT] =
    [[4, 1, 4, 0, 3], [1, 4, 0, 4, 2], [4, 0, 3, 1, 3], [0, 3, 1, 4, 1], [2, 2, 2, 2, 0]];
const BURN_IN: usize = 500;
const SWEEPS: usize = 20_000;

/// One factor, and the bias.
type Vector = [f64; 2];

/// Whatever must be positive is held as its logarithm.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PlainSide {
    vectors: [Vector; COUNT],
    log_noise_precisions: [f64; COUNT],
    constant: Vector,
    /// What each of the other side adds to the prior mean of those that it met.
    effects: [Vector; COUNT],
    /// Of the vectors, the constant and the effects.
    log_precisions: [Vector; 3],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct State {
    users: PlainSide,
    items: PlainSide,
    /// The middle threshold is 0, and these are the gaps to the other two.
    log_gaps: [[f64; 2]; COUNT],
}

fn log_normal(deviation: f64, log_precision: f64) -> f64 {
    0.5 * log_precision - 0.5 * log_precision.exp() * deviation * deviation
}

/// The density of the logarithm of a Gamma variable.
fn log_gamma(logarithm: f64, shape: f64, rate: f64) -> f64 {
    shape * logarithm - rate * logarithm.exp()
}

fn cells() -> impl Iterator<Item = (usize, usize)> {
    (0..COUNT).flat_map(|user| (0..COUNT).map(move |item| (user, item)))
}

fn rated() -> impl Iterator<Item = (usize, usize)> {
    cells().filter(|&(user, item)| BOARD[user][item] > 0)
}

fn mean_of_z([user_factor, user_bias]: Vector, [item_factor, item_bias]: Vector) -> f64 {
    user_factor * item_factor + user_bias + item_bias
}

impl PlainSide {
    fn log_prior(&self, noise_shape: f64, has_met: impl Fn(usize, usize) -> bool) -> f64 {
        let mut sum: f64 = self.log_noise_precisions.iter().map(|&at| log_gamma(at, noise_shape, noise_shape)).sum();
        sum += self.log_precisions.as_flattened().iter().map(|&at| log_gamma(at, 1.0, 0.05)).sum::<f64>();
        for term in 0..2 {
            let [of_vectors, of_constant, of_effects] = self.log_precisions.map(|precisions| precisions[term]);
            sum += log_normal(self.constant[term], of_constant);
            sum += self.effects.iter().map(|effect| log_normal(effect[term], of_effects)).sum::<f64>();
            for (own, vector) in self.vectors.iter().enumerate() {
                let met = || (0..COUNT).filter(|&other| has_met(own, other));
                let effects: f64 = met().map(|other| self.effects[other][term]).sum();
                let mean = self.constant[term] + effects / (met().count() as f64).sqrt();
                sum += log_normal(vector[term] - mean, of_vectors);
            }
        }
        sum
    }
}

impl State {
    fn thresholds(&self, user: usize) -> [f64; 5] {
        let [below, above] = self.log_gaps[user].map(f64::exp);
        [f64::NEG_INFINITY, -below, 0.0, above, f64::INFINITY]
    }

    fn log_density(&self, usual_log_gaps: [f64; 2]) -> f64 {
        let Self { users, items, log_gaps } = self;
        let mut sum = users.log_prior(USER_NOISE_SHAPE.into(), |user, item| BOARD[user][item] > 0);
        sum += items.log_prior(ITEM_NOISE_SHAPE.into(), |item, user| BOARD[user][item] > 0);
        for (gap, usual) in log_gaps.iter().flat_map(|gaps| gaps.iter().zip(usual_log_gaps)) {
            sum += log_normal(gap - usual, 10_f64.ln());
        }
        for (user, item) in rated() {
            let mean = mean_of_z(users.vectors[user], items.vectors[item]);
            let precision = (users.log_noise_precisions[user] + items.log_noise_precisions[item]).exp();
            let thresholds = self.thresholds(user);
            let at_most = |step: usize| exact_cdf((thresholds[step] - mean) * precision.sqrt());
            sum += (at_most(BOARD[user][item]) - at_most(BOARD[user][item] - 1)).ln();
        }
        sum
    }
}

/// What is compared, since the factor's sign is free: each cell's mean of z, every noise precision and every gap.
/// The means have heavy tails, so they are squashed, or their averages would take too long to settle.
fn observed(state: &State) -> Vec<f64> {
    let State { users, items, log_gaps } = state;
    let means = cells().map(|(user, item)| mean_of_z(users.vectors[user], items.vectors[item]).tanh());
    let logarithms = [&users.log_noise_precisions, &items.log_noise_precisions, log_gaps.as_flattened()].concat();
    means.chain(logarithms).collect()
}

fn plain_samples(usual_log_gaps: [f64; 2]) -> Vec<Vec<f64>> {
    let random = &mut random::stream(1, 0);
    let mut state = State::zeroed();
    let mut density = state.log_density(usual_log_gaps);
    let sweep = |_| {
        for at in 0..size_of::<State>() / size_of::<f64>() {
            let mut proposal = state;
            let stride = if random.random() { 0.4 } else { 1.5 };
            let numbers: &mut [f64] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut proposal));
            numbers[at] += f64::from(stride * random::gaussian(random));
            let proposed = proposal.log_density(usual_log_gaps);
            if random.random::<f64>().ln() < proposed - density {
                state = proposal;
                density = proposed;
            }
        }
        observed(&state)
    };
    (0..SWEEPS).map(sweep).collect()
}

/// The part of the chain's state that is compared.
fn state_of(chain: &Chain) -> State {
    let side = |side: &Side| PlainSide {
        vectors: std::array::from_fn(|own| [0, 1].map(|term| side.vectors.values(own)[term].into())),
        log_noise_precisions: std::array::from_fn(|own| 2.0 * f64::from(side.sharpness[own]).ln()),
        ..PlainSide::zeroed()
    };
    let log_gaps = |user: usize| {
        let row = &chain.thresholds[5 * user..];
        [row[2] - row[1], row[3] - row[2]].map(|gap| f64::from(gap).ln())
    };
    State { users: side(&chain.users), items: side(&chain.items), log_gaps: std::array::from_fn(log_gaps) }
}

fn chain_samples(mut chain: Chain) -> Vec<Vec<f64>> {
    let (first_row, anchor) = thresholds::initial(&chain.step_of, 4);
    assert_eq!(anchor, 2);
    let sweep = |sweep| {
        // The gaps' prior is estimated and not sampled, so both samplers hold it fixed.
        chain.gap_prior = GapPrior::new(&first_row, anchor);
        chain.epoch(sweep).unwrap();
        observed(&state_of(&chain))
    };
    (1..=SWEEPS).map(sweep).collect()
}

fn mean_and_deviation(samples: &[Vec<f64>], at: usize) -> [f64; 2] {
    let values = || samples[BURN_IN..].iter().map(|sample| sample[at]);
    let count = values().len() as f64;
    let mean = values().sum::<f64>() / count;
    [mean, (values().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt()]
}

#[test]
fn the_chain_samples_the_posterior_that_a_plain_sampler_does() {
    let (users, items) = rated().map(|(user, item)| (user as u32, item as u32)).unzip();
    let ratings = rated().map(|(user, item)| BOARD[user][item] as f32).collect();
    let data = Training::new(Rows::new(users, items, ratings, None), Sparse::new(0));
    let settings = Bayes { factors: 1, epochs: SWEEPS, ..Bayes::defaults(&data.size()) };
    let chain = Chain::new(&settings, &data, None, 1);
    let plain = plain_samples(state_of(&chain).log_gaps[0]);
    // So little work is quickest on one thread.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let ours = pool.install(|| chain_samples(chain));
    for at in 0..plain[0].len() {
        let [expected_mean, expected_deviation] = mean_and_deviation(&plain, at);
        let [mean, deviation] = mean_and_deviation(&ours, at);
        assert!((mean - expected_mean).abs() < 0.15 * expected_deviation, "{at}: mean {mean}, not {expected_mean}");
        assert!((deviation / expected_deviation - 1.0).abs() < 0.1, "{at}: {deviation}, not {expected_deviation}");
    }
}
