//! Gives a file's atoms their species, charges and bonds: its own, or those of a molecule that repeats.

use std::sync::Arc;

use super::{Imported, NAME_THE_UNITS, UNNAMED_UNITS};
use crate::formats::lammps_styles;
use crate::scene::md::joints::Joints;
use crate::scene::md::molecules::Blueprint;
use crate::scene::md::species::{LARGEST_CHARGE, Roster};
use crate::scene::reader::Entry;
use crate::structure::Structure;
use crate::topology::{Family, JointType, Law, Template};
use crate::words::{counted, one_of, quoted};

/// Each atom's species, and the template unless they are plain atoms.
type Bonding = (Vec<u8>, Option<Arc<Template>>);

/// Each of the file's types must keep to one species of the molecule, which shows up atoms in another order.
pub(super) fn as_copies(
    file: &Structure,
    name: &Entry,
    (molecule, template): Blueprint,
    roster: &Roster,
) -> Option<Bonding> {
    let (count, atoms) = (file.positions.len(), molecule.species.len());
    if !count.is_multiple_of(atoms) {
        let message =
            format!("the file's {} do not make whole molecules of {atoms}", counted(count as u64, "atom"));
        return name.wrong(message, "use a file that holds only such molecules");
    }
    let (species, mut taken) = (molecule.species.repeat(count / atoms), vec![None; file.types.len()]);
    let differs = |(&kind, &own): (&u32, &u8)| *taken[kind as usize].get_or_insert(own) != own;
    if let Some(id) = file.type_of.iter().zip(&species).position(differs).filter(|_| file.types.len() > 1) {
        let label = |own: &u8| roster.members[usize::from(*own)].name.as_str();
        let message = format!(
            "atom {} of the file is of type {}, where the molecule has {}",
            id + 1,
            quoted(&file.types[file.type_of[id] as usize].name),
            quoted(label(&species[id]))
        );
        let order: Vec<_> = molecule.species.iter().take(12).map(label).collect();
        return name.wrong(
            message,
            format!("each molecule's atoms must follow each other, in the order {}", order.join(", ")),
        );
    }
    Some((species, Some(template)))
}

/// The scene's charges and types replace the file's.
pub(super) fn as_stated(imported: &mut Imported, roster: &Roster, joints: &Joints) -> Option<Bonding> {
    let Imported {
        structure: Structure { types, type_of, topology, lacking, .. }, file, has_energies, ..
    } = imported;
    let by_type: Vec<_> = types.iter().map(|kind| roster.of_type(kind)).collect();
    let species: Vec<u8> =
        type_of.iter().map(|&kind| Some(by_type[kind as usize]? as u8)).collect::<Option<_>>()?;
    if let Some(terms) = lacking.first() {
        return file.wrong(
            format!("the file has {terms}, and Meniscus has no such terms"),
            "take them out of the file",
        );
    }
    if topology.joints.is_empty() && topology.charges.iter().all(|&charge| charge == 0.0) {
        return Some((species, None));
    }
    let (mut topology, member) =
        (std::mem::take(topology), |atom: usize| &roster.members[usize::from(species[atom])]);
    topology.charges.resize(species.len(), 0.0);
    topology
        .charges
        .iter_mut()
        .enumerate()
        .for_each(|(atom, charge)| *charge = member(atom).charge.unwrap_or(*charge));
    if let Some(atom) = topology.charges.iter().position(|charge| charge.abs() > LARGEST_CHARGE) {
        return file.wrong(
            format!("the charge of particle {} is too large", atom + 1),
            "check the file, and its atom style",
        );
    }
    let (mut is_used, mut is_sound) = (vec![false; topology.types.len()], true);
    topology.joints.iter().for_each(|joint| is_used[joint.kind as usize] = true);
    for (kind, is_used) in topology.types.iter_mut().zip(is_used) {
        let law = match joints.get(kind.family, &kind.name) {
            _ if !is_used => Some(Law::Lacking(None)),
            Some(own) => own.map(|own| own.law),
            None => usable_law(kind, file, *has_energies),
        };
        is_sound &= law.map(|law| kind.law = law).is_some();
    }
    let template = joints.template(topology, |atom| member(atom as usize).mass.unwrap_or(f64::INFINITY));
    let template = Arc::new(file.accept(Some(template).filter(|_| is_sound)?)?);
    Some((species, Some(template)))
}

fn usable_law(JointType { family, name, law }: &JointType, file: &Entry, has_energies: bool) -> Option<Law> {
    let (what, table) =
        (format!("{} type {}", family.name(), quoted(name)), quoted(&format!("[{}.{name}]", family.name())));
    match law {
        Law::Lacking(Some(style)) => file.wrong(
            format!("the file's {what} has the style {}, which Meniscus lacks", quoted(style)),
            format!("use {}{}, or give the type a table {table} in the scene", one_of(lammps_styles(*family)), if *family == Family::Dihedral { " with a weight of 0" } else { "" }),
        ),
        Law::Lacking(None) => file.wrong(
            format!("the file gives no coefficients of a named style for its {what}"),
            format!("add a table {table}, or name the style in their heading, as in `Bond Coeffs # harmonic`; for water, set `import.molecule`"),
        ),
        _ if !has_energies => file.wrong(UNNAMED_UNITS, NAME_THE_UNITS),
        _ => Some(law.clone()),
    }
}
