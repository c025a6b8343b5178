use super::{
    console::Console,
    options::{Common, Filters, stdout},
    reading::Reading,
};
use anyhow::{Result, bail};
use std::path::PathBuf;
use tchrec::{
    Audience, History, Recommendation, Recommender, Request,
    report::{Cell, RowWriter},
};

/// Recommend to a known user, to everyone, or to a new person from their list
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("audience").required(true).multiple(true), after_help = "Examples:
  tchrec recommend runs/mine --user 42 --genre Comedy
  tchrec recommend runs/mine --history animelist.xml.gz --explain
  tchrec recommend runs/mine --all -n 5 --exclude sold-out.txt > lists.csv")]
pub struct Recommend {
    /// A run's folder
    run: PathBuf,
    /// A user of the training data; with --history, what they have done since counts too
    #[arg(long, group = "audience", value_name = "ID", allow_negative_numbers = true)]
    user: Option<String>,
    /// Ids or titles with optional ratings, or a MyAnimeList export; a user column makes it many people's
    #[arg(long, group = "audience", value_name = "FILE")]
    history: Option<PathBuf>,
    /// Every user of the training data
    #[arg(long, group = "audience", conflicts_with_all = ["user", "history"])]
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

pub const KEY: &str = "recommendations";

pub fn columns(explain: bool) -> &'static [&'static str] {
    &["user", "rank", "item", "score", "title", "because"][..if explain { 6 } else { 5 }]
}

/// A list's rows, each of which begins with whose it is.
pub fn rows<'a>(owner: &'a str, list: Vec<Recommendation<'a>>) -> impl Iterator<Item = [Cell<'a>; 6]> {
    (1..).zip(list).map(move |(rank, Recommendation { item, title, score, because })| {
        [owner.into(), Cell::Count(rank), item.into(), Cell::Score(score), title.into(), because.join(" | ").into()]
    })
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
        let audience = match (self.user.as_deref(), histories.as_deref()) {
            (Some(user), Some([history])) => Audience::Returning(user, history),
            (Some(_), Some(_)) => bail!("--user goes with one person's list, and this file has several people's"),
            (Some(user), None) => Audience::User(user),
            (None, Some(histories)) => Audience::Newcomers(histories),
            (None, None) => Audience::Everyone,
        };
        let request = Request { explain: self.explain, repeats: self.repeats, ..self.filters.request(&recommender)? };
        let mut writer = RowWriter::new(stdout(), common.format(), KEY, columns(self.explain));
        recommender.recommend(audience, &request, &Console::default(), |person, list| {
            rows(person, list).try_for_each(|row| writer.row(&row))
        })?;
        writer.finish()
    }
}
