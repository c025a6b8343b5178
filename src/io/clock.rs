//! What a column's times count, so that they can be turned into days.

use super::times::{self, UNKNOWN};
use anyhow::{Context, Result, ensure};

const SECONDS_A_DAY: f64 = 86_400.0;
/// From 1973 to 2100.
const UNIX_SECONDS: std::ops::Range<f64> = 1e8..4.1e9;
/// A spreadsheet counts days from 1900. These are from 1968 to 2064.
pub const SPREADSHEET_DAYS: std::ops::Range<f64> = 25_000.0..60_000.0;
const SPREADSHEET_1970: f64 = 25_569.0;

/// Turns a column's ticks into days since 1970. Numbers that are no dates count as days themselves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clock {
    ticks_a_day: f64,
    /// The day of tick 0.
    origin: f64,
    /// Where a row without a time is put.
    earliest: i64,
    is_calendar: bool,
}

impl Default for Clock {
    fn default() -> Self {
        Self::of_dates(1)
    }
}

impl Clock {
    /// For times in so many `parts` of a second.
    pub fn of_dates(parts: i64) -> Self {
        Self { ticks_a_day: SECONDS_A_DAY * parts as f64, origin: 0.0, earliest: UNKNOWN, is_calendar: true }
    }

    /// For bare numbers, each multiplied by `parts`. The size of the latest tells its unit.
    pub fn of_numbers(ticks: &[i64], parts: i64) -> Self {
        let parts = parts as f64;
        let latest = ticks.iter().copied().max().unwrap_or(0) as f64 / parts;
        let per_second = [1.0, 1e3, 1e6, 1e9].into_iter().find(|unit| UNIX_SECONDS.contains(&(latest / unit)));
        let is_spreadsheet =
            || SPREADSHEET_DAYS.contains(&latest) && SPREADSHEET_DAYS.contains(&(first(ticks) as f64 / parts));
        let days = Self { ticks_a_day: parts, ..Self::default() };
        match per_second {
            Some(unit) => Self { ticks_a_day: SECONDS_A_DAY * unit * parts, ..days },
            None if is_spreadsheet() => Self { origin: -SPREADSHEET_1970, ..days },
            None => Self { is_calendar: false, ..days },
        }
    }

    /// Puts those of `ticks` that are unknown at the earliest of the others.
    pub fn starting_at(self, ticks: &[i64]) -> Self {
        Self { earliest: first(ticks), ..self }
    }

    pub fn day(self, tick: i64) -> f64 {
        tick.max(self.earliest) as f64 / self.ticks_a_day + self.origin
    }

    /// Fails unless a moment can be compared with these times.
    pub fn check(self, moment: Moment) -> Result<()> {
        ensure!(self.is_calendar || !moment.is_date, "the times are numbers that are no dates: give such a number");
        ensure!(moment.is_date || !self.is_calendar, "the times are dates: give one, as in 2024-01-31");
        Ok(())
    }
}

fn first(ticks: &[i64]) -> i64 {
    ticks.iter().copied().filter(|&tick| tick != UNKNOWN).min().unwrap_or(0)
}

/// A date or a number, as a column of times would have it. It is parsed from text such as `2024-01-31`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// Days since 1970, or the number itself if it is no date.
    pub day: f64,
    is_date: bool,
}

impl std::str::FromStr for Moment {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = times::only_reading(text.trim());
        let (tick, clock) = found.context("give a date as in 2024-01-31 or '2024-01-31 18:00', or a number")?;
        Ok(Self { day: clock.day(tick), is_date: clock.is_calendar })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_write_a_day_gives_that_day() {
        let day = |text: &str| text.parse::<Moment>().map(|moment| moment.day).ok();
        let ways = [
            "2011-11-09",
            "9 November 2011",
            "1320796800",
            "1320796800000",
            "1320796800000000000",
            "40856",
            "20111109",
        ];
        assert_eq!(ways.map(day), [Some(15_287.0); 7]);
        assert_eq!(["2011-11-09 12:00", "40856.5", "1320840000.0"].map(day), [Some(15_287.5); 3]);
        assert_eq!(["17", "01/02/2024", "soon"].map(day), [Some(17.0), None, None]);
    }
}
