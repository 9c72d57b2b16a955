//! The CUDA back end of molecular dynamics. It launches the kernels in `cuda/md/`.
//!
//! The host does not know at which step the neighbor lists will go stale, and asking would stall the GPU. It
//! therefore queues *cycles*, each one rebuild followed by a few steps, and every kernel checks on the GPU
//! whether it has work to do. A cycle's length follows the recent interval between rebuilds. A wrong guess
//! costs empty launches and changes no result.
//!
//! If a buffer of the neighbor lists overflows, the remaining launches do nothing. The host then grows the
//! buffer and queues the missing steps again.

pub(crate) mod analysis;
pub(crate) mod molecules;

use std::collections::HashMap;
use std::sync::Arc;

use analysis::AnalysisKernels;
use bytemuck::{Pod, Zeroable};
use molecules::{CudaMolecules, MoleculeArgs};

use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::external_memory::ExternalMemory;
use crate::cuda::launch::{Kernel, KernelModule, LaunchGraph, argument, join_limbs};
use crate::layout::analysis::{AnalysisParams, AnalysisQuery};
use crate::layout::molecule::{CoulombParams, MAX_FAST_SPECIES};
use crate::layout::render::RenderSettings;
use crate::layout::{
    BoxScaling, CellGrid, ExternalField, ForceParams, IntegratorParams, LennardJones, MAX_BATCH,
    MinimizerStep, PairStyle, PairTableRef, ParticleColumns, PendingUpdate, Position, SavedLists, StepState,
    ThermostatDraw, TileShape, Totals, Velocity, WallParams,
};
use crate::neighbor::{CudaNeighborList, KernelStatus, TileLaunch};
use crate::render::{RenderKernel, RenderParticleData};

/// The shared memory that one atom of a halo takes: a `float4`.
const SLOT_BYTES: u32 = 16;
/// The longest interval between rebuilds, in steps, that a cycle is sized for.
const MAX_CYCLE: u32 = 64;
/// The host synchronizes with the GPU after at most this many cycles.
const MAX_CYCLES: u32 = 32;

/// The state that the kernels update on the GPU, and that the host reads back when it synchronizes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct MdControl {
    status: KernelStatus,
    /// How many of the batch's `batch_steps` steps are complete.
    done: u32,
    batch_steps: u32,
    first_step: u64,
    chain: [f64; 3],
    pending: PendingUpdate,
    largest_force: f32,
    /// The sums of [`Totals`], each as three integer limbs (see `cuda/common/sums.cuh`).
    sums: [[i64; 3]; Totals::SUMS],
}
const _: () = assert!(size_of::<MdControl>() == 600);

/// The second argument of every kernel. Its first six fields are `PairParams` in `cuda/md/pair_styles.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct MdArgs {
    uniform: LennardJones,
    coefficients: u64,
    table_refs: u64,
    intervals: u64,
    species: u64,
    coulomb: CoulombParams,
    field: ExternalField,
    integrator: IntegratorParams,
    masses: u64,
    walls: u64,
    thermostat_draws: u64,
    molecules: MoleculeArgs,
}
const _: () = assert!(size_of::<MdArgs>() == 448);

/// The buffers that [`MdArgs`] points to.
struct MdBuffers {
    coefficients: Buffer<LennardJones>,
    table_refs: Buffer<PairTableRef>,
    intervals: Buffer<[f32; 4]>,
    masses: Buffer<[f32; 2]>,
    walls: Buffer<[WallParams; 6]>,
    thermostat_draws: Buffer<ThermostatDraw>,
}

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
    launches: [TileLaunch; 2],
    /// Exponentially decaying counts of recent steps and rebuilds. Their ratio sets the length of a cycle.
    rebuild_history: (f64, f64),
    painter: RenderKernel,
    analysis: Option<AnalysisKernels>,
    context: Arc<CudaContext>,
}

fn ptx_for(ForceParams { pair_style, bonded: tables, .. }: &ForceParams) -> &'static str {
    if let Some(tables) = tables {
        return match (matches!(pair_style, PairStyle::Tabulated { .. }), tables.coulomb.is_some()) {
            (false, false) => include_str!("../../ptx/bonded_mixed.ptx"),
            (true, false) => include_str!("../../ptx/bonded_tabulated.ptx"),
            (false, true) => include_str!("../../ptx/charged_mixed.ptx"),
            (true, true) => include_str!("../../ptx/charged_tabulated.ptx"),
        };
    }
    match (pair_style, pair_style.is_force_shifted()) {
        (PairStyle::Uniform(_), false) => include_str!("../../ptx/md_uniform.ptx"),
        (PairStyle::Uniform(_), true) => include_str!("../../ptx/md_uniform_force_shifted.ptx"),
        (PairStyle::Mixed(_), false) => include_str!("../../ptx/md_mixed.ptx"),
        (PairStyle::Mixed(_), true) => include_str!("../../ptx/md_mixed_force_shifted.ptx"),
        (PairStyle::Tabulated { .. }, _) => include_str!("../../ptx/md_tabulated.ptx"),
    }
}

/// Chooses `fast_step` where it applies: see `FastLjCoulomb` in `cuda/md/pair_styles.cuh`.
fn step_kernel_name(ForceParams { pair_style, bonded: tables, masses, .. }: &ForceParams) -> &'static str {
    let (PairStyle::Mixed(pairs), Some(coulomb)) =
        (pair_style, tables.as_ref().and_then(|tables| tables.coulomb))
    else {
        return "step";
    };
    let has_one_cutoff =
        coulomb.cutoff2 == 1.0 && pairs.iter().all(|pair| [0.0, 1.0].contains(&pair.cutoff2));
    if has_one_cutoff && masses.len() <= MAX_FAST_SPECIES { "fast_step" } else { "step" }
}

impl CudaMd {
    /// `neighbors` is the expected number of neighbors per atom. It only tunes the launches.
    pub fn new(
        context: &Arc<CudaContext>,
        grid_and_tiles: (CellGrid, TileShape),
        forces: &ForceParams,
        columns: &ParticleColumns,
        neighbors: f64,
    ) -> Result<Self> {
        context.bind()?;
        let (uniform, coefficients, table_refs, intervals): (_, &[_], &[_], &[_]) = match &forces.pair_style {
            PairStyle::Uniform(pair) => (*pair, &[], &[], &[]),
            PairStyle::Mixed(pairs) => (LennardJones::default(), pairs, &[], &[]),
            PairStyle::Tabulated { table_refs, intervals } => {
                (LennardJones::default(), &[], table_refs, intervals)
            }
        };
        let buffers = MdBuffers {
            coefficients: Buffer::from_slice(context, coefficients)?,
            table_refs: Buffer::from_slice(context, table_refs)?,
            intervals: Buffer::from_slice(context, intervals)?,
            masses: Buffer::from_slice(context, &forces.masses)?,
            walls: Buffer::from_slice(context, &forces.walls)?,
            thermostat_draws: Buffer::zeroed(context, MAX_BATCH)?,
        };
        let program = KernelModule::load(context, ptx_for(forces))?;
        let device_control = Buffer::zeroed(context, 1)?;
        // SAFETY: the control block starts with the status, and is never reallocated.
        let mut neighbors = unsafe {
            CudaNeighborList::new(context, grid_and_tiles, columns, neighbors, device_control.address())
        }?;
        let (integrator_program, molecules) = match &forces.bonded {
            Some(tables) => {
                let rattle = KernelModule::load(context, include_str!("../../ptx/rattle.ptx"))?;
                (
                    rattle.clone(),
                    Some(CudaMolecules::new(context, tables, [&program, &rattle], neighbors.threads)?),
                )
            }
            None => (program.clone(), None),
        };
        let args = MdArgs {
            uniform,
            coefficients: buffers.coefficients.address(),
            table_refs: buffers.table_refs.address(),
            intervals: buffers.intervals.address(),
            species: forces.masses.len() as u64,
            coulomb: forces.bonded.as_ref().and_then(|tables| tables.coulomb).unwrap_or_default(),
            field: forces.external,
            integrator: IntegratorParams::default(),
            masses: buffers.masses.address(),
            walls: buffers.walls.address(),
            thermostat_draws: buffers.thermostat_draws.address(),
            molecules: molecules.as_ref().map(CudaMolecules::addresses).unwrap_or_default(),
        };
        let (step, measure) =
            (Kernel::find(&program, step_kernel_name(forces))?, Kernel::find(&program, "measure")?);
        // SAFETY: the tables have an entry for each atom, and live as long as the lists.
        unsafe {
            neighbors.set_topology(molecules.as_ref().map(CudaMolecules::directory).unwrap_or_default())
        };
        Ok(Self {
            cycles: HashMap::new(),
            launches: neighbors.plan([&step, &measure], SLOT_BYTES)?,
            neighbors,
            buffers,
            args,
            control: MdControl { status: KernelStatus::unsorted(), ..MdControl::zeroed() },
            device_control,
            step,
            measure,
            minimize_step: Kernel::find(&integrator_program, "minimize_step")?,
            scale_velocities: Kernel::find(&integrator_program, "scale_velocities")?,
            molecules,
            box_just_changed: false,
            rebuild_history: (8.0, 1.0),
            painter: RenderKernel::default(),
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
            let before = (self.control.done, self.control.status.rebuilds);
            outcome = self
                .queue_cycles(self.control.batch_steps - self.control.done)
                .and_then(|()| self.sync_and_grow());
            let rebuilds = self.control.status.rebuilds.wrapping_sub(before.1);
            let steps = f64::from(self.control.done - before.0);
            let decay = 0.5f64.powf(steps / 100.0);
            self.rebuild_history = (
                self.rebuild_history.0 * decay + steps,
                self.rebuild_history.1 * decay + f64::from(rebuilds),
            );
        }
        self.box_just_changed = false;
        step_state.step += u64::from(self.control.done);
        (step_state.pending, step_state.chain) = (self.control.pending, self.control.chain);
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
        Ok(totals)
    }

    /// Takes one step of the minimizer. It must directly follow [`Self::measure`].
    pub fn minimize_step(&mut self, minimizer_step: &MinimizerStep) -> Result<()> {
        self.context.bind()?;
        let grid = self.minimize_step.launch_config(256, 0, self.neighbors.count().div_ceil(256))?;
        let arguments = [argument(&self.launches[0].space), argument(&self.args), argument(minimizer_step)];
        // SAFETY: the arguments match, and the kernel touches `count` items of each column.
        unsafe { self.minimize_step.launch(grid, &arguments) }?;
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
    pub fn paint(
        &mut self,
        settings: &RenderSettings,
        shared: Option<&ExternalMemory>,
    ) -> Result<RenderParticleData> {
        self.painter.make_particles(
            &self.context,
            (self.launches[0].space, self.neighbors.count()),
            settings,
            &[],
            shared,
        )
    }

    /// Runs an analysis query. It must follow [`Self::measure`], which brings the neighbor lists up to date.
    pub fn run_query(&mut self, query: AnalysisQuery, params: &AnalysisParams) -> Result<Vec<f64>> {
        let atoms = (self.launches[0].space, self.neighbors.count());
        self.analysis()?.run_query(atoms, query, params)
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
        self.launches = self.neighbors.plan([&self.step, &self.measure], SLOT_BYTES)?;
        while self.control.status.stale != 0 {
            self.neighbors.queue_rebuild().and_then(|()| self.sync_and_grow())?;
        }
        self.neighbors.replace_positions(self.control.status.parity, positions)
    }

    /// Applies a barostat's rescaling of the box and the velocities. The neighbor lists become stale.
    pub fn scale_box(&mut self, stretch: &BoxScaling) -> Result<()> {
        self.context.bind()?;
        self.cycles.clear();
        (self.neighbors.cell_grid, self.args.field.fixed_point_unit) =
            (stretch.cell_grid, stretch.fixed_point_unit);
        (self.control.status.stale, self.box_just_changed) = (1, true);
        self.molecules.iter_mut().for_each(|molecules| molecules.set_pme_grid(stretch.pme_grid));
        self.launches = self.neighbors.plan([&self.step, &self.measure], SLOT_BYTES)?;
        let grid = self.scale_velocities.launch_config(256, 0, self.neighbors.count().div_ceil(256))?;
        // SAFETY: the arguments match, and the kernel touches `count` velocities.
        unsafe {
            self.scale_velocities
                .launch(grid, &[argument(&self.launches[0].space), argument(&stretch.velocity_scale)])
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
        let StepState { step: first_step, pending, chain } = *step_state;
        let status = self.control.status;
        self.control =
            MdControl { status, batch_steps: steps, first_step, chain, pending, ..MdControl::zeroed() };
        self.device_control.upload(&[self.control])
    }

    /// Queues the kernels of one step, or of one measurement.
    fn queue(&self, is_measured: bool) -> Result<()> {
        let (kernel, launch) =
            if is_measured { (&self.measure, &self.launches[1]) } else { (&self.step, &self.launches[0]) };
        let arguments = [argument(&launch.space), argument(&self.args)];
        // SAFETY: the arguments match the kernel. `plan` sized the launch, `MdBuffers` has an entry for every
        // species and room for `MAX_BATCH` thermostat draws, and `advance` uploaded a draw for each step.
        let pair_forces = || unsafe { kernel.launch(launch.config, &arguments) };
        match &self.molecules {
            // SAFETY: `new` put these molecules' topology lookup and addresses into the two arguments.
            Some(molecules) => unsafe { molecules.queue(arguments, is_measured, pair_forces) },
            None => pair_forces(),
        }
    }

    fn queue_cycle(&self, steps: u32) -> Result<()> {
        self.neighbors.queue_rebuild()?;
        (0..steps).try_for_each(|_| self.queue(false))
    }

    /// Queues about enough cycles for `steps` steps. The caller repeats it if they fall short.
    fn queue_cycles(&mut self, steps: u32) -> Result<()> {
        let interval = (self.rebuild_history.0 / self.rebuild_history.1).clamp(1.0, MAX_CYCLE.into());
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
        self.launches = self.neighbors.plan([&self.step, &self.measure], SLOT_BYTES)?;
        self.device_control.upload(&[self.control])?;
        grown
    }
}
