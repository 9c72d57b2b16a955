//! The SPH solver's buffers on the GPU, and the launchers of `cuda/sph/passes.cuh`.
//!
//! The host synchronizes with the GPU once per step, between the forces and the drift. That costs
//! microseconds, and lets the time step, rigid bodies and inlets be written once for both back ends.

mod arguments;
pub(crate) mod measure;
mod subdomain;

use std::cell::RefCell;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use self::arguments::SphArguments;
use self::measure::SphMeasurer;

use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::external_memory::ExternalMemory;
use crate::cuda::launch::{Kernel, KernelModule, argument};
use crate::cuda::mailbox::Mailbox;
use crate::cuda::ptx::ptx;
use crate::fluid_checks::{check_geometry, check_lists, check_objects, check_particles};
use crate::layout::fluid::{
    BoundarySite, FixedLoad, GaugeRegion, Junction, PressureGauge, SphMeasurement, SphObject, SphObjects,
    SphParams, SphReductions, StaticGeometry,
};
use crate::layout::render::RenderSettings;
use crate::layout::{CellGrid, ParticleColumns, Position, REMOVED, SavedLists, TileShape};
use crate::neighbor::ghosts::CudaGhosts;
use crate::neighbor::snapshot::Snapshot;
use crate::neighbor::{CudaNeighborList, KernelStatus, TileLaunch};
use crate::render::{Dyes, RenderKernel, RenderParticleData};

/// The kernels that run over the neighbor lists, as indices into [`PASSES`].
#[derive(Clone, Copy)]
enum Pass {
    SurfaceNormals,
    SurfaceTension,
    BoundaryValues,
    Forces,
    ForcesAlongZ,
    ForcesWithAllTerms,
    Loads,
    Continuity,
}

impl Pass {
    /// The fastest kernel that has all the terms of the momentum equation that these parameters need.
    fn momentum(params: &SphParams) -> Self {
        match params.effective_gravity {
            _ if params.needs_all_terms() || params.has_thin_solids == 1 => Self::ForcesWithAllTerms,
            [0.0, 0.0, _] => Self::ForcesAlongZ,
            _ => Self::Forces,
        }
    }
}

const PASSES: [&str; 8] = [
    "surface_normals",
    "surface_tension",
    "boundary_values",
    "forces",
    "forces_along_z",
    "forces_with_all_terms",
    "loads",
    "continuity",
];
/// Shared memory for each particle of a halo: one `ParticleRecord`.
const SLOT_BYTES: u32 = 32;
/// The most shared memory that any pass uses besides the halo.
const FIXED_BYTES: u32 = 2176;

/// What the host reads back at each step, in one copy with the loads that follow it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SphControl {
    status: KernelStatus,
    reductions: SphReductions,
}

const CONTROL_WORDS: usize = size_of::<SphControl>() / 8;
const LOAD_WORDS: usize = size_of::<FixedLoad>() / 8;

pub struct CudaSph {
    neighbors: CudaNeighborList,
    control: SphControl,
    /// An [`SphControl`], then a [`FixedLoad`] for each object before the tools.
    device_control: Buffer<u64>,
    /// The last download of it.
    downloaded: Vec<u64>,
    mailbox: Mailbox,
    objects: Buffer<SphObject>,
    /// A host copy of `objects`, so that nothing is uploaded while no object moves.
    uploaded: Vec<SphObject>,
    object_lists: Buffer<u32>,
    /// The revision of the lists that were last uploaded.
    lists_revision: Option<u64>,
    contact_angles: Buffer<f32>,
    boundary_sites: Buffer<BoundarySite>,
    junctions: Buffer<Junction>,
    distances: Buffer<f32>,
    displacement_bounds: Buffer<[u32; 6]>,
    transport: Buffer<[f32; 4]>,
    kicked_velocity: Buffer<[f32; 4]>,
    passes: [Kernel; 8],
    launches: Vec<TileLaunch>,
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
    reported_removed: u32,
    reported_removed_volume: i64,
    /// Reused for downloads, because mapping fresh memory each time takes longer than the copy.
    host_copy: RefCell<(ParticleColumns, Vec<[f32; 4]>)>,
    /// Present in a run over several ranks.
    ghosts: Option<CudaGhosts>,
    /// Whether `reset_after_rebuild` has yet to run after a migration.
    needs_reset: bool,
    renderer: RenderKernel,
    /// Whether the lists and the kicked velocities are those of the present positions. The kernels that read
    /// through them refuse to launch otherwise.
    has_forces: bool,
    context: Arc<CudaContext>,
}

impl CudaSph {
    /// `neighbors` is the expected length of a neighbor list; it only tunes the launches.
    pub fn new(
        context: &Arc<CudaContext>,
        cell_grid: CellGrid,
        shape: TileShape,
        static_geometry: &StaticGeometry,
        columns: &ParticleColumns,
        neighbors: f64,
    ) -> Result<Self> {
        context.bind()?;
        check_particles(&columns.positions, &columns.velocities, static_geometry.boundary_sites.len());
        check_geometry(static_geometry);
        let module = KernelModule::new(context, ptx!("sph"));
        let passes = PASSES.map(|name| module.find(name));
        let control = SphControl { status: KernelStatus::unsorted(), reductions: SphReductions::none() };
        let mut device_control =
            Buffer::zeroed(context, CONTROL_WORDS + static_geometry.load_count * LOAD_WORDS)?;
        device_control.upload_bytes(0, bytemuck::bytes_of(&control))?;
        // SAFETY: the control block starts with the status, and is never reallocated.
        let mut neighbors = unsafe {
            CudaNeighborList::new(context, cell_grid, shape, columns, neighbors, device_control.address())
        }?;
        Ok(Self {
            control,
            mailbox: Mailbox::new(context)?,
            device_control,
            downloaded: Vec::new(),
            objects: Buffer::zeroed(context, 0)?,
            object_lists: Buffer::zeroed(context, 0)?,
            lists_revision: None,
            contact_angles: Buffer::from_slice(context, &static_geometry.contact_angles)?,
            uploaded: Vec::new(),
            boundary_sites: Buffer::from_slice(context, &static_geometry.boundary_sites)?,
            junctions: Buffer::from_slice(context, &static_geometry.junctions)?,
            distances: Buffer::from_slice(context, &static_geometry.distances)?,
            displacement_bounds: Buffer::zeroed(context, neighbors.patches())?,
            transport: Buffer::zeroed(context, neighbors.capacity())?,
            kicked_velocity: Buffer::zeroed(context, neighbors.capacity())?,
            move_boundary: module.find("move_boundary"),
            reset_after_rebuild: module.find("reset_after_rebuild"),
            check_displacements: module.find("check_displacements"),
            measurer: SphMeasurer::new(context, &module)?,
            sample_pressure: module.find("sample_pressure"),
            gauges: Buffer::zeroed(context, 0)?,
            readings: Buffer::zeroed(context, 0)?,
            pending_removals: 0,
            has_forces: false,
            reported_removed: 0,
            reported_removed_volume: 0,
            host_copy: RefCell::default(),
            ghosts: None,
            needs_reset: false,
            renderer: RenderKernel::default(),
            context: context.clone(),
            launches: neighbors.plan(&passes.each_ref(), SLOT_BYTES)?,
            neighbors,
            passes,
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

    /// Rebuilds the lists if they are stale, and computes the kicked velocities. If a list buffer overflows,
    /// it is grown and the passes are run again. The reductions include the removals of the last drift.
    pub fn forces(&mut self, params: &SphParams, objects: SphObjects) -> Result<SphReductions> {
        let fluid = self.upload_objects(params, objects)?;
        self.has_forces = false;
        let momentum = Pass::momentum(params);
        loop {
            let rebuilding = self.control.status.stale != 0;
            if rebuilding {
                self.neighbors.queue_rebuild()?;
                self.queue_per_particle(&self.reset_after_rebuild, &fluid)?;
            }
            if params.surface_tension > 0.0 {
                self.queue_pass(Pass::SurfaceNormals, &fluid)?;
                self.queue_pass(Pass::SurfaceTension, &fluid)?;
            }
            self.queue_pass(Pass::BoundaryValues, &fluid)?;
            self.queue_pass(momentum, &fluid)?;
            let has_loads = params.object_flags & SphObject::COUPLED != 0;
            if has_loads {
                self.queue_pass(Pass::Loads, &fluid)?;
            }
            self.download_control(has_loads)?;
            if rebuilding {
                self.neighbors.note_removed(std::mem::take(&mut self.pending_removals));
            }
            if self.control.status.fault != 0 {
                let grown = self.neighbors.recover_from_fault(&mut self.control.status);
                self.launches = self.neighbors.plan(&self.passes.each_ref(), SLOT_BYTES)?;
                self.upload_control()?;
                grown?;
            }
            if self.control.status.stale == 0 {
                return Ok(self.finish_forces());
            }
        }
    }

    /// The reductions of a complete force computation, with the removals since the last one.
    fn finish_forces(&mut self) -> SphReductions {
        let SphReductions { removed, removed_volume, .. } = self.control.reductions;
        let removed = removed - std::mem::replace(&mut self.reported_removed, removed);
        let removed_volume =
            removed_volume - std::mem::replace(&mut self.reported_removed_volume, removed_volume);
        self.has_forces = true;
        SphReductions { removed, removed_volume, ..self.control.reductions }
    }

    /// The loads that were last summed, by object. Empty if the step needs none.
    pub fn loads(&self) -> &[FixedLoad] {
        bytemuck::cast_slice(&self.downloaded[CONTROL_WORDS..])
    }

    /// Sums the loads that `params` asks for, in place of those of the step. Must follow [`Self::forces`].
    pub fn sum_loads(&mut self, params: &SphParams, objects: SphObjects) -> Result<()> {
        self.bind_after_forces()?;
        let fluid = self.upload_objects(params, objects)?;
        self.clear_loads()?;
        self.queue_pass(Pass::Loads, &fluid)?;
        self.download_control(true)
    }

    /// Must follow [`Self::forces`], always with the same number of gauges. Does not wait for the GPU.
    pub fn sample_pressure(&mut self, gauges: &[PressureGauge]) -> Result<()> {
        self.bind_after_forces()?;
        self.gauges.resize(gauges.len())?;
        self.readings.resize(gauges.len())?;
        self.gauges.upload(gauges)?;
        let config = self.sample_pressure.launch_config(27 * 32, 0, gauges.len())?;
        let count = gauges.len() as u32;
        let space = &self.launches[0].space;
        let gauges = self.gauges.address();
        let readings = self.readings.address();
        // SAFETY: the arguments match, both buffers hold `count` items, and the bins are those of the last
        // sort.
        unsafe {
            self.sample_pressure
                .launch(config, &[argument(space), argument(&gauges), argument(&readings), argument(&count)])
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
    pub fn saved_lists(&self) -> Result<SavedLists> {
        self.bind_after_forces()?;
        let mut bounds = vec![self.control.status.past_half_skin];
        bounds.extend(self.displacement_bounds.download::<u32>(6 * self.displacement_bounds.len())?);
        Ok(SavedLists { displacement_bounds: bounds, ..self.neighbors.saved_state()? })
    }

    /// Resumes a saved state. The particles must be at their reference positions: this builds the lists
    /// there, then moves the particles to `positions`.
    pub fn restore_lists(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        lists: &SavedLists,
        positions: &[Position],
    ) -> Result<()> {
        self.context.bind()?;
        self.neighbors.restore_tile_shape(lists);
        self.launches = self.neighbors.plan(&self.passes.each_ref(), SLOT_BYTES)?;
        self.forces(params, objects)?;
        self.has_forces = false;
        self.neighbors.replace_positions(self.control.status.parity, positions)?;
        self.pending_removals = positions.iter().filter(|position| position.kind == REMOVED).count();
        match lists.displacement_bounds.split_first() {
            Some((&past_half_skin, bounds)) if bounds.len() == 6 * self.displacement_bounds.len() => {
                self.control.status.past_half_skin = past_half_skin;
                self.displacement_bounds.upload(bounds.as_chunks().0)?;
            }
            // The state was saved without this GPU's displacement bounds, so the lists may be stale.
            _ => self.control.status.stale = 1,
        }
        self.control.reductions = SphReductions::none();
        self.upload_control()?;
        self.clear_loads()
    }

    /// Must follow [`Self::forces`]. Does not wait for the GPU.
    pub fn drift(&mut self, params: &SphParams, objects: SphObjects) -> Result<()> {
        self.bind_after_forces()?;
        self.has_forces = false;
        let fluid = self.upload_objects(params, objects)?;
        if params.object_flags & SphObject::MOVES != 0 {
            self.queue_per_particle(&self.move_boundary, &fluid)?;
        }
        self.queue_pass(Pass::Continuity, &fluid)?;
        let config =
            self.check_displacements.launch_config(128, 0, self.displacement_bounds.len().div_ceil(128))?;
        let arguments = [
            argument(&self.launches[0].space),
            argument(&fluid.displacement_bounds),
            argument(&params.half_skin2),
        ];
        // SAFETY: the arguments match, and the buffer of displacement bounds has an item for each patch.
        unsafe { self.check_displacements.launch(config, &arguments) }
    }

    /// Must follow [`Self::forces`]. `kick_fraction` of the kick brings a velocity to the time of the
    /// positions.
    pub fn measure(
        &mut self,
        params: &SphParams,
        kick_fraction: f32,
        regions: &[GaugeRegion],
    ) -> Result<SphMeasurement> {
        self.bind_after_forces()?;
        let fluid = self.arguments(params);
        // SAFETY: both hold the addresses of this solver's columns, which have `count` particles.
        unsafe {
            self.measurer.measure(
                self.launches[0].space,
                self.neighbors.count(),
                &fluid,
                kick_fraction,
                regions,
                &mut self.mailbox,
            )
        }
    }

    /// Adds particles. Must come between [`Self::drift`] and [`Self::forces`].
    pub fn add_particles(&mut self, columns: &ParticleColumns) -> Result<()> {
        self.context.bind()?;
        check_particles(&columns.positions, &columns.velocities, self.boundary_sites.len());
        self.has_forces = false;
        self.control.status.stale = 1;
        self.device_control
            .upload_bytes(std::mem::offset_of!(SphControl, status.stale), &1u32.to_ne_bytes())?;
        if self.neighbors.append(columns, self.control.status.parity)? {
            self.transport.resize(self.neighbors.capacity())?;
            self.kicked_velocity.resize(self.neighbors.capacity())?;
            self.launches = self.neighbors.plan(&self.passes.each_ref(), SLOT_BYTES)?;
        }
        Ok(())
    }

    /// Downloads the particles and their kicked velocities, which are valid only after [`Self::forces`].
    pub fn inspect(&self, visit: impl FnOnce(&ParticleColumns, &[[f32; 4]])) -> Result<()> {
        self.context.bind()?;
        let (columns, kicked_velocity) = &mut *self.host_copy.borrow_mut();
        self.neighbors.download(self.control.status.parity, columns)?;
        self.kicked_velocity.download_to_vec(self.neighbors.count(), kicked_velocity)?;
        visit(columns, kicked_velocity);
        Ok(())
    }

    /// What [`Self::inspect`] would show, for another thread to fetch; or `None` if it is better to download
    /// now.
    pub fn snapshot(&self) -> Result<Option<Snapshot>> {
        self.neighbors.snapshot(self.control.status.parity, Some(&self.kicked_velocity))
    }

    /// Must follow [`Self::forces`]. `dyes` is indexed by id minus the first fluid particle's id.
    pub fn render(
        &mut self,
        settings: &RenderSettings,
        dyes: &[f32],
        shared: Option<&ExternalMemory>,
    ) -> Result<RenderParticleData> {
        self.bind_after_forces()?;
        // SAFETY: the launches are planned again whenever a column is replaced.
        unsafe {
            self.renderer.make_particles(
                &self.context,
                self.launches[0].space,
                self.neighbors.count(),
                settings,
                Dyes::OnHost(dyes),
                shared,
            )
        }
    }

    fn bind_after_forces(&self) -> Result<()> {
        assert!(self.has_forces, "the forces must be computed first");
        self.context.bind()
    }

    fn upload_control(&mut self) -> Result<()> {
        self.device_control.upload_bytes(0, bytemuck::bytes_of(&self.control))
    }

    fn clear_loads(&mut self) -> Result<()> {
        self.device_control.fill_from(CONTROL_WORDS, 0)
    }

    /// Waits for the GPU, and downloads the status and the reductions.
    fn download_control(&mut self, with_loads: bool) -> Result<()> {
        let known = self.control.reductions.removed;
        self.downloaded.resize(if with_loads { self.device_control.len() } else { CONTROL_WORDS }, 0);
        self.mailbox.fetch(&self.device_control, &mut self.downloaded)?;
        self.control = *bytemuck::from_bytes(bytemuck::cast_slice(&self.downloaded[..CONTROL_WORDS]));
        self.pending_removals += (self.control.reductions.removed - known) as usize;
        Ok(())
    }

    fn upload_objects(&mut self, params: &SphParams, objects: SphObjects) -> Result<SphArguments> {
        self.context.bind()?;
        let SphObjects { all, lists, revision } = objects;
        check_objects(params, all, self.distances.len());
        let load_words = params.first_tool as usize * LOAD_WORDS;
        assert_eq!(CONTROL_WORDS + load_words, self.device_control.len(), "a load for each object");
        if bytemuck::cast_slice::<_, u8>(all) != bytemuck::cast_slice::<_, u8>(&self.uploaded) {
            self.objects.replace(all)?;
            all.clone_into(&mut self.uploaded);
        }
        if self.lists_revision != Some(revision) {
            check_lists(params, lists);
            self.object_lists.replace(lists)?;
            self.lists_revision = Some(revision);
        }
        Ok(self.arguments(params))
    }

    fn arguments(&self, params: &SphParams) -> SphArguments {
        SphArguments {
            reductions: self.device_control.address() + std::mem::offset_of!(SphControl, reductions) as u64,
            loads: self.device_control.address() + size_of::<SphControl>() as u64,
            objects: self.objects.address(),
            object_lists: self.object_lists.address(),
            contact_angles: self.contact_angles.address(),
            boundary_sites: self.boundary_sites.address(),
            junctions: self.junctions.address(),
            junction_count: self.junctions.len() as u32,
            distances: self.distances.address(),
            displacement_bounds: self.displacement_bounds.address(),
            transport: self.transport.address(),
            kicked_velocity: self.kicked_velocity.address(),
            params: *params,
            sides: std::array::from_fn(|side| self.uploaded[side].plane()),
        }
    }

    /// Launches a kernel with one thread per particle.
    fn queue_per_particle(&self, kernel: &Kernel, fluid: &SphArguments) -> Result<()> {
        let count = self.neighbors.count();
        let config = kernel.launch_config(256, 0, count.div_ceil(256))?;
        let space = self.launches[0].space.with_count(count);
        // SAFETY: the arguments match, and the kernel touches `count` items of each column.
        unsafe { kernel.launch(config, &[argument(&space), argument(fluid)]) }
    }

    fn queue_pass(&self, pass: Pass, fluid: &SphArguments) -> Result<()> {
        let TileLaunch { config, space } = &self.launches[pass as usize];
        // SAFETY: the arguments match. The neighbor lists' plan sized the launch, the scratch columns are as
        // long as the others, and every boundary particle has a site and an object.
        unsafe { self.passes[pass as usize].launch(*config, &[argument(space), argument(fluid)]) }
    }
}
