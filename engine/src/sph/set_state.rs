//! Replaces the positions or the velocities of the fluid particles with a caller's.
//!
//! Values come in the order of a frame: one for each fluid particle that is present, by increasing id.
//! Pressures, volumes, dyes and the solids stay as they are.

use glam::{DVec3, IVec3};
use meniscus_kernels::layout::fluid::kind::is_fluid;
use meniscus_kernels::layout::{ParticleColumns, REMOVED, Velocity};

use super::backend::SphParticles;
use super::measure::fluid_by_id;
use super::particles::locate;
use super::system::SphSystem;
use crate::api::error::{Error, Result};
use crate::api::solver::Halt;
use crate::base::text::{counted, significant};

/// The farthest that a position may lie from the box along a periodic axis, in box lengths.
const MAX_IMAGES: f64 = 1e6;

#[derive(Clone, Copy)]
pub(super) enum Replacement<'a> {
    Positions(&'a [DVec3]),
    Velocities(&'a [DVec3]),
}

impl Replacement<'_> {
    pub(super) fn check(self, system: &SphSystem) -> Result<()> {
        let (what, values) = match self {
            Self::Positions(values) => ("position", values),
            Self::Velocities(values) => ("velocity", values),
        };
        if values.len() as u64 != system.budget.particles {
            return Err(Error::input(format!(
                "the fluid has {}, but the list has {}\n\
                 help: give one {what} for each particle of a snapshot",
                counted(system.budget.particles, "particle"),
                values.len()
            )));
        }
        let fault =
            values.iter().enumerate().find_map(|(index, &value)| Some((index, self.fault(system, value)?)));
        fault.map_or(Ok(()), |(index, fault)| {
            Err(Error::input(format!("the {what} at index {index} {fault}")))
        })
    }

    /// What is wrong with one value, if anything.
    fn fault(self, system: &SphSystem, value: DVec3) -> Option<String> {
        let domain = &system.model.domain;
        let sound_speed = system.constants.sound_speed;
        Some(match self {
            _ if domain.dimensions == 2 && value.z != 0.0 => {
                "has a z component, but the scene is two-dimensional".into()
            }
            Self::Positions(_) if !system.solids.is_clear(&system.model, value) => {
                "is outside the box, or inside a solid or an outlet".into()
            }
            Self::Positions(_) if domain.fractional(value).abs().max_element() > MAX_IMAGES => {
                "is more than a million box lengths away".into()
            }
            Self::Velocities(_) if value.length() > sound_speed => format!(
                "exceeds the speed of sound, {} m/s\n\
                 help: set `fluid.sound_speed` to ten times the highest speed",
                significant(sound_speed, 3)
            ),
            _ => return None,
        })
    }

    /// All particles after the replacement, with the fluid's velocities at the time of the positions; and the
    /// largest squared speed.
    pub(super) fn apply(
        self,
        system: &SphSystem,
        particles: &SphParticles,
    ) -> Result<(ParticleColumns, f32), Halt> {
        let fluid = fluid_by_id(system, particles)?;
        let old = particles.columns()?;
        let mut new = ParticleColumns::default();
        let mut pressures = Vec::new();
        let mut max_speed2 = 0.0_f32;
        for (index, &pressure) in old.pressures.iter().flatten().enumerate() {
            let mut position = old.positions[index];
            let mut image = old.images[index];
            let Velocity { mut value, id } = old.velocities[index];
            if position.kind == REMOVED {
                continue;
            }
            // Between rebuilds a coordinate may lie outside the cell grid, which a new back end does not
            // expect.
            let mut point = system.mapping.to_box(position.fixed, image).0;
            if is_fluid(position.kind) {
                let rank = fluid.partition_point(|particle| particle.id < id);
                let mut velocity = fluid[rank].velocity;
                match self {
                    Self::Positions(values) => point = values[rank],
                    Self::Velocities(values) => {
                        velocity = values[rank].as_vec3();
                        point += system.model.domain.cell * IVec3::from(fluid[rank].image).as_dvec3();
                    }
                }
                max_speed2 = max_speed2.max(velocity.length_squared());
                value = velocity.into();
            }
            (position, image) = locate(&system.mapping, point, position.kind);
            new.positions.push(position);
            new.images.push(image);
            new.velocities.push(Velocity { value, id });
            pressures.push(pressure);
        }
        new.pressures = Some(pressures);
        Ok((new, max_speed2))
    }
}
