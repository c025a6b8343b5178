//! What a comparison says of its results: verdicts, and sample lists.

use crate::support::*;
use serde_json::{Value, json};
use std::collections::HashSet;
use tchrec::{
    Comparison, Dataset, Entrant, Goal, Lab, Metric, Plan, Published, Recipe, Split, Task,
    models::{Bias, Engine},
    parse_settings,
    report::Format,
};

fn bias(engine: Engine) -> Plan {
    Bias::with(move |bias| {
        bias.epochs = 20;
        bias.engine = engine;
    })
}

struct Study {
    sandbox: Sandbox,
    data: Dataset,
    split: Split,
}

impl Study {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let data = checkerboard(&sandbox, 20, 16);
        let goal = Goal::new(&data, Task::Rating, None).unwrap();
        let split = Split::new(&data, goal, &data.divide(goal, None, 1).unwrap()).unwrap();
        Self { sandbox, data, split }
    }

    /// An entrant whose published MAE is `offset` from ours, with a tolerance of 0.0277. Its RMSE is ours.
    fn entrant(&self, name: &str, offset: f64, obstacle: Option<&str>) -> Entrant {
        let ours = Lab::default().fit(&bias(Engine::Graph), &self.split).unwrap().record.test;
        let published = Published::default()
            .figure(Metric::Mae, ours.get(Metric::Mae).unwrap() + offset, 0.01)
            .figure(Metric::Rmse, ours.get(Metric::Rmse).unwrap(), 0.01)
            .for_reference(Metric::Accuracy, 9.0)
            .unless(obstacle);
        Entrant::new(name, bias(Engine::Graph)).twin(bias(Engine::Fused)).published(published)
    }

    /// The results as JSON, and the table as CSV.
    fn run(&self, entrants: &[Entrant], overrides: &[&str]) -> (Value, String) {
        let shared = parse_settings(overrides).unwrap();
        let out = self.sandbox.path("out");
        let mut comparison = Comparison::open(Lab::default(), &self.data, shared, &out, true).unwrap();
        comparison.run(entrants, &self.split).unwrap();
        let standings = comparison.finish("a study", "").unwrap();
        let mut table = Vec::new();
        standings.grid().write(&mut table, Format::Csv, "").unwrap();
        (json!(standings.results), String::from_utf8(table).unwrap())
    }
}

#[test]
fn a_verdict_holds_every_figure_to_its_tolerance_on_both_sides() {
    let study = Study::new();
    let entrants = [
        study.entrant("near", 0.027, None),
        study.entrant("better", 0.029, None),
        study.entrant("worse", -0.029, None),
        study.entrant("elsewhere", 0.0, Some("other data")),
        Entrant::new("extra", bias(Engine::Graph)),
    ];
    let (results, table) = study.run(&entrants, &[]);
    let verdicts = Vec::from_iter(results.as_array().unwrap().iter().map(|result| &result["verdict"]));
    assert_eq!(json!(verdicts), json!(["reproduced", "not reproduced", "not reproduced", "not comparable", null]));
    assert!((results[0]["tolerance"]["mae"].as_f64().unwrap() - 0.0277).abs() < 1e-4);
    let words = ["near,reproduced,MAE within ±0.0277", "worse,not reproduced,MAE outside ±0.0277; RMSE within"];
    has(&table, &words);
    has(&table, &["elsewhere,not comparable,other data", "lowest RMSE"]);
    assert!(!table.contains('*'));
    has(&study.sandbox.read("out/report.html"), &["<td>not reproduced</td><td>MAE outside ±0.0277"]);

    let (_, unjudged) = study.run(&entrants[4..], &[]);
    assert!(unjudged.contains('*') && !unjudged.contains("verdict"));
}

#[test]
fn only_an_override_that_changes_the_model_makes_it_not_comparable() {
    let study = Study::new();
    let entrants = [study.entrant("open", 0.0, None), study.entrant("fixed", 0.0, None).fixed()];
    for harmless in ["epochs=20", "engine=fused"] {
        assert_eq!(study.run(&entrants, &[harmless]).0[0]["verdict"], "reproduced", "{harmless}");
    }
    let (results, _) = study.run(&entrants, &["epochs=21"]);
    assert_eq!(results[0]["verdict"], "not comparable");
    assert_eq!(results[0]["verdict_reason"], "changed settings: epochs=21");
    assert_eq!(results[1]["verdict"], "reproduced");
}

#[test]
fn sample_lists_come_from_a_model_that_tells_people_apart() {
    let sandbox = Sandbox::new();
    // With so many factors and no penalty, latent is the less accurate.
    let overfit = "--set factors=30 --set regularization=0 --set patience=0 --set epochs=300";
    let results = sandbox.json(&format!("compare demo --models bias,latent {overfit} --out out"))["results"].take();
    let [bias, latent] = [1, 2].map(|at| results[at]["test"]["rmse"].as_f64().unwrap());
    assert!(bias < latent, "{bias} and {latent}");
    let report = sandbox.read("out/report.html");
    let (_, samples) = report.split_once("Sample recommendations from latent").unwrap();
    let (samples, _) = samples.split_once("</table>").unwrap();
    let lists = samples.lines().filter_map(|row| row.split_once("</td><td>")?.1.strip_suffix("</td></tr>"));
    let offered: HashSet<&str> = lists.flat_map(|list| list.split(" · ")).collect();
    assert!(offered.len() > 12, "{offered:?}");

    sandbox.ok("compare demo --models bias --out plain");
    has(&sandbox.read("plain/report.html"), &["Every model here offers much the same list"]);
}
