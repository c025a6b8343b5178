//! A recipe with its type erased, so that models can be listed and chosen by name.

use super::{Plan, Recipe, Registry};
use crate::{
    data::training::{Ahead, Size, Task, Training},
    eval::metrics::Metric,
    model::{
        Model,
        settings::{self, Schema, Settings},
        weights::Weights,
    },
    train::Trainer,
};
use anyhow::{Result, ensure};
use std::any::TypeId;
use tch::Device;

/// The size of MovieLens 1M, at which defaults are shown and settings are first checked.
pub const TYPICAL_SIZE: Size = Size {
    users: 6040,
    items: 3706,
    rows: 1_000_209,
    mean: 3.58,
    deviation: 1.12,
    days: 0.0,
    has_weights: false,
    ahead: Ahead::Any,
    repeats: false,
    new_items: false,
};

/// One of the models.
pub struct ModelKind {
    /// The name that commands take.
    pub name: &'static str,
    /// What it does.
    pub task: Task,
    /// One line on how.
    pub about: &'static str,
    /// Whether it runs on a GPU when one is chosen.
    pub uses_gpu: bool,
    /// Whether it can be measured on items that nobody has clicked.
    pub ranks_new_items: bool,
    pub(crate) papers: &'static str,
    pub(crate) metric: Metric,
    pub(crate) type_id: TypeId,
    pub(super) schema: fn() -> Schema,
    pub(super) resolve: fn(&Size, &Settings, Device, &Registry) -> Result<Settings>,
    pub(super) revive: fn(&Settings, &Registry) -> Result<Box<dyn AnyRecipe>>,
}

/// What can be asked of a recipe without knowing its type.
pub(super) trait AnyRecipe {
    fn check_data(&self, data: &Training) -> Result<()>;
    fn uses_gpu(&self) -> bool;
    fn departure(&self) -> Option<&'static str>;
    fn neighbour(&self, direction: &[f64]) -> Settings;
    fn fit(&self, trainer: &mut Trainer) -> Result<Weights>;
    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>>;
}

impl<R: Recipe> AnyRecipe for R {
    fn check_data(&self, data: &Training) -> Result<()> {
        Recipe::check_data(self, data)
    }

    fn uses_gpu(&self) -> bool {
        Recipe::uses_gpu(self)
    }

    fn departure(&self) -> Option<&'static str> {
        Recipe::departure(self)
    }

    fn neighbour(&self, direction: &[f64]) -> Settings {
        Recipe::neighbour(self, direction)
    }

    fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        Recipe::fit(self, trainer)
    }

    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>> {
        Recipe::build(self, weights, device)
    }
}

fn resolve<R: Recipe>(size: &Size, overrides: &Settings, device: Device, registry: &Registry) -> Result<Settings> {
    let settings = settings::to_settings(&R::resolve(size, overrides, device, registry)?);
    for &(key, least, most) in R::SEARCH {
        let is_sound = settings.get(key).is_some_and(|value| value.is_number()) && 0.0 < least && least < most;
        ensure!(is_sound, "{}'s SEARCH needs `{key}` to be a setting that is a number, with a range above 0", R::NAME);
    }
    Ok(settings)
}

fn revive<R: Recipe>(settings: &Settings, registry: &Registry) -> Result<Box<dyn AnyRecipe>> {
    let mut recipe: R = serde_json::from_value(settings.clone().into())?;
    recipe.link(registry)?;
    Ok(Box::new(recipe))
}

impl ModelKind {
    pub(crate) const fn of<R: Recipe>() -> Self {
        Self {
            name: R::NAME,
            task: R::TASK,
            about: R::ABOUT,
            uses_gpu: R::USES_GPU,
            ranks_new_items: R::RANKS_NEW_ITEMS,
            papers: R::PAPERS,
            metric: R::METRIC,
            type_id: TypeId::of::<R>(),
            schema: Schema::of::<R>,
            resolve: resolve::<R>,
            revive: revive::<R>,
        }
    }

    /// The model with its defaults.
    pub fn plan(&'static self) -> Plan {
        Plan::new(self, Registry::from_iter([self]))
    }

    fn defaults_for(&self, size: &Size) -> Settings {
        (self.resolve)(size, &Settings::new(), Device::Cpu, &Registry::default()).unwrap_or_default()
    }

    /// The default settings for data the size of MovieLens 1M.
    pub fn defaults(&self) -> Settings {
        self.defaults_for(&TYPICAL_SIZE)
    }

    /// What one of its settings means.
    pub fn meaning(&self, key: &str) -> String {
        (self.schema)().meaning(key)
    }

    /// Whether a setting's default follows the data's size or scale.
    pub fn adapts(&self, key: &str) -> bool {
        let size = |(users, items, rows)| Size { users, items, rows, mean: 60.0, deviation: 20.0, ..TYPICAL_SIZE };
        let small_and_large = [(60, 40, 900), (200_000, 50_000, 50_000_000)].map(size);
        small_and_large.iter().any(|size| self.defaults_for(size).get(key) != self.defaults().get(key))
    }
}
