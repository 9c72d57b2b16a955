//! Implements [`MdBackend`] for the CUDA back end, which is in `kernels/src/md/`.

use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery};
use meniscus_kernels::layout::render::{RenderParticles, RenderSettings};
use meniscus_kernels::layout::{
    BoxMapping, BoxScaling, CellGrid, ForceField, GhostCounts, GhostLink, GhostPlan, GroupSums,
    IntegratorParams, ManyBodyStyle, MinimizerStep, ParticleColumns, PassPurpose, PassShare, Position,
    SHARE_BITS, SavedLists, SendMigrants, StepState, SubdomainBounds, ThermostatDraw, TileShape, Timings,
    Totals, Velocity, WorkSample,
};
use meniscus_kernels::md::CudaMd;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::backend::{MdBackend, MdSubdomain, PassInputs};
use crate::api::solver::{DeferredColumns, Halt};
use crate::device::gpu::CudaDevice;
use crate::device::renderer_memory::RendererMemory;
use crate::ranks::decomposition::Subdomain;
use crate::space::Occupancy;

impl CudaDevice {
    pub(crate) fn md_backend(
        &self,
        cell_grid: CellGrid,
        occupancy: Occupancy,
        forces: &ForceField,
        columns: &ParticleColumns,
    ) -> Result<Box<dyn MdSubdomain>, String> {
        // Tiles of 512 atoms are 8% slower than tiles of 256 on the Lennard-Jones melt.
        let mut shape = occupancy.tile_shape(cell_grid.dimensions, self.tile_size(occupancy, 256));
        let multiprocessors = self.0.multiprocessors();
        // Four threads take an atom if its list is long, or if one each would leave the GPU half idle.
        // A three-body term needs all of an atom's neighbors in one thread.
        let may_share =
            forces.many_body.iter().all(|term| matches!(term.style, ManyBodyStyle::EmbeddedAtom(_)));
        if may_share && (occupancy.neighbors > 200.0 || occupancy.particles / multiprocessors < 600) {
            let target = occupancy.balanced_tile_size(&cell_grid, multiprocessors);
            shape = TileShape { rows_y: 1, rows_z: 1, lane_bits: SHARE_BITS, target, ..shape };
        }
        Ok(Box::new(
            CudaMd::new(&self.0, cell_grid, shape, forces, columns, occupancy.neighbors)
                .map_err(|error| error.to_string())?,
        ))
    }
}

impl MdBackend for CudaMd {
    fn advance(
        &mut self,
        integrator: &IntegratorParams,
        thermostat_draws: &[ThermostatDraw],
        step_state: &mut StepState,
    ) -> Result<(), Halt> {
        Ok(self.advance(integrator, thermostat_draws, step_state)?)
    }

    fn measure(&mut self, integrator: &IntegratorParams, step_state: &StepState) -> Result<Totals, Halt> {
        Ok(self.measure(integrator, step_state)?)
    }

    fn measure_pressure(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
    ) -> Result<Totals, Halt> {
        Ok(self.measure_pressure(integrator, step_state)?)
    }

    fn atom_virials(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
    ) -> Result<Vec<[f32; 6]>, Halt> {
        Ok(self.atom_virials(integrator, step_state)?)
    }

    fn sum_group(&mut self, _: &IntegratorParams, _: &StepState, group: usize) -> Result<GroupSums, Halt> {
        Ok(self.sum_group(group)?)
    }

    fn minimize_step(&mut self, _: &IntegratorParams, minimizer_step: &MinimizerStep) -> Result<(), Halt> {
        Ok(self.minimize_step(minimizer_step)?)
    }

    fn inspect(&self, visit: &mut dyn FnMut(&ParticleColumns, &[[f32; 4]])) -> Result<(), Halt> {
        let (columns, forces) = self.download()?;
        visit(&columns, &forces);
        Ok(())
    }

    fn download(&self) -> Result<(ParticleColumns, Vec<[f32; 4]>), Halt> {
        Ok(self.download()?)
    }

    fn download_later(&self, has_forces: bool) -> Result<Option<DeferredColumns>, Halt> {
        Ok(self
            .snapshot(has_forces)?
            .map(|snapshot| -> DeferredColumns { Box::new(|| Ok(snapshot.download()?)) }))
    }

    fn positions(&mut self, mapping: &BoxMapping, pool: &ThreadPool) -> Result<Option<Vec<[f64; 3]>>, Halt> {
        // Mapping the pages of new memory takes longer than the copy, so all threads share that.
        let allocate = |count| {
            pool.install(|| (0..count).into_par_iter().with_min_len(1 << 16).map(|_| [1.0; 3]).collect())
        };
        Ok(self.positions(mapping, &allocate)?)
    }

    fn edit_velocities(&mut self, change: &mut dyn FnMut(&mut [Velocity])) -> Result<(), Halt> {
        Ok(self.edit_velocities(change)?)
    }

    fn edit_positions(&mut self, change: &mut dyn FnMut(&mut ParticleColumns)) -> Result<(), Halt> {
        Ok(self.edit_positions(change)?)
    }

    fn run_query(
        &mut self,
        query: AnalysisQuery,
        params: &AnalysisParams,
        marks: &[u8],
    ) -> Result<Vec<f64>, Halt> {
        Ok(self.run_query(query, params, marks)?)
    }

    fn msd_origins(&self) -> Result<Vec<[i64; 3]>, Halt> {
        Ok(self.msd_origins()?)
    }

    fn set_msd_origins(&mut self, msd_origins: &[[i64; 3]]) -> Result<(), Halt> {
        Ok(self.set_msd_origins(msd_origins)?)
    }

    fn saved_lists(&self) -> Result<SavedLists, Halt> {
        Ok(self.saved_lists()?)
    }

    fn restore_lists(&mut self, saved_lists: &SavedLists, positions: &[Position]) -> Result<(), Halt> {
        Ok(self.restore_lists(saved_lists, positions)?)
    }

    fn scale_box(&mut self, scaling: &BoxScaling) -> Result<(), Halt> {
        Ok(self.scale_box(scaling)?)
    }

    fn set_gravity(&mut self, gravity: [f32; 3]) -> Result<(), Halt> {
        Ok(self.set_gravity(gravity)?)
    }

    fn render(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
        settings: &RenderSettings,
        local_structure: Option<&AnalysisParams>,
        shared: RendererMemory,
    ) -> Option<Result<(RenderParticles, Vec<f32>), Halt>> {
        let measured = self.measure(integrator, step_state);
        Some(
            measured
                .and_then(|_| self.render(settings, local_structure, shared.cuda.map(|shared| &shared.0)))
                .map_err(Halt::from),
        )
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

impl Subdomain<Halt> for CudaMd {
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

impl MdSubdomain for CudaMd {
    fn share_with_ranks(&mut self, has_passive: bool) -> Result<(), Halt> {
        Ok(self.share_with_ranks(has_passive)?)
    }

    fn run_pass(
        &mut self,
        purpose: PassPurpose,
        inputs: PassInputs,
        virials: Option<&mut Vec<[f32; 6]>>,
        link: &mut dyn GhostLink,
    ) -> Result<PassShare, Halt> {
        Ok(self.run_pass(purpose, inputs, virials, link)?)
    }

    fn commit_step(&mut self) {
        self.commit_step();
    }

    fn is_stale(&self) -> bool {
        self.is_stale()
    }

    fn restore_tile_shape(&mut self, saved_lists: &SavedLists) {
        self.restore_tile_shape(saved_lists);
    }

    fn replace_positions(&mut self, positions: &[Position]) -> Result<(), Halt> {
        Ok(self.replace_positions(positions)?)
    }
}
