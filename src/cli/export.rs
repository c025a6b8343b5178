use super::{console::tell, options::Output};
use anyhow::Result;
use std::path::PathBuf;
use tchrec::{Recommender, report};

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
        super::ctrl_c::listen()?;
        let path = self.output.path("export");
        let recommender = Recommender::load(&self.run)?;
        report::write_embeddings(&recommender, &path, self.output.force)?;
        if recommender.users().is_empty() {
            tell("this run has no histories.safetensors, so only the items are exported");
        }
        tell(&format!("saved {}", path.display()));
        Ok(())
    }
}
