//! The small network, and the fitted model that it makes of the members.

use super::{
    candidates::{Proposal, Proposer},
    graph,
};
use crate::{
    compute::shared::Shared,
    model::{Likeness, uploaded_scores},
    models::blend::members::standard_scores,
    models::parts::{
        network::layers::{Linear, Weight},
        prelude::*,
    },
};
use std::sync::Arc;

#[derive(Clone)]
pub struct Rescorer {
    feature_mean: Weight,
    feature_scale: Weight,
    /// Only stored runs have these. A fit learns none, since rare items' terms overfit.
    item_terms: Option<Weight>,
    layers: [Linear; 3],
}

impl Rescorer {
    pub fn load(scaling: &Weights, network: &Weights) -> Result<Self> {
        let layer = |name: &str| Linear::load(network, name);
        Ok(Self {
            feature_mean: Weight::load(scaling, "feature_mean")?,
            feature_scale: Weight::load(scaling, "feature_scale")?,
            item_terms: Weight::load(network, "item_terms").ok(),
            layers: [layer("first")?, layer("second")?, layer("last")?],
        })
    }

    /// The candidates' logits, of the shape of their lists.
    pub fn logits(&self, Proposal { items, features }: &Proposal) -> Tensor {
        let [first, second, last] = &self.layers;
        let inputs = (features.flatten(0, 1) - &*self.feature_mean) * &*self.feature_scale;
        let mut hidden = first.forward(&inputs);
        if let Some(terms) = &self.item_terms {
            hidden += terms.index_select(0, &items.view(-1));
        }
        last.forward(&second.forward(&hidden.relu_()).relu_()).view_as(items)
    }
}

pub struct Reranker {
    proposer: Arc<Proposer>,
    rescorer: Shared<Rescorer>,
}

impl Reranker {
    pub fn load(proposer: Arc<Proposer>, weights: &Weights) -> Result<Box<dyn Model>> {
        let part = |name: &str| weights.part(name).to(proposer.device);
        let rescorer = Shared::new(Rescorer::load(&part("scaling"), &part("network"))?);
        Ok(Box::new(Self { proposer, rescorer }))
    }

    /// Whether these people want their own items too, of which the network has learned nothing. The first member answers then.
    fn defers(&self, queries: &[Query]) -> bool {
        !self.proposer.repeats && queries.iter().any(|query| query.repeats)
    }

    fn chances(&self, proposal: &Proposal) -> Tensor {
        self.rescorer.get().logits(proposal).softmax(1, Kind::Float)
    }
}

/// Candidates score their share of the softmax. Other items follow below 0, in the members' order.
impl Model for Reranker {
    fn items(&self) -> usize {
        self.proposer.ties.popularity.len()
    }

    fn heeds_time(&self) -> bool {
        self.proposer.timing.is_some() || self.proposer.members.iter().any(|member| member.heeds_time())
    }

    fn device(&self) -> Device {
        self.proposer.device
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        if self.defers(queries) {
            scores.copy_from_slice(&standard_scores(&*self.proposer.members[0], queries, self.items())?);
            return Ok(());
        }
        if self.device().is_cuda() {
            return score_by_tensor(self, queries, scores);
        }
        let proposal = self.proposer.propose(queries, scores)?;
        let chances = tensor::to_vec(&self.chances(&proposal));
        let items = Vec::<i64>::try_from(proposal.items.view(-1))?;
        let lists = items.chunks(self.proposer.candidates).zip(chances.chunks(self.proposer.candidates));
        for (scores, (list, chances)) in scores.chunks_mut(self.items()).zip(lists) {
            let bar = scores[list[list.len() - 1] as usize];
            scores.iter_mut().for_each(|score| *score = (*score - bar).max(-100.0) * 1e-3 - 1e-6);
            list.iter().zip(chances).for_each(|(&item, &chance)| scores[item as usize] = chance);
        }
        Ok(())
    }

    fn score_tensor(&self, batch: &QueryBatch) -> Result<Tensor> {
        if self.proposer.timing.is_some() || self.defers(batch.queries) {
            return uploaded_scores(self, batch);
        }
        let (proposal, blend) = graph::propose(&self.proposer, batch)?;
        let bar = blend.gather(1, &proposal.items.slice(1, -1, None, 1), false);
        Ok(((blend - bar).clamp_min(-100.0) * 1e-3 - 1e-6).scatter_(1, &proposal.items, &self.chances(&proposal)))
    }

    fn item_vectors(&self) -> Option<Table> {
        self.proposer.members.iter().find_map(|member| member.item_vectors())
    }

    fn similarity(&self, item: u32) -> Result<Option<Vec<f32>>> {
        self.proposer.members[0].similarity(item)
    }

    fn likeness(&self) -> Likeness<'_> {
        self.proposer.members[0].likeness()
    }

    fn contributions(&self, query: Query, targets: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        self.proposer.members[0].contributions(query, targets)
    }
}
