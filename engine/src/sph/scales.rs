//! The unit of each measured column, and how much it may change in a flow that counts as steady.
//!
//! A flow has little noise, so statistics alone would find a trend in almost every average.

use super::constants::SphConstants;
use super::gauges::columns::{self, Measured};
use super::measure::COLUMNS;
use super::model::SphModel;
use crate::api::solver::ColumnScale;

/// A steady value changes by less than this share of itself during a stage.
const STEADY_SHARE: f64 = 0.01;

/// One for each of the [`COLUMNS`], then one for each column of the gauges.
pub(super) fn column_scales(model: &SphModel, constants: &SphConstants) -> Vec<ColumnScale> {
    let dimensions = model.domain.dimensions;
    let by_dimensions = |in_3d, in_2d| if dimensions == 3 { in_3d } else { in_2d };
    let relative = |unit, absolute| ColumnScale { unit, absolute, relative: STEADY_SHARE };
    let absolute = |unit, absolute| ColumnScale { unit, absolute, relative: 0.0 };
    // The speed of the spurious currents in still water, and the pressure of a tenth of a spacing of depth.
    let speed = 0.005 * constants.reference_speed;
    let length = 0.1 * model.fluid.spacing;
    let pressure = model.fluid.density * constants.reference_speed.powi(2) * length / constants.length_scale;
    let volume = constants.length_scale.powi(dimensions as i32);
    let force = pressure * (10.0 * model.fluid.spacing).powi(dimensions as i32 - 1);
    let energy_unit = by_dimensions("J", "J/m");
    let volume_unit = by_dimensions("m³", "m²");

    let of_column = |name| match name {
        "particles" => relative("", 0.0),
        "kinetic" | "potential" | "elastic" => {
            relative(energy_unit, model.fluid.density * volume * speed * speed)
        }
        "volume" => relative(volume_unit, 0.0),
        "max_speed" => relative("m/s", 4.0 * speed),
        // These are running totals, which grow in a steady flow.
        "work" => absolute(energy_unit, f64::INFINITY),
        _ => absolute(volume_unit, f64::INFINITY),
    };
    let of_gauge = |measured| match measured {
        Measured::Length => absolute("m", length),
        Measured::Angle => absolute("rad", 0.01),
        Measured::Pressure => relative("Pa", pressure),
        Measured::Speed => relative("m/s", speed),
        Measured::AngularSpeed => relative("rad/s", speed / constants.length_scale),
        Measured::Force => relative(by_dimensions("N", "N/m"), force),
        Measured::Torque => relative(by_dimensions("N m", "N m/m"), force * model.fluid.spacing),
        Measured::Impulse => absolute(by_dimensions("N s", "N s/m"), f64::INFINITY),
        Measured::Power => relative(by_dimensions("W", "W/m"), force * speed),
        Measured::FlowRate => {
            relative(by_dimensions("m³/s", "m²/s"), speed * volume / constants.length_scale)
        }
    };
    let gauges = model.gauges.iter().flat_map(|(_, gauge)| columns::of_gauge(model, gauge));
    COLUMNS.into_iter().map(of_column).chain(gauges.map(|(_, measured)| of_gauge(measured))).collect()
}
