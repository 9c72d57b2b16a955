//! The force gauges, and the low-pass filter that takes the solver's acoustic noise out of their readings.

use std::ops::Range;

use glam::DVec3;
use meniscus_kernels::layout::fluid::{SphObject, SphReductions};

use super::default_response;
use crate::sph::model::Gauge;
use crate::sph::system::{ForceFilters, SphSystem};

/// The filters sample the forces once in this many steps, because each sample takes a pass of its own.
const SAMPLING_INTERVAL: u64 = 6;

/// The solids and the response time of each force gauge. The force on a moving solid is not filtered by
/// default, because a lag would turn part of its added mass into damping.
fn force_gauges(system: &SphSystem) -> impl Iterator<Item = (Range<usize>, f64)> {
    system.model.gauges.iter().filter_map(|(_, gauge)| {
        let Gauge::Force(solids, response) = gauge else { return None };
        let is_fixed =
            system.solids.states[solids.start].flags & (SphObject::MOVES | SphObject::FREE_BODY) == 0;
        Some((solids.clone(), response.unwrap_or(if is_fixed { default_response(system) } else { 0.0 })))
    })
}

/// Whether a gauge reads the force on a solid that is not a free body.
pub(in crate::sph) fn needs_loads(system: &SphSystem) -> bool {
    system.params.object_flags & SphObject::GAUGED != 0
}

pub(in crate::sph) fn is_sample_due(system: &SphSystem) -> bool {
    system.clock.step.is_multiple_of(SAMPLING_INTERVAL) && force_gauges(system).any(|gauge| gauge.1 > 0.0)
}

/// The filters after a sample at the present time. `loads` has the solids that are not free bodies.
pub(in crate::sph) fn sample(system: &SphSystem, loads: &SphReductions) -> ForceFilters {
    let time = system.clock.time;
    let force = |solid: usize| match system.solids.states[solid].body {
        Some(_) => system.load(&system.reductions, solid).linear,
        None => {
            let immersion = &system.solids.immersions[solid];
            system.load(loads, solid).linear
                + immersion.added_weight(&system.model, &loads.loads[solid], system.effective_gravity())
        }
    };
    let reading = |(index, (solids, response)): (usize, (Range<usize>, f64))| {
        let present: DVec3 = solids.map(force).sum();
        let last = system.force_filters.readings.get(index).filter(|_| response > 0.0);
        last.map_or(present, |last| {
            present.lerp(*last, libm::exp((system.force_filters.time - time) / response))
        })
    };
    ForceFilters { readings: force_gauges(system).enumerate().map(reading).collect(), time }
}
