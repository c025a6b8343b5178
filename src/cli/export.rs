use super::{console::tell, options::Output};
use anyhow::Result;
use std::path::PathBuf;
use tchrec::{Recommender, report, system};

/// Write a run's embeddings with ids and titles, as Parquet, CSV, and TSV for the embedding projector
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tchrec export runs/mf --out embeddings")]
pub struct Export {
    /// A run's folder
    run: PathBuf,
    #[command(flatten)]
    output: Output,
}

impl Export {
    pub fn run(self) -> Result<()> {
        system::stop_cleanly_on_ctrl_c()?;
        let path = self.output.path("export");
        report::write_embeddings(&Recommender::load(&self.run)?, &path, self.output.force)?;
        tell(&format!("saved {}", path.display()));
        Ok(())
    }
}
