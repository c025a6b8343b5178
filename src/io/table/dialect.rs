//! Delimited text, cut into blocks that polars reads correctly.
//!
//! polars needs one byte between fields, and quotes only around whole fields. Anything else is rewritten first.

use crate::io::limits::{self, LONGEST_LINE};
use anyhow::{Context, Result, ensure};
use polars::io::csv::read::SplitLines;
use regex::Regex;
use std::{borrow::Cow, sync::OnceLock};

/// Stands for any separator that is not one byte.
const UNIT: char = '\x1f';

/// What is between fields. A space stands for any run of spaces and tabs.
pub struct Dialect {
    pub separator: String,
    /// The separator as polars gets it.
    pub mark: char,
    patterns: OnceLock<Patterns>,
}

struct Patterns {
    /// Leading records whose quotes need no change.
    sound_records: Regex,
    /// One field, quoted or bare, and what ends it.
    field: Regex,
}

/// Whole records.
pub struct Block<'a> {
    pub text: Cow<'a, str>,
    pub first_line: usize,
}

pub fn count(byte: u8, text: &[u8]) -> usize {
    memchr::memchr_iter(byte, text).count()
}

impl Block<'_> {
    /// Each record with its line number.
    pub fn records(&self) -> impl Iterator<Item = (usize, &[u8])> {
        SplitLines::new(self.text.as_bytes(), Some(b'"'), b'\n', None).scan(self.first_line, |next_line, record| {
            let line = *next_line;
            *next_line += 1 + count(b'\n', record);
            Some((line, record))
        })
    }

    /// The records from position `start` up to `end`.
    pub fn slice(&self, start: usize, end: usize) -> Block<'_> {
        let offset = |position| self.records().take(position).map(|(_, record)| record.len() + 1).sum::<usize>();
        let [start, end] = [start, end].map(|position| offset(position).min(self.text.len()));
        let first_line = self.first_line + count(b'\n', &self.text.as_bytes()[..start]);
        Block { text: self.text[start..end].into(), first_line }
    }
}

impl Dialect {
    pub fn new(separator: &str) -> Self {
        let mark = if separator.len() == 1 && separator != " " { separator.as_bytes()[0].into() } else { UNIT };
        Self { separator: separator.into(), mark, patterns: OnceLock::new() }
    }

    /// How many fields a record of a block has.
    pub fn width(&self, record: &[u8]) -> usize {
        let unquoted = record.split(|&byte| byte == b'"').step_by(2);
        1 + unquoted.map(|text| count(self.mark as u8, text)).sum::<usize>()
    }

    /// Blocks of about `size` bytes. They end after an error.
    pub fn blocks<'a>(&'a self, mut rest: &'a str, size: usize) -> impl Iterator<Item = Result<Block<'a>>> + 'a {
        let mut next_line = 1;
        std::iter::from_fn(move || {
            let before = Some(rest).filter(|rest| !rest.is_empty())?;
            let text = self.take_block(&mut rest, size);
            let first_line = next_line;
            next_line += count(b'\n', &before.as_bytes()[..before.len() - rest.len()]);
            rest = if text.is_ok() { rest } else { "" };
            Some(text.map(|text| Block { text, first_line }).with_context(|| format!("line {next_line}")))
        })
    }

    /// Moves `rest` past one block, or to the line that is at fault.
    fn take_block<'a>(&self, rest: &mut &'a str, size: usize) -> Result<Cow<'a, str>> {
        let bytes = rest.as_bytes();
        let last_line = memchr::memrchr(b'\n', &bytes[..size.min(bytes.len() - 1)]).map_or(0, |at| at + 1);
        let length = memchr::memchr(b'\n', &bytes[last_line..]).map_or(bytes.len() - last_line, |at| at + 1);
        limits::line(length).inspect_err(|_| *rest = &rest[last_line..])?;
        let (window, beyond) = rest.split_at(last_line + length);
        if memchr::memchr(b'"', window.as_bytes()).is_none() {
            *rest = beyond;
            return Ok(self.remark(window));
        }
        let mut block = String::new();
        while rest.len() > beyond.len() {
            let window = &rest[..rest.len() - beyond.len()];
            let sound = self.patterns().sound_records.find(window).map_or("", |found| found.as_str());
            block += &self.remark(sound);
            *rest = &rest[sound.len()..];
            if sound.len() < window.len() {
                *rest = &rest[self.requote(rest, &mut block)?..];
            }
        }
        Ok(block.into())
    }

    /// Puts `mark` in place of each separator.
    fn remark<'a>(&self, text: &'a str) -> Cow<'a, str> {
        const MARK: &str = "\x1f";
        let unspaced = |line: &str| Vec::from_iter(line.split_ascii_whitespace()).join(MARK) + "\n";
        match self.separator.as_str() {
            " " => text.lines().map(unspaced).collect(),
            _ if self.mark != UNIT => text.into(),
            separator => text.replace(separator, MARK).into(),
        }
    }

    /// Rewrites one record that has spaces around quotes, Spark's `\"`, or stray ones as in `12" Single`. Returns its length.
    fn requote(&self, text: &str, block: &mut String) -> Result<usize> {
        let text = &text[..text.floor_char_boundary(LONGEST_LINE + 4)];
        for field in self.patterns().field.captures_iter(text) {
            let end = field.get_match().end();
            let bare = field.name("bare").map_or("", |bare| bare.as_str());
            let is_unclosed = bare.starts_with('"') && count(b'"', bare.as_bytes()) == 1 && !text[end..].contains('"');
            ensure!(!is_unclosed, "it opens a quote that never closes");
            limits::line(end)?;
            let plain = field.name("spark").map_or(bare.into(), |spark| spark.as_str().replace("\\\"", "\""));
            let content = field.name("quoted").map_or(plain.replace('"', "\"\""), |quoted| quoted.as_str().into());
            *block += &if content.is_empty() { content } else { format!("\"{content}\"") };
            let is_last = field.name("separator").is_none();
            block.push(if is_last { '\n' } else { self.mark });
            if is_last {
                return Ok(end);
            }
        }
        block.push('\n');
        Ok(text.len())
    }

    fn patterns(&self) -> &Patterns {
        self.patterns.get_or_init(|| {
            let separator = if self.separator == " " { r"[ \t]+".into() } else { regex::escape(&self.separator) };
            let padding = if self.separator == "\t" { " " } else { r" \t" };
            let inside = r#"(?:[^"]|"")*"#;
            let escaped = r#"(?:[^"\\\n]|\\.)*"#;
            let field = format!(r#"(?:"{inside}"|[^"\n{separator}]*)"#);
            let record = if self.mark == UNIT { r#"[^"\n]*"#.into() } else { format!("{field}(?:{separator}{field})*\r?") };
            let any_field = format!(
                r#"[{padding}]*(?:"(?:(?<spark>{escaped})|(?<quoted>{inside}))"[{padding}\r]*?|(?<bare>[^\n]*?))(?:\n|\z|(?<separator>{separator}))"#
            );
            let compile = |pattern: &str| Regex::new(pattern).expect("the separator is escaped");
            Patterns { sound_records: compile(&format!(r"\A(?:{record}\n)*")), field: compile(&any_field) }
        })
    }
}
