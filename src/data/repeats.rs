//! Rows that have the same user and item.

use super::rows::{Rows, index_bound};
use crate::compute::sparse::group_positions;

/// Each user's rows together, in their order. Most files already list them so.
fn grouped(rows: &Rows) -> impl Iterator<Item = usize> + use<> {
    let users = rows.users();
    let positions = (!users.is_sorted()).then(|| group_positions(users, index_bound(users)).0);
    (0..users.len()).map(move |at| positions.as_ref().map_or(at, |positions| positions[at] as usize))
}

/// One row for each user and item: the latest, or among equals the last. A rating outlasts a row without one.
pub fn merged(rows: &Rows) -> Rows {
    let users = rows.users();
    let items = rows.items();
    let ratings = rows.ratings();
    let times = rows.times();
    let standing = |row: usize| (!ratings[row].is_nan(), times.map(|times| times[row]), row);
    // For each item, the last user who had it, and their best row so far.
    let mut latest = vec![(u32::MAX, 0); index_bound(items)];
    let mut is_superseded = Vec::new();
    for row in grouped(rows) {
        let slot = &mut latest[items[row] as usize];
        let mut winner = row;
        if slot.0 == users[row] {
            let rival = slot.1 as usize;
            let loser = standing(row).min(standing(rival)).2;
            winner = if loser == row { rival } else { row };
            is_superseded.resize(rows.len(), false);
            is_superseded[loser] = true;
        }
        *slot = (users[row], winner as u32);
    }
    if is_superseded.is_empty() { rows.clone() } else { rows.filter(|row| !is_superseded[row]) }
}

/// [`merged`] for clicks, whose rows keep the events behind them if those have times or amounts.
///
/// A row with an amount below 0 is a return. It is no event, but lessens its pair's others; if nothing is left, the
/// pair is seen and not liked.
pub fn merged_clicks(log: &Rows) -> Rows {
    let Some(amounts) = log.amounts() else {
        let pairs = merged(log);
        return if log.times().is_some() && pairs.len() < log.len() { pairs.merged_from(log.clone()) } else { pairs };
    };
    /// The share of a sum that rounding may leave after a full return.
    const RESIDUE: f64 = 1e-6;
    let pairs = merged(&log.filter(|row| amounts[row] >= 0.0));
    let pair_of = positions_in(log, &pairs);
    let mut gross = vec![0.0; pairs.len()];
    let mut net = vec![0.0; pairs.len()];
    for (pair, &amount) in pair_of.iter().zip(amounts) {
        if let Some(pair) = pair {
            gross[*pair as usize] += f64::from(amount.max(0.0));
            net[*pair as usize] += f64::from(amount);
        }
    }
    let kept_share = |pair: usize| Some(net[pair] / gross[pair]).filter(|&share| share > RESIDUE);
    let values = pairs.ratings().iter().enumerate().map(|(pair, &value)| match kept_share(pair) {
        None if value > 0.0 => 0.0,
        _ => value,
    });
    let pairs = pairs.with_ratings(values.collect()).with_amounts(Some(net.iter().map(|&net| net as f32).collect()));
    if pairs.len() == log.len() {
        return pairs;
    }
    let share_at = |row: usize| pair_of[row].and_then(|pair| kept_share(pair as usize)).unwrap_or(0.0) as f32;
    let left = Vec::from_iter((0..log.len()).map(|row| amounts[row].max(0.0) * share_at(row)));
    let is_event = Vec::from_iter(left.iter().map(|&left| left > 0.0));
    pairs.merged_from(log.with_amounts(Some(left)).filter(|row| is_event[row]))
}

/// For each of `rows`, the position of a row of `earlier` with its user and item.
pub fn positions_in(rows: &Rows, earlier: &Rows) -> Vec<Option<u32>> {
    let mut found = vec![None; rows.len()];
    if rows.is_empty() {
        return found;
    }
    let users = rows.users();
    let items = rows.items();
    let earlier_users = earlier.users();
    let earlier_items = earlier.items();
    let mut holders = vec![(u32::MAX, 0); index_bound(items).max(index_bound(earlier_items))];
    let mut waiting = grouped(earlier).peekable();
    for row in grouped(rows) {
        while let Some(other) = waiting.next_if(|&other| earlier_users[other] <= users[row]) {
            holders[earlier_items[other] as usize] = (earlier_users[other], other as u32);
        }
        let (holder, position) = holders[items[row] as usize];
        found[row] = (holder == users[row]).then_some(position);
    }
    found
}
