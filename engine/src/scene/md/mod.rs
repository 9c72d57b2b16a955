//! Reads a molecular scene, table by table, into a checked model.
//!
//! The order follows the dependencies: the dimensions, the bonded types, the imported file, the species,
//! the molecules, then pair potentials and fills. The box is completed last, since the file or the fills may
//! give its size. Selections, restraints, barostats and analyses are checked against the finished model.

mod analyses;
mod barostat;
mod bonded;
mod charges;
mod coulomb;
mod deformation;
mod domain;
mod fills;
mod hydrogen;
mod import;
mod lattices;
mod many_body;
mod mechanics;
mod mixing;
mod molecules;
mod pair_styles;
mod pairs;
mod per_atom;
mod restraints;
mod selections;
mod species;
mod stages;
mod structure_analyses;
mod time_step;
mod walls;
mod water;

use glam::{DMat3, DVec3};

pub(super) use selections::Selections;

use super::reader::Section;
use crate::base::diagnostic::Key;
use crate::base::units::QuantityKind;
use crate::md::MdModel;
use crate::md::model::{FillPlacement, MdFill};

/// The top-level keys of a molecular scene, besides those that every scene has.
pub(super) const KEYS: [&str; 19] = [
    "units",
    "box",
    "species",
    "bond",
    "angle",
    "dihedral",
    "improper",
    "group",
    "restraint",
    "indenter",
    "frozen",
    "electric_field",
    "molecule",
    "topology",
    "import",
    "fill",
    "pair",
    "wall",
    "fluid",
];

pub(super) fn read(root: &Section, seed: u64) -> Option<(MdModel, Selections)> {
    let reader = root.reader;
    let box_input = domain::BoxInput::read(root)?;
    let gravity = root.optional("gravity", |gravity| gravity.vector(QuantityKind::ACCELERATION));
    let electric_field = root.optional("electric_field", |field| field.vector(QuantityKind::ELECTRIC_FIELD));
    let stages = stages::read(root);
    let bonded_types = bonded::read(root);
    let imported = root.optional("import", |entry| import::read(entry, &bonded_types));
    let file_types = imported.as_ref().map(|imported| imported.as_ref().map(import::ImportedFile::types));
    let potential_files = many_body::read(root);
    let elements = potential_files.as_deref().map(many_body::default_species);
    let mut species_table = species::SpeciesTable::read(root, file_types, elements.as_deref());
    let potential_files = potential_files?;
    let many_body = if potential_files.is_empty() {
        Vec::new()
    } else {
        many_body::finish(&potential_files, &mut species_table)?
    };
    let molecules = molecules::read(root, &species_table, &bonded_types);
    let pairs = pairs::read(root, &species_table, &Vec::from_iter(potential_files.iter().zip(&many_body)));
    let fills = fills::read(root, &species_table, &molecules);
    let (imported, mut fills) = (imported?, fills?);
    reader.meet_ranks()?;
    let domain = box_input.domain(imported.as_ref(), &fills)?;
    let has_bonds = imported.as_ref().is_some_and(import::ImportedFile::has_bonds)
        || fills.iter().any(|fill| fill.template.is_some());
    let walls = walls::WallInput::read(root, &domain, has_bonds);
    let species = species_table.finish(|decl| walls.potentials(decl));
    let (pairs, electrostatics) = pairs?.finish(&domain, &fills)?;
    let species = species?;
    let typical_diameter = imported.as_ref().and_then(import::ImportedFile::typical_diameter);
    let extras = imported.as_ref().and_then(|imported| imported.extras.clone()).unwrap_or_default();
    let mut pair_scaling = bonded_types.scaling;
    match imported {
        Some(imported) => {
            let fill;
            (fill, pair_scaling) = imported.into_fill(&import::ImportContext {
                species_table: &species_table,
                bonded_types: &bonded_types,
                molecules: &molecules,
                species: &species,
                domain: &domain,
                pairs: &pairs,
                has_coulomb: electrostatics.is_some(),
            })?;
            fills.insert(0, fill);
        }
        None if fills.is_empty() => {
            return reader.report_missing(
                Key::new("fill"),
                "the scene has no particles".into(),
                "add a [[fill]] or an [import]",
            );
        }
        None => {}
    }
    let units = reader.units.get();
    let gravity = gravity?.unwrap_or(DVec3::ZERO);
    let cutoff = pairs.longest_cutoff().max(electrostatics.map_or(0.0, |coulomb| coulomb.cutoff));
    let cutoff = many_body.iter().map(|potential| potential.cutoff).fold(cutoff, f64::max);
    let mut model = MdModel {
        many_body,
        driven_groups: Vec::new(),
        indenter: None,
        per_atom: Vec::new(),
        centrosymmetry_neighbors: 0,
        units,
        seed,
        domain,
        gravity,
        electric_field: electric_field?.unwrap_or(DVec3::ZERO),
        restraints: Vec::new(),
        frozen_ids: Vec::new(),
        typical_diameter,
        species,
        cutoff,
        pairs,
        electrostatics,
        pair_scaling,
        fills,
        stages: stages?,
        writes_energy_terms: false,
        has_gravity_events: false,
        is_single_point: false,
    };
    bonded_types.note_unused();
    charges::check(root, &model);
    let is_frozen_with_velocity = |fill: &&MdFill| {
        fill.drift != DVec3::ZERO && model.is_frozen(fill) && !reader.is_from_first_release()
    };
    for fill in model.fills.iter().filter(is_frozen_with_velocity) {
        reader.report::<()>(fill.key.diagnostic(
            "these particles are frozen, so they cannot have a `velocity`",
            "remove `velocity`, or remove `frozen` from their species; to move them, give their group a `velocity` in a stage",
        ));
    }
    if model.electrostatics.is_none() {
        root.forbid(&["electric_field"], "without [pair.coulomb]");
    }
    let is_polycrystal =
        |fill: &&MdFill| matches!(&fill.placement, FillPlacement::Lattice(block) if block.grains.is_some());
    let cell = model.domain.cell;
    if let Some(fill) =
        model.fills.iter().find(is_polycrystal).filter(|_| cell != DMat3::from_diagonal(cell.diagonal()))
    {
        return reader.report(
            fill.key.join("grains").diagnostic("a polycrystal needs a box without tilt", "remove `box.tilt`"),
        );
    }
    per_atom::read(root, &mut model);
    time_step::check(reader, &model);
    coulomb::check_vacuum(reader, &model);

    let selections = Selections::read(root, &model)?;
    model.frozen_ids = root.optional("frozen", |atoms| selections.ids(&model, atoms))?.unwrap_or_default();
    restraints::read(root, &mut model, &selections, &extras.position_restraints)?;
    mechanics::read(root, &mut model, &selections)?;
    for (index, stage) in root.get("stage")?.list()?.iter().enumerate() {
        let table = stage.table()?;
        deformation::read(&table, &mut model, index);
        let analyses = table
            .optional("analysis", |entry| analyses::read(entry, &model, index, &species_table, &selections));
        let own = &model.stages[index];
        model.stages[index].barostat = match table.get("barostat") {
            Some(entry) if entry.as_flag() == Some(false) => None,
            Some(entry) => barostat::read(&entry, &model, own),
            None => {
                extras.barostat.and_then(|file| barostat::from_topology(file, &model, own)).inspect(|_| {
                    reader.note(
                        "the System has a barostat, so stages with a thermostat run at its \
                 pressure; `barostat = false` keeps a stage's volume"
                            .into(),
                    )
                })
            }
        };
        model.stages[index].analyses = analyses.flatten().unwrap_or_default();
    }
    Some((model, selections))
}
