//! How far figures can be trusted.

use statrs::function::beta::beta_reg;

/// The mean, and the sample's standard deviation.
pub fn mean_and_deviation(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, (values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0)).sqrt())
}

/// The mean, and its standard error `s / √n`.
pub fn mean_and_error(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let (mean, deviation) = mean_and_deviation(values.clone());
    (mean, deviation / (values.count() as f64).sqrt())
}

/// The two-sided p-value of Student's paired t-test on two models' figures for the same cases.
pub fn paired_p(first: &[f32], second: &[f32]) -> f64 {
    let (mean, error) = mean_and_error(first.iter().zip(second).map(|(a, b)| f64::from(a - b)));
    let freedom = first.len() as f64 - 1.0;
    let t = mean / error;
    if freedom < 1.0 || t.is_nan() { 1.0 } else { beta_reg(freedom / 2.0, 0.5, freedom / (freedom + t * t)) }
}

/// Holm's correction of p-values for their number, in the order given.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(0..p_values.len());
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut corrected = vec![0.0; p_values.len()];
    let mut highest = 0.0_f64;
    for (smaller, at) in order.into_iter().enumerate() {
        highest = highest.max(p_values[at] * (p_values.len() - smaller) as f64);
        corrected[at] = highest.min(1.0);
    }
    corrected
}
