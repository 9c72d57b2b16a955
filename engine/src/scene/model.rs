//! Reads a whole scene, table by table, into a checked model.

use std::path::PathBuf;

use glam::DVec3;

use super::output::Output;
use super::reader::{Reader, Section};
use super::{Scene, domain, fills, import, output, pairs, species, stages};
use crate::md::Model;
use crate::problem::{Key, Problem};
use crate::units::{Kind, Units};

const KEYS: [&str; 12] = [
    "title", "units", "seed", "gravity", "box", "species", "import", "fill", "pair", "wall", "stage",
    "output",
];

pub(crate) struct Checked {
    pub title: Option<String>,
    pub model: Model,
    pub output: Output,
    /// The files that it read, each with the key that names it.
    pub inputs: Vec<(Key, PathBuf)>,
    pub notes: Vec<String>,
}

pub(super) fn check(scene: &Scene) -> Result<Checked, Vec<Problem>> {
    let reader = Reader::new(scene);
    let checked = reader.root().section(&KEYS).and_then(|root| read(&root));
    let problems = reader.problems.take();
    match checked {
        Some(checked) if problems.is_empty() => Ok(checked),
        _ => Err(problems),
    }
}

/// Every table is read before any `None` is passed on, so that all their mistakes are found.
fn read(root: &Section) -> Option<Checked> {
    let reader = root.reader;
    let units = root.optional("units", |units| {
        units.choice(&[("reduced", Units::Reduced), ("physical", Units::Physical)])
    })?;
    reader.units.set(units.unwrap_or(Units::Physical));
    let settings = domain::Settings::read(root)?;
    let title = root.optional("title", |title| title.text());
    let seed = root.optional("seed", |seed| seed.whole(0, i64::MAX));
    let gravity = root.optional("gravity", |gravity| gravity.vector(Kind::ACCELERATION));
    let (stages, output) = (stages::read(root), output::read(root));

    let imported = root.optional("import", import::read);
    let roster = species::Roster::read(root, imported.as_ref().map(Option::as_ref));
    let (pairs, fills) = (pairs::read(root, &roster), fills::read(root, &roster));
    let (imported, mut fills) = (imported?, fills?);
    let domain = settings.domain(imported.as_ref(), &fills)?;
    let species = roster.finish(root, &domain);
    let pairs = pairs?.fit(&domain, &fills)?;
    let species = species?;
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
    let model = Model {
        units: reader.units.get(),
        seed: seed?.unwrap_or(0) as u64,
        domain,
        gravity: gravity?.unwrap_or(DVec3::ZERO),
        species,
        cutoff: pairs.longest_cutoff(),
        pairs,
        fills,
        stages: stages?,
    };
    Some(Checked {
        title: title?.map(String::from),
        model,
        output: output?,
        inputs: reader.inputs.take(),
        notes: reader.notes.take(),
    })
}
