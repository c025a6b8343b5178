//! Step 5, which is ours: why `latent` can lose to `bias` on a sample of the users.
//!
//! These are many fits, so they use the fused engine. Neither `--set` nor an edit to step 2's objective reaches them.

use super::{
    step1_data,
    step3_training::{bias, latent},
};
use anyhow::Result;
use std::collections::HashSet;
use tchrec::{
    Comparison, Dataset, Entrant, Lab, Metric, Parts, Plan, Quiet, Recipe, Rows, Split,
    models::{Engine, Latent},
    report::{Chart, Mark, Series},
};

const TUNED: &str = "latent-tuned";
/// Into how many groups the users are dealt, for each point of the chart.
const GROUPS: [usize; 4] = [8, 4, 2, 1];
const SMALLEST_GROUP: usize = 50;

fn latent_with(regularization: f64) -> Plan {
    latent(Engine::Fused).then(Latent::with(move |latent| latent.common.regularization = regularization))
}

/// `latent` with the regularization that has the lowest validation MAE. The test part has no say.
pub fn tune_on_validation(split: &Split, study: &mut Comparison) -> Result<Option<Plan>> {
    let lab = Lab { observer: &Quiet, ..study.lab };
    let mut trials = Vec::new();
    for regularization in [0.1, 0.3, 1.0, 3.0, 10.0] {
        let run = lab.fit(&latent_with(regularization), split)?;
        trials.extend(run.record.valid.get(Metric::Mae).map(|mae| (regularization, mae)));
    }
    let Some(&(best, _)) = trials.iter().min_by(|a, b| a.1.total_cmp(&b.1)) else { return Ok(None) };
    let listed = Vec::from_iter(trials.iter().map(|(regularization, mae)| format!("{mae:.4} at {regularization}")));
    study.note(&format!("latent's validation MAE by regularization (fused engine): {}", listed.join(", ")));
    study.note(&format!("{TUNED} is ours: the notebook's latent, with the regularization of {best} that did best"));
    Ok(Some(latent_with(best)))
}

pub fn entrant(tuned: Plan) -> Entrant {
    Entrant::new(TUNED, tuned).fixed()
}

/// Test MAE against the number of users that a model learns from.
pub fn plot_mae_by_users(data: &Dataset, parts: &Parts, tuned: Option<Plan>, study: &mut Comparison) -> Result<()> {
    let users = HashSet::<&u32>::from_iter(parts.train.users()).len();
    let groupings = Vec::from_iter(GROUPS.into_iter().filter(|groups| users / groups >= SMALLEST_GROUP));
    if groupings.len() < 2 || parts.test.hidden.is_empty() {
        return Ok(());
    }
    let mut models = vec![("bias", bias(Engine::Fused)), ("latent", latent(Engine::Fused))];
    models.extend(tuned.map(|plan| (TUNED, plan)));

    let lab = Lab { observer: &Quiet, ..study.lab };
    let mut series = Vec::new();
    for (colour, (name, plan)) in models.iter().enumerate() {
        let measure = |&groups: &usize| Ok(((users / groups) as f64, mae_in_groups(&lab, plan, data, parts, groups)?));
        let points = groupings.iter().map(measure).collect::<Result<Vec<_>>>()?;
        let listed = Vec::from_iter(points.iter().map(|(users, mae)| format!("{mae:.4} with {users}")));
        study.note(&format!("{name}'s test MAE by users (fused engine): {}", listed.join(", ")));
        series.push(Series::new(name, Mark::Line, colour, points));
    }
    let chart = Chart::new("test MAE by the number of users", "users that a model learns from", "test MAE", series);
    study.picture("users", &[chart])
}

/// Deals the users into groups, and fits a model on each group alone. Together the groups have
/// every test row, so each point of the chart is measured on the same rows.
fn mae_in_groups(lab: &Lab, plan: &Plan, data: &Dataset, parts: &Parts, groups: usize) -> Result<f64> {
    let mut summed_error = 0.0;
    for group in 0..groups {
        let of_group = |rows: &Rows| {
            let users = rows.users();
            rows.filter(|row| users[row] as usize % groups == group)
        };
        let own = Parts {
            train: of_group(&parts.train),
            valid: of_group(&parts.valid.hidden).into(),
            test: of_group(&parts.test.hidden).into(),
        };
        let run = lab.fit(plan, &step1_data::index(data, &own)?)?;
        summed_error += run.record.test.get(Metric::Mae).unwrap_or(0.0) * own.test.hidden.len() as f64;
    }
    Ok(summed_error / parts.test.hidden.len() as f64)
}
