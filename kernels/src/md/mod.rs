//! The CUDA back end of molecular dynamics. It launches the kernels in `cuda/md/`.
//!
//! If a buffer of the neighbor lists overflows, the remaining launches do nothing. The host then grows the
//! buffer and queues the missing steps again.

mod analysis;
mod args;
mod bonded;
mod cycles;
mod many_body;
mod molecules;
mod pair;
mod passes;
mod per_atom;
mod pme;
mod positions;
mod restraints;
mod subdomain;
mod term;

use std::sync::Arc;

use bytemuck::{Zeroable, bytes_of};

use self::analysis::AnalysisKernels;
use self::args::{MdBuffers, MdControl};
use self::cycles::{Cycles, RebuildHistory};
use self::many_body::CudaManyBody;
use self::molecules::CudaMolecules;
use self::passes::Passes;
use self::term::StepLaunch;
use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::{Error, Result};

use crate::cuda::launch::{Kernel, KernelModule, argument, join_limbs};
use crate::cuda::launch_graph::LaunchGraphs;
use crate::cuda::mailbox::Mailbox;
use crate::cuda::ptx::ptx;
use crate::layout::analysis::{AnalysisParams, AnalysisQuery};

use crate::layout::{
    BoxScaling, CellGrid, EnergyTerm, Fault, ForceField, IntegratorParams, MinimizerStep, ParticleColumns,
    PassPurpose, Position, SavedLists, StepState, ThermostatDraw, TileShape, Totals, Velocity,
};
use crate::neighbor::ghosts::CudaGhosts;
use crate::neighbor::snapshot::Snapshot;
use crate::neighbor::{CudaNeighborList, KernelStatus};
use crate::render::RenderKernel;

pub struct CudaMd {
    /// Any change to `passes` must outdate these.
    graphs: LaunchGraphs<Cycles>,
    passes: Passes,
    buffers: MdBuffers,
    /// The host's copy of `device_control`, which it may change before the next batch.
    control: MdControl,
    /// What `device_control` held at the last synchronization.
    synchronized: MdControl,
    device_control: Buffer<MdControl>,
    mailbox: Mailbox,
    minimize_step: Kernel,
    scale_velocities: Kernel,
    sum_group: Kernel,
    has_fast_pressure: bool,
    skips_pairs: bool,
    /// The totals of the last measurement, with the control block that it began with, unless anything has
    /// changed.
    measured: Option<(MdControl, Totals)>,
    /// Whether a barostat has just changed the box, as it soon will again.
    box_just_changed: bool,
    /// A bit for each recent batch, the last one lowest, that a measurement followed.
    measured_batches: u8,
    history: RebuildHistory,
    renderer: RenderKernel,
    position_gatherer: Option<positions::PositionGatherer>,
    analysis: Option<AnalysisKernels>,
    /// Present in a run over several ranks.
    ghosts: Option<CudaGhosts>,
    context: Arc<CudaContext>,
}

impl CudaMd {
    /// `neighbors` is the expected number of neighbors per atom. It only tunes the launches.
    pub fn new(
        context: &Arc<CudaContext>,
        cell_grid: CellGrid,
        shape: TileShape,
        forces: &ForceField,
        columns: &ParticleColumns,
        neighbors: f64,
    ) -> Result<Self> {
        context.bind()?;
        let module = KernelModule::new(context, pair::ptx_for(forces));
        let [step, pressure] =
            pair::kernel_names(forces, shape, columns.positions.len() / context.multiprocessors() as usize);
        let pair_kernels = [step, pressure, "measure"].map(|name| module.find(name));
        let buffers = MdBuffers::new(context, forces)?;
        let mailbox = Mailbox::new(context)?;
        let device_control = Buffer::zeroed(context, 1)?;
        // SAFETY: the control block starts with the status, and is never reallocated.
        let mut neighbors = unsafe {
            CudaNeighborList::new(context, cell_grid, shape, columns, neighbors, device_control.address())
        }?;
        let molecules = forces
            .atoms
            .as_ref()
            .map(|tables| CudaMolecules::new(context, tables, &forces.terms, &module, &cell_grid))
            .transpose()?;
        let integrator_module =
            molecules.as_ref().map_or(&module, |molecules| &molecules.integrator_module).clone();
        let many_body = CudaManyBody::new(context, &forces.many_body, columns.positions.len())?;
        let mut args = buffers.args(forces, molecules.as_ref().map(CudaMolecules::args).unwrap_or_default());
        // SAFETY: the tables have an entry for each atom, and live as long as the lists.
        unsafe {
            neighbors.set_topology(molecules.as_ref().map(CudaMolecules::topology_lookup).unwrap_or_default())
        };
        args.many_body = many_body.columns;
        if forces.lists_frozen_pairs {
            neighbors.list_frozen_pairs();
        }
        let mut passes = Passes { neighbors, args, pair_kernels, launches: Vec::new(), many_body, molecules };
        passes.plan()?;
        Ok(Self {
            graphs: LaunchGraphs::new(context),
            passes,
            buffers,
            control: MdControl { status: KernelStatus::unsorted(), ..MdControl::zeroed() },
            synchronized: MdControl::zeroed(),
            device_control,
            mailbox,
            minimize_step: integrator_module.find_for_later("minimize_step"),
            scale_velocities: integrator_module.find_for_later("scale_velocities"),
            has_fast_pressure: pressure != "measure" || !forces.many_body.is_empty(),
            sum_group: KernelModule::new(context, ptx!("group_sums")).find_for_later("sum_group"),
            skips_pairs: forces.skips_pairs,
            measured: None,
            box_just_changed: false,
            measured_batches: 0,
            history: RebuildHistory::new(),
            renderer: RenderKernel::default(),
            position_gatherer: None,
            analysis: None,
            ghosts: None,
            context: context.clone(),
        })
    }

    pub fn context(&self) -> &CudaContext {
        &self.context
    }

    pub fn rebuilds(&self) -> u64 {
        self.control.status.rebuilds.into()
    }

    /// Takes one step for each of `thermostat_draws`. After a fault, `step_state` describes the last good
    /// step.
    pub fn advance(
        &mut self,
        integrator: &IntegratorParams,
        thermostat_draws: &[ThermostatDraw],
        step_state: &mut StepState,
    ) -> Result<()> {
        self.set_integrator(integrator)?;
        self.measured = None;
        self.begin_batch(step_state, thermostat_draws.len() as u32)?;
        self.buffers.upload_draws(integrator.thermostat.kind, thermostat_draws)?;
        // If a measurement is likely to follow, queuing it now saves a wait for the GPU.
        let measures = self.measured_batches & 0b11 == 0b11 && !thermostat_draws.is_empty();
        self.measured_batches <<= 1;
        let mut outcome = Ok(());
        while self.control.done < self.control.batch_steps && outcome.is_ok() {
            let before = self.control;
            outcome = self
                .queue_steps(self.control.batch_steps - self.control.done)
                .and_then(|()| if measures { self.passes.queue(PassPurpose::Measure) } else { Ok(()) })
                .and_then(|()| self.sync_and_grow());
            self.history.add(
                self.control.done - before.done,
                self.control.status.rebuilds.wrapping_sub(before.status.rebuilds),
            );
        }
        self.box_just_changed = false;
        step_state.step += u64::from(self.control.done);
        (step_state.pending, step_state.chain) = (self.control.pending, self.control.chain);
        step_state.work = self.control.work;
        match outcome {
            Ok(()) if measures && self.control.status.stale == 0 => {
                self.measured = Some((self.measurement_key(step_state), self.totals()));
                Ok(())
            }
            // No one has asked for the measurement that raised this.
            Err(Error::Fault(Fault::Unstable { .. })) if self.control.done == self.control.batch_steps => {
                Ok(())
            }
            other => other,
        }
    }

    /// Sums the totals, and leaves the forces for [`Self::minimize_step`] and [`Self::download`].
    pub fn measure(&mut self, integrator: &IntegratorParams, step_state: &StepState) -> Result<Totals> {
        self.set_integrator(integrator)?;
        self.measured_batches |= 1;
        let start = self.measurement_key(step_state);
        if let Some((_, totals)) = self.measured.filter(|(known, _)| bytes_of(known) == bytes_of(&start)) {
            return Ok(totals);
        }
        self.sum_totals(PassPurpose::Measure, step_state)
            .inspect(|&totals| self.measured = Some((start, totals)))
    }

    /// The same, but the energies may be left out. The result never depends on whether [`Self::measure`] came
    /// first.
    pub fn measure_pressure(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
    ) -> Result<Totals> {
        if !self.has_fast_pressure {
            return self.measure(integrator, step_state);
        }
        self.set_integrator(integrator)?;
        self.sum_totals(PassPurpose::Pressure, step_state)
    }

    fn sum_totals(&mut self, pass: PassPurpose, step_state: &StepState) -> Result<Totals> {
        self.measured = None;
        self.begin_batch(step_state, 0)?;
        loop {
            if self.control.status.stale != 0 {
                self.passes.neighbors.queue_rebuild()?;
            }
            self.passes.queue(pass)?;
            self.sync_and_grow()?;
            if self.control.status.stale == 0 {
                return Ok(self.totals());
            }
        }
    }

    /// What a measurement depends on, besides the atoms and the launch arguments.
    fn measurement_key(&self, step_state: &StepState) -> MdControl {
        MdControl { status: KernelStatus::default(), ..self.control_for(step_state, 0) }
    }

    /// The sums that the last measurement left in the control block.
    fn totals(&self) -> Totals {
        let mut totals = Totals { largest_force: self.control.largest_force.into(), ..Totals::default() };
        totals.sums_mut().copy_from_slice(&self.control.sums.map(join_limbs));
        if self.passes.molecules.is_none() {
            // The fused kernel sums only `interaction_energy`, of which the rest is pair energy.
            totals.energies[EnergyTerm::Lj as usize] =
                totals.interaction_energy - totals.energies[EnergyTerm::ManyBody as usize];
        }
        totals
    }

    /// Takes one step of the minimizer. It must directly follow [`Self::measure`].
    pub fn minimize_step(&mut self, minimizer_step: &MinimizerStep) -> Result<()> {
        self.begin_change()?;
        let grid = self.minimize_step.launch_config(256, 0, self.passes.neighbors.count().div_ceil(256))?;
        let arguments =
            [argument(&self.passes.launches[0].space), argument(&self.passes.args), argument(minimizer_step)];
        // SAFETY: the arguments match, and the kernel touches `count` items of each column.
        unsafe { self.minimize_step.launch(grid, &arguments) }?;
        if let Some(molecules) = &self.passes.molecules {
            // SAFETY: both outlive the launch, and `new` gave them the addresses of this system's buffers.
            let launch = unsafe { StepLaunch::new(arguments[0], arguments[1], false) };
            molecules.queue_sites_of_minimizer(&launch)?;
        }
        self.sync_and_grow()
    }

    /// Copies the atoms to the host, with each one's force and potential energy. Those are valid only
    /// directly after [`Self::measure`].
    pub fn download(&self) -> Result<(ParticleColumns, Vec<[f32; 4]>)> {
        self.context.bind()?;
        let (neighbors, parity) = (&self.passes.neighbors, self.control.status.parity);
        let mut columns = ParticleColumns::default();
        neighbors.download(parity, &mut columns)?;
        Ok((columns, neighbors.positions[parity as usize ^ 1].download(neighbors.count())?))
    }

    /// What [`Self::download`] would return, for another thread to fetch; or `None` if it is better to
    /// download now.
    pub fn snapshot(&self, has_forces: bool) -> Result<Option<Snapshot>> {
        let parity = self.control.status.parity;
        self.passes
            .neighbors
            .snapshot(parity, has_forces.then_some(&self.passes.neighbors.positions[parity as usize ^ 1]))
    }

    /// Runs an analysis query. It must follow [`Self::measure`], which brings the neighbor lists up to date.
    pub fn run_query(
        &mut self,
        query: AnalysisQuery,
        params: &AnalysisParams,
        marks: &[u8],
    ) -> Result<Vec<f64>> {
        let space = self.passes.launches[0].space;
        let count = self.passes.neighbors.count();
        let analysis = Self::analysis(&self.context, &mut self.analysis)?;
        // SAFETY: the launches are planned again whenever a column is replaced.
        unsafe { analysis.run_query(space, count, query, params, marks, &mut self.mailbox) }
    }

    /// The positions from which [`AnalysisQuery::Displacements`] measures, by origin set and then by id.
    pub fn msd_origins(&self) -> Result<Vec<[i64; 3]>> {
        self.context.bind()?;
        self.analysis
            .as_ref()
            .map_or(Ok(Vec::new()), |analysis| analysis.msd_origins.download(analysis.msd_origins.len()))
    }

    pub fn set_msd_origins(&mut self, msd_origins: &[[i64; 3]]) -> Result<()> {
        let own = &mut Self::analysis(&self.context, &mut self.analysis)?.msd_origins;
        own.resize(msd_origins.len()).and_then(|()| own.upload(msd_origins))
    }

    /// The analysis kernels, which are loaded on first use.
    fn analysis<'a>(
        context: &Arc<CudaContext>,
        loaded: &'a mut Option<AnalysisKernels>,
    ) -> Result<&'a mut AnalysisKernels> {
        context.bind()?;
        match loaded {
            Some(analysis) => Ok(analysis),
            none => Ok(none.insert(AnalysisKernels::new(context)?)),
        }
    }

    /// What a checkpoint needs to rebuild the same neighbor lists. It must follow [`Self::measure`].
    pub fn saved_lists(&self) -> Result<SavedLists> {
        self.context.bind()?;
        self.passes.neighbors.saved_state()
    }

    /// Resumes from a checkpoint. The back end must have been created with the atoms at their reference
    /// positions: this builds the neighbor lists there, and then moves the atoms to `positions`.
    pub fn restore_lists(&mut self, saved_lists: &SavedLists, positions: &[Position]) -> Result<()> {
        self.begin_change()?;
        self.begin_batch(&StepState::default(), 0)?;
        self.passes.neighbors.restore_tile_shape(saved_lists);
        self.plan_launches()?;
        while self.control.status.stale != 0 {
            self.passes.neighbors.queue_rebuild().and_then(|()| self.sync_and_grow())?;
        }
        self.passes.neighbors.replace_positions(self.control.status.parity, positions)
    }

    /// Applies a barostat's rescaling of the box and the velocities. The neighbor lists become stale.
    pub fn scale_box(&mut self, scaling: &BoxScaling) -> Result<()> {
        self.begin_change()?;
        (self.passes.neighbors.cell_grid, self.passes.args.field.fixed_point_unit) =
            (scaling.cell_grid, scaling.fixed_point_unit);
        (self.control.status.stale, self.box_just_changed) = (1, true);
        self.passes.molecules.iter_mut().for_each(|molecules| molecules.scale_box(scaling));
        self.plan_launches()?;
        let grid =
            self.scale_velocities.launch_config(256, 0, self.passes.neighbors.count().div_ceil(256))?;
        // SAFETY: the arguments match, and the kernel touches `count` velocities.
        unsafe {
            self.scale_velocities
                .launch(grid, &[argument(&self.passes.launches[0].space), argument(&scaling.velocity_scale)])
        }
    }

    /// Lets `change` move the atoms. It must keep their order. The neighbor lists become stale.
    pub fn edit_positions(&mut self, change: impl FnOnce(&mut ParticleColumns)) -> Result<()> {
        self.begin_change()?;
        let parity = self.control.status.parity;
        let mut columns = ParticleColumns::default();
        self.passes.neighbors.download(parity, &mut columns)?;
        change(&mut columns);
        self.control.status.stale = 1;
        self.passes.neighbors.upload_positions(parity, &columns)
    }

    pub fn set_gravity(&mut self, gravity: [f32; 3]) -> Result<()> {
        self.begin_change()?;
        self.passes.args.field.gravity = gravity;
        self.graphs.outdate();
        Ok(())
    }

    /// Lets `change` rewrite the stored velocities. It must keep their ids and order.
    pub fn edit_velocities(&mut self, change: impl FnOnce(&mut [Velocity])) -> Result<()> {
        self.begin_change()?;
        let mut velocities = self.passes.neighbors.velocities.download(self.passes.neighbors.count())?;
        change(&mut velocities);
        self.passes.neighbors.velocities.upload(&velocities)
    }

    /// Must come before any change to the atoms or their forces.
    fn begin_change(&mut self) -> Result<()> {
        self.measured = None;
        self.context.bind()
    }

    /// Sizes the launches again, after a change of the cell grid, the tiles or the buffers.
    fn plan_launches(&mut self) -> Result<()> {
        self.graphs.outdate();
        self.passes.plan()
    }

    fn set_integrator(&mut self, integrator: &IntegratorParams) -> Result<()> {
        if self.passes.args.integrator != *integrator {
            self.passes.args.integrator = *integrator;
            self.passes.args.langevin_loss = (1.0 - integrator.thermostat.decay) as f32;
            self.graphs.outdate();
            self.measured = None;
        }
        self.context.bind()
    }

    fn control_for(&self, step_state: &StepState, batch_steps: u32) -> MdControl {
        let StepState { step: first_step, pending, chain, work } = *step_state;
        MdControl {
            status: self.control.status,
            batch_steps,
            first_step,
            chain,
            work,
            pending,
            ..MdControl::zeroed()
        }
    }

    /// Uploads the control block for a batch of `steps` steps, or for a measurement if `steps` is 0. Directly
    /// after a batch, a measurement finds it as it needs it.
    fn begin_batch(&mut self, step_state: &StepState, steps: u32) -> Result<()> {
        self.control = self.control_for(step_state, steps);
        let MdControl { first_step, done, .. } = self.synchronized;
        let as_left = MdControl {
            first_step: first_step + u64::from(done),
            done: 0,
            batch_steps: 0,
            ..self.synchronized
        };
        if bytes_of(&as_left) == bytes_of(&self.control) {
            return Ok(());
        }
        self.synchronized = MdControl::zeroed();
        self.device_control.upload(&[self.control])
    }

    /// Queues about enough cycles for `steps` steps. The caller repeats it if they fall short.
    fn queue_steps(&mut self, steps: u32) -> Result<()> {
        let mut all =
            self.history.cycles_for(steps, self.control.status.stale != 0, self.box_just_changed).into_iter();
        if self.box_just_changed {
            // The GPU works on these while the host brings the graph up to date.
            all.next().map_or(Ok(()), |cycles| self.passes.queue_cycles(cycles))?;
        }
        // SAFETY: every change to `passes` outdates the graphs.
        all.try_for_each(|cycles| unsafe { self.graphs.queue(cycles, || self.passes.queue_cycles(cycles)) })
    }

    /// Waits for the GPU and reads back the control block. If a buffer overflowed, grows it so that the work
    /// can be queued again. Any other fault is returned as an error.
    fn sync_and_grow(&mut self) -> Result<()> {
        self.mailbox.fetch(&self.device_control, std::slice::from_mut(&mut self.control))?;
        self.synchronized = self.control;
        if self.control.status.fault == 0 {
            return Ok(());
        }

        // Plan again even if growing failed, so that no launch keeps the address of a freed buffer.
        let grown = self.passes.neighbors.recover_from_fault(&mut self.control.status);
        self.plan_launches()?;
        self.device_control.upload(&[self.control])?;
        grown
    }
}
