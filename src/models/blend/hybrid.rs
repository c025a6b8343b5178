//! A weighted average of other ranking models' scores, each first scaled by the top of the person's list.
//!
//! Scaling by the spread over all items would let a model whose scores are mostly zero drown the others.

use super::members::{Members, standard_scores};
use crate::{eval::rank, model::settings::Settings, models::parts::prelude::*};
use anyhow::Context;

const LEADERS: usize = 50;

#[derive(Serialize, Deserialize)]
pub struct Hybrid {
    weights: String,
    #[serde(flatten)]
    members: Members,
}

impl Hybrid {
    /// The members' weights, scaled to sum to 1.
    fn shares(&self) -> Result<Vec<f32>> {
        let count = self.members.kinds()?.len();
        let parse = |weight: &str| weight.trim().parse::<f32>().ok().filter(|weight| (0.0..1e9).contains(weight));
        let given: Option<Vec<f32>> = self.weights.split(['+', ',']).map(parse).collect();
        let given = given.filter(|given| given.len() == count && given.iter().any(|&weight| weight > 0.0));
        let given = given.with_context(|| {
            format!("bad setting weights={}: give {count} numbers from 0 up, not all 0, joined by +", self.weights)
        })?;
        Ok(given.iter().map(|weight| weight / given.iter().sum::<f32>()).collect())
    }
}

impl Recipe for Hybrid {
    const NAME: &str = "hybrid";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "a weighted blend of any ranking models";
    const USES_GPU: bool = true;

    fn defaults(_: &Size) -> Self {
        Self { weights: "3+1".into(), members: Members::new("vae+user-knn") }
    }

    fn resolve(size: &Size, overrides: &Settings, device: Device) -> Result<Self> {
        let mut hybrid = Members::resolve(size, overrides, device, |hybrid: &mut Self| &mut hybrid.members)?;
        if hybrid.weights.is_empty() || (overrides.contains_key("models") && !overrides.contains_key("weights")) {
            hybrid.weights = vec!["1"; hybrid.members.kinds()?.len()].join("+");
        }
        hybrid.shares().map(|_| hybrid)
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        self.members.fit(trainer)
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(Blend(self.members.build(weights, device)?.into_iter().zip(self.shares()?).collect())))
    }
}

struct Blend(Vec<(Box<dyn Model>, f32)>);

impl Model for Blend {
    fn items(&self) -> usize {
        self.0.iter().map(|(member, _)| member.items()).min().unwrap_or(0)
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        scores.fill(0.0);
        let items = self.items();
        for (member, share) in &self.0 {
            let own = standard_scores(&**member, queries, items)?;
            scores.par_chunks_mut(items).zip(own.par_chunks(items)).zip(queries).for_each(|((sums, own), query)| {
                // The last of the leaders scores 0, and their mean 1.
                let leaders = rank::top(own, LEADERS, |item| !query.items.contains(&(item as u32)));
                let floor = leaders.last().map_or(0.0, |leader| leader.1);
                let unit = leaders.iter().map(|leader| leader.1 - floor).sum::<f32>() / leaders.len() as f32;
                sums.iter_mut().zip(own).for_each(|(sum, score)| *sum += share * (score - floor) / unit.max(1e-3));
            });
        }
        Ok(())
    }

    fn item_vectors(&self) -> Option<Table> {
        self.0.iter().find_map(|(member, _)| member.item_vectors())
    }

    fn similarity(&self, item: u32) -> Result<Option<Vec<f32>>> {
        self.0.iter().find_map(|(member, _)| member.similarity(item).transpose()).transpose()
    }
}
