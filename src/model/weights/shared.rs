//! Weights that many threads may read at once.

use super::Weights;
use std::sync::{Mutex, PoisonError};

/// A tensor's handle cannot be shared between threads, though its numbers can. So each reader takes its own handles.
pub struct SharedWeights(Mutex<Weights>);

impl SharedWeights {
    /// Nothing may change `weights` afterwards.
    pub fn new(weights: Weights) -> Self {
        Self(Mutex::new(weights))
    }

    /// Handles to read with. No number is copied, and no lock is held while they are in use.
    pub fn get(&self) -> Weights {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
