//! Pressure gauges, read at every step. Twin: `kernels/cuda/sensors.cuh`.

use glam::Vec3A;
use meniscus_kernels::layout::fluid::Sensor;
use meniscus_kernels::layout::fluid::kind::{is_fluid, volume};

use crate::neighbor::Clusters;

/// Moves a reading towards what the sensor sees now.
pub(super) fn sense(clusters: &Clusters, pressures: &[f32], sensor: &Sensor, reading: &mut [f32; 2]) {
    let mut sums = [0.0; 2];
    clusters.visit_around(sensor.quanta, sensor.winding, |index, offset| {
        let (kind, t) = (clusters.columns.positions[index].kind, 1.0 - offset.length());
        if is_fluid(kind) && t > 0.0 {
            let weight = volume(kind) * t * t * t * t * (5.0 - 4.0 * t);
            sums[0] += weight;
            sums[1] += weight * (pressures[index] - Vec3A::from(sensor.head).dot(offset));
        }
    });
    reading.iter_mut().zip(sums).for_each(|(last, sum)| *last += sensor.blend * (sum - *last));
}
