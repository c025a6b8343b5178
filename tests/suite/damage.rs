//! Interruptions, full disks, rivals and damaged files.

use crate::support::*;
use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};
use tchrec::{Recommender, Record, Run};

const ENDLESS: &str = "train latent demo --set epochs=10000000 --set patience=10000000 --out run";

/// Starts a command, and waits until it is training.
fn start(sandbox: &Sandbox, line: &str) -> Child {
    let mut child = sandbox.command(line).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(child.stderr.as_mut().unwrap()).lines().any(|line| line.unwrap().contains("epochs=")));
    child
}

#[test]
fn divergence_names_the_step_and_the_setting_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    for model in ["latent", "bias", "mf", "imputed", "ae", "neumf", "rbm"] {
        sandbox.fails(
            &format!("train {model} demo --set learning_rate=1e9 --out run"),
            &["diverged at step", "learning_rate"],
        );
        assert_eq!(sandbox.names(""), [""; 0]);
    }
}

#[test]
fn only_an_earlier_run_is_replaced_and_only_by_force() {
    let sandbox = Sandbox::new();
    sandbox.ok("train mean demo --out run");
    sandbox.fails("train bias demo --out run", &["--force"]);
    sandbox.ok("train bias demo --out run --force");
    sandbox.write("run/notes.txt", "mine");
    sandbox.fails("train mean demo --out run --force", &["notes.txt"]);
    sandbox.fails("train mean demo --out run/notes.txt --force", &["is a file"]);
    sandbox.fails("train mean demo --out run/notes.txt/under", &["cannot write"]);
    sandbox.fails("compare demo --models mean --out run --force", &["no part of an earlier comparison"]);
    assert_eq!(
        (&*sandbox.read("run/notes.txt"), &*Record::read(&sandbox.path("run")).unwrap().model),
        ("mine", "bias")
    );
}

#[cfg(unix)]
fn press_ctrl_c(child: Child) -> String {
    // SAFETY: the process is our own child, and has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    String::from_utf8(output.stderr).unwrap()
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_the_best_model_so_far() {
    let sandbox = Sandbox::new();
    press_ctrl_c(start(&sandbox, ENDLESS));
    assert!(Record::read(&sandbox.path("run")).unwrap().interrupted);
    assert_eq!(sandbox.ok("recommend run --user 1").lines().count(), 11);
    press_ctrl_c(start(&sandbox, &format!("{ENDLESS} --force")));
    assert_eq!(sandbox.names(""), ["run"], "an interrupted run may replace another");
}

#[cfg(unix)]
#[test]
fn an_interrupted_fit_goes_beside_a_finished_run() {
    let sandbox = Sandbox::new();
    sandbox.ok("compare demo --models latent --set epochs=2 --out out");
    let finished = ["out/latent/model.safetensors", "out/latent/metrics.json", "out/report.html"];
    let before = finished.map(|file| sandbox.read(file));
    let endless = "--set epochs=10000000 --set patience=10000000 --force";
    let commands = [
        "train latent demo --out out/latent",
        "train latent demo --no-refit --out out/latent",
        "compare demo --models latent --out out",
    ];
    for (number, command) in (1..).zip(commands) {
        let beside = format!("out/latent-interrupted-{number}");
        has(&press_ctrl_c(start(&sandbox, &format!("{command} {endless}"))), &["is kept", &beside]);
        assert!(finished.map(|file| sandbox.read(file)) == before, "{command}");
        assert!(Record::read(&sandbox.path(&beside)).unwrap().interrupted);
    }
}

#[test]
fn the_library_does_not_save_an_interrupted_run_over_a_finished_one() {
    let sandbox = Sandbox::new();
    let mut run = fit_all("mean", &[], &checkerboard(&sandbox, 6, 6));
    run.save(sandbox.path("run")).unwrap();
    run.record.interrupted = true;
    has(&message(run.save_to(Run::claim(&sandbox.path("run"), true).unwrap())), &["finished run"]);
    assert!(!Record::read(&sandbox.path("run")).unwrap().interrupted);
}

#[test]
fn a_rival_is_refused_and_a_killed_run_harms_nothing() {
    let sandbox = Sandbox::new();
    sandbox.ok("train mean demo --out run");
    let mut child = start(&sandbox, &format!("{ENDLESS} --force"));
    let rival = sandbox.command("train bias demo --out run --force").output().unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    has(&String::from_utf8_lossy(&rival.stderr), &["another tchrec"]);
    assert_eq!(Recommender::load(sandbox.path("run")).unwrap().model_name(), "mean");
    sandbox.ok("train bias demo --out run --force");
    assert_eq!(sandbox.names(""), ["run"]);
}

/// A limit on file size fails a write as a full disk does.
#[cfg(unix)]
#[test]
fn a_failed_write_leaves_the_earlier_run() {
    let sandbox = Sandbox::new();
    sandbox.ok("train mean demo --out run");
    let script =
        format!("trap '' XFSZ; ulimit -f 100; exec '{}' train mf demo --out run --force", env!("CARGO_BIN_EXE_tchrec"));
    has(
        &String::from_utf8_lossy(&sandbox.program("sh").args(["-c", &script]).output().unwrap().stderr),
        &["error: cannot write"],
    );
    assert_eq!((Recommender::load(sandbox.path("run")).unwrap().model_name(), sandbox.names("").len()), ("mean", 1));
}

#[test]
fn what_cannot_fit_is_refused_with_a_size_and_a_remedy() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "wide.csv",
        format!(
            "user,item\n{}",
            (0..1_500_000).map(|item| format!("{},{}\n", item % 50, item % 1_499_001)).collect::<String>()
        ),
    );
    sandbox.fails("train ease wide.csv --split random --device cpu --set block=0", &["GB of memory", "set block"]);
    sandbox
        .fails("train deep wide.csv --split random --device cpu --set hidden=16384", &["GB of memory", "lower hidden"]);
}

#[test]
fn a_damaged_or_newer_model_is_never_loaded() {
    let sandbox = Sandbox::new();
    fit_all("mf", &["factors=2"], &checkerboard(&sandbox, 6, 6)).save(sandbox.path("run")).unwrap();
    for file in ["run/model.safetensors", "run/histories.safetensors"] {
        let whole = fs::read(sandbox.path(file)).unwrap();
        for at in (0..whole.len()).step_by(7) {
            let mut changed = whole.clone();
            changed[at] ^= 0x40;
            for damaged in [&whole[..at], &changed] {
                sandbox.write(file, damaged);
                has(&message(Recommender::load(sandbox.path("run"))), &[".safetensors"]);
            }
        }
        sandbox.write(file, whole);
    }
    let mut newer = fs::read(sandbox.path("run/model.safetensors")).unwrap();
    let at = memchr::memmem::find(&newer, b"format_version\\\":2").unwrap();
    newer[at + 17] = b'9';
    sandbox.write("run/model.safetensors", newer);
    sandbox.fails("similar run 1", &["version 9", "upgrade"]);
}

#[test]
fn truncated_archives_and_parquet_files_are_errors() {
    let sandbox = Sandbox::new();
    let text: String = (0..500).map(|row| format!("{row},{},3\n", row % 7)).collect();
    let frame = sandbox.open(&text).unwrap().rows().frame().clone();
    for (name, whole) in
        [("a.gz", gzip(text.as_bytes())), ("a.zip", zip(&[("ratings.csv", &text)])), ("a.parquet", parquet(frame))]
    {
        for length in (5..whole.len()).step_by(13) {
            has(&message(tchrec::Dataset::open(sandbox.write(name, &whole[..length]))), &[name]);
        }
    }
}
