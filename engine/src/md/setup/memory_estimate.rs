//! Estimates the memory and the work that a molecular model needs, before anything is allocated.

use super::fill_size::estimate_count;
use super::initial_state::MdInitialState;
use crate::base::diagnostic::{Diagnostic, Key};
use crate::base::text::{bytes, grouped, significant};
use crate::device::memory_estimate::MemoryEstimate;
use crate::md::forces::compile::pair_table_bytes;
use crate::md::forces::electrostatics::box_thickness;
use crate::md::model::{FillPlacement, MAX_PARTICLES, MdFill, MdModel, PerAtom};
use crate::space::GridMapping;

/// Bytes per atom on each back end, without the neighbor lists and the cell grid.
const GPU_BYTES: f64 = 80.0;
const CPU_BYTES: f64 = 119.0;
/// Bytes per cell of the cell grid.
const CELL_BYTES: f64 = 64.0;
/// Host bytes per atom for a snapshot. Placing the atoms needs fewer, and never at the same time.
const FRAME_BYTES: f64 = 104.0;
/// Host bytes per atom for a download from the GPU.
const DOWNLOAD_BYTES: f64 = 60.0;
/// Host bytes per atom that is listed in the scene or in a file.
const LISTED_BYTES: f64 = 60.0;
/// Extra bytes per atom in a model with bonds or charges.
const MOLECULE_GPU_BYTES: f64 = 28.0;
const MOLECULE_CPU_BYTES: f64 = 36.0;
/// Extra bytes per atom for each many-body potential, at most.
const MANY_BODY_BYTES: f64 = 32.0;
/// Host bytes per atom for the values of `output.per_atom`, at most.
const PER_ATOM_BYTES: f64 = 120.0;
/// Extra bytes per atom for PME on the CPU.
const PME_CPU_BYTES: f64 = 96.0;
/// Bytes per PME grid point.
const PME_POINT_GPU_BYTES: f64 = 12.0;
const PME_POINT_CPU_BYTES: f64 = 11.0;
/// Host bytes per pair of species, most of them while the scene is read.
const SPECIES_PAIR_BYTES: f64 = 1100.0;
/// Scratch space on the GPU, whatever the number of atoms.
const GPU_OVERHEAD_BYTES: f64 = 40e6;

/// What the model has besides pair potentials, if anything.
fn feature_beyond_pairs(model: &MdModel) -> Option<&'static str> {
    let features = [
        (model.electrostatics.is_some(), "charges"),
        (!model.restraints.is_empty(), "restraints"),
        (model.has_bonds_or_charges(), "bonds"),
        (!model.many_body.is_empty(), "a many-body potential"),
        (!model.driven_groups.is_empty(), "groups that its stages act on"),
        (model.indenter.is_some(), "an indenter"),
        (model.per_atom.contains(&PerAtom::Stress), "the stress of each atom in its output"),
    ];
    features.into_iter().find_map(|(is_used, name)| is_used.then_some(name))
}

/// `neighbors` is the mean length of a neighbor list, and `largest_key` the key of the fill with the most
/// atoms.
fn estimate_for(
    model: &MdModel,
    skin: f64,
    particles: f64,
    neighbors: f64,
    largest_key: Key,
) -> MemoryEstimate {
    // Two bytes per neighbor, plus padding and room to grow.
    let lists = 2.2 * (neighbors + 4.0);
    let many_body = MANY_BODY_BYTES * model.many_body.len() as f64;
    let frame = FRAME_BYTES + if model.per_atom.is_empty() { 0.0 } else { PER_ATOM_BYTES };
    let cells = CELL_BYTES * GridMapping::max_cells(&model.domain, particles, model.cutoff + skin);
    let molecular = f64::from(model.has_bonds_or_charges());
    let points = model.pme_grid_size(box_thickness(&model.domain)).map(f64::from).iter().product::<f64>();
    let cpu_extra = molecular * MOLECULE_CPU_BYTES + points.min(1.0) * PME_CPU_BYTES;
    let tables = pair_table_bytes(model);
    let whole_list = |fill: &MdFill| match &fill.placement {
        FillPlacement::ListedAtoms(listed) if !listed.is_from_file => listed.count() as f64,
        _ => 0.0,
    };
    let host_tables = tables + SPECIES_PAIR_BYTES * model.pairs.distinct().len() as f64;
    MemoryEstimate {
        particles,
        work: particles * model.total_steps() as f64,
        cpu_bytes: cells
            + host_tables
            + points * PME_POINT_CPU_BYTES
            + particles * (frame + CPU_BYTES + many_body + cpu_extra + lists),
        gpu_bytes: GPU_OVERHEAD_BYTES
            + cells
            + tables
            + points * PME_POINT_GPU_BYTES
            + particles * (GPU_BYTES + many_body + molecular * MOLECULE_GPU_BYTES + lists.max(48.0)),
        wgpu_buffer_bytes: match feature_beyond_pairs(model) {
            Some(feature) => Err(feature),
            None => Ok(particles * (4.0 * neighbors).max(128.0)),
        },
        gpu_host_bytes: host_tables + particles * (frame + DOWNLOAD_BYTES),
        grid_bytes: cells,
        replicated_bytes: host_tables + LISTED_BYTES * model.fills.iter().map(whole_list).sum::<f64>(),
        largest_key,
    }
}

/// Estimates from the expected count and density of each fill. Too many atoms are an error.
pub(crate) fn memory_estimate(model: &MdModel, skin: f64) -> Result<MemoryEstimate, Vec<Diagnostic>> {
    let mut particles = 0.0;
    let mut pairs = 0.0;
    let mut largest_count = 0.0;
    let mut largest_key = Key::default();
    let mut diagnostics = Vec::new();
    for fill in &model.fills {
        let Ok((count, density)) =
            estimate_count(model, fill).map_err(|diagnostic| diagnostics.push(diagnostic))
        else {
            continue;
        };
        particles += count;
        pairs += count * (density * model.domain.ball_volume(model.cutoff + skin)).min(count);
        if count > largest_count {
            largest_count = count;
            largest_key = fill.key.clone();
        }
    }
    let memory_estimate = estimate_for(model, skin, particles, pairs / f64::max(particles, 1.0), largest_key);
    if particles > MAX_PARTICLES {
        let message = format!(
            "{} particles would need {} of memory",
            significant(particles, 3),
            bytes(memory_estimate.cpu_bytes)
        );
        diagnostics.push(
            memory_estimate
                .largest_key
                .diagnostic(message, format!("use at most {}", grouped(MAX_PARTICLES as u64))),
        );
    }
    if diagnostics.is_empty() { Ok(memory_estimate) } else { Err(diagnostics) }
}

impl MdInitialState {
    /// The density of listed atoms is known only once they are placed. Returns a new estimate if they need
    /// much more memory than the first one allowed.
    pub(crate) fn revise_memory_estimate(
        &self,
        model: &MdModel,
        memory_estimate: &MemoryEstimate,
    ) -> Option<MemoryEstimate> {
        let revised = estimate_for(
            model,
            self.skin,
            self.counts.particles as f64,
            self.atoms.occupancy.neighbors,
            memory_estimate.largest_key.clone(),
        );
        Some(revised).filter(|revised| revised.cpu_bytes > 1.4 * memory_estimate.cpu_bytes)
    }
}
