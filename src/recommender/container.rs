//! A safetensors file with a format version and a checksum.
//!
//! The metadata has one key, because the order of several would vary and the same model should be the same bytes.

use crate::model::weights::Weights;
use anyhow::{Context, Result, bail, ensure};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::{collections::HashMap, fs::File, path::Path};
use tch::{Device, Kind, Tensor};

pub const FORMAT_VERSION: u64 = 2;
const KEY: &str = "tchrec";
const KINDS: [(Kind, Dtype); 4] =
    [(Kind::Float, Dtype::F32), (Kind::Int, Dtype::I32), (Kind::Int64, Dtype::I64), (Kind::Uint8, Dtype::U8)];

fn checksum(header: &Value, views: &mut [(String, TensorView)]) -> u32 {
    views.sort_by(|a, b| a.0.cmp(&b.0));
    views.iter().fold(crc32c::crc32c(header.to_string().as_bytes()), |sum, (name, view)| {
        let label = format!("{name} {} {:?}", view.dtype(), view.shape());
        crc32c::crc32c_append(crc32c::crc32c_append(sum, label.as_bytes()), view.data())
    })
}

fn view(tensor: &Tensor) -> Result<TensorView<'_>> {
    let (kind, dtype) =
        KINDS.into_iter().find(|(kind, _)| *kind == tensor.kind()).context("a tensor's type cannot be saved")?;
    assert!(tensor.is_contiguous() && tensor.device() == Device::Cpu);
    let bytes = match tensor.numel() * kind.elt_size_in_bytes() {
        0 => &[],
        // SAFETY: this is the tensor's own storage, which the view borrows.
        length => unsafe { std::slice::from_raw_parts(tensor.data_ptr().cast::<u8>(), length) },
    };
    Ok(TensorView::new(dtype, tensor.size().iter().map(|&length| length as usize).collect(), bytes)?)
}

/// Returns the checksum.
pub fn write(path: &Path, header: &impl Serialize, tensors: &Weights) -> Result<u32> {
    let tensors = tensors.map(|tensor| tensor.detach().to(Device::Cpu).contiguous());
    let mut views =
        tensors.iter().map(|(name, tensor)| Ok((name.to_owned(), view(tensor)?))).collect::<Result<Vec<_>>>()?;
    let header = serde_json::to_value(header)?;
    let sum = checksum(&header, &mut views);
    let metadata = json!({"format_version": FORMAT_VERSION, "checksum": sum, "header": header});
    // safetensors makes a file that only its owner may read, whatever the umask.
    let permissions = File::create_new(path)?.metadata()?.permissions();
    safetensors::serialize_to_file(views, Some(HashMap::from([(KEY.into(), metadata.to_string())])), path)?;
    std::fs::set_permissions(path, permissions)?;
    Ok(sum)
}

/// What a file held, as it was written.
pub struct Stored<Header> {
    pub format: u64,
    pub header: Header,
    pub tensors: Weights,
    pub checksum: u32,
}

pub fn read<Header: DeserializeOwned>(path: &Path) -> Result<Stored<Header>> {
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    // SAFETY: a run's files are replaced whole, and never changed in place.
    let bytes = unsafe { memmap2::Mmap::map(&file) }.with_context(|| format!("cannot read {}", path.display()))?;
    let damaged = || format!("{} is damaged, or is not a tchrec model", path.display());
    let (_, contents) = SafeTensors::read_metadata(&bytes).with_context(damaged)?;
    let metadata = contents.metadata().as_ref().and_then(|metadata| metadata.get(KEY)).with_context(damaged)?;
    let metadata: Value = serde_json::from_str(metadata).with_context(damaged)?;
    let version = metadata["format_version"].as_u64().with_context(damaged)?;
    if version > FORMAT_VERSION {
        bail!(
            "{} has format version {version}, newer than this tchrec's {FORMAT_VERSION}: upgrade tchrec",
            path.display()
        );
    }
    let mut views = SafeTensors::deserialize(&bytes).with_context(damaged)?.tensors();
    let sum = checksum(&metadata["header"], &mut views);
    ensure!(version > 0 && metadata["checksum"] == sum, "{} is damaged: its checksum does not match", path.display());
    let tensor = |(name, view): (String, TensorView)| {
        let (kind, _) = KINDS.into_iter().find(|(_, dtype)| *dtype == view.dtype()).with_context(damaged)?;
        let shape: Vec<i64> = view.shape().iter().map(|&length| length as i64).collect();
        Ok((name, Tensor::f_from_data_size(view.data(), &shape, kind)?))
    };
    let tensors = views.into_iter().map(tensor).collect::<Result<_>>()?;
    let header = Header::deserialize(&metadata["header"]).with_context(damaged)?;
    Ok(Stored { format: version, header, tensors, checksum: sum })
}
