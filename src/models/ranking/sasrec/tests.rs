use super::{
    SasRec,
    encoder::{Encoder, Slots},
    learner::loss,
    lessons::{Batch, Lessons},
    negatives::{Sample, chances},
    packing::Packing,
};
use crate::{
    compute::draws::Draws,
    data::rows::Rows,
    models::parts::prelude::{Device::Cpu, *},
};

fn row(values: &[u32]) -> Tensor {
    tensor::indices(values, Cpu).unsqueeze(0)
}

#[test]
fn pieces_fill_the_fullest_row_with_room() {
    let packing = Packing::new(vec![2, 4, 3, 1, 2]);
    assert_eq!(packing.lay_out(9, |piece, _| piece as u32), [0, 0, 4, 4, 1, 1, 1, 1, 2, 2, 2, 3]);
    assert_eq!(packing.remaining(), [1, 0, 1, 0, 3, 2, 1, 0, 2, 1, 0, 0]);
    assert_eq!(packing.lasts(), [1, 7, 10, 11, 3]);
}

#[test]
fn a_state_depends_on_the_persons_earlier_events_alone() {
    let settings = SasRec { factors: 8, ..SasRec::defaults(&Size::default()) };
    let random = &mut random::stream(1, 0);
    let encoder = Encoder::load(&Encoder::start(&settings, random), &settings).unwrap();
    let slots = Slots::new(row(&[2, 1, 0, 1, 0]));
    let vectors = random::gaussian_tensor(random, [5, 8], 0.1, Cpu);
    let before = encoder.forward(&vectors, &slots, &mut |kept| kept);
    drop(vectors.get(1).neg_());
    let after = encoder.forward(&vectors, &slots, &mut |kept| kept);
    let has_moved = [0, 1, 2, 3, 4].map(|slot| !before.get(slot).allclose(&after.get(slot), 0.0, 1e-6, false));
    assert_eq!(has_moved, [false, true, true, false, false]);
}

#[test]
fn every_event_but_a_persons_first_is_predicted_from_the_one_before() {
    let rows = Rows::new(vec![0, 0, 0, 0, 1, 2, 2], (0..7).collect(), vec![1.0; 7], Some((0..7).collect()));
    let data = Training::new(rows, Sparse::new(0));
    let settings = SasRec { context: 2, ordered: true, horizon: 1, ..SasRec::defaults(&data.size()) };
    let random = &mut random::stream(1, 0);
    let draws = &mut Draws::new(random, Cpu);
    let mut lessons = Lessons::new(&settings, &data, random, Cpu);
    let rows = Tensor::cat(&lessons.deal(draws), 0);
    let Batch { items, targets, weights, .. } = lessons.batch(&rows, draws);
    let taught = |all: Tensor| Vec::<i64>::try_from(all.masked_select(&weights.gt(0.0))).unwrap();
    let mut pairs = Vec::from_iter(taught(items).into_iter().zip(taught(targets)));
    pairs.sort_unstable();
    assert_eq!(pairs, [(0, 1), (1, 2), (2, 3), (5, 6)]);
}

#[test]
fn chances_are_capped_and_sum_to_the_count() {
    assert_eq!(chances(&[1.0, 10.0, 1.0, 2.0], 2), [0.25, 1.0, 0.25, 0.5]);
    assert_eq!(chances(&[1.0, 8.0, 2.0], 3), [1.0; 3]);
}

#[test]
fn the_softmax_leaves_out_what_the_person_has_had() {
    // The history is the items 0, 1, 2 and 0, of four whose scores are the logarithms of 1, 2, 3 and 4.
    let scores = tensor::column(&[1.0, 2.0, 3.0, 4.0, 1.0], Cpu).log();
    let batch = Batch {
        slots: Slots::new(row(&[2, 1, 0])),
        items: row(&[0, 1, 2]),
        targets: row(&[1, 2, 0]),
        weights: tensor::matrix(&[1.0, 2.0, 1.0], [1, 3]),
    };
    let sample = Sample {
        items: tensor::indices(&[4, 0, 1, 2, 3], Cpu),
        corrections: tensor::zeros([1, 5], Cpu),
        columns: tensor::indices(&[1, 2, 3, 4, 0], Cpu),
    };
    let states = tensor::column(&[1.0; 3], Cpu);
    let scored = [states, scores.index_select(0, &batch.targets.view(-1)), scores.index_select(0, &sample.items)];
    let found = [false, true].map(|repeats| tensor::scalar(&loss(&scored, &batch, &sample, repeats)));
    let ln = f64::ln;
    let expected = [(ln(9.0 / 2.0) + 2.0 * ln(7.0 / 3.0)) / 3.0, (ln(5.0) + 2.0 * ln(10.0 / 3.0) + ln(10.0)) / 4.0];
    assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5), "{found:?}");
}
