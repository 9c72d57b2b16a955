//! Reads `[molecule]`: the molecule definitions that fills and `[import]` refer to by name.

use std::collections::HashSet;
use std::sync::Arc;

use glam::DVec3;

use super::bonded::BondedTypes;
use super::species::{SpeciesTable, read_charge};
use super::water::{WATER_MODELS, WaterModel};
use crate::base::text::{counted, quoted, suggestion};
use crate::base::units::QuantityKind;
use crate::md::model::{Conformation, Molecule};
use crate::md::topology::{BondedKind, MoleculeTemplate, Topology};
use crate::scene::reader::{Entry, Section};

const MAX_ATOMS: usize = 100_000;
const MAX_TEMPLATES: usize = 1000;
const LISTS: [&str; 4] = ["bonds", "angles", "dihedrals", "impropers"];

/// A molecule's species and geometry, and its topology.
#[derive(Clone)]
pub(super) struct MoleculeDefinition {
    pub molecule: Molecule,
    pub template: Arc<MoleculeTemplate>,
}

/// The scene's own molecules, and the built-in water if it is used.
pub(super) struct MoleculeLibrary<'a> {
    /// Each molecule's name and definition; `None` if it is invalid.
    known: Vec<(&'a str, Option<MoleculeDefinition>)>,
}

pub(super) fn read<'a>(
    root: &Section<'a>,
    species_table: &SpeciesTable,
    bonded_types: &BondedTypes,
) -> MoleculeLibrary<'a> {
    let table = root.get("molecule").and_then(|entry| entry.table());
    let declared = table.iter().flat_map(|table| table.at_most(MAX_TEMPLATES));
    let mut known: Vec<_> = declared
        .map(|(name, entry)| (name, read_molecule(name, &entry, species_table, bonded_types)))
        .collect();
    for (water, entry) in WaterModel::in_use(root) {
        let species = water
            .atoms()
            .iter()
            .map(|name| Some(species_table.find(name, &entry)? as u16))
            .collect::<Option<_>>();
        known.push((
            water.name,
            species.and_then(|species| {
                build_definition(
                    water.name,
                    &entry,
                    species_table,
                    bonded_types,
                    MoleculeInput {
                        species,
                        conformation: Conformation::Fixed(water.positions()),
                        topology: water.topology(),
                    },
                )
            }),
        ));
    }
    MoleculeLibrary { known }
}

impl MoleculeLibrary<'_> {
    pub(super) fn find(&self, entry: &Entry) -> Option<MoleculeDefinition> {
        let name = entry.text()?;
        if let Some(found) = self.known.iter().find(|known| known.0 == name) {
            return found.1.clone();
        }
        let mut names: Vec<_> =
            self.known.iter().map(|known| known.0).chain(WATER_MODELS.map(|water| water.name)).collect();
        names.sort_unstable();
        names.dedup();
        entry.reject(format!("there is no molecule {}", quoted(name)), suggestion(name, &names))
    }
}

/// A molecule as the scene states it, before `rigid_hydrogens` is applied and its template is built.
struct MoleculeInput {
    /// The species of each atom.
    species: Vec<u16>,
    conformation: Conformation,
    topology: Topology,
}

/// Moves a fixed geometry's center of mass to the origin, and builds the molecule's template.
fn build_definition(
    name: &str,
    entry: &Entry,
    species_table: &SpeciesTable,
    bonded_types: &BondedTypes,
    input: MoleculeInput,
) -> Option<MoleculeDefinition> {
    let MoleculeInput { species, mut conformation, topology } = input;
    let masses: Vec<_> =
        species.iter().map(|&index| species_table.decls[usize::from(index)].mass).collect::<Option<_>>()?;
    if let Conformation::Fixed(points) = &mut conformation {
        let center = points.iter().zip(&masses).map(|(point, mass)| point * mass).sum::<DVec3>()
            / masses.iter().sum::<f64>();
        points.iter_mut().for_each(|point| *point -= center);
    }
    let name_of = |atom: usize| species_table.decls[usize::from(species[atom])].name.as_str();
    let template = entry.ok_or_reject(
        bonded_types.build_template(topology, |atom| (name_of(atom as usize), masses[atom as usize])),
    )?;
    Some(MoleculeDefinition {
        molecule: Molecule { name: name.into(), species, form: conformation },
        template: Arc::new(template),
    })
}

fn read_molecule(
    name: &str,
    entry: &Entry,
    species_table: &SpeciesTable,
    bonded_types: &BondedTypes,
) -> Option<MoleculeDefinition> {
    let listed = ["atoms", "positions", "charges", LISTS[0], LISTS[1], LISTS[2], LISTS[3]];
    let section = entry.section(&[&listed[..], &["chain"]].concat())?;
    let input = match section.get("chain") {
        Some(chain) => {
            section.forbid(&listed, "together with `chain`");
            read_chain(&chain, species_table, bonded_types)
        }
        None => read_listed(&section, species_table, bonded_types),
    };
    build_definition(name, entry, species_table, bonded_types, input?)
}

fn read_species(entry: &Entry, species_table: &SpeciesTable) -> Option<Vec<u16>> {
    let one = |entry: &Entry| Some(species_table.find(&entry.name_or_number()?, entry)? as u16);
    let species = if entry.is_list() { entry.map_items(MAX_ATOMS, one)? } else { vec![one(entry)?] };
    if species.is_empty() {
        entry.reject("a molecule must have at least one atom", "list the species of its atoms")
    } else {
        Some(species)
    }
}

/// A topology with the charges of the atoms' species, and no bonded terms yet.
fn topology_without_bonds(species: &[u16], species_table: &SpeciesTable) -> Topology {
    let charges = species.iter().map(|&index| species_table.decls[usize::from(index)].charge.unwrap_or(0.0));
    Topology::with_charges(charges.collect())
}

/// Reads a molecule that lists its atoms, positions and bonded terms.
fn read_listed(
    section: &Section,
    species_table: &SpeciesTable,
    bonded_types: &BondedTypes,
) -> Option<MoleculeInput> {
    let species = read_species(
        &section.require("atoms", "list the species of its atoms, or give a `chain`")?,
        species_table,
    )?;
    let count = species.len();
    let mut topology = topology_without_bonds(&species, species_table);
    let positions = section.require("positions", "give one for each atom");
    let positions = positions
        .and_then(|list| for_each_atom(&list, count, |position| position.vector(QuantityKind::LENGTH)));
    let charges = section.optional("charges", |list| for_each_atom(list, count, read_charge));
    let mut is_valid = true;
    for (kind, name) in BondedKind::BASIC.into_iter().zip(LISTS) {
        for (name, list) in
            section.get(name).and_then(|lists| lists.table()).iter().flat_map(Section::entries)
        {
            let bonded_type = bonded_types.find(kind, name, &list);
            let terms = list.map_items(usize::MAX, |term| read_term_atoms(term, kind, count));
            let Some((type_index, terms)) =
                bonded_type.map(|bonded_type| topology.intern_type(&bonded_type)).zip(terms)
            else {
                is_valid = false;
                continue;
            };
            terms.iter().for_each(|atoms| topology.add_term(atoms, type_index));
        }
    }
    topology.charges = charges?.unwrap_or(topology.charges);
    let positions = positions.filter(|_| is_valid)?;
    if let Some(warning) = first_warning(&topology, &positions) {
        section.reader.note(format!("in `{}`, {warning}", section.key));
    }
    Some(MoleculeInput { species, conformation: Conformation::Fixed(positions), topology })
}

/// Describes the first bonded term that looks like a typo. It is only a warning: a force field may mean it.
fn first_warning(topology: &Topology, positions: &[DVec3]) -> Option<String> {
    let bonds: HashSet<_> = topology
        .typed_terms()
        .filter(|(atoms, _)| atoms.len() == 2)
        .flat_map(|(ends, _)| [[ends[0], ends[1]], [ends[1], ends[0]]])
        .collect();
    let mut seen = HashSet::new();
    topology.typed_terms().find_map(|(atoms, bonded_type)| {
        let either_way = atoms.to_vec().min(atoms.iter().rev().copied().collect());
        let stretch = positions[atoms[0] as usize].distance(positions[atoms[1] as usize])
            / bonded_type.style.equilibrium_value();
        let flaw = match bonded_type.kind {
            _ if !seen.insert((either_way, &bonded_type.name)) => "is listed twice, and counts twice",
            BondedKind::Bond if stretch.is_finite() && !(0.5..2.0).contains(&stretch) => {
                "starts far from its equilibrium length: check the units"
            }
            BondedKind::Improper => return None,
            _ if atoms.windows(2).any(|pair| !bonds.contains(pair)) => {
                "does not follow bonds: check the order of its atoms"
            }
            _ => return None,
        };
        Some(format!(
            "the {} {:?} {flaw}",
            bonded_type.kind.name(),
            Vec::from_iter(atoms.iter().map(|atom| atom + 1))
        ))
    })
}

fn for_each_atom<T>(list: &Entry, atoms: usize, read: impl FnMut(&Entry) -> Option<T>) -> Option<Vec<T>> {
    let items = list.map_items(MAX_ATOMS, read)?;
    if items.len() == atoms {
        return Some(items);
    }
    let message = format!(
        "{} has {}, but the molecule has {}",
        list.name(),
        counted(items.len() as u64, "item"),
        counted(atoms as u64, "atom")
    );
    list.reject(message, "give one for each atom")
}

/// Reads the atoms of one bonded term. The scene numbers them from 1, and the result from 0.
fn read_term_atoms(entry: &Entry, kind: BondedKind, count: usize) -> Option<Vec<u32>> {
    let example = ["[[1, 2], [2, 3]]", "[[1, 2, 3]]", "[[1, 2, 3, 4]]"][kind.atom_count() - 2];
    let reject = || {
        entry.reject(
            format!("each {} must be a list of {} different atoms", kind.name(), kind.atom_count()),
            format!("write them as in {example}"),
        )
    };
    if !entry.is_list() {
        return reject();
    }
    let atoms = entry.map_items(usize::MAX, |atom| Some(atom.integer(1, count as i64)? as u32 - 1))?;
    if atoms.len() != kind.atom_count() || (1..atoms.len()).any(|k| atoms[..k].contains(&atoms[k])) {
        reject()
    } else {
        Some(atoms)
    }
}

/// Reads a linear chain of beads, with a bonded term for every run of consecutive beads.
fn read_chain(
    entry: &Entry,
    species_table: &SpeciesTable,
    bonded_types: &BondedTypes,
) -> Option<MoleculeInput> {
    let section = entry.section(&["species", "count", "bond", "angle", "dihedral"])?;
    let pattern = section
        .require("species", "name a species, or list a sequence of species to repeat")
        .and_then(|species| read_species(&species, species_table));
    let count = section
        .require("count", "give the number of beads")
        .and_then(|count| count.integer(2, MAX_ATOMS as i64));
    let [bond, angle, dihedral] = [BondedKind::Bond, BondedKind::Angle, BondedKind::Dihedral].map(|kind| {
        section.optional(kind.name(), |name| bonded_types.find(kind, &name.name_or_number()?, name))
    });
    let bond = section.require("bond", "name a bond type that [bond] defines").and(bond?)?;
    let species: Vec<_> = pattern?.into_iter().cycle().take(count? as usize).collect();
    let angle = angle?;
    let conformation = Conformation::Chain {
        step: bond.style.equilibrium_value(),
        angle: angle.as_ref().map(|angle| angle.style.equilibrium_value()),
    };
    if bond.style.equilibrium_value() == 0.0 {
        return section.get("bond")?.reject(
            "a chain cannot be built from bonds whose equilibrium length is zero",
            "give the bond a length",
        );
    }
    let beads: Vec<_> = (0..species.len() as u32).collect();
    let mut topology = topology_without_bonds(&species, species_table);
    for bonded_type in [Some(bond), angle, dihedral?].into_iter().flatten() {
        let type_index = topology.intern_type(&bonded_type);
        beads.windows(bonded_type.kind.atom_count()).for_each(|atoms| topology.add_term(atoms, type_index));
    }
    Some(MoleculeInput { species, conformation, topology })
}
