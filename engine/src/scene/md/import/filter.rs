//! Filters what is taken from an imported file: `import.ignore`, the names and the order of types, and fixed atoms.

use std::collections::HashMap;

use crate::io::formats::Format;
use crate::io::structure::{AtomType, PairData, Structure};
use crate::scene::reader::{Entry, Section};

/// What `import.ignore` may list.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ignorable {
    /// Bonds, angles and dihedrals.
    Bonds,
    Charges,
    PairCoefficients,
    Cutoffs,
    Velocities,
    Momenta,
}

const IGNORABLE: [(&str, Ignorable); 6] = [
    ("bonds", Ignorable::Bonds),
    ("charges", Ignorable::Charges),
    ("pair_coefficients", Ignorable::PairCoefficients),
    ("cutoffs", Ignorable::Cutoffs),
    ("velocities", Ignorable::Velocities),
    ("momenta", Ignorable::Momenta),
];

pub(super) fn read_ignored(entry: &Entry) -> Option<Vec<Ignorable>> {
    if entry.is_list() {
        entry.map_items(IGNORABLE.len(), |part| part.choice(&IGNORABLE))
    } else {
        Some(vec![entry.choice(&IGNORABLE)?])
    }
}

pub(super) fn ignore(structure: &mut Structure, part: Ignorable) {
    match part {
        Ignorable::Bonds => {
            structure.topology.terms.clear();
            structure.has_skipped_terms = false;
            structure.topology.types.clear();
            structure.topology.sites.clear();
            structure.topology.lists_exclusions = false;
            structure.unsupported.clear();
            structure.inferred_styles.retain(|(heading, _)| heading.starts_with("Pair"));
        }
        Ignorable::PairCoefficients => {
            structure.pairs = PairData::default();
            structure
                .types
                .iter_mut()
                .for_each(|atom_type| (atom_type.lennard_jones, atom_type.cutoff) = (None, None));
            structure.inferred_styles.retain(|(heading, _)| !heading.starts_with("Pair"));
        }
        Ignorable::Cutoffs => {
            structure.types.iter_mut().for_each(|atom_type| atom_type.cutoff = None);
            structure.pairs.unlike.values_mut().for_each(|pair| pair.cutoff = None);
        }
        Ignorable::Charges => structure.topology.charges.fill(0.0),
        Ignorable::Velocities => structure.velocities.clear(),
        Ignorable::Momenta => structure.momenta.clear(),
    }
}

/// Keeps only what version 0.1.0 read from the file, so that its runs resume with the same forces.
pub(super) fn as_in_first_release(structure: &mut Structure, format: Format) {
    if [Format::Gsd, Format::Pdb].contains(&format) {
        ignore(structure, Ignorable::Bonds);
    }
    ignore(structure, Ignorable::Cutoffs);
    structure.pairs = PairData::default();
    structure.frozen.clear();
    structure.partly_frozen = None;
    structure.velocity_hints.has_unit = true;
    if !structure.velocities.is_empty() {
        ignore(structure, Ignorable::Momenta);
    }
}

/// Drops or changes ambiguous names, so that no species of the scene merges types that the file separates.
pub(super) fn keep_types_apart(types: &mut [AtomType], format: Format) {
    let mut uses = HashMap::<String, usize>::new();
    match format {
        // A comment in `Masses` serves as a type's name only if no other type has that name.
        Format::LammpsData => {
            for atom_type in types.iter() {
                let alias = atom_type.alias.iter().filter(|alias| **alias != atom_type.name);
                alias.chain([&atom_type.name]).for_each(|name| *uses.entry(name.clone()).or_default() += 1);
            }
            types.iter_mut().for_each(|atom_type| _ = atom_type.alias.take_if(|alias| uses[alias] > 1));
        }
        // `CA` may name both an alpha carbon and calcium. Calcium is then renamed to its element symbol.
        Format::Gro | Format::Pdb => {
            let known = types.iter().filter(|atom_type| atom_type.alias.is_some());
            known.for_each(|atom_type| *uses.entry(atom_type.name.clone()).or_default() += 1);
            for atom_type in types.iter_mut().filter(|atom_type| uses.get(&atom_type.name) > Some(&1)) {
                if let Some(symbol) = atom_type.alias.clone().filter(|symbol| symbol.len() > 1) {
                    atom_type.name = symbol;
                }
            }
        }
        _ => {}
    }
}

/// A dump or an XYZ file has no list of types, so its reader finds them in the order of the atoms. This sorts them if
/// they are LAMMPS's numbers. Returns whether the types are then in an order that the user knows.
pub(super) fn order_types(structure: &mut Structure, format: Format) -> bool {
    let Structure { types, type_of, .. } = structure;
    if ![Format::LammpsDump, Format::Xyz].contains(&format) {
        return ![Format::Gro, Format::Pdb].contains(&format);
    }
    let index = |atom_type: &AtomType| atom_type.name.parse::<u32>().ok()?.checked_sub(1);
    if types.iter().any(|atom_type| index(atom_type).is_none()) {
        return false;
    }
    types.iter_mut().for_each(|atom_type| atom_type.lammps_index = index(atom_type));
    let mut sorted: Vec<_> = types.drain(..).enumerate().collect();
    sorted.sort_by_key(|(_, atom_type)| atom_type.lammps_index);
    let mut places = vec![0; sorted.len()];
    for (before, atom_type) in sorted {
        places[before] = types.len() as u32;
        types.push(atom_type);
    }
    type_of.iter_mut().for_each(|own| *own = places[*own as usize]);
    true
}

/// `import.frozen` applies to all atoms, and overrides the file's own flags for fixed atoms.
pub(super) fn resolve_frozen(structure: &mut Structure, section: &Section, file: &Entry) -> Option<()> {
    if section.get("frozen").is_some() {
        structure.frozen.clear();
    } else if let Some(atom) = structure.partly_frozen {
        return file.reject(
            format!(
                "the file fixes atom {} along some axes only, but Meniscus freezes atoms along all axes or none",
                atom + 1
            ),
            "change the file's constraint flags; or set `import.frozen = false` to let all of its atoms move",
        );
    }
    Some(())
}
