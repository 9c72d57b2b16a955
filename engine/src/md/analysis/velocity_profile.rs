//! The streaming velocity and the temperature in each bin of a profile, computed on the host from a frame.
//!
//! A bin's temperature is the spread of its velocities about their mean in the same sample, so an unsteady
//! flow does not count as heat. Subtracting that mean removes degrees of freedom from the bin. A constraint
//! cluster counts as one *body*, with its center-of-mass velocity, since its atoms do not each have a whole
//! number of degrees of freedom.

use glam::DVec3;

use super::settings::{AtomSet, Profile};
use crate::api::frame::Frame;
use crate::api::solver::Halt;
use crate::base::statistics::{BlockAverages, Estimate};
use crate::md::integrate::thermostat::com_velocity;
use crate::md::snapshot;
use crate::md::system::measurement::Measurement;

/// Sums over the bodies of a bin.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct BinSums {
    degrees_of_freedom: f64,
    mass: f64,
    momentum: [f64; 3],
    /// Σ m v², minus the streaming part.
    twice_thermal_energy: f64,
}

const SUMS: usize = size_of::<BinSums>() / size_of::<f64>();

/// The mass and velocity of an unconstrained atom, or of a constraint cluster if `id` is its first
/// `chosen` atom.
fn body(frame: &Frame, id: usize, chosen: &AtomSet) -> Option<(f64, DVec3)> {
    let mass_of = |id: usize| frame.mass(id);
    let ids = || frame.topology.cluster_atoms(id);
    ids()
        .find(|&own| chosen.contains(frame.ids[own] as usize, frame.species[own] as usize))
        .filter(|&own| own == id)?;
    let mass: f64 = ids().map(mass_of).sum();
    let momentum: DVec3 = ids().map(|id| DVec3::from(frame.velocities[id]) * mass_of(id)).sum();
    (mass > 0.0).then(|| (mass, momentum / mass))
}

/// `center` is in the fixed-point units of the positions. For shells, the first component of a momentum
/// is the radial one, and the others are zero.
pub(super) fn sample(
    measurement: &Measurement,
    chosen: &AtomSet,
    profile: Profile,
    center: DVec3,
) -> Result<Vec<f64>, Halt> {
    let system = measurement.system();
    let drift = com_velocity(&system.integrator.thermostat, measurement.totals.momentum.into());
    let frame = snapshot::frame(measurement)?;
    let domain = &system.model.domain;
    let center = system.mapping.origin + system.mapping.fixed_point_unit * center;
    let mut bins = vec![BinSums::default(); profile.bins];
    for id in (0..frame.frozen.len()).filter(|&id| {
        chosen.contains(frame.ids[id] as usize, frame.species[id] as usize) && !frame.frozen[id]
    }) {
        let offset = domain.minimum_image(DVec3::from(frame.positions[id]) - center);
        let fraction = match profile.axis {
            Some(axis) => domain.fractional(domain.origin + offset)[axis] + 0.5,
            None => offset.length() / profile.extent,
        };
        let Some((mass, velocity)) = body(&frame, id, chosen).filter(|_| (0.0..1.0).contains(&fraction))
        else {
            continue;
        };
        // In shells, streaming is radial, and velocities are relative to the whole system's drift.
        let (velocity, streaming) = match profile.axis {
            Some(_) => (velocity, velocity),
            None => (velocity - drift, DVec3::X * (velocity - drift).dot(offset.normalize_or_zero())),
        };
        let sums = &mut bins[(fraction * profile.bins as f64) as usize];
        sums.degrees_of_freedom += domain.dimensions as f64;
        sums.mass += mass;
        sums.twice_thermal_energy += mass * velocity.length_squared();
        sums.momentum = (DVec3::from(sums.momentum) + mass * streaming).into();
    }
    system.ranks.sum_each::<f64>(bytemuck::cast_slice_mut(&mut bins));
    for sums in bins.iter_mut().filter(|sums| sums.mass > 0.0) {
        sums.degrees_of_freedom -= if profile.axis.is_some() { domain.dimensions as f64 } else { 1.0 };
        sums.twice_thermal_energy -= DVec3::from(sums.momentum).length_squared() / sums.mass;
    }
    Ok(bytemuck::cast_slice(&bins).into())
}

/// One component of the streaming velocity in each bin. A bin that no atom entered has no value.
pub(super) fn velocities(velocity_sums: &BlockAverages, component: usize) -> Vec<Estimate> {
    velocity_sums
        .estimate_derived(|means| bins(means).map(|sums| sums.momentum[component] / sums.mass).collect())
}

/// The temperature in each bin. `unit` is the temperature whose kT is the unit of energy. A bin that never
/// held two bodies has no value.
pub(super) fn temperatures(velocity_sums: &BlockAverages, unit: f64) -> Vec<Estimate> {
    let temperature = |sums: BinSums| {
        if sums.degrees_of_freedom > 1e-9 {
            unit * sums.twice_thermal_energy / sums.degrees_of_freedom
        } else {
            f64::NAN
        }
    };
    velocity_sums.estimate_derived(|means| bins(means).map(temperature).collect())
}

fn bins(means: &[f64]) -> impl Iterator<Item = BinSums> {
    means.as_chunks::<SUMS>().0.iter().map(|&sums| bytemuck::cast(sums))
}
