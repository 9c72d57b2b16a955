//! Reads `[import]`, and converts the file's numbers to the model's units.

mod bonding;

use glam::{DMat3, DVec3, IVec3};

use super::fills::Motion;
use super::joints::Joints;
use super::molecules::Library;
use super::species::Roster;
use crate::formats::{self, ATOM_STYLES, Format, Hints};
use crate::md::model::{Fill, Listed, Placement, Species};
use crate::scene::reader::{Entry, LARGEST, Section};
use crate::space::{Domain, Region, Side};
use crate::structure::{AtomType, Structure};
use crate::topology::{Family, Template};
use crate::units::{EV, FEMTOSECOND, KILOCALORIE, Units};
use crate::words::quoted;

/// LAMMPS's unit systems, each with its units of time and of energy. Their lengths are Å and their masses g/mol.
const UNITS: [(&str, [f64; 2]); 2] = [("real", [FEMTOSECOND, KILOCALORIE]), ("metal", [1.0, EV])];
pub(super) const UNNAMED_UNITS: &str = "the file has coefficients, and does not name its units";
pub(super) const NAME_THE_UNITS: &str =
    "add `units = \"real\"` (kcal/mol, fs) or `units = \"metal\"` (eV, ps) to [import]";

pub(super) struct Imported<'a> {
    section: Section<'a>,
    file: Entry<'a>,
    /// In the model's units.
    pub structure: Structure,
    /// Whether its unit of energy is known.
    has_energies: bool,
    motion: Motion,
}

pub(super) fn read<'a>(entry: &Entry<'a>) -> Option<Imported<'a>> {
    let section = entry.section(&[
        "file",
        "format",
        "frame",
        "units",
        "atom_style",
        "molecule",
        "temperature",
        "velocity",
        "frozen",
    ])?;
    let format = section.optional("format", |format| format.choice(&Format::NAMES));
    let frame = section.optional("frame", |frame| frame.whole(i32::MIN.into(), i32::MAX.into()));
    let atom_style =
        section.optional("atom_style", |style| style.choice(&ATOM_STYLES.map(|name| (name, name))));
    let (system, motion) = (section.optional("units", |units| units.choice(&UNITS)), Motion::read(&section));
    let file = section.need("file", "give the path of a structure, a trajectory or a checkpoint")?;
    let hints = Hints { format: format?, frame: frame?.unwrap_or(0), atom_style: atom_style? };
    let (format, mut structure) = file.accept(formats::read(&file.state_path()?, &hints))?;

    let (reader, stated) = (section.reader, structure.units.as_deref());
    let mut has_energies = true;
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
        let [time, energy] = match (
            system?.filter(|_| is_lammps || format == Format::Xyz),
            stated.map(|stated| (stated, UNITS.iter().find(|known| known.0 == stated))),
        ) {
            (Some(system), _) | (None, Some((_, Some(&(_, system))))) => system,
            (None, Some((stated, None))) => {
                return file.wrong(
                    format!("the file is in {} units", quoted(stated)),
                    "use a file in `real` or `metal` units; for `lj`, set `units = \"reduced\"` at the top",
                );
            }
            (None, None) if is_lammps && has_velocities => {
                return file.wrong("the file has velocities, and does not name its units", NAME_THE_UNITS);
            }
            (None, None) => [own_time, if is_lammps { f64::NAN } else { 1.0 }],
        };
        structure.cell = structure.cell.map(|cell| cell * length);
        structure.origin *= length;
        structure.positions.iter_mut().for_each(|position| *position *= length);
        structure.velocities.iter_mut().for_each(|velocity| *velocity *= length / time);
        structure.topology.types.iter_mut().for_each(|kind| kind.law = kind.law.converted(length, energy));
        for kind in &mut structure.types {
            kind.lennard_jones =
                kind.lennard_jones.map(|[sigma, epsilon]| [sigma * length, epsilon * energy]);
        }
        has_energies = energy.is_finite();
        // ASE's momenta are in √(eV u).
        structure.momenta.iter_mut().for_each(|momentum| *momentum *= EV.sqrt());
    }
    let is_usable = |[sigma, epsilon]: [f64; 2]| {
        (epsilon.is_nan() || (0.0..LARGEST).contains(&epsilon))
            && (sigma > 0.0 || epsilon == 0.0)
            && (0.0..LARGEST).contains(&sigma)
    };
    structure
        .types
        .iter_mut()
        .for_each(|kind| kind.lennard_jones = kind.lennard_jones.filter(|&both| is_usable(both)));
    if structure.bonds > 0 && structure.topology.joints.is_empty() && section.get("molecule").is_none() {
        reader.note(format!(
            "the imported file's bonds ({}) are left out: only those of LAMMPS data are read, or set `import.molecule`",
            structure.bonds
        ));
    }
    if let Some(unread) = &structure.unread_pairs {
        reader.note(format!(
            "the imported file's {unread} are left out: give them in [pair], by `between` if need be"
        ));
    }
    if structure.constrained {
        reader.note(
            "the imported file's marks of fixed atoms, such as a `move_mask`, are left out: give those a species with `frozen = true`"
                .into(),
        );
    }
    Some(Imported { section, file, structure, has_energies, motion: motion? })
}

impl Imported<'_> {
    /// Those that need a species of their name.
    pub(super) fn types_in_use(&self) -> Vec<&AtomType> {
        let mut used = vec![false; self.structure.types.len()];
        self.structure
            .type_of
            .iter()
            .for_each(|&kind| used[kind as usize] = self.section.get("molecule").is_none());
        self.structure.types.iter().zip(used).filter_map(|(kind, used)| used.then_some(kind)).collect()
    }

    pub(super) fn has_bonds(&self) -> bool {
        self.section.get("molecule").is_some() || !self.structure.topology.joints.is_empty()
    }

    /// The box across whose sides the file may have cut its molecules, whatever the scene's is.
    /// One that is only a few bonds wide merely encloses them.
    fn source(&self, template: &Template) -> Option<Domain> {
        let Structure { cell, origin, periodic, .. } = self.structure;
        let cell = cell.map(|cell| DMat3 {
            z_axis: if cell.z_axis == DVec3::ZERO { DVec3::Z } else { cell.z_axis },
            ..cell
        });
        let mut source = Domain::new(
            3,
            origin,
            cell.filter(|cell| cell.determinant() != 0.0)?,
            [[Side::Open; 2]; 3],
            true,
        );
        let bonds = template.topology.types.iter().filter(|kind| kind.family == Family::Bond);
        let longest = bonds.map(|kind| kind.law.rest()).fold(0.0, f64::max);
        for axis in (0..3).filter(|&axis| periodic.is_none_or(|periodic| periodic[axis])) {
            if source.width(axis) > 3.0 * longest {
                source.sides[axis] = [Side::Periodic; 2];
            }
        }
        Some(source)
    }

    /// A box that is much larger is meant to be; one that is nearly the same is often left over from before a barostat.
    fn note_another_box(&self, domain: &Domain) {
        let Some(cell) = self.structure.cell else { return };
        let is_a_little_off = |axis: usize| {
            let change = (domain.cell.col(axis).length() / cell.col(axis).length() - 1.0).abs();
            domain.is_periodic(axis) && (1e-4..0.1).contains(&change)
        };
        if (0..3).any(is_a_little_off) {
            self.section.reader.note(
                "`box.size` differs a little from the imported box, and the atoms are not scaled to it: leave it out to take the file's".into(),
            );
        }
    }

    pub(super) fn into_fill(
        mut self,
        roster: &Roster,
        (joints, library): (&Joints, &Library),
        species: &[Species],
        domain: &Domain,
    ) -> Option<Fill> {
        let (kinds, template) = match self.section.get("molecule") {
            Some(name) => bonding::as_copies(&self.structure, &name, library.find(&name)?, roster)?,
            None => bonding::as_stated(&mut self, roster, joints)?,
        };
        let source = template.as_deref().and_then(|template| self.source(template));
        self.note_another_box(domain);
        let Structure { cell, ids, mut positions, images, mut velocities, momenta, .. } = self.structure;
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
        if let Some(template) = &template {
            for domain in source.iter().chain([domain]) {
                positions
                    .chunks_mut(template.atoms())
                    .for_each(|copy| template.graph.make_whole(domain, copy));
            }
        }
        let placement = Placement::Listed(Listed { positions, velocities, species: kinds, ids });
        let fill =
            self.motion.fill(self.section.key.join("file"), Vec::new(), placement, Region::EVERYWHERE, None);
        Some(Fill { template, ..fill })
    }
}
