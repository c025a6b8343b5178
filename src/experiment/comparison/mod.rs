//! Several models on the same data: a run each, their standings, and a report.

mod first_release;
mod folder;
mod origin;
mod page;
pub mod standings;

use super::{
    comparison::standings::{Placing, Standings},
    lab::Lab,
    run::{Record, Run},
};
use crate::{
    compute::{device::device_name, interrupt},
    data::{dataset::Dataset, split::Split},
    eval::{
        evaluate, main_metric,
        metrics::{self, Metrics},
    },
    io::output::inputs,
    model::settings::{Settings, answers_to, parse_settings, unknown},
    recipe::ModelKind,
    recommender::Recommender,
    report::{self, Chart, curves},
    train::{Log, Memo},
};
use anyhow::{Result, bail, ensure};
use folder::{Folder, REPORT_FILE, RESULTS_FILE};
use origin::{Origin, ensure_report_survives};
use std::{collections::BTreeSet, path::Path};

/// A model with settings, under a name of its own.
#[derive(Clone)]
pub struct Entrant {
    name: String,
    kind: &'static ModelKind,
    settings: Settings,
    published: Metrics,
}

impl Entrant {
    /// `settings` are `KEY=VALUE` pairs with spaces between them.
    pub fn new(name: &str, model: &str, settings: &str) -> Result<Self> {
        let kind = ModelKind::named(model)?;
        let settings = parse_settings(settings.split_whitespace())?;
        Ok(Self { name: name.into(), kind, settings, published: Metrics::default() })
    }

    /// Adds a figure to show beside ours.
    pub fn published(self, metric: &str, figure: f64) -> Self {
        Self { published: self.published.with(metric, figure), ..self }
    }
}

/// One entrant's results, a record for each fold.
struct Tally {
    records: Vec<Record>,
    cases: Vec<f32>,
    curves: Vec<crate::train::Point>,
}

/// A comparison in progress, which writes under one folder.
pub struct Comparison<'a> {
    /// Where and how its models are fitted.
    pub lab: Lab<'a>,
    /// Overrides; each goes to the models that have it.
    pub shared: Settings,
    /// Whether MAE, and not RMSE, decides among rating models.
    pub by_mae: bool,
    folder: Folder,
    metric: &'static str,
    folds: usize,
    tallies: Vec<Tally>,
    failures: Vec<(String, String)>,
    notes: Vec<String>,
    pictures: Vec<(String, Vec<u8>)>,
}

impl<'a> Comparison<'a> {
    /// Runs already finished under `out` with the same data, settings, seed, device and version are reused.
    /// With `force` they are fitted again, and other runs of the same names and another comparison's report are replaced.
    pub fn open(lab: Lab<'a>, data: &Dataset, shared: Settings, out: &Path, force: bool) -> Result<Self> {
        let folder = Folder::open(out, &data.sources, force)?;
        let (tallies, failures, pictures) = Default::default();
        Ok(Self {
            lab,
            shared,
            by_mae: false,
            folder,
            metric: "",
            folds: 0,
            tallies,
            failures,
            notes: data.summary(),
            pictures,
        })
    }

    /// Tells the user something, now and in the report.
    pub fn note(&mut self, line: &str) {
        self.lab.observer.note(line);
        self.notes.push(line.into());
    }

    /// Adds a picture to the report, and to the folder as `NAME.png`.
    pub fn picture(&mut self, name: &str, charts: &[Chart]) -> Result<()> {
        self.folder.ensure_writable(&format!("{name}.png"))?;
        self.pictures.push((name.into(), report::png(charts)?));
        Ok(())
    }

    /// Fits each entrant on the split. One's failure does not stop the others. A further call is a further fold.
    pub fn run(&mut self, entrants: &[Entrant], split: &Split) -> Result<()> {
        let known: BTreeSet<String> =
            entrants.iter().flat_map(|entrant| entrant.kind.defaults()).map(|(key, _)| key).collect();
        for key in self.shared.keys() {
            let is_taken = entrants.iter().any(|entrant| entrant.kind.own_share_of(&self.shared).contains_key(key));
            ensure!(is_taken || known.iter().any(|known| answers_to(known, key)), unknown(key, "these models", &known));
        }
        self.metric = if self.by_mae { "mae" } else { main_metric(split.goal.task) };
        self.folds += 1;
        // Bad settings and folders that are in the way are found before any time is spent.
        let origins = entrants.iter().map(|entrant| self.origin(entrant, split)).collect::<Result<Vec<_>>>()?;
        if self.folds == 1 {
            ensure_report_survives(&self.folder, self.metric, &origins)?;
        }
        let finished = origins.iter().map(|origin| self.finished(origin, split)).collect::<Result<Vec<_>>>()?;
        split.summary().iter().for_each(|line| self.note(line));
        let mut memo = Memo::new();
        for ((entrant, origin), earlier) in entrants.iter().zip(origins).zip(finished) {
            let run = match earlier {
                Some(record) => self.recall(entrant, record, split, &mut memo),
                None => self.fit(entrant, origin.settings, split, &mut memo),
            };
            let power = if self.metric == "rmse" { 2 } else { 1 };
            let run = run.map(|run| Run { cases: run.cases.iter().map(|case| case.powi(power)).collect(), ..run });
            if interrupt::requested() {
                // With `force`, the same command would start again from the first.
                ensure!(!self.folder.force, "interrupted at {}", entrant.name);
                bail!(
                    "interrupted; with --out {} the same command goes on from {}",
                    self.folder.path.display(),
                    entrant.name
                );
            }
            match (run, self.tallies.iter_mut().find(|tally| tally.records[0].name == entrant.name)) {
                (Ok(run), Some(tally)) => {
                    tally.records.push(run.record);
                    tally.cases.extend(run.cases);
                }
                (Ok(Run { record, cases, curves, .. }), None) => {
                    self.tallies.push(Tally { records: vec![record], cases, curves })
                }
                (Err(error), _) => {
                    self.lab.observer.note(&format!("{} failed: {error:#}", entrant.name));
                    self.failures.push((entrant.name.clone(), format!("{error:#}")));
                }
            }
        }
        self.tallies.retain(|tally| tally.records.len() == self.folds);
        Ok(())
    }

    fn origin(&self, entrant: &Entrant, split: &Split) -> Result<Origin> {
        let overrides = entrant.settings.clone().into_iter().chain(entrant.kind.own_share_of(&self.shared)).collect();
        let settings = self.lab.resolve(entrant.kind, &overrides, split)?;
        Ok(Origin {
            name: entrant.name.clone(),
            model: entrant.kind.name.into(),
            device: device_name(entrant.kind.device(&settings, self.lab.device)),
            settings,
            published: entrant.published.clone(),
            fingerprint: split.fingerprint.clone(),
            seed: self.lab.seed,
            version: env!("CARGO_PKG_VERSION").into(),
        })
    }

    /// The record of a finished run to reuse. Fails if the run's folder holds something that must not be replaced.
    fn finished(&self, wanted: &Origin, split: &Split) -> Result<Option<Record>> {
        let path = self.folder.run(&wanted.name, self.folds);
        inputs::ensure_outside(&path, &split.data.sources)?;
        let earlier = Record::read(&path).ok().filter(|record| !record.refit && !self.folder.force);
        Run::claim(&path, self.folder.force || earlier.is_some())?;
        if let Some(difference) = earlier.clone().and_then(|record| Origin::from(record).difference(wanted)) {
            bail!("{} holds a run {difference}: choose another --out, or pass --force", path.display());
        }
        Ok(earlier.filter(|record| !record.interrupted))
    }

    fn fit(&self, entrant: &Entrant, settings: Settings, split: &Split, memo: &mut Memo) -> Result<Run> {
        let destination = Run::claim(&self.folder.run(&entrant.name, self.folds), true)?;
        let mut run = self.lab.fit_reusing(entrant.kind, settings, split, memo)?;
        run.record.name = entrant.name.clone();
        run.record.published = entrant.published.clone();
        if let Some(beside) = run.save_to_or_beside(destination)? {
            let beside = beside.display();
            self.lab.observer.note(&format!("the finished run is kept, and the best model so far is in {beside}"));
        }
        Ok(run)
    }

    fn recall(&self, entrant: &Entrant, record: Record, split: &Split, memo: &mut Memo) -> Result<Run> {
        let path = self.folder.run(&entrant.name, self.folds);
        // The paired test scores the model again, which needs its users, and its items in this split's order.
        let is_usable = |recommender: &Recommender| recommender.is_current_format() && !recommender.users().is_empty();
        let recommender = Recommender::load_on(&path, self.lab.device).ok().filter(is_usable);
        let (Some(recommender), Ok(curves)) = (recommender, curves::read(&path)) else {
            return self.fit(entrant, record.settings, split, memo);
        };
        self.lab.observer.note(&format!("{} is already finished: skipped", entrant.name));
        let cases =
            evaluate(&*recommender.model, if split.test.is_empty() { &split.valid } else { &split.test })?.cases;
        let looped = if record.kept_epochs.is_empty() { Vec::new() } else { curves.clone() };
        let log = Log {
            curves: looped,
            kept_epochs: record.kept_epochs.clone(),
            cut_short: false,
            reused_seconds: record.fit_seconds,
        };
        memo.insert(entrant.kind.memo_key(&record.settings), (recommender.weights.clone(), log));
        Ok(Run { record, recommender, curves, cases, extras: Vec::new() })
    }

    /// The results so far.
    pub fn standings(&self) -> Standings {
        let mut results: Vec<Placing> = self.tallies.iter().map(|tally| tally.placing(self.metric)).collect();
        let merit = |&at: &usize| results[at].record.headline().merit(self.metric);
        if let Some(best) = (0..results.len()).max_by(|a, b| merit(a).total_cmp(&merit(b))) {
            for (result, tally) in results.iter_mut().zip(&self.tallies) {
                result.among_best = !metrics::differ(&tally.cases, &self.tallies[best].cases);
            }
        }
        Standings { metric: self.metric, results, failures: self.failures.clone() }
    }

    /// Writes the pictures, `results.json` and `report.html`. `command` is what repeats it all.
    pub fn finish(mut self, title: &str, command: &str) -> Result<Standings> {
        // A study's own fits for its pictures may have been cut short.
        interrupt::check()?;
        let standings = self.standings();
        let failures: String = standings.failures.iter().map(|(name, error)| format!("\n  {name}: {error}")).collect();
        ensure!(!standings.results.is_empty(), "no model could be fitted:{failures}");
        let origins = Vec::from_iter(standings.results.iter().map(|result| Origin::from(result.record.clone())));
        ensure_report_survives(&self.folder, self.metric, &origins)?;
        self.pictures.insert(0, ("comparison".into(), report::png(&[standings.chart()])?));
        let page = page::compose(&self, &standings, title, command)?;
        let results = format!("{:#}\n", serde_json::to_value(&standings)?);
        // The results go first, since they say whose the other files are.
        let mut files = vec![(RESULTS_FILE.into(), results.as_bytes()), (REPORT_FILE.into(), &page[..])];
        files.extend(self.pictures.iter().map(|(name, png)| (format!("{name}.png"), &png[..])));
        self.folder.put(&files)?;
        self.lab.observer.note(&format!("the report is {}", self.folder.path.join(REPORT_FILE).display()));
        Ok(standings)
    }
}

impl Tally {
    fn placing(&self, metric: &str) -> Placing {
        let mean = |figure: &dyn Fn(&Record) -> Option<f64>| {
            self.records.iter().filter_map(figure).sum::<f64>() / self.records.len() as f64
        };
        let means = |part: fn(&Record) -> &Metrics| {
            part(&self.records[0])
                .iter()
                .fold(Metrics::default(), |all, (name, _)| all.with(name, mean(&|record| part(record).get(name))))
        };
        let record = Record {
            valid: means(|record| &record.valid),
            test: means(|record| &record.test),
            fit_seconds: mean(&|record| Some(record.fit_seconds)),
            query_seconds: mean(&|record| Some(record.query_seconds)),
            ..self.records[0].clone()
        };
        let (mean, error) = metrics::mean_and_error(self.cases.iter().map(|&case| f64::from(case)));
        // The cases of RMSE are squared errors, so their error passes through the root.
        let standard_error = if metric == "rmse" { error / (2.0 * mean.sqrt()).max(1e-12) } else { error };
        Placing { record, standard_error, among_best: false, curves: self.curves.clone() }
    }
}
