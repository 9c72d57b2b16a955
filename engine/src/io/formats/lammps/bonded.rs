//! Reads the bonds, angles, dihedrals and impropers of a LAMMPS data file, with their types and coefficients.

use std::collections::{BTreeMap, HashMap};

use super::coefficients;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{counted, quoted};
use crate::io::formats::force_field::TermCollector;
use crate::io::formats::lines::{LineReader, parse_real};
use crate::md::topology::{BondedKind, BondedStyle, BondedType, Topology};

/// The most types of atoms, bonds, angles or dihedrals that a header may declare.
pub(super) const MAX_TYPES: usize = 100_000;

/// How section headings spell the kinds of bonded term.
pub(super) const TITLES: [&str; 4] = ["Bond", "Angle", "Dihedral", "Improper"];

/// The comment that Meniscus writes after placeholder coefficients that stand for a constraint.
pub(super) const RIGID_COMMENT: &str = "# rigid";

/// All terms of one kind, with the file's atom ids.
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
    /// By type index: the weight of the 1-4 pair of a CHARMM dihedral.
    weights: HashMap<usize, f64>,
}

#[derive(Default)]
pub(super) struct BondedSections {
    /// Indexed by [`BondedKind`].
    sections: [BondedSection; 4],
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
        for (kind, section) in BondedKind::BASIC.into_iter().zip(&mut self.sections) {
            match *words {
                [count, plural] if plural.strip_suffix('s') == Some(kind.name()) => {
                    section.declared = lines.integer(count, &format!("a number of {plural}"))?;
                }
                [count, name, "types"] if name == kind.name() => {
                    let count: usize = lines.integer(count, "a number of types")?;
                    if count > MAX_TYPES {
                        return Err(lines.error(
                            format!("there are too many {name} types"),
                            format!("the limit is {MAX_TYPES}"),
                        ));
                    }
                    let numbered = |number: usize| BondedType {
                        kind,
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
        self.sections[BondedKind::Bond as usize].declared
    }

    /// Reads a line of the section `heading`, whose comment may name a `style`.
    /// Lines of sections that are not about bonds, angles or dihedrals are ignored.
    pub(super) fn read_line(
        &mut self,
        lines: &LineReader,
        heading: &str,
        style: Option<&str>,
        words: &[&str],
    ) -> Result<(), Diagnostic> {
        let Some((kind, rest)) = BondedKind::BASIC
            .into_iter()
            .find_map(|kind| Some((kind, heading.strip_prefix(TITLES[kind as usize])?)))
        else {
            return Ok(());
        };
        let section = &mut self.sections[kind as usize];
        match (rest, words) {
            ("s", [_, type_index, atoms @ ..]) if atoms.len() == kind.atom_count() => {
                let mut ids = [0; 4];
                for (id, word) in ids.iter_mut().zip(atoms) {
                    *id = lines.integer(word, "an atom's id")?;
                }
                section.terms.push((ids, section.type_index(lines, kind, type_index)?));
            }
            (" Type Labels", [type_index, label]) => {
                let type_index = section.type_index(lines, kind, type_index)?;
                section.types[type_index].name = (*label).into();
                section.labels.insert((*label).into(), type_index);
            }
            (" Coeffs", [type_index, rest @ ..]) => {
                let type_index = section.type_index(lines, kind, type_index)?;
                let starts_with_style = rest.first().is_some_and(|word| parse_real(word).is_none());
                let Some(style) = style.or(starts_with_style.then_some("hybrid")) else {
                    let numbers = rest.iter().map(|word| lines.real(word)).collect::<Result<_, _>>()?;
                    section.unstyled.push((type_index, numbers));
                    return Ok(());
                };
                let is_rigid = self.is_from_meniscus && lines.text().ends_with(RIGID_COMMENT);
                let (potential, weight) = read_potential(lines, kind, style, rest)?;
                section.weights.insert(type_index, weight);
                section.types[type_index].style = match potential {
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
                let message =
                    format!("a line of `{heading}` cannot have {}", counted(words.len() as u64, "column"));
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
        for (kind, section) in BondedKind::BASIC.into_iter().zip(&mut self.sections) {
            let rows: Vec<_> = section.unstyled.iter().map(|row| &row.1[..]).collect();
            let Some(style) = coefficients::infer_style(kind, &rows) else { continue };
            for (type_index, numbers) in &section.unstyled {
                section.types[*type_index].style =
                    coefficients::potential(kind, style, numbers).unwrap_or(BondedStyle::Unsupported(None));
                section.weights.insert(*type_index, coefficients::charmm_weight(kind, style, numbers));
            }
            inferred.push((format!("{} Coeffs", TITLES[kind as usize]), style));
        }
        inferred
    }

    /// Checks the terms and adds them to `topology`. `ids` are the file's atom ids, in ascending order.
    /// `pair_14` gives the c12 and c6 of the two ends of a CHARMM dihedral.
    pub(super) fn finish(
        self,
        lines: &LineReader,
        ids: &[u64],
        topology: &mut Topology,
        pair_14: impl Fn([u32; 2]) -> Option<[f64; 2]>,
    ) -> Result<(), Diagnostic> {
        let mut pair_weights = BTreeMap::<[u32; 2], f64>::new();
        for ((kind, title), BondedSection { declared, types, terms, weights, .. }) in
            BondedKind::BASIC.into_iter().zip(TITLES).zip(self.sections)
        {
            if terms.len() as u64 != declared {
                let message = format!(
                    "the header declares {}, and `{title}s` has {}",
                    counted(declared, kind.name()),
                    terms.len()
                );
                return Err(
                    lines.file_error(message, "correct the header, or check that the file is complete")
                );
            }
            for (term_ids, type_index) in terms {
                let term_ids = &term_ids[..kind.atom_count()];
                let atoms: Option<Vec<_>> =
                    term_ids.iter().map(|id| Some(ids.binary_search(id).ok()? as u32)).collect();
                let Some(atoms) =
                    atoms.filter(|atoms| (1..atoms.len()).all(|k| !atoms[..k].contains(&atoms[k])))
                else {
                    let message = format!(
                        "the {} of the atoms {term_ids:?} names one twice, or one that is not in `Atoms`",
                        kind.name()
                    );
                    return Err(lines.file_error(message, "correct it"));
                };
                topology.add_term(&atoms, (topology.types.len() + type_index) as u32);
                if let Some(weight) = weights.get(&type_index).filter(|&&weight| weight != 0.0) {
                    *pair_weights.entry([atoms[0].min(atoms[3]), atoms[0].max(atoms[3])]).or_default() +=
                        weight;
                }
            }
            topology.types.extend(types);
        }
        let mut terms = TermCollector::default();
        terms.topology = std::mem::take(topology);
        for (atoms, weight) in pair_weights {
            let no_coefficients = || {
                lines.file_error(
                    "a CHARMM dihedral has a weight, but its atoms have no coefficients for 1-4 pairs",
                    "use a pair style `lj/charmm…` in `Pair Coeffs`, or give the dihedrals a weight of 0",
                )
            };
            let [c12, c6] =
                pair_14(atoms).ok_or_else(no_coefficients)?.map(|coefficient| coefficient * weight);
            terms.add(
                BondedKind::Pair,
                &atoms,
                BondedStyle::PairException { pair_scale: 0.0, coulomb_scale: weight, c12, c6 },
            );
        }
        *topology = terms.topology;
        Ok(())
    }
}

impl BondedSection {
    /// The index of the type that `word` names, by number or by label.
    fn type_index(&self, lines: &LineReader, kind: BondedKind, word: &str) -> Result<usize, Diagnostic> {
        let numbered = word.parse::<usize>().ok().filter(|number| (1..=self.types.len()).contains(number));
        numbered.map(|number| number - 1).or_else(|| self.labels.get(word).copied()).ok_or_else(|| {
            let types = counted(self.types.len() as u64, &format!("{} type", kind.name()));
            lines.error(
                format!("{} is not one of the file's {types}", quoted(word)),
                format!("check the `{} types` line", kind.name()),
            )
        })
    }
}

/// Reads the coefficients of one type, and the weight of its 1-4 pair.
/// An unsupported style is only recorded, since the scene may replace it.
fn read_potential(
    lines: &LineReader,
    kind: BondedKind,
    style: &str,
    words: &[&str],
) -> Result<(BondedStyle, f64), Diagnostic> {
    let (style, words) = match (style, words) {
        ("hybrid", [sub_style, rest @ ..]) => (*sub_style, rest),
        _ => (style, words),
    };
    let style = coefficients::without_accelerator(style);
    if !coefficients::styles(kind).contains(&style) {
        return Ok((BondedStyle::Unsupported(Some(style.into())), 0.0));
    }
    let numbers: Vec<_> = words.iter().map(|word| lines.real(word)).collect::<Result<_, _>>()?;
    let weight = coefficients::charmm_weight(kind, style, &numbers);
    coefficients::potential(kind, style, &numbers).map(|potential| (potential, weight)).ok_or_else(|| {
        lines.error(
            format!("these are not the coefficients of the {} style `{style}`", kind.name()),
            "check the line, and the style in its heading",
        )
    })
}
