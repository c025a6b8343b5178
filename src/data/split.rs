//! A data set divided for one task, and indexed as a model sees it.

use super::{
    catalogue::Catalogue,
    dataset::{Dataset, Part, Parts},
    ids::Ids,
    numbering::Numbering,
    protocol::Protocol,
    rows::{Rows, index_bound},
    scale::Scale,
    training::{Task, Training},
};
use crate::compute::sparse::Sparse;
use anyhow::{Result, ensure};

/// A task, and for ranking the least rating that counts as a click.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Goal {
    pub(crate) task: Task,
    pub(crate) min_rating: Option<f32>,
}

impl Goal {
    /// Without `min_rating`, ratings above 70% of the scale's top are clicks.
    pub fn new(data: &Dataset, task: Task, min_rating: Option<f32>) -> Result<Self> {
        ensure!(
            data.has_ratings || task == Task::Ranking,
            "{} has no rating column, so a rating model has nothing to predict: use a ranking model such as `ease`",
            data.name
        );
        let min_rating =
            (task == Task::Ranking && data.has_ratings).then(|| min_rating.unwrap_or_else(|| data.scale().liked()));
        Ok(Self { task, min_rating })
    }

    /// The rows that the task uses: all ratings, or the clicks.
    pub fn select(self, rows: &Rows) -> Rows {
        let Some(least) = self.min_rating else { return rows.clone() };
        let ratings = rows.ratings();
        let clicks = rows.filter(|row| ratings[row] >= least);
        clicks.with_ratings(vec![1.0; clicks.len()])
    }

    /// The rows that [`Goal::select`] leaves out.
    pub(crate) fn reject(self, rows: &Rows) -> Rows {
        let ratings = rows.ratings();
        self.min_rating.map_or_else(Rows::default, |least| rows.filter(|row| ratings[row] < least))
    }
}

/// Users' clicks to show and to find. Row `n` of both matrices belongs to `users[n]`.
pub struct Lists {
    pub users: Vec<u32>,
    pub shown: Sparse,
    pub hidden: Sparse,
}

impl Lists {
    /// Only the first `items` items are candidates, and users with none of them to find are left out.
    pub fn new<'a>(part: &Part, items: usize, known: impl FnOnce() -> &'a Sparse) -> Self {
        let by_user = |rows: &Rows| rows.by_user([index_bound(rows.users()), index_bound(rows.items())]);
        let (all_hidden, all_shown) = (by_user(&part.hidden), part.shown.as_ref().map(by_user));
        let all_shown = all_shown.as_ref().unwrap_or_else(|| known());
        let candidates = |matrix: &Sparse, user: usize| -> Vec<(u32, f32)> {
            (user < matrix.rows())
                .then(|| matrix.entries(user))
                .into_iter()
                .flatten()
                .filter(|entry| (entry.0 as usize) < items)
                .collect()
        };
        let mut lists = Self { users: Vec::new(), shown: Sparse::new(items), hidden: Sparse::new(items) };
        for user in 0..all_hidden.rows() {
            let hidden = candidates(&all_hidden, user);
            if !hidden.is_empty() {
                lists.users.push(user as u32);
                lists.hidden.push_row(hidden);
                lists.shown.push_row(candidates(all_shown, user));
            }
        }
        lists
    }
}

/// Held-out data in the form that its metrics need.
pub enum HeldOut {
    Ratings { rows: Rows, scale: Scale, clip: bool },
    Lists(Lists),
}

impl HeldOut {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Ratings { rows, .. } => rows.is_empty(),
            Self::Lists(lists) => lists.users.is_empty(),
        }
    }
}

/// Training, validation and test data. The users and items of the training rows are
/// numbered first, so an index past the training set's is an id that the model never saw.
pub struct Split {
    pub(crate) data: Dataset,
    pub(crate) goal: Goal,
    pub(crate) training: Training,
    pub(crate) valid: HeldOut,
    pub(crate) test: HeldOut,
    pub(crate) notes: Vec<String>,
    pub(crate) fingerprint: String,
    users: Numbering,
    items: Numbering,
}

impl Dataset {
    /// The rows that `goal` uses, divided as a split folder says, or else by `protocol`.
    /// By default that is at random for ratings and by whole users for ranking.
    pub fn divide(&self, goal: Goal, protocol: Option<Protocol>, seed: u64) -> Result<Parts> {
        if let Some(preset) = &self.preset {
            ensure!(protocol.is_none(), "{} is a split folder, which is used as it is: leave out --split", self.name);
            return Ok(preset.map(|rows| goal.select(rows)));
        }
        let rows = goal.select(&self.rows);
        ensure!(
            !rows.is_empty(),
            "no rating reaches {}, so there are no clicks: lower --min-rating",
            goal.min_rating.unwrap_or(0.0)
        );
        match (protocol, goal.task) {
            (Some(Protocol::Users { .. }), Task::Rating) => {
                anyhow::bail!("holding out whole users is a split for ranking: use --task ranking")
            }
            (Some(protocol), _) => protocol.divide(&rows, seed),
            (None, Task::Rating) => Protocol::Random.divide(&rows, seed),
            (None, Task::Ranking) => {
                Protocol::Users { one_in: 10 }.divide(&rows, seed).or_else(|_| Protocol::Random.divide(&rows, seed))
            }
        }
    }
}

impl Split {
    /// Indexes `parts`, which are rows of `data` that `goal` selected.
    pub fn new(data: &Dataset, goal: Goal, parts: &Parts) -> Result<Self> {
        ensure!(!parts.train.is_empty(), "too little data: no rows are left for training");
        let users = Numbering::by_first_appearance(parts.train.users(), data.users.len());
        let items = Numbering::by_id(parts.train.items(), &data.items.ids);
        let parts = parts.map(|rows| rows.renumber(&users.new_of_old, &items.new_of_old));
        let genres = data.items.genre_matrix();
        let genres =
            Sparse::from_rows(genres.columns(), items.old_of_new.iter().map(|&old| genres.entries(old as usize)));
        let training = Training::new(parts.train.clone(), genres);
        let held_out = |part: &Part| match goal.task {
            Task::Rating => HeldOut::Ratings { rows: part.hidden.clone(), scale: training.scale.clone(), clip: true },
            Task::Ranking => HeldOut::Lists(Lists::new(part, training.items, || training.by_user())),
        };
        let (valid, test) = (held_out(&parts.valid), held_out(&parts.test));
        let notes = goal
            .min_rating
            .map(|least| format!("ratings of {least} or more count as clicks (--min-rating changes that)"));
        let notes = notes.into_iter().chain([describe(&training, &valid, &test)]).collect();
        let columns = parts.files().into_iter().flat_map(|(_, rows)| [rows.users(), rows.items()]);
        let fingerprint = columns.fold(0, |sum, column| crc32c::crc32c_append(sum, bytemuck::cast_slice(column)));
        let fingerprint = format!("{}-{fingerprint:08x}", data.fingerprint());
        Ok(Self { data: data.clone(), goal, training, valid, test, notes, fingerprint, users, items })
    }

    /// Every row as training data.
    pub(crate) fn whole(data: &Dataset, goal: Goal) -> Result<Self> {
        Self::new(data, goal, &Parts { train: goal.select(&data.rows), ..Parts::default() })
    }

    /// Scores predictions as they are, even outside the scale, as the notebooks do.
    pub fn unclipped(mut self) -> Self {
        self.fingerprint.push_str("-unclipped");
        for part in [&mut self.valid, &mut self.test] {
            if let HeldOut::Ratings { clip, .. } = part {
                *clip = false;
            }
        }
        self
    }

    /// The click threshold, and the size of each part, a line each.
    pub fn summary(&self) -> &[String] {
        &self.notes
    }

    /// The users' ids in index order.
    pub fn users(&self) -> Ids {
        self.data.users.select(&self.users.old_of_new)
    }

    /// The items in index order.
    pub fn items(&self) -> Catalogue {
        self.data.items.select(&self.items.old_of_new)
    }

    /// Rows of the data set in this split's numbering.
    pub(crate) fn renumber(&self, rows: &Rows) -> Rows {
        rows.renumber(&self.users.new_of_old, &self.items.new_of_old)
    }
}

fn describe(training: &Training, valid: &HeldOut, test: &HeldOut) -> String {
    let size = |part: &HeldOut| match part {
        HeldOut::Lists(lists) => format!("{} users", lists.users.len()),
        HeldOut::Ratings { rows, .. } => {
            let is_new =
                |&(&user, &item): &(&u32, &u32)| user as usize >= training.users || item as usize >= training.items;
            let unseen = rows.users().iter().zip(rows.items()).filter(is_new).count();
            format!("{} rows ({unseen} with an unseen user or item)", rows.len())
        }
    };
    let Training { users, items, .. } = training;
    format!(
        "training: {} rows, {users} users, {items} items; validation: {}; test: {}",
        training.rows.len(),
        size(valid),
        size(test)
    )
}
