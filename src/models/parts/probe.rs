//! A short search inside a fit, for a setting that no rule gets right on all data.
//!
//! It hides some of the fit's own clicks, so a fit with no validation part searches in the same way.

use super::prelude::*;
use crate::eval::{
    metrics,
    rank::{Lister, Person, Standing},
};
use rand::RngExt;
use std::ops::RangeInclusive;

/// Users are taken until they have about this many clicks.
const PROBED_CLICKS: usize = 36_000;
const FEWEST_USERS: usize = 300;
const MOST_USERS: usize = 1500;
/// Of those users' clicks.
const HIDDEN_SHARE: f64 = 0.15;
/// With fewer, a choice would be luck.
const LEAST_HIDDEN: usize = 200;
const LIST: usize = 100;

/// Training rows with a few of them hidden.
pub struct Probe {
    /// The other rows, with the same users and items.
    pub shown: Training,
    /// A row for every user.
    hidden: Sparse,
}

/// How well each user's hidden clicks were found.
pub struct Merits(Vec<f64>);

impl Merits {
    fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    /// The standard error of the difference between two totals.
    fn noise(&self, other: &Self) -> f64 {
        self.0.iter().zip(&other.0).map(|(own, other)| (own - other).powi(2)).sum::<f64>().sqrt()
    }
}

impl Probe {
    /// `None` if there are too few clicks.
    pub fn carve(data: &Training, seed: u64) -> Option<Self> {
        let random = &mut random::stream(seed, 1);
        let users = (PROBED_CLICKS * data.users / data.rows.len().max(1)).clamp(FEWEST_USERS, MOST_USERS);
        let mut is_probed = vec![false; data.users];
        random::permutation(random, data.users).iter().take(users).for_each(|&user| is_probed[user as usize] = true);
        // Each user keeps a click.
        let mut is_met = vec![false; data.users];
        let hide = |&user: &u32| {
            let user = user as usize;
            is_probed[user] && std::mem::replace(&mut is_met[user], true) && random.random_bool(HIDDEN_SHARE)
        };
        let is_hidden = Vec::from_iter(data.rows.users().iter().map(hide));
        let hidden = data.rows.filter(|row| is_hidden[row]).by_user([data.users, data.items]);
        (hidden.count() >= LEAST_HIDDEN).then(|| Self { shown: data.with_rows(|row| !is_hidden[row]), hidden })
    }

    /// For a model fitted on `shown`.
    pub fn merits(&self, model: &dyn Model) -> Result<Merits> {
        let shown = self.shown.by_user();
        let users = Vec::from_iter((0..shown.rows()).filter(|&user| !self.hidden.span(user).is_empty()));
        let query = |user: usize| Query::of_user(&self.shown, user);
        let people = Vec::from_iter(users.iter().map(|&user| Person { query: query(user), also_seen: &[] }));
        let lister = Lister { model, task: Task::Ranking, support: &[], kept: None };
        let lists = lister.lists(&people, &vec![Standing::Eligible; model.items()], LIST)?;
        let ndcg = |(&user, list): (&usize, &Vec<(u32, f32)>)| {
            let wanted = self.hidden.indices(user);
            metrics::ndcg(&Vec::from_iter(list.iter().map(|(item, _)| wanted.contains(item))), wanted.len(), LIST)
        };
        Ok(Merits(users.iter().zip(&lists).map(ndcg).collect()))
    }
}

/// Tries step 0, and goes up, or else down, until a step falls short of gaining the share `least_gain` on the best.
/// A difference within the noise neither ends the climb nor makes a step the best.
pub fn climb(
    steps: RangeInclusive<i32>,
    least_gain: f64,
    mut merits_at: impl FnMut(i32) -> Result<Merits>,
) -> Result<i32> {
    let mut best = 0;
    let mut highest = merits_at(0)?;
    for direction in [1, -1] {
        for step in (1..).map(|count| count * direction).take_while(|step| steps.contains(step)) {
            let merits = merits_at(step)?;
            let gain = merits.total() - highest.total();
            let noise = merits.noise(&highest);
            if gain + noise <= least_gain * highest.total() {
                break;
            }
            if gain > noise {
                best = step;
                highest = merits;
            }
        }
        if best != 0 {
            break;
        }
    }
    Ok(best)
}

/// Tells the user of a setting that the search has moved.
pub fn tell(trainer: &Trainer, setting: &str, given: f64, chosen: f64) {
    if chosen != given {
        trainer.observer.note(&format!("a short search chose {setting}={chosen}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::parts::tests::clicks;

    #[test]
    fn a_climb_ends_at_the_peak_or_the_edge_and_ignores_luck() {
        let peak_at = |peak: i32| move |step: i32| Ok(Merits(vec![-f64::from((step - peak).abs()); 4]));
        assert_eq!([2, -1, 0, 9].map(|peak| climb(-2..=3, 0.0, peak_at(peak)).unwrap()), [2, -1, 0, 3]);
        let lucky = |step: i32| Ok(Merits([1.0, -1.0, 1.1, -1.0].map(|gain| gain * f64::from(step)).into()));
        assert_eq!(climb(-2..=3, 0.0, lucky).unwrap(), 0);
        let late = |step: i32| if step == 2 { Ok(Merits(vec![5.0; 4])) } else { lucky(step) };
        assert_eq!(climb(-2..=3, 0.0, late).unwrap(), 2);
        let slowing = |step: i32| Ok(Merits(vec![f64::from(step + 3); 4]));
        assert_eq!(climb(-2..=3, 0.35, slowing).unwrap(), 2);
    }

    #[test]
    fn every_click_is_either_shown_or_hidden() {
        assert!(Probe::carve(&clicks(20, 20), 1).is_none());
        let data = clicks(400, 30);
        let Probe { shown, hidden } = Probe::carve(&data, 1).unwrap();
        let [all, shown, hidden] =
            [data.by_user(), shown.by_user(), &hidden].map(|rows| Bags::new(rows, Device::Cpu).dense());
        assert!(all.equal(&(shown + hidden)));
    }
}
