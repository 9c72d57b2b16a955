//! Describes this machine's CPU and GPUs, for `meniscus doctor`.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use serde_json::{Value, json};
use sysinfo::{CpuRefreshKind, System};

use super::gpu::CudaDevice;
use super::memory_limits::free_memory;
use super::portable::WgpuDevice;
use super::selection::{MIN_GPU_PARTICLES, MIN_GPU_WORK, MIN_WGPU_PARTICLES};
use crate::api::options::{Backend, Options};
use crate::api::simulation::Simulation;
use crate::base::diagnostic::Diagnostic;
use crate::scene::Scene;
use crate::sph::WORK_PER_PARTICLE;

fn vector_bits<S: Simd>(_: S) -> usize {
    32 * S::f32s::LEN
}

/// The CPU's name, threads and SIMD width, and the free host memory.
pub fn examine_cpu() -> Value {
    let name = System::new().ok().and_then(|mut system| {
        system.refresh_cpu_list(CpuRefreshKind::nothing());
        Some(system.cpus().first()?.brand().trim().to_owned())
    });
    json!({
        "name": name,
        "threads": rayon::current_num_threads(),
        "vector_bits": dispatch!(Level::new(), simd => vector_bits(simd)),
        "free_bytes": free_memory().bytes,
    })
}

/// Runs a few steps of MD and of SPH on a GPU that has opened. `help` is for a failure.
fn try_steps(backend: Backend, help: &str) -> Result<(), Diagnostic> {
    for name in ["melt", "dam-break"] {
        let stepped = Scene::builtin(name)
            .and_then(|scene| Simulation::new(&scene, &Options::default().backend(backend))?.advance(10));
        stepped.map_err(|error| {
            Diagnostic::new(format!("the GPU opens, but `{name}` does not run on it: {error}"), help)
        })?;
    }
    Ok(())
}

/// The adapter of the wgpu back end, on which it runs a few steps.
pub fn examine_wgpu(allows_software: bool) -> Result<Value, Diagnostic> {
    let facts = WgpuDevice::open(None, allows_software)?.describe();
    try_steps(Backend::Wgpu, "update the GPU's driver").map(|()| facts)
}

/// The NVIDIA GPUs and their driver. The first GPU's bandwidth is measured, and it runs a few steps.
pub fn examine_gpus() -> Result<Value, Diagnostic> {
    let mut facts = CudaDevice::examine()?;
    try_steps(Backend::Cuda, "see whether nvidia-smi works and shows free memory, and update the driver")?;
    // The driver's release is available only on Linux.
    let release = std::fs::read_to_string("/proc/driver/nvidia/version").unwrap_or_default();
    let is_version =
        |word: &&str| word.contains('.') && word.split('.').all(|part| part.parse::<u32>().is_ok());
    facts["driver"] = json!(release.split_whitespace().find(is_version));
    Ok(facts)
}

/// The smallest runs for which the `auto` back end chooses a GPU.
pub fn auto_thresholds() -> Value {
    json!({
        "atoms": MIN_GPU_PARTICLES as u64,
        "atom_steps": MIN_GPU_WORK as u64,
        "fluid_particles": MIN_GPU_PARTICLES.max(MIN_GPU_WORK / WORK_PER_PARTICLE) as u64,
        "particles_with_wgpu": MIN_WGPU_PARTICLES as u64,
    })
}
