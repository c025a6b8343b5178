//! The ordered form: a ridge from a history, in which earlier events weigh less, to the item that came next.
//!
//! ```text
//! H[event][item] = Σ 2^(-events in between / memory), over the item's earlier events
//! B[..][next]    = (Hᵀ W H + ridge)⁻¹ Hᵀ W (1 where the event is of `next`) / clicks(next)^discount
//! ```
//!
//! Each item is regressed exactly on those that most often came before it, and has no weight from the others.

use super::Ease;
use crate::{
    compute::{inverse::solve_upper, pool::Pool, sparse::group_positions, tally::Tally},
    eval::rank::{self, List},
    models::parts::{
        prelude::*,
        shared_users::{SharedUsers, powers_of_lengths},
    },
};

/// The most items on which one is regressed.
const MOST_SOURCES: usize = 300;
/// A history is read this many halvings back, and no more than so many events.
const HALVINGS: f64 = 5.0;
const LONGEST_WINDOW: usize = 30;
/// Items that one thread takes at a time.
const PIECE: usize = 32;
const NOWHERE: u32 = u32::MAX;

/// What is regressed: a row of `H`, the next item and a weight, for each event but a user's first.
struct Examples {
    histories: Sparse,
    next: Vec<u32>,
    weights: Vec<f32>,
}

impl Examples {
    fn new(settings: &Ease, data: &Training) -> Result<Self> {
        let window = ((HALVINGS * settings.memory).ceil() as usize).min(LONGEST_WINDOW);
        let fading = Vec::from_iter((0..window).map(|between| (-(between as f64) / settings.memory).exp2() as f32));
        let people = || (0..data.users).map(|user| data.timelines().of(user).items);
        let directions = if settings.backward > 0.0 { 2 } else { 1 };
        let entries: usize = people().map(|items| directions * items.len() * window.min(items.len() / 2)).sum();
        memory::require(6.0 * entries as f64, "ease with a memory", "lower memory, or set backward=0")?;
        let mut examples = Self { histories: Sparse::new(data.items), next: Vec::new(), weights: Vec::new() };
        let usual = data.rows.len() as f64 / data.users as f64;
        for items in people() {
            let weight = (usual / items.len() as f64).powf(settings.user_damping);
            examples.add(items, &fading, weight);
            if settings.backward > 0.0 {
                examples.add(&Vec::from_iter(items.iter().rev().copied()), &fading, weight * settings.backward);
            }
        }
        Ok(examples)
    }

    fn add(&mut self, items: &[u32], fading: &[f32], weight: f64) {
        let mut row: List = Vec::new();
        for at in 1..items.len() {
            for (&item, &share) in items[..at].iter().rev().zip(fading) {
                match row.iter_mut().find(|(other, _)| *other == item) {
                    Some((_, total)) => *total += share,
                    None => row.push((item, share)),
                }
            }
            self.histories.push_row(row.drain(..));
            self.next.push(items[at]);
            self.weights.push(weight as f32);
        }
    }
}

/// One thread's scratch.
struct Room {
    tally: Tally,
    /// `NOWHERE` for every item, between regressions.
    places: Vec<u32>,
    matrix: Vec<f32>,
}

/// A matrix with a row for each item, made on every thread.
fn rows_of(items: usize, deadline: Deadline, row: impl Fn(usize, &mut Room) -> Result<List> + Sync) -> Result<Sparse> {
    let rooms = Pool::default();
    let new_room = || Room { tally: Tally::new(items), places: vec![NOWHERE; items], matrix: Vec::new() };
    let piece = |first: usize| {
        deadline.check()?;
        let rows = |room: &mut Room| (first..items.min(first + PIECE)).map(|item| row(item, room)).collect();
        let rows: Result<Vec<List>> = rooms.lend(new_room, rows);
        Ok(Sparse::from_rows(items, rows?))
    };
    let pieces: Result<Vec<_>> = (0..items).into_par_iter().step_by(PIECE).with_max_len(1).map(piece).collect();
    Ok(Sparse::stacked(&pieces?))
}

/// `B`, with a row for each item of a history.
pub fn solve(settings: &Ease, data: &Training, deadline: Deadline) -> Result<Sparse> {
    let items = data.items;
    let Examples { histories, next, weights } = Examples::new(settings, data)?;
    let by_item = histories.transpose();
    let shared = SharedUsers { by_user: &histories, by_item: &by_item, user_weights: weights, is_binary: false };
    let with_ridge = |item| (shared.own_product(item) / (1.0 - settings.dropout) + settings.regularization) as f32;
    let diagonal = Vec::from_iter((0..items).map(with_ridge));
    // Of `Hᵀ W H`, only what lies right of the diagonal.
    let products = rows_of(items, deadline, |item, Room { tally, .. }| {
        shared.add_row(item, 1.0, tally);
        let is_wanted = |&(other, product): &(u32, f32)| other as usize > item && product != 0.0;
        Ok(tally.drain(|others, totals| others.iter().copied().zip(totals.iter().copied()).filter(is_wanted).collect()))
    })?;
    let (examples, starts) = group_positions(&next, items);
    let discounts = powers_of_lengths(data.by_item(), -settings.discount);
    let most = MOST_SOURCES.min(settings.max_weights.div_ceil(items));
    let by_next = rows_of(items, deadline, |next, room| {
        for &example in &examples[starts[next]..starts[next + 1]] {
            shared.add_user(example as usize, shared.user_weights[example as usize], &mut room.tally);
        }
        let mut sources = room.tally.drain(|sources, totals| strongest(sources, totals, &diagonal, most));
        sources.sort_unstable_by_key(|&(source, _)| source);
        let solution = regress(&sources, &products, &diagonal, room)?;
        Ok(sources.iter().zip(solution).map(|(&(source, _), weight)| (source, weight * discounts[next])).collect())
    })?;
    Ok(by_next.transpose())
}

/// The `count` sources that alone would explain most, with their totals.
fn strongest(sources: &[u32], totals: &[f32], diagonal: &[f32], count: usize) -> List {
    let gain = |(&source, total): (&u32, &f32)| total / diagonal[source as usize].sqrt();
    let gains = Vec::from_iter(sources.iter().zip(totals).map(gain));
    let best = rank::top(&gains, count, |at| totals[at] > 0.0);
    best.into_iter().map(|(at, _)| (sources[at as usize], totals[at as usize])).collect()
}

/// The weights of `sources`, which are in order and come with their products with the next item.
fn regress(sources: &[(u32, f32)], products: &Sparse, diagonal: &[f32], room: &mut Room) -> Result<Vec<f32>> {
    let Room { places, matrix, .. } = room;
    let size = sources.len();
    matrix.clear();
    matrix.resize(size * size, 0.0);
    (0..).zip(sources).for_each(|(place, &(source, _))| places[source as usize] = place);
    for (place, &(source, _)) in sources.iter().enumerate() {
        let row = &mut matrix[place * size..][..size];
        row[place] = diagonal[source as usize];
        for (other, product) in products.entries(source as usize) {
            if let Some(cell) = row.get_mut(places[other as usize] as usize) {
                *cell = product;
            }
        }
    }
    sources.iter().for_each(|&(source, _)| places[source as usize] = NOWHERE);
    let mut weights = Vec::from_iter(sources.iter().map(|&(_, total)| total));
    solve_upper(matrix, &mut weights)?;
    Ok(weights)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::rows::Rows;

    #[test]
    fn the_ridge_is_as_worked_by_hand() {
        // One user has the items 0, 1 and 2 in turn, and another 1 and 2.
        let rows = Rows::new(vec![0, 0, 0, 1, 1], vec![0, 1, 2, 1, 2], vec![1.0; 5], None);
        let data = Training::new(rows, Sparse::new(0));
        let settings = Ease { regularization: 1.0, memory: 1.0, ..Ease::defaults(&data.size()).plain() };
        let offers = solve(&settings, &data, Deadline::default()).unwrap();
        // H has the rows (1, 0), (1/2, 1) and (0, 1), so the matrix is [[9/4, 1/2], [1/2, 3]].
        let expected = [0.0, 4.0 / 9.0, 1.0 / 13.0, 0.0, 0.0, 17.0 / 26.0, 0.0, 0.0, 0.0];
        assert!(Bags::new(&offers, Device::Cpu).dense().allclose(
            &tensor::matrix(&expected, [3, 3]),
            1e-5,
            1e-7,
            false
        ));
    }
}
