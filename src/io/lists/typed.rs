//! A list as someone types it: an id or a title on each line, and perhaps a rating. Titles need no quotes.

use super::{Entry, History, Lookup, Origin};
use crate::io::{limits, names, options::ReadOptions, signal, values};
use anyhow::{Context, Result, ensure};

pub fn read(text: &str, options: &ReadOptions, lookup: &dyn Lookup) -> Result<History> {
    let mut entries = Vec::new();
    for (number, line) in (1..).zip(text.lines()).flat_map(|(at, line)| line.split('\r').map(move |line| (at, line))) {
        let line = line.trim().trim_end_matches([',', ';']);
        let is_remark = line.is_empty() || (line.starts_with('#') && !lookup.knows(line));
        let is_skipped = is_remark || (entries.is_empty() && is_header(&unquoted(line), lookup)?);
        if !is_skipped {
            entries.push(entry(line, options, lookup).with_context(|| format!("line {number}"))?);
        }
    }
    Ok(History::of(entries, Origin { is_file: true, ..Origin::default() }))
}

fn is_header(line: &str, lookup: &dyn Lookup) -> Result<bool> {
    let names_items = [&names::ITEM, &names::TITLE, &names::GROUP].iter().any(|usual| usual.has(line));
    let is_header = names_items || line.eq_ignore_ascii_case("id");
    let is_other = names::USER.has(line) || names::RATING.has(line);
    ensure!(is_header || !is_other || lookup.knows(line), "its one column is `{line}`, and ids or titles are needed");
    Ok(is_header && !lookup.knows(line))
}

fn unquoted(text: &str) -> String {
    let text = values::trimmed(Some(text));
    let inside = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    inside.filter(|inside| !inside.contains("\",\"")).map_or(text.into(), |inside| inside.replace("\"\"", "\""))
}

fn entry(line: &str, options: &ReadOptions, lookup: &dyn Lookup) -> Result<Entry> {
    limits::line(line.len())?;
    let whole = unquoted(line);
    if lookup.knows_exactly(&whole) {
        return Ok(Entry::typed(&whole, None));
    }
    // The last of them may be a decimal comma, as in `Heat,"4,5"`.
    for separator in ["\t", ";", "|", "::", ",\"", ",", " "] {
        let Some((item, score)) = line.rsplit_once(separator) else { continue };
        let item = unquoted(item);
        let score = score.trim().trim_matches('"');
        let is_number = values::number(score).is_some();
        let is_code =
            lookup.has_id(&item) && !item.contains(' ') && item.contains(|letter: char| letter.is_ascii_digit());
        if separator.starts_with([',', ';', '\t'])
            && score.parse().is_ok_and(|year: u16| (1870..2100).contains(&year))
            && !is_code
        {
            return Ok(Entry { year: values::year(score), ..Entry::typed(&item, None) });
        }
        let is_rating = match separator {
            // `Toy Story 2` is a title, whether or not the catalogue has it.
            " " => is_number && (is_code || item.ends_with(')')) && !lookup.knows(&whole),
            _ if is_number => lookup.knows(&item) || !lookup.knows(&whole),
            _ => (is_code || (values::verdict(score).is_some() && lookup.knows(&item))) && !lookup.knows(&whole),
        };
        if is_rating {
            let is_wanted = options.rating_column.as_deref() != Some("none");
            let rating = is_wanted.then(|| signal::rating(score, options)).transpose()?;
            return Ok(Entry::typed(&item, rating.filter(|rating| !rating.is_nan())));
        }
    }
    Ok(Entry::typed(&whole, None))
}
