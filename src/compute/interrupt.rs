//! Stopping long work cleanly.

use anyhow::{Result, ensure};
use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicBool, Ordering},
};

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Makes Ctrl-C end a fit early with its best model so far. A second one ends the process.
pub fn stop_cleanly_on_ctrl_c() -> Result<()> {
    let signal = signal_hook::consts::SIGINT;
    signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, REQUESTED.clone())?;
    signal_hook::flag::register(signal, REQUESTED.clone())?;
    Ok(())
}

/// Whether Ctrl-C has been pressed.
pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

/// For work that has nothing worth keeping.
pub fn check() -> Result<()> {
    ensure!(!requested(), "interrupted");
    Ok(())
}
