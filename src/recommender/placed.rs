//! A fitted model on its device, which moves to the CPU if a query does not fit there and its spec allows.

use crate::{
    compute::{cached::Cached, guard},
    model::{
        Model,
        weights::{SharedWeights, Weights},
    },
    recipe::Spec,
    train::Observer,
};
use anyhow::Result;
use std::ops::Deref;
use tch::Device;

pub struct Placed {
    spec: Spec,
    weights: SharedWeights,
    device: Device,
    first: Box<dyn Model>,
    /// Once it is made, it answers every query.
    on_cpu: Cached<Box<dyn Model>>,
}

impl Placed {
    pub fn new(spec: &Spec, weights: &Weights, device: Device, observer: &dyn Observer) -> Result<Self> {
        spec.or_on_cpu(device, observer, |spec| {
            Ok(Self {
                first: spec.build(weights, device)?,
                spec: spec.clone(),
                weights: SharedWeights::new(weights.clone()),
                device,
                on_cpu: Cached::default(),
            })
        })
    }

    /// Does some work with the model, and gives libtorch's failures as errors.
    pub fn ask<T>(&self, observer: &dyn Observer, mut work: impl FnMut(&dyn Model) -> Result<T>) -> Result<T> {
        let mut answer = |model: &dyn Model| guard::catch(|| work(model));
        if let Some(model) = self.on_cpu.get() {
            return answer(&**model);
        }
        answer(&*self.first).or_else(|error| {
            let spec = self.spec.retreat(error, self.device, observer)?;
            answer(&**self.on_cpu.get_or_try(|| spec.build(&self.weights.get(), Device::Cpu))?)
        })
    }
}

impl Deref for Placed {
    type Target = dyn Model;

    fn deref(&self) -> &Self::Target {
        &**self.on_cpu.get().unwrap_or(&self.first)
    }
}
