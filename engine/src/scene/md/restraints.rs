//! Reads `[restraint]`, and the changes that each stage makes to the restraints.

use glam::DVec3;
use meniscus_kernels::layout::MAX_RESTRAINTS;

use super::selections::Selections;
use crate::base::text::{quoted, suggestion};
use crate::base::units::QuantityKind;
use crate::md::MdModel;
use crate::md::forces::restraint::settings::{ReferencePosition, Restraint, RestraintKind, Spring};
use crate::md::selection::atoms::StartingAtoms;
use crate::scene::reader::{Entry, Section, Sign};
use crate::space::{AXES, Domain};

/// The name of the restraint that the `[ position_restraints ]` of a GROMACS topology become.
const FROM_TOPOLOGY: &str = "posres";
const MAX_NAME_LENGTH: usize = 32;

/// Gives the model its restraints, and its stages their springs. `from_file` has each atom that the imported
/// topology restrains, with its spring constants.
pub(super) fn read(
    root: &Section,
    model: &mut MdModel,
    selections: &Selections,
    from_file: &[(u32, DVec3)],
) -> Option<()> {
    let mut all = Vec::new();
    let strongest = from_file.iter().map(|(_, constants)| constants.max_element()).fold(0.0, f64::max);
    if strongest > 0.0 {
        let mut merged = std::collections::BTreeMap::<u32, DVec3>::new();
        from_file.iter().for_each(|&(id, constants)| *merged.entry(id).or_default() += constants / strongest);
        let (ids, weights): (Vec<_>, Vec<_>) = merged.into_iter().unzip();
        let kind = references(selections.atoms(model, &root.reader.root())?, &ids, |k| weights[k]);
        all.push(Some((
            Restraint { name: FROM_TOPOLOGY.into(), kind },
            Spring { k: strongest, ..Spring::default() },
        )));
    }
    let declared = root.get("restraint").and_then(|entry| entry.table());
    for (name, entry) in
        declared.iter().flat_map(|table| table.at_most(MAX_RESTRAINTS - usize::from(strongest > 0.0)))
    {
        let is_word = (1..=MAX_NAME_LENGTH).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_word || strongest > 0.0 && name == FROM_TOPOLOGY {
            entry.reject_key(
                format!("{} cannot name a restraint", quoted(name)),
                format!(
                    "use up to {MAX_NAME_LENGTH} letters, digits and _; `{FROM_TOPOLOGY}` is \
                 that of the topology"
                ),
            );
        }
        all.push(
            read_restraint(&entry, model, selections)
                .map(|(kind, spring)| (Restraint { name: name.into(), kind }, spring)),
        );
    }
    let (restraints, mut springs): (Vec<_>, Vec<_>) =
        all.into_iter().collect::<Option<Vec<_>>>()?.into_iter().unzip();
    model.restraints = restraints;

    // What a stage changes stays changed in later ones. A released restraint remembers its constant.
    let mut is_released = vec![false; springs.len()];
    for (index, stage) in root.get("stage")?.list()?.iter().enumerate() {
        springs.iter_mut().for_each(|spring| *spring = spring.at_final_length());
        for (name, entry) in stage
            .table()?
            .get("restraint")
            .and_then(|changes| changes.table())
            .iter()
            .flat_map(Section::entries)
        {
            let names: Vec<_> = model.restraints.iter().map(|own| own.name.as_str()).collect();
            let Some(number) = names.iter().position(|&known| known == name) else {
                let help = if name == FROM_TOPOLOGY {
                    "a GROMACS topology usually has it only with `import.define = \"POSRES\"`".into()
                } else if names.is_empty() {
                    format!("declare it as {}", quoted(&format!("[restraint.{name}]")))
                } else {
                    suggestion(name, &names)
                };
                entry.reject_key(format!("there is no restraint {}", quoted(name)), help);
                continue;
            };
            is_released[number] = entry.as_flag() == Some(false);
            if entry.as_flag().is_none() {
                change_spring(&entry, model, index, number, &mut springs[number]);
            }
        }
        let in_effect = |(&spring, &is_released): (&Spring, &bool)| {
            if is_released { Spring { k: 0.0, ..spring } } else { spring }
        };
        model.stages[index].springs = springs.iter().zip(&is_released).map(in_effect).collect();
    }
    Some(())
}

/// Holds these atoms where they start. `weights` takes an atom's position in `ids`.
fn references(atoms: &StartingAtoms, ids: &[u32], weights: impl Fn(usize) -> DVec3) -> RestraintKind {
    // The molecules of a compact group, such as the chains of a protein, keep their places relative to each
    // other. Along an axis that the group spans, as lipids do, each molecule follows the box on its own.
    let domain = &atoms.domain;
    let centers = atoms.molecule_centers(ids);
    let group = atoms.group(ids);
    let together = atoms.positions_of(&group);
    let fractions = || together.iter().map(|&point| domain.fractional(point));
    let middle = fractions().sum::<DVec3>() / ids.len() as f64;
    let is_compact =
        fractions().fold(DVec3::ZERO, |most, own| most.max((own - middle).abs())).cmplt(DVec3::splat(0.45));
    let reference = |(k, member): (usize, &crate::md::selection::group::GroupMember)| {
        let own = domain.fractional(centers[atoms.molecule_of[member.id as usize] as usize])
            + member.image.as_dvec3();
        let center = DVec3::select(is_compact, middle, own);
        ReferencePosition {
            id: member.id,
            center,
            offset: together[k] - domain.origin - domain.cell * center,
            weights: weights(k),
        }
    };
    RestraintKind::Position(group.members.iter().enumerate().map(reference).collect())
}

fn read_restraint(
    entry: &Entry,
    model: &MdModel,
    selections: &Selections,
) -> Option<(RestraintKind, Spring)> {
    let section = entry.section(&["atoms", "between", "k", "length", "along"])?;
    let k = section
        .require("k", "give the spring constant, such as \"1000 kJ/mol/nm^2\"")
        .and_then(|k| k.quantity(QuantityKind::STIFFNESS, Sign::NotNegative));
    let Some((key, selected)) = section.at_most_one_of(&["atoms", "between"]) else {
        return section
            .require(
                "atoms",
                "give a selection as `atoms` to restrain positions, or two as `between` to \
             restrain a distance",
            )
            .and(None);
    };
    let atoms = selections.atoms(model, entry)?;
    let dimensions = model.domain.dimensions;
    if key == "atoms" {
        section.forbid(&["length"], "in a position restraint");
        let choices = [
            ("x", DVec3::X),
            ("y", DVec3::Y),
            ("xy", DVec3::X + DVec3::Y),
            ("z", DVec3::Z),
            ("xz", DVec3::X + DVec3::Z),
            ("yz", DVec3::Y + DVec3::Z),
        ];
        let weights = section
            .optional("along", |along| along.choice(&choices[..3 * dimensions - 3]))?
            .unwrap_or(DVec3::ONE);
        let kind = references(atoms, &selections.ids(model, &selected)?, |_| weights);
        return Some((kind, Spring { k: k?, ..Spring::default() }));
    }

    let choices: Vec<_> = AXES.into_iter().zip(0..dimensions).collect();
    let axis = section.optional("along", |along| along.choice(&choices))?;
    let groups: [_; 2] = selections.groups(model, &selected, 2)?.try_into().ok()?;
    if let Some(shared) = groups[0]
        .members
        .iter()
        .find(|own| groups[1].members.binary_search_by_key(&own.id, |other| other.id).is_ok())
    {
        return selected
            .reject(format!("atom {} is in both groups", shared.id + 1), "select groups that share no atom");
    }
    let [first, second] = groups.each_ref().map(|group| group.center(&atoms.positions_of(group)));
    let apart = model.domain.minimum_image(second - first);
    let start = axis.map_or(apart.length(), |axis| apart[axis]);
    let length = match section.get("length") {
        Some(length) => read_length(&length, &model.domain, axis)?,
        None => check_length(start, &selected, &model.domain, axis)?,
    };
    Some((RestraintKind::Distance { groups, axis }, Spring { k: k?, length: [length; 2] }))
}

fn read_length(entry: &Entry, domain: &Domain, axis: Option<usize>) -> Option<f64> {
    let length =
        entry.quantity(QuantityKind::LENGTH, if axis.is_some() { Sign::Any } else { Sign::NotNegative })?;
    check_length(length, entry, domain, axis)
}

/// Beyond half the box, another periodic image of a group would be the nearer one.
fn check_length(length: f64, entry: &Entry, domain: &Domain, axis: Option<usize>) -> Option<f64> {
    let width = match axis {
        Some(axis) => domain.is_periodic(axis).then(|| domain.width(axis)),
        None => domain.narrowest_periodic().map(|(_, width)| width),
    };
    match width.map(|width| 0.49 * width).filter(|&limit| length.abs() > limit) {
        None => Some(length),
        Some(limit) => {
            let [length, limit] = [length, limit].map(|own| entry.reader.units.get().format_length(own));
            entry.reject(
                format!("a distance of {length} reaches half the box, where a periodic image takes over"),
                format!(
                    "keep the restraint's `length` under {limit}, use a larger box, or restrain \
                 it `along` a long axis"
                ),
            )
        }
    }
}

fn change_spring(
    entry: &Entry,
    model: &MdModel,
    stage: usize,
    number: usize,
    spring: &mut Spring,
) -> Option<()> {
    let section = entry.section(&["k", "length", "move_to"])?;
    spring.k = section
        .optional("k", |k| k.quantity(QuantityKind::STIFFNESS, Sign::NotNegative))?
        .unwrap_or(spring.k);
    let RestraintKind::Distance { axis, .. } = model.restraints[number].kind else {
        section.forbid(&["length", "move_to"], "in a position restraint");
        return Some(());
    };
    if model.stages[stage].minimizes() {
        section.forbid(&["move_to"], "in an energy minimization");
    }
    let length = |name| section.optional(name, |length| read_length(length, &model.domain, axis));
    let from = length("length")?.unwrap_or(spring.length[0]);
    spring.length = [from, length("move_to")?.unwrap_or(from)];
    Some(())
}
