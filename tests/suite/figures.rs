//! Figures describe what people get.

use crate::support::*;
use rand::RngExt;
use std::collections::{BTreeMap, BTreeSet};
use tchrec::{Dataset, Goal, Protocol, Task, metrics::ndcg};

/// Synthetic: ratings in order of time, from users who keep arriving and sometimes rate an item again.
fn timed_log(sandbox: &Sandbox) {
    let random = &mut random(3);
    let mut row = |time: usize| {
        let user = random.random_range(0..20 + time / 40);
        let item = random.random_range(0..30_usize).min(random.random_range(0..60)) * 3 + user % 3;
        format!("u{user},i{item},{},{time}\n", random.random_range(1..=5))
    };
    sandbox.write("log.csv", format!("user,item,rating,timestamp\n{}", String::from_iter((0..3000).map(&mut row))));
}

fn pairs(text: &str, item_column: usize) -> BTreeMap<String, Vec<String>> {
    let mut by_user: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for cells in text.lines().skip(1).map(|line| Vec::from_iter(line.split(','))) {
        by_user.entry(cells[0].into()).or_default().push(cells[item_column].into());
    }
    by_user
}

#[test]
fn the_test_figure_is_that_of_the_lists_that_recommend_gives() {
    let sandbox = Sandbox::new();
    timed_log(&sandbox);
    for (method, model) in [("time", "ease"), ("last", "ials"), ("users", "item-knn"), ("random", "nmf")] {
        sandbox.ok(&format!("split log.csv --task ranking --split {method} --out split --force"));
        let reported =
            sandbox.json(&format!("train {model} split --out run --force"))["test"]["ndcg@100"].as_f64().unwrap();
        let direct =
            sandbox.json(&format!("train {model} log.csv --split {method}"))["test"]["ndcg@100"].as_f64().unwrap();
        let evaluated = sandbox.json("evaluate run split")["test"]["ndcg@100"].as_f64().unwrap();

        let trained: BTreeSet<String> = pairs(&sandbox.read("split/train.csv"), 1).into_values().flatten().collect();
        let lists = pairs(&sandbox.ok("recommend run --all -n 100"), 2);
        let mut gains = Vec::new();
        for (user, mut wanted) in pairs(&sandbox.read("split/test.csv"), 1) {
            let alone = || pairs(&sandbox.ok(&format!("recommend run --user {user} -n 100")), 2)[&user].clone();
            let list = lists.get(&user).cloned().unwrap_or_else(alone);
            // An item that the user had rated low cannot be offered, and is counted as left out.
            wanted.retain(|item| trained.contains(item) && list.contains(item));
            let hits = Vec::from_iter(list.iter().map(|item| wanted.contains(item)));
            gains.extend((!wanted.is_empty()).then(|| ndcg(&hits, wanted.len(), 100)));
        }
        let rescored = gains.iter().sum::<f64>() / gains.len() as f64;
        assert!(
            [direct, evaluated, rescored].iter().all(|figure| (figure - reported).abs() < 1e-6),
            "{method}: {reported} {direct} {evaluated} {rescored}"
        );
    }
}

#[test]
fn a_validation_click_is_shown_and_masked() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.json(&format!("train popular '{}'", case("splits/validation-click")))["test"]["ndcg@100"], 1.0);
    // Only the validation click says that z belongs with those who like b.
    let train: String = (0..30)
        .map(|user| format!("{user},{0}1\n{user},{0}2\n{user},c\n", if user < 20 { "a" } else { "b" }))
        .collect();
    sandbox.write("split/train.tsv", format!("user,item\n{train}z,c\n").replace(',', "\t"));
    sandbox.write("split/valid.csv", "user,item\nz,b1\n");
    sandbox.write("split/test.csv", "user,item\nz,b2\n");
    for model in ["ease", "ials --set factors=3", "nmf --set factors=2 --set regularization=0.01"] {
        assert_eq!(sandbox.json(&format!("train {model} split"))["test"]["ndcg@100"], 1.0, "{model}");
    }
}

#[test]
fn someone_with_no_history_is_scored_on_the_popular_items() {
    let sandbox = Sandbox::new();
    sandbox.write("split/train.csv", "user,item\n1,a\n1,z\n2,z\n2,b\n3,z\n");
    sandbox.write("split/test.csv", "user,item\nnew,z\n");
    assert_eq!(sandbox.json("train ease split")["test"]["ndcg@100"], 1.0);
}

#[test]
fn a_later_purchase_never_erases_an_earlier_one() {
    let early: String = (0..8).map(|time| format!("u{},i{time},{time}\n", time % 2)).collect();
    let data = Sandbox::new().open(format!("user,item,time\n{early}u1,i2,8\nu0,i0,9\nu0,i3,9\n")).unwrap();
    let goal = Goal::new(&data, Task::Ranking, None).unwrap();
    for (protocol, trained) in [(Protocol::Time, 7), (Protocol::Last, 7)] {
        let parts = data.divide(goal, Some(protocol), 1).unwrap();
        assert!(parts.train.len() == trained && parts.train.times().unwrap().contains(&0), "{protocol:?}");
        assert_eq!(parts.valid.repeats + parts.test.repeats, 1, "{protocol:?}");
    }
}

#[test]
fn overlap_is_an_error_and_what_is_left_out_is_counted() {
    let sandbox = Sandbox::new();
    sandbox.fails(&format!("train mf '{}'", case("splits/overlap")), &["overlap", "18 row(s)"]);
    let found = sandbox.json(&format!("train popular '{}'", case("splits/unseen-targets")));
    assert_eq!(found["test_left_out"], serde_json::json!({"repeats": 0, "unseen_items": 1, "users": 1}));
    sandbox.write("split/train.csv", "user,item,time\n1,a,1\n2,b,1\n");
    sandbox.write("split/test.csv", "user,item,time\n1,a,2\n1,b,2\n");
    assert_eq!(sandbox.json("train popular split")["test_left_out"]["repeats"], 1);
    for test in ["user,item,time\n1,new,2\n", "user,item,time\n"] {
        sandbox.write("split/test.csv", test);
        sandbox.fails("train popular split", &["nothing", "measure"]);
    }
}

#[test]
fn a_ranking_split_keeps_low_ratings_out_of_likes_and_lists() {
    let sandbox = Sandbox::new();
    let data: Dataset = checkerboard(&sandbox, 40, 20);
    sandbox.ok("split board --task ranking --out split");
    sandbox.ok("train popular split --out run");
    let lists = pairs(&sandbox.ok("recommend run --all -n 20"), 2);
    let clicks = pairs(&sandbox.read("split/train.csv"), 1);
    for (user, item, _) in triples(&data).into_iter().filter(|(_, _, rating)| *rating < 4.0) {
        assert!(![&lists, &clicks].iter().any(|items| items.get(&user).is_some_and(|items| items.contains(&item))));
    }
}

#[test]
fn evaluate_names_its_protocol_and_never_scores_a_run_on_its_own_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("old.csv", "user,item,rating\n1,a,5\n1,b,4\n2,a,5\n2,c,4\n3,b,5\n3,c,5\n");
    sandbox.write("new.csv", "user,item,rating\n1,a,5\n1,c,5\n");
    for (model, method) in [("mean", "each rating is predicted"), ("popular", "from their histories")] {
        sandbox.ok(&format!("train {model} old.csv --split random --out run --force"));
        let found = sandbox.json("evaluate run new.csv");
        has(found["protocol"].as_str().unwrap(), &["all of new.csv", method, "1 row(s) that repeat"]);
        sandbox.fails("evaluate run old.csv", &["nothing", "6 row(s) that repeat"]);
    }
}
