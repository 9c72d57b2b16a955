//! Draws render particles as water or as spheres into a texture, using only compute passes.
//!
//! The passes of a picture, in order (the shaders are in `shaders/`):
//!
//! 1. Water only: the particles are spread onto a regular grid and blurred (`volume.wgsl`). The result is the
//!    *volume*, a 3D texture of the fluid's volume fraction, dye and foam (`foam.wgsl`); the free surface is an
//!    isosurface of it.
//! 2. Water in three dimensions only: rays from the sun are traced through the volume onto a *light map* of
//!    the floor, which gives shadows and caustics (`sunlight.wgsl`).
//! 3. Spheres are splatted into a depth buffer with atomics (`spheres.wgsl`). For water these are only the
//!    spray.
//! 4. If the brush is shown, one thread *picks* the point under the cursor.
//! 5. One thread for each pixel shades it (`water.wgsl`, `water_2d.wgsl` or `particles.wgsl`).
//! 6. Unless the picture is supersampled, its edges are smoothed (`antialias.wgsl`).
//!
//! Unlike a filtered depth image, the volume holds what lies behind the first surface: dye, walls, and the
//! surface where a refracted ray leaves the water.
//!
//! Buffers grow as needed. The uniforms have room for 8 tools and 64 species: further tools are not drawn.

mod passes;
mod shapes;
mod uniforms;

use glam::{UVec2, UVec3, Vec2, Vec3};
use meniscus_engine::view::{RenderFrame, RenderParticle, RenderParticles, SceneInfo};
use wgpu::{
    BindingResource, Buffer, BufferUsages, CommandEncoder, TextureFormat, TextureUsages, TextureView,
};

use self::passes::{Binding, ComputePasses};
use self::shapes::ShapeTree;
pub use self::uniforms::{DrawParams, Quality};
use self::uniforms::{LoadedFrame, Uniforms};
use crate::graphics::Graphics;

/// Growing the buffer of foam clears it, so it starts with room for any small scene.
const MIN_FOAM_SLOTS: f32 = 5e5;

/// What lies under the cursor, with the point that the ray hits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pick {
    Nothing,
    Particles(Vec3),
    /// A free rigid body, a rope or a cloth.
    Body(Vec3),
    /// Any other solid, or the box itself.
    Solid(Vec3),
}

pub struct Renderer {
    graphics: Graphics,
    passes: ComputePasses,
    resources: RenderResources,
    loaded: LoadedFrame,
    /// The uniforms of the current picture; `None` if new particles have been loaded since it was drawn.
    drawn: Option<Box<Uniforms>>,
}

/// The buffers and textures of the passes. `shaders/common.wgsl` describes their contents.
struct RenderResources {
    uniforms: Buffer,
    particles: Buffer,
    sums: Buffer,
    /// The blur passes alternate between the two, and leave the result in the first.
    volumes: [TextureView; 2],
    linear: wgpu::Sampler,
    distances: Buffer,
    shapes: Buffer,
    tree: Buffer,
    nearest: Buffer,
    flux: Buffer,
    sunlight: TextureView,
    /// The finished picture, and the one that antialiasing reads.
    pictures: [TextureView; 2],
    picked: Buffer,
    foam_times: Buffer,
}

fn storage_buffer(graphics: &Graphics, bytes: u64) -> Buffer {
    graphics.buffer(
        bytes.max(size_of::<shapes::Shape>() as u64),
        BufferUsages::STORAGE | BufferUsages::COPY_DST | BufferUsages::COPY_SRC,
    )
}

fn reserve(graphics: &Graphics, buffer: &mut Buffer, bytes: u64) {
    if buffer.size() < bytes {
        *buffer = storage_buffer(
            graphics,
            (bytes + bytes / 8).next_multiple_of(4).min(graphics.max_buffer_size()).max(bytes),
        );
    }
}

fn storage_texture(
    graphics: &Graphics,
    size: UVec3,
    dimension: wgpu::TextureDimension,
    format: TextureFormat,
) -> TextureView {
    graphics.texture(size, dimension, format, TextureUsages::STORAGE_BINDING | TextureUsages::TEXTURE_BINDING)
}

fn resize(graphics: &Graphics, view: &mut TextureView, size: UVec3) {
    let old = view.texture();
    if size != UVec3::new(old.width(), old.height(), old.depth_or_array_layers()) {
        *view = storage_texture(graphics, size, old.dimension(), old.format());
    }
}

impl RenderResources {
    /// `from` is the index of the volume that is read; a blur pass writes the other. It is also that of the picture
    /// that is written.
    fn bind(&self, binding: Binding, from: usize) -> BindingResource<'_> {
        match binding {
            Binding::Uniforms => self.uniforms.as_entire_binding(),
            Binding::Particles => self.particles.as_entire_binding(),
            Binding::Sums => self.sums.as_entire_binding(),
            Binding::Volume => BindingResource::TextureView(&self.volumes[from]),
            Binding::NextVolume => BindingResource::TextureView(&self.volumes[1 - from]),
            Binding::Linear => BindingResource::Sampler(&self.linear),
            Binding::Distances => self.distances.as_entire_binding(),
            Binding::Shapes => self.shapes.as_entire_binding(),
            Binding::Tree => self.tree.as_entire_binding(),
            Binding::Nearest => self.nearest.as_entire_binding(),
            Binding::Flux => self.flux.as_entire_binding(),
            Binding::NextSunlight | Binding::Sunlight => BindingResource::TextureView(&self.sunlight),
            Binding::Picture => BindingResource::TextureView(&self.pictures[from]),
            Binding::Rough => BindingResource::TextureView(&self.pictures[1]),
            Binding::FoamTimes => self.foam_times.as_entire_binding(),
            Binding::Picked => self.picked.as_entire_binding(),
        }
    }
}

/// The workgroups for this many threads, 64 in each. They fill two dimensions, as one holds only 65,535.
fn workgroups_1d(threads: u32) -> [u32; 3] {
    let groups = threads.div_ceil(64);
    [groups.min(32_768), groups.div_ceil(32_768), 1]
}

/// The workgroups of 8 × 8 × 1 threads that cover a texture.
fn workgroups_2d(size: UVec3) -> [u32; 3] {
    [size.x.div_ceil(8), size.y.div_ceil(8), size.z]
}

impl Renderer {
    pub fn new(graphics: &Graphics) -> Self {
        use wgpu::TextureDimension::{D2, D3};
        let empty = || storage_buffer(graphics, 0);
        let linear = wgpu::FilterMode::Linear;
        let sampler =
            wgpu::SamplerDescriptor { mag_filter: linear, min_filter: linear, ..Default::default() };
        let resources = RenderResources {
            uniforms: graphics
                .buffer(size_of::<Uniforms>() as u64, BufferUsages::UNIFORM | BufferUsages::COPY_DST),
            particles: empty(),
            sums: empty(),
            volumes: [(); 2].map(|()| storage_texture(graphics, UVec3::ONE, D3, TextureFormat::Rgba16Float)),
            linear: graphics.device.create_sampler(&sampler),
            distances: empty(),
            shapes: empty(),
            tree: empty(),
            nearest: empty(),
            flux: empty(),
            sunlight: storage_texture(graphics, UVec3::ONE, D2, TextureFormat::Rgba16Float),
            pictures: [(); 2].map(|()| storage_texture(graphics, UVec3::ONE, D2, TextureFormat::Rgba8Unorm)),
            picked: empty(),
            foam_times: empty(),
        };
        let passes = ComputePasses::new(&graphics.device);
        Self { graphics: graphics.clone(), passes, resources, loaded: LoadedFrame::default(), drawn: None }
    }

    /// The last picture drawn. Its colors are already gamma-encoded.
    pub fn picture(&self) -> &TextureView {
        &self.resources.pictures[0]
    }

    /// Uploads what is constant in a new scene, and forgets the previous scene's frame.
    pub fn set_scene(&mut self, scene_info: &SceneInfo) {
        let bytes = bytemuck::cast_slice(&scene_info.distance_fields);
        let bytes = &bytes[..bytes.len().min(self.graphics.max_buffer_size() as usize)];
        reserve(&self.graphics, &mut self.resources.distances, bytes.len() as u64);
        self.graphics.queue.write_buffer(&self.resources.distances, 0, bytes);
        self.loaded = LoadedFrame { drawn_fraction: 1.0, time: f64::INFINITY, ..LoadedFrame::default() };
        self.drawn = None;
    }

    /// Loads a frame's particles and poses. When it returns, CUDA may write the shared buffer again.
    pub fn load(&mut self, render_frame: &RenderFrame) {
        let graphics = &self.graphics;
        let particles = &mut self.resources.particles;
        let count = match &render_frame.particles {
            RenderParticles::Host(particles) => particles.len(),
            RenderParticles::Shared(count) | RenderParticles::InBuffer { count, .. } => *count,
        };
        let bytes = (count * size_of::<RenderParticle>()) as u64;
        reserve(graphics, particles, bytes);
        if let RenderParticles::Host(own) = &render_frame.particles {
            graphics.queue.write_buffer(particles, 0, bytemuck::cast_slice(own));
        } else if let RenderParticles::InBuffer { buffer, .. } = &render_frame.particles {
            graphics.submit(|encoder| encoder.copy_buffer_to_buffer(buffer, 0, particles, 0, bytes));
        } else if let Some(shared) = graphics.interop_buffer() {
            graphics.submit(|encoder| encoder.copy_buffer_to_buffer(&shared.buffer, 0, particles, 0, bytes));
            graphics.wait();
        }
        // Foam is forgotten when time goes back, as it does for a new scene.
        if render_frame.time < self.loaded.time {
            self.resources.foam_times = storage_buffer(graphics, 0);
        }
        self.loaded = LoadedFrame {
            time: render_frame.time,
            particle_count: count as u32,
            drawn_fraction: render_frame.drawn_fraction,
            objects: render_frame.objects.clone(),
            node_count: None,
        };
        self.drawn = None;
    }

    /// Draws the loaded frame. Returns false, and does nothing, if the picture is already up to date.
    pub fn draw(&mut self, params: &DrawParams) -> bool {
        if self.loaded.node_count.is_none() {
            self.upload_shapes(params.scene_info);
        }
        let uniforms = Uniforms::new(params, &self.loaded);
        if self
            .drawn
            .as_deref()
            .is_some_and(|drawn| bytemuck::bytes_of(drawn) == bytemuck::bytes_of(&*uniforms))
        {
            return false;
        }
        let graphics = self.graphics.clone();
        graphics.queue.write_buffer(&self.resources.uniforms, 0, bytemuck::bytes_of(&*uniforms));
        graphics.submit(|encoder| {
            if uniforms.is_water == 1 {
                self.fill_volume(encoder, &uniforms);
            }
            if uniforms.is_water == 1 && uniforms.is_2d == 0 {
                self.trace_sunlight(encoder, &uniforms);
            }
            self.splat_spheres(encoder, &uniforms, params.size);
            let [pick, shade] = pick_and_shade_passes(&uniforms);
            if uniforms.brush > 0.0 {
                self.run(encoder, pick, [1; 3]);
            }
            self.shade(encoder, shade, params);
        });
        self.drawn = Some(uniforms);
        true
    }

    /// What lies at a pixel of the last picture. Blocks until the device has answered.
    pub fn pick(&mut self, pixel: Vec2) -> Pick {
        let Some(mut uniforms) = self.drawn.take() else { return Pick::Nothing };
        let graphics = self.graphics.clone();
        uniforms.cursor = pixel.into();
        graphics.queue.write_buffer(&self.resources.uniforms, 0, bytemuck::bytes_of(&*uniforms));
        let answer = graphics.read(16, |encoder, readable| {
            self.run(encoder, pick_and_shade_passes(&uniforms)[0], [1; 3]);
            encoder.copy_buffer_to_buffer(&self.resources.picked, 0, readable, 0, 16);
        });
        self.drawn = Some(uniforms);
        let [x, y, z, on] = answer.map_or([0.0; 4], |bytes| bytemuck::pod_read_unaligned::<[f32; 4]>(&bytes));
        match (on as u32, Vec3::new(x, y, z)) {
            (1, point) => Pick::Particles(point),
            (2, point) => Pick::Body(point),
            (3, point) => Pick::Solid(point),
            _ => Pick::Nothing,
        }
    }

    fn upload_shapes(&mut self, scene_info: &SceneInfo) {
        let tree = ShapeTree::new(scene_info, &self.loaded.objects);
        let RenderResources { shapes, tree: nodes, .. } = &mut self.resources;
        for (buffer, bytes) in
            [(shapes, bytemuck::cast_slice(&tree.shapes)), (nodes, bytemuck::cast_slice(&tree.nodes))]
        {
            reserve(&self.graphics, buffer, <[u8]>::len(bytes) as u64);
            self.graphics.queue.write_buffer(buffer, 0, bytes);
        }
        self.loaded.node_count = Some(tree.nodes.len() as u32);
    }

    fn run(&mut self, encoder: &mut CommandEncoder, pass: &'static str, groups: [u32; 3]) {
        self.passes.run(encoder, pass, groups, |binding| self.resources.bind(binding, 0));
    }

    fn fill_volume(&mut self, encoder: &mut CommandEncoder, uniforms: &Uniforms) {
        let grid = UVec3::from(uniforms.grid);
        let resources = &mut self.resources;
        reserve(&self.graphics, &mut resources.sums, 12 * u64::from(grid.element_product()));
        // Ids wrap around this buffer. Those of a fluid that flows in and out span more than its particles.
        let ids = (uniforms.particle_count as f32 / self.loaded.drawn_fraction).max(MIN_FOAM_SLOTS) as u64;
        let foam_bytes = (8 * ids.next_power_of_two()).min(self.graphics.max_buffer_size());
        reserve(&self.graphics, &mut resources.foam_times, foam_bytes);
        resources.volumes.iter_mut().for_each(|volume| resize(&self.graphics, volume, grid));
        encoder.clear_buffer(&resources.sums, 0, None);
        for pass in ["spread", "raise_foam"] {
            self.run(encoder, pass, workgroups_1d(uniforms.particle_count));
        }
        for (pass, from) in [("blur_x", 1), ("blur_y", 0), ("blur_z", 1)] {
            self.passes.run(encoder, pass, workgroups_2d(grid), |binding| self.resources.bind(binding, from));
        }
    }

    fn trace_sunlight(&mut self, encoder: &mut CommandEncoder, uniforms: &Uniforms) {
        let texels = UVec2::splat(uniforms.texels);
        let resources = &mut self.resources;
        reserve(&self.graphics, &mut resources.flux, 12 * u64::from(texels.element_product()));
        resize(&self.graphics, &mut resources.sunlight, texels.extend(1));
        encoder.clear_buffer(&resources.flux, 0, None);
        self.run(encoder, "send_photons", workgroups_2d((texels * uniforms.photons).extend(1)));
        self.run(encoder, "gather_sunlight", workgroups_2d(texels.extend(1)));
    }

    fn shade(&mut self, encoder: &mut CommandEncoder, pass: &'static str, params: &DrawParams) {
        let size = params.size.extend(1);
        let written = usize::from(!params.is_supersampled);
        self.resources.pictures[..=written]
            .iter_mut()
            .for_each(|picture| resize(&self.graphics, picture, size));
        // The volume is in the first of its two textures, whichever picture is written.
        let index = |binding| if matches!(binding, Binding::Picture) { written } else { 0 };
        self.passes
            .run(encoder, pass, workgroups_2d(size), |binding| self.resources.bind(binding, index(binding)));
        if !params.is_supersampled {
            self.run(encoder, "antialias", workgroups_2d(size));
        }
    }

    fn splat_spheres(&mut self, encoder: &mut CommandEncoder, uniforms: &Uniforms, size: UVec2) {
        reserve(&self.graphics, &mut self.resources.nearest, 8 * u64::from(size.element_product()));
        encoder.clear_buffer(&self.resources.nearest, 0, None);
        for pass in ["sphere_depths", "sphere_indices"] {
            self.run(encoder, pass, workgroups_1d(uniforms.sphere_count * uniforms.threads_per_sphere));
        }
    }
}

/// The entry points that pick and that shade in the current render mode.
fn pick_and_shade_passes(uniforms: &Uniforms) -> [&'static str; 2] {
    match (uniforms.is_water, uniforms.is_2d) {
        (0, _) => ["pick_particles", "shade_particles"],
        (_, 0) => ["pick_water", "shade_water"],
        _ => ["pick_2d", "shade_2d"],
    }
}
