//! Ways to divide rows into training, validation and test parts.

use super::{
    goal::Goal,
    parts::{Part, Parts},
    rows::{Rows, counts, index_bound},
};
use crate::{
    compute::{
        random::{Random, permutation, stream},
        sparse::group_positions,
    },
    io::clock::{Clock, Moment},
};
use anyhow::{Context, Result, ensure};
use rand::seq::SliceRandom;

/// How rows are held out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    /// A random tenth each for validation and test.
    Random,
    /// Fold `index` of `count` is the test part, and a tenth of the rest validates.
    Fold {
        /// From 0.
        index: usize,
        /// At least 2.
        count: usize,
    },
    /// Whole users are held out: one in `one_in` each for validation and test, and at most 10,000.
    /// Four fifths of their rows are shown, and the rest must be found.
    Users {
        /// 10 holds out a tenth.
        one_in: usize,
    },
    /// Whole items are held out: a tenth each for validation and test. Lists then hold only that part's items.
    Items,
    /// Each user's last row is the test, and the one before it validates.
    Last,
    /// The latest tenth is the test, and the tenth before it validates.
    Time,
    /// All from this moment on is the test. [`Split::of`](crate::Split::of) carves validation from the rest.
    Cut(Moment),
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Train,
    Valid,
    Test,
    ValidShown,
    TestShown,
}

/// A stream that no model uses.
pub(super) fn generator(seed: u64) -> Random {
    stream(seed, u64::MAX)
}

/// Splits rows at random into the rest and a held-out `share`, rounded up. Both keep their order.
pub fn hold_out(rows: &Rows, share: f64, seed: u64) -> (Rows, Rows) {
    let held = (share * rows.len() as f64).ceil() as u32;
    let rank = permutation(&mut generator(seed), rows.len());
    (rows.filter(|row| rank[row] >= held), rows.filter(|row| rank[row] < held))
}

impl Protocol {
    /// Divides the rows. The same seed gives the same parts.
    pub fn divide(self, rows: &Rows, seed: u64) -> Result<Parts> {
        check_size(rows)?;
        let roles = match self {
            _ if self.is_ordered() => self.roles_in_order(rows, |_| true)?,
            _ => self.roles_at_random(rows, &mut generator(seed))?,
        };
        checked(self.gather(rows, &roles), false)
    }

    /// Whether the parts follow one another in time.
    pub(super) fn is_ordered(self) -> bool {
        matches!(self, Self::Time | Self::Cut(_) | Self::Last)
    }

    /// Cuts a log in time, and only then merges repeats, so that the future never erases the past.
    pub(super) fn divide_events(self, events: &Rows, goal: Goal) -> Result<Parts> {
        let values = events.ratings();
        check_size(&events.with_values(|value| goal.takes(value)))?;
        let roles = self.roles_in_order(events, |row| goal.takes(values[row]))?;
        let parts = self.gather(events, &roles).map(|log| goal.merge(log));
        checked(parts.for_goal(goal).without_repeats(|_, _| true), goal.repeats)
    }

    fn gather(self, rows: &Rows, roles: &[Role]) -> Parts {
        let with_role = |role| rows.filter(|row| roles[row] == role);
        let part = |hidden, shown| Part {
            shown: matches!(self, Self::Users { .. }).then(|| with_role(shown)),
            ..with_role(hidden).into()
        };
        Parts {
            train: with_role(Role::Train),
            valid: part(Role::Valid, Role::ValidShown),
            test: part(Role::Test, Role::TestShown),
        }
    }

    /// The cuts follow the rows that count, and the others fall on whichever side their time does.
    fn roles_in_order(self, rows: &Rows, counts: impl Fn(usize) -> bool) -> Result<Vec<Role>> {
        let times =
            rows.times().context("this split needs times, and no column has them: name it with --time-column")?;
        let mut roles = vec![Role::Train; rows.len()];
        if self == Self::Last {
            for_each_user(rows, |_, mine| {
                mine.sort_by_key(|&row| times[row as usize]);
                if let [_, .., valid, test] =
                    Vec::from_iter((0..mine.len()).filter(|&at| counts(mine[at] as usize)))[..]
                {
                    assign(&mut roles, &mine[valid..test], Role::Valid);
                    assign(&mut roles, &mine[test..], Role::Test);
                }
            });
            return Ok(roles);
        }
        let mut earlier = Vec::from_iter((0..rows.len()).filter(|&row| counts(row)).map(|row| times[row]));
        let tenth = earlier.len().div_ceil(10);
        let [test_start, valid_start] = match self {
            Self::Cut(moment) => [first_from(times, moment, rows.units().clock).context("bad --cut")?; 2],
            _ => [cut_latest(&mut earlier, tenth)?, cut_latest(&mut earlier, tenth)?],
        };
        for (role, &time) in roles.iter_mut().zip(times).filter(|(_, time)| **time >= valid_start) {
            *role = if time >= test_start { Role::Test } else { Role::Valid };
        }
        Ok(roles)
    }

    fn roles_at_random(self, rows: &Rows, random: &mut Random) -> Result<Vec<Role>> {
        let count = rows.len();
        let mut roles = vec![Role::Train; count];
        match self {
            Self::Fold { index, count: folds } => {
                ensure!(
                    (2..=count / 2).contains(&folds) && index < folds,
                    "{count} rows cannot be split into {folds} folds"
                );
                let mut order = permutation(random, count);
                let [start, end] = [index, index + 1].map(|fold| count * fold / folds);
                order.rotate_left(start);
                let (test, rest) = order.split_at(end - start);
                assign(&mut roles, test, Role::Test);
                assign(&mut roles, &rest[..rest.len().div_ceil(10)], Role::Valid);
            }
            Self::Users { one_in } => {
                let held = choose_users(rows, (active_users(rows) / one_in.max(3)).clamp(1, 10_000), random)?;
                for_each_user(rows, |user, mine| {
                    if let Some([hidden, shown]) = held[user] {
                        let (to_find, to_show) = hide_a_fifth(mine, random);
                        assign(&mut roles, to_find, hidden);
                        assign(&mut roles, to_show, shown);
                    }
                });
            }
            Self::Items => {
                let held = choose_items(rows, random)?;
                roles = rows.items().iter().map(|&item| held[item as usize]).collect();
            }
            _ => {
                let order = permutation(random, count);
                for (tenth, role) in order.chunks(count.div_ceil(10)).zip([Role::Test, Role::Valid]) {
                    assign(&mut roles, tenth, role);
                }
            }
        }
        Ok(roles)
    }
}

/// Removes about the latest `count` times, and returns the first of them. Rows of one moment, such as an order's
/// lines, stay together.
pub(super) fn cut_latest(times: &mut Vec<i64>, count: usize) -> Result<i64> {
    let at = times.len().saturating_sub(count);
    let start = *times.select_nth_unstable(at).1;
    times.retain(|&time| time < start);
    ensure!(!times.is_empty(), "the rows have too few distinct times to be split by time");
    Ok(start)
}

/// The first time from `moment` on, if there are earlier ones too.
fn first_from(times: &[i64], moment: Moment, clock: Clock) -> Result<i64> {
    /// Days have rounding errors, which this is above, and it is under a millisecond.
    const SLACK: f64 = 1e-9;
    clock.check(moment)?;
    let later = times.iter().copied().filter(|&time| clock.day(time) >= moment.day - SLACK);
    let start = later.min().context("no row is that late")?;
    ensure!(times.iter().any(|&time| time < start), "no row is earlier");
    Ok(start)
}

fn assign(roles: &mut [Role], rows: &[u32], role: Role) {
    rows.iter().for_each(|&row| roles[row as usize] = role);
}

fn active_users(rows: &Rows) -> usize {
    counts(rows.users(), 0).iter().filter(|&&rows| rows > 0).count()
}

fn check_size(rows: &Rows) -> Result<()> {
    ensure!(active_users(rows) > 1, "the data has only one user with usable rows: a recommender needs several");
    ensure!(rows.len() >= 5, "{} rows are too little to split into training, validation and test parts", rows.len());
    Ok(())
}

fn checked(parts: Parts, repeats: bool) -> Result<Parts> {
    let has_test = !parts.test.wanted(repeats).is_empty();
    ensure!(
        parts.test.repeats == 0 || has_test,
        "every test row repeats what its user already had: --repeats counts those"
    );
    ensure!(has_test && !parts.train.is_empty(), "there are too few rows per user to split");
    Ok(parts)
}

/// The roles of the hidden and shown rows of each user who is held out.
fn choose_users(rows: &Rows, wanted: usize, random: &mut Random) -> Result<Vec<Option<[Role; 2]>>> {
    let sizes = counts(rows.users(), 0);
    let with_at_least = |least| (0..sizes.len()).filter(|&user| sizes[user] >= least).collect::<Vec<_>>();
    // Users with five rows give a fair test; sparse data has to make do with two.
    let mut eligible =
        Some(with_at_least(5)).filter(|users| users.len() >= 4 * wanted).unwrap_or_else(|| with_at_least(2));
    let each = wanted.min(eligible.len() / 3);
    ensure!(each > 0, "too little to split: holding out users needs three who have two or more clicks");
    eligible.shuffle(random);
    let mut held = vec![None; sizes.len()];
    for (users, roles) in eligible.chunks(each).zip([[Role::Valid, Role::ValidShown], [Role::Test, Role::TestShown]]) {
        users.iter().for_each(|&user| held[user] = Some(roles));
    }
    Ok(held)
}

/// The role of each item's rows.
fn choose_items(rows: &Rows, random: &mut Random) -> Result<Vec<Role>> {
    let sizes = counts(rows.items(), 0);
    let mut items = Vec::from_iter((0..sizes.len() as u32).filter(|&item| sizes[item as usize] > 0));
    ensure!(items.len() >= 6, "too little to split: holding out items needs six that have rows");
    items.shuffle(random);
    let mut roles = vec![Role::Train; sizes.len()];
    // A list of one item would measure nothing.
    for (tenth, role) in items.chunks(items.len().div_ceil(10).max(2)).zip([Role::Test, Role::Valid]) {
        assign(&mut roles, tenth, role);
    }
    Ok(roles)
}

pub(crate) fn for_each_user(rows: &Rows, mut visit: impl FnMut(usize, &mut [u32])) {
    let (mut positions, starts) = group_positions(rows.users(), index_bound(rows.users()));
    starts.windows(2).enumerate().for_each(|(user, span)| visit(user, &mut positions[span[0]..span[1]]));
}

/// Shuffles one user's entries into those to find (a fifth, and one of two or more) and those to show.
pub(crate) fn hide_a_fifth<'a>(entries: &'a mut [u32], random: &mut Random) -> (&'a [u32], &'a [u32]) {
    entries.shuffle(random);
    entries.split_at((entries.len() / 5).max(usize::from(entries.len() > 1)))
}

/// Hides a fifth of each user's rows and shows the rest.
pub(crate) fn hide_within_users(rows: &Rows, seed: u64) -> Part {
    let random = &mut generator(seed);
    let mut is_hidden = vec![false; rows.len()];
    for_each_user(rows, |_, mine| hide_a_fifth(mine, random).0.iter().for_each(|&row| is_hidden[row as usize] = true));
    Part { shown: Some(rows.filter(|row| !is_hidden[row])), ..rows.filter(|row| is_hidden[row]).into() }
}
