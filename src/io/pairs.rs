//! Users and items to predict ratings for.

use super::{
    options::ReadOptions,
    ratings,
    source::Blob,
    table::{ShortRows, Table},
};
use anyhow::{Context, Result, ensure};
use std::path::Path;

/// Reads the user and item of each row, in order. Other columns are ignored.
pub fn read_pairs(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Vec<(String, String)>> {
    let blob = Blob::read(path.as_ref())?;
    let table = Table::open(&blob, options, ratings::suits)?;
    let (user, item) = table.outline.pair(options).with_context(|| blob.name.clone())?;
    let mut pairs = Vec::new();
    table.rows(&[Some(user), Some(item)], ShortRows::Refuse, |cells| {
        ensure!(!cells.contains(&""), "the user or the item is empty");
        pairs.push((cells[0].into(), cells[1].into()));
        Ok(())
    })?;
    ensure!(!pairs.is_empty(), "{} is empty below its header", blob.name);
    Ok(pairs)
}
