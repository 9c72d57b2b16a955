//! What the fluid and the air do to a rope or a cloth, once in each step.
//!
//! A cloth bears the pressure and the friction on its boundary particles. The layer that it takes up in the fluid
//! stands for water, whose mass it carries as far as it is wet. A rope is thinner than the particles, so it has
//! Morison's drag in the flow around it, and the fluid gets the reaction.

use glam::DVec3;

use super::spec::{FlexibleKind, FlexibleSpec};
use super::state::FlexibleState;
use crate::space::mesh::normals;

/// At 20 °C, in kg/m³.
const AIR_DENSITY: f64 = 1.2;
/// Of a flat plate across a stream.
const PLATE_DRAG_COEFFICIENT: f64 = 1.2;
/// A rope's drag along itself, as a share of that across it.
const AXIAL_DRAG_SHARE: f64 = 0.05;
/// A cloth's point is wet on one side up to the first of these shares, and on both from the second.
const ONE_SIDED: [f64; 2] = [0.6, 0.8];

/// The fluid around one point of a rope or a cloth.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wetting {
    /// On a cloth's point.
    pub force: DVec3,
    pub velocity: DVec3,
    /// 1 if fluid surrounds the point, and about a half if it is on one side.
    pub share: f64,
    /// The mass of fluid, weighted by the kernel, that a rope's drag is spread over.
    pub mass: f64,
}

/// The change of a velocity under a quadratic drag, which cannot overshoot. `rate` is the drag's acceleration per
/// squared speed, times the time.
fn drag(relative: DVec3, rate: f64) -> DVec3 {
    let relaxation = rate * relative.length();
    relative * (relaxation / (1.0 + relaxation))
}

/// The force on a cloth's point has the pressure at the sheet, as if water filled the layer between it and the
/// fluid. Under water that cancels the layer's buoyancy. But a pool that lies on a cloth has no such water, so its
/// `layer_weight` is taken off.
fn without_layer(wetting: &Wetting, layer_weight: DVec3) -> DVec3 {
    let (direction, size) = wetting.force.normalize_and_length();
    let one_sided = ((ONE_SIDED[1] - wetting.share) / (ONE_SIDED[1] - ONE_SIDED[0])).clamp(0.0, 1.0);
    wetting.force - direction * (one_sided * layer_weight.dot(direction)).max(0.0).min(size)
}

/// The fluid's density, gravity and the length of the step's kick.
#[derive(Clone, Copy)]
pub(crate) struct Medium {
    pub density: f64,
    pub gravity: DVec3,
    pub kick_dt: f64,
}

impl FlexibleState {
    /// Kicks the nodes, pinned ones too, and returns the weight of each less its buoyancy.
    pub(super) fn apply_fluid(
        &mut self,
        spec: &FlexibleSpec,
        wettings: &[Wetting],
        medium: Medium,
    ) -> Vec<DVec3> {
        self.fluid_force = DVec3::ZERO;
        let submerged = match spec.kind {
            FlexibleKind::Rope { diameter, drag_coefficient } => {
                self.drag_rope(spec, wettings, medium, diameter * drag_coefficient)
            }
            FlexibleKind::Cloth { half_thickness } => {
                self.press_cloth(spec, wettings, medium, 2.0 * half_thickness)
            }
        };
        let weight = |(node, submerged): (&super::spec::Node, f64)| {
            let buoyancy = medium.gravity * (-medium.density * node.volume * submerged);
            self.fluid_force += buoyancy;
            medium.gravity * node.mass + buoyancy
        };
        spec.nodes.iter().zip(submerged).map(weight).collect()
    }

    /// Returns the submerged share of each node.
    fn drag_rope(
        &mut self,
        spec: &FlexibleSpec,
        wettings: &[Wetting],
        medium: Medium,
        drag_width: f64,
    ) -> Vec<f64> {
        let last = spec.nodes.len() - 1;
        for (index, (node, wetting)) in spec.nodes.iter().zip(wettings).enumerate() {
            let tangent = (self.positions[(index + 1).min(last)] - self.positions[index.saturating_sub(1)])
                .normalize_or_zero();
            let change = |flow: DVec3, density: f64| {
                let relative = flow - self.velocities[index];
                let axial = tangent * relative.dot(tangent);
                let rate = 0.5 * density * drag_width * node.extent / node.mass * medium.kick_dt;
                drag(relative - axial, rate) + drag(axial, AXIAL_DRAG_SHARE * rate)
            };
            let in_water = change(wetting.velocity, medium.density * wetting.share);
            let in_air = change(DVec3::ZERO, AIR_DENSITY * (1.0 - wetting.share));
            self.velocities[index] += in_water + in_air;
            let force = in_water * (node.mass / medium.kick_dt);
            self.fluid_force += force;
            self.reactions[index] = if wetting.mass > 0.0 { -force / wetting.mass } else { DVec3::ZERO };
        }
        wettings.iter().map(|wetting| wetting.share).collect()
    }

    /// Returns the submerged share of each node.
    fn press_cloth(
        &mut self,
        spec: &FlexibleSpec,
        wettings: &[Wetting],
        medium: Medium,
        thickness: f64,
    ) -> Vec<f64> {
        #[derive(Clone, Copy, Default)]
        struct NodeSums {
            force: DVec3,
            mass: f64,
            momentum: DVec3,
        }
        let mut sums = vec![NodeSums::default(); spec.nodes.len()];
        for (point, wetting) in spec.points.iter().zip(wettings).filter(|(_, wetting)| wetting.share > 0.0) {
            let mass = medium.density * thickness * point.extent * wetting.share;
            let force = without_layer(wetting, medium.gravity * mass);
            self.fluid_force += force;
            for (node, weight) in point.parts() {
                sums[node].force += force * weight;
                sums[node].mass += mass * weight;
                sums[node].momentum += wetting.velocity * (mass * weight);
            }
        }
        let normals = normals(&self.positions, &spec.triangles, &spec.segments);
        let mut submerged = Vec::with_capacity(sums.len());
        for (index, (node, sums)) in spec.nodes.iter().zip(sums).enumerate() {
            let velocity = &mut self.velocities[index];
            let mass = node.mass + sums.mass;
            // Water that joins a node brings its own momentum.
            let gained = sums.mass - std::mem::replace(&mut self.added_masses[index], sums.mass);
            if gained > 0.0 {
                *velocity = velocity.lerp(sums.momentum / sums.mass, gained / mass);
            }
            let rate = 0.5 * AIR_DENSITY * PLATE_DRAG_COEFFICIENT * node.extent / mass * medium.kick_dt;
            *velocity += drag(-normals[index] * velocity.dot(normals[index]), rate)
                + sums.force * (medium.kick_dt / mass);
            // Only a cloth that is wet on both sides is under water.
            submerged
                .push((2.0 * sums.mass / (medium.density * thickness * node.extent) - 1.0).clamp(0.0, 1.0));
        }
        submerged
    }
}
