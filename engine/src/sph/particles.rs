//! Fluid particles in SI units, on their way into a back end's columns and out of them.

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::fluid::kind;
use meniscus_kernels::layout::{ParticleColumns, Position, Pressure, Velocity};

use super::model::SphModel;
use crate::space::GridMapping;

/// A fluid particle in SI units, before it is given to a back end.
#[derive(Clone, Copy)]
pub(crate) struct NewParticle {
    pub point: DVec3,
    pub velocity: DVec3,
    pub pressure: f64,
    pub dye: f64,
    /// At an inlet: the share of its volume that has come out of the wall.
    pub emerged: Option<f64>,
    pub volume: f64,
}

/// A fluid particle, with its velocity interpolated to the time of its position.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct FluidParticle {
    pub id: u32,
    pub image: [i32; 3],
    pub point: DVec3,
    pub velocity: Vec3,
    pub acceleration: Vec3,
    pub pressure: f32,
    pub unused: u32,
    pub volume: f64,
}

pub(super) fn volume(model: &SphModel, position: &Position) -> f64 {
    f64::from(kind::volume(position.kind)) * model.unit_volume()
}

/// A point as a back end stores it: its fixed-point position, and its image flags.
pub(super) fn locate(mapping: &GridMapping, point: DVec3, kind: u32) -> (Position, [i32; 3]) {
    let (fixed, image) = mapping.to_grid(point);
    (Position { fixed, kind }, image)
}

/// Appends fluid particles to `columns`.
pub(crate) fn append(
    model: &SphModel,
    mapping: &GridMapping,
    new_particles: &[NewParticle],
    ids: impl Iterator<Item = u32>,
    columns: &mut ParticleColumns,
) {
    for (particle, id) in new_particles.iter().zip(ids) {
        let kind = kind::fluid(particle.volume / model.unit_volume());
        let kind = particle.emerged.map_or(kind, |share| kind::emerging(kind, share as f32));
        let (position, image) = locate(mapping, particle.point, kind);
        columns.positions.push(position);
        columns.images.push(image);
        columns.velocities.push(Velocity { value: particle.velocity.as_vec3().into(), id });
    }
    columns
        .pressures
        .get_or_insert_default()
        .extend(new_particles.iter().map(|particle| Pressure::new(particle.pressure as f32)));
}
