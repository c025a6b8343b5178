//! A model with every setting decided: what is fitted, built and saved.

use super::{ModelKind, Registry, kind::AnyRecipe};
use crate::{
    compute::{
        device::{device_name, usable},
        fault::Fault,
        guard::{self, GpuFull},
    },
    data::training::{Task, Training},
    model::{Model, settings::Settings, weights::Weights},
    train::{Diverged, Log, Observer, Trainer},
};
use anyhow::{Result, ensure};
use std::time::Instant;
use tch::Device;

#[derive(Clone)]
pub struct Spec {
    pub kind: &'static ModelKind,
    pub registry: Registry,
    pub settings: Settings,
    placement: Placement,
}

/// What becomes of the GPU that a spec is offered.
#[derive(Clone)]
enum Placement {
    /// It is taken, and work that does not fit there fails.
    Fixed,
    /// Work that does not fit there goes to the CPU, with these settings.
    Movable(Settings),
    /// It has proved too small.
    Moved,
}

impl Spec {
    pub fn new(kind: &'static ModelKind, registry: Registry, settings: Settings) -> Self {
        Self { kind, registry, settings, placement: Placement::Fixed }
    }

    /// Lets work that does not fit a GPU run on the CPU, where the same plan gives these settings.
    pub fn movable(self, on_cpu: Settings) -> Self {
        Self { placement: Placement::Movable(on_cpu), ..self }
    }

    /// What it becomes if it does not fit a GPU, and may move.
    pub fn moved(&self) -> Option<Self> {
        let Placement::Movable(settings) = &self.placement else { return None };
        Some(Self { settings: settings.clone(), placement: Placement::Moved, ..self.clone() })
    }

    /// The spec to try next after an error, or else that error.
    pub fn retreat(&self, error: anyhow::Error, offered: Device, observer: &dyn Observer) -> Result<Self> {
        let device = self.device(offered);
        let is_too_large = device.is_cuda() && Fault::of(&error) == Fault::OutOfMemory;
        let moved = self.moved().filter(|_| is_too_large).ok_or(error)?;
        observer.note(&format!(
            "{} does not fit in {}'s memory, so it runs on the CPU",
            self.kind.name,
            device_name(device)
        ));
        Ok(moved)
    }

    /// Does some work, and again with [`Spec::retreat`]'s spec if it fails.
    pub fn or_on_cpu<T>(
        &self,
        offered: Device,
        observer: &dyn Observer,
        mut work: impl FnMut(&Self) -> Result<T>,
    ) -> Result<T> {
        work(self).or_else(|error| work(&self.retreat(error, offered, observer)?))
    }

    fn recipe(&self) -> Result<Box<dyn AnyRecipe>> {
        (self.kind.revive)(&self.settings, &self.registry)
    }

    /// Where it runs when `offered` is on offer.
    pub fn device(&self, offered: Device) -> Device {
        if self.wants_gpu() { offered } else { Device::Cpu }
    }

    pub fn wants_gpu(&self) -> bool {
        !matches!(self.placement, Placement::Moved) && self.recipe().is_ok_and(|recipe| recipe.uses_gpu())
    }

    /// How it differs from its paper's model.
    pub fn departure(&self) -> Option<&'static str> {
        self.recipe().ok()?.departure()
    }

    pub fn neighbour(&self, direction: &[f64]) -> Result<Settings> {
        Ok(self.recipe()?.neighbour(direction))
    }

    pub fn check_data(&self, data: &Training) -> Result<()> {
        ensure!(
            self.kind.task == Task::Ranking || data.scale.low < data.scale.high,
            "every training rating is {}, so {} has nothing to predict: use a ranking model",
            data.scale.low,
            self.kind.name
        );
        self.recipe()?.check_data(data)
    }

    /// Fits, or takes the same fit from the trainer's memo.
    pub fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        if let Some((weights, log)) = trainer.memo.get(&self.memo_key()) {
            trainer.log.absorb(log);
            return Ok(weights.clone());
        }
        self.check_data(trainer.data)?;
        usable(trainer.device)?;
        let began = Instant::now();
        let progress = trainer.log.progress();
        let fit = || {
            // Finished fits are kept for reuse, and must not fill a GPU.
            let weights = self.recipe()?.fit(trainer)?.map(|weight| weight.to(Device::Cpu));
            ensure!(weights.are_finite(), Diverged("training diverged: the weights are not finite".into()));
            Ok(weights)
        };
        let weights = guard::catch(fit).map_err(|error| self.failure(error))?;
        if !trainer.log.cut_short {
            let log = Log { reused_seconds: began.elapsed().as_secs_f64(), ..trainer.log.since(progress) };
            trainer.memo.insert(self.memo_key(), (weights.clone(), log));
        }
        Ok(weights)
    }

    /// Adds advice from the model's own settings. A blend adds none to its member's.
    fn failure(&self, error: anyhow::Error) -> anyhow::Error {
        let schema = (self.kind.schema)();
        let (fault, suspects) = match &error {
            error if error.is::<Diverged>() => (Fault::FailedFit, schema.may_diverge()),
            error if error.is::<GpuFull>() => (Fault::OutOfMemory, schema.take_memory()),
            _ => return Fault::FailedFit.mark(error),
        };
        let advice = if suspects.is_empty() { String::new() } else { format!(": lower {}", suspects.join(" or ")) };
        fault.error(format!("{error:#}{advice}"))
    }

    pub fn memo_key(&self) -> String {
        format!("{} {}", self.kind.name, serde_json::Value::from(self.settings.clone()))
    }

    pub fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        let device = usable(self.device(device))?;
        guard::catch(|| self.recipe()?.build(weights, device))
    }
}
