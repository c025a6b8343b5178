//! Predicted ratings, and metrics on other data.

use super::Recommender;
use crate::{
    Dataset, Goal, Ids, Observer, Part, Rows, Task,
    data::{
        protocol::hide_within_users,
        rows::index_bound,
        split::{HeldOut, Lists},
    },
    evaluate::evaluate,
    guard,
    metrics::Metrics,
};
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

/// Our index for each of `theirs`. Ids that we lack get indices of their own, past ours.
fn translate(theirs: &Ids, ours: &Ids) -> Vec<u32> {
    (ours.len() as u32..).zip(theirs.names()).map(|(spare, name)| ours.index(name).unwrap_or(spare)).collect()
}

impl Recommender {
    /// Predicts each (user, item or title) pair. An unseen id contributes nothing of its own.
    pub fn predict<Id: AsRef<str>>(&self, pairs: &[(Id, Id)]) -> Result<Vec<Prediction>> {
        if self.task() == Task::Rating {
            self.require_users()?;
        }
        let finder = self.finder();
        let by_title = |title: &str| {
            (title.parse::<u64>().is_err() && !self.items.details.is_empty()).then(|| finder.only_title(title))?
        };
        let indices =
            |user: &str, item: &str| [self.users.index(user), self.items.ids.index(item).or_else(|| by_title(item))];
        let (users, items): (Vec<u32>, Vec<u32>) = pairs
            .iter()
            .map(|(user, item)| indices(user.as_ref(), item.as_ref()).map(|index| index.unwrap_or(u32::MAX)).into())
            .unzip();
        let found = self.model.predict(&users, &items);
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

    /// Measures the model on a split folder's test part, or on all of any other data.
    ///
    /// A ranking model must find a known user's new clicks from their history. Anyone else shows
    /// four fifths of their clicks, chosen by `seed`.
    pub fn evaluate(&self, data: &Dataset, seed: u64, observer: &dyn Observer) -> Result<Metrics> {
        if self.task() == Task::Rating {
            self.require_users()?;
        } else if self.users.is_empty() {
            observer.note("this run has no histories.safetensors, so everyone is scored as a new person");
        }
        let goal = Goal::new(data, self.task(), self.header.goal.min_rating)?;
        let (theirs, scale) = (data.scale(), &self.header.scale);
        if data.has_ratings() && scale.low < scale.high && !(scale.admits(theirs.low) && scale.admits(theirs.high)) {
            let (low, high) = (scale.low, scale.high);
            anyhow::bail!(
                "{} has ratings from {} to {}, but this model's run from {low} to {high}",
                data.name(),
                theirs.low,
                theirs.high
            );
        }
        let (users, items) = (translate(data.users(), &self.users), translate(data.items().ids(), &self.items.ids));
        let ours = |rows: &Rows| goal.select(rows).renumber(&users, &items);
        let parts = data.preset().map(|parts| parts.map(ours));
        let rows = parts.as_ref().map_or_else(|| ours(data.rows()), |parts| parts.test.hidden.clone());
        let repeats = self.repeats(&rows);
        if let count @ 1.. = repeats.iter().sum::<usize>() {
            observer.note(&format!(
                "{count} of the {} rows are in the run's own data, so these figures flatter it",
                rows.len()
            ));
        }
        let held_out = match (self.task(), parts) {
            (Task::Rating, _) => HeldOut::Ratings { rows, scale: self.header.scale.clone(), clip: true },
            (Task::Ranking, Some(parts)) => {
                let known = parts.train.by_user([index_bound(parts.train.users()), index_bound(parts.train.items())]);
                HeldOut::Lists(Lists::new(&parts.test, self.support.len(), || &known))
            }
            (Task::Ranking, None) => {
                let part = self.clicks_to_find(&rows, &repeats, seed);
                HeldOut::Lists(Lists::new(&part, self.support.len(), || unreachable!("the part has its own histories")))
            }
        };
        ensure!(
            !held_out.is_empty(),
            "{} has nothing to measure: no clicks on this run's items are left to find",
            data.name()
        );
        Ok(guard::catch(|| evaluate(&*self.model, &held_out))?.metrics)
    }

    fn history_of(&self, user: usize) -> &[u32] {
        self.histories
            .as_ref()
            .filter(|_| user < self.users.len())
            .map_or(&[], |histories| histories.evidence.indices(user))
    }

    /// How many of each user's rows are in their history.
    fn repeats(&self, rows: &Rows) -> Vec<usize> {
        let by_user = rows.by_user([index_bound(rows.users()), index_bound(rows.items())]);
        let count = |user: usize| {
            let history: foldhash::HashSet<_> = self.history_of(user).iter().collect();
            by_user.indices(user).iter().filter(|item| history.contains(item)).count()
        };
        (0..by_user.rows()).map(|user| if by_user.span(user).is_empty() { 0 } else { count(user) }).collect()
    }

    fn clicks_to_find(&self, rows: &Rows, repeats: &[usize], seed: u64) -> Part {
        let goes_on = |user: usize| repeats[user] == 0 && !self.history_of(user).is_empty();
        let user_of = rows.users();
        // Fresh indices keep the model from using what it learned of these users.
        let fresh = Vec::from_iter((0..repeats.len()).map(|user| (self.users.len() + user) as u32));
        let others = rows.filter(|row| !goes_on(user_of[row] as usize));
        let others =
            hide_within_users(&others.renumber(&fresh, &Vec::from_iter(0..index_bound(rows.items()) as u32)), seed);
        let history = |user: usize| self.history_of(user).iter().map(move |&item| (user as u32, item));
        let (users, items): (Vec<u32>, Vec<u32>) =
            (0..repeats.len()).filter(|&user| goes_on(user)).flat_map(history).unzip();
        let ones = vec![1.0; users.len()];
        let shown = Rows::new(users, items, ones, None).chain(&others.shown.unwrap_or_default());
        Part { hidden: rows.filter(|row| goes_on(user_of[row] as usize)).chain(&others.hidden), shown: Some(shown) }
    }
}
