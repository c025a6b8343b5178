use super::{
    allocator,
    compare::conclude,
    console::Console,
    options::{Common, Output, Sweep},
    reading::Reading,
};
use crate::notebooks::{anime, ml20m, ml100k};
use anyhow::{Context, Result};
use std::path::PathBuf;
use tchrec::{Comparison, Dataset, fetch::PublicSet};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Study {
    /// Biases, latent factors and genres on MyAnimeList ratings
    Anime,
    /// Factorisation of MovieLens 100K with imputed blanks
    Ml100k,
    /// Nine top-N recommenders on MovieLens 20M
    Ml20m,
}

/// Run a study, and print our figures beside the published ones
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tchrec reproduce anime --data demo
  tchrec fetch ml-100k && tchrec reproduce ml100k --out runs/ml100k
  tchrec reproduce anime --data demo --set factors=2,3,8,20 --seeds 5
  tchrec reproduce ml20m --data ml-latest-small --set epochs=5")]
pub struct Reproduce {
    study: Study,
    /// The data, or `demo` for synthetic data [default: the study's fetched set]
    #[arg(long)]
    data: Option<PathBuf>,
    /// A file of titles and genres
    #[arg(long, value_name = "FILE")]
    items: Option<PathBuf>,
    #[command(flatten)]
    sweep: Sweep,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    reading: Reading,
}

type Notebook = fn(&Dataset, &mut Comparison) -> Result<()>;

impl Reproduce {
    pub fn run(self, common: &Common) -> Result<()> {
        let (name, set, notebook): (_, _, Notebook) = match self.study {
            Study::Anime => ("anime", "anime", anime::run),
            Study::Ml100k => ("ml100k", "ml-100k", ml100k::run),
            Study::Ml20m => ("ml20m", "ml-20m", ml20m::run),
        };
        let console = Console::default();
        let lab = common.lab(&console, &[])?;
        let shared = self.sweep.settings()?;
        let source = self.data.map_or_else(
            || {
                PublicSet::named(set)?
                    .fetched()
                    .context("no --data was given (`--data demo` is synthetic, and needs no download)")
            },
            Ok,
        )?;
        let data = self.reading.open(&source, self.items.as_deref())?;
        let mut study = Comparison::open(lab, &data, shared, &self.output.path(name), self.output.force)?;
        if matches!(self.study, Study::Anime) {
            allocator::reuse_freed_blocks();
        }
        study.repeat(self.sweep.seeds.into(), |study| notebook(&data, study))?;
        conclude(study, &format!("The {name} study on {}", data.name()), common)
    }
}
