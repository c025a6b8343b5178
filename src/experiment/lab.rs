//! Fitting a model on a split, measuring it, and fitting it again on everything.

use super::run::{Record, Run};
use crate::{
    compute::{device::device_name, guard, interrupt},
    data::{dataset::Dataset, goal::Goal, split::Split},
    eval::{Evaluation, evaluate, metrics::Metrics},
    model::{
        Model,
        settings::{Settings, parse_settings, typed},
        weights::Weights,
    },
    recipe::ModelKind,
    recommender::Recommender,
    train::{Log, Memo, Observer, Point, Quiet, Trainer},
};
use anyhow::Result;
use std::time::Instant;
use tch::Device;

/// Where and how models are fitted.
#[derive(Clone, Copy)]
pub struct Lab<'a> {
    /// For the models that are made of tensors.
    pub device: Device,
    /// The same seed gives the same split, and on one CPU the same model.
    pub seed: u64,
    /// Hears of progress.
    pub observer: &'a dyn Observer,
}

/// The CPU, the command's default seed, and no output.
impl Default for Lab<'_> {
    fn default() -> Self {
        Self { device: Device::Cpu, seed: 1, observer: &Quiet }
    }
}

/// A model that has met the validation part, but not the test part.
pub(crate) struct Fitted {
    pub kind: &'static ModelKind,
    pub settings: Settings,
    pub valid: Evaluation,
    pub log: Log,
    weights: Weights,
    model: Box<dyn Model>,
    fit_seconds: f64,
    query_seconds: f64,
}

impl Lab<'_> {
    /// Holds out a tenth each for validation and test, reports on them, and refits on every rating.
    /// A split folder is used as it is. `settings` are `KEY=VALUE` pairs.
    pub fn train(&self, model: &str, settings: &[&str], data: &Dataset) -> Result<Run> {
        let kind = ModelKind::named(model)?;
        let goal = Goal::new(data, kind.task, None)?;
        let split = Split::new(data, goal, &data.divide(goal, None, self.seed)?)?;
        let run = self.fit(kind, &parse_settings(settings)?, &split)?;
        self.refit(run, split)
    }

    /// Fits on a split's training part, and measures on the other two.
    pub fn fit(&self, kind: &'static ModelKind, overrides: &Settings, split: &Split) -> Result<Run> {
        self.fit_reusing(kind, self.resolve(kind, overrides, split)?, split, &mut Memo::new())
    }

    /// Fits a run's model again on every row, for the epochs that did best. Its figures stay the first fit's.
    /// A split folder's run is returned as it is.
    pub fn refit(&self, mut run: Run, split: Split) -> Result<Run> {
        if split.data.preset().is_some() {
            return Ok(run);
        }
        let kind = ModelKind::named(&run.record.model)?;
        let data = split.data.clone();
        let goal = split.goal;
        drop(split);
        if !interrupt::requested() {
            self.observer.note("fitting again on every rating, for the saved model");
            let whole = Split::whole(&data, goal)?;
            let settings = run.record.settings.clone();
            let mut trainer = Trainer {
                replay: &run.record.kept_epochs,
                ..self.trainer(kind.device(&settings, self.device), &whole)
            };
            let weights = kind.fit(&settings, &mut trainer);
            if !interrupt::requested() {
                let weights = weights?;
                let model = kind.build(&settings, &weights, self.device)?;
                run.recommender = Recommender::new(kind, settings, weights, model, &whole);
                run.record.refit = true;
            }
        }
        run.record.interrupted = !run.record.refit;
        Ok(run)
    }

    pub(crate) fn resolve(&self, kind: &ModelKind, overrides: &Settings, split: &Split) -> Result<Settings> {
        kind.resolve(&split.training.size(), overrides, self.device)
    }

    pub(crate) fn fit_reusing(
        &self,
        kind: &'static ModelKind,
        settings: Settings,
        split: &Split,
        memo: &mut Memo,
    ) -> Result<Run> {
        interrupt::check()?;
        let listed: String = settings.iter().map(|(key, value)| format!(" {key}={}", typed(value))).collect();
        self.observer.note(&format!("{} on {}:{listed}", kind.name, device_name(kind.device(&settings, self.device))));
        self.conclude(self.attempt(kind, settings, split, memo, None)?, split)
    }

    fn trainer<'a>(&'a self, device: Device, split: &'a Split) -> Trainer<'a> {
        Trainer { observer: self.observer, ..Trainer::new(&split.training, device, self.seed) }
    }

    pub(crate) fn attempt(
        &self,
        kind: &'static ModelKind,
        settings: Settings,
        split: &Split,
        memo: &mut Memo,
        deadline: Option<Instant>,
    ) -> Result<Fitted> {
        let began = Instant::now();
        let valid = Some(&split.valid).filter(|valid| !valid.is_empty());
        let mut trainer = Trainer {
            valid,
            deadline,
            memo: std::mem::take(memo),
            ..self.trainer(kind.device(&settings, self.device), split)
        };
        let weights = kind.fit(&settings, &mut trainer);
        *memo = trainer.memo;
        let weights = weights?;
        let log = trainer.log;
        let fit_seconds = began.elapsed().as_secs_f64() + log.reused_seconds;
        let model = kind.build(&settings, &weights, self.device)?;
        let began = Instant::now();
        let valid = guard::catch(|| evaluate(&*model, &split.valid))?;
        Ok(Fitted {
            kind,
            settings,
            valid,
            log,
            weights,
            model,
            fit_seconds,
            query_seconds: began.elapsed().as_secs_f64(),
        })
    }

    /// Reads the test part, once.
    pub(crate) fn conclude(&self, fitted: Fitted, split: &Split) -> Result<Run> {
        let Fitted { kind, settings, valid, log, weights, model, fit_seconds, query_seconds } = fitted;
        let began = Instant::now();
        let test = guard::catch(|| evaluate(&*model, &split.test))?;
        let (cases, query_seconds) = if test.cases.is_empty() {
            (valid.cases, query_seconds)
        } else {
            (test.cases, began.elapsed().as_secs_f64())
        };
        let mut curves = log.curves;
        if curves.is_empty() {
            curves.push(Point {
                epoch: 1,
                seconds: fit_seconds,
                values: Metrics::default().with_prefixed("valid_", &valid.metrics),
            });
        }
        let record = Record {
            name: kind.name.into(),
            model: kind.name.into(),
            settings: settings.clone(),
            device: device_name(kind.device(&settings, self.device)),
            epochs: curves.len(),
            kept_epochs: log.kept_epochs,
            fit_seconds,
            query_seconds,
            valid: valid.metrics,
            test: test.metrics,
            valid_left_out: split.left_out[0],
            test_left_out: split.left_out[1],
            published: Metrics::default(),
            seed: self.seed,
            refit: false,
            // Ctrl-C also cuts a last epoch short, which the log does not count.
            interrupted: interrupt::requested(),
            fingerprint: split.fingerprint.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
        };
        Ok(Run {
            record,
            recommender: Recommender::new(kind, settings, weights, model, split),
            curves,
            cases,
            extras: Vec::new(),
        })
    }
}
