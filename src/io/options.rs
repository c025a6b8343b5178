//! What settles a file that could be read two ways.

use crate::compute::cancel::Cancel;
use clap::ValueEnum;
use std::path::PathBuf;

/// How to read a table where the file alone does not say. A column is a name, or a position from 1.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// A file of titles and genres.
    pub items: Option<PathBuf>,
    /// Its column of ids.
    pub items_column: Option<String>,
    /// A workbook's sheet, by name.
    pub sheet: Option<String>,
    /// The text between fields; `tab` and `space` are understood.
    pub separator: Option<String>,
    /// Whether the first row is a header.
    pub header: Option<bool>,
    /// What a row holds.
    pub layout: Option<Layout>,
    /// The column of user ids.
    pub user_column: Option<String>,
    /// The column of item ids.
    pub item_column: Option<String>,
    /// The column of ratings, or `none` to read every row as a click.
    pub rating_column: Option<String>,
    /// The column of counts, hours or quantities, or `none`. A count is its row's weight, and one below 0 is a return.
    pub weight_column: Option<String>,
    /// The column that names each row's kind of event, or `none`.
    pub event_column: Option<String>,
    /// Each kind of event with its weight. 0 is seen but not liked.
    pub events: Vec<(String, f32)>,
    /// The column of times, or `none`.
    pub time_column: Option<String>,
    /// Values that mean "seen, not rated". An empty list says that every value is a rating.
    pub unrated: Option<Vec<String>>,
    /// The mark before a rating's fraction.
    pub decimal: Option<Decimal>,
    /// How to read a date such as 01/02/2024.
    pub dates: Option<DateOrder>,
    /// Stops the reading of a large file.
    pub cancel: Cancel,
}

/// What a row of a ratings table holds.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Layout {
    /// One user and one item
    Long,
    /// One user's ratings, with a column for each item
    Wide,
    /// A user, and then their items
    Adjacency,
}

/// The mark before a fraction. The other one groups thousands.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Decimal {
    /// 1,200.5
    Point,
    /// 1.200,5
    Comma,
}

/// The order of a date's day and month.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum DateOrder {
    /// 31/01/2024
    DayFirst,
    /// 01/31/2024
    MonthFirst,
}
