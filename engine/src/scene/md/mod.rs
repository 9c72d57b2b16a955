//! Reads a molecular scene, table by table, into a checked model.

mod analyses;
mod barostat;
mod coulomb;
mod domain;
mod fills;
mod import;
mod joints;
mod molecules;
mod pairs;
mod potentials;
mod species;
mod stages;
mod water;

use glam::DVec3;

use super::reader::Section;
use crate::md::Model;
use crate::problem::Key;
use crate::units::Kind;

pub(super) const KEYS: [&str; 13] = [
    "units", "box", "species", "bond", "angle", "dihedral", "molecule", "topology", "import", "fill", "pair",
    "wall", "fluid",
];

pub(super) fn read(root: &Section, seed: u64) -> Option<Model> {
    let (reader, settings) = (root.reader, domain::Settings::read(root)?);
    let (gravity, stages) =
        (root.optional("gravity", |gravity| gravity.vector(Kind::ACCELERATION)), stages::read(root));
    let imported = root.optional("import", import::read);
    let roster = species::Roster::read(root, imported.as_ref().map(Option::as_ref));
    let joints = joints::read(root);
    let library = molecules::read(root, &roster, &joints);
    let (pairs, fills) = (pairs::read(root, &roster), fills::read(root, &roster, &library));
    let (imported, mut fills) = (imported?, fills?);
    let domain = settings.domain(imported.as_ref(), &fills)?;
    let has_bonds = imported.as_ref().is_some_and(import::Imported::has_bonds)
        || fills.iter().any(|fill| fill.template.is_some());
    let species = roster.finish(root, &domain, has_bonds);
    let ((pairs, electrostatics), species) = (pairs?.fit(&domain, &fills)?, species?);
    let is_stated = joints.shares.pair.or(joints.shares.coulomb).is_some();
    let shares = imported.as_ref().filter(|_| !is_stated).map_or(joints.shares, |file| file.structure.shares);
    match imported {
        Some(imported) => {
            fills.insert(0, imported.into_fill(&roster, (&joints, &library), &species, &domain)?)
        }
        None if fills.is_empty() => {
            return reader.lack(
                Key::new("fill"),
                "the scene has no particles".into(),
                "add a [[fill]] or an [import]",
            );
        }
        None => {}
    }
    let (units, gravity) = (reader.units.get(), gravity?.unwrap_or(DVec3::ZERO));
    let cutoff = pairs.longest_cutoff().max(electrostatics.map_or(0.0, |law| law.cutoff));
    let mut model = Model {
        units,
        seed,
        domain,
        gravity,
        species,
        cutoff,
        pairs,
        electrostatics,
        shares,
        fills,
        stages: stages?,
    };
    joints.note_unused();
    match (model.largest_charge() > 0.0, electrostatics) {
        (true, None) => {
            reader.note("the atoms have charges, which do nothing without a [pair.coulomb]".into())
        }
        (false, Some(_)) => reader.note("no atom has a charge, so [pair.coulomb] only costs time".into()),
        _ => {}
    }
    for (index, stage) in root.get("stage")?.list()?.iter().enumerate() {
        let analyses =
            stage.table()?.optional("analysis", |entry| analyses::read(entry, &model, index, &roster));
        let (own, table) = (&model.stages[index], stage.table()?);
        model.stages[index].barostat =
            table.optional("barostat", |entry| barostat::read(entry, &model, own)).flatten();
        model.stages[index].analyses = analyses.flatten().unwrap_or_default();
    }
    Some(model)
}
