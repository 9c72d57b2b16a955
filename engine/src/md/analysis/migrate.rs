//! Converts the samples in a checkpoint of the first release.

use super::{AnalysisKind, AnalysisRecord};
use crate::api::solver::Solver;
use crate::md::solver::MdSolver;

impl MdSolver {
    pub(in crate::md) fn migrate_records(&mut self) {
        let mut records = std::mem::take(&mut self.records);
        let has_frozen = self.count_atoms(u64::MAX)[1] > 0;
        for (index, (stage, records)) in self.model.stages.iter().zip(&mut records.0).enumerate() {
            let goes_on = index == self.stage() && self.continues_stage();
            for (analysis, record) in stage.analyses.iter().zip(records) {
                let is_kept = match analysis.kind {
                    AnalysisKind::Rdf(_) => {
                        record.began_with_bonded = record.blocks.samples > 0;
                        true
                    }
                    AnalysisKind::Diffusion { .. } => self.migrate_diffusion(analysis.species, record),
                    // It was one mean over all kinds of molecule.
                    AnalysisKind::Gyration => self.molecule_kinds(analysis.species).names.len() == 1,
                    // The pressure counted pairs of frozen atoms, and must not be averaged with one that does not.
                    AnalysisKind::PressureTensor
                    | AnalysisKind::SurfaceTension { .. }
                    | AnalysisKind::Viscosity(_) => !(has_frozen && goes_on),
                    _ => true,
                };
                if !is_kept && std::mem::take(record).blocks.samples > 0 {
                    self.warnings.push(format!(
                        "the first release sampled `{}` wrongly in {}, so those samples are left out",
                        analysis.kind.name(),
                        stage.label
                    ));
                }
            }
        }
        self.records = records;
    }

    /// A sample was a sum over all axes, about the chosen atoms' own centre. Returns whether it can be put right.
    fn migrate_diffusion(&self, species: u64, record: &mut AnalysisRecord) -> bool {
        let dimensions = self.model.domain.dimensions;
        let [chosen, all] = [species, u64::MAX].map(|species| self.count_atoms(species)[0] as f64);
        // Of independent atoms, that centre took 1 / chosen of the square, where the system's takes 1 / all.
        let share = if chosen > 1.0 { 1.0 - chosen.recip() + all.recip() } else { 1.0 };
        let by_axis = |square: &f64| {
            [0, 1, 2].map(|axis| f64::from(axis < dimensions) * square / share / dimensions as f64)
        };
        record.blocks.convert(|squares| squares.iter().flat_map(by_axis).collect());
        // The window that was open starts again.
        record.history.clear();
        record.taken = 0;
        !self.counts.has_frozen_and_mobile() && self.diffusive_axes().len() == dimensions
    }
}
