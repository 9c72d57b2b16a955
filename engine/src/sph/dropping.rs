//! Drops a new free body into a running scene.
//!
//! Boundary particles have the lowest ids, so the fluid's ids move up to make room for the body's. The caller
//! then hands all particles to a new back end.

use std::f64::consts::PI;
use std::sync::Arc;

use glam::{DQuat, DVec3};
use meniscus_kernels::layout::fluid::{SIDES, SdfShape, kind};
use meniscus_kernels::layout::{ParticleColumns, Pressure, REMOVED, Velocity};

use super::boundaries::free_bodies::BodyCells;
use super::boundaries::solids::Solids;
use super::model::{DroppedBody, Geometry, MAX_SOLIDS, Mobility, SolidSpec, SphModel};
use super::particles::locate;
use super::setup::boundary_particles::{BoundaryParticles, SolidCells};
use super::system::SphSystem;
use crate::api::command::BodyShape;
use crate::base::diagnostic::Key;
use crate::bodies::motion::Pose;
use crate::bodies::spec::BodySpec;
use crate::space::BoundaryKind;

/// The least radius of a dropped body, in spacings.
const MIN_RADIUS: f64 = 1.5;
/// A box or a cylinder starts with this rotation vector, so that it lands on an edge and tumbles.
const TILT: DVec3 = DVec3::new(0.3, 0.4, 0.5);

impl DroppedBody {
    /// The solid fits into a sphere of its radius.
    fn solid(&self, model: &SphModel, number: usize) -> SolidSpec {
        let is_2d = model.domain.dimensions == 2;
        let (kind, shares) = match self.shape {
            BodyShape::Sphere => (SdfShape::SPHERE, DVec3::ONE),
            BodyShape::Box => (SdfShape::BOX, DVec3::splat(if is_2d { 0.7 } else { 0.57 })),
            BodyShape::Cylinder => {
                (if is_2d { SdfShape::BOX } else { SdfShape::CYLINDER }, DVec3::new(0.85, 0.5, 0.5))
            }
        };
        let half = model.domain.flatten(shares * self.radius);
        let volume = match kind {
            SdfShape::SPHERE => model.domain.ball_volume(self.radius),
            SdfShape::CYLINDER => 2.0 * PI * half.element_product(),
            _ => 8.0 * if is_2d { half.with_z(0.5) } else { half }.element_product(),
        };
        let size = if is_2d { half.with_z(1e30) } else { half }.as_vec3().into();
        let rotation = DQuat::from_scaled_axis(if is_2d { DVec3::Z * TILT.z } else { TILT });
        let geometry = Geometry {
            shape: SdfShape { kind, size, ..SdfShape::default() },
            pose: Pose { position: self.center, rotation },
            half_extents: half,
            volume,
            thickening: None,
        };
        let body =
            BodySpec { mass: self.relative_density * model.fluid.density * volume, ..BodySpec::default() };
        SolidSpec::new(
            Key::new("drop").join(number),
            geometry,
            model.fluid.contact_angle,
            Mobility::Free(Box::new(body)),
        )
    }
}

/// Adds a body to the model and the solids, and returns its boundary particles.
fn add_body(model: &mut SphModel, solids: &mut Solids, body: DroppedBody) -> BoundaryParticles {
    let index = model.solids.len();
    model.solids.push(body.solid(model, model.dropped.len()));
    model.dropped.push(body);
    let state =
        BodyCells::new(model, index).expect("a dropped body is large enough").starting_state(model, index);
    solids.insert(SIDES + index, state);
    let mut particles = BoundaryParticles::default();
    if !model.is_dry {
        let cells = SolidCells::new(model, index);
        solids.immersions[SIDES + index] = cells.immersion;
        particles.add_solid(model, solids, index, &cells, None);
    }
    particles
}

/// Makes the model and the solids have exactly these `dropped` bodies, in their starting states.
pub(super) fn set_dropped(
    model: &mut SphModel,
    solids: &mut Solids,
    dropped: impl Iterator<Item = DroppedBody>,
) {
    let own = model.solids.len() - model.dropped.len();
    solids.remove(SIDES + own..SIDES + model.solids.len());
    model.solids.truncate(own);
    model.dropped.clear();
    dropped.for_each(|body| _ = add_body(model, solids, body));
}

impl SphSystem {
    /// The nearest place to where a `body` is wanted, inside the box and at or above that height, where it is clear
    /// of the solids, the ropes and cloths and the `fluid`.
    fn find_room(&self, body: DroppedBody, fluid: &[DVec3]) -> Option<DroppedBody> {
        let model = &self.model;
        let domain = &model.domain;
        let spacing = model.fluid.spacing;
        let narrowest = (0..domain.dimensions).map(|axis| domain.width(axis)).fold(f64::INFINITY, f64::min);
        let radius = body.radius.min(narrowest / 3.0).max(MIN_RADIUS * spacing);
        let clearance = radius + spacing / 2.0;
        let (low, high) = domain.bounds();
        let box_pose = self.solids.box_pose;
        let margin = domain.flatten(DVec3::splat(clearance));
        let start = box_pose.to_local(body.center).min(high - margin).max(low + margin);
        let is_open_above = domain.sides[domain.dimensions - 1][1] == BoundaryKind::Open;
        let steps = (domain.width(domain.dimensions - 1) / spacing) as u32;
        let centers =
            (0..=steps).map(|step| start + DVec3::AXES[domain.dimensions - 1] * spacing * f64::from(step));
        let mut centers = centers
            .take_while(|center| is_open_above || center.cmple(high - margin + 1e-9 * spacing).all())
            .map(|center| box_pose.apply(center));
        let solids = &self.solids.states[SIDES..SIDES + model.solids.len()];
        let nodes = self.solids.mechanics.flexibles.iter().flat_map(|flexible| &flexible.positions);
        let center = centers.find(|&center| {
            let is_beyond = |point: &DVec3, gap: f64| domain.minimum_image(*point - center).length() > gap;
            solids.iter().all(|state| state.distance(model.shape_context(), center) > clearance)
                && nodes.clone().all(|node| is_beyond(node, clearance + 2.0 * spacing))
                && !self.ranks.any(fluid.iter().any(|point| !is_beyond(point, clearance)))
        })?;
        Some(DroppedBody { center, radius, ..body })
    }

    /// Adds the body, and returns the `old` particles together with its own. Without room for it, this warns and
    /// returns `None`.
    pub(super) fn drop_body(&mut self, body: DroppedBody, old: &ParticleColumns) -> Option<ParticleColumns> {
        let present = || (0..old.positions.len()).filter(|&index| old.positions[index].kind != REMOVED);
        let point = |index: usize| self.mapping.to_box(old.positions[index].fixed, old.images[index]);
        let fluid: Vec<_> = present()
            .filter(|&index| kind::is_fluid(old.positions[index].kind))
            .map(|index| point(index).0)
            .collect();
        let Some(body) = self.find_room(body, &fluid).filter(|_| self.model.solids.len() < MAX_SOLIDS) else {
            self.warnings.push(
                "a body could not be dropped, because there is no room for it at or above that point".into(),
            );
            return None;
        };
        let first_id = self.first_fluid_id();
        let owner = (SIDES + self.model.solids.len()) as u32;
        let added = add_body(&mut self.model, &mut self.solids, body);

        let mut new = ParticleColumns::default();
        let mut pressures = Vec::new();
        let mut push = |point: DVec3, kind: u32, velocity: Velocity, pressure: Pressure| {
            let (position, image) = locate(&self.mapping, point, kind);
            new.positions.push(position);
            new.images.push(image);
            new.velocities.push(velocity);
            pressures.push(pressure);
        };
        for index in present() {
            let Velocity { value, id } = old.velocities[index];
            let id = if id < first_id { id } else { id + added.sites.len() as u32 };
            let (inside, image) = point(index);
            let unwrapped = inside + self.model.domain.cell * glam::IVec3::from(image).as_dvec3();
            let pressure = old.pressures.as_ref().map_or_else(Pressure::default, |all| all[index]);
            push(unwrapped, old.positions[index].kind, Velocity { value, id }, pressure);
        }
        for ((&point, &kind), id) in
            added.points.iter().zip(&added.kinds).zip(first_id..).filter(|_| self.ranks.rank() == 0)
        {
            push(point, kind, Velocity { value: [0.0; 3], id }, Pressure::default());
        }
        new.pressures = Some(pressures);

        let geometry = Arc::make_mut(&mut self.static_geometry);
        geometry
            .boundary_sites
            .iter_mut()
            .filter(|site| site.owner >= owner)
            .for_each(|site| site.owner += 1);
        geometry.boundary_sites.extend(added.sites);
        geometry.load_count += 1;
        Some(new)
    }
}
