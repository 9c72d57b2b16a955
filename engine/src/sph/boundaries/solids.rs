//! The present state of the box's sides, the solids, the outlets, the ropes and the cloths, and their objects.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use glam::{DMat3, DVec3, Vec3};
use meniscus_kernels::layout::fluid::{SIDES, SdfShape, SphObject, WALL_SUMS};

use super::free_bodies::{BodyCells, overlap_error};
use super::immersion::{HeapMember, Immersion};
use super::points;
use crate::api::frame::SolidSurface;
use crate::base::diagnostic::Diagnostic;
use crate::bodies::flexible::spec::FlexibleKind;
use crate::bodies::free_body::FreeBody;
use crate::bodies::mechanics::Mechanics;
use crate::bodies::motion::Pose;
use crate::bodies::nearby::{NearbySolids, PlacedShape};
use crate::bodies::solid::SolidState;
use crate::bodies::surface::surface;
use crate::space::BoundaryKind;
use crate::space::mesh::IndexedMesh;
use crate::sph::model::{Geometry, SphModel};
use crate::sph::waves::absorption::AbsorberState;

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
        ..SphObject::default()
    }
}

/// The six sides of the box, then the scene's solids, then the outlets.
pub(crate) struct Solids {
    pub states: Vec<SolidState>,
    /// One for each of the `states`. It means nothing unless that is a free body or a thickened plate.
    pub immersions: Vec<Immersion>,
    /// For each of the `WallSums`: the pressure on its wetted surface, averaged over that and over time.
    pub mean_pressures: Vec<f64>,
    /// One for each of the `states`: its surface, once a frame has needed that.
    surfaces: Vec<OnceLock<Arc<IndexedMesh>>>,
    pub mechanics: Mechanics,
    /// For each rope and cloth: its [`points::full_weight`].
    pub full_weights: Vec<f64>,
    pub absorbers: Vec<AbsorberState>,
    /// Of all objects but the sides and the tools.
    pub nearby: NearbySolids,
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

/// The states of the scene's solids at the start.
fn starting_states(model: &SphModel) -> Result<Vec<SolidState>, Diagnostic> {
    let mut states = Vec::new();
    let mut is_thickened = Vec::new();
    let mut overlaps = Vec::new();
    for copies in model.solids.chunk_by(|a, b| b.is_copy_of(a)) {
        let first = states.len();
        if copies[0].body().is_none() {
            let flags = if copies[0].is_fixed() { 0 } else { SphObject::MOVES };
            states.push(SolidState { flags, ..SolidState::at_rest(&copies[0].geometry, SphObject::SOLID) });
            is_thickened.push(false);
            continue;
        }
        let cells = BodyCells::new(model, first)?;
        is_thickened.resize(first + copies.len(), cells.is_thickened(model, first));
        for index in first..first + copies.len() {
            states.push(cells.starting_state(model, index));
            overlaps.extend(cells.overlap(model, index).map(|(other, depth)| ([index, other], depth)));
        }
    }
    // Thickening can make bodies overlap that do not in the scene. They are pushed apart gently.
    match overlaps.into_iter().rfind(|(pair, _)| !pair.iter().any(|&solid| is_thickened[solid])) {
        Some((pair, depth)) => Err(overlap_error(model, pair, depth)),
        None => Ok(states),
    }
}

impl Solids {
    pub(crate) fn new(model: &SphModel) -> Result<Self, Diagnostic> {
        let mut states: Vec<_> = (0..SIDES).map(|index| side(model, index)).collect();
        states.extend(starting_states(model)?);
        for (index, state) in states.iter_mut().enumerate() {
            state.flags |= if model.motion.is_some() { SphObject::MOVES } else { 0 };
            if state.body.is_none() && model.has_force_gauge(index) {
                state.flags |= SphObject::GAUGED;
            }
        }
        model.absorbers.iter().for_each(|absorber| states[absorber.solid].flags |= SphObject::COUPLED);
        states.extend(model.outlets.iter().map(|outlet| SolidState::at_rest(outlet, SphObject::OUTLET)));
        let mut this = Self {
            immersions: vec![Immersion::default(); states.len()],
            mean_pressures: vec![0.0; WALL_SUMS],
            surfaces: vec![OnceLock::new(); states.len()],
            mechanics: Mechanics::new(model.assembly(), &states),
            full_weights: model.flexibles.iter().map(|spec| points::full_weight(model, spec)).collect(),
            absorbers: vec![AbsorberState::default(); model.absorbers.len()],
            nearby: NearbySolids::default(),
            states,
            box_pose: Pose::IDENTITY,
            has_moved: false,
        };
        this.update_nearby(model);
        Ok(this)
    }

    pub(crate) fn insert(&mut self, index: usize, state: SolidState) {
        self.states.insert(index, state);
        self.immersions.insert(index, Immersion::default());
        self.surfaces.insert(index, OnceLock::new());
        self.nearby.invalidate();
    }

    pub(crate) fn remove(&mut self, indices: Range<usize>) {
        self.states.drain(indices.clone());
        self.immersions.drain(indices.clone());
        self.surfaces.drain(indices);
        self.nearby.invalidate();
    }

    /// Must follow any change of a pose.
    pub(crate) fn update_nearby(&mut self, model: &SphModel) {
        // A body feels the water in a contact up to a support radius away, and a height gauge looks three spacings far.
        let reach = model.fluid.support_radius().max(3.0 * model.fluid.spacing);
        let placed = |state: &SolidState| PlacedShape {
            shape: state.shape,
            pose: state.pose,
            radius: state.bounding_radius,
            reach,
        };
        let flexibles = model.flexibles.iter().zip(&self.mechanics.flexibles).filter(|_| !model.is_dry);
        let points = flexibles.flat_map(|(spec, state)| points::placed_shapes(model, spec, state));
        self.nearby.update(
            model.shape_context(),
            SIDES,
            self.states[SIDES..].iter().map(placed).chain(points),
        );
    }

    /// The velocity of the box's frame at a point in the world.
    pub(crate) fn box_velocity(&self, point: DVec3) -> DVec3 {
        let side = &self.states[0];
        side.velocity.at(point - side.pose.position)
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

    pub(crate) fn bodies(&self) -> impl Iterator<Item = &FreeBody> {
        self.states.iter().filter_map(|state| state.body.as_ref())
    }

    /// The least mass per surface area of any free body, over the fluid's density. It limits the time step.
    pub(crate) fn min_body_thickness(&self, model: &SphModel) -> f64 {
        self.bodies().map(|body| body.mass_per_area / model.fluid.density).fold(f64::INFINITY, f64::min)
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
        let speed = |state: &SolidState| {
            state.velocity.linear.length()
                + state.velocity.angular.length() * state.bounding_radius.min(diagonal / 2.0)
        };
        let nodes = self.mechanics.flexibles.iter().flat_map(|flexible| &flexible.mean_velocities);
        near.map(speed).chain(nodes.map(|velocity| velocity.length())).fold(0.0, f64::max)
    }

    /// All objects before the tools. `origin` is that of the cell grid.
    pub(crate) fn objects<'a>(
        &'a self,
        model: &'a SphModel,
        origin: DVec3,
    ) -> impl Iterator<Item = SphObject> + 'a {
        let solids = self.states.iter().enumerate().map(move |(index, state)| {
            let mut object = to_object(model, state, origin);
            let wall_velocity = model.wall_velocities.get(index).copied().unwrap_or_default();
            object.velocity =
                (Vec3::from(object.velocity) + (self.box_pose.rotation * wall_velocity).as_vec3()).into();
            let solid = index.checked_sub(SIDES).and_then(|solid| model.solids.get(solid));
            object.roughness = solid.map_or(model.roughness, |solid| solid.roughness) as f32;
            if state.body.is_some() {
                let immersion = &self.immersions[index];
                object.seepage_pressure =
                    immersion.seepage_pressure_or_dry(model, state.bounding_radius) as f32;
                object.flags |= match immersion.heap {
                    Some(HeapMember { is_deep: true, .. }) => SphObject::IN_HEAP | SphObject::DEEP,
                    Some(_) => SphObject::IN_HEAP,
                    None => 0,
                };
                object.flags |= if immersion.holds_water_back { SphObject::HOLDS_WATER_BACK } else { 0 };
                object.openness = immersion.openness as f32;
                object.submergence = immersion.submergence as f32;
                object.ambient_pressure = immersion.ambient_pressure as f32;
                object.added_volume = immersion.added_volume_per_wetted(model) as f32;
            }
            object
        });
        let flexibles = model.flexibles.iter().zip(&self.mechanics.flexibles);
        solids.chain(flexibles.flat_map(move |(spec, state)| points::objects(model, spec, state, origin)))
    }

    /// Those of the scene's solids, then of its ropes and cloths.
    pub(crate) fn surfaces(&self, model: &SphModel) -> Vec<SolidSurface> {
        let mut surfaces: Vec<SolidSurface> = Vec::new();
        for (index, solid) in model.solids.iter().enumerate() {
            let shared = surfaces
                .last()
                .filter(|_| solid.is_copy_of(&model.solids[index - 1]))
                .map(|last| last.mesh.clone());
            let mesh = self.surfaces[SIDES + index]
                .get_or_init(|| shared.unwrap_or_else(|| Arc::new(surface(model.shape_context(), solid))));
            let (pose, offset) = self.pose_and_offset(SIDES + index);
            let Pose { position, rotation } = pose * Pose::at(-offset);
            surfaces.push(SolidSurface { mesh: mesh.clone(), position, rotation, is_sheet: false });
        }
        for (spec, state) in model.flexibles.iter().zip(&self.mechanics.flexibles) {
            let mesh = IndexedMesh {
                points: state.positions.clone(),
                triangles: spec.triangles.clone(),
                segments: spec.segments.clone(),
            };
            surfaces.push(SolidSurface {
                is_sheet: matches!(spec.kind, FlexibleKind::Cloth { .. }),
                ..SolidSurface::at_rest(mesh)
            });
        }
        surfaces
    }

    /// The signed distance from a point to the nearest solid, not counting the box. Beyond three spacings it may
    /// be too large.
    pub(crate) fn distance(&self, model: &SphModel, point: DVec3) -> f64 {
        let solids = self.nearby.at(point).take_while(|&index| index < SIDES + model.solids.len());
        solids
            .map(|index| self.states[index].distance(model.shape_context(), point))
            .fold(f64::INFINITY, f64::min)
    }

    /// Whether a point is outside all walls, solids and outlets.
    pub(crate) fn is_clear(&self, model: &SphModel, point: DVec3) -> bool {
        let mut near = (0..SIDES).chain(self.nearby.at(point)).map_while(|index| self.states.get(index));
        near.all(|state| state.distance(model.shape_context(), point) > 0.0)
    }
}
