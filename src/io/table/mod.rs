//! Any table, as batches of polars columns. Each form only prepares its bytes for polars.

mod delimited;
mod dialect;
mod json;
mod parquet;
mod sniff;
mod workbook;

pub use workbook::is_workbook;

use super::{columns::Outline, limits, options::ReadOptions, source::Blob, values};
use crate::compute::guard;
use anyhow::{Context, Result, ensure};
use polars::prelude::*;
use rayon::prelude::*;
use std::borrow::Cow;

/// Rows from which columns' roles are judged.
const SAMPLE_ROWS: usize = 200;

/// An open table.
pub struct Table<'a> {
    pub name: String,
    pub outline: Outline,
    /// What was understood of the file's form, for the summary.
    form: String,
    body: Box<dyn Body + 'a>,
    /// The values of the last columns, which the file's path supplies.
    constants: Vec<String>,
}

/// A column, and the type to try first. It may come as text all the same.
pub type Wanted = (usize, DataType);
type Job<'a> = Box<dyn FnOnce() -> Result<Batch> + Send + 'a>;
type Jobs<'a> = Box<dyn Iterator<Item = Result<Job<'a>>> + Send + 'a>;

trait Body: Sync {
    /// The work of reading each batch, in order. A row that stops short of `least` fields is an error.
    fn jobs<'a>(&'a self, wanted: &'a [Wanted], least: usize) -> Result<Jobs<'a>>;
}

/// Some rows of the columns that were asked for.
pub struct Batch {
    pub columns: Vec<Column>,
    pub places: Places,
}

/// Where a batch's rows stand in their file.
#[derive(Clone)]
pub struct Places {
    pub unit: &'static str,
    first: usize,
    /// Empty if the rows follow one another from `first`.
    listed: Vec<usize>,
}

impl Places {
    /// Rows that follow one another from 1.
    pub fn counted(unit: &'static str) -> Self {
        Self { unit, first: 1, listed: Vec::new() }
    }

    pub fn listed(unit: &'static str, listed: Vec<usize>) -> Self {
        Self { unit, first: 0, listed }
    }

    pub fn number(&self, row: usize) -> usize {
        self.listed.get(row).copied().unwrap_or(self.first + row)
    }

    pub fn of(&self, row: usize) -> String {
        format!("{} {}", self.unit, self.number(row))
    }
}

/// What to do with a row that has too few fields.
#[derive(Clone, Copy, PartialEq)]
pub enum ShortRows {
    Refuse,
    Pad,
}

impl<'a> Table<'a> {
    /// Of a workbook's sheets, the one that `suits` is read.
    pub fn open(blob: &'a Blob, options: &ReadOptions, suits: fn(&Outline) -> bool) -> Result<Self> {
        let open = || match blob.bytes().first_chunk() {
            Some(b"PAR1") => parquet::open(blob.bytes()),
            _ if Self::is_binary(blob) => workbook::open(blob.bytes(), options, suits),
            _ => Self::from_text(blob.text()?, options),
        };
        Ok(Self { name: blob.name.clone(), ..guard::catch(open).with_context(|| blob.name.clone())? })
    }

    /// Whether the bytes are Parquet or a workbook.
    pub fn is_binary(blob: &Blob) -> bool {
        matches!(blob.bytes().first_chunk(), Some(b"PAR1" | b"PK\x03\x04" | b"\xd0\xcf\x11\xe0"))
    }

    pub fn from_text(text: Cow<'a, str>, options: &ReadOptions) -> Result<Self> {
        ensure!(!text.bytes().take(4096).any(|byte| byte == 0), "it is not text: save it as UTF-8 CSV");
        if json::begins(&text) { json::open(text) } else { delimited::open(text, options) }
    }

    pub fn from_frame(name: &str, frame: &DataFrame) -> Result<Self> {
        let names = frame.get_column_names().iter().map(|name| name.to_string()).collect();
        let outline = outline_of(names, |column| Some(frame.columns()[column].clone()))?;
        limits::rows(frame.height())?;
        Ok(Self { name: name.into(), ..Self::new(outline, "a polars frame".into(), frame.clone()) })
    }

    fn new(outline: Outline, form: String, body: impl Body + 'a) -> Self {
        Self { name: String::new(), outline, form, body: Box::new(body), constants: Vec::new() }
    }

    pub fn form(&self) -> &str {
        &self.form
    }

    /// Adds a column that has one value throughout, unless the table has it already.
    pub fn add_constant(&mut self, name: String, value: String) {
        let Outline { names: Some(names), width, sample } = &mut self.outline else { return };
        if !names.contains(&name) {
            sample.iter_mut().for_each(|row| row.insert(row.len().min(*width), value.clone()));
            names.push(name);
            self.constants.push(value);
            *width += 1;
        }
    }

    /// Runs `prepare` on batches in parallel, and hands `take` the results in order. Errors gain the file's name.
    pub fn read<Prepared: Send>(
        &self,
        wanted: &[Wanted],
        short: ShortRows,
        prepare: impl Fn(Batch) -> Result<Prepared> + Sync,
        mut take: impl FnMut(Prepared) -> Result<()> + Send,
    ) -> Result<()> {
        let own_width = self.outline.width - self.constants.len();
        let own: Vec<Wanted> = wanted.iter().map(|(at, kind)| (*at.min(&(own_width - 1)), kind.clone())).collect();
        let last_wanted = own.iter().map(|(column, _)| column + 1).max().unwrap_or(0);
        // Unnamed columns at the end come from a trailing separator, which rows may lack.
        let last_named = self.outline.names.iter().flat_map(|names| names.iter().rposition(|name| !name.is_empty()));
        let least = last_named.fold(last_wanted, |least, last| least.max(last + 1)).min(own_width);
        let run = |job: Result<Job>| {
            let mut batch = job?()?;
            for (column, (at, _)) in batch.columns.iter_mut().zip(wanted).filter(|(_, (at, _))| *at >= own_width) {
                *column = StringChunked::full("".into(), &self.constants[at - own_width], column.len()).into_column();
            }
            prepare(batch)
        };
        let read = || {
            let mut jobs = self.body.jobs(&own, if short == ShortRows::Refuse { least } else { 0 })?;
            let mut ready: Vec<Result<Prepared>> = Vec::new();
            loop {
                let taking = || ready.into_iter().try_for_each(|prepared| take(prepared?));
                let group = 8 * rayon::current_num_threads();
                let parsing = || Vec::from_iter(jobs.by_ref().take(group)).into_par_iter().map(run).collect();
                let taken;
                (taken, ready) = rayon::join(taking, parsing);
                if taken.is_err() || ready.is_empty() {
                    return taken;
                }
            }
        };
        guard::catch(read).with_context(|| self.name.clone())
    }

    /// Calls `take` with the trimmed cells of each row that has any. Absent columns give empty cells.
    pub fn rows(
        &self,
        wanted: &[Option<usize>],
        short: ShortRows,
        mut take: impl FnMut(&[&str]) -> Result<()> + Send,
    ) -> Result<()> {
        let present: Vec<Wanted> = wanted.iter().flatten().map(|&column| (column, DataType::String)).collect();
        let take_batch = |batch: Batch| {
            let columns = batch.columns.iter().map(values::as_text).collect::<Result<Vec<_>>>()?;
            for row in 0..columns[0].len() {
                let mut found = columns.iter().map(|column| values::trimmed(column.get(row)));
                let cells: Vec<&str> = wanted.iter().map(|at| at.and_then(|_| found.next()).unwrap_or("")).collect();
                if cells.iter().any(|cell| !cell.is_empty()) {
                    let length = cells.iter().map(|cell| cell.len()).max().unwrap_or(0);
                    limits::line(length).and_then(|()| take(&cells)).with_context(|| batch.places.of(row))?;
                }
            }
            Ok(())
        };
        self.read(&present, short, Ok, take_batch)
    }
}

/// The outline of a form that names its columns. `head` gives a column's first rows, if it can be shown.
fn outline_of(names: Vec<String>, head: impl Fn(usize) -> Option<Column>) -> Result<Outline> {
    limits::columns(names.len())?;
    let mut sample: Vec<Vec<String>> = Vec::new();
    for column in 0..names.len() {
        let Some(Ok(cells)) = head(column).map(|cells| values::as_text(&cells.head(Some(SAMPLE_ROWS)))) else {
            continue;
        };
        sample.resize_with(sample.len().max(cells.len()), || vec![String::new(); names.len()]);
        sample.iter_mut().zip(cells.iter()).for_each(|(row, cell)| row[column] = values::trimmed(cell).into());
    }
    Ok(Outline { width: names.len(), names: Some(names), sample })
}

/// A top-level column, or one of the fields nested in it.
fn descend(frame: &DataFrame, path: &[String]) -> Result<Column> {
    let field = |column: Column, name: &String| Ok(column.struct_()?.field_by_name(name)?.into_column());
    path[1..].iter().try_fold(frame.column(&path[0])?.clone(), field)
}

/// Columns that are already in memory, cut into batches.
fn slices<'a>(columns: Vec<Column>) -> Jobs<'a> {
    let height = columns.first().map_or(0, Column::len);
    let rows = ((1 << 18) / columns.len().max(1)).max(1);
    Box::new((0..height).step_by(rows).map(move |start| {
        let columns = columns.iter().map(|column| column.slice(start as i64, rows)).collect();
        let batch = Batch { columns, places: Places { unit: "row", first: start + 1, listed: Vec::new() } };
        Ok(Box::new(|| Ok(batch)) as Job)
    }))
}

impl Body for DataFrame {
    fn jobs<'a>(&'a self, wanted: &'a [Wanted], _: usize) -> Result<Jobs<'a>> {
        Ok(slices(wanted.iter().map(|(column, _)| self.columns()[*column].clone()).collect()))
    }
}

/// The error of a file with no rows, which is harmless among a folder's parts.
#[derive(Debug)]
pub struct Empty;

impl std::fmt::Display for Empty {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("it is empty")
    }
}
