//! The seam between the fluid solver and a back end.

use meniscus_kernels::layout::fluid::{
    FluidTotals, GaugeRegion, PressureGauge, SphObject, SphParams, SphReductions,
};
use meniscus_kernels::layout::render::{RenderParticles, RenderSettings};
use meniscus_kernels::layout::{ParticleColumns, Position, SavedLists, Timings};

use crate::api::solver::Halt;
use crate::device::gpu::RendererMemory;

/// Is shown the particles and, by index, their kicked velocities.
pub(crate) type ParticleVisitor<'a> =
    &'a mut dyn FnMut(&ParticleColumns, &(dyn Fn(usize) -> Option<[f32; 3]> + Sync));

pub(crate) trait SphBackend: Send {
    /// Computes the kicked velocities, and leaves the particles as they are but for surface tension's
    /// part of the kick. The findings include the last drift's.
    fn forces(&mut self, params: &SphParams, objects: &[SphObject]) -> Result<SphReductions, Halt>;

    /// Must follow `forces`, always with as many sensors.
    fn sample_pressure(&mut self, gauges: &[PressureGauge]) -> Result<(), Halt>;

    fn readings(&self) -> Result<Vec<[f32; 2]>, Halt>;

    fn set_readings(&mut self, readings: &[[f32; 2]]) -> Result<(), Halt>;

    /// Must follow `forces`.
    fn list_state(&self) -> Result<SavedLists, Halt>;

    /// For particles that were handed over at their anchors: builds their lists, and moves them on to `positions`.
    /// The flow must have no surface tension.
    fn restore_lists(
        &mut self,
        params: &SphParams,
        objects: &[SphObject],
        list_state: &SavedLists,
        positions: &[Position],
    ) -> Result<(), Halt>;

    /// Must follow `forces`. `objects` are where they will be afterwards.
    fn drift(&mut self, params: &SphParams, objects: &[SphObject]) -> Result<(), Halt>;

    /// Must come between `drift` and `forces`.
    fn add_particles(&mut self, columns: &ParticleColumns) -> Result<(), Halt>;

    /// Shows the particles and, after `forces`, their kicked velocities.
    fn inspect(&self, visit: ParticleVisitor) -> Result<(), Halt>;

    /// Must follow `forces`. Shows all particles, or else those in reach of a probe and returns the tally of all.
    /// `share` of the kick brings a velocity to the time of the positions.
    fn measure(
        &mut self,
        _: &SphParams,
        _kick_fraction: f32,
        _: &[GaugeRegion],
        visit: ParticleVisitor,
    ) -> Result<Option<FluidTotals>, Halt> {
        self.inspect(visit).map(|()| None)
    }

    /// Makes dots where the particles are, if that is not the host. The dyes are by id, from the first fluid particle on.
    fn paint(
        &mut self,
        _: &RenderSettings,
        _dyes: &[f32],
        _: Option<&RendererMemory>,
    ) -> Option<Result<(RenderParticles, Vec<f32>), Halt>> {
        None
    }

    fn take_timings(&mut self) -> Timings;

    fn rebuilds(&self) -> u64;

    fn peak_device_bytes(&self) -> u64;
}
