//! Vishaal Prasad's anime notebooks: biases, latent factors, and latent factors with genres.
//! `tchrec reproduce anime` runs these steps, and `../anime.md` walks through them.
//!
//! `step2_model.rs` is not listed here, because the library compiles it.

mod step1_data;
mod step3_training;
mod step4_results;
mod step5_sample_size;

use anyhow::Result;
use tchrec::{Comparison, Dataset};

pub fn run(data: &Dataset, study: &mut Comparison) -> Result<()> {
    step1_data::explore(data, study)?;
    let parts = match data.preset() {
        Some(parts) => parts.clone(),
        None => {
            let ratings = step1_data::keep_tv_series(data, study)?;
            step1_data::split(&ratings, study.lab.seed)
        }
    };
    let split = step1_data::index(data, &parts)?;

    let mut entrants = step3_training::three_models(step1_data::difference_from_published(data));
    let tuned = step5_sample_size::tune_on_validation(&split, study)?;
    entrants.extend(tuned.clone().map(step5_sample_size::entrant));
    step3_training::train(&entrants, &split, study)?;
    if study.has_more_seeds() {
        return Ok(());
    }

    step4_results::plot_loss_and_validation(study)?;
    step4_results::report_test_mae(study);
    step4_results::plot_titles(&split, study)?;

    step5_sample_size::plot_mae_by_users(data, &parts, tuned, study)
}
