//! The wgpu device: opening it, its limits, and helpers for buffers, textures and read-back.

use std::sync::{Arc, OnceLock};

use glam::{UVec2, UVec3};
use meniscus_engine::view::{RenderParticle, RendererMemory, WgpuContext, WgpuDevice, WgpuError};
use meniscus_engine::{Backend, Error, ErrorKind};
use wgpu::{Buffer, BufferUsages, CommandEncoder};

use crate::interop::{self, InteropBuffer};

/// The most atoms drawn before thinning starts.
const MAX_ATOMS: u64 = 8_000_000;
const MAX_ATOMS_IN_SOFTWARE: u64 = 500_000;

#[derive(Clone)]
pub struct Graphics {
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// The same device, as the wgpu back end takes it.
    pub simulation_device: WgpuDevice,
    context: Arc<WgpuContext>,
    interop_buffer: Arc<OnceLock<Option<InteropBuffer>>>,
}

impl Graphics {
    /// Opens the fastest adapter that can present to `surface`, if one is given.
    pub fn open(instance: &wgpu::Instance, surface: Option<&wgpu::Surface>) -> Result<Self, Error> {
        Self::new(WgpuContext::find_adapter(instance, surface).and_then(WgpuContext::open))
    }

    /// The device that a simulation on the wgpu back end takes by default.
    pub fn headless() -> Result<Self, Error> {
        Self::new(WgpuContext::shared(true))
    }

    fn new(opened: Result<Arc<WgpuContext>, WgpuError>) -> Result<Self, Error> {
        let context = opened.map_err(|error| {
            let cause = match error {
                WgpuError::Forked => {
                    return Error::new(ErrorKind::Device, format!("{error}\nhelp: {}", error.remedy()));
                }
                WgpuError::NoAdapter => "there is no graphics adapter to draw with".into(),
                other => other.to_string(),
            };
            let help = "install the Vulkan driver of your GPU; Mesa's (mesa-vulkan-drivers) draws without a GPU. `meniscus run` needs neither";
            Error::new(ErrorKind::Device, format!("{cause}\nhelp: {help}"))
        })?;
        Ok(Self {
            adapter: context.adapter.clone(),
            device: context.device.clone(),
            queue: context.queue.clone(),
            simulation_device: context.clone().into(),
            context,
            interop_buffer: Arc::default(),
        })
    }

    /// Returns the first error that the device has reported, if any.
    pub fn check(&self) -> Result<(), Error> {
        self.context.first_error().map_or(Ok(()), |fault| {
            Err(Error::new(ErrorKind::Device, format!("{} failed to draw: {fault}", self.name())))
        })
    }

    pub fn name(&self) -> String {
        self.context.name().into()
    }

    /// Whether the adapter is a software rasterizer, which runs on the CPU.
    pub fn is_software(&self) -> bool {
        self.context.is_software()
    }

    pub fn max_buffer_size(&self) -> u64 {
        self.context.max_buffer_size()
    }

    /// The most particles that are drawn without thinning. A fluid gets all that a buffer holds, because the clumps
    /// and holes of a random subset would show as ripples on its surface.
    pub fn max_particles(&self, is_fluid: bool) -> usize {
        let in_a_buffer = self.max_buffer_size() / size_of::<RenderParticle>() as u64;
        let atoms = if self.is_software() { MAX_ATOMS_IN_SOFTWARE } else { MAX_ATOMS };
        (if is_fluid { in_a_buffer } else { in_a_buffer.min(atoms) }) as usize
    }

    /// The largest factor by which a picture's size can be multiplied within the device's limits.
    pub fn max_scale(&self, size: UVec2) -> f32 {
        let by_edge = self.device.limits().max_texture_dimension_2d as f32 / size.max_element() as f32;
        by_edge.min((self.max_buffer_size() as f32 / 8.1 / size.as_vec2().element_product()).sqrt())
    }

    /// How a simulation on `backend` can hand over its particles without a copy on the host.
    pub fn memory_for(&self, backend: Backend) -> RendererMemory<'_> {
        let cuda = (backend == Backend::Cuda).then(|| self.interop_buffer()).flatten();
        RendererMemory { cuda: cuda.map(|shared| &shared.memory), wgpu: Some(&self.simulation_device) }
    }

    /// A buffer that CUDA can write, if CUDA runs on this same GPU. It is allocated on first use. A fluid
    /// that outgrows it is copied through the host, which takes little time beside the steps of so many particles.
    pub fn interop_buffer(&self) -> Option<&InteropBuffer> {
        self.interop_buffer
            .get_or_init(|| {
                interop::create_interop_buffer(
                    &self.device,
                    (self.max_particles(false) * size_of::<RenderParticle>()) as u64,
                )
            })
            .as_ref()
    }

    pub fn buffer(&self, size: u64, usage: BufferUsages) -> Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    pub fn texture(
        &self,
        size: UVec3,
        dimension: wgpu::TextureDimension,
        format: wgpu::TextureFormat,
        usage: wgpu::TextureUsages,
    ) -> wgpu::TextureView {
        let size = wgpu::Extent3d { width: size.x, height: size.y, depth_or_array_layers: size.z };
        let texture = wgpu::TextureDescriptor {
            label: None,
            size,
            mip_level_count: 1,
            sample_count: 1,
            dimension,
            format,
            usage,
            view_formats: &[],
        };
        self.device.create_texture(&texture).create_view(&Default::default())
    }

    pub fn submit(&self, record: impl FnOnce(&mut CommandEncoder)) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        self.queue.submit([encoder.finish()]);
    }

    /// Waits for all submitted work. A lost device is reported by [`Self::check`].
    pub fn wait(&self) {
        let _ = self.device.poll(wgpu::PollType::wait_indefinitely());
    }

    /// Downloads `bytes` bytes, which `fill` must copy into the buffer that it is given.
    pub fn read(
        &self,
        bytes: u64,
        fill: impl FnOnce(&mut CommandEncoder, &Buffer),
    ) -> Result<Vec<u8>, Error> {
        let readable = self.buffer(bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        self.submit(|encoder| fill(encoder, &readable));
        readable.map_async(wgpu::MapMode::Read, .., drop);
        self.wait();
        self.check()?;
        let mapped = readable
            .get_mapped_range(..)
            .map_err(|error| Error::new(ErrorKind::Device, format!("cannot read a picture back: {error}")))?;
        Ok(mapped.to_vec())
    }
}
