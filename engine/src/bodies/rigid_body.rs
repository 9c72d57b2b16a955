//! Free rigid bodies: their mass properties, and the integration of their motion.

use glam::{DMat3, DQuat, DVec3, Vec3};
use meniscus_kernels::layout::fluid::SdfShape;

use super::motion::{Pose, SpatialVector};
use super::shape::{CutCell, Geometry, ShapeContext};

/// The most contact points on a body that is neither a box nor a sphere.
const MAX_CONTACT_POINTS: usize = 300;

#[derive(Clone)]
pub(crate) struct RigidBody {
    pub mass: f64,
    /// About the center of mass, in the body's frame.
    inverse_inertia: DMat3,
    /// The position is that of the center of mass.
    pub pose: Pose,
    /// Velocity and angular momentum are half a step behind the pose, as the fluid's velocities are.
    pub velocity: DVec3,
    pub angular_momentum: DVec3,
    /// The centers of the spheres that outline the body for collisions, relative to its center of mass.
    pub contact_points: Vec<DVec3>,
    /// The radius of those spheres: 0 unless the body is itself a sphere.
    pub contact_radius: f64,
    /// In the frame of the body's shape.
    pub center_of_mass: DVec3,
    /// Surface area, estimated from the outermost layer of cells.
    pub area: f64,
    /// Pressure of the fluid film in the body's contacts, extrapolated hydrostatically to the center of
    /// mass. `None` if the body touches nothing.
    pub contact_pressure: Option<f64>,
}

impl RigidBody {
    /// `cut_cells` must cover the whole body, not only its surface.
    pub(crate) fn new(
        context: ShapeContext,
        geometry: &Geometry,
        cut_cells: &[CutCell],
        density: f64,
        velocity: SpatialVector,
    ) -> Self {
        let spacing = context.spacing;
        let unit_volume = spacing.powi(context.domain.dimensions as i32);
        let volume = cut_cells.iter().map(|cell| cell.volume).sum::<f64>();
        let mass = density * geometry.volume;
        let center_of_mass = cut_cells.iter().map(|cell| cell.position * cell.volume).sum::<DVec3>() / volume;
        let inertia = cut_cells.iter().fold(DMat3::ZERO, |sum, cell| {
            let r = cell.position - center_of_mass;
            // The cell's moment of inertia about its own center, per unit mass.
            let own = spacing * spacing / 6.0 * cell.volume / unit_volume;
            sum + (DMat3::IDENTITY * (r.length_squared() + own) - DMat3::from_cols(r * r.x, r * r.y, r * r.z))
                * (mass * cell.volume / volume)
        });
        let shape = &geometry.shape;
        let depth = |cell: &CutCell| -context.distance(shape, cell.position);
        let surface_cells: Vec<_> = cut_cells.iter().filter(|cell| depth(cell) < spacing).collect();
        let on_surface = |cell: &&CutCell| cell.position + context.normal(shape, cell.position) * depth(cell);
        let (contact_points, contact_radius) = match shape.kind {
            SdfShape::SPHERE => (vec![Vec3::from(shape.center).as_dvec3()], shape.size[0].into()),
            SdfShape::BOX => (box_contact_points(context.domain.flatten(geometry.half_extents)), 0.0),
            _ => (farthest_point_sample(surface_cells.iter().map(on_surface).collect()), 0.0),
        };
        let rotation = geometry.pose.rotation;
        Self {
            mass,
            inverse_inertia: inertia.inverse(),
            pose: Pose { position: geometry.pose.apply(center_of_mass), rotation },
            velocity: velocity.linear,
            angular_momentum: rotation * (inertia * (rotation.inverse() * velocity.angular)),
            contact_points: contact_points.into_iter().map(|point| point - center_of_mass).collect(),
            contact_radius,
            center_of_mass,
            area: surface_cells.iter().map(|cell| cell.volume).sum::<f64>() / spacing,
            contact_pressure: None,
        }
    }

    fn angular_velocity_for(&self, rotation: DQuat, angular_momentum: DVec3) -> DVec3 {
        rotation * (self.inverse_inertia * (rotation.inverse() * angular_momentum))
    }

    pub(crate) fn angular_velocity(&self) -> DVec3 {
        self.angular_velocity_for(self.pose.rotation, self.angular_momentum)
    }

    /// `arm` runs from the center of mass to the point where the impulse acts.
    pub(crate) fn apply_impulse(&mut self, impulse: DVec3, arm: DVec3) {
        self.velocity += impulse / self.mass;
        self.angular_momentum += arm.cross(impulse);
    }

    /// The velocity along `direction` that a unit impulse along `direction` gives the point at `arm`.
    pub(crate) fn inverse_effective_mass(&self, arm: DVec3, direction: DVec3) -> f64 {
        1.0 / self.mass
            + self.angular_velocity_for(self.pose.rotation, arm.cross(direction)).dot(arm.cross(direction))
    }

    /// Advances the pose by `dt`. The angular velocity is taken at the middle of the step, which conserves
    /// the energy of a tumbling body.
    pub(crate) fn drift(&mut self, dt: f64) {
        let halfway = DQuat::from_scaled_axis(self.angular_velocity() * dt / 2.0) * self.pose.rotation;
        self.pose.rotation =
            (DQuat::from_scaled_axis(self.angular_velocity_for(halfway, self.angular_momentum) * dt)
                * self.pose.rotation)
                .normalize();
        self.pose.position += self.velocity * dt;
    }
}

/// Seven points along each edge, corners included, and a grid of them on each face.
fn box_contact_points(half: DVec3) -> Vec<DVec3> {
    let grid = (0..343)
        .map(|k| DVec3::from_array([k % 7, k / 7 % 7, k / 49].map(|step| f64::from(step) / 3.0 - 1.0)));
    let is_flat = half.z == 0.0;
    grid.filter(|point| point.abs().max_element() == 1.0 && !(is_flat && point.z != 0.0))
        .map(|point| point * half)
        .collect()
}

/// Picks points one by one, each as far as possible from those already picked, which favors corners.
fn farthest_point_sample(points: Vec<DVec3>) -> Vec<DVec3> {
    let mut gaps: Vec<_> = points.iter().map(|point| 1e3 * point.length_squared()).collect();
    let farthest = |_| {
        let chosen = points[(0..points.len()).max_by(|&a, &b| gaps[a].total_cmp(&gaps[b]))?];
        gaps.iter_mut().zip(&points).for_each(|(gap, point)| *gap = gap.min(point.distance_squared(chosen)));
        Some(chosen)
    };
    (0..MAX_CONTACT_POINTS.min(points.len())).filter_map(farthest).collect()
}
