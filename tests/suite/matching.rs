//! Personal lists as sites export them. Every title, id and rating here is invented.

use crate::support::*;

const TITLES: &str = "1,Red Harbour (1982)\n2,Night Ferry (2004)\n3,Night Ferry (1951)\n4,Paper Moth (2010)\n\
    5,Salt Road (2012)\n6,Salt Road 2 (2015)\n7,1917 (2019)\n1917,Tin Crown (1998)\n";

/// A `popular` run, where `column` names the items and the ratings go up to `top`, or are absent for 0.
fn run(column: &str, top: u32, titles: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let rating = |user: u32| if top == 0 { String::new() } else { format!(",{}", 1 + user % top) };
    let pairs =
        (0..20).flat_map(|user| [1, 2, 3, 4, 5, 6, 7, 1917].map(|item| format!("{user},{item}{}\n", rating(user))));
    let header = if top == 0 { "" } else { ",rating" };
    sandbox.write("data/ratings.csv", format!("user,{column}{header}\n{}", String::from_iter(pairs)));
    if !titles.is_empty() {
        sandbox.write("data/items.csv", format!("item,title\n{titles}"));
    }
    fit_all("popular", &[], &tchrec::Dataset::open(sandbox.path("data")).unwrap()).save(sandbox.path("run")).unwrap();
    sandbox
}

/// Each entry's item, or else its outcome.
fn matched(sandbox: &Sandbox, name: &str, list: &str) -> String {
    sandbox.write(name, list);
    let rows = sandbox.json(&format!("recommend run --history {name} --show-matches"))["matches"].clone();
    let shown = |row: &serde_json::Value| {
        row[if row["outcome"] == "found" { "item" } else { "outcome" }].as_str().unwrap().to_owned()
    };
    Vec::from_iter(rows.as_array().unwrap().iter().map(shown)).join(" ")
}

fn has_likes(sandbox: &Sandbox, list: &str, options: &str) -> bool {
    sandbox.write("list", list);
    !sandbox.both(&format!("recommend run --history list {options}")).1.contains("liked nothing")
}

fn myanimelist(entries: &[(u32, &str, &str)]) -> String {
    let entry = |(id, title, status): &(u32, &str, &str)| {
        format!(
            "<anime><series_animedb_id>{id}</series_animedb_id><series_title><![CDATA[{title}]]></series_title><my_score>0</my_score><my_status>{status}</my_status></anime>"
        )
    };
    format!("<myanimelist>{}</myanimelist>", String::from_iter(entries.iter().map(entry)))
}

#[test]
fn letterboxd_years_tell_remakes_apart() {
    let sandbox = run("movieId", 5, TITLES);
    let rows =
        ["Red Harbour,2019", "Night Ferry,1951", "Night Ferry,2005", "Night Ferry,", "1917,2019", "Salt Road 3,2018"];
    let list = format!(
        "Date,Name,Year,Letterboxd URI\n{}",
        String::from_iter(rows.map(|row| format!("2024-01-01,{row},x\n")))
    );
    assert_eq!(matched(&sandbox, "watched.csv", &list), "unknown 3 2 ambiguous 7 unknown");
    assert_eq!(matched(&sandbox, "watchlist.csv", &list), ["planned"; 6].join(" "));
    assert_eq!(sandbox.column("recommend run --user 0 --allow watchlist.csv", "item"), "");
    sandbox.write("one", "4");
    assert_eq!(sandbox.column("recommend run --history one --allow watchlist.csv", "item"), "2 3 7");
}

#[test]
fn a_year_in_a_column_of_the_titles_file_counts_too() {
    let sandbox = run("item", 5, "");
    sandbox.write("titles.csv", "item,title,year\n1,Red Harbour,1982\n2,Red Harbour,2019\n");
    sandbox.ok("train popular data --items titles.csv --out run --force");
    assert_eq!(matched(&sandbox, "list", "Red Harbour (2019)\nRed Harbour (1950)\n"), "2 unknown");
}

#[test]
fn imdb_ratings_need_their_scale_and_are_then_mapped() {
    let sandbox = run("movieId", 5, TITLES);
    let list = |rating: u32| {
        format!(
            "Const,Your Rating,Date Rated,Title,Title Type,IMDb Rating,Runtime (mins),Year,Num Votes\ntt01,{rating},2024-01-01,Paper Moth,Movie,7.7,101,2010,5000\n"
        )
    };
    sandbox.write("list", list(4));
    sandbox.fails("recommend run --history list", &["--list-scale 1-10"]);
    assert!(has_likes(&sandbox, &list(8), "--list-scale 1-10"));
    assert!(!has_likes(&sandbox, &list(7), "--list-scale 1-10"));
    sandbox.fails("recommend run --history list --list-scale 1-5", &["outside --list-scale 1-5"]);
}

#[test]
fn five_stars_do_not_pass_for_dislikes_out_of_ten() {
    let sandbox = run("item", 10, TITLES);
    let list = "Name,Rating\nPaper Moth,4\nSalt Road,1\n";
    sandbox.write("list", list);
    sandbox.fails("recommend run --history list", &["from 1 to 4", "--list-scale"]);
    assert!(has_likes(&sandbox, list, "--list-scale 1-5"));
    assert!(!has_likes(&sandbox, list, "--list-scale 1-10"));
}

#[test]
fn a_low_rating_is_no_like_for_a_model_of_clicks() {
    let sandbox = run("item", 0, TITLES);
    assert!(has_likes(&sandbox, "Paper Moth,5\nSalt Road,1\n", ""));
    assert!(!has_likes(&sandbox, "Paper Moth,2\nSalt Road,1\n", ""));
    assert!(!has_likes(&sandbox, "Paper Moth,6\nSalt Road,4\n", ""));
    assert_eq!(sandbox.column("recommend run --history list -n 4", "item"), "1 2 3 6");
    sandbox.write("list", "Paper Moth,1\n");
    sandbox.fails("recommend run --history list", &["--list-scale", "--rating-column none"]);
}

#[test]
fn a_goodreads_id_counts_only_beside_a_title_that_agrees() {
    let rows = [
        "2,A Wholly Different Book,5,read",
        "900,\"Paper Moth (Moths, #1)\",4,read",
        "5,Salt Road 3,4,read",
        "1,Red Harbor,0,currently-reading",
        "6,Salt Road 2,0,to-read",
    ];
    let list = format!("Book Id,Title,My Rating,Exclusive Shelf\n{}", rows.join("\n"));
    assert_eq!(matched(&run("book_id", 5, TITLES), "list", &list), "unknown 4 unknown 1 planned");
    assert_eq!(matched(&run("movieId", 5, TITLES), "list", &list), "unknown unknown unknown 1 planned");
}

#[test]
fn a_myanimelist_export_matches_only_an_anime_catalogue() {
    let list = myanimelist(&[(4, "Kami no Ga", "Completed"), (5, "", "Dropped"), (1, "Red Harbour", "6")]);
    for titles in [TITLES, ""] {
        assert_eq!(matched(&run("anime_id", 10, titles), "list", &list), "4 5 planned");
        let other = run("item", 10, titles);
        assert_eq!(matched(&other, "list", &list), "unknown unknown planned");
        other.fails("recommend run --history list", &["none of the 2", "another catalogue"]);
    }
}

#[test]
fn planned_titles_are_unseen_however_that_is_spelt() {
    let sandbox = run("item", 5, TITLES);
    let planned = [
        "Plan to Watch",
        "plan_to_watch",
        "PLANNING",
        "to-read",
        "Want to Read",
        "wishlist",
        "watchlist",
        "unwatched",
        "not started",
    ];
    for (words, outcome) in [
        (&planned[..], "planned"),
        (&["Completed", "on-hold", "watching", "read", "dropped"], "4"),
        (&["someday"], "unclear status"),
    ] {
        let rows = String::from_iter(words.iter().map(|word| format!("Paper Moth,{word}\n")));
        assert_eq!(matched(&sandbox, "list", &format!("title,status\n{rows}")), vec![outcome; words.len()].join(" "));
    }
}

#[test]
fn a_title_that_is_or_ends_in_a_number_is_a_title() {
    let sandbox = run("item", 5, TITLES);
    assert_eq!(matched(&sandbox, "list", "Salt Road 2\nSalt Road 3\n1917\nSalt Road,2\n"), "6 unknown 7 5");
    assert_eq!(matched(&sandbox, "list", "4\n1917\n"), "4 1917");
    sandbox.ok(&format!("train ease '{}' --out run --force", case("lists/titles-as-ids.csv")));
    assert_eq!(matched(&sandbox, "list", "Toy Story 2\nToy Story 9\nJaws 2\n"), "Toy Story 2 unknown unknown");
    sandbox.write("mine", "Up");
    sandbox.write("no", "Toy Story 2");
    assert_eq!(
        sandbox.column("recommend run --history mine --allow 'Toy Story' --allow no --exclude no", "item"),
        "Toy Story"
    );
}

#[test]
fn a_year_a_kind_or_another_sites_number_contradicts_however_it_is_written() {
    let sandbox = run("movieId", 5, TITLES);
    for (list, expected) in [
        ("title,release_date\nRed Harbour,2019-01-14\nPaper Moth,2010-03-01\n", "unknown 4"),
        (
            r#"[{"type": "movie", "movie": {"title": "Red Harbour", "year": 2019}}, {"type": "show"}]"#,
            "unknown unknown",
        ),
        ("Red Harbour, 2019\nNight Ferry, 1951\n", "unknown 3"),
        ("Paper Moth,2010,4\nRed Harbour,2019,5\n", "4 unknown"),
        ("Title,Title Type\nPaper Moth,TV Episode\nSalt Road,Movie\n", "unknown 5"),
        ("Title,Authors\nPaper Moth,Someone\n", "unknown"),
        ("tmdbId,rating\n4,5\n", "unknown"),
        ("title,category\nPaper Moth,wishlist\n", "planned"),
    ] {
        assert_eq!(matched(&sandbox, "list", list), expected, "{list}");
    }
    assert!(has_likes(&sandbox, "Name,Rating\nPaper Moth,5\nPaper Moth,\n", ""));
    assert!(!has_likes(&sandbox, "title,status\nPaper Moth,disliked\n", ""));
    assert_eq!(
        matched(&run("anime_id", 10, TITLES), "list", &myanimelist(&[(99, "Paper Moth", "Completed")])),
        "unknown"
    );
}
