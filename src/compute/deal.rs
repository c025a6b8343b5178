//! Dealing sparse rows into shuffled dense batches, without the host learning the order.

use super::{bags::Bags, draws::Draws, memory};
use tch::{Device, Tensor};

/// Several batches are made dense at once, up to this many cells, which shares the launches among them.
const BLOCK_CELLS: usize = 1 << 24;

/// The rows that are dense at once when batches have `size` rows.
pub fn block_rows([rows, columns]: [usize; 2], size: usize, device: Device) -> usize {
    (size * (memory::piece(device, BLOCK_CELLS) / (size * columns)).max(1)).min(rows)
}

/// Every row once, `size` at a time. Each of `values` has one for each entry, and gives a batch one dense matrix.
pub fn deal<const COUNT: usize>(
    matrix: &Bags,
    values: [Tensor; COUNT],
    size: usize,
    draws: &mut Draws,
) -> impl Iterator<Item = [Tensor; COUNT]> + use<COUNT> {
    let block = block_rows(matrix.shape(), size, matrix.device());
    deal_in_blocks(matrix, values, &draws.permutation(matrix.shape()[0]), size, block)
}

/// `places` says where each row goes.
fn deal_in_blocks<const COUNT: usize>(
    matrix: &Bags,
    values: [Tensor; COUNT],
    places: &Tensor,
    size: usize,
    block: usize,
) -> impl Iterator<Item = [Tensor; COUNT]> + use<COUNT> {
    let [rows, columns] = matrix.shape().map(|length| length as i64);
    let cells = places.index_select(0, &matrix.row_indices()) * columns + &matrix.indices;
    (0..rows).step_by(block).flat_map(move |first| {
        let height = (rows - first).min(block as i64);
        let area = height * columns;
        // Picking the block's entries out would be a wait. The others all land in one spare cell at the end.
        let cells = [Some((&cells - first * columns).clamp_(-1, area))];
        let dense = values.each_ref().map(|values| {
            let mut flat = Tensor::zeros([area + 1], (values.kind(), values.device()));
            flat.index_put_(&cells, values, false).narrow(0, 0, area).view([height, columns])
        });
        let batch = move |start: i64| dense.each_ref().map(|dense| dense.slice(0, start, start + size as i64, 1));
        (0..height).step_by(size).map(batch)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::{random::stream, sparse::Sparse};

    #[test]
    fn every_row_is_dealt_once_to_its_place() {
        let row = |row: u32| {
            (0..4).filter(move |column| !(row + column).is_multiple_of(3)).map(move |at| (at, (row + 1) as f32))
        };
        let matrix = Bags::new(&Sparse::from_rows(4, (0..11).map(row)), Device::Cpu);
        let places = Draws::new(&mut stream(1, 0), Device::Cpu).permutation(11);
        for block in [3, 6, 11] {
            let values = [matrix.values.shallow_clone(), matrix.values.gt(5.0)];
            let (batches, marks): (Vec<_>, Vec<_>) =
                deal_in_blocks(&matrix, values, &places, 3, block).map(Into::into).unzip();
            assert_eq!(Vec::from_iter(batches.iter().map(|batch: &Tensor| batch.size()[0])), [3, 3, 3, 2]);
            assert!(Tensor::cat(&batches, 0).index_select(0, &places).equal(&matrix.dense()));
            assert!(Tensor::cat::<Tensor>(&marks, 0).index_select(0, &places).equal(&matrix.dense().gt(5.0)));
        }
    }
}
