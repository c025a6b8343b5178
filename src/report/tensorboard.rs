//! Scalars as a TensorBoard event file: protocol buffers in TFRecord frames.

use crate::train::Point;
use anyhow::Result;
use prost::Message;
use std::{
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

// The tags are those of TensorFlow's event.proto and summary.proto.
#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    value: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
}

fn masked_crc(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

/// `valid_mae` is tagged `valid/mae`, which TensorBoard shows in the group `valid`.
pub fn write(folder: &Path, curves: &[Point]) -> Result<()> {
    let began =
        SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64() - curves.last().map_or(0.0, |point| point.seconds);
    let event = |point: &Point| {
        let scalar =
            |(name, value): (&str, f64)| Scalar { tag: name.replacen('_', "/", 1), simple_value: Some(value as f32) };
        let summary = Some(Summary { value: point.values.iter().map(scalar).collect() });
        Event { wall_time: began + point.seconds, step: point.epoch as i64, file_version: None, summary }
    };
    let first = Event { wall_time: began, file_version: Some("brain.Event:2".into()), ..Event::default() };
    let mut bytes = Vec::new();
    for record in [first].into_iter().chain(curves.iter().map(event)).map(|event| event.encode_to_vec()) {
        let length = (record.len() as u64).to_le_bytes();
        bytes.extend([&length[..], &masked_crc(&length), &record, &masked_crc(&record)].concat());
    }
    Ok(std::fs::write(folder.join(format!("events.out.tfevents.{}.tchrec", began as u64)), bytes)?)
}
