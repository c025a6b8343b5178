//! Another tool's recommendations: a user, a rank and an item on each row.

use super::{
    columns::Outline,
    names::Names,
    options::ReadOptions,
    ratings,
    source::Blob,
    table::{ShortRows, Table},
    values,
};
use anyhow::{Context, Result, ensure};
use std::path::Path;

static RANK: Names = Names::new(&["rank", "ranking|position|pos|place"]);
static SCORE: Names = Names::new(&["score", "prediction|predicted(rating|score)|pred|relevance|rating"]);

/// What says where an item stands in its user's list.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// A whole number, from 0 or 1.
    Rank,
    /// The same, in a column with no name, which may be something else.
    UnnamedRank,
    /// The highest score comes first.
    Score,
    /// The order of the rows.
    Rows,
}

/// Hands `take` each row's user, item, and rank or score.
pub fn read(path: &Path, mut take: impl FnMut(&str, &str, f64) + Send) -> Result<Order> {
    let blob = Blob::read(path)?;
    let table = Table::open(&blob, &ReadOptions::default(), ratings::suits)?;
    let (columns, order) = roles(&table.outline).with_context(|| blob.name.clone())?;
    table.rows(&columns, ShortRows::Refuse, |cells| {
        let &[user, item, key] = cells else { unreachable!("three columns are read") };
        ensure!(!user.is_empty() && !item.is_empty(), "the user or the item is empty");
        // Scores may differ only beyond the digits of an f32.
        let number = || fast_float2::parse(key).ok().or_else(|| values::number(key).map(f64::from));
        let key = match order {
            Order::Rows => 0.0,
            Order::Score => number().filter(|score| !score.is_nan()).with_context(|| format!("`{key}` is no score"))?,
            Order::Rank | Order::UnnamedRank => {
                number().filter(|rank| *rank >= 0.0 && rank.fract() == 0.0).with_context(|| {
                    format!("`{key}` is no rank: the columns are user, rank and item, and a rank is a whole number")
                })?
            }
        };
        take(user, item, key);
        Ok(())
    })?;
    Ok(order)
}

/// The columns of the user, the item, and the rank or score.
fn roles(outline: &Outline) -> Result<([Option<usize>; 3], Order)> {
    const REMEDY: &str = "give it the header user,rank,item";
    if outline.names.is_none() {
        ensure!(outline.width == 3, "it has {} columns and no header: {REMEDY}", outline.width);
        return Ok(([Some(0), Some(2), Some(1)], Order::UnnamedRank));
    }
    let pair = outline.pair(&ReadOptions::default()).ok();
    let (user, item) =
        pair.with_context(|| format!("the user and item are not clear from {}: {REMEDY}", outline.listing()))?;
    let named = |names, order| outline.find(names).map(|column| (Some(column), order));
    let (key, order) = named(&RANK, Order::Rank).or_else(|| named(&SCORE, Order::Score)).unwrap_or((None, Order::Rows));
    ensure!(key.is_some() || outline.width == 2, "none of {} is a rank or a score: {REMEDY}", outline.listing());
    Ok(([Some(user), Some(item), key], order))
}
