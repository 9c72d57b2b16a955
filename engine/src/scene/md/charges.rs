//! Rejects charged systems without electrostatics, and built-in water without Coulomb or Lennard-Jones.

use super::water::{WATER_MODELS, WaterModel};
use crate::base::diagnostic::Key;
use crate::md::MdModel;
use crate::scene::reader::Section;

/// Whether the scene has `pair.coulomb = false`.
fn switches_coulomb_off(root: &Section) -> bool {
    let coulomb = root.get("pair").and_then(|pair| pair.table()?.get("coulomb"));
    coulomb.is_some_and(|entry| entry.as_flag() == Some(false))
}

pub(super) fn check(root: &Section, model: &MdModel) {
    let reader = root.reader;
    let has_charges = model.largest_charge() > 0.0;
    if model.electrostatics.is_some() && !has_charges {
        reader.note("no atom has a charge, so [pair.coulomb] only costs time".into());
    }
    if reader.is_from_first_release() {
        return;
    }
    let require = |key: &str, message: &str, help: &str| {
        reader.report_missing::<()>(Key::new(key), message.into(), help);
    };
    if model.electrostatics.is_none() && !WaterModel::in_use(root).is_empty() {
        require(
            "pair.coulomb",
            "the built-in water needs electrostatics, without which it is a gas",
            "add a table [pair.coulomb], which may be empty",
        );
    } else if model.electrostatics.is_none() && has_charges && !switches_coulomb_off(root) {
        require(
            "pair.coulomb",
            "the atoms have charges, but the scene has no [pair.coulomb]",
            "add that table, which may be empty; or set `pair.coulomb = false` to ignore the charges",
        );
    }
    // Matching by name, σ and ε also finds the built-in water of an imported run.
    let oxygen = model.species.iter().position(|species| {
        WATER_MODELS
            .iter()
            .map(WaterModel::species)
            .any(|own| species.name == own[0].name && species.lennard_jones == Some(own[0].lennard_jones))
    });
    if oxygen.is_some_and(|oxygen| model.pairs.get(oxygen, oxygen).terms.is_empty()) {
        require(
            "pair.lennard_jones",
            "the built-in water needs Lennard-Jones between its oxygens, without which it collapses",
            "add [pair.lennard_jones], with a `cutoff` such as \"0.9 nm\"",
        );
    }
}
