//! The tools: grab, push, stir, pour, and carrying a body.
//!
//! A hand follows its target no faster than a fraction of the speed of sound, and only ever pulls
//! velocities towards bounded ones. That, and a cap on speeds and pressures once a tool has been used,
//! is why no gesture can blow a run up.

use glam::DVec3;
use meniscus_kernels::layout::fluid::Object;
use serde::{Deserialize, Serialize};

use super::constants::{Constants, TOOL_MACH};
use super::inlets::{Spout, facing};
use super::model::{Action, Gesture, Inlet, Model, Mouth, Tool};
use super::objects::distance;
use super::scenery::Scenery;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Hand {
    tool: Tool,
    pub position: DVec3,
    pub velocity: DVec3,
    pub target: DVec3,
    pub spout: Option<Spout>,
    pub is_pouring: bool,
    /// Whether it closes in on its target smoothly.
    glides: bool,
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
        Self {
            tool,
            position: point,
            velocity: DVec3::ZERO,
            target: point,
            spout,
            is_pouring: false,
            glides: false,
        }
    }

    /// For a target that jumps, as a mouse does from frame to frame.
    pub(super) fn gliding(self) -> Self {
        Self { glides: true, ..self }
    }

    pub(super) fn radius(&self) -> f64 {
        self.tool.radius
    }

    /// Sets out towards the target, for a step of `dt`.
    pub(super) fn aim(&mut self, constants: &Constants, dt: f64) {
        // A nozzle is rigid, where a brush gives way.
        let fastest = TOOL_MACH * constants.sound_speed * if self.spout.is_some() { 0.3 } else { 1.0 };
        let time =
            if self.glides { dt.max(self.tool.radius / (TOOL_MACH * constants.sound_speed)) } else { dt };
        self.velocity = ((self.target - self.position) / time).clamp_length_max(fastest);
    }

    /// `origin` is that of the torus.
    pub(super) fn brush(&self, model: &Model, constants: &Constants, origin: DVec3) -> Object {
        let (Tool { action, radius, .. }, speed) = (self.tool, self.tool.speed.unwrap_or(0.0));
        let axis = if model.domain.dimensions == 2 { DVec3::Z } else { model.up() };
        // Firm enough to lift the fluid with little slip, and soft enough to raise a third of ρ c² at most.
        let rate = constants.sound_speed / radius;
        let (inward, spin) = match action {
            // In a full box there is nothing to hold together.
            Action::Grab if !constants.has_surface => (0.0, 0.0),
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

/// A hold on a free body.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Handle {
    part: usize,
    /// From the body's centre of mass to where it was taken hold of.
    arm: DVec3,
    pub target: DVec3,
}

impl Handle {
    /// On the body that is nearest to a point, if there is any.
    pub(super) fn new(model: &Model, scenery: &Scenery, point: DVec3) -> Option<Self> {
        let bodies = scenery.parts.iter().enumerate().filter(|(_, part)| part.body.is_some());
        let gaps = bodies.map(|(index, part)| {
            let arm = model.domain.nearest_image(point - part.pose.position);
            (distance(&part.form, &model.distances, (part.pose.rotation.inverse() * arm).as_vec3a()), index)
        });
        let part = gaps.min_by(|a, b| a.0.total_cmp(&b.0))?.1;
        Some(Self { part, arm: point - scenery.parts[part].pose.position, target: point })
    }

    /// Draws the body's velocity towards the target, and calms its spin. It is as soft as a grab.
    pub(super) fn pull(&self, constants: &Constants, scenery: &mut Scenery, dt: f64) {
        let (fastest, part) = (TOOL_MACH * constants.sound_speed, &mut scenery.parts[self.part]);
        let (rate, Some(body)) = (fastest / part.reach, &mut part.body) else { return };
        let wanted = ((self.target - self.arm - body.pose.position) * rate).clamp_length_max(fastest);
        let grip = 1.0 - 1.0 / (1.0 + 4.0 * rate * dt);
        body.velocity = body.velocity.lerp(wanted, grip);
        body.angular_momentum *= 1.0 - grip / 4.0;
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
