//! Models that learn from weights, times and order.

use crate::{events::*, support::*};
use rand::RngExt;

/// Synthetic: everyone walks some way round a ring of 60 items.
fn walks(sandbox: &Sandbox) {
    let random = &mut random(7);
    let mut log = "user,item,timestamp\n".to_owned();
    for user in 0..400 {
        let start = random.random_range(0..60);
        log.extend((0..8).map(|step| format!("{user},{},{}\n", (start + step) % 60, user % 9 + step / 3)));
    }
    sandbox.write("walks.csv", log);
}

#[test]
fn a_purchase_outweighs_a_view() {
    let sandbox = Sandbox::new();
    // Everyone has the hub. More people view `viewed` beside it than buy `bought`.
    let mut log = String::from("user,item,event\nnew,hub,view\n");
    for user in 0..22 {
        log += &format!("{user},hub,view\n{user},{}\n", if user < 12 { "viewed,view" } else { "bought,purchase" });
    }
    let data = sandbox.open(log).unwrap();
    let models = [
        ("popular", &[][..]),
        ("ease", &["regularization=5000"]),
        ("item-knn", &["discount=0"]),
        ("ials", &["factors=1", "epochs=60"]),
    ];
    for (model, settings) in models {
        let first =
            |weighting| items_for(&fit_all(model, &[settings, &[weighting]].concat(), &data).recommender, "new", 1);
        assert_eq!([first("weighting=0"), first("weighting=1")], [["viewed"], ["bought"]], "{model}");
    }
}

#[test]
fn old_fashions_are_forgotten_and_the_pace_is_searched_only_in_time() {
    let sandbox = Sandbox::new();
    shop(&sandbox);
    for model in ["popular", "ease", "item-knn", "ials"] {
        let with = |settings: &str| figure(&sandbox, &format!("train {model} orders.csv --cut 2023-04-24 {settings}"));
        let no_trend = if model == "popular" { "" } else { "--set trend=0" };
        let blind = with(&format!("--set half_life=0 {no_trend}"));
        for heedful in [with(""), with(&format!("--set half_life=15 {no_trend}"))] {
            assert!(heedful > 1.2 * blind, "{model}: {heedful} against {blind}");
        }
    }
    for (split, is_searched) in [("time", true), ("users", false)] {
        sandbox.ok(&format!("tune item-knn orders.csv --split {split} --budget 1s --out {split}"));
        let trials = sandbox.read(&format!("{split}/trials.csv"));
        assert_eq!(["half_life", "trend"].map(|setting| trials.contains(setting)), [is_searched; 2]);
    }
    sandbox.fails("train ials demo --set trend=1", &["trend needs times"]);
    sandbox.fails("train ease demo --set half_life=30", &["half_life needs times"]);
}

#[test]
fn with_a_memory_the_next_item_follows_the_last() {
    let sandbox = Sandbox::new();
    walks(&sandbox);
    for model in ["ease", "item-knn"] {
        let line = format!("train {model} walks.csv --split last --force --out {model}");
        let [without, with] = ["--set memory=0", ""].map(|setting| figure(&sandbox, &format!("{line} {setting}")));
        assert!(with > 0.9 && with > without + 0.05, "{model}: {with} against {without}");
    }
    for (list, next) in [("10\n40\n", "41"), ("40\n10\n", "11")] {
        sandbox.write("list.txt", list);
        assert_eq!(sandbox.column("recommend ease --history list.txt -n 1", "item"), next);
    }
}

#[test]
fn a_stack_learns_trends_repeats_and_order_that_its_members_lack() {
    let sandbox = Sandbox::new();
    shop(&sandbox);
    walks(&sandbox);
    let blind = "--set half_life=0 --set trend=0 --set memory=0 --set weighting=0";
    for data in ["orders.csv --cut 2023-04-24", "orders.csv --cut 2023-04-24 --repeats", "walks.csv --split last"] {
        let alone = figure(&sandbox, &format!("train ease {data} {blind}"));
        let stacked = figure(
            &sandbox,
            &format!("train stack {data} {blind} --set models=ease --set epochs=12 --out run --force"),
        );
        assert!(stacked > alone + 0.05, "{data}: {stacked} against {alone}");
    }
    sandbox.write("list.txt", "4\n5\n6\n7\n8\n9\n");
    assert_eq!(sandbox.column("recommend run --history list.txt -n 1", "item"), "10");
    sandbox.fails("train stack demo --set hold_out=time", &["hold_out=time needs times"]);
}
