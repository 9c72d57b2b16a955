//! Queues the launches of one step, of one measurement, or of whole cycles of rebuilds and steps.

use super::args::MdArgs;
use super::cycles::Cycles;
use super::many_body::CudaManyBody;
use super::molecules::CudaMolecules;
use super::term::StepLaunch;
use crate::cuda::error::Result;
use crate::cuda::launch::{Kernel, argument};
use crate::layout::PassPurpose;
use crate::neighbor::{CudaNeighborList, TileLaunch};

/// All that the launches of a step or a measurement depend on.
pub(super) struct Passes {
    pub neighbors: CudaNeighborList,
    pub args: MdArgs,
    /// By [`PassPurpose`].
    pub pair_kernels: [Kernel; 3],
    /// One for each of `pair_kernels`, and then likewise for each pass of `many_body`.
    pub launches: Vec<TileLaunch>,
    pub many_body: CudaManyBody,
    /// Present with bonds or charges. The pair kernels then compute only the pair and external forces.
    pub molecules: Option<CudaMolecules>,
}

/// The shared memory that one atom of a halo takes: a `float4`.
const SLOT_BYTES: u32 = 16;

impl Passes {
    /// Sizes the launches, at the start and after a change of the cell grid, the tiles or the buffers.
    pub(super) fn plan(&mut self) -> Result<()> {
        let many_body = self.many_body.passes.iter().flat_map(|pass| &pass.kernels);
        let kernels: Vec<_> = self.pair_kernels.iter().chain(many_body).collect();
        self.launches = self.neighbors.plan(&kernels, SLOT_BYTES)?;
        Ok(())
    }

    fn queue_many_body(&self, pass: PassPurpose) -> Result<()> {
        for (own, launches) in self.many_body.passes.iter().zip(&self.launches.as_chunks::<3>().0[1..]) {
            let launch = &launches[pass as usize];
            let arguments = [argument(&launch.space), argument(&self.args), argument(&own.args)];
            // SAFETY: the arguments match the kernel, `plan` sized the launch, and the columns have an item for
            // each atom.
            unsafe { own.kernels[pass as usize].launch(launch.config, &arguments) }?;
        }
        Ok(())
    }

    pub(super) fn queue(&self, pass: PassPurpose) -> Result<()> {
        let launch = &self.launches[pass as usize];
        // SAFETY: both outlive the launches, and `CudaMd::new` gave them the addresses of this system's
        // buffers.
        let step = unsafe {
            StepLaunch::new(argument(&launch.space), argument(&self.args), pass != PassPurpose::Step)
        };
        // SAFETY: the arguments match the kernel. `plan` sized the launch, `MdBuffers` has an entry for every
        // species and room for `MAX_BATCH` thermostat draws, and `CudaMd::advance` uploaded a draw for each
        // step.
        let pair_kernel =
            || unsafe { self.pair_kernels[pass as usize].launch(launch.config, step.arguments()) };
        let pair_forces = || self.queue_many_body(pass).and_then(|()| pair_kernel());
        match &self.molecules {
            Some(molecules) => molecules.queue(&step, pair_forces),
            None => pair_forces(),
        }
    }

    pub(super) fn queue_cycles(&self, cycles: Cycles) -> Result<()> {
        for cycle in 0..cycles.count {
            if cycle > 0 || cycles.starts_with_rebuild {
                self.neighbors.queue_rebuild()?;
            }
            (0..cycles.length).try_for_each(|_| self.queue(PassPurpose::Step))?;
        }
        Ok(())
    }
}
