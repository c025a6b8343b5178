//! The polynomial by Clenshaw's recurrence, for sixteen signals at a time.
//!
//! An item's sixteen values fill one cache line, so each click costs one load and one multiply-add.

use crate::{
    compute::{pool::Pool, simd::*},
    models::parts::prelude::*,
};
use fearless_simd::f32x16;

const SIGNALS: usize = 16;

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Line([f32; SIGNALS]);

impl Line {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }
}

/// `Σ coefficients[k] × T_k(I - 2 GᵀG)`
pub struct Polynomial {
    /// `G`
    pub by_user: Sparse,
    pub by_item: Sparse,
    pub coefficients: Vec<f32>,
    rooms: Pool<Room>,
}

/// One thread's scratch.
struct Room {
    users: Vec<Line>,
    /// The recurrence's last two terms.
    latest: Vec<Line>,
    earlier: Vec<Line>,
}

/// One signal's value for one item.
struct Entry {
    signal: usize,
    item: usize,
    value: f32,
}

impl Polynomial {
    pub fn new(by_user: Sparse, coefficients: Vec<f32>) -> Self {
        Self { by_item: by_user.transpose(), by_user, coefficients, rooms: Pool::default() }
    }

    /// Adds each signal, filtered, to its row of `out`, and then multiplies each column by its scale.
    pub fn add_and_scale(&self, signals: &Sparse, scales: &[f32], out: &mut [f32]) {
        let items = self.by_item.rows();
        let lines = |count| vec![Line::default(); count];
        let room = || Room { users: lines(self.by_user.rows()), latest: lines(items), earlier: lines(items) };
        out.par_chunks_mut(SIGNALS * items).enumerate().with_max_len(1).for_each(|(block, out)| {
            let of_signal = |signal: usize| {
                let entries = signals.entries(block * SIGNALS + signal);
                entries.map(move |(item, value)| Entry { signal, item: item as usize, value })
            };
            let entries = Vec::from_iter((0..out.len() / items).flat_map(of_signal));
            self.rooms.lend(room, |room| {
                self.filter(&entries, room);
                add_transposed(&room.latest, scales, out);
            });
        });
    }

    /// Leaves the result in `room.latest`.
    fn filter(&self, entries: &[Entry], room: &mut Room) {
        let Room { users, latest, earlier } = room;
        let add_signals = |lines: &mut [Line], weight: f32| {
            entries.iter().for_each(|entry| lines[entry.item].0[entry.signal] += weight * entry.value);
        };
        let order = self.coefficients.len() - 1;
        for lines in [&mut *users, latest, earlier] {
            lines.fill(Line::default());
        }
        add_signals(latest, self.coefficients[order]);
        // The first term is sparse, and reaches few users.
        for entry in entries {
            for (user, weight) in self.by_item.entries(entry.item) {
                users[user as usize].0[entry.signal] += weight * self.coefficients[order] * entry.value;
            }
        }
        for degree in (0..order).rev() {
            let doubling = if degree == 0 { 1.0 } else { 2.0 };
            vectorised!(simd => for (item, (next, latest)) in earlier.iter_mut().zip(&*latest).enumerate() {
                let shifted = gather(simd, &self.by_item, item, users).mul_add(-2.0, latest.load(simd));
                (shifted * doubling - next.load(simd)).store_array(&mut next.0);
            });
            std::mem::swap(latest, earlier);
            add_signals(latest, self.coefficients[degree]);
            if degree > 0 {
                vectorised!(simd => for (user, line) in users.iter_mut().enumerate() {
                    gather(simd, &self.by_user, user, latest).store_array(&mut line.0);
                });
            }
        }
    }
}

/// One row of `matrix × lines`.
#[inline(always)]
fn gather<S: Simd>(simd: S, matrix: &Sparse, row: usize, lines: &[Line]) -> f32x16<S> {
    let mut sum = f32x16::splat(simd, 0.0);
    for (&column, &weight) in matrix.indices(row).iter().zip(matrix.values(row)) {
        sum = lines[column as usize].load(simd).mul_add(weight, sum);
    }
    sum
}

/// `out[signal][item] = (out[signal][item] + lines[item][signal]) × scales[item]`
fn add_transposed(lines: &[Line], scales: &[f32], out: &mut [f32]) {
    /// So many lines stay in the nearest cache while every signal reads them.
    const TILE: usize = 256;
    for (tile, (lines_here, scales)) in lines.chunks(TILE).zip(scales.chunks(TILE)).enumerate() {
        for (signal, row) in out.chunks_mut(lines.len()).take(SIGNALS).enumerate() {
            for ((score, line), scale) in row[tile * TILE..].iter_mut().zip(lines_here).zip(scales) {
                *score = (*score + line.0[signal]) * scale;
            }
        }
    }
}
