//! Ctrl-C, which ends a fit early with its best model so far. A second one ends the process.

use anyhow::Result;
use std::sync::{Arc, LazyLock, atomic::AtomicBool};
use tchrec::Cancel;

static PRESSED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static TOKEN: LazyLock<Cancel> = LazyLock::new(|| PRESSED.clone().into());

pub fn token() -> &'static Cancel {
    &TOKEN
}

/// Until this is called, Ctrl-C ends the process at once.
pub fn listen() -> Result<&'static Cancel> {
    let signal = signal_hook::consts::SIGINT;
    signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, PRESSED.clone())?;
    signal_hook::flag::register(signal, PRESSED.clone())?;
    Ok(token())
}
