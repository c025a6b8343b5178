//! What a model is told of the person whom it scores.

use crate::data::{events::Events, training::Training};

/// Whom to score: a user of the training set, a history, or both.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    /// An index at or past the number of training users counts as none.
    pub user: Option<u32>,
    /// What the person rated or clicked, once each and all below [`Model::items`](super::Model::items).
    pub items: &'a [u32],
    /// One for each item; a click is 1.
    pub ratings: &'a [f32],
    /// The same items in the order in which the person had them.
    pub events: Events<'a>,
    /// Whether those items may be offered again.
    pub repeats: bool,
}

impl<'a> Query<'a> {
    /// Someone who had these items in this order, and wants others.
    pub fn new(user: Option<u32>, items: &'a [u32], ratings: &'a [f32]) -> Self {
        Self { user, items, ratings, events: Events::of(items), repeats: false }
    }

    /// A training user, with all of their rows.
    pub fn of_user(data: &'a Training, user: usize) -> Self {
        let rows = data.by_user();
        let plain = Self::new(Some(user as u32), rows.indices(user), rows.values(user));
        let says_more = data.rows.times().is_some() || data.rows.amounts().is_some();
        if says_more { Self { events: data.timelines().of(user), ..plain } } else { plain }
    }

    /// The same query with only some of its items.
    pub(crate) fn keeping(self, keep: impl Fn(u32) -> bool) -> Narrowed<'a> {
        fn kept<T: Copy>(values: &[T], items: &[u32], keep: impl Fn(u32) -> bool) -> Vec<T> {
            values.iter().zip(items).filter(|(_, item)| keep(**item)).map(|(&value, _)| value).collect()
        }
        let Events { items: in_order, days, weights } = self.events;
        let rest = || Rest {
            items: kept(self.items, self.items, &keep),
            ratings: kept(self.ratings, self.items, &keep),
            in_order: kept(in_order, in_order, &keep),
            days: kept(days, in_order, &keep),
            weights: kept(weights, in_order, &keep),
        };
        let is_whole = self.items.iter().all(|&item| keep(item));
        Narrowed { whole: self, rest: (!is_whole).then(rest) }
    }
}

/// A query that may have lost some items.
pub struct Narrowed<'a> {
    whole: Query<'a>,
    rest: Option<Rest>,
}

struct Rest {
    items: Vec<u32>,
    ratings: Vec<f32>,
    in_order: Vec<u32>,
    days: Vec<f64>,
    weights: Vec<f32>,
}

impl Narrowed<'_> {
    pub fn query(&self) -> Query<'_> {
        let Some(Rest { items, ratings, in_order, days, weights }) = &self.rest else { return self.whole };
        Query { items, ratings, events: Events { items: in_order, days, weights }, ..self.whole }
    }
}
