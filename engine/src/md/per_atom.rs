//! The values that each atom has besides its position, velocity and force: its energy, its stress, and its local
//! structure. The back end computes them, and they become the fields of a frame.

use meniscus_kernels::layout::SpeciesSet;
use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery, CrystalStructure};
use rayon::prelude::*;

use super::mechanics::settings::COMPONENTS;
use super::model::PerAtom;
use super::system::MdSystem;
use crate::api::frame::{Frame, STRESS_FIELDS};
use crate::api::solver::Halt;

/// The search for an atom's fourteen nearest neighbors goes as far as the cutoff, or this many diameters.
const SEARCH_DIAMETERS: f64 = 2.2;

/// The query for the structures or, with `Centrosymmetry`, for that parameter.
pub(super) fn structure_query(system: &MdSystem, species: SpeciesSet, quantity: PerAtom) -> AnalysisParams {
    let model = &system.model;
    AnalysisParams {
        bins: CrystalStructure::NAMES.len() as u32,
        min_neighbors: if quantity == PerAtom::Centrosymmetry { model.centrosymmetry_neighbors } else { 0 },
        ..system.query_params(species, model.cutoff.max(SEARCH_DIAMETERS * model.scales().length))
    }
}

/// What the back end has computed for a frame that is still to come, by id.
#[derive(Default)]
pub(super) struct PerAtomValues {
    has_energy: bool,
    virials: Vec<[f32; 6]>,
    local_structure: Vec<(&'static str, Vec<f64>)>,
}

impl PerAtomValues {
    pub(super) fn compute(system: &mut MdSystem, wanted: &[PerAtom]) -> Result<Self, Halt> {
        let mut this = Self { has_energy: wanted.contains(&PerAtom::Energy), ..Self::default() };
        if wanted.contains(&PerAtom::Stress) {
            this.virials = system.atom_virials()?;
        }
        let scales = [(PerAtom::Structure, 1.0), (PerAtom::Centrosymmetry, system.model.cutoff.powi(2))];
        for (quantity, scale) in scales.into_iter().filter(|(quantity, _)| wanted.contains(quantity)) {
            let params = structure_query(system, SpeciesSet::ALL, quantity);
            let mut values = system.measure()?.query(AnalysisQuery::LocalStructure, &params, &[])?;
            values.iter_mut().for_each(|value| *value *= scale);
            this.local_structure.push((quantity.name(), values));
        }
        Ok(this)
    }

    /// As in LAMMPS, an atom's stress is −(m v ⊗ v + its virial), which is a stress times a volume.
    pub(super) fn add_to(self, mut frame: Frame) -> Frame {
        if self.has_energy {
            frame.fields.push((PerAtom::Energy.name(), frame.energies.clone()));
        }
        for (k, (_, [a, b])) in COMPONENTS.into_iter().enumerate().take_while(|_| !self.virials.is_empty()) {
            let stress = |id: usize| {
                -(frame.mass(id) * frame.velocities[id][a] * frame.velocities[id][b]
                    + f64::from(self.virials[id][k]))
            };
            let values = (0..self.virials.len()).into_par_iter().map(stress).collect();
            frame.fields.push((STRESS_FIELDS[k], values));
        }
        frame.fields.extend(self.local_structure);
        frame
    }
}
