//! The memory and the work that a fluid scene will need.

use meniscus_kernels::layout::fluid::SIDES;

use super::fill;
use crate::base::diagnostic::{Diagnostic, Key};
use crate::base::text::{bytes, significant};
use crate::device::memory_estimate::MemoryEstimate;
use crate::sph::boundaries::particles::{side_cells, solid_cells};
use crate::sph::model::{Opening, OpeningCondition, SphModel};

/// Set-up would take minutes for more lattice cells than this, and their particles would fit in no memory.
const MAX_CELLS: f64 = 4e9;
/// The cost of a run per fluid particle, in MD atom-steps: about five per step, for thousands of steps.
pub(crate) const WORK_PER_PARTICLE: f64 = 5000.0;

/// Estimates memory and work from the model alone, before anything is allocated.
pub(crate) fn estimate_memory(model: &SphModel) -> Result<MemoryEstimate, Vec<Diagnostic>> {
    let SphModel { domain, fluid, .. } = model;
    let key = Key::new("fluid.spacing");
    if model.is_dry {
        let bytes = 8e3 * model.solids.len() as f64 + 4.0 * model.distances.len() as f64;
        return Ok(MemoryEstimate {
            particles: 0.0,
            work: 0.0,
            cpu_bytes: bytes,
            gpu_host_bytes: bytes,
            gpu_bytes: 0.0,
            grid_bytes: 0.0,
            replicated_bytes: bytes,
            wgpu_buffer_bytes: Ok(0.0),
            largest_key: key,
        });
    }
    let filled: f64 = model.fills.iter().map(|fill| fill::cells(model, fill).len() as f64).sum();
    let imported = model.imported.as_ref().map_or(0.0, |saved| saved.count() as f64);
    let filled = filled + imported;
    let sides: f64 =
        (0..SIDES).flat_map(|side| side_cells(model, side)).map(|cells| cells.len() as f64).sum();
    let solids = || (0..model.solids.len()).map(|index| solid_cells(model, index));
    let poured = model.openings.iter().map(|Opening { inlet, condition, .. }| {
        let OpeningCondition::Speed(speed) = condition else { return domain.volume() };
        speed.range(model.duration())[1].max(0.0)
            * inlet.section.area()
            * (inlet.during[1].min(model.duration()) - inlet.during[0]).max(0.0)
    });
    let capacity = domain.volume() / model.unit_volume();
    let particles = (filled + poured.sum::<f64>() / model.unit_volume()).min(capacity.max(1.0));
    let surface_layers = solids().map(|cells| {
        (cells.len() as f64).min(
            12.0 * fluid.smoothing_ratio * (cells.len() as f64).powf(1.0 - 1.0 / domain.dimensions as f64),
        )
    });
    let all = particles + sides + surface_layers.sum::<f64>() + 2.0 * model.load_count() as f64;
    let neighbors = domain.ball_volume(2.0 * fluid.smoothing_ratio * (1.0 + fluid.preset.skin(true)));
    let lists = 2.5 * neighbors * particles;
    let grids = 4.0 * model.distances.len() as f64;
    let estimate = MemoryEstimate {
        particles,
        work: particles * WORK_PER_PARTICLE,
        cpu_bytes: 330.0 * all + lists + 2.0 * grids,
        gpu_host_bytes: 200.0 * all + grids,
        gpu_bytes: 150e6 + 145.0 * all + lists + grids,
        wgpu_buffer_bytes: Ok((4.0 * neighbors).max(176.0) * all),
        grid_bytes: 0.0,
        replicated_bytes: 100.0 * (all - particles) + 2.0 * grids,
        largest_key: key.clone(),
    };
    if filled + sides + solids().map(|cells| cells.len() as f64).sum::<f64>() > MAX_CELLS
        || (0..3).any(|axis| domain.width(axis) > 2e4 * fluid.spacing && axis < domain.dimensions)
    {
        let message = format!(
            "at this spacing the scene has {} particles, which need {} of memory",
            significant(all, 2),
            bytes(estimate.cpu_bytes)
        );
        return Err(vec![key.diagnostic(
            message,
            "raise the spacing, and check the units; the box may be 20,000 spacings wide",
        )]);
    }
    Ok(estimate)
}
