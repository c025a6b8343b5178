//! What a data set looks like.

use super::{Chart, Mark, Series};
use crate::data::{dataset::Dataset, rows::index_bound};

const BINS: usize = 30;

fn histogram(title: &str, x_label: &str, y_label: &str, values: &[f64]) -> Chart {
    let (low, high) = values.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
    let width = if high > low { (high - low) / BINS as f64 } else { 1.0 };
    let mut counts = [0.0; BINS];
    values.iter().for_each(|value| counts[(((value - low) / width) as usize).min(BINS - 1)] += 1.0);
    let bars = (0..)
        .zip(counts)
        .filter(|(_, count)| *count > 0.0)
        .map(|(bin, count)| (low + (f64::from(bin) + 0.5) * width, count));
    Chart::new(title, x_label, y_label, vec![Series::new("", Mark::Bars(width), 0, bars)])
}

/// Bins that double in width: 1, 2 to 3, 4 to 7, and so on.
fn count_histogram(owner: &str, what: &str, moments: &[[f64; 3]]) -> Chart {
    let mut counts = [0.0; 33];
    moments.iter().for_each(|[count, ..]| counts[count.log2() as usize] += 1.0);
    let bars =
        (0..).zip(counts).filter(|(_, count)| *count > 0.0).map(|(bin, count)| ((f64::from(bin) + 0.5).exp2(), count));
    let series = vec![Series::new("", Mark::Bars(2_f64.log10()), 0, bars)];
    Chart {
        log_x: true,
        ..Chart::new(&format!("{what} per {owner}"), &format!("{what} (logarithmic)"), &format!("{owner}s"), series)
    }
}

/// The count, mean and deviation of each index's ratings, for those that have any.
fn moments(indices: &[u32], ratings: &[f32]) -> Vec<[f64; 3]> {
    let mut sums = vec![[0.0; 3]; index_bound(indices)];
    for (&index, rating) in indices.iter().zip(ratings.iter().map(|&rating| f64::from(rating))) {
        let [count, sum, squares] = &mut sums[index as usize];
        *count += 1.0;
        *sum += rating;
        *squares += rating * rating;
    }
    let finish = |[count, sum, squares]: [f64; 3]| {
        [count, sum / count, (squares / count - (sum / count).powi(2)).max(0.0).sqrt()]
    };
    sums.into_iter().filter(|sums| sums[0] > 0.0).map(finish).collect()
}

/// Rows per item and per user; then, for ratings, their values, items' means, and users' means and spreads.
pub fn of(data: &Dataset) -> Vec<Chart> {
    let rows = data.rows();
    let what = if data.has_ratings() { "ratings" } else { "clicks" };
    let users = moments(rows.users(), rows.ratings());
    let items = moments(rows.items(), rows.ratings());
    let mut charts = vec![count_histogram("item", what, &items), count_histogram("user", what, &users)];
    if data.has_ratings() {
        let part = |moments: &[[f64; 3]], at: usize| moments.iter().map(|moments| moments[at]).collect::<Vec<_>>();
        charts.extend([
            rating_values(data),
            histogram("each item's mean rating", "mean rating", "items", &part(&items, 1)),
            histogram("each user's mean rating", "mean rating", "users", &part(&users, 1)),
            histogram("each user's spread of ratings", "standard deviation", "users", &part(&users, 2)),
        ]);
    }
    charts
}

fn rating_values(data: &Dataset) -> Chart {
    let steps = data.scale().steps;
    let ratings = data.rows().ratings();
    if !(1..=BINS).contains(&steps.len()) {
        return histogram(
            "ratings",
            "rating",
            "ratings",
            &Vec::from_iter(ratings.iter().map(|&rating| f64::from(rating))),
        );
    }
    let width = steps.windows(2).map(|pair| pair[1] - pair[0]).reduce(f32::min).unwrap_or(1.0);
    let bars =
        steps.iter().map(|&step| (f64::from(step), ratings.iter().filter(|&&rating| rating == step).count() as f64));
    Chart::new("ratings", "rating", "ratings", vec![Series::new("", Mark::Bars(width.into()), 0, bars)])
}
