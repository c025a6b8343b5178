//! Bringing the tensors of older formats up to date.

use crate::model::weights::Weights;
use anyhow::Result;

/// Format 1 kept the users' ids and rows in the model's file. They load from either file, under the same
/// names, except that `bayes` did not mark its thresholds as the users' or store their mean biases.
pub fn from_format_1(model: &str, tensors: Weights) -> Result<Weights> {
    if model != "bayes" {
        return Ok(tensors);
    }
    let biases = tensors.get("user_snapshots")?.f_select(2, -1)?.f_mv(tensors.get("snapshot_shares")?)?;
    let thresholds = tensors.get("thresholds")?.shallow_clone();
    Ok(tensors.select(|name| name != "thresholds").with("user_thresholds", thresholds).with("user_bias", biases))
}
