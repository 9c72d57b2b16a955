//! Launches the bonded force term of `cuda/md/bonded.cuh`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::term::{CudaForceTerm, SizedKernel, StepLaunch, StepOrMeasure};
use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::launch::{KernelModule, argument};
use crate::layout::{BondedParams, MAX_BONDED_STYLES};

const THREADS: u32 = 256;

/// The addresses of one [`BondedArray`](crate::layout::BondedArray), or zeros for a style that is not in use.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct BondedArrayArgs {
    starts: u64,
    records: u64,
    params: u64,
}

/// The third argument of the bonded kernels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct BondedArgs {
    arrays: [BondedArrayArgs; MAX_BONDED_STYLES],
}

struct ArrayBuffers {
    starts: Buffer<u32>,
    records: Buffer<i32>,
    params: Buffer<f32>,
}

pub(super) struct CudaBonded {
    args: BondedArgs,
    kernels: StepOrMeasure<SizedKernel>,
    is_idle_in_steps: bool,
    /// Owns the memory that `args` points to.
    _buffers: Vec<ArrayBuffers>,
}

impl CudaBonded {
    /// `module` is the one with the system's pair style, which the scaled pairs use.
    pub(super) fn new(
        context: &Arc<CudaContext>,
        params: &BondedParams,
        module: &Arc<KernelModule>,
        atoms: usize,
    ) -> Result<Self> {
        let mut args = BondedArgs::zeroed();
        let mut buffers = Vec::new();
        for array in &params.arrays {
            let own = ArrayBuffers {
                starts: Buffer::from_slice(context, &array.starts)?,
                records: Buffer::from_slice(context, &array.records)?,
                params: Buffer::from_slice(context, &array.params)?,
            };
            args.arrays[array.style] = BondedArrayArgs {
                starts: own.starts.address(),
                records: own.records.address(),
                params: own.params.address(),
            };
            buffers.push(own);
        }
        let kernel = |name| SizedKernel::new(module, name, THREADS, 0, atoms.div_ceil(THREADS as usize));
        Ok(Self {
            args,
            kernels: StepOrMeasure { step: kernel("add_bonded_forces")?, measure: kernel("measure_bonded")? },
            is_idle_in_steps: params.is_idle_in_steps,
            _buffers: buffers,
        })
    }
}

impl CudaForceTerm for CudaBonded {
    fn queue_forces(&self, launch: &StepLaunch) -> Result<()> {
        if self.is_idle_in_steps && !launch.is_measured {
            return Ok(());
        }
        // SAFETY: the arguments match the kernel, and each array has a start for every template atom.
        unsafe { self.kernels.get(launch.is_measured).launch(&launch.arguments_with(argument(&self.args))) }
    }
}
