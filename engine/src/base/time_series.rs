//! A value that a scene prescribes over time: a constant, a formula in t, or a table.

use super::formula::Formula;

/// The number of times at which a formula is sampled for its range.
const SAMPLES: u32 = 2000;

pub struct TimeSeries {
    pub(crate) source: SeriesSource,
    /// The factor on the source's values.
    pub(crate) scale: f64,
}

pub(crate) enum SeriesSource {
    Constant(f64),
    /// Its only parameter, if any, is the time.
    Formula(Formula),
    /// Rows of a time and a value, in order of time. They are interpolated linearly, and the first and the
    /// last value hold beyond the ends.
    Table(Vec<[f64; 2]>),
}

impl TimeSeries {
    pub(crate) fn at(&self, time: f64) -> f64 {
        let value = match &self.source {
            SeriesSource::Constant(value) => *value,
            SeriesSource::Formula(formula) => formula.evaluate(f64::NAN, &[time]).0,
            SeriesSource::Table(rows) => {
                let next = rows.partition_point(|row| row[0] <= time).clamp(1, rows.len() - 1);
                let [[start, from], [end, to]] = [rows[next - 1], rows[next]];
                from + (to - from) * ((time - start) / (end - start)).clamp(0.0, 1.0)
            }
        };
        value * self.scale
    }

    /// Times from 0 to `end` and the values at them, among which are its lowest and highest.
    pub(crate) fn samples(&self, end: f64) -> Vec<[f64; 2]> {
        let times: Vec<f64> = match &self.source {
            SeriesSource::Constant(_) => vec![0.0],
            SeriesSource::Formula(_) => {
                (0..=SAMPLES).map(|k| end * f64::from(k) / f64::from(SAMPLES)).collect()
            }
            SeriesSource::Table(rows) => rows.iter().map(|row| row[0].max(0.0)).collect(),
        };
        times.into_iter().map(|time| [time, self.at(time)]).collect()
    }

    /// The lowest and the highest value from time 0 to `end`, or for a table to its last row.
    pub(crate) fn range(&self, end: f64) -> [f64; 2] {
        let values = self.samples(end).into_iter().map(|sample| sample[1]);
        values
            .fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)])
    }
}
