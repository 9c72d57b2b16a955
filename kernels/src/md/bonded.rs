//! Launches the bonded force term of `cuda/md/bonded.cuh`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::term::{CudaForceTerm, SizedKernel, StepLaunch, StepOrMeasure};
use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::launch::{KernelModule, argument};
use crate::cuda::side_stream::SideStream;
use crate::layout::{BondedParams, MAX_BONDED_STYLES};

const THREADS: u32 = 128;
/// The threads that share the terms of one of [`BondedParams::busy_ids`].
const BUSY_LANES: u32 = 8;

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
    busy_ids: u64,
    busy_forces: u64,
    busy_atoms: u64,
    busy_count: u32,
    lanes: u32,
}

struct ArrayBuffers {
    starts: Buffer<u32>,
    records: Buffer<i32>,
    params: Buffer<f32>,
}

/// A step of a system with [`BondedParams::busy_ids`]. Their forces are computed on a second stream, beside
/// the pair forces, and added to those afterward.
struct BusyAtoms {
    side_stream: SideStream,
    copy: SizedKernel,
    add: SizedKernel,
    _ids: Buffer<u32>,
    _forces: Buffer<[f32; 4]>,
    _atoms: Buffer<[u32; 4]>,
}

pub(super) struct CudaBonded {
    busy: Option<BusyAtoms>,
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
        let kernel = |name, threads: usize| {
            SizedKernel::new(module, name, THREADS, 0, threads.div_ceil(THREADS as usize))
        };
        let busy_count = params.busy_ids.len();
        args.lanes = 1;
        let mut busy = None;
        if busy_count > 0 {
            let ids = Buffer::from_slice(context, &params.busy_ids)?;
            let forces = Buffer::zeroed(context, busy_count)?;
            let copies =
                Buffer::zeroed(context, params.busy_ids.iter().max().map_or(0, |&last| last as usize + 1))?;
            args = BondedArgs {
                busy_atoms: copies.address(),
                busy_ids: ids.address(),
                busy_forces: forces.address(),
                busy_count: busy_count as u32,
                lanes: BUSY_LANES,
                ..args
            };
            busy = Some(BusyAtoms {
                side_stream: SideStream::new(context)?,
                add: kernel("add_busy_forces", busy_count)?,
                _ids: ids,
                _forces: forces,
                _atoms: copies,
                copy: kernel("copy_busy_atoms", busy_count)?,
            });
        }
        let lanes = args.lanes as usize;
        let step = if busy.is_some() {
            kernel("compute_busy_forces", busy_count * lanes)
        } else {
            kernel("add_bonded_forces", atoms)
        }?;
        Ok(Self {
            args,
            busy,
            kernels: StepOrMeasure { step, measure: kernel("measure_bonded", atoms * lanes)? },
            is_idle_in_steps: params.is_idle_in_steps,
            _buffers: buffers,
        })
    }
}

impl CudaForceTerm for CudaBonded {
    fn queue_start(&self, launch: &StepLaunch) -> Result<()> {
        let Some(busy) = self.busy.as_ref().filter(|_| !launch.is_measured) else { return Ok(()) };
        let stream = busy.side_stream.fork()?;
        [&busy.copy, &self.kernels.step].into_iter().try_for_each(|SizedKernel { kernel, config }| {
            // SAFETY: as in `queue_forces`. These kernels write only the busy atoms' own buffers.
            unsafe { kernel.launch_on(stream, *config, &launch.arguments_with(argument(&self.args))) }
        })
    }

    fn queue_forces(&self, launch: &StepLaunch) -> Result<()> {
        let kernel = match &self.busy {
            _ if launch.is_measured => &self.kernels.measure,
            Some(busy) => busy.side_stream.join().map(|()| &busy.add)?,
            None if self.is_idle_in_steps => return Ok(()),
            None => &self.kernels.step,
        };
        // SAFETY: the arguments match the kernel, and each array has a start for every template atom.
        unsafe { kernel.launch(&launch.arguments_with(argument(&self.args))) }
    }
}
