//! The setting `paper`, by which a model that departs from its paper gives the paper's.

use super::prelude::*;
use crate::model::settings::{self, Settings};

/// The defaults with checked overrides. With `paper=true` they are first changed by `published`.
pub fn resolve<R: Recipe>(size: &Size, overrides: &Settings, published: fn(R) -> R) -> Result<R> {
    let ours = settings::apply(R::NAME, &R::defaults(size), overrides)?;
    if settings::to_settings(&ours)["paper"] != true {
        return Ok(ours);
    }
    settings::apply(R::NAME, &published(R::defaults(size)), overrides)
}
