//! The run that is served, which follows its folder.

use crate::cli::{console::tell, options::Common};
use anyhow::Result;
use std::{
    path::{Path, PathBuf},
    sync::{Arc, PoisonError, RwLock},
    time::{Duration, SystemTime},
};
use tchrec::{History, Recommender, system::catch_panics};

const LOOKS_APART: Duration = Duration::from_millis(200);

/// The name, size and time of each of a run's model files.
type Stamp = Vec<(PathBuf, u64, SystemTime)>;

fn stamp(run: &Path) -> Stamp {
    let folder = if run.is_file() { run.parent().unwrap_or(run).join(".") } else { run.to_owned() };
    let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let of_file = |file: PathBuf| {
        let facts = file.metadata().ok()?;
        Some((file, facts.len(), facts.modified().ok()?))
    };
    let mut stamp =
        Vec::from_iter(files.filter(|file| file.extension() == Some("safetensors".as_ref())).filter_map(of_file));
    stamp.sort();
    stamp
}

/// A model makes some tables for its first list. Otherwise every early request would make them, and wait.
fn load_warm(run: &Path, common: &Common) -> Result<Recommender> {
    let recommender = common.load(run)?;
    let mut history = History::default();
    for item in recommender.best_known(1) {
        history.push(recommender.items().ids().name(item), "", None);
    }
    // A run that takes no new history can still serve its users.
    let _ = recommender.for_history(&history, 1);
    Ok(recommender)
}

#[derive(Clone)]
pub struct Loaded {
    pub recommender: Arc<Recommender>,
    /// 1 for the first run, and one more for each that replaced it.
    pub generation: u64,
}

/// A request holds on to the run that it began with.
#[derive(Clone)]
pub struct Current(Arc<RwLock<Loaded>>);

impl Current {
    /// Loads a run, and starts a thread that loads it again whenever its files change.
    pub fn follow(run: PathBuf, common: Common) -> Result<Self> {
        let first = stamp(&run);
        let current =
            Self(Arc::new(RwLock::new(Loaded { recommender: load_warm(&run, &common)?.into(), generation: 1 })));
        let watched = current.clone();
        std::thread::Builder::new().name("reload".into()).spawn(move || watched.watch(&run, &common, first))?;
        Ok(current)
    }

    pub fn get(&self) -> Loaded {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn watch(&self, run: &Path, common: &Common, mut tried: Stamp) {
        let mut latest = tried.clone();
        loop {
            std::thread::sleep(LOOKS_APART);
            let earlier = std::mem::replace(&mut latest, stamp(run));
            // Files that are still changing may be half copied.
            if latest == tried || latest != earlier {
                continue;
            }
            let loaded = catch_panics(|| load_warm(run, common));
            // The folder may have been swapped between the reading of its two files.
            if stamp(run) != latest {
                continue;
            }
            tried.clone_from(&latest);
            match loaded {
                Ok(recommender) => self.replace(recommender),
                Err(error) => tell(&format!("still serving the earlier run: {error:#}")),
            }
        }
    }

    fn replace(&self, recommender: Recommender) {
        let earlier = self.get();
        let next = Loaded { recommender: recommender.into(), generation: earlier.generation + 1 };
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = next;
        tell("serving the new run");
    }
}
