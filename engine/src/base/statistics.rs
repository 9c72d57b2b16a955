//! Block averaging: means of a correlated time series with their standard errors
//! (Flyvbjerg and Petersen 1989, doi:10.1063/1.457480).
//!
//! Samples are summed in at most 64 blocks. When those are full, neighbors merge and the block length
//! doubles, so memory does not grow with the series.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MAX_BLOCKS: usize = 64;
/// Fewer blocks than this give too noisy an estimate of the error.
const MIN_BLOCKS: usize = 8;
/// A trend of this many standard errors counts as drift. About one stationary series in 300 exceeds it.
const DRIFT_THRESHOLD: f64 = 6.0;

/// Accumulates a time series whose samples are vectors of a fixed length.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct BlockAverages {
    /// The sum of the samples in each block. Every block but the last holds 2^`doublings` samples.
    sums: Vec<Vec<f64>>,
    doublings: u32,
    pub samples: u64,
}

/// A mean with its standard error.
#[derive(Clone, Copy)]
pub struct Estimate {
    /// NaN if the quantity could not be measured, which files show as null or as an empty cell.
    pub mean: f64,
    /// The standard error, or `None` if there are too few samples.
    pub error: Option<f64>,
    /// Whether the series has a trend or an initial transient, so that it is not equilibrated.
    pub is_drifting: bool,
}

/// The results of a stage's analyses.
#[derive(Default)]
pub struct AnalysisResults {
    /// The scalar results, each as its name, its unit and its estimate.
    pub values: Vec<(String, &'static str, Estimate)>,
    pub tables: Vec<ResultTable>,
    pub warnings: Vec<String>,
}

/// A tabulated result, such as a radial distribution function. A cell that was not measured is `None`.
pub struct ResultTable {
    pub name: String,
    pub columns: Vec<&'static str>,
    pub rows: Vec<Vec<Option<f64>>>,
}

impl Estimate {
    pub(crate) const UNMEASURED: Self = Self { mean: f64::NAN, error: None, is_drifting: false };

    /// The mean and the error, as two cells of a table.
    pub(crate) fn cells(self) -> [Option<f64>; 2] {
        [Some(self.mean).filter(|mean| mean.is_finite()), self.error]
    }

    pub fn to_json(self) -> Value {
        json!({ "mean": self.mean, "error": self.error, "drifting": self.is_drifting })
    }
}

impl BlockAverages {
    pub fn add(&mut self, sample: Vec<f64>) {
        let add = |sums: &mut Vec<f64>, more: &[f64]| {
            sums.iter_mut().zip(more).for_each(|(sum, part)| *sum += part)
        };
        if self.samples == (MAX_BLOCKS as u64) << self.doublings {
            let mut blocks = std::mem::take(&mut self.sums).into_iter();
            while let Some((mut first, second)) = blocks.next().zip(blocks.next()) {
                add(&mut first, &second);
                self.sums.push(first);
            }
            self.doublings += 1;
        }
        match self.sums.last_mut() {
            Some(open) if !self.samples.is_multiple_of(1 << self.doublings) => add(open, &sample),
            _ => self.sums.push(sample),
        }
        self.samples += 1;
    }

    /// Applies a linear function to every sample added so far.
    pub(crate) fn convert(&mut self, linear: impl Fn(&[f64]) -> Vec<f64>) {
        self.sums.iter_mut().for_each(|sums| *sums = linear(sums));
    }

    pub(crate) fn means(&self) -> Vec<f64> {
        let width = self.sums.first().map_or(0, Vec::len);
        (0..width).map(|k| self.sums.iter().map(|sums| sums[k]).sum::<f64>() / self.samples as f64).collect()
    }

    /// The estimate of each component of the samples. There must be at least one sample.
    pub fn estimates(&self) -> Vec<Estimate> {
        self.estimate_derived(<[f64]>::to_vec)
    }

    /// For each component, the difference between its means over the first and the last eighth of the
    /// samples.
    pub fn changes(&self) -> Vec<f64> {
        let full = &self.sums[..(self.samples >> self.doublings) as usize];
        let blocks = full.len().div_ceil(MIN_BLOCKS);
        let sum = |blocks: &[Vec<f64>], k: usize| blocks.iter().map(|sums| sums[k]).sum::<f64>();
        let change = |k| sum(&full[full.len() - blocks..], k) - sum(&full[..blocks], k);
        (0..self.sums.first().map_or(0, Vec::len))
            .map(|k| change(k) / (blocks << self.doublings) as f64)
            .collect()
    }

    /// The estimates of quantities that `derive` computes from the means. Their errors come from applying it
    /// to each block. There must be at least one sample.
    pub(crate) fn estimate_derived(&self, derive: impl Fn(&[f64]) -> Vec<f64>) -> Vec<Estimate> {
        let length = (1u64 << self.doublings) as f64;
        let full = (self.samples >> self.doublings) as usize;
        let of_block = |sums: &Vec<f64>| derive(&sums.iter().map(|sum| sum / length).collect::<Vec<_>>());
        let blocks: Vec<_> = self.sums.iter().take(full).map(of_block).collect();
        let estimate = |(k, mean): (usize, f64)| {
            if !mean.is_finite() {
                return Estimate::UNMEASURED;
            }
            // A quantity may be undefined in one block, such as the temperature of a layer that held no atom.
            let mut values: Vec<_> =
                blocks.iter().map(|block| block[k]).filter(|value| value.is_finite()).collect();
            let mut found = Estimate { mean, error: None, is_drifting: false };
            // The estimated error grows with the block length until blocks are independent, so
            // take the largest.
            while values.len() >= MIN_BLOCKS {
                let error = (squared_deviations(&values) / (values.len() * (values.len() - 1)) as f64).sqrt();
                (found.error, found.is_drifting) =
                    (Some(error.max(found.error.unwrap_or(0.0))), drifts(&values));
                values = values.as_chunks().0.iter().map(|[a, b]| (a + b) / 2.0).collect();
            }
            found
        };
        derive(&self.means()).into_iter().enumerate().map(estimate).collect()
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sum of squared deviations from the mean.
fn squared_deviations(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

/// Whether block means have a significant linear trend, or the first differs significantly from the rest.
fn drifts(values: &[f64]) -> bool {
    let count = values.len() as f64;
    let middle = (values.len() - 1) as f64 / 2.0;
    let level = mean(values);
    let moment: f64 = (0..).zip(values).map(|(k, value)| (f64::from(k) - middle) * (value - level)).sum();
    let explained = moment * moment / (count * (count * count - 1.0) / 12.0);
    // Single precision makes even a constant vary by about 10⁻⁶ of its value, which is not drift.
    let is_significant = |signal: f64, noise: f64| {
        signal > DRIFT_THRESHOLD * DRIFT_THRESHOLD * noise / (count - 2.0) + (1e-6 * level).powi(2)
    };
    is_significant(explained, squared_deviations(values) - explained)
        || is_significant((values[0] - mean(&values[1..])).powi(2), squared_deviations(&values[1..]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::{Purpose, random};

    const LENGTH: u64 = 12_000;

    /// Averages the AR(1) series x ← 0.9 x + noise, plus a trend. The standard error of its mean is 10 / √n,
    /// over four times the estimate that ignores correlation.
    fn series(seed: u64, trend: impl Fn(f64) -> f64) -> Estimate {
        let mut blocks = BlockAverages::default();
        let mut x = 0.0;
        for step in 0..LENGTH {
            x = 0.9 * x + random(seed, step, 0, Purpose::Sample).normal();
            blocks.add(vec![x + trend(step as f64 / LENGTH as f64)]);
        }
        blocks.estimates()[0]
    }

    #[test]
    fn error_bars_allow_for_correlation() {
        let errors: Vec<_> =
            (0..20).map(|seed| series(seed, |_| 0.0).error.unwrap() * (LENGTH as f64).sqrt()).collect();
        // Taking the largest of several noisy estimates overestimates the error by about 15%.
        assert!((9.5..12.5).contains(&mean(&errors)), "{errors:?}");
    }

    #[test]
    fn drift_is_distinguished_from_noise() {
        assert!((0..200).filter(|&seed| series(seed, |_| 0.0).is_drifting).count() <= 3);
        assert!((0..10).all(|seed| series(seed, |time| 5.0 * time).is_drifting));
        assert!((0..10).all(|seed| series(seed, |time| 30.0 * (-40.0 * time).exp()).is_drifting));
    }
}
