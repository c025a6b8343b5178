//! Default settings on odd but valid data, and `tune` when things go wrong. All the data is synthetic.

mod shapes;

use crate::{contract::small, support::*};
use rand::RngExt;
use rand_distr::StandardNormal;
use std::{collections::BTreeSet, time::Duration};
use tchrec::{Dataset, Goal, Lab, MODELS, ModelKind, Run, Split, Task, Tuning, parse_settings};

type Pairs = BTreeSet<(usize, usize)>;

fn scattered(users: usize, items: usize, draws: usize) -> Pairs {
    let random = &mut random(2);
    (0..draws).map(|_| (random.random_range(0..users), random.random_range(0..items))).collect()
}

/// `scale` turns a liking, which has a deviation of about 1, into a rating.
fn rated(pairs: &Pairs, scale: impl Fn(f64) -> f64) -> Dataset {
    let normal = |seed: usize| random(seed as u64).sample::<f64, _>(StandardNormal);
    let row = |(row, &(user, item)): (usize, &(usize, usize))| {
        let liking = 0.6 * normal(3 * user) + 0.6 * normal(3 * item + 1) + 0.5 * normal(3 * row + 2);
        format!("u{user},i{item},{}\n", scale(liking))
    };
    let rows: String = pairs.iter().enumerate().map(row).collect();
    Sandbox::new().open_with(format!("user,item,rating\n{rows}"), |options| options.unrated = Some(vec![])).unwrap()
}

fn clicked(pairs: &Pairs) -> Dataset {
    let rows: String = pairs.iter().map(|(user, item)| format!("u{user},i{item}\n")).collect();
    Sandbox::new().open(format!("user,item\n{rows}")).unwrap()
}

fn stars(liking: f64) -> f64 {
    (3.5 + liking).round().clamp(1.0, 5.0)
}

fn split(data: &Dataset, task: Task) -> Split {
    let goal = Goal::new(data, task, None).unwrap();
    Split::new(data, goal, &data.divide(goal, None, 1).unwrap()).unwrap()
}

fn fit(model: &str, settings: &[&str], split: &Split) -> anyhow::Result<Run> {
    Lab::default().fit(&ModelKind::named(model)?.plan().set(parse_settings(settings)?), split)
}

fn odd_shapes() -> Vec<(&'static str, Pairs)> {
    let few = |users, items| scattered(users, items, 150).into_iter();
    vec![
        ("one dominant user", few(30, 300).chain((0..300).map(|item| (0, item))).collect()),
        ("one dominant item", few(300, 30).chain((0..300).map(|user| (user, 0))).collect()),
        ("one row a user", (0..400).map(|user| (user, user % 11)).collect()),
        ("one row an item", (0..400).map(|item| (item % 13, item)).collect()),
        ("two items", scattered(200, 2, 600)),
        ("two users", scattered(2, 200, 600)),
        ("no blanks", scattered(30, 10, 5000)),
    ]
}

/// No model may do much worse than the item means.
fn assert_rating_models_cope(name: &str, data: &Dataset) {
    let split = split(data, Task::Rating);
    let error = |model: &str| {
        let run = fit(model, &[], &split).unwrap_or_else(|error| panic!("{model} on {name}: {error:#}"));
        run.record.valid.get("mae").unwrap()
    };
    let baseline = error("mean");
    for kind in MODELS.iter().filter(|kind| kind.task == Task::Rating) {
        let error = error(kind.name);
        assert!(error < 1.35 * baseline, "{} on {name} has MAE {error}, and the item means {baseline}", kind.name);
    }
}

#[test]
fn rating_models_cope_with_odd_scales() {
    type Scale = fn(f64) -> f64;
    let scales: [(&str, Scale); 8] = [
        ("heavy tails", |liking| (3.0 * liking).exp().min(1e5)),
        ("two values", |liking| f64::from(liking > 0.0)),
        ("mostly zeros", |liking| (liking - 1.0).max(0.0)),
        ("a continuous scale", |liking| liking),
        ("negative ratings", |liking| stars(liking) - 10.0),
        ("tiny units", |liking| stars(liking) * 1e-8),
        ("huge units", |liking| stars(liking) * 1e5),
        ("a scale far from zero", |liking| stars(liking) + 1e5),
    ];
    for (name, scale) in scales {
        assert_rating_models_cope(name, &rated(&scattered(100, 40, 2000), scale));
    }
}

#[test]
fn rating_models_cope_with_odd_shapes() {
    for (name, pairs) in odd_shapes() {
        assert_rating_models_cope(name, &rated(&pairs, stars));
    }
}

#[test]
fn ranking_models_cope_with_odd_shapes() {
    for (name, pairs) in odd_shapes() {
        let data = clicked(&pairs);
        let lacks_input = |model: &str| model == "content" || (model, name) == ("stack", "two users");
        for kind in MODELS.iter().filter(|kind| kind.task == Task::Ranking && !lacks_input(kind.name)) {
            let mut settings = small(kind);
            if kind.defaults().contains_key("patience") {
                settings.retain(|setting| !setting.starts_with("epochs="));
                settings.push("epochs=5");
            }
            let recommender = fit_all(kind.name, &settings, &data).recommender;
            let list = recommender.for_history(&tchrec::History::liked(["i0"]), 1).unwrap();
            assert!(list.len() == 1 && list[0].score.is_finite(), "{} on {name}: {list:?}", kind.name);
        }
    }
}

#[test]
fn a_few_huge_ratings_do_not_spoil_mf_for_the_others() {
    let hours = |liking: f64| if liking > 2.5 { 9000.0 } else { (2.0 + liking).exp() };
    let split = split(&rated(&scattered(400, 60, 8000), hours), Task::Rating);
    let mf = fit("mf", &[], &split).unwrap().recommender;
    let ordinary: Vec<_> =
        scattered(400, 60, 500).iter().map(|(user, item)| (format!("u{user}"), format!("i{item}"))).collect();
    let pairs: Vec<_> = ordinary.iter().map(|(user, item)| (user.as_str(), item.as_str())).collect();
    let highest = mf.predict(&pairs).unwrap().iter().map(|prediction| prediction.mean).fold(0.0, f32::max);
    assert!((20.0..150.0).contains(&highest), "{highest}");
}

/// Five stars, but for one rating in a few hundred.
fn stars_and_typos() -> Dataset {
    rated(&scattered(200, 40, 4000), |liking| if liking > 2.6 { 9000.0 } else { stars(liking) })
}

#[test]
fn a_few_huge_ratings_do_not_lift_every_mean_of_bayes() {
    let bayes = fit_all("bayes", &small(ModelKind::named("bayes").unwrap()), &stars_and_typos()).recommender;
    let pairs = Vec::from_iter((0..200).map(|user| (format!("u{user}"), format!("i{}", user % 40))));
    let highest = bayes.predict(&pairs).unwrap().iter().map(|prediction| prediction.mean).fold(0.0, f32::max);
    assert!((4.0..=5.0).contains(&highest), "{highest}");
}

#[test]
fn a_few_huge_ratings_do_not_deafen_mf_to_new_people() {
    let mf = fit_all("mf", &[], &stars_and_typos()).recommender;
    let [harsh, kind] = [2.0, 5.0].map(|rating| {
        let history = tchrec::History::rated((0..20).map(|item| (format!("i{item}"), rating)));
        mf.for_history(&history, 20).unwrap()[10].score
    });
    assert!(kind > harsh + 1.5, "{kind} and {harsh}");
}

#[test]
fn bayes_tells_rare_values_from_a_common_one() {
    let data = rated(&scattered(300, 60, 9000), |liking| (liking - 1.95).max(0.0));
    let run = fit("bayes", &small(ModelKind::named("bayes").unwrap()), &split(&data, Task::Rating)).unwrap();
    assert!(run.record.valid.get("interval_width").unwrap() > 0.0);
}

#[test]
fn equal_ratings_are_for_a_ranking_model() {
    let sandbox = Sandbox::new();
    let rows: String = scattered(30, 20, 300).iter().map(|(user, item)| format!("u{user},i{item},4\n")).collect();
    sandbox.write("equal.csv", format!("user,item,rating\n{rows}"));
    for command in ["train bayes", "train mf", "tune auto --task rating"] {
        sandbox.fails(&format!("{command} equal.csv"), &["ranking model"]);
    }
    sandbox.ok("train ease equal.csv");
}

#[test]
fn rbm_learns_from_two_clicks_a_user() {
    let random = &mut random(3);
    let mut click = |user: usize| (user, 6 * random.random_range(0..10) + user % 6);
    let pairs = (0..1200).map(|draw| click(draw / 2)).collect();
    let split = split(&clicked(&pairs), Task::Ranking);
    let [popular, rbm] =
        ["popular", "rbm"].map(|model| fit(model, &[], &split).unwrap().record.test.merit(tchrec::Metric::Ndcg(100)));
    assert!(rbm > 1.4 * popular, "{rbm} and {popular}");
}

#[test]
fn latent_does_not_overfit_small_data() {
    let split = split(&rated(&scattered(200, 60, 3000), stars), Task::Rating);
    let mae = |model, settings| fit(model, settings, &split).unwrap().record.valid.get("mae").unwrap();
    let bias = mae("bias", &[]);
    let latent = mae("latent", &[]);
    let notebook = mae("latent", &["regularization=0.1"]);
    assert!(latent < 1.05 * bias && notebook > 1.1 * bias, "{bias}, {latent} and {notebook}");
}

#[test]
fn imputed_settles_where_the_studys_steps_swing() {
    let split = split(&rated(&scattered(300, 100, 2500), stars), Task::Rating);
    let swing = |settings: &[&str]| {
        let [odd, even] = ["epochs=1001", "epochs=1002"].map(|epochs| {
            let run =
                fit("imputed", &[settings, &["factors=8", "learning_rate=1", "patience=0", epochs]].concat(), &split)
                    .unwrap();
            assert!(run.curves[126..128].iter().all(|point| point.values.get("valid_mae").is_some()));
            run.recommender.predict(&[("u1", "i1")]).unwrap()[0].mean
        });
        (odd - even).abs()
    };
    let plain = swing(&["damped=false"]);
    let damped = swing(&[]);
    assert!(plain > 0.1 && damped < 0.001, "{plain} and {damped}");
}

fn tune(model: Option<&str>, fixed: &[&str], split: &Split, budget: Duration) -> anyhow::Result<Tuning> {
    let fixed = parse_settings(fixed)?;
    match model {
        Some(model) => Lab::default().tune(&ModelKind::named(model)?.plan().set(fixed), split, budget),
        None => Lab::default().tune_auto(&fixed, split, budget),
    }
}

#[test]
fn tune_saves_something_when_no_fit_could_end() {
    let split = split(&clicked(&scattered(200, 30, 2000)), Task::Ranking);
    let saved = |model, fixed: &[&str]| tune(Some(model), fixed, &split, Duration::ZERO).unwrap().run.record;
    let endless = saved("ae", &["epochs=1e7", "patience=0", "hidden=8"]);
    assert!(endless.model == "ae" && endless.epochs < 10_000_000 && !endless.interrupted);
    // Its second member takes all the time, so the re-ranker never gets its examples.
    let stand_in = saved("stack", &["ials.epochs=1e7"]);
    assert!(["ease", "popular"].contains(&stand_in.model.as_str()) && !stand_in.test.is_empty());
}

#[test]
fn tune_goes_on_after_a_failing_first_trial() {
    let split = split(&rated(&scattered(100, 40, 2000), stars), Task::Rating);
    let budget = Duration::from_secs(60);
    // With this penalty, the default rate shrinks a vector past zero and further out each time.
    let fixed = ["regularization=200", "factors=8", "epochs=8"];
    has(&message(fit("mf", &fixed, &split)), &["diverged"]);
    assert_eq!(tune(Some("mf"), &fixed, &split, budget).unwrap().run.record.model, "mf");
    has(&message(tune(Some("mf"), &["learning_rate=1e9"], &split, budget)), &["diverged"]);
    has(&message(tune(None, &["factors=-1"], &split, budget)), &["factors=-1"]);
}
