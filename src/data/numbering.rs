//! The order in which a model sees users and items.

/// A renumbering in both directions.
pub struct Numbering {
    pub old_of_new: Vec<u32>,
    pub new_of_old: Vec<u32>,
}

impl Numbering {
    pub fn by_first_appearance(indices: &[u32], count: usize) -> Self {
        let (mut old_of_new, mut new_of_old) = (Vec::with_capacity(count), vec![u32::MAX; count]);
        indices.iter().copied().chain(0..count as u32).for_each(|old| {
            if new_of_old[old as usize] == u32::MAX {
                new_of_old[old as usize] = old_of_new.len() as u32;
                old_of_new.push(old);
            }
        });
        Self { old_of_new, new_of_old }
    }
}
