//! Assigns species, charges and bonded terms to imported atoms, from the file or from `import.molecule`.

use std::sync::Arc;

use super::ImportedFile;
use crate::base::text::{counted, one_of, quoted};
use crate::io::formats::lammps_styles;
use crate::io::structure::Structure;
use crate::md::topology::{BondedStyle, BondedType, MoleculeTemplate, Topology};
use crate::scene::md::bonded::BondedTypes;
use crate::scene::md::molecules::MoleculeDefinition;
use crate::scene::md::species::{MAX_CHARGE, SpeciesTable, unknown_file_units};
use crate::scene::reader::Entry;

pub(super) struct ImportedTopology {
    /// The species of each atom.
    pub species: Vec<u16>,
    /// `None` if the file has no charges and no bonded terms.
    pub template: Option<Arc<MoleculeTemplate>>,
}

/// Takes the file's atoms as consecutive copies of one molecule. Each of the file's types must always map
/// to the same species, which catches files that order the atoms differently.
pub(super) fn from_molecule(
    file: &Structure,
    name: &Entry,
    MoleculeDefinition { molecule, template }: MoleculeDefinition,
    species_table: &SpeciesTable,
) -> Option<ImportedTopology> {
    let count = file.positions.len();
    let atoms = molecule.species.len();
    if !count.is_multiple_of(atoms) {
        let message =
            format!("the file's {} do not make whole molecules of {atoms}", counted(count as u64, "atom"));
        return name.reject(message, "use a file that holds only such molecules");
    }
    let species = molecule.species.repeat(count / atoms);
    let mut species_of_type = vec![None; file.types.len()];
    let differs = |(&file_type, &species): (&u32, &u16)| {
        *species_of_type[file_type as usize].get_or_insert(species) != species
    };
    if let Some(id) = file.type_of.iter().zip(&species).position(differs).filter(|_| file.types.len() > 1) {
        let label = |species: &u16| species_table.decls[usize::from(*species)].name.as_str();
        let message = format!(
            "atom {} of the file is of type {}, where the molecule has {}",
            id + 1,
            quoted(&file.types[file.type_of[id] as usize].name),
            quoted(label(&species[id]))
        );
        let order: Vec<_> = molecule.species.iter().take(12).map(label).collect();
        return name.reject(
            message,
            format!("each molecule's atoms must follow each other, in the order {}", order.join(", ")),
        );
    }
    Some(ImportedTopology { species, template: Some(template) })
}

/// Takes the file's own topology. A `charge` in `[species]` overrides the file's charges.
pub(super) fn from_file(
    imported: &mut ImportedFile,
    species_table: &SpeciesTable,
    bonded_types: &BondedTypes,
) -> Option<ImportedTopology> {
    let ImportedFile {
        structure: Structure { types, type_of, topology, masses, labels, .. },
        file,
        section,
        type_counts,
        ..
    } = imported;
    let by_type: Vec<_> = types.iter().map(|atom_type| species_table.species_of_type(atom_type)).collect();
    // Every rank must stop here if a type has no species, even one that has no atom of it.
    let by_type: Vec<_> = by_type
        .into_iter()
        .zip(type_counts)
        .map(|(own, count)| if *count > 0 { own } else { Some(0) })
        .collect::<Option<_>>()?;
    let species: Vec<_> = type_of.iter().map(|&file_type| by_type[file_type as usize] as u16).collect();
    if masses.is_empty() && topology.terms.is_empty() && topology.charges.iter().all(|&charge| charge == 0.0)
    {
        return Some(ImportedTopology { species, template: None });
    }
    let mut topology = std::mem::take(topology);
    let decl = |atom: usize| &species_table.decls[usize::from(species[atom])];
    topology.charges.resize(species.len(), 0.0);
    topology
        .charges
        .iter_mut()
        .enumerate()
        .for_each(|(atom, charge)| *charge = decl(atom).charge.unwrap_or(*charge));
    if let Some(atom) = topology.charges.iter().position(|charge| charge.abs() > MAX_CHARGE) {
        return file.reject(
            format!("the charge of particle {} is too large", atom + 1),
            "check the file, and its atom style",
        );
    }
    let template = bonded_types.build_template(topology, |atom| {
        let decl = decl(atom as usize);
        // A topology has a mass for each atom, unless the scene gives its species one.
        let own_mass = masses.get(atom as usize).copied().filter(|_| decl.section.get("mass").is_none());
        let element =
            labels.as_ref().filter(|_| !masses.is_empty()).map(|labels| labels.elements[atom as usize]);
        (
            element.filter(|symbol| !symbol.is_empty()).unwrap_or(&decl.name),
            own_mass.or(decl.mass).unwrap_or(f64::INFINITY),
        )
    });
    let source = section.get("topology").unwrap_or_else(|| file.clone());
    Some(ImportedTopology { species, template: Some(Arc::new(source.ok_or_reject(template)?)) })
}

/// For each bonded type, whether any term uses it.
fn types_in_use(topology: &Topology) -> Vec<bool> {
    let mut is_used = vec![false; topology.types.len()];
    topology.terms.iter().for_each(|term| is_used[term.type_index as usize] = true);
    is_used
}

/// Rejects bonded types in use that have neither supported coefficients in the file nor a table in the scene.
pub(super) fn check_styles(topology: &Topology, file: &Entry, bonded_types: &BondedTypes) -> Option<()> {
    let mut outcome = Some(());
    for (BondedType { kind, name, style }, _) in
        topology.types.iter().zip(types_in_use(topology)).filter(|&(_, is_used)| is_used)
    {
        let (BondedStyle::Unsupported(style), None) = (style, bonded_types.get(*kind, name)) else {
            continue;
        };
        let what = format!("{} type {}", kind.name(), quoted(name));
        let table = quoted(&format!("[{}.{name}]", kind.name()));
        outcome = match style {
            Some(style) => file.reject(
                format!("the file's {what} has the style {}, which is not supported", quoted(style)),
                format!(
                    "use {}, or give the type a table {table} in the scene", one_of(lammps_styles(*kind))
                ),
            ),
            None => file.reject(
                format!("the file gives no coefficients of a known style for its {what}"),
                format!(
                    "add a table {table}, or in LAMMPS data name the style, as in `Bond Coeffs # harmonic`; \
                     for water, set `import.molecule`; to leave all bonds out, set `import.ignore = [\"bonds\"]`"
                ),
            ),
        };
    }
    outcome
}

/// Overrides the file's bonded coefficients with the scene's tables. Returns whether any of the file's
/// coefficients remain in use.
pub(super) fn resolve_styles(
    topology: &mut Topology,
    file: &Entry,
    bonded_types: &BondedTypes,
    has_energy_unit: bool,
) -> Option<bool> {
    let mut takes_coefficients = false;
    let types_in_use = types_in_use(topology);
    for (bonded_type, is_used) in topology.types.iter_mut().zip(types_in_use) {
        match bonded_types.get(bonded_type.kind, &bonded_type.name) {
            _ if !is_used => bonded_type.style = BondedStyle::Unsupported(None),
            Some(declared) => bonded_type.style = declared?.style,
            None if !has_energy_unit => return file.reader.report(unknown_file_units()),
            None => takes_coefficients = true,
        }
    }
    Some(takes_coefficients)
}
