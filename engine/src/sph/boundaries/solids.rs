//! The poses and velocities of the box's sides, the solids and the outlets, and their update in each step.

use glam::{DMat3, DVec3, Vec3};
use meniscus_kernels::layout::fluid::{SIDES, SdfShape, SphObject};

use super::immersion::Immersion;
use super::particles::solid_cut_cells;
use crate::base::diagnostic::Diagnostic;
use crate::bodies::contact;
use crate::bodies::motion::{Pose, SpatialVector};
use crate::bodies::rigid_body::RigidBody;
use crate::bodies::solid::SolidState;
use crate::space::BoundaryKind;
use crate::sph::model::{Geometry, Mobility, SphModel};

/// The fraction by which a body's contact pressure moves towards the pressure at the contact's rim per step.
const CONTACT_PRESSURE_RELAXATION: f64 = 0.05;

/// The pressure in a free body's contacts. A new contact starts dry, with no positive pressure anywhere.
fn contact_pressure(model: &SphModel, solid: &SolidState) -> f64 {
    let dry = -model.fluid.density * model.hydrostatic_gravity().length() * solid.bounding_radius;
    solid.body.as_ref().map_or(0.0, |body| body.contact_pressure.unwrap_or(dry))
}

/// `excess` is the pressure at the rim of the body's contacts minus that in them; `None` without contacts.
pub(crate) fn relax_contact_pressure(model: &SphModel, solid: &mut SolidState, excess: Option<f64>) {
    let relaxed = excess.map(|excess| contact_pressure(model, solid) + CONTACT_PRESSURE_RELAXATION * excess);
    solid.body.iter_mut().for_each(|body| body.contact_pressure = relaxed);
}

/// The angle to give the back ends, so that drops and menisci come out at `angle`. They would fall short of
/// it by 2°, and by more where it is obtuse in 2D, or acute in 3D.
fn calibrated_angle(model: &SphModel, angle: f64) -> f64 {
    let more = match model.domain.dimensions {
        2 => 0.12 * angle.cos().min(0.0).powi(2),
        _ => 0.16 * angle.cos().max(0.0),
    };
    (angle + 0.035 + more).min(std::f64::consts::PI)
}

/// A solid as the back ends take it. `origin` is that of the cell grid.
pub(crate) fn to_object(model: &SphModel, solid: &SolidState, origin: DVec3) -> SphObject {
    let array = |vector: DVec3| vector.as_vec3().to_array();
    let box_center = model.domain.center();
    SphObject {
        shape: solid.shape,
        role: solid.role,
        flags: solid.flags,
        center: array(box_center + model.domain.minimum_image(solid.pose.position - box_center) - origin),
        axes: DMat3::from_quat(solid.pose.rotation).as_mat3().to_cols_array_2d(),
        velocity: array(solid.velocity.linear),
        angular_velocity: array(solid.velocity.angular),
        acceleration: array(solid.acceleration.linear),
        angular_acceleration: array(solid.acceleration.angular),
        range2: if solid.shape.kind == SdfShape::NOTHING {
            0.0
        } else {
            (solid.bounding_radius + model.fluid.spacing).powi(2) as f32
        },
        contact_pressure: contact_pressure(model, solid) as f32,
        ..SphObject::default()
    }
}

/// The six sides of the box, then the scene's solids, then the outlets.
#[derive(Clone)]
pub(crate) struct Solids {
    pub states: Vec<SolidState>,
    /// One for each of the `states`. It means nothing unless that is a free body or a thickened plate.
    pub immersions: Vec<Immersion>,
    /// One for each of the `states`: the pressure on its wetted surface, averaged over that and over time.
    pub mean_pressures: Vec<f64>,
    /// For each of the scene's solids, points just under its surface in its own frame, for output.
    pub outlines: Vec<Vec<DVec3>>,
    /// The transform from the box's frame to the world.
    pub box_pose: Pose,
    /// False until the first step, before which there is no earlier velocity to take an acceleration from.
    pub has_moved: bool,
}

fn side(model: &SphModel, side: usize) -> SolidState {
    let axis = side / 2;
    let kind = model.domain.sides[side / 2][side % 2];
    let normal = Vec3::AXES[axis] * if side.is_multiple_of(2) { 1.0 } else { -1.0 };
    let shape = SdfShape {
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
        shape,
        pose: Pose::at(model.domain.center()),
        half_extents: DVec3::INFINITY,
        volume: 0.0,
        thickening: None,
    };
    SolidState::at_rest(
        &geometry,
        if kind == BoundaryKind::Open { SphObject::OUTLET } else { SphObject::SOLID },
    )
}

impl Solids {
    pub(crate) fn new(model: &SphModel) -> Result<Self, Diagnostic> {
        let mut states: Vec<_> = (0..SIDES).map(|index| side(model, index)).collect();
        for (index, solid) in model.solids.iter().enumerate() {
            let mut state = SolidState::at_rest(&solid.geometry, SphObject::SOLID);
            if let Mobility::Free { density, velocity, angular_velocity } = solid.mobility {
                let cut_cells = solid_cut_cells(model, index, true);
                if cut_cells.is_empty() {
                    return Err(solid.key.diagnostic(
                        "this body is too small for the spacing",
                        "enlarge it, or lower `fluid.spacing`",
                    ));
                }
                state.velocity = SpatialVector { linear: velocity, angular: angular_velocity };
                let body = RigidBody::new(
                    model.shape_context(),
                    &solid.geometry,
                    &cut_cells,
                    density,
                    state.velocity,
                );
                state.shape.center = (Vec3::from(state.shape.center) - body.center_of_mass.as_vec3()).into();
                state.bounding_radius += body.center_of_mass.length();
                state.pose = body.pose;
                state.flags = SphObject::FREE_BODY;
                state.body = Some(body);
            }
            state.flags |= if matches!(solid.mobility, Mobility::Fixed) { 0 } else { SphObject::MOVES };
            states.push(state);
        }
        states
            .iter_mut()
            .for_each(|state| state.flags |= if model.motion.is_some() { SphObject::MOVES } else { 0 });
        for (index, state) in states.iter_mut().enumerate() {
            if state.body.is_none() && model.has_force_gauge(index) {
                state.flags |= SphObject::GAUGED;
            }
        }
        states.extend(model.outlets.iter().map(|outlet| SolidState::at_rest(outlet, SphObject::OUTLET)));
        Ok(Self {
            immersions: vec![Immersion::default(); states.len()],
            mean_pressures: vec![0.0; states.len()],
            states,
            outlines: Vec::new(),
            box_pose: Pose::IDENTITY,
            has_moved: false,
        })
    }

    /// The velocity of the box's frame at a point in the world.
    pub(crate) fn box_velocity(&self, point: DVec3) -> DVec3 {
        let side = &self.states[0];
        side.velocity_at(point - side.pose.position)
    }

    /// The acceleration of the box's frame at a point in the world, without the centripetal part.
    pub(crate) fn box_acceleration(&self, point: DVec3) -> DVec3 {
        let side = &self.states[0];
        side.acceleration.linear + side.acceleration.angular.cross(point - side.pose.position)
    }

    /// A solid's pose, and the offset of that pose within its shape, which is the center of mass for a free
    /// body and otherwise zero.
    pub(crate) fn pose_and_offset(&self, index: usize) -> (Pose, DVec3) {
        let state = &self.states[index];
        (state.pose, state.body.as_ref().map_or(DVec3::ZERO, |body| body.center_of_mass))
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
            state.velocity.linear.length()
                + state.velocity.angular.length() * state.bounding_radius.min(diagonal / 2.0)
        })
        .fold(0.0, f64::max)
    }

    /// Kicks the free bodies with their `loads`, resolves contacts, and moves all solids from `time` on by
    /// `dt`.
    pub(crate) fn advance(
        &mut self,
        model: &SphModel,
        loads: impl Fn(usize) -> SpatialVector,
        time: f64,
        kick_dt: f64,
        dt: f64,
    ) {
        if self.states.iter().all(|state| state.flags & SphObject::MOVES == 0) {
            return;
        }
        self.box_pose = model.motion.as_ref().map_or(Pose::IDENTITY, |motion| motion.at(time + dt));
        let box_pose = self.box_pose;
        let known_kick_dt = std::mem::replace(&mut self.has_moved, true).then_some(kick_dt);
        let target = |index: usize, state: &SolidState| match index
            .checked_sub(SIDES)
            .and_then(|solid| model.solids.get(solid))
            .map(|solid| &solid.mobility)
        {
            Some(Mobility::Driven(motion)) => box_pose * motion.at(time + dt) * state.rest_pose,
            _ => box_pose * state.rest_pose,
        };
        for (index, state) in self.states.iter_mut().enumerate() {
            if let Some(body) = &mut state.body {
                let SpatialVector { linear: force, angular: torque } = loads(index);
                body.velocity += (force / body.mass + model.gravity) * kick_dt;
                body.angular_momentum += torque * kick_dt;
            } else {
                state.set_velocity_towards(target(index, state), dt, known_kick_dt);
            }
        }
        contact::resolve(model.shape_context(), &mut self.states, dt);
        for (index, state) in self.states.iter_mut().enumerate() {
            state.body.iter_mut().for_each(|body| body.drift(dt));
            let pose = state.body.as_ref().map_or_else(|| target(index, state), |body| body.pose);
            // A free body's acceleration is left out of the pressure of its boundary particles. It would be
            // fed back one step late, which makes a light body unstable.
            if state.body.is_some() {
                state.set_velocity_towards(pose, dt, None);
            }
            state.pose = pose;
        }
    }

    pub(crate) fn objects<'a>(
        &'a self,
        model: &'a SphModel,
        origin: DVec3,
    ) -> impl Iterator<Item = SphObject> + 'a {
        self.states.iter().enumerate().map(move |(index, state)| {
            let mut object = to_object(model, state, origin);
            let wall_velocity = model.wall_velocities.get(index).copied().unwrap_or_default();
            object.velocity =
                (Vec3::from(object.velocity) + (self.box_pose.rotation * wall_velocity).as_vec3()).into();
            let solid = index.checked_sub(SIDES).and_then(|solid| model.solids.get(solid));
            object.roughness = solid.map_or(model.roughness, |solid| solid.roughness) as f32;
            object.contact_angle =
                calibrated_angle(model, solid.map_or(model.fluid.contact_angle, |solid| solid.contact_angle))
                    as f32;
            if state.body.is_some() {
                let immersion = &self.immersions[index];
                object.submergence = immersion.submergence as f32;
                object.ambient_pressure = immersion.ambient_pressure as f32;
                object.added_volume = immersion.added_volume_per_wetted(model) as f32;
            }
            object
        })
    }

    pub(crate) fn surfaces(&self) -> Vec<Vec<[f64; 3]>> {
        let placed = |(outline, state): (&Vec<DVec3>, &SolidState)| {
            outline.iter().map(|&point| state.pose.apply(point).into()).collect()
        };
        self.outlines.iter().zip(&self.states[SIDES..]).map(placed).collect()
    }

    /// The signed distance from a point to the nearest solid, not counting the box.
    pub(crate) fn distance(&self, model: &SphModel, point: DVec3) -> f64 {
        let solids = &self.states[SIDES..SIDES + model.solids.len()];
        solids.iter().map(|state| state.distance(model.shape_context(), point)).fold(f64::INFINITY, f64::min)
    }

    /// Whether a point is outside all walls, solids and outlets.
    pub(crate) fn is_clear(&self, model: &SphModel, point: DVec3) -> bool {
        self.states.iter().all(|state| state.distance(model.shape_context(), point) > 0.0)
    }
}
