//! A comparison's folder, which may hold other things too. A marker file says that it is one, and is the lock on it.

use super::first_release;
use crate::io::output::{inputs, lock, ownership::Contents};
use anyhow::{Context, Result, bail};
use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

const MARKER: &str = ".tchrec-comparison";
pub const RESULTS_FILE: &str = "results.json";
pub const REPORT_FILE: &str = "report.html";
pub const CASES_FILE: &str = "cases.csv";
const COMPARISON: Contents = Contents { kind: "comparison", proves_itself: first_release::wrote };

pub struct Folder {
    pub path: PathBuf,
    pub force: bool,
    sources: Vec<PathBuf>,
    _marker: File,
}

impl Folder {
    pub fn open(path: &Path, sources: &[PathBuf], force: bool) -> Result<Self> {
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
        let folder =
            Self { path: path.into(), force, sources: sources.into(), _marker: lock(&path.join(MARKER), path)? };
        [RESULTS_FILE, REPORT_FILE, CASES_FILE, "comparison.png", "comparison.svg"]
            .iter()
            .try_for_each(|name| folder.ensure_writable(name))?;
        Ok(folder)
    }

    /// Where a result's run goes. Folds count from 1, and the first seed has no folder.
    pub fn run(&self, name: &str, later_seed: Option<u64>, fold: usize) -> PathBuf {
        let mut path = self.path.clone();
        path.extend(later_seed.map(|seed| format!("seed-{seed}")));
        path.extend((fold > 1).then(|| format!("fold-{fold}")));
        path.join(name)
    }

    /// Fails if the name is taken by an input, or by a file that no comparison wrote.
    pub fn ensure_writable(&self, name: &str) -> Result<()> {
        let file = self.path.join(name);
        inputs::ensure_outside(&file, &self.sources)?;
        if file.symlink_metadata().is_ok() { COMPARISON.ensure_owns(&file) } else { Ok(()) }
    }

    pub fn put(&self, files: &[(String, &[u8])]) -> Result<()> {
        files.iter().try_for_each(|(name, _)| self.ensure_writable(name))?;
        COMPARISON.put(&self.path, files)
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
