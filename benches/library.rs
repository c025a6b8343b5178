//! Times one model through the library: `cargo bench --bench library -- MODEL DATA [KEY=VALUE]...`

use anyhow::Result;
use std::time::Instant;
use tchrec::{Audience, Dataset, Goal, History, Lab, ModelKind, Quiet, Recommender, Request, Split, parse_settings};

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let model = words.first().map_or("mf", String::as_str);
    let source = words.get(1).map_or("demo", String::as_str);
    let kind = ModelKind::named(model)?;
    let settings = parse_settings(words.iter().skip(2))?;
    let folder = tempfile::tempdir()?;
    let mut seconds = serde_json::Map::new();
    let mut clock = Instant::now();
    let mut lap = |name: &str| {
        seconds.insert(name.into(), std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64().into())
    };

    let data = Dataset::open(source)?;
    lap("read");
    let goal = Goal::new(&data, kind.task, None)?;
    let split = Split::new(&data, goal, &data.divide(goal, None, 1)?)?;
    lap("split");
    let run = Lab::default().fit(&kind.plan().set(settings), &split)?;
    lap("fit");
    run.save(folder.path().join("run"))?;
    lap("save");
    let recommender = Recommender::load(folder.path().join("run"))?;
    lap("load");
    recommender.for_history(&History::liked(recommender.items().ids().names().take(20)), 10)?;
    lap("one");
    recommender.recommend(Audience::Everyone, &Request::top(10), &Quiet, |_, _| Ok(()))?;
    lap("everyone");
    println!("{}", serde_json::Value::from(seconds));
    Ok(())
}
