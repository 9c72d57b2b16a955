//! The numerical parameters that follow the flow during a run: the artificial viscosity follows its speed,
//! the eddy viscosity the friction on the walls, and the speed of sound the pressure on them.

use glam::DVec3;
use meniscus_kernels::layout::fluid::{SphReductions, WallSums};

use super::constants::lattice_sum;
use super::system::{ADAPTATION_INTERVAL, SphSystem};
use crate::api::solver::Halt;

/// Von Kármán's constant.
const KARMAN: f64 = 0.41;
/// The eddy viscosity sets in between these friction Reynolds numbers of the boundary layer. The lower is
/// that of laminar flow in a pipe at Re 5,000, and the higher that of turbulent flow at Re 6,000.
const TRANSITION: [f64; 2] = [50.0, 100.0];
/// The pressure on a solid is averaged over this many times the time that sound takes to cross the box, so
/// that an impact or a water hammer does not count.
const CROSSINGS: f64 = 8.0;
/// The speed of sound is raised once that pressure compresses the fluid this many times as much as intended.
const COMPRESSION_MARGIN: f64 = 1.5;
/// The most by which the speed of sound is raised.
const MAX_STIFFENING: f64 = 20.0;

impl SphSystem {
    /// Updates the parameters from the last force computation, if that summed over the walls.
    pub(super) fn adapt_to_flow(&mut self) -> Result<(), Halt> {
        if self.params.sums_walls == 0 {
            return Ok(());
        }
        let elapsed = ADAPTATION_INTERVAL as f64 * self.clock.last_dt;
        let constants = &mut self.constants;
        let decay = libm::exp(-elapsed * constants.reference_speed / constants.length_scale);
        constants.flow_speed = f64::from(self.reductions.max_speed2).sqrt().max(constants.flow_speed * decay);
        self.constants.eddy_viscosity = self.eddy_viscosity();
        self.constants.sound_speed = self.needed_sound_speed(elapsed)?;
        self.update_params();
        Ok(())
    }

    /// The area that one unit of [`WallSums::area`] stands for.
    fn area_unit(&self) -> f64 {
        let model = &self.model;
        let moment = lattice_sum(model, 0.0, |d, t| t.powi(4) * (5.0 - 4.0 * t) * d.x.max(0.0));
        model.unit_volume() / (moment * model.fluid.support_radius() * f64::from(SphReductions::MEAN_SCALE))
    }

    /// The time for which a steady current runs along the walls, or 0 if nothing drives one.
    fn residence_time(&self, volume: f64) -> f64 {
        let time = self.clock.time;
        let open = self.emitters.iter().filter(|emitter| emitter.is_open(time));
        let inflow: f64 =
            open.map(|emitter| emitter.inlet.speed.max(0.0) * emitter.inlet.section.area()).sum();
        if self.model.gravity != self.model.hydrostatic_gravity() {
            f64::INFINITY
        } else if inflow > 0.0 {
            (volume / inflow).min(time)
        } else {
            0.0
        }
    }

    /// The turbulence of a current's boundary layer is too fine to resolve, and acts as a viscosity that is
    /// the same everywhere. It gives the layer the mean speed that the logarithmic law does. At 20 spacings
    /// of depth H it is 0.06 u* H, near the mean of κ u* H / 6 (Elder 1959, doi:10.1017/S0022112059000374).
    fn eddy_viscosity(&self) -> f64 {
        let model = &self.model;
        let total = |of: fn(&WallSums) -> i64| self.reductions.walls.iter().map(|wall| of(wall) as f64).sum();
        let area: f64 = total(|wall| wall.area);
        let volume = self.budget.particles as f64 * model.unit_volume();
        let hydraulic_radius = volume / (area * self.area_unit());
        let widths = model.domain.nonperiodic_part(model.domain.flatten(model.domain.cell.diagonal()));
        // A few solids in an unbounded stream have wakes, but no boundary layer that fills it.
        if hydraulic_radius.is_nan() || hydraulic_radius >= DVec3::max_element(widths) {
            return 0.0;
        }
        let friction_velocity = total(|wall| wall.friction_velocity) / area * self.constants.sound_speed;
        let thickness = (KARMAN * friction_velocity * self.residence_time(volume)).min(hydraulic_radius);
        let reynolds = friction_velocity * thickness / model.fluid.viscosity;
        if reynolds.is_nan() || reynolds <= TRANSITION[0] {
            return 0.0;
        }
        let turbulent = ((reynolds - TRANSITION[0]) / (TRANSITION[1] - TRANSITION[0])).min(1.0);
        let sampled_at = f64::from(self.params.wall_distance);
        turbulent * KARMAN * friction_velocity * (thickness / 3.0 - sampled_at).max(0.0)
            / (libm::log(thickness / sampled_at) - 1.0).max(1.0)
    }

    /// Updates the mean pressure on each solid, and returns the speed of sound that those pressures need.
    /// An inlet or a piston that drives fluid through a constriction can build up more than was foreseen.
    fn needed_sound_speed(&mut self, elapsed: f64) -> Result<f64, Halt> {
        let fluid = &self.model.fluid;
        let c = self.constants.sound_speed;
        // Interaction must neither slow a run down nor end it.
        if fluid.sound_speed.is_some() || self.params.speed_cap.is_finite() {
            return Ok(c);
        }
        let crossing = self.model.domain.flatten(self.model.domain.cell.diagonal()).length() / c;
        let blend = -libm::expm1(-elapsed / (CROSSINGS * crossing));
        let least_area =
            fluid.support_radius().powi(self.model.domain.dimensions as i32 - 1) / self.area_unit();
        let (mut lowest, mut highest) = (f64::INFINITY, f64::NEG_INFINITY);
        for (mean, wall) in self.solids.mean_pressures.iter_mut().zip(&self.reductions.walls) {
            let area = wall.area as f64;
            *mean += blend * (wall.pressure as f64 / area.max(least_area) * fluid.density * c * c - *mean);
            if area > least_area {
                (lowest, highest) = (lowest.min(*mean), highest.max(*mean));
            }
        }
        // In a full box only differences of pressure compress anything.
        let pressure = if self.constants.has_free_surface { highest.max(-lowest) } else { highest - lowest };
        let ratio = fluid.preset.sound_speed_ratio;
        let needed = ratio * (pressure.max(0.0) / fluid.density).sqrt();
        if needed * needed < COMPRESSION_MARGIN * c * c {
            return Ok(c);
        }
        let limit = MAX_STIFFENING * ratio * self.constants.reference_speed;
        if c >= limit {
            return Err(Halt::Explained {
                cause: "the pressure keeps rising, as if fluid were pushed into a space with no way out"
                    .into(),
                help: "open that space, or widen its outlet to several spacings; \
                       if the pressure is meant, set `fluid.sound_speed` to ten times √(pressure / density)",
            });
        }
        Ok(needed.min(limit))
    }
}
