//! Converts a molecular checkpoint that version 0.1.0 wrote, so that its run can continue.
//!
//! Such a file has format 1, like later ones, but lacks some fields, and some of its quantities have other
//! definitions. Samples that cannot be converted are dropped with a warning.

use meniscus_kernels::layout::SpeciesSet;

use super::SavedMd;
use crate::md::analysis::AnalysisKind;
use crate::md::analysis::diffusion::diffusive_axes;
use crate::md::analysis::gyration::MoleculeKinds;
use crate::md::analysis::record::AnalysisRecord;
use crate::md::forces::electrostatics::{CoulombMethod, DEFAULT_DAMPING};
use crate::md::integrate::compressibility::PressureCoupling;
use crate::md::model::MdModel;
use crate::md::solver::MdSolver;
use crate::md::system::MdSystem;
use crate::space::GridMapping;

impl SavedMd {
    fn is_from_first_release(&self) -> bool {
        self.barostat.is_none()
    }

    /// Whether the run's energy and pressure so far include pairs of frozen atoms, as they did in 0.1.0.
    pub fn counted_frozen_pairs(&self) -> bool {
        self.is_from_first_release() && self.particles.positions.iter().any(|position| position.is_frozen())
    }
}

/// In 0.1.0 a slab's default method was the damped shifted force, so its checkpoint has no PME grid. The run
/// keeps that method, since its forces must not change on the way. Returns a warning if so.
pub(super) fn keep_coulomb_method(model: &mut MdModel, mapping: &GridMapping) -> Option<String> {
    let coulomb = model
        .electrostatics
        .as_mut()
        .filter(|coulomb| coulomb.pme_resolution().is_some() && mapping.pme_grid_size == [0; 3])?;
    coulomb.method = CoulombMethod::DampedShiftedForce { alpha: DEFAULT_DAMPING / coulomb.cutoff };
    Some(
        "this run began with the damped shifted force, which sees no charge beyond the cutoff, and keeps it; \
         for PME with the slab correction, import the run into a new scene"
            .into(),
    )
}

/// Completes a solver that has just loaded `saved`, if 0.1.0 wrote that.
pub(super) fn convert(solver: &mut MdSolver, saved: &SavedMd) {
    if !saved.is_from_first_release() {
        return;
    }
    let system = &mut solver.system;
    // 0.1.0 counted a driven flow as heat, and never revised the barostat's compressibility.
    system.update_thermal_axes();
    let barostat = system.stage().barostat.filter(|_| system.clock.stage.is_some());
    solver.barostat.coupling = barostat.map(|barostat| PressureCoupling::initial(system, &barostat));
    convert_samples(solver);
}

fn convert_samples(MdSolver { system, analyses, warnings, .. }: &mut MdSolver) {
    let has_frozen = system.counts.frozen_atoms(SpeciesSet::ALL) > 0;
    for (index, (stage, records)) in system.model.stages.iter().zip(&mut analyses.records).enumerate() {
        let continues = index == system.stage_index() && system.continues_stage();
        for (analysis, record) in stage.analyses.iter().zip(records) {
            let is_kept = match analysis.kind {
                AnalysisKind::Rdf(_) => {
                    record.began_with_bonded = record.blocks.samples > 0;
                    true
                }
                AnalysisKind::Diffusion { .. } => convert_diffusion(system, analysis.atoms.species, record),
                // A sample was one mean over all kinds of molecule.
                AnalysisKind::Gyration => MoleculeKinds::new(system, &analysis.atoms).names.len() == 1,
                // The pressure counted pairs of frozen atoms, and must not be averaged with one that does
                // not.
                AnalysisKind::PressureTensor
                | AnalysisKind::SurfaceTension { .. }
                | AnalysisKind::Viscosity(_) => !(has_frozen && continues),
                _ => true,
            };
            if !is_kept && std::mem::take(record).blocks.samples > 0 {
                warnings.push(format!(
                    "the first release sampled `{}` wrongly in {}, so those samples are left out",
                    analysis.kind.name(),
                    stage.label
                ));
            }
        }
    }
}

/// A sample was a sum over all axes, relative to the selected atoms' own center of mass. Returns whether the
/// samples can be converted, which needs all axes to be equivalent.
fn convert_diffusion(system: &MdSystem, species: SpeciesSet, record: &mut AnalysisRecord) -> bool {
    let dimensions = system.model.domain.dimensions;
    let [selected, all] =
        [species, SpeciesSet::ALL].map(|species| system.counts.mobile_atoms(species) as f64);
    // For independent atoms, subtracting that center removed 1 / selected of the squared displacement, where
    // the whole system's center removes 1 / all.
    let fraction = if selected > 1.0 { 1.0 - selected.recip() + all.recip() } else { 1.0 };
    let by_axis = |square: &f64| {
        [0, 1, 2].map(|axis| f64::from(axis < dimensions) * square / fraction / dimensions as f64)
    };
    record.blocks.convert(|squares| squares.iter().flat_map(by_axis).collect());
    // The window that was open starts again.
    record.history.clear();
    record.taken = 0;
    !system.counts.has_frozen_and_mobile() && diffusive_axes(system).len() == dimensions
}
