//! Times as people write them, kept in their order to the nanosecond.

use super::{
    clock::Clock,
    options::DateOrder,
    table::Places,
    values::{self, as_text},
};
use anyhow::{Context, Result, ensure};
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveTime, Utc};
use polars::prelude::*;

/// A row without a time counts as the earliest.
pub const UNKNOWN: i64 = i64::MIN;
const NANOS: i64 = 1_000_000_000;

/// Dates such as 01/02/2024 have two readings; all others have one, twice.
#[derive(Clone, Copy)]
pub struct Time {
    day_first: Option<i64>,
    month_first: Option<i64>,
    /// Billionths of a second, or of whatever a number counts.
    nanos: u32,
    is_date: bool,
}

impl Time {
    fn exactly(whole: i64, nanos: u32) -> Self {
        Self { day_first: Some(whole), month_first: Some(whole), nanos, is_date: false }
    }

    fn date(seconds: i64, nanos: u32) -> Self {
        Self { is_date: true, ..Self::exactly(seconds, nanos) }
    }
}

pub fn time(text: &str) -> Option<Time> {
    const YEAR_FIRST: [&str; 3] = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"];
    const NAMED_MONTH: [&str; 7] =
        ["%d %B %Y", "%d-%B-%y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%A, %B %d, %Y", "%m %d, %Y"];
    // As PostgreSQL and Goodreads write them.
    const ZONED: [&str; 2] = ["%Y-%m-%d %H:%M:%S%.f%#z", "%a %b %d %H:%M:%S %z %Y"];
    const DAY_FIRST: [&str; 6] = ["%d/%m/%y", "%d/%m/%Y", "%d.%m.%y", "%d.%m.%Y", "%d-%m-%y", "%d-%m-%Y"];
    const MONTH_FIRST: [&str; 4] = ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"];
    if let Ok(whole) = text.parse() {
        return Some(Time::exactly(whole, 0));
    }
    if let Ok(number) = text.replace(',', ".").parse::<f64>() {
        let nanos = (number - number.floor()) * NANOS as f64;
        return number.is_finite().then(|| Time::exactly(number.floor() as i64, nanos as u32));
    }
    let year_leads = text.bytes().take_while(u8::is_ascii_digit).count() == 4;
    let certain = if year_leads { date(text, &YEAR_FIRST) } else { date(text, &NAMED_MONTH) };
    let zoned = || {
        let standard = text.parse::<DateTime<FixedOffset>>().or_else(|_| DateTime::parse_from_rfc2822(text));
        standard.ok().or_else(|| ZONED.iter().find_map(|format| DateTime::parse_from_str(text, format).ok()))
    };
    if let Some(moment) = certain.or_else(|| Some(zoned()?.to_utc())) {
        return Some(Time::date(moment.timestamp(), moment.timestamp_subsec_nanos()));
    }
    let readings = [date(text, &DAY_FIRST), date(text, &MONTH_FIRST)];
    let [day_first, month_first] = readings.map(|moment| Some(moment?.timestamp()));
    Some(Time { day_first, month_first, nanos: readings[0].or(readings[1])?.timestamp_subsec_nanos(), is_date: true })
}

/// One time on its own, unless it has two readings.
pub fn only_reading(text: &str) -> Option<(i64, Clock)> {
    let mut times = Times::default();
    times.push(time(text).filter(|time| time.day_first == time.month_first)?);
    let (ticks, clock) = times.resolve(None, &mut Vec::new()).ok()?;
    Some((ticks[0], clock))
}

/// Numbers such as 20240131 as seconds, if all are such.
fn compact_dates(numbers: &[i64]) -> Option<Vec<i64>> {
    let seconds = |&number: &i64| match number {
        UNKNOWN => Some(UNKNOWN),
        19_000_101..21_000_101 => {
            let day = NaiveDate::from_ymd_opt(number as i32 / 10_000, number as u32 / 100 % 100, number as u32 % 100)?;
            Some(day.and_time(NaiveTime::MIN).and_utc().timestamp())
        }
        _ => None,
    };
    numbers.iter().map(seconds).collect()
}

/// A time of day.
pub fn clock(text: &str) -> Option<NaiveTime> {
    const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];
    CLOCKS.iter().find_map(|format| NaiveTime::parse_from_str(text, format).ok())
}

fn date(text: &str, formats: &[&str]) -> Option<DateTime<Utc>> {
    formats.iter().find_map(|format| {
        let (day, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
        let time_of_day = match rest.trim_end_matches('Z') {
            "" => NaiveTime::MIN,
            rest => clock(rest.strip_prefix([' ', 'T', ','])?.trim())?,
        };
        Some(day.and_time(time_of_day).and_utc())
    })
}

/// A column of times under both readings of its dates, until all of it has been seen.
#[derive(Default)]
pub struct Times {
    day_first: Vec<i64>,
    /// The rows that differ when read month first.
    month_first: Vec<(usize, i64)>,
    /// Empty until a time has a fraction, and then a value for each row up to the last that has.
    nanos: Vec<u32>,
    has_dates: bool,
    not_day_first: bool,
    not_month_first: bool,
    ambiguous: Option<String>,
}

impl Times {
    /// `clocks` is a column with the time of day of each date.
    pub fn read(column: &Column, clocks: Option<&Column>, places: &Places) -> Result<Self> {
        let mut times = Self::default();
        if column.dtype().is_integer() && clocks.is_none() {
            let wholes = column.cast(&DataType::Int64)?.i64()?.fill_null_with_values(UNKNOWN)?;
            wholes.data_views().for_each(|wholes| times.day_first.extend(wholes));
            return Ok(times);
        }
        if let (DataType::Datetime(unit, _), None) = (column.dtype(), clocks) {
            let per_second = match unit {
                TimeUnit::Milliseconds => 1_000,
                TimeUnit::Microseconds => 1_000_000,
                TimeUnit::Nanoseconds => NANOS,
            };
            for ticks in column.cast(&DataType::Int64)?.i64()?.iter() {
                let nanos = ticks.map_or(0, |ticks| ticks.rem_euclid(per_second) * (NANOS / per_second));
                times.push(Time::date(ticks.map_or(UNKNOWN, |ticks| ticks.div_euclid(per_second)), nanos as u32));
            }
            return Ok(times);
        }
        let mut cells = as_text(column)?;
        if let Some(clocks) = clocks.map(as_text).transpose()? {
            let join = |(day, clock)| {
                format!("{} {}", values::trimmed(day).trim_end_matches(" 00:00:00"), values::trimmed(clock))
            };
            cells = cells.iter().zip(clocks.iter()).map(join).collect();
        }
        // Neighbouring rows often share a date, and parsing one is slow.
        let mut last = ("", Time::exactly(UNKNOWN, 0));
        for (row, cell) in cells.iter().map(values::trimmed).enumerate() {
            if cell != last.0 {
                let parsed = if values::is_missing(cell) { Some(Time::exactly(UNKNOWN, 0)) } else { time(cell) };
                let remedy = "--time-column none ignores times";
                let refusal = || format!("{}: the time `{cell}` is not a number or a date; {remedy}", places.of(row));
                last = (cell, parsed.with_context(refusal)?);
            }
            if last.1.day_first != last.1.month_first {
                times.ambiguous.get_or_insert_with(|| format!("`{cell}` on {}", places.of(row)));
            }
            times.push(last.1);
        }
        Ok(times)
    }

    /// For rows that have none.
    pub fn unknown(rows: usize) -> Self {
        Self { day_first: vec![UNKNOWN; rows], ..Self::default() }
    }

    fn push(&mut self, time: Time) {
        let row = self.day_first.len();
        self.day_first.push(time.day_first.unwrap_or(UNKNOWN));
        self.month_first
            .extend(time.month_first.filter(|_| time.month_first != time.day_first).map(|whole| (row, whole)));
        self.has_dates |= time.is_date;
        self.not_day_first |= time.day_first.is_none();
        self.not_month_first |= time.month_first.is_none();
        if time.nanos > 0 {
            self.nanos.resize(row, 0);
            self.nanos.push(time.nanos);
        }
    }

    pub fn append(&mut self, later: Self) {
        let rows = self.day_first.len();
        self.day_first.extend(later.day_first);
        self.month_first.extend(later.month_first.into_iter().map(|(row, whole)| (rows + row, whole)));
        if !later.nanos.is_empty() {
            self.nanos.resize(rows, 0);
            self.nanos.extend(later.nanos);
        }
        self.has_dates |= later.has_dates;
        self.not_day_first |= later.not_day_first;
        self.not_month_first |= later.not_month_first;
        self.ambiguous = self.ambiguous.take().or(later.ambiguous);
    }

    /// Whole seconds or numbers as given; where any has a fraction, the finest decimal part of them that fits.
    pub fn resolve(mut self, order: Option<DateOrder>, notes: &mut Vec<String>) -> Result<(Vec<i64>, Clock)> {
        if let Some(example) = &self.ambiguous {
            let mut month_first = self.day_first.clone();
            self.month_first.iter().for_each(|&(row, whole)| month_first[row] = whole);
            let is_month_first = order.map_or(self.not_day_first, |order| order == DateOrder::MonthFirst);
            let name = if is_month_first { "month" } else { "day" };
            let is_possible = !if is_month_first { self.not_month_first } else { self.not_day_first };
            ensure!(
                is_possible,
                "dates such as {example} are not all {name} first: write them as 2024-01-31, or pass --time-column none"
            );
            if order.is_none() && !self.not_day_first && !self.not_month_first {
                // Two readings that agree on the order give the same splits, and the summary names the one taken.
                let mut both: Vec<_> = self.day_first.iter().zip(&month_first).collect();
                both.sort_unstable();
                ensure!(
                    both.is_sorted_by_key(|(_, month_first)| *month_first),
                    "dates such as {example} may be day first or month first: pass --dates day-first or \
                     --dates month-first, or --time-column none to ignore them"
                );
            }
            notes.push(format!("dates are read {name} first"));
            if is_month_first {
                self.day_first = month_first;
            }
        }
        let dates = (!self.has_dates).then(|| compact_dates(&self.day_first)).flatten();
        let has_dates = self.has_dates || dates.is_some();
        let mut times = dates.unwrap_or(self.day_first);
        let mut parts = 1;
        if !self.nanos.is_empty() {
            let largest = times.iter().filter_map(|time| time.checked_abs()).max().unwrap_or(0);
            parts = 10_i64.pow((i64::MAX / largest.saturating_add(2)).ilog10().min(9));
            self.nanos.resize(times.len(), 0);
            for (time, nanos) in times.iter_mut().zip(self.nanos).filter(|(time, _)| **time != UNKNOWN) {
                *time = *time * parts + i64::from(nanos).min(NANOS - 1) / (NANOS / parts);
            }
        }
        let clock = if has_dates { Clock::of_dates(parts) } else { Clock::of_numbers(&times, parts) };
        let clock = clock.starting_at(&times);
        Ok((times, clock))
    }
}
