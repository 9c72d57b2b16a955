//! Reads a stage's `barostat`.

use super::stages::read_ramp;
use crate::base::units::{QuantityKind, Units};
use crate::io::formats::FileBarostat;
use crate::md::integrate::barostat::Barostat;
use crate::md::model::{MdModel, MdStage};
use crate::scene::reader::{Entry, Sign};
use crate::space::AXES;

/// The default and the shortest coupling time, in steps.
const DEFAULT_COUPLING_STEPS: f64 = 2000.0;
const MIN_COUPLING_STEPS: f64 = 20.0;
/// Initial estimates of the compressibility: roughly the Lennard-Jones liquid's, and water's in 1/bar.
const REDUCED_COMPRESSIBILITY: f64 = 0.05;
const PHYSICAL_COMPRESSIBILITY: f64 = 4.5e-5;

/// The barostat of a stage that has a thermostat and no `barostat`, if the imported topology has one.
pub(super) fn from_topology(file: FileBarostat, model: &MdModel, stage: &MdStage) -> Option<Barostat> {
    let is_periodic = (0..3).all(|axis| model.domain.is_periodic(axis));
    stage.thermostat().filter(|_| is_periodic).map(|_| Barostat {
        pressures: [Some([file.pressure_in_bar / model.units.pressure(1.0); 2]); 3],
        coupled_axes: if file.is_semi_isotropic { 2 } else { 3 },
        time: DEFAULT_COUPLING_STEPS * stage.dt(),
        compressibility: PHYSICAL_COMPRESSIBILITY * model.units.pressure(1.0),
        is_compressibility_chosen: false,
    })
}

pub(super) fn read(entry: &Entry, model: &MdModel, stage: &MdStage) -> Option<Barostat> {
    let domain = &model.domain;
    let units = model.units;
    let dt = stage.dt();
    let section = entry.section(&["pressure", "time", "compressibility"])?;
    let axes = &AXES[..domain.dimensions];
    let positive = |name, kind| section.optional(name, |value| value.quantity(kind, Sign::Positive));
    let time = positive("time", QuantityKind::TIME);
    let compressibility = positive("compressibility", QuantityKind::COMPRESSIBILITY);
    let given = section
        .require("pressure", "give a pressure, [from, to] for a ramp, or a table by axis: { z = … }")?;
    let ramp = |value: &Entry| read_ramp(value, QuantityKind::PRESSURE, Sign::Any, "pressures");
    let mut pressures = [None; 3];
    let mut coupled_axes = 0;
    if given.is_table() {
        let by_axis = given.section(&[axes, &["xy"][..axes.len() - 2]].concat())?;
        for (pressure, axis) in pressures.iter_mut().zip(axes) {
            *pressure = by_axis.optional(axis, ramp)?;
        }
        if let Some(lateral) = by_axis.get("xy") {
            by_axis.forbid(&["x", "y"], "together with `xy`");
            pressures[..2].fill(Some(ramp(&lateral)?));
            coupled_axes = 2;
        }
        if by_axis.entries().next().is_none() {
            return given.reject("no axis has a pressure", "write { z = … }, or one pressure for all");
        }
    } else {
        pressures[..axes.len()].fill(Some(ramp(&given)?));
        coupled_axes = axes.len();
    }
    if stage.thermostat().is_none() {
        return entry.reject("a barostat needs a thermostat", "add `thermostat.bussi = { temperature = … }`");
    }
    if let Some(axis) = (0..axes.len()).find(|&axis| !domain.is_periodic(axis)) {
        let message = format!("a barostat needs a periodic box, but {} is not periodic", axes[axis]);
        return entry.reject(message, "set `box.boundary = \"periodic\"`");
    }
    let time = time?.unwrap_or(DEFAULT_COUPLING_STEPS * dt);
    if time < MIN_COUPLING_STEPS * dt {
        let help = format!(
            "use at least {}; 2,000 steps are usual",
            units.format_value(MIN_COUPLING_STEPS * dt, QuantityKind::TIME)
        );
        return section.get("time")?.reject("the barostat is unstable with so short a coupling time", help);
    }
    let default = match units {
        Units::Physical => PHYSICAL_COMPRESSIBILITY * units.pressure(1.0),
        _ => REDUCED_COMPRESSIBILITY,
    };
    Some(Barostat {
        pressures,
        coupled_axes,
        time,
        compressibility: compressibility?.unwrap_or(default),
        is_compressibility_chosen: section.get("compressibility").is_some(),
    })
}
