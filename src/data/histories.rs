//! What is known of each person when a list is made for them.

use super::{
    events::{Events, Timelines},
    repeats::merged,
    rows::Rows,
};
use crate::compute::sparse::Sparse;

/// A row for each user.
pub struct Histories {
    /// What the model is shown.
    pub evidence: Sparse,
    /// What the user has also seen: unrated titles, and ratings too low to be clicks.
    pub also_seen: Sparse,
    /// The evidence as events, if they say more than its own order does.
    pub timelines: Option<Timelines>,
}

impl Histories {
    /// All rows lie within `shape`. If only some users are `wanted`, the others' histories are empty.
    pub fn new(evidence: &[&Rows], also_seen: &[&Rows], shape: [usize; 2], wanted: Option<&[bool]>) -> Self {
        let gather = |all: &[&Rows]| {
            let select = |rows: &&Rows| {
                let users = rows.users();
                wanted.map_or_else(|| (*rows).clone(), |wanted| rows.filter(|row| wanted[users[row] as usize]))
            };
            all.iter().map(select).fold(Rows::default(), |all, rows| all.chain(&rows))
        };
        let seen = gather(also_seen).by_user(shape);
        // What such a row was rated does not matter, and NaN is no value to store.
        let also_seen =
            Sparse::from_rows(shape[1], (0..shape[0]).map(|user| seen.indices(user).iter().map(|&item| (item, 0.0))));
        let rows = gather(evidence);
        let log = rows.events();
        let timelines = (log.times().is_some() || log.amounts().is_some()).then(|| Timelines::new(&log, shape[0]));
        // A later part may repeat an earlier one.
        let pairs = if evidence.len() > 1 && timelines.is_some() { merged(&rows.bare()) } else { rows };
        Self { evidence: pairs.by_user(shape), also_seen, timelines }
    }

    pub fn events(&self, row: usize) -> Events<'_> {
        self.timelines.as_ref().map_or(Events::of(self.evidence.indices(row)), |timelines| timelines.of(row))
    }

    /// What may not be offered to the person in a row.
    pub fn barred(&self, row: usize, repeats: bool) -> impl Iterator<Item = &u32> {
        let own = if repeats { &[] } else { self.evidence.indices(row) };
        own.iter().chain(self.also_seen.indices(row))
    }
}
