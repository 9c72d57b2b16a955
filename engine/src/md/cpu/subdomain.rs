//! The CPU back end of molecular dynamics as one of several ranks. CUDA twin: `kernels/src/md/subdomain.rs`.

use std::time::Instant;

use meniscus_kernels::layout::{
    GhostCounts, GhostLink, GhostPlan, PassPurpose, PassShare, Position, SavedLists, SendMigrants,
    SubdomainBounds, Timings, WorkSample,
};

use super::{CpuMd, StepInputs};
use crate::api::solver::Halt;
use crate::md::backend::{MdSubdomain, PassInputs};
use crate::neighbor::{CpuGhosts, GhostExchange};
use crate::ranks::decomposition::Subdomain;

impl Subdomain<Halt> for CpuMd {
    fn particle_count(&self) -> usize {
        self.state.neighbors.columns.positions.len()
    }

    fn sample_work(&mut self, bounds: &SubdomainBounds, stride: usize) -> Result<Vec<WorkSample>, Halt> {
        Ok(self.state.neighbors.sample_work(&bounds.edges, stride))
    }

    fn migrate(&mut self, plan: &GhostPlan, send: SendMigrants) -> Result<GhostCounts, Halt> {
        self.pool.install(|| {
            let neighbors = &mut self.state.neighbors;
            CpuGhosts::migrate(
                &neighbors.cell_grid,
                &mut neighbors.columns,
                plan,
                send,
                &mut self.ghost_timings,
            );
            neighbors.stale = true;
            neighbors.refresh()?;
            let since = &mut Instant::now();
            let counts;
            (self.ghosts, counts) = CpuGhosts::find(&neighbors.cell_grid, &neighbors.columns, plan);
            self.ghost_timings.end_phase(Timings::MIGRATING, since);
            Ok(counts)
        })
    }
}

impl MdSubdomain for CpuMd {
    fn share_with_ranks(&mut self, _: bool) -> Result<(), Halt> {
        self.state.neighbors.has_ghosts = true;
        Ok(())
    }

    fn run_pass(
        &mut self,
        purpose: PassPurpose,
        (integrator, step_state, thermostat_draw): PassInputs,
        virials: Option<&mut Vec<[f32; 6]>>,
        link: &mut dyn GhostLink,
    ) -> Result<PassShare, Halt> {
        self.state.virials = vec![[0.0; 6]; if virials.is_some() { self.particle_count() } else { 0 }];
        let inputs = StepInputs { integrator, step_state, thermostat_draw };
        let exchange = Some(GhostExchange::new(&self.ghosts, link, &mut self.ghost_timings));
        let reduced = self.pool.install(|| match purpose {
            PassPurpose::Step => self.state.step_or_measure::<false>(inputs, exchange),
            _ => self.state.step_or_measure::<true>(inputs, exchange),
        });
        virials.into_iter().for_each(|virials| *virials = std::mem::take(&mut self.state.virials));
        Ok(PassShare {
            step_sums: bytemuck::cast(reduced.step),
            totals: reduced.totals,
            needs_rebuild: reduced.needs_rebuild,
            unstable_id: reduced.unstable_id,
        })
    }

    fn commit_step(&mut self) {
        let neighbors = &mut self.state.neighbors;
        std::mem::swap(&mut neighbors.columns.positions, &mut neighbors.spare);
    }

    fn is_stale(&self) -> bool {
        self.state.neighbors.stale
    }

    fn restore_tile_shape(&mut self, saved_lists: &SavedLists) {
        self.state.neighbors.restore_tile_shape(saved_lists);
    }

    fn replace_positions(&mut self, positions: &[Position]) -> Result<(), Halt> {
        self.state.neighbors.columns.positions.copy_from_slice(positions);
        Ok(())
    }
}
