//! Scratch that is costly to make, shared out among threads.

use std::sync::{Mutex, PoisonError};

/// rayon's `map_init` makes scratch for every piece of work. This makes no more than are in use at once.
pub struct Pool<T>(Mutex<Vec<T>>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Pool<T> {
    /// Lends `work` an idle value, or else a new one from `make`. No lock is held meanwhile.
    pub fn lend<Out>(&self, make: impl FnOnce() -> T, work: impl FnOnce(&mut T) -> Out) -> Out {
        let idle = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = idle().pop();
        let mut value = taken.unwrap_or_else(make);
        let out = work(&mut value);
        idle().push(value);
        out
    }
}
