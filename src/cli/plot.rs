use super::{console::tell, options::Output};
use anyhow::{Result, ensure};
use indexmap::IndexSet;
use std::{ffi::OsStr, path::PathBuf};
use tchrec::{Record, report::curves};

/// Redraw a run's curves, or overlay several runs'
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tchrec plot runs/latent                      redraws runs/latent/curves.png
  tchrec plot runs/bias runs/latent --out both.png")]
pub struct Plot {
    /// Runs' folders, or a comparison's
    #[arg(required = true)]
    runs: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

/// A comparison's runs, or else the folder itself.
fn runs_in(folder: PathBuf) -> Vec<PathBuf> {
    let inside = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut runs: Vec<PathBuf> = inside.filter(|run| run.join("curves.csv").exists()).collect();
    runs.sort();
    if runs.is_empty() { vec![folder] } else { runs }
}

impl Plot {
    pub fn run(mut self) -> Result<()> {
        self.runs = self.runs.into_iter().flat_map(runs_in).collect();
        let ending = self.output.out.as_ref().and_then(|out| out.extension());
        ensure!(
            ending.is_none_or(|ending| !["svg", "pdf", "jpg"].map(OsStr::new).contains(&ending)),
            "pictures are PNG: name a folder or a .png file"
        );
        let all = self.runs.iter().map(|run| curves::read(run)).collect::<Result<Vec<_>>>()?;
        let charts = if let ([run], [curves]) = (self.runs.as_slice(), all.as_slice()) {
            vec![curves::twin_chart(&Record::read(run)?.name, curves)]
        } else {
            let names: Vec<String> = self.runs.iter().map(|run| run.display().to_string()).collect();
            let runs: Vec<_> = names.iter().map(String::as_str).zip(all.iter().map(Vec::as_slice)).collect();
            let columns: IndexSet<String> =
                ["train_loss".into()].into_iter().chain(all.iter().map(|curves| curves::watched(curves))).collect();
            columns
                .iter()
                .map(|column| curves::overlay(&runs, column))
                .filter(|chart| !chart.series.is_empty())
                .collect()
        };
        let in_place = self.runs.len() == 1 && self.output.out.is_none();
        let out = if in_place { self.runs[0].clone() } else { self.output.path("plot") };
        let path = if out.extension().is_some_and(|ending| ending == "png") { out } else { out.join("curves.png") };
        tchrec::write_picture(&path, &charts, in_place || self.output.force)?;
        tell(&format!("drew {}", path.display()));
        Ok(())
    }
}
