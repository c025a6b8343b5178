//! Proof that tchrec wrote a file: a hidden manifest beside it has its size and checksum. A name proves nothing.

use super::{seal, write_file};
use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, File},
    io::{self, BufReader},
    path::{Path, PathBuf},
};

const MANIFEST: &str = ".tchrec-manifest";

/// One kind of output folder.
pub struct Contents {
    /// As in "an earlier run".
    pub kind: &'static str,
    /// Whether a file's own content proves it, in a folder from before there were manifests.
    pub proves_itself: fn(&Path) -> bool,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    kind: String,
    files: Vec<Stamp>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    name: String,
    size: u64,
    crc32c: u32,
}

impl Stamp {
    fn of(file: &Path) -> Result<Self> {
        let mut checksum = crc32c::Crc32cWriter::new(io::sink());
        let size =
            File::open(file).and_then(|file| io::copy(&mut BufReader::with_capacity(1 << 18, file), &mut checksum));
        let size = size.with_context(|| format!("cannot read {}", file.display()))?;
        Ok(Self { name: name_of(file), size, crc32c: checksum.crc32c() })
    }
}

impl Manifest {
    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }
}

fn name_of(file: &Path) -> String {
    file.file_name().unwrap_or_default().display().to_string()
}

/// tchrec writes no links, devices or subfolders.
pub fn is_plain_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file())
}

/// Everything in a folder but its manifest, in order of name.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
    let mut files = list().with_context(|| format!("cannot list {}", folder.display()))?;
    files.retain(|file| !file.ends_with(MANIFEST) || Manifest::read(file).is_none());
    files.sort();
    Ok(files)
}

impl Contents {
    /// Fails unless tchrec wrote this very file, as a part of this kind of folder.
    pub fn ensure_owns(&self, file: &Path) -> Result<()> {
        let name = name_of(file);
        let folder = file.parent().unwrap_or(file).display();
        match Manifest::read(&file.with_file_name(MANIFEST)) {
            _ if !is_plain_file(file) => {}
            None if (self.proves_itself)(file) => return Ok(()),
            Some(Manifest { kind, files }) if kind == self.kind && files.iter().any(|stamp| stamp.name == name) => {
                // `plot` may have redrawn a picture since.
                if files.contains(&Stamp::of(file)?) || seal::is_sealed(file) {
                    return Ok(());
                }
                bail!(
                    "{folder} holds {name}, which has changed since tchrec wrote it: move it, or choose another --out"
                );
            }
            _ => {}
        }
        bail!(
            "{folder} holds {name}, which is no part of an earlier {} as far as tchrec can tell: \
             move it, or choose another --out",
            self.kind
        )
    }

    /// Writes the manifest of a folder that tchrec has just filled.
    pub(super) fn record_all(&self, folder: &Path) -> Result<()> {
        let stamps = files_in(folder)?.iter().map(|file| Stamp::of(file)).collect::<Result<_>>()?;
        self.record(folder, stamps)
    }

    /// Writes files into a folder that may hold other things, if all that they replace is tchrec's own.
    pub fn put(&self, folder: &Path, files: &[(String, &[u8])]) -> Result<()> {
        let mut stamps = Vec::new();
        for present in files_in(folder)? {
            match self.ensure_owns(&present) {
                Ok(()) => stamps.push(Stamp::of(&present)?),
                Err(error) if files.iter().any(|(name, _)| present.ends_with(name)) => return Err(error),
                Err(_) => {}
            }
        }
        for (name, bytes) in files {
            stamps.push(Stamp { name: name.clone(), size: bytes.len() as u64, crc32c: crc32c::crc32c(bytes) });
        }
        // The manifest goes first and has both versions, so the files are known wherever the writing stops.
        self.record(folder, stamps)?;
        files.iter().try_for_each(|(name, bytes)| write_file(&folder.join(name), bytes, true))
    }

    fn record(&self, folder: &Path, files: Vec<Stamp>) -> Result<()> {
        let manifest = Manifest { kind: self.kind.into(), files };
        write_file(&folder.join(MANIFEST), &serde_json::to_vec(&manifest)?, true)
    }
}
