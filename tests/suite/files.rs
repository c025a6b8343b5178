//! Ratings and titles as people save them.

use crate::support::*;
use tchrec::{Dataset, Lab, ReadOptions, polars::prelude::*};

const CLEAN: &str = "user,item,rating\n1,10,4.5\n1,20,3\n2,10,1\n3,30,0.5\n";

#[test]
fn every_form_gives_the_same_ratings() {
    let sandbox = Sandbox::new();
    let expected = triples(&sandbox.open(CLEAN).unwrap());
    assert_eq!(expected[0], ("1".into(), "10".into(), 4.5));
    let body = CLEAN.split_once('\n').unwrap().1;
    let mut texts: Vec<String> = [",", "\t", ";", "|", " ", "   ", "::", " , "]
        .iter()
        .flat_map(|between| [CLEAN, body].map(|text| text.replace(',', between)))
        .collect();
    texts.extend([
        CLEAN.replace(',', ";").replace('.', ","),
        body.replace(',', "\t").replace('.', ","),
        CLEAN.replace("4.5", "\"4,5\""),
        format!("\"{}\"", CLEAN.trim().replace(',', "\",\"").replace('\n', "\"\n\"")),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.trim().into(),
        format!("\u{feff}{CLEAN}"),
        format!("My ratings\n\n{CLEAN}"),
        format!("My ratings,,\n,,\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("userId,movieId,rating\n{body}"),
        format!("User-ID,ISBN,Book-Rating\n{body}"),
        "note,Score,asin,reviewerID\n\"a, b\",4.5,10,1\n,3,20,1\n\"two\nlines\",1,10,2\nx,0.5,30,3\n".into(),
        expected
            .iter()
            .map(|(user, item, rating)| format!("{{\"item\": {item}, \"user\": \"{user}\", \"rating\": {rating}}}\n"))
            .collect(),
    ]);
    let mut forms: Vec<Vec<u8>> = texts.into_iter().map(String::into_bytes).collect();
    let units = || "\u{feff}".encode_utf16().chain(CLEAN.encode_utf16());
    forms.extend([
        units().flat_map(u16::to_le_bytes).collect(),
        units().flat_map(u16::to_be_bytes).collect(),
        gzip(CLEAN.as_bytes()),
    ]);
    let frame = df!("user_id" => [1, 1, 2, 3], "item_id" => [10.0, 20.0, 10.0, 30.0], "rating" => [4.5, 3.0, 1.0, 0.5])
        .unwrap();
    assert_eq!(triples(&Dataset::from_frame(&frame, &ReadOptions::default()).unwrap()), expected);
    let titled = Dataset::from_frame(&frame, &ReadOptions::default())
        .unwrap()
        .with_titles(&df!("item" => [20], "title" => ["Twenty"]).unwrap());
    assert_eq!(titled.unwrap().items().label(1), "Twenty");
    forms.push(parquet(frame));
    for form in forms {
        let shown = String::from_utf8_lossy(&form);
        assert_eq!(
            triples(&sandbox.open(&form).unwrap_or_else(|error| panic!("{shown:?}: {error:#}"))),
            expected,
            "{shown:?}"
        );
    }
    let archive = sandbox
        .write("set.zip", zip(&[("set/ratings.csv", CLEAN), ("set/movies.csv", "movieId,title,genres\n10,Ten,A|B\n")]));
    let data = Dataset::open(archive).unwrap();
    assert_eq!((triples(&data), data.items().label(0)), (expected, "Ten"));
}

#[test]
fn a_large_file_of_numbers_keeps_its_odd_ids_and_line_numbers() {
    let sandbox = Sandbox::new();
    let plain = (0..900_000).map(|row| format!("{},{},{}.5\n", row / 9, row % 9, row % 5)).collect::<String>();
    let data = sandbox.open(format!("user,item,rating\n{plain}007,1,2\n7,1,5\n")).unwrap();
    assert_eq!((data.rows().len(), data.active()), (900_001, [100_001, 9]));
    assert_eq!(triples(&data)[12_344], ("1371".into(), "6".into(), 0.5));
    has(&message(sandbox.open(format!("user,item,rating\n{plain}1,1,x\n"))), &["line 900002"]);
}

#[test]
fn windows_1252_is_decoded() {
    let data = Sandbox::new().open(b"user;item;rating\nRen\xe9e;Am\xe9lie;5\nFran\xe7ois;Le Ch\xe2teau;4\n").unwrap();
    assert_eq!(triples(&data)[0], ("Renée".into(), "Amélie".into(), 5.0));
}

#[test]
fn titles_that_end_in_numbers_are_not_ratings() {
    let data = Sandbox::new().open("ann,Toy Story 2\nbob,Die Hard 3\n").unwrap();
    assert_eq!(triples(&data)[1], ("bob".into(), "Die Hard 3".into(), 1.0));
}

#[test]
fn ids_stay_distinct_and_as_given() {
    let ids = ["007", "07", "7", "9007199254740992", "9007199254740993", "034545104X", "ユーザー"];
    let text: String = ids.iter().map(|id| format!("{id},{id},3\n")).collect();
    let data = Sandbox::new().open(format!("user,item,rating\n{text}")).unwrap();
    assert!(data.users().names().eq(ids) && data.items().ids().names().eq(ids));
}

#[test]
fn clicks_suit_ranking_models_and_rating_models_say_why_not() {
    let sandbox = Sandbox::new();
    let pairs = || (0..200).map(|row| format!("{},{}", row / 5, row % 13));
    for text in [
        format!("user,item\n{}", pairs().collect::<Vec<_>>().join("\n")),
        format!("user,item,plays\n{},310", pairs().collect::<Vec<_>>().join(",7\n")),
    ] {
        let data = sandbox.open(text).unwrap();
        assert!(!data.has_ratings() && Lab::default().train("ease", &[], &data).is_ok());
        has(&message(Lab::default().train("latent", &[], &data)), &["no rating column", "ranking"]);
    }
}

#[test]
fn a_repeated_pair_keeps_its_latest_rating() {
    let sandbox = Sandbox::new();
    for text in [
        "user,item,rating\n1,1,2\n1,1,5\n",
        "user,item,rating,timestamp\n1,1,5,978300761\n1,1,2,978300760\n",
        "user,item,rating,date\n1,1,5,2021-02-01\n1,1,2,2021-01-31 23:59:59\n",
        "user,item,rating,date\n1,1,5,01/02/2021\n1,1,2,31/01/2021\n",
    ] {
        let data = sandbox.open(text).unwrap();
        assert_eq!(data.rows().ratings(), [5.0], "{text}");
        has(&data.summary().join("\n"), &["1 repeated"]);
    }
    has(
        &message(sandbox.open("user,item,rating,date\n1,1,5,01/02/2021\n1,1,2,02/01/2021\n")),
        &["day first", "--dates"],
    );
}

#[test]
fn minus_one_is_unrated_only_in_the_anime_layout() {
    let sandbox = Sandbox::new();
    let body = "1,1,-1\n1,2,9\n2,1,10\n2,3,8\n3,2,0\n";
    assert_eq!(
        sandbox.open(format!("user,item,rating\n{body}")).unwrap().rows().ratings(),
        [-1.0, 9.0, 10.0, 8.0, 0.0]
    );
    let anime = sandbox.open(format!("user_id,anime_id,rating\n{body}")).unwrap();
    assert_eq!(anime.rows().ratings(), [9.0, 10.0, 8.0, 0.0]);
    assert_eq!(items_for(&fit_all("mean", &[], &anime).recommender, "1", 9), ["3"]);
}

#[test]
fn results_are_in_the_files_units() {
    let sandbox = Sandbox::new();
    let demo = triples(&Dataset::open("demo").unwrap());
    for model in ["latent", "mf", "bayes"] {
        let error = |low: f32, high: f32| {
            let text: String = demo[..12_000]
                .iter()
                .map(|(user, item, rating)| format!("{user},{item},{}\n", low + (rating - 1.0) / 9.0 * (high - low)))
                .collect();
            let run = Lab::default().train(model, &[], &sandbox.open(text).unwrap()).unwrap();
            run.record.test.get("mae").unwrap() / f64::from(high - low)
        };
        let usual = error(1.0, 10.0);
        for (low, high) in [(0.0, 1.0), (0.5, 5.0), (-10.0, 10.0), (0.0, 100.0)] {
            assert!((error(low, high) / usual - 1.0).abs() < 0.06, "{model} from {low} to {high}");
        }
    }
}

#[test]
fn bad_input_is_named() {
    let sandbox = Sandbox::new();
    for bad in ["x", "NaN", "inf"] {
        has(&message(sandbox.open(format!("{CLEAN}4,10,{bad}\n"))), &["data.csv", "line 6", bad]);
    }
    for (text, words) in [
        (format!("{CLEAN}4,10\n"), ["line 6", "4,10"]),
        (format!("{CLEAN}4,10,3,2\n5,10\n"), ["line 6", "4 field(s)"]),
        (format!("{CLEAN}\"two\nlines\",10,3\n\n4,10,x\n"), ["line 9", "`x`"]),
        (format!("{CLEAN}1.23457E+15,10,3\n"), ["line 6", "rounded"]),
        ("user,item\n1,2\nuser,item\n3,4\n".into(), ["line 3", "repeats the header"]),
        (format!("{CLEAN}4,\"10,3\n"), ["line 6", "quote"]),
        (format!("{CLEAN}4,{},3\n", "\"a".repeat(1 << 20)), ["line 6", "limit"]),
        (String::new(), ["data.csv", "empty"]),
        ("user,item,rating\n".into(), ["data.csv", "no ratings"]),
        ("user,colour,rating\n1,red,3\n".into(), ["`colour`", "--item-column"]),
        ("user,item,liked\n1,2,false\n".into(), ["`liked`", "--rating-column"]),
        ("user,item,quantity,oomph\n1,2,1,3\n".into(), ["`oomph`", "--rating-column"]),
        ("user,m1,m2\n1,5,\n2,4,4\n".into(), ["no item column", "a row of its own"]),
        ("user,item,oomph\n1,2,3\n".into(), ["`oomph`", "--rating-column"]),
    ] {
        has(&message(sandbox.open(text)), &words);
    }
    has(&message(Dataset::open(sandbox.path("absent.csv"))), &["absent.csv"]);
    let train = |text: &str| message(Lab::default().train("bias", &[], &sandbox.open(text).unwrap()));
    has(&train("1,1,3\n1,2,4\n1,3,5\n1,4,2\n1,5,1\n1,6,1\n"), &["one user"]);
    has(&train(CLEAN), &["too little"]);
}

#[test]
fn an_empty_rating_is_skipped_and_counted() {
    let data = Sandbox::new().open(format!("{CLEAN}4,10,\n")).unwrap();
    assert_eq!(data.rows().len(), 4);
    has(&data.summary().join("\n"), &["1 row(s) with an empty rating"]);
}

#[test]
fn options_settle_an_ambiguous_file() {
    let sandbox = Sandbox::new();
    sandbox.write("odd.txt", "what#who#oomph\nx#a#2\ny#a#4\nx#b#3\n");
    let found = sandbox.json("inspect odd.txt --separator '#' --user-column who --item-column 1 --rating-column oomph");
    assert_eq!(
        ["ratings", "users", "items", "mean_rating"].map(|key| found[key].as_f64().unwrap()),
        [3.0, 2.0, 2.0, 3.0]
    );
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let path = Sandbox::new();
    std::fs::File::create(path.path("huge.csv")).unwrap().set_len(9 << 30).unwrap();
    has(&message(Dataset::open(path.path("huge.csv"))), &["limit of 8 GiB"]);
}
