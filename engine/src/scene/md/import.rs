//! Reads `[import]`, and converts the file's numbers to the model's units.

use glam::{DVec3, IVec3};

use super::fills::Motion;
use super::species::Roster;
use crate::formats::{self, ATOM_STYLES, AtomType, Format, Hints, Structure};
use crate::md::model::{Fill, Listed, Placement, Species};
use crate::scene::reader::{Entry, LARGEST, Section};
use crate::space::{Domain, Region};
use crate::units::{EV, FEMTOSECOND, Units};
use crate::words::quoted;

/// LAMMPS's unit systems, each with its unit of time in ps. Their lengths are Å and their masses g/mol.
const UNITS: [(&str, f64); 2] = [("real", FEMTOSECOND), ("metal", 1.0)];

pub(super) struct Imported<'a> {
    section: Section<'a>,
    file: Entry<'a>,
    /// In the model's units.
    pub structure: Structure,
    motion: Motion,
}

pub(super) fn read<'a>(entry: &Entry<'a>) -> Option<Imported<'a>> {
    let section = entry.section(&[
        "file",
        "format",
        "frame",
        "units",
        "atom_style",
        "temperature",
        "velocity",
        "frozen",
    ])?;
    let format = section.optional("format", |format| format.choice(&Format::NAMES));
    let frame = section.optional("frame", |frame| frame.whole(i32::MIN.into(), i32::MAX.into()));
    let atom_style =
        section.optional("atom_style", |style| style.choice(&ATOM_STYLES.map(|name| (name, name))));
    let (time, motion) = (section.optional("units", |units| units.choice(&UNITS)), Motion::read(&section));
    let file = section.need("file", "give the path of a structure, a trajectory or a checkpoint")?;
    let hints = Hints { format: format?, frame: frame?.unwrap_or(0), atom_style: atom_style? };
    let (format, mut structure) = file.accept(formats::read(&file.state_path()?, &hints))?;

    let (reader, stated) = (section.reader, structure.units.as_deref());
    if reader.units.get() == Units::Reduced {
        section.forbid(&["units"], "in reduced units, where a file's numbers are taken as they are");
        if let Some(stated) = stated.filter(|&stated| stated != "lj") {
            reader.note(format!(
                "the imported file is in {} units, and its numbers are taken as reduced ones",
                quoted(stated)
            ));
        }
    } else {
        let has_velocities = structure.velocities.iter().any(|&velocity| velocity != DVec3::ZERO)
            && section.get("temperature").is_none();
        let ([length, own_time], is_lammps) =
            (format.units(), [Format::LammpsData, Format::LammpsDump].contains(&format));
        let stated = stated.filter(|&stated| stated != "physical");
        let time = match (
            time?.filter(|_| is_lammps || format == Format::Xyz),
            stated.map(|stated| (stated, UNITS.iter().find(|known| known.0 == stated))),
        ) {
            (Some(time), _) | (None, Some((_, Some(&(_, time))))) => time,
            (None, Some((stated, None))) => {
                return file.wrong(
                    format!("the file is in {} units", quoted(stated)),
                    "use a file in `real` or `metal` units; for `lj`, set `units = \"reduced\"` at the top",
                );
            }
            (None, None) if is_lammps && has_velocities => {
                return file.wrong(
                    "the file has velocities, and does not name its units",
                    "add `units = \"real\"` (Å/fs) or `units = \"metal\"` (Å/ps) to [import]",
                );
            }
            (None, None) => own_time,
        };
        structure.cell = structure.cell.map(|cell| cell * length);
        structure.origin *= length;
        structure.positions.iter_mut().for_each(|position| *position *= length);
        structure.velocities.iter_mut().for_each(|velocity| *velocity *= length / time);
        // ASE's momenta are in √(eV u).
        structure.momenta.iter_mut().for_each(|momentum| *momentum *= EV.sqrt());
    }
    if structure.bonds > 0 {
        reader.note(format!(
            "the imported file's bonds ({}) are left out: only pair forces act",
            structure.bonds
        ));
    }
    if structure.constrained {
        reader.note(
            "the imported file's marks of fixed atoms, such as a `move_mask`, are left out: give those a species with `frozen = true`"
                .into(),
        );
    }
    if structure.charged {
        reader.note("the imported file's charges are left out: only pair forces act".into());
    }
    Some(Imported { section, file, structure, motion: motion? })
}

impl Imported<'_> {
    pub(super) fn types_in_use(&self) -> Vec<&AtomType> {
        let mut used = vec![false; self.structure.types.len()];
        self.structure.type_of.iter().for_each(|&kind| used[kind as usize] = true);
        self.structure.types.iter().zip(used).filter_map(|(kind, used)| used.then_some(kind)).collect()
    }

    pub(super) fn into_fill(self, roster: &Roster, species: &[Species], domain: &Domain) -> Option<Fill> {
        let Structure { cell, types, type_of, ids, mut positions, images, mut velocities, momenta, .. } =
            self.structure;
        let by_type: Vec<_> = types.iter().map(|kind| roster.of_type(kind)).collect();
        let kinds: Vec<u8> = type_of
            .iter()
            .map(|&kind| by_type[kind as usize].map(|index| index as u8))
            .collect::<Option<_>>()?;
        if velocities.is_empty() {
            velocities = momenta
                .iter()
                .zip(&kinds)
                .map(|(&momentum, &kind)| momentum / species[usize::from(kind)].mass)
                .collect();
        }
        if domain.dimensions == 2 {
            if positions.iter().any(|position| (position.z - positions[0].z).abs() > 1e-6) {
                return self.file.wrong(
                    "the file's atoms are not in one plane of constant z",
                    "use `dimensions = 3` in [box]",
                );
            }
            positions.iter_mut().chain(&mut velocities).for_each(|vector| vector.z = 0.0);
        }
        if let Some(fast) = velocities.iter().position(|velocity| velocity.abs().max_element() > LARGEST) {
            return self.file.wrong(
                format!("the velocity of particle {} is too large", fast + 1),
                "check the file and its units",
            );
        }
        // An image flag counts the file's own edges, so it holds only along those that still repeat.
        let kept = IVec3::from([0, 1, 2].map(|axis| {
            i32::from(
                domain.is_periodic(axis) && cell.is_some_and(|cell| cell.col(axis) == domain.cell.col(axis)),
            )
        }));
        for (position, image) in positions.iter_mut().zip(images) {
            *position += domain.cell * (IVec3::from(image) * kept).as_dvec3();
        }
        let placement = Placement::Listed(Listed { positions, velocities, species: kinds, ids });
        Some(self.motion.fill(self.section.key.join("file"), Vec::new(), placement, Region::EVERYWHERE, None))
    }
}
