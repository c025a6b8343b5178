//! Quentin Bacuet's nine recommenders on MovieLens 20M, under the protocol of Liang et al. 2018.
//! `tchrec reproduce ml20m` runs these steps, and `../ml20m.md` walks through them.
//!
//! `step2_metrics.rs` is not listed here, because the library compiles it.

mod step1_data;
mod step3_models;
mod step4_results;

use anyhow::Result;
use tchrec::{Comparison, Dataset};

pub fn run(data: &Dataset, study: &mut Comparison) -> Result<()> {
    step1_data::explore(data, study)?;
    let clicks = step1_data::clicks(data)?;
    let split = step1_data::split(data, clicks, study.lab.seed)?;

    let mut entrants = step3_models::nine_models(step1_data::difference_from_published(data));
    entrants.extend(step3_models::our_additions(study));
    study.run(&entrants, &split)?;
    if study.has_more_seeds() {
        return Ok(());
    }

    step4_results::plot_networks(study)?;
    step4_results::plot_both_metrics(study)
}
