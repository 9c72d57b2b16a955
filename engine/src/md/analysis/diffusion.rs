//! The self-diffusion coefficient, from the mean squared displacement (MSD) over non-overlapping windows.
//!
//! One sample is one window: the MSD along x, y and z at the first lag, then at the second, and so on.

use std::ops::Range;

use glam::DVec3;
use meniscus_kernels::layout::SpeciesSet;
use meniscus_kernels::layout::analysis::AnalysisQuery;

use super::output::AnalysisOutput;
use super::record::AnalysisRecord;
use super::settings::AtomSet;
use crate::api::solver::Halt;
use crate::base::statistics::{BlockAverages, Estimate};
use crate::md::integrate::thermostat::com_velocity;
use crate::md::system::MdSystem;
use crate::md::system::measurement::Measurement;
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

/// The displacements of some species from one set of origins. `reset_origins` then moves those origins to the
/// current positions.
fn displacements(
    measurement: &mut Measurement,
    atoms: &AtomSet,
    origin_set: usize,
    reset_origins: bool,
) -> Result<Displacements, Halt> {
    let params = measurement.query_params(atoms.species, 0.0);
    let sums = measurement.query(
        AnalysisQuery::Displacements { origin_set, reset_origins },
        &params,
        &atoms.marks,
    )?;
    let count = sums[0];
    let [mean, mean_square] = [1, 4].map(|first| DVec3::from_slice(&sums[first..]) / count.max(1.0));
    Ok(Displacements { count, mean, mean_square })
}

/// The displacement of the whole system's center of mass, along the axes where it drifts freely.
fn com_displacement(measurement: &mut Measurement, origin_set: usize) -> Result<DVec3, Halt> {
    let thermostat = measurement.system().integrator.thermostat;
    let mut moment = DVec3::ZERO;
    for species in (0..measurement.system().model.species.len()).filter(|_| thermostat.free_axes != 0) {
        let Displacements { count, mean, .. } = displacements(
            measurement,
            &AtomSet::of_species(SpeciesSet::from_iter([species])),
            origin_set,
            false,
        )?;
        moment += mean * count * measurement.system().model.species[species].mass;
    }
    Ok(com_velocity(&thermostat, moment))
}

/// `origin_set` is the index of this analysis among the stage's diffusion analyses.
pub(super) fn sample(
    measurement: &mut Measurement,
    atoms: &AtomSet,
    lags: usize,
    origin_set: usize,
    record: &mut AnalysisRecord,
) -> Result<(), Halt> {
    if record.taken > 0 {
        let com = com_displacement(measurement, origin_set)?;
        let Displacements { mean, mean_square, .. } = displacements(measurement, atoms, origin_set, false)?;
        let squares = mean_square - 2.0 * mean * com + com * com;
        record.history.push_back((squares * measurement.system().model.cutoff.powi(2)).to_array().into());
    }
    if record.taken.is_multiple_of(lags as u64) {
        displacements(measurement, &AtomSet::of_species(SpeciesSet::ALL), origin_set, true)?;
    }
    if record.history.len() == lags {
        record.blocks.add(record.history.drain(..).flatten().collect());
    }
    Ok(())
}

/// The axes with neither a wall nor a driven flow. If every axis has a wall, the axes without a flow.
pub(in crate::md) fn diffusive_axes(system: &MdSystem) -> Vec<usize> {
    let domain = &system.model.domain;
    let still = (0..domain.dimensions).filter(|axis| system.integrator.thermostat.flow_axes >> axis & 1 == 0);
    let unwalled: Vec<_> =
        still.clone().filter(|axis| !domain.is_wall(2 * axis) && !domain.is_wall(2 * axis + 1)).collect();
    if unwalled.is_empty() { still.collect() } else { unwalled }
}

pub(super) fn report(
    system: &MdSystem,
    atoms: &AtomSet,
    lags: usize,
    blocks: &BlockAverages,
    output: &mut AnalysisOutput,
) {
    const UNIT: [&str; 2] = ["nm²/ps"; 2];
    let mobile_count =
        if atoms.marks.is_empty() { system.counts.mobile_atoms(atoms.species) } else { atoms.mobile_count };
    if mobile_count == 0 {
        let none = output.unmeasured("none of its atoms can move");
        return output.value("diffusion", UNIT, none);
    }
    let axes = diffusive_axes(system);
    let interval = output.interval;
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
        let [diffusion, bend, first_square] = [0, 1, 2].map(|k| found[k]);
        let least = CURVED_FRACTION * diffusion.mean.abs();
        let noise = bend.error.map_or(3.0 * least, |error| CURVED_ERRORS * error);
        // With few atoms, noise can hide the curvature. But D / ⟨v²⟩ is the velocity's relaxation time,
        // and the first lag gives a lower bound on ⟨v²⟩.
        let relaxation = diffusion.mean * interval * interval / first_square.mean;
        let is_late = (first + 1) as f64 * interval >= RELAXATIONS * relaxation;
        Some(diffusion).filter(|_| is_late && bend.mean.abs() <= least.max(noise))
    };
    let diffusion = along(&axes).unwrap_or_else(|| {
        output.unmeasured(
            "the mean squared displacement is not a straight line; lengthen `window` and the stage",
        )
    });
    let paths = mobile_count as f64 * blocks.samples as f64;
    let is_noise = diffusion.mean.is_finite() && diffusion.error.is_none() && paths < MIN_PATHS;
    let diffusion = if is_noise {
        output.unmeasured("so few atoms need at least eight windows; lengthen the stage")
    } else {
        diffusion
    };
    output.value("diffusion", UNIT, diffusion);
    // Frozen atoms make diffusion anisotropic, so each axis is reported too.
    for &axis in axes.iter().filter(|_| system.counts.has_frozen_and_mobile()) {
        let diffusion = along(&[axis]).filter(|_| !is_noise).unwrap_or(Estimate::UNMEASURED);
        output.value(&format!("diffusion_{}", AXES[axis]), UNIT, diffusion);
    }
    let curve = blocks.estimate_derived(|squares| (0..lags).map(|lag| square(squares, lag, &axes)).collect());
    output.curve("msd", ["time", "msd"], (1..).map(|lag| f64::from(lag) * interval).zip(curve));
}
