//! The one training loop: validation, early stopping, best weights, divergence and events.

mod autograd;

pub use autograd::Autograd;

use crate::{
    compute::{
        deadline::Deadline,
        random::{self, Random},
        threads,
    },
    data::{held_out::HeldOut, training::Training},
    eval::{
        Evaluation, Examiner, evaluate,
        metrics::{Metric, Metrics},
    },
    model::{Model, weights::Weights},
};
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::{
    collections::{HashMap, VecDeque},
    time::Instant,
};
use tch::{Device, Kind, Tensor};

/// The most epochs whose losses wait on a GPU to be read.
const UNREAD_LOSSES: usize = 32;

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

/// The error of a fit whose loss or weights have run away.
#[derive(Debug)]
pub struct Diverged(pub String);

impl std::fmt::Display for Diverged {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// A model in the course of being fitted.
pub trait Learner {
    /// Runs epoch number `epoch`, from 1, and returns its loss.
    fn epoch(&mut self, epoch: usize) -> Result<f64>;

    /// The same, with the loss left on a GPU. The loop then reads many at once, and the GPU never idles between them.
    fn launch(&mut self, epoch: usize) -> Result<Tensor> {
        self.epoch(epoch).map(Tensor::from)
    }

    /// The current weights, in tensors that further epochs leave alone.
    fn weights(&self) -> Weights;

    /// More training figures for the curves, taken on validation epochs.
    fn diagnostics(&self) -> Metrics {
        Metrics::default()
    }
}

/// Which weights a fit that stops early returns.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Keep {
    /// Those with the best validation figure.
    Best,
    /// Those of the last epoch.
    Last,
}

/// How long a loop runs, and when it validates.
#[derive(Clone, Copy)]
pub struct Schedule {
    /// The most that are run.
    pub epochs: usize,
    /// In epochs; 0 runs them all and keeps the last weights.
    pub patience: usize,
    /// Which weights are returned.
    pub keep: Keep,
    /// The validation metric that decides, unless the caller chose one.
    pub watch: Metric,
    /// The first epoch that is validated. The last always is.
    pub first: usize,
    /// The epochs from one validation to the next.
    pub every: usize,
    /// Whether the epoch before each of those is validated too, which shows a fit that swings between two states.
    pub in_pairs: bool,
    /// A loss that no sound fit reaches.
    pub ceiling: f64,
}

impl Schedule {
    /// Validates every epoch, and keeps the best weights.
    pub fn new(epochs: usize, patience: usize, watch: Metric) -> Self {
        Self { epochs, patience, keep: Keep::Best, watch, first: 1, every: 1, in_pairs: false, ceiling: f64::MAX }
    }

    /// Validates only every so many epochs.
    pub fn every(self, every: usize) -> Self {
        Self { first: every.max(1), every: every.max(1), ..self }
    }

    /// Takes a higher loss for divergence.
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
    /// What each [`Trainer::choose`] and [`Trainer::decide`] chose.
    pub choices: Vec<usize>,
    /// Stopped by Ctrl-C or a deadline.
    pub cut_short: bool,
    /// What the fits that came from the memo took at the time.
    pub reused_seconds: f64,
}

impl Log {
    /// How many loops and choices there have been.
    pub fn progress(&self) -> [usize; 2] {
        [self.kept_epochs.len(), self.choices.len()]
    }

    /// What has happened after an earlier [`Log::progress`].
    pub fn since(&self, [loops, choices]: [usize; 2]) -> Self {
        let kept_epochs = self.kept_epochs[loops..].to_vec();
        let curves = if kept_epochs.is_empty() { Vec::new() } else { self.curves.clone() };
        Self { curves, kept_epochs, choices: self.choices[choices..].to_vec(), ..Self::default() }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.reused_seconds += other.reused_seconds;
        self.kept_epochs.extend(&other.kept_epochs);
        self.choices.extend(&other.choices);
        if !other.curves.is_empty() {
            self.curves.clone_from(&other.curves);
        }
    }
}

/// Finished fits on one split, by model and settings, for blends and later trials to reuse.
pub type Memo = HashMap<String, (Weights, Log)>;

/// Everything that a recipe may use while it fits.
pub struct Trainer<'a> {
    /// The training rows.
    pub data: &'a Training,
    /// Where tensors belong.
    pub device: Device,
    /// For work inside an epoch, or without epochs.
    pub deadline: Deadline<'a>,
    pub(crate) seed: u64,
    pub(crate) valid: Option<&'a HeldOut>,
    /// The caller's choice. The first takes the place of a schedule's own.
    pub(crate) metrics: &'a [Metric],
    pub(crate) observer: &'a dyn Observer,
    /// For a refit: the epochs at which the first fit's loops did best.
    pub(crate) replay: &'a [usize],
    /// And what it chose.
    pub(crate) replayed_choices: &'a [usize],
    pub(crate) memo: Memo,
    pub(crate) log: Log,
    /// The weights that the last loop kept, if it validated them.
    pub(crate) validated: Option<(Weights, Evaluation)>,
}

impl<'a> Trainer<'a> {
    pub(crate) fn new(data: &'a Training, device: Device, seed: u64) -> Self {
        Self {
            data,
            device,
            seed,
            valid: None,
            metrics: &[],
            observer: &Quiet,
            deadline: Deadline::default(),
            replay: &[],
            replayed_choices: &[],
            memo: Memo::new(),
            log: Log::default(),
            validated: None,
        }
    }

    /// This fit's own generator. libtorch's is process-wide, and would not repeat.
    pub fn random(&self) -> Random {
        random::stream(self.seed, 0)
    }

    /// Whether one of `rivals` validates better than the last loop's model, and which is best if so.
    /// A refit makes the first fit's choice.
    pub(crate) fn choose(&mut self, rivals: &[Box<dyn Model>], watch: Metric) -> Result<Option<usize>> {
        let mut choice = self.replayed_choices.get(self.log.choices.len()).copied().unwrap_or(0);
        if let Some((valid, (_, own))) = self.valid.zip(self.validated.as_ref()) {
            let watch = self.metrics.first().copied().unwrap_or(watch);
            let mut highest = own.metrics.merit(watch);
            for (number, rival) in (1..).zip(rivals) {
                let merit = evaluate(&**rival, valid, self.metrics)?.metrics.merit(watch);
                if merit > highest {
                    highest = merit;
                    choice = number;
                }
            }
        }
        self.log.choices.push(choice);
        Ok(choice.checked_sub(1))
    }

    /// What `by_validation` finds. A refit makes the first fit's choice without it.
    pub(crate) fn decide(&mut self, by_validation: impl FnOnce() -> Result<usize>) -> Result<usize> {
        let choice = self.replayed_choices.get(self.log.choices.len()).copied().map_or_else(by_validation, Ok)?;
        self.log.choices.push(choice);
        Ok(choice)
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
        let watch = self.metrics.first().copied().unwrap_or(schedule.watch);
        let kept = self.run_epochs(learner, Schedule { epochs, watch, ..schedule }, &build);
        self.observer.end();
        let (epoch, weights, curves) = kept?;
        self.log.absorb(&Log { curves, kept_epochs: vec![epoch], ..Log::default() });
        Ok(weights)
    }

    /// Runs epoch `first`, and on a GPU those that follow it until the next validation. Returns their losses.
    fn run_ahead(&self, learner: &mut dyn Learner, first: usize, schedule: &Schedule) -> Result<Vec<f64>> {
        if !self.device.is_cuda() {
            return Ok(vec![learner.epoch(first)?]);
        }
        let mut losses = Vec::new();
        for epoch in (first..=schedule.epochs).take(UNREAD_LOSSES) {
            let loss = learner.launch(epoch)?;
            let must_stop = self.deadline.is_due() || (self.valid.is_some() && schedule.validates(epoch));
            let is_read = !loss.device().is_cuda();
            losses.push(loss.reshape([]));
            if must_stop || is_read {
                break;
            }
        }
        Ok(Tensor::stack(&losses, 0).to(Device::Cpu).to_kind(Kind::Double).try_into()?)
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
        let mut best: Option<(usize, Weights, Evaluation)> = None;
        let mut latest = None;
        let mut losses = VecDeque::new();
        let mut examiner = Examiner::default();
        for epoch in 1..=schedule.epochs {
            if losses.is_empty() {
                losses = self.run_ahead(learner, epoch, &schedule)?.into();
            }
            let loss = losses.pop_front().expect("at least one epoch was run");
            if !loss.is_finite() || loss > ceiling {
                bail!(Diverged(format!("training diverged at step {epoch}, with a loss of {loss:.3e}")));
            }
            if epoch == 1 {
                ceiling = ceiling.min(30.0 * loss.abs() + 100.0);
            }
            let mut values = Metrics::default().with("train_loss", loss);
            let mut is_stale = false;
            latest = None;
            // Even the last epoch may have left batches out.
            self.log.cut_short |= losses.is_empty() && self.deadline.is_due();
            // A fit that is out of time validates only to choose between these weights and earlier ones.
            let is_due = if self.log.cut_short {
                best.is_some() || self.deadline.is_cancelled()
            } else {
                schedule.validates(epoch)
            };
            if let Some(valid) = self.valid.filter(|_| is_due) {
                let weights = learner.weights();
                let model = build(&weights)?;
                threads::rest_libtorch();
                let evaluation = examiner.evaluate(&*model, valid, self.metrics)?;
                let merit = |evaluation: &Evaluation| evaluation.metrics.merit(schedule.watch);
                values =
                    values.with_prefixed("train_", &learner.diagnostics()).with_prefixed("valid_", &evaluation.metrics);
                match &best {
                    Some((since, _, highest)) if merit(&evaluation) <= merit(highest) => {
                        is_stale = epoch - since >= schedule.patience
                    }
                    _ if schedule.patience > 0 => best = Some((epoch, weights.clone(), evaluation.clone())),
                    _ => {}
                }
                latest = Some((epoch, weights, evaluation));
            }
            curves.push(Point { epoch, seconds: began.elapsed().as_secs_f64(), values });
            self.observer.epoch(&curves[epoch - 1]);
            if is_stale || self.log.cut_short {
                break;
            }
        }
        let kept = best.filter(|_| schedule.keep == Keep::Best).or(latest);
        let with_cases = kept.as_ref().filter(|(.., evaluation)| !evaluation.cases.is_empty());
        self.validated = with_cases.map(|(_, weights, evaluation)| (weights.clone(), evaluation.clone()));
        Ok(match kept {
            Some((epoch, weights, _)) => (epoch, weights, curves),
            None => (curves.len(), learner.weights(), curves),
        })
    }
}
