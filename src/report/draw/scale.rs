//! A range of numbers, linear or logarithmic, and the round values in it.

use crate::report::Limits;
use anyhow::{Result, ensure};
use plotters::coord::{ranged1d::Ranged, types::RangedCoordf64};

/// plotters loops for ever in search of ticks if a range is infinite or empty.
const HUGE: f64 = 1e30;

fn is_wide(low: f64, high: f64) -> bool {
    high - low > 1e-6 * high.abs().max(1e-6)
}

/// Its ends are logarithms if it is logarithmic.
#[derive(Clone, Copy)]
pub struct Scale {
    low: f64,
    high: f64,
    pub is_log: bool,
}

impl Scale {
    /// Holds the values with a margin, except where a limit is given.
    pub fn fit(values: impl Iterator<Item = f64>, is_log: bool, limits: Limits) -> Result<Self> {
        let unit = Self { low: 0.0, high: 1.0, is_log };
        let [floor, ceiling] = [limits.low, limits.high].map(|limit| limit.map(|limit| unit.share(limit)));
        for limit in [limits.low, limits.high].into_iter().flatten() {
            ensure!(limit.abs() < HUGE, "an axis cannot end at {limit:e}");
            ensure!(!is_log || limit > 0.0, "a logarithmic axis cannot end at {limit}");
        }
        let places = Vec::from_iter(values.map(|value| unit.share(value)).filter(|place| place.is_finite()));
        let lowest = floor.or(places.iter().copied().reduce(f64::min)).unwrap_or(0.0);
        let highest = ceiling.or(places.iter().copied().reduce(f64::max)).unwrap_or(lowest + 1.0);
        let margin = if is_wide(lowest, highest) { 0.04 * (highest - lowest) } else { 0.1 * highest.abs().max(0.1) };
        let low = floor.unwrap_or(lowest.min(highest) - margin);
        let high = ceiling.unwrap_or(highest.max(lowest) + margin);
        ensure!(is_wide(low, high), "an axis's range must run from a lower number to a higher one");
        Ok(Self { low, high, is_log })
    }

    /// How far along a value is: 0 at one end and 1 at the other. Not finite if it has no place.
    pub fn share(&self, value: f64) -> f64 {
        let value = if value.is_finite() { value.clamp(-HUGE, HUGE) } else { f64::NAN };
        (if self.is_log { value.log10() } else { value } - self.low) / (self.high - self.low)
    }

    pub fn holds(&self, value: f64) -> bool {
        (-1e-9..=1.0 + 1e-9).contains(&self.share(value))
    }

    /// At most so many round values, with their texts.
    pub fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        if !self.is_log {
            return even_ticks(self.low, self.high, most);
        }
        let fine = self.multiples(&[1.0, 2.0, 5.0]);
        if fine.len() < 3 {
            return even_ticks(10_f64.powf(self.low), 10_f64.powf(self.high), most);
        }
        let values = if fine.len() <= most.max(5) { fine } else { self.multiples(&[1.0]) };
        let stride = values.len().div_ceil(most);
        values.into_iter().step_by(stride).map(|value| (value, short(value))).collect()
    }

    /// The unlabelled ticks by which a reader knows a logarithmic axis.
    pub fn minor_ticks(&self) -> Vec<f64> {
        let is_legible = self.is_log && self.high - self.low < 10.0;
        if is_legible { self.multiples(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0]) } else { Vec::new() }
    }

    /// These multiples of every power of ten.
    fn multiples(&self, factors: &[f64]) -> Vec<f64> {
        let powers = (self.low.floor() as i32..=self.high.ceil() as i32).map(|exponent| 10_f64.powi(exponent));
        let values = powers.flat_map(|power| factors.iter().map(move |factor| factor * power));
        values.filter(|&value| value < HUGE && self.holds(value)).collect()
    }
}

/// The unit in which numbers of this size are written.
fn unit_for(size: f64) -> (f64, String) {
    match size {
        1e4..1e6 => (1e3, "k".into()),
        1e6..1e9 => (1e6, "M".into()),
        1e9..1e12 => (1e9, "G".into()),
        0.0 | 0.99e-4..1e4 => (1.0, String::new()),
        _ => {
            let exponent = (size.log10() + 1e-9).floor();
            (10_f64.powf(exponent), format!("e{exponent}"))
        }
    }
}

/// Values in one unit, with enough digits to tell them apart and no more.
fn written(values: &[f64]) -> Vec<String> {
    let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
    let (unit, suffix) = unit_for(largest);
    let is_exact = |digits: &i32| {
        let mut shifted = values.iter().map(|value| value / unit * 10_f64.powi(*digits));
        shifted.all(|value| (value - value.round()).abs() < 1e-5)
    };
    let digits = (0..9).find(is_exact).unwrap_or(9) as usize;
    let text = |value: &f64| match value.abs() > 1e-9 * largest {
        true => format!("{:.digits$}{suffix}", value / unit),
        false => "0".into(),
    };
    values.iter().map(text).collect()
}

pub fn short(value: f64) -> String {
    written(&[value]).concat()
}

fn even_ticks(low: f64, high: f64, most: usize) -> Vec<(f64, String)> {
    // plotters rounds to a fixed number of decimals, so it is given a range of ordinary size.
    let unit = 10_f64.powf((high - low).log10().floor());
    if !unit.is_normal() {
        return Vec::new();
    }
    let points = RangedCoordf64::from(low / unit..high / unit).key_points(most);
    let values = Vec::from_iter(points.iter().map(|point| point * unit));
    values.iter().copied().zip(written(&values)).collect()
}
