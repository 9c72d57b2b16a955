//! The per-atom parts of velocity Verlet, of measuring and of minimizing, used both with and without
//! constraints. CUDA twin: `kernels/cuda/md/verlet.cuh`.
//!
//! A step ends after the drift, so stored velocities are half a step behind the positions. The closing half
//! kick and the thermostat's rescaling are kept as a `PendingUpdate` and applied when the next step begins.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, i32x4};
use glam::{DVec3, Mat3A, Vec3A};
use meniscus_kernels::layout::{
    CellGrid, IntegratorParams, Position, StepState, ThermostatDraw, ThermostatParams, Totals, Velocity,
};

use super::thermostat::{StepSums, across_flow, on_step_velocity};
use crate::base::random::{Purpose, random};
use crate::md::constraints::cluster::add_outer_product;

/// The sums and flags that a pass collects over one tile or one chunk of atoms.
#[derive(Clone, Copy, Default)]
pub(crate) struct MdReductions {
    /// What a global thermostat needs. Only a step fills it.
    pub step: StepSums,
    /// Only a measurement fills it.
    pub totals: Totals,
    /// Whether an atom has moved more than half the skin since the neighbor lists were built.
    pub needs_rebuild: bool,
    /// The lowest id of an atom whose force was not finite or whose step was too long.
    pub unstable_id: Option<u32>,
}

impl MdReductions {
    pub(crate) fn flag_unstable(&mut self, id: u32) {
        self.unstable_id = Some(self.unstable_id.map_or(id, |other| other.min(id)));
    }

    /// Adds partial sums in the given order, so that the result does not depend on the number of threads.
    pub(crate) fn add_all(&mut self, parts: &[Self]) {
        for part in parts {
            self.step.add(&part.step);
            self.totals.add(&part.totals);
            self.needs_rebuild |= part.needs_rebuild;
            part.unstable_id.inspect(|&id| self.flag_unstable(id));
        }
    }

    /// Adds a mobile atom's kinetic tensor, momentum and minimizer sums to the totals. `length` is the
    /// magnitude of its force before capping.
    #[inline(always)]
    pub(crate) fn add_kinetic_terms(&mut self, mass: f32, velocity: DVec3, capped_force: DVec3, length: f64) {
        let (totals, momentum) = (&mut self.totals, velocity * f64::from(mass));
        add_outer_product(&mut totals.kinetic_tensor, momentum, velocity);
        totals.momentum.iter_mut().zip(momentum.to_array()).for_each(|(sum, part)| *sum += part);
        totals.power += capped_force.dot(velocity);
        totals.force2 += capped_force.length_squared();
        totals.speed2 += velocity.length_squared();
        totals.largest_force = totals.largest_force.max(length);
    }
}

/// Returns the vector shortened to at most `cap`, and its original length.
pub(crate) fn capped(vector: Vec3A, cap: f32) -> (Vec3A, f64) {
    let length = vector.as_dvec3().length();
    (if length > cap.into() { vector * (f64::from(cap) / length) as f32 } else { vector }, length)
}

#[derive(Clone, Copy)]
pub(crate) struct Verlet<'a> {
    pub cell_grid: &'a CellGrid,
    pub integrator: &'a IntegratorParams,
    pub step_state: &'a StepState,
    pub thermostat_draw: ThermostatDraw,
}

impl Verlet<'_> {
    /// The velocity at the same time as the positions: the stored one with the pending update applied.
    #[inline(always)]
    pub(crate) fn on_step_velocity(&self, stored: &Velocity, acceleration: Vec3A) -> Vec3A {
        on_step_velocity(
            stored.value.into(),
            acceleration,
            &self.integrator.thermostat,
            &self.step_state.pending,
        )
    }

    /// The velocity in the middle of the coming step: the on-step velocity, then the Langevin thermostat's
    /// friction and noise if it is in use, then the opening half kick.
    #[inline(always)]
    pub(crate) fn half_step_velocity(
        &self,
        stored: &Velocity,
        acceleration: Vec3A,
        inverse_mass: f32,
    ) -> Vec3A {
        let (integrator, mut velocity) = (self.integrator, self.on_step_velocity(stored, acceleration));
        if integrator.thermostat.kind == ThermostatParams::LANGEVIN {
            let noise = random(integrator.seed, self.step_state.step, stored.id, Purpose::Langevin).normals();
            let noise = if self.cell_grid.dimensions == 2 { noise.with_z(0.0) } else { noise };
            let loss = (1.0 - integrator.thermostat.decay) as f32;
            let noise_amplitude =
                (loss * (2.0 - loss) * self.thermostat_draw.temperature as f32 * inverse_mass).sqrt();
            velocity += across_flow(&integrator.thermostat, noise * noise_amplitude - velocity * loss);
        }
        velocity + acceleration * (integrator.dt / 2.0)
    }

    /// Moves an atom for one time step at its stored half-step velocity, or flags it if that move is too
    /// long. Adds the atom's terms to the sums of a global thermostat.
    #[inline(always)]
    pub(crate) fn drift<S: Simd>(
        &self,
        simd: S,
        (position, reference): (&mut Position, [u32; 3]),
        (stored, mass, acceleration): (&Velocity, f32, Vec3A),
        reductions: &mut MdReductions,
    ) {
        let (integrator, velocity) = (self.integrator, Vec3A::from(stored.value));
        let displacement = velocity * integrator.dt;
        if displacement.length_squared() <= integrator.max_move2 {
            reductions.needs_rebuild |= self.displace(simd, position, reference, displacement);
        } else {
            reductions.flag_unstable(stored.id);
        }
        if integrator.thermostat.is_global() {
            let velocity = across_flow(&integrator.thermostat, velocity);
            let acceleration = across_flow(&integrator.thermostat, acceleration);
            reductions.step.momentum += (velocity * mass).as_dvec3();
            reductions.step.kinetic += f64::from(mass / 2.0 * velocity.length_squared());
            reductions.step.excess +=
                f64::from(mass / 2.0 * (acceleration * (integrator.dt / 2.0)).length_squared());
        }
    }

    /// Moves an atom by `displacement`, in model units. Returns whether it is then more than half the skin
    /// from its reference position, which makes the neighbor lists stale.
    #[inline(always)]
    pub(crate) fn displace<S: Simd>(
        &self,
        simd: S,
        position: &mut Position,
        reference: [u32; 3],
        displacement: Vec3A,
    ) -> bool {
        let change = f32x4::from_slice(
            simd,
            &(Mat3A::from_cols_array_2d(&self.cell_grid.to_fixed) * displacement).extend(0.0).to_array(),
        );
        let moved = i32x4::from_slice(simd, &bytemuck::cast::<_, [i32; 4]>(*position))
            + change.round_ties_even().to_int::<i32x4<S>>();
        *position = bytemuck::cast(moved.to_array());
        let from_reference = moved
            - i32x4::from_slice(simd, &[reference[0] as i32, reference[1] as i32, reference[2] as i32, 0]);
        let from_reference = Mat3A::from_cols_array_2d(&self.cell_grid.to_length)
            * Vec3A::from_vec4(from_reference.to_float::<f32x4<S>>().to_array().into());
        from_reference.length_squared() > self.integrator.half_skin2
    }
}
