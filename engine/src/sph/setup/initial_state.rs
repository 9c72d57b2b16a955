//! The state at step 0, in the layout that the back ends take.

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::fluid::StaticGeometry;
use meniscus_kernels::layout::{ParticleColumns, Pressure, SavedRank, Velocity};
use rayon::prelude::*;

use super::boundary_particles::{BoundaryParticles, contact_angles};
use super::fill;
use super::sealed::is_sealed;
use crate::base::diagnostic::{Diagnostic, Key};
use crate::base::random::{Purpose, random};
use crate::base::text::{counted, significant};
use crate::sph::particles::{NewParticle, append, locate};
use crate::sph::save_restore::import;

use crate::space::{BoundaryKind, Domain, GridMapping, Occupancy, SpatialHash};

use crate::bodies::flexible::spec::{FlexibleKind, FlexibleSpec};
use crate::bodies::mechanics::WorldScales;
use crate::ranks::Ranks;
use crate::sph::boundaries::inlets::Emitter;
use crate::sph::boundaries::particles::solid_cut_cells;
use crate::sph::boundaries::solids::Solids;
use crate::sph::constants::SphConstants;
use crate::sph::dyes::Dyes;
use crate::sph::model::{Inlet, Mobility, Opening, SphModel, SphStageLength};
use crate::sph::reference_speed::InitialFluid;

/// The random displacement, in spacings, that lets packing turn a lattice into a glass. Twice as much leaves
/// noise that packing cannot remove.
const DISORDER: f64 = 0.2;

pub struct SphInitialState {
    pub(crate) constants: SphConstants,
    pub(crate) solids: Solids,
    pub(crate) emitters: Vec<Emitter>,
    pub(crate) mapping: GridMapping,
    pub(crate) occupancy: Occupancy,
    pub(crate) columns: ParticleColumns,
    pub(crate) static_geometry: StaticGeometry,
    /// Empty unless `columns` are already those of this rank's subdomain.
    pub(crate) subdomains: Vec<SavedRank>,
    pub(crate) dyes: Dyes,
    pub(crate) skin: f64,
    /// The most fluid that can still be added: infinite unless the box is closed.
    pub(crate) room: f64,
    /// Whether the fluid is anything but a single lattice, and so has gaps that packing must close.
    pub(crate) needs_packing: bool,
    pub notes: Vec<String>,
    pub particles: u64,
    /// An estimate of the number of steps, from `typical_step`.
    pub steps: u64,
    pub typical_step: f64,
}

impl SphInitialState {
    /// Each of several ranks places its share of the fluid, and keeps its share of the boundary particles.
    pub(crate) fn new(model: &SphModel, skin: f64, ranks: &Ranks) -> Result<Self, Vec<Diagnostic>> {
        let domain = &model.domain;
        let fluid = &model.fluid;
        let mut diagnostics = Vec::new();
        let place =
            |index| fill::place(model, index, ranks).map_err(|diagnostic| diagnostics.push(diagnostic)).ok();
        let mut parts: Vec<_> = (0..model.fills.len()).filter_map(place).collect();
        let mut solids =
            Solids::new(model).map_err(|diagnostic| [diagnostics.clone(), vec![diagnostic]].concat())?;
        if !diagnostics.is_empty() {
            return Err(diagnostics);
        }

        let has_fills = !parts.is_empty();
        let mut notes = Vec::new();
        if let Some(saved) = &model.imported {
            let mut imported = import(saved, model, ranks, &mut solids);
            imported.retain(|particle| solids.is_clear(model, particle.point));
            if let lost @ 1.. = saved.count().saturating_sub(ranks.sum(imported.len() as u64)) {
                notes.push(format!(
                    "the import left out {} in solids or outside the box",
                    counted(lost, "particle")
                ));
            }
            // Fills leave room for the imported fluid, and for the bodies at their imported poses.
            for part in &mut parts {
                let points = imported.iter().map(|particle| particle.point).collect();
                let points = ranks.points_near(
                    domain,
                    points,
                    part.iter().map(|particle| particle.point),
                    fluid.spacing,
                );
                let near = SpatialHash::new(domain, fluid.spacing, &points, 0);
                part.retain(|particle| {
                    solids.is_clear(model, particle.point)
                        && near
                            .candidates_near(&points, particle.point)
                            .all(|(_, gap)| gap > 0.9 * fluid.spacing)
                });
            }
            parts.insert(0, imported);
        }
        let (mut new_particles, mut numbers, mut count) = (Vec::new(), Vec::new(), 0);
        for part in parts {
            let (own, total) = ranks.number(part.len());
            numbers.extend(own.map(|number| (count + number) as u32));
            count += total;
            new_particles.extend(part);
        }
        let is_fresh = model.imported.is_none();

        let BoundaryParticles { mut points, kinds, sites: boundary_sites, has_thin_solids } =
            BoundaryParticles::new(model, &mut solids);
        let can_spill = !model.outlets.is_empty()
            || (0..2 * domain.dimensions).any(|side| domain.sides[side / 2][side % 2] == BoundaryKind::Open);
        let is_closed = !can_spill
            && !model.is_dry
            && model.inlet_speeds().filter(|(_, [lowest, _])| *lowest >= 0.0).count() == model.openings.len();
        let volume = ranks.sum(new_particles.iter().map(|particle| particle.volume).sum::<f64>());
        let highest = |value: &dyn Fn(&NewParticle) -> f64| {
            ranks.reduce(new_particles.iter().map(value).fold(f64::NEG_INFINITY, f64::max), f64::max)
        };
        let room = if is_closed { open_volume(model) - volume } else { f64::INFINITY };
        let fills_box = !model.openings.is_empty() && !can_spill && volume > 0.995 * open_volume(model);
        let is_sealed = is_sealed(model, ranks, &new_particles, fills_box);
        // Without weight or surface tension, nothing would hold a free surface in a flow.
        let is_duct = !model.openings.is_empty()
            && fluid.surface_tension == 0.0
            && (model.hydrostatic_gravity() == DVec3::ZERO || fills_box || is_sealed);
        let initial = InitialFluid {
            is_duct,
            is_sealed,
            volume,
            top: highest(&|particle| particle.point.dot(model.up()) + fluid.spacing / 2.0),
            speed: highest(&|particle| particle.velocity.length()).max(0.0),
            pressures: [-highest(&|particle| -particle.pressure), highest(&|particle| particle.pressure)],
            has_free_surface: room > 0.005 * domain.volume(),
        };
        if !initial.has_free_surface && !model.openings.is_empty() {
            return Err(vec![Key::new("inlet").diagnostic(
                "the box is closed and full, so nothing can flow in",
                "open a side, or add an [[outlet]]",
            )]);
        }
        let constants = SphConstants::new(model, &initial, solids.min_body_thickness(model));

        let is_near_a_solid = |particle: &NewParticle| {
            model.distance_to_solids(particle.point) < fluid.support_radius() + fluid.spacing
        };
        // Shear breaks up a lattice, which in a full box costs a few percent of the flow's kinetic energy. So
        // a sheared flow starts from a glass.
        let is_sheared = is_fresh
            && !initial.has_free_surface
            && (0..3).any(|axis| {
                highest(&|particle| particle.velocity[axis]) > -highest(&|particle| -particle.velocity[axis])
            });
        for (&number, particle) in numbers.iter().zip(&mut new_particles).filter(|_| is_sheared) {
            let offset = random(0, 0, number, Purpose::Placement).in_unit_cube() - 0.5;
            particle.point += domain.flatten(offset) * DISORDER * fluid.spacing;
        }
        let needs_packing = is_sheared
            || model.fills.len() > 1
            || model.fills.iter().any(|fill| fill::as_ball(model, fill).is_some())
            || (has_fills && (!is_fresh || ranks.any(new_particles.par_iter().any(is_near_a_solid))));

        let emitter = |opening: &Opening| {
            let speed = opening.initial_speed(model, ranks, &new_particles);
            Emitter::new(model, Inlet { speed, ..opening.inlet.clone() }, true)
        };
        let emitters = model.openings.iter().map(emitter).collect();

        let list_radius = fluid.support_radius() * (1.0 + skin);
        let first_fluid_id = points.len() as u32;
        let all = points.len() + count;
        if all > (!ranks.ghost_bit()) as usize {
            return Err(vec![Key::new("fluid.spacing").diagnostic(
                "a run on several ranks can have two billion particles at most",
                "raise the spacing",
            )]);
        }
        let walls = ranks.share(points.len());
        points = points[walls.clone()].to_vec();
        points.extend(new_particles.iter().map(|particle| solids.box_pose.apply(particle.point)));
        let id = |index: usize| {
            index
                .checked_sub(walls.len())
                .map_or((walls.start + index) as u32, |k| first_fluid_id + numbers[k])
        };
        let padded = padded(domain, fluid.support_radius() + 2.0 * fluid.spacing);
        let (sample, budgeted) = ranks.grid_sample(&points, id);
        let mapping = GridMapping::covering(&padded, budgeted, fluid.support_radius(), list_radius)
            .filter(|_| domain.sized)
            .unwrap_or_else(|| {
                GridMapping::new(&padded, &sample, budgeted, fluid.support_radius(), list_radius)
            });
        let mut columns = ParticleColumns {
            pressures: Some(vec![Pressure::default(); walls.len()]),
            ..ParticleColumns::default()
        };
        (columns.positions, columns.images) = (&points[..walls.len()], &kinds[walls.clone()])
            .into_par_iter()
            .map(|(&point, &kind)| locate(&mapping, point, kind))
            .unzip();
        columns.velocities =
            (0..walls.len()).map(|index| Velocity { value: [0.0; 3], id: id(index) }).collect();
        new_particles
            .iter_mut()
            .zip(&points[walls.len()..])
            .for_each(|(particle, &point)| particle.point = point);
        append(model, &mapping, &new_particles, (walls.len()..points.len()).map(id), &mut columns);
        let typical_step = constants
            .time_step(model, constants.reference_speed / 2.0, 0.0, 0.0)
            .min(solids.mechanics.max_dt);
        solids.mechanics.scales =
            WorldScales { length: model.detail(), speed: constants.reference_speed, dt: typical_step };
        let steps = model.stages.iter().map(|stage| match stage.length {
            SphStageLength::Steps(steps) => steps,
            SphStageLength::Duration(duration) => (duration / typical_step).ceil() as u64,
        });
        Ok(Self {
            steps: steps.fold(0, u64::saturating_add),
            typical_step,
            constants,
            solids,
            emitters,
            occupancy: Occupancy::uniform(domain, all / ranks.count(), list_radius / fluid.spacing),
            mapping,
            columns,
            static_geometry: StaticGeometry {
                boundary_sites,
                junctions: Vec::new(),
                has_thin_solids,
                contact_angles: contact_angles(model),
                load_count: model.load_count(),
                distances: model.distances.clone(),
            },
            subdomains: Vec::new(),
            dyes: Dyes::new(
                ranks,
                &numbers,
                new_particles.iter().map(|particle| particle.dye as f32).collect(),
            ),
            skin,
            room,
            needs_packing,
            notes,
            particles: count as u64,
        })
    }

    /// A sentence for the user that gives the speed of sound and the numerical viscosity.
    pub(crate) fn describe_method(&self, model: &SphModel) -> String {
        if model.is_dry {
            return format!(
                "there is no fluid, and the time step is about {} s",
                significant(self.typical_step, 2)
            );
        }
        self.constants.describe(model)
    }
}

/// The volume of the box that solids leave open at the start.
fn open_volume(model: &SphModel) -> f64 {
    let within_box = |index: usize| {
        let solid = &model.solids[index];
        // A fixed solid's cells already end at the walls.
        let is_inside = |point: DVec3| {
            matches!(solid.mobility, Mobility::Fixed)
                || model.domain.wall_distances(solid.geometry.pose.apply(point)).all(|wall| wall.1 > 0.0)
        };
        let cells = solid_cut_cells(model, index, true);
        cells.iter().filter(|cell| is_inside(cell.position)).map(|cell| cell.volume).sum::<f64>()
    };
    let of_cloth = |spec: &FlexibleSpec| match spec.kind {
        FlexibleKind::Cloth { half_thickness } => {
            2.0 * half_thickness * spec.points.iter().map(|point| point.extent).sum::<f64>()
        }
        FlexibleKind::Rope { .. } => 0.0,
    };
    let solids: Vec<_> = (0..model.solids.len()).into_par_iter().map(within_box).collect();
    model.domain.volume() - solids.iter().sum::<f64>() - model.flexibles.iter().map(of_cloth).sum::<f64>()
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
