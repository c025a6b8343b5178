//! A table of ratings in any layout, as pieces with a user, an item, a value and perhaps a time on each row.

use super::{
    clock::SPREADSHEET_DAYS,
    columns::Outline,
    names,
    options::{Decimal, Layout, ReadOptions},
    reshape::{self, Matrix},
    signal::{Punctuation, Signal, has_decimal_point},
    table::{Batch, Places, ShortRows, Table, Wanted},
    times::{self, Times},
    values::{self, as_text},
};
use anyhow::Result;
use polars::prelude::*;

/// Some rows of a ratings table.
pub struct Piece {
    /// Text, or 64-bit integers.
    pub users: Column,
    pub items: Column,
    /// As [`Signal::value`].
    pub values: Vec<f32>,
    pub punctuation: Punctuation,
    pub times: Times,
    pub places: Places,
}

/// Where a ratings table keeps what.
pub enum Roles {
    Long { user: usize, item: usize, signal: Signal, time: Option<usize>, clock: Option<usize> },
    Wide(Matrix),
    Adjacency,
}

/// Whether a workbook's sheet names a user and an item.
pub fn suits(outline: &Outline) -> bool {
    outline.names.is_some() && outline.pair(&ReadOptions::default()).is_ok()
}

impl Roles {
    pub fn find(outline: &Outline, options: &ReadOptions) -> Result<Self> {
        match options.layout {
            Some(Layout::Wide) => return Matrix::find(outline, options).map(Self::Wide),
            Some(Layout::Adjacency) => return Ok(Self::Adjacency),
            _ => reshape::check_is_long(outline, options)?,
        }
        let (user, item) = outline.pair(options)?;
        let mut time = match &options.time_column {
            Some(chosen) => outline.given(chosen)?,
            None => named_time(outline),
        };
        let is_clock = |&column: &usize| outline.mostly(column, |cell| times::clock(cell).is_some());
        let clock = time.and_then(|_| outline.ranked(&names::TIME).into_iter().map(|(_, at)| at).find(is_clock));
        let signal = Signal::find(outline, options, &[Some(user), Some(item), time])?;
        if outline.names.is_none() && options.time_column.is_none() {
            let is_spare = |column: usize| ![Some(user), Some(item), signal.column()].contains(&Some(column));
            let is_fourth = |column: usize| column == 3 && outline.mostly(column, |cell| times::time(cell).is_some());
            time = (0..outline.width).find(|&at| is_spare(at) && (outline.holds_times(at) || is_fourth(at)));
        }
        Ok(Self::Long { user, item, signal, time, clock })
    }

    pub fn signal(&self) -> Signal {
        match self {
            Self::Long { signal, .. } => *signal,
            Self::Wide(matrix) => Signal::Ratings(matrix.first_item),
            Self::Adjacency => Signal::Clicks,
        }
    }

    pub fn has_times(&self) -> bool {
        matches!(self, Self::Long { time: Some(_), .. })
    }

    /// For the summary.
    pub fn describe(&self, outline: &Outline) -> String {
        match *self {
            Self::Long { user, item, signal, time, .. } => {
                let roles =
                    [("user", Some(user)), ("item", Some(item)), (signal.role(), signal.column()), ("time", time)];
                let filled =
                    roles.iter().filter_map(|(role, column)| Some(format!("{role} {}", outline.label((*column)?))));
                Vec::from_iter(filled).join(", ")
            }
            Self::Wide(Matrix { user, first_item }) => {
                let users = user.map_or("numbered by line".into(), |column| outline.label(column));
                format!("user {users}, an item in each column from column {}", first_item + 1)
            }
            Self::Adjacency => "a user and then their items on each line".into(),
        }
    }

    /// Hands `take` the table's pieces in order.
    pub fn read(
        &self,
        table: &Table,
        options: &ReadOptions,
        take: impl FnMut(Piece) -> Result<()> + Send,
    ) -> Result<()> {
        let outline = &table.outline;
        let prepare = |batch: Batch| {
            options.cancel.check()?;
            let Batch { columns, places } = match self {
                Self::Long { .. } => batch,
                Self::Wide(matrix) => matrix.melt(&batch, outline)?,
                Self::Adjacency => reshape::melt_adjacency(&batch)?,
            };
            let (values, punctuation) = self.signal().values(&columns[2], &places, outline, options)?;
            let times = columns.get(3).map(|times| Times::read(times, columns.get(4), &places)).transpose()?;
            let [users, items] = [as_ids(&columns[0])?, as_ids(&columns[1])?];
            Ok(Piece { users, items, values, punctuation, times: times.unwrap_or_default(), places })
        };
        let short = if matches!(self, Self::Adjacency) { ShortRows::Pad } else { ShortRows::Refuse };
        table.read(&self.wanted(outline, options), short, prepare, take)
    }

    fn wanted(&self, outline: &Outline, options: &ReadOptions) -> Vec<Wanted> {
        let text = |column| (column, DataType::String);
        let Self::Long { user, item, signal, time, clock } = *self else {
            return (0..outline.width).map(text).collect();
        };
        // polars parses numbers far quicker than it builds text.
        let typed = |column: usize, kind: DataType, fits: fn(&str) -> bool| {
            let roles = [Some(user), Some(item), signal.column(), time];
            let is_plain =
                roles.iter().filter(|&&role| role == Some(column)).count() == 1 && outline.cells(column).all(fits);
            if is_plain { (column, kind) } else { text(column) }
        };
        let whole = |column: usize| typed(column, DataType::Int64, |cell| cell.parse::<i64>().is_ok());
        let value = match signal {
            // As a float, a later `1.200` would pass for 1.2 unseen.
            Signal::Counts(column) if !outline.cells(column).any(has_decimal_point) => whole(column),
            Signal::Ratings(column) | Signal::Counts(column) if options.decimal != Some(Decimal::Comma) => {
                typed(column, DataType::Float32, |cell| cell.parse::<f32>().is_ok())
            }
            _ => signal.column().map_or_else(|| whole(user), text),
        };
        [whole(user), whole(item), value].into_iter().chain(time.map(whole)).chain(clock.map(text)).collect()
    }
}

fn as_ids(column: &Column) -> Result<Column> {
    let is_whole = column.dtype().is_integer() && !column.has_nulls();
    let wholes = is_whole.then(|| column.strict_cast(&DataType::Int64).ok()).flatten();
    wholes.map_or_else(|| Ok(as_text(column)?.into_column()), Ok)
}

/// The column of times by its name. A name that merely ends in `date` or `time` must hold some, and be the only one.
pub(super) fn named_time(outline: &Outline) -> Option<usize> {
    let vague = names::TIME.rank("invoice date");
    let mut ranked = outline.ranked(&names::TIME);
    ranked.retain(|&(rank, column)| {
        let is_clock = outline.mostly(column, |cell| times::clock(cell).is_some());
        // A spreadsheet counts days from 1900.
        let is_day = |cell: &str| values::number(cell).is_some_and(|days| SPREADSHEET_DAYS.contains(&days.into()));
        !is_clock && (Some(rank) != vague || outline.holds_times(column) || outline.mostly(column, is_day))
    });
    match ranked[..] {
        [(first, _), _, ..] if Some(first) == vague => None,
        _ => ranked.first().map(|&(_, column)| column),
    }
}
