//! The gauges of force, torque and contact, and the low-pass filters that take the solver's acoustic noise out of
//! their readings.

use std::ops::Range;

use glam::DVec3;
use meniscus_kernels::layout::fluid::{FixedLoad, SphObject};

use super::default_response;
use crate::bodies::motion::SpatialVector;
use crate::sph::model::{Gauge, Loaded};
use crate::sph::system::{ContactReading, ForceFilters, SphSystem};

/// The filters sample the forces once in this many steps, because each sample takes a pass of its own.
const SAMPLING_INTERVAL: u64 = 6;

/// What each gauge of a force or a torque measures, and its response time. The load on something that moves is not
/// filtered by default, because a lag would turn part of its added mass into damping.
fn load_gauges(system: &SphSystem) -> impl Iterator<Item = (&Loaded, f64)> {
    system.model.gauges.iter().filter_map(|(_, gauge)| {
        let Gauge::Load(loaded, response) = gauge else { return None };
        let is_fixed = loaded.solids().is_some_and(|solids| !system.solids.states[solids.start].moves());
        Some((loaded, response.unwrap_or(if is_fixed { default_response(system) } else { 0.0 })))
    })
}

/// Whether a gauge reads the load on a solid that is not a free body.
pub(in crate::sph) fn needs_loads(system: &SphSystem) -> bool {
    system.params.object_flags & SphObject::GAUGED != 0
}

pub(in crate::sph) fn is_sample_due(system: &SphSystem) -> bool {
    system.clock.step.is_multiple_of(SAMPLING_INTERVAL) && load_gauges(system).any(|gauge| gauge.1 > 0.0)
}

/// The load on some solids, with the torque about a point in the box's frame, or about the first one's position.
fn total_load(
    system: &SphSystem,
    gauged: &[FixedLoad],
    solids: &Range<usize>,
    about: Option<DVec3>,
) -> SpatialVector {
    let states = &system.solids.states;
    let about = about.map_or(states[solids.start].pose.position, |point| system.solids.box_pose.apply(point));
    solids.clone().fold(SpatialVector::default(), |mut sum, solid| {
        let mut load = system.load(if states[solid].body.is_some() { &system.loads } else { gauged }, solid);
        if let (None, Some(sums)) = (&states[solid].body, gauged.get(solid)) {
            load.linear +=
                system.solids.immersions[solid].added_weight(&system.model, sums, system.effective_gravity());
        }
        sum.add_force(load.linear, states[solid].pose.position - about);
        sum.angular += load.angular;
        sum
    })
}

/// The filters after a sample at the present time. `gauged` has the solids that are not free bodies.
pub(in crate::sph) fn sample(system: &SphSystem, gauged: &[FixedLoad]) -> ForceFilters {
    let time = system.clock.time;
    let reading = |(index, (loaded, response)): (usize, (&Loaded, f64))| {
        let present = match loaded {
            Loaded::Force(solids) => total_load(system, gauged, solids, None).linear,
            Loaded::Torque(solids, about) => total_load(system, gauged, solids, *about).angular,
            Loaded::Flexible(index) => system.solids.mechanics.flexibles[*index].fluid_force,
        };
        let last = system.force_filters.readings.get(index).filter(|_| response > 0.0);
        last.map_or(present, |last| {
            present.lerp(*last, libm::exp((system.force_filters.time - time) / response))
        })
    };
    ForceFilters { readings: load_gauges(system).enumerate().map(reading).collect(), time }
}

/// The contact gauges after the solids have taken a step.
pub(in crate::sph) fn sample_contacts(system: &SphSystem) -> Vec<ContactReading> {
    let dt = system.clock.dt;
    let gauges = system.model.gauges.iter().filter_map(|(_, gauge)| match gauge {
        Gauge::Contact(solids, response) => Some((solids, response.unwrap_or(default_response(system)))),
        _ => None,
    });
    let reading = |(index, (solids, response)): (usize, (&Range<usize>, f64))| {
        let last = system.contact_readings.get(index).copied().unwrap_or_default();
        let impulse: DVec3 = solids.clone().map(|solid| system.solids.mechanics.contact_impulse(solid)).sum();
        ContactReading {
            force: (impulse / dt).lerp(last.force, libm::exp(-dt / response)),
            impulse: last.impulse + impulse,
        }
    };
    gauges.enumerate().map(reading).collect()
}
