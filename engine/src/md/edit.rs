//! Sets the positions, the velocities or the box of a running system, for the public API.
//!
//! Each function takes a frame of the current state, checks its argument, and changes nothing if it refuses.
//! New positions go to a new back end with new grids, which takes over only after it has computed finite
//! forces. Velocities are stored complete, with no pending half kick: that kick belongs to the old forces.

use glam::{DMat3, DVec3, IVec3};
use meniscus_kernels::layout::{
    Fault, IntegratorParams, ParticleColumns, PendingUpdate, Position, StepState, Velocity,
};
use rayon::prelude::*;

use super::integrate::box_change::MAX_SKEW;
use super::integrate::frozen::FrozenSolids;
use super::setup::{PlacedAtoms, apply_initial_constraints};
use super::system::MdSystem;
use super::topology::BondedStyle;
use super::{mechanics, slab};
use crate::api::error::{Error, ErrorKind, Result};
use crate::api::frame::Frame;
use crate::api::solver::Halt;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{counted, grouped, quoted};
use crate::base::units::QuantityKind;
use crate::md::constraints::host::HostConstraints;
use crate::space::{AXES, Domain, MAX_EXTENT, Occupancy, SIDES, SpatialHash};

/// In cutoffs. Single precision cannot tell apart two points that are closer.
const COINCIDENT: f64 = 1e-5;

fn refuse<T>(message: impl Into<String>, help: impl Into<String>) -> Result<T> {
    Err(Diagnostic::new(message, help).into())
}

/// Each atom takes the periodic image of its new position that is nearest to its old unwrapped position, and
/// molecules are then made whole. Setting the wrapped positions of a frame thus keeps the image flags.
pub(super) fn set_positions(system: &mut MdSystem, frame: Frame, positions: &[DVec3]) -> Result<()> {
    check_shape(&frame, positions, "position")?;
    let domain = &system.model.domain;
    check_extent(system, &frame, positions)?;
    let mut points = unwrapped_positions(&frame, domain);
    for (point, &position) in points.iter_mut().zip(positions) {
        *point += domain.minimum_image(position - *point);
    }
    system.pool.install(|| {
        system.counts.topology.for_each_copy_mut(0, &mut points, |_, template, points| {
            template.graph.make_whole(domain, points)
        })
    });
    move_atoms(system, frame, points, DMat3::IDENTITY)
}

pub(super) fn set_velocities(system: &mut MdSystem, frame: &Frame, velocities: &[DVec3]) -> Result<()> {
    check_shape(frame, velocities, "velocity")?;
    let model = &system.model;
    let mobile = |(&velocity, &is_frozen)| if is_frozen { [0.0; 3] } else { DVec3::to_array(&velocity) };
    let mut velocities: Vec<[f64; 3]> = velocities.iter().zip(&frame.frozen).map(mobile).collect();
    let next_dt = system.next_stage().map(|stage| model.stages[stage].dt()).filter(|&dt| dt > 0.0);
    let max_speed = model.max_displacement() / next_dt.unwrap_or_else(|| model.default_dt());
    if let Some(id) = velocities.iter().position(|&velocity| DVec3::from(velocity).length() > max_speed) {
        return refuse(
            format!("{} would move more than half the cutoff in one step", name(system, frame, id)),
            format!(
                "check the units of the velocities; the limit is {}",
                model.units.format_value(max_speed, QuantityKind::VELOCITY)
            ),
        );
    }
    project_onto_constraints(system, &mut velocities, |id| frame.positions[id].into());
    Ok(system.replace_velocities(|id| velocities[id].map(|component| component as f32))?)
}

/// Atoms keep their fractional coordinates, except that a constraint cluster moves rigidly with its center of
/// mass.
pub(super) fn set_box(system: &mut MdSystem, frame: Frame, mut cell: DMat3) -> Result<()> {
    let old = &system.model.domain;
    if old.dimensions == 2 {
        cell = DMat3::from_cols(old.flatten(cell.x_axis), old.flatten(cell.y_axis), DVec3::Z);
    }
    let domain = old.with_cell(cell);
    check_box(system, &domain)?;
    let deformation = cell * old.cell.inverse();
    let old_points = unwrapped_positions(&frame, old);
    let mass = |id: usize| frame.mass(id);
    let deformed = |(id, &point): (usize, &DVec3)| {
        let cluster = system.counts.topology.cluster_atoms(id);
        let moment: DVec3 = cluster.clone().map(|k| old.minimum_image(old_points[k] - point) * mass(k)).sum();
        let to_center = moment / cluster.map(mass).sum::<f64>();
        old.origin + deformation * (point + to_center - old.origin) - to_center
    };
    let points: Vec<_> = old_points.iter().enumerate().map(deformed).collect();
    check_extent(system, &frame, &points)?;
    system.in_new_box(domain, |system| move_atoms(system, frame, points, deformation))
}

/// Moves the atoms of `frame` to the unwrapped `points` in the model's box, with the velocities that they
/// have. `deformation` maps the old box to that one.
fn move_atoms(system: &mut MdSystem, mut frame: Frame, points: Vec<DVec3>, deformation: DMat3) -> Result<()> {
    let MdSystem { model, counts, .. } = &*system;
    let mut atoms =
        PlacedAtoms { positions: points, kinds: system.host_atoms()?.kinds, ..PlacedAtoms::default() };
    system.pool.install(|| apply_initial_constraints(model, &mut atoms, counts))?;
    let PlacedAtoms { positions: points, kinds, .. } = atoms;
    check_walls(system, &frame, &points)?;

    let frozen = (0..points.len()).filter(|&id| model.changes_box() && frame.frozen[id]);
    let frozen_solids = FrozenSolids::find(model, &model.domain, frozen.map(|id| (id, points[id])));
    frozen_solids.check(model, system.next_stage().unwrap_or(model.stages.len()))?;

    let is_charged = |&id: &usize| counts.topology.charge(id, frame.species[id] as usize) != 0.0;
    let slab_thickness =
        slab::initial_thickness(model, (0..points.len()).filter(is_charged).map(|id| points[id]));
    if !system.pme_grid_within_limits(slab_thickness) {
        let help = "check the units of the lengths";
        return refuse("the charges would be spread farther than the PME grid can cover", help)
            .map_err(|error| error.with_kind(ErrorKind::TooLarge));
    }

    let mut velocities = std::mem::take(&mut frame.velocities);
    project_onto_constraints(system, &mut velocities, |id| points[id]);
    let stored = |(id, velocity): (u32, [f64; 3])| Velocity { value: velocity.map(|part| part as f32), id };
    let columns = ParticleColumns {
        positions: kinds.into_iter().map(|kind| Position { fixed: [0; 3], kind: kind.0 }).collect(),
        velocities: (0..).zip(velocities).map(stored).collect(),
        images: vec![[0; 3]; points.len()],
        pressures: None,
    };
    let atoms = system.on_new_grids(columns, &points, slab_thickness);
    // This comes before the search for overlaps, which would take quadratic time in a crowded cell.
    if atoms.occupancy.max_per_cell > Occupancy::MAX_PER_CELL {
        let crowd = grouped(atoms.occupancy.max_per_cell.into());
        let message = format!("{crowd} atoms would share one cell of the neighbor search");
        return refuse(message, "check the units of the lengths");
    }
    check_overlaps(system, &frame, &points)?;
    check_bonds(system, &frame, &points)?;

    let step_state = StepState { pending: PendingUpdate::default(), ..system.step_state };
    let stage = system.stage();
    let mechanics = mechanics::params::compile(&system.model, stage, system.clock.start_step, &atoms.mapping);
    let integrator = IntegratorParams { mechanics, ..system.integrator };
    let old_unit = deformation * system.mapping.fixed_point_unit;
    match system.move_to(atoms, old_unit, |backend| backend.measure(&integrator, &step_state).map(drop)) {
        Ok(()) => {
            system.step_state = step_state;
            system.frozen_solids = frozen_solids;
            Ok(())
        }
        Err(Halt::Fault(Fault::Unstable { id })) => refuse(
            format!("the force on {} would not be finite", name(system, &frame, id as usize)),
            match system.model.many_body.is_empty() {
                true => "check for atoms that overlap",
                false => {
                    "check for atoms that overlap, or are so dense that the many-body potential does not cover them"
                }
            },
        ),
        Err(Halt::Fault(_)) => {
            refuse("no neighbor lists can be built for these positions", "check the units of the lengths")
        }
        Err(halt) => Err(Error::from(halt)),
    }
}

fn unwrapped_positions(frame: &Frame, domain: &Domain) -> Vec<DVec3> {
    let unwrap = |(&position, &image)| DVec3::from(position) + domain.cell * IVec3::from(image).as_dvec3();
    frame.positions.iter().zip(&frame.images).map::<DVec3, _>(unwrap).collect()
}

/// Removes the velocity components that would change a constrained distance.
fn project_onto_constraints(
    system: &MdSystem,
    velocities: &mut [[f64; 3]],
    position_of: impl Fn(usize) -> DVec3 + Send + Sync,
) {
    let constraints = HostConstraints { topology: &system.counts.topology, domain: &system.model.domain };
    system.pool.install(|| constraints.project(0, velocities, position_of));
}

fn name(system: &MdSystem, frame: &Frame, id: usize) -> String {
    system.counts.describe_atom(&system.model, id, frame.species[id] as usize)
}

/// There must be one vector for each atom, in the scene's dimensions.
fn check_shape(frame: &Frame, vectors: &[DVec3], quantity: &str) -> Result<()> {
    if let Some(index) = vectors.iter().position(|vector| frame.is_flat && vector.z != 0.0) {
        let message =
            format!("the {quantity} at index {index} has a z component, but the scene is two-dimensional");
        return refuse(message, "make it zero");
    }
    let count = vectors.len();
    if count == frame.ids.len() {
        return Ok(());
    }
    refuse(
        format!(
            "got {} for {}",
            counted(count as u64, &format!("{quantity} vector")),
            counted(frame.ids.len() as u64, "atom")
        ),
        "give one for each atom, frozen ones included, in the order of a snapshot",
    )
}

fn check_extent(system: &MdSystem, frame: &Frame, points: &[DVec3]) -> Result<()> {
    let model = &system.model;
    let is_too_far = |&point: &DVec3| {
        model.domain.flatten(point - model.domain.origin).abs().max_element() > MAX_EXTENT * model.cutoff
    };
    let Some(id) = points.iter().position(is_too_far) else { return Ok(()) };
    let message =
        format!("{} would be more than {MAX_EXTENT} cutoffs from the box's origin", name(system, frame, id));
    refuse(message, "check the units of the lengths")
}

/// Walls do not act on frozen atoms, so those may lie anywhere.
fn check_walls(system: &MdSystem, frame: &Frame, points: &[DVec3]) -> Result<()> {
    let model = &system.model;
    for (id, &point) in points.iter().enumerate().filter(|&(id, _)| !frame.frozen[id]) {
        let mut walls = model.domain.wall_distances(point);
        if let Some((side, _)) = walls.find(|&(_, distance)| distance < COINCIDENT * model.cutoff) {
            let message =
                format!("{} would be on or behind the wall at {}", name(system, frame, id), SIDES[side]);
            return refuse(message, "keep it inside the box");
        }
    }
    Ok(())
}

/// Refuses pairs whose energy cannot be computed. A merely large energy is allowed, for scanning a potential
/// or before a minimization.
fn check_overlaps(system: &MdSystem, frame: &Frame, points: &[DVec3]) -> Result<()> {
    let MdSystem { model, counts, .. } = system;
    let coincident = COINCIDENT * model.cutoff;
    let radius = model.pairs.distinct().iter().map(|pair| pair.inner).fold(coincident, f64::max);
    let overlap = system.pool.install(|| {
        let hash = SpatialHash::new(&model.domain, radius, points, 0);
        (0..points.len()).into_par_iter().find_map_first(|id| {
            let is_too_close = |&(other, distance): &(usize, f64)| {
                let pair = model.pairs.get(frame.species[id] as usize, frame.species[other] as usize);
                other != id
                    && !(frame.frozen[id] && frame.frozen[other])
                    && (distance < coincident
                        || distance < pair.inner && !counts.is_excluded(model, id, other))
            };
            let too_close = hash.candidates_near(points, points[id]).filter(is_too_close);
            too_close.min_by_key(|&(other, _)| other).map(|(other, distance)| ([id, other], distance))
        })
    });
    let Some((ids, distance)) = overlap else { return Ok(()) };
    let [first, second] = ids.map(|id| name(system, frame, id));
    let fault = match distance < coincident {
        true => "at the same position".into(),
        false => format!(
            "{} apart, where their potential is undefined or has turned over",
            model.units.format_length(distance)
        ),
    };
    refuse(format!("{first} and {second} would be {fault}"), "move them apart")
}

/// A FENE bond has no energy at or beyond its maximum length. A measurement would not notice, because it caps
/// that force for the minimizer's sake.
fn check_bonds(system: &MdSystem, frame: &Frame, points: &[DVec3]) -> Result<()> {
    let model = &system.model;
    for (first, template) in system.counts.topology.copies() {
        for (atoms, bond) in template.topology.typed_terms() {
            let BondedStyle::FeneBond { max_length, .. } = bond.style else { continue };
            let [a, b] = [atoms[0], atoms[1]].map(|atom| first + atom as usize);
            let length = model.domain.minimum_image(points[a] - points[b]).length();
            if length >= max_length {
                let message = format!(
                    "the bond {} between {} and {} would be stretched to {}",
                    quoted(&bond.name),
                    name(system, frame, a),
                    name(system, frame, b),
                    model.units.format_length(length)
                );
                return refuse(message, format!("keep it under {}", model.units.format_length(max_length)));
            }
        }
    }
    Ok(())
}

fn check_box(system: &MdSystem, domain: &Domain) -> Result<()> {
    let model = &system.model;
    if !domain.sized {
        return refuse("the scene's box has no size to change", "give `box.size` in the scene");
    }
    if domain.cell.determinant() * model.domain.cell.determinant() <= 0.0 {
        let help = "give three edge vectors with the same handedness as those of a snapshot's `cell`";
        return refuse("the box would be flat or mirrored", help);
    }
    for (axis, axis_name) in AXES.iter().enumerate().take(domain.dimensions) {
        let edge = domain.cell.col(axis);
        let width = domain.width(axis);
        let is_upright = edge == DVec3::AXES[axis] * edge[axis].abs() && domain.cell.row(axis) == edge;
        if !domain.is_periodic(axis) && !is_upright {
            let message = format!("the box would be tilted along {axis_name}, which is not periodic");
            return refuse(message, "only periodic axes may be tilted against each other");
        }
        if edge.length() > MAX_EXTENT * model.cutoff {
            let message = format!("the box's {axis_name} edge would be longer than {MAX_EXTENT} cutoffs");
            return refuse(message, "check the units of the lengths");
        }
        if width.is_nan() || width * MAX_SKEW < edge.length() {
            let message = format!("the box would be nearly flat across its {axis_name} edge");
            return refuse(message, "use the equivalent cell with the least tilt");
        }
        if domain.is_periodic(axis) && width < 2.0 * model.cutoff {
            let [width, least] = [width, 2.0 * model.cutoff].map(|length| model.units.format_length(length));
            let message =
                format!("the box's width across {axis_name}, {width}, would be less than twice the cutoff");
            return refuse(message, format!("keep it at least {least}"));
        }
    }
    Ok(())
}
