//! Turns the sums of a measurement into observables: temperature, energies and pressure.

use glam::DVec3;
use meniscus_kernels::layout::{EnergyTerm, ThermostatParams, Totals};

use super::energy_terms::EnergyPart;
use super::forces::electrostatics::Electrostatics;
use super::forces::restraint::settings::{Restraint, RestraintKind};
use super::integrate::thermostat::com_velocity;
use super::system::MdSystem;
use crate::api::observables::Observables;

/// Σ m v ⊗ v without the motion of the center of mass. Along a driven flow, where the streaming velocity is
/// unknown, the diagonal is the mean of the other axes.
fn thermal_kinetic_tensor(thermostat: &ThermostatParams, totals: &Totals, dimensions: usize) -> [f64; 6] {
    const COMPONENTS: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];
    let drift = com_velocity(thermostat, totals.momentum.into());
    let flows = |axis: usize| thermostat.flow_axes >> axis & 1 == 1;
    let axes_across = dimensions as f64 - f64::from(thermostat.flow_axes.count_ones());
    std::array::from_fn(|k| match COMPONENTS[k] {
        (a, b) if flows(a) && a == b => twice_thermal_energy(thermostat, totals) / axes_across,
        (a, b) if flows(a) && flows(b) => 0.0,
        (a, b) => {
            let component = totals.kinetic_tensor[k] - thermostat.total_mass * drift[a] * drift[b];
            if a == b { component.max(0.0) } else { component }
        }
    })
}

/// Σ m v² over the degrees of freedom that count toward the temperature.
pub(super) fn twice_thermal_energy(thermostat: &ThermostatParams, totals: &Totals) -> f64 {
    let drift = com_velocity(thermostat, totals.momentum.into());
    let across_flow = (0..3).filter(|axis| thermostat.flow_axes >> axis & 1 == 0);
    across_flow
        .map(|axis| {
            (totals.kinetic_tensor[axis] - thermostat.total_mass * drift[axis] * drift[axis]).max(0.0)
        })
        .sum()
}

/// The energy and the diagonal of the virial that a net charge adds under PME. The part that frozen atoms
/// have among themselves is left out, as all their mutual energy is.
fn net_charge_term(system: &MdSystem) -> (f64, DVec3) {
    let charge2 = system.counts.net_charge.powi(2) - system.counts.frozen_charge.powi(2);
    let term = |coulomb: Electrostatics| {
        coulomb.net_charge_term(charge2, &system.model.domain, system.mapping.slab_thickness)
    };
    system.model.electrostatics.map(term).unwrap_or_default()
}

/// The initial volume divided by the current one. The tail corrections are proportional to it.
fn compression(system: &MdSystem) -> f64 {
    system.initial_domain.volume() / system.model.domain.volume()
}

/// In internal units: xx, yy, zz, xy, xz, yz.
pub(super) fn pressure_tensor(system: &MdSystem, totals: &Totals) -> [f64; 6] {
    let domain = &system.model.domain;
    let kinetic = thermal_kinetic_tensor(&system.integrator.thermostat, totals, domain.dimensions);
    let (_, net_charge_virial) = net_charge_term(system);
    let tail = system.counts.tail_virial * compression(system) / domain.dimensions as f64;
    let correction = |k: usize| if k < domain.dimensions { tail + net_charge_virial[k] } else { 0.0 };
    std::array::from_fn(|k| (kinetic[k] + totals.virial[k] + correction(k)) / domain.volume())
}

/// For each distance restraint: the distance, the force with which the spring lengthens it, and the work.
fn restraint_readings(system: &MdSystem, totals: &Totals) -> impl Iterator<Item = f64> {
    let restraints = &system.model.restraints;
    (0..restraints.len())
        .filter(|&number| matches!(restraints[number].kind, RestraintKind::Distance { .. }))
        .flat_map(move |number| {
            let setting = system.integrator.restraints[number];
            let distance = totals.restraint_distances[number];
            [
                distance,
                setting.k * (setting.length_at(system.step()) - distance),
                system.step_state.work[number],
            ]
        })
}

/// One row of `thermo.csv`.
pub(super) fn observables(system: &MdSystem, totals: &Totals) -> Observables {
    let MdSystem { model, counts, .. } = system;
    let thermostat = &system.integrator.thermostat;
    let domain = &model.domain;
    let tensor = domain.sized.then(|| pressure_tensor(system, totals).map(|part| model.units.pressure(part)));
    let pressure =
        |tensor: [f64; 6]| tensor[..domain.dimensions].iter().sum::<f64>() / domain.dimensions as f64;
    let temperature = (thermostat.degrees_of_freedom > 0.0)
        .then(|| twice_thermal_energy(thermostat, totals) / thermostat.degrees_of_freedom);
    let kinetic = totals.kinetic_tensor[..3].iter().sum::<f64>() / 2.0;
    let (net_charge_energy, _) = net_charge_term(system);
    let tail_energy = counts.tail_energy * compression(system);
    let potential = totals.interaction_energy + totals.external_energy + tail_energy + net_charge_energy;
    let energy_of = |part: EnergyPart| match part {
        EnergyPart::Term(term @ EnergyTerm::Coulomb) => totals.energies[term as usize] + net_charge_energy,
        EnergyPart::Term(term) => totals.energies[term as usize],
        EnergyPart::DispersionCorrection => tail_energy,
        EnergyPart::External => totals.external_energy,
    };
    let mut columns = vec![
        ("temperature", temperature.map(|energy| model.units.temperature(energy))),
        ("kinetic", Some(kinetic)),
        ("potential", Some(potential)),
        ("total", Some(kinetic + potential)),
        ("pressure", tensor.map(pressure)),
    ];
    if system.reports_volume {
        let density = model.units.density(counts.mass / domain.volume());
        columns.extend([("volume", Some(domain.volume())), ("density", Some(density))]);
    }
    if model.writes_energy_terms {
        columns.extend(system.energy_parts.iter().map(|&part| (part.column(), Some(energy_of(part)))));
    }
    // A command may have switched gravity on since the columns were fixed.
    let is_new = totals.external_energy != 0.0 && !system.energy_parts.contains(&EnergyPart::External);
    let parts = system.energy_parts.iter().copied().chain(is_new.then_some(EnergyPart::External));
    Observables {
        energies: parts.map(|part| (part.name(), energy_of(part))).collect(),
        step: system.step(),
        time: system.time(),
        columns,
        gauges: Restraint::columns(&model.restraints)
            .into_iter()
            .zip(restraint_readings(system, totals))
            .collect(),
        pressure_tensor: tensor,
    }
}
