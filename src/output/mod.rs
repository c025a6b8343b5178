//! Files and folders that appear whole or not at all.

use anyhow::{Context, Result, bail, ensure};
use std::{
    fs::{self, File, TryLockError},
    io::Write,
    path::{Path, PathBuf},
};

/// Writes a file in one step. An existing file is replaced only with `force`.
pub fn write_file(path: &Path, bytes: &[u8], force: bool) -> Result<()> {
    ensure!(force || !path.exists(), "{} exists: choose another --out, or pass --force", path.display());
    let write = || {
        let folder = std::path::absolute(path)?.parent().context("it has no folder")?.to_owned();
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The files of one kind of output folder. A name may end in `*`, and the first file is always there.
pub(crate) struct Contents {
    pub what: &'static str,
    pub files: &'static [&'static str],
}

/// Takes a lock that ends with the process, however that ends.
pub(crate) fn lock(path: &Path, guarded: &Path) -> Result<File> {
    let file = File::options().create(true).truncate(false).read(true).write(true).open(path);
    let file = file.with_context(|| format!("cannot write {}", guarded.display()))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("another tchrec is writing {}", guarded.display()),
        // Some network file systems have no locks.
        _ => Ok(file),
    }
}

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
        let path = given.canonicalize().or_else(|_| std::path::absolute(given))?;
        let name = path.file_name().filter(|_| !is_fixed_in_place(&path));
        let name = name.with_context(|| format!("{} cannot be replaced: name a new folder in it", given.display()))?;
        check(&path, contents, force)?;
        let workshop = path.with_file_name(format!(".{}.partial", name.display()));
        fs::create_dir_all(&workshop).with_context(|| format!("cannot write {}", given.display()))?;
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

    /// Lets `write` fill a folder, and then puts that in place.
    pub(crate) fn fill(self, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let (new, old) = (self.workshop.join("new"), self.workshop.join("old"));
        let steps = || {
            fs::create_dir(&new)?;
            write(&new)?;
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
        steps().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        // Whatever is left is cleared by the next claim.
        let _ = fs::remove_dir_all(&self.workshop);
    }
}

fn check(path: &Path, Contents { what, files }: &Contents, force: bool) -> Result<()> {
    let shown = path.display();
    if !path.exists() {
        return Ok(());
    }
    ensure!(path.is_dir(), "{shown} is a file: choose another --out");
    let entries = fs::read_dir(path)?.collect::<Result<Vec<_>, _>>()?;
    let is_ours = |entry: &&fs::DirEntry| {
        let name = entry.file_name().display().to_string();
        let matches = |file: &&str| file.strip_suffix('*').map_or(name == *file, |start| name.starts_with(start));
        entry.path().is_file() && files.iter().any(matches)
    };
    if let Some(other) = entries.iter().find(|entry| !is_ours(entry)) {
        bail!("{shown} holds {}, which is no part of {what}: choose another --out", other.file_name().display());
    }
    ensure!(entries.is_empty() || path.join(files[0]).exists(), "{shown} is not {what}: choose another --out");
    ensure!(entries.is_empty() || force, "{shown} already holds {what}: choose another --out, or pass --force");
    Ok(())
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
