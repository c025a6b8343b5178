//! Tensors that many threads may read at once.

use std::sync::{Mutex, PoisonError};

/// A tensor's handle cannot be shared between threads, though its numbers can. So each reader takes its own handles.
pub struct Shared<Handles>(Mutex<Handles>);

impl<Handles: Clone> Shared<Handles> {
    /// Nothing may change the numbers afterwards.
    pub fn new(handles: Handles) -> Self {
        Self(Mutex::new(handles))
    }

    /// Handles to read with. No number is copied, and no lock is held while they are in use.
    pub fn get(&self) -> Handles {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
