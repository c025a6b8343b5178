//! Rows as a table for people, as CSV or JSON, or for a document.

use super::markup::Markup;
use crate::io::values::shielded;
use anyhow::Result;
use comfy_table::{CellAlignment, presets};
use serde::{Serialize, Serializer};
use std::{fmt::Write as _, io::Write};

/// A table for people is laid out this many rows at a time, so that long output still streams.
const PAGE: usize = 1000;

/// How results are printed.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// Aligned columns.
    Table,
    /// Comma-separated values.
    Csv,
    /// One JSON document.
    Json,
    /// A table in GitHub's Markdown.
    Markdown,
    /// A `tabular`, with the rules of the `booktabs` package.
    Latex,
}

impl Format {
    /// Whether people read it, and not programs.
    pub fn is_for_people(self) -> bool {
        !matches!(self, Self::Csv | Self::Json)
    }
}

/// One value of a row.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    /// Stays text in a spreadsheet.
    Text(std::borrow::Cow<'a, str>),
    /// A whole number.
    Count(usize),
    /// A figure, shown to people with four decimals.
    Number(f64),
    /// A figure among rivals. Programs get its value alone.
    Figure {
        /// The figure, or the mean of several seeds'.
        value: f64,
        /// Their standard deviation.
        spread: Option<f64>,
        /// Makes it bold in a document.
        is_best: bool,
    },
    /// A probability, which is never shown as 0.
    Chance(f64),
    /// A time, shown with two decimals.
    Seconds(f64),
    /// A model's output.
    Score(f32),
    /// Nothing.
    Empty,
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Cell<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<Option<f64>> for Cell<'_> {
    fn from(number: Option<f64>) -> Self {
        number.map_or(Self::Empty, Self::Number)
    }
}

impl Cell<'_> {
    /// As people read it. Control characters could take over a terminal.
    pub(super) fn shown(&self) -> String {
        match self {
            Self::Text(text) => text.replace(char::is_control, " "),
            Self::Count(count) => count.to_string(),
            Self::Figure { value, spread: Some(spread), .. } => format!("{value:.4} ± {spread:.4}"),
            Self::Chance(..0.0001) => "<0.0001".into(),
            Self::Number(value) | Self::Figure { value, .. } | Self::Chance(value) => format!("{value:.4}"),
            Self::Seconds(seconds) => format!("{seconds:.2}"),
            Self::Score(score) => format!("{score:.4}"),
            Self::Empty => String::new(),
        }
    }

    fn write_exactly(&self, out: &mut String) -> std::fmt::Result {
        match self {
            Self::Text(text) => out.write_str(&shielded(text)),
            Self::Count(count) => write!(out, "{count}"),
            Self::Number(value) | Self::Figure { value, .. } | Self::Chance(value) | Self::Seconds(value) => {
                write!(out, "{value}")
            }
            Self::Score(score) => write!(out, "{score}"),
            Self::Empty => Ok(()),
        }
    }
}

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => text.serialize(out),
            Self::Count(count) => count.serialize(out),
            Self::Number(value) | Self::Figure { value, .. } | Self::Chance(value) | Self::Seconds(value) => {
                value.serialize(out)
            }
            Self::Score(score) => score.serialize(out),
            Self::Empty => out.serialize_none(),
        }
    }
}

enum Sink<Out: Write> {
    Table(Out, Vec<Vec<comfy_table::Cell>>),
    Csv(Box<csv::Writer<Out>>, String),
    Json(Out),
    Markup(Out, Markup),
}

/// Streams rows. Nothing is written before the first row or [`RowWriter::finish`].
pub struct RowWriter<Out: Write> {
    sink: Sink<Out>,
    key: &'static str,
    columns: Vec<String>,
    rows: usize,
}

/// The csv crate hides the cause, by which a closed pipe is told from a failure.
fn with_cause(error: csv::Error) -> anyhow::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause.into(),
        other => anyhow::anyhow!("{other:?}"),
    }
}

impl<Out: Write> RowWriter<Out> {
    /// In JSON the rows are a list of objects under `key`.
    pub fn new(out: Out, format: Format, key: &'static str, columns: &[impl ToString]) -> Self {
        let sink = match format {
            Format::Table => Sink::Table(out, Vec::new()),
            Format::Csv => Sink::Csv(Box::new(csv::Writer::from_writer(out)), String::new()),
            Format::Json => Sink::Json(out),
            Format::Markdown => Sink::Markup(out, Markup::Markdown),
            Format::Latex => Sink::Markup(out, Markup::Latex),
        };
        Self { sink, key, columns: columns.iter().map(ToString::to_string).collect(), rows: 0 }
    }

    fn begin(&mut self, first: &[Cell]) -> Result<()> {
        match &mut self.sink {
            Sink::Markup(out, markup) => {
                let is_text = |column| matches!(first.get(column), Some(Cell::Text(_)));
                Ok(write!(
                    out,
                    "{}",
                    markup.head(&self.columns, &Vec::from_iter((0..self.columns.len()).map(is_text)))
                )?)
            }
            Sink::Table(..) => Ok(()),
            Sink::Csv(writer, _) => writer.write_record(&self.columns).map_err(with_cause),
            Sink::Json(out) => Ok(write!(out, "{{\"{}\": [", self.key)?),
        }
    }

    /// Writes one row. Cells beyond the columns are left out.
    pub fn row(&mut self, cells: &[Cell]) -> Result<()> {
        if self.rows == 0 {
            self.begin(cells)?;
        }
        self.rows += 1;
        let cells = &cells[..self.columns.len()];
        match &mut self.sink {
            Sink::Table(out, page) => {
                if page.len() == PAGE {
                    write_page(out, &self.columns, std::mem::take(page))?;
                }
                let side = |cell: &Cell| {
                    if matches!(cell, Cell::Text(_)) { CellAlignment::Left } else { CellAlignment::Right }
                };
                page.push(
                    cells.iter().map(|cell| comfy_table::Cell::new(cell.shown()).set_alignment(side(cell))).collect(),
                );
            }
            Sink::Csv(writer, text) => {
                for cell in cells {
                    text.clear();
                    cell.write_exactly(text)?;
                    writer.write_field(&text).map_err(with_cause)?;
                }
                writer.write_record(None::<&str>).map_err(with_cause)?;
            }
            Sink::Markup(out, markup) => write!(out, "{}", markup.row(cells))?,
            Sink::Json(out) => {
                write!(out, "{}\n  ", if self.rows > 1 { "," } else { "" })?;
                serde_json::to_writer(out, &JsonRow(&self.columns, cells)).map_err(std::io::Error::from)?;
            }
        }
        Ok(())
    }

    /// Ends the document and flushes it.
    pub fn finish(mut self) -> Result<()> {
        if self.rows == 0 {
            self.begin(&[])?;
        }
        Ok(match self.sink {
            Sink::Table(mut out, page) => write_page(&mut out, &self.columns, page).and_then(|()| out.flush()),
            Sink::Markup(mut out, markup) => write!(out, "{}", markup.foot()).and_then(|()| out.flush()),
            Sink::Csv(mut writer, _) => writer.flush(),
            Sink::Json(mut out) => writeln!(out, "\n]}}").and_then(|()| out.flush()),
        }?)
    }
}

/// Columns and a row's cells, as a JSON object. Cells beyond the columns are left out.
pub struct JsonRow<'a, Name>(pub &'a [Name], pub &'a [Cell<'a>]);

impl<Name: Serialize> Serialize for JsonRow<'_, Name> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().zip(self.1))
    }
}

fn write_page(out: &mut impl Write, columns: &[String], rows: Vec<Vec<comfy_table::Cell>>) -> std::io::Result<()> {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING).set_header(columns).add_rows(rows);
    writeln!(out, "{}", table.trim_fmt())
}

/// A small table held whole.
#[derive(Clone, Default)]
pub struct Grid<'a> {
    /// The columns' names.
    pub columns: Vec<String>,
    /// A cell for each column.
    pub rows: Vec<Vec<Cell<'a>>>,
}

impl<'a> Grid<'a> {
    /// A grid of these columns and rows.
    pub fn new<Row: Into<Vec<Cell<'a>>>>(columns: &[impl ToString], rows: impl IntoIterator<Item = Row>) -> Self {
        Self {
            columns: columns.iter().map(ToString::to_string).collect(),
            rows: rows.into_iter().map(Into::into).collect(),
        }
    }

    /// Writes it as [`RowWriter`] does.
    pub fn write(&self, out: impl Write, format: Format, key: &'static str) -> Result<()> {
        let mut writer = RowWriter::new(out, format, key, &self.columns);
        self.rows.iter().try_for_each(|row| writer.row(row))?;
        writer.finish()
    }

    pub(crate) fn to_csv(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write(&mut bytes, Format::Csv, "")?;
        Ok(bytes)
    }
}
