//! The sparse form, after Steck 2019 ("Markov Random Fields for Collaborative Filtering").
//!
//! Items are grouped with those that they go with. A group is regressed exactly on its block: itself, and the
//! items most tied to it. An item outside the block then gets a share of what the block left unexplained.

use super::{Problem, groups};
use crate::{
    compute::{inverse::last_columns, pool::Pool, tally::Tally},
    eval::rank::{self, List},
    models::parts::{
        prelude::*,
        shared_users::{SharedUsers, Similarity, powers_of_lengths},
    },
};

/// A block is this many times as large as its group.
const SURROUNDING: usize = 4;
/// The neighbours of each item by which groups are found.
const TIES: usize = 16;
/// Beyond about this many clicks, an item has weights only from its block.
const FEW_CLICKS: f32 = 25.0;
/// A group's surroundings may have this many clicks for each of its own, or else this many for each place in a block.
const CLICKS_FOR_ONE: usize = 16;
const CLICKS_FOR_A_PLACE: usize = 64;
const NOWHERE: u32 = u32::MAX;

/// `B`, without its small weights. It finds the `ties` between items, unless an earlier solution has.
pub fn solve(problem: &Problem, ties: &mut Option<Sparse>, deadline: Deadline) -> Result<Sparse> {
    let shared = &problem.shared;
    let items = shared.items();
    let mut by_clicks = Vec::from_iter(0..items as u32);
    by_clicks.sort_by_key(|&item| std::cmp::Reverse(shared.by_item.span(item as usize).len()));
    let group_size = problem.settings.block.div_ceil(SURROUNDING);
    let ties = match ties {
        Some(ties) => ties,
        None => ties.insert(shared.nearest(Similarity::cosine(5.0), TIES, deadline)?),
    };
    let groups = groups::grow(ties, &by_clicks, group_size);
    let solver = Solver::new(problem);
    let rooms = Pool::default();
    let stride = items.div_ceil(problem.most_offered);
    let solve = |(number, group): (usize, &Vec<u32>)| {
        deadline.check()?;
        if number % stride != 0 {
            return Ok(Sparse::from_rows(items, group.iter().map(|_| [])));
        }
        rooms.lend(|| Room::new(shared), |room| solver.solve(group, room))
    };
    let solved: Vec<Sparse> = groups.par_iter().enumerate().with_max_len(1).map(solve).collect::<Result<_>>()?;
    let mut places = vec![(0, 0); items];
    for (number, group) in groups.iter().enumerate() {
        group.iter().enumerate().for_each(|(row, &item)| places[item as usize] = (number, row));
    }
    Ok(Sparse::from_columns(items, places.iter().map(|&(number, row)| (&solved[number], row))))
}

/// One thread's scratch.
struct Room {
    tally: Tally,
    /// `NOWHERE` for every user, between blocks.
    user_places: Vec<u32>,
    matrix: Vec<f32>,
}

impl Room {
    fn new(shared: &SharedUsers) -> Self {
        let user_places = vec![NOWHERE; shared.by_user.rows()];
        Self { tally: Tally::new(shared.items()), user_places, matrix: Vec::new() }
    }
}

/// Some items and everyone who clicked one of them. Both are known by their places in these lists.
struct Block {
    items: Vec<u32>,
    users: Vec<u32>,
    by_item: Sparse,
    by_user: Sparse,
}

impl Block {
    fn new(items: Vec<u32>, clicks_by_item: &Sparse, user_places: &mut [u32]) -> Self {
        let mut users = Vec::new();
        let mut by_item = Sparse::new(0);
        clicks_by_item.prefetch(&items);
        for &item in &items {
            by_item.push_row(clicks_by_item.entries(item as usize).map(|(user, click)| {
                let place = &mut user_places[user as usize];
                if *place == NOWHERE {
                    *place = users.len() as u32;
                    users.push(user);
                }
                (*place, click)
            }));
        }
        users.iter().for_each(|&user| user_places[user as usize] = NOWHERE);
        let by_item = by_item.with_columns(users.len());
        Self { by_user: by_item.transpose(), items, users, by_item }
    }
}

struct Solver<'a> {
    problem: &'a Problem<'a>,
    diagonal: Vec<f32>,
    /// The inverse root of each item's diagonal, which turns products into correlations.
    scales: Vec<f32>,
    /// The root of each item's clicks. Few weights are kept, so those from and to such items come first.
    importance: Vec<f32>,
    /// That over the diagonal, so that a share's size takes one read from memory.
    importance_of_shares: Vec<f32>,
    /// How many weights an item is given for each unit of importance.
    allowance: f64,
    /// For each user, the sum of their items' inverse diagonals.
    crowding: Vec<f32>,
}

impl<'a> Solver<'a> {
    fn new(problem: &'a Problem) -> Self {
        let SharedUsers { by_user, by_item, .. } = problem.shared;
        let diagonal = problem.diagonal();
        let importance = powers_of_lengths(by_item, 0.5);
        let allowance = problem.settings.max_weights as f64 / importance.iter().copied().map(f64::from).sum::<f64>();
        let crowding = |user| by_user.entries(user).map(|(item, value)| value * value / diagonal[item as usize]).sum();
        Self {
            problem,
            allowance,
            crowding: (0..by_user.rows()).map(crowding).collect(),
            scales: diagonal.iter().map(|own| own.sqrt().recip()).collect(),
            importance_of_shares: importance.iter().zip(&diagonal).map(|(importance, own)| importance / own).collect(),
            importance,
            diagonal,
        }
    }

    /// For each item of the group, a row of the weights that lead to it.
    fn solve(&self, group: &[u32], room: &mut Room) -> Result<Sparse> {
        let shared = &self.problem.shared;
        let items = [&self.surroundings(group, &mut room.tally), group].concat();
        let block = Block::new(items, shared.by_item, &mut room.user_places);
        let size = block.items.len();
        self.write_upper_triangle(&block, &mut room.matrix);
        let mut columns = last_columns(&mut room.matrix, size, group.len())?;
        let row = |(place, column): (usize, &mut [f32])| {
            let scale = -column[place].recip();
            column.iter_mut().for_each(|value| *value *= scale);
            column[place] = 0.0;
            self.add_unexplained(&block, place, column, &mut room.tally);
            self.largest_weights(&block, place, column, &mut room.tally)
        };
        Ok(Sparse::from_rows(shared.items(), (size - group.len()..).zip(columns.chunks_mut(size)).map(row)))
    }

    /// The other items with the greatest sum of correlations with the group's, to fill a block.
    fn surroundings(&self, group: &[u32], tally: &mut Tally) -> Vec<u32> {
        let scale = |item: u32| self.scales[item as usize];
        group.iter().for_each(|&item| self.problem.shared.add_row(item as usize, scale(item), tally));
        group.iter().for_each(|&item| tally.forget(item));
        let strongest = tally.drain(|items, ties| {
            ties.iter_mut().zip(items).for_each(|(tie, &item)| *tie *= scale(item));
            rank::top_positive(items, ties, self.problem.settings.block - group.len(), |_| true)
        });
        // The most popular items are tied to every group, and reading their clicks each time would not scale.
        let clicks = |item: &u32| self.problem.shared.by_item.span(*item as usize).len();
        let own_clicks: usize = group.iter().map(clicks).sum();
        let mut left = (CLICKS_FOR_ONE * own_clicks).max(CLICKS_FOR_A_PLACE * self.problem.settings.block);
        let mut others = Vec::from_iter(strongest.into_iter().map(|(item, _)| item));
        others.sort_by_key(clicks);
        others.retain(|item| left.checked_sub(clicks(item)).inspect(|&rest| left = rest).is_some());
        others
    }

    /// Of the block's part of the matrix to invert.
    fn write_upper_triangle(&self, block: &Block, matrix: &mut Vec<f32>) {
        let size = block.items.len();
        let user_weights = block.users.iter().map(|&user| self.problem.shared.user_weights[user as usize]).collect();
        let shared = SharedUsers {
            by_user: &block.by_user,
            by_item: &block.by_item,
            user_weights,
            is_binary: self.problem.shared.is_binary,
        };
        matrix.clear();
        matrix.resize(size * size, 0.0);
        for (place, row) in matrix.chunks_mut(size).enumerate() {
            shared.add_later(place, row);
            row[place] = self.diagonal[block.items[place] as usize];
        }
    }

    /// Shares out what `inside`, the weights within the block, leave of each click on the item at `place`.
    /// The shares go to the user's other items, and are still to be divided by those items' diagonals.
    fn add_unexplained(&self, block: &Block, place: usize, inside: &[f32], tally: &mut Tally) {
        let shared = &self.problem.shared;
        let users = block.by_item.indices(place);
        // These shares ignore the users who did not click the item, whose say grows with its clicks.
        let trust = 0.8 / (1.0 + (users.len() as f32 / FEW_CLICKS).powi(2));
        if trust < 0.02 {
            return;
        }
        for (at, value) in block.by_item.entries(place) {
            let user = block.users[at as usize] as usize;
            let explained: f32 =
                block.by_user.entries(at as usize).map(|(other, value)| value * inside[other as usize]).sum();
            // This is the ridge's solution where nobody else has the user's items.
            let share = trust * (value - explained) / (shared.user_weights[user].recip() + self.crowding[user]);
            shared.add_user(user, share, tally);
        }
        block.items.iter().for_each(|&item| tally.forget(item));
    }

    /// The weights that lead to the item at `place`, from `inside` its block and from the shares in `outside`.
    fn largest_weights(&self, block: &Block, place: usize, inside: &[f32], outside: &mut Tally) -> List {
        let target = block.items[place] as usize;
        let count = (self.allowance * f64::from(self.importance[target])).ceil() as usize;
        outside.drain(|others, shares| {
            let mut sizes = Vec::with_capacity(inside.len() + shares.len());
            sizes.extend(sizes_of(&block.items, inside, &self.importance));
            sizes.extend(sizes_of(others, shares, &self.importance_of_shares));
            let weight = |at: usize| match at.checked_sub(inside.len()) {
                None => (block.items[at], inside[at]),
                Some(at) => (others[at], shares[at] / self.diagonal[others[at] as usize]),
            };
            let largest = rank::top(&sizes, count, |at| sizes[at] > 0.0).into_iter().map(|(at, _)| weight(at as usize));
            largest.map(|(source, weight)| (source, weight * self.problem.discounts[target])).collect()
        })
    }
}

fn sizes_of(items: &[u32], weights: &[f32], importance: &[f32]) -> impl Iterator<Item = f32> {
    items.iter().zip(weights).map(|(&item, weight)| weight.abs() * importance[item as usize])
}
