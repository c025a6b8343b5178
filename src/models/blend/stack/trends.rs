//! How each item's share of the events has moved over time.

use crate::models::parts::prelude::*;

/// The training period is cut into this many stretches.
const STRETCHES: usize = 256;
/// In stretches. An item's recent share is taken with each of these half-lives.
const HALF_LIVES: [f32; 4] = [1.5, 5.0, 15.0, 50.0];
/// The half-lives, and the stretches since the item's first event and its last.
pub const TREND_FEATURES: usize = HALF_LIVES.len() + 2;
/// An item that is older than this many stretches is simply not new.
const LONGEST_NOVELTY: f32 = 48.0;
/// Events that every item is credited with, so that none has a share of 0.
const PRIOR_EVENTS: f32 = 0.3;

pub struct Trends {
    /// For each item, how many users had it in each stretch, the latest stretch first.
    users: Sparse,
    pub last_day: f64,
    /// In days.
    pub stretch: f64,
    /// For each stretch, all items' faded users up to it.
    totals: Vec<[f32; HALF_LIVES.len()]>,
    /// What is left after so many stretches.
    fading: Vec<[f32; HALF_LIVES.len()]>,
    /// Each item's features on the last day, which most queries ask for.
    latest: Vec<[f32; TREND_FEATURES]>,
}

impl Trends {
    /// `days` is the length of the whole training period, of which `data` may be the start.
    pub fn fit(data: &Training, days: f64) -> Weights {
        let last_day = data.period().map_or(0.0, |[_, last]| last);
        let stretch = days.max(f64::MIN_POSITIVE) / STRETCHES as f64;
        let mut cells = Vec::new();
        for events in (0..data.users).map(|user| data.timelines().of(user)) {
            let mut own = Vec::from_iter(
                events
                    .items
                    .iter()
                    .zip(events.days)
                    .map(|(&item, day)| (item, stretches_in(last_day - day, stretch) as u32)),
            );
            own.sort_unstable();
            own.dedup();
            cells.extend(own);
        }
        cells.par_sort_unstable();
        let runs = || cells.chunk_by(|a, b| a == b);
        let (items, ages): (Vec<u32>, Vec<u32>) = runs().map(|run| run[0]).unzip();
        let counts = Vec::from_iter(runs().map(|run| run.len() as f32));
        Weights::default()
            .with_sparse("item_users", &Sparse::from_entries([data.items, STRETCHES], &items, &ages, &counts))
            .with_day("last_day", last_day)
            .with_day("stretch", stretch)
    }

    pub fn load(weights: &Weights) -> Result<Self> {
        let users = weights.sparse("item_users")?;
        let fading = Vec::from_iter((0..STRETCHES).map(|age| HALF_LIVES.map(|half| (-(age as f32) / half).exp2())));
        let by_age = users.transpose();
        let everyone = Vec::from_iter((0..by_age.rows()).map(|age| by_age.values(age).iter().sum::<f32>()));
        let totals = (0..STRETCHES).map(|now| faded((0..).zip(everyone.iter().copied()), now, &fading)).collect();
        let last_day = weights.day("last_day")?;
        let mut trends = Self { users, last_day, stretch: weights.day("stretch")?, totals, fading, latest: Vec::new() };
        trends.latest = (0..trends.users.rows()).map(|item| trends.measure(item, 0)).collect();
        Ok(trends)
    }

    /// An item's features as they stood on a day. Later events count for nothing.
    pub fn on(&self, day: f64, item: u32) -> [f32; TREND_FEATURES] {
        match stretches_in(self.last_day - day, self.stretch) {
            0 => self.latest[item as usize],
            now => self.measure(item as usize, now),
        }
    }

    fn measure(&self, item: usize, now: usize) -> [f32; TREND_FEATURES] {
        let own = faded(self.users.entries(item), now, &self.fading);
        let ages = || self.users.indices(item).iter().filter_map(|&age| (age as usize).checked_sub(now));
        let logarithm = |age: Option<usize>| age.map_or(LONGEST_NOVELTY, |age| LONGEST_NOVELTY.min(age as f32)).ln_1p();
        let mut features = [0.0; TREND_FEATURES];
        features[..2].copy_from_slice(&[ages().next(), ages().next_back()].map(logarithm));
        for ((feature, own), total) in features[2..].iter_mut().zip(own).zip(self.totals[now]) {
            *feature = ((own + PRIOR_EVENTS) / (total + 1.0)).ln();
        }
        features
    }
}

fn stretches_in(days: f64, stretch: f64) -> usize {
    ((days / stretch) as usize).min(STRETCHES - 1)
}

/// The sums of the counts that are at least `now` stretches old.
fn faded<const N: usize>(counts: impl Iterator<Item = (u32, f32)>, now: usize, fading: &[[f32; N]]) -> [f32; N] {
    let mut sums = [0.0; N];
    for (age, count) in counts {
        if let Some(left) = (age as usize).checked_sub(now).and_then(|since| fading.get(since)) {
            sums.iter_mut().zip(left).for_each(|(sum, left)| *sum += count * left);
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::rows::Rows;

    #[test]
    fn a_share_is_of_users_and_knows_nothing_of_later_days() {
        // A stretch is a day. User 0 has item 0 twice on day 0, and user 1 has item 1 on day 5.
        let rows = Rows::new(vec![0, 0, 1], vec![0, 0, 1], vec![1.0; 3], Some(vec![0, 0, 5 * 86_400]));
        let trends = Trends::load(&Trends::fit(&Training::new(rows, Sparse::new(0)), STRETCHES as f64)).unwrap();
        let shares = |day| [0, 1].map(|item| trends.on(day, item)[3].exp());
        let found = [shares(5.0), shares(0.0)].concat();
        let expected = [0.8 / 2.5, 1.3 / 2.5, 1.3 / 2.0, 0.3 / 2.0];
        assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-6), "{found:?}");
    }
}
