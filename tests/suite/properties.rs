//! Seeded random cases, and values worked by hand. `TCHREC_FUZZ_CASES` lengthens the fuzzing.

use crate::support::*;
use rand::{RngExt, seq::IndexedRandom};
use std::collections::{BTreeMap, BTreeSet};
use tchrec::{Protocol, ReadOptions, Recommender, Rows, metrics::*};

#[test]
fn metrics_match_worked_examples() {
    let hits = [false, true, false, false, true];
    assert!((ndcg(&hits, 3, 5) - 0.477624).abs() < 1e-6);
    assert_eq!((precision(&hits, 5), recall(&hits, 3, 5), ndcg(&[true; 3], 3, 2)), (0.4, 2.0 / 3.0, 1.0));
    assert!((dcg(&[true, true, false]) - 1.63).abs() < 0.005 && (dcg(&[false, true, true]) - 1.13).abs() < 0.005);
    assert_eq!(coverage(&[vec![0, 1], vec![1, 2]], 6), 0.5);
}

#[test]
fn personalization_is_the_mean_over_pairs_and_an_earlier_hit_raises_ndcg() {
    for seed in 0..100 {
        let random = &mut random(seed);
        let lists: Vec<Vec<u32>> =
            (0..6).map(|_| (0..12).filter(|&item| item == 0 || random.random_bool(0.4)).collect()).collect();
        let cosine = |a: &Vec<u32>, b: &Vec<u32>| {
            a.iter().filter(|item| b.contains(item)).count() as f64 / ((a.len() * b.len()) as f64).sqrt()
        };
        let total: f64 =
            (0..6).flat_map(|a| (0..a).map(move |b| (a, b))).map(|(a, b)| cosine(&lists[a], &lists[b])).sum();
        assert!((personalization(&lists, 12) - (1.0 - total / 15.0)).abs() < 1e-12);

        let mut hits: Vec<bool> = [false].into_iter().chain((0..8).map(|_| random.random())).chain([true]).collect();
        let before = ndcg(&hits, 10, 10);
        hits.swap(0, 9);
        assert!(0.0 < before && before < ndcg(&hits, 10, 10) && ndcg(&hits, 10, 10) <= 1.0);
    }
}

#[test]
fn whatever_a_csv_writer_writes_is_read_back_and_survives_saving() {
    let sandbox = Sandbox::new();
    for seed in 0..150 {
        let random = &mut random(seed);
        let separator = *b",;\t|".choose(random).unwrap();
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        writer.write_record(["user", "item", "rating"]).unwrap();
        let mut expected = BTreeMap::new();
        for _ in 0..random.random_range(1..30) {
            let mut id = || {
                format!(
                    "a{}z",
                    (0..2)
                        .map(|_| *["", "0", ",", ";", "\"", "\n", " ", "é", "日", "::", "|"].choose(random).unwrap())
                        .collect::<String>()
                )
            };
            let user = id();
            let item = id();
            let rating = random.random_range(-20..20) as f32 / 2.0;
            writer.write_record([&user, &item, &rating.to_string()]).unwrap();
            expected.insert((user, item), rating);
        }
        let data = sandbox.open(writer.into_inner().unwrap()).unwrap_or_else(|error| panic!("seed {seed}: {error:#}"));
        let found: BTreeMap<_, _> =
            triples(&data).into_iter().map(|(user, item, rating)| ((user, item), rating)).collect();
        assert_eq!(found, expected, "seed {seed}");
        if seed % 10 == 0 {
            let run = fit_all("mf", &[], &data);
            let path = sandbox.path(&seed.to_string());
            let pairs = Vec::from_iter(found.into_keys());
            run.save(&path).unwrap();
            assert_eq!(
                Recommender::load(path).unwrap().predict(&pairs).unwrap(),
                run.recommender.predict(&pairs).unwrap()
            );
        }
    }
}

#[test]
fn splits_lose_nothing_and_leak_nothing() {
    let sandbox = Sandbox::new();
    for seed in 0..40 {
        let random = &mut random(seed);
        let text: String = (0..400)
            .map(|row| format!("{},{},3,{}\n", random.random_range(0..30), random.random_range(0..40), row * 7 % 401))
            .collect();
        let data = sandbox.open(format!("user,item,rating,time\n{text}")).unwrap();
        let keys =
            |rows: &Rows| Vec::from_iter((0..rows.len()).map(|row| (rows.times().unwrap()[row], rows.users()[row])));
        let all = BTreeSet::from_iter(keys(data.rows()));
        let folds = (0..3).map(|index| Protocol::Fold { index, count: 3 });
        for protocol in
            folds.clone().chain([Protocol::Random, Protocol::Users { one_in: 5 }, Protocol::Last, Protocol::Time])
        {
            let parts = protocol.divide(data.rows(), seed).unwrap();
            let train = keys(&parts.train);
            let test = keys(&parts.test.hidden);
            let shown = [&parts.valid.shown, &parts.test.shown].into_iter().flatten().flat_map(keys);
            let mut together: Vec<_> =
                shown.chain([train.clone(), test.clone(), keys(&parts.valid.hidden)].concat()).collect();
            together.sort();
            assert!(together.iter().eq(&all), "{protocol:?} with seed {seed}");
            let is_fair = |early: &(i64, u32), late: &(i64, u32)| match protocol {
                Protocol::Time => early.0 < late.0,
                Protocol::Last => early.1 != late.1 || early.0 < late.0,
                Protocol::Users { .. } => early.1 != late.1,
                _ => true,
            };
            assert!(
                train.iter().all(|early| test.iter().all(|late| is_fair(early, late))),
                "{protocol:?} with seed {seed}"
            );
        }
        assert_eq!(
            folds.flat_map(|fold| keys(&fold.divide(data.rows(), seed).unwrap().test.hidden)).collect::<BTreeSet<_>>(),
            all
        );
    }
}

#[test]
fn mangled_files_give_data_or_an_error_and_never_a_panic() {
    let sandbox = Sandbox::new();
    let recommender = fit_all("ease", &[], &checkerboard(&sandbox, 8, 8)).recommender;
    let originals = [
        "user,item,rating,date\n1,2,3.5,2020-01-31\n\"a,b\",3,4,01/02/2020 10:00\n2,2,,\n",
        "1::2::5::978300760\n2::3::4::978300761\n",
        "Title\n\nitem;title;genres\n2;\"Ünï, The (1999)\";A|B\n3;Film &amp; 3\n",
        "{\"user\": 1, \"item\": \"2\", \"rating\": 4}\n{\"user\": 2, \"item\": [3]}\n",
        "<myanimelist><anime><series_animedb_id>2</series_animedb_id><my_score>4</my_score></anime></myanimelist>",
        "Film 2, 5\nfilm 3\n4 1\n",
    ];
    let splinters = [
        "\"",
        ",",
        ";",
        "\n",
        "\r",
        "\t",
        " ",
        "::",
        "é",
        "日",
        "\u{feff}",
        "-",
        "1e99",
        "e99",
        "(",
        ")",
        "#",
        "'",
        "\u{a0}",
        "{",
        "9999999999999999999",
    ];
    let mut read = 0;
    let cases = std::env::var("TCHREC_FUZZ_CASES").map_or(1500, |cases| cases.parse().unwrap());
    let clean = sandbox.write("clean.csv", originals[1]);
    for seed in 0..cases {
        let random = &mut random(seed);
        let mut bytes = originals.choose(random).unwrap().as_bytes().to_vec();
        for _ in 0..random.random_range(1..6) {
            let start = random.random_range(0..=bytes.len());
            let end = bytes.len().min(start + *[0, 0, 1, 3, 40].choose(random).unwrap());
            let byte = [random.random()];
            bytes.splice(
                start..end,
                if random.random_bool(0.1) { &byte } else { splinters.choose(random).unwrap().as_bytes() }
                    .iter()
                    .copied(),
            );
        }
        let path = sandbox.write("mangled", &bytes);
        let options = ReadOptions::default();
        let outcomes = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            [
                tchrec::Dataset::open(&path)
                    .inspect(|data| assert!(data.rows().ratings().iter().all(|rating| rating.is_finite())))
                    .is_ok(),
                tchrec::Dataset::open_with(&clean, &ReadOptions { items: Some(path.clone()), ..options.clone() })
                    .is_ok(),
                tchrec::read_pairs(&path, &options).is_ok(),
                recommender
                    .read_histories(&path, &options)
                    .and_then(|lists| recommender.for_history(&lists[0], 3))
                    .inspect(|list| assert!(list.iter().all(|entry| entry.score.is_finite())))
                    .is_ok(),
            ]
        }));
        read += u64::from(
            outcomes.unwrap_or_else(|_| panic!("seed {seed}: {:?}", String::from_utf8_lossy(&bytes))).contains(&true),
        );
    }
    assert!(read > cases / 5, "only {read} files got past the first checks");
}
