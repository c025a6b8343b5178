//! The caller's ids, which are text, and the indices that stand for them.

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use std::hash::BuildHasher;

/// Distinct ids in order of first appearance.
#[derive(Clone, Default)]
pub struct Ids {
    text: String,
    ends: Vec<usize>,
    indices: HashTable<u32>,
}

fn hash(name: &str) -> u64 {
    FixedState::default().hash_one(name)
}

fn name_at<'a>(text: &'a str, ends: &[usize], index: u32) -> &'a str {
    let index = index as usize;
    &text[index.checked_sub(1).map_or(0, |before| ends[before])..ends[index]]
}

impl Ids {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The id at `index`.
    pub fn name(&self, index: u32) -> &str {
        name_at(&self.text, &self.ends, index)
    }

    /// The ids in index order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len() as u32).map(|index| self.name(index))
    }

    /// The index of an id.
    pub fn index(&self, name: &str) -> Option<u32> {
        self.indices.find(hash(name), |&index| self.name(index) == name).copied()
    }

    pub(crate) fn intern(&mut self, name: &str) -> u32 {
        self.index(name).unwrap_or_else(|| {
            let index = self.len() as u32;
            self.text.push_str(name);
            self.ends.push(self.text.len());
            self.indices.insert_unique(hash(name), index, |&index| hash(name_at(&self.text, &self.ends, index)));
            index
        })
    }

    pub(crate) fn select(&self, order: &[u32]) -> Self {
        order.iter().map(|&index| self.name(index)).collect()
    }
}

impl<Name: AsRef<str>> FromIterator<Name> for Ids {
    fn from_iter<Names: IntoIterator<Item = Name>>(names: Names) -> Self {
        let mut ids = Self::default();
        for name in names {
            ids.intern(name.as_ref());
        }
        ids
    }
}
