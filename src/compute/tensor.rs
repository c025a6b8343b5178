//! Bridges between libtorch tensors and Rust slices.

use super::{memory, product::multiply, raw, sparse::Sparse};
use faer::MatMut;
use tch::{Device, Kind, Tensor, kind::Element};

pub fn shape(matrix: &Tensor) -> [usize; 2] {
    let (rows, columns) = matrix.size2().expect("the tensor is a matrix");
    [rows as usize, columns as usize]
}

pub fn matrix(values: &[f32], [rows, columns]: [usize; 2]) -> Tensor {
    Tensor::from_slice(values).view([rows as i64, columns as i64])
}

/// A matrix of zeros.
pub fn zeros([rows, columns]: [usize; 2], device: Device) -> Tensor {
    Tensor::zeros([rows as i64, columns as i64], (Kind::Float, device))
}

/// A matrix of one column.
pub fn column(values: &[f32], device: Device) -> Tensor {
    matrix(values, [values.len(), 1]).to(device)
}

/// A vector for `index_select`.
pub fn indices(values: &[u32], device: Device) -> Tensor {
    integers(values).to(device).to_kind(Kind::Int64)
}

pub fn integers(values: &[u32]) -> Tensor {
    Tensor::from_slice(bytemuck::cast_slice::<u32, i32>(values))
}

/// Where each row of a sparse matrix starts.
pub fn starts(sparse: &Sparse) -> Tensor {
    Tensor::from_slice(&Vec::from_iter(sparse.parts().0.iter().map(|&start| start as i64)))
}

pub fn total(tensor: &Tensor) -> Tensor {
    tensor.sum(Kind::Float)
}

/// Sums each row, giving a column.
pub fn row_totals(matrix: &Tensor) -> Tensor {
    matrix.sum_dim_intlist(-1, true, Kind::Float)
}

/// For each pair of indices, `left[one] · right[other]`. Few enough rows are gathered at a time to stay in cache.
pub fn paired_dots(left: &Tensor, ones: &Tensor, right: &Tensor, others: &Tensor) -> Tensor {
    let floats = if left.device().is_cuda() { memory::piece(left.device(), 1 << 25) } else { 1 << 18 };
    let chunk = (floats as i64 / left.size()[1].max(1)).max(1);
    let pairs = ones.split(chunk, 0).into_iter().zip(others.split(chunk, 0));
    let dots = |(ones, others)| row_totals(&(left.index_select(0, &ones) * right.index_select(0, &others)));
    Tensor::cat(&Vec::from_iter(pairs.map(dots)), 0).view(-1)
}

pub fn scalar(tensor: &Tensor) -> f64 {
    tensor.reshape([]).double_value(&[])
}

/// Copies a float tensor on any device.
pub fn copy_into(tensor: &Tensor, out: &mut [f32]) {
    tensor.detach().copy_data(out, out.len());
}

pub fn to_vec(tensor: &Tensor) -> Vec<f32> {
    let mut values = vec![0.0; tensor.numel()];
    copy_into(tensor, &mut values);
    values
}

/// A copy of a tensor that may be large and will be read at random.
pub(crate) fn to_huge_vec<T: Element + Copy>(tensor: &Tensor) -> anyhow::Result<Vec<T>> {
    let count = tensor.numel();
    let mut values = super::memory::in_huge_pages(vec![T::ZERO; count]);
    tensor.f_to_kind(T::KIND)?.f_copy_data(&mut values, count)?;
    Ok(values)
}

/// `left × right` outside autograd. A [`Scratch`](super::scratch::Scratch) keeps the result's memory between steps.
pub fn product(left: &Tensor, right: &Tensor) -> Tensor {
    let mut out = Tensor::empty([left.size()[0], right.size()[1]], (Kind::Float, left.device()));
    write_product(&mut out, left, right);
    out
}

/// Writes the rows of `left × right` to the host's memory.
pub fn product_into(left: &Tensor, right: &Tensor, out: &mut [f32]) {
    if left.device().is_cuda() {
        return copy_into(&product(left, right), out);
    }
    let [rows, depth] = shape(left);
    let [_, columns] = shape(right);
    if rows * depth * columns > 1 << 25 {
        super::threads::rest_libtorch();
    }
    // SAFETY: the views end with this call, which writes to `out` alone.
    let [left, right] = [left, right].map(|operand| unsafe { raw::view(operand) });
    // libtorch's BLAS takes a slow path on AMD processors, so this is faer's.
    multiply(MatMut::from_row_major_slice_mut(out, rows, columns), left, right);
}

pub(super) fn write_product(out: &mut Tensor, left: &Tensor, right: &Tensor) {
    if left.device().is_cuda() {
        return drop(left.detach().mm_out(out, &right.detach()));
    }
    assert!(raw::are_apart(out, left) && raw::are_apart(out, right), "a product would overwrite its operand");
    // SAFETY: only the operands are read meanwhile, and they lie elsewhere.
    product_into(left, right, unsafe { raw::floats_mut(out) });
}
