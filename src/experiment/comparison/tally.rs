//! Results gathered over folds and seeds, and what they add up to.

use super::{
    entrant::Variant,
    standings::{Placing, Standings},
    verdict::Published,
};
use crate::{
    data::{dataset::Dataset, split::Split},
    eval::metrics::{Metric, Metrics, holm, mean_and_deviation, mean_and_error, paired_p},
    experiment::run::{Record, Run},
    model::settings::Settings,
    report::{Cell, Format, RowWriter},
    train::Point,
};
use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

/// The chance of calling equal models different that the table's mark allows.
const LEVEL: f64 = 0.05;

/// One variant's results.
struct Tally {
    entrant: String,
    swept: Settings,
    published: Published,
    /// One for each round.
    records: Vec<Record>,
    /// The sum over the rounds for each case.
    sums: Vec<f32>,
    /// Of the first round.
    curves: Vec<Point>,
}

/// Every variant's. A round is one fold with one seed.
#[derive(Default)]
pub struct Tallies {
    by_name: IndexMap<String, Tally>,
    pub rounds: usize,
    /// Each held-out user or row, with the number of rounds that held it out. Counting it once for each would
    /// make the same few users look like ever more evidence.
    cases: IndexMap<(u32, Option<u32>), f32, foldhash::fast::FixedState>,
    /// Where this round's cases stand among those.
    places: Vec<usize>,
}

impl Tallies {
    pub fn begin_round(&mut self, split: &Split) {
        self.rounds += 1;
        let count = |case| {
            let entry = self.cases.entry(case);
            let place = entry.index();
            *entry.or_default() += 1.0;
            place
        };
        self.places = split.cases().into_iter().map(count).collect();
    }

    pub fn add(&mut self, variant: &Variant, published: Published, run: Run) {
        let Run { record, cases, curves, .. } = run;
        let tally = self.by_name.entry(variant.name.clone()).or_insert_with(|| Tally {
            entrant: variant.entrant.name.clone(),
            swept: variant.swept.clone(),
            published,
            records: Vec::new(),
            sums: Vec::new(),
            curves,
        });
        tally.records.push(record);
        tally.sums.resize(self.cases.len(), 0.0);
        self.places.iter().zip(cases).for_each(|(&place, case)| tally.sums[place] += case);
    }

    /// Drops the variants that missed a round.
    pub fn end_round(&mut self) {
        self.by_name.retain(|_, tally| tally.records.len() == self.rounds);
    }

    fn means(&self, tally: &Tally) -> Vec<f32> {
        tally.sums.iter().zip(self.cases.values()).map(|(sum, rounds)| sum / rounds).collect()
    }

    pub fn standings(&self, metric: Metric, chosen: &[Metric], failures: &[(String, String)]) -> Standings {
        let cases = Vec::from_iter(self.by_name.values().map(|tally| self.means(tally)));
        let placing = |(tally, cases): (&Tally, &Vec<f32>)| tally.placing(metric, cases);
        let mut results = Vec::from_iter(self.by_name.values().zip(&cases).map(placing));
        let merit = |&at: &usize| results[at].record.headline().merit(metric);
        if let Some(best) = (0..results.len()).rev().max_by(|a, b| merit(a).total_cmp(&merit(b))) {
            let others = Vec::from_iter((0..results.len()).filter(|&at| at != best));
            let uncorrected = Vec::from_iter(others.iter().map(|&at| paired_p(&cases[at], &cases[best])));
            for ((&at, &alone), corrected) in others.iter().zip(&uncorrected).zip(holm(&uncorrected)) {
                results[at].p_uncorrected = Some(alone);
                results[at].p_value = Some(corrected);
                results[at].among_best = corrected >= LEVEL;
            }
        }
        let seeds = self.by_name.values().next().map_or_else(Vec::new, Tally::seeds);
        Standings { metric, seeds, results, failures: failures.to_vec(), chosen: chosen.to_vec() }
    }

    /// A row for each held-out user or rating, and a column for each variant.
    pub fn cases_csv(&self, data: &Dataset) -> Result<Vec<u8>> {
        let has_items = self.cases.keys().any(|(_, item)| item.is_some());
        let keys = ["user", "item"].into_iter().take(1 + usize::from(has_items));
        let columns = Vec::from_iter(keys.chain(self.by_name.keys().map(String::as_str)));
        let mut bytes = Vec::new();
        let mut writer = RowWriter::new(&mut bytes, Format::Csv, "", &columns);
        for (place, (&(user, item), rounds)) in self.cases.iter().enumerate() {
            let ids = [data.users.name(user)].into_iter().chain(item.map(|item| data.items.ids.name(item)));
            let figures = self.by_name.values().map(|tally| Cell::Score(tally.sums[place] / rounds));
            writer.row(&Vec::from_iter(ids.map(Cell::from).chain(figures)))?;
        }
        writer.finish()?;
        Ok(bytes)
    }
}

/// Each figure's mean and standard deviation.
fn summarise(all: &[&Metrics]) -> (Metrics, Metrics) {
    let of = |name| mean_and_deviation(all.iter().filter_map(move |metrics| metrics.get(name)));
    let summaries = Vec::from_iter(all[0].iter().map(|(name, _)| (name, of(name))));
    let means = summaries.iter().map(|&(name, (mean, _))| (name, mean));
    let deviations = summaries.iter().filter(|_| all.len() > 1).map(|&(name, (_, deviation))| (name, deviation));
    (means.collect(), deviations.collect())
}

impl Tally {
    fn seeds(&self) -> Vec<u64> {
        IndexSet::<u64>::from_iter(self.records.iter().map(|record| record.seed)).into_iter().collect()
    }

    /// The mean of each seed's folds, and then those means' own mean and deviation.
    fn over_seeds(&self, part: fn(&Record) -> &Metrics) -> (Metrics, Metrics) {
        let of_seed = |folds: &[Record]| summarise(&Vec::from_iter(folds.iter().map(part))).0;
        let means = Vec::from_iter(self.records.chunk_by(|a, b| a.seed == b.seed).map(of_seed));
        summarise(&Vec::from_iter(&means))
    }

    fn placing(&self, metric: Metric, cases: &[f32]) -> Placing {
        let mean =
            |figure: fn(&Record) -> f64| self.records.iter().map(figure).sum::<f64>() / self.records.len() as f64;
        let (valid, valid_spread) = self.over_seeds(|record| &record.valid);
        let (test, test_spread) = self.over_seeds(|record| &record.test);
        let record = Record {
            valid,
            test,
            fit_seconds: mean(|record| record.fit_seconds),
            query_seconds: mean(|record| record.query_seconds),
            ..self.records[0].clone()
        };
        let (mean, error) = mean_and_error(cases.iter().map(|&case| f64::from(case)));
        Placing {
            // The cases of RMSE are squared errors, so their error passes through the root.
            standard_error: if metric == Metric::Rmse { error / (2.0 * mean.sqrt()).max(1e-12) } else { error },
            judgement: self.published.judge(record.headline(), self.seeds().len()),
            record,
            entrant: self.entrant.clone(),
            swept: self.swept.clone(),
            valid_spread,
            test_spread,
            among_best: true,
            p_value: None,
            p_uncorrected: None,
            curves: self.curves.clone(),
        }
    }
}
