//! Which tensors go in a run's two model files. One may be shared, and the other holds all that is about people.

use super::{
    Header, Histories, Placed, Recommender,
    container::{self, FORMAT_VERSION},
    migration,
};
use crate::{
    compute::device::auto_device,
    data::{
        catalogue::Catalogue,
        events::{Events, Timelines},
        ids::Ids,
        search::TitleIndex,
    },
    model::weights::{SharedWeights, Weights, is_private},
    recipe::{Registry, Spec},
    train::{Observer, Quiet},
};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::path::Path;
use tch::Device;
use tch::Tensor;

const MODEL_FILE: &str = "model.safetensors";
const HISTORIES_FILE: &str = "histories.safetensors";
/// Sets what we add apart from the model's own weights.
const DATA: &str = "data";
/// Within that, the histories' order, times and weights. A run whose data had no times or weights has none.
const EVENTS: &str = "events";

#[derive(Serialize, Deserialize)]
struct HistoriesHeader {
    model_checksum: u32,
}

/// Ids and titles are tensors of JSON, since safetensors limits the size of metadata.
fn to_json(value: &impl Serialize) -> Result<Tensor> {
    Ok(Tensor::from_slice(&serde_json::to_vec(value)?))
}

fn from_json<Value: DeserializeOwned>(tensor: &Tensor) -> Result<Value> {
    Ok(serde_json::from_slice(&Vec::<u8>::try_from(tensor)?)?)
}

/// Days are stored as their bits, since the files hold no 64-bit floats.
fn tensors_of(timelines: &Timelines) -> Weights {
    let (starts, all) = timelines.parts();
    Weights::default()
        .with("starts", Tensor::from_slice(&Vec::from_iter(starts.iter().map(|&start| start as i64))))
        .with("items", crate::compute::tensor::integers(all.items))
        .with("day_bits", Tensor::from_slice::<i64>(bytemuck::cast_slice(all.days)))
        .with("weights", Tensor::from_slice(all.weights))
}

fn read_histories(data: &Weights) -> Result<Histories> {
    let mut histories =
        Histories { evidence: data.sparse("evidence")?, also_seen: data.sparse("also_seen")?, timelines: None };
    let events = data.part(EVENTS);
    if events.has("starts") {
        let starts = Vec::<i64>::try_from(events.get("starts")?)?.into_iter().map(|start| start as usize).collect();
        let items = Vec::<i32>::try_from(events.get("items")?)?;
        let day_bits = Vec::<i64>::try_from(events.get("day_bits")?)?;
        let weights = &events.values("weights")?;
        let all = Events { items: bytemuck::cast_slice(&items), days: bytemuck::cast_slice(&day_bits), weights };
        let timelines = Timelines::from_parts(starts, all, histories.evidence.columns())?;
        ensure!(timelines.people() == histories.evidence.rows(), "the histories' events are other people's");
        histories.timelines = Some(timelines);
    }
    Ok(histories)
}

/// Whether either of a run's model files still matches its checksum.
pub fn is_intact(file: &Path) -> bool {
    container::read::<serde::de::IgnoredAny>(file).is_ok()
}

impl Recommender {
    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        ensure!(self.is_current_format(), "a format 1 model's order of items gives histories away: train it again");
        let items = Weights::default()
            .with("item_ids", to_json(&self.items.ids.names().collect::<Vec<_>>())?)
            .with("item_details", to_json(&self.items.details)?)
            .with("item_support", crate::compute::tensor::integers(&self.support));
        let weights = self.weights.get();
        let shared = weights.with_populations()?.select(|name| !is_private(name)).with_part(DATA, &items);
        let model_checksum = container::write(&folder.join(MODEL_FILE), &self.header, &shared)?;
        if let Some(Histories { evidence, also_seen, timelines }) = &self.histories {
            let people = Weights::default()
                .with("user_ids", to_json(&self.users.names().collect::<Vec<_>>())?)
                .with_sparse("evidence", evidence)
                .with_sparse("also_seen", also_seen)
                .with_part(EVENTS, &timelines.as_ref().map(tensors_of).unwrap_or_default());
            let private = weights.select(is_private).with_part(DATA, &people);
            container::write(&folder.join(HISTORIES_FILE), &HistoriesHeader { model_checksum }, &private)?;
        }
        Ok(())
    }

    pub(crate) fn is_current_format(&self) -> bool {
        self.format == FORMAT_VERSION
    }

    /// Opens a run's folder, or its `model.safetensors`, on the CPU.
    pub fn load(run: impl AsRef<Path>) -> Result<Self> {
        Self::load_on(run, Device::Cpu)
    }

    /// [`Recommender::load`] with a device for the models that can use one.
    pub fn load_on(run: impl AsRef<Path>, device: Device) -> Result<Self> {
        Registry::builtin().load_on(run, device)
    }

    /// [`Recommender::load`] on a GPU if the model can use one and one works. What does not fit there runs on the CPU.
    pub fn load_auto(run: impl AsRef<Path>, observer: &dyn Observer) -> Result<Self> {
        Registry::builtin().load_auto(run, observer)
    }
}

/// Builds a stored model on some device.
type Place<'a> = &'a dyn Fn(&Spec, &Weights) -> Result<Placed>;

impl Registry {
    /// [`Recommender::load`] for a run of one of these models, or of a blend of them.
    pub fn load(&self, run: impl AsRef<Path>) -> Result<Recommender> {
        self.load_on(run, Device::Cpu)
    }

    /// The same, with a device for the models that can use one.
    pub fn load_on(&self, run: impl AsRef<Path>, device: Device) -> Result<Recommender> {
        self.load_placed(run.as_ref(), &|spec, weights| Placed::new(spec, weights, device, &Quiet))
    }

    /// The same, as [`Recommender::load_auto`].
    pub fn load_auto(&self, run: impl AsRef<Path>, observer: &dyn Observer) -> Result<Recommender> {
        self.load_placed(run.as_ref(), &|spec, weights| {
            let device = if spec.wants_gpu() { auto_device(|reason| observer.note(reason)) } else { Device::Cpu };
            Placed::new(&spec.clone().movable(spec.settings.clone()), weights, device, observer)
        })
    }

    pub(crate) fn load_placed(&self, run: &Path, place: Place) -> Result<Recommender> {
        let file = if run.is_file() { run.to_owned() } else { run.join(MODEL_FILE) };
        ensure!(file.exists(), "{} is not a run: it has no {MODEL_FILE}", run.display());
        let mut stored = container::read::<Header>(&file)?;
        let histories_file = file.with_file_name(HISTORIES_FILE);
        if histories_file.exists() {
            let private = container::read::<HistoriesHeader>(&histories_file)?;
            let is_its_own = private.header.model_checksum == stored.checksum;
            ensure!(is_its_own, "{} belongs to another model", histories_file.display());
            stored.tensors = stored.tensors.with_all(private.tensors);
        }
        self.assemble(stored, &file, place).with_context(|| format!("cannot load {}", file.display()))
    }

    fn assemble(&self, stored: container::Stored<Header>, file: &Path, place: Place) -> Result<Recommender> {
        let container::Stored { format, header, mut tensors, .. } = stored;
        if format == 1 {
            tensors = migration::from_format_1(&header.model, tensors)?;
        }
        let data = tensors.part(DATA);
        let weights = tensors.select(|name| !name.starts_with(&format!("{DATA}.")));
        let ids = |name: &str| anyhow::Ok(from_json::<Vec<String>>(data.get(name)?)?.into_iter().collect());
        let users = if data.has("user_ids") { ids("user_ids")? } else { Ids::default() };
        let histories = match data.has("evidence.starts") {
            true => Some(read_histories(&data)?),
            false => None,
        };
        let details = from_json(data.get("item_details")?)?;
        let items = Catalogue { ids: ids("item_ids")?, details, subject: header.subject.clone() };
        let support = Vec::<i32>::try_from(data.get("item_support")?)?.into_iter().map(|rows| rows as u32).collect();
        let spec = Spec::new(self.named(&header.model)?, self.clone(), header.settings.clone());
        let model = place(&spec, &weights)?;
        Ok(Recommender {
            spec,
            format,
            header,
            weights: SharedWeights::new(weights),
            model,
            users,
            items,
            titles: TitleIndex::default(),
            kept: Default::default(),
            support,
            histories,
            last_day: Default::default(),
            sources: vec![std::path::absolute(file)?],
        })
    }
}
