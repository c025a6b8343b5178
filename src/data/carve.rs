//! A validation part for a split that has only a training and a test part.
//!
//! It is held out of the training rows in the way that the test seems to have been, so that both reward the same models.

use super::{
    parts::{Part, Parts},
    protocol::{Protocol, for_each_user, generator, hold_out},
    rows::{Rows, counts},
    training::Task,
};
use rand::seq::SliceRandom;

/// More would slow every epoch, and take rows from training, for little gain in precision.
const MOST_USERS: usize = 10_000;

impl Parts {
    /// The same parts, with some training rows moved to validation, and in words which. `None` if there are too few.
    pub(super) fn carved(&self, task: Task, seed: u64) -> Option<(Self, &'static str)> {
        let rows = &self.train;
        let by_protocol = |protocol: Protocol| {
            let parts = protocol.divide(rows, seed).ok()?;
            // The protocol's own validation rows go back to training.
            let rest =
                parts.valid.shown.iter().fold(parts.train.chain(&parts.valid.hidden), |all, rows| all.chain(rows));
            Some((rest, parts.test))
        };
        let latest = |rows: &Rows| rows.times()?.iter().copied().max();
        let earliest = self.test.hidden.times().and_then(|times| times.iter().copied().min());
        let is_later = latest(rows).zip(earliest).is_some_and(|(latest, earliest)| latest <= earliest);
        let ((train, valid), method) = if self.test.shown.is_some() && task == Task::Ranking {
            (by_protocol(Protocol::Users { one_in: 10 })?, "a tenth of the users")
        } else if is_later && let Some(divided) = by_protocol(Protocol::Time) {
            (divided, "the latest tenth")
        } else if self.tests_each_users_latest() {
            (self.within_users(seed, true), "some users' latest rows")
        } else if task == Task::Ranking {
            (self.within_users(seed, false), "some users' rows at random")
        } else {
            let (train, hidden) = hold_out(rows, 0.1, seed);
            ((train, hidden.into()), "a random tenth")
        };
        let is_usable = !train.is_empty() && !valid.hidden.is_empty();
        let valid = Part { seen: self.valid.seen.clone(), ..valid };
        is_usable.then(|| (Self { train, valid, test: self.test.clone() }, method))
    }

    /// Whether no test row is earlier than a training row of its user.
    fn tests_each_users_latest(&self) -> bool {
        let Some((times, test_times)) = self.train.times().zip(self.test.hidden.times()) else { return false };
        let mut latest = vec![i64::MIN; counts(self.train.users(), 0).len()];
        for (&user, &time) in self.train.users().iter().zip(times) {
            latest[user as usize] = time.max(latest[user as usize]);
        }
        let is_latest = |(&user, time): (&u32, &i64)| latest.get(user as usize).is_none_or(|latest| latest <= time);
        self.test.hidden.users().iter().zip(test_times).all(is_latest)
    }

    /// Half of the users hide a fifth of their rows, or one row if the test has one for each user.
    fn within_users(&self, seed: u64, in_order: bool) -> (Rows, Part) {
        let rows = &self.train;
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
