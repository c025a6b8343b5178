//! Measuring a model on held-out data.

pub mod metrics;
pub mod rank;

use crate::{
    data::{
        held_out::{HeldOut, Lists},
        rows::Rows,
        scale::Scale,
        training::Task,
    },
    eval::{
        metrics::{Metric, Metrics},
        rank::{Lister, Person, Standing},
    },
    model::Model,
};
use anyhow::{Context, Result};
use rayon::prelude::*;

pub const NDCG: Metric = Metric::Ndcg(100);

/// The metric by which models of a task are ordered.
pub const fn main_metric(task: Task) -> Metric {
    if matches!(task, Task::Rating) { Metric::Rmse } else { NDCG }
}

#[derive(Clone, Default)]
pub struct Evaluation {
    pub metrics: Metrics,
    /// Each row's absolute error or each user's NDCG, for standard errors and paired tests.
    pub cases: Vec<f32>,
    /// What measuring took.
    pub seconds: f64,
}

pub fn evaluate(model: &dyn Model, held_out: &HeldOut) -> Result<Evaluation> {
    let began = std::time::Instant::now();
    let (metrics, cases) = match held_out {
        _ if held_out.is_empty() => Default::default(),
        HeldOut::Ratings { rows, scale, clip } => evaluate_ratings(model, rows, scale, *clip)?,
        HeldOut::Lists(lists) => evaluate_lists(model, lists)?,
    };
    Ok(Evaluation { metrics, cases, seconds: began.elapsed().as_secs_f64() })
}

fn evaluate_ratings(model: &dyn Model, rows: &Rows, scale: &Scale, clip: bool) -> Result<(Metrics, Vec<f32>)> {
    const CHUNK: usize = 1 << 13;
    let predictions = model.predict(rows.users(), rows.items()).context("a ranking model does not predict ratings")?;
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
            *case = error.abs();
            let figures =
                [*case, error * error, (rounded - rating).abs(), (rounded == rating).into(), is_covered.into(), width];
            sums.iter_mut().zip(figures).for_each(|(sum, figure)| *sum += f64::from(figure));
        }
        sums
    };
    let sums: Vec<[f64; 6]> = cases.par_chunks_mut(CHUNK).enumerate().map(sum_chunk).collect();
    let mean = |figure: usize| sums.iter().map(|sums| sums[figure]).sum::<f64>() / rows.len() as f64;
    let mut metrics = Metrics::default()
        .with(Metric::Mae, mean(0))
        .with(Metric::Rmse, mean(1).sqrt())
        .with(Metric::MaeRounded, mean(2))
        .with(Metric::Accuracy, mean(3));
    if predictions.percentiles.is_some() {
        metrics = metrics.with(Metric::IntervalCoverage, mean(4)).with(Metric::IntervalWidth, mean(5));
    }
    Ok((metrics, cases))
}

fn evaluate_lists(model: &dyn Model, lists: &Lists) -> Result<(Metrics, Vec<f32>)> {
    let Lists { users, hidden, histories, support } = lists;
    let people: Vec<_> = users.iter().map(|&user| Person::of(histories, user as usize, Some(user))).collect();
    let items = model.items();
    let lister = Lister { model, task: Task::Ranking, support };
    let ranked = lister.lists(&people, &vec![Standing::Eligible; items], 100)?;
    let ranked: Vec<Vec<u32>> =
        ranked.into_iter().map(|list| list.into_iter().map(|(item, _)| item).collect()).collect();
    let measure = |(row, list): (usize, &Vec<u32>)| {
        let wanted = hidden.indices(row);
        let hits: Vec<bool> = list.iter().map(|item| wanted.contains(item)).collect();
        [
            metrics::ndcg(&hits, wanted.len(), 100),
            metrics::recall(&hits, wanted.len(), 20),
            metrics::recall(&hits, wanted.len(), 50),
        ]
    };
    let figures: Vec<[f64; 3]> = ranked.par_iter().enumerate().map(measure).collect();
    let mean = |figure: usize| figures.iter().map(|figures| figures[figure]).sum::<f64>() / figures.len() as f64;
    let metrics = Metrics::default()
        .with(NDCG, mean(0))
        .with(Metric::Recall(20), mean(1))
        .with(Metric::Recall(50), mean(2))
        .with(Metric::Personalization, metrics::personalization(&ranked, items))
        .with(Metric::Coverage, metrics::coverage(&ranked, items));
    Ok((metrics, figures.iter().map(|figures| figures[0] as f32).collect()))
}
