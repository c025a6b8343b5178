//! A data set divided for one task, and indexed as a model sees it.

use super::{
    catalogue::Catalogue,
    dataset::Dataset,
    goal::Goal,
    held_out::{HeldOut, LeftOut, Lists, Offer},
    ids::Ids,
    numbering::Numbering,
    parts::{Part, Parts},
    protocol::Protocol,
    rows::{Rows, counts},
    training::{Ahead, Task, Training},
};
use crate::compute::sparse::Sparse;
use anyhow::{Context, Result, bail, ensure};

/// Training, validation and test data. The users and items of the training rows are
/// numbered first, so an index past the training set's is an id that the model never saw.
pub struct Split {
    pub(crate) data: Dataset,
    pub(crate) goal: Goal,
    pub(crate) training: Training,
    pub(crate) valid: HeldOut,
    pub(crate) test: HeldOut,
    /// Of the validation part and of the test part.
    pub(crate) left_out: [LeftOut; 2],
    pub(crate) notes: Vec<String>,
    /// If validation was carved from the training part: the split as it was given, on which the test is made.
    pub(crate) uncarved: Option<Box<Split>>,
    /// Of how the rows are divided and scored.
    division: String,
    users: Numbering,
    items: Numbering,
}

impl Dataset {
    /// The rows that `goal` uses, divided as a split folder says, or else by `protocol`.
    /// By default that is at random for ratings and by whole users for ranking, or by time if repeats count.
    pub fn divide(&self, goal: Goal, protocol: Option<Protocol>, seed: u64) -> Result<Parts> {
        if let Some(preset) = &self.preset {
            let is_as_made = match protocol {
                Some(Protocol::Time) => preset.ahead() == Ahead::Period,
                Some(Protocol::Last) => preset.ahead() == Ahead::NextEvent,
                Some(Protocol::Items) => preset.test.has_only_new_items(&counts(preset.train.items(), 0)),
                other => other.is_none(),
            };
            ensure!(is_as_made, "{} is a split folder, which is used as it is: leave out --split", self.name);
            let parts = preset.for_goal(goal);
            let last = if preset.test.wanted(goal.repeats).is_empty() { &parts.valid } else { &parts.test };
            ensure!(
                !last.wanted(goal.repeats).is_empty(),
                "{} has nothing to measure: no usable rows are held out",
                self.name
            );
            return Ok(parts);
        }
        // Only a split in time can hold out a repeat.
        let protocol = protocol.or((goal.repeats && self.events.is_some()).then_some(Protocol::Time));
        let rows = goal.select(&self.rows);
        let divided = match (protocol, goal.task, &self.events) {
            (Some(Protocol::Users { .. }), Task::Rating, _) => {
                bail!("holding out whole users is a split for ranking: use --task ranking")
            }
            (Some(Protocol::Items), Task::Ranking, _) if self.items.details.is_empty() => {
                bail!("held-out items are known only by their titles, descriptions, genres or vectors: add --items")
            }
            (Some(protocol), _, Some(events)) if protocol.is_ordered() => return protocol.divide_events(events, goal),
            (Some(protocol), ..) => protocol.divide(&rows, seed),
            (None, Task::Rating, _) => Protocol::Random.divide(&rows, seed),
            (None, Task::Ranking, _) => {
                Protocol::Users { one_in: 10 }.divide(&rows, seed).or_else(|_| Protocol::Random.divide(&rows, seed))
            }
        };
        let mut parts = match goal.min_rating.filter(|_| 2 * rows.len() < self.rows.len()) {
            Some(least) => {
                divided.with_context(|| format!("only {} rating(s) reach {least}: lower --min-rating", rows.len()))?
            }
            None => divided?,
        };
        parts.valid.seen = goal.reject(&self.rows).chain(&self.unrated);
        Ok(parts)
    }
}

impl Split {
    /// [`Dataset::divide`], indexed. A cut, or a split folder with no validation part, has one carved from its training part.
    pub fn of(data: &Dataset, goal: Goal, protocol: Option<Protocol>, seed: u64) -> Result<Self> {
        let parts = data.divide(goal, protocol, seed)?;
        let given = Self::new(data, goal, &parts)?;
        let lacks_validation = (data.preset.is_some() || matches!(protocol, Some(Protocol::Cut(_))))
            && parts.valid.wanted(goal.repeats).is_empty();
        let carve = || {
            let (parts, method) = parts.carved(goal, given.training.ahead, seed)?;
            let carved = Self::new(data, goal, &parts).ok().filter(|carved| !carved.valid.is_empty())?;
            Some((carved, method))
        };
        let Some((carved, method)) = lacks_validation.then(carve).flatten() else { return Ok(given) };
        let validation = format!("carved from training ({method}), {}", carved.describe(0));
        let mut notes = given.summarise(&validation);
        notes.push("each model is fitted again on the whole training part before the test".into());
        Ok(Self { notes, uncarved: Some(Box::new(given)), ..carved })
    }

    /// Indexes `parts`, which are rows of `data` that `goal` selected. They must not overlap.
    pub fn new(data: &Dataset, goal: Goal, parts: &Parts) -> Result<Self> {
        ensure!(!parts.train.is_empty(), "too little data: no rows are left for training");
        parts.check_apart()?;
        let users = Numbering::by_first_appearance(parts.train.users(), data.users.len());
        let items = Numbering::by_id(parts.train.items(), &data.items.ids);
        let parts = parts.map(|rows| rows.renumber(&users.new_of_old, &items.new_of_old));
        let genres = data.items.genre_matrix();
        let genres =
            Sparse::from_rows(genres.columns(), items.old_of_new.iter().map(|&old| genres.entries(old as usize)));
        let mut training = Training::new(parts.train.clone(), genres);
        training.ahead = parts.ahead();
        training.repeats = goal.repeats;
        training.details = data.items.details_of(&items.old_of_new).into();
        let support = counts(training.rows.items(), 0);
        let last = if parts.test.hidden.is_empty() { &parts.valid } else { &parts.test };
        training.new_items =
            goal.task == Task::Ranking && !training.details.is_empty() && last.has_only_new_items(&support);

        let shape = [data.users.len(), data.items.ids.len()];
        let held_out = |part: &Part, evidence: Vec<&Rows>, seen: &[&Rows]| match goal.task {
            Task::Ranking if !part.wanted(goal.repeats).is_empty() => {
                let new_items = training.new_items && part.has_only_new_items(&support);
                let offer = if new_items { Offer::New } else { Offer::known(goal.repeats) };
                let (lists, left_out) = Lists::new(part, &evidence, seen, shape, &support, offer);
                (HeldOut::Lists(lists.into()), left_out)
            }
            _ => {
                let ratings = HeldOut::Ratings { rows: part.hidden.clone(), scale: training.scale.clone(), clip: true };
                (ratings, LeftOut { repeats: part.repeats, ..LeftOut::default() })
            }
        };
        let (valid, valid_left_out) = held_out(&parts.valid, parts.before_validation(), &[&parts.valid.seen]);
        let (test, test_left_out) = held_out(&parts.test, parts.before_test(), &[&parts.valid.seen, &parts.test.seen]);
        for (name, part, held_out, left_out) in
            [("test", &parts.test, &test, test_left_out), ("validation", &parts.valid, &valid, valid_left_out)]
        {
            let is_needed = !part.wanted(goal.repeats).is_empty() && test.is_empty();
            ensure!(
                !is_needed || !held_out.is_empty(),
                "the {name} part has nothing left to measure{}",
                left_out.describe()
            );
        }

        let columns = parts.files().into_iter().flat_map(|(_, rows)| [rows.users(), rows.items()]);
        let checksum = columns.fold(0, |sum, column| crc32c::crc32c_append(sum, bytemuck::cast_slice(column)));
        let division = format!("{checksum:08x}{}", if goal.repeats { "-repeats" } else { "" });
        let left_out = [valid_left_out, test_left_out];
        let data = data.clone();
        let notes = Vec::new();
        let split = Self { data, goal, training, valid, test, left_out, notes, uncarved: None, division, users, items };
        Ok(Self { notes: split.summarise(&split.describe(0)), ..split })
    }

    /// The size of the validation part (0) or the test part (1).
    fn describe(&self, part: usize) -> String {
        let size = [&self.valid, &self.test][part].describe([self.training.users, self.training.items]);
        size + &self.left_out[part].describe()
    }

    fn summarise(&self, validation: &str) -> Vec<String> {
        let threshold = |least| format!("ratings of {least} or more count as clicks (--min-rating changes that)");
        let Training { rows, users, items, .. } = &self.training;
        let rows = rows.len();
        let test = self.describe(1);
        let sizes =
            format!("training: {rows} rows, {users} users, {items} items; validation: {validation}; test: {test}");
        self.goal.min_rating.map(threshold).into_iter().chain([sizes]).chain(self.caveat().map(Into::into)).collect()
    }

    /// What the figures measure, where someone may take them for more.
    fn caveat(&self) -> Option<&'static str> {
        let ignores_time =
            self.goal.task == Task::Ranking && self.training.ahead == Ahead::Any && self.data.preset.is_none();
        match () {
            () if self.training.new_items => None,
            () if ignores_time && self.goal.repeats => Some(
                "this split holds out no repeats, so a person's own items are offered and can only miss: \
                 a time column and --split time or last measure them",
            ),
            () if ignores_time && self.data.events.is_some() => Some(
                "this split ignores time, so its figures measure filling gaps in the past; \
                 --split time measures what people do next, which is often much harder",
            ),
            () => None,
        }
    }

    /// The split on which a run's last model is fitted and tested.
    pub(crate) fn last(&self) -> &Self {
        self.uncarved.as_deref().unwrap_or(self)
    }

    /// The part whose figures are reported: the test part, if there is one.
    pub(crate) fn headline(&self) -> &HeldOut {
        if self.test.is_empty() { &self.valid } else { &self.last().test }
    }

    /// The data set's own indices of each case of [`Split::headline`]: a user, and for a rating its item.
    pub(crate) fn cases(&self) -> Vec<(u32, Option<u32>)> {
        let Self { users, items, .. } = self.last();
        let user = |&user: &u32| users.old_of_new[user as usize];
        match self.headline() {
            HeldOut::Lists(lists) => lists.users.iter().map(|index| (user(index), None)).collect(),
            HeldOut::Ratings { rows, .. } => {
                let items = rows.items().iter().map(|&item| Some(items.old_of_new[item as usize]));
                rows.users().iter().map(user).zip(items).collect()
            }
        }
    }

    /// Every row as training data.
    pub(crate) fn whole(data: &Dataset, goal: Goal) -> Result<Self> {
        Self::new(data, goal, &Parts { train: goal.select(&data.rows), ..Parts::default() })
    }

    /// Scores predictions as they are, even outside the scale, as the notebooks do.
    pub fn unclipped(mut self) -> Self {
        self.division.push_str("-unclipped");
        for part in [&mut self.valid, &mut self.test] {
            if let HeldOut::Ratings { clip, .. } = part {
                *clip = false;
            }
        }
        self
    }

    /// Changes with the data and its split.
    pub(crate) fn fingerprint(&self) -> String {
        format!("{}-{}", self.data.fingerprint(), self.division)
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
