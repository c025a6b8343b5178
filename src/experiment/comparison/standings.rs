//! Several models' results on the same data, and their chart.

use super::verdict::{Judgement, Verdict};
use crate::{
    eval::metrics::{Metric, Metrics},
    experiment::run::Record,
    model::settings::Settings,
    report::{Chart, Mark, Series, curves::label},
    train::Point,
};
use serde::Serialize;

/// One model's line.
#[derive(Clone, Serialize)]
pub struct Placing {
    /// Its settings and figures; the mean of the folds' and seeds' where there are several.
    #[serde(flatten)]
    pub record: Record,
    /// Its name without the swept settings.
    #[serde(skip)]
    pub entrant: String,
    /// Its values of the settings of which several were tried.
    #[serde(skip_serializing_if = "Settings::is_empty")]
    pub swept: Settings,
    /// The standard deviation of each validation figure over the seeds, if there are several.
    #[serde(skip_serializing_if = "Metrics::is_empty")]
    pub valid_spread: Metrics,
    /// The same for the test figures.
    #[serde(skip_serializing_if = "Metrics::is_empty")]
    pub test_spread: Metrics,
    /// Of the deciding metric, over the held-out rows or users.
    pub standard_error: f64,
    /// Whether it is the best, or a paired test cannot tell it from the best.
    pub among_best: bool,
    /// Of that test, after Holm's correction for the number of results. The best has none.
    pub p_value: Option<f64>,
    /// The same before the correction.
    pub p_uncorrected: Option<f64>,
    /// Whether it reproduces its published figures, if it has any.
    #[serde(flatten)]
    pub judgement: Option<Judgement>,
    /// Its progress.
    #[serde(skip)]
    pub curves: Vec<Point>,
}

impl Placing {
    /// The spread of [`Record::headline`].
    pub fn spread(&self) -> &Metrics {
        if self.record.test.is_empty() { &self.valid_spread } else { &self.test_spread }
    }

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
    /// The metric that decides.
    pub metric: Metric,
    /// Those that have been run.
    pub seeds: Vec<u64>,
    /// In the order in which they ran.
    pub results: Vec<Placing>,
    /// The name and the error of each model that failed.
    pub failures: Vec<(String, String)>,
    /// The metrics that were asked for.
    #[serde(skip)]
    pub(super) chosen: Vec<Metric>,
}

impl Standings {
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
