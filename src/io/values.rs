//! Numbers and times as people write them.

use chrono::{DateTime, NaiveDate, NaiveDateTime};
use std::borrow::Cow;

/// A finite number, with a decimal point or comma.
#[inline]
pub fn number(text: &str) -> Option<f32> {
    let parsed =
        fast_float2::parse(text).or_else(|_| fast_float2::parse(text.trim().replace(',', ".").replace('−', "-")));
    parsed.ok().filter(|value: &f32| value.is_finite())
}

/// A like as 1, and a dislike as 0.
pub fn verdict(text: &str) -> Option<f32> {
    ["false", "true", "no", "yes"]
        .iter()
        .position(|word| word.eq_ignore_ascii_case(text.trim()))
        .map(|at| (at % 2) as f32)
}

const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
pub fn shielded(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(FORMULA_STARTS) && text.parse::<i128>().is_err();
    if is_formula { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`shielded`], so that our own files read back as they were.
#[inline]
pub fn unshielded(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(text)
}

/// A time as seconds. Dates such as 01/02/2024 have two readings; all others have one, twice.
#[derive(Clone, Copy)]
pub struct Time {
    pub day_first: Option<i64>,
    pub month_first: Option<i64>,
}

impl Time {
    pub fn exactly(seconds: i64) -> Self {
        Self { day_first: Some(seconds), month_first: Some(seconds) }
    }
}

#[inline]
pub fn time(text: &str) -> Option<Time> {
    text.parse().ok().map(Time::exactly).or_else(|| written_time(text.trim()))
}

fn written_time(text: &str) -> Option<Time> {
    const YEAR_FIRST: [&str; 3] = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"];
    const NAMED_MONTH: [&str; 6] = ["%d %B %Y", "%d-%B-%y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%A, %B %d, %Y"];
    const DAY_FIRST: [&str; 6] = ["%d/%m/%y", "%d/%m/%Y", "%d.%m.%y", "%d.%m.%Y", "%d-%m-%y", "%d-%m-%Y"];
    const MONTH_FIRST: [&str; 4] = ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"];
    if let Ok(seconds) = text.replace(',', ".").parse::<f64>() {
        return seconds.is_finite().then(|| Time::exactly(seconds as i64));
    }
    let year_leads = text.bytes().take_while(u8::is_ascii_digit).count() == 4;
    let certain = if year_leads { date(text, &YEAR_FIRST) } else { date(text, &NAMED_MONTH) };
    if let Some(seconds) = certain.or_else(|| Some(text.parse::<DateTime<chrono::FixedOffset>>().ok()?.timestamp())) {
        return Some(Time::exactly(seconds));
    }
    let (day_first, month_first) = (date(text, &DAY_FIRST), date(text, &MONTH_FIRST));
    day_first.or(month_first).map(|_| Time { day_first, month_first })
}

fn date(text: &str, formats: &[&str]) -> Option<i64> {
    const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
    formats.iter().find_map(|format| {
        let (day, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
        let clock = match rest.trim_end_matches('Z') {
            "" => chrono::NaiveTime::MIN,
            rest => {
                let clock = rest.strip_prefix([' ', 'T', ','])?.trim();
                CLOCKS.iter().find_map(|format| chrono::NaiveTime::parse_from_str(clock, format).ok())?
            }
        };
        Some(NaiveDateTime::new(day, clock).and_utc().timestamp())
    })
}
