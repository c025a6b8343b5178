//! A folder that is built aside, and then swapped into place.

use super::{
    inputs, lock,
    ownership::{self, Contents},
};
use anyhow::{Context, Result, ensure};
use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

/// A claim on an output folder, made before the work so that no result is lost to a bad `--out`.
pub struct Destination {
    path: PathBuf,
    contents: &'static Contents,
    force: bool,
    /// A hidden sibling, in which the folder is built.
    workshop: PathBuf,
    _lock: File,
}

impl Destination {
    pub(crate) fn claim(given: &Path, contents: &'static Contents, force: bool) -> Result<Self> {
        let path = inputs::resolve(given)?;
        let name = path.file_name().filter(|_| !is_fixed_in_place(&path));
        let name = name.with_context(|| format!("{} cannot be replaced: name a new folder in it", given.display()))?;
        check(&path, contents, force)?;
        let workshop = path.with_file_name(format!(".{}.partial", name.display()));
        ensure!(is_free_or_abandoned(&workshop), "{} is in the way: choose another --out", workshop.display());
        fs::create_dir_all(&workshop).map_err(|error| super::unwritable(given, error.into()))?;
        let _lock = lock(&workshop.join("lock"), given)?;
        // An earlier process may have been killed halfway.
        if !path.exists() && workshop.join("old").exists() {
            fs::rename(workshop.join("old"), &path)?;
            check(&path, contents, force)?;
        }
        for stale in ["new", "old"].map(|name| workshop.join(name)).iter().filter(|stale| stale.exists()) {
            fs::remove_dir_all(stale)?;
        }
        Ok(Self { path, contents, force, workshop, _lock })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Lets `write` fill a folder, and then puts that in place. `sources` are what its content was made from.
    pub(crate) fn fill(self, sources: &[PathBuf], write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        inputs::ensure_outside(&self.path, sources)?;
        let new = self.workshop.join("new");
        let old = self.workshop.join("old");
        let steps = || {
            fs::create_dir(&new)?;
            write(&new)?;
            self.contents.record_all(&new)?;
            for entry in fs::read_dir(&new)? {
                File::options().write(true).open(entry?.path())?.sync_all()?;
            }
            check(&self.path, self.contents, self.force)?;
            if !self.path.exists() {
                fs::rename(&new, &self.path)?;
            } else if !exchange(&new, &self.path) {
                fs::rename(&self.path, &old)?;
                fs::rename(&new, &self.path).inspect_err(|_| drop(fs::rename(&old, &self.path)))?;
            }
            anyhow::Ok(())
        };
        steps().map_err(|error| super::unwritable(&self.path, error))
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        // Whatever is left is cleared by the next claim.
        let _ = fs::remove_dir_all(&self.workshop);
    }
}

fn check(path: &Path, contents: &Contents, force: bool) -> Result<()> {
    let shown = path.display();
    if !path.exists() {
        return Ok(());
    }
    ensure!(path.is_dir(), "{shown} is a file: choose another --out");
    let files = ownership::files_in(path)?;
    files.iter().try_for_each(|file| contents.ensure_owns(file))?;
    let kind = contents.kind;
    ensure!(
        files.is_empty() || force,
        "{shown} already holds an earlier {kind}: choose another --out, or pass --force"
    );
    Ok(())
}

/// A workshop is deleted in the end, so it must not be somebody else's folder of the same name.
fn is_free_or_abandoned(workshop: &Path) -> bool {
    let names = Vec::from_iter(fs::read_dir(workshop).into_iter().flatten().flatten().map(|entry| entry.file_name()));
    let is_locked_by_us = fs::metadata(workshop.join("lock")).is_ok_and(|lock| lock.len() == 0);
    names.iter().all(|name| is_locked_by_us && ["lock", "new", "old"].iter().any(|ours| name == ours))
}

/// The working folder and mount points cannot be swapped for another folder.
fn is_fixed_in_place(path: &Path) -> bool {
    #[cfg(unix)]
    {
        let device = |path: &Path| fs::metadata(path).ok().map(|found| std::os::unix::fs::MetadataExt::dev(&found));
        if path.is_dir() && device(path) != path.parent().and_then(device) {
            return true;
        }
    }
    std::env::current_dir().is_ok_and(|current| current == path)
}

/// Swaps two folders in one step, where the system can.
fn exchange(first: &Path, second: &Path) -> bool {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE).is_ok()
    }
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    {
        let _ = (first, second);
        false
    }
}
