//! How much say content gets beside models of clicks: only as much as leaves the validation lists no worse.

use crate::{
    eval::{evaluate, metrics::mean_and_error},
    models::parts::prelude::*,
};

/// The parts of its weight that content may keep among the known items.
const TRUSTS: [f32; 4] = [0.0, 0.1, 0.3, 1.0];
/// From the boldest. The last keeps new items out of a top 100.
const SPACINGS: [usize; 6] = [2, 5, 10, 20, 50, 200];
/// Where there are no known items to validate on.
const USUAL_SPACING: usize = 10;
/// In standard errors: how clear a gain must be for content to move known items.
const CLEAR: f64 = 2.0;

#[derive(Clone, Copy)]
pub struct Caution {
    pub trust: f32,
    /// As in [`new_items`](super::new_items). Without one, only known items are scored.
    pub spacing: Option<usize>,
}

impl Caution {
    /// `blend` makes the model of a choice. A `spacing` that is given is kept.
    pub fn choose(
        trainer: &mut Trainer,
        spacing: Option<usize>,
        blend: impl Fn(Self) -> Box<dyn Model>,
    ) -> Result<Self> {
        let valid = trainer.valid.filter(|_| !trainer.data.new_items && !trainer.deadline.is_due());
        let metrics = trainer.metrics;
        let figures = |caution: Self| {
            valid.map(|valid| anyhow::Ok(evaluate(&*blend(caution), valid, metrics)?.cases)).transpose()
        };
        let by_clicks: Option<Vec<f32>> = figures(Self { trust: 0.0, spacing: None })?;
        // The mean gain on the clicks alone, less so many standard errors.
        let sure_gain = |caution: Self, errors: f64| {
            let gain = |(own, by_clicks): (Vec<f32>, &Vec<f32>)| {
                let (mean, error) = mean_and_error(own.iter().zip(by_clicks).map(|(a, b)| f64::from(a - b)));
                mean - errors * error
            };
            anyhow::Ok(figures(caution)?.zip(by_clicks.as_ref()).map(gain))
        };

        let level = trainer.decide(|| {
            let mut best = 0;
            let mut highest = 0.0;
            for (level, &trust) in TRUSTS.iter().enumerate().skip(1) {
                if let Some(gain) = sure_gain(Self { trust, spacing: None }, CLEAR)?.filter(|&gain| gain > highest) {
                    best = level;
                    highest = gain;
                }
            }
            Ok(best)
        })?;
        let trust = TRUSTS.get(level).copied().unwrap_or(0.0);
        let chosen = trainer.decide(|| {
            if let Some(fixed) = spacing.or(valid.is_none().then_some(USUAL_SPACING)) {
                return Ok(fixed);
            }
            let [bolder @ .., safe] = SPACINGS;
            for spacing in bolder {
                if sure_gain(Self { trust, spacing: Some(spacing) }, 1.0)? >= Some(0.0) {
                    return Ok(spacing);
                }
            }
            Ok(safe)
        })?;
        Ok(Self { trust, spacing: Some(chosen) })
    }

    /// Adds it to a blend's weights.
    pub fn save(self, weights: Weights) -> Weights {
        let spacing = self.spacing.unwrap_or(0) as f64;
        weights.with_number("content_trust", self.trust.into()).with_number("new_spacing", spacing)
    }

    /// `None` from a blend that takes all its members alike.
    pub fn load(weights: &Weights) -> Option<Self> {
        let spacing = weights.number("new_spacing").ok()? as usize;
        Some(Self { trust: weights.number("content_trust").ok()?, spacing: (spacing > 0).then_some(spacing) })
    }
}
