//! What every model must do. A new entry in `MODELS` is tested without a change here.
//! `gpu.rs` runs all of it again on the stand-in GPU.

use crate::support::*;
use tchrec::{Audience, History, MODELS, ModelKind, Quiet, Recommendation, Recommender, Request, Task, parse_settings};

/// These give everyone the same order, so they cannot find a planted taste.
pub const UNPERSONAL: [&str; 3] = ["mean", "bias", "popular"];

/// Those that can use the device under test.
fn models() -> impl Iterator<Item = &'static ModelKind> {
    MODELS.iter().filter(|kind| kind.uses_gpu || !lab().device.is_cuda())
}

/// Narrow layers keep the suite quick, and so little data needs more passes.
pub fn small(kind: &ModelKind) -> Vec<&'static str> {
    match kind.name {
        "ae" | "deep" => vec!["hidden=16", "learning_rate=0.01", "epochs=20"],
        "vae" | "recvae" | "hybrid" => vec!["hidden=16", "factors=4", "learning_rate=0.01", "epochs=20"],
        "sasrec" => vec!["factors=8", "layers=1", "epochs=12"],
        "rbm" => vec!["hidden=8", "learning_rate=0.02"],
        "nmf" | "ials" | "mf" | "neumf" => vec!["factors=2"],
        "imputed" => vec!["factors=4", "epochs=500"],
        "bayes" => vec!["factors=2", "epochs=60", "snapshots=2"],
        "stack" => vec!["factors=2", "examples=400", "hidden=8", "folds=2"],
        _ => vec![],
    }
}

pub fn people() -> Vec<History> {
    let person = |loved: [usize; 4], hated: [usize; 2]| {
        History::rated(loved.map(|item| (item, 5.0)).into_iter().chain(hated.map(|item| (item, 1.0))))
    };
    vec![person([0, 2, 4, 6], [1, 3]), person([1, 3, 5, 7], [0, 2]), person([8, 10, 12, 14], [9, 11])]
}

pub fn lists<'a>(recommender: &'a Recommender, audience: Audience, count: usize) -> Vec<Vec<Recommendation<'a>>> {
    let mut lists = Vec::new();
    let take = |_: &str, list| {
        lists.push(list);
        Ok(())
    };
    recommender.recommend(audience, &Request::top(count), &Quiet, take).unwrap();
    lists
}

/// Near ties may swap, so scores are compared by item.
#[track_caller]
pub fn assert_close(name: &str, first: &[Recommendation], second: &[Recommendation]) {
    assert_eq!(first.len(), second.len(), "{name}");
    for entry in first {
        let other = second.iter().find(|other| other.item == entry.item).unwrap();
        assert!(
            (entry.score - other.score).abs() <= 2e-3 * entry.score.abs().max(1.0),
            "{name}: {entry:?} and {other:?}"
        );
    }
}

/// Which half of the checkerboard an id or a title is in.
fn parity(item: &str) -> usize {
    item.trim_start_matches("Film ").parse::<usize>().unwrap() % 2
}

#[test]
fn every_model_finds_a_planted_taste_for_known_and_new_people() {
    let data = checkerboard(&Sandbox::new(), 120, 24);
    for kind in models().filter(|kind| !UNPERSONAL.contains(&kind.name)) {
        let recommender = fit_all(kind.name, &small(kind), &data).recommender;
        let right =
            (0..120).filter(|user| parity(&items_for(&recommender, &format!("u{user}"), 1)[0]) == user % 2).count();
        assert!(right >= 112, "{} is right for {right} of 120 known users", kind.name);
        for (list, taste) in lists(&recommender, Audience::Newcomers(&people()), 4).iter().zip([0, 1, 0]) {
            let tastes = Vec::from_iter(list.iter().map(|entry| parity(entry.item)));
            assert_eq!(tastes, [taste; 4], "{}: {list:?}", kind.name);
        }
    }
}

#[test]
fn similar_items_and_reasons_are_of_the_planted_taste() {
    let data = checkerboard(&Sandbox::new(), 120, 24);
    for kind in models() {
        let recommender = fit_all(kind.name, &small(kind), &data).recommender;
        assert_similar_items_are_right(kind.name, &recommender);
        assert_reasons_are_right(kind.name, &recommender);
    }
}

fn assert_similar_items_are_right(name: &str, recommender: &Recommender) {
    for title in (0..24).map(|item| format!("Film {item}")) {
        let similar = recommender.similar(&title, &Request::top(5), &Quiet);
        if UNPERSONAL.contains(&name) {
            return has(&message(similar), &["no notion of similar items"]);
        }
        let similar = similar.unwrap();
        let is_right = |entry: &&Recommendation| entry.title != title && parity(entry.item) == parity(&title);
        assert_eq!(similar.iter().filter(is_right).count(), 5, "{name} on {title}: {similar:?}");
    }
}

/// The person likes items of both tastes, so a reason can be wrong.
fn assert_reasons_are_right(name: &str, recommender: &Recommender) {
    let liked = [0, 1, 2, 3, 4, 6];
    let person = [History::rated(liked.map(|item| (item, 5.0)))];
    let request = Request { explain: true, ..Request::top(4) };
    let mut list = Vec::new();
    let take = |_: &str, found| {
        list = found;
        Ok(())
    };
    recommender.recommend(Audience::Newcomers(&person), &request, &Quiet, take).unwrap();
    assert_eq!(list.len(), 4, "{name}");
    for entry in list {
        if UNPERSONAL.contains(&name) || name == "neumf" {
            assert!(entry.because.is_empty(), "{name}: {entry:?}");
            continue;
        }
        let is_liked = |reason: &str| liked.iter().any(|item| reason == format!("Film {item}"));
        let is_right = |reason: &&str| is_liked(reason) && parity(reason) == parity(entry.item);
        assert!(!entry.because.is_empty() && entry.because.iter().all(is_right), "{name}: {entry:?}");
    }
}

#[test]
fn every_model_is_finite_repeats_reloads_and_batches() {
    let sandbox = Sandbox::new();
    let people = people();
    let data = checkerboard(&sandbox, 60, 24);
    for kind in models() {
        let name = kind.name;
        let settings = small(kind);
        let [first, second] = [1, 2].map(|_| lab().train(name, &settings, &data).unwrap());
        first.save(sandbox.path(name)).unwrap();
        let loaded = Recommender::load_on(sandbox.path(name), lab().device).unwrap();
        assert!(!first.record.test.is_empty(), "{name}");
        assert_eq!(first.record.test, second.record.test, "{name}");
        for audience in [Audience::Everyone, Audience::Newcomers(&people)] {
            let expected = lists(&first.recommender, audience, 24);
            assert!(
                expected.iter().all(|list| !list.is_empty() && list.iter().all(|entry| entry.score.is_finite())),
                "{name}"
            );
            assert_eq!(expected, lists(&second.recommender, audience, 24), "{name} does not repeat");
            assert_eq!(expected, lists(&loaded, audience, 24), "{name} does not reload");
        }
        for (person, batched) in people.iter().zip(lists(&loaded, Audience::Newcomers(&people), 24)) {
            assert_eq!(batched.len(), 18, "{name} lost an item to a score that is not finite");
            assert_close(name, &batched, &loaded.for_history(person, 24).unwrap());
        }
        let user = loaded.users().name(3);
        assert_close(name, &lists(&loaded, Audience::Everyone, 24)[3], &loaded.for_user(user, 24).unwrap());
        assert_eq!(
            loaded
                .predict(&[("u1", "1"), ("nobody", "nothing")])
                .is_ok_and(|all| all.iter().all(|one| one.mean.is_finite())),
            kind.task == Task::Rating
        );
    }
}

#[test]
fn every_model_learns_from_less_than_one_batch() {
    let data = checkerboard(&Sandbox::new(), 8, 10);
    for kind in models() {
        let mut settings = small(kind);
        settings.extend(kind.defaults().contains_key("batch_size").then_some("batch_size=5000"));
        let run = fit_all(kind.name, &settings, &data);
        let losses: Vec<f64> = run.curves.iter().filter_map(|point| point.values.get("train_loss")).collect();
        let has_epochs = kind.defaults().contains_key("epochs");
        assert!(!has_epochs || losses.len() >= 2, "{} has no losses to compare", kind.name);
        let least = losses.iter().copied().fold(f64::MAX, f64::min);
        assert!(losses.len() < 2 || least < losses[0], "{}: {losses:?}", kind.name);
        assert!(!run.recommender.for_history(&History::liked([0, 2]), 3).unwrap().is_empty(), "{}", kind.name);
    }
}

#[test]
fn rating_models_fit_six_rows_with_their_defaults() {
    let data = Sandbox::new().open("1,1,5\n1,2,1\n2,1,5\n2,3,3\n3,2,1\n3,3,3\n").unwrap();
    for kind in models().filter(|kind| kind.task == Task::Rating) {
        // Holding rows out must work too, though the one row tested says nothing of accuracy.
        assert!(lab().train(kind.name, &[], &data).unwrap().record.test.get("mae").is_some());
        let predicted = fit_all(kind.name, &[], &data).recommender.predict(&[("1", "1"), ("1", "2")]).unwrap();
        assert!(predicted[0].mean > predicted[1].mean + 0.5, "{}: {predicted:?}", kind.name);
    }
}

#[test]
fn every_model_refuses_bad_settings_and_explains_its_own() {
    for kind in models() {
        let refusal = |setting: String| message(kind.plan().set(parse_settings([setting]).unwrap()).check());
        has(&refusal("colour=blue".into()), &["colour", kind.name]);
        for (key, _) in kind.defaults().iter().filter(|(key, _)| !key.contains('.')) {
            assert!(!kind.meaning(key).is_empty(), "{key}");
            has(&refusal(format!("{key}=nonsense")), &["nonsense"]);
            has(&refusal(format!("{key}=-1e99")), &["-1e99"]);
        }
    }
}
