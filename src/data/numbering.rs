//! The order in which a model sees users and items. Those of the training rows come first.

use super::ids::Ids;

/// A renumbering in both directions.
pub struct Numbering {
    pub old_of_new: Vec<u32>,
    pub new_of_old: Vec<u32>,
}

impl Numbering {
    pub fn by_first_appearance(indices: &[u32], count: usize) -> Self {
        let mut old_of_new = Vec::with_capacity(count);
        let mut new_of_old = vec![u32::MAX; count];
        indices.iter().copied().chain(0..count as u32).for_each(|old| {
            if new_of_old[old as usize] == u32::MAX {
                new_of_old[old as usize] = old_of_new.len() as u32;
                old_of_new.push(old);
            }
        });
        Self { old_of_new, new_of_old }
    }

    /// Whole numbers in numeric order, and then text. Items are numbered so because their order is shared
    /// with the model, and in order of appearance they would spell out the first users' histories.
    pub fn by_id(training: &[u32], ids: &Ids) -> Self {
        let mut is_unseen = vec![true; ids.len()];
        training.iter().for_each(|&old| is_unseen[old as usize] = false);
        let mut order = Vec::from_iter(0..ids.len() as u32);
        order.sort_by_cached_key(|&old| {
            let id = ids.name(old);
            let number = id.parse::<i128>().ok();
            (is_unseen[old as usize], number.is_none(), number, id)
        });
        Self::by_first_appearance(&order, ids.len())
    }
}
