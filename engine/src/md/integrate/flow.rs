//! Separates the streaming velocity of a driven flow from thermal motion.
//!
//! If nothing holds the atoms back, gravity or an initial `velocity` moves them all alike, and subtracting
//! the center-of-mass velocity is enough. Frozen atoms absorb momentum, so a flow past them has an unknown
//! profile. The temperature is then taken from the velocity components across the flow, and the thermostat
//! acts on those alone, as with `compute temp/partial` in LAMMPS. Collisions carry heat to the others.

use glam::DVec3;

use crate::base::diagnostic::{Diagnostic, Key};
use crate::md::model::MdModel;

fn axes_of(vector: DVec3) -> u32 {
    vector.cmpne(DVec3::ZERO).bitmask()
}

fn periodic_axes(model: &MdModel) -> u32 {
    (0..3).map(|axis| u32::from(model.domain.is_periodic(axis)) << axis).sum()
}

fn drift_axes(model: &MdModel) -> u32 {
    model.fills.iter().fold(0, |axes, fill| axes | axes_of(fill.drift))
}

/// A bit for each axis along which the scene drives the atoms, by gravity or by a fill's `velocity`.
pub(crate) fn driven_axes(model: &MdModel) -> u32 {
    axes_of(model.gravity) | drift_axes(model)
}

/// A bit for each periodic axis along which atoms stream past frozen ones. At least one axis is always left
/// to define the temperature.
pub(crate) fn flow_axes(model: &MdModel, has_frozen_and_mobile: bool) -> u32 {
    let leaves_an_axis = |axes: &u32| (axes.count_ones() as usize) < model.domain.dimensions;
    let choices = [driven_axes(model), axes_of(model.gravity)].map(|axes| axes & periodic_axes(model));
    choices.into_iter().find(leaves_an_axis).filter(|_| has_frozen_and_mobile).unwrap_or(0)
}

/// Refuses a flow that leaves no velocity component from which to take the temperature.
pub(crate) fn check(model: &MdModel, has_frozen_and_mobile: bool) -> Result<(), Diagnostic> {
    let pulled = axes_of(model.gravity) & periodic_axes(model);
    if !has_frozen_and_mobile || (pulled.count_ones() as usize) < model.domain.dimensions {
        return Ok(());
    }
    Err(Key::new("gravity").diagnostic(
        "this drives a flow past frozen atoms along every axis, so heat cannot be told from the flow",
        "make one component of `gravity` zero, or make an axis with no flow a wall in `box.boundary`",
    ))
}
