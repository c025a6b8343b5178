//! Runs of 0.1.0 have no manifest, so each of their files must prove itself by its content.

use super::{RECORD_FILE, Record};
use crate::{io::output::seal, recommender, report::curves};
use serde_json::Value;
use std::{fs, path::Path};

const RECORD_KEYS: &str = "name model settings device epochs kept_epochs fit_seconds query_seconds valid test \
    published seed refit interrupted fingerprint version";

pub fn wrote(file: &Path) -> bool {
    let Some(run) = file.parent() else { return false };
    let Ok(record) = Record::read(run) else { return false };
    let bytes = || fs::read(file).unwrap_or_default();
    match file.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
        RECORD_FILE => printed_json(&bytes()).is_some_and(|record| has_only_keys(&record, &[RECORD_KEYS])),
        "model.safetensors" | "histories.safetensors" => recommender::is_intact(file),
        "curves.csv" => {
            bytes().starts_with(b"epoch,seconds") && curves::read(run).is_ok_and(|points| points.len() == record.epochs)
        }
        "trials.csv" => is_trials(&bytes()),
        "curves.png" | "trials.png" => seal::is_sealed(file) || is_chart(&bytes()),
        name if name.starts_with("events.out.tfevents.") && name.ends_with(".tchrec") => {
            bytes().get(..64).is_some_and(|start| memchr::memmem::find(start, b"brain.Event:2").is_some())
        }
        _ => false,
    }
}

/// The document, if it is laid out exactly as tchrec prints it.
pub fn printed_json(bytes: &[u8]) -> Option<Value> {
    serde_json::from_slice::<Value>(bytes).ok().filter(|value| format!("{value:#}\n").as_bytes() == bytes)
}

/// Whether it is one of the results in a comparison's `results.json`.
pub fn is_placing(result: &Value) -> bool {
    result["fingerprint"].is_string() && has_only_keys(result, &[RECORD_KEYS, "standard_error among_best"])
}

fn has_only_keys(object: &Value, lists: &[&str]) -> bool {
    let is_known = |key: &String| lists.iter().flat_map(|list| list.split(' ')).any(|known| known == key);
    object.as_object().is_some_and(|object| object.keys().all(is_known))
}

fn is_trials(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.lines();
    let is_header = |line: &str| line.starts_with("trial,seconds,model,valid_") && line.ends_with(",settings");
    lines.next().is_some_and(is_header) && (1..).zip(lines).all(|(trial, line)| line.starts_with(&format!("{trial},")))
}

/// A chart was 900 by 560 RGB pixels in one quickly packed chunk, with none of the metadata that editors add.
fn is_chart(bytes: &[u8]) -> bool {
    const HEADER: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR\0\0\x03\x84\0\0\x02\x30\x08\x02\0\0\0\x51\0\x32\xbb";
    // The pixel chunk's name and checksum, and the closing chunk.
    const FRAMING: usize = 8 + 12;
    bytes.strip_prefix(HEADER).and_then(|rest| rest.split_first_chunk()).is_some_and(|(length, rest)| {
        rest.starts_with(b"IDAT\x78\x01") && rest.len() == u32::from_be_bytes(*length) as usize + FRAMING
    })
}
