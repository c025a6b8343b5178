//! A fitted network.

use super::{
    Body,
    layers::{Weight, with_ones},
    normalised,
};
use crate::{compute::shared::Shared, models::parts::prelude::*};

#[derive(Clone)]
struct Layers<B> {
    input: Weight,
    body: B,
    output: Weight,
}

impl<B: Body> Layers<B> {
    fn last_hidden(&self, batch: &QueryBatch) -> Tensor {
        with_ones(&self.body.forward(&normalised(&batch.clicks).times(&self.input)))
    }
}

pub struct Scorer<B> {
    layers: Shared<Layers<B>>,
    items: usize,
    device: Device,
}

impl<B: Body> Scorer<B> {
    pub fn load(weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        let weights = &weights.to(device);
        let input = Weight::load(weights, "input")?;
        let output = Weight::load(weights, "output")?;
        let [items, _] = tensor::shape(&output);
        Ok(Box::new(Self { layers: Shared::new(Layers { input, body: B::load(weights)?, output }), items, device }))
    }
}

impl<B: Body> Model for Scorer<B> {
    fn items(&self) -> usize {
        self.items
    }

    fn device(&self) -> Device {
        self.device
    }

    fn score(&self, queries: &[Query], scores: &mut [f32]) -> Result<()> {
        let layers = self.layers.get();
        let hidden = layers.last_hidden(&QueryBatch::new(queries, self.items, self.device));
        tensor::product_into(&hidden, &layers.output.tr(), scores);
        Ok(())
    }

    fn score_tensor(&self, batch: &QueryBatch) -> Result<Tensor> {
        let layers = self.layers.get();
        Ok(tensor::product(&layers.last_hidden(batch), &layers.output.tr()))
    }

    fn item_vectors(&self) -> Option<Table> {
        Some(Table::from_tensor(&self.layers.get().output.slice(1, 0, -1, 1)))
    }
}
