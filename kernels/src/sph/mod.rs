//! The SPH solver's buffers on the GPU, and the launchers of `cuda/sph/passes.cuh`.
//!
//! The host synchronizes with the GPU once per step, between the forces and the drift. That costs
//! microseconds, and lets the time step, rigid bodies and inlets be written once for both back ends.

pub(crate) mod measure;

use std::cell::RefCell;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use measure::{SphMeasurement, SphMeasurer};

use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::external_memory::ExternalMemory;
use crate::cuda::launch::{Kernel, KernelModule, argument};
use crate::layout::fluid::{
    BoundarySite, GaugeRegion, MAX_OBJECTS, PressureGauge, SIDES, SphObject, SphParams, SphReductions,
    StaticGeometry,
};
use crate::layout::render::RenderSettings;
use crate::layout::{CellGrid, ParticleColumns, Position, REMOVED, SavedLists, TileShape};
use crate::neighbor::{CudaNeighborList, KernelStatus, TileLaunch};
use crate::render::{RenderKernel, RenderParticleData};

const PASSES: [&str; 7] = [
    "surface_normals",
    "surface_tension",
    "boundary_values",
    "forces",
    "forces_and_shifts",
    "loads",
    "continuity",
];
/// Shared memory for each particle of a halo: one `ParticleRecord`.
const SLOT_BYTES: u32 = 32;
/// The most shared memory that any pass uses besides the halo.
const FIXED_BYTES: u32 = 2176;

/// What the host reads back at each step, in one copy.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SphControl {
    status: KernelStatus,
    reductions: SphReductions,
}

/// The second argument of every SPH kernel. Fields of type `u64` are device addresses.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SphArguments {
    reductions: u64,
    objects: u64,
    boundary_sites: u64,
    distances: u64,
    spreads: u64,
    transport: u64,
    kicked_velocity: u64,
    pub params: SphParams,
    sides: [[f32; 4]; SIDES],
}
const _: () = assert!(size_of::<SphArguments>() == 336 && size_of::<SphObject>() == 168);

pub struct CudaSph {
    neighbors: CudaNeighborList,
    control: SphControl,
    device_control: Buffer<SphControl>,
    objects: Buffer<SphObject>,
    /// A host copy of `objects`, so that nothing is uploaded while no object moves.
    uploaded: Vec<SphObject>,
    boundary_sites: Buffer<BoundarySite>,
    distances: Buffer<f32>,
    spreads: Buffer<[u32; 6]>,
    transport: Buffer<[f32; 4]>,
    kicked_velocity: Buffer<[f32; 4]>,
    passes: [Kernel; 7],
    launches: [TileLaunch; 7],
    move_boundary: Kernel,
    reset_after_rebuild: Kernel,
    check_displacements: Kernel,
    measurer: SphMeasurer,
    sample_pressure: Kernel,
    gauges: Buffer<PressureGauge>,
    readings: Buffer<[f32; 2]>,
    /// Particles that outlets have removed, and that the next sort will drop from the columns.
    pending_removals: usize,
    /// The running totals of removed particles and of their volume, when they were last reported.
    reported: (u32, i64),
    /// Reused for downloads, because mapping fresh memory each time takes longer than the copy.
    host_copy: RefCell<(ParticleColumns, Vec<[f32; 4]>)>,
    painter: RenderKernel,
    context: Arc<CudaContext>,
}

impl CudaSph {
    /// `neighbors` is the expected length of a neighbor list; it only tunes the launches.
    pub fn new(
        context: &Arc<CudaContext>,
        tiling: (CellGrid, TileShape),
        static_geometry: &StaticGeometry,
        columns: &ParticleColumns,
        neighbors: f64,
    ) -> Result<Self> {
        context.bind()?;
        let program = KernelModule::load(context, include_str!("../../ptx/sph.ptx"))?;
        let [a, b, c, d, e, f, g] = PASSES.map(|name| Kernel::find(&program, name));
        let (passes, shared_control) = ([a?, b?, c?, d?, e?, f?, g?], Buffer::zeroed(context, 1)?);
        // SAFETY: the control block starts with the status, and is never reallocated.
        let mut neighbors =
            unsafe { CudaNeighborList::new(context, tiling, columns, neighbors, shared_control.address()) }?;
        Ok(Self {
            launches: neighbors.plan(passes.each_ref(), SLOT_BYTES)?,
            control: SphControl { status: KernelStatus::unsorted(), reductions: SphReductions::none() },
            device_control: shared_control,
            objects: Buffer::zeroed(context, MAX_OBJECTS)?,
            uploaded: Vec::new(),
            boundary_sites: Buffer::from_slice(context, &static_geometry.boundary_sites)?,
            distances: Buffer::from_slice(context, &static_geometry.distances)?,
            spreads: Buffer::zeroed(context, neighbors.patches())?,
            transport: Buffer::zeroed(context, neighbors.capacity())?,
            kicked_velocity: Buffer::zeroed(context, neighbors.capacity())?,
            neighbors,
            passes,
            move_boundary: Kernel::find(&program, "move_boundary")?,
            reset_after_rebuild: Kernel::find(&program, "reset_after_rebuild")?,
            check_displacements: Kernel::find(&program, "check_displacements")?,
            measurer: SphMeasurer::new(context, &program)?,
            sample_pressure: Kernel::find(&program, "sample_pressure")?,
            gauges: Buffer::zeroed(context, 0)?,
            readings: Buffer::zeroed(context, 0)?,
            pending_removals: 0,
            reported: (0, 0),
            host_copy: RefCell::default(),
            painter: RenderKernel::default(),
            context: context.clone(),
        })
    }

    pub fn context(&self) -> &CudaContext {
        &self.context
    }

    /// The largest halo that fits in shared memory with two blocks per multiprocessor, and with one.
    pub fn halo_limits(context: &CudaContext) -> [u32; 2] {
        [context.half_shared_bytes(), context.shared_bytes]
            .map(|bytes| bytes.saturating_sub(FIXED_BYTES) / SLOT_BYTES)
    }

    pub fn rebuilds(&self) -> u64 {
        self.control.status.rebuilds.into()
    }

    /// Rebuilds the lists if they are stale, and computes the kicked velocities. If a list buffer overflows, it
    /// is grown and the passes are run again. The reductions include the removals of the last drift.
    pub fn forces(&mut self, params: &SphParams, objects: &[SphObject]) -> Result<SphReductions> {
        let fluid = self.upload_objects(params, objects)?;
        let wanted = [
            params.surface_tension > 0.0,
            params.surface_tension > 0.0,
            true,
            !params.shifts(),
            params.shifts(),
            params.object_flags & SphObject::WANTS_LOAD != 0,
        ];
        loop {
            let rebuilding = self.control.status.stale != 0;
            if rebuilding {
                self.device_control.upload(&[self.control])?;
                self.neighbors.queue_rebuild()?;
                self.queue_per_particle(&self.reset_after_rebuild, &fluid)?;
            }
            (0..wanted.len())
                .filter(|&pass| wanted[pass])
                .try_for_each(|pass| self.queue_pass(pass, &fluid))?;
            self.download_control()?;
            if rebuilding {
                self.neighbors.note_removed(std::mem::take(&mut self.pending_removals));
            }
            if self.control.status.fault != 0 {
                let grown = self.neighbors.recover_from_fault(&mut self.control.status);
                self.launches = self.neighbors.plan(self.passes.each_ref(), SLOT_BYTES)?;
                grown?;
            }
            if self.control.status.stale == 0 {
                let SphReductions { removed, removed_volume, .. } = self.control.reductions;
                let before = std::mem::replace(&mut self.reported, (removed, removed_volume));
                let (removed, removed_volume) = (removed - before.0, removed_volume - before.1);
                return Ok(SphReductions { removed, removed_volume, ..self.control.reductions });
            }
        }
    }

    /// Must follow [`Self::forces`], always with the same number of gauges. Does not wait for the GPU.
    pub fn sample_pressure(&mut self, gauges: &[PressureGauge]) -> Result<()> {
        self.context.bind()?;
        self.gauges.resize(gauges.len())?;
        self.readings.resize(gauges.len())?;
        self.gauges.upload(gauges)?;
        let (grid, count) =
            (self.sample_pressure.launch_config(27 * 32, 0, gauges.len())?, gauges.len() as u32);
        let (space, gauges, readings) =
            (&self.launches[0].space, self.gauges.address(), self.readings.address());
        // SAFETY: the arguments match, both buffers hold `count` items, and the bins are those of the last sort.
        unsafe {
            self.sample_pressure
                .launch(grid, &[argument(space), argument(&gauges), argument(&readings), argument(&count)])
        }
    }

    pub fn readings(&self) -> Result<Vec<[f32; 2]>> {
        self.context.bind()?;
        self.readings.download(self.readings.len())
    }

    pub fn set_readings(&mut self, readings: &[[f32; 2]]) -> Result<()> {
        self.context.bind()?;
        self.readings.resize(readings.len()).and_then(|()| self.readings.upload(readings))
    }

    /// Must follow [`Self::forces`].
    pub fn listing(&self) -> Result<SavedLists> {
        self.context.bind()?;
        let mut spreads = vec![self.control.status.past_half_skin];
        spreads.extend(self.spreads.download::<u32>(6 * self.spreads.len())?);
        Ok(SavedLists { displacement_bounds: spreads, ..self.neighbors.saved_state()? })
    }

    /// Resumes a saved state. The particles must be at their reference positions: this builds the lists there,
    /// then moves the particles to `positions`.
    pub fn restore_lists(
        &mut self,
        params: &SphParams,
        objects: &[SphObject],
        listing: &SavedLists,
        positions: &[Position],
    ) -> Result<()> {
        self.context.bind()?;
        self.neighbors.restore_tile_shape(listing);
        self.launches = self.neighbors.plan(self.passes.each_ref(), SLOT_BYTES)?;
        self.forces(params, objects)?;
        self.neighbors.replace_positions(self.control.status.parity, positions)?;
        self.pending_removals = positions.iter().filter(|position| position.kind == REMOVED).count();
        match listing.displacement_bounds.split_first() {
            Some((&moved_far, spreads)) if spreads.len() == 6 * self.spreads.len() => {
                self.control.status.past_half_skin = moved_far;
                self.spreads.upload(spreads.as_chunks().0)?;
            }
            // The state was saved without this GPU's displacement bounds, so the lists may be stale.
            _ => self.control.status.stale = 1,
        }
        self.control.reductions = SphReductions::none();
        self.device_control.upload(&[self.control])
    }

    /// Must follow [`Self::forces`]. Does not wait for the GPU.
    pub fn drift(&mut self, params: &SphParams, objects: &[SphObject]) -> Result<()> {
        let fluid = self.upload_objects(params, objects)?;
        if params.object_flags & SphObject::MOVES != 0 {
            self.queue_per_particle(&self.move_boundary, &fluid)?;
        }
        self.queue_pass(PASSES.len() - 1, &fluid)?;
        let grid = self.check_displacements.launch_config(128, 0, self.spreads.len().div_ceil(128))?;
        let arguments =
            [argument(&self.launches[0].space), argument(&fluid.spreads), argument(&params.half_skin2)];
        // SAFETY: the arguments match, and the buffer of displacement bounds has an item for each patch.
        unsafe { self.check_displacements.launch(grid, &arguments) }
    }

    /// Must follow [`Self::forces`]. `kick_fraction` of the kick brings a velocity to the time of the positions.
    pub fn measure(
        &mut self,
        params: &SphParams,
        kick_fraction: f32,
        regions: &[GaugeRegion],
    ) -> Result<SphMeasurement> {
        self.context.bind()?;
        self.measurer.measure(
            (self.launches[0].space, self.neighbors.count()),
            &self.fluid(params),
            kick_fraction,
            regions,
        )
    }

    /// Adds particles. Must come between [`Self::drift`] and [`Self::forces`].
    pub fn add_particles(&mut self, columns: &ParticleColumns) -> Result<()> {
        self.context.bind()?;
        self.download_control()?;
        self.control.status.stale = 1;
        if self.neighbors.append(columns, self.control.status.parity)? {
            self.transport.resize(self.neighbors.capacity())?;
            self.kicked_velocity.resize(self.neighbors.capacity())?;
            self.launches = self.neighbors.plan(self.passes.each_ref(), SLOT_BYTES)?;
        }
        Ok(())
    }

    /// Downloads the particles and their kicked velocities, which are valid only after [`Self::forces`].
    pub fn inspect(&self, look: impl FnOnce(&ParticleColumns, &[[f32; 4]])) -> Result<()> {
        self.context.bind()?;
        let (columns, kicked_velocity) = &mut *self.host_copy.borrow_mut();
        self.neighbors.download(self.control.status.parity, columns)?;
        self.kicked_velocity.download_to_vec(self.neighbors.count(), kicked_velocity)?;
        look(columns, kicked_velocity);
        Ok(())
    }

    /// Must follow [`Self::forces`]. `dyes` is indexed by id minus the first fluid particle's id.
    pub fn paint(
        &mut self,
        settings: &RenderSettings,
        dyes: &[f32],
        shared: Option<&ExternalMemory>,
    ) -> Result<RenderParticleData> {
        self.painter.make_particles(
            &self.context,
            (self.launches[0].space, self.neighbors.count()),
            settings,
            dyes,
            shared,
        )
    }

    /// Waits for the GPU, and downloads the status and the reductions.
    fn download_control(&mut self) -> Result<()> {
        let known = self.control.reductions.removed;
        self.device_control.download_into(std::slice::from_mut(&mut self.control))?;
        self.pending_removals += (self.control.reductions.removed - known) as usize;
        Ok(())
    }

    fn upload_objects(&mut self, params: &SphParams, objects: &[SphObject]) -> Result<SphArguments> {
        self.context.bind()?;
        assert!(params.object_count as usize == objects.len(), "the kernels would read past the objects");
        if bytemuck::cast_slice::<_, u8>(objects) != bytemuck::cast_slice::<_, u8>(&self.uploaded) {
            self.objects.upload(objects)?;
            objects.clone_into(&mut self.uploaded);
        }
        Ok(self.fluid(params))
    }

    fn fluid(&self, params: &SphParams) -> SphArguments {
        SphArguments {
            reductions: self.device_control.address() + std::mem::offset_of!(SphControl, reductions) as u64,
            objects: self.objects.address(),
            boundary_sites: self.boundary_sites.address(),
            distances: self.distances.address(),
            spreads: self.spreads.address(),
            transport: self.transport.address(),
            kicked_velocity: self.kicked_velocity.address(),
            params: *params,
            sides: std::array::from_fn(|side| self.uploaded[side].plane()),
        }
    }

    /// Launches a kernel with one thread per particle.
    fn queue_per_particle(&self, kernel: &Kernel, fluid: &SphArguments) -> Result<()> {
        let count = self.neighbors.count();
        let (grid, space) =
            (kernel.launch_config(256, 0, count.div_ceil(256))?, self.launches[0].space.with_count(count));
        // SAFETY: the arguments match, and the kernel touches `count` items of each column.
        unsafe { kernel.launch(grid, &[argument(&space), argument(fluid)]) }
    }

    fn queue_pass(&self, pass: usize, fluid: &SphArguments) -> Result<()> {
        let TileLaunch { config: grid, space } = &self.launches[pass];
        // SAFETY: the arguments match. The neighbor lists' plan sized the launch, the scratch columns are as long
        // as the others, and every boundary particle has a site and an object.
        unsafe { self.passes[pass].launch(*grid, &[argument(space), argument(fluid)]) }
    }
}
