//! Keeps the PME grid of a slab (a box that is periodic along two axes) tall enough for its charges.
//!
//! Between walls, the slab's thickness is fixed. Through an open side the charges can spread, so their extent
//! is checked at intervals, and the grid is made taller before they outgrow it.

use glam::DVec3;

use super::forces::electrostatics::{box_thickness, slab_normal};
use super::model::MdModel;
use super::solver::MdSolver;
use crate::api::solver::Halt;

/// The number of steps between checks of a slab with an open side.
pub(super) const PERIOD: u64 = 100;
/// A new grid is made for this multiple of the current thickness.
const GROWTH: f64 = 1.3;
/// A warning is given when the grid grows to this many heights of the box.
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
    let (low, high) = coordinates
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), place| (low.min(place), high.max(place)));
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

impl MdSolver {
    /// The axis across the slab, if its charges can spread along it without limit.
    pub(super) fn open_slab_normal(&self) -> Option<usize> {
        normal(&self.model).filter(|&axis| has_open_side(&self.model, axis))
    }

    /// Makes sure that the grid will hold the charges until the next look.
    pub(super) fn grow_slab_grid(&mut self, axis: usize) -> Result<(), Halt> {
        let flight_time = PERIOD as f64 * f64::from(self.step_params.dt);
        let mut thickness = 0.0;
        self.backend.inspect(&mut |columns, _| {
            let atoms = columns.positions.iter().zip(&columns.images).zip(&columns.velocities);
            let coordinates = atoms
                .filter(|((position, _), stored)| {
                    self.counts.assembly.charge(stored.id as usize, position.species()) != 0.0
                })
                .flat_map(|((position, &image_flags), stored)| {
                    let place = self.mapping.to_box(position.fixed, image_flags).0[axis];
                    [place, place + f64::from(stored.value[axis]) * flight_time]
                });
            thickness = spread(coordinates) + self.model.cutoff;
        })?;
        if thickness <= self.mapping.slab_thickness {
            return Ok(());
        }
        if !self.pme_grid_within_limits(GROWTH * thickness) {
            return Err(Halt::Explained {
                cause: format!(
                    "charges have flown {} apart through an open side, which is more than the PME grid can cover",
                    self.model.units.format_length(thickness)
                ),
                help: "make both sides of that axis walls in `box.boundary`, as far from the liquid as you like",
            });
        }
        let far = WARNING_HEIGHTS * self.model.cutoff.max(box_thickness(&self.model.domain));
        if self.mapping.slab_thickness < far && GROWTH * thickness >= far {
            self.warnings.push(
                "charges are flying off through an open side, so the PME grid grows and the run slows until it must stop; \
                 walls in `box.boundary` keep them"
                    .into(),
            );
        }
        self.regrid(GROWTH * thickness)
    }
}
