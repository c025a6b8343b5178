//! Ways to divide rows into training, validation and test parts.

use super::{
    dataset::{Part, Parts},
    rows::{Rows, counts, index_bound},
};
use crate::compute::{
    random::{Random, permutation, stream},
    sparse::group_positions,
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
    /// Each user's last row is the test, and the one before it validates.
    Last,
    /// The latest tenth is the test, and the tenth before it validates.
    Time,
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
fn generator(seed: u64) -> Random {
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
        let (count, random) = (rows.len(), &mut generator(seed));
        let users = counts(rows.users(), 0).iter().filter(|&&rows| rows > 0).count();
        ensure!(users > 1, "the data has only one user with usable rows: a recommender needs several");
        ensure!(count >= 5, "{count} rows are too little to split into training, validation and test parts");
        let mut roles = vec![Role::Train; count];
        let mut assign = |positions: &[u32], role: Role| positions.iter().for_each(|&row| roles[row as usize] = role);
        let times = || rows.times().context("this split needs a time column, and the data has none");
        match self {
            Self::Random | Self::Time => {
                let mut order = permutation(random, count);
                if self == Self::Time {
                    let times = times()?;
                    order.sort_by_key(|&row| std::cmp::Reverse(times[row as usize]));
                }
                order
                    .chunks(count.div_ceil(10))
                    .zip([Role::Test, Role::Valid])
                    .for_each(|(rows, role)| assign(rows, role));
            }
            Self::Fold { index, count: folds } => {
                ensure!(
                    (2..=count / 2).contains(&folds) && index < folds,
                    "{count} rows cannot be split into {folds} folds"
                );
                let mut order = permutation(random, count);
                let (start, end) = (count * index / folds, count * (index + 1) / folds);
                order.rotate_left(start);
                let (test, rest) = order.split_at(end - start);
                assign(test, Role::Test);
                assign(&rest[..rest.len().div_ceil(10)], Role::Valid);
            }
            Self::Last => {
                let times = times()?;
                for_each_user(rows, |_, mine| {
                    mine.sort_by_key(|&row| times[row as usize]);
                    if let [_, .., valid, test] = *mine {
                        assign(&[valid], Role::Valid);
                        assign(&[test], Role::Test);
                    }
                });
            }
            Self::Users { one_in } => {
                let held = choose_users(rows, (users / one_in.max(3)).clamp(1, 10_000), random)?;
                for_each_user(rows, |user, mine| {
                    if let Some([hidden, shown]) = held[user] {
                        let (to_find, to_show) = hide_a_fifth(mine, random);
                        assign(to_find, hidden);
                        assign(to_show, shown);
                    }
                });
            }
        }
        let with_role = |role| rows.filter(|row| roles[row] == role);
        let part = |hidden, shown| Part {
            hidden: with_role(hidden),
            shown: matches!(self, Self::Users { .. }).then(|| with_role(shown)),
        };
        let parts = Parts {
            train: with_role(Role::Train),
            valid: part(Role::Valid, Role::ValidShown),
            test: part(Role::Test, Role::TestShown),
        };
        ensure!(!parts.test.hidden.is_empty() && !parts.train.is_empty(), "there are too few rows per user to split");
        Ok(parts)
    }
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

fn for_each_user(rows: &Rows, mut visit: impl FnMut(usize, &mut [u32])) {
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
    let (random, mut is_hidden) = (&mut generator(seed), vec![false; rows.len()]);
    for_each_user(rows, |_, mine| hide_a_fifth(mine, random).0.iter().for_each(|&row| is_hidden[row as usize] = true));
    Part { hidden: rows.filter(|row| is_hidden[row]), shown: Some(rows.filter(|row| !is_hidden[row])) }
}
