//! Any table, as batches of polars columns: delimited text, Parquet, JSON Lines or a frame.

use super::{
    columns::{Outline, ReadOptions, known_names},
    delimited::{self, Record, Records},
    numbers,
    source::Blob,
    values,
};
use crate::{compute::memory, interrupt};
use anyhow::{Context, Result, bail, ensure};
use polars::prelude::*;
use serde_json::Value;
use std::{io::Cursor, path::Path};

const BATCH_BYTES: usize = 1 << 22;
/// From this size, a file of plain numbers takes the short cut in [`numbers`].
const LARGE_BYTES: usize = 1 << 23;
const BATCH_ROWS: usize = 1 << 18;
const MOST_COLUMNS: usize = 10_000;

/// An open table.
pub struct Sheet {
    pub name: String,
    pub outline: Outline,
    /// What was understood of the file's form, for the summary.
    pub form: String,
    content: Content,
}

enum Content {
    Text { text: String, separator: String, start: usize, line: usize },
    Frame(DataFrame),
}

/// Some rows of the columns that were asked for.
pub struct Batch {
    pub columns: Vec<Column>,
    places: Places,
}

enum Places {
    LinesFrom(usize),
    Lines(Vec<usize>),
    RowsFrom(usize),
}

impl Batch {
    /// Where a row stands in the file, for messages.
    pub fn place(&self, row: usize) -> String {
        match &self.places {
            Places::LinesFrom(first) => format!("line {}", first + row),
            Places::Lines(lines) => format!("line {}", lines[row]),
            Places::RowsFrom(first) => format!("row {}", first + row),
        }
    }
}

/// A column as text. Whole floats lose their `.0`, since pandas stores ids with gaps as floats.
pub fn as_text(column: &Column) -> Result<StringChunked> {
    let text = column.cast(&DataType::String)?.str()?.clone();
    Ok(if column.dtype().is_float() { text.apply_values(|number| number.trim_end_matches(".0").into()) } else { text })
}

/// What to do with a row that has too few fields.
#[derive(Clone, Copy, PartialEq)]
pub enum ShortRows {
    Refuse,
    Pad,
}

impl Sheet {
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Self> {
        Self::open(Blob::read(path)?, options)
    }

    pub(super) fn open(blob: Blob, options: &ReadOptions) -> Result<Self> {
        let name = blob.name.clone();
        if blob.bytes.starts_with(b"PAR1") {
            let frame = crate::guard::catch(|| read_parquet(blob.bytes));
            return Self::from_frame(
                &name,
                &frame.with_context(|| format!("cannot read the Parquet file {name}"))?,
                "Parquet",
            );
        }
        let is_workbook = blob.bytes.starts_with(b"PK\x03\x04") || blob.bytes.starts_with(b"\xd0\xcf\x11\xe0");
        ensure!(!is_workbook, "{name} is a workbook or an archive: save the sheet as CSV");
        Self::from_text(name, blob.into_text()?, options)
    }

    pub(super) fn from_text(name: String, text: String, options: &ReadOptions) -> Result<Self> {
        let start = text.trim_start();
        ensure!(!start.is_empty(), "{name} is empty");
        ensure!(!start.bytes().take(4096).any(|byte| byte == 0), "{name} is not text: save it as UTF-8 CSV");
        if start.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"')) {
            return Self::from_frame(&name, &read_json_lines(&text).with_context(|| name.clone())?, "JSON Lines");
        }
        let names = |record: &Record| record.fields.iter().map(|field| field.to_string()).collect::<Vec<_>>();
        let header_names =
            |record: &Record| if record.fields.len() > MOST_COLUMNS { 0 } else { known_names(&names(record), options) };
        let separator = match options.separator.as_deref() {
            None => delimited::find_separator(&text, header_names),
            Some("tab" | "\\t") => "\t",
            Some("space") => " ",
            Some(given) if given.is_empty() || given.contains(['"', '\n', '\r']) => {
                bail!("`{given}` cannot be a separator")
            }
            Some(given) => given,
        };
        let records = delimited::sample(&text, separator);
        if records.is_empty() {
            Records::new(&text, separator).read(&mut Record::default()).with_context(|| name.clone())?;
            bail!("{name} is empty");
        }
        let (top, has_header) = find_top(&records, options.header, header_names);
        let body = &records[top + usize::from(has_header)..];
        let width = if has_header { records[top].fields.len() } else { delimited::usual_width(body).0 };
        ensure!(width <= MOST_COLUMNS, "{name} has more than the limit of {MOST_COLUMNS} columns");
        let mut cursor =
            Records { position: records[top].start, line: records[top].line, ..Records::new(&text, separator) };
        if has_header {
            cursor.read(&mut Record::default())?;
        }
        let skipped = if top > 0 { format!(", {top} row(s) above the table skipped") } else { String::new() };
        let form = format!("{separator:?} between fields, {} header{skipped}", if has_header { "a" } else { "no" });
        let outline = Outline {
            names: has_header.then(|| names(&records[top])),
            width,
            sample: body.iter().map(names).collect(),
        };
        let (start, line, separator) = (cursor.position, cursor.line, separator.to_owned());
        Ok(Self { name, outline, form, content: Content::Text { text, separator, start, line } })
    }

    pub fn from_frame(name: &str, frame: &DataFrame, form: &str) -> Result<Self> {
        let head = frame.head(Some(50));
        let cells: Vec<_> = head.columns().iter().map(|column| as_text(column).ok()).collect();
        let cell = |column: &Option<StringChunked>, row| {
            column.as_ref().and_then(|column| column.get(row)).unwrap_or("").to_owned()
        };
        let sample = (0..head.height()).map(|row| cells.iter().map(|column| cell(column, row)).collect()).collect();
        let names = Some(frame.get_column_names().iter().map(|name| name.to_string()).collect());
        let outline = Outline { names, width: frame.width(), sample };
        Ok(Self { name: name.into(), outline, form: form.into(), content: Content::Frame(frame.clone()) })
    }

    /// Calls `take` with the `wanted` columns of every row, a batch at a time. Errors gain the file's name.
    /// The column `decimal` may come as numbers that are not quite what was written.
    pub fn batches(
        &self,
        wanted: &[usize],
        decimal: Option<usize>,
        short: ShortRows,
        mut take: impl FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        let mut each = || match &self.content {
            Content::Frame(frame) => (0..frame.height()).step_by(BATCH_ROWS).try_for_each(|first| {
                let columns =
                    wanted.iter().map(|&column| frame.columns()[column].slice(first as i64, BATCH_ROWS)).collect();
                take(&Batch { columns, places: Places::RowsFrom(first + 1) })
            }),
            Content::Text { text, separator, start, line } => {
                let mut records = Records { text, separator, position: *start, line: *line };
                while records.position < text.len() {
                    interrupt::check()?;
                    match self.regular_batch(&mut records, wanted, decimal) {
                        Some(batch) => take(&batch)?,
                        None => take(&self.irregular_batch(&mut records, wanted, short)?)?,
                    }
                }
                Ok(())
            }
        };
        each().with_context(|| self.name.clone())
    }

    /// Calls `take` with each row's trimmed cells and its place. Absent columns give empty cells.
    pub fn rows<const N: usize>(
        &self,
        wanted: [Option<usize>; N],
        short: ShortRows,
        mut take: impl FnMut([&str; N]) -> Result<()>,
    ) -> Result<()> {
        self.batches(&wanted.map(|column| column.unwrap_or(0)), None, short, |batch| {
            let columns = batch.columns.iter().map(as_text).collect::<Result<Vec<_>>>()?;
            for row in 0..columns[0].len() {
                let cells: [&str; N] = std::array::from_fn(|at| {
                    values::unshielded(wanted[at].and_then(|_| columns[at].get(row)).unwrap_or("").trim())
                });
                if cells.iter().any(|cell| !cell.is_empty()) {
                    take(cells).with_context(|| batch.place(row))?;
                }
            }
            Ok(())
        })
    }

    /// The next block, if every line in it is one whole row without quotes.
    fn regular_batch(&self, records: &mut Records, wanted: &[usize], decimal: Option<usize>) -> Option<Batch> {
        let rest = &records.text.as_bytes()[records.position..];
        let end =
            if rest.len() <= BATCH_BYTES { rest.len() } else { memchr::memrchr(b'\n', &rest[..BATCH_BYTES])? + 1 };
        let shape = numbers::Shape { separator: records.separator.as_bytes(), width: self.outline.width, decimal };
        let plain = (records.text.len() >= LARGE_BYTES).then(|| numbers::read(&rest[..end], shape)).flatten();
        let columns = plain.or_else(|| read_with_polars(&rest[..end], shape))?;
        let places = Places::LinesFrom(records.line);
        (records.position, records.line) = (records.position + end, records.line + columns[0].len());
        Some(Batch { columns: wanted.iter().map(|&column| columns[column].clone()).collect(), places })
    }

    fn irregular_batch(&self, records: &mut Records, wanted: &[usize], short: ShortRows) -> Result<Batch> {
        let mut builders: Vec<_> = wanted.iter().map(|_| StringChunkedBuilder::new(PlSmallStr::EMPTY, 0)).collect();
        let (end, width) = (records.position + BATCH_BYTES, self.outline.width);
        // Unnamed columns at the end come from a trailing separator, which rows may lack.
        let named = |names: &Vec<String>| names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let least =
            self.outline.names.as_ref().map(named).unwrap_or(0).max(wanted.iter().max().map_or(0, |last| last + 1));
        let (mut record, mut lines) = (Record::default(), Vec::new());
        while records.position < end && records.read(&mut record)? {
            let found = record.fields.len();
            if (found < least && short == ShortRows::Refuse)
                || record.fields.iter().skip(width).any(|field| !field.is_empty())
            {
                let text: String = records.text[record.start..records.position].trim().chars().take(80).collect();
                bail!("line {} has {found} field(s) where {width} are expected: `{text}`", record.line);
            }
            for (builder, &column) in builders.iter_mut().zip(wanted) {
                builder.append_value(record.fields.get(column).map_or("", |field| field));
            }
            lines.push(record.line);
        }
        let columns = builders.into_iter().map(|builder| builder.finish().into_column()).collect();
        Ok(Batch { columns, places: Places::Lines(lines) })
    }
}

fn read_with_polars(block: &[u8], numbers::Shape { separator, width, .. }: numbers::Shape) -> Option<Vec<Column>> {
    let &[separator] = separator else { return None };
    let count = |byte| memchr::memchr_iter(byte, block).count();
    let lines = count(b'\n') + usize::from(!block.ends_with(b"\n"));
    if separator == b' '
        || width < 2
        || memchr::memchr(b'"', block).is_some()
        || count(separator) != lines * (width - 1)
    {
        return None;
    }
    let schema = Schema::from_iter(
        (0..width).map(|column| Field::new(format!("column_{}", column + 1).into(), DataType::String)),
    );
    let frame = CsvReadOptions::default()
        .with_has_header(false)
        .with_schema(Some(Arc::new(schema)))
        .map_parse_options(|options| options.with_separator(separator).with_quote_char(None))
        .into_reader_with_file_handle(Cursor::new(block))
        .finish();
    frame.ok().filter(|frame| frame.height() == lines).map(DataFrame::into_columns)
}

/// The first record of the table proper, and whether it is a header.
fn find_top(records: &[Record], header: Option<bool>, header_names: impl Fn(&Record) -> usize) -> (usize, bool) {
    let is_number = |field: &str| values::number(field).is_some();
    let has_number = |record: &Record| record.fields.iter().any(|field| is_number(field));
    let width = delimited::usual_width(records).0;
    let named = records
        .iter()
        .take(delimited::MOST_TITLE_ROWS)
        .position(|record| header_names(record) >= width.min(2) && !has_number(record));
    // Rows of data never stand above a header.
    let named = named.filter(|&top| {
        records[..top].iter().all(|record| record.filled() < records[top].filled() || !has_number(record))
    });
    if let Some(top) =
        named.filter(|&top| header != Some(false) && (width > 1 || top == 0 || records[top].filled() > 1))
    {
        return (top, true);
    }
    let is_title = |record: &Record| {
        width > 1 && ((record.filled() == 1 && !has_number(record)) || record.fields[0].starts_with('#'))
    };
    let top = records.iter().take(records.len() - 1).take_while(|record| is_title(record)).count();
    let (first, rest) = (&records[top], &records[top + 1..]);
    let labels_numbers = |column: usize| {
        let numbers = rest.iter().filter(|record| record.fields.get(column).is_some_and(|field| is_number(field)));
        !first.fields[column].is_empty() && numbers.count() * 10 > rest.len() * 9
    };
    let has_digit = |field: &str| field.contains(|letter: char| letter.is_ascii_digit());
    // A first row of text ids whose rating is `NaN` is bad data, not a header.
    let is_value = |field: &str| has_digit(field) || field.parse::<f32>().is_ok();
    let unknown_header =
        !first.fields.iter().any(|field| is_value(field)) && (0..first.fields.len()).any(labels_numbers);
    let partly_known = width > 2 && header_names(first) > 0 && !has_number(first);
    (top, header.unwrap_or(unknown_header || partly_known))
}

fn read_parquet(bytes: Vec<u8>) -> Result<DataFrame> {
    let mut reader = ParquetReader::new(Cursor::new(bytes));
    let cells = reader.num_rows()? as f64 * reader.schema()?.len() as f64;
    memory::require(2.0 * cells, "the table", "keep fewer rows or columns")?;
    Ok(reader.finish()?)
}

/// Values become text, so that no id is rounded and no type is guessed from the first rows.
fn read_json_lines(text: &str) -> Result<DataFrame> {
    let mut columns: Vec<(String, StringChunkedBuilder)> = Vec::new();
    let mut height = 0;
    for object in serde_json::Deserializer::from_str(text).into_iter::<serde_json::Map<String, Value>>() {
        let object = object?;
        for key in object.keys() {
            if !columns.iter().any(|(name, _)| name == key) {
                ensure!(columns.len() < MOST_COLUMNS, "it has more than the limit of {MOST_COLUMNS} keys");
                let mut builder = StringChunkedBuilder::new(key.into(), 0);
                (0..height).for_each(|_| builder.append_null());
                columns.push((key.clone(), builder));
            }
        }
        for (name, builder) in &mut columns {
            builder.append_value(object.get(name).map(json_text).unwrap_or_default());
        }
        height += 1;
    }
    Ok(DataFrame::new(height, columns.into_iter().map(|(_, builder)| builder.finish().into_column()).collect())?)
}

fn json_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(json_text).collect::<Vec<_>>().join("|"),
        other => other.to_string().trim_end_matches(".0").into(),
    }
}
