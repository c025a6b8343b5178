//! A CPU tensor's own memory. Tensors share it freely, so borrowing one proves nothing about the others.

use super::tensor::shape;
use faer::MatRef;
use std::ops::Range;
use tch::{Device, Kind, Tensor};

fn start(tensor: &Tensor) -> *mut f32 {
    assert!(tensor.device() == Device::Cpu && tensor.kind() == Kind::Float, "expected floats on the CPU");
    if tensor.numel() == 0 { std::ptr::dangling_mut() } else { tensor.data_ptr().cast() }
}

/// From a tensor's first number to just past its last. libtorch has no negative strides.
fn extent(tensor: &Tensor) -> Range<*mut f32> {
    let last: i64 = tensor.size().iter().zip(tensor.stride()).map(|(length, stride)| (length - 1) * stride).sum();
    let first = start(tensor);
    first..first.wrapping_add(last as usize + 1)
}

/// Whether writing to one surely leaves the other alone.
pub fn are_apart(first: &Tensor, second: &Tensor) -> bool {
    if first.numel() == 0 || second.numel() == 0 {
        return true;
    }
    let [first, second] = [first, second].map(extent);
    first.end <= second.start || second.end <= first.start
}

/// # Safety
/// Nothing may write to this memory, or resize it, while the slice is in use.
pub unsafe fn floats(tensor: &Tensor) -> &[f32] {
    assert!(tensor.is_contiguous());
    // SAFETY: the checks make this the tensor's own storage, which the borrow keeps alive.
    unsafe { std::slice::from_raw_parts(start(tensor), tensor.numel()) }
}

/// # Safety
/// Nothing else may read or write this memory while the slice is in use.
pub unsafe fn floats_mut(tensor: &mut Tensor) -> &mut [f32] {
    assert!(tensor.is_contiguous());
    // SAFETY: as in `floats`.
    unsafe { std::slice::from_raw_parts_mut(start(tensor), tensor.numel()) }
}

/// # Safety
/// As for [`floats`].
pub unsafe fn view(matrix: &Tensor) -> MatRef<'_, f32> {
    let [rows, columns] = shape(matrix);
    let strides = matrix.stride();
    // SAFETY: the shape and strides are the tensor's own.
    unsafe { MatRef::from_raw_parts(start(matrix), rows, columns, strides[0] as isize, strides[1] as isize) }
}
