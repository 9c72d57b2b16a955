//! Pressure gauges, sampled at every step. CUDA twin: `kernels/cuda/sph/pressure_gauges.cuh`.

use glam::Vec3A;
use meniscus_kernels::layout::fluid::PressureGauge;
use meniscus_kernels::layout::fluid::kind::{is_fluid, volume};

use crate::neighbor::SphNeighborList;

/// Interpolates the pressure at a gauge, and blends it into the gauge's low-pass filtered `reading`.
pub(super) fn sample_pressure(
    clusters: &SphNeighborList,
    pressures: &[f32],
    gauge: &PressureGauge,
    reading: &mut [f32; 2],
) {
    let mut sums = [0.0; 2];
    clusters.visit_around(gauge.position, gauge.image, |index, offset| {
        let (kind, t) = (clusters.columns.positions[index].kind, 1.0 - offset.length());
        if is_fluid(kind) && t > 0.0 {
            let weight = volume(kind) * t * t * t * t * (5.0 - 4.0 * t);
            sums[0] += weight;
            sums[1] += weight * (pressures[index] - Vec3A::from(gauge.hydrostatic_gradient).dot(offset));
        }
    });
    reading.iter_mut().zip(sums).for_each(|(last, sum)| *last += gauge.blend * (sum - *last));
}
