//! The CUDA back end of molecular dynamics as one of several ranks.
//!
//! The ranks must agree on every rebuild and on the thermostat, so the host waits for each step. The kernels leave
//! their sums and flags in the control block, and the host ends the step.

use super::CudaMd;
use super::many_body::CudaManyBody;
use crate::cuda::buffer::Buffer;
use crate::cuda::error::Result;
use crate::cuda::launch::{argument, join_limbs};
use crate::layout::{
    Direction, GhostCounts, GhostLink, GhostPlan, IntegratorParams, PassPurpose, PassShare, Position,
    SavedLists, SendMigrants, StepState, SubdomainBounds, ThermostatDraw, WorkSample,
};
use crate::neighbor::Space;
use crate::neighbor::ghosts::{CudaGhosts, GhostColumn};

const HAS_GHOSTS: &str = "`share_with_ranks` came first";

impl CudaMd {
    /// Makes this one of several ranks. `has_passive` says whether any of them has frozen atoms that ignore each other.
    pub fn share_with_ranks(&mut self, has_passive: bool) -> Result<()> {
        self.ghosts = Some(CudaGhosts::new(&self.context, &mut self.passes.neighbors, has_passive)?);
        self.passes.args.has_ghosts = 1;
        self.plan_launches()
    }

    pub fn is_stale(&self) -> bool {
        self.control.status.stale != 0
    }

    /// With the ghosts.
    pub fn particle_count(&self) -> usize {
        self.passes.neighbors.count()
    }

    pub fn sample_work(&mut self, bounds: &SubdomainBounds, stride: usize) -> Result<Vec<WorkSample>> {
        self.context.bind()?;
        self.device_control.upload(&[self.control])?;
        self.ghosts.as_mut().expect(HAS_GHOSTS).sample_work(&self.passes.neighbors, bounds, stride)
    }

    /// Exchanges atoms with the peers through `send`, and rebuilds the lists.
    pub fn migrate(&mut self, plan: &GhostPlan, send: SendMigrants) -> Result<GhostCounts> {
        self.begin_change()?;
        self.control.status.stale = 1;
        self.device_control.upload(&[self.control])?;
        let mut removed =
            self.ghosts.as_mut().expect(HAS_GHOSTS).migrate(&mut self.passes.neighbors, plan, send)?;
        let capacity = self.passes.neighbors.capacity();
        if capacity > self.passes.many_body.capacity {
            let terms = std::mem::take(&mut self.passes.many_body).terms;
            self.passes.many_body = CudaManyBody::new(&self.context, &terms, capacity)?;
            self.passes.args.many_body = self.passes.many_body.columns;
        }
        self.plan_launches()?;
        while self.is_stale() {
            self.passes.neighbors.queue_rebuild()?;
            self.passes.neighbors.note_removed(std::mem::take(&mut removed));
            self.sync_and_grow()?;
        }
        let count = self.passes.neighbors.count();
        self.passes.launches.iter_mut().for_each(|launch| launch.space = launch.space.with_count(count));
        self.ghosts.as_mut().expect(HAS_GHOSTS).connect(&self.passes.neighbors, plan)
    }

    /// For a resumed run, before its first rebuild.
    pub fn restore_tile_shape(&mut self, saved: &SavedLists) {
        self.passes.neighbors.restore_tile_shape(saved);
    }

    /// Moves the atoms and keeps the lists.
    pub fn replace_positions(&mut self, positions: &[Position]) -> Result<()> {
        self.begin_change()?;
        self.passes.neighbors.replace_positions(self.control.status.parity, positions)
    }

    /// Brings the ghosts up to date, and computes the forces on the owned atoms. A step leaves the new positions for
    /// [`Self::commit_step`]. `virials` receives that of each atom, by index.
    pub fn run_pass(
        &mut self,
        purpose: PassPurpose,
        (integrator, step_state, draw): (&IntegratorParams, &StepState, ThermostatDraw),
        virials: Option<&mut Vec<[f32; 6]>>,
        link: &mut dyn GhostLink,
    ) -> Result<PassShare> {
        let is_step = purpose == PassPurpose::Step;
        self.set_integrator(integrator)?;
        self.control = self.control_for(step_state, is_step.into());
        self.device_control.upload(&[self.control])?;
        if is_step {
            self.buffers.upload_draws(integrator.thermostat.kind, &[draw])?;
        }
        let count = self.passes.neighbors.count();
        let on_gpu =
            virials.is_some().then(|| Buffer::<[f32; 6]>::zeroed(&self.context, count)).transpose()?;
        self.passes.args.virials = on_gpu.as_ref().map_or(0, Buffer::address);
        let queued = self.queue_with_ghosts(purpose, link);
        self.passes.args.virials = 0;
        queued?;
        self.mailbox.fetch(&self.device_control, std::slice::from_mut(&mut self.control))?;
        if let Some((virials, on_gpu)) = virials.zip(on_gpu) {
            *virials = on_gpu.download(count)?;
        }
        let (totals, status) = (self.totals(), &mut self.control.status);
        let id = std::mem::replace(&mut status.fault_id, u32::MAX);
        Ok(PassShare {
            needs_rebuild: std::mem::take(&mut status.past_half_skin) != 0,
            unstable_id: (std::mem::take(&mut status.pending_faults) != 0).then_some(id),
            step_sums: std::array::from_fn(|k| join_limbs(self.control.sums[k])),
            totals,
        })
    }

    /// Makes the positions that the last step has left the current ones.
    pub fn commit_step(&mut self) {
        self.control.status.parity ^= 1;
    }

    fn queue_with_ghosts(&mut self, purpose: PassPurpose, link: &mut dyn GhostLink) -> Result<()> {
        let (passes, ghosts) = (&self.passes, self.ghosts.as_mut().expect(HAS_GHOSTS));
        let positions = &passes.neighbors.positions[self.control.status.parity as usize];
        let mut pending = vec![GhostColumn::of(positions, 4)];
        // Overlaps the exchange of `columns` with the kernel's work on the inner tiles.
        let mut run = |direction,
                       columns: &[GhostColumn],
                       space: Space,
                       is_tiled: bool,
                       launch: &dyn Fn(&Space) -> Result<()>| {
            let [inner, border] = ghosts.split(space);
            let on_inner = || if is_tiled { launch(&inner) } else { Ok(()) };
            match columns {
                [] => on_inner()?,
                // SAFETY: the columns are as long as the others, and the lists have not changed since `migrate`.
                _ => unsafe { ghosts.exchange(link, direction, columns, on_inner) }?,
            }
            launch(&border)
        };
        for (own, launches) in passes.many_body.passes.iter().zip(&passes.launches.as_chunks::<3>().0[1..]) {
            if own.reads_slopes {
                pending.push(GhostColumn { address: own.args.embedding_slopes, stride: 1, words: 1 });
            }
            let launch = &launches[purpose as usize];
            run(Direction::ToGhosts, &std::mem::take(&mut pending), launch.space, true, &|space| {
                // SAFETY: as in `Passes::queue_many_body`.
                unsafe {
                    own.kernels[purpose as usize].launch(
                        launch.config,
                        &[argument(space), argument(&passes.args), argument(&own.args)],
                    )
                }
            })?;
        }
        let mut direction = Direction::ToGhosts;
        if let sums @ 1.. = passes.args.many_body.three_body {
            let column = |k: u64| GhostColumn {
                address: sums + 8 * k * passes.neighbors.count() as u64,
                stride: 2,
                words: 2,
            };
            pending = (0..if purpose == PassPurpose::Measure { 4 } else { 3 }).map(column).collect();
            direction = Direction::ToOwners;
        }
        let launch = &passes.launches[purpose as usize];
        // Without a pair potential the kernel takes all atoms, whichever tiles it is given.
        run(direction, &pending, launch.space, !self.skips_pairs, &|space| {
            // SAFETY: as in `Passes::queue`.
            unsafe {
                passes.pair_kernels[purpose as usize]
                    .launch(launch.config, &[argument(space), argument(&passes.args)])
            }
        })
    }
}
