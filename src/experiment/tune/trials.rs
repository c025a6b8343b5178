//! A search's trials as CSV and as a chart.

use super::Trial;
use crate::{
    data::ids::Ids,
    eval::metrics::Metric,
    model::settings::pairs,
    report::{Cell, Chart, Grid, Mark, Series, curves::label},
};
use anyhow::Result;

pub fn to_csv(trials: &[Trial], metric: Metric) -> Result<Vec<u8>> {
    let row = |(at, trial): (usize, &Trial)| {
        [
            Cell::Count(at + 1),
            Cell::Score(trial.seconds as f32),
            trial.model.into(),
            Cell::Number(trial.value),
            pairs(&trial.overrides).join(" ").into(),
        ]
    };
    Grid::new(
        &["trial", "seconds", "model", &format!("valid_{metric}"), "settings"],
        trials.iter().enumerate().map(row),
    )
    .to_csv()
}

pub fn chart(trials: &[Trial], metric: Metric) -> Chart {
    let better = if metric.is_error() { f64::min } else { f64::max };
    let steps = trials.iter().scan(f64::NAN, |best, trial| {
        let before = std::mem::replace(best, better(*best, trial.value));
        Some([(trial.seconds, before), (trial.seconds, *best)])
    });
    let mut series = vec![Series::new("best so far", Mark::Line, 7, steps.flatten())];
    for (colour, model) in trials.iter().map(|trial| trial.model).collect::<Ids>().names().enumerate() {
        let points = trials.iter().filter(|trial| trial.model == model).map(|trial| (trial.seconds, trial.value));
        series.push(Series::new(model, Mark::Dots, colour, points));
    }
    Chart::new(&format!("{} trials", trials.len()), "seconds", &label(format!("valid_{metric}")), series)
}
