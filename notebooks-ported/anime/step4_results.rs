//! Step 4: the training chart, the test MAE, and the map of titles.

use anyhow::Result;
use tchrec::{
    Comparison, Metric, Placing, Recipe, Split,
    models::Latent,
    report::{Chart, Mark, Series, curves},
};

/// The twin-axis chart of each model: train loss as a blue line on the left, validation MAE as red dots on the right.
pub fn plot_loss_and_validation(study: &mut Comparison) -> Result<()> {
    let mut charts = Vec::new();
    for (name, points) in study.standings().curves() {
        charts.push(Chart { x_label: "iterations".into(), ..curves::twin_chart(name, points) });
    }
    study.picture("curves", &charts)
}

/// The test MAE: the mean of `|prediction - rating|` over the test rows, with the last weights.
pub fn report_test_mae(study: &mut Comparison) {
    for Placing { record, .. } in study.standings().results {
        if let Some(mae) = record.test.get(Metric::Mae) {
            study.note(&format!("{}: test MAE {mae:.4} after {} steps", record.name, record.epochs));
        }
    }
}

/// The author's proposal: with two factors, every title has a place on a page.
pub fn plot_titles(split: &Split, study: &mut Comparison) -> Result<()> {
    let plan = Latent::with(|latent| {
        latent.factors = 2;
        latent.common.regularization = 3.0;
    });
    let recommender = study.lab.fit(&plan, split)?.recommender;
    let vectors = recommender.item_embeddings()?;
    let place = |&item: &u32| {
        let vector = vectors.vector(item as usize);
        (f64::from(vector[0]), f64::from(vector[1]))
    };
    let known = recommender.best_known(600);
    let (famous, others) = known.split_at(known.len().min(30));
    let names = famous.iter().map(|&item| recommender.items().label(item).into()).collect();
    let series = vec![
        Series::new("often rated", Mark::Dots, 7, others.iter().map(place)),
        Series::new("the most rated", Mark::Named(names), 1, famous.iter().map(place)),
    ];
    study.picture("map", &[Chart::new("titles by their two latent factors", "first factor", "second factor", series)])
}
