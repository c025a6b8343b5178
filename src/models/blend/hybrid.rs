//! A weighted average of other ranking models' scores, each first scaled by the top of the person's list.
//!
//! Scaling by the spread over all items would let a model whose scores are mostly zero drown the others.
//!
//! Beside models of clicks, one that ranks new items is treated with [`Caution`], and places those items.

use super::{
    caution::Caution,
    members::{Members, standard_scores, standard_tensor},
    new_items::WithNewItems,
};
use crate::models::ranking::{user_knn::UserKnn, vae::Vae};
use crate::recipe::{ModelKind, Plan, Registry};
use crate::{
    eval::rank,
    model::{Likeness, settings::Settings},
    models::parts::prelude::*,
};
use std::sync::Arc;

const LEADERS: usize = 50;
/// Keeps leaders that are all alike from being scaled without bound.
const LEAST_UNIT: f32 = 1e-3;

/// A weighted blend of any ranking models.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Hybrid {
    /// Each model's share, joined by +; equal if only `models` is set.
    #[schemars(with = "String")]
    weights: Shares,
    /// With content as a member: a new item that is number n in its list takes place n times this. 0 takes the least
    /// that leaves the validation lists no worse.
    #[serde(default)]
    #[schemars(range(min = 0, max = 1_000_000))]
    new_spacing: usize,
    #[serde(flatten)]
    members: Members,
}

/// Written as `3+1`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Shares(Vec<f64>);

impl TryFrom<String> for Shares {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse = |share: &str| share.trim().parse().ok().filter(|share| (0.0..1e9).contains(share));
        let shares: Option<Vec<f64>> = text.split(['+', ',']).map(parse).collect();
        shares
            .filter(|shares| shares.iter().any(|&share| share > 0.0))
            .map(Self)
            .ok_or("give numbers from 0 up, not all 0, joined by +")
    }
}

impl From<Shares> for String {
    fn from(Shares(shares): Shares) -> Self {
        Vec::from_iter(shares.iter().map(f64::to_string)).join("+")
    }
}

impl Shares {
    fn setting(self) -> Settings {
        Settings::from_iter([("weights".into(), String::from(self).into())])
    }
}

impl Hybrid {
    /// A blend of these models, each with its share.
    pub fn of(members: impl IntoIterator<Item = (Plan, f64)>) -> Plan {
        let (plans, shares) = members.into_iter().unzip();
        Members::choose(Self::plan(), plans).set(Shares(shares).setting())
    }

    /// Whether each member that has a share knows items by their content.
    fn are_of_content(&self) -> Vec<bool> {
        let with_share = |(kind, &share): (&ModelKind, &f64)| (share > 0.0).then_some(is_of_content(kind));
        self.members.kinds_in_turn().zip(&self.weights.0).filter_map(with_share).collect()
    }

    fn built_members(&self, weights: &Weights, device: Device) -> Result<Vec<Member>> {
        let total: f64 = self.weights.0.iter().sum();
        let shares = self.weights.0.iter().map(|share| (share / total) as f32);
        Ok(self.members.build(weights, device)?.into_iter().map(Arc::from).zip(shares).collect())
    }

    fn cautious_blend(&self, members: &[Member], caution: Caution) -> Box<dyn Model> {
        let of_kind = |wanted: bool| {
            let kinds = members.iter().zip(self.members.kinds_in_turn());
            kinds
                .filter(move |((_, share), kind)| *share > 0.0 && is_of_content(kind) == wanted)
                .map(|(member, _)| member)
        };
        let trusted = of_kind(true).map(|(member, share)| (member.clone(), share * caution.trust));
        let known = Box::new(Blend(of_kind(false).cloned().chain(trusted.filter(|(_, share)| *share > 0.0)).collect()));
        match of_kind(true).find(|(member, _)| member.items() > known.items()).zip(caution.spacing) {
            Some(((content, _), spacing)) => Box::new(WithNewItems { known, content: content.clone(), spacing }),
            None => known,
        }
    }
}

/// A blend within a blend has been cautious itself.
fn is_of_content(kind: &ModelKind) -> bool {
    kind.ranks_new_items && kind.name != Hybrid::NAME
}

impl Recipe for Hybrid {
    const NAME: &str = "hybrid";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "a weighted blend of any ranking models";
    const USES_GPU: bool = true;
    const RANKS_NEW_ITEMS: bool = true;

    fn defaults(_: &Size) -> Self {
        Self { weights: Shares(vec![3.0, 1.0]), new_spacing: 0, members: Members::new(&[Vae::NAME, UserKnn::NAME]) }
    }

    fn resolve(size: &Size, overrides: &Settings, device: Device, registry: &Registry) -> Result<Self> {
        let mut hybrid = Members::resolve(size, overrides, device, registry, |hybrid: &mut Self| &mut hybrid.members)?;
        let count = hybrid.members.count();
        if overrides.contains_key("models") && !overrides.contains_key("weights") {
            hybrid.weights = Shares(vec![1.0; count]);
        }
        let given = String::from(hybrid.weights.clone());
        ensure!(
            hybrid.weights.0.len() == count,
            "bad setting weights={given}: give {count} numbers, one for each model"
        );
        Ok(hybrid)
    }

    fn link(&mut self, registry: &Registry) -> Result<()> {
        self.members.link(registry)
    }

    fn check_data(&self, data: &Training) -> Result<()> {
        ensure!(
            !data.new_items || self.are_of_content().contains(&true),
            "this split holds out items that nobody has clicked, so hybrid needs content among its models"
        );
        self.members.check_data(data)
    }

    fn neighbour(&self, direction: &[f64]) -> Settings {
        let moved = |(share, part): (&f64, &f64)| tidy(share * (4.0 * part).exp());
        Shares(self.weights.0.iter().zip(direction.iter().cycle()).map(moved).collect()).setting()
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let valid = trainer.valid;
        // New items cannot tell a model of clicks when to stop.
        trainer.valid = valid.filter(|_| !trainer.data.new_items);
        let weights = self.members.fit(trainer);
        trainer.valid = valid;
        let weights = weights?;
        let kinds = self.are_of_content();
        if !kinds.contains(&true) || !kinds.contains(&false) {
            return Ok(weights);
        }
        let members = self.built_members(&weights, trainer.device)?;
        let given = Some(self.new_spacing).filter(|&spacing| spacing > 0);
        let caution = Caution::choose(trainer, given, |caution| self.cautious_blend(&members, caution))?;
        trainer.observer.note(&format!(
            "among known items content keeps {:.0}% of its weight, and new ones are placed with new_spacing={}",
            100.0 * caution.trust,
            caution.spacing.unwrap_or_default()
        ));
        Ok(caution.save(weights))
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        let members = self.built_members(weights, device)?;
        Ok(match Caution::load(weights) {
            Some(caution) => self.cautious_blend(&members, caution),
            None => Box::new(Blend(members)),
        })
    }
}

/// A model with its share.
type Member = (Arc<dyn Model>, f32);

struct Blend(Vec<Member>);

impl Model for Blend {
    fn items(&self) -> usize {
        self.0.iter().map(|(member, _)| member.items()).min().unwrap_or(0)
    }

    fn heeds_time(&self) -> bool {
        self.0.iter().any(|(member, _)| member.heeds_time())
    }

    fn device(&self) -> Device {
        self.0.iter().map(|(member, _)| member.device()).find(|device| device.is_cuda()).unwrap_or(Device::Cpu)
    }

    /// The definition. The last of a member's leaders scores 0, and their mean 1.
    fn score_tensor(&self, batch: &QueryBatch) -> Result<Tensor> {
        let seen = batch.clicks.dense();
        let scaled = |(member, share): &Member| {
            let own = standard_tensor(&**member, batch, &seen)?;
            let unseen = own.masked_fill(&seen.gt(0.0), f64::NEG_INFINITY);
            let (leaders, _) = unseen.topk(LEADERS.min(self.items()) as i64, 1, true, false);
            // Someone with few unseen items has fewer leaders.
            let is_missing = leaders.isinf();
            let floor = leaders.masked_fill(&is_missing, f64::INFINITY).amin(1, true).nan_to_num(0.0, 0.0, 0.0);
            let count = tensor::row_totals(&is_missing.logical_not()).clamp_min(1.0);
            let unit = tensor::row_totals(&(leaders - &floor).clamp_min(0.0)) / count;
            Ok((own - floor) / unit.clamp_min(f64::from(LEAST_UNIT)) * f64::from(*share))
        };
        self.0.iter().map(scaled).sum()
    }

    /// The same in loops, which are quicker on the CPU.
    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        if self.device().is_cuda() {
            return score_by_tensor(self, queries, scores);
        }
        scores.fill(0.0);
        let items = self.items();
        for (member, share) in &self.0 {
            let own = standard_scores(&**member, queries, items)?;
            scores.par_chunks_mut(items).zip(own.par_chunks(items)).zip(queries).for_each(|((sums, own), query)| {
                let leaders = rank::top(own, LEADERS, |item| !query.items.contains(&(item as u32)));
                let floor = leaders.last().map_or(0.0, |leader| leader.1);
                let unit = leaders.iter().map(|leader| leader.1 - floor).sum::<f32>() / leaders.len() as f32;
                sums.iter_mut()
                    .zip(own)
                    .for_each(|(sum, score)| *sum += share * (score - floor) / unit.max(LEAST_UNIT));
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

    fn likeness(&self) -> Likeness<'_> {
        let first = self.0.iter().find(|(member, _)| member.similarity(0).is_ok_and(|found| found.is_some()));
        first.map_or(Likeness::OneByOne, |(member, _)| member.likeness())
    }
}
