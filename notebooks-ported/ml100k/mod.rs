//! wikke's matrix factorisation of MovieLens 100K, both as its code has it and as it is described.
//! `tchrec reproduce ml100k` runs these steps, and `../ml100k.md` walks through them.
//!
//! `step2_model.rs` is not listed here, because the library compiles it.

mod step1_data;
mod step3_training;
mod step4_results;

use anyhow::Result;
use tchrec::{Comparison, Dataset};

pub fn run(data: &Dataset, study: &mut Comparison) -> Result<()> {
    let split = step1_data::split(data, study.lab.seed)?;
    step3_training::train(&split, step1_data::difference_from_published(data), study)?;
    if study.has_more_seeds() {
        return Ok(());
    }
    step4_results::report_best_accuracy(study);
    step4_results::report_swings(study);
    step4_results::plot_validation(study)
}
