use super::*;
use crate::{
    data::{dataset::Dataset, goal::Goal, ids::Ids, split::Split},
    eval::evaluate,
    model::settings::parse_settings,
    models::parts::tests::assert_same_model,
};
use serde_json::Value;

const ORACLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oracle");

fn split_of(source: &str) -> Split {
    let data = Dataset::open(source).unwrap();
    let goal = Goal::new(&data, Task::Rating, None).unwrap();
    Split::new(&data, goal, &data.divide(goal, None, 1).unwrap()).unwrap().unclipped()
}

fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().map_or_else(|| vec![value.as_f64().unwrap()], |values| values.iter().flat_map(numbers).collect())
}

fn matrix(value: &Value) -> Tensor {
    Tensor::from_slice(&numbers(value)).to_kind(Kind::Float).view([value.as_array().map_or(1, Vec::len) as i64, -1])
}

/// TensorFlow's rows follow its own list of the training ids.
fn in_our_order(rows: &Tensor, their_ids: &Value, ours: &Ids) -> Tensor {
    let theirs: Ids = numbers(their_ids).iter().map(f64::to_string).collect();
    let order: Vec<u32> = ours.names().take(theirs.len()).map(|id| theirs.index(id).unwrap()).collect();
    rows.index_select(0, &tensor::indices(&order, Device::Cpu))
}

#[test]
fn both_engines_follow_tensorflow() {
    let oracle: Value = serde_json::from_slice(&std::fs::read(format!("{ORACLE}/tensorflow.json")).unwrap()).unwrap();
    let split = split_of(ORACLE);
    let start: Weights = oracle["initial"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| match name.split_once('_') {
            Some(("user", _)) => (name, in_our_order(&matrix(value), &oracle["users"], &split.users())),
            Some(("item", _)) => (name, in_our_order(&matrix(value), &oracle["items"], &split.items().ids)),
            _ => (name, matrix(value)),
        })
        .collect();
    for engine in ["engine=graph", "engine=fused"] {
        let latent = Latent::resolve(
            &split.training.size(),
            &parse_settings([engine, "einsum=true", "patience=0", "regularization=0.1"]).unwrap(),
            Device::Cpu,
            &Default::default(),
        )
        .unwrap();
        let mut trainer = Trainer { valid: Some(&split.valid), ..Trainer::new(&split.training, Device::Cpu, 0) };
        let model = latent.build(&latent.fit_from(&start, &mut trainer).unwrap(), Device::Cpu).unwrap();
        let curves = trainer.log.curves;
        assert_eq!(curves.len(), 500);
        for (point, theirs) in curves.iter().zip(numbers(&oracle["objective"])) {
            let gap = (point.values.get("train_loss").unwrap() / theirs - 1.0).abs();
            assert!(gap < if point.epoch <= 50 { 1e-5 } else { 5e-3 }, "{engine} is {gap} off at step {}", point.epoch);
        }
        for (point, theirs) in curves.iter().step_by(5).zip(numbers(&oracle["valid_mae_every_5"])).take(10) {
            assert!((point.values.get("valid_mae").unwrap() - theirs).abs() < 1e-4, "{engine} at step {}", point.epoch);
        }
        let mae = evaluate(&*model, &split.test, &[]).unwrap().metrics.get("mae").unwrap();
        assert!((mae - oracle["test_mae"].as_f64().unwrap()).abs() < 0.005, "{engine} has test MAE {mae}");
    }
}

#[test]
fn the_fused_gradient_is_autograds() {
    let split = split_of("demo");
    let data = &split.training;
    for (factors, genres) in [(0, false), (1, true), (3, false), (6, true), (7, true), (21, false)] {
        let random = &mut random::stream(factors as u64, 0);
        let shapes = [("offset", [1, 1]), ("user_bias", [data.users, 1]), ("item_bias", [data.items, 1])].into_iter();
        let shapes = shapes.chain([("user_factors", [data.users, factors]), ("item_factors", [data.items, factors])]);
        let shapes = shapes.chain(genres.then_some(("genre_factors", [data.genres.columns(), factors])));
        let start: Weights =
            shapes.map(|(name, shape)| (name, random::gaussian_tensor(random, shape, 1.5, Device::Cpu))).collect();
        let problem = || Problem { data, unit: 4.0, einsum: genres, regularization: 0.7, learning_rate: 0.01 };
        let graph = graph::Graph::new(problem(), &start, Device::Cpu).unwrap();
        let mut fused = fused::Fused::new(problem(), &start).unwrap();
        let objective = graph.objective();
        objective.backward();
        assert!((fused.differentiate() / tensor::scalar(&objective) - 1.0).abs() < 1e-5);
        for (name, gradient) in fused.named(|variable| &variable.gradient).iter() {
            assert!(
                gradient.allclose(&graph.variables[name].grad(), 1e-3, 1e-2, false),
                "{name} with {factors} factors"
            );
        }
    }
}

#[test]
fn tensors_predict_and_score_as_the_host_does() {
    let split = split_of("demo");
    let data = &split.training;
    for (factors, genres) in [(0, false), (3, true)] {
        let common = Bias { epochs: 5, ..Bias::defaults(&data.size()) }.settle(Device::Cpu);
        let latent = Latent { factors, genres, einsum: false, common };
        let weights = latent.fit(&mut Trainer::new(data, Device::Cpu, 0)).unwrap();
        assert_same_model(&in_tensors(&weights, Device::Cpu).unwrap(), &on_host(&weights).unwrap(), data);
    }
}
