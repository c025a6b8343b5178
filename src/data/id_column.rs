//! A column of ids, as indices.

use super::ids::Ids;
use crate::io::{limits, signal::VOID, table::Places, values};
use anyhow::{Context, Result, ensure};
use polars::prelude::Column;

/// The index of a row that has no id.
pub const NO_ID: u32 = u32::MAX;

#[derive(Default)]
pub struct IdColumn {
    pub indices: Vec<u32>,
    /// One more than the index of each small whole number that has been met, which spares hashing it.
    by_number: Vec<u32>,
}

impl IdColumn {
    /// Appends each cell's index in `ids`. The value of a row without an id is made void.
    pub fn extend(&mut self, cells: &Column, ids: &mut Ids, values: &mut [f32], places: &Places) -> Result<()> {
        if let Some(numbers) = cells.try_i64() {
            numbers.data_views().for_each(|numbers| self.extend_numbers(numbers, ids));
            return Ok(());
        }
        // Files are usually sorted by one of the two ids.
        let mut last = ("", NO_ID);
        for (row, cell) in cells.str()?.downcast_iter().flatten().map(|cell| cell.unwrap_or("")).enumerate() {
            if cell != last.0 {
                last = (cell, ids.index(cell).map_or_else(|| intern(cell, ids), Ok).with_context(|| places.of(row))?);
            }
            if last.1 == NO_ID {
                values[row] = VOID;
            }
            self.indices.push(last.1);
        }
        Ok(())
    }

    fn extend_numbers(&mut self, numbers: &[i64], ids: &mut Ids) {
        const SMALL: i64 = 1 << 24;
        let is_small = |number: &&i64| (0..SMALL).contains(*number);
        let room = numbers.iter().filter(is_small).max().map_or(0, |&largest| largest as usize + 1);
        self.by_number.resize(room.max(self.by_number.len()), 0);
        let index = |&number: &i64| match usize::try_from(number).ok().and_then(|at| self.by_number.get_mut(at)) {
            Some(known @ 1..) => *known - 1,
            slot => {
                let index = ids.intern(&number.to_string());
                slot.into_iter().for_each(|slot| *slot = index + 1);
                index
            }
        };
        self.indices.extend(numbers.iter().map(index));
    }
}

#[cold]
fn intern(cell: &str, ids: &mut Ids) -> Result<u32> {
    let id = values::trimmed(Some(cell));
    limits::line(id.len())?;
    ensure!(
        !values::is_rounded(id),
        "the id `{id}` is a long number that has been rounded, so different ids may have merged: save ids as text"
    );
    Ok(if values::is_missing(id) { NO_ID } else { ids.intern(id) })
}
