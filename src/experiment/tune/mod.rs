//! Searching settings on the validation part, within a time budget.
//!
//! The search starts at the defaults and takes random steps in the settings' logarithms. A step that helps
//! is taken again, and after one that does not, the opposite step is tried.

mod auto;
pub mod trials;

use super::{
    lab::{Fitted, Lab},
    run::Run,
};
use crate::{
    compute::{
        deadline::out_of_time,
        fault::Fault,
        random::{Random, gaussian, stream},
    },
    data::split::Split,
    eval::{decider, metrics::Metric},
    model::settings::{Settings, pairs},
    models::strategy,
    recipe::{Plan, Spec},
    report,
    train::Memo,
};
use anyhow::{Context, Result, ensure};
use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

/// The deviation of the first steps, as a share of the logarithm of each setting's range.
const FIRST_REACH: f64 = 0.15;
/// Settings that one step can move.
const MOST_DIMENSIONS: usize = 16;
/// More trials than this on one model would only fit the validation part's noise.
const MOST_TRIALS: usize = 150;
/// If this many trials fail before one ends, the cause is not a setting.
const MOST_FAILURES: usize = 12;
/// While there is nothing to save, fits have this long whatever the budget, so that small data gets the model asked for.
const LEAST_TIME: Duration = Duration::from_secs(1);

/// One fit of a search.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The model's name.
    pub model: &'static str,
    /// What differed from its defaults.
    pub overrides: Settings,
    /// The validation metric.
    pub value: f64,
    /// When it ended, since the search began.
    pub seconds: f64,
}

/// The outcome of a search.
pub struct Tuning {
    /// The winner, with the trials among its files.
    pub run: Run,
    /// What makes the winner again.
    pub plan: Plan,
    /// The same by name: what differs from its defaults.
    pub overrides: Settings,
    /// Every finished trial, in order.
    pub trials: Vec<Trial>,
}

/// A trial that ended, from which the search can step.
struct Foothold {
    plan: Plan,
    spec: Spec,
    merit: f64,
    cost: Duration,
    /// Without its validations.
    bare_fit_seconds: f64,
    /// Of one validation.
    listing_seconds: f64,
}

struct Search<'a> {
    lab: &'a Lab<'a>,
    split: &'a Split,
    /// What the search leaves alone.
    fixed: Settings,
    metric: Metric,
    began: Instant,
    budget: Duration,
    memo: Memo,
    random: Random,
    trials: Vec<Trial>,
    best: Option<(Fitted, Plan)>,
    /// Models of which no trial ended.
    left_out: Vec<&'static str>,
}

impl Lab<'_> {
    /// Searches a model's settings, except those that the plan sets.
    /// If no fit can end within the budget, a quicker model is returned, and the observer is told.
    pub fn tune(&self, plan: &Plan, split: &Split, budget: Duration) -> Result<Tuning> {
        let mut search =
            Search::new(self, split, plan.overrides(&split.training.size()), self.chooser(plan.kind()), budget)?;
        match search.climb(plan.clone(), 1.0) {
            Err(error) if Fault::of(&error) == Fault::OutOfTime => search.leave_out(plan, &error),
            outcome => drop(outcome?),
        }
        search.conclude()
    }

    /// Searches the built-in models too. Each of `fixed` goes to the models that have it, and is left alone.
    pub fn tune_auto(&self, fixed: &Settings, split: &Split, budget: Duration) -> Result<Tuning> {
        let mut search = Search::new(self, split, fixed.clone(), decider(self.metrics, split.goal.task), budget)?;
        search.every_model()?;
        search.conclude()
    }
}

impl<'a> Search<'a> {
    fn new(lab: &'a Lab<'a>, split: &'a Split, fixed: Settings, metric: Metric, budget: Duration) -> Result<Self> {
        lab.check_metrics(split.goal.task)?;
        ensure!(!split.valid.is_empty(), "tuning needs validation data, and this split has none");
        Ok(Self {
            lab,
            split,
            fixed,
            metric,
            began: Instant::now(),
            budget,
            memo: Memo::new(),
            random: stream(lab.seed, 1),
            trials: Vec::new(),
            best: None,
            left_out: Vec::new(),
        })
    }

    fn conclude(mut self) -> Result<Tuning> {
        if self.best.is_none() {
            self.fall_back()?;
        }
        let Self { lab, split, metric, trials, best, .. } = self;
        let (fitted, plan) = best.context("no trial ended")?;
        if fitted.log.cut_short && !lab.cancel.is_requested() {
            lab.observer.note("the budget ended the first fit early: `train` would run it to the end");
        }
        let mut run = lab.conclude(fitted, split)?;
        run.extras = vec![
            ("trials.csv", trials::to_csv(&trials, metric)?),
            ("trials.png", report::png(&[trials::chart(&trials, metric)])?),
        ];
        Ok(Tuning { run, overrides: plan.overrides(&split.training.size()), plan, trials })
    }

    fn leave_out(&mut self, plan: &Plan, error: &anyhow::Error) {
        self.lab.observer.note(&format!("{} is left out: {error:#}", plan.kind().name));
        self.left_out.push(plan.kind().name);
    }

    /// Fits a reserve with its defaults. One that a blend has already fitted comes from the memo at no cost.
    fn fall_back(&mut self) -> Result<()> {
        self.lab.cancel.check()?;
        let mut reserves = strategy::reserves(self.split.goal.task);
        reserves.retain(|plan| !self.left_out.contains(&plan.kind().name));
        let mut outcome = Ok(());
        for plan in reserves {
            outcome = self.trial(&plan).map(drop);
            if outcome.is_ok() {
                self.lab.observer.note(&format!("no planned fit ended, so {} is saved instead", plan.kind().name));
                break;
            }
        }
        outcome
    }

    /// When a fit that starts now must stop.
    fn deadline(&self) -> Instant {
        self.began + if self.best.is_some() { self.budget } else { self.budget.max(LEAST_TIME) }
    }

    /// Tries a plan, and if its fit fails, settings ever further from it.
    fn find_footing(&mut self, plan: Plan) -> Result<Foothold> {
        let spec = self.lab.resolve(&plan, self.split)?;
        let failure = match self.trial(&plan) {
            Err(failure) if matches!(Fault::of(&failure), Fault::FailedFit | Fault::OutOfMemory) => failure,
            outcome => return outcome,
        };
        let mut tried = HashSet::from([spec.memo_key()]);
        for failures in 1..MOST_FAILURES {
            let direction = self.direction(FIRST_REACH * failures as f64);
            let candidate = self.moved(&plan, &spec, &direction)?;
            if Instant::now() >= self.deadline() || self.lab.cancel.is_requested() {
                break;
            }
            if self.is_new(&candidate, &mut tried)
                && let Ok(foothold) = self.trial(&candidate)
            {
                self.lab.observer.note(&format!("{} failed with its first settings: {failure:#}", spec.kind.name));
                return Ok(foothold);
            }
        }
        Err(failure)
    }

    /// Searches until `share` of the budget is spent, and returns the model's best trial.
    fn climb(&mut self, plan: Plan, share: f64) -> Result<Foothold> {
        let start = self.find_footing(plan)?;
        self.climb_from(start, share)
    }

    fn climb_from(&mut self, mut best: Foothold, share: f64) -> Result<Foothold> {
        let mut tried = HashSet::from([best.spec.memo_key()]);
        let mut reach = FIRST_REACH;
        let mut step = None;
        let mut may_reverse = false;
        for _ in self.trials.iter().filter(|trial| trial.model == best.spec.kind.name).count()..MOST_TRIALS {
            if self.began.elapsed() + best.cost > self.budget.mul_f64(share) || self.lab.cancel.is_requested() {
                break;
            }
            let direction = step.take().unwrap_or_else(|| {
                may_reverse = true;
                self.direction(reach)
            });
            let candidate = self.moved(&best.plan, &best.spec, &direction)?;
            if !self.is_new(&candidate, &mut tried) {
                continue;
            }
            // A trial that diverges or does not fit is merely a bad one.
            let loser = match self.trial(&candidate) {
                Ok(found) if found.merit > best.merit => {
                    step = Some(direction);
                    may_reverse = false;
                    Some(std::mem::replace(&mut best, found))
                }
                worse => {
                    step = std::mem::take(&mut may_reverse).then(|| direction.iter().map(|part| -part).collect());
                    reach = (0.95 * reach).max(0.05);
                    worse.ok()
                }
            };
            if let Some(loser) = loser {
                self.memo.remove(&loser.spec.memo_key());
            }
        }
        Ok(best)
    }

    fn direction(&mut self, reach: f64) -> Vec<f64> {
        (0..MOST_DIMENSIONS).map(|_| reach * f64::from(gaussian(&mut self.random))).collect()
    }

    /// The plan, with the settings that are not fixed moved along `direction`.
    fn moved(&self, plan: &Plan, spec: &Spec, direction: &[f64]) -> Result<Plan> {
        let free = spec.neighbour(direction)?.into_iter().filter(|(key, _)| !self.fixed.contains_key(key));
        Ok(plan.clone().set(free.collect()))
    }

    /// Whether a plan is valid and not among `tried`, to which it is added.
    fn is_new(&self, plan: &Plan, tried: &mut HashSet<String>) -> bool {
        self.lab.resolve(plan, self.split).is_ok_and(|spec| tried.insert(spec.memo_key()))
    }

    fn trial(&mut self, plan: &Plan) -> Result<Foothold> {
        let began = Instant::now();
        let spec = self.lab.resolve(plan, self.split)?;
        let deadline = Some(self.deadline());
        let fitted = self.lab.attempt(spec.clone(), self.split, &mut self.memo, deadline)?;
        // `train` could not repeat a fit that was cut short, so one is kept only for want of another.
        if fitted.log.cut_short && self.best.is_some() {
            return Err(out_of_time());
        }
        let model = spec.kind.name;
        let listing_seconds = fitted.valid.seconds;
        let validations =
            fitted.log.curves.iter().filter(|point| point.values.get(format!("valid_{}", self.metric)).is_some());
        let bare_fit_seconds = (fitted.fit_seconds - validations.count() as f64 * listing_seconds).max(0.0);
        let merit = fitted.valid.metrics.merit(self.metric);
        let value = fitted.valid.metrics.get(self.metric).unwrap_or(f64::NAN);
        let overrides = plan.overrides(&self.split.training.size());
        if self.best.as_ref().is_none_or(|(best, _)| merit > best.valid.metrics.merit(self.metric)) {
            let number = self.trials.len() + 1;
            let listed = pairs(&overrides).join(" ");
            self.lab.observer.note(
                format!("trial {number}: validation {} {value:.4} from {model} {listed}", self.metric).trim_end(),
            );
            self.best = Some((fitted, plan.clone()));
        }
        self.trials.push(Trial { model, overrides, value, seconds: self.began.elapsed().as_secs_f64() });
        Ok(Foothold { plan: plan.clone(), spec, merit, cost: began.elapsed(), bare_fit_seconds, listing_seconds })
    }
}
