//! The three studies, on the synthetic demo data.

use crate::support::*;
use serde_json::Value;

fn reproduce(sandbox: &Sandbox, line: &str) -> Vec<Value> {
    sandbox.json(&format!("reproduce {line} --data demo --out out"))["results"].as_array().unwrap().clone()
}

fn names(results: &[Value]) -> String {
    results.iter().map(|result| result["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// Fails on a figure that is missing, which as an `Option` would be less than any other.
fn figure(result: &Value, part: &str, metric: &str) -> f64 {
    result[part][metric].as_f64().unwrap()
}

/// The figures of a note that lists them as `0.9012 at 3, 0.9100 at 10`.
fn listed_after(report: &str, start: &str) -> Vec<f64> {
    let (_, rest) = report.split_once(start).unwrap();
    let (listed, _) = rest.split_once('<').unwrap();
    listed.split(", ").map(|entry| entry.split(' ').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn anime_uses_the_graph_finds_the_planted_factors_and_shows_what_more_users_do() {
    let sandbox = Sandbox::new();
    let results = reproduce(&sandbox, "anime");
    assert_eq!(names(&results), "bias latent latent-genres latent-tuned");
    for result in &results[..3] {
        assert_eq!(result["settings"]["engine"], "graph");
        assert_eq!(result["verdict"], "not comparable");
    }
    let [bias, latent, _, tuned] = &results[..] else { unreachable!() };
    assert_eq!(figure(latent, "published", "mae"), 0.8726);
    assert!(figure(latent, "test", "mae") < figure(bias, "test", "mae"));
    let report = sandbox.read("out/report.html");
    has(&report, &["synthetic", "not the full published set", "tchrec reproduce anime", "data:image/png"]);
    has(&sandbox.names("out").join(" "), &["curves.png", "histograms.png", "map.png", "users.png"]);

    assert!(tuned.get("verdict").is_none());
    let trials = listed_after(&report, "validation MAE by regularization (fused engine): ");
    let lowest = trials.into_iter().reduce(f64::min).unwrap();
    assert!((figure(tuned, "valid", "mae") - lowest).abs() < 1e-4);
    let by_users = listed_after(&report, "latent-tuned's test MAE by users (fused engine): ");
    assert!(by_users[0] > by_users[3] + 0.02, "{by_users:?}");
    assert!((by_users[3] - figure(tuned, "test", "mae")).abs() < 1e-4);
}

#[test]
fn ml100k_runs_both_variants_on_the_graph_and_the_fused_engine_agrees() {
    let graph = reproduce(&Sandbox::new(), "ml100k --set epochs=130");
    let fused = reproduce(&Sandbox::new(), "ml100k --set epochs=130 --set engine=fused");
    assert_eq!(names(&graph), "imputed-coded imputed-described mean");
    assert!((figure(&graph[0], "valid", "mae") - figure(&graph[1], "valid", "mae")).abs() > 0.01);
    for (graph, fused) in graph.iter().zip(&fused).take(2) {
        assert_eq!(graph["settings"]["engine"], "graph");
        assert_eq!(figure(graph, "published", "accuracy"), 0.3359);
        assert_eq!(graph["verdict_reason"], "other data: not MovieLens 100K");
        assert!((figure(graph, "valid", "mae") - figure(fused, "valid", "mae")).abs() < 1e-3);
    }
}

#[test]
fn ml20m_runs_the_articles_nine_models_and_resumes_at_the_first_unfinished() {
    let sandbox = Sandbox::new();
    let results = reproduce(&sandbox, "ml20m --set epochs=1 --set hidden=20");
    assert_eq!(names(&results), "content user-knn nmf neumf rbm deep ae vae hybrid popular content-ours vae-ours");
    let (articles, ours) = results.split_at(9);
    assert!(articles.iter().all(|result| result["verdict"] == "not comparable"));
    assert!(ours.iter().all(|result| result.get("verdict").is_none()));
    let [content, .., ae, vae, hybrid] = articles else { unreachable!() };
    assert!(figure(content, "test", "ndcg@100") != figure(&ours[1], "test", "ndcg@100"));
    for autoencoder in [ae, vae] {
        assert_eq!(autoencoder["settings"]["target"], "all");
        assert_eq!(autoencoder["settings"]["sampling"], 1.0);
    }
    assert_eq!(hybrid["settings"]["vae.target"], "all");
    assert_eq!(hybrid["settings"]["user-knn.distance"], "hamming");

    std::fs::remove_dir_all(sandbox.path("out/hybrid")).unwrap();
    let again = reproduce(&sandbox, "ml20m --set epochs=1 --set hidden=20");
    assert_eq!(again[..8], results[..8]);
    assert_eq!(figure(&again[8], "test", "ndcg@100"), figure(hybrid, "test", "ndcg@100"));
}

#[test]
fn without_data_a_study_says_how_to_fetch_it() {
    Sandbox::new().fails("reproduce ml100k", &["tchrec fetch ml-100k", "demo"]);
}
