//! A model's learned state: named tensors, which is also how it is saved.

mod population;

use crate::compute::{shared::Shared, sparse::Sparse, table::Table, tensor};
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use tch::{Device, Tensor};

/// Starts the name of weights that are people's own clicks, without which the model cannot be built.
pub const PERSONAL: &str = "personal_";
/// Starts the name of a tensor with a row for each training user. Read it with [`Weights::users`].
const USER: &str = "user_";

/// Whether a weight describes single people, and so is saved with the histories and never shared.
pub fn is_private(name: &str) -> bool {
    name.split('.').any(|part| part.starts_with(USER) || part.starts_with(PERSONAL))
}

/// Named tensors. Cloning shares them.
#[derive(Default)]
pub struct Weights(BTreeMap<String, Tensor>);

/// Weights that many threads may read at once.
pub type SharedWeights = Shared<Weights>;

impl Clone for Weights {
    fn clone(&self) -> Self {
        self.map(Tensor::shallow_clone)
    }
}

impl<Name: Into<String>> FromIterator<(Name, Tensor)> for Weights {
    fn from_iter<Pairs: IntoIterator<Item = (Name, Tensor)>>(pairs: Pairs) -> Self {
        Self(pairs.into_iter().map(|(name, tensor)| (name.into(), tensor)).collect())
    }
}

/// For weights that the caller has just made or checked.
impl std::ops::Index<&str> for Weights {
    type Output = Tensor;

    fn index(&self, name: &str) -> &Tensor {
        &self.0[name]
    }
}

impl Weights {
    /// Adds a tensor. A name that starts with `user_` marks a row for each user, which is never shared.
    pub fn with(mut self, name: &str, tensor: Tensor) -> Self {
        self.0.insert(name.into(), tensor);
        self
    }

    /// Adds a 1 × 1 matrix.
    pub fn with_number(self, name: &str, number: f64) -> Self {
        self.with(name, tensor::matrix(&[number as f32], [1, 1]))
    }

    /// Adds a day, by its bits: 32 would round it to minutes.
    pub fn with_day(self, name: &str, day: f64) -> Self {
        self.with(name, Tensor::from_slice(&[day.to_bits() as i64]))
    }

    /// Adds a sparse matrix.
    pub fn with_sparse(self, name: &str, matrix: &Sparse) -> Self {
        let (_, indices, values) = matrix.parts();
        self.with(&format!("{name}.starts"), tensor::starts(matrix))
            .with(&format!("{name}.indices"), tensor::integers(indices))
            .with(&format!("{name}.values"), Tensor::from_slice(values))
            .with(&format!("{name}.columns"), Tensor::from_slice(&[matrix.columns() as i64]))
    }

    /// Adds another model's weights under a prefix.
    pub(crate) fn with_part(mut self, prefix: &str, part: &Weights) -> Self {
        self.0.extend(part.iter().map(|(name, tensor)| (format!("{prefix}.{name}"), tensor.shallow_clone())));
        self
    }

    pub(crate) fn with_all(mut self, other: Weights) -> Self {
        self.0.extend(other.0);
        self
    }

    pub(crate) fn part(&self, prefix: &str) -> Self {
        self.iter()
            .filter_map(|(name, tensor)| Some((name.strip_prefix(prefix)?.strip_prefix('.')?, tensor.shallow_clone())))
            .collect()
    }

    pub(crate) fn select(&self, keep: impl Fn(&str) -> bool) -> Self {
        self.iter().filter(|(name, _)| keep(name)).map(|(name, tensor)| (name, tensor.shallow_clone())).collect()
    }

    /// Every tensor with its name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.0.iter().map(|(name, tensor)| (name.as_str(), tensor))
    }

    /// Whether there is a tensor of this name.
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// A tensor, or an error that names it.
    pub fn get(&self, name: &str) -> Result<&Tensor> {
        self.0.get(name).with_context(|| match name.contains(PERSONAL) {
            true => "this model is made of people's histories, and histories.safetensors is missing".into(),
            false => format!("the weights lack `{name}`"),
        })
    }

    /// A copy of a matrix.
    pub fn table(&self, name: &str) -> Result<Table> {
        self.get(name).map(Table::from_tensor)
    }

    /// A copy of a tensor's numbers.
    pub fn values(&self, name: &str) -> Result<Vec<f32>> {
        self.get(name).map(tensor::to_vec)
    }

    /// A tensor's first number.
    pub fn number(&self, name: &str) -> Result<f32> {
        self.values(name)?.first().copied().with_context(|| format!("`{name}` is empty"))
    }

    /// What [`Weights::with_day`] added.
    pub fn day(&self, name: &str) -> Result<f64> {
        Ok(f64::from_bits(self.get(name)?.f_int64_value(&[0])? as u64))
    }

    /// What [`Weights::with_sparse`] added.
    pub fn sparse(&self, name: &str) -> Result<Sparse> {
        let part = |part: &str| self.get(&format!("{name}.{part}"));
        let starts = Vec::<i64>::try_from(part("starts")?)?.into_iter().map(|start| start as usize).collect();
        let indices = tensor::to_huge_vec::<i32>(part("indices")?)?.into_iter().map(i32::cast_unsigned).collect();
        Sparse::from_parts(
            starts,
            indices,
            tensor::to_huge_vec(part("values")?)?,
            part("columns")?.f_int64_value(&[0])? as usize,
        )
    }

    /// The same names with changed tensors.
    pub fn map(&self, change: impl Fn(&Tensor) -> Tensor) -> Self {
        self.iter().map(|(name, tensor)| (name, change(tensor))).collect()
    }

    /// The same numbers on `device`, outside autograd.
    pub fn to(&self, device: Device) -> Self {
        self.map(|tensor| tensor.detach().to(device))
    }

    /// A copy that further training leaves alone.
    pub fn snapshot(&self) -> Self {
        self.map(|tensor| tensor.detach().copy())
    }

    /// Leaves for autograd on `device`.
    pub fn trainable(&self, device: Device) -> Self {
        self.map(|tensor| tensor.detach().to(device).contiguous().set_requires_grad(true))
    }

    /// Whether both are the very same tensors, under the same names.
    pub(crate) fn shares_all_with(&self, other: &Self) -> bool {
        let places =
            |weights: &Self| Vec::from_iter(weights.iter().map(|(name, tensor)| (name.to_owned(), tensor.data_ptr())));
        places(self) == places(other)
    }

    pub(crate) fn are_finite(&self) -> bool {
        self.iter().all(|(_, tensor)| {
            !tensor.is_floating_point() || tensor::scalar(&tensor::total(&tensor.detach())).is_finite()
        })
    }
}
