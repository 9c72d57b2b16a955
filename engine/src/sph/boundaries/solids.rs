//! The poses and velocities of the box's sides, the solids and the outlets, and their update in each step.

use glam::{DMat3, DVec3, Vec3};
use meniscus_kernels::layout::fluid::{SIDES, SdfShape, SphObject};
use serde::{Deserialize, Serialize};

use super::particles::solid_cut_cells;
use crate::base::diagnostic::Diagnostic;
use crate::bodies::contact;
use crate::bodies::motion::{Pose, rotation_vector};
use crate::bodies::rigid_body::RigidBody;
use crate::space::BoundaryKind;
use crate::sph::model::{Gauge, Geometry, Mobility, SphModel};

/// The fraction by which a body's contact pressure moves towards the pressure at the contact's rim per step.
const CONTACT_PRESSURE_RELAXATION: f64 = 0.05;

/// A force, and a torque about the solid's position.
pub(crate) type SolidLoad = [DVec3; 2];

/// A side of the box, a solid, an outlet or an inlet buffer, as it is now.
#[derive(Clone)]
pub(crate) struct SolidState {
    pub shape: SdfShape,
    pub role: u32,
    flags: u32,
    /// About the position of `pose`.
    pub bounding_radius: f64,
    /// The pose in the box's frame, before any motion.
    rest_pose: Pose,
    pub pose: Pose,
    /// Linear and angular, over the last step.
    velocities: [DVec3; 2],
    accelerations: [DVec3; 2],
    pub body: Option<RigidBody>,
}

impl SolidState {
    pub(crate) fn fixed(geometry: &Geometry, role: u32) -> Self {
        let (Geometry { shape: form, pose, .. }, still) = (*geometry, [DVec3::ZERO; 2]);
        Self {
            shape: form,
            role,
            flags: 0,
            bounding_radius: geometry.bounding_radius(),
            rest_pose: pose,
            pose,
            velocities: still,
            accelerations: still,
            body: None,
        }
    }

    pub(crate) fn velocity_at(&self, arm: DVec3) -> DVec3 {
        let [velocity, angular_velocity] =
            self.body.as_ref().map_or(self.velocities, |body| [body.velocity, body.angular_velocity()]);
        velocity + angular_velocity.cross(arm)
    }

    /// Sets the velocities that reach the pose `there` in `dt`, without moving. The accelerations are taken
    /// over the interval `kick`, or are zero without it.
    fn set_velocity_towards(&mut self, there: Pose, dt: f64, kick: Option<f64>) {
        let rates = [
            (there.position - self.pose.position) / dt,
            rotation_vector(there.rotation * self.pose.rotation.inverse()) / dt,
        ];
        self.accelerations =
            kick.map_or([DVec3::ZERO; 2], |kick| [0, 1].map(|k| (rates[k] - self.velocities[k]) / kick));
        self.velocities = rates;
    }

    pub(crate) fn moving(self, pose: Pose, rates: [DVec3; 2]) -> Self {
        Self { pose, velocities: rates, ..self }
    }

    /// The pressure in a free body's contacts. A new contact starts dry, with no positive pressure anywhere.
    fn contact_pressure(&self, model: &SphModel) -> f64 {
        let dry = -model.fluid.density * model.hydrostatic_gravity().length() * self.bounding_radius;
        self.body.as_ref().map_or(0.0, |body| body.contact_pressure.unwrap_or(dry))
    }

    /// `excess` is the pressure at the rim of the body's contacts minus that in them; `None` without contacts.
    pub(crate) fn relax_contact_pressure(&mut self, model: &SphModel, excess: Option<f64>) {
        let contact_pressure =
            excess.map(|excess| self.contact_pressure(model) + CONTACT_PRESSURE_RELAXATION * excess);
        self.body.iter_mut().for_each(|body| body.contact_pressure = contact_pressure);
    }

    /// The form in which the back ends take it. `origin` is that of the cell grid.
    pub(crate) fn object(&self, model: &SphModel, origin: DVec3) -> SphObject {
        let (array, middle) = (|vector: DVec3| vector.as_vec3().to_array(), model.domain.center());
        SphObject {
            shape: self.shape,
            role: self.role,
            flags: self.flags,
            center: array(middle + model.domain.minimum_image(self.pose.position - middle) - origin),
            axes: DMat3::from_quat(self.pose.rotation).as_mat3().to_cols_array_2d(),
            velocity: array(self.velocities[0]),
            angular_velocity: array(self.velocities[1]),
            acceleration: array(self.accelerations[0]),
            angular_acceleration: array(self.accelerations[1]),
            range2: if self.shape.kind == SdfShape::NOTHING {
                0.0
            } else {
                (self.bounding_radius + model.fluid.spacing).powi(2) as f32
            },
            contact_pressure: self.contact_pressure(model) as f32,
            ..SphObject::default()
        }
    }
}

/// The six sides of the box, then the scene's solids, then the outlets.
#[derive(Clone)]
pub(crate) struct Solids {
    pub states: Vec<SolidState>,
    /// For each of the scene's solids, points just under its surface in its own frame, for output.
    pub outlines: Vec<Vec<DVec3>>,
    tank: Pose,
    has_moved: bool,
}

/// What changes of the scenery.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedSolids {
    #[serde(rename = "parts")]
    states: Vec<SavedSolid>,
    tank: Pose,
    has_moved: bool,
}

#[derive(Serialize, Deserialize)]
struct SavedSolid {
    pose: Pose,
    rates: [DVec3; 2],
    changes: [DVec3; 2],
    /// Of a body: its velocity, its angular momentum and its seepage.
    body: Option<(DVec3, DVec3, Option<f64>)>,
}

impl SavedSolid {
    fn restore_into(&self, state: &mut SolidState) {
        (state.pose, state.velocities, state.accelerations) = (self.pose, self.rates, self.changes);
        if let Some((body, own)) = state.body.as_mut().zip(self.body) {
            (body.pose, (body.velocity, body.angular_momentum, body.contact_pressure)) = (self.pose, own);
        }
    }
}

impl SavedSolids {
    pub(crate) fn states(&self) -> usize {
        self.states.len()
    }

    /// Puts the free bodies of another scene where these are, in order, as far as there are any.
    pub(crate) fn place_bodies(&self, scenery: &mut Solids) {
        let bodies = scenery.states.iter_mut().filter(|state| state.body.is_some());
        self.states
            .iter()
            .filter(|state| state.body.is_some())
            .zip(bodies)
            .for_each(|(own, state)| own.restore_into(state));
    }
}

fn side(model: &SphModel, side: usize) -> SolidState {
    let (axis, kind) = (side / 2, model.domain.sides[side / 2][side % 2]);
    let normal = Vec3::AXES[axis] * if side.is_multiple_of(2) { 1.0 } else { -1.0 };
    let form = SdfShape {
        kind: if kind == BoundaryKind::Periodic || axis >= model.domain.dimensions {
            SdfShape::NOTHING
        } else {
            SdfShape::HALF_SPACE
        },
        center: (normal * (-model.domain.width(axis) / 2.0) as f32).into(),
        size: normal.into(),
        ..SdfShape::default()
    };
    let geometry = Geometry {
        shape: form,
        pose: Pose::at(model.domain.center()),
        half_extents: DVec3::INFINITY,
        volume: 0.0,
    };
    SolidState::fixed(
        &geometry,
        if kind == BoundaryKind::Open { SphObject::OUTLET } else { SphObject::SOLID },
    )
}

impl Solids {
    pub(crate) fn new(model: &SphModel) -> Result<Self, Diagnostic> {
        let mut states: Vec<_> = (0..SIDES).map(|index| side(model, index)).collect();
        for (index, solid) in model.solids.iter().enumerate() {
            let mut state = SolidState::fixed(&solid.geometry, SphObject::SOLID);
            if let Mobility::Free { density, velocity, angular_velocity } = solid.mobility {
                let cut_cells = solid_cut_cells(model, index, true);
                if cut_cells.is_empty() {
                    return Err(solid.key.diagnostic(
                        "this body is too small for the spacing",
                        "enlarge it, or lower `fluid.spacing`",
                    ));
                }
                let body =
                    RigidBody::new(model, &solid.geometry, &cut_cells, density, [velocity, angular_velocity]);
                state.shape.center = (Vec3::from(state.shape.center) - body.center_of_mass.as_vec3()).into();
                (state.bounding_radius, state.pose, state.velocities) = (
                    state.bounding_radius + body.center_of_mass.length(),
                    body.pose,
                    [velocity, angular_velocity],
                );
                (state.flags, state.body) = (SphObject::WANTS_LOAD | SphObject::FREE_BODY, Some(body));
            }
            state.flags |= if matches!(solid.mobility, Mobility::Fixed) { 0 } else { SphObject::MOVES };
            states.push(state);
        }
        states
            .iter_mut()
            .for_each(|state| state.flags |= if model.motion.is_some() { SphObject::MOVES } else { 0 });
        for (_, gauge) in &model.gauges {
            if let Gauge::Force(objects) = gauge {
                states[objects.clone()].iter_mut().for_each(|state| state.flags |= SphObject::WANTS_LOAD);
            }
        }
        states.extend(model.outlets.iter().map(|outlet| SolidState::fixed(outlet, SphObject::OUTLET)));
        Ok(Self { states, outlines: Vec::new(), tank: Pose::IDENTITY, has_moved: false })
    }

    pub(crate) fn save(&self) -> SavedSolids {
        let save = |state: &SolidState| SavedSolid {
            pose: state.pose,
            rates: state.velocities,
            changes: state.accelerations,
            body: state
                .body
                .as_ref()
                .map(|body| (body.velocity, body.angular_momentum, body.contact_pressure)),
        };
        SavedSolids {
            states: self.states.iter().map(save).collect(),
            tank: self.tank,
            has_moved: self.has_moved,
        }
    }

    pub(crate) fn restore(&mut self, saved: &SavedSolids) {
        saved.states.iter().zip(&mut self.states).for_each(|(own, state)| own.restore_into(state));
        (self.tank, self.has_moved) = (saved.tank, saved.has_moved);
    }

    /// The transform from the box's frame to the world.
    pub(crate) fn tank(&self) -> Pose {
        self.tank
    }

    /// The velocity and the acceleration of the box's frame at a point.
    pub(crate) fn tank_motion(&self, point: DVec3) -> [DVec3; 2] {
        let (side, arm) = (&self.states[0], point - self.states[0].pose.position);
        [side.velocity_at(arm), side.accelerations[0] + side.accelerations[1].cross(arm)]
    }

    /// A solid's pose, and the point of its shape that the pose refers to: a free body's center of mass, or 0.
    pub(crate) fn pose_and_offset(&self, state: usize) -> (Pose, DVec3) {
        (
            self.states[state].pose,
            self.states[state].body.as_ref().map_or(DVec3::ZERO, |body| body.center_of_mass),
        )
    }

    pub(crate) fn bodies(&self) -> impl Iterator<Item = &RigidBody> {
        self.states.iter().filter_map(|state| state.body.as_ref())
    }

    /// The least mass per surface area of any free body, over the fluid's density. It limits the time step.
    pub(crate) fn min_body_thickness(&self, model: &SphModel) -> f64 {
        self.bodies().map(|body| body.mass / body.area / model.fluid.density).fold(f64::INFINITY, f64::min)
    }

    /// An upper bound on the speed of any solid surface that the fluid could touch.
    pub(crate) fn max_surface_speed(&self, model: &SphModel) -> f64 {
        let diagonal = model.domain.flatten(model.domain.cell.diagonal()).length();
        let near = self.states.iter().filter(|state| {
            state.body.is_none()
                || state.pose.position.distance(self.states[0].pose.position)
                    < diagonal + state.bounding_radius
                || model.domain.narrowest_periodic().is_some()
        });
        near.map(|state| {
            state.velocities[0].length()
                + state.velocities[1].length() * state.bounding_radius.min(diagonal / 2.0)
        })
        .fold(0.0, f64::max)
    }

    /// Kicks the free bodies with their `loads`, resolves contacts, and moves all solids from `time` on by `dt`.
    pub(crate) fn advance(
        &mut self,
        model: &SphModel,
        loads: impl Fn(usize) -> SolidLoad,
        time: f64,
        kick: f64,
        dt: f64,
    ) {
        if self.states.iter().all(|state| state.flags & SphObject::MOVES == 0) {
            return;
        }
        self.tank = model.motion.as_ref().map_or(Pose::IDENTITY, |motion| motion.at(time + dt));
        let (tank, known_kick) = (self.tank, std::mem::replace(&mut self.has_moved, true).then_some(kick));
        let target = |index: usize, state: &SolidState| match index
            .checked_sub(SIDES)
            .and_then(|solid| model.solids.get(solid))
            .map(|solid| &solid.mobility)
        {
            Some(Mobility::Driven(motion)) => tank * motion.at(time + dt) * state.rest_pose,
            _ => tank * state.rest_pose,
        };
        for (index, state) in self.states.iter_mut().enumerate() {
            if let Some(body) = &mut state.body {
                let [force, torque] = loads(index);
                body.velocity += (force / body.mass + model.gravity) * kick;
                body.angular_momentum += torque * kick;
            } else {
                state.set_velocity_towards(target(index, state), dt, known_kick);
            }
        }
        contact::resolve(model, &mut self.states, dt);
        for (index, state) in self.states.iter_mut().enumerate() {
            state.body.iter_mut().for_each(|body| body.drift(dt));
            let there = state.body.as_ref().map_or_else(|| target(index, state), |body| body.pose);
            // A free body's acceleration is left out of the pressure of its boundary particles. It would be fed
            // back one step late, which makes a light body unstable.
            if state.body.is_some() {
                state.set_velocity_towards(there, dt, None);
            }
            state.pose = there;
        }
    }

    pub(crate) fn objects<'a>(
        &'a self,
        model: &'a SphModel,
        origin: DVec3,
    ) -> impl Iterator<Item = SphObject> + 'a {
        self.states.iter().enumerate().map(move |(index, state)| {
            let (mut object, slide) =
                (state.object(model, origin), model.wall_velocities.get(index).copied().unwrap_or_default());
            object.velocity = (Vec3::from(object.velocity) + (self.tank.rotation * slide).as_vec3()).into();
            object
        })
    }

    pub(crate) fn surfaces(&self) -> Vec<Vec<[f64; 3]>> {
        let placed = |(outline, state): (&Vec<DVec3>, &SolidState)| {
            outline.iter().map(|&point| state.pose.apply(point).into()).collect()
        };
        self.outlines.iter().zip(&self.states[SIDES..]).map(placed).collect()
    }

    /// Whether a point is outside all walls, solids and outlets.
    pub(crate) fn is_clear(&self, model: &SphModel, point: DVec3) -> bool {
        self.states.iter().all(|state| {
            let local =
                state.pose.rotation.inverse() * model.domain.minimum_image(point - state.pose.position);
            super::objects::signed_distance(&state.shape, &model.distances, local.as_vec3a()) > 0.0
        })
    }
}
