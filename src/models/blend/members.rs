//! The models inside a blend, and their settings.

use crate::{
    eval::rank,
    model::settings::{self, Settings},
    models::parts::prelude::*,
    recipe::ModelKind,
};
use serde::de::DeserializeOwned;

/// Members' settings are flattened into the blend's as `MODEL.KEY`.
#[derive(Serialize, Deserialize)]
pub struct Members {
    models: String,
    #[serde(flatten)]
    settings: Settings,
}

impl Members {
    pub fn new(models: &str) -> Self {
        Self { models: models.into(), settings: Settings::new() }
    }

    pub fn kinds(&self) -> Result<Vec<&'static ModelKind>> {
        let kinds =
            self.models.split(['+', ',']).map(|name| ModelKind::named(name.trim())).collect::<Result<Vec<_>>>()?;
        for (at, kind) in kinds.iter().enumerate() {
            let is_plain = kind.task == Task::Ranking && !["hybrid", "stack"].contains(&kind.name);
            ensure!(is_plain, "bad setting models={}: {} is not a plain ranking model", self.models, kind.name);
            ensure!(
                kinds[..at].iter().all(|earlier| earlier.name != kind.name),
                "bad setting models={}: {} is there twice",
                self.models,
                kind.name
            );
        }
        Ok(kinds)
    }

    fn settings_of(settings: &Settings, kind: &ModelKind) -> Settings {
        settings
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix(kind.name)?.strip_prefix('.')?.into(), value.clone())))
            .collect()
    }

    /// Resolves a blend's settings. A plain key that the blend lacks goes to every member that has it.
    pub fn resolve<Blend: Recipe + DeserializeOwned>(
        size: &Size,
        overrides: &Settings,
        device: Device,
        members: fn(&mut Blend) -> &mut Self,
    ) -> Result<Blend> {
        let defaults = Blend::defaults(size);
        let own_keys = settings::to_settings(&defaults);
        let (own, passed): (Settings, Settings) =
            overrides.clone().into_iter().partition(|(key, _)| own_keys.contains_key(key));
        let mut blend = settings::apply(Blend::NAME, &defaults, &own)?;
        let members = members(&mut blend);
        for kind in members.kinds()? {
            let known = kind.defaults();
            let shared = passed.clone().into_iter().filter(|(key, _)| known.contains_key(key));
            let resolved = kind.resolve(size, &shared.chain(Self::settings_of(&passed, kind)).collect(), device)?;
            members.settings.extend(resolved.into_iter().map(|(key, value)| (format!("{}.{key}", kind.name), value)));
        }
        for key in passed.keys() {
            let known = || own_keys.keys().chain(members.settings.keys());
            ensure!(
                known().any(|known| settings::answers_to(known, key)),
                "{}",
                settings::unknown(key, Blend::NAME, known())
            );
        }
        Ok(blend)
    }

    /// Fits each member, or takes it from the trainer's memo.
    pub fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        self.kinds()?.into_iter().try_fold(Weights::default(), |all, kind| {
            Ok(all.with_part(kind.name, &kind.fit(&Self::settings_of(&self.settings, kind), trainer)?))
        })
    }

    pub fn build(&self, weights: &Weights, device: Device) -> Result<Vec<Box<dyn Model>>> {
        let build =
            |kind: &ModelKind| kind.build(&Self::settings_of(&self.settings, kind), &weights.part(kind.name), device);
        self.kinds()?.into_iter().map(build).collect()
    }
}

/// A member's scores of the first `items` items, each row with mean 0 and deviation 1 over the
/// items outside the history. That puts any two models on one scale.
pub fn standard_scores(member: &dyn Model, queries: &[Query], items: usize) -> Result<Vec<f32>> {
    let mut scores = vec![0.0; queries.len() * member.items()];
    rank::score_within(member, queries, &mut scores)?;
    if member.items() > items {
        scores = scores.chunks(member.items()).flat_map(|row| &row[..items]).copied().collect();
    }
    scores.par_chunks_mut(items).zip(queries).for_each(|(scores, query)| {
        let moments =
            |(sum, squares): (f64, f64), &score: &f32| (sum + f64::from(score), squares + f64::from(score).powi(2));
        let all = scores.iter().fold((0.0, 0.0), moments);
        let seen = query.items.iter().map(|&item| &scores[item as usize]).fold((0.0, 0.0), moments);
        let count = (items - query.items.len()).max(1) as f64;
        let mean = (all.0 - seen.0) / count;
        let variance = (all.1 - seen.1) / count - mean * mean;
        let scale = if variance > 1e-12 * all.1 / count { variance.sqrt().recip() as f32 } else { 0.0 };
        scores.iter_mut().for_each(|score| *score = (*score - mean as f32) * scale);
    });
    Ok(scores)
}
