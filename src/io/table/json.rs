//! JSON Lines and JSON arrays, rewritten as one object a line for polars.
//!
//! Every value is read as text, so that no id is rounded and no type is guessed from the first rows.

use super::{Batch, Body, Job, Jobs, Places, SAMPLE_ROWS, Table, Wanted, descend, dialect::count, outline_of};
use crate::io::limits::{self, LONGEST_LINE};
use anyhow::{Context, Result, anyhow, bail, ensure};
use polars::{io::ndjson::core::parse_ndjson, prelude::*};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Deserializer, Map, Value};
use std::borrow::Cow;

/// An object's line number and text.
type Object<'a> = (usize, &'a str);

struct Json<'a> {
    text: Cow<'a, str>,
    /// Each column's key, and then any key within that.
    paths: Vec<Vec<String>>,
}

pub fn begins(text: &str) -> bool {
    let text = text.trim_start();
    let first = text.strip_prefix('[').unwrap_or(text).trim_start();
    first.strip_prefix('{').is_some_and(|inside| inside.trim_start().starts_with('"'))
}

pub fn open(text: Cow<'_, str>) -> Result<Table<'_>> {
    // A key may first appear on the last line.
    let mut keys = PlIndexSet::default();
    for object in objects::<PlIndexMap<String, IgnoredAny>>(&text) {
        keys.extend(object?.1.into_keys());
        limits::columns(keys.len())?;
    }
    let head: Vec<(Object, Map<String, Value>)> = objects(&text).take(SAMPLE_ROWS).collect::<Result<_>>()?;
    let is_whole_table = |value: &Value| value.is_array() || value.is_object();
    ensure!(
        head.len() > 1 || !head[0].1.values().all(is_whole_table),
        "it is one JSON object, and an object for each row is needed, as from pandas' orient='records'"
    );
    let paths_under = |key: &str| -> Vec<Vec<String>> {
        let inner = head.iter().filter_map(|(_, object)| object.get(key)?.as_object()).flat_map(Map::keys);
        let nested =
            Vec::from_iter(PlIndexSet::from_iter(inner).into_iter().map(|inner| vec![key.into(), inner.clone()]));
        if (1..=32).contains(&nested.len()) { nested } else { vec![vec![key.into()]] }
    };
    let paths: Vec<Vec<String>> = keys.iter().flat_map(|key| paths_under(key)).collect();
    let head: Vec<Object> = head.iter().map(|(object, _)| *object).collect();
    let sampled = |column: usize| parse(&head, &[&paths[column]]).ok()?.columns.pop();
    let is_in_head = |column: usize| head.iter().any(|(_, object)| object.contains(&paths[column][0]));
    let names = paths.iter().map(|path| path.join(".")).collect();
    let outline = outline_of(names, |column| is_in_head(column).then(|| sampled(column)).flatten())?;
    Ok(Table::new(outline, "JSON".into(), Json { text, paths }))
}

/// The top-level objects, or those of a top-level array. They end after an error.
fn objects<Content: DeserializeOwned>(text: &str) -> impl Iterator<Item = Result<(Object<'_>, Content)>> {
    let inside = text.trim_start().strip_prefix('[');
    let mut rest = inside.unwrap_or(text);
    let mut is_open = inside.is_some();
    let mut line = 1;
    let mut counted = 0;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|letter: char| letter.is_whitespace() || letter == ',');
        let start = text.len() - rest.len();
        line += count(b'\n', &text.as_bytes()[counted..start]);
        counted = start;
        if rest.trim_end() == if is_open { "]" } else { "" } {
            return None;
        }
        let window = &rest[..rest.floor_char_boundary(LONGEST_LINE + 4)];
        let mut stream = Deserializer::from_str(window).into_iter::<Content>();
        let found = match stream.next() {
            Some(Ok(content)) => Ok(((line, &rest[..stream.byte_offset()]), content)),
            Some(Err(error)) if error.is_eof() && window.len() < rest.len() => {
                Err(limits::line(window.len()).context(format!("line {line}")).unwrap_err())
            }
            Some(Err(error)) => {
                let cause = error.to_string();
                Err(anyhow!("line {}: bad JSON: {}", line + error.line() - 1, cause.split(" at line").next()?))
            }
            None => Err(anyhow!("line {line}: the JSON array never closes")),
        };
        rest = if found.is_ok() { &rest[stream.byte_offset()..] } else { "" };
        is_open &= found.is_ok();
        Some(found)
    })
}

fn parse(objects: &[Object], paths: &[&Vec<String>]) -> Result<Batch> {
    let field = |path: &&Vec<String>| {
        let siblings = paths.iter().filter(|other| other[0] == path[0]).filter_map(|other| other.get(1));
        let inner = PlIndexSet::from_iter(siblings).into_iter().map(|key| Field::new(key.into(), DataType::String));
        let kind = if path.len() > 1 { DataType::Struct(inner.collect()) } else { DataType::String };
        Field::new(path[0].as_str().into(), kind)
    };
    let schema: Schema = paths.iter().map(field).collect();
    let read = |objects: &[Object]| {
        let lines: String = objects.iter().map(|(_, object)| object.replace('\n', " ") + "\n").collect();
        parse_ndjson(lines.as_bytes(), Some(objects.len()), &schema, false)
    };
    let frame = match read(objects) {
        Ok(frame) => frame,
        Err(error) => {
            let culprit = objects.iter().find(|object| read(&[**object]).is_err()).unwrap_or(&objects[0]);
            bail!("line {}: {error}", culprit.0)
        }
    };
    let columns = paths.iter().map(|path| descend(&frame, path)).collect::<Result<_>>()?;
    Ok(Batch { columns, places: Places::listed("line", objects.iter().map(|(line, _)| *line).collect()) })
}

impl Body for Json<'_> {
    fn jobs<'a>(&'a self, wanted: &'a [Wanted], _: usize) -> Result<Jobs<'a>> {
        let mut objects = objects::<IgnoredAny>(&self.text).map(|object| Ok(object?.0));
        let rows = ((1 << 14) / wanted.len()).max(1);
        let job = move |objects: Vec<Object<'a>>| {
            let paths: Vec<&Vec<String>> = wanted.iter().map(|(column, _)| &self.paths[*column]).collect();
            Box::new(move || parse(&objects, &paths)) as Job
        };
        Ok(Box::new(std::iter::from_fn(move || {
            let batch: Result<Vec<Object>> = objects.by_ref().take(rows).collect();
            batch.map(|batch| (!batch.is_empty()).then(|| job(batch))).transpose()
        })))
    }
}
