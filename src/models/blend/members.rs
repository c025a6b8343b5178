//! The models inside a blend, and their settings.

use crate::{
    eval::rank,
    model::{
        settings::{self, Settings},
        uploaded_scores,
    },
    models::parts::prelude::*,
    recipe::{ModelKind, Plan, Registry, Spec},
};

/// Members' settings are flattened into the blend's as `LABEL.KEY`. A label is the model's name, and for
/// a second or third of a kind ends in `-2` or `-3`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Members {
    /// The models combined, joined by +; MODEL.KEY sets one's setting, and MODEL-2.KEY that of a second of its kind.
    models: String,
    #[serde(flatten)]
    settings: Settings,
    #[serde(skip)]
    linked: Vec<(String, Spec)>,
}

fn labels(names: &[&str]) -> Vec<String> {
    let label = |(at, name): (usize, &&str)| match names[..at].iter().filter(|earlier| *earlier == name).count() {
        0 => name.to_string(),
        earlier => format!("{name}-{}", earlier + 1),
    };
    names.iter().enumerate().map(label).collect()
}

fn under(label: &str, settings: Settings) -> impl Iterator<Item = (String, serde_json::Value)> {
    settings.into_iter().map(move |(key, value)| (format!("{label}.{key}"), value))
}

fn part(label: &str, settings: &Settings) -> Settings {
    let own = |(key, value): (&String, &serde_json::Value)| {
        Some((key.strip_prefix(label)?.strip_prefix('.')?.into(), value.clone()))
    };
    settings.iter().filter_map(own).collect()
}

impl Members {
    pub fn new(names: &[&str]) -> Self {
        Self { models: names.join("+"), settings: Settings::new(), linked: Vec::new() }
    }

    /// The plan of a blend with these members.
    pub fn choose(blend: Plan, members: Vec<Plan>) -> Plan {
        members.iter().fold(blend, Plan::knowing).edit(move |size| {
            let names = Vec::from_iter(members.iter().map(|member| member.kind().name));
            let mut overrides = Settings::from_iter([("models".into(), names.join("+").into())]);
            for (label, member) in labels(&names).iter().zip(&members) {
                overrides.extend(under(label, member.overrides(size)));
            }
            overrides
        })
    }

    fn kinds(&self, registry: &Registry) -> Result<Vec<(String, &'static ModelKind)>> {
        let registry = Registry::builtin().and(registry);
        let names = Vec::from_iter(self.models.split(['+', ',']).map(str::trim));
        let kind = |(label, name): (String, &&str)| {
            let kind = registry.named(name)?;
            ensure!(kind.task == Task::Ranking, "bad setting models={}: {name} is not a ranking model", self.models);
            Ok((label, kind))
        };
        labels(&names).into_iter().zip(&names).map(kind).collect()
    }

    /// Resolves a blend's settings. A plain key that the blend lacks goes to every member that has it.
    pub fn resolve<Blend: Recipe>(
        size: &Size,
        overrides: &Settings,
        device: Device,
        registry: &Registry,
        members: fn(&mut Blend) -> &mut Self,
    ) -> Result<Blend> {
        let defaults = Blend::defaults(size);
        let own_keys = settings::to_settings(&defaults);
        let (own, passed): (Settings, Settings) =
            overrides.clone().into_iter().partition(|(key, _)| own_keys.contains_key(key));
        let mut blend = settings::apply(Blend::NAME, &defaults, &own)?;
        let members = members(&mut blend);
        for (label, kind) in members.kinds(registry)? {
            let plan = Plan::new(kind, registry.clone()).set(part(&label, &passed));
            let shared = plan.share_of(&passed).into_iter().filter(|(key, _)| !key.contains('.'));
            let spec = plan.set(shared.collect()).set(part(&label, &passed)).resolve(size, device)?;
            members.settings.extend(under(&label, spec.settings));
        }
        let known = Vec::from_iter(own_keys.keys().chain(members.settings.keys()));
        settings::ensure_known(&passed, Blend::NAME, &known)?;
        members.link(registry)?;
        Ok(blend)
    }

    pub fn link(&mut self, registry: &Registry) -> Result<()> {
        let spec = |(label, kind): (String, _)| {
            let spec = Spec::new(kind, registry.clone(), part(&label, &self.settings));
            (label, spec)
        };
        self.linked = self.kinds(registry)?.into_iter().map(spec).collect();
        Ok(())
    }

    pub fn kinds_in_turn(&self) -> impl Iterator<Item = &'static ModelKind> {
        self.linked.iter().map(|(_, spec)| spec.kind)
    }

    pub fn count(&self) -> usize {
        self.linked.len()
    }

    pub fn check_data(&self, data: &Training) -> Result<()> {
        self.linked.iter().try_for_each(|(_, spec)| spec.check_data(data))
    }

    /// Fits each member, or takes it from the trainer's memo.
    pub fn fit(&self, trainer: &mut Trainer) -> Result<Weights> {
        let offered = trainer.device;
        self.linked.iter().try_fold(Weights::default(), |all, (label, spec)| {
            trainer.device = spec.device(offered);
            let weights = spec.fit(trainer);
            trainer.device = offered;
            Ok(all.with_part(label, &weights?))
        })
    }

    pub fn build(&self, weights: &Weights, device: Device) -> Result<Vec<Box<dyn Model>>> {
        self.linked.iter().map(|(label, spec)| spec.build(&weights.part(label), device)).collect()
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

/// The same in tensors. `seen` is the batch's clicks, dense.
pub fn standard_tensor(member: &dyn Model, batch: &QueryBatch, seen: &Tensor) -> Result<Tensor> {
    let scores = score_tensor_of(member, batch)?.narrow(1, 0, seen.size()[1]).to_kind(Kind::Double);
    let unseen = 1.0 - seen;
    let total = |values: &Tensor| values.sum_dim_intlist(1, true, Kind::Double);
    let count = total(&unseen).clamp_min(1.0);
    let centred = &scores - total(&(&scores * &unseen)) / &count;
    let variance = total(&(centred.square() * &unseen)) / &count;
    let is_flat = variance.le_tensor(&(1e-12 * total(&scores.square()) / &count));
    Ok((centred * variance.rsqrt().masked_fill(&is_flat, 0.0)).to_kind(Kind::Float))
}

/// A member that stays on the CPU is asked there.
fn score_tensor_of(member: &dyn Model, batch: &QueryBatch) -> Result<Tensor> {
    if member.device() == batch.clicks.device() { member.score_tensor(batch) } else { uploaded_scores(member, batch) }
}
