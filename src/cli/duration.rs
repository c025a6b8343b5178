//! Lengths of time on the command line.

use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(1);
/// Just short of humantime's month, so that `1M` is refused and not mistaken for a minute.
const LONGEST: Duration = Duration::from_hours(30 * 24);

/// A bare number is seconds.
pub fn parse(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text)
        .ok()
        .or_else(|| multiple_of_a_unit(text))
        .filter(|duration| (SHORTEST..=LONGEST).contains(duration))
        .ok_or("give a time such as 45s, 10m or 2h, of at most 30 days")
}

/// humantime refuses `45`, `.5s`, `1e3s`, and any fraction of an hour that is not whole seconds.
fn multiple_of_a_unit(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let number: f64 = number.trim().parse().ok()?;
    let unit = humantime::parse_duration(&format!("1{}", if unit.is_empty() { "s" } else { unit })).ok()?;
    Duration::try_from_secs_f64(number * unit.as_secs_f64()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_numbers_and_units() {
        let usual = [("45", 45.0), ("1.5m", 90.0), ("500ms", 0.5), ("2min", 120.0), ("2 h", 7200.0), ("1m30s", 90.0)];
        let odd = [("0.25", 0.25), (".5s", 0.5), ("1e3", 1000.0), ("1e2s", 100.0), ("+2.m", 120.0), ("0.001h", 3.6)];
        for (text, seconds) in [usual, odd].concat() {
            assert_eq!(parse(text).map(|duration| duration.as_secs_f64()), Ok(seconds), "{text}");
        }
        for text in ["", "0", "0s", "-5s", "soon", "m", "inf", "nan", "1e99", "5 parsecs", "1000h", "5us", "1M"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
