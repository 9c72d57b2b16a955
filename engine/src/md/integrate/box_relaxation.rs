//! Relaxes the edges of the box during a minimization, until the pressure along them has its target.
//!
//! Each step strains the box by its pressure's excess over the response of the pressure to a uniform strain. That
//! is the stiffest way to strain a solid, and moving the atoms only softens it, so the step does not overshoot.

use glam::{DMat3, DVec3};

use super::barostat::PressureTarget;
use super::box_change::{deform_box, pressure_response, static_pressures};
use crate::api::solver::Halt;
use crate::md::system::MdSystem;

/// The box takes a step once in this many steps of the atoms, and whenever the forces on those have converged.
pub(super) const PERIOD: u64 = 10;
const LARGEST_STRAIN: f64 = 0.005;
/// The box has settled when its next step would be a smaller strain than this.
const SETTLED_STRAIN: f64 = 1e-6;

/// Takes one step, unless the box has settled. Returns whether it has.
pub(super) fn step(system: &mut MdSystem, target: &PressureTarget) -> Result<bool, Halt> {
    let pressures = static_pressures(system)?;
    let excess = DVec3::from(target.deviations(&pressures.to_array(), |[pressure, _]| pressure));
    let response = pressure_response(system, pressures, target.axes())?;
    // Far from its minimum the response may vanish or have the wrong sign.
    let largest = excess.abs().max_element();
    let strain = excess / response.max(largest / LARGEST_STRAIN).max(f64::MIN_POSITIVE);
    if strain.abs().max_element() < SETTLED_STRAIN {
        return Ok(true);
    }
    deform_box(system, DMat3::from_diagonal(1.0 + strain), DVec3::ONE, "the relaxation").map(|()| false)
}
