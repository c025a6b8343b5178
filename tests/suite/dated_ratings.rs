//! `bayes` with the times of ratings.

use crate::support::*;
use rand::RngExt;
use std::fs;
use tchrec::{History, Moment, Recommender};

const QUICK: &str = "--set factors=2 --set epochs=60";

/// Synthetic: everyone rates on the first of four months, and is moved by `mood` on each, up and down in turn.
fn moody(mood: f64) -> Sandbox {
    let sandbox = Sandbox::new();
    let random = &mut random(1);
    let mut rows = "user,item,rating,date\n".to_owned();
    for (user, item) in (0..60).flat_map(|user| (0..60).map(move |item| (user, item))) {
        let month = random.random_range(1..=4);
        let liking = 2.5 + f64::from(item % 2) + [mood, -mood][(user + month) % 2] + random.random_range(-0.7..0.7);
        rows += &format!("u{user},{item},{},2024-0{month}-01\n", liking.round().clamp(1.0, 5.0));
    }
    sandbox.write("ratings.csv", rows);
    sandbox
}

fn rmse(sandbox: &Sandbox, options: &str) -> f64 {
    sandbox.json(&format!("train bayes ratings.csv {QUICK} {options}"))["test"]["rmse"].as_f64().unwrap()
}

#[test]
fn times_help_where_moods_are_planted_and_do_no_harm_elsewhere() {
    let sandbox = moody(1.0);
    let without = rmse(&sandbox, "--set times=false");
    assert_eq!(without, rmse(&sandbox, "--time-column none"));
    assert!(rmse(&sandbox, "") < 0.6 * without);
    let steady = moody(0.0);
    for split in ["--split random", "--split time"] {
        assert!(rmse(&steady, split) < 1.01 * rmse(&steady, &format!("{split} --set times=false")), "{split}");
    }
}

#[test]
fn predict_takes_a_time_in_any_form_or_none() {
    let sandbox = moody(1.0);
    sandbox.ok(&format!("train bayes ratings.csv {QUICK} --out run"));
    let predicted = |pairs: &str| {
        sandbox.write("pairs.csv", pairs);
        let rows = sandbox.json("predict run pairs.csv")["predictions"].take();
        Vec::from_iter(rows.as_array().unwrap().iter().map(|row| row["prediction"].as_f64().unwrap()))
    };
    let by_date = predicted("user,item,date\nu1,0,2024-01-01\nu1,0,2024-02-01\nu1,0,\nu1,0,2090-01-01\n");
    for (found, expected) in by_date.iter().zip([3.5, 1.5, 2.5, 2.5]) {
        assert!((found - expected).abs() < 0.4, "{by_date:?}");
    }
    assert_eq!(predicted("u1,0,1704067200\nu1,0,1706745600\n"), by_date[..2]);
    assert_eq!(predicted("user,item\nu1,0\n"), by_date[2..3]);

    let recommender = Recommender::load(sandbox.path("run")).unwrap();
    let day = "2024-01-01".parse::<Moment>().unwrap().day;
    assert!((f64::from(recommender.predict_at(&[("u1", "0")], &[day]).unwrap()[0].mean) - by_date[0]).abs() < 1e-3);
    has(&message(recommender.predict_at(&[("u1", "0")], &[])), &["1 pair(s) and 0 time(s)"]);

    sandbox.write("pairs.csv", "user,item,date\nu1,0,2024-01-01\nu1,0,soon\n");
    sandbox.fails("predict run pairs.csv", &["pair 2", "`soon`", "--time-column none"]);
    sandbox.ok("train mf ratings.csv --out timeless");
    assert_eq!(sandbox.ok("predict timeless pairs.csv").lines().count(), 3);
}

#[test]
fn peoples_times_stay_out_of_the_shared_model() {
    let sandbox = moody(1.0);
    sandbox.ok(&format!("train bayes ratings.csv {QUICK} --out run"));
    let has_times = |file: &str| sandbox.read(&format!("run/{file}.safetensors")).contains("time_bits");
    assert_eq!(["histories", "model"].map(has_times), [true, false]);
    let whole = Recommender::load(sandbox.path("run")).unwrap();
    fs::remove_file(sandbox.path("run/histories.safetensors")).unwrap();
    let shared = Recommender::load(sandbox.path("run")).unwrap();
    let person = History::rated([(0, 2.0), (1, 4.0)]);
    assert_eq!(shared.for_history(&person, 9).unwrap(), whole.for_history(&person, 9).unwrap());
}
