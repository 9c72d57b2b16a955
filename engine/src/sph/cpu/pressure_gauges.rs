//! Pressure gauges, sampled at every step. CUDA twin: `kernels/cuda/sph/pressure_gauges.cuh`.

use glam::Vec3A;
use meniscus_kernels::layout::Pressure;
use meniscus_kernels::layout::fluid::PressureGauge;
use meniscus_kernels::layout::fluid::kind::{is_fluid, volume};

use crate::neighbor::SphNeighborList;

/// Interpolates the pressure at a gauge, and blends it into the gauge's low-pass filtered `reading`.
pub(super) fn sample_pressure(
    neighbors: &SphNeighborList,
    pressures: &[Pressure],
    gauge: &PressureGauge,
    reading: &mut [f32; 2],
) {
    let mut weights = 0.0;
    let mut weighted_pressures = 0.0;
    neighbors.visit_around(gauge.position, gauge.image, |index, offset| {
        let kind = neighbors.columns.positions[index].kind;
        let t = 1.0 - offset.length();
        if is_fluid(kind) && t > 0.0 && !neighbors.is_ghost(index) {
            let weight = volume(kind) * t * t * t * t * (5.0 - 4.0 * t);
            weights += weight;
            weighted_pressures +=
                weight * (pressures[index].value - Vec3A::from(gauge.hydrostatic_gradient).dot(offset));
        }
    });
    reading
        .iter_mut()
        .zip([weights, weighted_pressures])
        .for_each(|(last, sum)| *last += gauge.blend * (sum - *last));
}
