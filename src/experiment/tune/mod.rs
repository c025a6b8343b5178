//! Searching settings on the validation part, within a time budget.
//!
//! The search starts at the defaults and takes random steps in the settings' logarithms. A step that helps
//! is taken again, and after one that does not, the opposite step is tried.

pub mod trials;

use super::{
    lab::{Fitted, Lab},
    run::Run,
};
use crate::{
    compute::{
        deadline::OutOfTime,
        interrupt,
        random::{Random, gaussian, stream},
    },
    data::{split::Split, training::Task},
    eval::main_metric,
    model::settings::{Settings, answers_to, tidy, typed, unknown},
    recipe::ModelKind,
    report,
    train::Memo,
};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::{
    collections::{BTreeSet, HashSet},
    time::{Duration, Instant},
};

/// For `auto`: the models in turn, each with the share of the budget that is spent when it ends.
const RATING_PLAN: &[(&str, f64)] = &[("mf", 0.15), ("bayes", 0.9), ("latent", 0.97), ("bias", 1.0)];
const RANKING_PLAN: &[(&str, f64)] =
    &[("ease", 0.08), (EASE_STAND_IN, 0.08), ("ials", 0.25), ("hybrid", 0.28), ("stack", 1.0)];
/// Tried only if `ease` is too slow or too large.
const EASE_STAND_IN: &str = "item-knn";
/// The deviation of the first steps, as a share of the logarithm of each setting's range.
const FIRST_REACH: f64 = 0.15;
/// More trials than this on one model would only fit the validation part's noise.
const MOST_TRIALS: usize = 150;
/// If this many trials fail before one ends, the cause is not a setting.
const MOST_FAILURES: usize = 12;
/// While there is nothing to save, fits have this long whatever the budget, so that small data gets the model asked for.
const LEAST_TIME: Duration = Duration::from_secs(1);
/// What is saved when no planned model ends: the first of these that does. The last needs no time.
const RATING_RESERVES: &[&str] = &["mean"];
const RANKING_RESERVES: &[&str] = &["ease", "item-knn", "popular"];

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
    /// The overrides that make the winner again.
    pub overrides: Settings,
    /// Every finished trial, in order.
    pub trials: Vec<Trial>,
}

/// A trial that ended, from which the search can step.
struct Foothold {
    overrides: Settings,
    settings: Settings,
    merit: f64,
    cost: Duration,
}

struct Search<'a> {
    lab: &'a Lab<'a>,
    split: &'a Split,
    fixed: &'a Settings,
    metric: &'static str,
    began: Instant,
    budget: Duration,
    memo: Memo,
    random: Random,
    trials: Vec<Trial>,
    best: Option<(Fitted, Settings)>,
    /// Models of which no trial ended.
    left_out: Vec<&'static str>,
}

impl Lab<'_> {
    /// Searches a model's settings, or with `None` the models too. Settings in `fixed` are left alone.
    /// If no fit can end within the budget, a quicker model is returned, and the observer is told.
    pub fn tune(
        &self,
        kind: Option<&'static ModelKind>,
        fixed: &Settings,
        split: &Split,
        budget: Duration,
    ) -> Result<Tuning> {
        ensure!(!split.valid.is_empty(), "tuning needs validation data, and this split has none");
        let task = split.goal.task;
        let mut search = Search {
            lab: self,
            split,
            fixed,
            metric: kind.map_or(main_metric(task), |kind| kind.metric),
            began: Instant::now(),
            budget,
            memo: Memo::new(),
            random: stream(self.seed, 1),
            trials: Vec::new(),
            best: None,
            left_out: Vec::new(),
        };
        match kind {
            Some(kind) => search.one_model(kind)?,
            None => search.every_model()?,
        }
        if search.best.is_none() {
            search.fall_back()?;
        }
        let metric = search.metric;
        let (fitted, overrides) = search.best.context("no trial ended")?;
        if fitted.log.cut_short && !interrupt::requested() {
            self.observer.note("the budget ended the first fit early: `train` would run it to the end");
        }
        let mut run = self.conclude(fitted, split)?;
        run.record.interrupted = interrupt::requested();
        run.extras = vec![
            ("trials.csv", trials::to_csv(&search.trials, metric)?),
            ("trials.png", report::png(&[trials::chart(&search.trials, metric)])?),
        ];
        Ok(Tuning { run, overrides, trials: search.trials })
    }
}

impl Search<'_> {
    fn one_model(&mut self, kind: &'static ModelKind) -> Result<()> {
        match self.climb(kind, self.fixed.clone(), 1.0) {
            Err(error) if error.is::<OutOfTime>() => self.leave_out(kind, &error),
            outcome => drop(outcome?),
        }
        Ok(())
    }

    fn every_model(&mut self) -> Result<()> {
        let plan = if self.split.goal.task == Task::Rating { RATING_PLAN } else { RANKING_PLAN };
        let plan =
            plan.iter().map(|&(name, share)| Ok((ModelKind::named(name)?, share))).collect::<Result<Vec<_>>>()?;
        let known: BTreeSet<String> = plan.iter().flat_map(|(kind, _)| kind.defaults()).map(|(key, _)| key).collect();
        for key in self.fixed.keys() {
            ensure!(known.iter().any(|known| answers_to(known, key)), unknown(key, "auto", &known));
        }
        plan.iter().try_for_each(|(kind, _)| kind.check(&kind.own_share_of(self.fixed)))?;
        // The plain models that ended, and their best settings as a blend names them.
        let mut members = Vec::new();
        let mut found = Settings::new();
        for (kind, share) in plan {
            if self.best.is_some() && self.is_over() {
                break;
            }
            let is_blend = kind.defaults().contains_key("models");
            let lacks_members = is_blend && members.len() < 2;
            let is_spare = kind.name == EASE_STAND_IN && !self.left_out.contains(&"ease");
            if lacks_members || is_spare {
                continue;
            }
            let mut start = Settings::from_iter([("models".into(), members.join("+").into())]);
            start.extend(found.clone());
            start.extend(self.fixed.clone());
            match self.climb(kind, kind.own_share_of(&start), share) {
                Ok(_) if is_blend => {}
                Ok(best) => {
                    members.push(kind.name);
                    found.extend(best.into_iter().map(|(key, value)| (format!("{}.{key}", kind.name), value)));
                }
                Err(error) => self.leave_out(kind, &error),
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, kind: &ModelKind, error: &anyhow::Error) {
        self.lab.observer.note(&format!("{} is left out: {error:#}", kind.name));
        self.left_out.push(kind.name);
    }

    /// Fits a reserve with its defaults. One that a blend has already fitted comes from the memo at no cost.
    fn fall_back(&mut self) -> Result<()> {
        let reserves = if self.split.goal.task == Task::Rating { RATING_RESERVES } else { RANKING_RESERVES };
        let untried: Vec<_> = reserves.iter().filter(|name| !self.left_out.contains(name)).collect();
        let mut outcome = Ok(());
        for name in untried {
            outcome = self.trial(ModelKind::named(name)?, &Settings::new()).map(drop);
            if outcome.is_ok() {
                self.lab.observer.note(&format!("no planned fit ended, so {name} is saved instead"));
                break;
            }
        }
        outcome
    }

    fn is_over(&self) -> bool {
        self.began.elapsed() >= self.budget || interrupt::requested()
    }

    /// When a fit that starts now must stop.
    fn deadline(&self) -> Instant {
        self.began + if self.best.is_some() { self.budget } else { self.budget.max(LEAST_TIME) }
    }

    /// Tries `overrides`, and if that fails, settings ever further from them.
    fn find_footing(&mut self, kind: &'static ModelKind, overrides: Settings) -> Result<Foothold> {
        let settings = self.lab.resolve(kind, &overrides, self.split)?;
        let failure = match self.trial(kind, &overrides) {
            Err(failure) if !failure.is::<OutOfTime>() => failure,
            outcome => return outcome,
        };
        let mut tried = HashSet::from([kind.memo_key(&settings)]);
        for failures in 1..MOST_FAILURES {
            let direction = self.direction(FIRST_REACH * failures as f64);
            let candidate = self.moved(kind, &overrides, &settings, &direction);
            if Instant::now() >= self.deadline() || interrupt::requested() {
                break;
            }
            if self.is_new(kind, &candidate, &mut tried)
                && let Ok(foothold) = self.trial(kind, &candidate)
            {
                self.lab.observer.note(&format!("{} failed with its first settings: {failure:#}", kind.name));
                return Ok(foothold);
            }
        }
        Err(failure)
    }

    /// Searches until `share` of the budget is spent, and returns the model's best overrides.
    fn climb(&mut self, kind: &'static ModelKind, overrides: Settings, share: f64) -> Result<Settings> {
        let mut best = self.find_footing(kind, overrides)?;
        let mut tried = HashSet::from([kind.memo_key(&best.settings)]);
        let mut reach = FIRST_REACH;
        let mut step = None;
        let mut may_reverse = false;
        for _ in 1..MOST_TRIALS {
            if self.began.elapsed() + best.cost > self.budget.mul_f64(share) || interrupt::requested() {
                break;
            }
            let direction = step.take().unwrap_or_else(|| {
                may_reverse = true;
                self.direction(reach)
            });
            let candidate = self.moved(kind, &best.overrides, &best.settings, &direction);
            if !self.is_new(kind, &candidate, &mut tried) {
                continue;
            }
            // A trial that diverges or does not fit is merely a bad one.
            let loser = match self.trial(kind, &candidate) {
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
                self.memo.remove(&kind.memo_key(&loser.settings));
            }
        }
        Ok(best.overrides)
    }

    fn direction(&mut self, reach: f64) -> Vec<f64> {
        (0..8).map(|_| reach * f64::from(gaussian(&mut self.random))).collect()
    }

    /// `overrides`, with the settings that are not fixed moved along `direction`.
    fn moved(&self, kind: &ModelKind, overrides: &Settings, settings: &Settings, direction: &[f64]) -> Settings {
        let moved = neighbour(kind, settings, direction).into_iter().filter(|(key, _)| !self.fixed.contains_key(key));
        overrides.clone().into_iter().chain(moved).collect()
    }

    /// Whether `overrides` are valid and not among `tried`, to which they are added.
    fn is_new(&self, kind: &ModelKind, overrides: &Settings, tried: &mut HashSet<String>) -> bool {
        self.lab.resolve(kind, overrides, self.split).is_ok_and(|settings| tried.insert(kind.memo_key(&settings)))
    }

    fn trial(&mut self, kind: &'static ModelKind, overrides: &Settings) -> Result<Foothold> {
        let began = Instant::now();
        let settings = self.lab.resolve(kind, overrides, self.split)?;
        let deadline = Some(self.deadline());
        let fitted = self.lab.attempt(kind, settings.clone(), self.split, &mut self.memo, deadline)?;
        // `train` could not repeat a fit that was cut short, so one is kept only for want of another.
        ensure!(!fitted.log.cut_short || self.best.is_none(), OutOfTime);
        let merit = fitted.valid.metrics.merit(self.metric);
        let value = fitted.valid.metrics.get(self.metric).unwrap_or(f64::NAN);
        self.trials.push(Trial {
            model: kind.name,
            overrides: overrides.clone(),
            value,
            seconds: self.began.elapsed().as_secs_f64(),
        });
        if self.best.as_ref().is_none_or(|(best, _)| merit > best.valid.metrics.merit(self.metric)) {
            let listed: String = overrides.iter().map(|(key, value)| format!(" {key}={}", typed(value))).collect();
            self.lab.observer.note(&format!(
                "trial {}: validation {} {value:.4} from {}{listed}",
                self.trials.len(),
                self.metric,
                kind.name
            ));
            self.best = Some((fitted, overrides.clone()));
        }
        Ok(Foothold { overrides: overrides.clone(), settings, merit, cost: began.elapsed() })
    }
}

/// The searched settings, each moved by its part of `direction` times the logarithm of its range.
fn neighbour(kind: &ModelKind, settings: &Settings, direction: &[f64]) -> Settings {
    let moved = |(&(key, least, most), part): (&(&str, f64, f64), &f64)| {
        let now = settings[key].as_f64().unwrap_or(least).max(least);
        let value = (now * (most / least).powf(*part)).clamp(least, most);
        (
            key.to_owned(),
            if settings[key].is_f64() { Value::from(tidy(value)) } else { Value::from(value.round() as u64) },
        )
    };
    let mut all: Settings = kind.search.iter().zip(direction).map(moved).collect();
    if let Some(weights) = settings.get("weights").and_then(Value::as_str) {
        let moved = |(weight, part): (&str, &f64)| tidy(weight.parse().unwrap_or(1.0) * (4.0 * part).exp()).to_string();
        all.insert(
            "weights".into(),
            weights.split('+').zip(direction.iter().cycle()).map(moved).collect::<Vec<_>>().join("+").into(),
        );
    }
    all
}
