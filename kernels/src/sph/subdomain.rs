//! The CUDA back end of the SPH solver as one of several ranks.
//!
//! Before each pass the ghosts get the columns that it stages. No rank knows how the particles beyond its ghosts have
//! moved, so the lists are rebuilt as soon as any particle has moved half the skin.

use super::arguments::SphArguments;
use super::{CudaSph, Pass, SLOT_BYTES};
use crate::cuda::error::Result;
use crate::cuda::launch::argument;
use crate::layout::fluid::{SphObject, SphObjects, SphParams, SphReductions};
use crate::layout::{
    Direction, GhostCounts, GhostLink, GhostPlan, Position, SavedLists, SendMigrants, SubdomainBounds,
    WorkSample,
};
use crate::neighbor::ghosts::{CudaGhosts, GhostColumn};
use crate::neighbor::{Space, TileLaunch};

const HAS_GHOSTS: &str = "`share_with_ranks` came first";

impl CudaSph {
    /// Makes this one of several ranks.
    pub fn share_with_ranks(&mut self) -> Result<()> {
        self.ghosts = Some(CudaGhosts::new(&self.context, &mut self.neighbors, true)?);
        Ok(())
    }

    /// Waits for the last drift, and returns whether it has moved a particle by half the skin.
    pub fn has_moved_far(&mut self) -> Result<bool> {
        self.context.bind()?;
        self.download_control(false)?;
        Ok(self.control.status.past_half_skin != 0)
    }

    /// With the ghosts.
    pub fn particle_count(&self) -> usize {
        self.neighbors.count()
    }

    pub fn sample_work(&mut self, bounds: &SubdomainBounds, stride: usize) -> Result<Vec<WorkSample>> {
        self.context.bind()?;
        self.ghosts.as_mut().expect(HAS_GHOSTS).sample_work(&self.neighbors, bounds, stride)
    }

    /// Exchanges particles with the peers through `send`, and rebuilds the lists. After a drift, it must follow
    /// [`Self::has_moved_far`].
    pub fn migrate(&mut self, plan: &GhostPlan, send: SendMigrants) -> Result<GhostCounts> {
        self.context.bind()?;
        self.has_forces = false;
        let mut removed = self.ghosts.as_mut().expect(HAS_GHOSTS).migrate(&mut self.neighbors, plan, send)?;
        self.transport.resize(self.neighbors.capacity())?;
        self.kicked_velocity.resize(self.neighbors.capacity())?;
        self.control.status.stale = 1;
        while self.control.status.stale != 0 {
            self.launches = self.neighbors.plan(&self.passes.each_ref(), SLOT_BYTES)?;
            self.upload_control()?;
            self.neighbors.queue_rebuild()?;
            self.neighbors.note_removed(std::mem::take(&mut removed));
            self.download_control(false)?;
            if self.control.status.fault != 0 {
                self.neighbors.recover_from_fault(&mut self.control.status)?;
            }
        }
        self.pending_removals = 0;
        self.needs_reset = true;
        self.ghosts.as_mut().expect(HAS_GHOSTS).connect(&self.neighbors, plan)
    }

    /// For a resumed run, before its first rebuild.
    pub fn restore_tile_shape(&mut self, saved: &SavedLists) {
        self.neighbors.restore_tile_shape(saved);
    }

    /// Moves the particles and keeps the lists.
    pub fn replace_positions(&mut self, positions: &[Position]) -> Result<()> {
        self.context.bind()?;
        self.neighbors.replace_positions(self.control.status.parity, positions)
    }

    /// [`Self::forces`] for the owned particles, with lists that are known to be current.
    pub fn forces_with_ghosts(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        link: &mut dyn GhostLink,
    ) -> Result<SphReductions> {
        let fluid = self.upload_objects(params, objects)?;
        if std::mem::take(&mut self.needs_reset) {
            self.queue_per_particle(&self.reset_after_rebuild, &fluid)?;
        }
        let positions = GhostColumn::of(&self.neighbors.positions[self.control.status.parity as usize], 4);
        let velocities = GhostColumn::of(&self.neighbors.velocities, 3);
        let pressures = GhostColumn::of(self.neighbors.pressures.as_ref().expect("a fluid has pressures"), 1);
        let mut columns = &[positions, velocities, pressures][..];
        let (normals, values) = ([GhostColumn::of(&self.transport, 4)], [velocities, pressures]);
        if params.surface_tension > 0.0 {
            self.queue_with_ghosts(Pass::SurfaceNormals, &[positions], &fluid, link)?;
            self.queue_with_ghosts(Pass::SurfaceTension, &normals, &fluid, link)?;
            columns = &values;
        }
        self.queue_with_ghosts(Pass::BoundaryValues, columns, &fluid, link)?;
        self.queue_with_ghosts(Pass::momentum(params), &values, &fluid, link)?;
        let has_loads = params.object_flags & SphObject::COUPLED != 0;
        if has_loads {
            self.queue_pass(Pass::Loads, &fluid)?;
        }
        self.download_control(has_loads)?;
        Ok(self.finish_forces())
    }

    /// [`Self::drift`] for the owned particles.
    pub fn drift_with_ghosts(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        link: &mut dyn GhostLink,
    ) -> Result<()> {
        self.bind_after_forces()?;
        self.has_forces = false;
        let fluid = self.upload_objects(params, objects)?;
        if params.object_flags & SphObject::MOVES != 0 {
            self.queue_per_particle(&self.move_boundary, &fluid)?;
        }
        let spare = GhostColumn::of(&self.neighbors.positions[self.control.status.parity as usize ^ 1], 4);
        self.queue_with_ghosts(Pass::Continuity, &[spare, GhostColumn::of(&self.transport, 4)], &fluid, link)
    }

    /// Runs a pass on the inner tiles while the ghosts get `columns`, and then on the border tiles.
    fn queue_with_ghosts(
        &mut self,
        pass: Pass,
        columns: &[GhostColumn],
        fluid: &SphArguments,
        link: &mut dyn GhostLink,
    ) -> Result<()> {
        let TileLaunch { config, space } = self.launches[pass as usize];
        let ghosts = self.ghosts.as_mut().expect(HAS_GHOSTS);
        let [inner, border] = ghosts.split(space);
        // SAFETY: as in `queue_pass`.
        let launch = |space: &Space| unsafe {
            self.passes[pass as usize].launch(config, &[argument(space), argument(fluid)])
        };
        // SAFETY: the columns are as long as the others, and the lists have not changed since `migrate`.
        unsafe { ghosts.exchange(link, Direction::ToGhosts, columns, || launch(&inner)) }?;
        launch(&border)
    }
}
