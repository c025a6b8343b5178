//! Several models' results on the same data, as a table and a chart.

use super::verdict::{Judgement, Verdict};
use crate::{
    eval::metrics::Metric,
    experiment::run::Record,
    report::{Cell, Chart, Grid, Mark, Series, curves::label},
    train::Point,
};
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
    /// Whether it reproduces its published figures, if it has any.
    #[serde(flatten)]
    pub judgement: Option<Judgement>,
    /// Its progress.
    #[serde(skip)]
    pub curves: Vec<Point>,
}

impl Placing {
    /// Its name, and its verdict if its figures were compared.
    fn caption(&self) -> String {
        let name = &self.record.name;
        match self.judgement.as_ref().map(|judgement| judgement.verdict) {
            None | Some(Verdict::NotComparable) => name.clone(),
            Some(verdict) => format!("{name} ({verdict})"),
        }
    }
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
    /// A row for each result, with any published figure beside ours, and its verdict.
    pub fn grid(&self) -> Grid<'_> {
        let columns = self.results.first().into_iter().flat_map(|first| self.cells(first)).map(|(name, _)| name);
        let row = |result| self.cells(result).into_iter().map(|(_, cell)| cell).collect();
        Grid { columns: columns.collect(), rows: self.results.iter().map(row).collect() }
    }

    /// A result's cells, each with its column's name.
    fn cells(&self, result: &Placing) -> Vec<(String, Cell<'static>)> {
        let record = &result.record;
        let mut cells = vec![("name".to_owned(), Cell::from(record.name.clone()))];
        if self.has_verdicts() {
            let judgement = result.judgement.as_ref();
            cells.push(("verdict".into(), judgement.map_or(Cell::Empty, |found| found.verdict.to_string().into())));
            cells.push(("reason".into(), judgement.map_or(Cell::Empty, |found| found.reason.clone().into())));
        }
        for metric in self.common_metrics() {
            cells.push((metric.into(), record.headline().get(metric).into()));
            if self.results.iter().any(|other| other.record.published.get(metric).is_some()) {
                cells.push((format!("published_{metric}"), record.published.get(metric).into()));
            }
            if metric == self.metric.to_string() {
                cells.push(("std_error".into(), Cell::Number(result.standard_error)));
                cells.push(("best".into(), self.mark(result).into()));
            }
        }
        cells.push(("epochs".into(), Cell::Count(record.epochs)));
        cells.push(("fit_seconds".into(), Cell::Number(record.fit_seconds)));
        cells.push(("query_seconds".into(), Cell::Number(record.query_seconds)));
        cells
    }

    /// The metrics that every result has.
    fn common_metrics(&self) -> impl Iterator<Item = &str> {
        let of_first = self.results.first().into_iter().flat_map(|first| first.record.headline().iter());
        let is_common = |name: &&str| self.results.iter().all(|result| result.record.headline().get(name).is_some());
        of_first.map(|(name, _)| name).filter(is_common)
    }

    pub(super) fn has_verdicts(&self) -> bool {
        self.results.iter().any(|result| result.judgement.is_some())
    }

    /// The results, best first.
    pub(super) fn by_merit(&self) -> Vec<&Placing> {
        let mut order: Vec<&Placing> = self.results.iter().collect();
        order.sort_by(|a, b| self.merit(b).total_cmp(&self.merit(a)));
        order
    }

    fn merit(&self, result: &Placing) -> f64 {
        result.record.headline().merit(self.metric)
    }

    /// Beside published figures a star would read as "this one reproduces them", so there it is put in words.
    fn mark(&self, result: &Placing) -> String {
        if !result.among_best {
            String::new()
        } else if !self.has_verdicts() {
            "*".into()
        } else if self.results.iter().any(|other| self.merit(other) > self.merit(result)) {
            "tied".into()
        } else {
            format!("{} {}", if self.metric.is_error() { "lowest" } else { "highest" }, label(self.metric))
        }
    }

    /// The deciding metric of each result, best at the top, with two standard errors to either side.
    pub fn chart(&self) -> Chart {
        let mut order = self.by_merit();
        order.reverse();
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
        let title = format!("{}, with two standard errors", label(self.metric));
        Chart {
            rows: order.iter().map(|result| result.caption()).collect(),
            ..Chart::new(&title, &label(self.metric), "", series)
        }
    }

    /// Each result's name and curves, for [`overlay`](super::curves::overlay).
    pub fn curves(&self) -> Vec<(&str, &[Point])> {
        self.results.iter().map(|result| (result.record.name.as_str(), result.curves.as_slice())).collect()
    }
}
