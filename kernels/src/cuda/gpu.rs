//! An open GPU: its CUDA context, its limits, and the kernels that have been compiled for it.
//!
//! All simulations of a process that use one GPU share this, so that each kernel is loaded once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use cust::context::{Context, CurrentContext};
use cust::device::Device;
use cust::link::Linker;
use cust::module::Module;
use cust::sys::{self, CUdevice_attribute as Attribute, CUfunction_attribute as FunctionAttribute};

use super::driver;
use super::error::{Doing, Error, Result};
use super::ptx::Ptx;

/// The PTX is compiled for CUDA 12.0 and compute capability 7.0. These are the major versions.
const MIN_CUDA_VERSION: i32 = 12;
const MIN_COMPUTE_CAPABILITY: i32 = 7;

pub(crate) struct CompiledKernel {
    pub function: sys::CUfunction,
    /// The shared memory of its static variables.
    pub static_bytes: u32,
    _module: Module,
}

// SAFETY: the handles are valid on any thread, and the driver serializes their use.
unsafe impl Send for CompiledKernel {}
// SAFETY: as above.
unsafe impl Sync for CompiledKernel {}

/// The first thread that needs a kernel compiles it, and any other waits for that.
pub(crate) type KernelSlot = Arc<OnceLock<Result<CompiledKernel>>>;

pub(crate) struct Gpu {
    // Fields are dropped in order, and the kernels need the context.
    kernels: Mutex<HashMap<(Ptx, &'static str), KernelSlot>>,
    context: Context,
    /// Its number among the visible GPUs.
    index: u32,
    pub device: Device,
    pub name: String,
    pub multiprocessors: u32,
    /// The most shared memory that one block may use.
    pub shared_bytes: u32,
}

impl Gpu {
    pub(crate) fn open(index: u32) -> Result<Arc<Self>> {
        static OPEN: Mutex<Vec<Weak<Gpu>>> = Mutex::new(Vec::new());
        if !driver::is_installed() {
            return Err(Error::NoDriver);
        }
        if !crate::fork::claim_drivers() {
            return Err(Error::Forked);
        }
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|gpu| gpu.strong_count() > 0);
        if let Some(gpu) = open.iter().filter_map(Weak::upgrade).find(|gpu| gpu.index == index) {
            return gpu.bind().map(|()| gpu);
        }
        let gpu = Arc::new(Self::new(index)?);
        open.push(Arc::downgrade(&gpu));
        Ok(gpu)
    }

    fn new(index: u32) -> Result<Self> {
        let version = cust::CudaApiVersion::get().doing("reporting its version")?;
        if version.major() < MIN_CUDA_VERSION {
            return Err(Error::DriverTooOld { major: version.major(), minor: version.minor() });
        }
        // SAFETY: the call takes no pointer.
        unsafe { sys::cuInit(0) }.doing("starting")?;
        let device = Device::get_device(index).doing("finding the GPU")?;
        let name = device.name().doing("naming the GPU")?;
        let ask = |attribute| {
            let mut value = 0;
            // SAFETY: `value` outlives the call.
            unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, device.as_raw()) }
                .doing("describing the GPU")
                .map(|()| value)
        };
        let major = ask(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        if major < MIN_COMPUTE_CAPABILITY {
            let minor = ask(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            return Err(Error::GpuTooOld { name, major, minor });
        }
        let limit = ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as u32;
        let context = Context::new(device).doing("opening the GPU")?;
        // Fail here, because a GPU that cannot report its memory would later seem to have none free.
        cust::memory::mem_get_info().doing("reporting free memory")?;
        Ok(Self {
            kernels: Mutex::default(),
            context,
            index,
            device,
            name,
            multiprocessors: ask(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
            shared_bytes: limit,
        })
    }

    /// Makes the context current on this thread, which every driver call needs.
    pub(crate) fn bind(&self) -> Result<()> {
        CurrentContext::set_current(&self.context).doing("selecting the GPU")
    }

    pub(crate) fn slot(&self, ptx: Ptx, name: &'static str) -> KernelSlot {
        self.kernels.lock().unwrap_or_else(PoisonError::into_inner).entry((ptx, name)).or_default().clone()
    }

    /// Has the driver compile one kernel, or load it from its cache on disk.
    pub(crate) fn compile(&self, ptx: Ptx, name: &'static str) -> Result<CompiledKernel> {
        self.bind()?;
        const DOING: &str = "compiling the kernels";

        // The driver loads one module at a time, but its linker compiles on many threads at once.
        let mut linker = Linker::new().doing(DOING)?;
        linker.add_ptx(ptx.only(name) + "\0").doing(DOING)?;
        let module = Module::from_cubin(linker.complete().doing(DOING)?, &[]).doing(DOING)?;
        let function = module.get_function(name).doing("finding a kernel")?.to_raw();
        let mut static_bytes = 0;
        // SAFETY: the handle is live, and `static_bytes` outlives the call.
        unsafe {
            sys::cuFuncGetAttribute(
                &mut static_bytes,
                FunctionAttribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                function,
            )
            .doing("describing a kernel")?;
            let attribute = FunctionAttribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            sys::cuFuncSetAttribute(function, attribute, self.shared_bytes as i32 - static_bytes)
                .doing("reserving shared memory")?;
        }
        Ok(CompiledKernel { function, static_bytes: static_bytes as u32, _module: module })
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // Unloading the kernels needs the context. If binding fails, the context and the kernels are gone.
        let _ = self.bind();
    }
}
