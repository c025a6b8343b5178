//! The standard normal distribution, fast enough to call several times per rating in a sampler.

use std::{f64::consts::SQRT_2, sync::LazyLock};

const REACH: f32 = 8.0;
const KNOTS_PER_UNIT: f32 = 128.0;
const QUANTILE_KNOTS: usize = 2048;

/// Tables for linear interpolation. The error is below 2e-6 for `cdf` and 5e-4 for `quantile`.
pub struct Normal {
    cumulative: Vec<f32>,
    quantiles: Vec<f32>,
}

pub static NORMAL: LazyLock<Normal> = LazyLock::new(|| {
    let knots = (2.0 * REACH * KNOTS_PER_UNIT) as usize + 2;
    let cumulative = (0..knots).map(|knot| exact_cdf(f64::from(knot as f32 / KNOTS_PER_UNIT - REACH)) as f32);
    let quantiles = (0..=QUANTILE_KNOTS).map(|knot| exact_quantile(knot as f64 / QUANTILE_KNOTS as f64) as f32);
    Normal { cumulative: cumulative.collect(), quantiles: quantiles.collect() }
});

pub fn exact_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x / SQRT_2)
}

pub fn density(x: f64) -> f64 {
    (-0.5 * x * x).exp() / std::f64::consts::TAU.sqrt()
}

/// Abramowitz and Stegun 26.2.23, whose error is below 4.5e-4.
fn tail_quantile(chance: f64) -> f64 {
    let t = (-2.0 * chance.min(1.0 - chance).max(1e-30).ln()).sqrt();
    let x = t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
    if chance < 0.5 { -x } else { x }
}

pub fn exact_quantile(chance: f64) -> f64 {
    let guess = tail_quantile(chance);
    if guess.abs() > REACH.into() { guess } else { guess - (exact_cdf(guess) - chance) / density(guess) }
}

#[inline(always)]
fn interpolate(table: &[f32], position: f32) -> f32 {
    let knot = position as i32;
    let pair = &table[knot as usize..knot as usize + 2];
    pair[0] + (position - knot as f32) * (pair[1] - pair[0])
}

impl Normal {
    #[inline(always)]
    pub fn cdf(&self, x: f32) -> f32 {
        interpolate(&self.cumulative, (x.clamp(-REACH, REACH) + REACH) * KNOTS_PER_UNIT)
    }

    #[inline(always)]
    pub fn quantile(&self, chance: f32) -> f32 {
        if (0.004..0.996).contains(&chance) {
            interpolate(&self.quantiles, chance * QUANTILE_KNOTS as f32)
        } else {
            tail_quantile(chance.into()) as f32
        }
    }

    /// The probability between two points. It is taken from the lower tail, where floats are precise.
    #[inline(always)]
    pub fn between(&self, low: f32, high: f32) -> f32 {
        let side = -(low + high).signum();
        (self.cdf(side * high) - self.cdf(side * low)).abs()
    }

    /// Turns a uniform number into a normal one restricted to `low..high`.
    #[inline(always)]
    pub fn restricted(&self, low: f32, high: f32, uniform: f32) -> f32 {
        let side = -(low + high).signum();
        let from = self.cdf(side * low);
        let to = self.cdf(side * high);
        (side * self.quantile(from + uniform * (to - from))).max(low).min(high)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_match_known_values() {
        assert!((NORMAL.cdf(1.959964) - 0.975).abs() < 2e-6);
        assert!((NORMAL.quantile(0.975) - 1.959964).abs() < 5e-4);
        assert!((NORMAL.quantile(1e-6) + 4.753424).abs() < 5e-4);
        assert!((NORMAL.between(6.0, 1e6) / 9.865876e-10 - 1.0).abs() < 1e-3);
        assert!((NORMAL.restricted(0.0, 1e6, 0.5) - 0.67449).abs() < 5e-4);
        assert!((20.0..=21.0).contains(&NORMAL.restricted(20.0, 21.0, 0.3)));
    }
}
