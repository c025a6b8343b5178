//! Where bytes come from: a file, a gzip file, a folder or a zip archive.

use crate::compute::memory;
use anyhow::{Context, Result, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use std::{
    borrow::Cow,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};
use zip::ZipArchive;

/// The largest file that is read, once unpacked.
pub const MOST_BYTES: u64 = 8 << 30;
/// Bytes from which the encoding is guessed, counted from the first that is not ASCII.
const ENCODING_SAMPLE: usize = 1 << 18;

/// A file's unpacked bytes, and its name for messages.
pub struct Blob {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Blob {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
        let size = file.metadata()?.len();
        Self::from_reader(name, file, size)
    }

    fn from_reader(name: String, reader: impl Read, size: u64) -> Result<Self> {
        let mut bytes = read_within_limit(reader, size).with_context(|| format!("cannot read {name}"))?;
        if bytes.starts_with(&[0x1f, 0x8b]) {
            let unpacked = read_within_limit(flate2::read::MultiGzDecoder::new(bytes.as_slice()), 0);
            bytes = unpacked.with_context(|| format!("cannot unpack {name}"))?;
        }
        Ok(Self { name, bytes })
    }

    pub fn into_text(self) -> Result<String> {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        let ascii = Encoding::ascii_valid_up_to(&self.bytes);
        let end = self.bytes.len().min(ascii + ENCODING_SAMPLE);
        detector.feed(&self.bytes[ascii.saturating_sub(64)..end], end == self.bytes.len());
        let (text, encoding, damaged) = detector.guess(None, Utf8Detection::Allow).decode(&self.bytes);
        ensure!(!damaged, "{} is not valid {} text: save it as UTF-8 CSV", self.name, encoding.name());
        Ok(match text {
            // SAFETY: `decode` has just borrowed these very bytes as UTF-8. Reusing them spares a copy of the file.
            Cow::Borrowed(text) if text.len() == self.bytes.len() => unsafe { String::from_utf8_unchecked(self.bytes) },
            text => text.into_owned(),
        })
    }
}

fn read_within_limit(mut reader: impl Read, declared: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut wanted = declared + 1;
    loop {
        let least = declared.max(bytes.len() as u64);
        ensure!(least <= MOST_BYTES, "it is larger than the limit of {} GiB", MOST_BYTES >> 30);
        memory::require(wanted as f64 / 4.0, "reading it", "use a sample of the rows, or a larger machine")?;
        bytes.try_reserve_exact(wanted as usize)?;
        // Advice splits the mapping, which would make a growing buffer be copied.
        if declared > 0 {
            bytes = memory::in_huge_pages(bytes);
        }
        if (reader.by_ref().take(wanted).read_to_end(&mut bytes)? as u64) < wanted {
            return Ok(bytes);
        }
        wanted = (bytes.len() as u64).clamp(1 << 20, 1 << 28);
    }
}

/// The files of a folder or zip archive, found by name alone.
pub struct Bundle {
    path: PathBuf,
    archive: Option<ZipArchive<File>>,
    /// Each file's lower-case name, and its place in the bundle.
    files: Vec<(String, PathBuf)>,
}

impl Bundle {
    /// `None` for a plain file.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let (archive, mut places) = if path.is_dir() {
            (None, list_folder(path).with_context(|| format!("cannot list {}", path.display()))?)
        } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip")) {
            let open = || anyhow::Ok(ZipArchive::new(File::open(path)?)?);
            let mut archive = open().with_context(|| format!("cannot open the archive {}", path.display()))?;
            let mut names = Vec::new();
            for index in 0..archive.len() {
                let entry = archive.by_index_raw(index)?;
                if entry.is_file() {
                    names.push(PathBuf::from(&*entry.name()?));
                }
            }
            (Some(archive), names)
        } else {
            return Ok(None);
        };
        places.sort();
        let named = places.into_iter().filter_map(|place| Some((place.file_name()?.to_str()?.to_lowercase(), place)));
        let visible = named.filter(|(name, _)| !name.starts_with('.'));
        let files = visible.map(|(name, place)| (name.trim_end_matches(".gz").to_owned(), place)).collect();
        Ok(Some(Self { path: path.into(), archive, files }))
    }

    pub fn names(&self) -> Vec<&str> {
        self.files.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().contains(&name)
    }

    pub fn read(&mut self, name: &str) -> Result<Blob> {
        let mut places = self.files.iter().filter(|(file, _)| file == name).map(|(_, place)| place);
        let place = places.next().with_context(|| format!("{} has no {name}", self.path.display()))?;
        ensure!(places.next().is_none(), "{} holds more than one {name}: name the file to read", self.path.display());
        let path = self.path.join(place);
        let Some(archive) = &mut self.archive else { return Blob::read(&path) };
        let entry =
            archive.by_name(&place.to_string_lossy()).with_context(|| format!("cannot unpack {}", path.display()))?;
        let size = entry.size();
        Blob::from_reader(path.display().to_string(), entry, size)
    }
}

fn list_folder(path: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(path)?.collect::<Result<Vec<_>, _>>()?;
    Ok(entries.iter().filter(|entry| entry.path().is_file()).map(|entry| entry.file_name().into()).collect())
}
