use super::{batch::Batch, layers::Gaussian, *};
use crate::models::parts::tests::{assert_close, clicks};
use tch::Device::Cpu;

const HIDDEN: usize = 6;

/// Uses all that a step offers.
fn body(weights: &Weights, sums: &Tensor, step: &mut dyn Step) -> (Tensor, Option<Tensor>) {
    let posterior = Gaussian::from_halves(sums + &weights["input.bias"]);
    let anchor = step.whole_sums(&weights["input"].detach());
    let penalty = tensor::total(&((sums - anchor).square() * step.click_counts()));
    (posterior.sample(|shape| step.noise(shape)), Some(penalty))
}

fn weights(data: &Training) -> Weights {
    let random = &mut random::stream(2, 0);
    let shapes =
        [("input", [data.items, HIDDEN]), ("input.bias", [1, HIDDEN]), ("output", [data.items, HIDDEN / 2 + 1])];
    let weights = shapes.map(|(name, shape)| (name, random::gaussian_tensor(random, shape, 0.5, Cpu)));
    Weights::from_iter(weights).trainable(Cpu)
}

fn draw(data: &Training, regimen: Regimen, seed: u64) -> Batch {
    Batch::draw(data.by_user(), &Vec::from_iter(0..data.users as u32), &regimen, &mut random::stream(seed, 0))
}

fn fused_slope(data: &Training, weights: &Weights, batch: &Batch, update: Update) -> fused::Slope {
    let mut fused = fused::Fused::new(data.by_user(), random::stream(9, 0));
    fused.differentiate(weights, batch, &|sums, step| body(weights, sums, step), update).unwrap()
}

/// Of a batch that has every item as a candidate, with the noise of `fused_slope`.
fn graph_loss(weights: &Weights, batch: &Batch) -> Tensor {
    let dense = |rows: &Sparse| Bags::new(rows, Cpu).dense();
    let targets = dense(&batch.targets);
    let mask = dense(&batch.whole).gt(0.0).logical_and(&targets.eq(0.0)) * MASKED;
    let noise = &mut |shape| random::gaussian_tensor(&mut random::stream(9, 0), shape, 1.0, Cpu);
    let batch = graph::Batch { shown: dense(&batch.shown), targets, mask };
    graph::loss(weights, &batch, &|sums, step| body(weights, sums, step), noise)
}

#[test]
fn the_fused_gradient_is_autograds() {
    let data = clicks(30, 20);
    for (target, dropout) in [(Target::Dropped, 0.5), (Target::All, 0.3), (Target::Dropped, 0.0)] {
        let weights = weights(&data);
        let batch = draw(&data, Regimen { target, dropout, sampling: 1.0, ..Regimen::defaults(&data.size()) }, 1);
        let loss = graph_loss(&weights, &batch);
        loss.backward();
        for (update, count) in [(Update::All, 3), (Update::Encoder, 2), (Update::Decoder, 1)] {
            let slope = fused_slope(&data, &weights, &batch, update);
            assert!((slope.loss / tensor::scalar(&loss) - 1.0).abs() < 1e-5);
            assert_eq!(slope.gradients.len(), count);
            for (name, gradient) in &slope.gradients {
                assert_close(&gradient.whole(&weights[name]), &weights[name].grad(), 1e-4);
            }
        }
    }
}

#[test]
fn sampled_gradients_average_to_the_whole_softmaxs() {
    const DRAWS: u64 = 150;
    let data = clicks(6, 500);
    let weights = weights(&data);
    let exact = Regimen { dropout: 0.0, sampling: 1.0, ..Regimen::defaults(&data.size()) };
    graph_loss(&weights, &draw(&data, exact, 0)).backward();
    let sampled = |seed: u64| {
        let batch = draw(&data, Regimen { sampling: 0.25, ..exact }, seed);
        assert!(batch.candidates.len() < 400);
        fused_slope(&data, &weights, &batch, Update::Decoder).gradients["output"].whole(&weights["output"])
    };
    assert_close(&((0..DRAWS).map(sampled).sum::<Tensor>() / DRAWS as f64), &weights["output"].grad(), 0.1);
}
