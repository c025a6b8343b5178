//! The definition, in plain libtorch operations, on any device.

use super::filter::Filter;
use crate::{
    compute::{shared::Shared, tensor::product},
    models::parts::prelude::*,
};

pub struct GraphFilter {
    on_host: Filter,
    /// `G` and `Gᵀ`.
    graph: Shared<[Bags; 2]>,
    tensors: SharedWeights,
    device: Device,
}

impl GraphFilter {
    pub fn new(on_host: Filter, device: Device) -> Self {
        let graph = [&on_host.polynomial.by_user, &on_host.polynomial.by_item].map(|side| Bags::new(side, device));
        let tensors = Weights::default()
            .with("vectors", on_host.vectors.to_tensor().contiguous().to(device))
            .with("before", tensor::column(&on_host.before, device))
            .with("after", tensor::column(&on_host.after, device));
        Self { on_host, graph: Shared::new(graph), tensors: Shared::new(tensors), device }
    }

    /// The polynomial of each column, by Chebyshev's recurrence.
    fn polynomial(&self, signals: &Tensor) -> Tensor {
        let [by_user, by_item] = self.graph.get();
        let shift = |signals: &Tensor| signals - by_item.times(&by_user.times(signals)) * 2.0;
        let coefficient = |degree: usize| f64::from(self.on_host.polynomial.coefficients[degree]);
        let mut earlier = signals.shallow_clone();
        let mut latest = shift(signals);
        let mut sum = &earlier * coefficient(0) + &latest * coefficient(1);
        for degree in 2..self.on_host.polynomial.coefficients.len() {
            let next = shift(&latest) * 2.0 - earlier;
            sum += &next * coefficient(degree);
            earlier = std::mem::replace(&mut latest, next);
        }
        sum
    }
}

impl Model for GraphFilter {
    fn items(&self) -> usize {
        self.on_host.items()
    }

    fn device(&self) -> Device {
        self.device
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        score_by_tensor(self, queries, scores)
    }

    fn score_tensor(&self, batch: &QueryBatch) -> Result<Tensor> {
        let tensors = self.tensors.get();
        let vectors = &tensors["vectors"];
        let signals = batch.clicks.dense().tr().contiguous() * &tensors["before"];
        let low_rank = product(vectors, &product(&vectors.tr(), &signals));
        Ok(((self.polynomial(&signals) + low_rank) * &tensors["after"]).tr().contiguous())
    }

    fn similarity(&self, item: u32) -> Result<Option<Vec<f32>>> {
        self.on_host.similarity(item)
    }

    fn contributions(&self, query: Query, targets: &[u32]) -> Result<Option<Vec<Vec<f32>>>> {
        self.on_host.contributions(query, targets)
    }
}
