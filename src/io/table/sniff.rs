//! Which separator a text has, and where its header is.

use super::dialect::Dialect;
use crate::io::{
    columns::Outline,
    limits,
    names::{self, Names, count_known},
    options::{Layout, ReadOptions},
    values::{is_missing, number},
};
use anyhow::{Result, bail};
use std::cmp::Reverse;

/// In order of preference.
const SEPARATORS: [&str; 6] = [",", "\t", ";", "::", "|", " "];
/// How far down a header is looked for.
const MOST_TITLE_ROWS: usize = 30;

pub struct Record {
    /// Among the file's records, the blank ones included.
    pub position: usize,
    pub cells: Vec<String>,
}

impl Record {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn numbers(&self) -> usize {
        self.cells.iter().filter(|cell| number(cell).is_some()).count()
    }

    /// Whether a cell that is no number holds another separator.
    fn is_joined(&self) -> bool {
        self.cells.iter().any(|cell| cell.contains([',', ';', '|']) && number(cell).is_none())
    }
}

/// The first records under one separator.
pub struct Sample {
    pub dialect: Dialect,
    records: Vec<Record>,
}

/// The case for a separator, the strongest evidence first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    known_names: usize,
    is_table: bool,
    /// Spaces are common inside fields, and commas inside numbers, so two columns or spaces prove less.
    strength: usize,
    numbers: usize,
}

/// The commonest number of fields, and whether most records have it.
fn usual_width(records: &[Record]) -> (usize, bool) {
    let widths = || records.iter().map(|record| record.cells.len());
    let counted = widths().map(|width| (widths().filter(|&other| other == width).count(), width));
    let (count, width) = counted.max().unwrap_or_default();
    (width, 2 * count > records.len())
}

impl Sample {
    /// The separator that the options give, or that reveals a header, or that gives the most regular table.
    pub fn best(options: &ReadOptions, read: impl Fn(&Dialect) -> Result<Vec<Record>>) -> Result<Self> {
        let separators = match options.separator.as_deref() {
            // Its lines are split later, since they have no columns.
            _ if options.layout == Some(Layout::Adjacency) => vec!["\x1e"],
            None => SEPARATORS.to_vec(),
            Some("tab" | "\\t") => vec!["\t"],
            Some("space") => vec![" "],
            Some(given) if given.is_empty() || given.contains(['"', '\n', '\r']) => {
                bail!("`{given}` cannot be a separator")
            }
            Some(given) => vec![given],
        };
        let mut failure = None;
        let mut samples: Vec<(Merit, Self)> = Vec::new();
        for dialect in separators.into_iter().map(Dialect::new) {
            let has_tabs = samples.iter().any(|(merit, other)| merit.is_table && other.dialect.separator == "\t");
            match read(&dialect).map(|records| Self { dialect, records }) {
                Ok(sample) if has_tabs && sample.dialect.separator == " " => {}
                Ok(sample) => samples.push((sample.merit(options), sample)),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        samples.sort_by_key(|(merit, _)| Reverse(*merit));
        match (samples.as_slice(), failure) {
            ([], Some(error)) | ([(Merit { is_table: false, .. }, _), ..], Some(error)) => Err(error),
            ([(best, first), (next, second), ..], _) if best == next && best.strength > 0 => bail!(
                "its fields may be separated by {:?} or by {:?}: say which with --separator",
                first.dialect.separator,
                second.dialect.separator
            ),
            _ => Ok(samples.swap_remove(0).1),
        }
    }

    fn merit(&self, options: &ReadOptions) -> Merit {
        let records = &self.records;
        let (width, is_regular) = usual_width(records);
        let is_table = width > 1 && is_regular;
        let is_spaced = self.dialect.separator == " ";
        let headers = records.iter().take(MOST_TITLE_ROWS).filter(|record| record.cells.len() > 1);
        let headers = headers.filter(|record| !is_spaced || (is_table && !record.is_joined()));
        let known_names = headers.map(|record| count_known(&record.cells, options)).filter(|&count| count > 1).max();
        let has_values = |record: &&Record| record.cells.iter().skip(2).any(|cell| number(cell).is_some());
        let strength = match width {
            _ if !is_table => 0,
            _ if !is_spaced => {
                if width > 2 {
                    3
                } else {
                    1
                }
            }
            _ if records.iter().all(Record::is_joined) => 0,
            _ => {
                if 2 * records.iter().filter(has_values).count() > records.len() {
                    2
                } else {
                    0
                }
            }
        };
        let numbers = if is_table { records.iter().map(Record::numbers).sum() } else { 0 };
        Merit { known_names: known_names.unwrap_or(0), is_table, strength, numbers }
    }

    /// The columns, and how many records stand above the first row.
    pub fn outline(&self, options: &ReadOptions) -> Result<(Outline, usize)> {
        if self.records.is_empty() {
            bail!(super::Empty);
        }
        let (top, has_header) = self.find_top(options);
        let first = &self.records[top];
        let body = &self.records[top + usize::from(has_header)..];
        let width = if has_header { first.cells.len() } else { usual_width(body).0 };
        limits::columns(self.records.iter().map(|record| record.cells.len()).max().unwrap_or(0))?;
        let sample = body.iter().map(|record| record.cells.clone()).collect();
        let outline = Outline { names: has_header.then(|| first.cells.clone()), width, sample };
        Ok((outline, first.position + usize::from(has_header)))
    }

    /// The first record of the table proper, and whether it is a header.
    fn find_top(&self, options: &ReadOptions) -> (usize, bool) {
        let records = &self.records;
        let width = usual_width(records).0;
        let is_header = |record: &Record| count_known(&record.cells, options) >= width.min(2) && record.numbers() == 0;
        let named = records.iter().take(MOST_TITLE_ROWS).position(is_header).filter(|&top| {
            let is_data = |record: &Record| record.filled() >= records[top].filled() && record.numbers() > 0;
            !records[..top].iter().any(is_data) && (width > 1 || top == 0 || records[top].filled() > 1)
        });
        if let Some(top) = named.filter(|_| options.header != Some(false)) {
            return (top, true);
        }
        let is_title = |record: &&Record| {
            let is_caption = width > 1 && record.filled() == 1 && record.numbers() == 0;
            is_caption
                || (record.cells[0].starts_with('#')
                    && (width == 1 || record.cells.len() != width || record.numbers() == 0))
        };
        let top = records.iter().take(records.len() - 1).take_while(is_title).count();
        let has_header = options.header.unwrap_or_else(|| match options.layout {
            Some(Layout::Wide) => heads_a_matrix(&records[top]),
            Some(Layout::Adjacency) => {
                records[top].cells[0].to_lowercase().starts_with("user") && !has_digit(&records[top].cells[0])
            }
            _ => heads_columns(&records[top], &records[top + 1..], options),
        });
        (top, has_header)
    }
}

fn has_digit(cell: &str) -> bool {
    cell.contains(|letter: char| letter.is_ascii_digit())
}

/// Whether a record is words above columns of numbers or codes, or has a name that we know.
fn heads_columns(first: &Record, rest: &[Record], options: &ReadOptions) -> bool {
    let labels_values = |column: usize| {
        let is_value = |cell: &String| number(cell).is_some() || (rest.len() > 9 && has_digit(cell));
        let values = rest.iter().filter(|record| record.cells.get(column).is_some_and(is_value));
        !first.cells[column].is_empty() && values.count() * 10 > rest.len() * 9
    };
    // A first row of text ids whose rating is `NaN` is bad data, not a header.
    let is_words = !first.cells.iter().any(|cell| has_digit(cell) || cell.parse::<f32>().is_ok());
    // Of two columns, one may be a title such as `Game`, so only the plainest names count.
    static PLAINEST: Names = Names::new(&["(user|item)(id)?|title|name|id"]);
    let has_name = if first.cells.len() > 2 {
        count_known(&first.cells, options) > 0
    } else {
        first.cells.iter().any(|cell| PLAINEST.has(cell))
    };
    let is_partly_known = first.numbers() == 0 && has_name;
    // pandas and R number the columns that have no name, after an empty cell above their index.
    let is_numbered = matches!(
        Vec::from_iter(first.cells.iter().map(String::as_str))[..],
        ["", "0", "1", ..] | ["", "V1", ..] | ["V1", "V2", ..]
    );
    (is_words && (0..first.cells.len()).any(labels_values)) || is_partly_known || is_numbered
}

/// Whether a matrix's first record names its items: it has words, or stands over the users' column, or counts upward.
fn heads_a_matrix(first: &Record) -> bool {
    let items = &first.cells[1..];
    let has_words = items.iter().any(|cell| number(cell).is_none() && !is_missing(cell));
    let is_full = items.iter().all(|cell| !cell.is_empty());
    let heads_users = first.cells[0].is_empty() || names::USER.has(&first.cells[0]);
    let ids: Vec<u64> = items.iter().map_while(|cell| cell.parse().ok()).collect();
    let counts_upward = ids.len() > 5 && ids.len() == items.len() && ids.is_sorted_by(|a, b| a < b);
    has_words || (is_full && heads_users) || counts_upward
}
