//! The CUDA back end of molecular dynamics. It launches the kernels in `cuda/md/`.
//!
//! The host does not know at which step the neighbor lists will go stale, and asking would stall the GPU. It
//! therefore queues *cycles*, each one rebuild followed by a few steps, and every kernel checks on the GPU
//! whether it has work to do. A cycle's length follows the recent interval between rebuilds. A wrong guess
//! costs empty launches and changes no result.
//!
//! If a buffer of the neighbor lists overflows, the remaining launches do nothing. The host then grows the
//! buffer and queues the missing steps again.

mod analysis;
mod args;
mod bonded;
mod molecules;
mod pair;
mod pme;
mod restraints;
mod term;

use std::collections::HashMap;
use std::sync::Arc;

use bytemuck::Zeroable;

use self::analysis::AnalysisKernels;
use self::args::{MdArgs, MdBuffers, MdControl};
use self::molecules::CudaMolecules;
use self::term::{StepLaunch, StepOrMeasure};
use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::external_memory::ExternalMemory;
use crate::cuda::launch::{Kernel, KernelModule, LaunchGraph, argument, join_limbs};
use crate::layout::analysis::{AnalysisParams, AnalysisQuery};
use crate::layout::render::RenderSettings;
use crate::layout::{
    BoxScaling, CellGrid, EnergyTerm, ForceField, IntegratorParams, MinimizerStep, ParticleColumns, Position,
    SavedLists, StepState, ThermostatDraw, TileShape, Totals, Velocity,
};
use crate::neighbor::{CudaNeighborList, KernelStatus, TileLaunch};
use crate::render::{RenderKernel, RenderParticleData};

/// The shared memory that one atom of a halo takes: a `float4`.
const SLOT_BYTES: u32 = 16;
/// The longest interval between rebuilds, in steps, that a cycle is sized for.
const MAX_CYCLE: u32 = 64;
/// The host synchronizes with the GPU after at most this many cycles.
const MAX_CYCLES: u32 = 32;

pub struct CudaMd {
    /// The recorded CUDA graph for each cycle length. A graph holds copies of the launch arguments, so any
    /// change to those must clear this map.
    cycles: HashMap<u32, LaunchGraph>,
    neighbors: CudaNeighborList,
    buffers: MdBuffers,
    args: MdArgs,
    /// The host's copy of `device_control`, as of the last synchronization.
    control: MdControl,
    device_control: Buffer<MdControl>,
    step: Kernel,
    measure: Kernel,
    minimize_step: Kernel,
    scale_velocities: Kernel,
    /// Present with bonds or charges. The `step` and `measure` kernels then compute only the pair and
    /// external forces.
    molecules: Option<CudaMolecules>,
    /// Whether a barostat has just changed the box. It soon will again, so recording a graph would not pay.
    box_just_changed: bool,
    /// The launch configurations of `step` and of `measure`.
    launches: StepOrMeasure<TileLaunch>,
    /// Exponentially decaying counts of recent steps and rebuilds. Their ratio sets the length of a cycle.
    recent_steps: f64,
    recent_rebuilds: f64,
    renderer: RenderKernel,
    analysis: Option<AnalysisKernels>,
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
        let buffers = MdBuffers::new(context, forces)?;
        let module = KernelModule::load(context, pair::ptx_for(forces))?;
        let device_control = Buffer::zeroed(context, 1)?;
        // SAFETY: the control block starts with the status, and is never reallocated.
        let mut neighbors = unsafe {
            CudaNeighborList::new(context, cell_grid, shape, columns, neighbors, device_control.address())
        }?;
        let molecules = forces
            .atoms
            .as_ref()
            .map(|tables| CudaMolecules::new(context, tables, &forces.terms, &module))
            .transpose()?;
        let integrator_module =
            molecules.as_ref().map_or(&module, |molecules| &molecules.integrator_module).clone();
        let args = buffers.args(forces, molecules.as_ref().map(CudaMolecules::args).unwrap_or_default());
        let step = Kernel::find(&module, pair::step_kernel_name(&forces.pair))?;
        let measure = Kernel::find(&module, "measure")?;
        // SAFETY: the tables have an entry for each atom, and live as long as the lists.
        unsafe {
            neighbors.set_topology(molecules.as_ref().map(CudaMolecules::topology_lookup).unwrap_or_default())
        };
        Ok(Self {
            cycles: HashMap::new(),
            launches: neighbors
                .plan([&step, &measure], SLOT_BYTES)
                .map(|[step, measure]| StepOrMeasure { step, measure })?,
            neighbors,
            buffers,
            args,
            control: MdControl { status: KernelStatus::unsorted(), ..MdControl::zeroed() },
            device_control,
            step,
            measure,
            minimize_step: Kernel::find(&integrator_module, "minimize_step")?,
            scale_velocities: Kernel::find(&integrator_module, "scale_velocities")?,
            molecules,
            box_just_changed: false,
            recent_steps: 8.0,
            recent_rebuilds: 1.0,
            renderer: RenderKernel::default(),
            analysis: None,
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
        self.begin_batch(integrator, step_state, thermostat_draws.len() as u32)?;
        self.buffers.thermostat_draws.upload(thermostat_draws)?;
        let mut outcome = Ok(());
        while self.control.done < self.control.batch_steps && outcome.is_ok() {
            let before = self.control;
            outcome = self
                .queue_cycles(self.control.batch_steps - self.control.done)
                .and_then(|()| self.sync_and_grow());
            let rebuilds = self.control.status.rebuilds.wrapping_sub(before.status.rebuilds);
            let steps = f64::from(self.control.done - before.done);
            let decay = 0.5f64.powf(steps / 100.0);
            self.recent_steps = self.recent_steps * decay + steps;
            self.recent_rebuilds = self.recent_rebuilds * decay + f64::from(rebuilds);
        }
        self.box_just_changed = false;
        step_state.step += u64::from(self.control.done);
        (step_state.pending, step_state.chain) = (self.control.pending, self.control.chain);
        step_state.work = self.control.work;
        outcome
    }

    /// Sums the totals, and leaves the forces for [`Self::minimize_step`] and [`Self::download`].
    pub fn measure(&mut self, integrator: &IntegratorParams, step_state: &StepState) -> Result<Totals> {
        self.begin_batch(integrator, step_state, 0)?;
        loop {
            if self.control.status.stale != 0 {
                self.neighbors.queue_rebuild()?;
            }
            self.queue(true)?;
            self.sync_and_grow()?;
            if self.control.status.stale == 0 {
                break;
            }
        }
        let mut totals = Totals { largest_force: self.control.largest_force.into(), ..Totals::default() };
        totals.sums_mut().copy_from_slice(&self.control.sums.map(join_limbs));
        if self.molecules.is_none() {
            // The fused kernel sums only `interaction_energy`, which is then all pair energy.
            totals.energies[EnergyTerm::Lj as usize] = totals.interaction_energy;
        }
        Ok(totals)
    }

    /// Takes one step of the minimizer. It must directly follow [`Self::measure`].
    pub fn minimize_step(&mut self, minimizer_step: &MinimizerStep) -> Result<()> {
        self.context.bind()?;
        let grid = self.minimize_step.launch_config(256, 0, self.neighbors.count().div_ceil(256))?;
        let arguments = [argument(&self.launches.step.space), argument(&self.args), argument(minimizer_step)];
        // SAFETY: the arguments match, and the kernel touches `count` items of each column.
        unsafe { self.minimize_step.launch(grid, &arguments) }?;
        if let Some(molecules) = &self.molecules {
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
        let (neighbors, parity) = (&self.neighbors, self.control.status.parity);
        let mut columns = ParticleColumns::default();
        neighbors.download(parity, &mut columns)?;
        Ok((columns, neighbors.positions[parity as usize ^ 1].download(neighbors.count())?))
    }

    /// Makes the viewer's render particles on the GPU. It must directly follow [`Self::measure`].
    pub fn render(
        &mut self,
        settings: &RenderSettings,
        shared: Option<&ExternalMemory>,
    ) -> Result<RenderParticleData> {
        // SAFETY: the launches are planned again whenever a column is replaced.
        unsafe {
            self.renderer.make_particles(
                &self.context,
                self.launches.step.space,
                self.neighbors.count(),
                settings,
                &[],
                shared,
            )
        }
    }

    /// Runs an analysis query. It must follow [`Self::measure`], which brings the neighbor lists up to date.
    pub fn run_query(
        &mut self,
        query: AnalysisQuery,
        params: &AnalysisParams,
        marks: &[u8],
    ) -> Result<Vec<f64>> {
        let space = self.launches.step.space;
        let count = self.neighbors.count();
        // SAFETY: the launches are planned again whenever a column is replaced.
        unsafe { self.analysis()?.run_query(space, count, query, params, marks) }
    }

    /// The positions from which [`AnalysisQuery::Displacements`] measures, by origin set and then by id.
    pub fn msd_origins(&self) -> Result<Vec<[i64; 3]>> {
        self.context.bind()?;
        self.analysis
            .as_ref()
            .map_or(Ok(Vec::new()), |analysis| analysis.msd_origins.download(analysis.msd_origins.len()))
    }

    pub fn set_msd_origins(&mut self, msd_origins: &[[i64; 3]]) -> Result<()> {
        let own = &mut self.analysis()?.msd_origins;
        own.resize(msd_origins.len()).and_then(|()| own.upload(msd_origins))
    }

    /// The analysis kernels, which are loaded on first use.
    fn analysis(&mut self) -> Result<&mut AnalysisKernels> {
        self.context.bind()?;
        match &mut self.analysis {
            Some(analysis) => Ok(analysis),
            none => Ok(none.insert(AnalysisKernels::new(&self.context)?)),
        }
    }

    /// What a checkpoint needs to rebuild the same neighbor lists. It must follow [`Self::measure`].
    pub fn saved_lists(&self) -> Result<SavedLists> {
        self.context.bind()?;
        self.neighbors.saved_state()
    }

    /// Resumes from a checkpoint. The back end must have been created with the atoms at their reference
    /// positions: this builds the neighbor lists there, and then moves the atoms to `positions`.
    pub fn restore_lists(&mut self, saved_lists: &SavedLists, positions: &[Position]) -> Result<()> {
        self.begin_batch(&IntegratorParams::default(), &StepState::default(), 0)?;
        self.neighbors.restore_tile_shape(saved_lists);
        self.plan_launches()?;
        while self.control.status.stale != 0 {
            self.neighbors.queue_rebuild().and_then(|()| self.sync_and_grow())?;
        }
        self.neighbors.replace_positions(self.control.status.parity, positions)
    }

    /// Applies a barostat's rescaling of the box and the velocities. The neighbor lists become stale.
    pub fn scale_box(&mut self, scaling: &BoxScaling) -> Result<()> {
        self.context.bind()?;
        self.cycles.clear();
        (self.neighbors.cell_grid, self.args.field.fixed_point_unit) =
            (scaling.cell_grid, scaling.fixed_point_unit);
        (self.control.status.stale, self.box_just_changed) = (1, true);
        self.molecules.iter_mut().for_each(|molecules| molecules.scale_box(scaling));
        self.plan_launches()?;
        let grid = self.scale_velocities.launch_config(256, 0, self.neighbors.count().div_ceil(256))?;
        // SAFETY: the arguments match, and the kernel touches `count` velocities.
        unsafe {
            self.scale_velocities
                .launch(grid, &[argument(&self.launches.step.space), argument(&scaling.velocity_scale)])
        }
    }

    /// Lets `change` move the atoms. It must keep their order. The neighbor lists become stale.
    pub fn edit_positions(&mut self, change: impl FnOnce(&mut ParticleColumns)) -> Result<()> {
        self.context.bind()?;
        let parity = self.control.status.parity;
        let mut columns = ParticleColumns::default();
        self.neighbors.download(parity, &mut columns)?;
        change(&mut columns);
        self.control.status.stale = 1;
        self.neighbors.upload_positions(parity, &columns)
    }

    pub fn set_gravity(&mut self, gravity: [f32; 3]) -> Result<()> {
        self.context.bind()?;
        self.args.field.gravity = gravity;
        self.cycles.clear();
        Ok(())
    }

    /// Lets `change` rewrite the stored velocities. It must keep their ids and order.
    pub fn edit_velocities(&mut self, change: impl FnOnce(&mut [Velocity])) -> Result<()> {
        self.context.bind()?;
        let mut velocities = self.neighbors.velocities.download(self.neighbors.count())?;
        change(&mut velocities);
        self.neighbors.velocities.upload(&velocities)
    }

    /// Sizes the launches again, after a change of the cell grid, the tiles or the buffers.
    fn plan_launches(&mut self) -> Result<()> {
        let [step, measure] = self.neighbors.plan([&self.step, &self.measure], SLOT_BYTES)?;
        self.launches = StepOrMeasure { step, measure };
        Ok(())
    }

    /// Uploads the control block for a batch of `steps` steps, or for a measurement if `steps` is 0.
    fn begin_batch(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
        steps: u32,
    ) -> Result<()> {
        self.context.bind()?;
        if self.args.integrator != *integrator {
            self.args.integrator = *integrator;
            self.cycles.clear();
        }
        let StepState { step: first_step, pending, chain, work } = *step_state;
        let status = self.control.status;
        self.control =
            MdControl { status, batch_steps: steps, first_step, chain, work, pending, ..MdControl::zeroed() };
        self.device_control.upload(&[self.control])
    }

    /// Queues the kernels of one step, or of one measurement.
    fn queue(&self, is_measured: bool) -> Result<()> {
        let (kernel, launch) = if is_measured {
            (&self.measure, &self.launches.measure)
        } else {
            (&self.step, &self.launches.step)
        };
        // SAFETY: both outlive the launches, and `new` gave them the addresses of this system's buffers.
        let step = unsafe { StepLaunch::new(argument(&launch.space), argument(&self.args), is_measured) };
        // SAFETY: the arguments match the kernel. `plan` sized the launch, `MdBuffers` has an entry for every
        // species and room for `MAX_BATCH` thermostat draws, and `advance` uploaded a draw for each step.
        let pair_forces = || unsafe { kernel.launch(launch.config, step.arguments()) };
        match &self.molecules {
            Some(molecules) => molecules.queue(&step, pair_forces),
            None => pair_forces(),
        }
    }

    fn queue_cycle(&self, steps: u32) -> Result<()> {
        self.neighbors.queue_rebuild()?;
        (0..steps).try_for_each(|_| self.queue(false))
    }

    /// Queues about enough cycles for `steps` steps. The caller repeats it if they fall short.
    fn queue_cycles(&mut self, steps: u32) -> Result<()> {
        let interval = (self.recent_steps / self.recent_rebuilds).clamp(1.0, MAX_CYCLE.into());
        let length = (interval * 1.08).ceil() as u32;
        if steps < length {
            return self.queue_cycle(steps.min(length));
        }
        let cycles = ((f64::from(steps) / interval).ceil() as u32 + 1).min(MAX_CYCLES);
        if self.context.timer().is_some() || self.box_just_changed {
            return (0..cycles).try_for_each(|_| self.queue_cycle(length));
        }
        if !self.cycles.contains_key(&length) {
            let graph = LaunchGraph::record(&self.context, || self.queue_cycle(length))?;
            self.cycles.insert(length, graph);
        }
        // SAFETY: `sync_and_grow` drops the graphs whenever a buffer is replaced.
        (0..cycles).try_for_each(|_| unsafe { self.cycles[&length].replay() })
    }

    /// Waits for the GPU and reads back the control block. If a buffer overflowed, grows it so that the work
    /// can be queued again. Any other fault is returned as an error.
    fn sync_and_grow(&mut self) -> Result<()> {
        self.device_control.download_into(std::slice::from_mut(&mut self.control))?;
        if self.control.status.fault == 0 {
            return Ok(());
        }
        self.cycles.clear();
        // Plan again even if growing failed, so that no launch keeps the address of a freed buffer.
        let grown = self.neighbors.recover_from_fault(&mut self.control.status);
        self.plan_launches()?;
        self.device_control.upload(&[self.control])?;
        grown
    }
}
