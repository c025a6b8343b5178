//! The centre and spread of values that may have heavy tails.

/// About how many values are looked at.
const SAMPLE: usize = 50_000;
/// Of every so many values, one at each end counts as a tail.
const TAIL: usize = 100;

/// A mean and a standard deviation.
#[derive(Clone, Copy)]
pub struct Spread {
    pub mean: f64,
    pub deviation: f64,
}

impl Spread {
    /// `self`, which is that of `values`, unless their tails make up most of it. Then it is the spread with
    /// the tails pulled in, since a step sized for a few huge values would drown all the others.
    pub fn of_bulk(self, values: &[f32]) -> Self {
        let mut sample: Vec<f32> = values.iter().copied().step_by(values.len() / SAMPLE + 1).collect();
        let tail = sample.len().div_ceil(TAIL);
        if sample.len() <= 2 * tail {
            return self;
        }
        let last = sample.len() - 1;
        let low = *sample.select_nth_unstable_by(tail, f32::total_cmp).1;
        let high = *sample.select_nth_unstable_by(last - tail, f32::total_cmp).1;
        let pulled_in = || sample.iter().map(|value| f64::from(value.clamp(low, high)));
        let count = sample.len() as f64;
        let mean = pulled_in().sum::<f64>() / count;
        let deviation = (pulled_in().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
        if low < high && deviation < 0.5 * self.deviation { Self { mean, deviation } } else { self }
    }
}
