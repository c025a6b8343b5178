//! The options that name data and say how to read it.

use super::console::tell;
use anyhow::Result;
use clap::{Args, builder::BoolishValueParser};
use std::path::{Path, PathBuf};
use tchrec::{Dataset, DateOrder, Decimal, Layout, ReadOptions};

#[derive(Args)]
#[command(next_help_heading = "For a file that is ambiguous (a COLUMN is a name, or a position from 1)")]
pub struct Reading {
    /// What is between fields; also `tab` and `space`
    #[arg(long, value_name = "TEXT")]
    separator: Option<String>,
    /// Whether the first row is a header
    #[arg(long, value_name = "yes|no", hide_possible_values = true, value_parser = BoolishValueParser::new())]
    header: Option<bool>,
    /// What a row holds
    #[arg(long)]
    layout: Option<Layout>,
    /// A workbook's sheet
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The users' ids
    #[arg(long, value_name = "COLUMN")]
    user_column: Option<String>,
    /// The items' ids
    #[arg(long, value_name = "COLUMN")]
    item_column: Option<String>,
    /// The ratings, or `none` to read every row as a click
    #[arg(long, value_name = "COLUMN")]
    rating_column: Option<String>,
    /// Counts, hours or quantities, which weigh the clicks; below 0 is a return; or `none`
    #[arg(long, value_name = "COLUMN")]
    weight_column: Option<String>,
    /// Each row's kind of event, or `none`
    #[arg(long, value_name = "COLUMN")]
    event_column: Option<String>,
    /// The weight of each kind of event, as in view=1,buy=5,dislike=0; 0 is seen but not liked
    #[arg(long, value_name = "KIND=WEIGHT", value_delimiter = ',', value_parser = event)]
    events: Vec<(String, f32)>,
    /// The times, or `none`
    #[arg(long, value_name = "COLUMN")]
    time_column: Option<String>,
    /// The ids in the file of titles
    #[arg(long, value_name = "COLUMN")]
    items_column: Option<String>,
    /// Values that mean "seen, not rated", or `none` if every value is a rating
    #[arg(long, value_name = "V,W|none", value_delimiter = ',', allow_hyphen_values = true)]
    unrated: Option<Vec<String>>,
    /// The mark before a rating's fraction
    #[arg(long)]
    decimal: Option<Decimal>,
    /// How to read a date such as 01/02/2024
    #[arg(long)]
    dates: Option<DateOrder>,
}

fn event(text: &str) -> Result<(String, f32), &'static str> {
    let (kind, weight) = text.rsplit_once('=').ok_or("give KIND=WEIGHT")?;
    let weight = weight.trim().parse().ok().filter(|weight: &f32| (0.0..=1e6).contains(weight));
    Ok((kind.trim().into(), weight.ok_or("a weight is a number from 0 up")?))
}

impl Reading {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            items: None,
            items_column: self.items_column.clone(),
            sheet: self.sheet.clone(),
            separator: self.separator.clone(),
            header: self.header,
            layout: self.layout,
            user_column: self.user_column.clone(),
            item_column: self.item_column.clone(),
            rating_column: self.rating_column.clone(),
            weight_column: self.weight_column.clone(),
            event_column: self.event_column.clone(),
            events: self.events.clone(),
            time_column: self.time_column.clone(),
            unrated: self.unrated.clone().map(|marks| if marks == ["none"] { Vec::new() } else { marks }),
            decimal: self.decimal,
            dates: self.dates,
            cancel: super::ctrl_c::token().clone(),
        }
    }

    /// Reads data, and says what was understood.
    pub fn open(&self, data: &Path, items: Option<&Path>) -> Result<Dataset> {
        let data = Dataset::open_with(data, &ReadOptions { items: items.map(Into::into), ..self.options() })?;
        data.summary().iter().for_each(|line| tell(line));
        Ok(data)
    }
}

#[derive(Args)]
pub struct Source {
    /// A ratings file or workbook, a folder or zip of them, a split folder, a fetched set's name, or `demo`
    data: PathBuf,
    /// A file of titles, genres, descriptions or vectors
    #[arg(long, value_name = "FILE")]
    items: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl Source {
    pub fn open(&self) -> Result<Dataset> {
        self.reading.open(&self.data, self.items.as_deref())
    }
}
