//! The command line: one thin file for each command.

mod allocator;
mod compare;
mod console;
pub mod ctrl_c;
mod doctor;
mod duration;
mod evaluate;
mod export;
mod fetch;
mod inspect;
mod models;
mod options;
mod plot;
mod predict;
mod reading;
mod recommend;
mod reproduce;
#[cfg(feature = "serve")]
mod serve;
mod similar;
mod split;
mod threads;
mod train;
mod tune;

pub use console::tell;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use options::Common;
use std::io::Write;

/// Three TensorFlow recommender studies on libtorch, and a recommender for your own ratings.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  tchrec reproduce anime --data demo          a study, on built-in synthetic data
  tchrec compare ratings.csv                  which model suits these ratings?
  tchrec train ease ratings.csv --items titles.csv --out runs/mine
  tchrec recommend runs/mine --history my-list.txt --explain"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    Reproduce(reproduce::Reproduce),
    Fetch(fetch::Fetch),
    Inspect(inspect::Inspect),
    Split(split::Split),
    Train(train::Train),
    Tune(tune::Tune),
    Compare(compare::Compare),
    Evaluate(evaluate::Evaluate),
    Predict(predict::Predict),
    Recommend(recommend::Recommend),
    Similar(similar::Similar),
    #[cfg(feature = "serve")]
    Serve(serve::Serve),
    Plot(plot::Plot),
    Export(export::Export),
    Models(models::Models),
    Doctor(doctor::Doctor),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  tchrec completions bash > ~/.local/share/bash-completion/completions/tchrec")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// A server's requests do not wait for each other.
    fn is_one_task(&self) -> bool {
        match self {
            #[cfg(feature = "serve")]
            Self::Serve(_) => false,
            _ => true,
        }
    }
}

impl Cli {
    pub fn run(self) -> Result<()> {
        let common = &self.common;
        common.set_threads(self.command.is_one_task())?;
        // Every command chooses its device before it fits or loads a model.
        tchrec::system::load_cuda_on_demand();
        match self.command {
            Command::Reproduce(command) => command.run(common),
            Command::Fetch(command) => command.run(),
            Command::Inspect(command) => command.run(common),
            Command::Split(command) => command.run(common),
            Command::Train(command) => command.run(common),
            Command::Tune(command) => command.run(common),
            Command::Compare(command) => command.run(common),
            Command::Evaluate(command) => command.run(common),
            Command::Predict(command) => command.run(common),
            Command::Recommend(command) => command.run(common),
            Command::Similar(command) => command.run(common),
            #[cfg(feature = "serve")]
            Command::Serve(command) => command.run(common),
            Command::Plot(command) => command.run(),
            Command::Export(command) => command.run(),
            Command::Models(command) => command.run(common),
            Command::Doctor(command) => command.run(common),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "tchrec", &mut script);
                Ok(std::io::stdout().write_all(&script)?)
            }
        }
    }
}
