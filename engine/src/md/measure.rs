//! Turns what a back end holds into observables and frames.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use glam::{DVec3, Vec3A, Vec4};
use meniscus_kernels::layout::{ThermostatParams, Totals};
use rayon::prelude::*;

use super::constraints::cluster::HostConstraints;
use super::forces::electrostatics::Electrostatics;
use super::integrate::thermostat::{com_velocity, on_step_velocity};
use super::solver::MdSolver;
use crate::api::frame::Frame;
use crate::api::observables::Observables;
use crate::api::solver::{DeferredFrame, Halt, Solver};

/// Σ m v ⊗ v, less the part that is the drift of the whole. Along a driven flow it is the mean of the other axes.
fn thermal_flux(thermostat_params: &ThermostatParams, totals: &Totals, dimensions: usize) -> [f64; 6] {
    const COMPONENTS: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];
    let drift = com_velocity(thermostat_params, totals.momentum.into());
    let flows = |axis: usize| thermostat_params.flow_axes >> axis & 1 == 1;
    let axes_across = dimensions as f64 - f64::from(thermostat_params.flow_axes.count_ones());
    std::array::from_fn(|k| match COMPONENTS[k] {
        (a, b) if flows(a) && a == b => twice_thermal_energy(thermostat_params, totals) / axes_across,
        (a, b) if flows(a) && flows(b) => 0.0,
        (a, b) => {
            let flux = totals.kinetic_tensor[k] - thermostat_params.total_mass * drift[a] * drift[b];
            if a == b { flux.max(0.0) } else { flux }
        }
    })
}

/// Σ m v² over the bath's degrees of freedom.
pub(super) fn twice_thermal_energy(thermostat_params: &ThermostatParams, totals: &Totals) -> f64 {
    let drift = com_velocity(thermostat_params, totals.momentum.into());
    let across = (0..3).filter(|axis| thermostat_params.flow_axes >> axis & 1 == 0);
    across
        .map(|axis| {
            (totals.kinetic_tensor[axis] - thermostat_params.total_mass * drift[axis] * drift[axis]).max(0.0)
        })
        .sum()
}

/// The energy and the diagonal of the virial that a net charge adds under PME, less the frozen atoms' own part.
fn net_charge_term(solver: &MdSolver) -> (f64, DVec3) {
    let charge2 = solver.counts.net_charge.powi(2) - solver.counts.frozen_charge.powi(2);
    let term = |coulomb: Electrostatics| {
        coulomb.net_charge_term(charge2, &solver.model.domain, solver.mapping.slab_thickness)
    };
    solver.model.electrostatics.map(term).unwrap_or_default()
}

/// What the tail corrections are multiplied by.
fn compression(solver: &MdSolver) -> f64 {
    solver.initial_domain.volume() / solver.model.domain.volume()
}

/// In the model's units: xx, yy, zz, xy, xz, yz.
pub(super) fn pressure_tensor(solver: &MdSolver, totals: &Totals) -> [f64; 6] {
    let domain = &solver.model.domain;
    let flux = thermal_flux(&solver.step_params.thermostat, totals, domain.dimensions);
    let charged = net_charge_term(solver).1;
    let tail = solver.counts.tail_virial * compression(solver) / domain.dimensions as f64;
    let tail = |k: usize| if k < domain.dimensions { tail + charged[k] } else { 0.0 };
    std::array::from_fn(|k| (flux[k] + totals.virial[k] + tail(k)) / domain.volume())
}

pub(super) fn observables(solver: &MdSolver, totals: &Totals) -> Observables {
    let (model, counts, thermostat_params) = (&solver.model, &solver.counts, &solver.step_params.thermostat);
    let domain = &model.domain;
    let tensor = domain.sized.then(|| pressure_tensor(solver, totals).map(|part| model.units.pressure(part)));
    let pressure =
        |tensor: [f64; 6]| tensor[..domain.dimensions].iter().sum::<f64>() / domain.dimensions as f64;
    let temperature = (thermostat_params.degrees_of_freedom > 0.0)
        .then(|| twice_thermal_energy(thermostat_params, totals) / thermostat_params.degrees_of_freedom);
    let kinetic = totals.kinetic_tensor[..3].iter().sum::<f64>() / 2.0;
    let potential = totals.interaction_energy
        + totals.external_energy
        + counts.tail_energy * compression(solver)
        + net_charge_term(solver).0;
    let mut columns = vec![
        ("temperature", temperature.map(|energy| model.units.temperature(energy))),
        ("kinetic", Some(kinetic)),
        ("potential", Some(potential)),
        ("total", Some(kinetic + potential)),
        ("pressure", tensor.map(pressure)),
    ];
    if solver.reports_volume {
        let density = model.units.density(counts.mass / domain.volume());
        columns.extend([("volume", Some(domain.volume())), ("density", Some(density))]);
    }
    Observables {
        step: solver.step(),
        time: solver.time(),
        columns,
        gauges: Vec::new(),
        pressure_tensor: tensor,
    }
}

pub(super) fn frame(solver: &mut MdSolver) -> Result<Frame, Halt> {
    let capture = capture(solver)?;
    Ok(solver.pool.install(capture))
}

/// Works after a fault too. A velocity or force that the fault made meaningless is then zero.
pub(super) fn capture(solver: &mut MdSolver) -> Result<DeferredFrame, Halt> {
    let has_forces = match solver.totals() {
        Err(Halt::Fault(fault)) => matches!(fault, meniscus_kernels::layout::Fault::Unstable { .. }),
        other => other.map(|_| true)?,
    };
    let (model, (columns, forces)) = (&solver.model, solver.backend.download()?);
    let (domain, mapping, pending) = (model.domain.clone(), solver.mapping.clone(), solver.progress.pending);
    let thermostat_params = solver.step_params.thermostat;
    let (species_names, inverse_masses): (Vec<_>, Vec<_>) =
        model.species.iter().map(|species| (species.name.clone(), species.mass.recip() as f32)).unzip();
    let (masses, assembly): (Vec<_>, _) =
        (model.species.iter().map(|species| species.mass).collect(), solver.counts.assembly.clone());
    let (step, time, held) = (
        solver.step(),
        solver.time(),
        solver.minimizer.as_ref().map(|minimizer| minimizer.velocities.clone()),
    );
    Ok(Box::new(move || {
        let places: Vec<_> = columns.velocities.par_iter().map(|_| AtomicU32::new(0)).collect();
        let stored = columns.velocities.par_iter().enumerate();
        stored.for_each(|(index, velocity)| places[velocity.id as usize].store(index as u32, Relaxed));
        let by_id = || places.par_iter().with_min_len(4096).map(|place| place.load(Relaxed) as usize);
        let load = |k: usize| if has_forces { Vec4::from(forces[k]) } else { Vec4::ZERO };
        let finite =
            |vector: Vec3A| if vector.is_finite() { vector.as_dvec3() } else { DVec3::ZERO }.to_array();
        let velocity = |k: usize| match columns.positions[k] {
            position if position.is_frozen() => [0.0; 3],
            position => {
                let acceleration = Vec3A::from_vec4(load(k)) * inverse_masses[position.species()];
                finite(on_step_velocity(
                    columns.velocities[k].value.into(),
                    acceleration,
                    &thermostat_params,
                    &pending,
                ))
            }
        };
        let located = by_id().map(|k| mapping.to_box(columns.positions[k].fixed, columns.images[k]));
        let (positions, images): (Vec<_>, _) =
            located.map(|(point, image)| (point.to_array(), image)).unzip();
        let species: Vec<_> = by_id().map(|k| columns.positions[k].species() as u32).collect();
        let velocities = held.unwrap_or_else(|| {
            let (mut all, rigging): (Vec<_>, _) = (
                by_id().map(velocity).collect(),
                HostConstraints { assembly: &assembly, domain: &domain, masses: masses.clone() },
            );
            rigging.project(0, &mut all, |id| (positions[id].into(), species[id] as usize));
            all
        });
        Frame {
            step,
            time,
            origin: domain.origin.into(),
            cell: domain.sized.then(|| domain.cell.to_cols_array_2d()),
            periodic: [0, 1, 2].map(|axis| domain.is_periodic(axis)),
            has_walls: domain.has_walls(),
            species_names,
            masses,
            is_flat: domain.dimensions == 2,
            assembly,
            species,
            ids: (0..places.len() as u32).into_par_iter().collect(),
            fields: Vec::new(),
            frozen: by_id().map(|k| columns.positions[k].is_frozen()).collect(),
            energies: by_id().map(|k| load(k).w.into()).collect(),
            solids: Vec::new(),
            positions,
            images,
            velocities,
            forces: by_id().map(|k| finite(Vec3A::from_vec4(load(k)))).collect(),
        }
    }))
}
