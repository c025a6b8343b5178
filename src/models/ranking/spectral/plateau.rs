//! The filter's polynomial, in Chebyshev polynomials of `x = 1 - 2 × eigenvalue`.

use std::f64::consts::PI;

/// Rises from 0 to 1 with the eigenvalue, and is level halfway.
fn plateau(x: f64, flatness: f64) -> f64 {
    // The middle node is 0 only up to rounding, which a low power would magnify.
    if x.abs() < 1e-9 { 0.5 } else { 0.5 - 0.5 * x.signum() * x.abs().powf(flatness) }
}

/// The weights of `T₀` to `T_order`. As in ChebyCF's code, the plateau's values at the extrema of `T_order` are
/// interpolated at the roots of the next polynomial, which makes both ends steeper.
pub fn coefficients(order: usize, flatness: f64) -> Vec<f32> {
    let nodes = (order + 1) as f64;
    let coefficient = |degree: usize| {
        let term = |node: usize| {
            let value = plateau((PI * node as f64 / order as f64).cos(), flatness);
            value * (degree as f64 * PI * (node as f64 + 0.5) / nodes).cos()
        };
        let mean = (0..=order).map(term).sum::<f64>() / nodes;
        (if degree == 0 { mean } else { 2.0 * mean }) as f32
    };
    (0..=order).map(coefficient).collect()
}
