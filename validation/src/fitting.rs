//! Statistics and least-squares fits for the checks.

use std::f64::consts::TAU;

use glam::{DMat3, DVec3};

/// The mean and the unbiased sample variance.
pub fn mean_and_variance(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let values: Vec<_> = values.into_iter().collect();
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() as f64 - 1.0))
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    mean_and_variance(values).0
}

/// The slope of the least-squares line.
pub(crate) fn slope(points: &[(f64, f64)]) -> f64 {
    let middle = mean(points.iter().map(|point| point.0));
    let level = mean(points.iter().map(|point| point.1));
    mean(points.iter().map(|(x, y)| (x - middle) * (y - level)))
        / mean(points.iter().map(|point| (point.0 - middle).powi(2)))
}

/// The largest difference in y between corresponding points. It is NaN if any difference is.
pub(crate) fn max_abs_error(measured: &[(f64, f64)], expected: &[(f64, f64)]) -> f64 {
    measured.iter().zip(expected).map(|(a, b)| (a.1 - b.1).abs()).max_by(f64::total_cmp).unwrap_or(f64::NAN)
}

/// Fits a damped sine plus a constant, by a grid search within 20% of the period `guess`.
/// Returns the period, and the fraction of the amplitude that is lost in one period.
pub(crate) fn fit_damped_sine(samples: &[(f64, f64)], guess: f64) -> (f64, f64) {
    let residual = |period: f64, decay: f64| {
        let (normal, right) =
            samples.iter().fold((DMat3::ZERO, DVec3::ZERO), |(normal, right), &(time, value)| {
                let (sin, cos) = (TAU * time / period).sin_cos();
                let envelope = (-decay * time / period).exp();
                let basis = DVec3::new(sin * envelope, cos * envelope, 1.0);
                (
                    normal + DMat3::from_cols(basis * basis.x, basis * basis.y, basis * basis.z),
                    right + basis * value,
                )
            });
        -(normal.inverse() * right).dot(right)
    };
    let grid = (-200..=200)
        .flat_map(|i| (-10..150).map(move |j| (guess * (1.0 + 0.001 * f64::from(i)), 0.004 * f64::from(j))));
    let fits = grid.map(|(period, decay)| (residual(period, decay), period, decay));
    let (_, period, decay) = fits.min_by(|a, b| a.0.total_cmp(&b.0)).expect("the grid has points");
    (period, 1.0 - (-decay).exp())
}
