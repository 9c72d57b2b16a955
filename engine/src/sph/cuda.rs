//! The CUDA back end of the SPH solver: chooses a tile shape, and forwards to the kernel launchers.

use meniscus_kernels::layout::fluid::{
    FixedLoad, FluidTotals, GaugeRegion, PressureGauge, SphMeasurement, SphObjects, SphParams, SphReductions,
    StaticGeometry,
};
use meniscus_kernels::layout::render::{RenderParticles, RenderSettings};
use meniscus_kernels::layout::{
    CellGrid, GhostCounts, GhostLink, GhostPlan, ParticleColumns, Position, SavedLists, SendMigrants,
    SubdomainBounds, Timings, WorkSample,
};
use meniscus_kernels::sph::CudaSph;

use super::backend::{ParticleVisitor, SphBackend, SphSubdomain, visit_columns};
use crate::api::solver::{DeferredColumns, Halt};
use crate::device::gpu::CudaDevice;
use crate::device::renderer_memory::RendererMemory;
use crate::ranks::decomposition::{Decomposition, Subdomain};
use crate::space::Occupancy;

impl CudaDevice {
    pub(crate) fn sph_backend(
        &self,
        cell_grid: CellGrid,
        occupancy: Occupancy,
        static_geometry: &StaticGeometry,
        columns: &ParticleColumns,
    ) -> Result<Box<dyn SphSubdomain>, String> {
        let shape = |max_particles| {
            occupancy.tile_shape(cell_grid.dimensions, self.tile_size(occupancy, max_particles))
        };
        // Prefer large tiles whose halos let two blocks share a multiprocessor, then any that fit at all.
        let [half, whole] = CudaSph::halo_limits(&self.0);
        let fitting = [(512, half), (512, whole), (256, whole), (128, whole)].into_iter().find_map(
            |(max_particles, slots)| occupancy.limit_halo(cell_grid.dimensions, shape(max_particles), slots),
        );
        let sph = CudaSph::new(
            &self.0,
            cell_grid,
            fitting.unwrap_or(shape(64)),
            static_geometry,
            columns,
            occupancy.neighbors,
        );
        Ok(Box::new(sph.map_err(|error| error.to_string())?))
    }
}

impl SphBackend for CudaSph {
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
        Some(self.render(settings, dyes, shared.cuda.map(|shared| &shared.0)).map_err(Halt::from))
    }

    fn inspect(&self, visit: ParticleVisitor) -> Result<(), Halt> {
        Ok(self.inspect(|columns, kicked_velocity| visit_columns(visit, columns, kicked_velocity))?)
    }

    fn download_later(&self) -> Result<Option<DeferredColumns>, Halt> {
        Ok(self.snapshot()?.map(|snapshot| -> DeferredColumns { Box::new(|| Ok(snapshot.download()?)) }))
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
        self.context().take_timings()
    }

    fn rebuilds(&self) -> u64 {
        self.rebuilds()
    }

    fn peak_device_bytes(&self) -> u64 {
        self.context().peak_bytes() as u64
    }
}

impl Subdomain<Halt> for CudaSph {
    fn particle_count(&self) -> usize {
        self.particle_count()
    }

    fn sample_work(&mut self, bounds: &SubdomainBounds, stride: usize) -> Result<Vec<WorkSample>, Halt> {
        Ok(self.sample_work(bounds, stride)?)
    }

    fn migrate(&mut self, plan: &GhostPlan, send: SendMigrants) -> Result<GhostCounts, Halt> {
        Ok(self.migrate(plan, send)?)
    }
}

impl SphSubdomain for CudaSph {
    fn share_with_ranks(&mut self) -> Result<(), Halt> {
        Ok(self.share_with_ranks()?)
    }

    fn agree_on_rebuild(&mut self, _: &SphParams, decomposition: &mut Decomposition) -> Result<bool, Halt> {
        Ok(decomposition.all_gather(&[u32::from(self.has_moved_far()?)]).contains(&1))
    }

    fn forces_with_ghosts(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        link: &mut dyn GhostLink,
    ) -> Result<SphReductions, Halt> {
        Ok(self.forces_with_ghosts(params, objects, link)?)
    }

    fn drift_with_ghosts(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        link: &mut dyn GhostLink,
    ) -> Result<(), Halt> {
        Ok(self.drift_with_ghosts(params, objects, link)?)
    }

    fn restore_tile_shape(&mut self, lists: &SavedLists) {
        self.restore_tile_shape(lists);
    }

    fn replace_positions(&mut self, positions: &[Position]) -> Result<(), Halt> {
        Ok(self.replace_positions(positions)?)
    }
}
