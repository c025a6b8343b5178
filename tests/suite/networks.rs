//! The networks' defaults on sparse shapes, and their papers' forms. All the data is synthetic.

use crate::{contract::small, support::*};
use rand::RngExt;
use std::collections::HashMap;
use tchrec::{
    Dataset, History, Lab, Metric, ModelKind, Recipe, Recommendation, Run, Task,
    kit::Size,
    models::{NeuMf, RecVae, Target, Vae},
    parse_settings,
    tch::{Kind, Tensor},
};

/// Four clicks in five are in the user's own group of items, and in each group some items are far more popular.
fn grouped(users: usize, items: usize, groups: usize, clicks: usize) -> Dataset {
    let random = &mut random(4);
    let mut rows = "user,item\n".to_owned();
    for user in (0..users * clicks).map(|click| click / clicks) {
        let group = if random.random_bool(0.8) { user % groups } else { random.random_range(0..groups) };
        let rank = (random.random::<f64>().powf(2.5) * (items / groups) as f64) as usize;
        rows += &format!("u{user},i{}\n", rank * groups + group);
    }
    Sandbox::new().open(rows).unwrap()
}

fn assert_networks_beat_popular(data: &Dataset) {
    let lab = Lab::default();
    let split = lab.split(data, Task::Ranking).unwrap();
    let ndcg = |model: &str| {
        // Narrow layers keep the suite quick. All else is the default.
        let narrow = ["vae", "recvae"].contains(&model).then_some("hidden=64");
        let plan = ModelKind::named(model).unwrap().plan().set(parse_settings(narrow).unwrap());
        lab.fit(&plan, &split).unwrap().record.test.merit(Metric::Ndcg(100))
    };
    let popular = ndcg("popular");
    let ratios = ["ae", "deep", "vae", "recvae", "rbm", "neumf"].map(|model| (model, ndcg(model) / popular));
    assert!(ratios.iter().all(|(_, ratio)| *ratio > 1.3), "{ratios:?}");
}

#[test]
fn every_network_beats_popular_on_short_histories() {
    assert_networks_beat_popular(&grouped(300, 600, 10, 6));
}

#[test]
fn every_network_beats_popular_on_a_wide_catalogue() {
    assert_networks_beat_popular(&grouped(160, 5000, 8, 40));
}

fn resolve<R: Recipe>(settings: &[&str]) -> R {
    let size = Size { users: 6000, items: 4000, rows: 500_000, mean: 1.0, ..Size::default() };
    R::resolve(&size, &parse_settings(settings).unwrap(), tchrec::Device::Cpu, &Default::default()).unwrap()
}

#[test]
fn one_setting_ends_a_networks_departure_from_its_paper() {
    fn check<R: Recipe>() {
        assert!(resolve::<R>(&[]).departure().is_some(), "{}", R::NAME);
        assert_eq!(resolve::<R>(&["paper=true"]).departure(), None, "{}", R::NAME);
    }
    check::<Vae>();
    check::<RecVae>();
    check::<NeuMf>();
    let Vae { kl_weight, regimen, .. } = resolve(&["paper=true"]);
    assert!(regimen.target == Target::All && [kl_weight, regimen.sampling, regimen.regularization] == [0.2, 1.0, 0.0]);
    let changed: Vae = resolve(&["paper=true", "kl_weight=0.5", "sampling=0.1"]);
    assert!(changed.kl_weight == 0.5 && changed.departure().unwrap().contains("samples"));
}

/// A run with `paper=true` on the checkerboard, whose ids are its indices, and all its saved tensors.
fn papers(model: &str) -> (Run, HashMap<String, Tensor>) {
    let sandbox = Sandbox::new();
    let settings = [small(ModelKind::named(model).unwrap()), vec!["paper=true"]].concat();
    let run = fit_all(model, &settings, &checkerboard(&sandbox, 40, 16));
    run.save(sandbox.path("run")).unwrap();
    let read = |file: &str| Tensor::read_safetensors(sandbox.path(&format!("run/{file}.safetensors"))).unwrap();
    let tensors = ["model", "histories"].into_iter().flat_map(read);
    (run, tensors.map(|(name, tensor)| (name.trim_start_matches("weights.").into(), tensor)).collect())
}

fn linear(weights: &HashMap<String, Tensor>, name: &str, input: &Tensor) -> Tensor {
    input.mm(&weights[&format!("{name}.weight")]) + &weights[&format!("{name}.bias")]
}

fn assert_scores(list: &[Recommendation], expected: &Tensor) {
    assert!(!list.is_empty());
    for entry in list {
        let expected = expected.view(-1).double_value(&[entry.item.parse().unwrap()]);
        assert!((f64::from(entry.score) - expected).abs() < 1e-3, "{entry:?} should score {expected}");
    }
}

#[test]
fn the_papers_recvae_learns_its_layer_norms_and_scores_with_them() {
    let (run, weights) = papers("recvae");
    let mut layers: Vec<Tensor> = Vec::new();
    for layer in 1..=5 {
        let sums = match layers.last() {
            None => (weights["input"].get(0) + weights["input"].get(2)) / 2_f64.sqrt() + &weights["input.bias"],
            Some(last) => linear(&weights, &format!("layer{layer}"), last) + layers.iter().sum::<Tensor>(),
        };
        let swish = &sums * sums.sigmoid();
        let [gain, bias] = ["gain", "bias"].map(|part| &weights[&format!("norm{layer}.{part}")]);
        assert!(gain.std(false).double_value(&[]) > 1e-3 && bias.std(false).double_value(&[]) > 1e-3);
        layers.push((&swish - swish.mean(Kind::Float)) / (swish.var(false) + 0.1).sqrt() * gain + bias);
    }
    let mean = linear(&weights, "encoder", &layers[4]).narrow(1, 0, 4);
    let scores = mean.mm(&weights["output"].narrow(1, 0, 4).tr()) + weights["output"].select(1, 4);
    assert_scores(&run.recommender.for_history(&History::liked([0, 2]), 16).unwrap(), &scores);
}

#[test]
fn the_papers_neumf_scores_by_a_layer_on_the_joined_vectors_and_no_item_bias() {
    let (run, weights) = papers("neumf");
    let items = &weights["item_vectors"];
    let user = weights["user_vectors"].get(0).expand_as(items);
    let [user, items] = [&user, items].map(|vectors| vectors.split_with_sizes([2, 32], 1));
    let joined = Tensor::cat(&[&user[1], &items[1]], 1);
    let deep = ["joint", "dense"].iter().fold(joined, |layer, name| linear(&weights, name, &layer).relu());
    let scores = (&user[0] * &items[0]).mm(&weights["product"].tr()) + linear(&weights, "output", &deep);
    assert_scores(&run.recommender.for_user(run.recommender.users().name(0), 16).unwrap(), &scores);
}
