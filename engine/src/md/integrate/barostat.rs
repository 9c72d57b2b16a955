//! Constant pressure by stochastic cell rescaling: Bernetti and Bussi 2020, doi:10.1063/5.0020514.
//!
//! The box is stretched every few steps, on the host, so that is the same on both back ends.
//! Particles keep their coordinates on the torus, whose quanta change in length.

use glam::{DMat3, DVec3, Vec3};
use meniscus_kernels::layout::BoxScaling;
use serde::{Deserialize, Serialize};

use super::compressibility::PressureCoupling;
use super::frozen::FrozenSolids;
use super::thermostat::com_velocity;
use crate::api::solver::{Halt, Solver};
use crate::base::random::{Purpose, random};
use crate::base::statistics::{BlockAverages, Estimate};
use crate::base::units::QuantityKind;
use crate::md::forces::bonded::tables;
use crate::md::measure;
use crate::md::solver::MdSolver;
use crate::space::{AXES, MAX_EXTENT};

/// The number of box updates per coupling time. Euler integration then widens the variance of the volume by
/// about 1%.
const RESCALINGS_PER_TIME: f64 = 100.0;
/// The most steps between box updates. An update costs a measurement and a neighbor-list rebuild.
const MAX_PERIOD: f64 = 20.0;
/// The largest logarithmic strain that a pressure difference causes in one update.
const MAX_STRAIN: f64 = 0.01;
/// A stage warns if its mean pressure misses the target both by this fraction of the target and by this many
/// standard errors.
const MISSED_FRACTION: f64 = 0.05;
const MISSED_ERRORS: f64 = 6.0;

#[derive(Clone, Copy)]
pub struct Barostat {
    /// For each axis, the target at the start and at the end of the stage. An axis without one keeps its
    /// length.
    pub pressures: [Option<[f64; 2]>; 3],
    /// Whether all axes scale together, following the mean pressure.
    pub is_isotropic: bool,
    /// The coupling time.
    pub time: f64,
    /// Unless the scene sets it, this is only a first guess: see `compressibility.rs`.
    pub compressibility: f64,
    pub is_compressibility_chosen: bool,
}

/// What the barostats of a run keep between steps, apart from the box.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct BarostatState {
    /// That of the present stage.
    pub coupling: Option<PressureCoupling>,
    /// There are none in a scene without a barostat.
    pub solids: FrozenSolids,
    /// By stage: how far the pressure along each axis was from its target.
    deviations: Vec<BlockAverages>,
}

impl BarostatState {
    pub(crate) fn new(solids: FrozenSolids) -> Self {
        Self { solids, ..Self::default() }
    }
}

impl Barostat {
    /// The default number of steps between box updates.
    pub(crate) fn period(&self, dt: f64) -> u64 {
        (self.time / dt / RESCALINGS_PER_TIME).round().clamp(1.0, MAX_PERIOD) as u64
    }

    /// The same barostat, held at the pressures with which its ramp ends.
    pub(crate) fn at_final_pressure(self) -> Self {
        Self { pressures: self.pressures.map(|ramp| ramp.map(|[_, to]| [to; 2])), ..self }
    }
}

impl MdSolver {
    pub(crate) fn apply_barostat(
        &mut self,
        barostat: &Barostat,
        coupling: PressureCoupling,
    ) -> Result<(), Halt> {
        let totals = self.totals()?;
        let deviations = self.deviations(barostat, &measure::pressure_tensor(self, &totals));
        let factors = self.scale_factors(barostat, coupling, deviations);
        let (stage, by_stage) = (self.stage(), &mut self.box_state.deviations);
        by_stage.resize(by_stage.len().max(stage + 1), BlockAverages::default());
        by_stage[stage].add(deviations.into());
        let domain = self.model.domain.with_cell(DMat3::from_diagonal(factors) * self.model.domain.cell);
        for axis in 0..domain.dimensions {
            self.check_width(axis, domain.width(axis))?;
        }
        self.mapping.stretch(factors, self.model.cutoff);
        self.model.domain = domain;

        // Thermal velocities shrink as the box grows. The drift of the whole is to stay as it is.
        let (velocity_scale, pending) = (factors.recip(), &mut self.progress.pending);
        let kept =
            com_velocity(&self.step_params.thermostat, totals.momentum.into()) * (1.0 - velocity_scale);
        pending.offset = (Vec3::from(pending.offset) * velocity_scale.as_vec3() + kept.as_vec3()).into();
        self.backend.scale_box(&BoxScaling {
            cell_grid: self.mapping.cell_grid,
            fixed_point_unit: self.mapping.fixed_point_unit.diagonal().as_vec3().into(),
            pme_grid: tables::pme_grid(&self.model, &self.counts, &self.mapping),
            velocity_scale: velocity_scale.as_vec3().into(),
        })?;
        let solids = &self.box_state.solids;
        if !solids.is_empty() {
            self.backend.edit_positions(&mut |columns| {
                solids.reposition(&self.model.domain, &self.mapping, columns)
            })?;
        }
        let pme_grid_fits = self
            .model
            .electrostatics
            .is_none_or(|law| law.pme_grid_suits(self.mapping.pme_grid_size, &self.model.domain));
        if pme_grid_fits && self.mapping.cells_still_fit(&self.model.domain, self.model.cutoff) {
            return Ok(());
        }
        if !self.pme_grid_within_limits(0.0) {
            return Err(Halt::Explained {
                cause: "the barostat has taken the box beyond what the mesh for its charges can cover".into(),
                help: "a gas, or a liquid that has torn, needs a higher pressure",
            });
        }
        self.regrid(0.0)
    }

    /// By axis: the pressure less its target, or zero if the axis keeps its length.
    fn deviations(&self, barostat: &Barostat, pressures: &[f64; 6]) -> [f64; 3] {
        let axes = self.model.domain.dimensions;
        let mean = pressures[..axes].iter().sum::<f64>() / axes as f64;
        std::array::from_fn(|axis| {
            let pressure = if barostat.is_isotropic { mean } else { pressures[axis] };
            barostat.pressures[axis].map_or(0.0, |ramp| pressure - self.ramp_value(ramp, self.step()))
        })
    }

    /// With ε the logarithm of the volume: dε = β (P − P₀) dt/τ + √(2 kT β / (V τ)) dW.
    /// Axes that move on their own each take their share of both terms' rates.
    fn scale_factors(&self, barostat: &Barostat, coupling: PressureCoupling, deviations: [f64; 3]) -> DVec3 {
        let (domain, step, dt) = (&self.model.domain, self.step(), self.model.stages[self.stage()].dt());
        let axes = domain.dimensions as f64;
        let rate = coupling.compressibility * coupling.period as f64 * dt / barostat.time / axes;
        let spread = (2.0 * self.target_temperature(step) * rate / domain.volume()).sqrt();
        // A limit within the noise would widen the fluctuations of a small gas.
        let largest = MAX_STRAIN.max(spread);
        let normal = |axis: usize| random(self.model.seed, step, axis as u32, Purpose::Barostat).normal();
        let factor = |axis: usize| {
            if barostat.pressures[axis].is_none() {
                return 1.0;
            }
            let noise = if barostat.is_isotropic { normal(0) / axes.sqrt() } else { normal(axis) };
            let strain = rate * deviations[axis];
            libm::exp(strain.clamp(-largest, largest) + spread * noise)
        };
        DVec3::from([0, 1, 2].map(factor))
    }

    fn check_width(&self, axis: usize, width: f64) -> Result<(), Halt> {
        let (cutoff, shown) = (self.model.cutoff, self.model.units.format_length(width));
        let (what, help) = if width < 2.0 * cutoff {
            ("less than twice the cutoff", "use more particles, a shorter cutoff or a lower pressure")
        } else if width < MAX_EXTENT * cutoff {
            return Ok(());
        } else {
            ("without end", "a gas, or a liquid that has torn, needs a pressure above zero")
        };
        let cause =
            format!("the barostat is taking the box's width across {} to {shown}, {what}", AXES[axis]);
        Err(Halt::Explained { cause, help })
    }

    /// Says so if a stage's mean pressure is clearly not the one that its barostat was given.
    pub(crate) fn pressure_warning(&self, stage: usize) -> Option<String> {
        let deviations = self.box_state.deviations.get(stage).filter(|blocks| blocks.samples > 0)?;
        let targets = self.model.stages[stage].barostat?.pressures.into_iter().flatten().flatten();
        let tolerated = MISSED_FRACTION * targets.fold(0.0, |most: f64, target| most.max(target.abs()));
        let is_missed = |off: &Estimate| {
            off.error.is_some_and(|error| off.mean.abs() > tolerated.max(MISSED_ERRORS * error))
        };
        let off = deviations.estimates().into_iter().find(is_missed)?.mean;
        Some(format!(
            "in {} the mean pressure is {} {} the barostat's, so the box has not settled: lengthen the stage, or shorten `barostat.time`",
            self.model.stages[stage].label,
            self.model.units.format_value(off.abs(), QuantityKind::PRESSURE),
            if off > 0.0 { "above" } else { "below" }
        ))
    }
}
