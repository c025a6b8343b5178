//! Queries whose histories are already on a device.

use super::Query;
use crate::compute::{bags::Bags, sparse::Sparse};
use tch::{Device, Tensor};

/// The queries' histories as rows of ones.
pub fn clicks_of<'a>(queries: impl IntoIterator<Item = &'a Query<'a>>, items: usize) -> Sparse {
    Sparse::from_rows(items, queries.into_iter().map(|query| query.items.iter().map(|&item| (item, 1.0))))
}

/// Each query's user as an index, or -1.
pub fn users_of(queries: &[Query], device: Device) -> Tensor {
    Tensor::from_slice(&Vec::from_iter(queries.iter().map(|query| query.user.map_or(-1, i64::from)))).to(device)
}

/// What [`Model::score_tensor`](super::Model::score_tensor) is asked.
pub struct QueryBatch<'a> {
    /// On the host.
    pub queries: &'a [Query<'a>],
    /// Their histories as rows of ones.
    pub clicks: Bags,
    /// Their users, with -1 for none.
    pub users: Tensor,
}

impl<'a> QueryBatch<'a> {
    /// Copies the queries of a model with so many `items` to `device`.
    pub fn new(queries: &'a [Query<'a>], items: usize, device: Device) -> Self {
        Self { queries, clicks: Bags::new(&clicks_of(queries, items), device), users: users_of(queries, device) }
    }
}
