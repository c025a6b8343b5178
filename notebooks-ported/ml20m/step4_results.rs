//! Step 4: the charts.

use anyhow::Result;
use tchrec::{
    Comparison, Metric, Placing,
    report::{Chart, Mark, Series, curves},
};

/// Validation NDCG@100 by epoch, for each of the article's networks.
pub fn plot_networks(study: &mut Comparison) -> Result<()> {
    let standings = study.standings();
    let mut networks = standings.curves();
    networks.retain(|(name, _)| ["neumf", "rbm", "deep", "ae", "vae"].contains(name));
    study.picture("curves", &[curves::overlay(&networks, "valid_ndcg@100")])
}

/// Every model on both metrics.
pub fn plot_both_metrics(study: &mut Comparison) -> Result<()> {
    let results = study.standings().results;
    let (articles, ours): (Vec<_>, Vec<_>) = results.iter().partition(|result| result.judgement.is_some());
    let series = vec![named_dots("the article's models", 0, &articles), named_dots("our additions", 3, &ours)];
    study.picture("models", &[Chart::new("every model on both metrics", "Personalization", "NDCG@100", series)])
}

fn named_dots(label: &str, colour: usize, results: &[&Placing]) -> Series {
    let place = |result: &&Placing| {
        let figure = |metric| result.record.headline().get(metric).unwrap_or(f64::NAN);
        (figure(Metric::Personalization), figure(Metric::Ndcg(100)))
    };
    let names = results.iter().map(|result| result.record.name.clone()).collect();
    Series::new(label, Mark::Named(names), colour, results.iter().map(place))
}
