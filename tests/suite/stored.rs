//! Runs saved in each format, which every later release must open. The data is the synthetic checkerboard.

use crate::{contract::*, support::*};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};
use tchrec::{Audience, MODELS, Recommendation, Recommender, Task};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored");
const FORMAT_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/format-2");

fn sample(recommender: &Recommender) -> [Vec<Recommendation<'_>>; 2] {
    [recommender.for_user("u1", 16).unwrap(), lists(recommender, Audience::Newcomers(&people()), 16).remove(0)]
}

/// A known user's scores, and a new person's.
fn stored_scores(run: &Path) -> [BTreeMap<String, f32>; 2] {
    serde_json::from_slice(&fs::read(run.join("scores.json")).unwrap()).unwrap()
}

#[track_caller]
fn assert_scores(run: &Path, list: &[Recommendation], expected: &BTreeMap<String, f32>) {
    let entry = |(item, &score)| Recommendation { item, title: "", score, because: Vec::new() };
    let expected = Vec::from_iter(expected.iter().map(|(item, score)| entry((item.as_str(), score))));
    assert_close(&run.display().to_string(), list, &expected);
}

/// Every model has a run in the current format. Those that came later have none in format 1.
fn stored_runs() -> Vec<PathBuf> {
    let old = MODELS.iter().map(|kind| Path::new(FORMAT_1).join(kind.name)).filter(|run| run.exists());
    let old = Vec::from_iter(old);
    assert_eq!(old.len(), 21);
    old.into_iter().chain(MODELS.iter().map(|kind| Path::new(FORMAT_2).join(kind.name))).collect()
}

fn model_file_alone(run: &Path) -> anyhow::Result<Recommender> {
    let sandbox = Sandbox::new();
    Recommender::load(sandbox.write("model.safetensors", fs::read(run.join("model.safetensors")).unwrap()))
}

#[test]
fn stored_runs_give_the_scores_that_they_gave() {
    for run in stored_runs() {
        let recommender = Recommender::load(&run).unwrap();
        for (list, expected) in sample(&recommender).iter().zip(&stored_scores(&run)) {
            assert_scores(&run, list, expected);
        }
    }
}

#[test]
fn stored_runs_serve_new_people_without_their_histories() {
    for run in
        stored_runs().iter().filter(|run| !["user-knn", "spectral", "hybrid"].iter().any(|name| run.ends_with(name)))
    {
        let recommender = model_file_alone(run).unwrap();
        assert_scores(run, &recommender.for_history(&people()[0], 16).unwrap(), &stored_scores(run)[1]);
    }
}

#[test]
fn a_format_1_model_file_still_predicts_for_its_users() {
    for run in stored_runs().iter().filter(|run| !run.starts_with(FORMAT_2)) {
        let whole = Recommender::load(run).unwrap();
        if whole.task() == Task::Rating {
            let pairs = [("u1", "2"), ("u2", "2"), ("nobody", "3")];
            assert_eq!(model_file_alone(run).unwrap().predict(&pairs).unwrap(), whole.predict(&pairs).unwrap());
        }
    }
}

#[test]
fn a_format_1_model_cannot_pass_for_format_2() {
    let sandbox = Sandbox::new();
    let mut run = fit_all("mean", &[], &checkerboard(&sandbox, 6, 6));
    run.recommender = Recommender::load(Path::new(FORMAT_1).join("mean")).unwrap();
    has(&message(run.save(sandbox.path("run"))), &["format 1", "train it again"]);
}

#[test]
#[ignore = "adds a stored run for each new model, and never changes one"]
fn store_new_models() {
    let sandbox = Sandbox::new();
    let data = checkerboard(&sandbox, 12, 16);
    for kind in MODELS.iter().filter(|kind| !Path::new(FORMAT_2).join(kind.name).exists()) {
        let run = fit_all(kind.name, &small(kind), &data);
        let folder = Path::new(FORMAT_2).join(kind.name);
        run.save(sandbox.path(kind.name)).unwrap();
        fs::create_dir_all(&folder).unwrap();
        for file in ["model.safetensors", "histories.safetensors"] {
            fs::copy(sandbox.path(kind.name).join(file), folder.join(file)).unwrap();
        }
        let scores = sample(&run.recommender)
            .map(|list| list.iter().map(|entry| (entry.item, entry.score)).collect::<BTreeMap<_, _>>());
        fs::write(folder.join("scores.json"), serde_json::to_vec(&scores).unwrap()).unwrap();
    }
}
