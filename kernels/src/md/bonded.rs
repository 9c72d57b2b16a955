//! Launches the bonded force term of `cuda/md/bonded.cuh`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::term::{CudaForceTerm, SizedKernel, StepLaunch, StepOrMeasure};
use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::launch::{KernelModule, argument};
use crate::cuda::side_stream::SideStream;
use crate::layout::{AtomTables, BondedParams, CellGrid, MAX_BONDED_STYLES};
use crate::neighbor::InverseLength;

const THREADS: u32 = 128;
/// The threads that share the terms of one of [`BondedParams::busy_ids`].
const BUSY_LANES: u32 = 8;
/// The cells that an axis that is not periodic counts as having, for the copies of those atoms.
const OPEN_AXIS_CELLS: i64 = 64;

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
    busy_atoms: u64,
    busy_inverse_edges: [InverseLength; 3],
    busy_unit: [f32; 3],
    busy_count: u32,
    lanes: u32,
    unused: u32,
}

struct ArrayBuffers {
    starts: Buffer<u32>,
    records: Buffer<i32>,
    params: Buffer<f32>,
}

/// A step of a system with [`BondedParams::busy_ids`]. Their forces are computed on a second stream, beside
/// the pair forces.
struct BusyAtoms {
    side_stream: SideStream,
    copy: SizedKernel,

    _ids: Buffer<u32>,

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
        module: &KernelModule,
        tables: &AtomTables,
        cell_grid: &CellGrid,
    ) -> Result<Self> {
        let atoms = tables.template_atom_of.len();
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
        let kernel = |name, threads: usize| SizedKernel::for_items(module.find(name), THREADS, threads);
        let busy_count = params.busy_ids.len();
        args.lanes = 1;
        let mut busy = None;
        if busy_count > 0 {
            let ids = Buffer::from_slice(context, &params.busy_ids)?;
            let edges = [0, 1, 2].map(|axis| match tables.edges[axis] {
                0 => (OPEN_AXIS_CELLS << cell_grid.bits[axis]) as f64,
                edge => edge as f64,
            });
            let copies =
                Buffer::zeroed(context, params.busy_ids.iter().max().map_or(0, |&last| last as usize + 1))?;
            args = BondedArgs {
                busy_atoms: copies.address(),
                busy_ids: ids.address(),
                busy_inverse_edges: edges.map(|edge| InverseLength::new(edge.recip())),
                busy_unit: edges.map(|edge| (edge / 2f64.powi(32)) as f32),
                busy_count: busy_count as u32,
                lanes: BUSY_LANES,
                ..args
            };
            busy = Some(BusyAtoms {
                side_stream: SideStream::new(context, false)?,
                _ids: ids,

                _atoms: copies,
                copy: kernel("copy_busy_atoms", busy_count),
            });
        }
        let lanes = args.lanes as usize;
        let step = if busy.is_some() {
            kernel("compute_busy_forces", busy_count * lanes)
        } else if params.is_idle_in_steps {
            SizedKernel::for_items(module.find_for_later("add_bonded_forces"), THREADS, 0)
        } else {
            kernel("add_bonded_forces", atoms)
        };
        Ok(Self {
            args,
            busy,
            kernels: StepOrMeasure { step, measure: kernel("measure_bonded", atoms * lanes) },
            is_idle_in_steps: params.is_idle_in_steps,
            _buffers: buffers,
        })
    }
}

impl CudaForceTerm for CudaBonded {
    fn queue_start(&self, launch: &StepLaunch) -> Result<()> {
        let Some(busy) = self.busy.as_ref().filter(|_| !launch.is_measured) else { return Ok(()) };
        let stream = busy.side_stream.fork()?;
        [&busy.copy, &self.kernels.step].into_iter().try_for_each(|kernel| {
            // SAFETY: as in `queue_forces`. These kernels write only the busy atoms' own buffers.
            unsafe { kernel.launch_on(stream, &launch.arguments_with(argument(&self.args))) }
        })
    }

    fn queue_forces(&self, launch: &StepLaunch) -> Result<()> {
        let kernel = match &self.busy {
            _ if launch.is_measured => &self.kernels.measure,

            Some(busy) => return busy.side_stream.join(),
            None if self.is_idle_in_steps => return Ok(()),
            None => &self.kernels.step,
        };
        // SAFETY: the arguments match the kernel, and each array has a start for every template atom.
        unsafe { kernel.launch(&launch.arguments_with(argument(&self.args))) }
    }
}
