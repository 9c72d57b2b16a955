//! Where the box's sides, the solids and the outlets are, and how they move from step to step.

use glam::{DMat3, DVec3, Vec3};
use meniscus_kernels::layout::fluid::{Form, Object, SIDES};
use serde::{Deserialize, Serialize};

use super::bodies::Body;
use super::contact;
use super::model::{Gauge, Geometry, Model, Nature};
use super::motion::{Pose, rotation_vector};
use super::walls::solid_bricks;
use crate::problem::Problem;
use crate::space::Side;

/// The share of the way that the pressure in a contact goes towards its rim's in a step.
const SEEPING: f64 = 0.05;

/// A force, and a torque about the part's position.
pub(super) type Load = [DVec3; 2];

#[derive(Clone)]
pub(super) struct Part {
    pub form: Form,
    pub role: u32,
    flags: u32,
    /// Nothing of it is farther from its position.
    pub reach: f64,
    /// In the box's frame, before any motion.
    rest: Pose,
    pub pose: Pose,
    /// Velocity and spin over the last step, and their rates of change.
    rates: [DVec3; 2],
    changes: [DVec3; 2],
    pub body: Option<Body>,
}

impl Part {
    pub(super) fn fixed(geometry: &Geometry, role: u32) -> Self {
        let (Geometry { form, pose, .. }, still) = (*geometry, [DVec3::ZERO; 2]);
        Self {
            form,
            role,
            flags: 0,
            reach: geometry.reach(),
            rest: pose,
            pose,
            rates: still,
            changes: still,
            body: None,
        }
    }

    pub(super) fn velocity_at(&self, arm: DVec3) -> DVec3 {
        let [velocity, spin] = self.body.as_ref().map_or(self.rates, |body| [body.velocity, body.spin()]);
        velocity + spin.cross(arm)
    }

    /// Takes the rates of going from here to there in `dt`, but does not go yet.
    fn aim(&mut self, there: Pose, dt: f64, kick: Option<f64>) {
        let rates = [
            (there.position - self.pose.position) / dt,
            rotation_vector(there.rotation * self.pose.rotation.inverse()) / dt,
        ];
        self.changes =
            kick.map_or([DVec3::ZERO; 2], |kick| [0, 1].map(|k| (rates[k] - self.rates[k]) / kick));
        self.rates = rates;
    }

    pub(super) fn moving(self, pose: Pose, rates: [DVec3; 2]) -> Self {
        Self { pose, rates, ..self }
    }

    /// A new contact starts dry.
    fn seepage(&self, model: &Model) -> f64 {
        let dry = -model.fluid.density * model.borne_gravity().length() * self.reach;
        self.body.as_ref().map_or(0.0, |body| body.seepage.unwrap_or(dry))
    }

    /// `excess` is by how much the pressure at the rim of its contacts is above that in them.
    pub(super) fn seep(&mut self, model: &Model, excess: Option<f64>) {
        let seepage = excess.map(|excess| self.seepage(model) + SEEPING * excess);
        self.body.iter_mut().for_each(|body| body.seepage = seepage);
    }

    /// `origin` is that of the torus.
    pub(super) fn object(&self, model: &Model, origin: DVec3) -> Object {
        let (array, middle) = (|vector: DVec3| vector.as_vec3().to_array(), model.domain.middle());
        Object {
            form: self.form,
            role: self.role,
            flags: self.flags,
            center: array(middle + model.domain.nearest_image(self.pose.position - middle) - origin),
            axes: DMat3::from_quat(self.pose.rotation).as_mat3().to_cols_array_2d(),
            velocity: array(self.rates[0]),
            spin: array(self.rates[1]),
            acceleration: array(self.changes[0]),
            spin_rate: array(self.changes[1]),
            reach2: if self.form.kind == Form::NOTHING {
                0.0
            } else {
                (self.reach + model.fluid.spacing).powi(2) as f32
            },
            seepage: self.seepage(model) as f32,
            ..Object::default()
        }
    }
}

/// The six sides, the solids, and the outlets.
#[derive(Clone)]
pub(super) struct Scenery {
    pub parts: Vec<Part>,
    /// By solid: points just under its surface, in its part's frame.
    pub outlines: Vec<Vec<DVec3>>,
    tank: Pose,
    has_moved: bool,
}

/// What changes of the scenery.
#[derive(Serialize, Deserialize)]
pub(super) struct Arrangement {
    parts: Vec<Whereabouts>,
    tank: Pose,
    has_moved: bool,
}

#[derive(Serialize, Deserialize)]
struct Whereabouts {
    pose: Pose,
    rates: [DVec3; 2],
    changes: [DVec3; 2],
    /// Of a body: its velocity, its angular momentum and its seepage.
    body: Option<(DVec3, DVec3, Option<f64>)>,
}

impl Whereabouts {
    fn give_to(&self, part: &mut Part) {
        (part.pose, part.rates, part.changes) = (self.pose, self.rates, self.changes);
        if let Some((body, own)) = part.body.as_mut().zip(self.body) {
            (body.pose, (body.velocity, body.angular_momentum, body.seepage)) = (self.pose, own);
        }
    }
}

impl Arrangement {
    pub(super) fn parts(&self) -> usize {
        self.parts.len()
    }

    /// Puts the free bodies of another scene where these are, in order, as far as there are any.
    pub(super) fn place_bodies(&self, scenery: &mut Scenery) {
        let bodies = scenery.parts.iter_mut().filter(|part| part.body.is_some());
        self.parts
            .iter()
            .filter(|part| part.body.is_some())
            .zip(bodies)
            .for_each(|(own, part)| own.give_to(part));
    }
}

fn side(model: &Model, side: usize) -> Part {
    let (axis, kind) = (side / 2, model.domain.sides[side / 2][side % 2]);
    let normal = Vec3::AXES[axis] * if side.is_multiple_of(2) { 1.0 } else { -1.0 };
    let form = Form {
        kind: if kind == Side::Periodic || axis >= model.domain.dimensions {
            Form::NOTHING
        } else {
            Form::HALF_SPACE
        },
        center: (normal * (-model.domain.width(axis) / 2.0) as f32).into(),
        size: normal.into(),
        ..Form::default()
    };
    let geometry =
        Geometry { form, pose: Pose::at(model.domain.middle()), half: DVec3::INFINITY, volume: 0.0 };
    Part::fixed(&geometry, if kind == Side::Open { Object::DRAIN } else { Object::SOLID })
}

impl Scenery {
    pub(super) fn new(model: &Model) -> Result<Self, Problem> {
        let mut parts: Vec<_> = (0..SIDES).map(|index| side(model, index)).collect();
        for (index, solid) in model.solids.iter().enumerate() {
            let mut part = Part::fixed(&solid.geometry, Object::SOLID);
            if let Nature::Free { density, velocity, spin } = solid.nature {
                let bricks = solid_bricks(model, index, true);
                if bricks.is_empty() {
                    return Err(solid.key.problem(
                        "this body is too small for the spacing",
                        "enlarge it, or lower `fluid.spacing`",
                    ));
                }
                let body = Body::new(model, &solid.geometry, &bricks, density, [velocity, spin]);
                part.form.center = (Vec3::from(part.form.center) - body.offset.as_vec3()).into();
                (part.reach, part.pose, part.rates) =
                    (part.reach + body.offset.length(), body.pose, [velocity, spin]);
                (part.flags, part.body) = (Object::LOADED | Object::FREE, Some(body));
            }
            part.flags |= if matches!(solid.nature, Nature::Fixed) { 0 } else { Object::MOVES };
            parts.push(part);
        }
        parts
            .iter_mut()
            .for_each(|part| part.flags |= if model.motion.is_some() { Object::MOVES } else { 0 });
        for (_, gauge) in &model.gauges {
            if let Gauge::Force(objects) = gauge {
                parts[objects.clone()].iter_mut().for_each(|part| part.flags |= Object::LOADED);
            }
        }
        parts.extend(model.outlets.iter().map(|outlet| Part::fixed(outlet, Object::DRAIN)));
        Ok(Self { parts, outlines: Vec::new(), tank: Pose::IDENTITY, has_moved: false })
    }

    pub(super) fn arrangement(&self) -> Arrangement {
        let whereabouts = |part: &Part| Whereabouts {
            pose: part.pose,
            rates: part.rates,
            changes: part.changes,
            body: part.body.as_ref().map(|body| (body.velocity, body.angular_momentum, body.seepage)),
        };
        Arrangement {
            parts: self.parts.iter().map(whereabouts).collect(),
            tank: self.tank,
            has_moved: self.has_moved,
        }
    }

    pub(super) fn arrange(&mut self, arrangement: &Arrangement) {
        arrangement.parts.iter().zip(&mut self.parts).for_each(|(own, part)| own.give_to(part));
        (self.tank, self.has_moved) = (arrangement.tank, arrangement.has_moved);
    }

    /// What takes a point from the box's frame to where it is now.
    pub(super) fn tank(&self) -> Pose {
        self.tank
    }

    /// The velocity and the acceleration of the box at a point.
    pub(super) fn tank_motion(&self, point: DVec3) -> [DVec3; 2] {
        let (side, arm) = (&self.parts[0], point - self.parts[0].pose.position);
        [side.velocity_at(arm), side.changes[0] + side.changes[1].cross(arm)]
    }

    /// A part's pose, and where in its geometry's frame that pose is taken.
    pub(super) fn mounting(&self, part: usize) -> (Pose, DVec3) {
        (self.parts[part].pose, self.parts[part].body.as_ref().map_or(DVec3::ZERO, |body| body.offset))
    }

    pub(super) fn bodies(&self) -> impl Iterator<Item = &Body> {
        self.parts.iter().filter_map(|part| part.body.as_ref())
    }

    /// The least mass that a body has for a unit of its surface, over the fluid's density.
    pub(super) fn lightest(&self, model: &Model) -> f64 {
        self.bodies().map(|body| body.mass / body.area / model.fluid.density).fold(f64::INFINITY, f64::min)
    }

    /// Of any solid surface that fluid could meet.
    pub(super) fn top_speed(&self, model: &Model) -> f64 {
        let diagonal = model.domain.flatten(model.domain.cell.diagonal()).length();
        let near = self.parts.iter().filter(|part| {
            part.body.is_none()
                || part.pose.position.distance(self.parts[0].pose.position) < diagonal + part.reach
                || model.domain.narrowest().is_some()
        });
        near.map(|part| part.rates[0].length() + part.rates[1].length() * part.reach.min(diagonal / 2.0))
            .fold(0.0, f64::max)
    }

    /// Kicks the bodies with their `loads`, and moves everything from `time` on by `dt`.
    pub(super) fn advance(
        &mut self,
        model: &Model,
        loads: impl Fn(usize) -> Load,
        time: f64,
        kick: f64,
        dt: f64,
    ) {
        if self.parts.iter().all(|part| part.flags & Object::MOVES == 0) {
            return;
        }
        self.tank = model.motion.as_ref().map_or(Pose::IDENTITY, |motion| motion.at(time + dt));
        let (tank, known_kick) = (self.tank, std::mem::replace(&mut self.has_moved, true).then_some(kick));
        let target = |index: usize, part: &Part| match index
            .checked_sub(SIDES)
            .and_then(|solid| model.solids.get(solid))
            .map(|solid| &solid.nature)
        {
            Some(Nature::Driven(motion)) => tank * motion.at(time + dt) * part.rest,
            _ => tank * part.rest,
        };
        for (index, part) in self.parts.iter_mut().enumerate() {
            if let Some(body) = &mut part.body {
                let [force, torque] = loads(index);
                body.velocity += (force / body.mass + model.gravity) * kick;
                body.angular_momentum += torque * kick;
            } else {
                part.aim(target(index, part), dt, known_kick);
            }
        }
        contact::resolve(model, &mut self.parts, dt);
        for (index, part) in self.parts.iter_mut().enumerate() {
            part.body.iter_mut().for_each(|body| body.drift(dt));
            let there = part.body.as_ref().map_or_else(|| target(index, part), |body| body.pose);
            // A body's acceleration is left out of its walls' pressure: fed back a step late, it would shake a light one apart.
            if part.body.is_some() {
                part.aim(there, dt, None);
            }
            part.pose = there;
        }
    }

    pub(super) fn objects<'a>(
        &'a self,
        model: &'a Model,
        origin: DVec3,
    ) -> impl Iterator<Item = Object> + 'a {
        self.parts.iter().enumerate().map(move |(index, part)| {
            let (mut object, slide) =
                (part.object(model, origin), model.wall_velocities.get(index).copied().unwrap_or_default());
            object.velocity = (Vec3::from(object.velocity) + (self.tank.rotation * slide).as_vec3()).into();
            object
        })
    }

    pub(super) fn surfaces(&self) -> Vec<Vec<[f64; 3]>> {
        let placed = |(outline, part): (&Vec<DVec3>, &Part)| {
            outline.iter().map(|&point| part.pose.apply(point).into()).collect()
        };
        self.outlines.iter().zip(&self.parts[SIDES..]).map(placed).collect()
    }

    /// Whether fluid may be put at a point.
    pub(super) fn is_clear(&self, model: &Model, point: DVec3) -> bool {
        self.parts.iter().all(|part| {
            let local = part.pose.rotation.inverse() * model.domain.nearest_image(point - part.pose.position);
            super::objects::distance(&part.form, &model.distances, local.as_vec3a()) > 0.0
        })
    }
}
