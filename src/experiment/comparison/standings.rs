//! Several models' results on the same data, as a table and a chart.

use crate::eval::metrics::Metric;
use crate::{
    experiment::run::Record,
    report::{Cell, Chart, Grid, Mark, Series, curves::label},
    train::Point,
};
use indexmap::IndexSet;
use serde::Serialize;

/// One model's line.
#[derive(Clone, Serialize)]
pub struct Placing {
    /// Its settings and figures; the mean of the folds' where there are several.
    #[serde(flatten)]
    pub record: Record,
    /// Of the deciding metric, over the held-out rows or users.
    pub standard_error: f64,
    /// Whether it is the best, or a paired test cannot tell it from the best.
    pub among_best: bool,
    /// Its progress.
    #[serde(skip)]
    pub curves: Vec<Point>,
}

/// What a comparison found.
#[derive(Clone, Serialize)]
pub struct Standings {
    /// The metric that decides: `rmse`, `mae` or `ndcg@100`.
    pub metric: Metric,
    /// In the order in which they ran.
    pub results: Vec<Placing>,
    /// The name and the error of each model that failed.
    pub failures: Vec<(String, String)>,
}

impl Standings {
    /// A row for each result, with any published figure beside ours.
    pub fn grid(&self) -> Grid<'_> {
        let measured = |name: &&str| self.results.iter().all(|result| result.record.headline().get(name).is_some());
        let metrics: Vec<&str> = self
            .results
            .iter()
            .take(1)
            .flat_map(|first| first.record.headline().iter())
            .map(|(name, _)| name)
            .filter(measured)
            .collect();
        let published: IndexSet<&str> =
            self.results.iter().flat_map(|result| result.record.published.iter()).map(|(name, _)| name).collect();
        let cells = |Placing { record, standard_error, among_best, .. }: &Placing| {
            let mut cells = vec![("name".to_owned(), Cell::from(record.name.clone()))];
            for &metric in &metrics {
                cells.push((metric.into(), record.headline().get(metric).into()));
                cells.extend(
                    published.get(metric).map(|_| (format!("published_{metric}"), record.published.get(metric).into())),
                );
                cells.extend(
                    (metric == self.metric.to_string())
                        .then(|| {
                            [
                                ("std_error".into(), Cell::Number(*standard_error)),
                                ("best".into(), if *among_best { "*" } else { "" }.into()),
                            ]
                        })
                        .into_iter()
                        .flatten(),
                );
            }
            cells.push(("epochs".into(), Cell::Count(record.epochs)));
            cells.extend(
                [("fit_seconds", record.fit_seconds), ("query_seconds", record.query_seconds)]
                    .map(|(name, seconds)| (name.into(), Cell::Number(seconds))),
            );
            cells.into_iter().unzip::<_, _, Vec<String>, Vec<Cell>>()
        };
        let columns = self.results.first().map(|first| cells(first).0).unwrap_or_default();
        Grid { columns, rows: self.results.iter().map(|result| cells(result).1).collect() }
    }

    /// The deciding metric of each result, best at the top, with two standard errors to either side.
    pub fn chart(&self) -> Chart {
        let mut order: Vec<&Placing> = self.results.iter().collect();
        order.sort_by(|a, b| a.record.headline().merit(self.metric).total_cmp(&b.record.headline().merit(self.metric)));
        let series = |name: &str, colour: usize, among_best: bool| {
            let chosen = || (0..).zip(&order).filter(move |(_, result)| result.among_best == among_best);
            let points = chosen()
                .map(|(row, result)| (result.record.headline().get(self.metric).unwrap_or(f64::NAN), f64::from(row)));
            Series::new(
                name,
                Mark::Whiskers(chosen().map(|(_, result)| 2.0 * result.standard_error).collect()),
                colour,
                points,
            )
        };
        let series = vec![series("the best, or too close to tell", 1, true), series("others", 0, false)];
        let title = format!("{}, with two standard errors", label(&self.metric.to_string()));
        Chart {
            rows: order.iter().map(|result| result.record.name.clone()).collect(),
            ..Chart::new(&title, &label(&self.metric.to_string()), "", series)
        }
    }

    /// Each result's name and curves, for [`overlay`](super::curves::overlay).
    pub fn curves(&self) -> Vec<(&str, &[Point])> {
        self.results.iter().map(|result| (result.record.name.as_str(), result.curves.as_slice())).collect()
    }
}
