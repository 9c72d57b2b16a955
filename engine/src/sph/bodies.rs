//! Rigid bodies: their mass, and how loads move them.

use glam::{DMat3, DQuat, DVec3, Vec3};
use meniscus_kernels::layout::fluid::Form;
use rayon::prelude::*;

use super::model::{Geometry, Model};
use super::motion::Pose;
use super::objects::{distance, outward};
use super::walls::Brick;
use crate::space::Proximity;

/// A body touches things at about this many points of its surface.
const FEELERS: usize = 300;

#[derive(Clone)]
pub(super) struct Body {
    pub mass: f64,
    /// About the centre of mass, in its own frame.
    inverse_inertia: DMat3,
    /// Of the centre of mass.
    pub pose: Pose,
    /// Like the fluid's, these belong to the middle of a step.
    pub velocity: DVec3,
    pub angular_momentum: DVec3,
    /// Balls that together outline it: their centres in its own frame, and their radius.
    pub feelers: (Vec<DVec3>, f64),
    /// The centre of mass in the frame of its geometry.
    pub offset: DVec3,
    pub area: f64,
    /// The pressure in its contacts, as it would be at its centre, if it has any.
    pub seepage: Option<f64>,
}

impl Body {
    /// `bricks` cover the whole of it.
    pub(super) fn new(
        model: &Model,
        geometry: &Geometry,
        bricks: &[Brick],
        density: f64,
        [velocity, spin]: [DVec3; 2],
    ) -> Self {
        let (spacing, volume) = (model.fluid.spacing, bricks.iter().map(|brick| brick.volume).sum::<f64>());
        let (mass, offset) = (
            density * geometry.volume,
            bricks.iter().map(|brick| brick.home * brick.volume).sum::<DVec3>() / volume,
        );
        let inertia = bricks.iter().fold(DMat3::ZERO, |sum, brick| {
            let (r, own) =
                (brick.home - offset, spacing * spacing / 6.0 * brick.volume / model.unit_volume());
            sum + (DMat3::IDENTITY * (r.length_squared() + own) - DMat3::from_cols(r * r.x, r * r.y, r * r.z))
                * (mass * brick.volume / volume)
        });
        let depth =
            |brick: &Brick| -f64::from(distance(&geometry.form, &model.distances, brick.home.as_vec3a()));
        let skin: Vec<_> = bricks.iter().filter(|brick| depth(brick) < spacing).collect();
        let on_surface = |brick: &&Brick| {
            brick.home
                + outward(&geometry.form, &model.distances, brick.home.as_vec3a(), spacing as f32 / 4.0)
                    .as_dvec3()
                    * depth(brick)
        };
        let feelers = match geometry.form.kind {
            Form::SPHERE => (vec![Vec3::from(geometry.form.center).as_dvec3()], geometry.form.size[0].into()),
            Form::BOX => (box_feelers(model.domain.flatten(geometry.half)), 0.0),
            _ => (spread(skin.iter().map(on_surface).collect()), 0.0),
        };
        let rotation = geometry.pose.rotation;
        Self {
            mass,
            inverse_inertia: inertia.inverse(),
            pose: Pose { position: geometry.pose.apply(offset), rotation },
            velocity,
            angular_momentum: rotation * (inertia * (rotation.inverse() * spin)),
            feelers: (feelers.0.into_iter().map(|point| point - offset).collect(), feelers.1),
            offset,
            area: skin.iter().map(|brick| brick.volume).sum::<f64>() / spacing,
            seepage: None,
        }
    }

    fn turn(&self, rotation: DQuat, angular_momentum: DVec3) -> DVec3 {
        rotation * (self.inverse_inertia * (rotation.inverse() * angular_momentum))
    }

    pub(super) fn spin(&self) -> DVec3 {
        self.turn(self.pose.rotation, self.angular_momentum)
    }

    /// `arm` is from the centre of mass.
    pub(super) fn push(&mut self, impulse: DVec3, arm: DVec3) {
        self.velocity += impulse / self.mass;
        self.angular_momentum += arm.cross(impulse);
    }

    /// How fast a unit impulse along `direction` makes the point at `arm` move that way.
    pub(super) fn mobility(&self, arm: DVec3, direction: DVec3) -> f64 {
        1.0 / self.mass + self.turn(self.pose.rotation, arm.cross(direction)).dot(arm.cross(direction))
    }

    /// The spin is taken at the middle of the step, which keeps a tumbling body's energy.
    pub(super) fn drift(&mut self, dt: f64) {
        let halfway = DQuat::from_scaled_axis(self.spin() * dt / 2.0) * self.pose.rotation;
        self.pose.rotation = (DQuat::from_scaled_axis(self.turn(halfway, self.angular_momentum) * dt)
            * self.pose.rotation)
            .normalize();
        self.pose.position += self.velocity * dt;
    }
}

/// For each of a body's `bricks`, Σ V t³ d over a full neighborhood less that over the `whole` body.
pub(super) fn facings(model: &Model, bricks: &[Brick], whole: &[Brick]) -> Vec<DVec3> {
    let (radius, points) = (model.fluid.radius(), whole.iter().map(|brick| brick.home).collect::<Vec<_>>());
    let proximity = Proximity::new(&model.domain, radius, &points, 0);
    let facing = |brick: &Brick| {
        let mut near: Vec<_> = proximity.around(&points, brick.home).filter(|near| near.1 < radius).collect();
        near.sort_unstable_by_key(|near| near.0);
        near.dedup_by_key(|near| near.0);
        let term = |(other, distance): (usize, f64)| {
            model.domain.nearest_image(points[other] - brick.home)
                * whole[other].volume
                * (1.0 - distance / radius).powi(3)
        };
        near.into_iter().map(term).sum::<DVec3>() / (radius * model.unit_volume())
    };
    bricks.par_iter().map(facing).collect()
}

/// Seven points along each edge, corners included, and a grid of them on each face.
fn box_feelers(half: DVec3) -> Vec<DVec3> {
    let grid = (0..343)
        .map(|k| DVec3::from_array([k % 7, k / 7 % 7, k / 49].map(|step| f64::from(step) / 3.0 - 1.0)));
    let is_flat = half.z == 0.0;
    grid.filter(|point| point.abs().max_element() == 1.0 && !(is_flat && point.z != 0.0))
        .map(|point| point * half)
        .collect()
}

/// A few of the points, each as far as can be from those before it, which favours corners.
fn spread(points: Vec<DVec3>) -> Vec<DVec3> {
    let mut gaps: Vec<_> = points.iter().map(|point| 1e3 * point.length_squared()).collect();
    let farthest = |_| {
        let chosen = points[(0..points.len()).max_by(|&a, &b| gaps[a].total_cmp(&gaps[b]))?];
        gaps.iter_mut().zip(&points).for_each(|(gap, point)| *gap = gap.min(point.distance_squared(chosen)));
        Some(chosen)
    };
    (0..FEELERS.min(points.len())).filter_map(farthest).collect()
}
