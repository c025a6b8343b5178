use super::*;
use crate::{
    data::rows::Rows,
    model::settings::parse_settings,
    models::parts::tests::{assert_close, clicks, queries, scores},
};

fn resolve(data: &Training, settings: &[&str]) -> Result<Ease> {
    Ease::resolve(&data.size(), &parse_settings(settings)?, Device::Cpu, &Registry::default())
}

fn fit(data: &Training, settings: &[&str]) -> Weights {
    resolve(data, settings).unwrap().fit(&mut Trainer::new(data, Device::Cpu, 1)).unwrap()
}

/// `B`
fn dense(weights: &Weights) -> Tensor {
    Bags::new(&weights.sparse("item_weights").unwrap(), Device::Cpu).dense()
}

#[test]
fn the_papers_weights_are_each_items_ridge_regression_on_the_others() {
    let data = clicks(50, 12);
    let weights = dense(&fit(&data, &["paper=true", "regularization=3", "block=4", "max_weights=5"]));
    let clicks = Bags::new(data.by_user(), Device::Cpu).dense();
    for item in 0..12 {
        let others = clicks.index_fill(1, &Tensor::from_slice(&[item]), 0.0);
        let left = others.tr().mm(&others) + Tensor::eye(12, tch::kind::FLOAT_CPU) * 3.0;
        let expected = Tensor::linalg_solve(&left, &others.tr().mv(&clicks.select(1, item)), true);
        assert_close(&weights.select(1, item), &expected, 1e-4);
    }
}

#[test]
fn only_the_papers_settings_do_not_depart_from_it() {
    let departure = |settings: &[&str]| resolve(&clicks(5, 5), settings).unwrap().departure();
    assert!(departure(&[]).unwrap().contains("EDLAE") && !departure(&["dropout=0"]).unwrap().contains("EDLAE"));
    assert_eq!(departure(&["paper=true", "regularization=7"]), None);
}

#[test]
fn both_engines_keep_the_same_weights_and_give_the_same_scores() {
    let data = clicks(90, 130);
    for (kept, most) in [("max_weights=1e6", 130 * 129), ("max_weights=2000", 2300)] {
        let [graph, fused] = ["engine=graph", "engine=fused"].map(|engine| {
            let weights = fit(&data, &[engine, kept]);
            let count = weights.sparse("item_weights").unwrap().count();
            assert!((most * 3 / 4..=most).contains(&count), "{count}");
            let model = resolve(&data, &[engine]).unwrap().build(&weights, Device::Cpu).unwrap();
            [dense(&weights), scores(&*model, &queries(&data, |_| false))]
        });
        fused.iter().zip(&graph).for_each(|(fused, graph)| assert_close(fused, graph, 1e-4));
    }
}

#[test]
fn blocks_that_hold_every_item_are_exact() {
    let data = clicks(120, 40);
    assert_close(&dense(&fit(&data, &["block=40"])), &dense(&fit(&data, &[])), 1e-4);
}

#[test]
fn blocks_that_hold_a_whole_community_are_exact() {
    // Three communities share no user, and their items are interleaved.
    let one = clicks(60, 10);
    let thrice =
        |indices: &[u32]| Vec::from_iter((0..3).flat_map(|copy| indices.iter().map(move |index| 3 * index + copy)));
    let rows = Rows::new(thrice(one.rows.users()), thrice(one.rows.items()), one.rows.ratings().repeat(3), None);
    let data = Training::new(rows, Sparse::new(0));
    assert_close(&dense(&fit(&data, &["block=20"])), &dense(&fit(&data, &[])), 1e-4);
}

#[test]
fn a_rare_item_outside_a_block_still_has_about_its_weight() {
    // Each user has ten items of their own, and a block holds two.
    let rows = Rows::new(Vec::from_iter((0..40).map(|item| item / 10)), Vec::from_iter(0..40), vec![1.0; 40], None);
    let data = Training::new(rows, Sparse::new(0));
    assert_close(&dense(&fit(&data, &["block=2"])), &dense(&fit(&data, &[])), 0.25);
}

#[test]
fn blocks_are_solved_on_the_cpu_and_by_no_graph() {
    let data = clicks(5, 5);
    assert!(resolve(&data, &[]).unwrap().uses_gpu() && !resolve(&data, &["block=4"]).unwrap().uses_gpu());
    assert!(resolve(&data, &["block=4", "engine=graph"]).is_err());
}

#[test]
fn a_sample_of_the_columns_has_the_weights_of_the_whole() {
    let data = clicks(90, 120);
    let settings = resolve(&data, &["block=40"]).unwrap();
    let [whole, sample] = [120, 40].map(|most_offered| {
        let problem = Problem { most_offered, ..Problem::new(&settings, &data) };
        problem.solve(&mut None, &Trainer::new(&data, Device::Cpu, 1)).unwrap().transpose()
    });
    let solved = Vec::from_iter((0..120).filter(|&item| !sample.span(item).is_empty()));
    assert_eq!(solved.len(), 40);
    assert!(solved.iter().all(|&item| sample.entries(item).eq(whole.entries(item))));
}
