//! The SPH solver on wgpu: the launchers of `wgsl/sph/`. Its methods are those of the CUDA back end, `CudaSph`.
//!
//! The host waits for the GPU once per step, for the forces. The drift is submitted at once, so it runs while the host
//! prepares the next forces. If it has made the lists stale, those find nothing to do, and are repeated after a rebuild.

use std::sync::Arc;

use wgpu::CommandEncoder;

use super::context::WgpuContext;
use super::dispatch::{Launch, Span};
use super::error::Result;
use super::particles::{POSITIONS, Sizes, Status, THREADS, WgpuParticles};
use super::program::{Program, Slot};
use super::render::Renderer;
use super::shaders::Module;
use super::space::{first_bound, patches, scaled_unit};
use super::sph_measure::Measurer;
use super::twin::{to_words, twin};
use crate::fluid_checks::{check_geometry, check_lists, check_objects, check_particles};
use crate::layout::fluid::{
    FixedLoad, GaugeRegion, PressureGauge, SIDES, SphMeasurement, SphObject, SphObjects, SphParams,
    SphReductions, StaticGeometry,
};
use crate::layout::render::{RenderParticles, RenderSettings};
use crate::layout::{CellGrid, ParticleColumns, Position, SavedLists, Timings};

const KICKED: u32 = 6;
const COLUMN_COUNT: u32 = 11;
/// Where in the control buffer the reductions and the loads start.
const REDUCTIONS_START: usize = size_of::<Status>();
const LOADS_START: usize = REDUCTIONS_START + size_of::<SphReductions>();

pub(super) struct SphArguments {
    params: SphParams,
    /// The planes of the box's sides.
    sides: [[f32; 4]; SIDES],
    /// The scaled units that a particle covers in half a step, for each m/s.
    half_drift_per_speed: [f32; 3],
    /// Where in the tables these parts of the [`StaticGeometry`] start, in words.
    first_site: u32,
    first_junction: u32,
    first_distance: u32,
}
twin!(SphArguments { ..params; sides, half_drift_per_speed, first_site, first_junction, first_distance });

pub struct WgpuSph {
    particles: WgpuParticles,
    passes: Program,
    gauges: Program,
    measurer: Measurer,
    renderer: Renderer,
    /// The ends of the four parts of the tables, in words.
    table_ends: [u32; 4],
    site_count: usize,
    load_count: usize,
    loads: Vec<FixedLoad>,
    /// Host copies of what was last uploaded, so that nothing is uploaded while nothing moves.
    uploaded_objects: Vec<SphObject>,
    uploaded_gauges: Vec<PressureGauge>,
    lists_revision: Option<u64>,
    reading_count: usize,
}

impl WgpuSph {
    /// `neighbors` is the expected length of a neighbor list.
    pub fn new(
        context: &Arc<WgpuContext>,
        cell_grid: CellGrid,
        geometry: &StaticGeometry,
        columns: &ParticleColumns,
        neighbors: f64,
    ) -> Result<Self> {
        check_particles(&columns.positions, &columns.velocities, geometry.boundary_sites.len());
        check_geometry(geometry);
        let parts: [&[u32]; 4] = [
            bytemuck::cast_slice(&geometry.contact_angles),
            bytemuck::cast_slice(&geometry.boundary_sites),
            bytemuck::cast_slice(&geometry.junctions),
            bytemuck::cast_slice(&geometry.distances),
        ];
        let mut passes = Program::new(context, Module::Sph)?;
        passes.upload(Slot::Tables, &parts.concat())?;
        let control_bytes = LOADS_START + geometry.load_count * size_of::<FixedLoad>();
        let sizes = Sizes { column_count: COLUMN_COUNT, control_bytes, neighbors };
        Ok(Self {
            particles: WgpuParticles::new(context, cell_grid, columns, sizes)?,
            passes,
            gauges: Program::new(context, Module::PressureGauges)?,
            measurer: Measurer::new(context)?,
            renderer: Renderer::new(context)?,
            table_ends: std::array::from_fn(|last| parts[..=last].iter().map(|part| part.len() as u32).sum()),
            site_count: geometry.boundary_sites.len(),
            load_count: geometry.load_count,
            loads: Vec::new(),
            uploaded_objects: Vec::new(),
            uploaded_gauges: Vec::new(),
            lists_revision: None,
            reading_count: 0,
        })
    }

    pub fn forces(&mut self, params: &SphParams, objects: SphObjects) -> Result<SphReductions> {
        self.upload_objects(params, objects)?;
        let has_loads = params.object_flags & SphObject::COUPLED != 0;
        loop {
            let mut encoder = self.particles.context.encoder();
            let mut launches = self.rebuild_if_stale(&mut encoder);
            if params.surface_tension > 0.0 {
                launches.extend(
                    ["surface_normals", "surface_tension"].map(|entry| self.pass(entry, "surface tension")),
                );
            }
            let mut momentum = self.pass("forces", "forces");
            momentum.constants.all_terms = params.needs_all_terms() || params.has_thin_solids == 1;
            launches.extend([self.pass("boundary_values", "walls"), momentum]);
            launches.extend(has_loads.then(|| self.pass("loads", "loads")));
            self.particles.record(&mut encoder, &self.passes, &launches)?;
            let reductions = self.read_control(encoder, has_loads)?;
            if self.particles.status.stale == 0 {
                return Ok(SphReductions { unstable_id: !reductions.unstable_id, ..reductions });
            }
        }
    }

    pub fn loads(&self) -> &[FixedLoad] {
        &self.loads
    }

    pub fn sum_loads(&mut self, params: &SphParams, objects: SphObjects) -> Result<()> {
        self.upload_objects(params, objects)?;
        let mut encoder = self.particles.context.encoder();
        encoder.clear_buffer(&self.particles.control, LOADS_START as u64, None);
        self.particles.record(&mut encoder, &self.passes, &[self.pass("loads", "loads")])?;
        self.read_control(encoder, true).map(drop)
    }

    pub fn drift(&mut self, params: &SphParams, objects: SphObjects) -> Result<()> {
        self.upload_objects(params, objects)?;
        let pass = |entry| self.pass(entry, "continuity");
        let check = Launch { threads: patches(&self.particles.grid) as usize, ..pass("check_displacements") };
        let launches = [pass("move_boundary"), pass("continuity"), check];
        let skipped = usize::from(params.object_flags & SphObject::MOVES == 0);
        let mut encoder = self.particles.context.encoder();
        encoder.clear_buffer(&self.particles.control, REDUCTIONS_START as u64, None);
        self.particles.record(&mut encoder, &self.passes, &launches[skipped..])?;
        self.particles.submit(encoder);
        Ok(())
    }

    pub fn add_particles(&mut self, columns: &ParticleColumns) -> Result<()> {
        check_particles(&columns.positions, &columns.velocities, self.site_count);
        self.particles.append(columns)
    }

    pub fn sample_pressure(&mut self, gauges: &[PressureGauge]) -> Result<()> {
        if gauges.len() != self.reading_count {
            let mut readings = self.readings()?;
            readings.resize(gauges.len(), [0.0; 2]);
            self.set_readings(&readings)?;
        }
        if gauges != self.uploaded_gauges {
            self.gauges.upload(Slot::Structs, &to_words(gauges))?;
            gauges.clone_into(&mut self.uploaded_gauges);
        }
        self.gauges.set_arguments(gauges.len() as u32);
        let launch = self.particles.launch(Module::PressureGauges, "sample_pressure", Timings::MEASURING);
        self.particles.run(&self.gauges, &[Launch { threads: gauges.len() * THREADS, ..launch }])
    }

    pub fn readings(&self) -> Result<Vec<[f32; 2]>> {
        let bytes = (self.reading_count * size_of::<[f32; 2]>()) as u64;
        self.particles.read_items(Span { buffer: self.gauges.buffer(Slot::Outputs), start: 0, bytes })
    }

    pub fn set_readings(&mut self, readings: &[[f32; 2]]) -> Result<()> {
        self.reading_count = readings.len();
        self.gauges.upload(Slot::Outputs, readings)
    }

    pub fn saved_lists(&self) -> Result<SavedLists> {
        let mut bounds = vec![self.particles.status.past_half_skin];
        bounds.extend(self.particles.read_items::<u32>(self.displacement_bounds())?);
        Ok(SavedLists { displacement_bounds: bounds, ..self.particles.saved_lists()? })
    }

    pub fn restore_lists(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        lists: &SavedLists,
        positions: &[Position],
    ) -> Result<()> {
        self.upload_objects(params, objects)?;
        while self.particles.status.stale != 0 {
            let mut encoder = self.particles.context.encoder();
            let launches = self.rebuild_if_stale(&mut encoder);
            self.particles.record(&mut encoder, &self.passes, &launches)?;
            self.read_control(encoder, false)?;
        }
        self.particles.write_column(POSITIONS, 0, positions);
        let Span { buffer, start, bytes } = self.displacement_bounds();
        match lists.displacement_bounds.split_first() {
            Some((&past_half_skin, bounds)) if size_of_val(bounds) as u64 == bytes => {
                self.particles.write(buffer, start, bounds);
                self.particles.status.past_half_skin = past_half_skin;
                self.particles.upload_status();
            }
            // The state was saved without a GPU's displacement bounds, so the lists may be stale.
            _ => self.particles.mark_stale(),
        }
        self.particles.run(&self.passes, &[self.pass("stage_particles", Timings::LISTS)])
    }

    pub fn measure(
        &mut self,
        params: &SphParams,
        kick_fraction: f32,
        regions: &[GaugeRegion],
    ) -> Result<SphMeasurement> {
        self.measurer.measure(&self.particles, params, kick_fraction, regions)
    }

    /// The particles and their kicked velocities.
    pub fn download(&self) -> Result<(ParticleColumns, Vec<[f32; 4]>)> {
        self.particles.download(KICKED)
    }

    /// The render particles stay on the GPU if the `renderer` has the same device.
    pub fn render(
        &mut self,
        settings: &RenderSettings,
        dyes: &[f32],
        renderer: Option<&WgpuContext>,
    ) -> Result<(RenderParticles, Vec<f32>)> {
        self.renderer.make_particles(&self.particles, settings, Some(dyes), renderer)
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
        self.particles.bytes() + self.passes.bytes()
    }

    fn pass(&self, entry: &'static str, phase: &'static str) -> Launch {
        self.particles.launch(Module::Sph, entry, phase)
    }

    fn displacement_bounds(&self) -> Span<'_> {
        let grid = &self.particles.grid;
        Span {
            buffer: &self.particles.counters,
            start: 4 * u64::from(first_bound(grid)),
            bytes: 6 * 4 * u64::from(patches(grid)),
        }
    }

    /// If the lists are known to be stale: clears the displacement bounds, and returns the shaders of a rebuild.
    fn rebuild_if_stale(&self, encoder: &mut CommandEncoder) -> Vec<Launch> {
        if self.particles.status.stale == 0 {
            return Vec::new();
        }
        let Span { buffer, start, bytes } = self.displacement_bounds();
        encoder.clear_buffer(buffer, start, Some(bytes));
        self.particles.rebuild().into_iter().chain([self.pass("stage_particles", Timings::LISTS)]).collect()
    }

    /// Waits for the GPU, and reads the status and the reductions. Their `unstable_id` is inverted.
    fn read_control(&mut self, encoder: CommandEncoder, with_loads: bool) -> Result<SphReductions> {
        let bytes = LOADS_START + if with_loads { self.load_count * size_of::<FixedLoad>() } else { 0 };
        let (status, reductions) =
            self.particles.read(encoder, [self.particles.control(bytes)], |[bytes]| {
                self.loads = bytemuck::pod_collect_to_vec(&bytes[LOADS_START..]);
                (
                    bytemuck::pod_read_unaligned(&bytes[..REDUCTIONS_START]),
                    bytemuck::pod_read_unaligned(&bytes[REDUCTIONS_START..LOADS_START]),
                )
            })?;
        self.particles.accept_status(status).map(|()| reductions)
    }

    fn upload_objects(&mut self, params: &SphParams, objects: SphObjects) -> Result<()> {
        let SphObjects { all, lists, revision } = objects;
        let [first_site, first_junction, first_distance, end] = self.table_ends;
        check_objects(params, all, (end - first_distance) as usize);
        assert_eq!(params.first_tool as usize, self.load_count, "a load for each object");
        if bytemuck::cast_slice::<_, u8>(all) != bytemuck::cast_slice::<_, u8>(&self.uploaded_objects) {
            self.passes.upload(Slot::Structs, &to_words(all))?;
            all.clone_into(&mut self.uploaded_objects);
        }
        if self.lists_revision != Some(revision) {
            check_lists(params, lists);
            self.passes.upload(Slot::Inputs, lists)?;
            self.lists_revision = Some(revision);
        }
        let grid = &self.particles.grid;
        let per_speed =
            |axis: usize| f64::from(params.dt / 2.0 * grid.to_fixed[axis][axis]) / scaled_unit(grid, axis);
        self.passes.set_arguments(SphArguments {
            params: *params,
            sides: std::array::from_fn(|side| all[side].plane()),
            half_drift_per_speed: [0, 1, 2].map(|axis| per_speed(axis) as f32),
            first_site,
            first_junction,
            first_distance,
        });
        Ok(())
    }
}
