//! The gauges that sum particles over a plane or along a line: discharge and run-up.

use glam::DVec3;

use super::GaugeSample;
use crate::sph::model::{Section, SphModel};
use crate::sph::system::SphSystem;

/// A discharge gauge weights the particles by a triangle that ends this many spacings from its plane.
pub(super) const SLAB_HALF_WIDTH: f64 = 2.0;
/// A run-up gauge takes the particles within this many spacings of its line.
pub(super) const LINE_RADIUS: f64 = 2.0;
/// Particles beyond a dry stretch of this many spacings along the line are spray, or left behind.
const MAX_GAP: f64 = 2.0;

/// The weight of a particle at `offset` from a section's center, per length across the section.
pub(super) fn discharge_weight(model: &SphModel, section: &Section, offset: DVec3) -> f64 {
    let spacing = model.fluid.spacing;
    let half_width = SLAB_HALF_WIDTH * spacing;
    let along = offset.dot(section.direction);
    let within =
        ((section.radius - (offset - section.direction * along).length()) / spacing + 0.5).clamp(0.0, 1.0);
    within * (1.0 - along.abs() / half_width).max(0.0) / half_width
}

/// The volume that passes the section per time, relative to the box.
pub(super) fn discharge(system: &SphSystem, section: &Section, samples: &[&GaugeSample]) -> f64 {
    let box_pose = system.solids.box_pose;
    let flow = |sample: &&GaugeSample| {
        let velocity =
            sample.velocity - system.solids.box_velocity(box_pose.apply(section.center + sample.offset));
        sample.weight * velocity.dot(box_pose.rotation * section.direction)
    };
    samples.iter().map(flow).sum::<f64>() + 0.0
}

/// 1 if a particle at `offset` from the start of the `line` is beside that line, or else 0.
pub(super) fn run_up_weight(model: &SphModel, line: DVec3, offset: DVec3) -> f64 {
    let share = offset.dot(line) / line.length_squared();
    f64::from(
        (0.0..=1.0).contains(&share) && offset.distance(line * share) < LINE_RADIUS * model.fluid.spacing,
    )
}

/// The height of the highest fluid that is joined along the line to the fluid nearest its start. A dry line gives
/// the height of its start.
pub(super) fn run_up(model: &SphModel, [from, to]: [DVec3; 2], samples: &[&GaugeSample]) -> f64 {
    let spacing = model.fluid.spacing;
    let direction = (to - from).normalize();
    let mut points: Vec<_> =
        samples.iter().map(|sample| (sample.offset.dot(direction), sample.offset.dot(model.up()))).collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let joined = points.chunk_by(|a, b| b.0 - a.0 < MAX_GAP * spacing).next().unwrap_or_default();
    from.dot(model.up()) + joined.iter().map(|point| point.1 + spacing / 2.0).fold(0.0, f64::max)
}
