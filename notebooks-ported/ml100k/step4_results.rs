//! Step 4: the best accuracy, and the validation curves. Each run also has its TensorBoard log.

use anyhow::Result;
use tchrec::{Comparison, Point, report::curves};

const MAE: &str = "valid_mae";
/// The share of rounded predictions that equal the rating.
const ACCURACY: &str = "valid_accuracy";

/// The published accuracy is the best of any step, and the table's is that of the step with the best MAE.
pub fn report_best_accuracy(study: &mut Comparison) {
    for (name, points) in study.standings().curves().into_iter().filter(|(_, points)| points.len() > 1) {
        let accuracies = points.iter().filter_map(|point| Some((point.values.get(ACCURACY)?, point.epoch)));
        if let Some((accuracy, step)) = accuracies.max_by(|a, b| a.0.total_cmp(&b.0)) {
            study.note(&format!("{name}: the best validation accuracy is {:.2}%, at step {step}", 100.0 * accuracy));
        }
    }
}

/// Warns of a fit whose best step is only one side of a swing.
pub fn report_swings(study: &mut Comparison) {
    for (name, points) in study.standings().curves() {
        if let Some([before, last]) = last_swing(points) {
            study.note(&format!(
                "{name} swings: validation MAE is {before:.4} and {last:.4} at its last two steps, and the table has \
                 the best step measured. `tchrec train imputed` damps the steps, and does not swing"
            ));
        }
    }
}

/// The validation MAE of the last two steps, if they are further apart than progress would explain.
fn last_swing(points: &[Point]) -> Option<[f64; 2]> {
    let [before, last] = points.last_chunk::<2>()?.each_ref().map(|point| point.values.get(MAE));
    let (before, last) = before.zip(last)?;
    ((before - last).abs() > 0.005 * last).then_some([before, last])
}

pub fn plot_validation(study: &mut Comparison) -> Result<()> {
    let standings = study.standings();
    study.picture("curves", &[MAE, ACCURACY].map(|column| curves::overlay(&standings.curves(), column)))
}
