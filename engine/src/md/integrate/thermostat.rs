//! The global thermostats, Bussi (stochastic velocity rescaling) and Nosé–Hoover chain, which scale all
//! velocities by one factor. The Langevin thermostat acts on each atom inside the integrator instead.
//!
//! This is the host's copy, which the CPU back end calls after each step; its CUDA twin is
//! `kernels/cuda/md/thermostat.cuh`.
//!
//! The factor is computed between the drift and the closing half kick, because a fused step ends there and
//! the sums over atoms are complete. At that point the kinetic energy exceeds its on-step value by
//! Σ m (a dt/2)² / 2 on average; without correcting for that, a liquid would run 0.2% cold. The motion of the
//! center of mass is neither counted nor scaled, so it cannot be pumped up (the "flying ice cube").
//! In a driven flow, only the velocity components across the flow are counted and scaled: see `flow.rs`.

use glam::{BVec3A, DVec3, Vec3A};
use meniscus_kernels::layout::{
    Fault, IntegratorParams, PendingUpdate, StepState, ThermostatDraw, ThermostatParams,
};

use crate::base::random::{Purpose, chi_squared, random};

/// Sums over the atoms after the drift of a step, before its closing half kick.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct StepSums {
    pub momentum: DVec3,
    pub kinetic: f64,
    /// Σ m (a dt/2)² / 2: the mean excess of this half-step kinetic energy over the on-step one.
    pub excess: f64,
}

impl StepSums {
    pub(crate) fn add(&mut self, other: &Self) {
        self.momentum += other.momentum;
        self.kinetic += other.kinetic;
        self.excess += other.excess;
    }
}

/// The velocity at the time of the positions: the stored velocity with the pending thermostat scaling and
/// closing half kick applied.
#[inline(always)]
pub(crate) fn on_step_velocity(
    stored: Vec3A,
    acceleration: Vec3A,
    thermostat: &ThermostatParams,
    pending: &PendingUpdate,
) -> Vec3A {
    let rescaling =
        across_flow(thermostat, stored) * pending.scale_minus_one + Vec3A::from_array(pending.offset);
    stored + rescaling + acceleration * pending.kick
}

/// `vector` without its components along a driven flow.
#[inline(always)]
pub(crate) fn across_flow(thermostat: &ThermostatParams, vector: Vec3A) -> Vec3A {
    if thermostat.flow_axes == 0 {
        return vector;
    }
    let [x, y, z] = [1, 2, 4].map(|bit| thermostat.flow_axes & bit != 0);
    Vec3A::select(BVec3A::new(x, y, z), Vec3A::ZERO, vector)
}

/// The velocity of the center of mass along the axes where momentum is conserved, and zero along the rest.
pub(crate) fn com_velocity(thermostat: &ThermostatParams, momentum: DVec3) -> DVec3 {
    let along = |axis: usize| {
        if thermostat.free_axes >> axis & 1 == 1 { momentum[axis] / thermostat.total_mass } else { 0.0 }
    };
    DVec3::from_array(std::array::from_fn(along))
}

/// The thermostat's target and random numbers for one step. They depend only on the seed and the step, so
/// the host draws them for a whole batch in advance.
pub(crate) fn thermostat_draw(
    thermostat: &ThermostatParams,
    seed: u64,
    step: u64,
    temperature: f64,
) -> ThermostatDraw {
    if thermostat.kind != ThermostatParams::BUSSI {
        return ThermostatDraw { temperature, ..ThermostatDraw::default() };
    }
    let bits = |k| random(seed, step, k, Purpose::Bussi);
    ThermostatDraw {
        temperature,
        normal: bits(0).normal(),
        chi2: chi_squared(thermostat.degrees_of_freedom - 1.0, |k| bits(k + 1)),
    }
}

/// The Bussi scale factor (Bussi, Donadio and Parrinello 2007, doi:10.1063/1.2408420).
fn bussi_scale(thermostat: &ThermostatParams, draw: ThermostatDraw, kinetic: f64) -> f64 {
    let fraction = (1.0 - thermostat.decay) * draw.temperature / (2.0 * kinetic);
    let along = thermostat.decay.sqrt() + draw.normal * fraction.sqrt();
    (along * along + fraction * draw.chi2).sqrt()
}

/// Advances a Nosé–Hoover chain of three by one step, and returns its scale factor (Martyna, Klein and
/// Tuckerman 1992, doi:10.1063/1.463940). The chain's masses are N kT τ², kT τ² and kT τ².
fn nose_hoover_scale(
    thermostat: &ThermostatParams,
    temperature: f64,
    kinetic: f64,
    dt: f64,
    chain: &mut [f64; 3],
) -> f64 {
    let rate2 = 1.0 / (thermostat.coupling_time * thermostat.coupling_time);
    let push = |chain: &mut [f64; 3], link: usize, kinetic: f64| {
        let drive = match link {
            0 => rate2 * (2.0 * kinetic / (thermostat.degrees_of_freedom * temperature) - 1.0),
            1 => thermostat.degrees_of_freedom * chain[0] * chain[0] - rate2,
            _ => chain[link - 1] * chain[link - 1] - rate2,
        };
        let drag = chain.get(link + 1).map_or(1.0, |next| (-dt / 4.0 * next).exp());
        chain[link] = (chain[link] * drag + dt / 2.0 * drive) * drag;
    };
    (0..3).rev().for_each(|link| push(chain, link, kinetic));
    let scale = (-dt * chain[0]).exp();
    (0..3).for_each(|link| push(chain, link, kinetic * scale * scale));
    scale
}

/// Computes the step's scale factor and records it in `step_state.pending`. The next step applies it to the
/// stored velocities; a measurement applies it to a copy.
fn compute_thermostat_scale(
    thermostat: &ThermostatParams,
    draw: ThermostatDraw,
    sums: &StepSums,
    dt: f64,
    step_state: &mut StepState,
) {
    let com_velocity = com_velocity(thermostat, sums.momentum);
    let thermal = sums.kinetic - com_velocity.dot(sums.momentum) / 2.0;
    let kinetic = (thermal - sums.excess).max(thermal / 2.0);
    let scale = match thermostat.kind {
        _ if kinetic <= 0.0 => 1.0,
        ThermostatParams::BUSSI => bussi_scale(thermostat, draw, kinetic),
        _ => nose_hoover_scale(thermostat, draw.temperature, kinetic, dt, &mut step_state.chain),
    };
    step_state.pending.scale_minus_one = (scale - 1.0) as f32;
    step_state.pending.offset = ((1.0 - scale) * com_velocity).as_vec3().to_array();
}

/// Completes a step on the host, once the sums over all atoms are known. After an error the caller must keep the old
/// positions.
pub(crate) fn end_step(
    integrator: &IntegratorParams,
    draw: ThermostatDraw,
    sums: &StepSums,
    unstable_id: Option<u32>,
    step_state: &mut StepState,
) -> Result<(), Fault> {
    if let Some(id) = unstable_id {
        // A pending half kick backward recovers the velocities that go with the old positions.
        step_state.pending = PendingUpdate { kick: -integrator.dt / 2.0, ..PendingUpdate::default() };
        return Err(Fault::Unstable { id });
    }
    step_state.pending = PendingUpdate { kick: integrator.dt / 2.0, ..PendingUpdate::default() };
    if integrator.thermostat.is_global() {
        compute_thermostat_scale(&integrator.thermostat, draw, sums, integrator.dt.into(), step_state);
    }
    step_state.step += 1;
    Ok(())
}
