//! The features that come from the order and times of events: trends, a person's repeats, and ties to their latest items.

use super::{
    candidates::Ties,
    trends::{TREND_FEATURES, Trends},
};
use crate::models::parts::prelude::*;

const PERSON_FEATURES: usize = 5;
const REPEAT_FEATURES: usize = 8;
const RECENT_FEATURES: usize = 4;
const ATTRIBUTE_FEATURES: usize = 5;
pub const TIMING_FEATURES: usize =
    TREND_FEATURES + 1 + PERSON_FEATURES + REPEAT_FEATURES + RECENT_FEATURES + ATTRIBUTE_FEATURES;

/// In the trends' stretches: the half-lives of a person's own events.
const HALF_LIVES: [f64; 2] = [20.0, 80.0];
/// A longer time counts as this many stretches, since earlier periods, from which the network learns, had no longer.
const LONGEST: f64 = 128.0;
/// What each later event leaves of an event's weight.
const FADING: f32 = 0.7;

/// A genre of one item in twenty.
const LEAST_RARITY: f32 = 3.0;
/// In standard scores, for each unit of rarity.
const KINDRED_BONUS: f32 = 0.5;

pub struct Timing {
    trends: Trends,
    /// Each item's events for each of its users.
    events_a_user: Vec<f32>,
    /// The logarithm of how rare each genre is among the items.
    rarities: Vec<f32>,
    by_genre: Sparse,
    /// Whether a list is for the time of the person's last event, or else for the end of training at the earliest.
    follows_the_person: bool,
}

/// What a person's events say of one item of theirs.
#[derive(Clone, Copy, Default)]
struct Habit {
    /// The visits in which they had it. A visit is a run of events with one time.
    visits: f32,
    weight: f32,
    first_visit: usize,
    last_visit: usize,
    first_day: f64,
    last_day: f64,
    /// Its visits, faded with each half-life.
    faded: [f32; HALF_LIVES.len()],
    /// Its events, faded by their order.
    lately: f32,
}

/// What is worked out once for all of a person's candidates.
pub struct Profile<'a> {
    events: Events<'a>,
    now: f64,
    visits: usize,
    habits: foldhash::HashMap<u32, Habit>,
    /// As [`Timing::tastes`].
    tastes: Vec<[f32; 3]>,
}

impl Profile<'_> {
    /// Each of the person's items, with how much they have had it lately.
    pub fn favourites(&self) -> impl Iterator<Item = (u32, f32)> {
        self.habits.iter().map(|(&item, habit)| (item, habit.faded[1]))
    }
}

impl Timing {
    /// `days` is as for [`Trends::fit`].
    pub fn fit(data: &Training, days: f64) -> Weights {
        let events = crate::data::rows::counts(data.rows.events().items(), data.items);
        let per_user = |item: usize| (events[item] as f32 + 1.0) / (data.by_item().span(item).len() as f32 + 1.0);
        Trends::fit(data, days).with("item_events", Tensor::from_slice(&Vec::from_iter((0..data.items).map(per_user))))
    }

    pub fn load(weights: &Weights, genres: &Sparse, follows_the_person: bool) -> Result<Self> {
        let by_genre = genres.transpose();
        let rarity = |genre| (genres.rows() as f32 / by_genre.span(genre).len().max(1) as f32).ln();
        Ok(Self {
            trends: Trends::load(weights)?,
            events_a_user: weights.values("item_events")?,
            rarities: (0..by_genre.rows()).map(rarity).collect(),
            by_genre,
            follows_the_person,
        })
    }

    fn stretches(&self, days: f64) -> f32 {
        (days / self.trends.stretch).clamp(0.0, LONGEST) as f32
    }

    /// Events without times are taken as one visit, at the end of training.
    pub fn profile<'a>(&self, events: Events<'a>, genres: &Sparse) -> Profile<'a> {
        let day_of = |at: usize| events.days.get(at).copied().unwrap_or(self.trends.last_day);
        let latest = day_of(events.items.len().wrapping_sub(1));
        let now = if self.follows_the_person { latest } else { latest.max(self.trends.last_day) };
        let mut habits = foldhash::HashMap::<u32, Habit>::default();
        let mut visit = 0;
        for (at, &item) in events.items.iter().enumerate() {
            let day = day_of(at);
            visit += usize::from(at == 0 || day > day_of(at - 1));
            let habit = habits.entry(item).or_insert(Habit { first_visit: visit, first_day: day, ..Habit::default() });
            habit.weight += events.weight(at);
            habit.lately += FADING.powi((events.items.len() - 1 - at).min(100) as i32);
            if habit.last_visit < visit {
                habit.visits += 1.0;
                habit.last_visit = visit;
                habit.last_day = day;
                for (faded, half) in habit.faded.iter_mut().zip(HALF_LIVES) {
                    *faded += ((day - now) / self.trends.stretch / half).exp2() as f32;
                }
            }
        }
        Profile { events, now, visits: visit, habits, tastes: self.tastes(events.items, genres) }
    }

    /// Raises the scores of items that share rare genres with the person's latest, which no member may have seen together.
    pub fn favour_kindred(&self, profile: &Profile, scores: &mut [f32]) {
        for (genre, (&rarity, &[.., share])) in self.rarities.iter().zip(&profile.tastes).enumerate() {
            if share > 0.0 && rarity > LEAST_RARITY {
                let items =
                    self.by_genre.indices(genre).iter().take_while(|&&item| (item as usize) < self.events_a_user.len());
                items.for_each(|&item| scores[item as usize] += KINDRED_BONUS * rarity * share);
            }
        }
    }

    /// Writes each candidate's features into the end of its row.
    pub fn describe(&self, profile: &Profile, ties: &Ties, candidates: &[u32], rows: &mut [f32]) {
        let person = self.of_person(profile);
        let width = rows.len() / candidates.len();
        for (&item, row) in candidates.iter().zip(rows.chunks_mut(width)) {
            let features = (self.trends.on(profile.now, item).into_iter())
                .chain([self.events_a_user[item as usize].ln()])
                .chain(person)
                .chain(self.of_repeats(profile, item))
                .chain(of_recent_ties(profile, ties, item))
                .chain(self.of_attributes(&profile.tastes, ties.genres.indices(item as usize)));
            row[width - TIMING_FEATURES..].iter_mut().zip(features).for_each(|(slot, feature)| *slot = feature);
        }
    }

    fn of_person(&self, profile: &Profile) -> [f32; PERSON_FEATURES] {
        let Events { items, days, .. } = profile.events;
        let since = |day: Option<&f64>| self.stretches(day.map_or(0.0, |day| profile.now - day)).ln_1p();
        let last_visit = profile.habits.values().filter(|habit| habit.last_visit == profile.visits).count();
        [
            since(days.last()),
            since(days.first()),
            (profile.visits as f32).ln_1p(),
            ((items.len() as f32 + 1.0) / (profile.habits.len() as f32 + 1.0)).ln(),
            (last_visit as f32).ln_1p(),
        ]
    }

    fn of_repeats(&self, profile: &Profile, item: u32) -> [f32; REPEAT_FEATURES] {
        let Some(habit) = profile.habits.get(&item).filter(|_| profile.visits > 0) else {
            return [0.0; REPEAT_FEATURES];
        };
        let usual_gap = (habit.last_day - habit.first_day) / f64::from(habit.visits - 1.0).max(1.0);
        [
            habit.visits.ln_1p(),
            habit.faded[0].ln_1p(),
            habit.faded[1].ln_1p(),
            (habit.weight / habit.visits).ln_1p(),
            self.stretches(profile.now - habit.last_day).ln_1p(),
            self.stretches(usual_gap).ln_1p(),
            ((profile.visits - habit.last_visit) as f32).ln_1p(),
            habit.visits / (profile.visits - habit.first_visit + 2) as f32,
        ]
    }

    /// For each genre: whether the last item has it, whether the one before does, and its share of the faded events.
    fn tastes(&self, items: &[u32], genres: &Sparse) -> Vec<[f32; 3]> {
        let mut tastes = vec![[0.0; 3]; self.rarities.len()];
        let mut share = 1.0 - FADING;
        for (back, &item) in items.iter().rev().enumerate().take(50) {
            for &genre in genres.indices(item as usize) {
                let taste = &mut tastes[genre as usize];
                taste[2] += share;
                taste[..2].get_mut(back).into_iter().for_each(|has| *has = 1.0);
            }
            share *= FADING;
        }
        tastes
    }

    /// A rare genre, such as a brand, says more than a common one.
    fn of_attributes(&self, tastes: &[[f32; 3]], genres: &[u32]) -> [f32; ATTRIBUTE_FEATURES] {
        let mut shared = [0.0; 3];
        let mut total = 1e-6;
        let mut rarest = [0.0_f32; 2];
        for &genre in genres {
            let rarity = self.rarities[genre as usize];
            let taste = tastes[genre as usize];
            shared.iter_mut().zip(taste).for_each(|(shared, taste)| *shared += rarity * taste);
            total += rarity;
            rarest = [rarest[0].max(rarity * taste[0]), rarest[1].max(rarity * taste[2].sqrt())];
        }
        [shared[0] / total, shared[1] / total, shared[2] / total, rarest[0], rarest[1]]
    }
}

/// The candidate's cosine with the last item, and its sums of cosines with what the person has had lately.
fn of_recent_ties(profile: &Profile, ties: &Ties, item: u32) -> [f32; RECENT_FEATURES] {
    let mut sums = [0.0; RECENT_FEATURES];
    for (other, cosine) in ties.neighbours.entries(item as usize) {
        let Some(habit) = profile.habits.get(&other) else { continue };
        let is_last = f32::from(profile.events.items.last() == Some(&other));
        let shares = [is_last, habit.lately, habit.faded[0] * cosine, f32::from(habit.last_visit == profile.visits)];
        sums.iter_mut().zip(shares).for_each(|(sum, share)| *sum += share * cosine);
    }
    sums.map(f32::sqrt)
}
