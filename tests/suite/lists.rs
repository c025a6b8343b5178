//! Who gets which recommendations.

use crate::support::*;
use tchrec::{Dataset, History};

const TITLES: &str = "anime_id,name,genre,type
1,Gintama&#039;,\"Comedy, Action\",TV
2,\"American President, The (1995)\",Drama,Movie
3,=1+1,Comedy,TV
4,<script>alert(1)</script>,Drama,TV
5,Toy Story 2 (1999),Comedy,Movie
6,Six,Drama,TV
7,Seven,Comedy,TV
8,Eight,Drama,TV
9,Nine,Comedy,TV
10,Ten,Drama,TV
11,Never Rated,\"Comedy, Action\",TV
";

/// Item n is loved by the users from n up, so popularity falls with the id. User 10 has seen everything.
fn staircase(model: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let rows: String = (1..=10).flat_map(|user| (1..=user).map(move |item| format!("{user},{item},10\n"))).collect();
    sandbox.write("data/rating.csv", format!("user_id,anime_id,rating\n{rows}0,10,1\n"));
    sandbox.write("data/anime.csv", TITLES);
    fit_all(model, &[], &Dataset::open(sandbox.path("data")).unwrap()).save(sandbox.path("run")).unwrap();
    sandbox
}

fn items(sandbox: &Sandbox, options: &str) -> String {
    sandbox.column(&format!("recommend run {options}"), "item")
}

#[test]
fn seen_items_and_filters_leave_exactly_the_rest() {
    let sandbox = staircase("popular");
    sandbox.write("no.txt", "2\nSix\n");
    sandbox.write("empty.txt", "");
    sandbox.write("sold-out.csv", "item,quantity\n2,0\n999,0\n");
    for (options, expected) in [
        ("--user 9 -n 3", "10"),
        ("--user 10", ""),
        ("--user 0 -n 20", "1 2 3 4 5 6 7 8 9"),
        ("--user 1 -n 3 --exclude 2 --exclude 4", "3 5 6"),
        ("--user 1 -n 4 --exclude no.txt", "3 4 5 7"),
        ("--user 1 -n 2 --exclude empty.txt", "2 3"),
        ("--user 1 -n 2 --exclude sold-out.csv --exclude 3,998", "4 5"),
        ("--user 1 --allow empty.txt", ""),
        ("--user 1 --allow 9,1,7", "7 9"),
        ("--user 1 -n 3 --genre comedy", "3 5 7"),
    ] {
        assert_eq!(items(&sandbox, options), expected, "{options}");
    }
    sandbox.fails("recommend run --user nobody", &["`nobody`"]);
    sandbox.fails("recommend run --user 1 --genre Opera", &["opera", "Comedy"]);
    has(&sandbox.both("recommend run --user 1 --exclude Sevn").1, &["did you mean", "Seven", "1 item(s) of a filter"]);
    sandbox.fails("recommend run --user 1 --exclude mislaid.txt", &["cannot open mislaid.txt"]);
}

#[test]
fn a_list_is_read_however_it_is_written() {
    let sandbox = staircase("popular");
    let entry = |id: u32, rest: &str| format!("<anime><series_animedb_id>{id}</series_animedb_id>{rest}</anime>");
    let export = [
        entry(
            1,
            "<series_title><![CDATA[Gintama']]></series_title><my_score>9</my_score><my_status>Completed</my_status>",
        ),
        entry(2, "<my_score>0</my_score><my_status>Dropped</my_status>"),
        entry(3, "<my_status>Plan to Watch</my_status>"),
        entry(5, "<my_status>Watching</my_status>"),
        entry(50_000, "<my_score>8</my_score>"),
    ];
    let export = format!("<?xml version=\"1.0\"?>\n<myanimelist>{}</myanimelist>", export.concat());
    for form in [
        b"1\n2\n5\n".to_vec(),
        b"item,rating\r\n1,9\r\n2,3\r\n5,\r\n".to_vec(),
        b"1;9\n2;3\n5;8,5\n".to_vec(),
        b"gintama'\nthe american president\ntoy story 2\n".to_vec(),
        b"Gintama', 9\nAmerican President, The, 3\nToy Story 2, 8\n".to_vec(),
        b"Title\tScore\nGintama&#039;\t9\nThe American President (1995)\t3\nTOY STORY 2\t8\n".to_vec(),
        b"1,9,978300760\n2,3,978300761\n5,8,978300762\n".to_vec(),
b"id,title,rating\n3,Gintama',9\n4,The American President,3\n6,Toy Story 2,8\n7,Absent,8\n".to_vec(),
b"Date,Name,Year,Rating\n2020-01-01,Gintama',2011,9\n2020-01-01,The American President,1995,3\n2020-01-01,Toy Story 2,1999,8\n".to_vec(),
b"1 9\nAmerican President, The (1995) 3\nToy Story 2 (1999) 8\n".to_vec(),
export.clone().into_bytes(),
        gzip(export.as_bytes()),
    ] {
        sandbox.write("list", &form);
        assert_eq!(items(&sandbox, "--history list -n 3"), "3 4 6", "{}", String::from_utf8_lossy(&form));
    }
    has(&sandbox.both("recommend run --history list").1, &["3 listed item(s) found, 1 unknown"]);
    sandbox.write("typo", "Six\nToy Stroy 2\n");
    has(&sandbox.both("recommend run --history typo").1, &["did you mean \"Toy Story 2 (1999)\""]);
    sandbox.write("many", "user,item\nann,1\nbob,2\n");
    has(&sandbox.ok("recommend run --history many -n 1"), &["ann,1,2,", "bob,1,1,10,Gintama'"]);
    sandbox.write("off", "1,12\n");
    sandbox.fails("recommend run --history off", &["12", "from 1 to 10"]);
}

#[test]
fn predict_takes_titles_and_evaluate_refuses_another_scale() {
    let sandbox = staircase("mean");
    sandbox.write("pairs", "user,title\n1,ten\n");
    has(&sandbox.ok("predict run pairs"), &["1,ten,5.5"]);
    sandbox.write("percent", "1,1,80\n1,2,30\n");
    sandbox.fails("evaluate run percent", &["30 to 80", "1 to 10"]);
}

#[test]
fn titles_stay_text() {
    let sandbox = staircase("popular");
    has(&sandbox.ok("recommend run --user 1"), &[",'=1+1\n"]);
    sandbox.ok("compare data --models popular,content --split random --out report");
    let page = sandbox.read("report/report.html");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
    sandbox.ok("split data --out split");
    has(&sandbox.read("split/items.csv"), &["3,'=1+1,"]);
    let items = Dataset::open(sandbox.path("split")).unwrap().items().clone();
    assert_eq!(items.label(items.ids().index("3").unwrap()), "=1+1");
}

#[test]
fn content_offers_a_title_that_nobody_rated_and_says_why() {
    has(&staircase("content").ok("recommend run --user 1 -n 1 --explain"), &[",11,", "Never Rated,Gintama'"]);
}

#[test]
fn sampling_negatives_ends_for_someone_who_clicked_everything() {
    assert_eq!(items(&staircase("neumf"), "--user 10"), "");
}

#[test]
fn ties_fall_in_order_of_id() {
    let data = Sandbox::new().open("user,item\n1,c\n2,a\n3,10\n4,b\n5,9\n").unwrap();
    assert_eq!(items_for(&fit_all("popular", &[], &data).recommender, "2", 4), ["9", "10", "b", "c"]);
}

#[test]
fn a_title_with_two_ratings_does_not_top_a_list() {
    let rows: String = (0..100).map(|user| format!("{user},known,4\n{user},other,3\n")).collect();
    let data = Sandbox::new().open(format!("user,item,rating\n{rows}1,obscure,5\n2,obscure,5\nme,other,3\n")).unwrap();
    assert_eq!(items_for(&fit_all("mean", &[], &data).recommender, "me", 5), ["known", "obscure"]);
}

#[test]
fn lists_are_ranked_on_raw_scores_and_shown_clipped() {
    // With fans' and critics' biases added to them, both `good` and `best` pass the top of the scale.
    let rows: String =
        (0..30).map(|user| format!("{user},good,3\n{user},best,4\n{user},poor,1\n{user},weak,1\n")).collect();
    let data = Sandbox::new().open(format!("user,item,rating\n{rows}fan,poor,5\nfan,weak,5\n")).unwrap();
    let recommender = fit_all("bias", &["regularization=0.01", "learning_rate=0.05"], &data).recommender;
    let list = recommender.for_user("fan", 2).unwrap();
    assert_eq!(list.iter().map(|entry| (entry.item, entry.score)).collect::<Vec<_>>(), [("best", 5.0), ("good", 5.0)]);
}

#[test]
fn ease_on_a_large_catalogue_keeps_its_ids_and_its_rare_items() {
    // Each user has two items of their own, and all but the first users' are clicked twice.
    let rows: String = (0..4100)
        .chain(100..4100)
        .enumerate()
        .map(|(user, pair)| format!("{user},a{pair}\n{user},b{pair}\n"))
        .collect();
    let run = fit_all("ease", &["discount=0"], &Sandbox::new().open(format!("user,item\n{rows}")).unwrap());
    assert_eq!(run.record.settings["block"], 1024);
    for (pair, clicks) in [(7, 1.0), (4000, 2.0)] {
        let best = &run.recommender.for_history(&History::liked([format!("a{pair}")]), 1).unwrap()[0];
        let weight = clicks / (clicks / 0.5 + 50.0);
        assert!(best.item == format!("b{pair}") && (best.score - weight).abs() < 1e-5, "{best:?}");
    }
}

#[test]
fn a_vector_of_zeros_is_like_nothing() {
    let data = checkerboard(&Sandbox::new(), 20, 10);
    let recommender = fit_all("nmf", &["regularization=1e9"], &data).recommender;
    let list = recommender.similar("1", &tchrec::Request::top(9), &tchrec::Quiet).unwrap();
    assert!(list.len() == 9 && list.iter().all(|entry| entry.score == 0.0), "{list:?}");
}

#[test]
fn a_model_is_shared_without_histories() {
    let sandbox = staircase("ease");
    std::fs::remove_file(sandbox.path("run/histories.safetensors")).unwrap();
    sandbox.fails("recommend run --user 1", &["histories.safetensors", "--history"]);
    assert_eq!(
        tchrec::Recommender::load(sandbox.path("run")).unwrap().for_history(&History::liked([1]), 3).unwrap().len(),
        3
    );
}
