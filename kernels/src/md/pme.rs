//! Launches the reciprocal-space term of PME, `cuda/md/pme.cu`: spreading, the FFTs and gathering.

use std::f64::consts::TAU;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::term::{CudaForceTerm, SizedKernel, StepLaunch, StepOrMeasure};
use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::launch::{KernelModule, argument};
use crate::cuda::ptx::ptx;
use crate::cuda::side_stream::SideStream;
use crate::layout::{BoxScaling, CellGrid, MAX_PME_EDGE, PmeGrid, PmeParams};
use crate::neighbor::InverseLength;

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
    inverse_edges: [InverseLength; 3],
    charges: u64,
    spectrum: u64,
    potentials: u64,
    roots: u64,
    moduli: u64,
    net_force: u64,
    finished_blocks: u64,
    points_per_cell: [f32; 3],
    /// For each axis, a block transforms 2^bits lines at a time.
    bits: [u32; 3],
    measured: u32,
    /// The atoms that a block spreads at a time.
    spread_batch: u32,
    /// Whether this pass subtracts the frozen atoms' interaction with each other, instead of adding all
    /// charges.
    frozen_only: u32,
    unused: u32,
}

impl PmeArgs {
    fn set_grid(&mut self, pme_grid: PmeGrid, cell_grid: &CellGrid) {
        self.pme_grid = pme_grid;
        for (axis, spacings) in pme_grid.spacings_per_unit.into_iter().enumerate() {
            self.inverse_edges[axis] = InverseLength::new(spacings / f64::from(pme_grid.size[axis]));
            self.points_per_cell[axis] = (spacings * f64::from(1u32 << cell_grid.bits[axis])) as f32;
        }
    }
}

pub(super) struct CudaPme {
    args: PmeArgs,
    /// The spreading, the FFTs and the convolution. They run on a second stream beside the pair forces.
    to_potential: StepOrMeasure<Vec<SizedKernel>>,
    /// In a step this runs there too.
    gather: StepOrMeasure<SizedKernel>,
    side_stream: SideStream,
    has_frozen_charges: bool,
    /// Owns the memory that `args` points to.
    _buffers: [Buffer<f32>; 7],
}

impl CudaPme {
    pub(super) fn new(
        context: &Arc<CudaContext>,
        params: &PmeParams,
        atoms: usize,
        cell_grid: &CellGrid,
    ) -> Result<Self> {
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
            Buffer::zeroed(context, 1)?,
        ];
        let [charges, spectrum, potentials, roots, moduli, net_force, finished_blocks] =
            buffers.each_ref().map(Buffer::address);
        // Two copies of a batch of lines, plus the twiddle factors, fit in the 64 KB that every GPU has.
        let bits = pme_grid.size.map(|size| (MAX_PME_EDGE / 2 / size).max(1).ilog2().min(3));
        let module = KernelModule::new(context, ptx!("pme"));
        let spread_batch =
            (atoms as u32 / context.multiprocessors()).next_multiple_of(64).clamp(64, MAX_SPREAD_BATCH);
        let by_line = |name, axis: usize, lines: usize| {
            let shared = 8 * pme_grid.size[axis] * (1 + 2 * (1 << bits[axis] | 1));
            SizedKernel::new(module.find(name), FFT_THREADS, shared, lines.div_ceil(1 << bits[axis]))
        };
        let [spread, gather, gather_and_measure] = match pme_grid.order {
            4 => ["spread_charges_4", "gather_forces_4", "gather_and_measure_4"],
            _ => ["spread_charges_6", "gather_forces_6", "gather_and_measure_6"],
        };
        let to_potential = |convolve| {
            vec![
                SizedKernel::new(
                    module.find(spread),
                    SPREAD_THREADS,
                    0,
                    atoms.div_ceil(spread_batch as usize),
                ),
                by_line("fft_x", 0, y * z / 2),
                by_line("fft_y", 1, half * z),
                by_line(convolve, 2, half * y),
                by_line("inverse_fft_y", 1, half * z),
                by_line("inverse_fft_x", 0, y * z / 2),
            ]
        };
        let by_atom = |name| SizedKernel::for_items(module.find(name), GATHER_THREADS, atoms * STENCIL_LANES);
        let mut args = PmeArgs {
            charges,
            spectrum,
            potentials,
            roots,
            moduli,
            net_force,
            finished_blocks,
            bits,
            spread_batch,
            ..PmeArgs::zeroed()
        };
        args.set_grid(*pme_grid, cell_grid);
        Ok(Self {
            args,
            to_potential: StepOrMeasure {
                step: to_potential("convolve"),
                measure: to_potential("convolve_and_measure"),
            },
            gather: StepOrMeasure { step: by_atom(gather), measure: by_atom(gather_and_measure) },
            side_stream: SideStream::new(context, true)?,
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
        let gather = (!launch.is_measured).then_some(&self.gather.step);
        // SAFETY: the arguments match the kernels, and the buffers were sized for the PME grid. These write
        // only those grids and PME's own forces, and add to integer sums, whose order is free.
        self.to_potential
            .get(launch.is_measured)
            .iter()
            .chain(gather)
            .try_for_each(|kernel| unsafe { kernel.launch_on(stream, &arguments) })
    }

    fn queue_forces(&self, launch: &StepLaunch) -> Result<()> {
        self.side_stream.join()?;
        if !launch.is_measured {
            return Ok(());
        }
        let args = PmeArgs { measured: 1, ..self.args };
        // SAFETY: as in `queue_start`.
        unsafe { self.gather.measure.launch(&launch.arguments_with(argument(&args))) }?;
        if self.has_frozen_charges {
            let args = PmeArgs { frozen_only: 1, ..args };
            for kernel in self.to_potential.measure.iter().chain([&self.gather.measure]) {
                // SAFETY: as in `queue_start`.
                unsafe { kernel.launch(&launch.arguments_with(argument(&args))) }?;
            }
        }
        Ok(())
    }

    fn scale_box(&mut self, scaling: &BoxScaling) {
        let grid = scaling.pme_grid.expect("a system with PME has a grid");
        assert_eq!(self.args.pme_grid.size, grid.size, "a PME grid keeps its buffers");
        self.args.set_grid(grid, &scaling.cell_grid);
    }
}
