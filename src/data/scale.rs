//! What a set of ratings looks like.

use serde::{Deserialize, Serialize};

/// By default, a rating above this share of its scale's top is a like.
pub const LIKED_SHARE: f32 = 0.7;
/// More distinct values than this make a scale continuous.
const MOST_STEPS: usize = 101;

/// The range, steps and spread of some ratings, in the file's own units.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scale {
    /// The lowest rating.
    pub low: f32,
    /// The highest rating.
    pub high: f32,
    /// The mean rating.
    pub mean: f64,
    /// The standard deviation.
    pub deviation: f64,
    /// The distinct values in order, or none on a continuous scale.
    pub steps: Vec<f32>,
}

impl Scale {
    pub(crate) fn of(ratings: &[f32]) -> Self {
        let Some(&first) = ratings.first() else { return Self::default() };
        let mut low = first;
        let mut high = first;
        let mut sum = 0.0;
        let mut squares = 0.0;
        let mut steps = Vec::new();
        let mut recent = [f32::NAN; 256];
        for &rating in ratings {
            let shifted = f64::from(rating) - f64::from(first);
            sum += shifted;
            squares += shifted * shifted;
            // A small cache of values already met keeps the search off the common path.
            let slot = &mut recent[(rating.to_bits().wrapping_mul(0x9e37_79b9) >> 24) as usize];
            if *slot != rating {
                *slot = rating;
                low = low.min(rating);
                high = high.max(rating);
                if steps.len() <= MOST_STEPS && !steps.contains(&rating) {
                    steps.push(rating);
                }
            }
        }
        steps.sort_by(f32::total_cmp);
        if steps.len() > MOST_STEPS {
            steps.clear();
        }
        let shift = sum / ratings.len() as f64;
        let square = squares / ratings.len() as f64;
        Self { low, high, mean: f64::from(first) + shift, deviation: (square - shift * shift).max(0.0).sqrt(), steps }
    }

    /// The nearest value inside the scale.
    pub fn clip(&self, rating: f32) -> f32 {
        rating.max(self.low).min(self.high)
    }

    /// Whether ratings between these two could be from this scale, whose rare low end the data may not have reached.
    pub(crate) fn admits(&self, [lowest, highest]: [f32; 2]) -> bool {
        let range = self.high - self.low;
        lowest >= (self.low - range / 2.0).min(0.0) && highest <= self.high + range / 8.0
    }

    /// Whether ratings that go no higher than this may be from a shorter scale, as five stars are beside ten.
    pub(crate) fn dwarfs(&self, highest: f32) -> bool {
        [5.0, 10.0].iter().any(|&top| highest <= top && self.high >= 1.4 * top)
    }

    /// The nearest step of the scale to each rating.
    pub fn round_all(&self, ratings: &[f32]) -> Vec<f32> {
        let mut nearest: Vec<f32> =
            ratings.iter().map(|&rating| self.steps.first().copied().unwrap_or(self.clip(rating))).collect();
        for pair in self.steps.windows(2) {
            let middle = 0.5 * (pair[0] + pair[1]);
            let above = pair[1];
            nearest
                .iter_mut()
                .zip(ratings)
                .for_each(|(step, &rating)| *step = if rating >= middle { above } else { *step });
        }
        nearest
    }

    /// The lowest rating above 70% of the top: 4 of 5, 8 of 10.
    pub(crate) fn liked(&self) -> f32 {
        let bar =
            if self.high > 0.0 { LIKED_SHARE * self.high } else { self.low + LIKED_SHARE * (self.high - self.low) };
        let bar = (bar + 1e-6 * bar.abs()).min(self.high);
        self.steps.iter().copied().find(|&step| step >= bar).unwrap_or(bar)
    }
}
