//! The `tchrec` command.

mod cli;
#[path = "../notebooks-ported/mod.rs"]
mod notebooks;

use clap::Parser;
use std::{io::ErrorKind, process::ExitCode};
use tchrec::system;

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

fn main() -> ExitCode {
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
    ExitCode::from(if system::interrupted() { INTERRUPTED } else { failure.is_some().into() })
}
