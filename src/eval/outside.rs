//! Scoring lists that another tool made, as our own are scored.

use super::{
    decider, lists,
    metrics::{Metric, Metrics},
};
use crate::{
    compute::{memory, sparse::group_positions},
    data::{
        held_out::{HeldOut, LeftOut, Lists},
        ids::Ids,
        split::Split,
        training::Task,
    },
    io::rankings::{self, Order},
};
use anyhow::{Context, Result, bail, ensure};
use std::path::Path;

/// A place in a list that holds nothing that could be a hit.
const MISS: u32 = u32::MAX;

/// How a model, or a file of lists, did on held-out data.
#[derive(Clone, Debug)]
pub struct Assessment {
    /// The figures.
    pub metrics: Metrics,
    /// In words: what was shown, what was to be found, and what was left out.
    pub protocol: String,
    /// What could not be scored.
    pub left_out: LeftOut,
}

/// Another tool's lists: a file of `user,rank,item` rows.
pub struct Rankings {
    name: String,
    user_ids: Ids,
    item_ids: Ids,
    users: Vec<u32>,
    items: Vec<u32>,
    keys: Vec<f64>,
    order: Order,
}

impl Rankings {
    /// Reads a table in any form.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut user_ids = Ids::default();
        let mut item_ids = Ids::default();
        let mut users: Vec<u32> = Vec::new();
        let mut items = Vec::new();
        let mut keys = Vec::new();
        let order = rankings::read(path, |user, item, key| {
            let same = users.last().copied().filter(|&last| user_ids.name(last) == user);
            users.push(same.unwrap_or_else(|| user_ids.intern(user)));
            items.push(item_ids.intern(item));
            keys.push(key);
        })?;
        ensure!(!users.is_empty(), "{} is empty below its header", path.display());
        Ok(Self { name: path.display().to_string(), user_ids, item_ids, users, items, keys, order })
    }

    /// Each user's list, to at most `length` places. A rank that is skipped is a miss.
    /// `numbers` has the index by which each of the file's items is listed.
    fn lists(&self, length: usize, numbers: &[u32]) -> Result<Vec<Vec<u32>>> {
        let has_ranks = matches!(self.order, Order::Rank | Order::UnnamedRank);
        let first_rank = if self.keys.contains(&0.0) { 0.0 } else { 1.0 };
        let (mut rows, starts) = group_positions(&self.users, self.user_ids.len());
        let mut last_holder = vec![usize::MAX; self.item_ids.len()];
        let mut list_of = |user: usize| {
            let name = self.user_ids.name(user as u32);
            let rows = &mut rows[starts[user]..starts[user + 1]];
            let sign = if has_ranks { 1.0 } else { -1.0 };
            rows.sort_by(|&a, &b| (sign * self.keys[a as usize]).total_cmp(&(sign * self.keys[b as usize])));
            let mut list = Vec::new();
            let mut next = 0;
            for &row in &*rows {
                let item = self.items[row as usize];
                let key = self.keys[row as usize];
                let place = if has_ranks { (key - first_rank) as usize } else { next };
                let holder = std::mem::replace(&mut last_holder[item as usize], user);
                ensure!(holder != user, "user {name} has the item {} twice", self.item_ids.name(item));
                ensure!(place >= next, "user {name} has two items at rank {key}");
                ensure!(
                    place == next || self.order != Order::UnnamedRank,
                    "column 2 does not count up from 0 or 1 for user {name}: name the columns in a header, as in user,rank,item"
                );
                next = place.saturating_add(1);
                if place < length {
                    list.resize(place, MISS);
                    list.push(numbers[item as usize]);
                }
            }
            Ok(list)
        };
        (0..self.user_ids.len()).map(&mut list_of).collect()
    }
}

impl Split {
    /// Scores lists on the test part. The usual metrics follow those that are asked for.
    ///
    /// A user with no list scores 0. An item that the user already has, or that the data lacks, is a miss.
    pub fn assess_lists(&self, entries: &Rankings, metrics: &[Metric]) -> Result<Assessment> {
        let split = self.last();
        let HeldOut::Lists(wanted) = self.headline() else { bail!("lists are scored on a split for ranking") };
        Metric::ensure_suit(metrics, Task::Ranking)?;
        let items = split.training.items;
        let deepest = metrics.iter().filter_map(|metric| metric.cutoff()).fold(lists::USUAL_LENGTH, usize::max);
        // Items that the split lacks are numbered after its own.
        let mut item_ids = split.items().ids;
        let numbers = Vec::from_iter(entries.item_ids.names().map(|name| item_ids.intern(name)));
        let length = deepest.min(item_ids.len());
        memory::require(
            (entries.user_ids.len() * length) as f64,
            &format!("a top {length} for everyone"),
            "lower the cut-off",
        )?;
        let mut all = entries.lists(length, &numbers).with_context(|| entries.name.clone())?;
        let user_ids = split.users();
        let places = wanted.users.iter().map(|&user| entries.user_ids.index(user_ids.name(user)));
        let take = |place: Option<u32>| place.map_or_else(Vec::new, |place| std::mem::take(&mut all[place as usize]));
        let ranked = Vec::from_iter(places.map(take));
        let known_items = self.data.items.ids.len();
        let is_known = |item: &u32| (*item as usize) < known_items;
        ensure!(
            ranked.iter().flatten().any(is_known),
            "{} has no row with both a held-out user and an item of {}: its first is user {} and item {}",
            entries.name,
            self.data.name,
            entries.user_ids.name(entries.users[0]),
            entries.item_ids.name(entries.items[0])
        );

        let longest = ranked.iter().map(Vec::len).max().unwrap_or(0);
        let metrics = with_usual(metrics, longest);
        let is_cut_short = metrics.iter().any(|metric| metric.cutoff() > Some(longest));
        let counts = [
            (ranked.iter().filter(|list| list.is_empty()).count(), "user(s) have no list, and score 0"),
            (all.iter().filter(|list| !list.is_empty()).count(), "list(s) are for users with nothing to find"),
            (
                ranked.iter().flatten().filter(|item| **item != MISS && !is_known(item)).count(),
                "listed item(s) are unknown, and are misses",
            ),
            (count_seen(&ranked, wanted, known_items), "listed item(s) are their user's already, and are misses"),
            (if is_cut_short { longest } else { 0 }, "places are the longest list's, and later ones are misses"),
        ];
        let remarks = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("; {count} {what}"));
        let is_test = !self.test.is_empty();
        let left_out = split.left_out[usize::from(is_test)];
        let protocol = format!(
            "protocol: the {} part of {}; lists are scored as they are; {} users{}{}",
            if is_test { "test" } else { "validation" },
            self.data.name,
            ranked.len(),
            left_out.describe(),
            String::from_iter(remarks)
        );
        let (metrics, _) = lists::measure(&ranked, wanted, items, &metrics, decider(&metrics, Task::Ranking));
        Ok(Assessment { metrics, protocol, left_out })
    }
}

/// The chosen metrics, and the usual ones that lists of this length can fill.
fn with_usual(chosen: &[Metric], length: usize) -> Vec<Metric> {
    let is_short = chosen.is_empty() && length < lists::USUAL_LENGTH;
    let first = if is_short { &[Metric::Ndcg(length), Metric::Recall(length)] } else { chosen };
    first.iter().copied().chain(lists::USUAL.into_iter().filter(|metric| metric.cutoff() <= Some(length))).collect()
}

fn count_seen(ranked: &[Vec<u32>], wanted: &Lists, items: usize) -> usize {
    let mut last_holder = vec![u32::MAX; items];
    let histories = &wanted.histories;
    let of_user = |(list, &user): (&Vec<u32>, &u32)| {
        histories.barred(user as usize, wanted.repeats).for_each(|&item| last_holder[item as usize] = user);
        list.iter().filter(|&&item| last_holder.get(item as usize) == Some(&user)).count()
    };
    ranked.iter().zip(&wanted.users).map(of_user).sum()
}
