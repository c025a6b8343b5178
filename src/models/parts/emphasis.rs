//! How strongly each item of a history counts, from the weights, times and order of its events.
//!
//! ```text
//! freshness(event) = 2^(-days since / half_life) × 2^(-events since / memory)
//! strength(item)   = freshest × log2(1 + Σ weight × freshness / freshest)^weighting
//! ```
//!
//! One typical event that has just happened has the strength 1. A model learns from strengths in place of clicks, and
//! finds a query's in [`Query::ratings`]. Its scores are then multiplied by [`trend`]'s lifts.

use super::{
    prelude::*,
    trend::{self, Lifts},
};
use crate::{
    compute::tally::Tally,
    data::rows::Rows,
    model::{Likeness, SparseScores},
};

/// An event never fades further, so someone who has long been away still has a history.
const LEAST_FRESHNESS: f64 = 1e-4;
const PART: &str = "emphasis";

pub const WEIGHTING: Dimension = ("weighting", 0.1, 3.0);
pub const HALF_LIFE: Dimension = ("half_life", 0.5, 5000.0);
pub const MEMORY: Dimension = ("memory", 0.3, 50.0);
pub const TREND: Dimension = ("trend", 0.2, 2.0);

/// Four settings that several models have. At 0, each does nothing.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Emphasis {
    pub weighting: f64,
    pub half_life: f64,
    pub memory: f64,
    pub trend: f64,
}

impl Emphasis {
    /// Time and order count only where the split asks what comes later.
    pub fn defaults(size: &Size) -> Self {
        let is_period = size.ahead == Ahead::Period;
        let usual_weighting = if size.has_weights { 1.0 } else { 0.0 };
        // People buy again what they always have, whatever the fashion.
        let usual_trend = if size.repeats { 0.5 } else { 1.4 };
        Self {
            // Bulk orders and old habits would drown the latest events.
            weighting: if is_period { 0.25 } else { usual_weighting },
            half_life: if is_period { tidy(size.days / 2.5) } else { 0.0 },
            memory: if size.ahead == Ahead::NextEvent { 2.0 } else { 0.0 },
            trend: if is_period { usual_trend } else { 0.0 },
        }
    }

    pub fn check_data(&self, data: &Training) -> Result<()> {
        let has_times = data.rows.times().is_some();
        for (name, value) in [("half_life", self.half_life), ("trend", self.trend)] {
            ensure!(value == 0.0 || has_times, "{name} needs times: name their column with --time-column");
        }
        Ok(())
    }

    /// The strength of each of the query's items on the day `now`, or on that of its last event if that is later.
    fn strengths(&self, query: Query, now: f64) -> Vec<f32> {
        let events = query.events;
        let now = events.days.last().map_or(now, |last| last.max(now));
        let halvings = |distance: f64, half: f64| if half > 0.0 { distance / half } else { 0.0 };
        let places = foldhash::HashMap::from_iter(query.items.iter().zip(0..));
        let mut totals = vec![0.0; query.items.len()];
        let mut freshest = vec![LEAST_FRESHNESS; query.items.len()];
        for (at, item) in events.items.iter().enumerate() {
            let Some(&place): Option<&usize> = places.get(item) else { continue };
            let days = events.days.get(at).map_or(0.0, |day| now - day);
            let later = (events.items.len() - 1 - at) as f64;
            let freshness =
                (-halvings(days, self.half_life) - halvings(later, self.memory)).exp2().max(LEAST_FRESHNESS);
            totals[place] += f64::from(events.weight(at)) * freshness;
            freshest[place] = freshest[place].max(freshness);
        }
        let strength =
            |(total, fresh): (&f64, &f64)| (fresh * (1.0 + total / fresh).log2().powf(self.weighting)) as f32;
        totals.iter().zip(&freshest).map(strength).collect()
    }

    /// The training rows with strengths for ratings, unless those would all be 1, and the scale that they were given.
    pub fn apply(&self, data: &Training) -> (Option<Training>, f64) {
        if (Self { trend: 0.0, ..*self }) == Self::default() {
            return (None, 1.0);
        }
        let now = last_day(data);
        let queries = Vec::from_iter((0..data.users).map(|user| Query::of_user(data, user)));
        let mut strengths: Vec<f32> = queries.par_iter().flat_map_iter(|&query| self.strengths(query, now)).collect();
        // With a mean of 1, they suit the defaults that were made for clicks.
        let scale = strengths.len() as f64 / strengths.iter().copied().map(f64::from).sum::<f64>();
        strengths.iter_mut().for_each(|strength| *strength *= scale as f32);
        let rows = Rows::of_matrix(data.by_user()).with_ratings(strengths);
        (Some(data.with_other_rows(rows)), scale)
    }

    /// What [`Emphasis::wrap`] needs to multiply strengths by `scale`.
    pub fn weights(&self, data: &Training, scale: f64) -> Weights {
        if *self == Self::default() {
            return Weights::default();
        }
        let mut own = Weights::default().with_day("now", last_day(data)).with_number("scale", scale);
        if self.trend > 0.0 {
            own = own.with("lifts", Tensor::from_slice(&trend::lifts_of(data, self.half_life, self.trend)));
        }
        Weights::default().with_part(PART, &own)
    }

    /// The model, shown strengths if its weights were learned from them.
    pub fn wrap(self, model: Box<dyn Model>, weights: &Weights) -> Result<Box<dyn Model>> {
        let own = weights.part(PART);
        if !own.has("now") {
            return Ok(model);
        }
        let lifts = (self.trend > 0.0).then(|| Lifts::new(own.values("lifts")?, &*model)).transpose()?;
        Ok(Box::new(Emphatic { model, lifts, emphasis: self, now: own.day("now")?, scale: own.number("scale")? }))
    }
}

fn last_day(data: &Training) -> f64 {
    data.period().map_or(0.0, |[_, last]| last)
}

struct Emphatic {
    model: Box<dyn Model>,
    emphasis: Emphasis,
    /// The day of the last training event.
    now: f64,
    scale: f32,
    lifts: Option<Lifts>,
}

impl Emphatic {
    fn strengths(&self, query: Query) -> Vec<f32> {
        self.emphasis.strengths(query, self.now).into_iter().map(|strength| strength * self.scale).collect()
    }

    fn with_strengths<T>(&self, queries: &[Query], ask: impl FnOnce(&[Query]) -> T) -> T {
        let strengths: Vec<_> = queries.par_iter().map(|&query| self.strengths(query)).collect();
        ask(&Vec::from_iter(queries.iter().zip(&strengths).map(|(query, ratings)| Query { ratings, ..*query })))
    }
}

impl SparseScores for Emphatic {
    fn add_scores(&self, query: Query, tally: &mut Tally) {
        if let Some(model) = self.model.sparse() {
            model.add_scores(Query { ratings: &self.strengths(query), ..query }, tally);
        }
        self.lifts.iter().for_each(|lifts| tally.multiply(&lifts.values));
    }
}

impl Model for Emphatic {
    fn items(&self) -> usize {
        self.model.items()
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        self.with_strengths(queries, |queries| self.model.score(queries, scores))?;
        self.lifts.iter().for_each(|lifts| lifts.raise_rows(scores));
        Ok(())
    }

    fn products(&self, queries: &[Query]) -> Result<Option<Products<'_>>> {
        let products = self.with_strengths(queries, |queries| self.model.products(queries))?;
        let Some(lifts) = &self.lifts else { return Ok(products) };
        Ok(products.and_then(|products| lifts.raise_products(products)))
    }

    fn sparse(&self) -> Option<&dyn SparseScores> {
        self.model.sparse().map(|_| self as &dyn SparseScores)
    }

    fn heeds_time(&self) -> bool {
        self.emphasis.half_life > 0.0 || self.emphasis.memory > 0.0
    }

    fn device(&self) -> Device {
        self.model.device()
    }

    fn score_tensor(&self, batch: &QueryBatch) -> Result<Tensor> {
        let scores = self.with_strengths(batch.queries, |queries| {
            let strengths = Vec::from_iter(queries.iter().flat_map(|query| query.ratings).copied());
            let clicks = batch.clicks.with_values(Tensor::from_slice(&strengths).to(batch.clicks.device()));
            self.model.score_tensor(&QueryBatch { queries, clicks, users: batch.users.shallow_clone() })
        })?;
        Ok(self.lifts.iter().fold(scores, |scores, lifts| lifts.raise_tensor(scores)))
    }

    fn item_vectors(&self) -> Option<Table> {
        self.model.item_vectors()
    }

    fn user_vectors(&self) -> Option<Table> {
        self.model.user_vectors()
    }

    fn similarity(&self, item: u32) -> Result<Option<Vec<f32>>> {
        self.model.similarity(item)
    }

    fn likeness(&self) -> Likeness<'_> {
        self.model.likeness()
    }

    fn contributions(&self, query: Query, targets: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        let mut found = self.model.contributions(Query { ratings: &self.strengths(query), ..query }, targets)?;
        if let Some((found, lifts)) = found.as_mut().zip(self.lifts.as_ref()) {
            for (shares, &target) in found.iter_mut().zip(targets) {
                shares.iter_mut().for_each(|share| *share *= lifts.values[target as usize]);
            }
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strengths_are_as_worked_by_hand() {
        let events = Events { items: &[5, 8, 5], days: &[0.0, 10.0, 20.0], weights: &[8.0, 7.0, 1.0] };
        let query = Query { events, ..Query::new(None, &[8, 5], &[1.0; 2]) };
        let strengths = |weighting, half_life, memory, now| {
            Emphasis { weighting, half_life, memory, trend: 0.0 }.strengths(query, now)
        };
        assert_eq!(strengths(0.0, 0.0, 0.0, 0.0), [1.0, 1.0]);
        assert_eq!(strengths(1.0, 0.0, 0.0, 0.0), [3.0, 10_f32.log2()]);
        assert_eq!(strengths(0.0, 0.0, 0.5, 0.0), [0.25, 1.0]);
        // Item 5 has 8 / 4 + 1, and ten days later everything has halved.
        assert_eq!(strengths(1.0, 10.0, 0.0, 5.0), [1.5, 2.0]);
        assert_eq!(strengths(1.0, 10.0, 0.0, 30.0), [0.75, 1.0]);
    }
}
