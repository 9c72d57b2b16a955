//! Reads an AMBER topology (`.prmtop`, `.parm7`), including those of CHARMM force fields that chamber, ParmEd
//! and CHARMM-GUI write. AMBER's harmonic constants lack the factor of one half.

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::path::Path;

use super::sections::Sections;
use super::water::{self, Bond};
use crate::base::diagnostic::Diagnostic;
use crate::base::units::{ANGSTROM, KILOCALORIE};
use crate::io::formats::elements;
use crate::io::formats::force_field::{ForceFieldFile, TermCollector, are_distinct, count_mismatch};
use crate::io::structure::NonbondedSettings;
use crate::md::forces::bonded::cmap::MAX_CMAP_SIZE;
use crate::md::topology::{AtomLabels, BondedKind, BondedStyle, CosineTerm};

/// Charges are stored times the square root of Coulomb's constant, which has this value in AMBER's files
/// and the next in chamber's.
const CHARGE_UNIT: f64 = 18.2223;
const CHARMM_COULOMB_CONSTANT: f64 = 332.0716;
/// What 1-4 energies are divided by in a file that has no such sections.
const DEFAULT_SCEE: f64 = 1.2;
const DEFAULT_SCNB: f64 = 2.0;
/// Turns a constant K of K (r − r₀)² into the k of k/2 (r − r₀)².
const SPRING: f64 = 2.0 * KILOCALORIE / (ANGSTROM * ANGSTROM);

/// The starts of the names of sections that hold physics which Meniscus lacks.
const UNSUPPORTED: [(&str, &str); 9] = [
    ("AMOEBA", "the AMOEBA force field"),
    ("POLARIZABILITY", "polarizable atoms"),
    ("POL_GAUSS", "polarizable Gaussian multipoles"),
    ("LENNARD_JONES_CCOEF", "the 12-6-4 potential"),
    ("LENNARD_JONES_DCOEF", "the 12-6-4 potential"),
    ("LES_", "locally enhanced sampling"),
    ("CAP_INFO", "a solvent cap"),
    ("PERT_", "a perturbed topology"),
    ("VIRTUAL_SITE", "custom virtual sites"),
];

/// Positions in the section `POINTERS`.
const ATOMS: usize = 0;
const LJ_TYPES: usize = 1;
const BONDS: [usize; 2] = [2, 12];
const ANGLES: [usize; 2] = [4, 13];
const DIHEDRALS: [usize; 2] = [6, 14];
const EXCLUSIONS: usize = 10;
const RESIDUES: usize = 11;
const BOND_TYPES: usize = 15;
const ANGLE_TYPES: usize = 16;
const DIHEDRAL_TYPES: usize = 17;
const BOX_KIND: usize = 27;

struct Prmtop {
    sections: Sections,
    atom_count: usize,
    terms: TermCollector,
}

/// One entry of a list of bonded terms.
struct Entry<const N: usize> {
    atoms: [u32; N],
    /// The index of its parameters.
    parameters: usize,
    /// In a dihedral, a minus sign on the third atom means no 1-4 pair, and on the fourth an improper.
    is_negative: [bool; N],
}

/// The c12 and c6 of each ordered pair of Lennard-Jones types, row by row.
struct LjTable {
    size: usize,
    coefficients: Vec<[f64; 2]>,
}

impl LjTable {
    fn get(&self, a: usize, b: usize) -> [f64; 2] {
        self.coefficients[a * self.size + b]
    }
}

pub(in crate::io::formats) fn read(path: &Path, atom_count: usize) -> Result<ForceFieldFile, Diagnostic> {
    let sections = Sections::read(path)?;
    for (start, what) in UNSUPPORTED {
        let is_in_use = |name: &&str| {
            name.starts_with(start)
                && sections.all_numbers(name).is_ok_and(|all| all.iter().any(|&value| value != 0.0))
        };
        if let Some(name) = sections.names().filter(is_in_use).min() {
            return Err(sections.error(
                name,
                format!("the section `{name}` is for {what}, which is not supported"),
                "build the system with a force field that does without it",
            ));
        }
    }
    let stated = sections.count("POINTERS", ATOMS)?;
    if stated != atom_count {
        return Err(count_mismatch(
            |message| sections.located("POINTERS", message),
            stated as u64,
            atom_count,
        ));
    }
    Prmtop { sections, atom_count, terms: TermCollector::default() }.build()
}

impl Prmtop {
    fn pointer(&self, position: usize) -> Result<usize, Diagnostic> {
        self.sections.count("POINTERS", position)
    }

    fn build(mut self) -> Result<ForceFieldFile, Diagnostic> {
        let count = self.atom_count;
        let is_periodic = self.pointer(BOX_KIND)? > 0;
        let is_charmm = self.sections.has("CTITLE") || self.sections.has("LENNARD_JONES_14_ACOEF");
        // These are not needed, but a short one shows that the file has lost its end, and any CMAP terms with
        // it.
        for name in ["RADII", "SCREEN", "JOIN_ARRAY", "IROTAT"] {
            self.sections.optional_numbers(name, count)?;
        }
        let charge_unit = if is_charmm { CHARMM_COULOMB_CONSTANT.sqrt() } else { CHARGE_UNIT };
        self.terms.topology.charges =
            self.sections.numbers("CHARGE", count)?.iter().map(|charge| charge / charge_unit).collect();
        let masses = self.sections.numbers("MASS", count)?.to_vec();
        let labels = self.labels(&masses)?;
        let lj = self.lj_table("LENNARD_JONES")?;
        let to_index = |&number: &f64| self.sections.index("ATOM_TYPE_INDEX", number, lj.size);
        let lj_type_of: Vec<_> = self
            .sections
            .numbers("ATOM_TYPE_INDEX", count)?
            .iter()
            .map(to_index)
            .collect::<Result<_, _>>()?;

        self.add_bonds_and_angles(&labels, &masses)?;
        self.add_exclusions()?;
        let own_table = is_charmm.then(|| self.lj_table("LENNARD_JONES_14")).transpose()?;
        self.add_dihedrals(own_table.as_ref().unwrap_or(&lj), &lj_type_of, &masses)?;
        if is_charmm {
            self.add_urey_bradley()?;
            self.add_charmm_impropers()?;
        }
        for prefix in ["CMAP", "CHARMM_CMAP"] {
            self.add_cmap(prefix)?;
        }

        // An atom type is a name and a Lennard-Jones type. Tools that edit a file may give a name several.
        let mut numbers = HashMap::new();
        let mut names: Vec<String> = Vec::new();
        let mut lj_types = Vec::new();
        let mut type_of = Vec::with_capacity(count);
        for (name, &lj_type) in self.sections.words("AMBER_ATOM_TYPE", count)?.iter().zip(&lj_type_of) {
            type_of.push(*numbers.entry((name, lj_type)).or_insert_with(|| {
                let is_taken = names.iter().take(1000).any(|known| known == name);
                names.push(if is_taken { format!("{name}_{}", lj_type + 1) } else { name.clone() });
                lj_types.push(lj_type);
                names.len() as u32 - 1
            }));
        }
        let mut file = ForceFieldFile {
            type_of,
            topology: self.terms.finish(&masses),
            masses,
            labels: Some(labels),
            is_periodic: Some(is_periodic),
            ..ForceFieldFile::default()
        };
        // AMBER's programs apply the dispersion correction unless told otherwise. CHARMM's do not.
        let settings =
            NonbondedSettings { tail: (!is_charmm).then_some(true), ..NonbondedSettings::default() };
        file.set_types(&names, settings, |a, b| lj.get(lj_types[a], lj_types[b]))
            .map_err(|error| self.sections.error("LENNARD_JONES_ACOEF", error.message, &error.help))?;
        Ok(file)
    }

    fn labels(&self, masses: &[f64]) -> Result<AtomLabels, Diagnostic> {
        let sections = &self.sections;
        let count = self.pointer(RESIDUES)?;
        let names = sections.words("ATOM_NAME", self.atom_count)?;
        let atomic_numbers = sections.optional_numbers("ATOMIC_NUMBER", self.atom_count)?;
        let residue_names = sections.words("RESIDUE_LABEL", count)?;
        let starts = sections.numbers("RESIDUE_POINTER", count)?;
        let numbers = sections.numbers("RESIDUE_NUMBER", count).ok();
        let chains = sections.words("RESIDUE_CHAINID", count).ok();
        let mut labels = AtomLabels::default();
        for (atom, name) in names.iter().enumerate() {
            let next = labels.residues.len();
            if starts.get(next) == Some(&(atom as f64 + 1.0)) {
                let chain = chains.and_then(|chains| chains[next].chars().next()).unwrap_or(' ');
                labels.start_residue(
                    &residue_names[next],
                    numbers.map_or(next as i64 + 1, |numbers| numbers[next] as i64),
                    chain,
                );
            } else if next == 0 {
                break;
            }
            let stated =
                atomic_numbers.and_then(|numbers| elements::with_atomic_number(numbers[atom] as i64));
            labels.push(
                name,
                stated
                    .or_else(|| elements::guess(name, masses[atom]))
                    .filter(|_| masses[atom] > 0.0)
                    .unwrap_or(""),
            );
        }
        if labels.residues.len() != count || labels.len() != self.atom_count {
            return Err(sections.error(
                "RESIDUE_POINTER",
                "the residues' first atoms do not rise from 1",
                "the file is damaged: write it again",
            ));
        }
        Ok(labels)
    }

    fn lj_table(&self, prefix: &str) -> Result<LjTable, Diagnostic> {
        const INDEX: &str = "NONBONDED_PARM_INDEX";
        let sections = &self.sections;
        let size = self.pointer(LJ_TYPES)?;
        let repulsions = sections.numbers(&format!("{prefix}_ACOEF"), size * (size + 1) / 2)?;
        let attractions = sections.numbers(&format!("{prefix}_BCOEF"), repulsions.len())?;
        let has_hydrogen_bonds = ["HBOND_ACOEF", "HBOND_BCOEF"]
            .iter()
            .any(|name| sections.all_numbers(name).is_ok_and(|all| all.iter().any(|&value| value != 0.0)));
        let of_pair = |&number: &f64| match number < 0.0 {
            true if has_hydrogen_bonds => Err(sections.error(
                "HBOND_ACOEF",
                "the 10-12 potential for hydrogen bonds is not supported",
                "use a force field from 1994 or later",
            )),
            true => Ok([0.0; 2]),
            false => {
                let k = sections.index(INDEX, number, repulsions.len())?;
                Ok([repulsions[k] * ANGSTROM.powi(12), attractions[k] * ANGSTROM.powi(6)]
                    .map(|value| value * KILOCALORIE))
            }
        };
        Ok(LjTable {
            size,
            coefficients: sections
                .numbers(INDEX, size * size)?
                .iter()
                .map(of_pair)
                .collect::<Result<_, _>>()?,
        })
    }

    /// Reads a list of `count` terms. `atom_number` turns the magnitude of a value into an atom's number from
    /// 1.
    fn entries<const N: usize>(
        &self,
        name: &str,
        count: usize,
        parameter_count: usize,
        atom_number: fn(f64) -> f64,
    ) -> Result<Vec<Entry<N>>, Diagnostic> {
        let sections = &self.sections;
        let entry = |values: &[f64]| {
            let mut atoms = [0; N];
            for (atom, value) in atoms.iter_mut().zip(values) {
                *atom = sections.index(name, atom_number(value.abs()), self.atom_count)? as u32;
            }
            if !are_distinct(&atoms) {
                return Err(sections.error(
                    name,
                    format!("a term of `{name}` names atom {} and another atom twice", atoms[0] + 1),
                    "the file is damaged: write it again",
                ));
            }
            Ok(Entry {
                atoms,
                parameters: sections.index(name, values[N], parameter_count)?,
                is_negative: std::array::from_fn(|k| values[k] < 0.0),
            })
        };
        sections.numbers(name, count * (N + 1))?.chunks(N + 1).map(entry).collect()
    }

    /// The terms with hydrogen and those without. These lists hold three times each atom's index.
    fn amber_entries<const N: usize>(
        &self,
        prefix: &str,
        counts: [usize; 2],
        parameter_count: usize,
    ) -> Result<Vec<Entry<N>>, Diagnostic> {
        let mut all = Vec::new();
        for (suffix, pointer) in ["INC_HYDROGEN", "WITHOUT_HYDROGEN"].into_iter().zip(counts) {
            all.extend(self.entries(
                &format!("{prefix}_{suffix}"),
                self.pointer(pointer)?,
                parameter_count,
                |value| value / 3.0 + 1.0,
            )?);
        }
        Ok(all)
    }

    fn add_bonds_and_angles(&mut self, labels: &AtomLabels, masses: &[f64]) -> Result<(), Diagnostic> {
        let sections = &self.sections;
        let constants = sections.numbers("BOND_FORCE_CONSTANT", self.pointer(BOND_TYPES)?)?;
        let lengths = sections.numbers("BOND_EQUIL_VALUE", constants.len())?;
        let bond = |Entry { atoms, parameters, .. }| Bond {
            atoms,
            k: constants[parameters] * SPRING,
            length: lengths[parameters] * ANGSTROM,
        };
        let bonds: Vec<_> =
            self.amber_entries("BONDS", BONDS, constants.len())?.into_iter().map(bond).collect();

        let constants = sections.numbers("ANGLE_FORCE_CONSTANT", self.pointer(ANGLE_TYPES)?)?;
        let rest_angles = sections.numbers("ANGLE_EQUIL_VALUE", constants.len())?;
        let mut angles = self.amber_entries::<3>("ANGLES", ANGLES, constants.len())?;
        angles.retain(|angle| angle.atoms.iter().all(|&atom| masses[atom as usize] != 0.0));
        let at_atom: HashMap<_, _> =
            angles.iter().map(|angle| (angle.atoms[1], rest_angles[angle.parameters])).collect();
        let is_rigid = water::add_bonds(
            &bonds,
            &labels.elements,
            masses,
            |atom| at_atom.get(&atom).copied(),
            &mut self.terms,
        )
        .map_err(|atom| {
            let message = format!(
                "atom {} ({} of {}) is an extra point outside water, which is not supported",
                atom + 1,
                labels.name(atom as usize),
                labels.residue(atom as usize).name
            );
            sections.error(
                "MASS",
                message,
                "convert the system to a GROMACS or an OpenMM topology, which states where \
                 its virtual sites are",
            )
        })?;
        for Entry { atoms, parameters, .. } in
            angles.into_iter().filter(|angle| !is_rigid[angle.atoms[1] as usize])
        {
            let style = BondedStyle::HarmonicAngle {
                k: 2.0 * KILOCALORIE * constants[parameters],
                angle: rest_angles[parameters],
            };
            self.terms.add(BondedKind::Angle, &atoms, style);
        }
        Ok(())
    }

    fn add_exclusions(&mut self) -> Result<(), Diagnostic> {
        const LIST: &str = "EXCLUDED_ATOMS_LIST";
        let sections = &self.sections;
        let mut rest = sections.numbers(LIST, self.pointer(EXCLUSIONS)?)?;
        for (atom, &count) in (0..).zip(sections.numbers("NUMBER_EXCLUDED_ATOMS", self.atom_count)?) {
            let too_short = || {
                sections.error(
                    LIST,
                    "there are fewer exclusions than `NUMBER_EXCLUDED_ATOMS` counts",
                    "the file is damaged: write it again",
                )
            };
            // An atom without exclusions has a single 0.
            for &number in rest
                .split_off(..count as usize)
                .ok_or_else(too_short)?
                .iter()
                .filter(|&&number| number != 0.0)
            {
                let other = sections.index(LIST, number, self.atom_count)? as u32;
                if other != atom {
                    self.terms.exclude([atom, other]);
                }
            }
        }
        Ok(())
    }

    fn add_dihedrals(
        &mut self,
        lj: &LjTable,
        lj_type_of: &[usize],
        masses: &[f64],
    ) -> Result<(), Diagnostic> {
        let sections = &self.sections;
        let count = self.pointer(DIHEDRAL_TYPES)?;
        let constants = sections.numbers("DIHEDRAL_FORCE_CONSTANT", count)?;
        let multiplicities = sections.numbers("DIHEDRAL_PERIODICITY", count)?;
        let phases = sections.numbers("DIHEDRAL_PHASE", count)?;
        let coulomb_divisors = sections.optional_numbers("SCEE_SCALE_FACTOR", count)?;
        let lj_divisors = sections.optional_numbers("SCNB_SCALE_FACTOR", count)?;
        for Entry { atoms, parameters: k, is_negative } in
            self.amber_entries::<4>("DIHEDRALS", DIHEDRALS, count)?
        {
            let cosine = vec![CosineTerm {
                k: constants[k] * KILOCALORIE,
                n: multiplicities[k].abs().round(),
                phase: phases[k],
            }];
            match is_negative[3] {
                _ if constants[k] == 0.0 => {}
                true => self.terms.add(BondedKind::Improper, &atoms, BondedStyle::PeriodicImproper(cosine)),
                false => self.terms.add(BondedKind::Dihedral, &atoms, BondedStyle::PeriodicDihedral(cosine)),
            }
            let ends = [atoms[0], atoms[3]];
            if !is_negative[2] && !is_negative[3] && ends.iter().all(|&atom| masses[atom as usize] != 0.0) {
                let scale = |divisors: Option<&[f64]>, default: f64| {
                    Some(divisors.map_or(default, |all| all[k]))
                        .filter(|&divisor| divisor != 0.0)
                        .map_or(0.0, f64::recip)
                };
                let coefficients = lj.get(lj_type_of[ends[0] as usize], lj_type_of[ends[1] as usize]);
                self.terms.exclude(ends);
                self.terms.add_pair(
                    ends,
                    scale(coulomb_divisors, DEFAULT_SCEE),
                    coefficients.map(|value| value * scale(lj_divisors, DEFAULT_SCNB)),
                );
            }
        }
        Ok(())
    }

    /// The file lists only the ends of each spring, so its angle is looked up.
    fn add_urey_bradley(&mut self) -> Result<(), Diagnostic> {
        const NAME: &str = "CHARMM_UREY_BRADLEY";
        const COUNT: &str = "CHARMM_UREY_BRADLEY_COUNT";
        let sections = &self.sections;
        let constants = sections.numbers("CHARMM_UREY_BRADLEY_FORCE_CONSTANT", sections.count(COUNT, 1)?)?;
        let lengths = sections.numbers("CHARMM_UREY_BRADLEY_EQUIL_VALUE", constants.len())?;
        let angles = self.terms.topology.typed_terms().filter(|term| term.1.kind == BondedKind::Angle);
        let middles: HashMap<_, _> = angles
            .flat_map(|(atoms, _)| [([atoms[0], atoms[2]], atoms[1]), ([atoms[2], atoms[0]], atoms[1])])
            .collect();
        for Entry { atoms: [first, last], parameters, .. } in
            self.entries(NAME, sections.count(COUNT, 0)?, constants.len(), |number| number)?
        {
            let no_angle = || {
                sections.error(
                    NAME,
                    format!(
                        "the Urey–Bradley term between atoms {} and {} belongs to no angle",
                        first + 1,
                        last + 1
                    ),
                    "write the file again",
                )
            };
            if constants[parameters] != 0.0 {
                let style = BondedStyle::CharmmAngle {
                    k: 0.0,
                    angle: 0.0,
                    spring_k: constants[parameters] * SPRING,
                    length: lengths[parameters] * ANGSTROM,
                };
                self.terms.add(
                    BondedKind::Angle,
                    &[first, *middles.get(&[first, last]).ok_or_else(no_angle)?, last],
                    style,
                );
            }
        }
        Ok(())
    }

    fn add_charmm_impropers(&mut self) -> Result<(), Diagnostic> {
        let sections = &self.sections;
        let constants = sections
            .numbers("CHARMM_IMPROPER_FORCE_CONSTANT", sections.count("CHARMM_NUM_IMPR_TYPES", 0)?)?;
        let phases = sections.numbers("CHARMM_IMPROPER_PHASE", constants.len())?;
        // Some programs write degrees here and others radians. CHARMM's own angles are 0° and 180°.
        let is_in_degrees = phases.iter().any(|phase| phase.abs() > TAU);
        for Entry { atoms, parameters, .. } in self.entries::<4>(
            "CHARMM_IMPROPERS",
            sections.count("CHARMM_NUM_IMPROPERS", 0)?,
            constants.len(),
            |number| number,
        )? {
            let angle = if is_in_degrees { phases[parameters].to_radians() } else { phases[parameters] };
            let style = BondedStyle::HarmonicImproper {
                k: 2.0 * KILOCALORIE * constants[parameters],
                angle,
                is_unsigned: false,
            };
            self.terms.add(BondedKind::Improper, &atoms, style);
        }
        Ok(())
    }

    fn add_cmap(&mut self, prefix: &str) -> Result<(), Diagnostic> {
        let sections = &self.sections;
        if !sections.names().any(|name| name.starts_with(prefix)) {
            return Ok(());
        }
        let [counts, resolutions] = ["COUNT", "RESOLUTION"].map(|suffix| format!("{prefix}_{suffix}"));
        let mut type_indices = Vec::new();
        for (number, &size) in (1..).zip(sections.numbers(&resolutions, sections.count(&counts, 1)?)?) {
            let size = sections.index(&resolutions, size, MAX_CMAP_SIZE)? + 1;
            let energies = sections.numbers(&format!("{prefix}_PARAMETER_{number:02}"), size * size)?;
            type_indices.push(self.terms.type_index(
                BondedKind::Cmap,
                BondedStyle::Cmap(energies.iter().map(|energy| energy * KILOCALORIE).collect()),
            ));
        }
        for Entry { atoms, parameters, .. } in self.entries::<5>(
            &format!("{prefix}_INDEX"),
            sections.count(&counts, 0)?,
            type_indices.len(),
            |number| number,
        )? {
            self.terms.topology.add_term(&atoms, type_indices[parameters]);
        }
        Ok(())
    }
}
