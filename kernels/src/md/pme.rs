//! Launches the reciprocal-space term of PME, `cuda/md/pme.cu`: spreading, the FFTs and gathering.

use std::f64::consts::TAU;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::term::{CudaForceTerm, SizedKernel, StepLaunch};
use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::launch::{KernelModule, argument};
use crate::cuda::side_stream::SideStream;
use crate::layout::{BoxScaling, MAX_PME_EDGE, PmeGrid, PmeParams};

/// A small block, which spreads a few thousand FFT lines over more multiprocessors.
const FFT_THREADS: u32 = 128;
const GATHER_THREADS: u32 = 128;
const SPREAD_THREADS: u32 = 256;
/// The atoms of water whose stencils about fill a window: see `cuda/md/pme_spread.cuh`.
const MAX_SPREAD_BATCH: u32 = 256;
/// The threads that share one atom in spreading and gathering.
const STENCIL_LANES: usize = 4;

/// The third argument of the PME kernels. `cuda/md/pme.cu` describes the buffers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PmeArgs {
    pme_grid: PmeGrid,
    charges: u64,
    spectrum: u64,
    potentials: u64,
    roots: u64,
    moduli: u64,
    net_force: u64,
    /// For each axis, a block transforms 2^bits lines at a time.
    bits: [u32; 3],
    measured: u32,
    /// The atoms that a block spreads at a time.
    spread_batch: u32,
    /// Whether this pass subtracts the frozen atoms' interaction with each other, instead of adding all
    /// charges.
    frozen_only: u32,
}

pub(super) struct CudaPme {
    args: PmeArgs,
    spread: SizedKernel,
    /// The FFTs and the convolution. With the spreading, they run on a second stream beside the pair forces.
    transforms: Vec<SizedKernel>,
    side_stream: SideStream,
    has_frozen_charges: bool,
    gather: SizedKernel,
    /// Owns the memory that `args` points to.
    _buffers: [Buffer<f32>; 6],
}

impl CudaPme {
    pub(super) fn new(context: &Arc<CudaContext>, params: &PmeParams, atoms: usize) -> Result<Self> {
        let PmeParams { grid: pme_grid, moduli, has_frozen_charges } = params;
        let [x, y, z] = pme_grid.size.map(|size| size as usize);
        assert!(
            moduli.len() == x + y + z && pme_grid.size.iter().all(|size| (8..=MAX_PME_EDGE).contains(size))
        );
        let half = x / 2 + 1;
        let angles = pme_grid
            .size
            .iter()
            .flat_map(|&size| (0..size).map(move |k| -TAU * f64::from(k) / f64::from(size)));
        let roots: Vec<_> = angles.flat_map(|angle| [angle.cos() as f32, angle.sin() as f32]).collect();
        let buffers = [
            Buffer::zeroed(context, x * y * z)?,
            Buffer::zeroed(context, 2 * half * y * z)?,
            Buffer::zeroed(context, x * y * z)?,
            Buffer::from_slice(context, &roots)?,
            Buffer::from_slice(context, moduli)?,
            Buffer::zeroed(context, size_of::<[[i64; 3]; 3]>() / size_of::<f32>())?,
        ];
        let [charges, spectrum, potentials, roots, moduli, net_force] =
            buffers.each_ref().map(Buffer::address);
        // Two copies of a batch of lines, plus the twiddle factors, fit in the 64 KB that every GPU has.
        let bits = pme_grid.size.map(|size| (MAX_PME_EDGE / 2 / size).max(1).ilog2().min(3));
        let module = KernelModule::load(context, include_str!("../../ptx/pme.ptx"))?;
        let spread_batch =
            (atoms as u32 / context.multiprocessors()).next_multiple_of(64).clamp(64, MAX_SPREAD_BATCH);
        let by_line = |name, axis: usize, lines: usize| {
            let shared = 8 * pme_grid.size[axis] * (1 + 2 * (1 << bits[axis] | 1));
            SizedKernel::new(&module, name, FFT_THREADS, shared, lines.div_ceil(1 << bits[axis]))
        };
        Ok(Self {
            args: PmeArgs {
                pme_grid: *pme_grid,
                charges,
                spectrum,
                potentials,
                roots,
                moduli,
                net_force,
                bits,
                measured: 0,
                frozen_only: 0,
                spread_batch,
            },
            transforms: vec![
                by_line("fft_x", 0, y * z / 2)?,
                by_line("fft_y", 1, half * z)?,
                by_line("convolve", 2, half * y)?,
                by_line("inverse_fft_y", 1, half * z)?,
                by_line("inverse_fft_x", 0, y * z / 2)?,
            ],
            spread: SizedKernel::new(
                &module,
                "spread_charges",
                SPREAD_THREADS,
                0,
                atoms.div_ceil(spread_batch as usize),
            )?,
            gather: SizedKernel::new(
                &module,
                "gather_forces",
                GATHER_THREADS,
                0,
                (atoms * STENCIL_LANES).div_ceil(GATHER_THREADS as usize),
            )?,
            side_stream: SideStream::new(context)?,
            has_frozen_charges: *has_frozen_charges,
            _buffers: buffers,
        })
    }
}

impl CudaForceTerm for CudaPme {
    fn queue_start(&self, launch: &StepLaunch) -> Result<()> {
        let args = PmeArgs { measured: launch.is_measured.into(), ..self.args };
        let arguments = launch.arguments_with(argument(&args));

        let stream = self.side_stream.fork()?;
        for SizedKernel { kernel, config } in [&self.spread].into_iter().chain(&self.transforms) {
            // SAFETY: the arguments match the kernels, and the buffers were sized for the PME grid. These
            // write only those grids, and add to integer sums, whose order is free.
            unsafe { kernel.launch_on(stream, *config, &arguments) }?;
        }
        Ok(())
    }

    fn queue_forces(&self, launch: &StepLaunch) -> Result<()> {
        self.side_stream.join()?;
        let args = PmeArgs { measured: launch.is_measured.into(), ..self.args };
        // SAFETY: as in `queue_start`.
        unsafe { self.gather.launch(&launch.arguments_with(argument(&args))) }?;
        if launch.is_measured && self.has_frozen_charges {
            let args = PmeArgs { frozen_only: 1, ..args };
            for kernel in [&self.spread].into_iter().chain(&self.transforms).chain([&self.gather]) {
                // SAFETY: as in `queue_start`.
                unsafe { kernel.launch(&launch.arguments_with(argument(&args))) }?;
            }
        }
        Ok(())
    }

    fn scale_box(&mut self, scaling: &BoxScaling) {
        let grid = scaling.pme_grid.expect("a system with PME has a grid");
        assert_eq!(self.args.pme_grid.size, grid.size, "a PME grid keeps its buffers");
        self.args.pme_grid = grid;
    }
}
