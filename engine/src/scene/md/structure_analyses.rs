//! Reads the analyses that follow selected atoms: `rmsd`, `rmsf`, `distance`, `dihedral` and `umbrella`.

use std::sync::Arc;

use super::selections::Selections;
use crate::md::MdModel;
use crate::md::analysis::{AnalysisKind, Superposition};
use crate::md::forces::restraint::settings::RestraintKind;
use crate::scene::reader::{Entry, Section};

pub(super) const NAMES: [&str; 5] = ["rmsd", "rmsf", "distance", "dihedral", "umbrella"];

/// `entry` is the analysis, and `section` its table, which is empty if it is written as `true`.
pub(super) fn read(
    name: &str,
    entry: &Entry,
    section: &Section,
    model: &MdModel,
    stage: usize,
    selections: &Selections,
) -> Option<AnalysisKind> {
    let groups = |count: usize| {
        let between = section.require(
            "between",
            &format!("list {count} selections, each of which stands for its center of mass"),
        )?;
        selections.groups(model, &between, count).map(Arc::from)
    };
    let superposition =
        |default| read_superposition(default, entry, section, model, selections).map(Arc::new);
    Some(match name {
        "rmsd" => AnalysisKind::Rmsd(superposition("backbone")?),
        "rmsf" => AnalysisKind::Rmsf(superposition("protein and name CA")?),
        "distance" => AnalysisKind::Distance(groups(2)?),
        "dihedral" => AnalysisKind::Dihedral(groups(4)?),
        _ => AnalysisKind::Umbrella(read_umbrella(entry, section, model, stage)?),
    })
}

fn read_superposition(
    default: &str,
    entry: &Entry,
    section: &Section,
    model: &MdModel,
    selections: &Selections,
) -> Option<Superposition> {
    let measured = section
        .get("atoms")
        .map_or_else(|| selections.ids_of(default, model, entry), |atoms| selections.ids(model, &atoms))?;
    let fitted =
        section.optional("fit", |fit| selections.ids(model, fit))?.unwrap_or_else(|| measured.clone());
    if fitted.len() < 3 {
        return entry
            .reject("a fit needs at least three atoms", "select more in `atoms`, or select others in `fit`");
    }
    let mut ids = [&measured[..], &fitted].concat();
    ids.sort_unstable();
    ids.dedup();
    let atoms = selections.atoms(model, entry)?;
    let group = atoms.group(&ids);
    let [is_measured, is_fitted] =
        [&measured, &fitted].map(|own| ids.iter().map(|id| own.binary_search(id).is_ok()).collect());
    let residues: Vec<_> =
        measured.iter().map(|&id| atoms.labels.residue(id as usize).number as f64).collect();
    let abscissa = match residues.is_sorted_by(|a, b| a < b) {
        true => ("residue", residues),
        false => ("atom", measured.iter().map(|&id| f64::from(id) + 1.0).collect()),
    };
    Some(Superposition { reference: atoms.positions_of(&group), group, is_measured, is_fitted, abscissa })
}

/// Returns the index of the restraint, which must be a fixed spring on a distance in this stage.
fn read_umbrella(entry: &Entry, section: &Section, model: &MdModel, stage: usize) -> Option<usize> {
    let distances = model
        .restraints
        .iter()
        .zip(0..)
        .filter(|(own, _)| matches!(own.kind, RestraintKind::Distance { .. }));
    let choices: Vec<_> = distances.map(|(own, number)| (own.name.as_str(), number)).collect();
    let number: usize = match (section.get("restraint"), &choices[..]) {
        (_, []) => {
            return entry.reject(
                "`umbrella` needs a restraint on a distance",
                "add a [restraint.NAME] with `between` and `k`",
            );
        }
        (None, &[(_, only)]) => only,
        _ => {
            section.require("restraint", "name the restraint whose distance is sampled")?.choice(&choices)?
        }
    };
    let stage = &model.stages[stage];
    let spring = stage.springs[number];
    let is_steady = stage
        .thermostat()
        .is_some_and(|own| own.temperature[0] == own.temperature[1] && own.temperature[0] > 0.0);
    if spring.k == 0.0 || spring.length[0] != spring.length[1] || !is_steady {
        return entry.reject(
            "`umbrella` needs a spring that acts and stays in place, and a thermostat at one temperature",
            "move the restraint in an earlier stage, and sample in this one",
        );
    }
    Some(number)
}
