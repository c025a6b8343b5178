//! Delimited text, parsed by polars a block at a time so that an error knows its line.

use super::{
    Batch, Body, Job, Jobs, Places, SAMPLE_ROWS, Table, Wanted,
    dialect::{Block, Dialect, count},
    sniff::{Record, Sample},
};
use crate::io::{
    limits,
    options::{Layout, ReadOptions},
    values,
};
use anyhow::{Context, Result, bail};
use polars::{io::csv::read::_csv_read_internal::read_chunk, prelude::*};
use std::borrow::Cow;

/// Small enough that a block and its columns stay in the cache.
const BLOCK_BYTES: usize = 1 << 18;

struct Delimited<'a> {
    text: Cow<'a, str>,
    dialect: Dialect,
    /// The header, and any records above it.
    skipped: usize,
    width: usize,
    is_ragged: bool,
}

pub fn open<'a>(mut text: Cow<'a, str>, options: &ReadOptions) -> Result<Table<'a>> {
    let first_line = text.lines().next().unwrap_or_default();
    let has_old_mac_line_ends = first_line.trim_end().contains('\r');
    if has_old_mac_line_ends {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    let sample = Sample::best(options, |dialect| first_records(&text, dialect))?;
    let (outline, skipped) = sample.outline(options)?;
    let header = if outline.names.is_some() { "a" } else { "no" };
    let mut form = format!("{:?} between fields, {header} header", sample.dialect.separator);
    if options.layout == Some(Layout::Adjacency) {
        form = format!("{header} header");
    }
    if let above @ 1.. = skipped - usize::from(outline.names.is_some()) {
        form += &format!(", {above} row(s) above the table skipped");
    }
    let body =
        Delimited { text, dialect: sample.dialect, skipped, width: outline.width, is_ragged: outline.is_ragged() };
    Ok(Table::new(outline, form, body))
}

/// The first records that are not blank.
fn first_records(text: &str, dialect: &Dialect) -> Result<Vec<Record>> {
    let Some(block) = dialect.blocks(text, BLOCK_BYTES / 4).next().transpose()? else { return Ok(Vec::new()) };
    let block = block.slice(0, SAMPLE_ROWS);
    let widths: Vec<usize> = block.records().map(|(_, record)| dialect.width(record)).collect();
    let widest = widths.iter().copied().max().unwrap_or(1).min(limits::MOST_COLUMNS + 1);
    let columns = parse(&block, dialect, widest, &Vec::from_iter((0..widest).map(|at| (at, DataType::String))))?;
    let columns = columns.iter().map(Column::str).collect::<PolarsResult<Vec<_>>>()?;
    let cells = |row, width| columns.iter().take(width).map(|column| values::trimmed(column.get(row)).into()).collect();
    let records =
        widths.into_iter().enumerate().map(|(position, width)| Record { position, cells: cells(position, width) });
    Ok(records.filter(|record| record.filled() > 0).collect())
}

/// Every record of a block becomes a row, the blank ones too.
fn parse(block: &Block, dialect: &Dialect, width: usize, wanted: &[Wanted]) -> Result<Vec<Column>> {
    let mut schema: Schema = (0..width).map(|at| Field::new(at.to_string().into(), DataType::String)).collect();
    for (column, kind) in wanted {
        schema.set_dtype_at_index(*column, kind.clone());
    }
    let mut projection: Vec<usize> = wanted.iter().map(|(column, _)| *column).collect();
    projection.sort_unstable();
    projection.dedup();
    let bytes = block.text.as_bytes();
    let rows = count(b'\n', bytes);
    limits::memory(16.0 * rows as f64 * projection.len() as f64)?;
    let options = CsvParseOptions::default().with_separator(dialect.mark as u8).with_truncate_ragged_lines(true);
    // polars' file reader would skip blank lines at a block's start, and take one that begins `x^` for zlib.
    let frame =
        read_chunk(bytes, &options, &schema, false, &projection, 0, rows, None, usize::MAX, bytes.len(), Some(0))?;
    wanted.iter().map(|(column, _)| Ok(frame.column(&column.to_string())?.clone())).collect()
}

/// Whether the text has nothing like `007`, `+7` or `-0`, which as a number would merge with another id.
fn numbers_print_back(text: &[u8], mark: u8) -> bool {
    let is_padded = |before: u8, first: u8, next: u8| {
        let begins_number = (before == mark) | !(before.is_ascii_digit() | (before == b'.'));
        (first == b'+') | ((first == b'-') & (next == b'0')) | (begins_number & (first == b'0') & next.is_ascii_digit())
    };
    let [first, second, ..] = *text else { return true };
    // Without branches, this is vectorised.
    let triples = text.iter().zip(&text[1..]).zip(&text[2..]);
    !triples.fold(is_padded(b'\n', first, second), |found, ((&before, &first), &next)| {
        found | is_padded(before, first, next)
    })
}

impl Delimited<'_> {
    fn batch(&self, block: &Block, wanted: &[Wanted], least: usize) -> Result<Batch> {
        let mut wanted = wanted.to_vec();
        let last = wanted.iter().find(|(column, _)| column + 1 == self.width).cloned();
        wanted.push(last.unwrap_or((self.width - 1, DataType::String)));
        let as_text = Vec::from_iter(wanted.iter().map(|(column, _)| (*column, DataType::String)));
        let read = |wanted: &[Wanted]| parse(block, &self.dialect, self.width, wanted);
        let typed = (wanted != as_text && numbers_print_back(block.text.as_bytes(), self.dialect.mark as u8))
            .then(|| read(&wanted).ok());
        let columns = typed.flatten().map_or_else(|| read(&as_text), Ok);
        let mut columns = columns.with_context(|| format!("line {} or one of the next", block.first_line))?;
        let last = columns.pop().context("the last column was added")?;
        let bytes = block.text.as_bytes();
        // With no row short of the last column, the right number of separators means that none is too long.
        if last.has_nulls() || count(self.dialect.mark as u8, bytes) != last.len() * (self.width - 1) {
            block.records().try_for_each(|(line, record)| self.check_width(line, record, least))?;
        }
        let has_line_breaks_in_fields = count(b'\n', bytes.trim_ascii_end()) >= last.len();
        if has_line_breaks_in_fields {
            block.records().try_for_each(|(line, record)| self.check_holds_no_rows(line, record))?;
        }
        let listed =
            if has_line_breaks_in_fields { block.records().map(|(line, _)| line).collect() } else { Vec::new() };
        Ok(Batch { columns, places: Places { unit: "line", first: block.first_line, listed } })
    }

    /// A stray quote at the start of one field and the end of a later one would swallow the rows between.
    fn check_holds_no_rows(&self, line: usize, record: &[u8]) -> Result<()> {
        let lines = Vec::from_iter(record.split(|&byte| byte == b'\n'));
        let is_row = |text: &&[u8]| count(self.dialect.mark as u8, text) + 1 == self.width;
        let has_number = |text: &&[u8]| text.iter().any(u8::is_ascii_digit);
        if self.width > 2 && lines.len() > 1 && lines.iter().all(|text| is_row(text) && has_number(text)) {
            bail!(
                "line {line} opens a quote that runs over what look like {} rows: close it or remove it",
                lines.len()
            );
        }
        Ok(())
    }

    /// polars pads a short row and cuts a long one without a word.
    fn check_width(&self, line: usize, record: &[u8], least: usize) -> Result<()> {
        let found = self.dialect.width(record);
        if (least..=self.width).contains(&found) {
            return Ok(());
        }
        let text = String::from_utf8_lossy(record).replace("\"\"", "");
        let filled = text.trim_end_matches([self.dialect.mark, ' ', '\t', '\r']);
        if filled.is_empty() || (found >= least && self.dialect.width(filled.as_bytes()) <= self.width) {
            return Ok(());
        }
        let shown: String = text.trim().replace(self.dialect.mark, &self.dialect.separator).chars().take(80).collect();
        let remedy =
            if self.is_ragged { "; --layout adjacency reads a user and then their items on each line" } else { "" };
        bail!("line {line} has {found} field(s) where {} are expected: `{shown}`{remedy}", self.width)
    }
}

impl Body for Delimited<'_> {
    fn jobs<'a>(&'a self, wanted: &'a [Wanted], least: usize) -> Result<Jobs<'a>> {
        let job = move |(number, block): (usize, Result<Block<'a>>)| {
            let block = block?;
            Ok(Box::new(move || match number {
                0 => self.batch(&block.slice(self.skipped, usize::MAX), wanted, least),
                _ => self.batch(&block, wanted, least),
            }) as Job)
        };
        Ok(Box::new(self.dialect.blocks(&self.text, BLOCK_BYTES).enumerate().map(job)))
    }
}
