//! Fitting a model on a split, measuring it, and fitting it again on everything.

use super::run::{Baseline, Record, Run};
use crate::{
    compute::{cancel::Cancel, deadline::Deadline, device::device_name, fault::Fault, guard},
    data::{dataset::Dataset, goal::Goal, held_out::HeldOut, split::Split, training::Task},
    eval::{
        Evaluation, decider, evaluate,
        metrics::{Metric, Metrics},
    },
    model::{
        Model,
        settings::{pairs, parse_settings},
        weights::Weights,
    },
    recipe::{ModelKind, Plan, Registry, Spec},
    recommender::{Placed, Recommender},
    train::{Log, Memo, Observer, Point, Quiet, Trainer},
};
use anyhow::{Result, ensure};
use std::time::Instant;
use tch::Device;

/// Where and how models are fitted.
#[derive(Clone, Copy)]
pub struct Lab<'a> {
    /// For the models that are made of tensors.
    pub device: Device,
    /// Whether a fit or a query that does not fit in the device's memory runs on the CPU, or is an error.
    pub cpu_fallback: bool,
    /// The same seed gives the same split, and on one CPU the same model.
    pub seed: u64,
    /// Measured before the usual ones. The first chooses epochs, settings and winners.
    pub metrics: &'a [Metric],
    /// Hears of progress.
    pub observer: &'a dyn Observer,
    /// Ends a fit early, with its best model so far.
    pub cancel: &'a Cancel,
}

/// The CPU, the command's default seed, and no output.
impl Default for Lab<'_> {
    fn default() -> Self {
        Self {
            device: Device::Cpu,
            cpu_fallback: false,
            seed: 1,
            metrics: &[],
            observer: &Quiet,
            cancel: &Cancel::NEVER,
        }
    }
}

/// A model that has met the validation part, but not the test part.
pub(crate) struct Fitted {
    pub spec: Spec,
    pub valid: Evaluation,
    pub log: Log,
    weights: Weights,
    model: Placed,
    pub fit_seconds: f64,
}

/// A model that was fitted again, with nothing held out.
struct Refitted {
    weights: Weights,
    model: Placed,
    seconds: f64,
}

impl Lab<'_> {
    /// [`Lab::train_plan`] for a built-in model by name, with `KEY=VALUE` settings.
    pub fn train(&self, model: &str, settings: &[&str], data: &Dataset) -> Result<Run> {
        self.train_plan(&ModelKind::named(model)?.plan().set(parse_settings(settings)?), data)
    }

    /// Holds out a tenth each for validation and test, reports on them, and refits on every rating.
    /// A split folder is used as it is.
    pub fn train_plan(&self, plan: &Plan, data: &Dataset) -> Result<Run> {
        plan.check()?;
        let split = self.split(data, plan.kind().task)?;
        self.refit(self.fit(plan, &split)?, split)
    }

    /// The task's default split.
    pub fn split(&self, data: &Dataset, task: Task) -> Result<Split> {
        Split::of(data, Goal::new(data, task, None)?, None, self.seed)
    }

    /// Fails if a plan's settings are bad, or need something that the data lacks.
    pub fn check(&self, plan: &Plan, split: &Split) -> Result<()> {
        self.resolve(plan, split)?.check_data(&split.training)
    }

    /// Fits on a split's training part, and measures on the other two. If validation was carved from the
    /// training part, the model that is tested is fitted again on all of that.
    pub fn fit(&self, plan: &Plan, split: &Split) -> Result<Run> {
        self.fit_reusing(self.resolve(plan, split)?, split, &mut Memo::new())
    }

    /// The figures of the task's simplest model on a split.
    pub fn baseline(&self, split: &Split) -> Result<Baseline> {
        let kind = ModelKind::baseline(split.goal.task);
        let figures = |split: &Split, part: &HeldOut| {
            let spec = self.resolve(&kind.plan(), split)?;
            let weights = spec.fit(&mut self.trainer(&spec, split, None))?;
            anyhow::Ok(self.measure(&*self.build(&spec, &weights)?, part)?.metrics)
        };
        let valid = figures(split, &split.valid)?;
        Ok(Baseline { model: kind.name.into(), valid, test: figures(split.last(), &split.last().test)? })
    }

    /// Fits a run's model again on every row, for the epochs that did best. Its figures stay the first fit's.
    /// A split folder's run is returned as it is.
    pub fn refit(&self, mut run: Run, split: Split) -> Result<Run> {
        if split.data.preset().is_some() {
            return Ok(run);
        }
        let data = split.data.clone();
        let goal = split.goal;
        drop(split);
        if !self.cancel.is_requested() {
            self.observer.note("fitting again on every rating, for the saved model");
            let whole = Split::whole(&data, goal)?;
            let spec = run.recommender.spec.clone();
            if let Some(Refitted { weights, model, seconds }) =
                self.replay(&spec, &run.record.kept_epochs, &run.record.choices, &whole)?
            {
                run.recommender = Recommender::new(spec, weights, model, &whole);
                run.record.refit = true;
                run.record.refit_seconds = Some(seconds);
            }
        }
        run.record.interrupted = !run.record.refit;
        Ok(run)
    }

    /// Fits for the epochs that an earlier fit kept. `None` if it was cancelled.
    fn replay(&self, spec: &Spec, kept_epochs: &[usize], choices: &[usize], split: &Split) -> Result<Option<Refitted>> {
        let began = Instant::now();
        let weights = spec.or_on_cpu(self.device, self.observer, |spec| {
            spec.fit(&mut Trainer { replay: kept_epochs, replayed_choices: choices, ..self.trainer(spec, split, None) })
        });
        if self.cancel.is_requested() {
            return Ok(None);
        }
        let seconds = began.elapsed().as_secs_f64();
        let weights = weights?;
        Ok(Some(Refitted { model: self.build(spec, &weights)?, weights, seconds }))
    }

    /// Fails unless the metrics measure the task, and the first can choose between models.
    pub fn check_metrics(&self, task: Task) -> Result<()> {
        Metric::ensure_suit(self.metrics, task)?;
        let first = decider(self.metrics, task);
        ensure!(first.can_decide(), "{first} does not say which model is better: put another metric first");
        Ok(())
    }

    /// The validation metric by which a model's epochs and settings are chosen.
    pub(crate) fn chooser(&self, kind: &ModelKind) -> Metric {
        self.metrics.first().copied().unwrap_or(kind.metric)
    }

    pub(crate) fn resolve(&self, plan: &Plan, split: &Split) -> Result<Spec> {
        let ModelKind { name, task, .. } = plan.kind();
        ensure!(*task == split.goal.task, "{name} is a {task} model, and this split is for {}", split.goal.task);
        ensure!(
            !split.training.new_items || plan.kind().ranks_new_items || *name == ModelKind::baseline(*task).name,
            "{name} cannot rank items that nobody has clicked, which are all that this split holds out: use a model \
             that can, such as content"
        );
        self.check_metrics(*task)?;
        let spec = plan.resolve(&split.training.size(), self.device)?;
        // Saved under a built-in model's name, a caller's own would be loaded as that one.
        Registry::builtin().and(&spec.registry).named(name)?;
        if self.cpu_fallback && self.device.is_cuda() {
            return Ok(spec.movable(plan.resolve(&split.training.size(), Device::Cpu)?.settings));
        }
        Ok(spec)
    }

    pub(crate) fn fit_reusing(&self, spec: Spec, split: &Split, memo: &mut Memo) -> Result<Run> {
        self.cancel.check()?;
        let device = device_name(spec.device(self.device));
        self.observer.note(format!("{} on {device}: {}", spec.kind.name, pairs(&spec.settings).join(" ")).trim_end());
        self.conclude(self.attempt(spec, split, memo, None)?, split)
    }

    fn trainer<'a>(&'a self, spec: &Spec, split: &'a Split, end: Option<Instant>) -> Trainer<'a> {
        let deadline = Deadline { end, cancel: Some(self.cancel) };
        Trainer {
            metrics: self.metrics,
            observer: self.observer,
            deadline,
            ..Trainer::new(&split.training, spec.device(self.device), self.seed)
        }
    }

    fn build(&self, spec: &Spec, weights: &Weights) -> Result<Placed> {
        Placed::new(spec, weights, self.device, self.observer).map_err(|error| Fault::FailedFit.mark(error))
    }

    pub(crate) fn attempt(&self, spec: Spec, split: &Split, memo: &mut Memo, end: Option<Instant>) -> Result<Fitted> {
        spec.or_on_cpu(self.device, self.observer, |spec| self.attempt_once(spec.clone(), split, memo, end))
    }

    fn attempt_once(&self, spec: Spec, split: &Split, memo: &mut Memo, end: Option<Instant>) -> Result<Fitted> {
        let began = Instant::now();
        let valid = Some(&split.valid).filter(|valid| !valid.is_empty());
        let mut trainer = Trainer { valid, memo: std::mem::take(memo), ..self.trainer(&spec, split, end) };
        let weights = spec.fit(&mut trainer);
        *memo = trainer.memo;
        let weights = weights?;
        let log = trainer.log;
        let fit_seconds = began.elapsed().as_secs_f64() + log.reused_seconds;
        let model = self.build(&spec, &weights)?;
        let valid = match trainer.validated {
            Some((validated, evaluation)) if validated.shares_all_with(&weights) => evaluation,
            _ => model.ask(self.observer, |model| self.measure(model, &split.valid))?,
        };
        Ok(Fitted { spec, valid, log, weights, model, fit_seconds })
    }

    /// Reads the test part, once.
    pub(crate) fn conclude(&self, fitted: Fitted, split: &Split) -> Result<Run> {
        let Fitted { spec, valid, log, mut weights, mut model, fit_seconds } = fitted;
        if let Some(departure) = spec.departure() {
            let ModelKind { name, papers, .. } = spec.kind;
            self.observer.note(&format!("{name} is not its paper's model: {departure}; {papers} gives the paper's"));
        }
        let mut tested = split;
        let mut refit_seconds = None;
        if let Some(uncarved) = split.uncarved.as_ref().filter(|_| !self.cancel.is_requested()) {
            self.observer.note("fitting again on the whole training part, for the test");
            if let Some(refitted) = self.replay(&spec, &log.kept_epochs, &log.choices, uncarved)? {
                Refitted { weights, model, .. } = refitted;
                refit_seconds = Some(refitted.seconds);
                tested = uncarved;
            }
        }
        let test = model.ask(self.observer, |model| self.measure(model, &tested.test))?;
        let headline = if test.cases.is_empty() { valid.clone() } else { test.clone() };
        let mut curves = log.curves;
        if curves.is_empty() {
            curves.push(Point {
                epoch: 1,
                seconds: fit_seconds,
                values: Metrics::default().with_prefixed("valid_", &valid.metrics),
            });
        }
        let record = Record {
            name: spec.kind.name.into(),
            model: spec.kind.name.into(),
            settings: spec.settings.clone(),
            differs_from_paper: spec.departure().map(Into::into),
            chosen_by: Some(self.chooser(spec.kind)),
            device: device_name(spec.device(self.device)),
            epochs: curves.len(),
            kept_epochs: log.kept_epochs,
            choices: log.choices,
            baseline: None,
            fit_seconds,
            refit_seconds,
            query_seconds: headline.seconds,
            valid: valid.metrics,
            test: test.metrics,
            valid_left_out: split.left_out[0],
            test_left_out: tested.left_out[1],
            published: Metrics::default(),
            seed: self.seed,
            refit: refit_seconds.is_some(),
            // Cancelling also cuts a last epoch short, which the log does not count.
            interrupted: self.cancel.is_requested(),
            fingerprint: split.fingerprint(),
            version: env!("CARGO_PKG_VERSION").into(),
        };
        Ok(Run {
            record,
            recommender: Recommender::new(spec, weights, model, tested),
            curves,
            cases: headline.cases,
            extras: Vec::new(),
        })
    }

    pub(crate) fn measure(&self, model: &dyn Model, held_out: &HeldOut) -> Result<Evaluation> {
        guard::catch(|| evaluate(model, held_out, self.metrics)).map_err(|error| Fault::FailedFit.mark(error))
    }
}
