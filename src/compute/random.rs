//! Seeded generators on the host. libtorch's own is process-wide, so it is never used.

use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_distr::StandardNormal;
use tch::{Device, Tensor};

/// A seeded generator.
pub type Random = rand_pcg::Pcg64Mcg;

/// Independent streams of one seed let parallel work repeat whatever the threads do.
pub fn stream(seed: u64, number: u64) -> Random {
    Random::seed_from_u64(seed ^ number.wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

#[inline(always)]
pub fn gaussian(random: &mut Random) -> f32 {
    random.sample(StandardNormal)
}

pub fn gaussians(random: &mut Random, count: usize, deviation: f32) -> Vec<f32> {
    (0..count).map(|_| deviation * gaussian(random)).collect()
}

/// A matrix of draws from a normal distribution around 0.
pub fn gaussian_tensor(random: &mut Random, [rows, columns]: [usize; 2], deviation: f32, device: Device) -> Tensor {
    super::tensor::matrix(&gaussians(random, rows * columns, deviation), [rows, columns]).to(device)
}

pub fn permutation(random: &mut Random, count: usize) -> Vec<u32> {
    let mut order: Vec<u32> = (0..count as u32).collect();
    order.shuffle(random);
    order
}
