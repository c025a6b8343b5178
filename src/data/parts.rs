//! Rows divided into training, validation and test parts.

use super::{
    goal::Goal,
    repeats,
    rows::{Rows, index_bound},
    training::{Ahead, Task},
};
use crate::io::layout::SPLIT_STEMS;
use anyhow::{Result, ensure};

/// Rows divided for training and evaluation.
#[derive(Clone, Default)]
pub struct Parts {
    /// What a model learns from.
    pub train: Rows,
    /// What chooses epochs and settings.
    pub valid: Part,
    /// What is read once, at the end.
    pub test: Part,
}

/// Held-out rows.
#[derive(Clone, Default)]
pub struct Part {
    /// What a model must predict or find.
    pub hidden: Rows,
    /// What it is shown of users whom it never saw. Other users show their rows in the earlier parts.
    pub shown: Option<Rows>,
    /// Low ratings and unrated titles that are known by now, beyond an earlier part's. They are never offered.
    pub seen: Rows,
    /// How many rows were left out because their user already had their item.
    pub repeats: usize,
    /// Those rows. They are still part of a later history, and with [`Goal::with_repeats`] they are to be found.
    pub again: Rows,
}

impl Part {
    /// The rows that are to be found or predicted.
    pub(crate) fn wanted(&self, repeats: bool) -> Rows {
        if repeats { self.hidden.chain(&self.again) } else { self.hidden.clone() }
    }

    /// Whether it hides several items, none of which has any `support` in training.
    pub(crate) fn has_only_new_items(&self, support: &[u32]) -> bool {
        let items = self.hidden.items();
        let is_new = |&item: &u32| support.get(item as usize).is_none_or(|&rows| rows == 0);
        items.iter().all(is_new) && items.iter().any(|&item| item != items[0])
    }
}

impl From<Rows> for Part {
    fn from(hidden: Rows) -> Self {
        Self { hidden, ..Self::default() }
    }
}

impl Parts {
    pub(crate) fn map(&self, change: impl Fn(&Rows) -> Rows) -> Self {
        let part = |part: &Part| Part {
            hidden: change(&part.hidden),
            shown: part.shown.as_ref().map(&change),
            seen: change(&part.seen),
            repeats: part.repeats,
            again: change(&part.again),
        };
        Self { train: change(&self.train), valid: part(&self.valid), test: part(&self.test) }
    }

    /// The parts as a split folder for this goal has them. Repeats stay in the test part only where they count, and
    /// in the validation part of any ranking, since the test's histories hold them.
    pub fn to_write(&self, goal: Goal) -> Self {
        let part = |part: &Part, repeats| Part { hidden: part.wanted(repeats), again: Rows::default(), ..part.clone() };
        let valid = part(&self.valid, goal.task == Task::Ranking);
        let parts = Self { train: self.train.clone(), valid, test: part(&self.test, goal.repeats) };
        // In a folder, a repeat at the same moment could not be told from an overlap.
        parts.without_repeats(|earlier, later| earlier >= later)
    }

    /// Each part with the stem of its name in a split folder.
    pub(crate) fn files(&self) -> Vec<(&'static str, &Rows)> {
        let Self { train, valid, test } = self;
        let [seen, test_seen] = [&valid.seen, &test.seen].map(|rows| Some(rows).filter(|rows| !rows.is_empty()));
        let all = [
            Some(train),
            Some(&valid.hidden),
            Some(&test.hidden),
            valid.shown.as_ref(),
            test.shown.as_ref(),
            seen,
            test_seen,
        ];
        SPLIT_STEMS.into_iter().zip(all).filter_map(|(stem, rows)| Some((stem, rows?))).collect()
    }

    /// Takes the rows of each of [`SPLIT_STEMS`].
    pub(super) fn from_files(mut files: impl Iterator<Item = Option<Rows>>) -> Self {
        let [train, valid, test, valid_shown, test_shown, seen, test_seen] =
            std::array::from_fn(|_| files.next().flatten());
        let part = |hidden: Option<Rows>, shown, seen: Option<Rows>| Part {
            shown,
            seen: seen.unwrap_or_default(),
            ..hidden.unwrap_or_default().into()
        };
        Self {
            train: train.unwrap_or_default(),
            valid: part(valid, valid_shown, seen),
            test: part(test, test_shown, test_seen),
        }
    }

    /// Keeps the rows that the goal uses. The others have still been seen, from the next part on.
    pub(crate) fn for_goal(&self, goal: Goal) -> Self {
        let rejected = |rows: &Rows| goal.reject(rows);
        let at_the_start = [Some(&self.train), self.valid.shown.as_ref(), self.test.shown.as_ref()];
        let mut parts = self.map(|rows| goal.select(rows));
        parts.valid.seen =
            at_the_start.into_iter().flatten().fold(self.valid.seen.clone(), |all, rows| all.chain(&rejected(rows)));
        parts.test.seen = self.test.seen.chain(&rejected(&self.valid.hidden));
        parts
    }

    /// What people have already done when the validation part is scored.
    pub(crate) fn before_validation(&self) -> Vec<&Rows> {
        [&self.train].into_iter().chain(&self.valid.shown).collect()
    }

    /// The same for the test part. The hidden rows of users who were held out for validation stay hidden.
    pub(crate) fn before_test(&self) -> Vec<&Rows> {
        let Part { hidden, shown, again, .. } = &self.valid;
        let since = shown.as_ref().map_or(vec![hidden, again], |shown| vec![shown]);
        [&self.train].into_iter().chain(since).chain(&self.test.shown).collect()
    }

    /// How the last held-out part follows the training rows in time.
    pub(super) fn ahead(&self) -> Ahead {
        let part = if self.test.hidden.is_empty() && self.test.again.is_empty() { &self.valid } else { &self.test };
        let held_out = part.wanted(true);
        let both = self.train.times().zip(held_out.times()).filter(|_| part.shown.is_none() && !held_out.is_empty());
        let Some((times, later_times)) = both else { return Ahead::Any };
        let mut latest = vec![i64::MIN; index_bound(self.train.users())];
        for (&user, &time) in self.train.users().iter().zip(times) {
            latest[user as usize] = time.max(latest[user as usize]);
        }
        let is_latest = |(&user, time): (&u32, &i64)| latest.get(user as usize).is_none_or(|latest| latest <= time);
        if !held_out.users().iter().zip(later_times).all(is_latest) || times.iter().min() == later_times.iter().max() {
            return Ahead::Any;
        }
        if latest.iter().max() <= later_times.iter().min() { Ahead::Period } else { Ahead::NextEvent }
    }

    /// Leaves out held-out rows whose user and item an earlier part has, if `is_repeat` says so of their two times.
    pub(super) fn without_repeats(&self, is_repeat: impl Fn(i64, i64) -> bool) -> Self {
        let without = |part: Part, earlier: &Rows| {
            let Some((times, earlier_times)) = part.hidden.times().zip(earlier.times()) else { return part };
            let positions = repeats::positions_in(&part.hidden, earlier);
            let repeats =
                |row: usize| positions[row].is_some_and(|at| is_repeat(earlier_times[at as usize], times[row]));
            let again = part.again.chain(&part.hidden.filter(repeats));
            Part { hidden: part.hidden.filter(|row| !repeats(row)), repeats: again.len(), again, ..part }
        };
        Self {
            train: self.train.clone(),
            valid: self.before_validation().into_iter().fold(self.valid.clone(), without),
            test: self.before_test().into_iter().fold(self.test.clone(), without),
        }
    }

    /// Fails if a model would be scored on rows that it has been given.
    pub(crate) fn check_apart(&self) -> Result<()> {
        let shared = |part: &Part, earlier: Vec<&Rows>| {
            let found: Vec<_> = earlier.iter().map(|earlier| repeats::positions_in(&part.hidden, earlier)).collect();
            (0..part.hidden.len()).filter(|&row| found.iter().any(|positions| positions[row].is_some())).count()
        };
        let (valid, test) =
            rayon::join(|| shared(&self.valid, self.before_validation()), || shared(&self.test, self.before_test()));
        ensure!(
            valid + test == 0,
            "the parts overlap: {} row(s) have the user and item of a row in an earlier part ({valid} in validation, \
             {test} in test). Remove them, or add a time column if they are later repeats",
            valid + test
        );
        Ok(())
    }
}
