//! The parts of the potential energy, by the names that `meniscus energy` and `thermo.csv` give them.

use meniscus_kernels::layout::EnergyTerm;

use super::model::MdModel;
use super::topology::{BondedKind, MoleculeTemplate};

#[derive(Clone, Copy, PartialEq)]
pub enum EnergyPart {
    /// A part that the force terms report.
    Term(EnergyTerm),
    /// The tail correction of the pair potentials, which the host adds.
    DispersionCorrection,
    /// Gravity, the walls, the electric field and the indenter.
    External,
}

/// Every part with its column of `thermo.csv`, in the order of the columns.
const COLUMNS: [(EnergyPart, &str); 14] = [
    (EnergyPart::Term(EnergyTerm::Bond), "energy_bond"),
    (EnergyPart::Term(EnergyTerm::Angle), "energy_angle"),
    (EnergyPart::Term(EnergyTerm::UreyBradley), "energy_urey_bradley"),
    (EnergyPart::Term(EnergyTerm::Proper), "energy_proper"),
    (EnergyPart::Term(EnergyTerm::Improper), "energy_improper"),
    (EnergyPart::Term(EnergyTerm::Cmap), "energy_cmap"),
    (EnergyPart::Term(EnergyTerm::Lj14), "energy_lj_14"),
    (EnergyPart::Term(EnergyTerm::Coulomb14), "energy_coulomb_14"),
    (EnergyPart::Term(EnergyTerm::Lj), "energy_lj"),
    (EnergyPart::Term(EnergyTerm::Coulomb), "energy_coulomb"),
    (EnergyPart::Term(EnergyTerm::ManyBody), "energy_many_body"),
    (EnergyPart::DispersionCorrection, "energy_dispersion_correction"),
    (EnergyPart::Term(EnergyTerm::Restraint), "energy_restraint"),
    (EnergyPart::External, "energy_external"),
];

impl EnergyPart {
    pub(crate) fn column(self) -> &'static str {
        COLUMNS.iter().find(|(part, _)| *part == self).expect("every part has a column").1
    }

    pub(crate) fn name(self) -> &'static str {
        &self.column()["energy_".len()..]
    }

    /// The parts that a model has, in the order of their columns.
    pub(crate) fn all_of(model: &MdModel) -> Vec<Self> {
        let pairs = || model.pairs.distinct().iter().flat_map(|pair| &pair.terms);
        let is_charged = model.electrostatics.is_some();
        let bonded: Vec<_> = model.templates().flat_map(bonded_terms).collect();
        let has_scaled_pair = |scale: fn(f64, f64) -> f64| {
            // By default the factors are 0 or 1, so that pairs are either excluded or ordinary.
            let is_stated = model.pair_scaling.pair.is_some() || model.pair_scaling.coulomb.is_some();
            model
                .templates()
                .filter(|template| is_stated || template.topology.count(BondedKind::Pair) > 0)
                .any(|template| {
                    (0..template.atom_count() as u32)
                        .flat_map(|atom| template.special_pairs(atom, &model.pair_scaling))
                        .any(|pair| scale(pair.pair_scale, pair.coulomb_scale) != 0.0)
                })
        };
        let is_present = |part: &Self| match *part {
            Self::Term(EnergyTerm::Lj14) => {
                bonded.contains(&EnergyTerm::Lj14) || has_scaled_pair(|pair, _| pair)
            }
            Self::Term(EnergyTerm::Restraint) => !model.restraints.is_empty(),
            Self::Term(EnergyTerm::Coulomb14) => is_charged && has_scaled_pair(|_, coulomb| coulomb),
            Self::Term(EnergyTerm::Lj) => pairs().next().is_some(),
            Self::Term(EnergyTerm::Coulomb) => is_charged,
            Self::Term(EnergyTerm::ManyBody) => !model.many_body.is_empty(),
            Self::Term(term) => bonded.contains(&term),
            Self::DispersionCorrection => pairs().any(|term| term.tail),
            Self::External => {
                model.has_gravity_events
                    || model.indenter.is_some()
                    || model.electric_field != glam::DVec3::ZERO
                    || model.gravity != glam::DVec3::ZERO
                    || model.domain.has_walls()
            }
        };
        COLUMNS.iter().map(|&(part, _)| part).filter(is_present).collect()
    }
}

/// The names under which a template's bonded terms report their energies, possibly with repeats.
fn bonded_terms(template: &MoleculeTemplate) -> impl Iterator<Item = EnergyTerm> {
    let topology = &template.topology;
    let mut is_used = vec![false; topology.types.len()];
    topology.terms.iter().for_each(|term| is_used[term.type_index as usize] = true);
    let used = topology.types.iter().zip(is_used).filter(|&(_, is_used)| is_used);
    used.flat_map(|(own, _)| own.style.formulas()).map(|(formula, _)| formula.atoms_and_energy().1)
}
