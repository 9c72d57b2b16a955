//! The barostat: constant pressure by stochastic cell rescaling (C-rescale; Bernetti and Bussi 2020,
//! doi:10.1063/5.0020514).
//!
//! The host rescales the box every few steps, so the barostat is the same on every back end.

use glam::{DMat3, DVec3, Vec3};

use super::barostat::Barostat;
use super::box_change::deform_box;
use super::compressibility::PressureCoupling;
use super::thermostat::com_velocity;
use crate::api::solver::Halt;
use crate::base::random::{Purpose, random};
use crate::base::statistics::{BlockAverages, Estimate};
use crate::base::units::QuantityKind;
use crate::md::model::MdModel;
use crate::md::observables::pressure_tensor;
use crate::md::system::MdSystem;

/// The largest logarithmic strain that a pressure difference causes in one update.
const MAX_STRAIN: f64 = 0.01;
/// A stage warns if its mean pressure misses the target both by this fraction of the target and by this many
/// standard errors.
const MISSED_FRACTION: f64 = 0.05;
const MISSED_ERRORS: f64 = 6.0;

/// What the barostat keeps between updates, apart from the box itself.
#[derive(Clone, Default)]
pub(in crate::md) struct CellRescaling {
    /// `None` until the current stage's first step, and in a stage without a barostat.
    pub coupling: Option<PressureCoupling>,
    /// For each stage, samples of the pressure minus its target along each axis.
    pub deviations: Vec<BlockAverages>,
}

impl CellRescaling {
    pub(in crate::md) fn enter_stage(&mut self) {
        self.coupling = None;
    }

    /// The number of steps between box updates, if the current stage has a barostat.
    pub(in crate::md) fn period(&self) -> Option<u64> {
        self.coupling.map(|coupling| coupling.period)
    }

    /// Updates the box if the current step is a multiple of the period.
    pub(in crate::md) fn rescale_box_if_due(&mut self, system: &mut MdSystem) -> Result<(), Halt> {
        let Some(barostat) = system.stage().barostat else { return Ok(()) };
        let coupling = PressureCoupling::for_next_step(system, &barostat, self.coupling)?;
        let previous = self.coupling.replace(coupling);
        if !system.step().is_multiple_of(previous.unwrap_or(coupling).period) {
            return Ok(());
        }
        let totals = system.measure_pressure()?;
        let now = |ramp| system.ramp_value(ramp, system.step());
        let deviations = barostat.target.deviations(&pressure_tensor(system, &totals), now);
        self.record(system.stage_index(), deviations);
        let factors = scale_factors(system, &barostat, coupling, deviations);
        rescale(system, factors, totals.momentum.into())
    }

    fn record(&mut self, stage: usize, deviations: [f64; 3]) {
        self.deviations.resize(self.deviations.len().max(stage + 1), BlockAverages::default());
        self.deviations[stage].add(deviations.into());
    }

    /// A warning if a stage's mean pressure clearly differs from its barostat's target.
    pub(in crate::md) fn pressure_warning(&self, model: &MdModel, stage: usize) -> Option<String> {
        let deviations = self.deviations.get(stage).filter(|blocks| blocks.samples > 0)?;
        let targets = model.stages[stage]
            .barostat
            .filter(|own| !own.follows_strain)?
            .target
            .pressures
            .into_iter()
            .flatten()
            .flatten();
        let tolerated = MISSED_FRACTION * targets.fold(0.0, |most: f64, target| most.max(target.abs()));
        let is_missed = |deviation: &Estimate| {
            deviation.error.is_some_and(|error| deviation.mean.abs() > tolerated.max(MISSED_ERRORS * error))
        };
        let deviation = deviations.estimates().into_iter().find(is_missed)?.mean;
        Some(format!(
            "in {} the mean pressure is {} {} the barostat's, so the box has not settled: lengthen the stage, \
             or shorten `barostat.time`",
            model.stages[stage].label,
            model.units.format_value(deviation.abs(), QuantityKind::PRESSURE),
            if deviation > 0.0 { "above" } else { "below" }
        ))
    }
}

/// One Euler step of dε = β (P − P₀) dt/τ + √(2 kT β / (V τ)) dW, where ε is the logarithm of the volume and
/// β the compressibility. Each of the d axes takes 1/d of the drift, and of the variance if it moves alone.
fn scale_factors(
    system: &MdSystem,
    barostat: &Barostat,
    coupling: PressureCoupling,
    deviations: [f64; 3],
) -> DVec3 {
    let domain = &system.model.domain;
    let step = system.step();
    let axes = domain.dimensions as f64;
    let rate = coupling.compressibility * coupling.period as f64 * system.stage().dt() / barostat.time / axes;
    let spread = (2.0 * system.target_temperature(step) * rate / domain.volume()).sqrt();
    // A limit that is smaller than the noise would widen the volume fluctuations of a small gas.
    let max_strain = MAX_STRAIN.max(spread);
    let normal = |axis: usize| random(system.model.seed, step, axis as u32, Purpose::Barostat).normal();
    let factor = |axis: usize| {
        if barostat.target.pressures[axis].is_none() {
            return 1.0;
        }
        let noise = if axis < barostat.target.coupled_axes {
            normal(0) / (barostat.target.coupled_axes as f64).sqrt()
        } else {
            normal(axis)
        };
        let strain = rate * deviations[axis];
        libm::exp(strain.clamp(-max_strain, max_strain) + spread * noise)
    };
    DVec3::from([0, 1, 2].map(factor))
}

/// Scales the box and the positions by `factors`, and the thermal velocities by their inverses.
fn rescale(system: &mut MdSystem, factors: DVec3, momentum: DVec3) -> Result<(), Halt> {
    let velocity_scale = factors.recip();
    deform_box(system, DMat3::from_diagonal(factors), velocity_scale, "the barostat")?;
    // The center of mass must keep its velocity, but the back end scales every velocity in full. The
    // pending offset adds the difference back in the next step.
    let lost_drift = com_velocity(&system.integrator.thermostat, momentum) * (1.0 - velocity_scale);
    let pending = &mut system.step_state.pending;
    pending.offset = (Vec3::from(pending.offset) * velocity_scale.as_vec3() + lost_drift.as_vec3()).into();
    Ok(())
}
