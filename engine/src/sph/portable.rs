//! Implements [`SphBackend`] for the wgpu back end, which is in `kernels/src/portable/`.

use meniscus_kernels::layout::fluid::{
    FixedLoad, FluidTotals, GaugeRegion, PressureGauge, SphMeasurement, SphObjects, SphParams, SphReductions,
    StaticGeometry,
};
use meniscus_kernels::layout::render::{RenderParticles, RenderSettings};
use meniscus_kernels::layout::{CellGrid, ParticleColumns, Position, SavedLists, Timings};
use meniscus_kernels::portable::WgpuSph;

use super::backend::{ParticleVisitor, SphBackend, visit_columns};
use crate::api::solver::Halt;
use crate::device::portable::WgpuDevice;
use crate::device::renderer_memory::RendererMemory;
use crate::space::Occupancy;

impl WgpuDevice {
    pub(crate) fn sph_backend(
        &self,
        cell_grid: CellGrid,
        occupancy: Occupancy,
        static_geometry: &StaticGeometry,
        columns: &ParticleColumns,
    ) -> Result<Box<dyn SphBackend>, Halt> {
        let mut sph = WgpuSph::new(&self.context, cell_grid, static_geometry, columns, occupancy.neighbors)?;
        if self.is_profiled {
            sph.profile();
        }
        Ok(Box::new(sph))
    }
}

impl SphBackend for WgpuSph {
    fn forces(&mut self, params: &SphParams, objects: SphObjects) -> Result<SphReductions, Halt> {
        Ok(self.forces(params, objects)?)
    }

    fn sum_loads(&mut self, params: &SphParams, objects: SphObjects) -> Result<(), Halt> {
        Ok(self.sum_loads(params, objects)?)
    }

    fn loads(&self) -> &[FixedLoad] {
        self.loads()
    }

    fn sample_pressure(&mut self, gauges: &[PressureGauge]) -> Result<(), Halt> {
        Ok(self.sample_pressure(gauges)?)
    }

    fn readings(&self) -> Result<Vec<[f32; 2]>, Halt> {
        Ok(self.readings()?)
    }

    fn set_readings(&mut self, readings: &[[f32; 2]]) -> Result<(), Halt> {
        Ok(self.set_readings(readings)?)
    }

    fn saved_lists(&self) -> Result<SavedLists, Halt> {
        Ok(self.saved_lists()?)
    }

    fn restore_lists(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        lists: &SavedLists,
        positions: &[Position],
    ) -> Result<(), Halt> {
        Ok(self.restore_lists(params, objects, lists, positions)?)
    }

    fn drift(&mut self, params: &SphParams, objects: SphObjects) -> Result<(), Halt> {
        Ok(self.drift(params, objects)?)
    }

    fn add_particles(&mut self, columns: &ParticleColumns) -> Result<(), Halt> {
        Ok(self.add_particles(columns)?)
    }

    fn render(
        &mut self,
        settings: &RenderSettings,
        dyes: &[f32],
        shared: RendererMemory,
    ) -> Option<Result<(RenderParticles, Vec<f32>), Halt>> {
        Some(self.render(settings, dyes, shared.wgpu.map(|device| &*device.context)).map_err(Halt::from))
    }

    fn inspect(&self, visit: ParticleVisitor) -> Result<(), Halt> {
        let (columns, kicked_velocity) = self.download()?;
        visit_columns(visit, &columns, &kicked_velocity);
        Ok(())
    }

    fn measure(
        &mut self,
        params: &SphParams,
        kick_fraction: f32,
        regions: &[GaugeRegion],
        visit: ParticleVisitor,
    ) -> Result<Option<FluidTotals>, Halt> {
        let SphMeasurement { totals, columns, kicked_velocity } =
            self.measure(params, kick_fraction, regions)?;
        visit_columns(visit, &columns, &kicked_velocity);
        Ok(Some(totals))
    }

    fn take_timings(&mut self) -> Timings {
        self.take_timings()
    }

    fn rebuilds(&self) -> u64 {
        self.rebuilds()
    }

    fn peak_device_bytes(&self) -> u64 {
        self.bytes()
    }
}
