//! Reads a LAMMPS data file: its header, and the sections about atoms. Bonded terms and pair coefficients
//! have readers of their own.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use glam::{DMat3, DVec3};

use super::bonded::{BondedSections, MAX_TYPES};
use super::comments::{self, MENISCUS_TITLE};
use super::pairs::PairSection;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{counted, one_of, quoted};
use crate::io::formats::force_field::from_sigma;
use crate::io::formats::lines::LineReader;
use crate::io::structure::{AtomType, Structure};
use crate::ranks::Ranks;

/// The atom styles that can be read.
pub(crate) const ATOM_STYLES: [&str; 6] = ["atomic", "charge", "bond", "angle", "molecular", "full"];

/// The column indices of an `Atoms` line. The id is always first, and image flags may follow x, y and z.
#[derive(Clone, Copy)]
struct AtomStyle {
    atom_type: usize,
    charge: Option<usize>,
    position: usize,
}

impl AtomStyle {
    fn named(name: &str) -> Option<Self> {
        // An accelerator suffix, as in `atomic/kk`, does not change the columns.
        let (atom_type, charge, position) = match name.split('/').next()? {
            "atomic" => (1, None, 2),
            "charge" => (1, Some(2), 3),
            "bond" | "angle" | "molecular" => (2, None, 3),
            "full" => (2, Some(3), 4),
            _ => return None,
        };
        Some(Self { atom_type, charge, position })
    }
}

/// The second and third columns of `Atoms`, while it is not known which of them has the types.
#[derive(Default)]
struct UndecidedColumns {
    /// The type indices of the atoms that are kept.
    types: [Vec<u32>; 2],
    has_lines: bool,
    /// Whether some line has no type in that column.
    is_ruled_out: [bool; 2],
    differ: bool,
}

struct DataFileParser<'a> {
    lines: LineReader,
    /// The atom style that the user gave, which overrides the comment on the `Atoms` heading.
    style: Option<&'a str>,
    /// The number of atoms that the header declares.
    atoms: u64,
    /// The type index of each atom type label.
    labels: HashMap<String, u32>,
    /// The numbers of atoms, charges and velocities so far, with those that other ranks keep.
    found_atoms: u64,
    found_charges: u64,
    found_velocities: u64,
    /// The id ranges of frozen atoms, in ascending order, from the header comments that Meniscus writes.
    frozen_ids: Vec<RangeInclusive<u64>>,
    bonded: BondedSections,
    structure: Structure,
}

/// Reads the whole file. `style` is the atom style, if the user gave one.
pub(in crate::io::formats) fn read(
    lines: LineReader,
    style: Option<&str>,
    ranks: &Ranks,
) -> Result<Structure, Diagnostic> {
    let structure = Structure { frame_count: 1, ranks: ranks.clone(), ..Structure::default() };
    let mut parser = DataFileParser {
        lines,
        style,
        atoms: 0,
        labels: HashMap::new(),
        found_atoms: 0,
        found_charges: 0,
        found_velocities: 0,
        frozen_ids: Vec::new(),
        bonded: BondedSections::default(),
        structure,
    };
    let mut more = parser.read_header()?;
    while more {
        more = parser.read_section()?;
    }
    parser.finish()
}

/// Whether a line is a section heading: letters and spaces only, starting with a capital.
fn is_heading(content: &str) -> bool {
    content.starts_with(|c: char| c.is_ascii_uppercase())
        && content.chars().all(|c| c.is_ascii_alphabetic() || c.is_whitespace())
}

impl DataFileParser<'_> {
    /// Reads the title and the header, up to the first section heading. Returns whether there is one.
    fn read_header(&mut self) -> Result<bool, Diagnostic> {
        let lines = &mut self.lines;
        let structure = &mut self.structure;
        lines.advance()?;
        // LAMMPS's `write_data` ends the title with, for example, "units = real".
        let title = lines.text().to_lowercase();
        let stated = title.split("units").skip(1).find_map(|rest| rest.trim_start().strip_prefix('='));
        structure.units = stated
            .and_then(|rest| rest.trim_start().split(|c: char| !c.is_alphanumeric()).next())
            .map(String::from);
        self.bonded.is_from_meniscus = lines.text().starts_with(MENISCUS_TITLE);
        // LAMMPS's default box runs from −0.5 to 0.5 along each axis.
        let mut cell = DMat3::IDENTITY;
        let mut has_atom_count = false;
        structure.origin = DVec3::splat(-0.5);
        while lines.advance()? && !is_heading(lines.content()) {
            let words: Vec<_> = lines.content().split_whitespace().collect();
            match words[..] {
                [] if self.bonded.is_from_meniscus => {
                    comments::read(lines.text(), structure, &mut self.frozen_ids)
                }
                [] => {}
                [count, "atoms"] => {
                    (self.atoms, has_atom_count) = (lines.integer(count, "a number of atoms")?, true)
                }
                _ if self.bonded.read_header_line(lines, &words)? => {
                    structure.bond_count = self.bonded.bond_count()
                }
                [count, "crossterms"] => {
                    let count = lines.integer(count, "a number of crossterms")?;
                    structure.unsupported.extend((count > 0).then(|| counted(count, "crossterm")));
                }
                [count, "atom", "types"] => {
                    let count: usize = lines.integer(count, "a number of atom types")?;
                    if count > MAX_TYPES {
                        return Err(
                            lines.error("there are too many atom types", format!("the limit is {MAX_TYPES}"))
                        );
                    }
                    structure.types = (1..=count)
                        .map(|number| AtomType { name: number.to_string(), ..AtomType::default() })
                        .collect();
                }
                [low, high, name @ ("xlo" | "ylo" | "zlo"), _] => {
                    let axis = usize::from(name.as_bytes()[0] - b'x');
                    let low = lines.real(low)?;
                    let high = lines.real(high)?;
                    if high <= low {
                        return Err(lines.error(
                            "the box's upper bound is not above its lower bound",
                            "give the lower bound first",
                        ));
                    }
                    (structure.origin[axis], cell.col_mut(axis)[axis]) = (low, high - low);
                }
                [_, _, _, "xy", "xz", "yz"] => {
                    [cell.y_axis.x, cell.z_axis.x, cell.z_axis.y] = lines.vector(&words)?.into()
                }
                [_, _, _, "avec"] => cell.x_axis = lines.vector(&words)?,
                [_, _, _, "bvec"] => cell.y_axis = lines.vector(&words)?,
                [_, _, _, "cvec"] => cell.z_axis = lines.vector(&words)?,
                [_, _, _, "abc", "origin"] => structure.origin = lines.vector(&words)?,
                [_, "ellipsoids" | "lines" | "triangles" | "bodies"] | [_, _, "types"] | [_, "extra", ..] => {
                }
                _ => {
                    return Err(lines.error(
                        format!("{} is not a header line of LAMMPS data", quoted(lines.content())),
                        "only the first line is free text; start others with `#`",
                    ));
                }
            }
        }
        if !has_atom_count {
            return Err(lines.file_error(
                "the header does not give the number of atoms",
                "LAMMPS data has a title line, then a line such as `800 atoms`",
            ));
        }
        structure.cell = Some(cell);
        Ok(!lines.content().is_empty())
    }

    /// Reads the section that starts at the current line. Returns whether another follows.
    fn read_section(&mut self) -> Result<bool, Diagnostic> {
        let heading = self.lines.content().split_whitespace().collect::<Vec<_>>().join(" ");
        let hint = self
            .lines
            .text()
            .split_once('#')
            .and_then(|(_, comment)| comment.split_whitespace().next())
            .map(String::from);
        if heading.starts_with("Pair") && hint.as_deref().is_some_and(|style| style.contains("tip4p")) {
            self.structure.unsupported.push("the virtual sites of TIP4P".into());
        }
        let mut style = None;
        if heading == "Atoms"
            && let Some(name) = self.style.or(hint.as_deref())
        {
            let unknown = || {
                self.lines.error(
                    format!("the atom style {} cannot be read", quoted(name)),
                    format!("use {}, in the heading or as `import.atom_style`", one_of(&ATOM_STYLES)),
                )
            };
            style = Some(AtomStyle::named(name).ok_or_else(unknown)?);
        }
        // Without a stated style, six columns fit both `charge` and `molecular`.
        // All lines are needed to decide.
        let mut undecided = UndecidedColumns::default();
        let mut pairs = PairSection::new(&heading, hint.as_deref());
        let mut more = false;
        while self.lines.advance_to_content()? {
            more = is_heading(self.lines.content());
            if more {
                break;
            }
            let content = self.lines.content().to_owned();
            let words: Vec<_> = content.split_whitespace().collect();
            match (heading.as_str(), &words[..]) {
                ("Atoms", _) => {
                    style = style.or(match words.len() {
                        5 | 8 => AtomStyle::named("atomic"),
                        7 | 10 => AtomStyle::named("full"),
                        _ => None,
                    }
                    .filter(|_| !undecided.has_lines));
                    self.read_atom(style, &words, &mut undecided)?;
                }
                ("Velocities", [id, rest @ ..]) if rest.len() >= 3 => {
                    let (id, velocity): (u64, _) =
                        (self.lines.integer(id, "an atom's id")?, self.lines.vector(rest)?);
                    let is_kept = self.structure.share(self.atoms).contains(&self.found_velocities);
                    self.structure.velocity_ids.get_or_insert_default().extend(is_kept.then_some(id));
                    self.structure.velocities.extend(is_kept.then_some(velocity));
                    self.found_velocities += 1;
                }
                ("Masses", [type_index, mass]) => {
                    let type_index = self.type_index(type_index)?;
                    let entry = &mut self.structure.types[type_index as usize];
                    entry.mass = Some(self.lines.real(mass)?);
                    // Many programs name the atom type in a comment after its mass.
                    let comment = self.lines.text().split_once('#').map(|(_, comment)| comment.trim());
                    entry.alias =
                        entry.alias.take().or(comment.filter(|name| !name.is_empty()).map(String::from));
                }
                ("Atom Type Labels", [type_index, label]) => {
                    let type_index = self.type_index(type_index)?;
                    let labeled = &mut self.structure.types[type_index as usize];
                    labeled.alias = Some(std::mem::replace(&mut labeled.name, (*label).into()));
                    self.labels.insert((*label).into(), type_index);
                }
                ("Pair Coeffs", [type_index, rest @ ..]) => {
                    pairs.read_line(&self.lines, [self.type_index(type_index)?; 2], rest)?
                }
                ("PairIJ Coeffs", [first, second, rest @ ..]) => {
                    pairs.read_line(&self.lines, [self.type_index(first)?, self.type_index(second)?], rest)?
                }
                ("Velocities" | "Masses" | "Atom Type Labels" | "PairIJ Coeffs", _) => {
                    let message = format!(
                        "a line of `{heading}` cannot have {}",
                        counted(words.len() as u64, "column")
                    );
                    return Err(self.lines.error(message, "check the line, and the heading above it"));
                }
                ("Bonds" | "Angles" | "Dihedrals" | "Impropers", _) if !self.structure.ranks.is_single() => {
                    self.structure.has_skipped_terms = true
                }
                _ => self.bonded.read_line(&self.lines, &heading, hint.as_deref(), &words)?,
            }
        }
        self.infer_atom_style(undecided)?;
        pairs.finish(&mut self.structure);
        Ok(more)
    }

    /// The index of the atom type that `word` names, by number or by label.
    fn type_index(&self, word: &str) -> Result<u32, Diagnostic> {
        let count = self.structure.types.len();
        let numbered = word
            .parse::<u32>()
            .ok()
            .filter(|&number| (1..=count).contains(&(number as usize)))
            .map(|number| number - 1);
        numbered.or_else(|| self.labels.get(word).copied()).ok_or_else(|| {
            let message =
                format!("{} is not one of the file's {}", quoted(word), counted(count as u64, "atom type"));
            self.lines.error(message, "check the `atom types` line, and the atom style")
        })
    }

    /// Reads one line of `Atoms`. If the style is unknown, its second and third columns go to `undecided`.
    fn read_atom(
        &mut self,
        style: Option<AtomStyle>,
        words: &[&str],
        undecided: &mut UndecidedColumns,
    ) -> Result<(), Diagnostic> {
        let lines = &self.lines;
        let at = style.map_or(3, |style| style.position);
        if words.len() != at + 3 && words.len() != at + 6 {
            let message = format!(
                "the line has {} where its atom style has {}, or {} with image flags",
                counted(words.len() as u64, "column"),
                at + 3,
                at + 6
            );
            return Err(lines.error(message, "check the line, and name the style, as in `Atoms # full`"));
        }
        let is_kept = self.structure.share(self.atoms).contains(&self.found_atoms);
        let (charge, type_index) = match style {
            Some(style) => (
                style.charge.map(|at| lines.real(words[at])).transpose()?,
                Some(self.type_index(words[style.atom_type])?),
            ),
            None => {
                let types = [1, 2].map(|column| self.type_index(words[column]).ok());
                for (k, own) in types.into_iter().enumerate() {
                    undecided.types[k].extend(own.filter(|_| is_kept));
                    undecided.is_ruled_out[k] |= own.is_none();
                }
                undecided.has_lines = true;
                undecided.differ |= types[0] != types[1];
                (lines.real(words[2]).ok(), None)
            }
        };
        let (id, position) = (lines.integer(words[0], "an atom's id")?, lines.vector(&words[at..])?);
        let image = if words.len() > at + 3 { lines.image_flags(&words[at + 3..])? } else { [0; 3] };
        self.found_atoms += 1;
        self.found_charges += u64::from(charge.is_some());
        if is_kept {
            let structure = &mut self.structure;
            structure.topology.charges.extend(charge);
            structure.type_of.extend(type_index);
            structure.ids.push(id);
            structure.positions.push(position);
            structure.images.push(image);
        }
        Ok(())
    }

    /// Chooses between `id type charge x y z` and `id molecule type x y z`.
    fn infer_atom_style(&mut self, undecided: UndecidedColumns) -> Result<(), Diagnostic> {
        let UndecidedColumns { types: [first, second], has_lines, is_ruled_out, differ } = undecided;
        let help = "write `Atoms # charge` or `Atoms # molecular` in the file, or set `import.atom_style`";
        match is_ruled_out {
            _ if !has_lines => {}
            [false, true] => self.structure.type_of = first,
            [false, false] if self.structure.bond_count == 0 && differ => {
                return Err(self.lines.file_error(
                    "the atom style is not stated, and the columns fit both `charge` and `molecular`",
                    help,
                ));
            }
            [_, false] => {
                (self.structure.type_of, self.structure.topology.charges, self.found_charges) =
                    (second, Vec::new(), 0)
            }
            [true, true] => {
                return Err(self
                    .lines
                    .file_error("the atom style is not stated, and no column holds only atom types", help));
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Structure, Diagnostic> {
        let structure = &mut self.structure;
        let invalid = |message: String, help: &str| Err(self.lines.file_error(message, help));
        let found = self.found_atoms;
        if found != self.atoms || structure.type_of.len() != structure.ids.len() {
            return invalid(
                format!("the header declares {}, and `Atoms` has {found}", counted(self.atoms, "atom")),
                "correct the header, or check that the file is complete",
            );
        }
        if ![0, found].contains(&self.found_charges) {
            return invalid("only some atoms have a charge".into(), "name the style, as in `Atoms # full`");
        }
        if ![0, found].contains(&self.found_velocities) {
            return invalid(
                "`Velocities` does not have one line for each atom".into(),
                "the file may be truncated",
            );
        }
        let is_frozen = |id: &u64| {
            let candidate = self.frozen_ids.partition_point(|range| range.end() < id);
            self.frozen_ids.get(candidate).is_some_and(|range| range.contains(id))
        };
        structure.frozen = structure.ids.iter().map(is_frozen).collect();
        if !structure.ranks.is_single() {
            return Ok(self.structure);
        }
        structure.sort_by_id().map_err(|diagnostic| self.lines.in_file(diagnostic))?;
        structure.inferred_styles.extend(self.bonded.infer_styles());
        // Unless the file lists a pair, the CHARMM styles mix its coefficients by the Lorentz–Berthelot rule.
        let listed = &structure.pairs.one_four;
        let pair_14 = |atoms: [u32; 2]| {
            let [a, b] = atoms.map(|atom| structure.type_of[atom as usize]);
            let [first, second] = [a, b].map(|own| listed.get(&[own; 2]));
            let mixed = || Some([(first?[0] + second?[0]) / 2.0, (first?[1] * second?[1]).sqrt()]);
            listed
                .get(&[a.min(b), a.max(b)])
                .copied()
                .or_else(mixed)
                .map(|[sigma, epsilon]| from_sigma(sigma, epsilon))
        };
        self.bonded.finish(&self.lines, &structure.ids, &mut structure.topology, pair_14)?;
        Ok(self.structure)
    }
}
