//! Items that nobody has clicked: their text and vectors, the split that holds them out, and blends that offer them.

use crate::support::*;
use rand::RngExt;
use serde_json::Value;
use std::collections::HashSet;
use tchrec::{Dataset, History};

const TOPICS: usize = 4;
const CLICKED: usize = 200;
/// The last 20 have no clicks.
const ITEMS: usize = 220;

/// Three words for each topic, and then five that say nothing.
const ENGLISH: &str = "rocket guitar tomato castle orbit violin pepper knight comet drum onion siege \
    deluxe compact classic modern handy";
const RUSSIAN: &str = "ракета гитара помидор замок орбита скрипка перец рыцарь комета барабан чеснок осада \
    большой новый старый лучший простой";
const JAPANESE: &str = "宇宙 音楽 野菜 騎士 軌道 楽器 料理 城壁 彗星 太鼓 果物 戦争 特別 最新 入門 完全 便利";

/// An item's topic is its number modulo 4, and one word of its three gives that away.
fn text(item: usize, language: &str) -> String {
    let words = Vec::from_iter(language.split_whitespace());
    let gap = if language == JAPANESE { "" } else { " " };
    [words[12 + item % 5], words[item % 12], words[12 + item / 20 % 5]].join(gap)
}

/// Synthetic: each user clicks two fifths of one topic's items.
fn shop(header: &str, describe: impl Fn(usize) -> String) -> Sandbox {
    let sandbox = Sandbox::new();
    let random = &mut random(1);
    let pairs = (0..160).flat_map(|user| (user % TOPICS..CLICKED).step_by(TOPICS).map(move |item| (user, item)));
    let clicks = pairs.filter(|_| random.random_bool(0.4)).map(|(user, item)| format!("u{user},{item}\n"));
    sandbox.write("shop/ratings.csv", format!("user,item\n{}", String::from_iter(clicks)));
    let rows = (0..ITEMS).map(|item| format!("{item},{}\n", describe(item)));
    sandbox.write("shop/items.csv", format!("item,{header}\n{}", String::from_iter(rows)));
    sandbox
}

fn titled_shop() -> Sandbox {
    shop("title", |item| text(item, ENGLISH))
}

fn figure(record: &Value, metric: &str) -> f64 {
    record["test"][metric].as_f64().unwrap()
}

fn listed(sandbox: &Sandbox, line: &str) -> Vec<usize> {
    sandbox.column(line, "item").split(' ').map(|item| item.parse().unwrap()).collect()
}

#[test]
fn held_out_items_are_found_by_any_kind_of_description_in_any_language() {
    let numbers = |item: usize| [1000.0 * (item % 2) as f64, 0.001 * (item / 2 % 2) as f64, (item % 7) as f64];
    let mut shops = vec![
        shop("embedding", |item| format!("\"{:?}\"", numbers(item))),
        shop("f0,f1,f2", |item| numbers(item).map(|number| number.to_string()).join(",")),
    ];
    for language in [ENGLISH, RUSSIAN, JAPANESE] {
        shops.push(shop("title", |item| text(item, language)));
        shops.push(shop("title,overview", |item| format!("Thing,{}", text(item, language))));
    }
    for (number, sandbox) in shops.iter().enumerate() {
        // Half of the 20 items that are ranked leaves room for all of a topic's.
        let record = sandbox.json("train content shop --split items --metrics recall@10");
        assert!(figure(&record, "recall@10") > 0.95, "shop {number}: {record}");
        assert!(figure(&record["baseline"], "recall@10") < 0.7, "shop {number}: {record}");
    }
}

#[test]
fn a_word_that_the_clicks_tie_to_a_topic_outweighs_shared_words_that_they_do_not() {
    let sandbox = shop("title", |item| match item {
        200 => "handy comet".into(),
        201 => "deluxe guitar deluxe".into(),
        _ => text(item, ENGLISH),
    });
    assert_eq!(text(0, ENGLISH), "deluxe rocket deluxe");
    let recommender = fit_all("content", &[], &Dataset::open(sandbox.path("shop")).unwrap()).recommender;
    let list = recommender.for_history(&History::liked([0]), ITEMS).unwrap();
    let place = |item: &str| list.iter().position(|entry| entry.item == item).unwrap();
    assert!(place("200") < ITEMS / TOPICS && place("201") >= ITEMS / TOPICS - 1, "{list:?}");
}

#[test]
fn a_split_of_items_shares_none_and_its_folder_gives_the_same_figures() {
    let sandbox = shop("title,overview,vector", |item| format!("Thing,{},{} 1", text(item, ENGLISH), item % 3));
    has(&sandbox.both("split shop --split items --out parts").1, &["only its 20 new items", "vectors of 2 numbers"]);
    let items_of = |part: &str| -> HashSet<String> {
        sandbox
            .read(&format!("parts/{part}.csv"))
            .lines()
            .skip(1)
            .map(|line| line.split(',').nth(1).unwrap().into())
            .collect()
    };
    let parts = ["train", "valid", "test"].map(items_of);
    assert_eq!(parts.each_ref().map(HashSet::len), [160, 20, 20]);
    assert_eq!(HashSet::<&String>::from_iter(parts.iter().flatten()).len(), CLICKED);

    let of_folder = sandbox.json("train content parts --out run");
    let of_log = sandbox.json("train content shop --split items");
    assert!((figure(&of_folder, "ndcg@100") - figure(&of_log, "ndcg@100")).abs() < 0.02);
    assert_eq!(figure(&of_folder, "coverage"), 1.0);
    sandbox.write("new.txt", Vec::from_iter(parts[2].clone()).join("\n"));
    sandbox.write("lists.csv", sandbox.ok("recommend run --all -n 100 --allow new.txt"));
    let ndcg = figure(&of_folder, "ndcg@100").to_string();
    for line in ["evaluate run parts", "evaluate lists.csv parts --metrics ndcg@100"] {
        has(&sandbox.json(line).to_string(), &[&ndcg[..10]]);
    }

    std::fs::remove_file(sandbox.path("parts/valid.csv")).unwrap();
    has(&sandbox.both("train content parts").1, &["carved from training (a tenth of the items)"]);
}

#[test]
fn what_cannot_rank_new_items_says_so() {
    let sandbox = titled_shop();
    sandbox.fails("train ease shop --split items", &["ease cannot rank items that nobody has clicked", "content"]);
    sandbox.fails("train hybrid shop --split items --set models=ease+ials", &["needs content among its models"]);
    sandbox.fails("train content shop/ratings.csv --split items", &["--items"]);
    has(&sandbox.both("compare shop --split items").1, &["ease is left out"]);
    has(&sandbox.ok("tune auto shop --split items --budget 1s"), &["content"]);
    shop("title", |item| char::from_u32(0x4e00 + item as u32).unwrap().into())
        .fails("train content shop", &["no two items share"]);
}

#[test]
fn bad_vectors_are_refused_with_their_line() {
    let with_fourth = |odd: &'static str| shop("vector", move |item| if item == 3 { odd } else { "1 2" }.into());
    with_fourth("1 2 3").fails("inspect shop", &["line 5", "3 number(s), and the first had 2"]);
    with_fourth("1 inf").fails("inspect shop", &["line 5", "`inf` in its vector is not a number"]);
    shop("vector,f0,f1", |_| "1 2,3,4".into()).fails("inspect shop", &["both `vector` and `f0`"]);
}

#[test]
fn a_blend_offers_new_items_between_known_ones_that_keep_their_order() {
    let sandbox = titled_shop();
    sandbox.ok("train hybrid shop --set models=ease+content --set new_spacing=1 --out blend");
    let list = listed(&sandbox, "recommend blend --user u1 -n 45 --explain");
    assert!(list.iter().any(|&item| item >= CLICKED), "{list:?}");
    assert!(list[..25].iter().all(|item| item % TOPICS == 1), "{list:?}");
    assert_eq!(listed(&sandbox, "similar blend 201 -n 1")[0] % TOPICS, 1);
    sandbox.write("only-new.txt", "202\n");
    assert_eq!(listed(&sandbox, "recommend blend --history only-new.txt -n 1")[0] % TOPICS, 2);

    let [blend, alone] = ["hybrid --set models=ials+content", "content"]
        .map(|model| figure(&sandbox.json(&format!("train {model} shop --split items")), "ndcg@100"));
    assert!((blend - alone).abs() < 1e-3, "{blend} and {alone}");
}

#[test]
fn titles_that_say_nothing_leave_a_blends_known_items_as_they_were() {
    let sandbox = shop("title", |item| text(item / TOPICS, ENGLISH));
    let blend = sandbox.json("train hybrid shop --set models=item-knn+content --set weights=1+9 --out blend");
    let alone = sandbox.json("train item-knn shop --out alone");
    assert!(figure(&blend, "ndcg@100") > figure(&alone, "ndcg@100") - 1e-3, "{blend} and {alone}");
    let [blend, alone] = ["blend", "alone"].map(|run| listed(&sandbox, &format!("recommend {run} --user u2 -n 20")));
    assert_eq!(blend, alone);
}
