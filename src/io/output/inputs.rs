//! Keeping outputs off their inputs, however either path is spelt.

use anyhow::{Result, bail};
use std::{
    fs,
    path::{Component, Path, PathBuf},
};

/// The absolute path without links or `..`. Its end need not exist yet.
pub fn resolve(given: &Path) -> Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(given)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    Ok(resolved)
}

/// Refuses an output that is one of `sources`, or a folder above one.
pub fn ensure_outside(output: &Path, sources: &[PathBuf]) -> Result<()> {
    let Some(target) = identity(output) else { return Ok(()) };
    for input in sources {
        if resolve(input)?.ancestors().any(|place| identity(place).as_ref() == Some(&target)) {
            bail!("writing {} would replace the input {}: choose another --out", output.display(), input.display());
        }
    }
    Ok(())
}

/// Equal for two names of one place, even through a second mount of it.
#[cfg(unix)]
fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).ok().map(|found| (found.dev(), found.ino()))
}

#[cfg(not(unix))]
fn identity(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()
}
