//! Reads the bonds, angles and dihedrals of a LAMMPS data file, with their types and coefficients.

use std::collections::HashMap;

use super::{MAX_TYPES, coefficients};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{counted, quoted};
use crate::io::formats::lines::{LineReader, parse_real};
use crate::md::topology::{BondedKind, BondedStyle, BondedType, Topology};

/// How section headings spell bonds, angles and dihedrals.
pub(super) const TITLES: [&str; 3] = ["Bond", "Angle", "Dihedral"];

/// The comment that Meniscus writes after placeholder coefficients that stand for a constraint.
pub(super) const RIGID_COMMENT: &str = "# rigid";

/// All bonds, all angles or all dihedrals, with the file's own atom ids.
#[derive(Default)]
struct BondedSection {
    /// The number of terms that the header declares.
    declared: u64,
    types: Vec<BondedType>,
    /// The type index of each type label.
    labels: HashMap<String, usize>,
    /// Each term's atom ids, padded with zeros, and its type index.
    terms: Vec<([u64; 4], usize)>,
    /// The type index and numbers of each line in a `Coeffs` section whose heading names no style.
    unstyled: Vec<(usize, Vec<f64>)>,
}

#[derive(Default)]
pub(super) struct BondedSections {
    families: [BondedSection; 3],
    /// Whether Meniscus wrote the file. Only then does the comment `# rigid` make a type a constraint.
    pub is_from_meniscus: bool,
}

impl BondedSections {
    /// Reads a header line such as `12 bonds` or `2 angle types`. Returns false for any other line.
    pub(super) fn read_header_line(
        &mut self,
        lines: &LineReader,
        words: &[&str],
    ) -> Result<bool, Diagnostic> {
        for (family, section) in BondedKind::ALL.into_iter().zip(&mut self.families) {
            match *words {
                [count, plural] if plural.strip_suffix('s') == Some(family.name()) => {
                    section.declared = lines.integer(count, &format!("a number of {plural}"))?;
                }
                [count, name, "types"] if name == family.name() => {
                    let count: usize = lines.integer(count, "a number of types")?;
                    if count > MAX_TYPES {
                        return Err(lines.error(
                            format!("there are too many {name} types"),
                            format!("the limit is {MAX_TYPES}"),
                        ));
                    }
                    let numbered = |number: usize| BondedType {
                        kind: family,
                        name: number.to_string(),
                        style: BondedStyle::Unsupported(None),
                    };
                    *section = BondedSection {
                        declared: section.declared,
                        types: (1..=count).map(numbered).collect(),
                        ..BondedSection::default()
                    };
                }
                _ => continue,
            }
            return Ok(true);
        }
        Ok(false)
    }

    pub(super) fn bond_count(&self) -> u64 {
        self.families[0].declared
    }

    /// Reads a line of the section `heading`, whose comment may name a `style`.
    /// Lines of sections that are not about bonds, angles or dihedrals are ignored.
    pub(super) fn read_line(
        &mut self,
        lines: &LineReader,
        (heading, style): (&str, Option<&str>),
        words: &[&str],
    ) -> Result<(), Diagnostic> {
        let Some((family, rest)) = BondedKind::ALL
            .into_iter()
            .find_map(|family| Some((family, heading.strip_prefix(TITLES[family as usize])?)))
        else {
            return Ok(());
        };
        let section = &mut self.families[family as usize];
        match (rest, words) {
            ("s", [_, type_index, atoms @ ..]) if atoms.len() == family.atom_count() => {
                let mut ids = [0; 4];
                for (id, word) in ids.iter_mut().zip(atoms) {
                    *id = lines.integer(word, "an atom's id")?;
                }
                section.terms.push((ids, section.type_index(lines, family, type_index)?));
            }
            (" Type Labels", [type_index, label]) => {
                let type_index = section.type_index(lines, family, type_index)?;
                section.types[type_index].name = (*label).into();
                section.labels.insert((*label).into(), type_index);
            }
            (" Coeffs", [type_index, rest @ ..]) => {
                let type_index = section.type_index(lines, family, type_index)?;
                let starts_with_style = rest.first().is_some_and(|word| parse_real(word).is_none());
                let Some(style) = style.or(starts_with_style.then_some("hybrid")) else {
                    let numbers = rest.iter().map(|word| lines.real(word)).collect::<Result<_, _>>()?;
                    section.unstyled.push((type_index, numbers));
                    return Ok(());
                };
                let is_rigid = self.is_from_meniscus && lines.text().ends_with(RIGID_COMMENT);
                section.types[type_index].style = match read_potential(lines, family, style, rest)? {
                    BondedStyle::HarmonicBond { length, .. } if is_rigid && length > 0.0 => {
                        BondedStyle::BondConstraint { length }
                    }
                    BondedStyle::HarmonicAngle { angle, .. } if is_rigid => {
                        BondedStyle::AngleConstraint { angle }
                    }
                    potential => potential,
                };
            }
            ("s" | " Type Labels", _) => {
                let message = format!("{} columns do not make a line of `{heading}`", words.len());
                return Err(lines.error(message, "check the line, and the heading above it"));
            }
            _ => {}
        }
        Ok(())
    }

    /// Interprets the `Coeffs` sections that name no style, where their columns fit only one.
    /// Returns those headings with the inferred styles.
    pub(super) fn infer_styles(&mut self) -> Vec<(String, &'static str)> {
        let mut inferred = Vec::new();
        for (family, section) in BondedKind::ALL.into_iter().zip(&mut self.families) {
            let rows: Vec<_> = section.unstyled.iter().map(|row| &row.1[..]).collect();
            let Some(style) = coefficients::infer_style(family, &rows) else { continue };
            for (type_index, numbers) in &section.unstyled {
                section.types[*type_index].style =
                    coefficients::potential(family, style, numbers).unwrap_or(BondedStyle::Unsupported(None));
            }
            inferred.push((format!("{} Coeffs", TITLES[family as usize]), style));
        }
        inferred
    }

    /// Checks the terms and adds them to `topology`. `ids` are the file's atom ids, in ascending order.
    pub(super) fn finish(
        self,
        lines: &LineReader,
        ids: &[u64],
        topology: &mut Topology,
    ) -> Result<(), Diagnostic> {
        for ((family, title), BondedSection { declared, types, terms, .. }) in
            BondedKind::ALL.into_iter().zip(TITLES).zip(self.families)
        {
            if terms.len() as u64 != declared {
                let message = format!(
                    "the header promises {}, and `{title}s` has {}",
                    counted(declared, family.name()),
                    terms.len()
                );
                return Err(lines.file_error(message, "correct the header, or check that the file is whole"));
            }
            for (own, type_index) in terms {
                let own = &own[..family.atom_count()];
                let atoms: Option<Vec<_>> =
                    own.iter().map(|id| Some(ids.binary_search(id).ok()? as u32)).collect();
                let Some(atoms) =
                    atoms.filter(|atoms| (1..atoms.len()).all(|k| !atoms[..k].contains(&atoms[k])))
                else {
                    let message = format!(
                        "the {} of the atoms {own:?} names one twice, or one that is not in `Atoms`",
                        family.name()
                    );
                    return Err(lines.file_error(message, "correct it"));
                };
                topology.add_term(&atoms, (topology.types.len() + type_index) as u32);
            }
            topology.types.extend(types);
        }
        Ok(())
    }
}

impl BondedSection {
    /// The index of the type that `word` names, by number or by label.
    fn type_index(&self, lines: &LineReader, family: BondedKind, word: &str) -> Result<usize, Diagnostic> {
        let numbered = word.parse::<usize>().ok().filter(|number| (1..=self.types.len()).contains(number));
        numbered.map(|number| number - 1).or_else(|| self.labels.get(word).copied()).ok_or_else(|| {
            let types = counted(self.types.len() as u64, &format!("{} type", family.name()));
            lines.error(
                format!("{} is not one of the file's {types}", quoted(word)),
                format!("check the `{} types` line", family.name()),
            )
        })
    }
}

/// Reads the coefficients of one type. An unsupported style is only recorded, since the scene may replace it.
fn read_potential(
    lines: &LineReader,
    family: BondedKind,
    style: &str,
    words: &[&str],
) -> Result<BondedStyle, Diagnostic> {
    let (style, words) = match (style, words) {
        ("hybrid", [own, rest @ ..]) => (*own, rest),
        _ => (style, words),
    };
    let style = coefficients::without_accelerator(style);
    if !coefficients::styles(family).contains(&style) {
        return Ok(BondedStyle::Unsupported(Some(style.into())));
    }
    let numbers: Vec<_> = words.iter().map(|word| lines.real(word)).collect::<Result<_, _>>()?;
    coefficients::potential(family, style, &numbers).ok_or_else(|| {
        lines.error(
            format!("these are not the coefficients of the {} style `{style}`", family.name()),
            "check the line, and the style in its heading",
        )
    })
}
