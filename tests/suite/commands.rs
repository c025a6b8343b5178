//! The command line's contract.

use crate::support::*;
use std::{fs, process::Stdio};

#[test]
fn train_writes_a_whole_run_and_the_fixed_keys() {
    let sandbox = Sandbox::new();
    let found = sandbox.json("train latent demo --device cpu");
    assert_eq!(
        (&found["model"], &found["device"], &found["settings"]["engine"]),
        (&"latent".into(), &"cpu".into(), &"fused".into())
    );
    assert!(found["epochs"].is_u64() && found["fit_seconds"].is_f64() && found["refit"] == true);
    for metric in ["mae", "rmse", "mae_rounded", "accuracy"] {
        assert!(found["valid"][metric].is_f64() && found["test"][metric].is_f64());
    }
    has(
        &sandbox.names("runs/latent-1").join(" "),
        &["curves.csv curves.png events.out.tfevents.", "histories.safetensors metrics.json model.safetensors"],
    );
    assert_eq!(image::open(sandbox.path("runs/latent-1/curves.png")).unwrap().width(), 900);
    sandbox.ok("train ease demo");
    sandbox.ok("plot runs/latent-1 runs/ease-1 --out both.png");
    assert!(image::open(sandbox.path("both.png")).is_ok());
}

#[test]
fn a_seed_gives_the_same_bytes_in_a_new_process() {
    let sandbox = Sandbox::new();
    let model = |line: &str| {
        sandbox.ok(&format!("train {line} --device cpu --out run --force"));
        fs::read(sandbox.path("run/model.safetensors")).unwrap()
    };
    assert!(model("latent demo --threads 3") == model("latent demo --threads 3"));
    assert!(model("mf demo --threads 1") == model("mf demo --threads 4"));
    assert!(model("mf demo --seed 2") != model("mf demo"));
}

#[test]
fn predictions_and_metrics_are_right_by_hand() {
    let sandbox = Sandbox::new();
    sandbox.write("split/train.csv", "user,item,rating\n1,a,5\n2,a,4\n1,b,1\n3,b,2\n");
    sandbox.write("split/test.csv", "user,item,rating\n3,a,5\n9,b,1\n1,new,5\n");
    let (out, notes) = sandbox.both("train mean split --out run --format json");
    has(&notes, &["3 rows (2 with an unseen"]);
    let test = &serde_json::from_str::<serde_json::Value>(&out).unwrap()["test"];
    assert_eq!((test["mae"].as_f64(), test["rmse"].as_f64()), (Some(1.0), Some(1.5_f64.sqrt())));
    assert_eq!(&sandbox.json("evaluate run split/test.csv")["test"], test);
    assert_eq!(sandbox.ok("predict run split/test.csv"), "user,item,prediction\n3,a,4.5\n9,b,1.5\n1,new,3\n");
}

#[test]
fn a_split_folder_gives_what_its_source_does_and_evaluate_agrees() {
    let sandbox = Sandbox::new();
    for (model, task, metric) in [("bias", "rating", "mae"), ("ease", "ranking", "ndcg@100")] {
        sandbox.ok(&format!("split demo --task {task} --out {task}"));
        let direct = sandbox.json(&format!("train {model} demo"))["test"][metric].clone();
        assert_eq!(sandbox.json(&format!("train {model} {task} --out {model}"))["test"][metric], direct);
        let again = sandbox.json(&format!("evaluate {model} {task}"))["test"][metric].as_f64().unwrap();
        assert!((again - direct.as_f64().unwrap()).abs() < 1e-9);
    }
}

#[test]
fn compare_survives_a_failure_and_resumes() {
    let sandbox = Sandbox::new();
    let rows: String = triples(&tchrec::Dataset::open("demo").unwrap())
        .iter()
        .map(|(user, item, rating)| format!("{user},{item},{rating}\n"))
        .collect();
    sandbox.write("bare.csv", rows);
    sandbox.fails("compare bare.csv --models content,ease --out out", &["content failed", "--items"]);
    let (table, notes) = sandbox.both("compare bare.csv --models ease,item-knn --out out");
    has(&notes, &["popular is already finished", "ease is already finished", "item-knn on cpu"]);
    assert!(
        table.lines().any(|line| line.starts_with("item-knn,") && line.contains('*'))
            && !table.lines().nth(1).unwrap().contains('*'),
        "{table}"
    );
    sandbox.fails("compare bare.csv --models ease --set regularization=7 --out out", &["--force"]);
    sandbox.fails("compare bare.csv --models ials --seed 2 --out out", &["another seed"]);
    sandbox.fails("compare bare.csv --models ease --set colour=1", &["colour", "regularization"]);
    let results = &sandbox.json("compare demo --models mf --folds 3 --set epochs=2")["results"];
    assert_eq!((&results[0]["name"], &results[1]["epochs"]), (&"mean".into(), &2.into()));
}

#[test]
fn tune_never_does_worse_than_the_defaults_and_its_command_repeats_it() {
    let sandbox = Sandbox::new();
    let tuned = sandbox.json("tune ease demo --budget 1s --seed 3 --set dropout=0.2 --out tuned");
    let plain = sandbox.json("train ease demo --seed 3 --set dropout=0.2");
    let [tuned_ndcg, plain_ndcg] = [&tuned, &plain].map(|run| run["valid"]["ndcg@100"].as_f64().unwrap());
    assert!(tuned_ndcg >= plain_ndcg, "{tuned_ndcg} and {plain_ndcg}");
    assert_eq!(tuned["settings"]["dropout"], 0.2);
    assert_eq!(
        sandbox.json(tuned["command"].as_str().unwrap().strip_prefix("tchrec ").unwrap())["test"],
        tuned["test"]
    );
    has(&sandbox.names("tuned").join(" "), &["trials.csv trials.png"]);
    let auto = sandbox.json("tune auto demo --task ranking --budget 2s");
    assert_eq!(
        sandbox.json(auto["command"].as_str().unwrap().strip_prefix("tchrec ").unwrap())["model"],
        auto["model"]
    );
}

#[test]
fn export_writes_every_form() {
    let sandbox = Sandbox::new();
    sandbox.ok("train mf demo --set factors=2 --out run");
    sandbox.ok("export run --out out");
    assert!(sandbox.read("out/items.csv").starts_with("item,title,f0,f1\n"));
    has(&sandbox.read("out/items.csv"), &["\n1,Synthetic show 1,"]);
    assert_eq!(
        ["item-vectors", "item-metadata", "user-vectors", "user-metadata"]
            .map(|name| sandbox.read(&format!("out/{name}.tsv")).lines().count()),
        [300, 301, 1200, 1200]
    );
    use tchrec::polars::prelude::*;
    assert_eq!(
        ParquetReader::new(fs::File::open(sandbox.path("out/users.parquet")).unwrap()).finish().unwrap().shape(),
        (1200, 3)
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    sandbox.ok("train mean demo --out run");
    for format in ["csv", "table", "json"] {
        let mut child = sandbox
            .command(&format!("recommend run --all -n 100 --format {format}"))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn help_has_examples_and_lists_are_printed() {
    let sandbox = Sandbox::new();
    has(&sandbox.ok("recommend --help"), &["Examples:", "tchrec recommend"]);
    has(&sandbox.ok("completions zsh"), &["reproduce"]);
    has(&sandbox.ok("models latent --format table"), &["factors=3", "engine="]);
    sandbox.fails("train mean demo --device cuda:99", &["GPU"]);
}

/// Linkers drop `libtorch_cuda`, so the command must load it itself. A stand-in library proves that it does.
#[cfg(target_os = "linux")]
#[test]
fn the_cuda_library_is_loaded_at_run_time_and_only_when_wanted() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "stand-in.c",
        "#include <stdio.h>\n__attribute__((constructor)) void loaded(void) { fputs(\"stand-in loaded\\n\", stderr); }",
    );
    assert!(
        sandbox
            .program("cc")
            .args(["-shared", "-fPIC", "stand-in.c", "-o", "libtorch_cuda.so"])
            .status()
            .unwrap()
            .success()
    );
    let loads = |line: &str| {
        let output = sandbox.command(line).env("LD_LIBRARY_PATH", sandbox.path("")).output().unwrap();
        String::from_utf8_lossy(&output.stderr).contains("stand-in loaded")
    };
    assert!(
        loads("train bias demo --device cuda")
            && loads("doctor --device auto")
            && !loads("train bias demo --device cpu")
    );
}
