//! The metrics of lists, whoever made them.

use super::metrics::{self, Metric, Metrics};
use crate::data::held_out::Lists;
use rayon::prelude::*;

/// The top of a list on which personalization and coverage are measured.
pub const USUAL_LENGTH: usize = 100;

/// Measured whatever else is asked for.
pub const USUAL: [Metric; 7] = [
    super::NDCG,
    Metric::Recall(20),
    Metric::Recall(50),
    Metric::Personalization,
    Metric::Coverage,
    Metric::CappedRecall(20),
    Metric::CappedRecall(50),
];

/// The figures of `ranked`, a list for each of the users, and each user's part in `decider`.
/// An index from `items` on is a miss that takes up a place.
pub fn measure(
    ranked: &[Vec<u32>],
    lists: &Lists,
    items: usize,
    metrics: &[Metric],
    decider: Metric,
) -> (Metrics, Vec<f32>) {
    let mark = |is_wanted: &mut Vec<bool>, (row, list): (usize, &Vec<u32>)| {
        let wanted = lists.hidden.indices(row);
        wanted.iter().for_each(|&item| is_wanted[item as usize] = true);
        let mut hits: Vec<bool> = list.iter().map(|&item| is_wanted.get(item as usize) == Some(&true)).collect();
        wanted.iter().for_each(|&item| is_wanted[item as usize] = false);
        // The misses after the last hit add to no metric.
        hits.truncate(hits.iter().rposition(|&hit| hit).map_or(0, |last| last + 1));
        (hits, wanted.len())
    };
    let unmarked = || vec![false; lists.hidden.columns()];
    let marked: Vec<_> = ranked.par_iter().enumerate().with_min_len(256).map_init(unmarked, mark).collect();
    let of_each = |metric| marked.iter().map(move |(hits, wanted)| of_list(metric, hits, *wanted));
    let items = lists.new_items.as_ref().map_or(items, Vec::len);
    let is_ranked = |&item: &u32| lists.ranks(item as usize, items);
    let ranked_share = (0..items as u32).filter(is_ranked).count() as f64 / items as f64;
    let top = |list: &Vec<u32>| list.iter().take(USUAL_LENGTH).copied().filter(is_ranked).collect();
    let tops: Vec<Vec<u32>> = ranked.iter().map(top).collect();
    let figure = |&metric: &Metric| match metric {
        Metric::Personalization => (metric, metrics::personalization(&tops, items)),
        Metric::Coverage => (metric, metrics::coverage(&tops, items) / ranked_share),
        _ => (metric, of_each(metric).sum::<f64>() / marked.len() as f64),
    };
    let figures: Vec<_> = metrics.par_iter().map(figure).collect();
    (figures.into_iter().collect(), of_each(decider).map(|case| case as f32).collect())
}

fn of_list(metric: Metric, hits: &[bool], wanted: usize) -> f64 {
    match metric {
        Metric::Ndcg(k) => metrics::ndcg(hits, wanted, k),
        Metric::Recall(k) => metrics::recall(hits, wanted, k),
        Metric::CappedRecall(k) => metrics::capped_recall(hits, wanted, k),
        Metric::Precision(k) => metrics::precision(hits, k),
        Metric::HitRate(k) => metrics::hit_rate(hits, k),
        Metric::Mrr(k) => metrics::reciprocal_rank(hits, k),
        Metric::Map(k) => metrics::average_precision(hits, wanted, k),
        _ => f64::NAN,
    }
}
