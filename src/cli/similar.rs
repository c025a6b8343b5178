use super::{
    console::Console,
    options::{Common, Filters, stdout},
    recommend::rows,
};
use anyhow::Result;
use std::path::PathBuf;
use tchrec::{Recommendation, report::RowWriter};

pub const KEY: &str = "similar";
/// The first is only for `--all`.
pub const COLUMNS: [&str; 5] = ["source", "rank", "item", "score", "title"];

/// List the items most like one, or like each
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tchrec similar runs/anime 'death note'
  tchrec similar runs/films 'Toy Story' -n 5 --genre Animation
  tchrec similar runs/films --all -n 20 > neighbours.csv")]
pub struct Similar {
    /// A run's folder
    run: PathBuf,
    /// An id or a title
    #[arg(allow_negative_numbers = true, required_unless_present = "all")]
    item: Option<String>,
    /// For every item of the model
    #[arg(long, conflicts_with = "item")]
    all: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Similar {
    pub fn run(self, common: &Common) -> Result<()> {
        let recommender = common.load(&self.run)?;
        let request = self.filters.request(&recommender)?;
        let console = Console::default();
        let first = usize::from(!self.all);
        let mut writer = RowWriter::new(stdout(), common.format(), KEY, &COLUMNS[first..]);
        let mut write =
            |source: &str, list: Vec<Recommendation>| rows(source, list).try_for_each(|row| writer.row(&row[first..]));
        match &self.item {
            Some(item) => write(item, recommender.similar(item, &request, &console)?)?,
            None => recommender.all_similar(&request, &console, write)?,
        }
        writer.finish()
    }
}
