//! Finds the hydrogen atoms of a molecule, constrains their bonds for `topology.rigid_hydrogens`, and
//! gives them `topology.hydrogen_mass`.
//!
//! Mass alone does not identify them. Hydrogen mass repartitioning moves mass from a heavy atom to its
//! hydrogens, so that with hydrogens of 4 u the carbon of a methyl group weighs only 3 u.

use crate::base::diagnostic::Diagnostic;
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
        // A virtual site has no mass.
        _ if mass == 0.0 => false,
        Some('H') => mass < CARBON_MASS,
        // GROMACS names all OPLS types `opls_N`, even hydrogens, so with one bond the mass decides.
        Some('C' | 'N' | 'O' | 'S') if bonds > 1 => false,
        _ => bonds <= 2 && mass < LITHIUM_MASS,
    }
}

fn bonds(topology: &Topology) -> impl Iterator<Item = [u32; 2]> {
    topology
        .typed_terms()
        .filter(|(_, own)| own.kind == BondedKind::Bond)
        .map(|(atoms, _)| [atoms[0], atoms[1]])
}

fn bond_counts(topology: &Topology) -> Vec<usize> {
    let mut counts = vec![0; topology.charges.len()];
    let sites: std::collections::HashSet<_> = topology.sites.iter().map(|site| site.atom).collect();
    bonds(topology)
        .filter(|ends| !ends.iter().any(|end| sites.contains(end)))
        .flatten()
        .for_each(|atom| counts[atom as usize] += 1);
    counts
}

/// Gives each hydrogen the mass `wanted`, and takes the difference from the atom that it is bonded to, so
/// that every molecule keeps its mass. Water keeps its masses, and with them its dynamics.
pub(super) fn repartition(
    topology: &Topology,
    masses: &mut [f64],
    wanted: f64,
    is_hydrogen: impl Fn(u32, usize) -> bool,
) -> Result<(), Diagnostic> {
    let counts = bond_counts(topology);
    let is_hydrogen = |atom: u32| is_hydrogen(atom, counts[atom as usize]);
    let both_ways = bonds(topology).flat_map(|[a, b]| [[a, b], [b, a]]);
    let to_hydrogen: Vec<_> = both_ways
        .filter(|&[heavy, own]| is_hydrogen(own) && !is_hydrogen(heavy))
        .map(|pair| pair.map(|atom| atom as usize))
        .collect();
    let mut hydrogens = vec![0; masses.len()];
    to_hydrogen.iter().for_each(|&[heavy, _]| hydrogens[heavy] += 1);
    for [heavy, hydrogen] in to_hydrogen {
        let is_water = hydrogens[heavy] == 2 && counts[heavy] == 2;
        if is_water {
            continue;
        }
        masses[heavy] -= wanted - std::mem::replace(&mut masses[hydrogen], wanted);
        if masses[heavy] < 1.0 {
            return Err(Diagnostic::new(
                format!("`topology.hydrogen_mass` leaves atom {} with less than 1 u", heavy + 1),
                "lower it",
            ));
        }
    }
    Ok(())
}

/// Turns harmonic bonds to hydrogen into constraints, and likewise each H–X–H angle whose central atom has
/// no other bond, as in water. `is_hydrogen` takes an atom's index and its number of bonds.
pub(super) fn constrain(topology: &mut Topology, is_hydrogen: impl Fn(u32, usize) -> bool) {
    let bonds = bond_counts(topology);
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
