//! What a model may learn from.

use super::{
    catalogue::Details,
    events::Timelines,
    rows::{Rows, index_bound},
    scale::Scale,
};
use crate::compute::{bulk::Spread, cached::Cached, sparse::Sparse};
use serde::{Deserialize, Serialize};
use std::sync::{Arc, OnceLock};

/// What a model is asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    /// Predict the rating that a user would give.
    Rating,
    /// Find the items that a user will like.
    Ranking,
}

impl std::fmt::Display for Task {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(if *self == Task::Rating { "rating" } else { "ranking" })
    }
}

/// How the rows that are to be found follow the training rows in time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ahead {
    /// They are from any time, or there are no times.
    #[default]
    Any,
    /// They are each person's next.
    NextEvent,
    /// They are later than every training row.
    Period,
}

/// All that a model's default settings may depend on.
#[derive(Clone, Copy, Default)]
pub struct Size {
    /// How many have a training row.
    pub users: usize,
    /// The same for items.
    pub items: usize,
    /// Ratings or clicks.
    pub rows: usize,
    /// Of the ratings, with any heavy tails pulled in.
    pub mean: f64,
    /// Their standard deviation.
    pub deviation: f64,
    /// From the first row to the last; 0 without times.
    pub days: f64,
    /// Whether the rows have counts or kinds of event.
    pub has_weights: bool,
    /// What the split asks for.
    pub ahead: Ahead,
    /// Whether a person's own items may be offered, and count as hits.
    pub repeats: bool,
    /// Whether the split asks for items that have no training row.
    pub new_items: bool,
}

impl Size {
    /// The mean number of rows of a user.
    pub fn clicks_per_user(&self) -> f64 {
        self.rows as f64 / self.users.max(1) as f64
    }

    /// The mean number of rows of an item.
    pub fn clicks_per_item(&self) -> f64 {
        self.rows as f64 / self.items.max(1) as f64
    }

    /// The geometric mean of those two: how much there is to learn from about any pair.
    pub fn typical_clicks(&self) -> f64 {
        (self.clicks_per_user() * self.clicks_per_item()).sqrt()
    }
}

/// Training rows, with users and items numbered from 0.
pub struct Training {
    /// A click is a rating of 1.
    pub rows: Rows,
    /// One more than the highest user index.
    pub users: usize,
    /// One more than the highest item index.
    pub items: usize,
    /// Of these ratings.
    pub scale: Scale,
    /// A row for every item of the catalogue, the unrated ones last.
    pub genres: Sparse,
    /// What is known of each of those items, or nothing if there is no titles file.
    pub details: Arc<[Details]>,
    pub(crate) new_items: bool,
    pub(crate) ahead: Ahead,
    pub(crate) repeats: bool,
    timelines: Cached<Timelines>,
    by_user: OnceLock<Sparse>,
    by_item: OnceLock<Sparse>,
}

impl Training {
    pub(crate) fn new(rows: Rows, genres: Sparse) -> Self {
        let users = index_bound(rows.users());
        let items = index_bound(rows.items());
        let scale = Scale::of(rows.ratings());
        Self {
            rows,
            users,
            items,
            scale,
            genres,
            details: Arc::default(),
            new_items: false,
            ahead: Ahead::Any,
            repeats: false,
            timelines: Cached::default(),
            by_user: OnceLock::new(),
            by_item: OnceLock::new(),
        }
    }

    /// The other users' rows. Items keep their indices, so some may now have no rows.
    pub(crate) fn without_users(&self, users: &[u32]) -> Self {
        let mut is_kept = vec![true; self.users];
        users.iter().for_each(|&user| is_kept[user as usize] = false);
        let kept_before =
            |count: &mut u32, &is_kept: &bool| Some(std::mem::replace(count, *count + u32::from(is_kept)));
        let new_users: Vec<u32> = is_kept.iter().scan(0, kept_before).collect();
        let user_of = self.rows.users();
        let rows = self
            .rows
            .filter(|row| is_kept[user_of[row] as usize])
            .renumber(&new_users, &Vec::from_iter(0..self.items as u32));
        Self { items: self.items, details: self.details.clone(), ..Self::new(rows, self.genres.clone()) }
    }

    /// Some of the rows. Users and items keep their indices, so some may now have none.
    pub(crate) fn with_rows(&self, keep: impl FnMut(usize) -> bool) -> Self {
        self.with_other_rows(self.rows.filter(keep))
    }

    /// Other rows of the same users and items.
    pub(crate) fn with_other_rows(&self, rows: Rows) -> Self {
        let details = self.details.clone();
        Self { users: self.users, items: self.items, details, ..Self::new(rows, self.genres.clone()) }
    }

    /// What defaults may depend on.
    pub fn size(&self) -> Size {
        let whole = Spread { mean: self.scale.mean, deviation: self.scale.deviation };
        let Spread { mean, deviation } = whole.of_bulk(self.rows.ratings());
        Size {
            users: self.users,
            items: self.items,
            rows: self.rows.len(),
            mean,
            deviation,
            days: self.period().map_or(0.0, |[first, last]| last - first),
            has_weights: self.rows.amounts().is_some(),
            ahead: self.ahead,
            repeats: self.repeats,
            new_items: self.new_items,
        }
    }

    /// The days of the first event and the last, if there are times.
    pub fn period(&self) -> Option<[f64; 2]> {
        let log = self.rows.events();
        let times = log.times()?;
        Some([times.iter().min()?, times.iter().max()?].map(|&tick| log.units().clock.day(tick)))
    }

    /// Each user's events in order.
    pub fn timelines(&self) -> &Timelines {
        self.timelines.get_or_make(|| Timelines::new(&self.rows, self.users))
    }

    /// The ratings with a row for each user.
    pub fn by_user(&self) -> &Sparse {
        self.by_user.get_or_init(|| self.rows.by_user([self.users, self.items]))
    }

    /// The ratings with a row for each item.
    pub fn by_item(&self) -> &Sparse {
        self.by_item.get_or_init(|| self.by_user().transpose())
    }
}
