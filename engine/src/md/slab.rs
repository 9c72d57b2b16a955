//! Keeps the PME grid of a slab (a box that is periodic along two axes) tall enough for its charges.
//!
//! Between walls, the slab's thickness is fixed. Through an open side the charges can spread, so their extent
//! is checked at intervals, and the grid is made taller before they outgrow it.

use glam::DVec3;

use super::forces::electrostatics::{box_thickness, slab_normal};
use super::model::MdModel;
use super::system::MdSystem;
use crate::api::solver::Halt;

/// The number of steps between checks of a slab with an open side.
const PERIOD: u64 = 100;
/// A new grid is made for this multiple of the current thickness.
const GROWTH: f64 = 1.3;
/// A warning is given when the thickness that the grid covers grows to this many heights of the box.
const WARNING_HEIGHTS: f64 = 4.0;

/// The slab's normal axis, if the model uses PME in a slab and atoms can move along that axis.
fn normal(model: &MdModel) -> Option<usize> {
    model.electrostatics?.pme_resolution()?;
    slab_normal(&model.domain).filter(|&axis| axis < model.domain.dimensions)
}

fn has_open_side(model: &MdModel, axis: usize) -> bool {
    !model.domain.is_wall(2 * axis) || !model.domain.is_wall(2 * axis + 1)
}

fn spread(coordinates: impl Iterator<Item = f64>) -> f64 {
    let (low, high) = coordinates.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), coordinate| {
        (low.min(coordinate), high.max(coordinate))
    });
    (high - low).max(0.0)
}

/// The thickness for a slab's first PME grid, given the positions of its charges. Zero for any other box.
pub(super) fn initial_thickness(model: &MdModel, charges: impl Iterator<Item = DVec3>) -> f64 {
    let Some(axis) = normal(model) else { return 0.0 };
    let coordinates = charges.map(|point| point[axis] - model.domain.origin[axis]);
    match has_open_side(model, axis) {
        true => spread(coordinates) + 2.0 * model.cutoff,
        // Frozen atoms may lie behind a wall.
        false => spread(coordinates.chain([0.0, box_thickness(&model.domain)])),
    }
}

/// The slab's normal axis, if its charges can spread along that axis without limit.
fn open_normal(model: &MdModel) -> Option<usize> {
    normal(model).filter(|&axis| has_open_side(model, axis))
}

/// The number of steps between checks, if the model needs any.
pub(super) fn period(model: &MdModel) -> Option<u64> {
    open_normal(model).map(|_| PERIOD)
}

/// If a check is due, makes sure that the grid will hold the charges until the next one.
pub(super) fn grow_grid_if_due(system: &mut MdSystem, warnings: &mut Vec<String>) -> Result<(), Halt> {
    let Some(axis) = open_normal(&system.model).filter(|_| system.step().is_multiple_of(PERIOD)) else {
        return Ok(());
    };
    let thickness = thickness_until_next_check(system, axis)?;
    if thickness <= system.mapping.slab_thickness {
        return Ok(());
    }
    if !system.pme_grid_within_limits(GROWTH * thickness) {
        return Err(Halt::Explained {
            cause: format!(
                "charges have flown {} apart through an open side, which is more than the PME grid can cover",
                system.model.units.format_length(thickness)
            ),
            help: "make both sides of that axis walls in `box.boundary`, as far from the liquid as you like",
        });
    }
    let far = WARNING_HEIGHTS * system.model.cutoff.max(box_thickness(&system.model.domain));
    if system.mapping.slab_thickness < far && GROWTH * thickness >= far {
        warnings.push(
            "charges are flying off through an open side, so the PME grid grows and the run slows until it \
             must stop; walls in `box.boundary` keep them"
                .into(),
        );
    }
    system.regrid(GROWTH * thickness)
}

/// The extent of the charges along `axis` if they keep their velocities for one period, plus a cutoff.
fn thickness_until_next_check(system: &MdSystem, axis: usize) -> Result<f64, Halt> {
    let flight_time = PERIOD as f64 * f64::from(system.integrator.dt);
    let mut thickness = 0.0;
    system.inspect(|columns| {
        let atoms = columns.positions.iter().zip(&columns.images).zip(&columns.velocities);
        let coordinates = atoms
            .filter(|((position, _), stored)| {
                system.counts.topology.charge(stored.id as usize, position.species()) != 0.0
            })
            .flat_map(|((position, &image), stored)| {
                let coordinate = system.mapping.to_box(position.fixed, image).0[axis];
                [coordinate, coordinate + f64::from(stored.value[axis]) * flight_time]
            });
        thickness = spread(coordinates) + system.model.cutoff;
    })?;
    Ok(thickness)
}
