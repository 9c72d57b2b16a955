//! The per-atom parts of velocity Verlet, of measuring and of minimizing, used both with and without
//! constraints. CUDA twin: `kernels/cuda/md/verlet.cuh`.
//!
//! A step ends after the drift, so stored velocities are half a step behind the positions. The closing half
//! kick and the thermostat's rescaling are kept as a `PendingUpdate` and applied when the next step begins.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, i32x4};
use glam::{Mat3A, Vec3A};
use meniscus_kernels::layout::{
    AtomKind, CellGrid, IntegratorParams, Position, StepState, ThermostatDraw, ThermostatParams, Velocity,
};

use super::thermostat::{across_flow, on_step_velocity};
use crate::base::random::{Purpose, normals_for_each, random};
use crate::md::mechanics::formulas::{group_shift, group_thermostat};
use crate::md::reductions::MdReductions;

/// Returns the vector shortened to at most `cap`, and its original length.
pub(crate) fn capped(vector: Vec3A, cap: f32) -> (Vec3A, f64) {
    let length = vector.as_dvec3().length();
    (if length > cap.into() { vector * (f64::from(cap) / length) as f32 } else { vector }, length)
}

/// An atom that is about to drift.
pub(crate) struct AtomMotion {
    pub id: u32,
    /// In the middle of the step.
    pub velocity: Vec3A,
    pub mass: f32,
    /// With the constraint force, if there is one.
    pub acceleration: Vec3A,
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

    /// The normal deviates of an atom's Langevin noise in this step.
    #[inline(always)]
    pub(crate) fn noise(&self, id: u32) -> [f32; 3] {
        random(self.integrator.seed, self.step_state.step, id, Purpose::Langevin).normals()
    }

    /// [`Self::noise`] for several atoms, by component.
    #[inline(always)]
    pub(crate) fn noise_for_each<const N: usize>(&self, ids: [u32; N]) -> [[f32; N]; 3] {
        normals_for_each(self.integrator.seed, self.step_state.step, ids, Purpose::Langevin)
    }

    /// The change that one step of the Langevin thermostat's friction and [`Self::noise`] makes to
    /// `velocity`.
    #[inline(always)]
    pub(crate) fn langevin_change(
        &self,
        kind: AtomKind,
        velocity: Vec3A,
        noise: Vec3A,
        inverse_mass: f32,
    ) -> Vec3A {
        let integrator = self.integrator;
        let noise = if self.cell_grid.dimensions == 2 { noise.with_z(0.0) } else { noise };
        let (loss, temperature) = group_thermostat(&integrator.mechanics, kind, self.step_state.step)
            .unwrap_or(((1.0 - integrator.thermostat.decay) as f32, self.thermostat_draw.temperature as f32));
        let noise_amplitude = (loss * (2.0 - loss) * temperature * inverse_mass).sqrt();
        across_flow(&integrator.thermostat, noise * noise_amplitude - velocity * loss)
    }

    /// The velocity in the middle of the coming step, for an atom without bonds or charges: the on-step
    /// velocity, then the Langevin thermostat's friction and noise if it is in use, then the opening half
    /// kick.
    #[inline(always)]
    pub(crate) fn half_step_velocity(
        &self,
        kind: AtomKind,
        stored: &Velocity,
        acceleration: Vec3A,
        inverse_mass: f32,
    ) -> Vec3A {
        let mut velocity = self.on_step_velocity(stored, acceleration);
        if self.integrator.thermostat.kind == ThermostatParams::LANGEVIN {
            velocity += self.langevin_change(kind, velocity, self.noise(stored.id).into(), inverse_mass);
        }
        velocity + acceleration * (self.integrator.dt / 2.0)
    }

    /// Moves an atom for one time step at its half-step velocity, or flags it if that move is too
    /// long. Adds the atom's terms to the sums of a global thermostat.
    #[inline(always)]
    pub(crate) fn drift<S: Simd>(
        &self,
        simd: S,
        position: &mut Position,
        reference: [u32; 3],
        AtomMotion { id, velocity, mass, acceleration }: AtomMotion,
        reductions: &mut MdReductions,
    ) {
        let integrator = self.integrator;
        let displacement = velocity * integrator.dt;
        if displacement.length_squared() <= integrator.max_move2 {
            reductions.needs_rebuild |= self.displace(simd, position, reference, displacement);
        } else {
            reductions.flag_unstable(id);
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
        self.shift(simd, position, reference, change.round_ties_even().to_int::<i32x4<S>>())
    }

    /// Takes a frozen atom through one step, in which it moves only if its group is moved. Returns as
    /// [`Self::displace`] does.
    #[inline(always)]
    pub(crate) fn move_with_group<S: Simd>(
        &self,
        simd: S,
        position: &mut Position,
        reference: [u32; 3],
    ) -> bool {
        let kind = AtomKind(position.kind);
        kind.groups() != 0 && {
            let shift = group_shift(&self.integrator.mechanics, kind, self.step_state.step);
            self.shift(simd, position, reference, i32x4::from_slice(simd, &shift.extend(0).to_array()))
        }
    }

    /// [`Self::displace`], by a `shift` in fixed point.
    #[inline(always)]
    fn shift<S: Simd>(&self, simd: S, position: &mut Position, reference: [u32; 3], shift: i32x4<S>) -> bool {
        let moved = i32x4::from_slice(simd, &bytemuck::cast::<_, [i32; 4]>(*position)) + shift;
        *position = bytemuck::cast(moved.to_array());
        let from_reference = moved
            - i32x4::from_slice(simd, &[reference[0] as i32, reference[1] as i32, reference[2] as i32, 0]);
        let from_reference = Mat3A::from_cols_array_2d(&self.cell_grid.to_length)
            * Vec3A::from_vec4(from_reference.to_float::<f32x4<S>>().to_array().into());
        from_reference.length_squared() > self.integrator.half_skin2
    }
}
