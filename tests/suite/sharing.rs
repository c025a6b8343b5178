//! What `model.safetensors` holds, and what it does without `histories.safetensors`.

use crate::{contract::*, support::*};
use rand::seq::SliceRandom;
use safetensors::SafeTensors;
use std::fs;
use tchrec::{Audience, Dataset, MODELS, ModelKind, Quiet, Recommender, Request};

/// A prime, which no other length in a model is a multiple of by chance.
const USERS: usize = 53;

/// The checkerboard with its rows and titles in a random order, and two titles that nobody rated.
fn shuffled_board(seed: u64) -> Dataset {
    let sandbox = Sandbox::new();
    checkerboard(&sandbox, USERS, 24);
    sandbox.write("board/items.csv", sandbox.read("board/items.csv") + "new,New,Rare\n100,Newer,Drama\n");
    for file in ["board/ratings.csv", "board/items.csv"] {
        let text = sandbox.read(file).replace("\nu", "\nperson-");
        let mut lines: Vec<&str> = text.lines().collect();
        lines[1..].shuffle(&mut random(seed));
        sandbox.write(file, lines.join("\n"));
    }
    Dataset::open(sandbox.path("board")).unwrap()
}

/// Every model, and blends of each kind of member that has users' vectors.
fn variants() -> Vec<(&'static str, Vec<&'static str>)> {
    let mut all = Vec::from_iter(MODELS.iter().map(|kind| (kind.name, small(kind))));
    all.push(("hybrid", vec!["models=neumf+nmf+ials", "factors=2"]));
    all.push(("latent", vec!["genres=true"]));
    all
}

fn model_file(model: &str, settings: &[&str], data: &Dataset) -> Vec<u8> {
    let sandbox = Sandbox::new();
    fit_all(model, settings, data).save(sandbox.path("run")).unwrap();
    fs::read(sandbox.path("run/model.safetensors")).unwrap()
}

#[test]
fn the_model_file_has_no_user_and_no_order_of_rows() {
    let boards = [1, 2].map(shuffled_board);
    let ids = Vec::from_iter((0..24).map(|item| item.to_string()).chain(["100".into(), "new".into()]));
    for (model, settings) in variants() {
        let files = boards.each_ref().map(|data| model_file(model, &settings, data));
        assert!(memchr::memmem::find(&files[0], b"person-").is_none(), "{model} names a user");
        let [first, second] = files.each_ref().map(|bytes| SafeTensors::deserialize(bytes).unwrap());
        for (name, tensor) in first.iter() {
            let is_user_sized = tensor.shape().iter().any(|length| [USERS, USERS + 1].contains(length));
            assert!(!is_user_sized, "{model} shares {name}, of shape {:?}", tensor.shape());
            if name.starts_with("data.") || name.contains("item_genres") {
                assert!(tensor.data() == second.tensor(name).unwrap().data(), "{model}'s {name} follows the rows");
            }
        }
        assert_eq!(serde_json::from_slice::<Vec<String>>(first.tensor("data.item_ids").unwrap().data()).unwrap(), ids);
    }
}

#[test]
fn new_people_get_the_same_lists_without_the_histories() {
    let data = shuffled_board(1);
    let people = people();
    for (model, settings) in variants() {
        let sandbox = Sandbox::new();
        let run = fit_all(model, &settings, &data);
        run.save(sandbox.path("run")).unwrap();
        fs::remove_file(sandbox.path("run/histories.safetensors")).unwrap();
        let shared = Recommender::load(sandbox.path("run"));
        if ["user-knn", "spectral"].contains(&model)
            || model == "hybrid" && settings == small(ModelKind::named(model).unwrap())
        {
            has(&message(shared), &["histories.safetensors is missing"]);
            continue;
        }
        let shared = shared.unwrap();
        let audience = Audience::Newcomers(&people);
        assert_eq!(lists(&shared, audience, 24), lists(&run.recommender, audience, 24), "{model}");
        let [without, with] =
            [&shared, &run.recommender].map(|recommender| recommender.similar("2", &Request::top(9), &Quiet).ok());
        assert_eq!(with.is_none(), UNPERSONAL.contains(&model), "{model}");
        assert_eq!(without, with, "{model}");
        assert!(shared.users().is_empty() && shared.user_embeddings().is_none(), "{model}");
    }
}

#[test]
fn what_needs_a_user_names_the_missing_file() {
    let sandbox = Sandbox::new();
    checkerboard(&sandbox, 30, 12);
    sandbox.ok("train mf board --out run");
    fs::remove_file(sandbox.path("run/histories.safetensors")).unwrap();
    for line in
        ["recommend run --user u1", "recommend run --all", "predict run board/ratings.csv", "evaluate run board"]
    {
        sandbox.fails(line, &["no histories.safetensors"]);
    }
    has(&sandbox.both("export run --out vectors").1, &["only the items"]);
    assert!(!sandbox.names("vectors").iter().any(|name| name.starts_with("user")));
}

#[test]
fn a_report_and_a_runs_other_files_name_no_user() {
    let sandbox = Sandbox::new();
    checkerboard(&sandbox, 30, 12);
    sandbox.write("board/ratings.csv", sandbox.read("board/ratings.csv").replace("\nu", "\nperson-"));
    sandbox.ok("compare board --models user-knn --out out");
    let naming = |folder: &str| {
        let files = sandbox.names(folder).into_iter().map(|name| format!("{folder}/{name}"));
        Vec::from_iter(files.filter(|file| sandbox.path(file).is_file() && sandbox.read(file).contains("person-")))
    };
    assert_eq!(
        [naming("out"), naming("out/user-knn")].concat(),
        ["out/cases.csv", "out/user-knn/histories.safetensors"]
    );
}
