//! Chosen metrics, other papers' splits, sweeps, significance and tables.

use crate::support::*;
use rand::RngExt;
use serde_json::Value;
use tchrec::{
    Metric,
    metrics::{holm, paired_p},
    report::{Cell, Format, Grid},
};

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() < 1e-6, "{found} is not {expected}");
}

fn rows(pairs: &[(&str, &[u32])], row: impl Fn(&str, usize, u32) -> String) -> String {
    let of_user = |&(user, items): &(&str, &[u32])| {
        String::from_iter((1..).zip(items).map(|(rank, &item)| row(user, rank, item)))
    };
    pairs.iter().map(of_user).collect()
}

const LISTS: [(&str, &[u32]); 4] =
    [("a", &[5, 1, 6, 7, 3]), ("b", &[4, 0, 1]), ("c", &[0, 9, 2, 3, 8, 6]), ("d", &[1, 2, 3, 4, 5, 8])];

/// Five users with items to find, of whom the last has no list.
fn small_split() -> Sandbox {
    let sandbox = Sandbox::new();
    let pair = |user: &str, _, item| format!("{user},{item}\n");
    let every = Vec::from_iter(0..=10);
    let train = [("z", &every[..]), ("a", &[10]), ("b", &[10]), ("c", &[10]), ("d", &[10]), ("e", &[10])];
    let test = [("a", &[1, 2, 3][..]), ("b", &[4]), ("c", &every[..7]), ("d", &[7, 8]), ("e", &[9])];
    sandbox.write("split/train.csv", format!("user,item\n{}", rows(&train, pair)));
    sandbox.write("split/test.csv", format!("user,item\n{}", rows(&test, pair)));
    sandbox
}

/// Synthetic: two tastes, as a training and a test file.
fn paper_split(sandbox: &Sandbox) {
    let random = &mut random(3);
    let mut parts = [String::from("user\titem\n"), String::from("user\titem\n")];
    for (user, item) in (0..150).flat_map(|user| (0..60).map(move |item| (user, item))) {
        if random.random_bool(if user % 2 == item % 2 { 0.5 } else { 0.03 }) {
            parts[usize::from(random.random_bool(0.2))] += &format!("{user}\t{item}\n");
        }
    }
    sandbox.write("paper/train.tsv", &parts[0]);
    sandbox.write("paper/test.tsv.gz", gzip(parts[1].as_bytes()));
}

#[test]
fn lists_in_any_form_score_as_in_ranx() {
    // From ranx 0.3.21, with make_comparable=True.
    let expected = [
        ("ndcg@3", 0.4),
        ("recall@3", 0.32380952),
        ("precision@3", 0.26666667),
        ("hit_rate@3", 0.6),
        ("mrr@3", 0.5),
        ("map@3", 0.28095238),
        ("ndcg@6", 0.47760954),
        ("recall@6", 0.54761905),
        ("precision@6", 0.26666667),
        ("hit_rate@6", 0.8),
        ("mrr@6", 0.53333333),
        ("map@6", 0.36476190),
    ];
    let sandbox = small_split();
    let ranked = rows(&LISTS, |user, rank, item| format!("{user},{rank},{item}\n"));
    let forms = [
        format!("user,rank,item\n{ranked}"),
        ranked.lines().rev().flat_map(|line| [line, "\r\n"]).collect(),
        format!("item_id;user_id;rank\n{}", rows(&LISTS, |user, rank, item| format!("{item};{user};{}\n", rank - 1))),
        format!(
            "user,item,score\n{}",
            rows(&LISTS, |user, rank, item| format!("{user},{item},0.1000000{}\n", 9 - rank))
        ),
        format!("user,item\n{}", rows(&LISTS, |user, _, item| format!("{user},{item}\n"))),
    ];
    for form in forms {
        sandbox.write("lists.csv", form);
        let metrics = expected.map(|(name, _)| name).join(",");
        let result = sandbox.json(&format!("evaluate lists.csv split --metrics {metrics},capped_recall@3"));
        expected.iter().for_each(|(name, value)| assert_near(&result["test"][name], *value));
        assert_near(&result["test"]["capped_recall@3"], (1.0 / 3.0 + 1.0 + 2.0 / 3.0) / 5.0);
        has(result["protocol"].as_str().unwrap(), &["1 user(s) have no list"]);
    }
    assert!(sandbox.ok("evaluate lists.csv split").starts_with("model,ndcg@6,recall@6,"));

    sandbox.write("lists.csv", "user,rank,item\nb,1,10\nb,2,nothing\nb,4,4\n");
    let result = sandbox.json("evaluate lists.csv split --metrics mrr@9");
    assert_near(&result["test"]["mrr@9"], 0.25 / 5.0);
    has(result["protocol"].as_str().unwrap(), &["1 listed item(s) are unknown", "1 listed item(s) are their user's"]);
}

#[test]
fn lists_that_could_be_misread_are_refused() {
    let sandbox = small_split();
    for (text, words) in [
        ("user,rank,item\na,1,1\na,2,1\n", "the item 1 twice"),
        ("user,rank,item\na,1,1\na,1,2\n", "two items at rank 1"),
        ("user,rank,item\na,0.7,1\n", "is no rank"),
        ("a,5,1\na,3,2\nb,4,1\n", "name the columns in a header"),
        ("user,rank,item\nnobody,1,1\n", "its first is user nobody"),
        ("user,item,note\na,1,3\n", "is a rank or a score"),
    ] {
        sandbox.write("lists.csv", text);
        sandbox.fails("evaluate lists.csv split", &[words]);
    }
    sandbox.fails("evaluate lists.csv demo", &["no split folder"]);
}

#[test]
fn metrics_are_read_by_name_and_must_suit_the_task() {
    assert_eq!(" NDCG@10".parse::<Metric>().unwrap(), Metric::Ndcg(10));
    assert_eq!("hr@5".parse::<Metric>().unwrap().to_string(), "hit_rate@5");
    for (text, words) in [("ndcg", "needs a cut-off"), ("map@0", "from 1"), ("mae@3", "no cut-off"), ("auc", "mrr@10")]
    {
        has(&message(text.parse::<Metric>()), &[words]);
    }
    let sandbox = Sandbox::new();
    sandbox.fails("train mf demo --metrics ndcg@10", &["measures ranking models"]);
    sandbox.fails("train ease demo --metrics coverage,ndcg@10", &["put another metric first"]);
    sandbox.fails("train mf demo --set factors=2 --set factors=3", &["set twice", "factors=2,3"]);
    sandbox.fails("train mf demo --set factors=2,3", &["`compare` and `reproduce` take several"]);
    sandbox.fails("compare demo --set learning_rate=0,01", &["0.01"]);
}

#[test]
fn the_first_metric_chooses_the_epoch_and_the_trial() {
    let sandbox = Sandbox::new();
    paper_split(&sandbox);
    let column = |file: &str, name: &str| {
        let text = sandbox.read(file);
        let at = text.lines().next().unwrap().split(',').position(|column| column == name).unwrap();
        Vec::from_iter(text.lines().skip(1).map(|line| line.split(',').nth(at).unwrap().parse::<f64>().unwrap()))
    };
    let record = sandbox.json("train ials paper --metrics mrr@2 --set epochs=8 --set patience=8 --out run");
    let curve = column("run/curves.csv", "valid_mrr@2");
    let highest = curve.iter().copied().fold(0.0, f64::max);
    assert_eq!(record["kept_epochs"][0], curve.iter().position(|&value| value == highest).unwrap() + 1);
    assert_eq!(record["chosen_by"], "mrr@2");

    let record = sandbox.json("tune item-knn paper --metrics precision@1 --budget 1s --out tuned");
    assert_near(
        &record["valid"]["precision@1"],
        column("tuned/trials.csv", "valid_precision@1").into_iter().fold(0.0, f64::max),
    );
}

#[test]
fn a_papers_split_is_tested_after_a_fit_on_all_of_its_training_rows() {
    let sandbox = Sandbox::new();
    paper_split(&sandbox);
    let record = sandbox.json("train ease paper --set regularization=20 --metrics recall@5,map@5 --out run");
    assert_eq!(record["refit"], true);
    assert!(record["valid"]["recall@5"].as_f64().unwrap() > 0.1);
    assert!(
        record["test"]["recall@5"].as_f64().unwrap() > 1.5 * record["baseline"]["test"]["recall@5"].as_f64().unwrap()
    );

    // The same model, from the training file alone.
    sandbox.ok("train ease paper/train.tsv --set regularization=20 --out whole");
    for run in ["run", "whole"] {
        sandbox.write("lists.csv", sandbox.ok(&format!("recommend {run} --all -n 5")));
        let outside = sandbox.json("evaluate lists.csv paper --metrics recall@5,map@5");
        ["recall@5", "map@5"]
            .iter()
            .for_each(|name| assert_near(&outside["test"][name], record["test"][name].as_f64().unwrap()));
    }

    // Nothing but the test's own figures depends on the test rows.
    sandbox.write("paper/test.tsv.gz", gzip(b"user\titem\n0\tnew\n0\tnewer\nnew\t0\n"));
    assert_eq!(
        sandbox.json("train ease paper --set regularization=20 --metrics recall@5,map@5 --out again")["valid"],
        record["valid"]
    );
}

#[test]
fn validation_is_carved_as_the_test_was() {
    let sandbox = Sandbox::new();
    let log = |time: fn(u32, u32) -> u32, steps: std::ops::Range<u32>, rating: &str| {
        let row = |(user, step)| format!("{user},{},{}{rating}\n", (user + step) % 30, time(user, step));
        let rows = String::from_iter((0..40).flat_map(|user| steps.clone().map(move |step| (user, step))).map(row));
        format!("user,item,time{}\n{rows}", if rating.is_empty() { "" } else { ",rating" })
    };
    type Timing = fn(u32, u32) -> u32;
    let times: [(Timing, &str); 3] = [
        (|_, step| step, "the latest tenth"),
        (|user, step| 100 * user + step, "latest rows"),
        (|_, step| 100 - step, "at random"),
    ];
    for (time, words) in times {
        sandbox.write("split/train.csv", log(time, 0..12, ""));
        sandbox.write("split/test.csv", log(time, 12..13, ""));
        has(&sandbox.both("train popular split").1, &["carved from training", words]);
    }
}

#[test]
fn p_values_are_scipys_and_statsmodels() {
    let best = [0.5, 0.25, 0.0, 1.0, 0.75, 0.5];
    let others =
        [[0.25, 0.0, 0.0, 0.5, 0.75, 0.125], [0.5, 0.5, 0.0, 0.75, 0.5, 0.5], [0.0, 0.0, 0.0, 0.25, 0.25, 0.0]];
    let alone = others.map(|other| paired_p(&best, &other));
    let expected = [0.03785673, 0.61088118, 0.01081990, 0.07571347, 0.61088118, 0.03245969];
    alone
        .into_iter()
        .chain(holm(&alone))
        .zip(expected)
        .for_each(|(found, expected)| assert_near(&found.into(), expected));
    assert_eq!([paired_p(&best, &best), paired_p(&[1.0, 2.0], &[0.0, 1.0]), paired_p(&[1.0], &[0.0])], [1.0, 0.0, 1.0]);
}

#[test]
fn a_sweep_has_a_row_for_each_value_with_the_seeds_spread_and_resumes() {
    let sandbox = Sandbox::new();
    paper_split(&sandbox);
    let line = "compare paper --models ials --set factors=1,4 --set epochs=3 --metrics ndcg@5,recall@5 --out sweep";
    let once = sandbox.json(line);
    let (_, notes) = sandbox.both(&format!("{line} --seeds 3"));
    assert_eq!(notes.matches("already finished").count(), 3);
    let standings = sandbox.json(&format!("{line} --seeds 3"));
    let results = standings["results"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(results.iter().map(|result| &result["name"])),
        ["popular", "ials-factors=1", "ials-factors=4"]
    );

    let of_seed = |seed| {
        let line = format!("train ials paper --set factors=4 --set epochs=3 --metrics ndcg@5 --seed {seed}");
        sandbox.json(&line)["test"]["ndcg@5"].as_f64().unwrap()
    };
    let figures = [1, 2, 3].map(of_seed);
    let mean = figures.iter().sum::<f64>() / 3.0;
    assert_near(&results[2]["test"]["ndcg@5"], mean);
    assert_near(
        &results[2]["test_spread"]["ndcg@5"],
        (figures.iter().map(|figure| (figure - mean).powi(2)).sum::<f64>() / 2.0).sqrt(),
    );
    // The same users under more seeds are no more evidence.
    assert_near(&results[0]["standard_error"], once["results"][0]["standard_error"].as_f64().unwrap());

    let cases = sandbox.read("sweep/cases.csv");
    assert!(cases.starts_with("user,popular,ials-factors=1,ials-factors=4\n"));
    let column =
        |at| Vec::from_iter(cases.lines().skip(1).map(|line| line.split(',').nth(at).unwrap().parse::<f32>().unwrap()));
    let corrected = holm(&[1, 2].map(|at| paired_p(&column(at), &column(3))));
    assert_eq!([&results[0]["p_value"], &results[1]["p_value"]], [corrected[0], corrected[1]]);
    assert_eq!((&results[0]["among_best"], &results[2]["p_value"]), (&false.into(), &Value::Null));

    has(&sandbox.names("sweep").join(" "), &["overlay.png", "seed-3", "sweep-factors.png", "sweep-factors.svg"]);
    let table = sandbox.ok(&format!("{line} --seeds 3 --format markdown"));
    has(&table, &["| name | ndcg@5 | recall@5 | valid_ndcg@5 | p_value |", &format!("**{mean:.4} ± ")]);
    sandbox.fails(&format!("{line} --seeds 2"), &["a report of 3 seeds"]);
    sandbox.fails(&format!("{} --seeds 3", line.replace("ndcg@5,", "")), &["another metric"]);
}

#[test]
fn a_study_is_swept_and_repeated() {
    let sandbox = Sandbox::new();
    let standings =
        sandbox.json("reproduce ml100k --data demo --set epochs=3 --set factors=2,3 --seeds 2 --seed 7 --out study");
    assert_eq!(standings["seeds"], serde_json::json!([7, 8]));
    let results = standings["results"].as_array().unwrap();
    // Two models at two values, and `mean`.
    assert_eq!(results.len(), 5);
    assert!(results.iter().all(|result| result["valid_spread"]["mae"].as_f64().unwrap() > 0.0));
    assert!(sandbox.read("study/cases.csv").starts_with("user,item,"));
}

#[test]
fn text_stays_text_in_documents() {
    let best = Cell::Figure { value: 0.5, spread: Some(0.25), is_best: true };
    let grid = Grid::new(&["hit_rate", "n"], [[Cell::from("[a](b)|<i>*_ &\n\\input{x} 5% #$^~--"), best]]);
    let written = |format| {
        let mut bytes = Vec::new();
        grid.write(&mut bytes, format, "").unwrap();
        String::from_utf8(bytes).unwrap()
    };
    let markdown = r"| hit_rate | n |
| :--- | ---: |
| \[a\](b)\|&lt;i&gt;\*\_ &amp; \\input{x} 5% #\$^\~-- | **0.5000 ± 0.2500** |
";
    assert_eq!(written(Format::Markdown), markdown);
    let latex = r"\begin{tabular}{lr}
\toprule
hit\_rate & n \\
\midrule
{[}a](b)\textbar{}\textless{}i\textgreater{}*\_ \& \textbackslash{}input\{x\} 5\% \#\$\textasciicircum{}\textasciitilde{}-{}- & \textbf{0.5000 $\pm$ 0.2500} \\
\bottomrule
\end{tabular}
";
    assert_eq!(written(Format::Latex), latex);
}

#[test]
fn train_says_when_a_model_is_no_better_than_the_baseline() {
    let sandbox = Sandbox::new();
    let (table, notes) = sandbox.both("train content demo --set popular_ties=false --format table");
    has(&table, &["popular_ndcg@100"]);
    has(&notes, &["content does no better than popular"]);
    assert!(!sandbox.both("train ease demo").1.contains("no better"));
    assert_eq!(sandbox.json("train mf demo")["baseline"]["test"], sandbox.json("train mean demo")["test"]);
}

#[test]
fn a_stack_whose_network_is_worse_than_a_member_is_that_member() {
    let sandbox = Sandbox::new();
    let untrained = "--set models=popular+ease --set learning_rate=1e-9 --set epochs=1 --set examples=50";
    let stack = sandbox.json(&format!("train stack demo {untrained} --out stack"));
    assert_eq!(stack["test"], sandbox.json("train ease demo --out ease")["test"]);
    assert_eq!(sandbox.ok("recommend stack --all"), sandbox.ok("recommend ease --all"));
}

#[test]
fn all_similar_is_similar_for_each_item() {
    let sandbox = Sandbox::new();
    for model in ["ease", "ials", "user-knn", "content", "hybrid --set models=popular+item-knn+ials"] {
        sandbox.ok(&format!("train {model} demo --out run --force"));
        let all = sandbox.ok("similar run --all -n 4 --exclude 3");
        for item in ["7", "3"] {
            let of_item = all.lines().filter_map(|line| line.strip_prefix(&format!("{item},"))?.split(',').nth(1));
            assert_eq!(
                Vec::from_iter(of_item).join(" "),
                sandbox.column(&format!("similar run {item} -n 4 --exclude 3"), "item"),
                "{model}"
            );
        }
    }
    sandbox.ok("train popular demo --out run --force");
    sandbox.fails("similar run --all", &["no notion of similar items"]);
}
