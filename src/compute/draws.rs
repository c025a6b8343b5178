//! Random numbers drawn on any device. libtorch's generator is process-wide, and differs between devices.
//!
//! The nth number is a hash of the seed and n, in the manner of SplitMix64 (Steele et al. 2014).

use super::random::Random;
use rand::RngExt;
use tch::{Device, Kind, Tensor};

/// A GPU hashes this many numbers ahead, since each launch costs the same however little it does.
const AHEAD: i64 = 1 << 20;

/// A seeded generator that gives the same numbers on every device.
pub struct Draws {
    uniform: Stream,
    gaussian: Stream,
}

struct Stream {
    /// Of the first number that has not been handed out.
    position: i64,
    /// The numbers from there on that are already hashed.
    ready: Tensor,
    /// Turns uniform numbers into this stream's.
    shape: fn(Tensor) -> Tensor,
}

impl Stream {
    fn new(random: &mut Random, device: Device, shape: fn(Tensor) -> Tensor) -> Self {
        Self { position: random.random_range(0..1 << 52), ready: Tensor::empty([0], (Kind::Float, device)), shape }
    }

    fn take(&mut self, count: usize) -> Tensor {
        let count = count as i64;
        let device = self.ready.device();
        if self.ready.size()[0] < count {
            let hashed = if device.is_cuda() { count.max(AHEAD) } else { count };
            let positions = Tensor::arange(hashed, (Kind::Int64, device)) + self.position;
            self.ready = (self.shape)(uniform(positions));
        }
        self.position += count;
        let taken = self.ready.narrow(0, 0, count);
        self.ready = self.ready.slice(0, count, None, 1);
        taken
    }
}

/// Doubles strictly between 0 and 1.
fn uniform(mut bits: Tensor) -> Tensor {
    bits *= 0x9e37_79b9_7f4a_7c15_u64 as i64;
    for (shift, factor) in [(30, 0xbf58_476d_1ce4_e5b9_u64), (27, 0x94d0_49bb_1331_11eb)] {
        bits = bits.bitwise_right_shift_tensor_scalar(shift).bitwise_xor_tensor_(&bits);
        bits *= factor as i64;
    }
    let step = 0.5_f64.powi(52);
    bits.bitwise_right_shift_tensor_scalar(12).to_kind(Kind::Double) * step + 0.5 * (1.0 + step)
}

impl Draws {
    pub fn new(random: &mut Random, device: Device) -> Self {
        let gaussian = |uniform: Tensor| uniform.special_ndtri().to_kind(Kind::Float);
        Self {
            uniform: Stream::new(random, device, |uniform| uniform),
            gaussian: Stream::new(random, device, gaussian),
        }
    }

    /// A matrix of doubles between 0 and 1.
    pub fn uniform(&mut self, [rows, columns]: [usize; 2]) -> Tensor {
        self.uniform.take(rows * columns).view([rows as i64, columns as i64])
    }

    /// A matrix of draws from the standard normal distribution.
    pub fn gaussian(&mut self, [rows, columns]: [usize; 2]) -> Tensor {
        self.gaussian.take(rows * columns).view([rows as i64, columns as i64])
    }

    /// The numbers below `count` in a random order.
    pub fn permutation(&mut self, count: usize) -> Tensor {
        self.uniform.take(count).argsort_stable(true, 0, false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::{random::stream, tensor::scalar};

    fn draws(seed: u64) -> Draws {
        Draws::new(&mut stream(seed, 0), Device::Cpu)
    }

    #[test]
    fn a_seed_gives_the_same_numbers_however_they_are_asked_for() {
        let mut in_parts = draws(1);
        let parts = Tensor::cat(&[in_parts.gaussian([2, 5]), in_parts.gaussian([3, 5])], 0);
        assert!(parts.equal(&draws(1).gaussian([5, 5])));
        assert!(!parts.equal(&draws(2).gaussian([5, 5])));
        let order = Vec::<i64>::try_from(draws(1).permutation(50)).unwrap();
        assert!(!order.is_sorted() && (0..50).all(|number| order.contains(&number)));
    }

    #[test]
    fn draws_have_their_distributions_and_neighbours_are_independent() {
        let mean = |values: Tensor| scalar(&values.mean(Kind::Double));
        let mut draws = draws(3);
        let pairs = draws.uniform([100_000, 2]);
        let tenths = (&pairs * 10.0).to_kind(Kind::Int64);
        let cells = (tenths.select(1, 0) * 10 + tenths.select(1, 1)).bincount(None::<Tensor>, 0);
        // Chi-squared with 99 degrees of freedom lies here 999 times in 1,000.
        assert!((59.0..152.0).contains(&(100.0 * mean((cells - 1000).square() / 1000.0))));
        let normal = draws.gaussian([1000, 200]);
        for (power, moment, margin) in [(1, 0.0, 0.01), (2, 1.0, 0.015), (4, 3.0, 0.1)] {
            assert!((mean(normal.pow_tensor_scalar(power)) - moment).abs() < margin, "moment {power}");
        }
    }
}
