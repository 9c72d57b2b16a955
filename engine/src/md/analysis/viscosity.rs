//! Shear viscosity by the Green–Kubo relation: η = V / kT ∫ ⟨σ(0) σ(t)⟩ dt.
//!
//! How far the integral must go is not known in advance: a glass takes a thousand times as long as argon. So
//! the stress goes through a multiple-tau correlator. Its finest level has every sample, and each coarser
//! level has the means of pairs from the level before. The integral over a level's own lags is then the whole
//! integral up to that time, and memory grows only with the logarithm of the run's length.
//!
//! The value is read where the running integral reaches a plateau. If it never does, there is no value.

use std::collections::VecDeque;

use super::output::AnalysisOutput;
use super::record::{AnalysisRecord, CorrelatorLevel};
use super::settings::Viscosity;
use crate::api::observables::Observables;
use crate::base::statistics::Estimate;

/// The number of lags of each coarser level.
const LAGS: usize = 16;
/// The integral is trusted up to the run's length divided by this.
const SPANS_IN_A_RUN: u64 = 8;
/// A plateau can begin only after this many mean relaxation times. An exponential has then reached 99.9% of
/// its integral.
const RELAXATIONS: f64 = 7.0;
/// The same limit at the end of a `window` that the scene sets. An exponential has then reached 94%.
const RELAXATIONS_IN_A_WINDOW: f64 = 3.0;
/// The integral is on a plateau at time t if all its values from t/2 on agree with that at t. The tolerance
/// is this many standard errors, plus a fraction of the value.
const LEVEL_ERRORS: f64 = 3.0;
/// That fraction, for times up to t and for times after t.
const LEVEL_FRACTIONS: [f64; 2] = [0.05, 0.02];
/// A value with a larger relative error is not reported.
const MAX_RELATIVE_ERROR: f64 = 0.4;

/// Adds a stress to `history`. Once that is full, returns the stress's product with the one at each lag,
/// times `scale`.
fn correlate(history: &mut VecDeque<Vec<f64>>, now: &[f64], lags: usize, scale: f64) -> Option<Vec<f64>> {
    history.push_front(now.into());
    history.truncate(lags + 1);
    let product =
        |then: &Vec<f64>| now.iter().zip(then).map(|(a, b)| a * b).sum::<f64>() / now.len() as f64 * scale;
    (history.len() > lags).then(|| history.iter().map(product).collect())
}

/// The integral up to each lag from 1 on, by the trapezoid rule.
fn running_integral(products: &[f64], scale: f64) -> Vec<f64> {
    let parts = products.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0 * scale);
    parts.scan(0.0, |sum, part| Some(*sum + part).inspect(|&next| *sum = next)).collect()
}

/// The first point of a running integral, from index `first` on, that lies on a plateau.
fn plateau(curve: &[(f64, Estimate)], first: Option<usize>) -> Option<Estimate> {
    let (mut area, mut before) = (0.0, (0.0, 0.0));
    for (index, &(time, here)) in curve.iter().enumerate() {
        area += (time - before.0) * (here.mean + before.1) / 2.0;
        before = (time, here.mean);
        // The mean relaxation time so far: ∫ t C dt / ∫ C dt.
        let relaxation_time = time - area / here.mean;
        let is_window_end = first == Some(index);
        let is_late =
            time >= relaxation_time * if is_window_end { RELAXATIONS_IN_A_WINDOW } else { RELAXATIONS };
        let Some(error) = here.error.filter(|&error| error < MAX_RELATIVE_ERROR * here.mean) else {
            continue;
        };
        let is_level = |&(other_time, other): &(f64, Estimate)| {
            let fraction = LEVEL_FRACTIONS[usize::from(other_time > time)];
            let noise = LEVEL_ERRORS * other.error.map_or(f64::INFINITY, |own| own.max(error));
            (other.mean - here.mean).abs() <= noise + fraction * here.mean
        };
        // The first point is skipped, since it is trivially level with itself.
        if index >= first.unwrap_or(1)
            && is_late
            && curve.iter().filter(|point| point.0 >= time / 2.0).all(is_level)
        {
            return Some(here);
        }
    }
    None
}

impl Viscosity {
    /// `volume_ratio` is the volume divided by the volume at the first sample.
    pub(super) fn sample(
        self,
        row: &Observables,
        dimensions: usize,
        volume_ratio: f64,
        record: &mut AnalysisRecord,
    ) {
        // The independent components of the traceless stress, which are equivalent in an isotropic fluid.
        let [xx, yy, zz, xy, xz, yz] = row.pressure_tensor.unwrap_or_default();
        let shears = [xy, (xx - yy) / 2.0, xz, yz, (xx + yy - 2.0 * zz) / 12f64.sqrt()];
        let mut stress = shears[..3 * dimensions - 4].to_vec();
        if let Some(mut products) = correlate(&mut record.history, &stress, self.lags, volume_ratio) {
            products.push(row.column("temperature").unwrap_or(0.0));
            record.blocks.add(products);
        }
        for depth in 0.. {
            record.coarser.resize(record.coarser.len().max(depth + 1), CorrelatorLevel::default());
            let level = &mut record.coarser[depth];
            let Some(earlier) = level.waiting.take() else {
                level.waiting = Some(stress);
                break;
            };
            stress.iter_mut().zip(earlier).for_each(|(part, other)| *part = part.midpoint(other));
            correlate(&mut level.history, &stress, LAGS, volume_ratio)
                .into_iter()
                .for_each(|all| level.blocks.add(all));
        }
    }

    pub(super) fn report(self, record: &AnalysisRecord, output: &mut AnalysisOutput) {
        let AnalysisOutput { units, interval, .. } = *output;
        let energy = record.blocks.means()[self.lags + 1] / units.temperature(1.0);
        let scale = output.domain.volume() / energy * interval / units.pressure(1.0);
        let finest =
            record.blocks.estimate_derived(|products| running_integral(&products[..=self.lags], scale));
        // Each point of the integral, with the number of samples that it spans.
        let mut points: Vec<_> = (1..).zip(finest).collect();
        for (depth, level) in record.coarser.iter().enumerate() {
            let stride = 2u64 << depth;
            let reached = points.last().map_or(0, |point| point.0);
            if level.blocks.samples >= (SPANS_IN_A_RUN - 1) * LAGS as u64 {
                let integral = level
                    .blocks
                    .estimate_derived(|products| running_integral(products, scale * stride as f64));
                points.extend((1..).map(|lag| lag * stride).zip(integral).filter(|point| point.0 > reached));
            }
        }
        let trusted = points.partition_point(|point| point.0 * SPANS_IN_A_RUN <= record.taken);
        let curve: Vec<_> =
            points.into_iter().map(|(lag, estimate)| (lag as f64 * interval, estimate)).collect();
        let viscosity = plateau(&curve[..trusted], self.is_window_chosen.then_some(self.lags - 1)).unwrap_or_else(|| {
            output.unmeasured("the Green–Kubo integral reaches no plateau within an eighth of the stage; lengthen the stage")
        });
        output.value("viscosity", ["bar nm ps", "bar ps"], viscosity);
        output.curve("viscosity", ["time", "viscosity"], curve.into_iter());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The integral of a fast relaxation that adds 1 and a slow one that adds `slow`, with errors that grow
    /// with time as those of a run do.
    fn curve(slow: f64, end: f64) -> Vec<(f64, Estimate)> {
        let times = (0..).map(|k| 0.02 * 1.1f64.powi(k)).take_while(|&time| time < end);
        let point = |time: f64| {
            let mean = 1.0 - (-time / 0.1).exp() + slow * (1.0 - (-time / 100.0).exp());
            (time, Estimate { mean, error: Some(mean * (time / end).sqrt() / 10.0), is_drifting: false })
        };
        times.map(point).collect()
    }

    #[test]
    fn a_shoulder_is_not_mistaken_for_the_plateau() {
        let found = |slow, end| plateau(&curve(slow, end), None).map(|estimate| estimate.mean);
        assert!((found(0.0, 50.0).unwrap() - 1.0).abs() < 0.01);
        assert!((found(2.0, 5000.0).unwrap() - 3.0).abs() < 0.06);
        assert_eq!(found(20.0, 100.0), None);
    }
}
