//! Step 2: the article's two metrics.
//!
//! The library compiles this file, so every command measures with these.

/// `Σ 1 / log2(rank + 1)` over the hits, with ranks from 1.
pub fn dcg(hits: &[bool]) -> f64 {
    hits.iter().enumerate().filter(|(_, hit)| **hit).map(|(at, _)| 1.0 / (at as f64 + 2.0).log2()).sum()
}

/// The DCG of the first `k`, over that of a list of `min(k, wanted)` hits.
pub fn ndcg(hits: &[bool], wanted: usize, k: usize) -> f64 {
    dcg(&hits[..k.min(hits.len())]) / dcg(&vec![true; k.min(wanted).max(1)])
}

/// One minus the mean cosine between every two lists: 1 when disjoint, 0 when identical.
///
/// The cosines sum to `|Σ unit vectors|² - lists`, so no pair is visited.
pub fn personalization(lists: &[Vec<u32>], items: usize) -> f64 {
    let mut sum = vec![0.0; items];
    let mut filled = 0.0;
    for list in lists.iter().filter(|list| !list.is_empty()) {
        let share = (list.len() as f64).sqrt().recip();
        list.iter().for_each(|&item| sum[item as usize] += share);
        filled += 1.0;
    }
    let pairs = (lists.len() * lists.len().saturating_sub(1)) as f64;
    if pairs == 0.0 {
        0.0
    } else {
        (1.0 - (sum.iter().map(|total| total * total).sum::<f64>() - filled) / pairs).clamp(0.0, 1.0)
    }
}
