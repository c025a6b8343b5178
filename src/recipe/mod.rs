//! How a model is made. A recipe is a model's settings: `fit` learns weights, and `build` turns
//! weights into a [`Model`]. Fresh and loaded models both come from `build`, so they cannot differ.

use crate::{
    compute::{device::usable, guard},
    data::training::{Size, Task},
    model::{
        Model,
        settings::{self, Settings},
        weights::Weights,
    },
    train::{Log, Trainer},
};
use anyhow::{Result, ensure};
use serde::{Serialize, de::DeserializeOwned};
use std::time::Instant;
use tch::Device;

/// A setting that `tune` searches, with its least and greatest value.
pub type Dimension = (&'static str, f64, f64);

pub trait Recipe: Serialize + DeserializeOwned {
    const NAME: &str;
    const TASK: Task;
    const ABOUT: &str;
    /// Whether it is made of tensors, and so runs on a GPU.
    const USES_GPU: bool = false;
    const SEARCH: &[Dimension] = &[];

    /// The validation metric by which `tune` chooses.
    const METRIC: &str = crate::eval::main_metric(Self::TASK);

    fn defaults(size: &Size) -> Self;

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights>;

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>>;

    /// The defaults with checked overrides, and any `auto` decided.
    fn resolve(size: &Size, overrides: &Settings, _device: Device) -> Result<Self> {
        settings::apply(Self::NAME, &Self::defaults(size), overrides)
    }
}

/// One of the models, with its recipe's type erased.
pub struct ModelKind {
    /// The name that commands take.
    pub name: &'static str,
    /// What it does.
    pub task: Task,
    /// One line on how.
    pub about: &'static str,
    /// Whether it runs on a GPU when one is chosen.
    pub uses_gpu: bool,
    pub(crate) metric: &'static str,
    pub(crate) search: &'static [Dimension],
    resolve: fn(&Size, &Settings, Device) -> Result<Settings>,
    fit: fn(&Settings, &mut Trainer) -> Result<Weights>,
    build: fn(&Settings, &Weights, Device) -> Result<Box<dyn Model>>,
}

/// The size of MovieLens 1M, at which defaults are shown.
const TYPICAL_SIZE: Size = Size { users: 6040, items: 3706, rows: 1_000_209, mean: 3.58, deviation: 1.12 };

fn from_settings<R: Recipe>(settings: &Settings) -> Result<R> {
    Ok(serde_json::from_value(settings.clone().into())?)
}

impl ModelKind {
    pub(crate) const fn of<R: Recipe>() -> Self {
        Self {
            name: R::NAME,
            task: R::TASK,
            about: R::ABOUT,
            uses_gpu: R::USES_GPU,
            metric: R::METRIC,
            search: R::SEARCH,
            resolve: |size, overrides, device| Ok(settings::to_settings(&R::resolve(size, overrides, device)?)),
            fit: |settings, trainer| from_settings::<R>(settings)?.fit(trainer),
            build: |settings, weights, device| from_settings::<R>(settings)?.build(weights, device),
        }
    }

    /// The default settings for data the size of MovieLens 1M.
    pub fn defaults(&self) -> Settings {
        self.resolve(&TYPICAL_SIZE, &Settings::new(), Device::Cpu).expect("defaults are valid")
    }

    /// Whether a setting's default follows the data's size or scale.
    pub fn adapts(&self, key: &str) -> bool {
        let sizes = [(60, 40, 900), (200_000, 50_000, 50_000_000)].map(|(users, items, rows)| Size {
            users,
            items,
            rows,
            mean: 60.0,
            deviation: 20.0,
        });
        sizes
            .iter()
            .flat_map(|size| self.resolve(size, &Settings::new(), Device::Cpu))
            .any(|other| other.get(key) != self.defaults().get(key))
    }

    /// Checks overrides before any data is read.
    pub fn check(&self, overrides: &Settings) -> Result<()> {
        self.resolve(&TYPICAL_SIZE, overrides, Device::Cpu).map(drop)
    }

    /// Those of `shared` that this model has. A blend has whatever its members have.
    pub(crate) fn own_share_of(&self, shared: &Settings) -> Settings {
        let mut known = self.defaults();
        if let Some(models) = shared.get("models").filter(|_| known.contains_key("models")) {
            let chosen = Settings::from_iter([("models".into(), models.clone())]);
            known = self.resolve(&TYPICAL_SIZE, &chosen, Device::Cpu).unwrap_or(known);
        }
        shared
            .clone()
            .into_iter()
            .filter(|(key, _)| known.keys().any(|known| settings::answers_to(known, key)))
            .collect()
    }

    pub(crate) fn resolve(&self, size: &Size, overrides: &Settings, device: Device) -> Result<Settings> {
        (self.resolve)(size, overrides, self.device(overrides, device))
    }

    /// Where it runs when `chosen` is on offer.
    pub(crate) fn device(&self, settings: &Settings, chosen: Device) -> Device {
        if self.uses_gpu && settings.get("engine").is_none_or(|engine| engine != "fused") {
            chosen
        } else {
            Device::Cpu
        }
    }

    /// Fits, or takes the same fit from the trainer's memo.
    pub(crate) fn fit(&self, settings: &Settings, trainer: &mut Trainer) -> Result<Weights> {
        if let Some((weights, log)) = trainer.memo.get(&self.memo_key(settings)) {
            trainer.log.absorb(log);
            return Ok(weights.clone());
        }
        let began = Instant::now();
        let loops = trainer.log.kept_epochs.len();
        let scale = &trainer.data.scale;
        ensure!(
            self.task == Task::Ranking || scale.low < scale.high,
            "every training rating is {}, so {} has nothing to predict: use a ranking model, such as ease",
            scale.low,
            self.name
        );
        usable(trainer.device)?;
        // Finished fits are kept for reuse, and must not fill a GPU.
        let weights = guard::catch(|| Ok((self.fit)(settings, trainer)?.map(|weight| weight.to(Device::Cpu))))?;
        ensure!(
            weights.are_finite(),
            "training diverged: the weights are not finite; lower learning_rate or raise regularization"
        );
        if !trainer.log.cut_short {
            let log = Log { reused_seconds: began.elapsed().as_secs_f64(), ..trainer.log.since(loops) };
            trainer.memo.insert(self.memo_key(settings), (weights.clone(), log));
        }
        Ok(weights)
    }

    pub(crate) fn memo_key(&self, settings: &Settings) -> String {
        format!("{} {}", self.name, serde_json::Value::from(settings.clone()))
    }

    pub(crate) fn build(&self, settings: &Settings, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        let device = usable(self.device(settings, device))?;
        guard::catch(|| (self.build)(settings, weights, device))
    }
}
