//! Determines the units of an imported file, and converts its numbers to internal units.

use glam::DVec3;

use crate::base::text::quoted;
use crate::base::units::{EV, FEMTOSECOND, KILOCALORIE, Units};
use crate::io::formats::Format;
use crate::io::structure::Structure;
use crate::scene::reader::{Entry, MAX_MAGNITUDE, Section};

/// A file's units of time and of energy, in ps and kJ/mol.
#[derive(Clone, Copy)]
struct FileUnits {
    time: f64,
    /// NaN if it is not known.
    energy: f64,
}

/// LAMMPS's unit styles. `real` and `metal` have lengths in Å and masses in g/mol; `lj` is reduced.
const LAMMPS_UNITS: [(&str, Option<FileUnits>); 3] = [
    ("real", Some(FileUnits { time: FEMTOSECOND, energy: KILOCALORIE })),
    ("metal", Some(FileUnits { time: 1.0, energy: EV })),
    ("lj", None),
];

/// Converts `structure` to internal units. Returns whether the file's unit of energy is known.
pub(super) fn convert(
    structure: &mut Structure,
    format: Format,
    section: &Section,
    file: &Entry,
) -> Option<bool> {
    let given = section.optional("units", |units| units.choice(&LAMMPS_UNITS))?;
    if section.reader.units.get() == Units::Reduced {
        return check_reduced(structure, given, section, file).map(|()| true);
    }
    let [length, format_time] = format.units();
    let is_lammps = [Format::LammpsData, Format::LammpsDump].contains(&format);
    let stated = structure.units.as_deref().filter(|&stated| stated != "physical");
    let named = stated.and_then(|stated| LAMMPS_UNITS.iter().find(|known| known.0 == stated)?.1);
    let needs_velocities =
        structure.ranks.any(structure.velocities.iter().any(|&velocity| velocity != DVec3::ZERO))
            && !structure.ranks.any(!structure.momenta.is_empty())
            && section.get("temperature").is_none();
    let FileUnits { time, energy } = match (
        given.filter(|_| is_lammps || format == Format::Xyz),
        named,
        stated,
    ) {
        (Some(Some(system)), ..) | (None, Some(system), _) => system,
        (Some(None), ..) => {
            let help = "set `units = \"reduced\"` at the top";
            return section.get("units")?.reject("a physical scene cannot import reduced units", help);
        }
        (None, None, Some(stated)) => {
            return file.reject(
                format!("the file is in {} units", quoted(stated)),
                "use a file in `real` or `metal` units; for `lj`, set `units = \"reduced\"` at the top",
            );
        }
        _ if needs_velocities
            && (is_lammps || format == Format::Xyz && !structure.velocity_hints.has_unit) =>
        {
            return file.reject(
                "the file has velocities, but does not state its units",
                "set `import.units` to \"real\" for Å/fs or \"metal\" for Å/ps; or set `import.temperature` to draw new ones",
            );
        }
        _ => FileUnits { time: format_time, energy: if is_lammps { f64::NAN } else { 1.0 } },
    };

    structure.cell = structure.cell.map(|cell| cell * length);
    structure.origin *= length;
    structure.positions.iter_mut().for_each(|position| *position *= length);
    structure.velocities.iter_mut().for_each(|velocity| *velocity *= length / time);
    structure.velocity_hints.mean_speed.iter_mut().for_each(|speed| *speed *= length / time);
    // ASE's momenta are in √(eV u).
    structure.momenta.iter_mut().for_each(|momentum| *momentum *= EV.sqrt());
    structure
        .topology
        .types
        .iter_mut()
        .for_each(|bonded| bonded.style = bonded.style.converted(length, energy));
    for atom_type in &mut structure.types {
        atom_type.lennard_jones =
            atom_type.lennard_jones.map(|[sigma, epsilon]| [sigma * length, epsilon * energy]);
        atom_type.cutoff = atom_type.cutoff.map(|cutoff| cutoff * length);
        atom_type.mass = atom_type.mass.or(atom_type.element_mass);
    }
    for pair in structure.pairs.unlike.values_mut() {
        pair.sigma *= length;
        pair.epsilon *= energy;
        pair.cutoff = pair.cutoff.map(|cutoff| cutoff * length);
    }
    Some(energy.is_finite())
}

/// A reduced scene converts nothing, so it rejects a file that is known to have physical units.
fn check_reduced(
    structure: &Structure,
    given: Option<Option<FileUnits>>,
    section: &Section,
    file: &Entry,
) -> Option<()> {
    match (given, structure.units.as_deref()) {
        (Some(Some(_)), _) => section.get("units")?.reject(
            "a scene in reduced units cannot convert a file's units",
            "remove this key, or remove `units = \"reduced\"` at the top",
        ),
        (None, Some(stated)) if stated != "lj" && !section.reader.is_from_first_release() => file.reject(
            format!("the file is in {} units, but the scene is in reduced units", quoted(stated)),
            "remove `units = \"reduced\"` at the top; or set `import.units = \"lj\"` to take the numbers as they are",
        ),
        _ => Some(()),
    }
}

/// Drops per-type σ and ε that are out of range, so that the scene must give them. Rejects the file if a
/// cutoff or the coefficients of an unlike pair are out of range.
pub(super) fn check_ranges(structure: &mut Structure, file: &Entry) -> Option<()> {
    let is_usable = |sigma: f64, epsilon: f64| {
        (epsilon.is_nan() || (0.0..MAX_MAGNITUDE).contains(&epsilon))
            && (sigma > 0.0 || epsilon == 0.0 || epsilon.is_nan())
            && (0.0..MAX_MAGNITUDE).contains(&sigma)
    };
    for atom_type in &mut structure.types {
        atom_type.lennard_jones.take_if(|&mut [sigma, epsilon]| !is_usable(sigma, epsilon));
    }
    let unlike = || structure.pairs.unlike.values();
    let mut cutoffs = structure
        .types
        .iter()
        .map(|atom_type| atom_type.cutoff)
        .chain(unlike().map(|pair| pair.cutoff))
        .flatten();
    if unlike().all(|pair| is_usable(pair.sigma, pair.epsilon))
        && cutoffs.all(|cutoff| (1e-9..MAX_MAGNITUDE).contains(&cutoff))
    {
        return Some(());
    }
    file.reject(
        "the file has a pair whose σ, ε or cutoff is negative, zero or enormous",
        "correct it; or set `import.ignore = [\"pair_coefficients\"]`, and give them in the scene",
    )
}
