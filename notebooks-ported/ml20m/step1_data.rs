//! Step 1: from the ratings that polars has read to clicks, and whole users held out.

use anyhow::Result;
use tchrec::{Comparison, Dataset, Goal, Protocol, Split, Task, report::histograms};

/// Histograms of ratings per film and per user.
pub fn explore(data: &Dataset, study: &mut Comparison) -> Result<()> {
    study.picture("histograms", &histograms::of(data)[..2])
}

/// Clicks: a rating of 4 or more is one, and the other ratings are dropped.
pub fn clicks(data: &Dataset) -> Result<Goal> {
    Goal::new(data, Task::Ranking, Some(4.0))
}

/// The split. Users need five clicks. 10,000 each are held out for validation and test, or an eighth
/// each of fewer. They show four fifths of their clicks, and the rest must be found.
pub fn split(data: &Dataset, clicks: Goal, seed: u64) -> Result<Split> {
    let parts = match data.preset() {
        Some(_) => data.divide(clicks, None, seed)?,
        None => Protocol::Users { one_in: 8 }.divide(&clicks.select(data.rows()).of_users_with(5), seed)?,
    };
    Split::new(data, clicks, &parts)
}

/// Why figures on this data cannot be held to the published ones.
pub fn difference_from_published(data: &Dataset) -> Option<&'static str> {
    let is_published = data.rows().len() == 20_000_263 && data.active() == [138_493, 26_744];
    if is_published { data.preset().map(|_| "another split") } else { Some("other data: not MovieLens 20M") }
}
