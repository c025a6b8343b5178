//! The epochs of either engine, with a search for the ridge among them.
//!
//! The default ridge suits real catalogues, whose weak patterns are real too. Where a few tastes and noise are all
//! that there is, it must be several times higher. So the first epochs leave some clicks hidden, and the ridge is then
//! raised, for an extra epoch each time, while that helps to find them.

use super::Ials;
use crate::models::parts::{
    prelude::*,
    probe::{Probe, climb},
};

/// The epochs before the search.
pub const PROBED_EPOCHS: usize = 3;
/// What each step of the search multiplies the ridge by.
const RAISE: f64 = 1.7;
/// The gain that a step must show with many factors, whose extra epoch is costly and alone gives some.
const LEAST_GAIN: f64 = 0.03;
/// With few, steps are cheap, and a shallow dip may lie before the peak.
const DEEPEST_DIP: f64 = 0.03;
const FEW_FACTORS: usize = 128;
/// The name of the weight that holds the regularization in force.
pub const CHOSEN: &str = "chosen_regularization";

/// An engine's user and item vectors.
pub trait Alternation<'a> {
    /// Changes the clicks that are learned, for others by the same users on the same items.
    fn switch_to(&mut self, data: &'a Training);

    /// Improves the users and then the items, and returns the loss for a click.
    fn alternate(&mut self, settings: &Ials) -> Result<f64>;

    /// A copy of the vectors.
    fn weights(&self) -> Weights;
}

pub struct Fitting<'a> {
    pub settings: Ials,
    pub alternation: Box<dyn Alternation<'a> + 'a>,
    pub data: &'a Training,
    /// The clicks that the alternation starts with, if there is to be a search.
    pub probe: Option<&'a Probe>,
    pub device: Device,
    pub deadline: Deadline<'a>,
}

impl Fitting<'_> {
    fn search(&mut self, probe: &Probe) -> Result<()> {
        let given = self.settings.regularization;
        let raised = |steps: f64| tidy(given * RAISE.powf(steps));
        let least_gain = if self.settings.factors > FEW_FACTORS { LEAST_GAIN } else { -DEEPEST_DIP };
        let best = climb(0..=8, least_gain, |step| {
            let settings = Ials { regularization: raised(step.into()), ..self.settings };
            // Out of time, the same vectors are measured again, which ends the climb.
            if step > 0 && !self.deadline.is_due() {
                self.alternation.alternate(&settings)?;
            }
            probe.merits(&*settings.build(&self.alternation.weights(), self.device)?)
        })?;
        if best > 0 {
            // One epoch shows only part of what a ridge does in the end.
            self.settings.regularization = raised(f64::from(best) - 0.5);
        }
        Ok(())
    }
}

impl Learner for Fitting<'_> {
    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        if let Some(probe) = self.probe.take_if(|_| epoch > PROBED_EPOCHS) {
            self.search(probe)?;
            self.alternation.switch_to(self.data);
        }
        self.alternation.alternate(&self.settings)
    }

    fn weights(&self) -> Weights {
        let weights = self.alternation.weights();
        if self.settings.search { weights.with_number(CHOSEN, self.settings.regularization) } else { weights }
    }
}
