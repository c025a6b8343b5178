//! Files that could be read two ways, or that look so and are not.

use crate::support::*;
use tchrec::{Dataset, DateOrder, Decimal, Lab, Protocol};

/// Synthetic: `count` rows whose ratings go round `usual`, and then a row for each of `odd`.
fn ratings(usual: &[f32], count: usize, odd: &[f32]) -> String {
    let values = usual.iter().cycle().take(count).chain(odd);
    let rows: String = values.enumerate().map(|(row, rating)| format!("{},{},{rating}\n", row / 7, row % 23)).collect();
    format!("user,item,rating\n{rows}")
}

#[test]
fn each_refusal_names_an_option_that_then_reads_the_file() {
    let sandbox = Sandbox::new();
    for (file, option, rows) in [
        ("wide.csv", "--layout wide", 163),
        ("adjacency.txt", "--layout adjacency", 21),
        ("thousands.csv", "--decimal point", 4),
        ("dislikes.csv", "--events 'dislike=0,like=3'", 24),
        ("zero-is-unrated.csv", "--unrated 0", 18),
        ("zero-is-unrated.csv", "--unrated none", 48),
        ("plays.csv", "--weight-column 3", 481),
    ] {
        let command = format!("inspect '{}'", case(&format!("files/{file}")));
        sandbox.fails(&command, &[file, option]);
        assert_eq!(sandbox.json(&format!("{command} {option}"))["ratings"], rows, "{file}");
    }
}

#[test]
fn the_most_telling_name_wins_and_equals_are_refused() {
    let sandbox = Sandbox::new();
    for header in [
        "user,item,artist_id",
        "user,title,content",
        "user,track_id,artist_id",
        "user,movie_id,title",
        "user,StockCode,Description",
    ] {
        assert_eq!(triples(&sandbox.open(format!("{header}\nann,right,wrong\n")).unwrap())[0].1, "right", "{header}");
    }
    for (text, option) in [
        ("user,song_id,track_id\nann,a,b\n", "--item-column 3"),
        ("user,item,rating,user_rating\nann,a,4.2,5\n", "--rating-column 4"),
        ("customer_id,member_id,item\n1,2,a\n", "--user-column 2"),
        ("order_id,customer_id,item_id,product_id\n1,ann,1,a\n", "--item-column 4"),
        ("1,2015-03-29T11:04:51Z,2145,0\n", "--item-column"),
        ("1 109 7 2 2 1400891417\n", "--rating-column"),
        (",0,1,2\n0,1,109,4\n", "--user-column"),
        ("user,item,status\n1,a,Completed\n1,b,Plan to Watch\n", "--events"),
        ("user\titem\trating\treview\n1\ta\t5\t\"Great\n1\tb\t4\ta 15\"\n", "line 2 opens a quote"),
        ("a,b;c,d;e\nf,g;h,i;j\n", "--separator"),
    ] {
        has(&message(sandbox.open(text)), &[option]);
    }
    let words: String = ["ann", "bob", "cat"]
        .iter()
        .flat_map(|user| ["Heat", "Up", "Jaws", "Big"].map(|film| format!("{user},{film}\n")))
        .collect();
    assert_eq!(sandbox.open(&words).unwrap().rows().len(), 12);
    has(&message(sandbox.open(format!("who,what\n{words}"))), &["line 1", "--header"]);
}

#[test]
fn titles_join_on_the_column_that_covers_the_items_or_ask() {
    let sandbox = Sandbox::new();
    sandbox.write("ratings.csv", "user,book_id,rating\nann,1,5\nann,2,3\n");
    sandbox.write("books.csv", "id,book_id,title\n1,2,One\n2,1,Two\nexported today\n");
    sandbox.fails("inspect ratings.csv --items books.csv", &["`id`", "`book_id`", "--items-column"]);
    has(
        &sandbox.both("inspect ratings.csv --items books.csv --items-column id").1,
        &["2 of 2 items by `id`, and 0 more"],
    );
}

#[test]
fn a_comma_is_decimal_only_on_evidence() {
    let sandbox = Sandbox::new();
    let read = |cells: &str, decimal| {
        let rows: String = cells.split(' ').enumerate().map(|(item, cell)| format!("ann;{item};{cell}\n")).collect();
        sandbox.open_with(rows, |options| options.decimal = decimal).map(|data| data.rows().ratings().to_vec())
    };
    assert_eq!(read("1,250 4,5", None).unwrap(), [1.25, 4.5]);
    assert_eq!(read("1.250 4.5", None).unwrap(), [1.25, 4.5]);
    assert_eq!(read("1,250 1,000.5", Some(Decimal::Point)).unwrap(), [1250.0, 1000.5]);
    assert_eq!(read("1.250 4,5", Some(Decimal::Comma)).unwrap(), [1250.0, 4.5]);
    for cells in ["1,250 900", "1.250 4,5", "3 1,000.5"] {
        has(&message(read(cells, None)), &["line", "--decimal"]);
    }
}

#[test]
fn a_point_among_whole_counts_may_group_thousands() {
    let sandbox = Sandbox::new();
    let last_two = |usual: &str, cells: [&str; 2], decimal| {
        // The last rows lie past the sample, and in another block.
        let counts = std::iter::repeat_n(usual, 40_000).chain(cells);
        let rows = String::from_iter(counts.enumerate().map(|(item, count)| format!("ann;{item};{count}\n")));
        let data = sandbox.open_with(format!("user;item;quantity\n{rows}"), |options| options.decimal = decimal);
        data.map(|data| data.rows().amounts().unwrap()[40_000..].to_vec())
    };
    has(&message(last_two("3", ["1.200", "2.500"], None)), &["`1.200` on line 40002", "--decimal"]);
    assert_eq!(last_two("3", ["1.200", "7"], Some(Decimal::Comma)).unwrap(), [1200.0, 7.0]);
    assert_eq!(last_two("3", ["1.250", "7"], Some(Decimal::Point)).unwrap(), [1.25, 7.0]);
    assert_eq!(last_two("3", ["1.250", "0.5"], None).unwrap(), [1.25, 0.5]);
    assert_eq!(last_two("3.5", ["1.250", "7"], None).unwrap(), [1.25, 7.0]);
    assert_eq!(last_two("3.000", ["1.250", "7.000"], None).unwrap(), [1.25, 7.0]);
    assert_eq!(last_two("3", ["1\u{a0}200", "2\u{202f}500"], None).unwrap(), [1200.0, 2500.0]);
}

#[test]
fn fractions_of_a_time_and_a_separate_clock_order_the_rows() {
    let sandbox = Sandbox::new();
    let clicks = Dataset::open(case("files/milliseconds.csv")).unwrap();
    let last = Protocol::Last.divide(clicks.rows(), 1).unwrap().test.hidden;
    assert!(last.len() == 3 && last.items().iter().all(|&item| clicks.items().ids().name(item) == "i5"));
    assert_eq!(triples(&Dataset::open(case("files/day-numbers.csv")).unwrap())[0].2, 5.0);
    for text in [
        "user,item,rating,time\n1,1,5,1700000000.75\n1,1,2,1700000000\n1,1,3,1700000000.5\n",
        "user,item,rating,date,time\n1,1,5,2024-01-01,18:00\n1,1,2,2024-01-01,09:00\n",
    ] {
        assert_eq!(sandbox.open(text).unwrap().rows().ratings(), [5.0], "{text}");
    }
    for (order, latest) in [(DateOrder::DayFirst, 5.0), (DateOrder::MonthFirst, 2.0)] {
        let text = "user,item,rating,date\n1,1,5,01/02/2021\n1,1,2,02/01/2021\n";
        assert_eq!(sandbox.open_with(text, |options| options.dates = Some(order)).unwrap().rows().ratings(), [latest]);
    }
}

#[test]
fn a_shop_log_is_read_as_it_is() {
    let orders = Dataset::open(case("files/orders.csv")).unwrap();
    assert!(orders.rows().len() == 36 && orders.rows().times().is_some());
    has(&orders.summary().join("\n"), &["12 row(s) with no user"]);
    let data = Sandbox::new().open("user,item,clicks,price\na,x,0,2.5\nb,x,3,2.5\nNULL,x,1,2.5\nc,y,-1,9\n").unwrap();
    assert_eq!(triples(&data), [("b".into(), "x".into(), 1.0)]);
}

#[test]
fn a_dislike_is_never_a_click_or_offered_again() {
    let sandbox = Sandbox::new();
    let log = "user,item,what\nann,a,like\nann,a,skip\nann,b,view\nbob,a,like\nbob,c,view\n";
    has(&message(sandbox.open(log)), &["line 3", "`what`", "--events"]);
    let events = |pairs: &[(&str, f32)]| Vec::from_iter(pairs.iter().map(|&(kind, weight)| (kind.to_owned(), weight)));
    has(
        &message(sandbox.open_with(log, |options| options.events = events(&[("like", 1.0), ("skip", 0.0)]))),
        &["line 4", "`view`"],
    );
    let data = sandbox
        .open_with(log, |options| options.events = events(&[("like", 5.0), ("view", 1.0), ("skip", 0.0)]))
        .unwrap();
    assert_eq!(items_for(&fit_all("popular", &[], &data).recommender, "ann", 5), ["c"]);
    assert_eq!(sandbox.open("user,item,event\n1,a,view\n1,b,addtocart\n2,a,transaction\n").unwrap().rows().len(), 3);
}

#[test]
fn a_few_stray_ratings_never_set_the_scale() {
    let sandbox = Sandbox::new();
    let stars = [1.0, 2.0, 3.0, 4.0, 5.0];
    for (count, odd) in
        [(2000, &[99.0][..]), (2000, &[6.0]), (2000, &[10.0, 45.0, 55.0]), (2000, &[-4.0]), (20, &[44.0])]
    {
        let text = ratings(&stars, count, odd);
        let listed = Vec::from_iter(odd.iter().map(f32::to_string));
        has(
            &message(sandbox.open(&text)),
            &[&format!("line {}", count + 2), &format!("--unrated {}", listed.join(","))],
        );
        let scale = sandbox.open_with(&text, |options| options.unrated = Some(listed)).unwrap().scale();
        assert_eq!([scale.low, scale.high], [1.0, 5.0]);
    }
    for usual in
        [&[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 2.0, 3.0, 3.0, 3.0][..], &[-1.0, 1.0, 2.0, 3.0], &[99.0, -2.5, 8.0]]
    {
        has(&message(sandbox.open(ratings(usual, 200, &[]))), &[&format!("--unrated {}", usual[0])]);
    }
}

#[test]
fn a_typing_slip_is_seen_on_any_scale() {
    let steps = |low: i32, high: i32, step: f32| Vec::from_iter((low..=high).map(|count| count as f32 * step));
    for (usual, slip) in
        [(steps(0, 1, 1.0), 2.0), (steps(1, 8, 0.125), 4.0), (steps(-10, 10, 1.0), 25.0), (steps(1, 100, 1.0), 150.0)]
    {
        has(&message(Sandbox::new().open(ratings(&usual, 2000, &[slip]))), &[&format!("--unrated {slip}")]);
    }
}

#[test]
fn zeros_that_fill_a_wide_table_are_asked_about() {
    let sandbox = Sandbox::new();
    sandbox.write("wide.csv", "user,Heat,Up,Jaws,Big\nann,5,0,0,3\nbob,0,4,0,0\ncat,1,0,2,0\n");
    sandbox.fails("inspect wide.csv --layout wide", &["--unrated 0"]);
    assert_eq!(sandbox.json("inspect wide.csv --layout wide --unrated 0")["ratings"], 5);
}

#[test]
fn ordinary_scales_with_rare_ends_are_no_cause_for_doubt() {
    for (usual, odd) in [
        (&[0.0, 1.0][..], &[][..]),
        (&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0], &[]),
        (&[-1.0, 0.0, 1.0], &[]),
        (&[4.0, 5.0], &[1.0]),
        (&[6.0, 7.0, 8.0], &[1.0, 10.0]),
        (&[50.0, 70.0, 90.0], &[0.0, 99.0, 100.0]),
    ] {
        assert_eq!(Sandbox::new().open(ratings(usual, 300, odd)).unwrap().rows().len(), 300 + odd.len());
    }
}

#[test]
fn counts_in_a_rating_column_are_named_as_the_cause() {
    let plays = Vec::from_iter((1..=300).map(|rank| (300.0 / (rank as f32 + 20.0)).powi(2).ceil()));
    let data = Sandbox::new().open(ratings(&plays, 300, &[])).unwrap();
    has(&message(Lab::default().train("ease", &[], &data)), &["counts", "--weight-column", "--min-rating"]);
}
