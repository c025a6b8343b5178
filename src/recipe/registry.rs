//! Models by name.

use super::{ModelKind, Recipe};
use anyhow::{Context, Result};

/// The models that a name, as in a saved run, may stand for.
#[derive(Clone, Default)]
pub struct Registry(Vec<&'static ModelKind>);

impl FromIterator<&'static ModelKind> for Registry {
    fn from_iter<Kinds: IntoIterator<Item = &'static ModelKind>>(kinds: Kinds) -> Self {
        Self(kinds.into_iter().collect())
    }
}

impl Registry {
    /// Adds a model of your own.
    pub fn with<R: Recipe>(self) -> Self {
        self.and(&Self(vec![&const { ModelKind::of::<R>() }]))
    }

    pub(crate) fn and(mut self, other: &Self) -> Self {
        for kind in &other.0 {
            if self.0.iter().all(|known| known.type_id != kind.type_id) {
                self.0.push(kind);
            }
        }
        self
    }

    /// The model of this name. Two of one name are an error, since a saved run could mean either.
    pub fn named(&self, name: &str) -> Result<&'static ModelKind> {
        let mut found = self.0.iter().filter(|kind| kind.name == name);
        let names = || Vec::from_iter(self.0.iter().map(|kind| kind.name)).join(", ");
        let first = found.next().with_context(|| format!("unknown model `{name}`; the models are {}", names()))?;
        anyhow::ensure!(found.next().is_none(), "two models are called `{name}`: give yours a NAME of its own");
        Ok(first)
    }
}
