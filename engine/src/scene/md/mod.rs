//! Reads a molecular scene, table by table, into a checked model.
//!
//! The order follows the dependencies: the box's dimensions, the bonded types, the imported file, the species,
//! the molecules, then pair potentials and fills. The box is completed last, since the file or the fills may
//! give its size. Barostats and analyses are checked against the finished model.

mod analyses;
mod barostat;
mod bonded;
mod charges;
mod coulomb;
mod domain;
mod fills;
mod hydrogen;
mod import;
mod mixing;
mod molecules;
mod pair_styles;
mod pairs;
mod species;
mod stages;
mod water;

use glam::DVec3;

use super::reader::Section;
use crate::base::diagnostic::Key;
use crate::base::units::QuantityKind;
use crate::md::MdModel;
use crate::md::model::MdFill;

/// The top-level keys of a molecular scene, besides those that every scene has.
pub(super) const KEYS: [&str; 13] = [
    "units", "box", "species", "bond", "angle", "dihedral", "molecule", "topology", "import", "fill", "pair",
    "wall", "fluid",
];

pub(super) fn read(root: &Section, seed: u64) -> Option<MdModel> {
    let (reader, settings) = (root.reader, domain::BoxInput::read(root)?);
    let (gravity, stages) =
        (root.optional("gravity", |gravity| gravity.vector(QuantityKind::ACCELERATION)), stages::read(root));
    let bonded_types = bonded::read(root);
    let imported = root.optional("import", |entry| import::read(entry, &bonded_types));
    let species_table = species::SpeciesTable::read(root, imported.as_ref().map(Option::as_ref));
    let molecules = molecules::read(root, &species_table, &bonded_types);
    let (pairs, fills) = (pairs::read(root, &species_table), fills::read(root, &species_table, &molecules));
    let (imported, mut fills) = (imported?, fills?);
    let domain = settings.domain(imported.as_ref(), &fills)?;
    let has_bonds = imported.as_ref().is_some_and(import::ImportedFile::has_bonds)
        || fills.iter().any(|fill| fill.template.is_some());
    let species = species_table.finish(root, &domain, has_bonds);
    let ((pairs, electrostatics), species) = (pairs?.finish(&domain, &fills)?, species?);
    let mut scaling = bonded_types.scaling;
    match imported {
        Some(imported) => {
            let fill;
            (fill, scaling) = imported.into_fill(&import::ImportContext {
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
    let (units, gravity) = (reader.units.get(), gravity?.unwrap_or(DVec3::ZERO));
    let cutoff = pairs.longest_cutoff().max(electrostatics.map_or(0.0, |coulomb| coulomb.cutoff));
    let mut model = MdModel {
        units,
        seed,
        domain,
        gravity,
        species,
        cutoff,
        pairs,
        electrostatics,
        pair_scaling: scaling,
        fills,
        stages: stages?,
    };
    bonded_types.note_unused();
    charges::check(root, &model);
    let is_frozen_with_velocity = |fill: &&MdFill| {
        fill.drift != DVec3::ZERO && model.is_frozen(fill) && !reader.is_from_first_release()
    };
    for fill in model.fills.iter().filter(is_frozen_with_velocity) {
        reader.report::<()>(fill.key.diagnostic(
            "these particles are frozen, so they cannot have a `velocity`",
            "remove `velocity`, or remove `frozen` from their species; frozen atoms cannot be moved",
        ));
    }
    for (index, stage) in root.get("stage")?.list()?.iter().enumerate() {
        let analyses =
            stage.table()?.optional("analysis", |entry| analyses::read(entry, &model, index, &species_table));
        let (own, table) = (&model.stages[index], stage.table()?);
        model.stages[index].barostat =
            table.optional("barostat", |entry| barostat::read(entry, &model, own)).flatten();
        model.stages[index].analyses = analyses.flatten().unwrap_or_default();
    }
    Some(model)
}
