//! A dense matrix on the CPU whose rows are whole vector registers.

use super::{
    product::multiply,
    random::{Random, gaussian},
    raw,
    simd::{Lane, WIDTH, add_rows, dot, vectorised},
    sparse::Sparse,
    tensor,
};
use faer::{MatMut, MatRef};
use rayon::prelude::*;
use tch::{Device, Tensor};

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
struct Aligned(Lane);

/// Rows are padded with zeros to a multiple of the vector width.
#[derive(Clone)]
pub struct Table {
    lanes: Vec<Aligned>,
    columns: usize,
    width: usize,
}

impl Table {
    /// A table of zeros.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let width = columns.div_ceil(WIDTH).max(1);
        let mut lanes = super::memory::in_huge_pages(Vec::with_capacity(rows * width));
        lanes.resize(rows * width, Aligned([0.0; WIDTH]));
        Self { lanes, columns, width }
    }

    pub(crate) fn gaussian(random: &mut Random, rows: usize, columns: usize, deviation: f32) -> Self {
        let mut table = Self::zeros(rows, columns);
        for row in 0..rows {
            table.values_mut(row).fill_with(|| deviation * gaussian(random));
        }
        table
    }

    /// Copies a matrix from any device.
    pub fn from_tensor(matrix: &Tensor) -> Self {
        let matrix = matrix.detach().to(Device::Cpu).contiguous();
        let [rows, columns] = tensor::shape(&matrix);
        let mut table = Self::zeros(rows, columns);
        // SAFETY: only the new table is written while this is read.
        let floats = unsafe { raw::floats(&matrix) };
        for (row, values) in floats.chunks(columns.max(1)).enumerate() {
            table.values_mut(row).copy_from_slice(values);
        }
        table
    }

    /// A copy as a matrix on the CPU.
    pub fn to_tensor(&self) -> Tensor {
        let padded = tensor::matrix(self.lanes().as_flattened(), [self.rows(), self.width * WIDTH]);
        padded.narrow(1, 0, self.columns as i64)
    }

    pub(crate) fn first_rows(&self, count: usize) -> Self {
        Self { lanes: self.lanes[..count * self.width].to_vec(), ..*self }
    }

    /// Its height.
    pub fn rows(&self) -> usize {
        self.lanes.len() / self.width
    }

    /// Its width.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Lanes in a row.
    #[inline(always)]
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub(crate) fn lanes(&self) -> &[Lane] {
        bytemuck::cast_slice(&self.lanes)
    }

    #[inline(always)]
    pub(crate) fn lanes_mut(&mut self) -> &mut [Lane] {
        bytemuck::cast_slice_mut(&mut self.lanes)
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &[Lane] {
        &self.lanes()[row * self.width..][..self.width]
    }

    #[inline(always)]
    pub(crate) fn row_mut(&mut self, row: usize) -> &mut [Lane] {
        let width = self.width;
        &mut self.lanes_mut()[row * width..][..width]
    }

    /// A row without its padding.
    #[inline(always)]
    pub fn values(&self, row: usize) -> &[f32] {
        &self.row(row).as_flattened()[..self.columns]
    }

    /// A row's Euclidean length.
    pub(crate) fn length(&self, row: usize) -> f32 {
        vectorised!(simd => dot(simd, self.row(row), self.row(row))).sqrt()
    }

    /// A row to write to.
    #[inline(always)]
    pub fn values_mut(&mut self, row: usize) -> &mut [f32] {
        let columns = self.columns;
        &mut self.row_mut(row).as_flattened_mut()[..columns]
    }

    pub(crate) fn par_rows_mut(&mut self) -> rayon::slice::ChunksMut<'_, Lane> {
        let width = self.width;
        self.lanes_mut().par_chunks_mut(width)
    }

    pub(crate) fn view(&self) -> MatRef<'_, f32> {
        MatRef::from_row_major_slice(self.lanes().as_flattened(), self.rows(), self.width * WIDTH)
            .subcols(0, self.columns)
    }

    pub(crate) fn view_mut(&mut self) -> MatMut<'_, f32> {
        let rows = self.rows();
        let stride = self.width * WIDTH;
        let columns = self.columns;
        MatMut::from_row_major_slice_mut(self.lanes_mut().as_flattened_mut(), rows, stride).subcols_mut(0, columns)
    }

    /// `selfᵀ self`
    pub(crate) fn gram(&self) -> Table {
        let mut gram = Self::zeros(self.columns, self.columns);
        multiply(gram.view_mut(), self.view().transpose(), self.view());
        gram
    }

    /// The cosine of every row with one of them. It is 0 for a row of zeros.
    pub fn cosines(&self, with: usize) -> Vec<f32> {
        let dot = |a: usize, b: usize| self.values(a).iter().zip(self.values(b)).map(|(a, b)| a * b).sum::<f32>();
        let length = dot(with, with).sqrt();
        (0..self.rows()).map(|row| dot(row, with) / (length * dot(row, row).sqrt()).max(f32::MIN_POSITIVE)).collect()
    }

    /// `sparse × self`
    pub(crate) fn weighted_sums(&self, sparse: &Sparse) -> Table {
        let mut sums = Self::zeros(sparse.rows(), self.columns);
        sums.par_rows_mut().enumerate().with_min_len(16).for_each(|(row, sum)| {
            vectorised!(simd => add_rows(simd, sum, self.lanes(), sparse.indices(row), sparse.values(row)));
        });
        sums
    }

    /// `products[r][c] = vectors[r] · self[c]`, for as many of our rows as `products` has room for.
    pub(crate) fn products_with(&self, vectors: &Table, products: &mut [f32]) {
        let count = products.len() / vectors.rows().max(1);
        let out = MatMut::from_row_major_slice_mut(products, vectors.rows(), count);
        multiply(out, vectors.view(), self.view().subrows(0, count).transpose());
    }
}
