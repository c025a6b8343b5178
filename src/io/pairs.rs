//! Users and items to predict ratings for.

use super::{
    options::ReadOptions,
    ratings::{self, Roles},
    source::Blob,
    table::{Places, ShortRows, Table},
    times::{Times, UNKNOWN},
};
use anyhow::{Context, Result, ensure};
use polars::prelude::Column;
use std::path::Path;

/// Users and items, and when each rating is given.
pub struct TimedPairs {
    /// In the file's order.
    pub pairs: Vec<(String, String)>,
    /// One for each pair, as [`Recommender::predict_at`](crate::Recommender::predict_at) takes them.
    pub days: Vec<f64>,
}

/// Reads the user and item of each row, in order. Other columns are ignored.
pub fn read_pairs(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Vec<(String, String)>> {
    Ok(TimedPairs::read(path, &ReadOptions { time_column: Some("none".into()), ..options.clone() })?.pairs)
}

impl TimedPairs {
    /// As [`read_pairs`], with the times of a column that is found as a ratings file's is. A row may have none.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let blob = Blob::read(path.as_ref())?;
        let table = Table::open(&blob, options, ratings::suits)?;
        let name = || blob.name.clone();
        let (user, item) = table.outline.pair(options).with_context(name)?;
        let [time, clock] = time_columns(&table, options).with_context(name)?;
        let mut pairs = Vec::new();
        let mut moments = Vec::new();
        table.rows(&[Some(user), Some(item), time, clock], ShortRows::Refuse, |cells| {
            ensure!(!cells[..2].contains(&""), "the user or the item is empty");
            pairs.push((cells[0].into(), cells[1].into()));
            moments.extend(time.map(|_| [cells[2], cells[3]].map(str::to_owned)));
            Ok(())
        })?;
        ensure!(!pairs.is_empty(), "{} is empty below its header", blob.name);
        let mut days = days_of(&moments, clock.is_some(), options).with_context(name)?;
        days.resize(pairs.len(), f64::NAN);
        Ok(Self { pairs, days })
    }
}

/// The dates, and any times of day that have a column of their own.
fn time_columns(table: &Table, options: &ReadOptions) -> Result<[Option<usize>; 2]> {
    let none = Some("none".to_owned());
    if options.time_column == none {
        return Ok([None; 2]);
    }
    let options =
        ReadOptions { rating_column: none.clone(), weight_column: none.clone(), event_column: none, ..options.clone() };
    Ok(match Roles::find(&table.outline, &options)? {
        Roles::Long { time, clock, .. } => [time, clock],
        _ => [None; 2],
    })
}

fn days_of(moments: &[[String; 2]], has_clocks: bool, options: &ReadOptions) -> Result<Vec<f64>> {
    let column = |at: usize| Column::new("".into(), Vec::from_iter(moments.iter().map(|cells| cells[at].as_str())));
    let places = Places::counted("pair");
    let times = Times::read(&column(0), has_clocks.then(|| column(1)).as_ref(), &places)?;
    let (ticks, clock) = times.resolve(options.dates, &mut Vec::new())?;
    Ok(ticks.into_iter().map(|tick| if tick == UNKNOWN { f64::NAN } else { clock.day(tick) }).collect())
}
