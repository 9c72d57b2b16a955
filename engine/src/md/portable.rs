//! Implements [`MdBackend`] for the wgpu back end, which is in `kernels/src/portable/`.
//!
//! Analyses need double precision, which few such GPUs have. They run on the host, on a copy of the atoms.

use std::sync::Arc;

use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery};
use meniscus_kernels::layout::render::{RenderParticles, RenderSettings};
use meniscus_kernels::layout::{
    BoxScaling, CellGrid, ForceField, GroupSums, IntegratorParams, MinimizerStep, ParticleColumns, Position,
    SavedLists, StepState, ThermostatDraw, Timings, Totals, Velocity,
};
use meniscus_kernels::portable::WgpuMd;
use rayon::ThreadPool;

use super::backend::MdBackend;
use super::cpu::analysis::run_query;
use crate::api::solver::Halt;
use crate::device::portable::WgpuDevice;
use crate::device::renderer_memory::RendererMemory;
use crate::neighbor::MdNeighborList;
use crate::space::Occupancy;

struct PortableMd {
    gpu: WgpuMd,
    pool: Arc<ThreadPool>,
    /// See [`MdBackend::msd_origins`].
    msd_origins: Vec<[i64; 3]>,
}

impl WgpuDevice {
    pub(crate) fn md_backend(
        &self,
        pool: &Arc<ThreadPool>,
        cell_grid: CellGrid,
        occupancy: Occupancy,
        forces: &ForceField,
        columns: &ParticleColumns,
    ) -> Result<Box<dyn MdBackend>, Halt> {
        let mut gpu = WgpuMd::new(&self.context, cell_grid, forces, columns, occupancy.neighbors)?;
        if self.is_profiled {
            gpu.profile();
        }
        Ok(Box::new(PortableMd { gpu, pool: pool.clone(), msd_origins: Vec::new() }))
    }
}

impl MdBackend for PortableMd {
    fn advance(
        &mut self,
        integrator: &IntegratorParams,
        thermostat_draws: &[ThermostatDraw],
        step_state: &mut StepState,
    ) -> Result<(), Halt> {
        Ok(self.gpu.advance(integrator, thermostat_draws, step_state)?)
    }

    fn measure(&mut self, integrator: &IntegratorParams, step_state: &StepState) -> Result<Totals, Halt> {
        Ok(self.gpu.measure(integrator, step_state)?)
    }

    fn atom_virials(&mut self, _: &IntegratorParams, _: &StepState) -> Result<Vec<[f32; 6]>, Halt> {
        Err(Halt::Explained {
            cause: "the wgpu back end cannot compute the stress of each atom".into(),
            help: "use --backend cpu",
        })
    }

    fn sum_group(&mut self, _: &IntegratorParams, _: &StepState, _: usize) -> Result<GroupSums, Halt> {
        unreachable!("a scene with driven groups or an indenter is refused for this back end")
    }

    fn minimize_step(
        &mut self,
        integrator: &IntegratorParams,
        minimizer_step: &MinimizerStep,
    ) -> Result<(), Halt> {
        Ok(self.gpu.minimize_step(integrator, minimizer_step)?)
    }

    fn inspect(&self, visit: &mut dyn FnMut(&ParticleColumns, &[[f32; 4]])) -> Result<(), Halt> {
        self.download().map(|(columns, forces)| visit(&columns, &forces))
    }

    fn download(&self) -> Result<(ParticleColumns, Vec<[f32; 4]>), Halt> {
        Ok(self.gpu.download()?)
    }

    fn edit_velocities(&mut self, change: &mut dyn FnMut(&mut [Velocity])) -> Result<(), Halt> {
        Ok(self.gpu.edit_velocities(change)?)
    }

    fn edit_positions(&mut self, change: &mut dyn FnMut(&mut ParticleColumns)) -> Result<(), Halt> {
        Ok(self.gpu.edit_positions(change)?)
    }

    fn run_query(
        &mut self,
        query: AnalysisQuery,
        params: &AnalysisParams,
        marks: &[u8],
    ) -> Result<Vec<f64>, Halt> {
        let (columns, _) = self.gpu.download()?;
        let cell_grid = self.gpu.cell_grid();
        self.pool.install(|| {
            let atoms = MdNeighborList::without_lists(cell_grid, columns)?;
            Ok(run_query(&atoms, None, &mut self.msd_origins, query, params, marks))
        })
    }

    fn msd_origins(&self) -> Result<Vec<[i64; 3]>, Halt> {
        Ok(self.msd_origins.clone())
    }

    fn set_msd_origins(&mut self, msd_origins: &[[i64; 3]]) -> Result<(), Halt> {
        self.msd_origins = msd_origins.into();
        Ok(())
    }

    fn saved_lists(&self) -> Result<SavedLists, Halt> {
        Ok(self.gpu.saved_lists()?)
    }

    fn restore_lists(&mut self, _: &SavedLists, positions: &[Position]) -> Result<(), Halt> {
        Ok(self.gpu.restore_lists(positions)?)
    }

    fn scale_box(&mut self, scaling: &BoxScaling) -> Result<(), Halt> {
        Ok(self.gpu.scale_box(scaling)?)
    }

    fn set_gravity(&mut self, gravity: [f32; 3]) -> Result<(), Halt> {
        self.gpu.set_gravity(gravity);
        Ok(())
    }

    fn render(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
        settings: &RenderSettings,
        local_structure: Option<&AnalysisParams>,
        shared: RendererMemory,
    ) -> Option<Result<(RenderParticles, Vec<f32>), Halt>> {
        if local_structure.is_some() {
            return None;
        }
        let renderer = shared.wgpu.map(|device| &*device.context);
        let measured = self.gpu.measure(integrator, step_state);
        Some(measured.and_then(|_| self.gpu.render(settings, renderer)).map_err(Halt::from))
    }

    fn take_timings(&mut self) -> Timings {
        self.gpu.take_timings()
    }

    fn rebuilds(&self) -> u64 {
        self.gpu.rebuilds()
    }

    fn peak_device_bytes(&self) -> u64 {
        self.gpu.bytes()
    }
}
