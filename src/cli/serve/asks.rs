//! What requests may hold, and their limits. The OpenAPI description is made of these types.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use tchrec::{History, Moment, Request};

const USUAL_COUNT: usize = 10;
const LONGEST_LIST: usize = 1000;
const MOST_ENTRIES: usize = 5000;
/// Most models explain a list by scoring it once more for each entry.
const MOST_EXPLAINED: usize = 500;
const MOST_GENRES: usize = 100;

/// Text, or a whole number that stands for its digits.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text or a whole number")]
pub enum Id {
    Text(String),
    Number(i64),
}

impl std::fmt::Display for Id {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Text(text) => text.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
        }
    }
}

/// The length of the list.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Count(#[schemars(range(min = 1, max = LONGEST_LIST))] usize);

impl Default for Count {
    fn default() -> Self {
        Self(USUAL_COUNT)
    }
}

impl Count {
    pub fn checked(self) -> Result<usize> {
        ensure!((1..=LONGEST_LIST).contains(&self.0), "n must be from 1 to {LONGEST_LIST}");
        Ok(self.0)
    }
}

fn ensure_within(name: &str, count: usize, limit: usize) -> Result<()> {
    ensure!(count <= limit, "{name} has {count} entries, and the limit is {limit}");
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// An id, or words of a title. Without any, the best-known items are listed.
    #[serde(default)]
    pub q: String,
    #[serde(default)]
    pub n: Count,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Similar {
    /// An id or a title.
    pub item: String,
    #[serde(default)]
    pub n: Count,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ForUser {
    /// A user's id. An unknown one, or none, gets popular items.
    user: Option<String>,
    #[serde(default)]
    n: Count,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// The item's id. Give this, its title, or both.
    item: Option<Id>,
    title: Option<String>,
    /// On the scale of the training data. A history without any is of likes.
    rating: Option<f32>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recommend {
    /// A user's id.
    pub user: Option<Id>,
    /// Oldest first. With a known user, what they have done since the run was trained.
    #[schemars(length(max = MOST_ENTRIES))]
    history: Vec<Entry>,
    /// The lowest and the highest rating of the history's scale, if that is not the training data's.
    list_scale: Option<[f32; 2]>,
    n: Count,
    /// List only these ids or titles.
    allow: Option<Vec<Id>>,
    /// Never list these ids or titles.
    exclude: Vec<Id>,
    /// List only items with one of these genres.
    #[schemars(length(max = MOST_GENRES))]
    genres: Vec<String>,
    /// Also offer what the person already has and likes.
    repeats: bool,
    /// Name the person's own items that contributed most.
    explain: bool,
}

impl From<ForUser> for Recommend {
    fn from(ForUser { user, n }: ForUser) -> Self {
        Self { user: user.map(Id::Text), n, ..Self::default() }
    }
}

impl Recommend {
    pub fn history(&self) -> Result<History> {
        ensure_within("history", self.history.len(), MOST_ENTRIES)?;
        if self.explain {
            ensure_within("a history to explain", self.history.len(), MOST_EXPLAINED)?;
        }
        let mut history = History::default();
        for Entry { item, title, rating } in &self.history {
            ensure!(item.is_some() || title.is_some(), "each entry of history needs an item or a title");
            ensure!(rating.is_none_or(f32::is_finite), "a rating is too large");
            let id = item.as_ref().map(Id::to_string).unwrap_or_default();
            history.push(&id, title.as_deref().unwrap_or_default(), *rating);
        }
        let Some([low, high]) = self.list_scale else { return Ok(history) };
        ensure!(low < high && (high - low).is_finite(), "list_scale is the lowest rating and then the highest");
        Ok(history.on_scale(low, high))
    }

    pub fn request(&self) -> Result<Request> {
        ensure_within("genres", self.genres.len(), MOST_GENRES)?;
        let names = |ids: &Vec<Id>| Vec::from_iter(ids.iter().map(Id::to_string));
        Ok(Request {
            count: self.n.checked()?,
            allow: self.allow.as_ref().map(names),
            exclude: names(&self.exclude),
            genres: self.genres.clone(),
            explain: self.explain,
            repeats: self.repeats,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Pair {
    user: Id,
    /// An id or a title.
    item: Id,
    /// A date or Unix time, for a model that learned from times.
    time: Option<Id>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Predict {
    #[schemars(length(max = MOST_ENTRIES))]
    pairs: Vec<Pair>,
}

impl Predict {
    pub fn pairs(&self) -> Result<Vec<(String, String)>> {
        ensure_within("pairs", self.pairs.len(), MOST_ENTRIES)?;
        Ok(self.pairs.iter().map(|pair| (pair.user.to_string(), pair.item.to_string())).collect())
    }

    /// NaN where a pair has no time.
    pub fn days(&self) -> Result<Vec<f64>> {
        let day = |time: &Id| time.to_string().parse::<Moment>().map(|moment| moment.day).map_err(anyhow::Error::msg);
        self.pairs.iter().map(|pair| pair.time.as_ref().map_or(Ok(f64::NAN), day)).collect()
    }
}
