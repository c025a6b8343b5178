//! How a model is made. A recipe is a model's settings: `fit` learns weights, and `build` turns
//! weights into a [`Model`]. Fresh and loaded models both come from `build`, so they cannot differ.

mod kind;
mod plan;
mod registry;
mod spec;

pub use kind::ModelKind;
pub use plan::Plan;
pub use registry::Registry;
pub use spec::Spec;

use crate::{
    data::training::{Size, Task, Training},
    eval::{main_metric, metrics::Metric},
    model::{
        Model,
        settings::{self, Settings, tidy},
        weights::Weights,
    },
    train::Trainer,
};
use anyhow::Result;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use tch::Device;

/// A setting that `tune` searches, with its least and greatest value.
pub type Dimension = (&'static str, f64, f64);

/// A struct of settings that can be fitted. A field's doc comment is the setting's meaning, and its
/// `#[schemars(range(min = .., max = ..))]` is checked before any work.
pub trait Recipe: Serialize + DeserializeOwned + JsonSchema + 'static {
    /// The name under which runs are saved.
    const NAME: &str;
    /// What it does.
    const TASK: Task;
    /// One line on how.
    const ABOUT: &str;
    /// Whether it is made of tensors, and so runs on a GPU.
    const USES_GPU: bool = false;
    /// Whether it can be measured on items that nobody has clicked. Its [`Model::items`] then counts them.
    const RANKS_NEW_ITEMS: bool = false;
    /// What gives the model of its paper, if [`Recipe::departure`] says that it is not.
    const PAPERS: &str = "--set paper=true";
    /// The settings that `tune` searches.
    const SEARCH: &[Dimension] = &[];
    /// The validation metric by which `tune` chooses, unless the caller names one.
    const METRIC: Metric = main_metric(Self::TASK);

    /// The settings for data of this size.
    fn defaults(size: &Size) -> Self;

    /// Learns the weights. [`Trainer::run`] gives a loop with validation and early stopping.
    fn fit(&self, trainer: &mut Trainer) -> Result<Weights>;

    /// Makes a model of weights that `fit` returned, in this process or another.
    fn build(&self, weights: &Weights, device: Device) -> Result<Box<dyn Model>>;

    /// Fails if the data lacks something that these settings need.
    fn check_data(&self, _data: &Training) -> Result<()> {
        Ok(())
    }

    /// Decides any setting that depends on the device on offer.
    fn settle(self, _device: Device) -> Self {
        self
    }

    /// Whether it runs on a GPU with these settings.
    fn uses_gpu(&self) -> bool {
        Self::USES_GPU
    }

    /// How these settings depart from the paper that gives the model its name.
    fn departure(&self) -> Option<&'static str> {
        None
    }

    /// The model with its defaults, for a [`Lab`](crate::Lab) to fit.
    fn plan() -> Plan {
        Plan::new(&const { ModelKind::of::<Self>() }, Registry::default().with::<Self>())
    }

    /// The model with its defaults, which follow the data, changed by `change`. `tune` leaves those settings alone.
    fn with(change: impl Fn(&mut Self) + Send + Sync + 'static) -> Plan {
        Self::plan().edit(move |size| plan::assigned(Self::defaults(size), &change))
    }

    /// The defaults with checked overrides. A blend also finds its members in `registry`.
    fn resolve(size: &Size, overrides: &Settings, device: Device, _registry: &Registry) -> Result<Self> {
        Ok(settings::apply(Self::NAME, &Self::defaults(size), overrides)?.settle(device))
    }

    /// For a blend whose settings have just been read: finds its members.
    fn link(&mut self, _registry: &Registry) -> Result<()> {
        Ok(())
    }

    /// The searched settings, each moved by its part of `direction` times the logarithm of its range.
    fn neighbour(&self, direction: &[f64]) -> Settings {
        moved(self, Self::SEARCH, direction)
    }
}

/// [`Recipe::neighbour`] along any dimensions.
pub fn moved<R: Recipe>(recipe: &R, search: &[Dimension], direction: &[f64]) -> Settings {
    let now = settings::to_settings(recipe);
    let moved = |(&(key, least, most), part): (&Dimension, &f64)| {
        let value = (now[key].as_f64().unwrap_or(least).max(least) * (most / least).powf(*part)).clamp(least, most);
        (key.to_owned(), if now[key].is_f64() { tidy(value).into() } else { (value.round() as u64).into() })
    };
    let schema = settings::Schema::of::<R>();
    let is_on = |((key, ..), _): &(&Dimension, _)| now[*key] != 0.0 || !schema.off_at_zero().contains(key);
    search.iter().zip(direction).filter(is_on).map(moved).collect()
}
