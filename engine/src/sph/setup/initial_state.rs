//! The state at step 0, in the layout that the back ends take, and an estimate of the memory that it needs.

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::fluid::{BoundarySite, SIDES, SphParams, StaticGeometry, kind};
use meniscus_kernels::layout::{ParticleColumns, Position, Velocity};
use rayon::prelude::*;

use super::fill::{self, NewParticle};
use crate::base::diagnostic::{Diagnostic, Key};
use crate::base::random::{Purpose, random};
use crate::base::text::{counted, significant};
use crate::bodies::rigid_body::wetted_gradients;
use crate::device::memory_estimate::MemoryEstimate;
use crate::space::{BoundaryKind, Domain, GridMapping, Occupancy, SpatialHash};
use crate::sph::boundaries::objects::signed_distance;
use crate::sph::boundaries::particles::{side_cells, side_cut_cells, solid_cells, solid_cut_cells};
use crate::sph::boundaries::solids::Solids;
use crate::sph::constants::{InitialFluid, SphConstants};
use crate::sph::model::{SphModel, SphStageLength};

/// Set-up would take minutes for more lattice cells than this, and their particles would fit in no memory.
const MAX_CELLS: f64 = 4e9;
/// The cost of a run per fluid particle, in MD atom-steps: about five per step, for thousands of steps.
pub(crate) const WORK_PER_PARTICLE: f64 = 5000.0;
/// The random displacement, in spacings, that lets packing turn a lattice into a glass. Twice as much leaves
/// noise that packing cannot remove.
const DISORDER: f64 = 0.2;

pub struct SphInitialState {
    pub(crate) constants: SphConstants,
    pub(crate) solids: Solids,
    pub(crate) mapping: GridMapping,
    pub(crate) occupancy: Occupancy,
    pub(crate) columns: ParticleColumns,
    pub(crate) static_geometry: StaticGeometry,
    /// Indexed by id minus the number of boundary particles.
    pub(crate) dyes: Vec<f32>,
    pub(crate) skin: f64,
    /// Whether the fluid is anything but a single lattice, and so has gaps that packing must close.
    pub(crate) needs_packing: bool,
    pub notes: Vec<String>,
    pub particles: u64,
    pub steps: u64,
    pub typical_step: f64,
}

/// Estimates memory and work from the model alone, before anything is allocated.
pub(crate) fn estimate_memory(model: &SphModel) -> Result<MemoryEstimate, Vec<Diagnostic>> {
    let (domain, fluid, key) = (&model.domain, &model.fluid, Key::new("fluid.spacing"));
    let filled: f64 = model.fills.iter().map(|fill| fill::cells(model, fill).len() as f64).sum();
    let filled = filled + model.imported.as_ref().map_or(0.0, |saved| saved.count() as f64);
    let sides: f64 =
        (0..SIDES).flat_map(|side| side_cells(model, side)).map(|cells| cells.len() as f64).sum();
    let solids = || (0..model.solids.len()).map(|index| solid_cells(model, index));
    let poured = model.inlets.iter().map(|inlet| {
        inlet.speed
            * inlet.section.area()
            * (inlet.during[1].min(model.duration()) - inlet.during[0]).max(0.0)
    });
    let room = domain.volume() / model.unit_volume();
    let particles = (filled + poured.sum::<f64>() / model.unit_volume()).min(room.max(1.0));
    let surface_layers = solids().map(|cells| {
        (cells.len() as f64).min(
            12.0 * fluid.smoothing_ratio * (cells.len() as f64).powf(1.0 - 1.0 / domain.dimensions as f64),
        )
    });
    let (all, lists) = (
        particles + sides + surface_layers.sum::<f64>(),
        2.5 * domain.ball_volume(2.0 * fluid.smoothing_ratio * (1.0 + fluid.preset.skin(true))) * particles,
    );
    let grids = 4.0 * model.distances.len() as f64;
    let estimate_memory = MemoryEstimate {
        particles,
        work: particles * WORK_PER_PARTICLE,
        cpu_bytes: 330.0 * all + lists + 2.0 * grids,
        gpu_host_bytes: 200.0 * all + grids,
        gpu_bytes: 150e6 + 145.0 * all + lists + grids,
        largest_key: key.clone(),
    };
    if filled + sides + solids().map(|cells| cells.len() as f64).sum::<f64>() > MAX_CELLS
        || (0..3).any(|axis| domain.width(axis) > 2e4 * fluid.spacing && axis < domain.dimensions)
    {
        let message = format!(
            "at this spacing the scene has {} particles, which need {} of memory",
            significant(all, 2),
            crate::base::text::bytes(estimate_memory.cpu_bytes)
        );
        return Err(vec![key.diagnostic(
            message,
            "raise the spacing, and check the units; the box may be 20,000 spacings wide",
        )]);
    }
    Ok(estimate_memory)
}

impl SphInitialState {
    pub(crate) fn new(model: &SphModel, skin: f64) -> Result<Self, Vec<Diagnostic>> {
        let (domain, fluid, mut new_particles, mut diagnostics) =
            (&model.domain, &model.fluid, Vec::new(), Vec::new());
        for index in 0..model.fills.len() {
            fill::place(model, index)
                .map_or_else(|diagnostic| diagnostics.push(diagnostic), |more| new_particles.extend(more));
        }
        let mut scenery =
            Solids::new(model).map_err(|diagnostic| [diagnostics.clone(), vec![diagnostic]].concat())?;
        if !diagnostics.is_empty() {
            return Err(diagnostics);
        }

        let (filled, mut notes) = (new_particles.len(), Vec::new());
        if let Some(saved) = &model.imported {
            let mut imported = saved.import_into(model, &mut scenery);
            imported.retain(|particle| scenery.is_clear(model, particle.point));
            if let lost @ 1.. = saved.count().saturating_sub(imported.len() as u64) {
                notes.push(format!(
                    "the import left out {} in solids or outside the box",
                    counted(lost, "particle")
                ));
            }
            // Fills leave room for the imported fluid, and for the bodies at their imported poses.
            let points: Vec<_> = imported.iter().map(|particle| particle.point).collect();
            let near = SpatialHash::new(domain, fluid.spacing, &points, 0);
            new_particles.retain(|particle| {
                scenery.is_clear(model, particle.point)
                    && near.candidates_near(&points, particle.point).all(|(_, gap)| gap > 0.9 * fluid.spacing)
            });
            new_particles.splice(..0, imported);
        }
        let is_fresh = model.imported.is_none();

        let (mut points, mut kinds, mut boundary_sites, mut solid_volume) =
            (Vec::new(), Vec::new(), Vec::new(), 0.0);
        for owner in 0..SIDES + model.solids.len() {
            let (cut_cells, slip) = match owner.checked_sub(SIDES) {
                None => (
                    side_cut_cells(model, owner),
                    domain.sides[owner / 2][owner % 2] == BoundaryKind::SlipWall,
                ),
                Some(solid) => (solid_cut_cells(model, solid, false), model.solids[solid].slip),
            };
            let (pose, offset) = scenery.pose_and_offset(owner);
            if owner >= SIDES {
                let form = scenery.states[owner].shape;
                let is_outermost = |home: &DVec3| {
                    f64::from(signed_distance(&form, &model.distances, home.as_vec3a())) > -fluid.spacing
                };
                scenery.outlines.push(
                    cut_cells
                        .iter()
                        .map(|cut_cell| cut_cell.position - offset)
                        .filter(is_outermost)
                        .collect(),
                );
            }
            let gradients = match scenery.states[owner].body {
                Some(_) => wetted_gradients(model, &cut_cells, &solid_cut_cells(model, owner - SIDES, true)),
                None => vec![DVec3::ZERO; cut_cells.len()],
            };
            boundary_sites.extend(cut_cells.iter().zip(gradients).map(|(cut_cell, gradient)| BoundarySite {
                position: (cut_cell.position - offset).as_vec3().into(),
                wetted_gradient: gradient.as_vec3().into(),
            }));
            points.extend(cut_cells.iter().map(|cut_cell| pose.apply(cut_cell.position - offset)));
            kinds.extend(
                cut_cells
                    .iter()
                    .map(|cut_cell| kind::boundary(cut_cell.volume / model.unit_volume(), owner, slip)),
            );
        }
        let is_closed = (0..2 * domain.dimensions)
            .all(|side| domain.sides[side / 2][side % 2] != BoundaryKind::Open)
            && model.outlets.is_empty();
        if is_closed {
            solid_volume = (0..model.solids.len())
                .flat_map(|solid| solid_cut_cells(model, solid, true))
                .map(|cut_cell| cut_cell.volume)
                .sum();
        }
        let volume = new_particles.iter().map(|particle| particle.volume).sum();
        let extent = InitialFluid {
            volume,
            top: new_particles
                .iter()
                .map(|particle| particle.point.dot(model.up()) + fluid.spacing / 2.0)
                .fold(f64::NEG_INFINITY, f64::max),
            speed: new_particles.iter().map(|particle| particle.velocity.length()).fold(0.0, f64::max),
            has_free_surface: !is_closed || volume + solid_volume < 0.995 * domain.volume(),
        };
        if !extent.has_free_surface && !model.inlets.is_empty() {
            return Err(vec![Key::new("inlet").diagnostic(
                "the box is closed and full, so nothing can flow in",
                "open a side, or add an [[outlet]]",
            )]);
        }
        let constants = SphConstants::new(model, &extent, scenery.min_body_thickness(model));

        if is_fresh && !extent.has_free_surface && !model.tools.is_empty() {
            let background =
                f64::from(SphParams::BACKGROUND_PRESSURE) * fluid.density * constants.sound_speed.powi(2);
            new_particles.iter_mut().for_each(|particle| particle.pressure += background);
        }
        let is_near_a_solid = |particle: &NewParticle| {
            let mut gaps = model
                .solids
                .iter()
                .map(|solid| solid.geometry.distance(&model.distances, domain, particle.point));
            gaps.any(|gap| gap < fluid.support_radius() + fluid.spacing)
        };
        // Shear breaks up a lattice, which in a full box costs a few percent of the flow's kinetic energy. So a
        // sheared flow starts from a glass.
        let is_sheared = is_fresh
            && !extent.has_free_surface
            && new_particles.iter().any(|particle| particle.velocity != new_particles[0].velocity);
        for (id, particle) in (0..).zip(&mut new_particles).filter(|_| is_sheared) {
            let offset = random(0, 0, id, Purpose::Placement).in_unit_cube() - 0.5;
            particle.point += domain.flatten(offset) * DISORDER * fluid.spacing;
        }
        let needs_packing = is_sheared
            || model.fills.len() > 1
            || model.fills.iter().any(|fill| fill::as_ball(model, fill).is_some())
            || (filled > 0 && (!is_fresh || new_particles.par_iter().any(is_near_a_solid)));

        let (list_radius, boundary_count) = (fluid.support_radius() * (1.0 + skin), points.len());
        points.extend(new_particles.iter().map(|particle| scenery.tank().apply(particle.point)));
        let padded = padded(domain, fluid.support_radius() + 2.0 * fluid.spacing);
        let mapping = GridMapping::new(&padded, &points, fluid.support_radius(), list_radius);
        let mut columns =
            ParticleColumns { pressures: Some(vec![0.0; boundary_count]), ..ParticleColumns::default() };
        (columns.positions, columns.images) = (&points[..boundary_count], kinds)
            .into_par_iter()
            .map(|(&point, kind)| locate(&mapping, point, kind))
            .unzip();
        columns.velocities = (0..boundary_count as u32).map(|id| Velocity { value: [0.0; 3], id }).collect();
        new_particles
            .iter_mut()
            .zip(&points[boundary_count..])
            .for_each(|(particle, &point)| particle.point = point);
        append(model, &mapping, &new_particles, boundary_count as u32, &mut columns);

        let typical_step = constants.time_step(model, constants.reference_speed / 2.0, 0.0, 0.0);
        let steps = model.stages.iter().map(|stage| match stage.length {
            SphStageLength::Steps(steps) => steps,
            SphStageLength::Duration(duration) => (duration / typical_step).ceil() as u64,
        });
        Ok(Self {
            steps: steps.fold(0, u64::saturating_add),
            typical_step,
            constants,
            solids: scenery,
            occupancy: Occupancy::uniform(domain, points.len(), list_radius / fluid.spacing),
            mapping,
            columns,
            static_geometry: StaticGeometry { boundary_sites, distances: model.distances.clone() },
            dyes: new_particles.iter().map(|particle| particle.dye as f32).collect(),
            skin,
            needs_packing,
            notes,
            particles: new_particles.len() as u64,
        })
    }

    /// A sentence for the user that gives the speed of sound and the numerical viscosity.
    pub(crate) fn describe_method(&self, model: &SphModel) -> String {
        self.constants.describe(model)
    }
}

/// The box that the cell grid covers: widened for the boundary particles, and open along every axis that is
/// not periodic, because the box may move and the fluid may spill.
fn padded(domain: &Domain, margin: f64) -> Domain {
    let margins = domain.flatten(domain.nonperiodic_part(DVec3::splat(margin)));
    let sides = [0, 1, 2]
        .map(|axis| [if domain.is_periodic(axis) { BoundaryKind::Periodic } else { BoundaryKind::Open }; 2]);
    Domain::new(
        domain.dimensions,
        domain.origin - margins,
        DMat3::from_diagonal(domain.cell.diagonal() + 2.0 * margins),
        sides,
        true,
    )
}

fn locate(mapping: &GridMapping, point: DVec3, kind: u32) -> (Position, [i32; 3]) {
    let (quanta, winding) = mapping.to_grid(point);
    (Position { fixed: quanta, kind }, winding)
}

/// Appends fluid particles to `columns`, with ids from `first_id` on.
pub(crate) fn append(
    model: &SphModel,
    mapping: &GridMapping,
    new_particles: &[NewParticle],
    first_id: u32,
    columns: &mut ParticleColumns,
) {
    for (particle, id) in new_particles.iter().zip(first_id..) {
        let (position, winding) =
            locate(mapping, particle.point, kind::fluid(particle.volume / model.unit_volume()));
        columns.positions.push(position);
        columns.images.push(winding);
        columns.velocities.push(Velocity { value: particle.velocity.as_vec3().into(), id });
    }
    columns
        .pressures
        .get_or_insert_default()
        .extend(new_particles.iter().map(|particle| particle.pressure as f32));
}
