//! Starts a stage: its clock, its time step and its thermostat.

use glam::Vec3;
use meniscus_kernels::layout::ThermostatParams;

use super::thermostat::com_velocity;
use crate::api::solver::Halt;
use crate::md::clock::StageClock;
use crate::md::mechanics::groups::mark_atoms;
use crate::md::observables::twice_thermal_energy;
use crate::md::setup::{PlacedAtoms, VelocityDraw, draw_maxwell_boltzmann};
use crate::md::system::{HostAtoms, MdSystem};

/// Atoms count as at rest below this fraction of the thermostat's temperature.
const AT_REST: f64 = 1e-6;

/// Makes the stage of this index the current one.
pub(in crate::md) fn enter(system: &mut MdSystem, index: usize) -> Result<(), Halt> {
    system.clock = StageClock {
        stage: Some(index),
        start_step: system.step(),
        start_time: system.time(),
        end_step: system.step() + system.model.stages[index].steps,
    };
    mark_atoms(system)?;
    apply_settings(system)
}

/// Gives the integrator the current stage's time step and thermostat.
pub(in crate::md) fn apply_settings(system: &mut MdSystem) -> Result<(), Halt> {
    let stage = system.stage();
    let dt = stage.dt();
    let settings = stage.thermostat();
    let mut thermostat = system.counts.thermostat_params(&system.model, stage);
    if let Some(settings) = settings {
        thermostat.coupling_time = settings.time;
        thermostat.decay = (-dt / settings.time).exp();
    } else if stage.mechanics.has_group_thermostat() {
        // Atoms outside those groups then feel no friction.
        thermostat.decay = 1.0;
    }
    let previous = std::mem::replace(&mut system.integrator.thermostat, thermostat);
    system.integrator.dt = dt as f32;
    system.update_stage_params();
    if thermostat != previous {
        system.step_state.chain = [0.0; 3];
    }
    if previous.kind == ThermostatParams::LANGEVIN && thermostat.free_axes != 0 && !system.model.has_drift() {
        // Langevin noise leaves the center of mass with a random velocity, which nothing else would remove.
        let leftover = com_velocity(&thermostat, system.measure()?.totals.momentum.into()).as_vec3();
        let pending = &mut system.step_state.pending;
        pending.offset = (Vec3::from(pending.offset) - leftover).into();
    }
    match settings {
        Some(settings) if thermostat.is_global() => {
            draw_velocities_if_at_rest(system, settings.temperature[0])
        }
        _ => Ok(()),
    }
}

/// A thermostat that scales velocities cannot heat atoms that are at rest, so they get Maxwell–Boltzmann
/// velocities at `temperature` (as kT). Their common drift is kept.
fn draw_velocities_if_at_rest(system: &mut MdSystem, temperature: f64) -> Result<(), Halt> {
    let totals = system.measure()?.totals;
    let thermostat = system.integrator.thermostat;
    if twice_thermal_energy(&thermostat, &totals) >= AT_REST * thermostat.degrees_of_freedom * temperature {
        return Ok(());
    }
    let HostAtoms { positions, kinds } = system.host_atoms()?;
    let ids = system.id_share().map(|id| id as u32).collect();
    let atoms = PlacedAtoms { positions, kinds, ids, ranks: system.ranks.clone(), ..PlacedAtoms::default() };
    let mut drawn = vec![[0.0; 3]; atoms.kinds.len()];
    let MdSystem { model, counts, .. } = &*system;
    let step = system.step() + 1;
    system.pool.install(|| {
        draw_maxwell_boltzmann(
            model,
            counts,
            &atoms,
            VelocityDraw { step, first: 0, thermostat: &thermostat, temperature },
            &mut drawn,
        )
    });
    let drifting = ThermostatParams { free_axes: thermostat.free_axes | thermostat.flow_axes, ..thermostat };
    let drift = com_velocity(&drifting, totals.momentum.into()).as_vec3();
    system.replace_velocities(|id| {
        if atoms.is_frozen(id) { [0.0; 3] } else { (Vec3::from(drawn[id]) + drift).into() }
    })
}
