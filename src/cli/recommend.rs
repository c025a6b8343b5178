use super::{
    console::Console,
    options::{Common, Filters, stdout},
    reading::Reading,
};
use anyhow::Result;
use std::path::PathBuf;
use tchrec::{
    Audience, History, Recommender, Request,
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
    /// The scale of the list's ratings, such as 0.5-5; they are mapped to the model's
    #[arg(long, requires = "history", value_name = "LOW-HIGH", allow_hyphen_values = true, value_parser = scale)]
    list_scale: Option<[f32; 2]>,
    /// Print what each entry of the list matched, and no recommendations
    #[arg(long, requires = "history")]
    show_matches: bool,
    /// Name the person's own items that contributed most
    #[arg(long)]
    explain: bool,
    /// Also offer what the person already has and likes
    #[arg(long)]
    repeats: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    reading: Reading,
}

fn scale(text: &str) -> Result<[f32; 2], String> {
    let ends = |(at, _)| Some([text[..at].trim().parse::<f32>().ok()?, text[at + 1..].trim().parse().ok()?]);
    let found = text.match_indices('-').find_map(ends).filter(|[low, high]| low < high && (high - low).is_finite());
    found.ok_or("give the lowest and the highest rating, as in 0.5-5".into())
}

fn show_matches(recommender: &Recommender, histories: &[History], common: &Common) -> Result<()> {
    let mut writer =
        RowWriter::new(stdout(), common.format(), "matches", &["user", "entry", "outcome", "item", "title"]);
    for found in recommender.matches(histories) {
        writer.row(&[found.person, found.entry, found.outcome, found.item, found.title].map(Cell::from))?;
    }
    writer.finish()
}

impl Recommend {
    pub fn run(self, common: &Common) -> Result<()> {
        let recommender = common.load(&self.run)?;
        let histories =
            self.history.map(|path| recommender.read_histories(path, &self.reading.options())).transpose()?;
        let rescale =
            |history: History| self.list_scale.into_iter().fold(history, |all, [low, high]| all.on_scale(low, high));
        let histories = histories.map(|histories| Vec::from_iter(histories.into_iter().map(rescale)));
        if let Some(histories) = histories.as_ref().filter(|_| self.show_matches) {
            return show_matches(&recommender, histories, common);
        }
        let audience = self
            .user
            .as_deref()
            .map(Audience::User)
            .or(histories.as_deref().map(Audience::Newcomers))
            .unwrap_or(Audience::Everyone);
        let request = Request { explain: self.explain, repeats: self.repeats, ..self.filters.request(&recommender)? };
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
