//! Several models on the same data: a run each, their standings, and a report.

pub mod entrant;
mod first_release;
mod folder;
mod origin;
mod page;
mod samples;
pub mod standings;
pub mod sweep;
mod tables;
mod tally;
pub mod verdict;

use super::{
    comparison::standings::Standings,
    lab::Lab,
    run::{Record, Run},
};
use crate::{
    compute::{device::device_name, fault::Fault},
    data::{dataset::Dataset, split::Split, training::Task},
    eval::{Evaluation, decider, metrics::Metric},
    io::output::inputs,
    model::settings::Settings,
    recipe::{Plan, Registry, Spec},
    recommender::Recommender,
    report::{self, Chart, curves},
    train::{Log, Memo},
};
use anyhow::{Result, bail, ensure};
use entrant::{Entrant, Variant};
use folder::{CASES_FILE, Folder, REPORT_FILE, RESULTS_FILE};
use origin::{Origin, ensure_report_survives};
use std::path::{Path, PathBuf};
use tally::Tallies;

struct Picture {
    name: String,
    png: Vec<u8>,
    svg: Vec<u8>,
}

/// A comparison in progress, which writes under one folder.
pub struct Comparison<'a> {
    /// Where and how its models are fitted.
    pub lab: Lab<'a>,
    /// Overrides; each goes to the models that have it. One that is a list gives a result for each value.
    pub shared: Settings,
    /// What decides.
    metric: Metric,
    folder: Folder,
    /// The entrants' models, by which their runs are opened again.
    registry: Registry,
    data: Dataset,
    /// Those to run, in turn.
    seeds: Vec<u64>,
    /// Among the present seed's, from 1.
    fold: usize,
    tallies: Tallies,
    failures: Vec<(String, String)>,
    notes: Vec<String>,
    pictures: Vec<Picture>,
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
            data: data.clone(),
            seeds: vec![lab.seed],
            fold: 0,
            tallies,
            failures,
            notes: data.summary(),
            pictures,
        })
    }

    /// Tells the user something, now and in the report.
    pub fn note(&mut self, line: &str) {
        self.lab.observer.note(line);
        if !self.notes.iter().any(|earlier| earlier == line) {
            self.notes.push(line.into());
        }
    }

    /// Adds a picture to the report, and to the folder as `NAME.png` and `NAME.svg`, unless it would be empty.
    pub fn picture(&mut self, name: &str, charts: &[Chart]) -> Result<()> {
        ["png", "svg"].iter().try_for_each(|ending| self.folder.ensure_writable(&format!("{name}.{ending}")))?;
        if !charts.iter().all(Chart::is_empty) {
            self.pictures.retain(|earlier| earlier.name != name);
            self.pictures.push(Picture { name: name.into(), png: report::png(charts)?, svg: report::svg(charts)? });
        }
        Ok(())
    }

    /// Does `work` with each of `count` seeds, from the lab's on. Results are then the seeds' means, with their spread.
    pub fn repeat(&mut self, count: usize, mut work: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        ensure!(count > 0 && self.tallies.rounds == 0, "a comparison is repeated once or more, before anything is run");
        self.seeds = (0..count as u64).map(|step| self.lab.seed.wrapping_add(step)).collect();
        for seed in self.seeds.clone() {
            if count > 1 {
                self.lab.observer.note(&format!("seed {seed}"));
            }
            self.lab.seed = seed;
            self.fold = 0;
            work(self)?;
        }
        Ok(())
    }

    /// Whether [`Comparison::repeat`] has further seeds to run, so that pictures and conclusions should wait.
    pub fn has_more_seeds(&self) -> bool {
        self.seeds.len() > 1 && self.seeds.last() != Some(&self.lab.seed)
    }

    /// Fits each entrant on the split. One's failure does not stop the others. A further call is a further fold.
    pub fn run(&mut self, entrants: &[Entrant], split: &Split) -> Result<()> {
        for shared in sweep::combinations(&self.shared)? {
            Plan::ensure_taken(entrants.iter().map(|entrant| &entrant.plan), &shared, "these models")?;
        }
        let variants = entrants.iter().map(|entrant| entrant.variants(&self.shared)).collect::<Result<Vec<_>>>()?;
        let variants = Vec::from_iter(variants.into_iter().flatten());
        let task = split.goal.task;
        let metric = decider(self.lab.metrics, task);
        self.metric = metric;
        // Bad settings and folders that are in the way are found before any time is spent.
        let specs =
            variants.iter().map(|variant| self.lab.resolve(&variant.plan, split)).collect::<Result<Vec<_>>>()?;
        for (at, Variant { name, .. }) in variants.iter().enumerate() {
            ensure!(variants[..at].iter().all(|earlier| earlier.name != *name), "two entrants are called `{name}`");
            ensure!(Path::new(name).file_name() == Some(name.as_ref()), "`{name}` cannot be the name of a folder");
        }
        self.fold += 1;
        let specs =
            Vec::from_iter(variants.iter().zip(specs).map(|(variant, spec)| self.placed_as_before(variant, spec)));
        let origins =
            Vec::from_iter(variants.iter().zip(&specs).map(|(variant, spec)| self.origin(variant, spec, split)));
        if self.tallies.rounds == 0 {
            ensure_report_survives(&self.folder, &metric.to_string(), self.seeds.len(), &origins)?;
        }
        self.registry = specs.iter().fold(self.registry.clone(), |all, spec| all.and(&spec.registry));
        let finished = origins.iter().map(|origin| self.finished(origin, split)).collect::<Result<Vec<_>>>()?;
        split.summary().iter().for_each(|line| self.note(line));
        let mut memo = Memo::new();
        self.tallies.begin_round(split);
        for ((variant, spec), earlier) in variants.iter().zip(specs).zip(finished) {
            let key = spec.memo_key();
            let run = match earlier {
                Some(record) => self.recall(variant, spec, record, split, &mut memo),
                None => self.fit(variant, spec, split, &mut memo),
            };
            if self.lab.cancel.is_requested() {
                let remedy = match self.folder.force {
                    // The same command would start again from the first.
                    true => String::new(),
                    false => format!("; with --out {} the same command goes on from there", self.folder.path.display()),
                };
                return Err(Fault::Cancelled.error(format!("interrupted at {}{remedy}", variant.name)));
            }
            // A long sweep would fill the memory with fits that no blend asks for.
            if !variant.swept.is_empty() {
                memo.remove(&key);
            }
            match run {
                Ok(run) => {
                    let changes = variant.entrant.changes(&run.record.settings, &self.lab, split)?;
                    self.tallies.add(variant, variant.entrant.published.clone().unless(changes.as_deref()), run);
                }
                Err(error) => {
                    self.lab.observer.note(&format!("{} failed: {error:#}", variant.name));
                    if self.failures.iter().all(|(name, _)| *name != variant.name) {
                        self.failures.push((variant.name.clone(), format!("{error:#}")));
                    }
                }
            }
        }
        self.tallies.end_round();
        Ok(())
    }

    /// Where a result's run of this fold and seed goes.
    fn path(&self, name: &str) -> PathBuf {
        self.folder.run(name, Some(self.lab.seed).filter(|&seed| seed != self.seeds[0]), self.fold)
    }

    /// A run that did not fit the GPU, and was finished on the CPU, is resumed as that.
    fn placed_as_before(&self, variant: &Variant, spec: Spec) -> Spec {
        let was_on_cpu = || Record::read(&self.path(&variant.name)).is_ok_and(|record| record.device == "cpu");
        spec.moved().filter(|_| !self.folder.force && was_on_cpu()).unwrap_or(spec)
    }

    fn origin(&self, variant: &Variant, spec: &Spec, split: &Split) -> Origin {
        Origin {
            name: variant.name.clone(),
            model: spec.kind.name.into(),
            device: device_name(spec.device(self.lab.device)),
            settings: spec.settings.clone(),
            published: variant.entrant.published.figures.clone(),
            chosen_by: Some(self.lab.chooser(spec.kind)),
            fingerprint: split.fingerprint(),
            seed: self.lab.seed,
            version: env!("CARGO_PKG_VERSION").into(),
        }
    }

    /// The record of a finished run to reuse. Fails if the run's folder holds something that must not be replaced.
    fn finished(&self, wanted: &Origin, split: &Split) -> Result<Option<Record>> {
        let path = self.path(&wanted.name);
        inputs::ensure_outside(&path, &split.data.sources)?;
        let earlier =
            Record::read(&path).ok().filter(|record| record.refit == split.uncarved.is_some() && !self.folder.force);
        Run::claim(&path, self.folder.force || earlier.is_some())?;
        if let Some(difference) = earlier.clone().and_then(|record| Origin::from(record).difference(wanted)) {
            bail!("{} holds a run {difference}: choose another --out, or pass --force", path.display());
        }
        Ok(earlier.filter(|record| !record.interrupted))
    }

    fn fit(&self, variant: &Variant, spec: Spec, split: &Split, memo: &mut Memo) -> Result<Run> {
        let destination = Run::claim(&self.path(&variant.name), true)?;
        let mut run = self.lab.fit_reusing(spec, split, memo)?;
        run.record.name = variant.name.clone();
        run.record.published = variant.entrant.published.figures.clone();
        if let Some(beside) = run.save_to_or_beside(destination)? {
            let beside = beside.display();
            self.lab.observer.note(&format!("the finished run is kept, and the best model so far is in {beside}"));
        }
        Ok(run)
    }

    fn recall(&self, variant: &Variant, spec: Spec, mut record: Record, split: &Split, memo: &mut Memo) -> Result<Run> {
        let path = self.path(&variant.name);
        // The paired test scores the model again, which needs its users, and its items in this split's order.
        let is_usable = |recommender: &Recommender| recommender.is_current_format() && !recommender.users().is_empty();
        let recommender = self.registry.load_on(&path, spec.device(self.lab.device)).ok().filter(is_usable);
        let (Some(recommender), Ok(curves)) = (recommender, curves::read(&path)) else {
            return self.fit(variant, spec, split, memo);
        };
        self.lab.observer.note(&format!("{} is already finished: skipped", variant.name));
        let Evaluation { metrics, cases, .. } = self.lab.measure(&*recommender.model, split.headline())?;
        // More metrics may be wanted than when it ran.
        *(if split.test.is_empty() { &mut record.valid } else { &mut record.test }) = metrics;
        let looped = if record.kept_epochs.is_empty() { Vec::new() } else { curves.clone() };
        let log = Log {
            curves: looped,
            kept_epochs: record.kept_epochs.clone(),
            choices: record.choices.clone(),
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
        self.tallies.standings(self.metric, self.lab.metrics, &self.failures)
    }

    /// Writes the pictures, `results.json`, `cases.csv` and `report.html`. `command` is what repeats it all.
    pub fn finish(mut self, title: &str, command: &str) -> Result<Standings> {
        // A study's own fits for its pictures may have been cut short.
        self.lab.cancel.check()?;
        let standings = self.standings();
        let failures: String = standings.failures.iter().map(|(name, error)| format!("\n  {name}: {error}")).collect();
        ensure!(!standings.results.is_empty(), "no model could be fitted:{failures}");
        let origins = Vec::from_iter(standings.results.iter().map(|result| Origin::from(result.record.clone())));
        ensure_report_survives(&self.folder, &standings.metric.to_string(), self.seeds.len(), &origins)?;
        let earlier = std::mem::take(&mut self.pictures);
        self.draw(&standings)?;
        self.pictures.extend(earlier);
        let cases = self.tallies.cases_csv(&self.data)?;
        let page = page::compose(&self, &standings, title, command)?;
        let results = format!("{:#}\n", serde_json::to_value(&standings)?);
        // The results go first, since they say whose the other files are.
        let mut files = vec![(RESULTS_FILE.into(), results.as_bytes()), (REPORT_FILE.into(), &page[..])];
        files.push((CASES_FILE.into(), &cases));
        for Picture { name, png, svg } in &self.pictures {
            files.extend([(format!("{name}.png"), &png[..]), (format!("{name}.svg"), &svg[..])]);
        }
        self.folder.put(&files)?;
        self.lab.observer.note(&format!("the report is {}", self.folder.path.join(REPORT_FILE).display()));
        Ok(standings)
    }

    fn draw(&mut self, standings: &Standings) -> Result<()> {
        self.picture("comparison", &[standings.chart()])?;
        for key in standings.swept() {
            self.picture(&format!("sweep-{key}"), &standings.sweep_charts(key))?;
        }
        let swept = standings.results.iter().filter(|result| !result.swept.is_empty());
        let runs = Vec::from_iter(swept.map(|result| (result.record.name.as_str(), result.curves.as_slice())));
        let columns = ["train_loss".into(), format!("valid_{}", standings.metric)];
        let charts = columns.iter().map(|column| curves::overlay(&runs, column)).filter(|chart| !chart.is_empty());
        self.picture("overlay", &Vec::from_iter(charts))
    }
}
