use super::*;
use crate::models::parts::tests::{assert_close, clicks, queries, scores};

fn fitted(settings: Spectral, data: &Training) -> Box<dyn Model> {
    let weights = settings.fit(&mut Trainer::new(data, Device::Cpu, 1)).unwrap();
    settings.build(&weights, Device::Cpu).unwrap()
}

/// The module's equations, through every eigenvalue of a dense matrix.
fn by_the_equations(settings: Spectral, data: &Training) -> Tensor {
    let clicks = Bags::new(data.by_user(), Device::Cpu).dense().to_kind(Kind::Double);
    let [of_items, of_users] = [0, 1].map(|axis| clicks.sum_dim_intlist(axis, true, Kind::Double).clamp_min(1.0));
    let graph =
        &clicks * of_users.pow_tensor_scalar(-settings.user_damping / 2.0) / (&of_items + settings.shrinkage).sqrt();
    let (values, vectors) = graph.tr().mm(&graph).linalg_eigh("L");
    let values = &values / values.max();
    let angles = (&values * -2.0 + 1.0).clamp(-1.0, 1.0).acos();
    let edge = values.get(-1 - settings.rank as i64);
    let fading = (-&edge / &values + 1.0).pow_tensor_scalar(settings.taper);
    let mut gains = fading.masked_fill(&values.le_tensor(&edge), 0.0) * settings.low_pass;
    for (degree, coefficient) in plateau::coefficients(settings.order, settings.flatness).into_iter().enumerate() {
        gains += (&angles * degree as f64).cos() * f64::from(coefficient);
    }
    let filtered =
        (clicks * of_items.pow_tensor_scalar(-settings.item_damping)).mm(&(&vectors * gains).mm(&vectors.tr()));
    (filtered * of_items.pow_tensor_scalar(0.5 - settings.discount)).to_kind(Kind::Float)
}

#[test]
fn both_engines_follow_the_equations() {
    for data in [clicks(37, 300), clicks(70, 21)] {
        for (order, rank, taper) in [(1, 0, 1.0), (2, 3, 0.0), (3, 9, 0.5), (8, 5, 1.0)] {
            let settings = Spectral { order, rank, taper, ..Spectral::defaults(&data.size()) };
            let expected = by_the_equations(settings, &data);
            for engine in [Engine::Graph, Engine::Fused] {
                let model = fitted(Spectral { engine, ..settings }, &data);
                assert_close(&scores(&*model, &queries(&data, |user| user % 2 == 0)), &expected, 2e-4);
            }
        }
    }
}

#[test]
fn the_polynomial_passes_through_the_plateau() {
    // At x = 1, 1/2, -1/2 and -1, a plateau of flatness 2 has these heights.
    for (node, height) in [0.0, 0.375, 0.625, 1.0].into_iter().enumerate() {
        let angle = std::f32::consts::PI * (node as f32 + 0.5) / 4.0;
        let terms = (0_u8..).zip(plateau::coefficients(3, 2.0));
        let found: f32 = terms.map(|(degree, coefficient)| coefficient * (f32::from(degree) * angle).cos()).sum();
        assert!((found - height).abs() < 1e-6, "{found} for {height}");
    }
}

#[test]
fn a_contribution_is_the_score_from_that_item_alone() {
    let data = clicks(40, 70);
    let model = fitted(Spectral::defaults(&data.size()), &data);
    let query = queries(&data, |_| false)[3];
    let found = model.contributions(query, &Vec::from_iter(0..70)).unwrap().unwrap().concat();
    let alone = Vec::from_iter(query.items.chunks(1).map(|items| Query::new(None, items, &[1.0])));
    assert_close(&tensor::matrix(&found, [70, alone.len()]), &scores(&*model, &alone).tr(), 1e-5);
}

#[test]
fn eigenvectors_are_reused_until_the_graph_changes() {
    let data = clicks(40, 30);
    let trainer = &mut Trainer::new(&data, Device::Cpu, 1);
    let settings = Spectral::defaults(&data.size());
    for changed in [
        Spectral { rank: 2, ..settings },
        Spectral { shrinkage: 99.0, ..settings },
        Spectral { user_damping: 0.1, ..settings },
    ] {
        let first = settings.fit(trainer).unwrap();
        assert!(Spectral { low_pass: 9.0, order: 5, ..settings }.fit(trainer).unwrap().shares_all_with(&first));
        assert!(!changed.fit(trainer).unwrap().shares_all_with(&first));
    }
}
