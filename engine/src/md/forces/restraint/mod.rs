//! The forces that a scene adds to steer its atoms: position restraints, harmonic distances between centers
//! of mass, and a uniform electric field. `settings.rs` describes the restraints, `params.rs` turns them into
//! force terms, and `terms.rs` computes those on the CPU. CUDA twins: `kernels/cuda/md/restraints.cu`.

mod params;
pub(crate) mod settings;
mod terms;

pub(super) use params::compile;
pub(crate) use terms::{CpuElectricField, CpuRestraint};
