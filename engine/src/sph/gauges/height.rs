//! The height gauge: the length of the vertical line through the gauge that is under water.
//!
//! It is the volume of the fluid over a square footprint around that line, divided layer by layer by the part
//! of the footprint that walls and solids leave open.

use std::collections::BTreeMap;

use glam::DVec3;

use super::GaugeSample;
use crate::sph::model::SphModel;
use crate::sph::system::SphSystem;

/// Half the edge of the footprint, in particle spacings.
pub(super) const HALF_WIDTH: f64 = 2.0;
/// Beside a solid, the open area is sampled at this many points to a spacing, along each axis.
const SAMPLES_PER_SPACING: u32 = 4;

/// The share of a particle's cell, one spacing wide, that lies over the footprint.
pub(super) fn weight(model: &SphModel, offset: DVec3) -> f64 {
    let along = |axis: usize| (HALF_WIDTH + 0.5 - offset[axis].abs() / model.fluid.spacing).clamp(0.0, 1.0);
    (0..model.domain.dimensions - 1).map(along).product()
}

/// The part of a gauge's footprint that lies inside the box, as offsets from the gauge.
struct Footprint {
    low: DVec3,
    size: DVec3,
    area: f64,
}

impl Footprint {
    fn new(model: &SphModel, location: DVec3) -> Self {
        let domain = &model.domain;
        let half = HALF_WIDTH * model.fluid.spacing;
        let mut footprint = Self { low: DVec3::ZERO, size: DVec3::ZERO, area: 1.0 };
        for axis in 0..domain.dimensions - 1 {
            let below = location[axis] - domain.origin[axis];
            let [low, high] = match domain.is_periodic(axis) {
                true => [half; 2],
                false => [below.min(half), (domain.width(axis) - below).min(half)],
            };
            footprint.low[axis] = -low;
            footprint.size[axis] = low + high;
            footprint.area *= low + high;
        }
        footprint
    }

    /// Whether the line is outside the solids at `point`, and the share of the footprint that is, as 0 to 1.
    fn open_shares(&self, system: &SphSystem, point: DVec3) -> [f64; 2] {
        let model = &system.model;
        let spacing = model.fluid.spacing;
        let gap = |point: DVec3| system.solids.distance(model, system.solids.box_pose.apply(point));
        if gap(point) > 1.5 * HALF_WIDTH * spacing {
            return [1.0; 2];
        }
        let across = 2 * HALF_WIDTH as u32 * SAMPLES_PER_SPACING;
        let count = across.pow(model.domain.dimensions as u32 - 1);
        let offset =
            |k: u32| (DVec3::new((k % across).into(), (k / across).into(), 0.0) + 0.5) / f64::from(across);
        let open = (0..count).filter(|&k| gap(point + self.low + self.size * offset(k)) > 0.0).count();
        // A gauge may be mounted on a solid's face.
        [f64::from(gap(point) > -0.01 * spacing), open as f64 / f64::from(count)]
    }
}

/// `location` is where the gauge's line meets the bottom of the box.
pub(super) fn read(system: &SphSystem, location: DVec3, samples: &[&GaugeSample]) -> f64 {
    let model = &system.model;
    let vertical = model.domain.dimensions - 1;
    let footprint = Footprint::new(model, location);
    let thickness = model.fluid.spacing / f64::from(SAMPLES_PER_SPACING);
    // The lowest of the layers that a particle's cell spans.
    let first_layer = |sample: &GaugeSample| {
        (sample.offset[vertical] / thickness).round() as i64 - i64::from(SAMPLES_PER_SPACING / 2)
    };
    let mut volumes = BTreeMap::<i64, f64>::new();
    samples.iter().for_each(|sample| *volumes.entry(first_layer(sample)).or_default() += sample.weight);
    let mut layers = BTreeMap::new();
    let mut height = 0.0;
    for (lowest, volume) in volumes {
        let mut line = 0.0;
        let mut area = 0.0;
        for layer in lowest..lowest + i64::from(SAMPLES_PER_SPACING) {
            let point = location + DVec3::AXES[vertical] * (layer as f64 + 0.5) * thickness;
            let shares = *layers.entry(layer).or_insert_with(|| footprint.open_shares(system, point));
            line += shares[0];
            area += shares[1] * footprint.area;
        }
        if area > 0.0 {
            height += volume * line / area;
        }
    }
    height
}
