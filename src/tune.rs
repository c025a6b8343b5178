//! Searching settings on the validation part, within a time budget.
//!
//! The search starts at the defaults and takes random steps in the settings' logarithms. A step that helps
//! is taken again, and after one that does not, the opposite step is tried.

use crate::{
    Lab, ModelKind, Run, Settings, Split, Task,
    compute::random::{Random, gaussian, stream},
    evaluate::main_metric,
    interrupt,
    lab::Fitted,
    report::{self, trials},
    settings::{answers_to, tidy, typed, unknown},
    train::Memo,
};
use anyhow::{Result, anyhow, ensure};
use serde_json::Value;
use std::{
    collections::{BTreeSet, HashSet},
    time::{Duration, Instant},
};

/// For `auto`: the models in turn, each with the share of the budget that is spent when it ends.
const RATING_PLAN: &[(&str, f64)] = &[("mf", 0.15), ("bayes", 0.9), ("latent", 0.97), ("bias", 1.0)];
const RANKING_PLAN: &[(&str, f64)] = &[("ease", 0.08), ("ials", 0.25), ("hybrid", 0.28), ("stack", 1.0)];
/// More trials than this on one model would only fit the validation part's noise.
const MOST_TRIALS: usize = 150;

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

struct Search<'a> {
    lab: &'a Lab<'a>,
    split: &'a Split,
    metric: &'static str,
    began: Instant,
    deadline: Instant,
    memo: Memo,
    random: Random,
    trials: Vec<Trial>,
    best: Option<(Fitted, Settings)>,
}

impl Lab<'_> {
    /// Searches a model's settings, or with `None` the models too. Settings in `fixed` are left alone.
    pub fn tune(
        &self,
        kind: Option<&'static ModelKind>,
        fixed: &Settings,
        split: &Split,
        budget: Duration,
    ) -> Result<Tuning> {
        ensure!(!split.valid.is_empty(), "tuning needs validation data, and this split has none");
        let (task, began) = (split.goal.task, Instant::now());
        let only = kind.map(|kind| [(kind.name, 1.0)]);
        let plan = only.as_ref().map_or(if task == Task::Rating { RATING_PLAN } else { RANKING_PLAN }, |only| only);
        let plan =
            plan.iter().map(|&(name, share)| Ok((ModelKind::named(name)?, share))).collect::<Result<Vec<_>>>()?;
        let known: BTreeSet<String> = plan.iter().flat_map(|(kind, _)| kind.defaults()).map(|(key, _)| key).collect();
        for key in fixed.keys().filter(|_| kind.is_none()) {
            ensure!(known.iter().any(|known| answers_to(known, key)), unknown(key, "auto", &known));
        }
        let metric = kind.map_or(main_metric(task), |kind| kind.metric);
        let (deadline, random) = (began + budget, stream(self.seed, 1));
        let mut search = Search {
            lab: self,
            split,
            metric,
            began,
            deadline,
            memo: Memo::new(),
            random,
            trials: Vec::new(),
            best: None,
        };
        // Each model's best settings, as a later blend names them.
        let mut members = Settings::from_iter([("models".into(), "ease+ials".into())]);
        let mut failure = anyhow!("no trial ended within the budget");
        for (model, share) in plan {
            if search.best.is_some() && (Instant::now() > deadline || interrupt::requested()) {
                break;
            }
            let mut start = fixed.clone();
            if kind.is_none() {
                start = model.own_share_of(&members.clone().into_iter().chain(start).collect());
            }
            match search.climb(model, start, fixed, began + budget.mul_f64(share)) {
                Ok(best) if model.defaults().contains_key("models") => drop(best),
                Ok(best) => {
                    members.extend(best.into_iter().map(|(key, value)| (format!("{}.{key}", model.name), value)))
                }
                Err(error) if kind.is_none() => {
                    self.observer.note(&format!("{} is left out: {error:#}", model.name));
                    failure = error;
                }
                Err(error) => return Err(error),
            }
        }
        let (fitted, overrides) = search.best.ok_or(failure)?;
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
    /// Returns the model's best overrides.
    fn climb(
        &mut self,
        kind: &'static ModelKind,
        mut overrides: Settings,
        fixed: &Settings,
        until: Instant,
    ) -> Result<Settings> {
        let mut settings = self.lab.resolve(kind, &overrides, self.split)?;
        let mut began = Instant::now();
        let mut merit = self.trial(kind, &overrides, &settings)?;
        let mut tried = HashSet::from([kind.memo_key(&settings)]);
        let (mut cost, mut reach, mut step, mut may_reverse) = (began.elapsed(), 0.15, None, false);
        for _ in 1..MOST_TRIALS {
            if Instant::now() + cost > until || interrupt::requested() {
                break;
            }
            let direction: Vec<f64> = step.take().unwrap_or_else(|| {
                may_reverse = true;
                (0..8).map(|_| reach * f64::from(gaussian(&mut self.random))).collect()
            });
            let moved = neighbour(kind, &settings, &direction).into_iter().filter(|(key, _)| !fixed.contains_key(key));
            let candidate: Settings = overrides.clone().into_iter().chain(moved).collect();
            let resolved = self.lab.resolve(kind, &candidate, self.split)?;
            if !tried.insert(kind.memo_key(&resolved)) {
                continue;
            }
            began = Instant::now();
            // A trial that diverges or does not fit is merely a bad one.
            let found = self.trial(kind, &candidate, &resolved).unwrap_or(f64::NEG_INFINITY);
            let loser = if found > merit {
                (merit, overrides, cost, step, may_reverse) =
                    (found, candidate, began.elapsed(), Some(direction), false);
                std::mem::replace(&mut settings, resolved)
            } else {
                step = std::mem::take(&mut may_reverse).then(|| direction.iter().map(|part| -part).collect());
                reach = (0.95 * reach).max(0.05);
                resolved
            };
            self.memo.remove(&kind.memo_key(&loser));
        }
        Ok(overrides)
    }

    fn trial(&mut self, kind: &'static ModelKind, overrides: &Settings, settings: &Settings) -> Result<f64> {
        let fitted = self.lab.attempt(kind, settings.clone(), self.split, &mut self.memo, Some(self.deadline))?;
        ensure!(!fitted.log.cut_short || self.best.is_none(), "the time budget ran out");
        let (merit, value) =
            (fitted.valid.metrics.merit(self.metric), fitted.valid.metrics.get(self.metric).unwrap_or(f64::NAN));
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
        Ok(merit)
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
