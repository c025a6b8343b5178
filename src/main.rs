//! The `tchrec` command.

mod cli;
#[path = "../notebooks-ported/mod.rs"]
mod notebooks;

use clap::Parser;
use std::io::{ErrorKind, Write};
use tchrec::system;

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

fn main() {
    let cli = cli::Cli::parse();
    // libtorch's failures reach us as panics, and are reported below like any other error.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let is_closed_pipe = |error: &anyhow::Error| {
        error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    };
    let failure = system::catch_panics(|| cli.run()).err().filter(|error| !is_closed_pipe(error));
    if let Some(error) = &failure {
        cli::tell(&format!("error: {error:#}"));
    }
    exit(if cli::ctrl_c::token().is_requested() { INTERRUPTED } else { failure.is_some().into() })
}

/// Ends without libtorch's destructors, which take a tenth of a second.
fn exit(status: i32) -> ! {
    let _ = std::io::stdout().flush();
    #[cfg(unix)]
    // SAFETY: every file is closed by now, and standard output is flushed.
    unsafe {
        libc::_exit(status)
    }
    #[cfg(not(unix))]
    std::process::exit(status)
}
