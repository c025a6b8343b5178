use super::*;
use crate::{data::rows::Rows, models::parts::tests::assert_same_model};

fn training(ratings: [f32; 6]) -> Training {
    let rows = Rows::new(vec![0, 1, 0, 2, 2, 3], vec![0, 1, 2, 0, 1, 0], ratings.into(), None);
    Training::new(rows, Sparse::new(0))
}

#[test]
fn the_fused_gradient_is_autograds() {
    // The study's scale, one with a zero and negative means, and one that is far from zero.
    let stars = [5.0, 2.0, 1.0, 4.0, 3.0, 2.0];
    for ratings in [stars, stars.map(|rating| 10.0 * rating - 40.0), stars.map(|rating| rating + 1000.0)] {
        let data = training(ratings);
        for variant in [Variant::Described, Variant::Coded] {
            let settings = Imputed { factors: 5, variant, regularization: 0.3, ..Imputed::defaults(&data.size()) };
            let problem = Problem::new(&settings, &data, Device::Cpu);
            let at = Variables::new(&data, settings.factors, &mut random::stream(5, 0), Device::Cpu);
            let graph = Graph::new(&problem).differentiate(&at).unwrap();
            let fused = Fused::new(&problem).differentiate(&at).unwrap();
            assert!(fused.terms.allclose(&graph.terms, 1e-5, 0.0, false), "{ratings:?}");
            assert!(fused.gradient.users.allclose(&graph.gradient.users, 1e-4, 1e-6, false), "{ratings:?}");
            assert!(fused.gradient.items.allclose(&graph.gradient.items, 1e-4, 1e-6, false), "{ratings:?}");
        }
    }
}

#[test]
fn the_graphs_loss_is_the_one_worked_by_hand() {
    let data = training([5.0, 2.0, 1.0, 4.0, 3.0, 3.0]);
    let at = Variables { users: tensor::matrix(&[1.0; 4], [4, 1]), items: tensor::matrix(&[2.0; 3], [3, 1]) };
    // Every prediction is 2. The ratings' squared errors sum to 16. The blanks hold 4, 2.5 twice and 1 three times.
    for (variant, blanks) in [(Variant::Described, 7.5), (Variant::Coded, 12.0)] {
        let settings = Imputed { factors: 1, variant, unit: 1.0, ..Imputed::defaults(&data.size()) };
        let slope = Graph::new(&Problem::new(&settings, &data, Device::Cpu)).differentiate(&at).unwrap();
        let expected = Tensor::from_slice(&[16.0_f32 + blanks, 4.0, 12.0]).sqrt() * 0.1;
        assert!(slope.terms.allclose(&expected, 1e-6, 0.0, false), "{:?}", slope.terms);
    }
}

#[test]
fn tensors_predict_and_score_as_the_host_does() {
    let data = training([5.0, 2.0, 1.0, 4.0, 3.0, 2.0]);
    let settings = Imputed { factors: 2, epochs: 3, ..Imputed::defaults(&data.size()) };
    let weights = settings.fit(&mut Trainer::new(&data, Device::Cpu, 0)).unwrap();
    assert_same_model(&in_tensors(&weights, Device::Cpu).unwrap(), &on_host(&weights).unwrap(), &data);
}
