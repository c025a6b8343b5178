//! A comparison's folder. A marker file says whose it is, and is the lock on it.

use crate::output::{lock, write_file};
use anyhow::{Context, Result, bail, ensure};
use std::{
    fs::{self, File},
    io::{Read, Seek, Write},
    path::{Path, PathBuf},
};

const MARKER: &str = ".tchrec-comparison";

pub struct Folder {
    pub path: PathBuf,
    pub force: bool,
    /// The data and the seed.
    identity: String,
    marker: File,
}

impl Folder {
    pub fn open(path: &Path, identity: &str, force: bool) -> Result<Self> {
        let shown = path.display();
        fs::create_dir_all(path).with_context(|| format!("cannot write {shown}"))?;
        if !path.join(MARKER).exists() {
            let could_clash = |file: &PathBuf| {
                file.extension().is_some_and(|ending| ["html", "json", "png"].iter().any(|ours| ending == *ours))
            };
            if let Some(other) = fs::read_dir(path)?.flatten().map(|entry| entry.path()).find(could_clash) {
                bail!("{} is no part of an earlier comparison: choose another --out", other.display());
            }
        }
        let (mut marker, mut earlier) = (lock(&path.join(MARKER), path)?, String::new());
        marker.read_to_string(&mut earlier)?;
        let is_other = !earlier.is_empty() && earlier != identity;
        ensure!(
            force || !is_other,
            "{shown} holds results for other data or another seed: choose another --out, or pass --force"
        );
        Ok(Self { path: path.into(), force, identity: identity.into(), marker })
    }

    /// Where a result's run goes. Folds count from 1.
    pub fn run(&self, name: &str, fold: usize) -> PathBuf {
        if fold > 1 { self.path.join(format!("fold-{fold}")).join(name) } else { self.path.join(name) }
    }

    pub fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        (&self.marker).rewind().and_then(|()| (&self.marker).write_all(self.identity.as_bytes()))?;
        self.marker.set_len(self.identity.len() as u64)?;
        write_file(&self.path.join(name), bytes, true)
    }
}

impl Drop for Folder {
    /// A comparison that never began leaves nothing behind.
    fn drop(&mut self) {
        if fs::read_dir(&self.path).is_ok_and(|entries| entries.count() == 1) {
            let _ = fs::remove_file(self.path.join(MARKER)).and_then(|()| fs::remove_dir(&self.path));
        }
    }
}
