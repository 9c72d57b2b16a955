//! Molecular dynamics with pair potentials on wgpu: the launchers of `wgsl/md/`. Its methods are those of the CUDA
//! back end, `CudaMd`.
//!
//! The host does not know when the lists will go stale. It queues *cycles* of one rebuild and a few steps, and each
//! shader decides on the GPU whether it has work. A wrong guess costs empty dispatches and changes no result.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use wgpu::CommandEncoder;

use super::context::WgpuContext;
use super::dispatch::{Launch, Span};
use super::error::Result;
use super::md_arguments::MdForces;
use super::particles::{EXTRA, ITEM, POSITIONS, Sizes, Status, THREADS, VELOCITIES, WgpuParticles};
use super::program::{Program, Slot};
use super::render::Renderer;
use super::shaders::{Constants, Module};
use crate::layout::render::{RenderParticles, RenderSettings};
use crate::layout::{
    BoxScaling, CellGrid, EnergyTerm, ForceField, IntegratorParams, MinimizerStep, ParticleColumns,
    PendingUpdate, Position, SavedLists, StepState, ThermostatDraw, Timings, Totals, Velocity,
};

const COLUMN_COUNT: u32 = 8;
const MEASURED_SUMS: usize = 6;
const MAX_CYCLE_STEPS: f64 = 24.0;
/// The host reads the status again after this many cycles, so that a full list or a fault wastes no more.
const MAX_QUEUED_CYCLES: usize = 32;

/// What follows the status in the shaders' `Control`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Progress {
    first_step: u64,
    /// The steps of the batch that have been taken, and that it has.
    done: u32,
    batch_steps: u32,
    pending: PendingUpdate,
    chain: [f32; 3],
    largest_force: f32,
    unused: u32,
}

pub struct WgpuMd {
    particles: WgpuParticles,
    program: Program,
    renderer: Renderer,
    forces: MdForces,
    /// The mean number of steps between rebuilds, lately.
    rebuild_interval: f64,
    /// Steps since that was last updated.
    uncounted_steps: u32,
}

/// Adds up the workgroups' sums in double precision.
fn totals_of(groups: &[[f32; 4 * MEASURED_SUMS]], largest_force: f32) -> Totals {
    let sum = |k: usize| groups.iter().map(|group| f64::from(group[k])).sum::<f64>();
    let mut totals = Totals {
        virial: [0, 1, 2, 4, 5, 6].map(sum),
        interaction_energy: sum(3) + sum(20),
        external_energy: sum(7),
        kinetic_tensor: [8, 9, 10, 12, 13, 14].map(sum),
        power: sum(11),
        force2: sum(15),
        momentum: [16, 17, 18].map(sum),
        speed2: sum(19),
        largest_force: largest_force.into(),
        ..Totals::default()
    };
    totals.energies[EnergyTerm::Lj as usize] = totals.interaction_energy;
    totals
}

impl WgpuMd {
    /// `neighbors` is the expected length of a neighbor list.
    pub fn new(
        context: &Arc<WgpuContext>,
        cell_grid: CellGrid,
        forces: &ForceField,
        columns: &ParticleColumns,
        neighbors: f64,
    ) -> Result<Self> {
        let is_known = |position: &Position| position.species() < forces.pair.species;
        assert!(columns.positions.iter().all(is_known), "the shaders would read past the tables");
        let sizes = Sizes {
            column_count: COLUMN_COUNT,
            control_bytes: size_of::<Status>() + size_of::<Progress>(),
            neighbors,
        };
        let (forces, tables) = MdForces::new(forces);
        let mut this = Self {
            particles: WgpuParticles::new(context, cell_grid, columns, sizes)?,
            program: Program::new(context, Module::Md)?,
            renderer: Renderer::new(context)?,
            forces,
            rebuild_interval: 8.0,
            uncounted_steps: 0,
        };
        this.program.upload(Slot::Tables, &tables)?;
        this.program.reserve(Slot::Outputs, this.sum_bytes())?;
        Ok(this)
    }

    pub fn advance(
        &mut self,
        integrator: &IntegratorParams,
        draws: &[ThermostatDraw],
        state: &mut StepState,
    ) -> Result<()> {
        let pack = |draw: &ThermostatDraw| {
            [draw.temperature, draw.normal, draw.normal * draw.normal + draw.chi2, 0.0]
                .map(|value| value as f32)
        };
        self.program.upload(Slot::Inputs, &draws.iter().map(pack).collect::<Vec<_>>())?;
        let mut progress = self.begin(integrator, state, draws.len());
        let mut step = self.launch("take_step", "forces");
        step.constants.has_global_thermostat = integrator.thermostat.is_global();
        let step = [step, Launch { entry: "end_step", threads: THREADS, ..step }];
        while progress.done < progress.batch_steps {
            self.queue_cycles(step, f64::from(progress.batch_steps - progress.done))?;
            let done = progress.done;
            let status;
            (status, progress, _) = self.read_control(self.particles.context.encoder(), 0)?;
            state.step = progress.first_step + u64::from(progress.done);
            state.pending = progress.pending;
            state.chain = progress.chain.map(f64::from);
            self.update_interval(progress.done - done, status.rebuilds - self.particles.status.rebuilds);
            self.particles.accept_status(status)?;
        }
        Ok(())
    }

    pub fn measure(&mut self, integrator: &IntegratorParams, state: &StepState) -> Result<Totals> {
        self.begin(integrator, state, 0);
        loop {
            let mut launches = self.rebuild_if_stale();
            launches.push(self.launch("measure", Timings::MEASURING));
            let mut encoder = self.particles.context.encoder();
            self.particles.record(&mut encoder, &self.program, &launches)?;
            let (status, progress, sums) = self.read_control(encoder, self.sum_bytes())?;
            self.particles.accept_status(status)?;
            if status.stale == 0 {
                return Ok(totals_of(&sums, progress.largest_force));
            }
        }
    }

    pub fn minimize_step(
        &mut self,
        integrator: &IntegratorParams,
        minimizer_step: &MinimizerStep,
    ) -> Result<()> {
        let mut arguments = self.forces.arguments(&self.particles.grid, integrator);
        arguments.minimizer = *minimizer_step;
        self.program.set_arguments(arguments);
        let end = Launch { threads: 1, ..self.plain("end_minimize_step") };
        // The lists may be stale now. The next rebuild finds out.
        self.particles.status.stale = 1;
        self.particles.run(&self.program, &[self.plain("minimize_step"), end])
    }

    /// The atoms, with their forces and energies.
    pub fn download(&self) -> Result<(ParticleColumns, Vec<[f32; 4]>)> {
        self.particles.download(EXTRA)
    }

    pub fn edit_velocities(&mut self, change: &mut dyn FnMut(&mut [Velocity])) -> Result<()> {
        let mut velocities = self.particles.read_items(self.particles.column(VELOCITIES))?;
        change(&mut velocities);
        self.particles.write_column(VELOCITIES, 0, &velocities);
        Ok(())
    }

    pub fn edit_positions(&mut self, change: &mut dyn FnMut(&mut ParticleColumns)) -> Result<()> {
        let (mut columns, _) = self.download()?;
        change(&mut columns);
        self.particles.upload(0, &columns);
        Ok(())
    }

    pub fn saved_lists(&self) -> Result<SavedLists> {
        self.particles.saved_lists()
    }

    pub fn restore_lists(&mut self, positions: &[Position]) -> Result<()> {
        while self.particles.status.stale != 0 {
            self.particles.run(&self.program, &self.particles.rebuild())?;
            let (status, ..) = self.read_control(self.particles.context.encoder(), 0)?;
            self.particles.accept_status(status)?;
        }
        self.particles.write_column(POSITIONS, 0, positions);
        self.particles.run(&self.program, &[self.plain("stage_atoms")])
    }

    pub fn scale_box(&mut self, scaling: &BoxScaling) -> Result<()> {
        assert_eq!(scaling.cell_grid.cells, self.particles.grid.cells, "the bins must stay as they are");
        self.forces.external.fixed_point_unit = scaling.fixed_point_unit;
        self.particles.grid = scaling.cell_grid;
        self.particles.upload_space();
        self.particles.mark_stale();
        let mut arguments = self.forces.arguments(&self.particles.grid, &IntegratorParams::default());
        arguments.velocity_scale = scaling.velocity_scale;
        self.program.set_arguments(arguments);
        self.particles.run(&self.program, &[self.plain("scale_velocities")])
    }

    pub fn set_gravity(&mut self, gravity: [f32; 3]) {
        self.forces.external.gravity = gravity;
    }

    pub fn cell_grid(&self) -> CellGrid {
        self.particles.grid
    }

    /// Must follow [`Self::measure`]. The render particles stay on the GPU if the `renderer` has the same device.
    pub fn render(
        &mut self,
        settings: &RenderSettings,
        renderer: Option<&WgpuContext>,
    ) -> Result<(RenderParticles, Vec<f32>)> {
        self.renderer.make_particles(&self.particles, settings, None, renderer)
    }

    pub fn profile(&mut self) {
        self.particles.profile();
    }

    pub fn take_timings(&mut self) -> Timings {
        self.particles.take_timings()
    }

    pub fn rebuilds(&self) -> u64 {
        self.particles.status.rebuilds.into()
    }

    pub fn bytes(&self) -> u64 {
        self.particles.bytes() + self.program.bytes()
    }

    /// Of the workgroups' sums in a measurement, which are more than those of a step.
    fn sum_bytes(&self) -> usize {
        self.particles.count().div_ceil(THREADS) * MEASURED_SUMS * ITEM as usize
    }

    /// A shader that computes no forces.
    fn plain(&self, entry: &'static str) -> Launch {
        self.particles.launch(Module::Md, entry, "forces")
    }

    fn launch(&self, entry: &'static str, phase: &'static str) -> Launch {
        let launch = self.particles.launch(Module::Md, entry, phase);
        Launch {
            constants: Constants { triclinic: launch.constants.triclinic, ..self.forces.constants },
            ..launch
        }
    }

    fn rebuild_if_stale(&self) -> Vec<Launch> {
        if self.particles.status.stale == 0 { Vec::new() } else { self.particles.rebuild().into() }
    }

    /// Uploads what a batch of `steps` starts from.
    fn begin(&mut self, integrator: &IntegratorParams, state: &StepState, steps: usize) -> Progress {
        let progress = Progress {
            first_step: state.step,
            batch_steps: steps as u32,
            pending: state.pending,
            chain: state.chain.map(|velocity| velocity as f32),
            ..Progress::zeroed()
        };
        self.program.set_arguments(self.forces.arguments(&self.particles.grid, integrator));
        self.particles.write(&self.particles.control, size_of::<Status>() as u64, &[progress]);
        progress
    }

    /// Queues about enough cycles for the steps that are `left`. Each is submitted by itself, so that the GPU starts at
    /// once and no submission is long enough for a system to reset the GPU.
    fn queue_cycles(&self, step: [Launch; 2], left: f64) -> Result<()> {
        let interval = self.rebuild_interval.min(MAX_CYCLE_STEPS);
        let steps = (interval.ceil() + 1.0).min(MAX_CYCLE_STEPS).min(left) as usize;
        for cycle in 0..((left / interval).ceil() as usize).min(MAX_QUEUED_CYCLES) {
            let mut launches =
                if cycle == 0 { self.rebuild_if_stale() } else { self.particles.rebuild().into() };
            launches.extend(step.repeat(steps));
            self.particles.run(&self.program, &launches)?;
        }
        Ok(())
    }

    fn update_interval(&mut self, steps: u32, rebuilds: u32) {
        self.uncounted_steps = self.uncounted_steps.saturating_add(steps);
        let latest = f64::from(self.uncounted_steps) / f64::from(rebuilds.max(1));
        if rebuilds > 0 || latest > 2.0 * self.rebuild_interval {
            self.rebuild_interval = ((self.rebuild_interval + latest) / 2.0).clamp(1.0, MAX_CYCLE_STEPS);
            self.uncounted_steps = 0;
        }
    }

    /// Waits for the GPU, and reads the `Control` and the first `sum_bytes` of the workgroups' sums.
    fn read_control(
        &self,
        encoder: CommandEncoder,
        sum_bytes: usize,
    ) -> Result<(Status, Progress, Vec<[f32; 4 * MEASURED_SUMS]>)> {
        let control = self.particles.control(size_of::<Status>() + size_of::<Progress>());
        let sums = Span { buffer: self.program.buffer(Slot::Outputs), start: 0, bytes: sum_bytes as u64 };
        self.particles.read(encoder, [control, sums], |[control, sums]| {
            let (status, progress) = control.split_at(size_of::<Status>());
            (
                bytemuck::pod_read_unaligned(status),
                bytemuck::pod_read_unaligned(progress),
                bytemuck::pod_collect_to_vec(sums),
            )
        })
    }
}
