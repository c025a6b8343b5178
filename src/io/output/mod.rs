//! Files and folders that appear whole or not at all.

mod destination;
pub(crate) mod inputs;
pub(crate) mod ownership;
pub(crate) mod seal;

pub use destination::Destination;

use crate::compute::fault::Fault;
use anyhow::{Context, Result, bail, ensure};
use std::{
    fs::{self, File, TryLockError},
    io::Write,
    path::Path,
};

/// Writes a file in one step. With `force`, whatever file is there is replaced.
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
    write().map_err(|error| unwritable(path, error))
}

fn unwritable(path: &Path, error: anyhow::Error) -> anyhow::Error {
    Fault::FailedWrite.mark(error.context(format!("cannot write {}", path.display())))
}

/// Takes a lock that ends with the process, however that ends.
pub(crate) fn lock(path: &Path, guarded: &Path) -> Result<File> {
    let file = File::options().create(true).truncate(false).read(true).write(true).open(path);
    let file = file.map_err(|error| unwritable(guarded, error.into()))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("another tchrec is writing {}", guarded.display()),
        // Some network file systems have no locks.
        _ => Ok(file),
    }
}
