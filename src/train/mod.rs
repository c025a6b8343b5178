//! The one training loop: validation, early stopping, best weights, divergence and events.

use crate::{
    compute::{
        deadline::Deadline,
        interrupt,
        random::{self, Random},
        threads,
    },
    data::{held_out::HeldOut, training::Training},
    eval::{evaluate, metrics::Metrics},
    model::{Model, weights::Weights},
};
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::{collections::HashMap, time::Instant};
use tch::Device;

/// Hears of progress. Every method does nothing by default.
pub trait Observer {
    /// A line worth telling the user.
    fn note(&self, _line: &str) {}
    /// A loop of at most `epochs` begins.
    fn begin(&self, _epochs: usize) {}
    /// An epoch has ended.
    fn epoch(&self, _point: &Point) {}
    /// The loop has ended.
    fn end(&self) {}
}

/// An observer that ignores everything.
pub struct Quiet;

impl Observer for Quiet {}

/// What was measured at one epoch. Names start with `train_` or `valid_`.
#[derive(Clone, Debug)]
pub struct Point {
    /// From 1.
    pub epoch: usize,
    /// Since the fit began.
    pub seconds: f64,
    /// The training loss, and on validation epochs the metrics.
    pub values: Metrics,
}

/// Whether to leave the rest of an epoch's batches, for Ctrl-C or the deadline.
pub fn must_stop(deadline: Deadline) -> bool {
    interrupt::requested() || deadline.has_passed()
}

/// A model in the course of being fitted.
pub trait Learner {
    /// Runs epoch number `epoch`, from 1, and returns its loss.
    fn epoch(&mut self, epoch: usize) -> Result<f64>;

    /// The current weights, in tensors that further epochs leave alone.
    fn weights(&self) -> Weights;

    /// More training figures for the curves, taken on validation epochs.
    fn diagnostics(&self) -> Metrics {
        Metrics::default()
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Keep {
    Best,
    Last,
}

#[derive(Clone, Copy)]
pub struct Schedule {
    pub epochs: usize,
    /// In epochs; 0 runs them all and keeps the last weights.
    pub patience: usize,
    pub keep: Keep,
    /// The validation metric that decides.
    pub watch: &'static str,
    /// Validation happens at `first`, then `every` so many epochs, and at the last.
    pub first: usize,
    pub every: usize,
    /// Whether the epoch before each of those is validated too, which shows a fit that swings between two states.
    pub in_pairs: bool,
    /// A loss that no sound fit reaches.
    pub ceiling: f64,
}

impl Schedule {
    pub fn new(epochs: usize, patience: usize, watch: &'static str) -> Self {
        Self { epochs, patience, keep: Keep::Best, watch, first: 1, every: 1, in_pairs: false, ceiling: f64::MAX }
    }

    pub fn every(self, every: usize) -> Self {
        Self { first: every.max(1), every: every.max(1), ..self }
    }

    pub fn ceiling(self, ceiling: f64) -> Self {
        Self { ceiling, ..self }
    }

    fn validates(&self, epoch: usize) -> bool {
        let is_marked = |epoch: usize| {
            epoch == self.epochs || epoch.checked_sub(self.first).is_some_and(|since| since % self.every == 0)
        };
        is_marked(epoch) || (self.in_pairs && is_marked(epoch + 1))
    }
}

/// What a fit leaves besides its weights.
#[derive(Clone, Default)]
pub struct Log {
    /// The points of the last loop that ran.
    pub curves: Vec<Point>,
    /// The epoch whose weights were kept, for each loop in turn.
    pub kept_epochs: Vec<usize>,
    /// Stopped by Ctrl-C or a deadline.
    pub cut_short: bool,
    /// What the fits that came from the memo took at the time.
    pub reused_seconds: f64,
}

impl Log {
    /// What happened after the first `loops` loops.
    pub fn since(&self, loops: usize) -> Self {
        let kept_epochs = self.kept_epochs[loops..].to_vec();
        let curves = if kept_epochs.is_empty() { Vec::new() } else { self.curves.clone() };
        Self { curves, kept_epochs, ..Self::default() }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.reused_seconds += other.reused_seconds;
        self.kept_epochs.extend(&other.kept_epochs);
        if !other.curves.is_empty() {
            self.curves.clone_from(&other.curves);
        }
    }
}

/// Finished fits on one split, by model and settings, for blends and later trials to reuse.
pub type Memo = HashMap<String, (Weights, Log)>;

/// Everything that a recipe may use while it fits.
pub struct Trainer<'a> {
    pub data: &'a Training,
    pub device: Device,
    pub seed: u64,
    pub valid: Option<&'a HeldOut>,
    pub observer: &'a dyn Observer,
    pub deadline: Option<Instant>,
    /// For a refit: the epochs at which the first fit's loops did best.
    pub replay: &'a [usize],
    pub memo: Memo,
    pub log: Log,
}

impl<'a> Trainer<'a> {
    pub fn new(data: &'a Training, device: Device, seed: u64) -> Self {
        Self {
            data,
            device,
            seed,
            valid: None,
            observer: &Quiet,
            deadline: None,
            replay: &[],
            memo: Memo::new(),
            log: Log::default(),
        }
    }

    pub fn random(&self) -> Random {
        random::stream(self.seed, 0)
    }

    pub fn deadline(&self) -> Deadline {
        Deadline(self.deadline)
    }

    /// Trains until the schedule ends, and returns the weights to keep.
    pub fn run(
        &mut self,
        learner: &mut dyn Learner,
        schedule: Schedule,
        build: impl Fn(&Weights) -> Result<Box<dyn Model>>,
    ) -> Result<Weights> {
        let epochs = self.replay.get(self.log.kept_epochs.len()).copied().unwrap_or(schedule.epochs);
        self.observer.begin(epochs);
        let kept = self.run_epochs(learner, Schedule { epochs, ..schedule }, &build);
        self.observer.end();
        let (epoch, weights, curves) = kept?;
        self.log.absorb(&Log { curves, kept_epochs: vec![epoch], ..Log::default() });
        Ok(weights)
    }

    fn run_epochs(
        &mut self,
        learner: &mut dyn Learner,
        schedule: Schedule,
        build: &dyn Fn(&Weights) -> Result<Box<dyn Model>>,
    ) -> Result<(usize, Weights, Vec<Point>)> {
        let began = Instant::now();
        let mut curves = Vec::new();
        let mut ceiling = schedule.ceiling;
        let mut best: Option<(f64, usize, Weights)> = None;
        for epoch in 1..=schedule.epochs {
            let loss = learner.epoch(epoch)?;
            if !loss.is_finite() || loss > ceiling {
                bail!(
                    "training diverged at step {epoch}, with a loss of {loss:.3e}: lower learning_rate, or a very large regularization"
                );
            }
            if epoch == 1 {
                ceiling = ceiling.min(30.0 * loss.abs() + 100.0);
            }
            let mut values = Metrics::default().with("train_loss", loss);
            let mut is_stale = false;
            // Even the last epoch may have left batches out.
            self.log.cut_short |= must_stop(self.deadline());
            // A fit that is out of time validates only to choose between these weights and earlier ones.
            let is_due =
                if self.log.cut_short { best.is_some() || interrupt::requested() } else { schedule.validates(epoch) };
            if let Some(valid) = self.valid.filter(|_| is_due) {
                let weights = learner.weights();
                let model = build(&weights)?;
                threads::rest_libtorch();
                let metrics = evaluate(&*model, valid)?.metrics;
                let merit = metrics.merit(schedule.watch);
                values = values.with_prefixed("train_", &learner.diagnostics()).with_prefixed("valid_", &metrics);
                match &best {
                    Some((highest, since, _)) if merit <= *highest => is_stale = epoch - since >= schedule.patience,
                    _ if schedule.patience > 0 => best = Some((merit, epoch, weights)),
                    _ => {}
                }
            }
            curves.push(Point { epoch, seconds: began.elapsed().as_secs_f64(), values });
            self.observer.epoch(&curves[epoch - 1]);
            if is_stale || self.log.cut_short {
                break;
            }
        }
        Ok(match best.filter(|_| schedule.keep == Keep::Best) {
            Some((_, epoch, weights)) => (epoch, weights, curves),
            None => (curves.len(), learner.weights(), curves),
        })
    }
}
