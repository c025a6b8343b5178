//! The metrics of predicted ratings.

use super::metrics::{Metric, Metrics};
use crate::{
    data::{rows::Rows, scale::Scale},
    model::Model,
};
use anyhow::{Context, Result};
use rayon::prelude::*;

/// In the order of each row's figures. The last two need percentiles.
const METRICS: [Metric; 6] =
    [Metric::Mae, Metric::Rmse, Metric::MaeRounded, Metric::Accuracy, Metric::IntervalCoverage, Metric::IntervalWidth];

/// The metrics, with `chosen` first, and each row's part in `decider`.
pub fn measure(
    model: &dyn Model,
    rows: &Rows,
    scale: &Scale,
    clip: bool,
    chosen: &[Metric],
    decider: Metric,
) -> Result<(Metrics, Vec<f32>)> {
    const CHUNK: usize = 1 << 13;
    let predictions = match model.reads_times().then(|| rows.days()).flatten() {
        Some(days) => model.predict_at(rows.users(), rows.items(), &days),
        None => model.predict(rows.users(), rows.items()),
    };
    let predictions = predictions.context("a ranking model does not predict ratings")?;
    let measured = if predictions.percentiles.is_some() { 6 } else { 4 };
    let deciding = METRICS[..measured].iter().position(|&metric| metric == decider).unwrap_or(0);
    let ratings = rows.ratings();
    let mut cases = vec![0.0; rows.len()];
    let sum_chunk = |(number, cases): (usize, &mut [f32])| {
        let mut sums = [0.0; 6];
        let nearest = scale.round_all(&predictions.mean[number * CHUNK..][..cases.len()]);
        for ((row, case), nearest) in (number * CHUNK..).zip(cases).zip(nearest) {
            let rating = ratings[row];
            let mean = predictions.mean[row];
            let percentiles = predictions.percentiles.as_ref().map(|percentiles| percentiles[row]);
            let error = if clip { scale.clip(mean) } else { mean } - rating;
            let rounded = match percentiles {
                Some([_, median, _]) => median,
                // Without clipping, a prediction far off the scale rounds to no step at all.
                None if !clip && (mean - scale.clip(mean)).abs() > 0.5 => mean.round(),
                None => nearest,
            };
            let (is_covered, width) =
                percentiles.map_or((false, 0.0), |[low, _, high]| ((low..=high).contains(&rating), high - low));
            let is_exact = rounded == rating;
            let figures =
                [error.abs(), error * error, (rounded - rating).abs(), is_exact.into(), is_covered.into(), width];
            *case = figures[deciding];
            sums.iter_mut().zip(figures).for_each(|(sum, figure)| *sum += f64::from(figure));
        }
        sums
    };
    let sums: Vec<[f64; 6]> = cases.par_chunks_mut(CHUNK).enumerate().map(sum_chunk).collect();
    let sums = Vec::from_iter((0..measured).map(|at| sums.iter().map(|sums| sums[at]).sum()));
    Ok((of_sums(&sums, rows.len(), chosen), cases))
}

/// The metrics, with `chosen` first, from the sums of so many rows' first few figures.
pub fn of_sums(sums: &[f64], rows: usize, chosen: &[Metric]) -> Metrics {
    let measured = &METRICS[..sums.len()];
    let figure = |&metric: &Metric| {
        let mean = sums[measured.iter().position(|&other| other == metric)?] / rows as f64;
        Some((metric, if metric == Metric::Rmse { mean.sqrt() } else { mean }))
    };
    chosen.iter().chain(measured).filter_map(figure).collect()
}
