//! Searching the models too, in the stages that suit the data's shape.

use super::{Foothold, Search};
use crate::{
    models::strategy::{self, Stage},
    recipe::Plan,
};
use anyhow::{Result, anyhow};

impl Search<'_> {
    pub(super) fn every_model(&mut self) -> Result<()> {
        let stages = strategy::stages(self.split.goal.task, &self.split.training.size());
        let first_choices = stages.iter().filter_map(|(stage, _)| self.plans_of(stage, &[]).into_iter().next());
        let usual_members = Vec::from_iter(first_choices);
        let all = Vec::from_iter(stages.iter().flat_map(|(stage, _)| self.plans_of(stage, &usual_members)));
        Plan::ensure_taken(&all, &self.fixed, "auto")?;
        all.iter().try_for_each(Plan::check)?;
        let mut members: Vec<Foothold> = Vec::new();
        for (stage, share) in &stages {
            // The best comes first, since a blend explains its lists by its first member.
            members.sort_by(|a, b| b.merit.total_cmp(&a.merit));
            for plan in self.plans_of(stage, &Vec::from_iter(members.iter().map(|member| member.plan.clone()))) {
                if self.lab.cancel.is_requested() || (self.best.is_some() && self.began.elapsed() >= self.budget) {
                    return Ok(());
                }
                match self.ensure_time_for(stage, &members).and_then(|()| self.climb(plan.clone(), *share)) {
                    Ok(best) => {
                        members.extend(matches!(stage, Stage::FirstOf(_)).then_some(best));
                        break;
                    }
                    Err(error) => self.leave_out(&plan, &error),
                }
            }
        }
        // Time that a stage could not use goes to the best of the single models.
        if let Some(best) = members.into_iter().max_by(|a, b| a.merit.total_cmp(&b.merit)) {
            self.climb_from(best, 1.0)?;
        }
        Ok(())
    }

    /// A stage's models, with their share of the fixed settings. A blend needs two members.
    fn plans_of(&self, stage: &Stage, members: &[Plan]) -> Vec<Plan> {
        let plans = match stage {
            Stage::FirstOf(plans) => plans.clone(),
            Stage::Blend { of, .. } => Vec::from_iter((members.len() > 1).then(|| of(members.to_vec()))),
        };
        plans.into_iter().map(|plan| plan.clone().set(plan.share_of(&self.fixed))).collect()
    }

    /// A blend's cost follows from what its members took.
    fn ensure_time_for(&self, stage: &Stage, members: &[Foothold]) -> Result<()> {
        let Stage::Blend { fits, listings, .. } = stage else { return Ok(()) };
        let cost = |member: &Foothold| fits * member.bare_fit_seconds + listings * member.listing_seconds;
        let needed: f64 = members.iter().map(cost).sum();
        let left = self.budget.saturating_sub(self.began.elapsed()).as_secs_f64();
        if needed > left { Err(anyhow!("it needs about {needed:.0} s, and {left:.0} s are left")) } else { Ok(()) }
    }
}
