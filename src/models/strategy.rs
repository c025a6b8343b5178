//! Which models `tune auto` tries, and what `tune` saves when nothing else can end in time.

use super::{Bayes, Bias, Content, Ease, Hybrid, Ials, ItemKnn, Latent, Mean, Mf, Popular, SasRec, Spectral, Stack};
use crate::{
    data::training::{Ahead, Size, Task},
    recipe::{Plan, Recipe},
};

/// Beyond this, `ease` is no longer exact.
const MOST_DENSE_ITEMS: usize = 8000;
/// Each of `spectral`'s lists reads every click, so beyond this one validation takes minutes.
const MOST_FILTERED_CLICKS: usize = 5_000_000;

pub enum Stage {
    /// The first of these models that can end.
    FirstOf(Vec<Plan>),
    /// A blend of the earlier stages' best.
    Blend {
        of: fn(Vec<Plan>) -> Plan,
        /// How many more times it fits each member.
        fits: f64,
        /// About how many times it has each member make as many lists as a validation takes.
        listings: f64,
    },
}

/// The stages in turn, each with the share of the budget that is spent when it ends.
pub fn stages(task: Task, size: &Size) -> Vec<(Stage, f64)> {
    let only = |plan: Plan| Stage::FirstOf(vec![plan]);
    let hybrid = Stage::Blend {
        of: |members| Hybrid::of(members.into_iter().map(|member| (member, 1.0))),
        fits: 0.0,
        listings: 1.0,
    };
    let stack = Stage::Blend { of: Stack::of, fits: Stack::defaults(size).folds as f64, listings: 3.0 };
    match task {
        Task::Rating => vec![
            (only(Mf::plan()), 0.15),
            (only(Bayes::plan()), 0.9),
            (only(Latent::plan()), 0.97),
            (only(Bias::plan()), 1.0),
        ],
        Task::Ranking if size.new_items => vec![(only(Content::plan()), 1.0)],
        // No sum of scores can weigh a trend or a habit, so the stack has the time of a hybrid too.
        Task::Ranking if size.ahead == Ahead::Period => vec![
            (only(Popular::plan()), 0.02),
            (Stage::FirstOf(vec![Ease::plan(), ItemKnn::plan()]), 0.12),
            (only(Ials::plan()), 0.3),
            (stack, 1.0),
        ],
        Task::Ranking if size.ahead == Ahead::NextEvent => {
            vec![(only(Ease::plan()), 0.08), (only(ItemKnn::plan()), 0.1), (only(SasRec::plan()), 0.3), (stack, 1.0)]
        }
        Task::Ranking if size.items > MOST_DENSE_ITEMS => {
            let members = [(only(ItemKnn::plan()), 0.03), (only(Ease::plan()), 0.1), (only(Ials::plan()), 0.16)];
            let spectral = (size.rows <= MOST_FILTERED_CLICKS).then(|| (only(Spectral::plan()), 0.26));
            members.into_iter().chain(spectral).chain([(hybrid, 0.3), (stack, 1.0)]).collect()
        }
        Task::Ranking => vec![
            (Stage::FirstOf(vec![Ease::plan(), ItemKnn::plan()]), 0.08),
            (only(Ials::plan()), 0.25),
            (hybrid, 0.28),
            (stack, 1.0),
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
