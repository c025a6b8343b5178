//! Step 1: split the ratings that polars has read from `u.data`.

use anyhow::Result;
use tchrec::{Dataset, Goal, Part, Parts, Split, Task, hold_out};

/// A random 80/20 split. The study has no test set, and does not clip its predictions.
pub fn split(data: &Dataset, seed: u64) -> Result<Split> {
    let parts = data.preset().cloned().unwrap_or_else(|| {
        let (train, valid) = hold_out(data.rows(), 0.2, seed);
        Parts { train, valid: valid.into(), test: Part::default() }
    });
    Ok(Split::new(data, Goal::new(data, Task::Rating, None)?, &parts)?.unclipped())
}

/// Why figures on this data cannot be held to the published ones.
pub fn difference_from_published(data: &Dataset) -> Option<&'static str> {
    let stars: f64 = data.rows().ratings().iter().copied().map(f64::from).sum();
    let is_published = data.rows().len() == 100_000 && data.active() == [943, 1682] && stars == 352_986.0;
    if is_published { data.preset().map(|_| "another split") } else { Some("other data: not MovieLens 100K") }
}
