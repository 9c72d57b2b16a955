//! The force field's tables in a GROMACS topology: `[ defaults ]`, `[ atomtypes ]`, and the sections of types
//! from which the terms of a molecule take their parameters.

use std::collections::HashMap;

use super::preprocessor::Line;
use super::styles::TermSection;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{counted, quoted};
use crate::io::formats::force_field::from_sigma;
use crate::md::forces::bonded::cmap::MAX_CMAP_SIZE;

/// In a dihedral type this stands for any atom type.
pub(super) const WILDCARD: &str = "X";

pub(super) struct Defaults {
    /// 1 has C6 and C12, which mix geometrically. 2 and 3 have σ and ε, and 3 mixes σ geometrically.
    pub combination_rule: u32,
    generates_pairs: bool,
    lj_14_scale: f64,
    pub coulomb_14_scale: f64,
}

pub(super) struct AtomTypeEntry<'a> {
    pub name: &'a str,
    /// The name under which its bonded parameters are listed.
    pub bonded_name: &'a str,
    pub atomic_number: i64,
    pub mass: f64,
    pub charge: f64,
    /// C6 and C12, or σ and ε.
    lennard_jones: [f64; 2],
}

/// The parameters of one combination of atom types.
pub(super) struct TypeEntry<'a> {
    /// The position of its first line among all lines of types.
    order: usize,
    /// Its atom types as the file lists them, with any wildcards.
    pub names: Vec<&'a str>,
    /// Each line with the column at which its parameters start. Only a dihedral of function 9 has several.
    pub lines: Vec<(&'a Line, usize)>,
}

pub(super) struct CmapEntry<'a> {
    /// Each is an atom type, perhaps with `-` and a residue's name or `*` after it.
    names: [&'a str; 5],
    pub energies: Vec<f64>,
}

#[derive(Default)]
pub(super) struct Parameters<'a> {
    defaults: Option<Defaults>,
    atom_types: HashMap<&'a str, AtomTypeEntry<'a>>,
    /// `[ nonbond_params ]` and `[ pairtypes ]`, by two atom types in ascending order.
    nonbonded: HashMap<[&'a str; 2], [f64; 2]>,
    pairs: HashMap<[&'a str; 2], [f64; 2]>,
    /// By the section, the function type, and the atom types in the direction that sorts first.
    bonded: HashMap<(TermSection, u32, Vec<&'a str>), TypeEntry<'a>>,
    lines_of_types: usize,
    cmaps: Vec<CmapEntry<'a>>,
}

fn key<'a>(section: TermSection, function: u32, names: &[&'a str]) -> (TermSection, u32, Vec<&'a str>) {
    let function = if section == TermSection::Dihedrals && function == 9 { 1 } else { function };
    (section, function, names.to_vec().min(names.iter().rev().copied().collect()))
}

fn ordered<'a>(a: &'a str, b: &'a str) -> [&'a str; 2] {
    [a.min(b), a.max(b)]
}

impl<'a> Parameters<'a> {
    /// Reads a line of the section `heading`. Returns false if that is not one of the force field's sections.
    pub(super) fn read_line(&mut self, heading: &str, line: &'a Line) -> Result<bool, Diagnostic> {
        let words = line.words();
        match heading {
            "defaults" => self.read_defaults(line, &words)?,
            "atomtypes" => self.read_atom_type(line, &words)?,
            "nonbond_params" | "pairtypes" => {
                let [a, b, function, v, w, ..] = words[..] else {
                    return Err(line.too_short("two atom types, the function type and two numbers"));
                };
                if function != "1" {
                    return Err(line.error(
                        format!("the function type {} of [ {heading} ] is not supported", quoted(function)),
                        "use 1, which is Lennard-Jones",
                    ));
                }
                let table = if heading == "pairtypes" { &mut self.pairs } else { &mut self.nonbonded };
                table.insert(ordered(a, b), [line.real(v)?, line.real(w)?]);
            }
            "bondtypes" => self.read_type(TermSection::Bonds, line, &words)?,
            "constrainttypes" => self.read_type(TermSection::Constraints, line, &words)?,
            "angletypes" => self.read_type(TermSection::Angles, line, &words)?,
            "dihedraltypes" => self.read_type(TermSection::Dihedrals, line, &words)?,
            "cmaptypes" => self.read_cmap(line, &words)?,
            // GROMACS has dropped implicit solvents, and skips these too.
            "implicit_genborn_params" | "implicit_surface_params" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn read_defaults(&mut self, line: &Line, words: &[&str]) -> Result<(), Diagnostic> {
        let [function, rule, rest @ ..] = words else {
            return Err(line.too_short("the nonbonded function type and the combination rule"));
        };
        if self.defaults.is_some() {
            return Err(line.error("the topology has a second [ defaults ]", "include only one force field"));
        } else if *function != "1" {
            return Err(line.error(
                "the nonbonded function type is not 1, and Buckingham's potential is not supported here",
                "use a Lennard-Jones force field",
            ));
        } else if !["1", "2", "3"].contains(rule) {
            return Err(line.error(format!("there is no combination rule {}", quoted(rule)), "use 1, 2 or 3"));
        }
        let number =
            |column: usize, default: f64| rest.get(column).map_or(Ok(default), |word| line.real(word));
        if number(3, 12.0)? != 12.0 {
            return Err(line.error(
                "a repulsion with a power other than 12 is not supported",
                "use a Lennard-Jones force field",
            ));
        }
        self.defaults = Some(Defaults {
            combination_rule: line.integer(rule, "a combination rule")?,
            generates_pairs: rest.first().is_some_and(|word| word.starts_with(['y', 'Y'])),
            lj_14_scale: number(1, 1.0)?,
            coulomb_14_scale: number(2, 1.0)?,
        });
        Ok(())
    }

    /// The bonded name and the atomic number are both optional. The particle type, a single letter, shows
    /// which columns there are.
    fn read_atom_type(&mut self, line: &Line, words: &[&'a str]) -> Result<(), Diagnostic> {
        let is_letter = |&column: &usize| {
            words.get(column).is_some_and(|word| word.len() == 1 && word.starts_with(char::is_alphabetic))
        };
        let Some(column) = [5, 3, 4].into_iter().find(is_letter).filter(|column| words.len() >= column + 3)
        else {
            return Err(line.too_short(
                "a name, the mass, the charge, the particle type and two Lennard-Jones parameters",
            ));
        };
        let optional = &words[1..column - 2];
        let bonded_name = optional.first().filter(|word| optional.len() == 2 || word.parse::<i64>().is_err());
        let entry = AtomTypeEntry {
            name: words[0],
            bonded_name: bonded_name.unwrap_or(&words[0]),
            atomic_number: optional.last().and_then(|word| word.parse().ok()).unwrap_or(0),
            mass: line.real(words[column - 2])?,
            charge: line.real(words[column - 1])?,
            lennard_jones: [line.real(words[column + 1])?, line.real(words[column + 2])?],
        };
        self.atom_types.insert(words[0], entry);
        Ok(())
    }

    fn read_type(
        &mut self,
        section: TermSection,
        line: &'a Line,
        words: &[&'a str],
    ) -> Result<(), Diagnostic> {
        let is_short_form = section == TermSection::Dihedrals
            && words.get(2).is_some_and(|word| word.len() == 1 && word.starts_with(char::is_numeric));
        let count = if is_short_form { 2 } else { section.atom_count() };
        let function = words
            .get(count)
            .ok_or_else(|| line.too_short(&format!("{count} atom types and the function type")))?;
        let function = line.integer(function, "a function type")?;
        // Two types are the outer atoms of a harmonic improper, and the inner ones of any other dihedral.
        let names = match (is_short_form, function) {
            (true, 2) => vec![words[0], WILDCARD, WILDCARD, words[1]],
            (true, _) => vec![WILDCARD, words[0], words[1], WILDCARD],
            (false, _) => words[..count].to_vec(),
        };
        self.lines_of_types += 1;
        let order = self.lines_of_types;
        let entry = self.bonded.entry(key(section, function, &names)).or_insert(TypeEntry {
            order,
            names,
            lines: Vec::new(),
        });
        let parameters = |(line, first): (&Line, usize)| line.reals(&line.words()[first..]).ok();
        let own = (line, count + 1);
        if section != TermSection::Dihedrals || function != 9 {
            entry.lines = vec![own];
        } else if entry.lines.iter().take(100).any(|&known| parameters(known) == parameters(own)) {
            // A repeated line counts once.
        } else if order > entry.order + 2 * entry.lines.len() + 8 {
            return Err(line.error(
                "this dihedral type was given other parameters earlier",
                "keep the lines of a dihedral type of function 9 together, and define it once",
            ));
        } else {
            entry.lines.push(own);
        }
        Ok(())
    }

    fn read_cmap(&mut self, line: &Line, words: &[&'a str]) -> Result<(), Diagnostic> {
        let [a, b, c, d, e, _, rows, columns, ref energies @ ..] = words[..] else {
            return Err(line.too_short(
                "five atom types, the function type, the two sizes of the grid, and its energies",
            ));
        };
        let size: usize = line.integer(rows, "the size of a grid")?;
        if rows != columns || !(1..=MAX_CMAP_SIZE).contains(&size) || energies.len() != size * size {
            return Err(line.error(
                format!(
                    "this CMAP grid of {rows} by {columns} points has {}",
                    counted(energies.len() as u64, "value")
                ),
                format!(
                    "it must be square, with at most {MAX_CMAP_SIZE} points along each side and \
                 a value for each"
                ),
            ));
        }
        self.cmaps.push(CmapEntry { names: [a, b, c, d, e], energies: line.reals(energies)? });
        Ok(())
    }

    pub(super) fn defaults(&self, line: &Line) -> Result<&Defaults, Diagnostic> {
        self.defaults.as_ref().ok_or_else(|| {
            line.error("the topology has no [ defaults ]", "include a force field before the molecules")
        })
    }

    pub(super) fn atom_type(&self, name: &str, line: &Line) -> Result<&AtomTypeEntry<'a>, Diagnostic> {
        self.atom_types.get(name).ok_or_else(|| {
            line.error(
                format!("there is no atom type {}", quoted(name)),
                "add it to [ atomtypes ], or include the force field that has it",
            )
        })
    }

    /// The entry for these bonded names. Of several that match a dihedral, it is the first one with the
    /// fewest wildcards.
    pub(super) fn bonded(
        &self,
        section: TermSection,
        function: u32,
        names: &[&'a str],
    ) -> Option<&TypeEntry<'a>> {
        let masks = 0..if section == TermSection::Dihedrals { 16u32 } else { 1 };
        let found = masks.filter_map(|mask| {
            let masked: Vec<_> =
                (0..names.len()).map(|k| if mask >> k & 1 == 1 { WILDCARD } else { names[k] }).collect();
            Some((mask.count_ones(), self.bonded.get(&key(section, function, &masked))?))
        });
        found.min_by_key(|(wildcards, entry)| (*wildcards, entry.order)).map(|(_, entry)| entry)
    }

    /// The first map that matches these atoms, each of which is a bonded name and a residue's name.
    pub(super) fn cmap(&self, atoms: &[(&str, &str)]) -> Option<&CmapEntry<'a>> {
        let matches = |(pattern, (name, residue)): (&&str, &(&str, &str))| {
            pattern == name
                || pattern
                    .rsplit_once('-')
                    .is_some_and(|(own, within)| own == *name && ["*", residue].contains(&within))
        };
        self.cmaps.iter().find(|entry| entry.names.iter().zip(atoms).all(matches))
    }
}

impl Defaults {
    /// The c12 and c6 that two parameters in the file's convention give. A negative σ switches off c6.
    pub(super) fn coefficients(&self, [v, w]: [f64; 2]) -> [f64; 2] {
        match from_sigma(v, w) {
            _ if self.combination_rule == 1 => [w, v],
            [c12, _] if v < 0.0 => [c12, 0.0],
            both => both,
        }
    }

    /// The c12 and c6 between two atom types.
    pub(super) fn nonbonded(
        &self,
        parameters: &Parameters,
        a: &AtomTypeEntry,
        b: &AtomTypeEntry,
    ) -> [f64; 2] {
        let ([v, w], [other_v, other_w]) = (a.lennard_jones, b.lennard_jones);
        let size = if self.combination_rule == 2 {
            (v.abs() + other_v.abs()) / 2.0
        } else {
            (v * other_v).abs().sqrt()
        };
        let mixed = [if v < 0.0 || other_v < 0.0 { -size } else { size }, (w * other_w).sqrt()];
        self.coefficients(parameters.nonbonded.get(&ordered(a.name, b.name)).copied().unwrap_or(mixed))
    }

    /// The c12 and c6 of a 1-4 pair: those of `[ pairtypes ]`, or else generated ones if that is allowed.
    pub(super) fn pair(
        &self,
        parameters: &Parameters,
        a: &AtomTypeEntry,
        b: &AtomTypeEntry,
    ) -> Option<[f64; 2]> {
        let listed = parameters.pairs.get(&ordered(a.name, b.name)).map(|&own| self.coefficients(own));
        listed.or_else(|| {
            self.generates_pairs
                .then(|| self.nonbonded(parameters, a, b).map(|value| value * self.lj_14_scale))
        })
    }
}
