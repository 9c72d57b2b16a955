//! The wgpu device: opening it, its limits, and helpers for buffers, textures and read-back.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use glam::{UVec2, UVec3};
use meniscus_engine::view::RenderParticle;
use meniscus_engine::{Error, ErrorKind};
use wgpu::{Buffer, BufferUsages, CommandEncoder};

use crate::interop::{self, InteropBuffer};

/// The most particles drawn before thinning starts.
const MAX_PARTICLES: u64 = 8_000_000;
const MAX_PARTICLES_IN_SOFTWARE: u64 = 500_000;

#[derive(Clone)]
pub struct Graphics {
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    interop_buffer: Arc<OnceLock<Option<InteropBuffer>>>,
    /// The first error that the device reported.
    first_error: Arc<Mutex<Option<String>>>,
}

impl Graphics {
    /// Opens the fastest adapter that can present to `surface`, if one is given.
    pub fn open(instance: &wgpu::Instance, surface: Option<&wgpu::Surface>) -> Result<Self, Error> {
        let no_adapter = |cause: String| {
            let help = "install the Vulkan driver of your GPU; Mesa's (mesa-vulkan-drivers) draws without a GPU. `meniscus run` needs neither";
            Error::new(ErrorKind::Device, format!("{cause}\nhelp: {help}"))
        };
        let wanted = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::from_env()
                .unwrap_or(wgpu::PowerPreference::HighPerformance),
            compatible_surface: surface,
            ..Default::default()
        };
        let adapter = pollster::block_on(instance.request_adapter(&wanted))
            .map_err(|_| no_adapter("there is no graphics adapter to draw with".into()))?;
        let limits = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&limits))
            .map_err(|error| no_adapter(format!("cannot open {}: {error}", adapter.get_info().name)))?;
        let first_error = Arc::<Mutex<Option<String>>>::default();
        let recorder = |first_error: Arc<Mutex<Option<String>>>| {
            move |message| {
                _ = first_error.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(message)
            }
        };
        let on_error = recorder(first_error.clone());
        let on_loss = recorder(first_error.clone());
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| on_error(error.to_string())));
        device.set_device_lost_callback(move |_, message| on_loss(message));
        Ok(Self { adapter, device, queue, interop_buffer: Arc::default(), first_error })
    }

    pub fn headless() -> Result<Self, Error> {
        Self::open(
            &wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env()),
            None,
        )
    }

    /// Returns the first error that the device has reported, if any.
    pub fn check(&self) -> Result<(), Error> {
        let first_error = self.first_error.lock().unwrap_or_else(PoisonError::into_inner).clone();
        first_error.map_or(Ok(()), |fault| {
            Err(Error::new(ErrorKind::Device, format!("{} failed to draw: {fault}", self.name())))
        })
    }

    pub fn name(&self) -> String {
        self.adapter.get_info().name
    }

    /// Whether the adapter is a software rasterizer, which runs on the CPU.
    pub fn is_software(&self) -> bool {
        self.adapter.get_info().device_type == wgpu::DeviceType::Cpu
    }

    pub fn max_buffer_size(&self) -> u64 {
        let limits = self.device.limits();
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size) / 4 * 4
    }

    pub fn max_particles(&self) -> usize {
        let limit = if self.is_software() { MAX_PARTICLES_IN_SOFTWARE } else { MAX_PARTICLES };
        limit.min(self.max_buffer_size() / size_of::<RenderParticle>() as u64) as usize
    }

    /// The largest factor by which a picture's size can be multiplied within the device's limits.
    pub fn max_scale(&self, size: UVec2) -> f32 {
        let by_edge = self.device.limits().max_texture_dimension_2d as f32 / size.max_element() as f32;
        by_edge.min((self.max_buffer_size() as f32 / 8.1 / size.as_vec2().element_product()).sqrt())
    }

    /// A buffer that CUDA can write, if CUDA runs on this same GPU. It is allocated on first use.
    pub fn interop_buffer(&self) -> Option<&InteropBuffer> {
        self.interop_buffer
            .get_or_init(|| {
                interop::create_interop_buffer(
                    &self.device,
                    (self.max_particles() * size_of::<RenderParticle>()) as u64,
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
