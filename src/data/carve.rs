//! A validation part for a split that has only a training and a test part.
//!
//! It is held out of the training rows in the way that the test seems to have been, so that both reward the same models.

use super::{
    goal::Goal,
    parts::{Part, Parts},
    protocol::{Protocol, cut_latest, for_each_user, generator, hold_out},
    rows::{Rows, counts},
    training::{Ahead, Task},
};
use rand::seq::SliceRandom;

/// More would slow every epoch, and take rows from training, for little gain in precision.
const MOST_USERS: usize = 10_000;

impl Parts {
    /// The same parts, with some training rows moved to validation, and in words which. `None` if there are too few.
    pub(super) fn carved(&self, goal: Goal, ahead: Ahead, seed: u64) -> Option<(Self, &'static str)> {
        let rows = &self.train;
        let ((train, valid), method) = if self.test.shown.is_some() && goal.task == Task::Ranking {
            let parts = Protocol::Users { one_in: 10 }.divide(rows, seed).ok()?;
            // The protocol's own validation rows go back to training.
            let rest =
                parts.valid.shown.iter().fold(parts.train.chain(&parts.valid.hidden), |all, rows| all.chain(rows));
            ((rest, parts.test), "a tenth of the users")
        } else if goal.task == Task::Ranking && self.test.has_only_new_items(&counts(rows.items(), 0)) {
            let parts = Protocol::Items.divide(rows, seed).ok()?;
            ((parts.train.chain(&parts.valid.hidden), parts.test), "a tenth of the items")
        } else if ahead == Ahead::Period
            && let Some(divided) = latest_tenth(&rows.events())
        {
            (merged_apart(divided, goal), "the latest tenth")
        } else if ahead != Ahead::Any {
            (merged_apart(self.within_users(&rows.events(), seed, true), goal), "some users' latest rows")
        } else if goal.task == Task::Ranking {
            (self.within_users(rows, seed, false), "some users' rows at random")
        } else {
            let (train, hidden) = hold_out(rows, 0.1, seed);
            ((train, hidden.into()), "a random tenth")
        };
        let is_usable = !train.is_empty() && !valid.wanted(goal.repeats).is_empty();
        let valid = Part { seen: self.valid.seen.clone(), ..valid };
        is_usable.then(|| (Self { train, valid, test: self.test.clone() }, method))
    }

    /// Half of the users hide a fifth of their rows, or one row if the test has one for each user.
    fn within_users(&self, rows: &Rows, seed: u64, in_order: bool) -> (Rows, Part) {
        let random = &mut generator(seed);
        let sizes = counts(rows.users(), 0);
        let mut eligible = Vec::from_iter((0..sizes.len()).filter(|&user| sizes[user] > 1));
        eligible.shuffle(random);
        let mut is_chosen = vec![false; sizes.len()];
        eligible.iter().take(eligible.len().div_ceil(2).min(MOST_USERS)).for_each(|&user| is_chosen[user] = true);
        let leaves_one_out = counts(self.test.hidden.users(), 0).iter().all(|&rows| rows <= 1);
        let mut is_hidden = vec![false; rows.len()];
        for_each_user(rows, |user, mine| {
            if is_chosen[user] {
                match rows.times().filter(|_| in_order) {
                    Some(times) => mine.sort_by_key(|&row| times[row as usize]),
                    None => mine.shuffle(random),
                }
                let hidden = if leaves_one_out { 1 } else { (mine.len() / 5).max(1) };
                mine.iter().rev().take(hidden).for_each(|&row| is_hidden[row as usize] = true);
            }
        });
        (rows.filter(|row| !is_hidden[row]), rows.filter(|row| is_hidden[row]).into())
    }
}

fn latest_tenth(log: &Rows) -> Option<(Rows, Part)> {
    let times = log.times()?;
    let start = cut_latest(&mut times.to_vec(), times.len().div_ceil(10)).ok()?;
    Some((log.filter(|row| times[row] < start), log.filter(|row| times[row] >= start).into()))
}

/// Merges the repeats on each side of a cut in time.
fn merged_apart((train, valid): (Rows, Part), goal: Goal) -> (Rows, Part) {
    let parts = Parts { train, valid, test: Part::default() }.map(|log| goal.merge(log)).without_repeats(|_, _| true);
    (parts.train, parts.valid)
}
