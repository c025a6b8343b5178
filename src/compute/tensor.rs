//! Bridges between libtorch tensors and Rust slices.

use super::{product::multiply, sparse::Sparse};
use faer::{MatMut, MatRef};
use tch::{Device, Kind, Tensor};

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

fn start(tensor: &Tensor) -> *mut f32 {
    assert!(tensor.device() == Device::Cpu && tensor.kind() == Kind::Float, "expected floats on the CPU");
    if tensor.numel() == 0 { std::ptr::dangling_mut() } else { tensor.data_ptr().cast() }
}

/// The memory of a contiguous CPU tensor.
pub fn floats(tensor: &Tensor) -> &[f32] {
    assert!(tensor.is_contiguous());
    // SAFETY: the checks above make this the tensor's own storage, which the borrow keeps alive.
    unsafe { std::slice::from_raw_parts(start(tensor), tensor.numel()) }
}

/// The caller must not touch another view of the same storage while it holds the slice.
pub fn floats_mut(tensor: &mut Tensor) -> &mut [f32] {
    assert!(tensor.is_contiguous());
    // SAFETY: as in `floats`.
    unsafe { std::slice::from_raw_parts_mut(start(tensor), tensor.numel()) }
}

fn view(tensor: &Tensor) -> MatRef<'_, f32> {
    let [rows, columns] = shape(tensor);
    let strides = tensor.stride();
    // SAFETY: the shape and strides are the tensor's own.
    unsafe { MatRef::from_raw_parts(start(tensor), rows, columns, strides[0] as isize, strides[1] as isize) }
}

/// `left × right` outside autograd, in a buffer that the caller keeps between steps.
/// On the CPU it uses faer, because libtorch's BLAS takes a slow path on AMD processors.
pub fn product(buffer: &mut Tensor, left: &Tensor, right: &Tensor) -> Tensor {
    let [rows, _] = shape(left);
    let [_, columns] = shape(right);
    let mut out = reserve(buffer, [rows, columns], left.device());
    if left.device().is_cuda() {
        return left.detach().mm_out(&out, &right.detach());
    }
    if rows * columns * shape(left)[1] > 1 << 25 {
        super::threads::rest_libtorch();
    }
    multiply(MatMut::from_row_major_slice_mut(floats_mut(&mut out), rows, columns), view(left), view(right));
    out
}

/// A matrix at the front of `buffer`, which grows when it must.
pub fn reserve(buffer: &mut Tensor, [rows, columns]: [usize; 2], device: Device) -> Tensor {
    let count = (rows * columns) as i64;
    if !buffer.defined() || (buffer.numel() as i64) < count {
        *buffer = Tensor::empty([count + count / 8], (Kind::Float, device));
    }
    buffer.narrow(0, 0, count).view([rows as i64, columns as i64])
}

/// A sparse matrix on a device.
pub struct Bags {
    starts: Tensor,
    pub indices: Tensor,
    pub values: Tensor,
}

impl Bags {
    pub fn new(sparse: &Sparse, device: Device) -> Self {
        let (_, columns, values) = sparse.parts();
        Self {
            starts: starts(sparse).to(device),
            indices: indices(columns, device),
            values: Tensor::from_slice(values).to(device),
        }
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
}
