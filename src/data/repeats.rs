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
