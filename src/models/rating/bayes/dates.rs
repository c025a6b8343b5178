//! The users' and the items' [`drift`](super::drift) together: over which spans they move, and how they are saved.

use super::{
    drift::{Drift, Moments},
    trail::{Shift, Trail},
    *,
};
use crate::compute::{random::Random, sparse::group_positions};

/// The times are people's own, so they are never shared.
const SIDES: [&str; 2] = ["personal_drift_of_users", "personal_drift_of_items"];
const VARIANCE: &str = "drift_variance";
/// Items move slowly, so their times are rounded to this many steps of the period.
const ITEM_STEPS: f64 = 50.0;
/// About how many 4-byte numbers a rating's time comes to cost.
const FLOATS_PER_RATING: f64 = 30.0;

/// Every list follows the order of [`Training::by_user`].
pub struct Dates {
    sides: [Drift; 2],
    /// What both sides add to each rating's z.
    pub drifts: Vec<f32>,
    /// Of each rating's noise.
    pub precisions: Vec<f32>,
}

impl Dates {
    /// `None` unless someone rated at two different times. The spans follow the data, so any unit of time will do.
    pub fn of(data: &Training) -> Result<Option<Self>> {
        let Some(days) = data.rows.days() else { return Ok(None) };
        let floats = FLOATS_PER_RATING * days.len() as f64;
        memory::require(floats, "following the ratings' times", "set times=false")?;
        let (rows, _) = group_positions(data.rows.users(), data.users);
        let day_of = |rating: usize| days[rows[rating] as usize];
        let user_of = Vec::from_iter(rows.iter().map(|&row| data.rows.users()[row as usize]));
        let users = Moments::new(&user_of, data.users, day_of);
        let Some(gap) = users.usual_gap() else { return Ok(None) };
        let period = users.period().max(gap);
        let step = period / ITEM_STEPS;
        let items = Moments::new(data.by_user().parts().1, data.items, |rating| (day_of(rating) / step).round() * step);
        // Evenly spaced in the logarithm, with 0 at the usual gap and 1 at the period.
        let between = |share: &f64| gap * (period / gap).powf(*share);
        let user_spans = Vec::from_iter([gap / 1000.0].into_iter().chain([0.1, 0.45, 0.9].iter().map(between)));
        let sides = [Drift::new(users, &user_spans), Drift::new(items, &[period / 2.0])];
        Ok(Some(Self { sides, drifts: vec![0.0; rows.len()], precisions: vec![0.0; rows.len()] }))
    }

    /// Samples both sides, given what is left of each z after the whole prediction.
    pub fn sample(&mut self, residuals: &mut [f32], mut random: Random) {
        self.drifts.iter_mut().zip(&*residuals).for_each(|(drift, residual)| *drift += residual);
        self.sides.iter_mut().for_each(|side| side.sample(residuals, &self.precisions, &mut random));
        self.drifts.iter_mut().zip(&*residuals).for_each(|(drift, residual)| *drift -= residual);
    }

    pub fn record(&mut self, is_first: bool) {
        self.sides.iter_mut().for_each(|side| side.record(is_first));
    }

    /// Also adds each owner's usual drift to their bias in `snapshots`, for lists and predictions that have no time.
    pub fn weights(&self, snapshots: [&Tensor; 2]) -> Weights {
        let mut weights = Weights::default();
        let mut variance = 0.0;
        for ((side, name), snapshots) in self.sides.iter().zip(SIDES).zip(snapshots) {
            let own = side.weights();
            let mut biases = snapshots.select(2, -1);
            biases += own["usual"].unsqueeze(1);
            variance += tensor::scalar(&(tensor::total(&own["variances"]) - own["usual"].square().mean(Kind::Float)));
            weights = weights.with_part(name, &own);
        }
        weights.with_number(VARIANCE, variance.max(0.0))
    }
}

/// What [`Dates::weights`] saved, or nothing.
pub struct Trails {
    sides: Vec<Trail>,
    /// For a rating whose time is not known.
    pub timeless: Shift,
}

impl Trails {
    pub fn load(weights: &Weights) -> Result<Self> {
        let saved = SIDES.iter().map(|name| weights.part(name)).filter(|part| part.has("paths"));
        Ok(Self {
            sides: saved.map(|part| Trail::load(&part)).collect::<Result<_>>()?,
            timeless: Shift { mean: 0.0, variance: weights.number(VARIANCE).unwrap_or(0.0) },
        })
    }

    pub fn is_empty(&self) -> bool {
        self.sides.is_empty()
    }

    /// For a user and an item.
    pub fn at(&self, owners: [usize; 2], day: f64) -> Shift {
        let mut total = self.timeless;
        for shift in self.sides.iter().zip(owners).map(|(side, owner)| side.at(owner, day)) {
            total.mean += shift.mean;
            total.variance += shift.variance;
        }
        Shift { variance: total.variance.max(0.0), ..total }
    }
}
