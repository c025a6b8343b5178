//! Order, times, weights and repeats, from a file to a list.

use crate::support::*;
use anyhow::Result;
use rand::RngExt;
use std::sync::Mutex;
use tchrec::{kit::*, *};

/// Items, days and weights.
type Seen = (Vec<u32>, Vec<f64>, Vec<f32>);

/// What the [`Witness`] has been asked about. Only one test uses it.
static ASKED: Mutex<Vec<Seen>> = Mutex::new(Vec::new());

/// A model that records its queries' events.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Witness {}

impl Recipe for Witness {
    const NAME: &str = "witness";
    const TASK: Task = Task::Ranking;
    const ABOUT: &str = "records its queries";

    fn defaults(_: &Size) -> Self {
        Self {}
    }

    fn fit(&self, _: &mut Trainer) -> Result<Weights> {
        Ok(Weights::default())
    }

    fn build(&self, _: &Weights, _: Device) -> Result<Box<dyn Model>> {
        Ok(Box::new(Self {}))
    }
}

impl Model for Witness {
    fn items(&self) -> usize {
        5
    }

    fn score(&self, queries: &[Query], _: &mut [f32]) -> Result<()> {
        let seen = |Query { events, .. }: &Query| (events.items.into(), events.days.into(), events.weights.into());
        ASKED.lock().unwrap().extend(queries.iter().map(seen));
        Ok(())
    }

    fn heeds_time(&self) -> bool {
        true
    }
}

#[test]
fn a_model_is_shown_events_in_order_wherever_it_is_asked() {
    let sandbox = Sandbox::new();
    let others = String::from_iter((0..5).map(|item| format!("other{item},{item},1,1970-01-01\n")));
    let own = "ann,1,1,1970-01-09\nann,4,3,1970-01-03\nann,2,1,1970-01-03\nann,4,7,1970-01-02\nann,0,1,1970-01-05\n";
    let data = sandbox.open(format!("user,item,quantity,date\n{own}{others}")).unwrap();
    let asked = || std::mem::take(&mut *ASKED.lock().unwrap());
    let first = |count: usize| -> Seen {
        let days = [1.0, 2.0, 2.0, 4.0, 8.0];
        ([4, 4, 2, 0, 1][..count].into(), days[..count].into(), [3.0, 2.0, 1.0, 1.0, 1.0][..count].into())
    };
    let goal = Goal::new(&data, Task::Ranking, None).unwrap();
    let split = Split::of(&data, goal, Some(Protocol::Last), 1).unwrap();
    let run = Lab::default().fit(&Witness::plan(), &split).unwrap();
    assert_eq!(asked(), [first(3), first(4)]);

    run.save(sandbox.path("run")).unwrap();
    let recommender = Registry::builtin().with::<Witness>().load(sandbox.path("run")).unwrap();
    recommender.for_user("ann", 1).unwrap();
    assert_eq!(asked(), [first(5)]);
    let ask_about = |list: &str| {
        let histories = recommender.read_histories(sandbox.write("list.csv", list), &ReadOptions::default())?;
        recommender.for_history(&histories[0], 1).map(|_| asked())
    };
    assert_eq!(ask_about(&format!("user,item,quantity,date\n{own}")).unwrap(), [first(5)]);
    assert_eq!(ask_about("4\n0\n2\n").unwrap(), [(vec![4, 0, 2], vec![], vec![])]);
    let returned = ask_about("item,quantity\n3,2\n1,1\n3,-2\n").unwrap();
    assert_eq!(returned, [(vec![1], vec![], vec![1.0])]);
    has(&message(ask_about("item,date\n1,01/02/2024\n2,02/01/2024\n")), &["--dates"]);
}

#[test]
fn a_return_cancels_its_purchase_but_only_once_it_is_made() {
    let sandbox = Sandbox::new();
    let log = "user,item,quantity,time\na,x,6,1\na,y,6,1\nb,x,1,2\nb,z,1,2\na,x,-6,5\na,y,-2,5\nb,y,-1,5\nb,y,3,6\nb,w,-1,6\n";
    let data = sandbox.open(log).unwrap();
    let items = |rows: &Rows| String::from_iter(rows.items().iter().map(|&item| data.items().ids().name(item)));
    assert_eq!(items(data.rows()), "yxzy");
    assert_eq!(data.rows().amounts().unwrap(), [4.0, 1.0, 1.0, 2.0]);
    let goal = Goal::new(&data, Task::Ranking, None).unwrap();
    let parts = data.divide(goal, Some(Protocol::Cut("4".parse().unwrap())), 1).unwrap();
    assert_eq!([&parts.train, &parts.test.hidden].map(items), ["xyxz", "y"]);
    let recommender = fit_all("popular", &[], &data).recommender;
    let mut offered = String::new();
    let request = Request { repeats: true, ..Request::top(9) };
    let take = |_: &str, list: Vec<Recommendation>| {
        offered.extend(list.iter().map(|entry| entry.item));
        Ok(())
    };
    recommender.recommend(Audience::User("a"), &request, &Quiet, take).unwrap();
    assert_eq!(offered, "yz");
}

/// Synthetic: order lines for 120 days. Each customer keeps buying three favourites, and each month has its own fashions.
pub fn shop(sandbox: &Sandbox) {
    let random = &mut random(5);
    let mut log = "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,CustomerID\n".to_owned();
    for order in 0..1800 {
        let day = order / 15;
        let customer = random.random_range(0..150);
        let favourite = (7 * customer + random.random_range(0..3)) % 60;
        let fashion = 60 + 10 * ((day + 8) / 32) + random.random_range(0..10);
        for item in [favourite, fashion] {
            let title = if order % 50 == 49 { "damaged".into() } else { format!("Product {item}") };
            let date = format!("2023-{:02}-{:02}", 1 + day / 28, 1 + day % 28);
            log += &format!("{order},{item},{title},{},{date},{customer}.0\n", random.random_range(1..5));
        }
    }
    sandbox.write("orders.csv", log);
}

pub fn figure(sandbox: &Sandbox, line: &str) -> f64 {
    sandbox.json(&format!("{line} --metrics ndcg@10"))["test"]["ndcg@10"].as_f64().unwrap()
}

#[test]
fn order_lines_give_titled_lists_and_the_summary_says_what_is_measured() {
    let sandbox = Sandbox::new();
    shop(&sandbox);
    let (_, notes) = sandbox.both("train ease orders.csv --out run");
    has(&notes, &["titles from `Description`", "% of the events repeat", "--repeats", "ignores time", "--split time"]);
    assert!(!sandbox.both("train ease orders.csv --split time").1.contains("ignores time"));
    let lists = sandbox.ok("recommend run --user 7 -n 200 --repeats");
    assert!(lists.contains(",Product 49") && !lists.contains("damaged"), "{lists}");
    assert!(!sandbox.ok("recommend run --user 7 -n 200").contains(",Product 49"));
    let reviews = sandbox.open("user,item,title\n1,a,Great\n2,a,Awful\n3,a,Fine\n1,b,Good\n").unwrap();
    assert_eq!(reviews.items().label(0), "a");
}

#[test]
fn repeats_count_alike_in_train_evaluate_and_recommend() {
    let sandbox = Sandbox::new();
    shop(&sandbox);
    let direct = figure(&sandbox, "train ials orders.csv --cut 2023-04-20 --repeats");
    sandbox.ok("split orders.csv --cut 2023-04-20 --repeats --out split");
    let on_folder = figure(&sandbox, "train ials split --split time --repeats --out run");
    sandbox.write("lists.csv", sandbox.ok("recommend run --all --repeats"));
    let others =
        ["evaluate run split --repeats", "evaluate lists.csv split --repeats"].map(|line| figure(&sandbox, line));
    assert!(
        others.iter().chain([&direct]).all(|other| (other - on_folder).abs() < 1e-4),
        "{direct} {on_folder} {others:?}"
    );
    let left_out = |line: &str| sandbox.json(line)["test_left_out"]["repeats"].as_u64().unwrap_or(0);
    assert!(left_out("train popular split --repeats") == 0 && left_out("train popular split") > 0);
    sandbox.fails("evaluate run split/train.csv --repeats", &["nothing that this run has not seen"]);
}

#[test]
fn a_cut_that_cannot_be_made_says_why() {
    let sandbox = Sandbox::new();
    shop(&sandbox);
    sandbox.fails("train ease orders.csv --cut 2030-01-01", &["--cut", "no row is that late"]);
    sandbox.fails("train ease orders.csv --cut 2020-01-01", &["--cut", "no row is earlier"]);
    sandbox.fails("train ease orders.csv --cut 17", &["--cut", "the times are dates"]);
    sandbox.fails("train ease orders.csv --cut 2023-03-01 --split last", &["--cut goes with --split time"]);
    sandbox.fails("train ease demo --cut 2023-03-01", &["needs times"]);
    sandbox.fails("train mf demo --repeats", &["--repeats is for ranking models"]);
}
