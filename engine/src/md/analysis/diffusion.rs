//! The self-diffusion coefficient, from the mean squared displacement (MSD) over non-overlapping windows.
//!
//! One sample is one window: the MSD along x, y and z at the first lag, then at the second, and so on.

use std::ops::Range;

use glam::DVec3;
use meniscus_kernels::layout::analysis::AnalysisQuery;

use super::AnalysisRecord;
use super::results::AnalysisOutput;
use crate::api::solver::Halt;
use crate::base::statistics::BlockAverages;
use crate::md::solver::MdSolver;
use crate::space::AXES;

/// The MSD is not linear if the slopes of the two halves of the fit differ both by this fraction and by this
/// many standard errors. With too few windows for an error, three times the fraction is required.
const CURVED_FRACTION: f64 = 0.1;
const CURVED_ERRORS: f64 = 3.0;
/// The fit must start after this many velocity relaxation times. It then underestimates by at most about 3%.
const RELAXATIONS: f64 = 2.0;
/// The least product of atoms and windows. With fewer, a value could be off by over a tenth with no error bar
/// to show it.
const MIN_PATHS: f64 = 100.0;

/// Means over the mobile atoms, by axis, in cutoffs.
struct Displacements {
    count: f64,
    mean: DVec3,
    mean_square: DVec3,
}

/// The slope, per lag, of the least-squares line through the values at these lags.
fn slope(lags: Range<usize>, value: impl Fn(usize) -> f64) -> f64 {
    let middle = (lags.start + lags.end - 1) as f64 / 2.0;
    let moment: f64 = lags.clone().map(|lag| (lag as f64 - middle) * value(lag)).sum();
    moment / lags.map(|lag| (lag as f64 - middle).powi(2)).sum::<f64>()
}

impl MdSolver {
    fn displacements(
        &mut self,
        species: u64,
        column: usize,
        resets_origins: bool,
    ) -> Result<Displacements, Halt> {
        let sums = self.backend.run_query(
            AnalysisQuery::Displacements { origin_set: column, reset_origins: resets_origins },
            &self.query(species, 0.0),
        )?;
        let [mean, mean_square] = [1, 4].map(|first| DVec3::from_slice(&sums[first..]) / sums[0].max(1.0));
        Ok(Displacements { count: sums[0], mean, mean_square })
    }

    /// The displacement of the whole system's center of mass, along the axes where it drifts freely.
    fn common_displacement(&mut self, column: usize) -> Result<DVec3, Halt> {
        let (thermostat_params, mut moment) = (self.step_params.thermostat, DVec3::ZERO);
        for species in (0..self.model.species.len()).filter(|_| thermostat_params.free_axes != 0) {
            let own = self.displacements(1 << species, column, false)?;
            moment += own.mean * own.count * self.model.species[species].mass;
        }
        Ok(crate::md::integrate::thermostat::com_velocity(&thermostat_params, moment))
    }

    /// `column` is the index of this analysis among the stage's diffusion analyses.
    pub(super) fn sample_displacements(
        &mut self,
        species: u64,
        lags: usize,
        column: usize,
        record: &mut AnalysisRecord,
    ) -> Result<(), Halt> {
        if record.taken > 0 {
            let common = self.common_displacement(column)?;
            let own = self.displacements(species, column, false)?;
            let squares = own.mean_square - 2.0 * own.mean * common + common * common;
            record.history.push_back((squares * self.model.cutoff.powi(2)).to_array().into());
        }
        if record.taken.is_multiple_of(lags as u64) {
            self.displacements(u64::MAX, column, true)?;
        }
        if record.history.len() == lags {
            record.blocks.add(record.history.drain(..).flatten().collect());
        }
        Ok(())
    }

    /// The axes with neither a wall nor a driven flow. If every axis has a wall, the axes without a flow.
    pub(super) fn diffusive_axes(&self) -> Vec<usize> {
        let domain = &self.model.domain;
        let still =
            (0..domain.dimensions).filter(|axis| self.step_params.thermostat.flow_axes >> axis & 1 == 0);
        let unwalled: Vec<_> =
            still.clone().filter(|axis| !domain.is_wall(2 * axis) && !domain.is_wall(2 * axis + 1)).collect();
        if unwalled.is_empty() { still.collect() } else { unwalled }
    }

    pub(super) fn report_diffusion(
        &self,
        species: u64,
        lags: usize,
        blocks: &BlockAverages,
        output: &mut AnalysisOutput,
    ) {
        const UNIT: [&str; 2] = ["nm²/ps"; 2];
        if self.count_atoms(species)[0] == 0 {
            let none = output.unmeasured("none of its atoms can move");
            return output.value("diffusion", UNIT, none);
        }
        let (axes, interval) = (self.diffusive_axes(), output.interval);
        let square = |squares: &[f64], lag: usize, axes: &[usize]| {
            axes.iter().map(|axis| squares[3 * lag + axis]).sum::<f64>()
        };
        let coefficient = |squares: &[f64], lags: Range<usize>, axes: &[usize]| {
            slope(lags, |lag| square(squares, lag, axes)) / (2.0 * axes.len() as f64 * interval)
        };
        // The first quarter of the window is left out of the fit, because the motion starts ballistic.
        let (first, middle) = (lags / 4, (lags / 4 + lags) / 2);
        let along = |axes: &[usize]| {
            let found = blocks.estimate_derived(|squares| {
                let bend =
                    coefficient(squares, middle..lags, axes) - coefficient(squares, first..middle + 1, axes);
                let first_square = square(squares, 0, axes) / axes.len() as f64;
                vec![coefficient(squares, first..lags, axes), bend, first_square]
            });
            let least = CURVED_FRACTION * found[0].mean.abs();
            let noise = found[1].error.map_or(3.0 * least, |error| CURVED_ERRORS * error);
            // With few atoms, noise can hide the curvature. But D / ⟨v²⟩ is the velocity's relaxation time,
            // and the first lag gives a lower bound on ⟨v²⟩.
            let relaxation = found[0].mean * interval * interval / found[2].mean;
            let is_late = (first + 1) as f64 * interval >= RELAXATIONS * relaxation;
            Some(found[0]).filter(|_| is_late && found[1].mean.abs() <= least.max(noise))
        };
        let diffusion = along(&axes).unwrap_or_else(|| {
            output.unmeasured(
                "the mean squared displacement is not a straight line; lengthen `window` and the stage",
            )
        });
        let paths = self.count_atoms(species)[0] as f64 * blocks.samples as f64;
        let is_noise = diffusion.mean.is_finite() && diffusion.error.is_none() && paths < MIN_PATHS;
        let diffusion = if is_noise {
            output.unmeasured("so few atoms need at least eight windows; lengthen the stage")
        } else {
            diffusion
        };
        output.value("diffusion", UNIT, diffusion);
        // Frozen atoms make diffusion anisotropic, so each axis is reported too.
        for &axis in axes.iter().filter(|_| self.counts.has_frozen_and_mobile()) {
            let own =
                along(&[axis]).filter(|_| !is_noise).unwrap_or(crate::base::statistics::Estimate::UNMEASURED);
            output.value(&format!("diffusion_{}", AXES[axis]), UNIT, own);
        }
        let curve =
            blocks.estimate_derived(|squares| (0..lags).map(|lag| square(squares, lag, &axes)).collect());
        output.curve("msd", ["time", "msd"], (1..).map(|lag| f64::from(lag) * interval).zip(curve));
    }
}
