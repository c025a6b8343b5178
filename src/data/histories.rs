//! What is known of each person when a list is made for them.

use super::rows::Rows;
use crate::compute::sparse::Sparse;

/// A row for each user.
pub struct Histories {
    /// What the model is shown.
    pub evidence: Sparse,
    /// What the user has also seen: unrated titles, and ratings too low to be clicks.
    pub also_seen: Sparse,
}

impl Histories {
    /// All rows lie within `shape`. If only some users are `wanted`, the others' histories are empty.
    pub fn new(evidence: &[&Rows], also_seen: &[&Rows], shape: [usize; 2], wanted: Option<&[bool]>) -> Self {
        let matrix = |all: &[&Rows]| {
            let select = |rows: &&Rows| {
                let users = rows.users();
                wanted.map_or_else(|| (*rows).clone(), |wanted| rows.filter(|row| wanted[users[row] as usize]))
            };
            all.iter().map(select).fold(Rows::default(), |all, rows| all.chain(&rows)).by_user(shape)
        };
        let seen = matrix(also_seen);
        // What such a row was rated does not matter, and NaN is no value to store.
        let also_seen =
            Sparse::from_rows(shape[1], (0..shape[0]).map(|user| seen.indices(user).iter().map(|&item| (item, 0.0))));
        Self { evidence: matrix(evidence), also_seen }
    }
}
