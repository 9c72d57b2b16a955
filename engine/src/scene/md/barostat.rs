//! Reads a stage's `barostat`.

use super::stages::read_ramp;
use crate::base::units::{QuantityKind, Units};
use crate::io::formats::FileBarostat;
use crate::md::integrate::barostat::{Barostat, PressureTarget};
use crate::md::model::{MdModel, MdStage};
use crate::scene::reader::{Entry, Sign};
use crate::space::AXES;

/// The default and the shortest coupling time, in steps.
const DEFAULT_COUPLING_STEPS: f64 = 2000.0;
const MIN_COUPLING_STEPS: f64 = 20.0;
/// The default while the box is strained. The free axes then lag behind by about half of it.
const COUPLING_STEPS_UNDER_STRAIN: f64 = 100.0;
/// Initial estimates of the compressibility: roughly the Lennard-Jones liquid's, and water's in 1/bar.
const REDUCED_COMPRESSIBILITY: f64 = 0.05;
const PHYSICAL_COMPRESSIBILITY: f64 = 4.5e-5;

/// The barostat of a stage that has a thermostat and no `barostat`, if the imported topology has one.
pub(super) fn from_topology(file: FileBarostat, model: &MdModel, stage: &MdStage) -> Option<Barostat> {
    let is_periodic = (0..3).all(|axis| model.domain.is_periodic(axis));
    stage.thermostat().filter(|_| is_periodic && !stage.mechanics.strains_box()).map(|_| Barostat {
        target: PressureTarget {
            pressures: [Some([file.pressure_in_bar / model.units.pressure(1.0); 2]); 3],
            coupled_axes: if file.is_semi_isotropic { 2 } else { 3 },
        },
        follows_strain: false,
        time: DEFAULT_COUPLING_STEPS * stage.dt(),
        compressibility: PHYSICAL_COMPRESSIBILITY * model.units.pressure(1.0),
        is_compressibility_chosen: false,
    })
}

/// Reads one pressure, a ramp, or a table of those by axis. While the box is strained, one pressure applies to
/// each of the other periodic axes on its own.
pub(super) fn read_target(given: &Entry, model: &MdModel, stage: &MdStage) -> Option<PressureTarget> {
    let axes = &AXES[..model.domain.dimensions];
    let is_strained = |axis: usize| stage.mechanics.strain[axis].is_some();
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
    } else if stage.mechanics.strains_box() {
        let ramp = ramp(given)?;
        pressures =
            [0, 1, 2].map(|axis| (model.domain.is_periodic(axis) && !is_strained(axis)).then_some(ramp));
    } else {
        pressures[..axes.len()].fill(Some(ramp(given)?));
        coupled_axes = axes.len();
    }
    if let Some(axis) = (0..3).find(|&axis| is_strained(axis) && pressures[axis].is_some()) {
        return given.reject(
            format!("`deform` already sets the length along {}", AXES[axis]),
            "give a pressure only along the other axes",
        );
    }
    match pressures.iter().any(Option::is_some) {
        true => Some(PressureTarget { pressures, coupled_axes }),
        false if given.is_table() => {
            given.reject("no axis has a pressure", "write { z = … }, or one pressure for all")
        }
        false => given.reject(
            "no periodic axis is left for this pressure",
            "remove it: a free surface is at zero pressure",
        ),
    }
}

/// The box can change only along periodic axes, and with charges only if all are. `what` names the change.
pub(super) fn check_periodic(
    entry: &Entry,
    model: &MdModel,
    what: &str,
    changes: impl Fn(usize) -> bool,
) -> Option<()> {
    let domain = &model.domain;
    let needs_period = |axis: usize| changes(axis) || model.electrostatics.is_some();
    if let Some(axis) = (0..domain.dimensions).find(|&axis| needs_period(axis) && !domain.is_periodic(axis)) {
        let message = format!("{what} needs a periodic box, but {} is not periodic", AXES[axis]);
        let others = if model.electrostatics.is_none() { ", or name only periodic axes" } else { "" };
        return entry.reject(message, format!("set `box.boundary = \"periodic\"`{others}"));
    }
    if domain.sized {
        Some(())
    } else {
        entry.reject(format!("{what} needs the volume of the box"), "give `size` in [box]")
    }
}

pub(super) fn read(entry: &Entry, model: &MdModel, stage: &MdStage) -> Option<Barostat> {
    let units = model.units;
    let dt = stage.dt();
    let section = entry.section(&["pressure", "time", "compressibility"])?;
    let positive = |name, kind| section.optional(name, |value| value.quantity(kind, Sign::Positive));
    let time = positive("time", QuantityKind::TIME);
    let compressibility = positive("compressibility", QuantityKind::COMPRESSIBILITY);
    let given = section
        .require("pressure", "give a pressure, [from, to] for a ramp, or a table by axis: { z = … }")?;
    let target = read_target(&given, model, stage)?;
    if stage.thermostat().is_none() {
        return entry.reject("a barostat needs a thermostat", "add `thermostat.bussi = { temperature = … }`");
    }
    check_periodic(entry, model, "a barostat", |axis| target.pressures[axis].is_some())?;
    let follows_strain = stage.mechanics.strains_box();
    let time = time?
        .unwrap_or(dt * if follows_strain { COUPLING_STEPS_UNDER_STRAIN } else { DEFAULT_COUPLING_STEPS });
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
        target,
        follows_strain,
        time,
        compressibility: compressibility?.unwrap_or(default),
        is_compressibility_chosen: section.get("compressibility").is_some(),
    })
}
