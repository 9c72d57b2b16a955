//! The tools: grab, push, stir and pour.
//!
//! A hand follows its target no faster than a fraction of the speed of sound, and only ever pulls
//! velocities towards bounded ones. That, and a cap on speeds and pressures once a tool has been used,
//! is why no gesture can blow a run up.

use glam::DVec3;
use meniscus_kernels::layout::fluid::Object;

use super::constants::{Constants, TOOL_MACH};
use super::inlets::{Spout, facing};
use super::model::{Action, Gesture, Inlet, Model, Mouth, Tool};

pub(super) struct Hand {
    tool: Tool,
    pub position: DVec3,
    pub velocity: DVec3,
    pub target: DVec3,
    pub spout: Option<Spout>,
    pub is_pouring: bool,
}

impl Hand {
    pub(super) fn new(model: &Model, constants: &Constants, mut tool: Tool, point: DVec3) -> Self {
        tool.speed = Some(
            tool.speed
                .unwrap_or(constants.speed / 3.0)
                .clamp(-TOOL_MACH * constants.sound_speed, TOOL_MACH * constants.sound_speed),
        );
        let mouth = if model.domain.dimensions == 3 {
            Mouth::Round { radius: tool.radius }
        } else {
            Mouth::Slot { size: [2.0 * tool.radius, 1.0] }
        };
        let inlet = Inlet {
            pose: facing(DVec3::ZERO, -model.up()),
            mouth,
            speed: tool.speed.unwrap_or(0.0),
            dye: tool.dye,
            during: [0.0, f64::INFINITY],
        };
        let spout = (tool.action == Action::Pour).then(|| Spout::new(model, inlet, false));
        Self { tool, position: point, velocity: DVec3::ZERO, target: point, spout, is_pouring: false }
    }

    /// Sets out towards the target, for a step of `dt`.
    pub(super) fn aim(&mut self, constants: &Constants, dt: f64) {
        // A nozzle is rigid, where a brush gives way.
        let fastest = TOOL_MACH * constants.sound_speed * if self.spout.is_some() { 0.3 } else { 1.0 };
        self.velocity = ((self.target - self.position) / dt).clamp_length_max(fastest);
    }

    /// `origin` is that of the torus.
    pub(super) fn brush(&self, model: &Model, constants: &Constants, origin: DVec3) -> Object {
        let (Tool { action, radius, .. }, speed) = (self.tool, self.tool.speed.unwrap_or(0.0));
        let axis = if model.domain.dimensions == 2 { DVec3::Z } else { model.up() };
        // Firm enough to lift the fluid with little slip, and soft enough to raise a third of ρ c² at most.
        let rate = constants.sound_speed / radius;
        let (inward, spin) = match action {
            Action::Grab => (4.0 * model.gravity.length() / (rate * radius) + 0.02 * rate, 0.0),
            Action::Push => (-speed / radius, 0.0),
            _ => (0.0, speed / radius),
        };
        Object {
            role: Object::BRUSH,
            center: (self.position - origin).as_vec3().into(),
            velocity: self.velocity.as_vec3().into(),
            spin: (axis * spin).as_vec3().into(),
            reach2: (radius * radius) as f32,
            rate: rate as f32,
            inward: inward.min(0.2 * rate) as f32,
            ..Object::default()
        }
    }
}

impl Gesture {
    /// Where its path is at a time.
    pub(super) fn point(&self, time: f64) -> DVec3 {
        let along = ((time - self.during[0]) / (self.during[1] - self.during[0])).clamp(0.0, 1.0)
            * (self.path.len() - 1) as f64;
        self.path[along as usize].lerp(self.path[along.ceil() as usize], along.fract())
    }
}
