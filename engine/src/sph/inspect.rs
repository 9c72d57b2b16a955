//! The whole state of a fluid run in SI units, for the tests that check a step against a plain reference.

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::REMOVED;
use meniscus_kernels::layout::fluid::kind;

use super::clock::SphClock;
use super::saved::{SavedBody, SavedSolid, SavedSph};

/// The state between two steps.
pub struct SphSnapshot {
    /// Boundary and fluid particles, in id order.
    pub particles: Vec<InspectedParticle>,
    /// The six sides of the box, then the scene's solids, then the outlets.
    pub solids: Vec<InspectedSolid>,
    /// The next step advances velocities by `kick_dt`, and positions and pressures by `dt`.
    pub kick_dt: f64,
    pub dt: f64,
    pub sound_speed: f64,
    pub reference_speed: f64,
    pub length_scale: f64,
}

/// Velocity, pressure and surface level mean nothing for a boundary particle.
pub struct InspectedParticle {
    pub position: DVec3,
    /// As stored: half a step behind, but with the next kick of surface tension.
    pub velocity: DVec3,
    pub pressure: f64,
    /// The part of `pressure` that damps sound.
    pub damping_pressure: f64,
    pub volume: f64,
    /// How near the free surface it was in the last step, as [`kind`] defines it.
    pub surface_level: u32,
    /// The solid that a boundary particle belongs to.
    pub solid: Option<usize>,
    pub is_free_slip: bool,
}

impl InspectedParticle {
    pub fn is_fluid(&self) -> bool {
        self.solid.is_none()
    }
}

/// Velocities are the means over the last step.
pub struct InspectedSolid {
    pub center: DVec3,
    pub velocity: DVec3,
    pub angular_velocity: DVec3,
    pub acceleration: DVec3,
    pub angular_acceleration: DVec3,
    /// Only a free body has one.
    pub angular_momentum: Option<DVec3>,
    pub submergence: f64,
    pub ambient_pressure: f64,
    /// Only a wet free body has one.
    pub seepage_pressure: Option<f64>,
}

impl SavedSph {
    pub(crate) fn inspect(&self) -> SphSnapshot {
        let columns = &self.particles;
        let mut order: Vec<_> =
            (0..columns.positions.len()).filter(|&k| columns.positions[k].kind != REMOVED).collect();
        order.sort_unstable_by_key(|&k| columns.velocities[k].id);
        let sites = self.boundary_sites();
        let particle = |k: usize| {
            let bits = columns.positions[k].kind;
            InspectedParticle {
                position: columns.mapping.to_box(columns.positions[k].fixed, columns.images[k]).0,
                velocity: Vec3::from(columns.velocities[k].value).as_dvec3(),
                pressure: columns.pressures[k].into(),
                damping_pressure: columns.pressure(k).damping.into(),
                volume: f64::from(kind::volume(bits)) * self.spacing.powi(self.dimensions as i32),
                surface_level: if kind::is_fluid(bits) { kind::surface_level(bits) } else { 0 },
                solid: (!kind::is_fluid(bits))
                    .then(|| sites[columns.velocities[k].id as usize].owner as usize),
                is_free_slip: !kind::is_fluid(bits) && bits & kind::SLIP != 0,
            }
        };
        let solid = |saved: &SavedSolid| {
            let [velocity, angular_velocity] = saved.velocity;
            let [acceleration, angular_acceleration] = saved.acceleration;
            InspectedSolid {
                center: saved.pose.position,
                velocity,
                angular_velocity,
                acceleration,
                angular_acceleration,
                angular_momentum: saved.body.map(|SavedBody(_, angular_momentum, _)| angular_momentum),
                submergence: saved.submergence,
                ambient_pressure: saved.ambient_pressure,
                seepage_pressure: saved.body.and_then(|SavedBody(.., pressure)| pressure),
            }
        };
        SphSnapshot {
            particles: order.into_iter().map(particle).collect(),
            solids: self.solids.states.iter().map(solid).collect(),
            kick_dt: SphClock::from(self.clock).fluid_kick_dt(),
            dt: self.clock.dt,
            sound_speed: self.constants.sound_speed,
            reference_speed: self.constants.reference_speed,
            length_scale: self.constants.length_scale,
        }
    }
}
