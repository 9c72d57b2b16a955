//! Launches the restraints and the electric field of `cuda/md/restraints.cu`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::term::{CudaForceTerm, SizedKernel, StepLaunch};
use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::launch::{KernelModule, argument};
use crate::cuda::ptx::ptx;
use crate::layout::{ElectricFieldParams, RestraintAtoms, RestraintParams};

const THREADS: u32 = 256;

/// The third argument of these kernels. Each reads only the fields that concern it.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct RestraintArgs {
    field: [f64; 3],
    items: u64,
    count: u32,
    number: u32,
    axis: u32,
    measured: u32,
}

/// One kernel, which works through one array.
struct OneKernelTerm {
    kernel: SizedKernel,
    args: RestraintArgs,
    /// Owns the memory that `args` points to.
    _items: Buffer<u8>,
}

impl OneKernelTerm {
    fn boxed<T: Pod>(
        context: &Arc<CudaContext>,
        name: &'static str,
        threads: usize,
        items: &[T],
        args: RestraintArgs,
    ) -> Result<Box<dyn CudaForceTerm>> {
        let module = KernelModule::new(context, ptx!("restraints"));
        let buffer = Buffer::from_slice(context, bytemuck::cast_slice(items))?;
        Ok(Box::new(Self {
            kernel: SizedKernel::for_items(module.find(name), THREADS, threads),
            args: RestraintArgs { items: buffer.address(), count: items.len() as u32, ..args },
            _items: buffer,
        }))
    }
}

impl CudaForceTerm for OneKernelTerm {
    fn queue_forces(&self, launch: &StepLaunch) -> Result<()> {
        let args = RestraintArgs { measured: launch.is_measured.into(), ..self.args };
        // SAFETY: the arguments match the kernel, whose items name only atoms of this system.
        unsafe { self.kernel.launch(&launch.arguments_with(argument(&args))) }
    }
}

pub(super) fn restraint(
    context: &Arc<CudaContext>,
    params: &RestraintParams,
) -> Result<Box<dyn CudaForceTerm>> {
    let args = RestraintArgs { number: params.number, ..RestraintArgs::default() };
    match params.atoms {
        RestraintAtoms::Position(ref atoms) => {
            OneKernelTerm::boxed(context, "restrain_positions", atoms.len(), atoms, args)
        }
        RestraintAtoms::Distance { ref atoms, axis } => OneKernelTerm::boxed(
            context,
            "restrain_distance",
            THREADS as usize,
            atoms,
            RestraintArgs { axis, ..args },
        ),
    }
}

pub(super) fn electric_field(
    context: &Arc<CudaContext>,
    params: &ElectricFieldParams,
    atoms: usize,
) -> Result<Box<dyn CudaForceTerm>> {
    let args = RestraintArgs { field: params.field, ..RestraintArgs::default() };
    OneKernelTerm::boxed(context, "add_electric_field", atoms, &params.charges, args)
}
