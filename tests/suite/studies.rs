//! The three studies, on the synthetic demo data.

use crate::support::*;
use serde_json::Value;

fn reproduce(sandbox: &Sandbox, line: &str) -> Vec<Value> {
    sandbox.json(&format!("reproduce {line} --data demo --out out"))["results"].as_array().unwrap().clone()
}

fn names(results: &[Value]) -> String {
    results.iter().map(|result| result["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn anime_uses_the_graph_and_finds_the_planted_factors() {
    let sandbox = Sandbox::new();
    let results = reproduce(&sandbox, "anime");
    assert_eq!(names(&results), "bias latent latent-genres");
    assert!(
        results.iter().all(|result| result["settings"]["engine"] == "graph")
            && results[1]["published"]["mae"] == 0.8726
    );
    assert!(results[1]["test"]["mae"].as_f64() < results[0]["test"]["mae"].as_f64());
    has(
        &sandbox.read("out/report.html"),
        &["synthetic", "not the full published set", "tchrec reproduce anime", "data:image/png"],
    );
    has(&sandbox.names("out").join(" "), &["curves.png", "histograms.png", "map.png"]);
}

#[test]
fn ml100k_runs_both_variants_beside_the_baseline() {
    let results = reproduce(&Sandbox::new(), "ml100k --set epochs=130");
    assert_eq!(names(&results), "imputed-coded imputed-described mean");
    assert!(results[0]["valid"]["mae"] != results[1]["valid"]["mae"] && results[0]["published"]["accuracy"] == 0.3359);
}

#[test]
fn ml20m_runs_nine_models_and_resumes_at_the_first_unfinished() {
    let sandbox = Sandbox::new();
    let results = reproduce(&sandbox, "ml20m --set epochs=1 --set hidden=20");
    assert_eq!(names(&results), "popular content user-knn nmf neumf rbm deep ae vae hybrid");
    assert_eq!(results[9]["settings"]["user-knn.distance"], "hamming");
    std::fs::remove_dir_all(sandbox.path("out/hybrid")).unwrap();
    let again = reproduce(&sandbox, "ml20m --set epochs=1 --set hidden=20");
    assert_eq!(again[..9], results[..9]);
    assert_eq!(again[9]["test"], results[9]["test"]);
}

#[test]
fn without_data_a_study_says_how_to_fetch_it() {
    Sandbox::new().fails("reproduce ml100k", &["tchrec fetch ml-100k", "demo"]);
}
