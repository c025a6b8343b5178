//! What stands in for the users' own rows in a shared model: their mean and variance.

use super::{USER, Weights};
use crate::compute::tensor;
use anyhow::Result;
use tch::Tensor;

/// The moments of a tensor's rows, each in the shape of one row.
pub struct Population {
    pub mean: Tensor,
    /// Divided by `count`.
    pub variance: Tensor,
    pub count: usize,
}

impl Population {
    /// The CPU sums in a fixed order, so that the same rows give the same bytes with any number of threads.
    fn of(rows: &Tensor) -> Self {
        let rows = rows.detach().contiguous();
        if rows.device().is_cuda() {
            let (variance, mean) = rows.var_mean_dim(0, false, true);
            return Self { mean, variance, count: rows.size()[0] as usize };
        }
        let mut shape = rows.size();
        let count = std::mem::replace(&mut shape[0], 1) as usize;
        let width = shape.iter().product::<i64>() as usize;
        // A block at a time is copied, since all the users' rows may be large.
        let blocks = rows.split(1024, 0);
        let each_row = |visit: &mut dyn FnMut(&[f32])| {
            blocks.iter().for_each(|block| tensor::to_vec(block).chunks(width.max(1)).for_each(&mut *visit));
        };

        let mut means = vec![0.0; width];
        each_row(&mut |row| means.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value)));
        means.iter_mut().for_each(|sum| *sum /= count as f64);

        let mut variances = vec![0.0; width];
        each_row(&mut |row| {
            for ((sum, mean), &value) in variances.iter_mut().zip(&means).zip(row) {
                *sum += (f64::from(value) - mean).powi(2);
            }
        });
        variances.iter_mut().for_each(|sum| *sum /= count as f64);

        let as_row = |values: &[f64]| Tensor::from_slice(values).to_kind(rows.kind()).reshape(&shape);
        Self { mean: as_row(&means), variance: as_row(&variances), count }
    }
}

/// `ials.user_factors` is summarised under `ials.population_factors`.
fn summary_name(name: &str) -> String {
    name.replacen(USER, "population_", 1)
}

impl Weights {
    /// A `user_` tensor. It has no rows in a model that came without its histories.
    pub fn users(&self, name: &str) -> Result<Tensor> {
        match self.0.get(name) {
            Some(rows) => Ok(rows.shallow_clone()),
            None => Ok(self.population(name)?.mean.narrow(0, 0, 0)),
        }
    }

    /// All that a new person's prior may take from a `user_` tensor.
    pub(crate) fn population(&self, name: &str) -> Result<Population> {
        let saved = self.part(&summary_name(name));
        if !saved.has("mean") {
            return self.get(name).map(Population::of);
        }
        Ok(Population {
            mean: saved.get("mean")?.shallow_clone(),
            variance: saved.get("variance")?.shallow_clone(),
            count: saved.get("count")?.f_int64_value(&[0])? as usize,
        })
    }

    /// Adds the summary of every `user_` tensor.
    pub(crate) fn with_populations(&self) -> Result<Self> {
        let has_user_rows = |name: &&str| name.rsplit('.').next().is_some_and(|last| last.starts_with(USER));
        let mut all = self.clone();
        for name in self.iter().map(|(name, _)| name).filter(has_user_rows) {
            let Population { mean, variance, count } = self.population(name)?;
            let summary = [("mean", mean), ("variance", variance), ("count", Tensor::from_slice(&[count as i64]))];
            all = all.with_part(&summary_name(name), &summary.into_iter().collect());
        }
        Ok(all)
    }
}
