//! An open wgpu device, which simulations and a renderer can share: its errors, its buffers and its pipelines.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};

use wgpu::{BindGroupLayout, Buffer, BufferUsages, CommandEncoder, ComputePipeline};

use super::error::{Result, WgpuError};
use super::shaders::{Constants, Module};

const LOST: &str = "the device was lost";

/// The device that [`WgpuContext::shared`] last opened. Its compiled shaders serve every later simulation.
static SHARED: Mutex<Option<Arc<WgpuContext>>> = Mutex::new(None);

pub struct WgpuContext {
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    name: String,
    first_error: Arc<OnceLock<String>>,
    /// Of the two bind groups: see `wgsl/common/space.wgsl` and [`super::program::Slot`].
    layouts: [BindGroupLayout; 2],
    modules: Mutex<HashMap<Module, wgpu::ShaderModule>>,
    pipelines: Mutex<HashMap<(Module, &'static str, Constants), ComputePipeline>>,
}

impl fmt::Debug for WgpuContext {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// False on Linux without any GPU's device file. A run on the CPU then need not load the Vulkan drivers, which takes
/// time and memory. The last file is that of WSL.
fn may_have_gpu() -> bool {
    let exists = |path| std::path::Path::new(path).exists();
    !cfg!(target_os = "linux") || ["/dev/dri", "/dev/nvidiactl", "/dev/dxg"].into_iter().any(exists)
}

/// A uniform buffer, and then a storage buffer for each of `is_read_only`.
fn layout(device: &wgpu::Device, is_read_only: [bool; 4]) -> BindGroupLayout {
    let storage = is_read_only.map(|read_only| wgpu::BufferBindingType::Storage { read_only });
    let entry = |(ty, binding)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
        count: None,
    };
    let entries: Vec<_> =
        [wgpu::BufferBindingType::Uniform].into_iter().chain(storage).zip(0..).map(entry).collect();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
}

impl WgpuContext {
    /// The fastest adapter, which can present to `surface` if one is given.
    pub fn find_adapter(instance: &wgpu::Instance, surface: Option<&wgpu::Surface>) -> Result<wgpu::Adapter> {
        let wanted = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::from_env()
                .unwrap_or(wgpu::PowerPreference::HighPerformance),
            compatible_surface: surface,
            ..Default::default()
        };
        pollster::block_on(instance.request_adapter(&wanted)).map_err(|_| WgpuError::NoAdapter)
    }

    pub fn open(adapter: wgpu::Adapter) -> Result<Arc<Self>> {
        let name = adapter.get_info().name;
        let limits = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&limits))
            .map_err(|error| WgpuError::CannotOpen { adapter: name.clone(), cause: error.to_string() })?;
        let first_error = Arc::<OnceLock<String>>::default();
        let on_error = first_error.clone();
        let on_loss = first_error.clone();
        let one_line =
            |error: wgpu::Error| error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        device.on_uncaptured_error(Arc::new(move |error| _ = on_error.set(one_line(error))));
        device.set_device_lost_callback(move |_, message| {
            _ = on_loss.set(format!("{LOST}. {message}").trim_end_matches([' ', '.']).into())
        });
        Ok(Arc::new(Self {
            layouts: [layout(&device, [false; 4]), layout(&device, [true, true, true, false])],
            adapter,
            device,
            queue,
            name,
            first_error,
            modules: Mutex::default(),
            pipelines: Mutex::default(),
        }))
    }

    /// The fastest adapter's device, which is opened once for the process, and again if it has failed.
    pub fn shared(allows_software: bool) -> Result<Arc<Self>> {
        if !allows_software && !may_have_gpu() {
            return Err(WgpuError::NoAdapter);
        }
        if !crate::fork::claim_drivers() {
            return Err(WgpuError::Forked);
        }
        let mut shared = lock(&SHARED);
        let working = shared.clone().filter(|context| context.check().is_ok());
        let adapter = match &working {
            Some(context) => context.adapter.clone(),
            None => {
                let descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
                Self::find_adapter(&wgpu::Instance::new(descriptor), None)?
            }
        };
        let info = adapter.get_info();
        if info.device_type == wgpu::DeviceType::Cpu && !allows_software {
            return Err(WgpuError::OnlySoftware(info.name));
        }
        let open = || Self::open(adapter).inspect(|_| crate::fork::skip_driver_at_exit_of_forks());
        Ok(shared.insert(working.map_or_else(open, Ok)?).clone())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the adapter runs on the CPU.
    pub fn is_software(&self) -> bool {
        self.adapter.get_info().device_type == wgpu::DeviceType::Cpu
    }

    /// The first error that the device has reported, if any. It does not work after that.
    pub fn first_error(&self) -> Option<&str> {
        self.first_error.get().map(String::as_str)
    }

    pub(super) fn check(&self) -> Result<()> {
        self.first_error().map_or(Ok(()), |cause| Err(self.failure(cause)))
    }

    /// Records `cause`, unless there was an error before.
    fn failure(&self, cause: impl ToString) -> WgpuError {
        // This makes a lost device say so.
        _ = self.device.poll(wgpu::PollType::Poll);
        WgpuError::Failed {
            adapter: self.name.clone(),
            cause: self.first_error.get_or_init(|| cause.to_string()).clone(),
        }
    }

    /// The largest buffer that a shader can use, in bytes.
    pub fn max_buffer_size(&self) -> u64 {
        let limits = self.device.limits();
        // Shaders index with 32 bits, and a driver may compute byte offsets in as few.
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(u32::MAX.into()) / 16 * 16
    }

    /// A buffer of zeros. `what` names its contents, in the plural.
    pub(super) fn buffer(&self, what: &'static str, size: u64, usage: BufferUsages) -> Result<Buffer> {
        let adapter = self.name.clone();
        if size > self.max_buffer_size() {
            return Err(WgpuError::PastLimit { adapter, what, wanted: size, limit: self.max_buffer_size() });
        }
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let described = wgpu::BufferDescriptor { label: Some(what), size, usage, mapped_at_creation: false };
        let buffer = self.device.create_buffer(&described);
        match pollster::block_on(scope.pop()) {
            Some(_) => Err(WgpuError::OutOfMemory { adapter, wanted: size }),
            None => self.check().map(|()| buffer),
        }
    }

    pub(super) fn storage(&self, what: &'static str, size: u64) -> Result<Buffer> {
        self.buffer(what, size, BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST)
    }

    pub(super) fn uniform(&self) -> Result<Buffer> {
        self.buffer("the arguments", 1024, BufferUsages::UNIFORM | BufferUsages::COPY_DST)
    }

    pub(super) fn bind_group(&self, number: usize, buffers: [&Buffer; 5]) -> wgpu::BindGroup {
        let entry =
            |k: usize| wgpu::BindGroupEntry { binding: k as u32, resource: buffers[k].as_entire_binding() };
        let entries = [0, 1, 2, 3, 4].map(entry);
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.layouts[number],
            entries: &entries,
        })
    }

    /// Compiles a shader on its first use.
    pub(super) fn pipeline(
        &self,
        module: Module,
        entry: &'static str,
        constants: Constants,
    ) -> ComputePipeline {
        if let Some(pipeline) = lock(&self.pipelines).get(&(module, entry, constants)) {
            return pipeline.clone();
        }
        let load = || {
            let source = wgpu::ShaderSource::Wgsl(module.source().into());
            let described = wgpu::ShaderModuleDescriptor { label: None, source };
            // SAFETY: every loop ends, and the launchers size each buffer for the indices that reach it. Those that
            // come from the engine are checked in `fluid_checks.rs`.
            unsafe {
                self.device.create_shader_module_trusted(described, wgpu::ShaderRuntimeChecks::unchecked())
            }
        };
        let shader = lock(&self.modules).entry(module).or_insert_with(load).clone();
        let layout = self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &self.layouts.each_ref().map(Some),
            immediate_size: 0,
        });
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(entry),
            layout: Some(&layout),
            module: &shader,
            entry_point: Some(entry),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &constants.values(module),
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        lock(&self.pipelines).insert((module, entry, constants), pipeline.clone());
        pipeline
    }

    pub(super) fn encoder(&self) -> CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// Submits `encoder`, and waits until it is done.
    pub(super) fn finish(&self, encoder: CommandEncoder) -> Result<()> {
        let submission_index = Some(self.queue.submit([encoder.finish()]));
        let waited = self.device.poll(wgpu::PollType::Wait { submission_index, timeout: None });
        self.check().and(waited.map(drop).map_err(|error| self.failure(error)))
    }

    /// Submits `encoder`, which must fill the first `bytes` of `readable`, and shows those to `visit`.
    pub(super) fn read<T>(
        &self,
        encoder: CommandEncoder,
        readable: &Buffer,
        bytes: u64,
        visit: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        let (sender, mapped) = mpsc::channel();
        encoder.map_buffer_on_submit(readable, wgpu::MapMode::Read, ..bytes, move |result| {
            _ = sender.send(result)
        });
        self.finish(encoder)?;
        // Another thread that shares the device may be the one that runs the callback.
        mapped.recv().ok().and_then(|result| result.ok()).ok_or_else(|| self.failure(LOST))?;
        let result = visit(&readable.get_mapped_range(..bytes).map_err(|error| self.failure(error))?);
        readable.unmap();
        Ok(result)
    }
}
