//! Decides whether an imported LAMMPS data file needs the scene to state its 1-2, 1-3 and 1-4 scaling.
//!
//! LAMMPS keeps the scaling in its input script (`special_bonds`), not in the data file. Force fields agree
//! on excluding 1-2 pairs, and 1-3 pairs within angles. They differ on the rest, so the scene must choose.

use crate::md::model::PairPotentials;
use crate::md::topology::{MoleculeTemplate, SpecialScaling};

/// Finds an interacting pair on whose scaling force fields differ, and returns its separation in bonds (2 or
/// 3). `species` has one entry for each atom. Charges count as an interaction only if `has_coulomb`.
pub(super) fn ambiguous_separation(
    template: &MoleculeTemplate,
    species: &[u16],
    pairs: &PairPotentials,
    has_coulomb: bool,
) -> Option<usize> {
    let charges = &template.topology.charges;
    let interact = |a: usize, b: usize| {
        !pairs.get(species[a].into(), species[b].into()).terms.is_empty()
            || has_coulomb && charges[a] * charges[b] != 0.0
    };
    (0..template.atom_count() as u32).find_map(|atom| {
        let is_excluded = |other: u32| {
            template.special_pairs(atom, &SpecialScaling::default()).any(|pair| pair.other == other)
        };
        let is_ambiguous = |&(other, bonds): &(u32, usize)| {
            bonds > 1 && interact(atom as usize, other as usize) && (bonds == 3 || !is_excluded(other))
        };
        template.graph.within_three_bonds(atom).into_iter().filter(is_ambiguous).map(|(_, bonds)| bonds).min()
    })
}

/// Whether `scaling` gives every pair of the template the same factors as the default does.
pub(super) fn is_default(template: &MoleculeTemplate, scaling: &SpecialScaling) -> bool {
    let default = SpecialScaling::default();
    (0..template.atom_count() as u32).all(|atom| {
        let scaled = |scaling| {
            template
                .special_pairs(atom, scaling)
                .map(|pair| (pair.other, [pair.pair_scale, pair.coulomb_scale]))
        };
        scaled(scaling).eq(scaled(&default))
    })
}
