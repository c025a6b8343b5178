//! Laying histories side by side in rows of one width.

/// Where each piece of history lies. A slot is a position in all the rows, one after another.
pub struct Packing {
    /// That of the longest piece.
    pub width: usize,
    rows: usize,
    lengths: Vec<usize>,
    first_slots: Vec<usize>,
}

impl Packing {
    /// Puts each piece in the fullest row that has room for it. No length may be 0.
    pub fn new(lengths: Vec<usize>) -> Self {
        let width = lengths.iter().copied().max().unwrap_or(1);
        let mut rows_with_room = vec![Vec::new(); width + 1];
        let mut rows = 0;
        let mut first_slots = Vec::with_capacity(lengths.len());
        for &length in &lengths {
            let fullest = (length..width).find_map(|room| Some((rows_with_room[room].pop()?, room)));
            let (row, room) = fullest.unwrap_or((rows, width));
            rows = rows.max(row + 1);
            first_slots.push((row + 1) * width - room);
            rows_with_room[room - length].push(row);
        }
        Self { width, rows: rows.max(1), lengths, first_slots }
    }

    /// For each slot, `value(piece, position in it)`, or else `padding`.
    pub fn lay_out(&self, padding: u32, value: impl Fn(usize, usize) -> u32) -> Vec<u32> {
        let mut slots = vec![padding; self.rows * self.width];
        for (piece, (&first, &length)) in self.first_slots.iter().zip(&self.lengths).enumerate() {
            slots[first..first + length].iter_mut().enumerate().for_each(|(at, slot)| *slot = value(piece, at));
        }
        slots
    }

    /// For each slot, how many events follow it in its piece.
    pub fn remaining(&self) -> Vec<u32> {
        self.lay_out(0, |piece, at| (self.lengths[piece] - 1 - at) as u32)
    }

    /// Each piece's last slot.
    pub fn lasts(&self) -> Vec<u32> {
        self.first_slots.iter().zip(&self.lengths).map(|(first, length)| (first + length - 1) as u32).collect()
    }
}
