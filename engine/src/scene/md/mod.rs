//! Reads a molecular scene, table by table, into a checked model.

mod analyses;
mod barostat;
mod domain;
mod fills;
mod import;
mod pairs;
mod potentials;
mod species;
mod stages;

use glam::DVec3;

use super::reader::Section;
use crate::md::Model;
use crate::problem::Key;
use crate::units::Kind;

pub(super) const KEYS: [&str; 8] = ["units", "box", "species", "import", "fill", "pair", "wall", "fluid"];

pub(super) fn read(root: &Section, seed: u64) -> Option<Model> {
    let (reader, settings) = (root.reader, domain::Settings::read(root)?);
    let (gravity, stages) =
        (root.optional("gravity", |gravity| gravity.vector(Kind::ACCELERATION)), stages::read(root));
    let imported = root.optional("import", import::read);
    let roster = species::Roster::read(root, imported.as_ref().map(Option::as_ref));
    let (pairs, fills) = (pairs::read(root, &roster), fills::read(root, &roster));
    let (imported, mut fills) = (imported?, fills?);
    let domain = settings.domain(imported.as_ref(), &fills)?;
    let species = roster.finish(root, &domain);
    let (pairs, species) = (pairs?.fit(&domain, &fills)?, species?);
    match imported {
        Some(imported) => fills.insert(0, imported.into_fill(&roster, &species, &domain)?),
        None if fills.is_empty() => {
            return reader.lack(
                Key::new("fill"),
                "the scene has no particles".into(),
                "add a [[fill]] or an [import]",
            );
        }
        None => {}
    }
    let (units, gravity, cutoff) =
        (reader.units.get(), gravity?.unwrap_or(DVec3::ZERO), pairs.longest_cutoff());
    let mut model = Model { units, seed, domain, gravity, species, cutoff, pairs, fills, stages: stages? };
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
