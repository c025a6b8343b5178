//! Runs saved in format 1, which every later release must open. The data is the synthetic checkerboard.

use crate::{contract::*, support::*};
use std::{collections::BTreeMap, fs, path::Path};
use tchrec::{Audience, MODELS, Recommendation, Recommender};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored");

fn sample(recommender: &Recommender) -> [Vec<Recommendation<'_>>; 2] {
    [recommender.for_user("u1", 16).unwrap(), lists(recommender, Audience::Newcomers(&people()), 16).remove(0)]
}

#[test]
fn stored_runs_give_the_scores_that_they_gave() {
    for kind in MODELS {
        let folder = Path::new(FOLDER).join(kind.name);
        let recommender = Recommender::load(&folder).unwrap();
        let expected: [BTreeMap<String, f32>; 2] =
            serde_json::from_slice(&fs::read(folder.join("scores.json")).unwrap()).unwrap();
        for (list, expected) in sample(&recommender).iter().zip(&expected) {
            let expected: Vec<_> = expected
                .iter()
                .map(|(item, &score)| Recommendation { item, title: "", score, because: Vec::new() })
                .collect();
            assert_close(kind.name, list, &expected);
        }
    }
}

#[test]
#[ignore = "adds a stored run for each new model, and never changes one"]
fn store_new_models() {
    let sandbox = Sandbox::new();
    let data = checkerboard(&sandbox, 12, 16);
    for kind in MODELS.iter().filter(|kind| !Path::new(FOLDER).join(kind.name).exists()) {
        let (run, folder) = (fit_all(kind.name, &small(kind), &data), Path::new(FOLDER).join(kind.name));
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
