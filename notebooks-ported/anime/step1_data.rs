//! Step 1: load, filter, split and index the ratings.

use anyhow::{Result, ensure};
use tchrec::{Comparison, Dataset, Goal, Parts, Rows, Split, Task, hold_out, polars::prelude::*, report::histograms};

/// Rows of the published `rating.csv` that are not -1, give or take its few repeated pairs.
const PUBLISHED_RATINGS: std::ops::RangeInclusive<usize> = 6_337_200..=6_337_241;

/// Load the data. polars has read `rating.csv` and `anime.csv`, and ratings of -1 are set aside.
fn load(data: &Dataset) -> Result<(&DataFrame, DataFrame)> {
    let ratings = data.rows().frame(); // user, item, rating
    let titles = data.items().frame()?; // item, type
    Ok((ratings, titles))
}

/// Histograms of the titles' scores, and of each user's count, mean and spread of ratings.
pub fn explore(data: &Dataset, study: &mut Comparison) -> Result<()> {
    study.picture("histograms", &histograms::of(data))
}

/// Filter: keep the ratings of TV series.
pub fn keep_tv_series(data: &Dataset, study: &mut Comparison) -> Result<Rows> {
    let (ratings, titles) = load(data)?;
    let series = titles.filter(&titles.column("type")?.str()?.equal("TV"))?;
    ensure!(series.height() > 0, "the anime study needs anime.csv beside rating.csv, with titles of type TV");
    let in_order = JoinArgs { maintain_order: MaintainOrderJoin::Left, ..JoinArgs::new(JoinType::Inner) };
    let kept = ratings.join(&series, ["item"], ["item"], in_order, None)?;
    study.note(&format!("{} titles are TV series, with {} ratings", series.height(), kept.height()));
    Rows::from_frame(&kept)
}

/// The split: a tenth for the test, and a fifth of the rest for validation.
pub fn split(ratings: &Rows, seed: u64) -> Parts {
    let (rest, test) = hold_out(ratings, 0.1, seed);
    let (train, valid) = hold_out(&rest, 0.2, seed.wrapping_add(1));
    // Users with under 10 training ratings leave the training set only.
    Parts { train: train.of_users_with(10), valid: valid.into(), test: test.into() }
}

/// The index maps: each user and title of the training set gets a row in the variables, and
/// `Split::users` and `Split::items` map those rows to ids. Any other id has zero bias and zero factors.
pub fn index(data: &Dataset, parts: &Parts) -> Result<Split> {
    let split = Split::new(data, Goal::new(data, Task::Rating, None)?, parts)?;
    // The notebook scores a prediction of 10.3 as it is.
    Ok(split.unclipped())
}

/// Why figures on this data cannot be held to the published ones.
pub fn difference_from_published(data: &Dataset) -> Option<&'static str> {
    if PUBLISHED_RATINGS.contains(&data.rows().len()) {
        data.preset().map(|_| "another split")
    } else {
        Some("other data: not the full published set")
    }
}
