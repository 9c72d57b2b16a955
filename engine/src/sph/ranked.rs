//! A fluid over several ranks: [`RankedSph`] makes one back end out of those of all subdomains.
//!
//! Every rank moves all solids, tools and inlets. They stay alike, since the loads are integers and the same everywhere.

use meniscus_kernels::layout::fluid::{
    FixedLoad, FluidTotals, GaugeRegion, PressureGauge, SphObjects, SphParams, SphReductions,
};
use meniscus_kernels::layout::{
    CellGrid, GHOST, Migrant, ParticleColumns, Position, SavedLists, Timings, Velocity, keep_owned,
    replace_owned,
};

use super::backend::{ParticleVisitor, SphBackend, SphSubdomain};
use crate::api::solver::Halt;
use crate::ranks::decomposition::Decomposition;

pub(super) struct RankedSph {
    subdomain: Box<dyn SphSubdomain>,
    decomposition: Decomposition,
    cell_grid: CellGrid,
    lists: Lists,
    /// What the inlets have emitted since the last rebuild.
    added: Vec<Migrant>,
    /// Summed over the ranks.
    loads: Vec<FixedLoad>,
}

#[derive(Clone, Copy, PartialEq)]
enum Lists {
    Missing,
    Current,
    /// The particles have moved since the ranks last agreed that the lists hold.
    InDoubt,
}

impl RankedSph {
    pub(super) fn new(
        mut subdomain: Box<dyn SphSubdomain>,
        decomposition: Decomposition,
        cell_grid: CellGrid,
    ) -> Result<Self, Halt> {
        subdomain.share_with_ranks()?;
        Ok(Self {
            subdomain,
            decomposition,
            cell_grid,
            lists: Lists::Missing,
            added: Vec::new(),
            loads: Vec::new(),
        })
    }

    fn refresh_lists(&mut self, params: &SphParams) -> Result<(), Halt> {
        let is_stale = match self.lists {
            Lists::Missing => true,
            Lists::Current => false,
            Lists::InDoubt => self.subdomain.agree_on_rebuild(params, &mut self.decomposition)?,
        };
        if is_stale || !self.added.is_empty() {
            let rebuilt = self.decomposition.rebuild(
                &mut *self.subdomain,
                &self.cell_grid,
                &std::mem::take(&mut self.added),
            );
            Halt::agree(self.decomposition.ranks(), rebuilt)?;
        }
        self.lists = Lists::Current;
        Ok(())
    }

    fn gather_loads(&mut self) {
        let own = self.subdomain.loads();
        let all = self.decomposition.all_gather(own);
        self.loads = vec![bytemuck::Zeroable::zeroed(); own.len()];
        all.iter().enumerate().for_each(|(k, part)| self.loads[k % own.len()].add(part));
    }
}

/// The reading of each pressure gauge, from those of each of so many `ranks`. The filters are linear, so each rank
/// filters the sums over its own particles.
pub(super) fn total_readings(by_rank: &[[f32; 2]], ranks: usize) -> Vec<[f32; 2]> {
    let gauges = by_rank.len() / ranks;
    let total = |gauge: usize| {
        [0, 1].map(|k| by_rank[gauge..].iter().step_by(gauges).map(|reading| reading[k]).sum())
    };
    (0..gauges).map(total).collect()
}

impl SphBackend for RankedSph {
    fn forces(&mut self, params: &SphParams, objects: SphObjects) -> Result<SphReductions, Halt> {
        self.refresh_lists(params)?;
        let mut own = self.subdomain.forces_with_ghosts(params, objects, &mut self.decomposition)?;
        if own.unstable_id != u32::MAX {
            own.unstable_id &= !GHOST;
        }
        let mut reductions = SphReductions::none();
        self.decomposition.all_gather(&[own]).iter().for_each(|part| reductions.merge(part));
        self.gather_loads();
        Ok(reductions)
    }

    fn restore_lists(
        &mut self,
        params: &SphParams,
        _: SphObjects,
        lists: &SavedLists,
        positions: &[Position],
    ) -> Result<(), Halt> {
        self.subdomain.restore_tile_shape(lists);
        self.refresh_lists(params)?;
        let mut all = self.subdomain.columns()?;
        replace_owned(
            &mut all.positions,
            all.velocities.iter().map(Velocity::is_ghost),
            positions.iter().copied(),
        );
        self.subdomain.replace_positions(&all.positions)
    }

    fn sum_loads(&mut self, params: &SphParams, objects: SphObjects) -> Result<(), Halt> {
        self.subdomain.sum_loads(params, objects).map(|()| self.gather_loads())
    }

    fn loads(&self) -> &[FixedLoad] {
        &self.loads
    }

    fn sample_pressure(&mut self, gauges: &[PressureGauge]) -> Result<(), Halt> {
        self.subdomain.sample_pressure(gauges)
    }

    fn readings(&self) -> Result<Vec<[f32; 2]>, Halt> {
        Ok(self.decomposition.ranks().all_gather_equal(&self.subdomain.readings()?))
    }

    fn set_readings(&mut self, readings: &[[f32; 2]]) -> Result<(), Halt> {
        self.subdomain.set_readings(&readings[self.decomposition.ranks().share(readings.len())])
    }

    fn saved_lists(&self) -> Result<SavedLists, Halt> {
        let mut lists = self.subdomain.saved_lists()?;
        self.subdomain
            .inspect(&mut |columns, _| keep_owned(&mut lists.reference_positions, &columns.velocities))?;
        lists.ranks = self.decomposition.saved(lists.reference_positions.len(), lists.uses_smallest_tiles);
        Ok(SavedLists { displacement_bounds: Vec::new(), ..lists })
    }

    fn drift(&mut self, params: &SphParams, objects: SphObjects) -> Result<(), Halt> {
        self.lists = Lists::InDoubt;
        self.decomposition.count_step();
        self.subdomain.drift_with_ghosts(params, objects, &mut self.decomposition)
    }

    fn add_particles(&mut self, columns: &ParticleColumns) -> Result<(), Halt> {
        self.added.extend((0..columns.positions.len()).map(|index| columns.migrant(index)));
        Ok(())
    }

    fn inspect(&self, visit: ParticleVisitor) -> Result<(), Halt> {
        self.subdomain.inspect(visit)
    }

    fn columns(&self) -> Result<ParticleColumns, Halt> {
        let mut columns = self.subdomain.columns()?;
        columns.keep_owned();
        Ok(columns)
    }

    /// The totals are those of this rank.
    fn measure(
        &mut self,
        params: &SphParams,
        kick_fraction: f32,
        regions: &[GaugeRegion],
        visit: ParticleVisitor,
    ) -> Result<Option<FluidTotals>, Halt> {
        self.subdomain.measure(params, kick_fraction, regions, visit)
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
