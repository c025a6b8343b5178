//! Several models on the same data: a run each, their standings, and a report.

mod first_release;
mod folder;
mod origin;
mod page;
mod samples;
pub mod standings;
pub mod verdict;

use super::{
    comparison::standings::{Placing, Standings},
    lab::Lab,
    run::{Record, Run},
};
use crate::{
    compute::{device::device_name, fault::Fault},
    data::{dataset::Dataset, split::Split, training::Task},
    eval::{
        decider,
        metrics::{self, Metric, Metrics},
    },
    io::output::inputs,
    model::settings::{Settings, pairs},
    recipe::{Plan, Registry, Spec},
    recommender::Recommender,
    report::{self, Chart, curves},
    train::{Log, Memo},
};
use anyhow::{Result, bail, ensure};
use folder::{Folder, REPORT_FILE, RESULTS_FILE};
use origin::{Origin, ensure_report_survives};
use std::path::Path;
use verdict::Published;

/// A model with settings, under a name of its own.
#[derive(Clone)]
pub struct Entrant {
    name: String,
    plan: Plan,
    twin: Option<Plan>,
    is_fixed: bool,
    published: Published,
}

impl Entrant {
    /// The name is also that of its run's folder.
    pub fn new(name: &str, plan: Plan) -> Self {
        Self { name: name.into(), plan, twin: None, is_fixed: false, published: Published::default() }
    }

    /// Gives it figures to be shown beside ours, and so a verdict.
    pub fn published(self, published: Published) -> Self {
        Self { published, ..self }
    }

    /// Names the same model computed by other means. Overrides that lead to it leave the verdict standing.
    pub fn twin(self, twin: Plan) -> Self {
        Self { twin: Some(twin), ..self }
    }

    /// Keeps [`Comparison::shared`] from changing it.
    pub fn fixed(self) -> Self {
        Self { is_fixed: true, ..self }
    }

    fn plan_given(&self, shared: &Settings) -> Plan {
        if self.is_fixed { self.plan.clone() } else { self.plan.clone().set(self.plan.share_of(shared)) }
    }

    /// How the settings that were `used` differ from its own.
    fn changes(&self, used: &Settings, lab: &Lab, split: &Split) -> Result<Option<String>> {
        if let Some(twin) = &self.twin
            && lab.resolve(twin, split)?.settings == *used
        {
            return Ok(None);
        }
        let own = lab.resolve(&self.plan, split)?.settings;
        let changed: Settings = used.clone().into_iter().filter(|(key, value)| own.get(key) != Some(value)).collect();
        Ok((!changed.is_empty()).then(|| format!("changed settings: {}", pairs(&changed).join(" "))))
    }
}

/// One entrant's results, a record for each fold.
struct Tally {
    records: Vec<Record>,
    cases: Vec<f32>,
    curves: Vec<crate::train::Point>,
    published: Published,
}

/// A comparison in progress, which writes under one folder.
pub struct Comparison<'a> {
    /// Where and how its models are fitted.
    pub lab: Lab<'a>,
    /// Overrides; each goes to the models that have it.
    pub shared: Settings,
    /// What decides.
    metric: Metric,
    folder: Folder,
    /// The entrants' models, by which their runs are opened again.
    registry: Registry,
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
            folder,
            registry: Registry::builtin(),
            metric: decider(lab.metrics, Task::Rating),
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
        Plan::ensure_taken(entrants.iter().map(|entrant| &entrant.plan), &self.shared, "these models")?;
        let task = split.goal.task;
        let metric = decider(self.lab.metrics, task);
        self.metric = metric;
        for (at, Entrant { name, .. }) in entrants.iter().enumerate() {
            ensure!(entrants[..at].iter().all(|earlier| earlier.name != *name), "two entrants are called `{name}`");
            ensure!(Path::new(name).file_name() == Some(name.as_ref()), "`{name}` cannot be the name of a folder");
        }
        self.folds += 1;
        // Bad settings and folders that are in the way are found before any time is spent.
        let resolve = |entrant: &Entrant| self.lab.resolve(&entrant.plan_given(&self.shared), split);
        let specs = entrants.iter().map(resolve).collect::<Result<Vec<_>>>()?;
        let origins =
            Vec::from_iter(entrants.iter().zip(&specs).map(|(entrant, spec)| self.origin(entrant, spec, split)));
        if self.folds == 1 {
            ensure_report_survives(&self.folder, &metric.to_string(), &origins)?;
        }
        self.registry = specs.iter().fold(self.registry.clone(), |all, spec| all.and(&spec.registry));
        let finished = origins.iter().map(|origin| self.finished(origin, split)).collect::<Result<Vec<_>>>()?;
        split.summary().iter().for_each(|line| self.note(line));
        let mut memo = Memo::new();
        for ((entrant, spec), earlier) in entrants.iter().zip(specs).zip(finished) {
            let run = match earlier {
                Some(record) => self.recall(entrant, spec, record, split, &mut memo),
                None => self.fit(entrant, spec, split, &mut memo),
            };
            if self.lab.cancel.is_requested() {
                let remedy = match self.folder.force {
                    // The same command would start again from the first.
                    true => String::new(),
                    false => format!("; with --out {} the same command goes on from there", self.folder.path.display()),
                };
                return Err(Fault::Cancelled.error(format!("interrupted at {}{remedy}", entrant.name)));
            }
            match (run, self.tallies.iter_mut().find(|tally| tally.records[0].name == entrant.name)) {
                (Ok(run), Some(tally)) => {
                    tally.records.push(run.record);
                    tally.cases.extend(run.cases);
                }
                (Ok(Run { record, cases, curves, .. }), None) => {
                    let changes = entrant.changes(&record.settings, &self.lab, split)?;
                    let published = entrant.published.clone().unless(changes.as_deref());
                    self.tallies.push(Tally { records: vec![record], cases, curves, published })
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

    fn origin(&self, entrant: &Entrant, spec: &Spec, split: &Split) -> Origin {
        Origin {
            name: entrant.name.clone(),
            model: spec.kind.name.into(),
            device: device_name(spec.device(self.lab.device)),
            settings: spec.settings.clone(),
            published: entrant.published.figures.clone(),
            fingerprint: split.fingerprint(),
            seed: self.lab.seed,
            version: env!("CARGO_PKG_VERSION").into(),
        }
    }

    /// The record of a finished run to reuse. Fails if the run's folder holds something that must not be replaced.
    fn finished(&self, wanted: &Origin, split: &Split) -> Result<Option<Record>> {
        let path = self.folder.run(&wanted.name, self.folds);
        inputs::ensure_outside(&path, &split.data.sources)?;
        let earlier =
            Record::read(&path).ok().filter(|record| record.refit == split.uncarved.is_some() && !self.folder.force);
        Run::claim(&path, self.folder.force || earlier.is_some())?;
        if let Some(difference) = earlier.clone().and_then(|record| Origin::from(record).difference(wanted)) {
            bail!("{} holds a run {difference}: choose another --out, or pass --force", path.display());
        }
        Ok(earlier.filter(|record| !record.interrupted))
    }

    fn fit(&self, entrant: &Entrant, spec: Spec, split: &Split, memo: &mut Memo) -> Result<Run> {
        let destination = Run::claim(&self.folder.run(&entrant.name, self.folds), true)?;
        let mut run = self.lab.fit_reusing(spec, split, memo)?;
        run.record.name = entrant.name.clone();
        run.record.published = entrant.published.figures.clone();
        if let Some(beside) = run.save_to_or_beside(destination)? {
            let beside = beside.display();
            self.lab.observer.note(&format!("the finished run is kept, and the best model so far is in {beside}"));
        }
        Ok(run)
    }

    fn recall(&self, entrant: &Entrant, spec: Spec, record: Record, split: &Split, memo: &mut Memo) -> Result<Run> {
        let path = self.folder.run(&entrant.name, self.folds);
        // The paired test scores the model again, which needs its users, and its items in this split's order.
        let is_usable = |recommender: &Recommender| recommender.is_current_format() && !recommender.users().is_empty();
        let recommender = self.registry.load_on(&path, self.lab.device).ok().filter(is_usable);
        let (Some(recommender), Ok(curves)) = (recommender, curves::read(&path)) else {
            return self.fit(entrant, spec, split, memo);
        };
        self.lab.observer.note(&format!("{} is already finished: skipped", entrant.name));
        let cases = self.lab.measure(&*recommender.model, split.headline())?.cases;
        let looped = if record.kept_epochs.is_empty() { Vec::new() } else { curves.clone() };
        let log = Log {
            curves: looped,
            kept_epochs: record.kept_epochs.clone(),
            cut_short: false,
            reused_seconds: record.fit_seconds,
        };
        // A refitted model has seen the validation rows.
        if !record.refit {
            memo.insert(spec.memo_key(), (recommender.weights.get(), log));
        }
        Ok(Run { record, recommender, curves, cases, extras: Vec::new() })
    }

    /// The results so far.
    pub fn standings(&self) -> Standings {
        let metric = self.metric;
        let mut results: Vec<Placing> = self.tallies.iter().map(|tally| tally.placing(metric)).collect();
        let merit = |&at: &usize| results[at].record.headline().merit(metric);
        if let Some(best) = (0..results.len()).max_by(|a, b| merit(a).total_cmp(&merit(b))) {
            for (result, tally) in results.iter_mut().zip(&self.tallies) {
                result.among_best = !metrics::differ(&tally.cases, &self.tallies[best].cases);
            }
        }
        Standings { metric, results, failures: self.failures.clone() }
    }

    /// Writes the pictures, `results.json` and `report.html`. `command` is what repeats it all.
    pub fn finish(mut self, title: &str, command: &str) -> Result<Standings> {
        // A study's own fits for its pictures may have been cut short.
        self.lab.cancel.check()?;
        let standings = self.standings();
        let failures: String = standings.failures.iter().map(|(name, error)| format!("\n  {name}: {error}")).collect();
        ensure!(!standings.results.is_empty(), "no model could be fitted:{failures}");
        let origins = Vec::from_iter(standings.results.iter().map(|result| Origin::from(result.record.clone())));
        ensure_report_survives(&self.folder, &standings.metric.to_string(), &origins)?;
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
    fn placing(&self, metric: Metric) -> Placing {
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
        let standard_error = if metric == Metric::Rmse { error / (2.0 * mean.sqrt()).max(1e-12) } else { error };
        let judgement = self.published.judge(record.headline());
        Placing { record, standard_error, among_best: false, judgement, curves: self.curves.clone() }
    }
}
