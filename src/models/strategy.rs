//! Which models `tune auto` tries, and what `tune` saves when nothing else can end in time.

use super::{Bayes, Bias, Ease, Hybrid, Ials, ItemKnn, Latent, Mean, Mf, Popular, Stack};
use crate::{
    data::training::Task,
    recipe::{Plan, Recipe},
};

pub enum Stage {
    /// The first of these models that can end.
    FirstOf(Vec<Plan>),
    /// A blend of the earlier stages' best.
    Blend(fn(Vec<Plan>) -> Plan),
}

/// The stages in turn, each with the share of the budget that is spent when it ends.
pub fn stages(task: Task) -> Vec<(Stage, f64)> {
    let only = |plan: Plan| Stage::FirstOf(vec![plan]);
    match task {
        Task::Rating => vec![
            (only(Mf::plan()), 0.15),
            (only(Bayes::plan()), 0.9),
            (only(Latent::plan()), 0.97),
            (only(Bias::plan()), 1.0),
        ],
        Task::Ranking => vec![
            (Stage::FirstOf(vec![Ease::plan(), ItemKnn::plan()]), 0.08),
            (only(Ials::plan()), 0.25),
            (Stage::Blend(|members| Hybrid::of(members.into_iter().map(|member| (member, 1.0)))), 0.28),
            (Stage::Blend(Stack::of), 1.0),
        ],
    }
}

/// From the best to the quickest. The last needs no time.
pub fn reserves(task: Task) -> Vec<Plan> {
    match task {
        Task::Rating => vec![Mean::plan()],
        Task::Ranking => vec![Ease::plan(), ItemKnn::plan(), Popular::plan()],
    }
}
