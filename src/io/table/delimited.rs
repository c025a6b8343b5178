//! Splitting text into records, and finding its separator.

use anyhow::{Result, bail};
use std::borrow::Cow;

/// In order of preference. A space stands for any run of spaces and tabs.
const SEPARATORS: [&str; 6] = ["::", "\t", ";", ",", "|", " "];
const SAMPLE_RECORDS: usize = 200;
/// How far down a header is looked for.
pub const MOST_TITLE_ROWS: usize = 30;
const LONGEST_RECORD: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Record<'a> {
    pub line: usize,
    /// Byte offset of the record's start.
    pub start: usize,
    pub fields: Vec<Cow<'a, str>>,
}

impl Record<'_> {
    pub fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }
}

/// Reads the records that polars cannot: `::` or spaces between fields, spaces around quotes,
/// blank and short rows. It also knows their line numbers.
pub struct Records<'a> {
    pub text: &'a str,
    pub separator: &'a str,
    pub position: usize,
    pub line: usize,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, separator: &'a str) -> Self {
        Self { text, separator, position: 0, line: 1 }
    }

    /// Reads the next record that is not blank, with its fields trimmed. False at the end.
    pub fn read(&mut self, record: &mut Record<'a>) -> Result<bool> {
        while self.position < self.text.len() {
            (record.line, record.start) = (self.line, self.position);
            record.fields.clear();
            loop {
                record.fields.push(self.field()?);
                if self.position - record.start > LONGEST_RECORD {
                    bail!("line {} is longer than the limit of 1 MiB", record.line);
                }
                if !self.pass_separator() {
                    break;
                }
            }
            self.position += if self.rest().starts_with("\r\n") { 2 } else { self.rest().len().min(1) };
            self.line += 1;
            if record.filled() > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    fn at_line_end(&self) -> bool {
        matches!(self.rest().as_bytes().first(), None | Some(b'\n' | b'\r'))
    }

    fn pass_padding(&mut self) {
        let is_padding = |&byte: &u8| byte == b' ' || (byte == b'\t' && self.separator != "\t");
        self.position += self.rest().bytes().take_while(is_padding).count();
    }

    fn pass_separator(&mut self) -> bool {
        if self.separator == " " {
            self.pass_padding();
            return !self.at_line_end();
        }
        let found = self.rest().starts_with(self.separator);
        self.position += if found { self.separator.len() } else { 0 };
        found
    }

    fn field(&mut self) -> Result<Cow<'a, str>> {
        self.pass_padding();
        if let Some(quoted) = self.quoted_field()? {
            return Ok(quoted);
        }
        let (rest, separator) = (self.rest(), self.separator.as_bytes());
        let bytes = &rest.as_bytes()[..rest.len().min(LONGEST_RECORD + 1)];
        let ends = |at: usize| match bytes[at] {
            b'\n' | b'\r' => true,
            b'\t' if separator == b" " => true,
            byte => byte == separator[0] && bytes[at..].starts_with(separator),
        };
        let length = (0..bytes.len()).find(|&at| ends(at)).unwrap_or_else(|| rest.ceil_char_boundary(bytes.len()));
        self.position += length;
        Ok(rest[..length].trim().into())
    }

    /// `None` if the field is not quoted, or merely starts with a quote, as in `"Great" Escape`.
    fn quoted_field(&mut self) -> Result<Option<Cow<'a, str>>> {
        let Some(inside) = self.rest().strip_prefix('"') else { return Ok(None) };
        let mut end = 0;
        loop {
            let Some(quote) = inside[end..].find('"') else {
                bail!("line {} opens a quote that never closes", self.line)
            };
            end += quote;
            if !inside[end..].starts_with("\"\"") {
                break;
            }
            end += 2;
        }
        let (start, content) = (self.position, &inside[..end]);
        self.position += end + 2;
        if self.separator != " " {
            self.pass_padding();
        }
        if !self.at_line_end() && !self.rest().starts_with(self.separator) {
            self.position = start;
            return Ok(None);
        }
        self.line += content.matches('\n').count();
        let content = content.trim();
        Ok(Some(if content.contains('"') { content.replace("\"\"", "\"").into() } else { content.into() }))
    }
}

/// The first records, up to any that is malformed.
pub fn sample<'a>(text: &'a str, separator: &'a str) -> Vec<Record<'a>> {
    let (mut records, mut record) = (Records::new(text, separator), Record::default());
    std::iter::from_fn(|| records.read(&mut record).ok()?.then(|| record.clone())).take(SAMPLE_RECORDS).collect()
}

/// The commonest number of fields, and the share of records that have it.
pub fn usual_width(records: &[Record]) -> (usize, f64) {
    let widths = || records.iter().map(|record| record.fields.len());
    let (count, width) =
        widths().map(|width| (widths().filter(|&other| other == width).count(), width)).max().unwrap_or_default();
    (width, count as f64 / records.len().max(1) as f64)
}

/// The separator that reveals a header, or else gives the most regular table.
pub fn find_separator(text: &str, header_names: impl Fn(&Record) -> usize) -> &'static str {
    let merit = |separator: &'static str| {
        let records = sample(text, separator);
        let (width, share) = usual_width(&records);
        let names = records.iter().take(MOST_TITLE_ROWS).map(&header_names).max().unwrap_or(0);
        // Spaces are common inside fields, and commas inside numbers, so each needs more evidence.
        let has_numbers =
            |record: &Record| record.fields.iter().skip(2).any(|field| super::values::number(field).is_some());
        let is_joined = |field: &Cow<str>| field.contains([',', ';', '|']) && super::values::number(field).is_none();
        let spaced_table = width > 2
            && !records.iter().all(|record| record.fields.iter().any(is_joined))
            && records.iter().filter(|record| has_numbers(record)).count() * 2 > records.len();
        let is_table = width > 1 && share > 0.5;
        let strength =
            if separator == " " { if spaced_table { 2 } else { 0 } } else { width.min(3) - usize::from(width == 2) };
        let named = if names > 1 && (separator != " " || is_table) { names } else { 0 };
        (named, is_table, if is_table { strength } else { 0 })
    };
    SEPARATORS.into_iter().rev().max_by_key(|separator| merit(separator)).unwrap_or(",")
}
