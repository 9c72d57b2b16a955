//! Means with error bars that allow for correlation, by repeatedly averaging neighbors in the series
//! (Flyvbjerg and Petersen 1989, doi:10.1063/1.457480). Memory grows with the logarithm of its length.

use serde_json::{Map, Value, json};

use crate::observables::Observables;

/// Coarser blocks than this many give too noisy an error.
const FEWEST_BLOCKS: f64 = 8.0;

/// Of one stage's rows: a series for each column of `thermo.csv`, and for each of `gauges.csv`.
#[derive(Clone, Default)]
pub(super) struct Averages([Vec<(String, Series)>; 2]);

impl Averages {
    pub(super) fn add(&mut self, row: &Observables) {
        let columns =
            row.columns.iter().filter_map(|&(name, value)| Some((name, value?))).collect::<Vec<_>>();
        let gauges = row.gauges.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        for (table, values) in self.0.iter_mut().zip([columns, gauges]) {
            table.extend(values[table.len()..].iter().map(|&(name, _)| (name.into(), Series::default())));
            table.iter_mut().zip(values).for_each(|((_, series), (_, value))| series.add(value));
        }
    }

    pub(super) fn samples(&self) -> u64 {
        self.0[0].first().map_or(0, |(_, series)| series.0[0].count as u64)
    }

    pub(super) fn to_json(&self) -> Map<String, Value> {
        let entry = |(name, series): &(String, Series)| {
            (name.clone(), json!({ "mean": series.0[0].mean, "error": series.error() }))
        };
        let [mut columns, gauges]: [Map<_, _>; 2] =
            self.0.each_ref().map(|table| table.iter().map(entry).collect());
        columns.extend((!gauges.is_empty()).then(|| ("gauges".into(), gauges.into())));
        columns
    }
}

/// Level k holds the means of blocks of 2^k values.
#[derive(Clone, Default)]
struct Series(Vec<Level>);

#[derive(Clone, Default)]
struct Level {
    count: f64,
    mean: f64,
    /// The sum of squared deviations.
    scatter: f64,
    unpaired: Option<f64>,
}

impl Series {
    fn add(&mut self, mut value: f64) {
        for depth in 0.. {
            if depth == self.0.len() {
                self.0.push(Level::default());
            }
            let level = &mut self.0[depth];
            let deviation = value - level.mean;
            level.count += 1.0;
            level.mean += deviation / level.count;
            level.scatter += deviation * (value - level.mean);
            match level.unpaired.take() {
                Some(other) => value = (value + other) / 2.0,
                None => return level.unpaired = Some(value),
            }
        }
    }

    /// The estimate grows with the blocks until they are independent, so the largest is taken.
    fn error(&self) -> Option<f64> {
        let usable = self.0.iter().filter(|level| level.count >= FEWEST_BLOCKS);
        usable.map(|level| (level.scatter / (level.count * (level.count - 1.0))).sqrt()).reduce(f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, random};

    /// x ← 0.9 x + noise has a mean whose standard error is 10 / √n: over four times the naive one.
    #[test]
    fn error_bars_allow_for_correlation() {
        const LENGTH: u64 = 1 << 14;
        let error = |seed| {
            let (mut series, mut x) = (Series::default(), 0.0);
            for step in 0..LENGTH {
                x = 0.9 * x + random(seed, step, 0, Purpose::Sample).normal();
                series.add(x);
            }
            series.error().unwrap() * (LENGTH as f64).sqrt()
        };
        let mean = (0..20).map(error).sum::<f64>() / 20.0;
        // Taking the largest of several noisy estimates errs on the safe side, by about 15%.
        assert!((9.5..12.5).contains(&mean), "{mean}");
    }
}
