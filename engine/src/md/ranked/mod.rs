//! Molecular dynamics over several ranks: [`RankedMd`] makes one back end out of those of all subdomains.
//!
//! Its sums are over the whole system, and it shows the solver the atoms that this rank owns. Values by id are divided
//! among the ranks in order: see `Ranks::share`.

pub(crate) mod limits;
mod queries;

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery};
use meniscus_kernels::layout::{
    BoxScaling, CellGrid, Fault, GHOST, GroupSums, IntegratorParams, MinimizerStep, ParticleColumns,
    PassPurpose, PassShare, Position, SavedLists, StepState, ThermostatDraw, Timings, Totals, Velocity,
    keep_owned, replace_owned,
};
use rayon::ThreadPool;

use super::backend::{MdBackend, MdSubdomain};
use super::integrate::thermostat::{StepSums, end_step};
use crate::api::solver::Halt;
use crate::ranks::decomposition::Decomposition;

pub(super) struct RankedMd {
    subdomain: Box<dyn MdSubdomain>,
    decomposition: Decomposition,
    cell_grid: CellGrid,
    pool: Arc<ThreadPool>,
    /// The number of atoms on all ranks.
    atoms: usize,
    /// Whether the lists must be rebuilt before the next pass. The ranks agree on it.
    is_stale: bool,
    /// This rank's share of each set: see [`MdBackend::msd_origins`].
    msd_origins: Vec<[i64; 3]>,
}

/// What a rank tells the others after a pass. `sums` are those of a step, or the totals of a measurement.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
struct Report<Sums> {
    sums: Sums,
    needs_rebuild: u32,
    unstable_id: u32,
}

// SAFETY: both kinds of sums consist of `f64`, so there is no padding.
unsafe impl Pod for Report<StepSums> {}
// SAFETY: as above.
unsafe impl Pod for Report<Totals> {}

impl RankedMd {
    pub(super) fn new(
        subdomain: Box<dyn MdSubdomain>,
        decomposition: Decomposition,
        cell_grid: CellGrid,
        pool: Arc<ThreadPool>,
        atoms: usize,
    ) -> Self {
        Self { subdomain, decomposition, cell_grid, pool, atoms, is_stale: true, msd_origins: Vec::new() }
    }

    fn refresh_lists(&mut self) -> Result<(), Halt> {
        if self.is_stale {
            let rebuilt = self.decomposition.rebuild(&mut *self.subdomain, &self.cell_grid, &[]);
            Halt::agree(self.decomposition.ranks(), rebuilt)?;
            self.is_stale = false;
        }
        Ok(())
    }

    /// Adds up the `sums` of all ranks, and finds the lowest id that any has found unstable.
    fn combine<Sums: Default>(
        &mut self,
        share: &PassShare,
        sums: Sums,
        add: fn(&mut Sums, &Sums),
    ) -> (Sums, Option<u32>)
    where
        Report<Sums>: Pod,
    {
        let unstable_id = share.unstable_id.map_or(u32::MAX, |id| id & !GHOST);
        let reports = self.decomposition.all_gather(&[Report {
            sums,
            needs_rebuild: share.needs_rebuild.into(),
            unstable_id,
        }]);
        let mut total = Sums::default();
        reports.iter().for_each(|report| add(&mut total, &report.sums));
        self.is_stale = reports.iter().any(|report| report.needs_rebuild == 1);
        (total, reports.iter().map(|report| report.unstable_id).min().filter(|&id| id != u32::MAX))
    }

    fn step(
        &mut self,
        integrator: &IntegratorParams,
        draw: ThermostatDraw,
        step_state: &mut StepState,
    ) -> Result<(), Halt> {
        self.refresh_lists()?;
        let share = self.subdomain.run_pass(
            PassPurpose::Step,
            (integrator, step_state, draw),
            None,
            &mut self.decomposition,
        )?;
        let (sums, unstable_id) = self.combine(&share, bytemuck::cast(share.step_sums), StepSums::add);
        end_step(integrator, draw, &sums, unstable_id, step_state)?;
        self.subdomain.commit_step();
        self.decomposition.count_step();
        Ok(())
    }

    fn measure_for(
        &mut self,
        purpose: PassPurpose,
        integrator: &IntegratorParams,
        step_state: &StepState,
        virials: Option<&mut Vec<[f32; 6]>>,
    ) -> Result<Totals, Halt> {
        self.pool.clone().install(|| {
            self.refresh_lists()?;
            let inputs = (integrator, step_state, ThermostatDraw::default());
            let share = self.subdomain.run_pass(purpose, inputs, virials, &mut self.decomposition)?;
            let (totals, unstable_id) = self.combine(&share, share.totals, Totals::add);
            unstable_id.map_or(Ok(totals), |id| Err(Fault::Unstable { id }.into()))
        })
    }

    /// Drops the ghosts' items from a column by index.
    fn keep_owned<T>(&self, column: &mut Vec<T>) -> Result<(), Halt> {
        self.subdomain.inspect(&mut |columns, _| keep_owned(column, &columns.velocities))
    }
}

impl MdBackend for RankedMd {
    fn advance(
        &mut self,
        integrator: &IntegratorParams,
        thermostat_draws: &[ThermostatDraw],
        step_state: &mut StepState,
    ) -> Result<(), Halt> {
        self.pool
            .clone()
            .install(|| thermostat_draws.iter().try_for_each(|&draw| self.step(integrator, draw, step_state)))
    }

    fn measure(&mut self, integrator: &IntegratorParams, step_state: &StepState) -> Result<Totals, Halt> {
        self.measure_for(PassPurpose::Measure, integrator, step_state, None)
    }

    fn measure_pressure(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
    ) -> Result<Totals, Halt> {
        self.measure_for(PassPurpose::Pressure, integrator, step_state, None)
    }

    fn atom_virials(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
    ) -> Result<Vec<[f32; 6]>, Halt> {
        let mut virials = Vec::new();
        self.measure_for(PassPurpose::Measure, integrator, step_state, Some(&mut virials))?;
        self.keep_owned(&mut virials).map(|()| virials)
    }

    fn sum_group(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
        group: usize,
    ) -> Result<GroupSums, Halt> {
        let mut sums = [self.subdomain.sum_group(integrator, step_state, group)?];
        self.decomposition.ranks().sum_each::<f64>(bytemuck::cast_slice_mut(&mut sums));
        Ok(sums[0])
    }

    fn minimize_step(
        &mut self,
        integrator: &IntegratorParams,
        minimizer_step: &MinimizerStep,
    ) -> Result<(), Halt> {
        self.subdomain.minimize_step(integrator, minimizer_step)?;
        self.is_stale = self.decomposition.ranks().any(self.subdomain.is_stale());
        self.decomposition.count_step();
        Ok(())
    }

    fn inspect(&self, visit: &mut dyn FnMut(&ParticleColumns, &[[f32; 4]])) -> Result<(), Halt> {
        self.download().map(|(columns, forces)| visit(&columns, &forces))
    }

    fn download(&self) -> Result<(ParticleColumns, Vec<[f32; 4]>), Halt> {
        let (mut columns, mut forces) = self.subdomain.download()?;
        keep_owned(&mut forces, &columns.velocities);
        columns.keep_owned();
        Ok((columns, forces))
    }

    fn edit_velocities(&mut self, change: &mut dyn FnMut(&mut [Velocity])) -> Result<(), Halt> {
        self.subdomain.edit_velocities(&mut |all| {
            let is_ghost: Vec<_> = all.iter().map(Velocity::is_ghost).collect();
            let mut owned: Vec<_> = all.iter().copied().filter(|velocity| !velocity.is_ghost()).collect();
            change(&mut owned);
            replace_owned(all, is_ghost, owned);
        })
    }

    fn edit_positions(&mut self, change: &mut dyn FnMut(&mut ParticleColumns)) -> Result<(), Halt> {
        (self.is_stale, self.decomposition.is_scattered) = (true, true);
        self.subdomain.edit_positions(&mut |all| {
            let mut owned = all.clone();
            owned.keep_owned();
            change(&mut owned);
            let is_ghost = all.velocities.iter().map(Velocity::is_ghost);
            replace_owned(&mut all.positions, is_ghost.clone(), owned.positions);
            replace_owned(&mut all.images, is_ghost, owned.images);
        })
    }

    fn run_query(
        &mut self,
        query: AnalysisQuery,
        params: &AnalysisParams,
        marks: &[u8],
    ) -> Result<Vec<f64>, Halt> {
        let columns = self.download()?.0;
        self.pool.clone().install(|| self.run_query_on(columns, query, params, marks))
    }

    fn msd_origins(&self) -> Result<Vec<[i64; 3]>, Halt> {
        Ok(self.msd_origins.clone())
    }

    fn set_msd_origins(&mut self, msd_origins: &[[i64; 3]]) -> Result<(), Halt> {
        self.msd_origins = msd_origins.into();
        Ok(())
    }

    fn saved_lists(&self) -> Result<SavedLists, Halt> {
        let mut lists = self.subdomain.saved_lists()?;
        self.keep_owned(&mut lists.reference_positions)?;
        lists.ranks = self.decomposition.saved(lists.reference_positions.len(), lists.uses_smallest_tiles);
        Ok(lists)
    }

    fn restore_lists(&mut self, saved_lists: &SavedLists, positions: &[Position]) -> Result<(), Halt> {
        self.subdomain.restore_tile_shape(saved_lists);
        self.refresh_lists()?;
        let mut all = self.subdomain.download()?.0;
        replace_owned(
            &mut all.positions,
            all.velocities.iter().map(Velocity::is_ghost),
            positions.iter().copied(),
        );
        self.subdomain.replace_positions(&all.positions)
    }

    fn scale_box(&mut self, scaling: &BoxScaling) -> Result<(), Halt> {
        (self.cell_grid, self.is_stale) = (scaling.cell_grid, true);
        self.subdomain.scale_box(scaling)
    }

    fn set_gravity(&mut self, gravity: [f32; 3]) -> Result<(), Halt> {
        self.subdomain.set_gravity(gravity)
    }

    fn take_timings(&mut self) -> Timings {
        let mut timings = self.subdomain.take_timings();
        timings.take_from(&mut self.decomposition.timings);
        timings
    }

    fn rebuilds(&self) -> u64 {
        self.subdomain.rebuilds()
    }

    fn peak_device_bytes(&self) -> u64 {
        self.subdomain.peak_device_bytes()
    }
}
