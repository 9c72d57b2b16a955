//! The columns that mechanical tests add to `gauges.csv`.

use glam::DVec3;
use meniscus_kernels::layout::MAX_DRIVEN_GROUPS;

use super::deformation::Deformation;
use super::settings::{COMPONENTS, GroupAction};
use crate::api::solver::Halt;
use crate::md::model::MdModel;
use crate::md::system::measurement::Measurement;
use crate::space::AXES;

/// What one column holds. The first number is that of a group, and the last an axis or a component.
#[derive(Clone, Copy)]
enum Reading {
    Strain(usize),
    Stress(usize),
    GroupForce(usize, usize),
    GroupPosition(usize, usize),
    GroupTemperature(usize),
    IndenterTravel,
    IndenterLoad,
    IndenterForce(usize),
}

fn columns(model: &MdModel) -> Vec<(String, Reading)> {
    let dimensions = model.domain.dimensions;
    let axes = || AXES.into_iter().zip(0..dimensions);
    let stages = || model.stages.iter().map(|stage| &stage.mechanics);
    let components = || {
        COMPONENTS
            .into_iter()
            .enumerate()
            .filter(|(_, (_, axes))| axes[1] < dimensions)
            .map(|(k, (name, _))| (name, k))
    };
    let strained = components().filter(|&(_, k)| stages().any(|stage| stage.strain[k].is_some()));
    let mut all: Vec<_> = strained.map(|(name, k)| (format!("strain.{name}"), Reading::Strain(k))).collect();
    if !all.is_empty() {
        all.extend(components().map(|(name, k)| (format!("stress.{name}"), Reading::Stress(k))));
    }
    for (number, group) in model.driven_groups.iter().enumerate() {
        let ever = |has: fn(&GroupAction) -> bool| stages().any(|stage| has(&stage.groups[number]));
        let name = &group.name;
        if ever(|action| action.velocity.or(action.force).is_some()) {
            all.extend(axes().map(|(axis, k)| (format!("{name}.{axis}"), Reading::GroupPosition(number, k))));
            all.extend(
                axes().map(|(axis, k)| (format!("{name}.force_{axis}"), Reading::GroupForce(number, k))),
            );
        }
        if ever(|action| action.thermostat.is_some()) {
            all.push((format!("{name}.temperature"), Reading::GroupTemperature(number)));
        }
    }
    if model.indenter.is_some() {
        all.extend([
            ("indenter.travel".into(), Reading::IndenterTravel),
            ("indenter.force".into(), Reading::IndenterLoad),
        ]);
        all.extend(axes().map(|(axis, k)| (format!("indenter.force_{axis}"), Reading::IndenterForce(k))));
    }
    all
}

pub(crate) fn names(model: &MdModel) -> impl Iterator<Item = String> + use<> {
    columns(model).into_iter().map(|(name, _)| name)
}

/// `pressures` is the pressure tensor of the measurement, in the units of `thermo.csv`.
pub(in crate::md) fn read(
    measurement: &mut Measurement,
    deformation: &Deformation,
    pressures: [f64; 6],
) -> Result<Vec<(String, f64)>, Halt> {
    let (group_count, indenter) =
        (measurement.system().model.driven_groups.len(), measurement.system().model.indenter);
    let sums = (0..group_count).map(|number| measurement.sum_group(number)).collect::<Result<Vec<_>, _>>()?;
    let on_indenter = match indenter {
        Some(_) => -DVec3::from(measurement.sum_group(MAX_DRIVEN_GROUPS)?.force) + 0.0,
        None => DVec3::ZERO,
    };
    let system = measurement.system();
    let (model, mapping) = (&system.model, &system.mapping);
    let volume_ratio = system.counts.material_volume.map_or(1.0, |volume| model.domain.volume() / volume);
    let value = |reading: Reading| match reading {
        Reading::Strain(k) => deformation.total[k],
        Reading::Stress(k) => -pressures[k] * volume_ratio,
        Reading::GroupForce(number, axis) => sums[number].force[axis],
        Reading::GroupPosition(number, axis) => {
            let mean = DVec3::from(sums[number].position) / model.driven_groups[number].ids.len() as f64;
            (mapping.origin + mapping.fixed_point_unit * mean)[axis]
        }
        Reading::GroupTemperature(number) if sums[number].mobile_count < 2.0 => 0.0,
        Reading::GroupTemperature(number) => {
            let own = &sums[number];
            let thermal = own.twice_kinetic - DVec3::from(own.momentum).length_squared() / own.mobile_mass;
            model.units.temperature(thermal / (model.domain.dimensions as f64 * (own.mobile_count - 1.0)))
        }
        Reading::IndenterTravel => indenter.map_or(0.0, |own| own.center.distance(system.indenter_center())),
        Reading::IndenterLoad => on_indenter.length(),
        Reading::IndenterForce(axis) => on_indenter[axis],
    };
    Ok(columns(model).into_iter().map(|(name, reading)| (name, value(reading))).collect())
}
