//! A model in a comparison, and the variants that a sweep makes of it.

use super::{sweep::combinations, verdict::Published};
use crate::{
    data::split::Split,
    experiment::lab::Lab,
    model::settings::{Settings, pairs},
    recipe::Plan,
};
use anyhow::Result;

/// A model with settings, under a name of its own.
#[derive(Clone)]
pub struct Entrant {
    pub(super) name: String,
    pub(super) plan: Plan,
    twin: Option<Plan>,
    is_fixed: bool,
    pub(super) published: Published,
}

/// An entrant with one value of each shared setting.
pub(super) struct Variant<'a> {
    pub entrant: &'a Entrant,
    pub name: String,
    pub plan: Plan,
    /// Its values of the settings that have several.
    pub swept: Settings,
}

impl Entrant {
    /// The name is also that of its run's folder.
    pub fn new(name: &str, plan: Plan) -> Self {
        Self { name: name.into(), plan, twin: None, is_fixed: false, published: Published::default() }
    }

    /// Gives it figures to be shown beside ours, and so a verdict.
    pub fn published(self, published: Published) -> Self {
        Self { published, ..self }
    }

    /// Names the same model computed by other means. Overrides that lead to it leave the verdict standing.
    pub fn twin(self, twin: Plan) -> Self {
        Self { twin: Some(twin), ..self }
    }

    /// Keeps [`Comparison::shared`](crate::Comparison::shared) from changing it.
    pub fn fixed(self) -> Self {
        Self { is_fixed: true, ..self }
    }

    /// One for each combination of those of the shared settings that it has.
    pub(super) fn variants(&self, shared: &Settings) -> Result<Vec<Variant<'_>>> {
        let mut variants: Vec<Variant> = Vec::new();
        for combination in combinations(shared)? {
            let own = if self.is_fixed { Settings::new() } else { self.plan.share_of(&combination) };
            let swept: Settings = own.clone().into_iter().filter(|(key, _)| shared[key].is_array()).collect();
            if variants.iter().all(|earlier| earlier.swept != swept) {
                let name = [vec![self.name.clone()], pairs(&swept)].concat().join("-");
                variants.push(Variant { entrant: self, name, plan: self.plan.clone().set(own), swept });
            }
        }
        Ok(variants)
    }

    /// How the settings that were `used` differ from its own.
    pub(super) fn changes(&self, used: &Settings, lab: &Lab, split: &Split) -> Result<Option<String>> {
        if let Some(twin) = &self.twin
            && lab.resolve(twin, split)?.settings == *used
        {
            return Ok(None);
        }
        let own = lab.resolve(&self.plan, split)?.settings;
        let changed: Settings = used.clone().into_iter().filter(|(key, value)| own.get(key) != Some(value)).collect();
        Ok((!changed.is_empty()).then(|| format!("changed settings: {}", pairs(&changed).join(" "))))
    }
}
