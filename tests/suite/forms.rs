//! Tables as other programs write them, and the limits on each form.

use crate::support::*;
use tchrec::{Dataset, Layout, ReadOptions};

fn long_ids() -> Vec<(String, String, f32)> {
    let rows = [
        ("9007199254740992", "10", 4.5),
        ("9007199254740992", "20", 3.0),
        ("9007199254740993", "10", 1.0),
        ("3", "30", 0.5),
    ];
    rows.map(|(user, item, rating)| (user.into(), item.into(), rating)).into()
}

#[test]
fn parquet_and_workbooks_keep_long_ids_and_the_order_of_times() {
    for file in ["pandas.parquet", "duckdb.parquet", "spark.parquet", "pandas.xlsx", "pandas.ods"] {
        let data = Dataset::open(case(&format!("written-by/{file}"))).unwrap();
        assert_eq!(triples(&data), long_ids(), "{file}");
        assert!(data.rows().times().unwrap().is_sorted_by(|earlier, later| earlier > later), "{file}");
    }
    for file in ["rounded.parquet", "rounded.xlsx"] {
        has(&message(Dataset::open(case(&format!("written-by/{file}")))), &[file, "rounded", "as text"]);
    }
}

#[test]
fn a_workbook_gives_its_ratings_and_its_titles_from_their_own_sheets() {
    let workbook = case("written-by/pandas.xlsx");
    let options = ReadOptions { items: Some(workbook.clone().into()), ..Default::default() };
    assert_eq!(Dataset::open_with(&workbook, &options).unwrap().items().label(1), "Twenty");
    Sandbox::new().fails(&format!("inspect '{workbook}' --sheet Titles"), &["no user column", "`title`"]);
}

#[test]
fn json_is_read_as_lines_or_an_array_with_errors_by_line() {
    let sandbox = Sandbox::new();
    let objects = |object: fn(&(String, String, f32)) -> String| Vec::from_iter(long_ids().iter().map(object));
    let flat = objects(|(user, item, rating)| format!(r#"{{"user": {user}, "item": "{item}", "rating": {rating}}}"#));
    let nested = objects(|(user, item, rating)| {
        format!("{{\n\"user\": {{\"id\": {user}}},\n\"item\": {item}, \"stars\": {rating}\n}}")
    });
    for text in [flat.join("\n"), format!("[{}]", flat.join(",")), format!("[\n{}\n]\n", nested.join(",\n"))] {
        assert_eq!(triples(&sandbox.open(&text).unwrap()), long_ids(), "{text}");
    }
    let huge = r#"{"user": 100000000000000000000001, "item": 1} {"user": 100000000000000000000002, "item": 1}"#;
    assert_eq!(sandbox.open(huge).unwrap().users().name(1), "100000000000000000000002");
    let late = format!("{}{}", "{\"user\": 1, \"item\": 1}\n".repeat(500), flat[3]);
    assert_eq!(triples(&sandbox.open(late).unwrap()), long_ids()[3..]);
    has(&message(sandbox.open(format!("{}\n\n{}", flat[0], flat[1].replace(": 3}", ": \"x\"}")))), &["line 3", "`x`"]);
    has(&message(sandbox.open(format!("{}\n{{\"user\": }}", flat[0]))), &["line 2", "bad JSON"]);
    has(&message(sandbox.open(format!("[{},", flat[0]))), &["never closes"]);
}

#[test]
fn parts_are_one_table_in_a_folder_a_zip_or_partitions() {
    let sandbox = Sandbox::new();
    assert_eq!(Dataset::open(case("files/parts")).unwrap().rows().len(), 48);
    let parts = [
        ("all/part-10.csv", "user,item,rating\n1,a,5\n"),
        ("all/part-2.csv", "item,user,rating\na,1,2\nb,2,3\n"),
        ("all/part-3.csv", ""),
    ];
    let expected = [("2".into(), "b".into(), 3.0), ("1".into(), "a".into(), 5.0)];
    assert_eq!(triples(&Dataset::open(sandbox.write("download", zip(&parts))).unwrap()), expected);
    sandbox.write("hive/rating=3/part-0.csv", "user,item\n2,b\n");
    sandbox.write("hive/rating=5/part-0.csv", "user,item\n1,a\n");
    assert_eq!(triples(&Dataset::open(sandbox.path("hive")).unwrap()), expected);
    sandbox.write("mixed/a.csv", "user,item,rating\n1,a,5\n");
    sandbox.write("mixed/b.csv", "user,age\n1,30\n");
    has(&message(Dataset::open(sandbox.path("mixed"))), &["a.csv", "b.csv", "different columns"]);
}

#[test]
fn a_split_is_known_by_the_words_in_its_names() {
    let rows = ["user,item\n1,a\n2,b\n3,c\n", "user,item\n1,b\n", "user,item\n1,c\n2,c\n"];
    for names in [
        ["Beauty.train.csv", "Beauty.vali.csv", "Beauty.test.csv"],
        ["train-00000-of-00001.csv", "validation-00000-of-00001.csv", "test-00000-of-00001.csv"],
        ["split=train/part-0.csv", "split=dev/part-0.csv", "split=test/part-0.csv"],
    ] {
        let sandbox = Sandbox::new();
        let data = Dataset::open(sandbox.write("set.zip", zip(&Vec::from_iter(names.into_iter().zip(rows))))).unwrap();
        let parts = data.preset().unwrap();
        assert_eq!([parts.train.len(), parts.valid.hidden.len(), parts.test.hidden.len()], [3, 1, 2], "{names:?}");
    }
    let sandbox = Sandbox::new();
    let open = |files: &[(&str, &str)]| Dataset::open(sandbox.write("set.zip", zip(files)));
    assert_eq!(open(&[("ratings.csv", rows[0]), ("ratings (1).csv", rows[1])]).unwrap().rows().len(), 4);
    has(
        &open(&[("ratings.csv", rows[0]), ("extra.csv", rows[1])]).unwrap().summary().join("\n"),
        &["not read: extra.csv"],
    );
    has(&message(open(&[("base.csv", rows[0]), ("test.csv", rows[1])])), &["no parts of one table"]);
    has(&message(open(&[("purchases.csv", rows[0]), ("returns.csv", rows[1])])), &["returns.csv", "did not like"]);
    has(&message(open(&[("part-0.csv", rows[0]), ("_delta_log/0.json", "")])), &["Delta"]);
    has(&message(open(&[("a.csv", rows[0]), ("b.csv", "user,item\n1.0,x\n2.0,x\n3.0,x\n")])), &["`1.0`"]);
}

#[test]
fn known_layouts_keep_their_titles() {
    let sandbox = Sandbox::new();
    sandbox
        .write("kaggle/rating.csv", "\"userId\",\"movieId\",\"rating\",\"timestamp\"\n1,2,3.5,2005-04-02 23:53:47\n");
    sandbox.write("kaggle/movie.csv", "\"movieId\",\"title\",\"genres\"\n2,\"Two (1995)\",\"A|B\"\n");
    sandbox.write("kaggle/tag.csv", "userId,movieId,tag\n1,2,fine\n");
    assert_eq!(Dataset::open(sandbox.path("kaggle")).unwrap().items().label(0), "Two (1995)");
    for (ratings, titles, id, title) in [
        ("typed.inter", "typed.item", "1", "Red Harbour"),
        ("typed.inter", "spaced-header.tsv", "2", "Glass Orchard"),
        ("books-rated.csv", "books-two-ids.csv", "1", "Red Harbour (1982)"),
        ("decimal.parquet", "genre-lists.parquet", "tt004", "Good, Bad and Ugly"),
    ] {
        let options = ReadOptions { items: Some(case(&format!("files/{titles}")).into()), ..Default::default() };
        let data = Dataset::open_with(case(&format!("files/{ratings}")), &options).unwrap();
        let details = data.items().details(data.items().ids().index(id).unwrap());
        assert_eq!(details.title, title);
        assert!(id != "tt004" || details.genres == ["Comedy", "Drama"]);
    }
}

#[test]
fn quotes_that_polars_would_misread_are_kept() {
    let text = "user, item, rating\n1, \"a, b\" , 1\n1,12\" Single,2\n1,\"Great\" Escape,3\n1,\"5\\\", wide\",1\nx^,\"say \"\"hi\"\"\",4";
    let items: Vec<String> =
        triples(&Sandbox::new().open(text).unwrap()).into_iter().map(|(_, item, _)| item).collect();
    assert_eq!(items, ["a, b", "12\" Single", "\"Great\" Escape", "5\", wide", "say \"hi\""]);
}

#[test]
fn line_breaks_in_fields_survive_any_cut_between_blocks() {
    let sandbox = Sandbox::new();
    let rows: String = (0..30_000).map(|row| format!("{row},1,\"one\ntwo,\n\"\"three\"\"\",4\n")).collect();
    assert_eq!(sandbox.open(format!("user,item,review,rating\n{rows}")).unwrap().rows().len(), 30_000);
    has(&message(sandbox.open(format!("user,item,review,rating\n{rows}1,1,,x\n"))), &["line 90002"]);
}

#[test]
fn ids_that_are_equal_as_numbers_stay_distinct_far_down_a_file() {
    let plain: String = (0..60_000).map(|row| format!("{},{},3\n", row / 10, row % 10)).collect();
    for odd in ["007", "+7", "-0", " 07", "7.0"] {
        let data = Sandbox::new().open(format!("user,item,rating\n{plain}{odd},1,3\n")).unwrap();
        assert_eq!(data.users().name(6000), odd.trim());
    }
}

#[test]
fn a_row_for_each_user_is_read_when_asked_for() {
    let sandbox = Sandbox::new();
    let read = |text: &str, layout| triples(&sandbox.open_with(text, |options| options.layout = Some(layout)).unwrap());
    let rated = [("ann".into(), "1".into(), 5.0), ("bob".into(), "1".into(), 2.0), ("bob".into(), "2".into(), 4.0)];
    for text in ["user,1,2\nann,5,\nbob,2,4\n", ",1,2\nann,5,NA\nbob,2,4\n", "ann;5;99\nbob;2;4\n"] {
        assert_eq!(read(text, Layout::Wide), rated, "{text}");
    }
    let clicked = rated.map(|(user, item, _)| (user, item, 1.0));
    for text in [
        "ann 1\ncat\nbob 1 2\n",
        "ann,1\nbob,1,2\n",
        "user,items\nann,[1]\nbob,\"[1, 2]\"\n",
        "{\"user\": \"ann\", \"items\": [1]}\n{\"user\": \"bob\", \"items\": [1, 2]}",
    ] {
        assert_eq!(read(text, Layout::Adjacency), clicked, "{text}");
    }
}

#[test]
fn limits_hold_in_every_form() {
    let sandbox = Sandbox::new();
    let long = "a".repeat(2 << 20);
    let many = |part: fn(usize) -> String| String::from_iter((0..10_001).map(part));
    let frame = tchrec::polars::df!("user" => [long.as_str()], "item" => ["1"]).unwrap();
    for (form, limit) in [
        (format!("user,item\n1,{long}\n").into_bytes(), "1 MiB"),
        (gzip(format!("user,item\n1,2\n1,{long}").as_bytes()), "1 MiB"),
        (format!("{{\"user\": 1, \"item\": \"{long}\"}}\n").into_bytes(), "1 MiB"),
        (parquet(frame), "1 MiB"),
        (format!("user,item{}\n1,2\n", many(|at| format!(",c{at}"))).into_bytes(), "10000 columns"),
        (many(|at| format!("{{\"user\": 1, \"item\": 2, \"key{at}\": 1}}\n")).into_bytes(), "10000 columns"),
        (b"{\"user\": 1, \"item\": 2, \"rating\": 1e7}".to_vec(), "1000000"),
    ] {
        has(&message(sandbox.open(form)), &["limit", limit]);
    }
}
