//! Sparse rows on any device, held as plain tensors. No method makes the host wait for the device.

use super::{sparse::Sparse, tensor};
use std::{ops::Range, sync::Arc};
use tch::{Device, Kind, Tensor};

/// A sparse matrix on a device. Cloning shares its numbers.
pub struct Bags {
    /// The column of each entry, row after row.
    pub indices: Tensor,
    /// The value of each entry.
    pub values: Tensor,
    /// Where each row starts, and the total last.
    starts: Tensor,
    /// The same on the host, which can then cut out rows by itself.
    host_starts: Arc<[usize]>,
    columns: usize,
}

impl Clone for Bags {
    fn clone(&self) -> Self {
        self.with_values(self.values.shallow_clone())
    }
}

impl Bags {
    /// Copies a matrix to `device`.
    pub fn new(sparse: &Sparse, device: Device) -> Self {
        let (starts, columns, values) = sparse.parts();
        Self {
            indices: tensor::indices(columns, device),
            values: Tensor::from_slice(values).to(device),
            starts: tensor::starts(sparse).to(device),
            host_starts: starts.into(),
            columns: sparse.columns(),
        }
    }

    /// Its height and width.
    pub fn shape(&self) -> [usize; 2] {
        [self.host_starts.len() - 1, self.columns]
    }

    /// Where it lies.
    pub fn device(&self) -> Device {
        self.values.device()
    }

    /// The same cells with other values.
    pub fn with_values(&self, values: Tensor) -> Self {
        Self {
            indices: self.indices.shallow_clone(),
            values,
            starts: self.starts.shallow_clone(),
            host_starts: self.host_starts.clone(),
            columns: self.columns,
        }
    }

    /// Some consecutive rows.
    pub fn rows(&self, rows: Range<usize>) -> Self {
        let starts = &self.host_starts[rows.start..=rows.end];
        let first = starts[0];
        let entries = |all: &Tensor| all.slice(0, first as i64, starts[rows.len()] as i64, 1);
        Self {
            indices: entries(&self.indices),
            values: entries(&self.values),
            starts: self.starts.narrow(0, rows.start as i64, starts.len() as i64) - first as i64,
            host_starts: starts.iter().map(|start| start - first).collect(),
            columns: self.columns,
        }
    }

    /// Where each row's entries start.
    pub fn starts(&self) -> Tensor {
        self.starts.slice(0, 0, -1, 1)
    }

    /// How many entries each row has, as floats.
    pub fn lengths(&self) -> Tensor {
        (self.starts.slice(0, 1, None, 1) - self.starts()).to_kind(Kind::Float)
    }

    /// The row of each entry.
    pub fn row_indices(&self) -> Tensor {
        let entries = Tensor::arange(self.indices.size()[0], (Kind::Int64, self.device()));
        entries.bucketize(&self.starts.slice(0, 1, None, 1), false, true)
    }

    /// Each entry's position in the flattened dense matrix.
    pub fn cells(&self) -> Tensor {
        self.row_indices() * self.columns as i64 + &self.indices
    }

    /// With zeros where there is no entry. No cell may have two.
    pub fn dense(&self) -> Tensor {
        let dense = tensor::zeros(self.shape(), self.device());
        drop(dense.view(-1).index_copy_(0, &self.cells(), &self.values));
        dense
    }

    /// `self × dense`, outside autograd.
    pub fn times(&self, dense: &Tensor) -> Tensor {
        const SUM: i64 = 0;
        let dense = dense.detach().contiguous();
        Tensor::internal_embedding_bag_forward_only(
            &dense,
            &self.indices,
            &self.starts,
            false,
            SUM,
            false,
            Some(&self.values),
            true,
            -1,
        )
        .0
    }

    /// For each entry, `left[its row] · right[its column]`.
    pub fn products(&self, left: &Tensor, right: &Tensor) -> Tensor {
        tensor::paired_dots(left, &self.row_indices(), right, &self.indices)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::tensor::{matrix, to_vec};

    #[test]
    fn rows_with_and_without_entries_keep_their_places() {
        let rows = [vec![], vec![(2, 1.0), (0, 2.0)], vec![], vec![], vec![(1, 3.0)], vec![]];
        let all = Bags::new(&Sparse::from_rows(3, rows), Device::Cpu);
        assert_eq!(to_vec(&all.lengths()), [0.0, 2.0, 0.0, 0.0, 1.0, 0.0]);
        assert_eq!(to_vec(&all.rows(0..2).dense()), [0.0, 0.0, 0.0, 2.0, 0.0, 1.0]);
        assert_eq!(to_vec(&all.rows(1..6).rows(2..4).dense()), [0.0, 0.0, 0.0, 0.0, 3.0, 0.0]);
        assert_eq!(to_vec(&all.rows(2..4).dense()), [0.0; 6]);
        let right = matrix(&[1.0, 10.0, 100.0], [3, 1]);
        assert_eq!(to_vec(&all.rows(1..5).times(&right)), [102.0, 0.0, 0.0, 30.0]);
        let left = matrix(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], [6, 1]);
        assert_eq!(to_vec(&all.products(&left, &right)), [200.0, 2.0, 50.0]);
        assert_eq!(all.rows(2..4).products(&left, &right).numel(), 0);
    }
}
