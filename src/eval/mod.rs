//! Measuring a model on held-out data.

pub mod lists;
pub mod metrics;
pub mod outside;
pub mod rank;
mod rating_tensors;
mod ratings;

use crate::{
    compute::memory,
    data::{
        held_out::{HeldOut, Lists},
        training::Task,
    },
    eval::{
        metrics::{Metric, Metrics},
        rank::{Crowd, Lister, Person, Standing},
    },
    model::Model,
};
use anyhow::Result;
use rating_tensors::RatingTensors;

pub const NDCG: Metric = Metric::Ndcg(100);

/// The metric by which models of a task are ordered, unless another is chosen.
pub const fn main_metric(task: Task) -> Metric {
    if matches!(task, Task::Rating) { Metric::Rmse } else { NDCG }
}

/// The first of `chosen`, or else the task's own.
pub fn decider(chosen: &[Metric], task: Task) -> Metric {
    chosen.first().copied().unwrap_or(main_metric(task))
}

/// The metrics that a table for people shows: those chosen, or else the two that are most read.
pub fn shown_metrics(chosen: &[Metric], task: Task) -> &[Metric] {
    match (chosen, task) {
        ([], Task::Rating) => &[Metric::Mae, Metric::Rmse],
        ([], Task::Ranking) => &[NDCG, Metric::Recall(20)],
        _ => chosen,
    }
}

#[derive(Clone, Default)]
pub struct Evaluation {
    pub metrics: Metrics,
    /// Each row's or user's part in the deciding metric, for standard errors and paired tests.
    /// For RMSE, that is the squared error.
    pub cases: Vec<f32>,
    /// What measuring took.
    pub seconds: f64,
}

/// Measures the `chosen` metrics, and after them the usual ones.
pub fn evaluate(model: &dyn Model, held_out: &HeldOut, chosen: &[Metric]) -> Result<Evaluation> {
    measure(model, held_out, chosen, &mut None)
}

/// Measures one fit again and again. On a GPU the held-out part goes up once, and only figures and lists come down.
#[derive(Default)]
pub struct Examiner {
    crowd: Option<Crowd>,
    ratings: Option<RatingTensors>,
}

impl Examiner {
    /// As [`evaluate`], but ratings that are measured on a GPU give no cases. `held_out` must always be the same.
    pub fn evaluate(&mut self, model: &dyn Model, held_out: &HeldOut, chosen: &[Metric]) -> Result<Evaluation> {
        if let HeldOut::Ratings { rows, scale, clip } = held_out
            && model.device().is_cuda()
            && !rows.is_empty()
        {
            let tensors = self.ratings.get_or_insert_with(|| RatingTensors::new(rows, scale, model.device()));
            if let Some(sums) = tensors.sums(model, scale, *clip) {
                return Ok(Evaluation {
                    metrics: ratings::of_sums(&sums, rows.len(), chosen),
                    ..Evaluation::default()
                });
            }
        }
        measure(model, held_out, chosen, &mut self.crowd)
    }
}

fn measure(model: &dyn Model, held_out: &HeldOut, chosen: &[Metric], crowd: &mut Option<Crowd>) -> Result<Evaluation> {
    let began = std::time::Instant::now();
    let (metrics, cases) = match held_out {
        _ if held_out.is_empty() => Default::default(),
        HeldOut::Ratings { rows, scale, clip } => {
            ratings::measure(model, rows, scale, *clip, chosen, decider(chosen, Task::Rating))?
        }
        HeldOut::Lists(lists) => {
            let length = chosen.iter().filter_map(|metric| metric.cutoff()).fold(lists::USUAL_LENGTH, usize::max);
            let ranked = rank_for(model, lists, length.min(model.items().max(lists.support.len())), crowd)?;
            let metrics = [chosen, &lists::USUAL].concat();
            lists::measure(&ranked, lists, model.items(), &metrics, decider(chosen, Task::Ranking))
        }
    };
    Ok(Evaluation { metrics, cases, seconds: began.elapsed().as_secs_f64() })
}

fn rank_for(model: &dyn Model, lists: &Lists, length: usize, crowd: &mut Option<Crowd>) -> Result<Vec<Vec<u32>>> {
    let Lists { users, histories, support, .. } = lists;
    memory::require(5.0 * (users.len() * length) as f64, &format!("a top {length} for everyone"), "lower the cut-off")?;
    let people: Vec<_> =
        users.iter().map(|&user| Person::of(histories, user as usize, Some(user), lists.repeats)).collect();
    let lister = Lister { model, task: Task::Ranking, support, kept: None };
    let items = model.items().max(support.len());
    let standing = |item| if lists.ranks(item, items) { Standing::Eligible } else { Standing::Barred };
    let standing = Vec::from_iter((0..items).map(standing));
    let ranked = if lists.new_items.is_some() && model.items() < items {
        // The baseline knows nothing of new items, and offers them in a fixed order.
        people.iter().map(|person| lister.most_popular(person, &standing, length)).collect()
    } else {
        lister.lists_again(crowd, &people, &standing, length)?
    };
    Ok(ranked.into_iter().map(|list| list.into_iter().map(|(item, _)| item).collect()).collect())
}
