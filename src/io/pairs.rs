//! Users and items to predict ratings for.

use super::{
    columns::ReadOptions,
    sheet::{Sheet, ShortRows},
};
use anyhow::{Context, Result, ensure};
use std::path::Path;

/// Reads the user and item of each row, in order. Other columns are ignored.
pub fn read_pairs(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Vec<(String, String)>> {
    let sheet = Sheet::read(path.as_ref(), options)?;
    let (user, item) = sheet.outline.pair(options).with_context(|| sheet.name.clone())?;
    let mut pairs = Vec::new();
    sheet.rows([Some(user), Some(item)], ShortRows::Refuse, |[user, item]| {
        ensure!(!user.is_empty() && !item.is_empty(), "the user or the item is empty");
        pairs.push((user.into(), item.into()));
        Ok(())
    })?;
    ensure!(!pairs.is_empty(), "{} is empty below its header", sheet.name);
    Ok(pairs)
}
