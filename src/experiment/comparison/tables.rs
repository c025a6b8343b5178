//! Standings as tables: a full one for programs, and a short one for people.

use super::standings::{Placing, Standings};
use crate::{
    eval::{metrics::Metric, shown_metrics},
    report::{Cell, Grid, curves::label},
};

/// A result's cells, each with its column's name.
type Cells = Vec<(String, Cell<'static>)>;

impl Standings {
    /// A row for each result, with the chosen metrics or else all, any published figure, and its verdict.
    pub fn grid(&self) -> Grid<'_> {
        self.tabulate(|result| self.all_cells(result))
    }

    /// The few columns that people read. A figure of several seeds shows its spread.
    pub fn summary(&self) -> Grid<'_> {
        self.tabulate(|result| self.few_cells(result))
    }

    fn tabulate(&self, cells: impl Fn(&Placing) -> Cells) -> Grid<'_> {
        let columns = self.results.first().into_iter().flat_map(&cells).map(|(name, _)| name);
        let row = |result| cells(result).into_iter().map(|(_, cell)| cell).collect();
        Grid { columns: columns.collect(), rows: self.results.iter().map(row).collect() }
    }

    fn all_cells(&self, result: &Placing) -> Cells {
        let record = &result.record;
        let mut cells = vec![("name".to_owned(), Cell::from(record.name.clone()))];
        cells.extend(self.verdict(result));
        for metric in self.columns(self.chosen.is_empty()) {
            cells.push((metric.clone(), record.headline().get(&metric).into()));
            if self.seeds.len() > 1 {
                cells.push((format!("{metric}_spread"), result.spread().get(&metric).into()));
            }
            cells.extend(self.published(result, &metric));
            if metric == self.metric.to_string() {
                cells.push(("std_error".into(), Cell::Number(result.standard_error)));
                cells.push(("best".into(), self.mark(result).into()));
            }
        }
        cells.push(("epochs".into(), Cell::Count(record.epochs)));
        cells.push(("fit_seconds".into(), Cell::Number(record.fit_seconds)));
        cells.push(("query_seconds".into(), Cell::Number(record.query_seconds)));
        cells.extend(self.validation(result));
        cells.push(("p_value".into(), result.p_value.into()));
        cells
    }

    fn few_cells(&self, result: &Placing) -> Cells {
        let record = &result.record;
        let mut cells = vec![("name".to_owned(), Cell::from(record.name.clone()))];
        for metric in self.columns(false) {
            let figure = |value| Cell::Figure {
                value,
                spread: result.spread().get(&metric),
                is_best: self.leads(result, &metric),
            };
            cells.push((metric.clone(), record.headline().get(&metric).map_or(Cell::Empty, figure)));
            cells.extend(self.published(result, &metric));
        }
        cells.extend(self.validation(result));
        cells.push(("p_value".into(), result.p_value.map_or(Cell::Empty, Cell::Chance)));
        cells.push(("best".into(), self.mark(result).into()));
        if self.has_verdicts() {
            cells.extend(self.verdict(result));
        } else {
            cells.push(("fit_seconds".into(), Cell::Seconds(record.fit_seconds)));
        }
        cells
    }

    /// The metrics that are shown or published, or else `all` that every result has.
    fn columns(&self, all: bool) -> Vec<String> {
        let shown = Vec::from_iter(shown_metrics(&self.chosen, self.metric.task()).iter().map(ToString::to_string));
        let is_wanted = |name: &&str| match all {
            true => self.results.iter().all(|result| result.record.headline().get(name).is_some()),
            false => shown.iter().any(|shown| shown == name) || self.is_published(name),
        };
        let measured = self.results.iter().flat_map(|result| result.record.headline().iter().map(|(name, _)| name));
        indexmap::IndexSet::<&str>::from_iter(measured.filter(is_wanted)).into_iter().map(Into::into).collect()
    }

    fn is_published(&self, metric: &str) -> bool {
        self.results.iter().any(|result| result.record.published.get(metric).is_some())
    }

    fn published(&self, result: &Placing, metric: &str) -> Option<(String, Cell<'static>)> {
        self.is_published(metric).then(|| (format!("published_{metric}"), result.record.published.get(metric).into()))
    }

    /// A swept setting must be chosen by this, and not by the test's figure.
    fn validation(&self, result: &Placing) -> Option<(String, Cell<'static>)> {
        let is_needed = !self.swept().is_empty() && !result.record.test.is_empty();
        is_needed.then(|| (format!("valid_{}", self.metric), result.record.valid.get(self.metric).into()))
    }

    fn verdict(&self, result: &Placing) -> Cells {
        let judgement = result.judgement.as_ref();
        let verdict = judgement.map_or(Cell::Empty, |found| found.verdict.to_string().into());
        let reason = judgement.map_or(Cell::Empty, |found| found.reason.clone().into());
        if self.has_verdicts() { vec![("verdict".into(), verdict), ("reason".into(), reason)] } else { Vec::new() }
    }

    /// Whether no other result has a better figure.
    fn leads(&self, result: &Placing, metric: &str) -> bool {
        let Some(metric) = metric.parse().ok().filter(|metric: &Metric| metric.can_decide()) else { return false };
        let merit = |result: &Placing| result.record.headline().merit(metric);
        self.results.iter().all(|other| merit(other) <= merit(result))
    }

    /// Beside published figures a star would read as "this one reproduces them", so there it is put in words.
    fn mark(&self, result: &Placing) -> String {
        if !result.among_best {
            String::new()
        } else if !self.has_verdicts() {
            "*".into()
        } else if !self.leads(result, &self.metric.to_string()) {
            "tied".into()
        } else {
            format!("{} {}", if self.metric.is_error() { "lowest" } else { "highest" }, label(self.metric))
        }
    }
}
