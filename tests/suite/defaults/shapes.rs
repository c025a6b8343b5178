//! The linear, neighbour and factor models' defaults on synthetic clicks of very different shapes.

use super::{Pairs, clicked, fit};
use crate::support::{Sandbox, random};
use rand::RngExt;
use tchrec::{Goal, Metric, Protocol, Run, Split, Task};

/// Each model, with the settings that matter most.
const MODELS: [(&str, &[&str]); 5] = [
    ("ease", &["regularization"]),
    ("ials", &["regularization", "unobserved_weight"]),
    ("item-knn", &["neighbours", "discount"]),
    ("spectral", &["low_pass"]),
    ("user-knn", &["neighbours"]),
];

struct Shape {
    users: usize,
    items: usize,
    topics: usize,
    /// The mean of a user.
    clicks: usize,
}

impl Shape {
    /// Each user has two topics, and a fifth of their clicks ignore them. Popularity follows Zipf's law.
    fn pairs(&self) -> Pairs {
        let random = &mut random(5);
        let mut pairs = Pairs::new();
        for user in 0..self.users {
            let topics = [0, 1].map(|_| random.random_range(0..self.topics));
            for click in 0..random.random_range(3..2 * self.clicks - 2) {
                let luck: f64 = random.random();
                let zipf = |count: usize| (5.0 * (1.0 + count as f64 / 5.0).powf(luck) - 5.0) as usize;
                let in_topic = topics[click % 2] + self.topics * zipf(self.items / self.topics);
                pairs.insert((user, if random.random_bool(0.2) { zipf(self.items) } else { in_topic }));
            }
        }
        pairs
    }

    /// Every model must have the share `of_best` of the best one's NDCG, and nearly what other settings give.
    fn assert_defaults_hold(&self, protocol: Protocol, of_best: f64) {
        let data = clicked(&self.pairs());
        let goal = Goal::new(&data, Task::Ranking, None).unwrap();
        let split = Split::new(&data, goal, &data.divide(goal, Some(protocol), 1).unwrap()).unwrap();
        let ndcg = |run: &Run| run.record.valid.merit(Metric::Ndcg(100)) + run.record.test.merit(Metric::Ndcg(100));
        let popular = ndcg(&fit("popular", &[], &split).unwrap());
        let runs = MODELS.map(|(model, _)| fit(model, &[], &split).unwrap());
        let best = runs.iter().map(ndcg).fold(0.0, f64::max);
        for ((model, keys), run) in MODELS.iter().zip(&runs) {
            let default = ndcg(run);
            assert!(default > 1.1 * popular, "{model} has {default}, and popular {popular}");
            assert!(default > of_best * best, "{model} has {default}, and the best {best}");
            for (key, factor) in keys.iter().flat_map(|key| [(key, 0.4), (key, 2.5)]) {
                let now = &run.record.settings[*key];
                let moved = now.as_f64().unwrap() * factor;
                let setting = format!("{key}={}", if now.is_f64() { moved } else { moved.ceil() });
                let other = ndcg(&fit(model, &[&setting], &split).unwrap());
                assert!(default > 0.94 * other, "{model} has {default}, and {other} with {setting}");
            }
        }
    }
}

#[test]
fn defaults_hold_on_a_sparse_catalogue() {
    let shape = Shape { users: 4000, items: 12_000, topics: 100, clicks: 15 };
    shape.assert_defaults_hold(Protocol::Users { one_in: 10 }, 0.55);
}

#[test]
fn defaults_hold_with_few_users_of_many_items() {
    let shape = Shape { users: 150, items: 2500, topics: 10, clicks: 100 };
    shape.assert_defaults_hold(Protocol::Random, 0.9);
}

#[test]
fn defaults_hold_with_many_users_of_few_items() {
    let shape = Shape { users: 8000, items: 120, topics: 12, clicks: 8 };
    shape.assert_defaults_hold(Protocol::Users { one_in: 10 }, 0.9);
}

#[test]
fn defaults_hold_on_a_tiny_file() {
    let shape = Shape { users: 80, items: 48, topics: 6, clicks: 10 };
    shape.assert_defaults_hold(Protocol::Random, 0.9);
}

#[test]
fn a_search_is_told_repeats_without_validation_and_yields_to_a_given_setting() {
    let sandbox = Sandbox::new();
    let pairs = Shape { users: 1500, items: 600, topics: 10, clicks: 10 }.pairs();
    sandbox.write("clicks.csv", String::from_iter(pairs.iter().map(|(user, item)| format!("u{user},i{item}\n"))));
    let searches = |options: &str| {
        let (_, notes) = sandbox.both(&format!("train ials clicks.csv {options}"));
        notes.matches("a short search chose regularization=").count()
    };
    // The second is the refit's.
    assert_eq!(searches(""), 2);
    assert_eq!(
        ["regularization=0.005", "search=false", "epochs=4"].map(|set| searches(&format!("--set {set}"))),
        [0; 3]
    );
}
