//! Draws dots as water or as spheres, in compute passes alone, into a texture.
//!
//! Water is spread over a grid and blurred, and each pixel's ray is refracted through that.
//! Unlike a filtered depth image, the grid knows what lies behind the first surface: dye, walls and the way out.

mod passes;
mod uniforms;

use glam::{UVec2, UVec3, Vec2, Vec3};
use meniscus_engine::view::{Dot, Dots, Setting, Sketch};
use wgpu::{
    BindingResource, Buffer, BufferUsages, CommandEncoder, TextureFormat, TextureUsages, TextureView,
};

use self::passes::{Binding, Passes};
pub use self::uniforms::{Effort, Shot};
use self::uniforms::{Loaded, Uniforms};
use crate::graphics::Graphics;

/// What lies under the cursor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pick {
    Nothing,
    Particles(Vec3),
    Body(Vec3),
    Scenery(Vec3),
}

pub struct Renderer {
    graphics: Graphics,
    passes: Passes,
    resources: Resources,
    loaded: Loaded,
    /// What the picture was last drawn with, unless new dots have come since.
    drawn: Option<Box<Uniforms>>,
}

/// Each grows to what a picture needs. `shaders/common.wgsl` says what they hold.
struct Resources {
    uniforms: Buffer,
    dots: Buffer,
    sums: Buffer,
    /// The finished volume is the first.
    volumes: [TextureView; 2],
    linear: wgpu::Sampler,
    distances: Buffer,
    nearest: Buffer,
    flux: Buffer,
    sunlight: TextureView,
    picture: TextureView,
    picked: Buffer,
}

fn storage(graphics: &Graphics, bytes: u64) -> Buffer {
    graphics.buffer(bytes.max(32), BufferUsages::STORAGE | BufferUsages::COPY_DST | BufferUsages::COPY_SRC)
}

fn reserve(graphics: &Graphics, buffer: &mut Buffer, bytes: u64) {
    if buffer.size() < bytes {
        *buffer = storage(
            graphics,
            (bytes + bytes / 8).next_multiple_of(4).min(graphics.largest_buffer()).max(bytes),
        );
    }
}

fn image(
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
        *view = image(graphics, size, old.dimension(), old.format());
    }
}

impl Resources {
    /// A blur reads the volume `from`, and writes the other.
    fn bind(&self, binding: Binding, from: usize) -> BindingResource<'_> {
        match binding {
            Binding::Uniforms => self.uniforms.as_entire_binding(),
            Binding::Dots => self.dots.as_entire_binding(),
            Binding::Sums => self.sums.as_entire_binding(),
            Binding::Volume => BindingResource::TextureView(&self.volumes[from]),
            Binding::NextVolume => BindingResource::TextureView(&self.volumes[1 - from]),
            Binding::Linear => BindingResource::Sampler(&self.linear),
            Binding::Distances => self.distances.as_entire_binding(),
            Binding::Nearest => self.nearest.as_entire_binding(),
            Binding::Flux => self.flux.as_entire_binding(),
            Binding::NextSunlight | Binding::Sunlight => BindingResource::TextureView(&self.sunlight),
            Binding::Picture => BindingResource::TextureView(&self.picture),
            Binding::Picked => self.picked.as_entire_binding(),
        }
    }
}

/// The groups for so many threads, 64 in each.
fn line_of(threads: u32) -> [u32; 3] {
    let groups = threads.div_ceil(64);
    [groups.min(32_768), groups.div_ceil(32_768), 1]
}

fn tiles_of(size: UVec3) -> [u32; 3] {
    [size.x.div_ceil(8), size.y.div_ceil(8), size.z]
}

impl Renderer {
    pub fn new(graphics: &Graphics) -> Self {
        use wgpu::TextureDimension::{D2, D3};
        let (empty, linear) = (|| storage(graphics, 0), wgpu::FilterMode::Linear);
        let sampler =
            wgpu::SamplerDescriptor { mag_filter: linear, min_filter: linear, ..Default::default() };
        let resources = Resources {
            uniforms: graphics
                .buffer(size_of::<Uniforms>() as u64, BufferUsages::UNIFORM | BufferUsages::COPY_DST),
            dots: empty(),
            sums: empty(),
            volumes: [(); 2].map(|()| image(graphics, UVec3::ONE, D3, TextureFormat::Rgba16Float)),
            linear: graphics.device.create_sampler(&sampler),
            distances: empty(),
            nearest: empty(),
            flux: empty(),
            sunlight: image(graphics, UVec3::ONE, D2, TextureFormat::Rgba16Float),
            picture: image(graphics, UVec3::ONE, D2, TextureFormat::Rgba8Unorm),
            picked: empty(),
        };
        let passes = Passes::new(&graphics.device);
        Self { graphics: graphics.clone(), passes, resources, loaded: Loaded::default(), drawn: None }
    }

    /// The colours are encoded for display.
    pub fn picture(&self) -> &TextureView {
        &self.resources.picture
    }

    /// Takes up a new scene.
    pub fn set(&mut self, setting: &Setting) {
        let bytes = bytemuck::cast_slice(&setting.distances);
        let bytes = &bytes[..bytes.len().min(self.graphics.largest_buffer() as usize)];
        reserve(&self.graphics, &mut self.resources.distances, bytes.len() as u64);
        self.graphics.queue.write_buffer(&self.resources.distances, 0, bytes);
        (self.loaded, self.drawn) = (Loaded { kept: 1.0, ..Loaded::default() }, None);
    }

    /// When it returns, the shared memory is free to be written again.
    pub fn load(&mut self, sketch: &Sketch) {
        let (graphics, dots) = (&self.graphics, &mut self.resources.dots);
        let count = match &sketch.dots {
            Dots::Host(dots) => dots.len(),
            Dots::Shared(count) => *count,
        };
        let bytes = (count * size_of::<Dot>()) as u64;
        reserve(graphics, dots, bytes);
        if let Dots::Host(own) = &sketch.dots {
            graphics.queue.write_buffer(dots, 0, bytemuck::cast_slice(own));
        } else if let Some(shared) = graphics.shared() {
            graphics.submit(|encoder| encoder.copy_buffer_to_buffer(&shared.buffer, 0, dots, 0, bytes));
            graphics.wait();
        }
        (self.loaded, self.drawn) =
            (Loaded { dots: count as u32, kept: sketch.kept, props: sketch.props.clone() }, None);
    }

    /// Returns false if the picture was up to date.
    pub fn draw(&mut self, shot: &Shot) -> bool {
        let uniforms = Uniforms::new(shot, &self.loaded);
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
            if uniforms.is_water == 1 && uniforms.is_flat == 0 {
                self.shine(encoder, &uniforms);
            }
            self.find_spheres(encoder, &uniforms, shot.size);
            let [pick, shade] = look_passes(&uniforms);
            if uniforms.brush > 0.0 {
                self.run(encoder, pick, [1; 3]);
            }
            resize(&graphics, &mut self.resources.picture, shot.size.extend(1));
            self.run(encoder, shade, tiles_of(shot.size.extend(1)));
        });
        self.drawn = Some(uniforms);
        true
    }

    /// At a pixel of the last picture. It waits for the answer.
    pub fn pick(&mut self, pixel: Vec2) -> Pick {
        let Some(mut uniforms) = self.drawn.take() else { return Pick::Nothing };
        let graphics = self.graphics.clone();
        uniforms.cursor = pixel.into();
        graphics.queue.write_buffer(&self.resources.uniforms, 0, bytemuck::bytes_of(&*uniforms));
        let answer = graphics.read(16, |encoder, readable| {
            self.run(encoder, look_passes(&uniforms)[0], [1; 3]);
            encoder.copy_buffer_to_buffer(&self.resources.picked, 0, readable, 0, 16);
        });
        self.drawn = Some(uniforms);
        let [x, y, z, on] = answer.map_or([0.0; 4], |bytes| bytemuck::pod_read_unaligned::<[f32; 4]>(&bytes));
        match (on as u32, Vec3::new(x, y, z)) {
            (1, point) => Pick::Particles(point),
            (2, point) => Pick::Body(point),
            (3, point) => Pick::Scenery(point),
            _ => Pick::Nothing,
        }
    }

    fn run(&mut self, encoder: &mut CommandEncoder, pass: &'static str, groups: [u32; 3]) {
        self.passes.run(encoder, pass, groups, |binding| self.resources.bind(binding, 0));
    }

    fn fill_volume(&mut self, encoder: &mut CommandEncoder, uniforms: &Uniforms) {
        let (grid, resources) = (UVec3::from(uniforms.grid), &mut self.resources);
        reserve(&self.graphics, &mut resources.sums, 8 * u64::from(grid.element_product()));
        resources.volumes.iter_mut().for_each(|volume| resize(&self.graphics, volume, grid));
        encoder.clear_buffer(&resources.sums, 0, None);
        self.run(encoder, "spread", line_of(uniforms.dots));
        for (pass, from) in [("blur_x", 1), ("blur_y", 0), ("blur_z", 1)] {
            self.passes.run(encoder, pass, tiles_of(grid), |binding| self.resources.bind(binding, from));
        }
    }

    fn shine(&mut self, encoder: &mut CommandEncoder, uniforms: &Uniforms) {
        let (texels, resources) = (UVec2::splat(uniforms.texels), &mut self.resources);
        reserve(&self.graphics, &mut resources.flux, 12 * u64::from(texels.element_product()));
        resize(&self.graphics, &mut resources.sunlight, texels.extend(1));
        encoder.clear_buffer(&resources.flux, 0, None);
        self.run(encoder, "send_photons", tiles_of((texels * uniforms.photons).extend(1)));
        self.run(encoder, "gather_sunlight", tiles_of(texels.extend(1)));
    }

    fn find_spheres(&mut self, encoder: &mut CommandEncoder, uniforms: &Uniforms, size: UVec2) {
        reserve(&self.graphics, &mut self.resources.nearest, 8 * u64::from(size.element_product()));
        encoder.clear_buffer(&self.resources.nearest, 0, None);
        for pass in ["sphere_depths", "sphere_names"] {
            self.run(encoder, pass, line_of(uniforms.dots * uniforms.split));
        }
    }
}

/// The passes that pick and that shade.
fn look_passes(uniforms: &Uniforms) -> [&'static str; 2] {
    match (uniforms.is_water, uniforms.is_flat) {
        (0, _) => ["pick_particles", "shade_particles"],
        (_, 0) => ["pick_water", "shade_water"],
        _ => ["pick_flat", "shade_flat"],
    }
}
