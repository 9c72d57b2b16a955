//! Builds one `[ moleculetype ]` of a GROMACS topology from its lines and the force field's tables.

use std::collections::HashSet;

use glam::DVec3;

use super::parameters::{AtomTypeEntry, Defaults, Parameters, TypeEntry, WILDCARD};
use super::preprocessor::Line;
use super::styles::TermSection;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{counted, quoted};
use crate::io::formats::elements;
use crate::io::formats::force_field::{TermCollector, are_distinct};
use crate::md::topology::{AtomLabels, BondedKind, BondedStyle, SiteDefinition, Topology};

/// The most atoms that `nrexcl` may exclude from one atom. An all-atom force field has about 30.
const MAX_EXCLUSIONS: usize = 500;

/// The lines of a molecule type, which are only interpreted if the system has such molecules.
pub(super) struct MoleculeLines<'a> {
    /// The line with its name and `nrexcl`.
    pub heading: &'a Line,
    /// Each line, after the name of its section.
    pub lines: Vec<(&'a str, &'a Line)>,
}

pub(super) struct MoleculeType<'a> {
    pub types: Vec<&'a AtomTypeEntry<'a>>,
    pub masses: Vec<f64>,
    pub labels: AtomLabels,
    pub topology: Topology,
    pub position_restraints: Vec<(u32, DVec3)>,
}

struct MoleculeBuilder<'a, 'b> {
    parameters: &'a Parameters<'a>,
    defaults: &'a Defaults,
    molecule: MoleculeType<'a>,
    terms: TermCollector,
    /// By atom: its partners in the chemical bonds, from which `nrexcl` generates exclusions.
    partners: Vec<Vec<u32>>,
    seen_impropers: &'b mut SeenImpropers<'a>,
}

/// The atom types of the impropers so far, over all molecule types.
pub(super) type SeenImpropers<'a> = HashSet<Vec<&'a str>>;

impl<'a> MoleculeLines<'a> {
    pub(super) fn atom_count(&self) -> usize {
        self.lines.iter().filter(|(section, _)| *section == "atoms").count()
    }

    pub(super) fn build(
        &self,
        parameters: &'a Parameters<'a>,
        seen_impropers: &mut SeenImpropers<'a>,
    ) -> Result<MoleculeType<'a>, Diagnostic> {
        let [name, excluded_bonds, ..] = self.heading.words()[..] else {
            return Err(self.heading.too_short("the molecule's name and `nrexcl`"));
        };
        let molecule = MoleculeType {
            types: Vec::new(),
            masses: Vec::new(),
            labels: AtomLabels::default(),
            topology: Topology::default(),
            position_restraints: Vec::new(),
        };
        let mut builder = MoleculeBuilder {
            parameters,
            defaults: parameters.defaults(self.heading)?,
            molecule,
            terms: TermCollector::default(),
            partners: Vec::new(),
            seen_impropers,
        };
        // `pdb2gmx` names a chain as in `Protein_chain_A`.
        let chain = name.rsplit_once("_chain_").and_then(|(_, letter)| letter.chars().next()).unwrap_or(' ');
        for &(section, line) in &self.lines {
            let words = line.words();
            match section {
                "atoms" => builder.add_atom(line, &words, chain)?,
                "bonds" => builder.add_term(TermSection::Bonds, line, &words)?,
                "constraints" => builder.add_term(TermSection::Constraints, line, &words)?,
                "angles" => builder.add_term(TermSection::Angles, line, &words)?,
                "dihedrals" => builder.add_term(TermSection::Dihedrals, line, &words)?,
                "pairs" => builder.add_pair(line, &words)?,
                "cmap" => builder.add_cmap(line, &words)?,
                "settles" => builder.add_settle(line, &words)?,
                "virtual_sites2" | "dummies2" => builder.add_site(line, &words, 2)?,
                "virtual_sites3" | "dummies3" => builder.add_site(line, &words, 3)?,
                "position_restraints" => builder.add_position_restraint(line, &words)?,
                "exclusions" => {
                    let atom = builder.atom(line, words[0])?;
                    for word in &words[1..] {
                        let other = builder.atom(line, word)?;
                        if other != atom {
                            builder.terms.exclude([atom, other]);
                        }
                    }
                }
                _ => {
                    return Err(line.error(
                        format!(
                            "the section {} of the molecule {} is not supported",
                            quoted(&format!("[ {section} ]")),
                            quoted(name)
                        ),
                        "check its spelling; or remove it, or the macro that switches it on",
                    ));
                }
            }
        }
        builder
            .exclude_neighbors(self.heading.integer(excluded_bonds, "a number of bonds")?, self.heading)?;
        Ok(MoleculeType { topology: builder.terms.finish(&builder.molecule.masses), ..builder.molecule })
    }
}

impl<'a> MoleculeBuilder<'a, '_> {
    fn add_atom(&mut self, line: &Line, words: &[&str], chain: char) -> Result<(), Diagnostic> {
        let [number, type_name, residue_number, residue, name, rest @ ..] = words else {
            return Err(line.too_short(
                "the atom's number, its type, the residue's number and name, and the atom's name",
            ));
        };
        let molecule = &mut self.molecule;
        if line.integer::<usize>(number, "the number of an atom")? != molecule.types.len() + 1 {
            return Err(line.error(
                format!(
                    "this atom has the number {number}, but is atom {} of its molecule",
                    molecule.types.len() + 1
                ),
                "number the atoms 1, 2, 3 and so on",
            ));
        }
        let atom_type = self.parameters.atom_type(type_name, line)?;
        let column =
            |column: usize, default: f64| rest.get(column).map_or(Ok(default), |word| line.real(word));
        let mass = column(2, atom_type.mass)?;
        self.terms.topology.charges.push(column(1, atom_type.charge)?);
        // An insertion code may follow the number, and makes another residue.
        let digits = residue_number.trim_end_matches(char::is_alphabetic);
        molecule.labels.enter_residue(residue, line.integer(digits, "the number of a residue")?, chain);
        let element =
            elements::with_atomic_number(atom_type.atomic_number).or_else(|| elements::guess(name, mass));
        molecule.labels.push(name, element.filter(|_| mass > 0.0).unwrap_or(""));
        molecule.types.push(atom_type);
        molecule.masses.push(mass);
        self.partners.push(Vec::new());
        Ok(())
    }

    fn atom(&self, line: &Line, word: &str) -> Result<u32, Diagnostic> {
        let count = self.molecule.types.len();
        match line.integer::<u32>(word, "the number of an atom")? {
            number if (1..=count).contains(&(number as usize)) => Ok(number - 1),
            number => Err(line.error(
                format!("there is no atom {number} in this molecule of {}", counted(count as u64, "atom")),
                "check that the line belongs to the [ moleculetype ] above it",
            )),
        }
    }

    /// The first `count` columns as atoms, the function type, which is 1 by default, and the parameters.
    fn columns(
        &self,
        line: &Line,
        words: &[&str],
        count: usize,
    ) -> Result<(Vec<u32>, u32, Vec<f64>), Diagnostic> {
        let atoms = words.get(..count).ok_or_else(|| {
            line.too_short(&format!("{} and the function type", counted(count as u64, "atom")))
        })?;
        let atoms = atoms.iter().map(|word| self.atom(line, word)).collect::<Result<Vec<_>, _>>()?;
        if !are_distinct(&atoms) {
            return Err(line.error("this term names an atom twice", "correct it"));
        }
        let function = words.get(count).map_or(Ok(1), |word| line.integer(word, "a function type"))?;
        Ok((atoms, function, line.reals(words.get(count + 1..).unwrap_or_default())?))
    }

    fn missing_parameters(line: &Line, what: &str, names: &[&str], table: &str) -> Diagnostic {
        line.error(
            format!(
                "the force field has no parameters for this {what} of the atom types {}",
                quoted(&names.join(" "))
            ),
            format!("add them to [ {table}types ], or to this line"),
        )
    }

    fn add_term(&mut self, section: TermSection, line: &Line, words: &[&str]) -> Result<(), Diagnostic> {
        let (mut atoms, function, own) = self.columns(line, words, section.atom_count())?;
        let count = section.parameter_count(function, line)?;
        // Further numbers are those of the B state of a free-energy calculation.
        let first_state = |all: Vec<f64>, line: &Line| {
            all.get(..count)
                .map(<[f64]>::to_vec)
                .ok_or_else(|| line.too_short(&counted(count as u64, "parameter")))
        };
        let mut sets = Vec::new();
        if !own.is_empty() || count == 0 {
            sets.push(first_state(own, line)?);
        } else {
            let names: Vec<_> =
                atoms.iter().map(|&atom| self.molecule.types[atom as usize].bonded_name).collect();
            let entry = self
                .parameters
                .bonded(section, function, &names)
                .ok_or_else(|| Self::missing_parameters(line, section.noun(), &names, section.noun()))?;
            for &(source, first) in &entry.lines {
                sets.push(first_state(source.reals(&source.words()[first..])?, source)?);
            }
            if line.has_leap_order && section == TermSection::Dihedrals && function == 4 {
                self.reorder_as_leap(&mut atoms, &names, entry);
            }
        }
        if matches!((section, function), (TermSection::Bonds, 1 | 5) | (TermSection::Constraints, 1)) {
            self.partners[atoms[0] as usize].push(atoms[1]);
            self.partners[atoms[1] as usize].push(atoms[0]);
        }
        for (kind, style) in sets.iter().filter_map(|set| section.style(function, set)) {
            match style {
                BondedStyle::BondConstraint { length } => self.terms.constrain([atoms[0], atoms[1]], length),
                style => self.terms.add(kind, &atoms, style),
            }
        }
        Ok(())
    }

    /// Orders an improper's atoms as AMBER's LEaP does, which changes its angle. The third atom is the
    /// central one. The others are sorted by their types in the matching entry, with wildcards first, and
    /// then by number. As in `grompp`, the first improper of each combination of types keeps its order.
    fn reorder_as_leap(&mut self, atoms: &mut [u32], names: &[&'a str], entry: &TypeEntry<'a>) {
        let is_forward =
            entry.names.iter().zip(names).all(|(pattern, name)| [WILDCARD, name].contains(pattern));
        let blank = |&name: &&'a str| if name == WILDCARD { "" } else { name };
        let mut typed: Vec<_> = entry.names.iter().map(blank).collect();
        if !is_forward {
            typed.reverse();
        }
        let mut typed: Vec<_> = typed.into_iter().zip(atoms.iter().copied()).collect();
        if (typed[0].0, typed[1].0) > (typed[3].0, typed[2].0) {
            typed.reverse();
        }
        if !self.seen_impropers.insert(typed.iter().map(|&(name, _)| name).collect()) {
            let center = typed.remove(2);
            typed.sort_unstable();
            typed.insert(2, center);
        }
        atoms.iter_mut().zip(typed).for_each(|(atom, (_, sorted))| *atom = sorted);
    }

    fn add_pair(&mut self, line: &Line, words: &[&str]) -> Result<(), Diagnostic> {
        let (atoms, function, own) = self.columns(line, words, 2)?;
        let [a, b] = [0, 1].map(|k| self.molecule.types[atoms[k] as usize]);
        let product: f64 = atoms.iter().map(|&atom| self.terms.topology.charges[atom as usize]).product();
        let usual_scale = self.defaults.coulomb_14_scale;
        let (coulomb_scale, coefficients) =
            match (function, &own[..]) {
                (1, []) => (
                    usual_scale,
                    self.defaults.pair(self.parameters, a, b).ok_or_else(|| {
                        Self::missing_parameters(line, "1-4 pair", &[a.name, b.name], "pair")
                    })?,
                ),
                (1, &[v, w, ..]) => (usual_scale, self.defaults.coefficients([v, w])),
                (2, &[scale, first, second, v, w]) if product != 0.0 || scale * first * second == 0.0 => (
                    if product == 0.0 { 0.0 } else { scale * first * second / product },
                    self.defaults.coefficients([v, w]),
                ),
                _ => return Err(line.error(
                    "this form of 1-4 pair is not supported",
                    "use function 1 with no parameters or two, or function 2 with five between charged atoms",
                )),
            };
        self.terms.add_pair([atoms[0], atoms[1]], coulomb_scale, coefficients);
        Ok(())
    }

    fn add_cmap(&mut self, line: &Line, words: &[&str]) -> Result<(), Diagnostic> {
        let (atoms, ..) = self.columns(line, words, 5)?;
        let of_atom = |&atom: &u32| {
            (
                self.molecule.types[atom as usize].bonded_name,
                self.molecule.labels.residue(atom as usize).name.as_str(),
            )
        };
        let described: Vec<_> = atoms.iter().map(of_atom).collect();
        let names: Vec<_> = described.iter().map(|&(name, _)| name).collect();
        let entry = self
            .parameters
            .cmap(&described)
            .ok_or_else(|| Self::missing_parameters(line, "CMAP term", &names, "cmap"))?;
        self.terms.add(BondedKind::Cmap, &atoms, BondedStyle::Cmap(entry.energies.clone()));
        Ok(())
    }

    fn add_settle(&mut self, line: &Line, words: &[&str]) -> Result<(), Diagnostic> {
        let (atoms, _, lengths) = self.columns(line, words, 1)?;
        let [to_hydrogen, between_hydrogens] = lengths[..] else {
            return Err(line.too_short("the oxygen, the function type, and the O–H and H–H distances"));
        };
        let oxygen = atoms[0];
        let last = self.atom(line, &(oxygen + 3).to_string())?;
        self.terms.constrain([oxygen, oxygen + 1], to_hydrogen);
        self.terms.constrain([oxygen, last], to_hydrogen);
        self.terms.constrain([oxygen + 1, last], between_hydrogens);
        Ok(())
    }

    fn add_site(&mut self, line: &Line, words: &[&str], parent_count: usize) -> Result<(), Diagnostic> {
        let (atoms, function, numbers) = self.columns(line, words, 1 + parent_count)?;
        let (weights, distance) = match (parent_count, function, &numbers[..]) {
            (2, 1, &[a, ..]) => ([a, 0.0, 0.0], 0.0),
            (2, 2, &[distance, ..]) if distance != 0.0 => ([1.0, 0.0, 0.0], distance),
            (3, 1, &[a, b, ..]) => ([a, b, 0.0], 0.0),
            (3, 2, &[a, distance, ..]) if distance != 0.0 => ([1.0 - a, a, 0.0], distance),
            (3, 4, &[a, b, c, ..]) => ([a, b, c], 0.0),
            _ => {
                return Err(line.error(
                    format!(
                        "a virtual site on {parent_count} atoms of function {function} with {} is \
                 not supported",
                        counted(numbers.len() as u64, "parameter")
                    ),
                    "the supported ones are 2, 2fd, 3, 3fd and 3out, with their parameters on \
                 the line; in place of virtual hydrogens, use `topology.hydrogen_mass`",
                ));
            }
        };
        let parents = [atoms[1], atoms[2], atoms.get(3).copied().unwrap_or(atoms[1])];
        self.terms.topology.sites.push(SiteDefinition { atom: atoms[0], parents, weights, distance });
        Ok(())
    }

    fn add_position_restraint(&mut self, line: &Line, words: &[&str]) -> Result<(), Diagnostic> {
        match self.columns(line, words, 1)? {
            (atoms, 1, constants) if constants.len() >= 3 && constants.iter().all(|&k| k >= 0.0) => {
                self.molecule.position_restraints.push((atoms[0], DVec3::from_slice(&constants)));
                Ok(())
            }
            _ => Err(line.error(
                "this position restraint is not supported",
                "use function 1 with three spring constants that are not negative; \
                 flat-bottomed restraints are not supported",
            )),
        }
    }

    /// Excludes the atoms that are at most `bonds` bonds apart.
    fn exclude_neighbors(&mut self, bonds: u32, heading: &Line) -> Result<(), Diagnostic> {
        for atom in 0..self.partners.len() as u32 {
            let mut found = vec![(atom, 0)];
            let mut next = 0;
            while let Some(&(from, depth)) = found.get(next).filter(|&&(_, depth)| depth < bonds) {
                for &partner in &self.partners[from as usize] {
                    if found.len() > MAX_EXCLUSIONS {
                        return Err(heading.error(
                            format!("atom {} would have over {MAX_EXCLUSIONS} exclusions", atom + 1),
                            "lower `nrexcl`, which is usually 3",
                        ));
                    } else if found.iter().all(|&(known, _)| known != partner) {
                        found.push((partner, depth + 1));
                        self.terms.exclude([atom, partner]);
                    }
                }
                next += 1;
            }
        }
        Ok(())
    }
}
