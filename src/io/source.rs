//! A file's bytes, unpacked, and its text.

use super::limits;
use anyhow::{Context, Result, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use flate2::bufread::MultiGzDecoder;
use polars::polars_utils::mmap::MMapSemaphore;
use std::{
    borrow::Cow,
    fs::File,
    io::{self, Read},
    path::Path,
};

/// A file's unpacked bytes, and its name for messages.
pub struct Blob {
    pub name: String,
    content: Box<dyn AsRef<[u8]> + Send + Sync>,
}

impl Blob {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
        let size = file.metadata()?.len();
        // A pipe cannot be mapped, and a small file is not worth it.
        if size < 1 << 24 {
            return Self::from_reader(name, file, size);
        }
        let mapped = limits::bytes(size)
            .and_then(|()| limits::memory(size as f64))
            .and_then(|()| Ok(MMapSemaphore::new_from_file(&file)?));
        Self { content: Box::new(mapped.with_context(|| format!("cannot read {name}"))?), name }.unpacked()
    }

    pub fn from_reader(name: String, reader: impl Read, size: u64) -> Result<Self> {
        let bytes = read_within_limit(reader, size).with_context(|| format!("cannot read {name}"))?;
        Self { name, content: Box::new(bytes) }.unpacked()
    }

    fn unpacked(mut self) -> Result<Self> {
        if self.bytes().starts_with(&[0x1f, 0x8b]) {
            self.content = Box::new(gunzip(self.bytes()).with_context(|| format!("cannot unpack {}", self.name))?);
        }
        Ok(self)
    }

    pub fn bytes(&self) -> &[u8] {
        (*self.content).as_ref()
    }

    pub fn text(&self) -> Result<Cow<'_, str>> {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        // The detector reads 12 MB a second, and lines of ASCII tell it nothing.
        let bytes = self.bytes();
        let lines =
            bytes[Encoding::ascii_valid_up_to(bytes).saturating_sub(2)..].split_inclusive(|&byte| byte == b'\n');
        for line in lines.filter(|line| !line.is_ascii()) {
            detector.feed(line, false);
        }
        detector.feed(&[], true);
        let (text, encoding, damaged) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
        ensure!(!damaged, "it is not valid {} text: save it as UTF-8 CSV", encoding.name());
        Ok(text)
    }
}

/// A gzip file does not declare its size, so one that swells far more than tables do is measured before it is held.
fn gunzip(packed: &[u8]) -> Result<Vec<u8>> {
    const TRIAL_BYTES: u64 = 1 << 20;
    const USUAL_RATIO: u64 = 32;
    let mut unread = packed;
    let unpacked = io::copy(&mut MultiGzDecoder::new(&mut unread).take(TRIAL_BYTES), &mut io::sink())?;
    let mut size = 0;
    if unpacked > USUAL_RATIO * (packed.len() - unread.len()) as u64 {
        size = io::copy(&mut MultiGzDecoder::new(packed).take(limits::MOST_BYTES + 1), &mut io::sink())?;
    }
    read_within_limit(MultiGzDecoder::new(packed), size)
}

fn read_within_limit(mut reader: impl Read, declared: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut wanted = declared + 1;
    loop {
        limits::bytes(declared.max(bytes.len() as u64))?;
        limits::memory(wanted as f64)?;
        bytes.try_reserve_exact(wanted as usize)?;
        if (reader.by_ref().take(wanted).read_to_end(&mut bytes)? as u64) < wanted {
            return Ok(bytes);
        }
        wanted = (bytes.len() as u64).clamp(1 << 20, 1 << 28);
    }
}
