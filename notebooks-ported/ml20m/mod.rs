//! Quentin Bacuet's nine recommenders on MovieLens 20M, under the protocol of Liang et al. 2018.
//! `tchrec reproduce ml20m` runs this file; `ml20m.md` has the results.

use anyhow::Result;
use tchrec::{
    Comparison, Dataset, Goal, Metric, Protocol, Split, Standings, Task,
    report::{Chart, Mark, Series, curves, histograms},
};

/// Each model with its settings, and the article's NDCG@100 and Personalization.
const PUBLISHED: [(&str, &str, f64, f64); 9] = [
    ("content", "", 0.011, 0.958),
    ("user-knn", "distance=hamming", 0.173, 0.715),
    ("nmf", "", 0.315, 0.800),
    ("neumf", "", 0.173, 0.017),
    ("rbm", "", 0.155, 0.959),
    ("deep", "", 0.353, 0.087),
    ("ae", "", 0.382, 0.154),
    ("vae", "", 0.403, 0.117),
    ("hybrid", "weights=1+1 user-knn.distance=hamming", 0.334, 0.561),
];

pub fn run(data: &Dataset, study: &mut Comparison) -> Result<()> {
    if (data.rows().len(), data.active()) != (20_000_263, [138_493, 26_744]) {
        study.note("this is not MovieLens 20M, so the published figures are only a guide");
    }
    study.picture("histograms", &histograms::of(data)[..2])?;

    // Ratings above 3.5 are clicks, and users need five. Whole users are held out: 10,000 each for
    // validation and test, or an eighth each of fewer.
    let goal = Goal::new(data, Task::Ranking, Some(4.0))?;
    let parts = match data.preset() {
        Some(_) => data.divide(goal, None, study.lab.seed)?,
        None => Protocol::Users { one_in: 8 }.divide(&goal.select(data.rows()).of_users_with(5), study.lab.seed)?,
    };
    let split = Split::new(data, goal, &parts)?;

    let mut entrants = vec![super::entrant("popular", "popular", "")?];
    for (model, settings, ndcg, personalization) in PUBLISHED {
        entrants.push(
            super::entrant(model, model, settings)?.published(
                tchrec::Published::default()
                    .for_reference(Metric::Ndcg(100), ndcg)
                    .for_reference(Metric::Personalization, personalization),
            ),
        );
    }
    study.run(&entrants, &split)?;

    let standings = study.standings();
    let mut networks = standings.curves();
    networks.retain(|(name, _)| ["neumf", "rbm", "deep", "ae", "vae"].contains(name));
    study.picture("curves", &[curves::overlay(&networks, "valid_ndcg@100")])?;
    study.picture("models", &[both_metrics(&standings)])
}

fn both_metrics(standings: &Standings) -> Chart {
    let records = || standings.results.iter().map(|result| &result.record);
    let points = records()
        .map(|record| ["personalization", "ndcg@100"].map(|metric| record.test.get(metric).unwrap_or(f64::NAN)).into());
    let series = Series::new("", Mark::Named(records().map(|record| record.name.clone()).collect()), 0, points);
    Chart::new("every model on both metrics", "Personalization", "NDCG@100", vec![series])
}
