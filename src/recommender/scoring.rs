//! Predicted ratings.

use super::Recommender;
use crate::data::training::Task;
use anyhow::{Context, Result, ensure};

/// A predicted rating, within the scale.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    /// The unrounded estimate.
    pub mean: f32,
    /// The median of a model that predicts a distribution; otherwise the nearest step of the scale.
    pub median: f32,
    /// The 10th and 90th percentiles, from a model that predicts a distribution.
    pub interval: Option<[f32; 2]>,
    /// False if the user or the item had no training rating.
    pub is_known: bool,
}

impl Recommender {
    /// Predicts each (user, item or title) pair. An unseen id contributes nothing of its own.
    pub fn predict<Id: AsRef<str>>(&self, pairs: &[(Id, Id)]) -> Result<Vec<Prediction>> {
        self.predict_at(pairs, &vec![f64::NAN; pairs.len()])
    }

    /// Whether it has learned from the times of ratings, so that [`Recommender::predict_at`] does better.
    pub fn reads_times(&self) -> bool {
        self.model.reads_times()
    }

    /// [`Recommender::predict`] with a [`Moment::day`](crate::Moment::day) for each pair, or NaN where it is unknown.
    pub fn predict_at<Id: AsRef<str>>(&self, pairs: &[(Id, Id)], days: &[f64]) -> Result<Vec<Prediction>> {
        ensure!(pairs.len() == days.len(), "there are {} pair(s) and {} time(s)", pairs.len(), days.len());
        if self.task() == Task::Rating {
            self.require_users()?;
        }
        let finder = self.finder();
        // A number among ids is an unseen id, but among titles it is a title.
        let is_number = |item: &str| item.parse::<u64>().is_ok();
        let has_titles = 2 * pairs.iter().filter(|(_, item)| !is_number(item.as_ref())).count() > pairs.len();
        let by_title = |title: &str| {
            ((has_titles || !is_number(title)) && !self.items.details.is_empty()).then(|| finder.only_title(title))?
        };
        let indices =
            |user: &str, item: &str| [self.users.index(user), self.items.ids.index(item).or_else(|| by_title(item))];
        let (users, items): (Vec<u32>, Vec<u32>) = pairs
            .iter()
            .map(|(user, item)| indices(user.as_ref(), item.as_ref()).map(|index| index.unwrap_or(u32::MAX)).into())
            .unzip();
        let found = self.model.predict_at(&users, &items, days);
        let found = found
            .with_context(|| format!("{} ranks items and predicts no ratings: use recommend", self.model_name()))?;
        let scale = &self.header.scale;
        let nearest = scale.round_all(&found.mean);
        let prediction = |(row, &mean): (usize, &f32)| {
            let percentiles = found.percentiles.as_ref().map(|percentiles| percentiles[row]);
            Prediction {
                mean: scale.clip(mean),
                median: percentiles.map_or(nearest[row], |[_, median, _]| median),
                interval: percentiles.map(|[low, _, high]| [low, high]),
                is_known: (users[row] as usize) < self.header.training_users
                    && (items[row] as usize) < self.support.len(),
            }
        };
        Ok(found.mean.iter().enumerate().map(prediction).collect())
    }
}
