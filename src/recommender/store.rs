//! Which tensors go in a run's two model files.

use super::{Header, Histories, Recommender, container};
use crate::{
    Catalogue, Device, ModelKind,
    weights::{PERSONAL, Weights},
};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::path::Path;
use tch::Tensor;

const MODEL_FILE: &str = "model.safetensors";
const HISTORIES_FILE: &str = "histories.safetensors";
/// Sets what we add apart from the model's own weights.
const DATA: &str = "data";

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

impl Recommender {
    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        let data = Weights::default()
            .with("user_ids", to_json(&self.users.names().collect::<Vec<_>>())?)
            .with("item_ids", to_json(&self.items.ids.names().collect::<Vec<_>>())?)
            .with("item_details", to_json(&self.items.details)?)
            .with("item_support", crate::compute::tensor::integers(&self.support));
        let shared = self.weights.select(|name| !name.contains(PERSONAL)).with_part(DATA, &data);
        let model_checksum = container::write(&folder.join(MODEL_FILE), &self.header, &shared)?;
        if let Some(Histories { evidence, also_seen }) = &self.histories {
            let data = Weights::default().with_sparse("evidence", evidence).with_sparse("also_seen", also_seen);
            let personal = self.weights.select(|name| name.contains(PERSONAL)).with_part(DATA, &data);
            container::write(&folder.join(HISTORIES_FILE), &HistoriesHeader { model_checksum }, &personal)?;
        }
        Ok(())
    }

    /// Opens a run's folder, or its `model.safetensors`, on the CPU.
    pub fn load(run: impl AsRef<Path>) -> Result<Self> {
        Self::load_on(run, Device::Cpu)
    }

    /// [`Recommender::load`] with a device for the models that can use one.
    pub fn load_on(run: impl AsRef<Path>, device: Device) -> Result<Self> {
        let run = run.as_ref();
        let file = if run.is_file() { run.to_owned() } else { run.join(MODEL_FILE) };
        ensure!(file.exists(), "{} is not a run: it has no {MODEL_FILE}", run.display());
        let (header, mut tensors, checksum): (Header, _, _) = container::read(&file)?;
        let (histories_file, mut histories) = (file.with_file_name(HISTORIES_FILE), None);
        if histories_file.exists() {
            let (HistoriesHeader { model_checksum }, personal, _) = container::read(&histories_file)?;
            ensure!(model_checksum == checksum, "{} belongs to another model", histories_file.display());
            let data = personal.part(DATA);
            histories = Some(Histories { evidence: data.sparse("evidence")?, also_seen: data.sparse("also_seen")? });
            tensors =
                tensors.iter().chain(personal.iter()).map(|(name, tensor)| (name, tensor.shallow_clone())).collect();
        }
        Self::assemble(header, &tensors, histories, device).with_context(|| format!("cannot load {}", file.display()))
    }

    fn assemble(header: Header, tensors: &Weights, histories: Option<Histories>, device: Device) -> Result<Self> {
        let (data, weights) = (tensors.part(DATA), tensors.select(|name| !name.starts_with(&format!("{DATA}."))));
        let ids = |name: &str| anyhow::Ok(from_json::<Vec<String>>(data.get(name)?)?.into_iter().collect());
        let items = Catalogue { ids: ids("item_ids")?, details: from_json(data.get("item_details")?)? };
        let support = Vec::<i32>::try_from(data.get("item_support")?)?.into_iter().map(|rows| rows as u32).collect();
        let model = ModelKind::named(&header.model)?.build(&header.settings, &weights, device)?;
        Ok(Self { header, weights, model, users: ids("user_ids")?, items, support, histories })
    }
}
