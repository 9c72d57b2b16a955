//! Finds the hydrogen atoms of a molecule, and constrains their bonds for `topology.rigid_hydrogens`.
//!
//! Mass alone does not identify them. Hydrogen mass repartitioning moves mass from a heavy atom to its
//! hydrogens, so that with hydrogens of 4 u the carbon of a methyl group weighs only 3 u.

use crate::md::topology::{BondedKind, BondedStyle, BondedType, Topology};

/// In g/mol. Version 0.1.0 took every lighter atom for hydrogen, and its runs keep those constraints.
pub(super) const FIRST_RELEASE_MAX_MASS: f64 = 3.5;
/// In g/mol. A repartitioned hydrogen is lighter than this, and a united atom or a bead is heavier.
const CARBON_MASS: f64 = 12.0;
/// In g/mol: the lightest element after hydrogen that forms bonds.
const LITHIUM_MASS: f64 = 6.9;

/// Decides by the species name if that starts with an element's letter, as `HW`, `1HB` and `CT` do.
/// Otherwise, as for a numbered type, hydrogen is a light atom with one bond (two in water with an H–H bond).
pub(super) fn is_hydrogen(name: &str, mass: f64, bonds: usize) -> bool {
    let first_letter = name.chars().find(|c| !c.is_ascii_digit()).map(|c| c.to_ascii_uppercase());
    match first_letter {
        Some('H') => mass < CARBON_MASS,
        // GROMACS names all OPLS types `opls_N`, even hydrogens, so with one bond the mass decides.
        Some('C' | 'N' | 'O' | 'S') if bonds > 1 => false,
        _ => bonds <= 2 && mass < LITHIUM_MASS,
    }
}

/// Turns harmonic bonds to hydrogen into constraints, and likewise each H–X–H angle whose central atom has
/// no other bond, as in water. `is_hydrogen` takes an atom's index and its number of bonds.
pub(super) fn constrain(topology: &mut Topology, is_hydrogen: impl Fn(u32, usize) -> bool) {
    let mut bonds = vec![0; topology.charges.len()];
    let ends = topology
        .typed_terms()
        .filter(|(_, bonded_type)| bonded_type.kind == BondedKind::Bond)
        .flat_map(|(atoms, _)| atoms);
    ends.for_each(|&atom| bonds[atom as usize] += 1);
    let is_hydrogen = |atom: u32| is_hydrogen(atom, bonds[atom as usize]);
    let mut constrained_types = vec![None; topology.types.len()];
    for index in 0..topology.terms.len() {
        let atoms = topology.atoms_of(&topology.terms[index]);
        let type_index = topology.terms[index].type_index as usize;
        let style = match topology.types[type_index].style {
            BondedStyle::HarmonicBond { length, .. }
                if length > 0.0 && (is_hydrogen(atoms[0]) || is_hydrogen(atoms[1])) =>
            {
                BondedStyle::BondConstraint { length }
            }
            BondedStyle::HarmonicAngle { angle, .. }
                if angle < 3.0
                    && bonds[atoms[1] as usize] == 2
                    && is_hydrogen(atoms[0])
                    && is_hydrogen(atoms[2]) =>
            {
                BondedStyle::AngleConstraint { angle }
            }
            _ => continue,
        };
        topology.terms[index].type_index = *constrained_types[type_index].get_or_insert_with(|| {
            topology.intern_type(&BondedType { style, ..topology.types[type_index].clone() })
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hydrogen_is_found_at_any_repartitioned_mass() {
        for (name, mass, bonds, expected) in [
            ("HW", 1.008, 1, true),
            ("1HB", 4.032, 1, true),
            ("hc", 8.0, 1, true),
            ("D", 2.014, 1, true),
            ("opls_140", 3.024, 1, true),
            ("2", 4.032, 1, true),
            ("2", 4.032, 2, true),
            ("1", 2.939, 4, false),
            ("CT", 2.939, 4, false),
            ("OW", 6.0, 2, false),
            ("Hg", 200.6, 1, false),
            ("HEAD", 72.0, 1, false),
            ("Li", 6.94, 1, false),
        ] {
            assert_eq!(is_hydrogen(name, mass, bonds), expected, "{name} of {mass} u with {bonds} bonds");
        }
    }
}
