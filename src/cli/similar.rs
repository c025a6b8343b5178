use super::{
    console::Console,
    options::{Common, Filters, stdout},
};
use anyhow::Result;
use std::path::PathBuf;
use tchrec::report::{Cell, Grid};

/// List the items most like one
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tchrec similar runs/anime 'death note'
  tchrec similar runs/films 'Toy Story' -n 5 --genre Animation")]
pub struct Similar {
    /// A run's folder
    run: PathBuf,
    /// An id or a title
    #[arg(allow_negative_numbers = true)]
    item: String,
    #[command(flatten)]
    filters: Filters,
}

impl Similar {
    pub fn run(self, common: &Common) -> Result<()> {
        let recommender = common.load(&self.run)?;
        let list = recommender.similar(&self.item, &self.filters.request(&recommender)?, &Console::default())?;
        let rows = (1..)
            .zip(list)
            .map(|(rank, entry)| [Cell::Count(rank), entry.item.into(), Cell::Score(entry.score), entry.title.into()]);
        Grid::new(&["rank", "item", "score", "title"], rows).write(stdout(), common.format(), "similar")
    }
}
