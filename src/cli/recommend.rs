use super::{
    console::Console,
    options::{Common, Filters, Layout, stdout},
};
use anyhow::Result;
use std::path::PathBuf;
use tchrec::{
    Audience, Request,
    report::{Cell, RowWriter},
};

/// Recommend to a known user, to everyone, or to a new person from their list
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("audience").required(true), after_help = "Examples:
  tchrec recommend runs/mine --user 42 --genre Comedy
  tchrec recommend runs/mine --history animelist.xml.gz --explain
  tchrec recommend runs/mine --all -n 5 --exclude sold-out.txt > lists.csv")]
pub struct Recommend {
    /// A run's folder
    run: PathBuf,
    /// A user of the training data
    #[arg(long, group = "audience", value_name = "ID", allow_negative_numbers = true)]
    user: Option<String>,
    /// Ids or titles with optional ratings, or a MyAnimeList export; a user column makes it many people's
    #[arg(long, group = "audience", value_name = "FILE")]
    history: Option<PathBuf>,
    /// Every user of the training data
    #[arg(long, group = "audience")]
    all: bool,
    /// Name the person's own items that contributed most
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    layout: Layout,
}

impl Recommend {
    pub fn run(self, common: &Common) -> Result<()> {
        let recommender = common.load(&self.run)?;
        let histories =
            self.history.map(|path| recommender.read_histories(path, &self.layout.options())).transpose()?;
        let audience = self
            .user
            .as_deref()
            .map(Audience::User)
            .or(histories.as_deref().map(Audience::Newcomers))
            .unwrap_or(Audience::Everyone);
        let request = Request { explain: self.explain, ..self.filters.request(&recommender)? };
        let columns = &["user", "rank", "item", "score", "title", "because"][..if self.explain { 6 } else { 5 }];
        let mut writer = RowWriter::new(stdout(), common.format(), "recommendations", columns);
        recommender.recommend(audience, &request, &Console::default(), |person, list| {
            (1..).zip(list).try_for_each(|(rank, entry)| {
                writer.row(&[
                    person.into(),
                    Cell::Count(rank),
                    entry.item.into(),
                    Cell::Score(entry.score),
                    entry.title.into(),
                    entry.because.join(" | ").into(),
                ])
            })
        })?;
        writer.finish()
    }
}
