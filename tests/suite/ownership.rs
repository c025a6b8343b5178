//! What tchrec replaces: only what it provably wrote, and never an input or another comparison's report.

use crate::support::*;
use std::{collections::BTreeMap, fs, path::Path};
use tchrec::{Dataset, Goal, Lab, ModelKind, Record, Run, Split, Task, report};

const FIRST_RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/first-release");

fn with_board() -> Sandbox {
    let sandbox = Sandbox::new();
    checkerboard(&sandbox, 40, 12);
    sandbox
}

/// Every file under a folder, by its path there.
fn snapshot(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().display().to_string();
        if entry.path().is_dir() {
            files.extend(snapshot(&entry.path()).into_iter().map(|(inner, bytes)| (format!("{name}/{inner}"), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

#[track_caller]
fn refused(sandbox: &Sandbox, line: &str, words: &[&str]) {
    let before = snapshot(&sandbox.path(""));
    sandbox.fails(line, words);
    assert!(snapshot(&sandbox.path("")) == before, "`{line}` changed a file");
}

/// Adding a line to any one file of `folder` stops the command.
#[track_caller]
fn spares_each_edited_file(sandbox: &Sandbox, folder: &str, line: &str) {
    for (name, bytes) in snapshot(&sandbox.path(folder)) {
        // The marker is only a lock, and nothing is known of an old event file's end.
        if name.starts_with('.') || name.contains("/.") || name.contains("tfevents") {
            continue;
        }
        sandbox.write(&format!("{folder}/{name}"), [&bytes[..], b"mine\n"].concat());
        refused(sandbox, line, &["choose another --out"]);
        sandbox.write(&format!("{folder}/{name}"), bytes);
    }
    sandbox.ok(line);
}

#[test]
fn a_familiar_name_proves_nothing() {
    let sandbox = with_board();
    for (file, line) in [
        ("a/train.csv", "split board --out a"),
        ("b/metrics.json", "train mean board --out b"),
        ("c/item-vectors.tsv", "export run --out c"),
        ("d/histograms.png", "inspect board --out d"),
        ("e.png", "plot run --out e.png"),
        (".f.partial/old/notes.txt", "split board --out f"),
        ("run/curves.png", "plot run"),
    ] {
        sandbox.ok("train mf board --out run --force");
        sandbox.write(file, "mine");
        refused(&sandbox, &format!("{line} --force"), &["choose another --out"]);
    }
}

#[test]
fn an_edited_file_is_never_replaced() {
    let sandbox = with_board();
    for (folder, line) in [
        ("run", "train mf board"),
        ("split", "split board"),
        ("vectors", "export run"),
        ("pictures", "inspect board"),
        ("compared", "compare board --models mean"),
    ] {
        sandbox.ok(&format!("{line} --out {folder}"));
        spares_each_edited_file(&sandbox, folder, &format!("{line} --out {folder} --force"));
    }
    sandbox.write("split/test.csv", sandbox.read("split/test.csv").replace(",5", ",4"));
    refused(&sandbox, "split board --out split --force", &["test.csv", "changed"]);
    refused(&sandbox, "split board --out vectors --force", &["no part of an earlier split"]);
}

#[test]
fn redrawing_or_sharing_a_run_leaves_it_replaceable() {
    let sandbox = with_board();
    sandbox.ok("train bias board --out run");
    sandbox.ok("train mf board --out other");
    sandbox.ok("plot run");
    sandbox.ok("plot run other --out run --force");
    fs::remove_file(sandbox.path("run/histories.safetensors")).unwrap();
    sandbox.ok("train mean board --out run --force");
    sandbox.ok("plot run other --out run/both.png");
    refused(&sandbox, "plot run other --out run/both.png", &["--force"]);
    refused(&sandbox, "train mean board --out run --force", &["both.png"]);
}

#[cfg(unix)]
#[test]
fn an_input_is_never_replaced_in_any_spelling() {
    let sandbox = with_board();
    sandbox.ok("split board --out own");
    fs::create_dir(sandbox.path("linked")).unwrap();
    for (target, link) in [("own", "alias"), ("own/train.csv", "alias.csv"), ("own/train.csv", "linked/ratings.csv")] {
        std::os::unix::fs::symlink(sandbox.path(target), sandbox.path(link)).unwrap();
    }
    for input in ["own", "own/train.csv", "board/../own/train.csv", "alias", "alias.csv", "linked"] {
        refused(&sandbox, &format!("split {input} --out own --force"), &["replace the input"]);
    }
    for output in ["alias", "own/", "./board/../own", "absent/../own"] {
        refused(&sandbox, &format!("split own/train.csv --out {output} --force"), &["replace the input"]);
    }
    refused(&sandbox, "split board --items own/items.csv --out own --force", &["replace the input", "items.csv"]);

    let data = Dataset::open(sandbox.path("own")).unwrap();
    let written = report::write_split(&data, Task::Rating, data.preset().unwrap(), &sandbox.path("own"), true);
    has(&message(written), &["replace the input"]);
    sandbox.ok("split board --out alias --force");
}

#[test]
fn a_run_is_not_saved_over_the_data_that_it_was_fitted_on() {
    let sandbox = with_board();
    sandbox.ok("train bias board --set epochs=40 --set patience=0 --out run");
    let columns = "--user-column epoch --item-column seconds --rating-column train_loss --time-column none";
    refused(&sandbox, &format!("train mean run/curves.csv {columns} --out run --force"), &["replace the input"]);
}

#[test]
fn the_first_releases_runs_and_comparisons_are_known_by_their_content() {
    let sandbox = with_board();
    for (name, bytes) in snapshot(Path::new(FIRST_RELEASE)) {
        sandbox.write(&name, &bytes);
        sandbox.write(&format!("copy/{name}"), &bytes);
    }
    refused(&sandbox, "train mean board --out run", &["--force"]);
    spares_each_edited_file(&sandbox, "run", "train mean board --out run --force");
    refused(&sandbox, "compare board --models mean --out comparison", &["--force"]);
    spares_each_edited_file(&sandbox, "comparison", "compare board --models mean --out comparison --force");
    sandbox.ok("train bias board --out other");
    sandbox.ok("plot copy/run other --out copy/run --force");
    sandbox.ok("train mean board --out copy/run --force");
}

#[test]
fn a_report_is_replaced_unasked_only_by_one_with_all_its_results() {
    let sandbox = with_board();
    let first = "compare board --models mf --out out";
    sandbox.ok(first);
    for other in [
        "compare board --models bias",
        "compare board --models mean",
        "compare board --models ease",
        "compare board --models mf --folds 2",
        "compare board --models mf --set epochs=2",
        "reproduce ml100k --data board",
    ] {
        refused(&sandbox, &format!("{other} --out out"), &["holds a report", "--force"]);
    }
    has(&sandbox.both(first).1, &["mf is already finished"]);
    has(&sandbox.both("compare board --models mf,bias --out out").1, &["mf is already finished", "bias on cpu"]);
    fs::remove_file(sandbox.path("out/results.json")).unwrap();
    refused(&sandbox, "compare board --models ease --out out", &["holds a report", "--force"]);
    sandbox.ok("compare board --models ease --out out --force");
}

#[test]
fn a_comparison_reuses_only_whole_runs_of_this_version_and_device() {
    let sandbox = with_board();
    let data = Dataset::open(sandbox.path("board")).unwrap();
    let goal = Goal::new(&data, Task::Rating, None).unwrap();
    let split = Split::new(&data, goal, &data.divide(goal, None, 1).unwrap()).unwrap();
    let plant = |change: fn(&mut Record)| {
        let mut run = Lab::default().fit(&ModelKind::named("mf").unwrap().plan(), &split).unwrap();
        change(&mut run.record);
        run.save_to(Run::claim(&sandbox.path("out/mf"), true).unwrap()).unwrap();
    };
    let line = "compare board --models mf --out out";
    plant(|_| {});
    has(&sandbox.both(line).1, &["mf is already finished"]);
    plant(|record| record.version = "0.0.1".into());
    refused(&sandbox, line, &["tchrec 0.0.1", "--force"]);
    plant(|record| record.device = "cuda:0".into());
    refused(&sandbox, line, &["cuda:0", "--force"]);
    plant(|record| record.refit = true);
    refused(&sandbox, line, &["--force"]);
    plant(|_| {});
    fs::remove_file(sandbox.path("out/mf/histories.safetensors")).unwrap();
    has(&sandbox.both(line).1, &["mf on cpu"]);
}
