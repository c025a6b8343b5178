//! wikke's matrix factorisation of MovieLens 100K, both as its code has it and as it is described.
//! `tchrec reproduce ml100k` runs this file; `ml100k.md` has the results.

use anyhow::Result;
use tchrec::{Comparison, Dataset, Goal, Metric, Part, Parts, Point, Split, Task, hold_out, report::curves};

/// Plain steps, every one of them run, and the best validation MAE is reported, as the author's is.
const LOOP: &str =
    "engine=graph factors=64 learning_rate=1 damped=false regularization=0.1 unit=1 epochs=2688 patience=2688";

pub fn run(data: &Dataset, study: &mut Comparison) -> Result<()> {
    if (data.rows().len(), data.active()) != (100_000, [943, 1682]) {
        study.note("this is not MovieLens 100K, so the published figures are only a guide");
    }

    // A random 80/20 split. The study has no test set.
    let parts = data.preset().cloned().unwrap_or_else(|| {
        let (train, valid) = hold_out(data.rows(), 0.2, study.lab.seed);
        Parts { train, valid: valid.into(), test: Part::default() }
    });
    let split = Split::new(data, Goal::new(data, Task::Rating, None)?, &parts)?.unclipped();
    study.metric = Some(Metric::Mae);

    let entrant = |variant: &str| {
        let entrant = super::entrant(&format!("imputed-{variant}"), "imputed", &format!("{LOOP} variant={variant}"))?;
        anyhow::Ok(entrant.published(
            tchrec::Published::default().for_reference(Metric::Mae, 0.9294).for_reference(Metric::Accuracy, 0.3359),
        ))
    };
    study.run(&[entrant("coded")?, entrant("described")?, super::entrant("mean", "mean", "")?], &split)?;

    // The published accuracy is the best of any step, not that of the step with the best MAE.
    let standings = study.standings();
    for (name, curves) in standings.curves().into_iter().filter(|(_, curves)| curves.len() > 1) {
        let accuracies = curves.iter().filter_map(|point| Some((point.values.get("valid_accuracy")?, point.epoch)));
        if let Some((accuracy, step)) = accuracies.max_by(|a, b| a.0.total_cmp(&b.0)) {
            study.note(&format!("{name}: the best validation accuracy is {:.2}%, at step {step}", 100.0 * accuracy));
        }
        if let Some([before, last]) = last_swing(curves) {
            study.note(&format!(
                "{name} swings: validation MAE is {before:.4} and {last:.4} at its last two steps, and the table has \
                 the best step measured. `tchrec train imputed` damps the steps, and does not swing"
            ));
        }
    }
    study.picture("curves", &["valid_mae", "valid_accuracy"].map(|column| curves::overlay(&standings.curves(), column)))
}

/// The validation MAE of the last two steps, if they are further apart than progress would explain.
fn last_swing(curves: &[Point]) -> Option<[f64; 2]> {
    let [before, last] = curves.last_chunk::<2>()?.each_ref().map(|point| point.values.get("valid_mae"));
    let (before, last) = before.zip(last)?;
    ((before - last).abs() > 0.005 * last).then_some([before, last])
}
