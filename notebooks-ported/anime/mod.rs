//! Vishaal Prasad's anime notebooks: biases, latent factors, and latent factors with genres.
//! `tchrec reproduce anime` runs this file; `anime.md` has the results.

use anyhow::{Result, ensure};
use tchrec::{
    Comparison, Dataset, Goal, Metric, ModelKind, Parts, Rows, Split, Task, hold_out, parse_settings,
    polars::prelude::*,
    report::{Chart, Mark, Series, curves, histograms},
};

/// Rows of the published `rating.csv` that are not -1, give or take its few repeated pairs.
const PUBLISHED_RATINGS: std::ops::RangeInclusive<usize> = 6_337_200..=6_337_241;

/// The notebook's loop: its own graph from an offset of 6.9, stopping at the first rise and keeping the last weights.
const LOOP: &str = "engine=graph offset=6.9 unit=1 epochs=500 learning_rate=0.01 patience=5 keep=last";

pub fn run(data: &Dataset, study: &mut Comparison) -> Result<()> {
    if !PUBLISHED_RATINGS.contains(&data.rows().len()) {
        study.note("this is not the full published set of 7,813,737 rows, so the published figures are only a guide");
    }
    study.picture("histograms", &histograms::of(data))?;

    // Ratings of -1 were set aside on reading. Keep TV series; hold out a tenth for the test and a fifth
    // of the rest for validation. Users with under 10 training ratings leave the training set only.
    let parts = match data.preset() {
        Some(parts) => parts.clone(),
        None => {
            let (rest, test) = hold_out(&tv_only(data)?, 0.1, study.lab.seed);
            let (train, valid) = hold_out(&rest, 0.2, study.lab.seed.wrapping_add(1));
            Parts { train: train.of_users_with(10), valid: valid.into(), test: test.into() }
        }
    };
    let split = Split::new(data, Goal::new(data, Task::Rating, None)?, &parts)?.unclipped();
    study.metric = Some(Metric::Mae);

    let entrants = [
        super::entrant("bias", "bias", &format!("{LOOP} regularization=1"))?
            .published(tchrec::Published::default().for_reference(Metric::Mae, 0.9092)),
        super::entrant("latent", "latent", &format!("{LOOP} factors=3 regularization=0.1"))?
            .published(tchrec::Published::default().for_reference(Metric::Mae, 0.8726)),
        super::entrant("latent-genres", "latent", &format!("{LOOP} factors=3 regularization=1 genres=true"))?
            .published(tchrec::Published::default().for_reference(Metric::Mae, 0.8728)),
    ];
    study.run(&entrants, &split)?;

    let standings = study.standings();
    study.picture("curves", &["train_loss", "valid_mae"].map(|column| curves::overlay(&standings.curves(), column)))?;
    let map = map_of_titles(study, &split)?;
    study.picture("map", &[map])
}

fn tv_only(data: &Dataset) -> Result<Rows> {
    let titles = data.items().frame()?;
    let series = titles.filter(&titles.column("type")?.str()?.equal("TV"))?;
    ensure!(series.height() > 0, "the anime study needs anime.csv beside rating.csv, with titles of type TV");
    let in_order = JoinArgs { maintain_order: MaintainOrderJoin::Left, ..JoinArgs::new(JoinType::Inner) };
    Rows::from_frame(&data.rows().frame().join(&series, ["item"], ["item"], in_order, None)?)
}

/// The author's proposal: with two factors, every title has a place on a page.
fn map_of_titles(study: &Comparison, split: &Split) -> Result<Chart> {
    let settings = parse_settings(["factors=2", "regularization=3"])?;
    let recommender = study.lab.fit(&ModelKind::named("latent")?.plan().set(settings), split)?.recommender;
    let vectors = recommender.item_embeddings()?;
    let known = recommender.best_known(600);
    let place =
        |&item: &u32| (f64::from(vectors.vector(item as usize)[0]), f64::from(vectors.vector(item as usize)[1]));
    let (famous, others) = known.split_at(known.len().min(30));
    let names = famous.iter().map(|&item| recommender.items().label(item).chars().take(32).collect()).collect();
    let series = vec![
        Series::new("often rated", Mark::Dots, 7, others.iter().map(place)),
        Series::new("the most rated", Mark::Named(names), 1, famous.iter().map(place)),
    ];
    Ok(Chart::new("titles by their two latent factors", "first factor", "second factor", series))
}
