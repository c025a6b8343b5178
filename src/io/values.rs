//! Cells as text and as numbers.

use anyhow::Result;
use polars::prelude::*;
use std::borrow::Cow;

/// A finite number, with a decimal point or comma.
#[inline]
pub fn number(text: &str) -> Option<f32> {
    let parsed =
        fast_float2::parse(text).or_else(|_| fast_float2::parse(text.trim().replace(',', ".").replace('−', "-")));
    parsed.ok().filter(|value: &f32| value.is_finite())
}

/// The first four digits in a row, as in `1995`, `(1995)` or `1995-12-15`.
pub fn year(cell: &str) -> Option<i32> {
    cell.split(|letter: char| !letter.is_ascii_digit()).find(|digits| digits.len() == 4)?.parse().ok()
}

/// A like as 1, and a dislike as 0.
pub fn verdict(text: &str) -> Option<f32> {
    let words = ["false", "true", "no", "yes", "dislike", "like", "down", "up"];
    words.iter().position(|word| word.eq_ignore_ascii_case(text.trim())).map(|at| (at % 2) as f32)
}

/// Whether a cell is empty, or is how a database, pandas, R or Excel writes that.
#[inline]
pub fn is_missing(cell: &str) -> bool {
    matches!(cell, "" | "NA" | "N/A" | "n/a" | "<NA>" | "NaN" | "nan" | "NULL" | "null" | "\\N")
        || matches!(cell, "#N/A" | "#REF!" | "#VALUE!" | "#DIV/0!" | "#NAME?")
}

const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
pub fn shielded(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(FORMULA_STARTS) && text.parse::<i128>().is_err();
    if is_formula { format!("'{text}").into() } else { text.into() }
}

/// A cell without its padding, or the apostrophe of [`shielded`].
#[inline]
pub fn trimmed(cell: Option<&str>) -> &str {
    let text = cell.unwrap_or("");
    if let [b'0'..=b'z', .., b'0'..=b'z'] | [b'0'..=b'z'] = text.as_bytes() {
        return text;
    }
    let text = text.trim();
    text.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(text)
}

/// The members of a cell such as `A|B`, `A, B` or `['A', 'B']`.
pub fn members(cell: &str) -> impl Iterator<Item = &str> {
    let padding: &[char] = if cell.contains('[') { &[' ', '[', ']', '"', '\''] } else { &[' '] };
    cell.split(['|', ',', ';', '\t'])
        .map(move |member| member.trim_matches(padding))
        .filter(|member| !member.is_empty())
}

/// A whole float has no `.0`, since pandas stores ids with gaps as floats. From `exact` up, digits have
/// been lost, and it is written as [`is_rounded`] expects.
pub fn float_text(number: f64, exact: f64) -> String {
    if number.abs() >= exact { format!("{number:e}").replace('e', "e+") } else { number.to_string() }
}

/// Whether an id is a long number that was rounded, as in `1.23457E+15`.
pub fn is_rounded(id: &str) -> bool {
    let parts = id.split_once("E+").or_else(|| id.split_once("e+"));
    parts.is_some_and(|(digits, power)| number(digits).is_some() && power.parse::<u8>().is_ok_and(|power| power > 6))
}

/// Any column as text.
pub fn as_text(column: &Column) -> Result<StringChunked> {
    let floats = |exact: f64| {
        let numbers = column.cast(&DataType::Float64)?;
        anyhow::Ok(numbers.f64()?.iter().map(|number| Some(float_text(number?, exact))).collect())
    };
    let list = |members: Series| {
        let members = as_text(&members.into_column())?;
        anyhow::Ok(format!("[{}]", Vec::from_iter(members.iter().flatten()).join(", ")))
    };
    let plain = || anyhow::Ok(column.cast(&DataType::String)?.str()?.clone());
    Ok(match column.dtype() {
        DataType::Float32 => floats(2_f64.powi(24))?,
        DataType::Float64 => floats(2_f64.powi(53))?,
        DataType::Decimal(_, 1..) => {
            plain()?.apply_values(|number| number.trim_end_matches('0').trim_end_matches('.').into())
        }
        DataType::Binary => column.binary()?.iter().map(|bytes| bytes.map(binary_text)).collect(),
        DataType::List(_) => {
            let lists = column.list()?;
            (0..lists.len()).map(|row| lists.get_as_series(row).map(list).transpose()).collect::<Result<_>>()?
        }
        // Without a database of time zones, polars prints only a time that has none.
        DataType::Datetime(unit, Some(_)) => {
            as_text(&column.cast(&DataType::Int64)?.cast(&DataType::Datetime(*unit, None))?)?
        }
        _ => plain()?,
    })
}

/// Text as it is, and other bytes, such as a UUID's, in hexadecimal.
fn binary_text(bytes: &[u8]) -> String {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains(char::is_control));
    text.map_or_else(|| hex::encode(bytes), str::to_owned)
}
