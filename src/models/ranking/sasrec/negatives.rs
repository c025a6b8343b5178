//! The items that stand for the catalogue in one step's softmax.

use crate::{compute::draws::Draws, data::rows::counts, models::parts::prelude::*};

/// Draws items without replacement, the more clicked more often (Ohlsson's sequential Poisson sampling).
pub struct Negatives {
    /// Each item's chance of being drawn.
    chances: Tensor,
    count: usize,
}

/// Column 0 of a sample is the padding, which stands for every item that was not drawn.
pub struct Sample {
    pub items: Tensor,
    /// What makes the sum of the exponentials an estimate of the whole catalogue's.
    pub corrections: Tensor,
    /// The column of each item of the catalogue, and of the padding.
    pub columns: Tensor,
}

impl Negatives {
    pub fn new(data: &Training, count: usize, device: Device) -> Self {
        let count = count.min(data.items);
        let sizes =
            Vec::from_iter(counts(data.rows.items(), data.items).iter().map(|&rows| (rows as f32 + 1.0).sqrt()));
        Self { chances: Tensor::from_slice(&chances(&sizes, count)).to(device), count }
    }

    pub fn draw(&self, draws: &mut Draws) -> Sample {
        let items = self.chances.numel();
        let options = (Kind::Int64, self.chances.device());
        let keys = draws.uniform([1, items]).view(-1) / &self.chances;
        let (_, drawn) = keys.topk(self.count as i64, 0, false, true);
        let numbers = Tensor::arange_start(1, self.count as i64 + 1, options);
        Sample {
            items: drawn.constant_pad_nd([1, 0]).index_fill(0, &Tensor::zeros(1, options), items as i64),
            corrections: -self.chances.take(&drawn).log().constant_pad_nd([1, 0]),
            columns: Tensor::zeros(items as i64 + 1, options).index_copy(0, &drawn, &numbers),
        }
    }
}

/// In proportion to `sizes` as far as 1, and summing to `count`.
pub(super) fn chances(sizes: &[f32], count: usize) -> Vec<f32> {
    let mut descending = sizes.to_vec();
    descending.sort_by(|a, b| b.total_cmp(a));
    let mut rest: f64 = sizes.iter().map(|&size| f64::from(size)).sum();
    let mut scale = 0.0;
    for (certain, &size) in descending.iter().enumerate().take(count) {
        scale = (count - certain) as f64 / rest;
        if scale * f64::from(size) < 1.0 {
            break;
        }
        rest -= f64::from(size);
    }
    sizes.iter().map(|&size| (scale as f32 * size).min(1.0)).collect()
}
