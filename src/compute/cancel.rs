//! Stopping long work cleanly.

use super::fault::Fault;
use anyhow::Result;
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

/// A token that stops the work which was given it or a clone of it. A fit then ends with its best model so far.
#[derive(Clone, Debug)]
pub struct Cancel(Option<Arc<AtomicBool>>);

impl Default for Cancel {
    fn default() -> Self {
        Self(Some(Arc::default()))
    }
}

/// For a flag that something else sets, such as a signal handler.
impl From<Arc<AtomicBool>> for Cancel {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(Some(flag))
    }
}

impl Cancel {
    /// A token that ignores requests.
    pub const NEVER: Self = Self(None);

    /// Asks the work to stop.
    pub fn request(&self) {
        self.0.iter().for_each(|flag| flag.store(true, Ordering::Relaxed));
    }

    /// Whether anyone has.
    pub fn is_requested(&self) -> bool {
        self.0.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    /// For work that has nothing worth keeping.
    pub(crate) fn check(&self) -> Result<()> {
        if self.is_requested() { Err(Fault::Cancelled.error("interrupted")) } else { Ok(()) }
    }
}
