//! The graphics device: opening one, what it can hold, and the errands that every user of it has.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use glam::{UVec2, UVec3};
use meniscus_engine::Error;
use meniscus_engine::internal::Raise;
use meniscus_engine::view::Dot;
use wgpu::{Buffer, BufferUsages, CommandEncoder};

use crate::sharing::{self, Shared};

/// More dots than these are thinned: on a graphics card, and on a processor that stands in for one.
const MOST_DOTS: [u64; 2] = [8_000_000, 500_000];

#[derive(Clone)]
pub struct Graphics {
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    shared: Arc<OnceLock<Option<Shared>>>,
    /// The first thing that went wrong on the device.
    fault: Arc<Mutex<Option<String>>>,
}

impl Graphics {
    /// The fastest adapter that can draw on `surface`, or on none.
    pub fn open(instance: &wgpu::Instance, surface: Option<&wgpu::Surface>) -> Result<Self, Error> {
        let lacking = |cause: String| {
            let help = "install the Vulkan driver of your graphics card; Mesa's (mesa-vulkan-drivers) draws without one. `meniscus run` needs neither";
            Error::failure(format!("{cause}\nhelp: {help}"))
        };
        let wanted = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::from_env()
                .unwrap_or(wgpu::PowerPreference::HighPerformance),
            compatible_surface: surface,
            ..Default::default()
        };
        let adapter = pollster::block_on(instance.request_adapter(&wanted))
            .map_err(|_| lacking("there is no graphics adapter to draw with".into()))?;
        let limits = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&limits))
            .map_err(|error| lacking(format!("cannot open {}: {error}", adapter.get_info().name)))?;
        let fault = Arc::<Mutex<Option<String>>>::default();
        let note = |fault: Arc<Mutex<Option<String>>>| {
            move |message| _ = fault.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(message)
        };
        let (on_error, on_loss) = (note(fault.clone()), note(fault.clone()));
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| on_error(error.to_string())));
        device.set_device_lost_callback(move |_, message| on_loss(message));
        Ok(Self { adapter, device, queue, shared: Arc::default(), fault })
    }

    pub fn headless() -> Result<Self, Error> {
        Self::open(
            &wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env()),
            None,
        )
    }

    /// Whether all has gone well so far.
    pub fn check(&self) -> Result<(), Error> {
        let fault = self.fault.lock().unwrap_or_else(PoisonError::into_inner).clone();
        fault.map_or(Ok(()), |fault| Err(Error::failure(format!("{} failed to draw: {fault}", self.name()))))
    }

    pub fn name(&self) -> String {
        self.adapter.get_info().name
    }

    pub fn is_software(&self) -> bool {
        self.adapter.get_info().device_type == wgpu::DeviceType::Cpu
    }

    pub fn largest_buffer(&self) -> u64 {
        let limits = self.device.limits();
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size) / 4 * 4
    }

    pub fn most_dots(&self) -> usize {
        MOST_DOTS[usize::from(self.is_software())].min(self.largest_buffer() / size_of::<Dot>() as u64)
            as usize
    }

    /// The most by which a picture's size may be multiplied.
    pub fn largest_scale(&self, size: UVec2) -> f32 {
        let by_edge = self.device.limits().max_texture_dimension_2d as f32 / size.max_element() as f32;
        by_edge.min((self.largest_buffer() as f32 / 8.1 / size.as_vec2().element_product()).sqrt())
    }

    /// Memory that CUDA can write, if it runs on this very card. It is made when it is first asked for.
    pub fn shared(&self) -> Option<&Shared> {
        self.shared
            .get_or_init(|| sharing::share(&self.device, (self.most_dots() * size_of::<Dot>()) as u64))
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

    /// A device that is lost says so through [`Self::check`].
    pub fn wait(&self) {
        let _ = self.device.poll(wgpu::PollType::wait_indefinitely());
    }

    /// Brings back what `fill` copies into a buffer of `bytes`.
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
            .map_err(|error| Error::failure(format!("cannot read a picture back: {error}")))?;
        Ok(mapped.to_vec())
    }
}
