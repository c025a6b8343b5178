//! Held-out ratings on a model's device, from where only the sums of their errors come down.

use crate::{
    compute::tensor,
    data::{rows::Rows, scale::Scale},
    model::Model,
};
use tch::{Device, Kind, Tensor};

pub struct RatingTensors {
    users: Tensor,
    items: Tensor,
    ratings: Tensor,
    /// The scale's, which has none if it is continuous.
    steps: Tensor,
}

impl RatingTensors {
    pub fn new(rows: &Rows, scale: &Scale, device: Device) -> Self {
        Self {
            users: tensor::indices(rows.users(), device),
            items: tensor::indices(rows.items(), device),
            ratings: Tensor::from_slice(rows.ratings()).to(device),
            steps: Tensor::from_slice(&scale.steps).to(device),
        }
    }

    /// The sums of the absolute, squared and rounded errors and of the exact hits, if the model predicts in tensors.
    pub fn sums(&self, model: &dyn Model, scale: &Scale, clip: bool) -> Option<Vec<f64>> {
        let mean = model.predict_tensor(&self.users, &self.items)?;
        let clipped = mean.clamp(f64::from(scale.low), f64::from(scale.high));
        let mut rounded = if scale.steps.is_empty() {
            clipped.shallow_clone()
        } else {
            let middles = (self.steps.slice(0, 0, -1, 1) + self.steps.slice(0, 1, None, 1)) * 0.5;
            self.steps.take(&mean.bucketize(&middles, false, true))
        };
        if !clip {
            // A prediction far off the scale rounds to no step at all.
            rounded = mean.round().where_self(&(&mean - &clipped).abs().gt(0.5), &rounded);
        }
        let error = if clip { clipped } else { mean } - &self.ratings;
        let miss = (rounded - &self.ratings).abs();
        let is_exact = miss.eq(0.0).to_kind(Kind::Float);
        let figures = Tensor::stack(&[error.abs(), error.square(), miss, is_exact], 0);
        figures.sum_dim_intlist(1, false, Kind::Double).to(Device::Cpu).try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        compute::random::stream,
        eval::{metrics::Metric, ratings},
        model::{Predictions, predict_by_tensor},
    };
    use rand::RngExt;

    /// Predicts from -2 to 8, by the user's index.
    struct Ramp;

    impl Model for Ramp {
        fn items(&self) -> usize {
            1
        }

        fn predict(&self, users: &[u32], items: &[u32]) -> Option<Predictions> {
            predict_by_tensor(self, users, items)
        }

        fn predict_tensor(&self, users: &Tensor, _: &Tensor) -> Option<Tensor> {
            // Halves on the scale, where a tie is broken upwards, but none off it.
            let mean = users.to_kind(Kind::Float) * 0.25 - 2.0;
            Some(&mean + (mean.clamp(1.0, 5.0) - &mean) * 0.01)
        }
    }

    #[test]
    fn the_devices_figures_are_the_hosts() {
        let random = &mut stream(1, 0);
        let stars = Vec::from_iter((0..400).map(|_| random.random_range(1..=5) as f32));
        let continuous = Vec::from_iter((0..400).map(|_| random.random_range(1.0..5.0)));
        for ratings in [stars, continuous] {
            let scale = Scale::of(&ratings);
            let rows = Rows::new((0..400).map(|row| row % 40).collect(), vec![0; 400], ratings, None);
            for clip in [false, true] {
                let sums = RatingTensors::new(&rows, &scale, Device::Cpu).sums(&Ramp, &scale, clip).unwrap();
                let (expected, _) = ratings::measure(&Ramp, &rows, &scale, clip, &[], Metric::Mae).unwrap();
                assert_eq!(ratings::of_sums(&sums, rows.len(), &[]), expected);
            }
        }
    }
}
