//! Room for one large temporary matrix, kept so that no training step asks the system for memory.

use super::tensor::{shape, write_product};
use tch::{Device, Kind, Tensor};

/// Each result borrows it, since the next one takes the same memory.
#[derive(Default)]
pub struct Scratch {
    room: Tensor,
    matrix: Tensor,
}

impl Scratch {
    /// A matrix whose content is left over from earlier use.
    pub fn matrix(&mut self, [rows, columns]: [usize; 2], device: Device) -> &mut Tensor {
        let count = (rows * columns) as i64;
        if !self.room.defined() || (self.room.numel() as i64) < count {
            self.room = Tensor::empty([count + count / 8], (Kind::Float, device));
        }
        self.matrix = self.room.narrow(0, 0, count).view([rows as i64, columns as i64]);
        &mut self.matrix
    }

    /// `left × right` outside autograd.
    pub fn product(&mut self, left: &Tensor, right: &Tensor) -> &mut Tensor {
        let out = self.matrix([shape(left)[0], shape(right)[1]], left.device());
        write_product(out, left, right);
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::tensor::{matrix, to_vec};

    #[test]
    #[should_panic(expected = "overwrite its operand")]
    fn a_view_of_the_last_result_cannot_be_an_operand() {
        let square = matrix(&[1.0, 2.0, 3.0, 4.0], [2, 2]);
        let mut scratch = Scratch::default();
        let transposed = scratch.product(&square, &square).tr();
        assert_eq!(to_vec(&transposed), [7.0, 15.0, 10.0, 22.0]);
        scratch.product(&transposed, &square);
    }
}
