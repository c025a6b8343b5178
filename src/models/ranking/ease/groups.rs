//! Dividing a catalogue into groups of items that go together.

use crate::models::parts::prelude::*;
use std::collections::BinaryHeap;

/// Groups of `size` items, and perhaps a smaller one. Each grows by the item most strongly tied to it, and
/// when it has no ties left, by the first free item of `order`.
pub fn grow(nearest: &Sparse, order: &[u32], size: usize) -> Vec<Vec<u32>> {
    let nearest_to = nearest.transpose();
    let mut is_free = vec![true; order.len()];
    let mut pull = vec![0.0_f32; order.len()];
    let mut seeds = order.iter().copied();
    let mut groups = Vec::new();
    for _ in 0..order.len().div_ceil(size) {
        let mut group = Vec::with_capacity(size);
        // The bits of positive floats sort as the floats do.
        let mut frontier = BinaryHeap::<(u32, u32)>::new();
        while group.len() < size {
            let Some(item) = frontier.pop().map(|(_, item)| item).or_else(|| seeds.next()) else { break };
            if !std::mem::take(&mut is_free[item as usize]) {
                continue;
            }
            group.push(item);
            let ties = nearest.entries(item as usize).chain(nearest_to.entries(item as usize));
            for (other, strength) in ties.filter(|&(other, _)| is_free[other as usize]) {
                pull[other as usize] += strength;
                frontier.push((pull[other as usize].to_bits(), other));
            }
        }
        frontier.iter().for_each(|&(_, item)| pull[item as usize] = 0.0);
        groups.push(group);
    }
    groups
}
