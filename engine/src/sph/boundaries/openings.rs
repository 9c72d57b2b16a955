//! The speed through each inlet, and through each outlet that holds a level or a pressure.
//!
//! Where the pressure is prescribed, the buffer zone is a light piston between the fluid and a reservoir at
//! that pressure. It speeds up or reverses until the mean pressure in the buffer is the reservoir's. Such a
//! piston would reflect every wave, so two dampers resist the changes of its speed. A steady flow feels neither.

use glam::DVec3;

use super::inlets::{Emitter, buffer_depth};
use super::particles::CellLattice;
use crate::ranks::Ranks;
use crate::sph::constants::{SphConstants, TOOL_MACH};
use crate::sph::model::{Inlet, Mobility, Opening, OpeningCondition, SphModel};
use crate::sph::particles::NewParticle;

/// The inertia of the piston, as a length of fluid in buffer depths. Much less would ring.
const PISTON_LENGTH: f64 = 1.0;
/// The resistance to sound and to surface waves, as shares of their impedance ρc.
const SOUND_RESISTANCE: f64 = 0.4;
const WAVE_RESISTANCE: f64 = 0.45;
/// A change of speed counts as sound until sound has gone this many buffer depths. It counts as a surface
/// wave until such a wave has crossed the box.
const SOUND_MEMORY: f64 = 4.0;
/// The outward speed of a buffer that waits for fluid to arrive, in units of the reference speed.
const IDLE_SPEED: f64 = 0.1;

/// The share of an opening's flow that is neither behind a wall nor in a fixed solid, and the height of the
/// lowest point of that part.
pub(crate) fn open_part(model: &SphModel, inlet: &Inlet) -> (f64, f64) {
    let spacing = model.fluid.spacing;
    let (_, half) = inlet.section.prism(spacing);
    // The scene's size has not been checked yet, so the number of samples must have a bound.
    let step = spacing.max(half.y.max(half.z * (model.domain.dimensions - 2) as f64) / 100.0);
    let cells =
        CellLattice::new(model.domain.dimensions, -half.with_x(step / 2.0), half.with_x(step / 2.0), step);
    let is_open = |point: DVec3| {
        let mut fixed = model.solids.iter().filter(|solid| matches!(solid.mobility, Mobility::Fixed));
        model.domain.wall_distances(point).all(|wall| wall.1 > 0.0)
            && fixed.all(|solid| solid.geometry.distance(&model.distances, &model.domain, point) > 0.0)
    };
    let (mut open_flow, mut whole_flow, mut lowest) = (0.0, 0.0, f64::INFINITY);
    for site in (0..cells.len()).map(|cell| cells.center(cell)).filter(|&site| inlet.section.contains(site)) {
        let point = inlet.pose.apply(site + DVec3::X * spacing / 2.0);
        whole_flow += inlet.profile(site);
        if is_open(point) {
            open_flow += inlet.profile(site);
            lowest = lowest.min(point.dot(model.up()) - step / 2.0);
        }
    }
    if open_flow > 0.0 {
        (open_flow / whole_flow, lowest)
    } else {
        (1.0, inlet.pose.position.dot(model.up()))
    }
}

impl Opening {
    /// The speed at the start. Under a prescribed pressure it is that of the `particles` in the buffer.
    pub(crate) fn initial_speed(&self, model: &SphModel, ranks: &Ranks, particles: &[NewParticle]) -> f64 {
        if let OpeningCondition::Speed(speed) = &self.condition {
            return speed.at(0.0);
        }
        let pose = self.inlet.pose;
        let inside = particles.iter().filter(|particle| {
            let local = pose.to_local(particle.point);
            (0.0..buffer_depth(&model.fluid)).contains(&local.x) && self.inlet.section.contains(local)
        });
        let (sum, count) =
            inside.fold((DVec3::ZERO, 0.0), |sum, particle| (sum.0 + particle.velocity, sum.1 + 1.0));
        ranks.sum(sum).dot(pose.rotation * DVec3::X) / f64::max(ranks.sum(count), 1.0)
    }

    /// The height above which nothing flows in.
    pub(crate) fn level(&self, time: f64) -> f64 {
        if let OpeningCondition::Level(level) = &self.condition { level.at(time) } else { f64::INFINITY }
    }

    /// The speed from `time` on, after a step of `dt`. `pressure` is the mean in the buffer, extrapolated to
    /// the opening's center, or `None` if the buffer is dry.
    pub(crate) fn next_speed(
        &self,
        model: &SphModel,
        constants: &SphConstants,
        emitter: &mut Emitter,
        pressure: Option<f64>,
        time: f64,
        dt: f64,
    ) -> f64 {
        let density = model.fluid.density;
        let gravity = model.hydrostatic_gravity().length();
        let pose = self.inlet.pose;
        let height = |site: DVec3| pose.apply(site).dot(model.up());
        let wanted = match &self.condition {
            // Fluid that is drawn into a buffer packs it loosely, so it must move faster to give the flow
            // rate.
            OpeningCondition::Speed(speed) => match speed.at(time) {
                outward @ ..0.0 => return outward / (1.0 - emitter.unfilled),
                inward => return inward,
            },
            OpeningCondition::Pressure(pressure) => pressure.at(time),
            OpeningCondition::Level(level) => density * gravity * (level.at(time) - height(DVec3::ZERO)),
        };
        // A dry buffer is like one whose surface is at its lowest point.
        let dry = density * gravity * (self.bottom - height(DVec3::ZERO));
        if pressure.is_none() && wanted <= dry {
            return -IDLE_SPEED * constants.reference_speed;
        }
        let depth = buffer_depth(&model.fluid);
        let inertia = density * PISTON_LENGTH * depth;
        let critical = (gravity * (self.level(time) - self.bottom).max(0.0)).sqrt();
        let damper = |mean: &mut f64, wave_speed: f64, length: f64| {
            *mean += (emitter.inlet.speed - *mean) * (wave_speed * dt / length).min(1.0);
            density * wave_speed * (emitter.inlet.speed - *mean)
        };
        let [recent, lasting] = &mut emitter.mean_speeds;
        let mut resistance = SOUND_RESISTANCE * damper(recent, constants.sound_speed, SOUND_MEMORY * depth);
        if critical.is_finite() {
            let box_length = (pose.rotation * DVec3::X).abs().dot(model.domain.cell.diagonal());
            resistance += WAVE_RESISTANCE * damper(lasting, critical, box_length);
        }
        let speed = emitter.inlet.speed + (wanted - pressure.unwrap_or(dry) - resistance) / inertia * dt;
        let fastest = TOOL_MACH * constants.sound_speed;
        // A reservoir's level feeds at most the critical speed.
        speed.clamp(-fastest, fastest.min(critical))
    }
}
