//! A model with changes to its defaults, before the data that decides those defaults is known.

use super::{ModelKind, Recipe, Registry, Spec, kind::TYPICAL_SIZE};
use crate::{
    data::training::Size,
    model::settings::{self, Settings, answers_to, to_settings},
};
use anyhow::Result;
use serde_json::Value;
use std::sync::Arc;
use tch::Device;

type Edit = Arc<dyn Fn(&Size) -> Settings + Send + Sync>;

/// What to fit. It comes from [`Recipe::plan`], [`Recipe::with`] or [`ModelKind::plan`].
#[derive(Clone)]
pub struct Plan {
    kind: &'static ModelKind,
    /// The model and any members, which may be the caller's own.
    registry: Registry,
    edits: Vec<Edit>,
}

/// The settings that `change` assigns. One that it sets to its default shows on a copy whose numbers are all different.
pub(super) fn assigned<R: Recipe>(mut recipe: R, change: impl Fn(&mut R)) -> Settings {
    let defaults = to_settings(&recipe);
    let shift = |value: &Value| {
        value.as_u64().map(|whole| (whole + 1).into()).or(value.as_f64().map(|number| (number + 1.0).into()))
    };
    let shifted: Settings =
        defaults.iter().map(|(key, value)| (key.clone(), shift(value).unwrap_or(value.clone()))).collect();
    let copy = serde_json::from_value::<R>(shifted.clone().into()).ok().map(|mut copy| {
        change(&mut copy);
        to_settings(&copy)
    });
    change(&mut recipe);
    let is_assigned = |(key, value): &(String, Value)| {
        let is_fixed =
            copy.as_ref().is_some_and(|copy| copy.get(key) == Some(value) && shifted.get(key) != Some(value));
        is_fixed || defaults.get(key) != Some(value)
    };
    to_settings(&recipe).into_iter().filter(is_assigned).collect()
}

impl Plan {
    pub(crate) fn new(kind: &'static ModelKind, registry: Registry) -> Self {
        Self { kind, registry, edits: Vec::new() }
    }

    /// Which model it is.
    pub fn kind(&self) -> &'static ModelKind {
        self.kind
    }

    /// Changes settings by name, as `--set` does.
    pub fn set(self, overrides: Settings) -> Self {
        self.edit(move |_| overrides.clone())
    }

    /// Adds the changes of another plan of the same model.
    pub fn then(mut self, later: Plan) -> Self {
        self.edits.extend(later.edits.iter().cloned());
        self.knowing(&later)
    }

    /// Checks the settings before any data is read.
    pub fn check(&self) -> Result<()> {
        self.resolve(&TYPICAL_SIZE, Device::Cpu).map(drop)
    }

    pub(crate) fn edit(mut self, edit: impl Fn(&Size) -> Settings + Send + Sync + 'static) -> Self {
        self.edits.push(Arc::new(edit));
        self
    }

    pub(crate) fn knowing(self, other: &Plan) -> Self {
        Self { registry: self.registry.and(&other.registry), ..self }
    }

    /// What differs from the defaults for data of this size.
    pub(crate) fn overrides(&self, size: &Size) -> Settings {
        self.edits.iter().flat_map(|edit| edit(size)).collect()
    }

    pub(crate) fn resolve(&self, size: &Size, device: Device) -> Result<Spec> {
        let device = if self.kind.uses_gpu { device } else { Device::Cpu };
        let settings = (self.kind.resolve)(size, &self.overrides(size), device, &self.registry)?;
        Ok(Spec::new(self.kind, self.registry.clone(), settings))
    }

    /// Its keys once `shared` is applied, since a blend's depend on which members it is given.
    fn keys_given(&self, shared: &Settings) -> Vec<String> {
        let keys_of = |plan: &Self| Some(plan.resolve(&TYPICAL_SIZE, Device::Cpu).ok()?.settings);
        let own = keys_of(self).unwrap_or_else(|| self.kind.defaults());
        let direct = shared.clone().into_iter().filter(|(key, _)| own.contains_key(key) && !key.contains('.'));
        keys_of(&self.clone().set(direct.collect())).unwrap_or(own).into_iter().map(|(key, _)| key).collect()
    }

    /// Those of `shared` that this model has. A blend has whatever its members have.
    pub(crate) fn share_of(&self, shared: &Settings) -> Settings {
        let known = self.keys_given(shared);
        shared.clone().into_iter().filter(|(key, _)| known.iter().any(|known| answers_to(known, key))).collect()
    }

    /// Fails if one of `shared` belongs to none of the plans.
    pub(crate) fn ensure_taken<'a>(
        plans: impl IntoIterator<Item = &'a Self>,
        shared: &Settings,
        owner: &str,
    ) -> Result<()> {
        let known: Vec<String> = plans.into_iter().flat_map(|plan| plan.keys_given(shared)).collect();
        settings::ensure_known(shared, owner, &Vec::from_iter(&known))
    }
}
