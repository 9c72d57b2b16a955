//! The CPU back end of the SPH solver as one of several ranks. CUDA twin: `kernels/src/sph/subdomain.rs`.
//!
//! Only the ghosts' records are kept up to date. Their columns stay as they were at the last rebuild.

use std::time::Instant;

use meniscus_kernels::layout::fluid::{SphObjects, SphParams, SphReductions};
use meniscus_kernels::layout::{
    GhostCounts, GhostLink, GhostPlan, Position, SendMigrants, SubdomainBounds, Timings, WorkSample,
};

use super::displacement::DisplacementBounds;
use super::{CpuSph, CpuSphState};
use crate::api::solver::Halt;
use crate::neighbor::{CpuGhosts, GhostExchange};
use crate::ranks::decomposition::{Decomposition, Subdomain};
use crate::sph::backend::SphSubdomain;

impl Subdomain<Halt> for CpuSph {
    fn particle_count(&self) -> usize {
        self.state.resources.neighbors.columns.positions.len()
    }

    fn sample_work(&mut self, bounds: &SubdomainBounds, stride: usize) -> Result<Vec<WorkSample>, Halt> {
        Ok(self.state.resources.neighbors.sample_work(&bounds.edges, stride))
    }

    fn migrate(&mut self, plan: &GhostPlan, send: SendMigrants) -> Result<GhostCounts, Halt> {
        self.pool.install(|| {
            let CpuSphState { resources, current, extrapolated, midway, boundary_has_changed, .. } =
                &mut self.state;
            let neighbors = &mut resources.neighbors;
            CpuGhosts::migrate(
                &neighbors.cell_grid,
                &mut neighbors.columns,
                plan,
                send,
                &mut self.ghost_timings,
            );
            neighbors.rebuild()?;
            *boundary_has_changed = true;
            let since = &mut Instant::now();
            let counts;
            (self.ghosts, counts) = CpuGhosts::find(&neighbors.cell_grid, &neighbors.columns, plan);
            // No pass writes the record of a boundary particle that is far from this rank's fluid. A peer's list may
            // still have it, so it must not keep that of the particle that had its index.
            for records in [current, extrapolated, midway] {
                records.resize(neighbors.columns.positions.len(), Default::default());
                self.ghosts.shared.iter().for_each(|&index| records[index as usize] = Default::default());
            }
            self.ghost_timings.end_phase(Timings::MIGRATING, since);
            Ok(counts)
        })
    }
}

impl SphSubdomain for CpuSph {
    fn share_with_ranks(&mut self) -> Result<(), Halt> {
        self.state.resources.neighbors.has_ghosts = true;
        Ok(())
    }

    fn agree_on_rebuild(
        &mut self,
        params: &SphParams,
        decomposition: &mut Decomposition,
    ) -> Result<bool, Halt> {
        let all = decomposition
            .all_gather(&[self.state.displacements.to_array()])
            .into_iter()
            .map(DisplacementBounds::from_array);
        Ok(all.fold(DisplacementBounds::default(), DisplacementBounds::union).exceed(params.half_skin2))
    }

    fn forces_with_ghosts(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        link: &mut dyn GhostLink,
    ) -> Result<SphReductions, Halt> {
        let exchange = &mut Some(GhostExchange::new(&self.ghosts, link, &mut self.ghost_timings));
        Ok(self.pool.install(|| self.state.forces(params, objects, exchange)))
    }

    fn drift_with_ghosts(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        link: &mut dyn GhostLink,
    ) -> Result<(), Halt> {
        let exchange = &mut Some(GhostExchange::new(&self.ghosts, link, &mut self.ghost_timings));
        self.pool.install(|| self.state.drift(params, objects, exchange));
        Ok(())
    }

    fn replace_positions(&mut self, positions: &[Position]) -> Result<(), Halt> {
        self.state.resources.neighbors.columns.positions.copy_from_slice(positions);
        Ok(())
    }
}
