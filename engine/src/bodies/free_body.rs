//! What a free rigid body has besides the state of any solid: its mass properties and its velocity.

use glam::{DMat3, DQuat, DVec3};
use meniscus_kernels::layout::fluid::SdfShape;

use super::motion::SpatialVector;
use super::shape::{CutCell, Geometry, ShapeContext};
use super::spec::BodySpec;

#[derive(Clone)]
pub(crate) struct FreeBody {
    pub mass: f64,
    /// About the center of mass, in the body's frame.
    pub inertia: DMat3,
    /// In the frame of the body's shape.
    pub center_of_mass: DVec3,
    /// The center of buoyancy when submerged: from the center of mass, in the body's frame.
    pub centroid: DVec3,
    /// The least mass that resists a load on the surface, in translation or rotation, per area of that surface.
    pub mass_per_area: f64,
    /// Half a step behind the pose, as the fluid's velocities are.
    pub velocity: SpatialVector,
    /// The force and the torque of contacts, joints and locked axes in the last step.
    pub reaction: SpatialVector,
    /// Whether it has left the box for good, and is no longer moved.
    pub has_left: bool,
}

/// The inertia of a unit mass at `arm`.
fn point_inertia(arm: DVec3) -> DMat3 {
    DMat3::IDENTITY * arm.length_squared() - DMat3::from_cols(arm * arm.x, arm * arm.y, arm * arm.z)
}

/// The centroid of a shape, and the inertia of a unit mass spread evenly over it. Only a mesh needs its
/// `cells`, which are `width` wide.
fn uniform_inertia(
    context: ShapeContext,
    geometry: &Geometry,
    cells: &[CutCell],
    width: f64,
) -> (DVec3, DMat3) {
    let squares = geometry.half_extents * geometry.half_extents;
    // The means of x², y² and z².
    let moments = match geometry.shape.kind {
        SdfShape::BOX => squares / 3.0,
        SdfShape::SPHERE => squares / (context.domain.dimensions + 2) as f64,
        SdfShape::CYLINDER => squares / DVec3::new(3.0, 4.0, 4.0),
        _ => {
            let volume = cells.iter().map(|cell| cell.volume).sum::<f64>();
            let centroid = cells.iter().map(|cell| cell.position * cell.volume).sum::<DVec3>() / volume;
            let inertia = cells.iter().fold(DMat3::ZERO, |sum, cell| {
                let own = width * width / 6.0 * cell.volume / width.powi(context.domain.dimensions as i32);
                sum + (point_inertia(cell.position - centroid) + DMat3::IDENTITY * own)
                    * (cell.volume / volume)
            });
            return (centroid, inertia);
        }
    };
    (DVec3::ZERO, DMat3::from_diagonal(moments.element_sum() - moments))
}

impl FreeBody {
    /// `cells` must cover the whole body, not only its surface, and be about `width` wide.
    pub(crate) fn new(
        context: ShapeContext,
        geometry: &Geometry,
        spec: &BodySpec,
        cells: &[CutCell],
        width: f64,
    ) -> Self {
        let (centroid, uniform) = uniform_inertia(context, geometry, cells, width);
        let center_of_mass = spec.center_of_mass.unwrap_or(centroid);
        let inertia = spec.inertia.unwrap_or(uniform * spec.mass);
        let outermost = cells.iter().filter(|cell| context.distance(&geometry.shape, cell.position) > -width);
        let area = outermost.map(|cell| cell.volume).sum::<f64>() / width;
        let turning_masses =
            inertia.diagonal() / (uniform + point_inertia(centroid - center_of_mass)).diagonal();
        let turning_mass =
            if context.domain.dimensions == 2 { turning_masses.z } else { turning_masses.min_element() };
        Self {
            mass: spec.mass,
            inertia,
            center_of_mass,
            centroid: centroid - center_of_mass,
            mass_per_area: spec.mass.min(turning_mass) / area,
            velocity: spec.velocity,
            reaction: SpatialVector::default(),
            has_left: false,
        }
    }

    /// The inertia in the world's frame, when the body has this rotation.
    pub(crate) fn world_inertia(&self, rotation: DQuat) -> DMat3 {
        let axes = DMat3::from_quat(rotation);
        axes * self.inertia * axes.transpose()
    }

    /// The velocity along `direction` that a unit impulse along `direction` gives the point at `arm`.
    pub(crate) fn inverse_effective_mass(&self, rotation: DQuat, arm: DVec3, direction: DVec3) -> f64 {
        let lever = arm.cross(direction);
        1.0 / self.mass + lever.dot(self.world_inertia(rotation).inverse() * lever)
    }
}
