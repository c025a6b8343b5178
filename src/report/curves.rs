//! Training curves as CSV and as charts.

use super::{Cell, Chart, Grid, Mark, Series};
use crate::{eval::metrics::Metrics, train::Point};
use anyhow::{Context, Result};
use indexmap::IndexSet;
use std::{collections::BTreeSet, fmt::Display, path::Path};

/// The names of what was measured, in the order of `curves.csv`.
pub fn columns(curves: &[Point]) -> Vec<&str> {
    let names = curves.iter().flat_map(|point| point.values.iter().map(|(name, _)| name));
    IndexSet::<&str>::from_iter(names).into_iter().collect()
}

/// Whether there is a curve to draw. A model that is fitted in one step has a single point.
pub fn has_epochs(curves: &[Point]) -> bool {
    curves.len() > 1
}

pub(crate) fn to_csv(curves: &[Point]) -> Result<Vec<u8>> {
    let names = columns(curves);
    let row = |point: &Point| {
        let values = names.iter().map(|name| point.values.get(name).into());
        [Cell::Count(point.epoch), Cell::Score(point.seconds as f32)].into_iter().chain(values).collect::<Vec<_>>()
    };
    Grid::new(
        &["epoch", "seconds"].into_iter().chain(names.iter().copied()).collect::<Vec<_>>(),
        curves.iter().map(row),
    )
    .to_csv()
}

/// Reads a run's `curves.csv`.
pub fn read(run: &Path) -> Result<Vec<Point>> {
    let path = run.join("curves.csv");
    let read = || {
        let mut reader = csv::Reader::from_path(&path)?;
        let names = reader.headers()?.clone();
        let point = |row: csv::Result<csv::StringRecord>| {
            let row = row?;
            let mut cells = names.iter().zip(&row).skip(2).filter(|(_, cell)| !cell.is_empty());
            let values = cells.try_fold(Metrics::default(), |values, (name, cell)| {
                cell.parse().map(|value| values.with(name, value))
            })?;
            anyhow::Ok(Point {
                epoch: row.get(0).unwrap_or("").parse()?,
                seconds: row.get(1).unwrap_or("").parse()?,
                values,
            })
        };
        reader.records().map(point).collect::<Result<Vec<_>>>()
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// A column's name as a label: `valid_mae` is "validation MAE".
pub(crate) fn label(column: impl Display) -> String {
    let spell = |word: &str| match word.split('@').next() {
        Some("valid") => "validation".into(),
        Some("mae" | "rmse" | "ndcg" | "mrr" | "map" | "kl") => word.to_uppercase(),
        _ => word.to_owned(),
    };
    Vec::from_iter(column.to_string().split('_').map(spell)).join(" ")
}

fn points<'a>(curves: &'a [Point], column: &'a str) -> impl Iterator<Item = (f64, f64)> + 'a {
    curves.iter().filter_map(move |point| Some((point.epoch as f64, point.values.get(column)?)))
}

/// The validation column that a run's chart shows: the first, which is the metric that chose the epoch.
pub fn watched(curves: &[Point]) -> String {
    columns(curves).into_iter().find(|name| name.starts_with("valid_")).unwrap_or("valid_mae").into()
}

/// The anime notebook's chart: train loss as a blue line on the left axis, and validation as red dots on the right.
/// It is empty for a run without epochs.
pub fn twin_chart(title: &str, curves: &[Point]) -> Chart {
    let curves = if has_epochs(curves) { curves } else { &[] };
    let column = watched(curves);
    let loss = Series::new("train loss", Mark::Line, 0, points(curves, "train_loss"));
    let valid = Series::new(&label(&column), Mark::Dots, 1, points(curves, &column));
    match (loss.points.is_empty(), valid.points.is_empty()) {
        (true, _) => Chart::new(title, "epoch", &label(&column), vec![valid]),
        (_, true) => Chart::new(title, "epoch", "train loss", vec![loss]),
        _ => Chart {
            right_label: label(&column),
            ..Chart::new(title, "epoch", "train loss", vec![loss, Series { on_right: true, ..valid }])
        },
    }
}

/// One column of several runs. A run without epochs is a level line beside the others; if all are so, it is empty.
pub fn overlay(runs: &[(&str, &[Point])], column: &str) -> Chart {
    let with_epochs = runs.iter().filter(|(_, curves)| has_epochs(curves));
    let epochs = with_epochs.flat_map(|(_, curves)| points(curves, column)).map(|(epoch, _)| epoch as usize);
    let epochs: BTreeSet<usize> = epochs.collect();
    let series = |(colour, (name, curves)): (usize, &(&str, &[Point]))| {
        let mut series = Series::new(name, Mark::Line, colour, points(curves, column));
        if !has_epochs(curves) {
            let &(_, level) = series.points.first()?;
            series.label += " (no epochs)";
            series.points = epochs.iter().map(|&epoch| (epoch as f64, level)).collect();
        }
        Some(series).filter(|series| !series.points.is_empty())
    };
    Chart::new(
        &format!("{} by epoch", label(column)),
        "epoch",
        &label(column),
        runs.iter().enumerate().filter_map(series).collect(),
    )
}
