//! Evaluates a selection, in the words of VMD and MDAnalysis. `docs/selections.md` lists them.
//!
//! ```text
//! selection = all-of { "or" all-of }
//! all-of    = factor { "and" factor }
//! factor    = "not" factor | "(" selection ")" | "within" LENGTH "of" factor | "same" UNIT "as" factor
//!           | AXIS COMPARISON LENGTH | PROPERTY VALUE { VALUE } | CLASS | [ "group" ] NAME
//! ```

use rayon::prelude::*;

use super::atoms::StartingAtoms;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{closest, quoted};
use crate::base::units::{Quantity, QuantityKind, Units};

use crate::md::topology::Residue;
use crate::space::{AXES, SpatialHash};

const MAX_WORDS: usize = 2000;
const MAX_DEPTH: usize = 64;
/// The longest distance of `within`, in mean spacings of the atoms. Beyond it the search is not local.
const MAX_WITHIN: f64 = 30.0;

const CLASSES: [&str; 11] = [
    "all",
    "none",
    "protein",
    "backbone",
    "sidechain",
    "nucleic",
    "water",
    "ion",
    "ions",
    "hydrogen",
    "heavy",
];
const PROPERTIES: [&str; 11] = [
    "name", "type", "species", "element", "resname", "chain", "resid", "residue", "molecule", "index",
    "serial",
];
const OPERATORS: [&str; 11] = ["and", "or", "not", "within", "of", "same", "as", "group", "x", "y", "z"];
const BACKBONE: [&str; 4] = ["N", "CA", "C", "O"];
/// The atoms on the backbone that belong to no side chain.
const ON_BACKBONE: [&str; 18] = [
    "H", "HN", "H1", "H2", "H3", "HT1", "HT2", "HT3", "HA", "HA1", "HA2", "HA3", "OXT", "OC1", "OC2", "OT1",
    "OT2", "O2",
];

/// For each of the [`StartingAtoms`], whether it is selected.
pub(crate) type Mask = Vec<bool>;

/// A named selection of the scene, or a group of an index file.
pub(crate) struct NamedGroup {
    pub name: String,
    pub ids: Vec<u32>,
}

/// Whether a group needs the word `group` before this name.
pub(crate) fn is_reserved(name: &str) -> bool {
    [CLASSES, PROPERTIES, OPERATORS].as_flattened().contains(&name)
}

pub(crate) fn evaluate(text: &str, atoms: &StartingAtoms, groups: &[NamedGroup]) -> Result<Mask, Diagnostic> {
    let words = split(text);
    if words.len() > MAX_WORDS {
        return Err(Diagnostic::new(
            "the selection is too long",
            format!("use at most {MAX_WORDS} words; a long list of atoms belongs in an index file"),
        ));
    }
    let mut parser = Parser { words: &words, atoms, groups };
    let mask = parser.any_of(0)?;
    match parser.words.first() {
        Some(word) => Err(Diagnostic::new(
            format!("the selection should end before {}", quoted(word)),
            "join its parts with `and` or `or`, and check its parentheses",
        )),
        None => Ok(mask),
    }
}

/// Splits at spaces and commas, and around parentheses and comparisons. A word in quotes keeps them.
fn split(text: &str) -> Vec<&str> {
    let is_blank = |c: char| c.is_whitespace() || c == ',';
    let mut words = Vec::new();
    let mut rest = text.trim_start_matches(is_blank);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '"' | '\'' => rest[1..].find(first).map_or(rest.len(), |end| end + 2),
            '<' | '>' if rest[1..].starts_with('=') => 2,
            '(' | ')' | '<' | '>' => 1,
            _ => rest.find(|c: char| is_blank(c) || "()<>".contains(c)).unwrap_or(rest.len()),
        };
        words.push(&rest[..length]);
        rest = rest[length..].trim_start_matches(is_blank);
    }
    words
}

/// The word without its quotes, if it has them.
fn unquoted(word: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|quote| word.strip_prefix(quote)?.strip_suffix(quote))
}

/// Whether `name` fits a value, in which `*` stands for any text and `?` for any character unless it is
/// quoted.
fn fits(value: &str, name: &str) -> bool {
    if let Some(exact) = unquoted(value) {
        return exact == name;
    }
    // `ends[k]` says whether the pattern so far matches the first k characters.
    let name: Vec<_> = name.chars().collect();
    let mut ends = vec![false; name.len() + 1];
    ends[0] = true;
    for wanted in value.chars() {
        let first = ends.iter().position(|&end| end).unwrap_or(ends.len());
        for k in (0..ends.len()).rev() {
            ends[k] = if wanted == '*' {
                k >= first
            } else {
                k > 0 && ends[k - 1] && ['?', name[k - 1]].contains(&wanted)
            };
        }
    }
    ends[name.len()]
}

struct Parser<'a> {
    /// The words that are left.
    words: &'a [&'a str],
    atoms: &'a StartingAtoms,
    groups: &'a [NamedGroup],
}

impl<'a> Parser<'a> {
    fn take(&mut self, wanted: &str) -> bool {
        let is_next = self.words.first() == Some(&wanted);
        self.words = &self.words[usize::from(is_next)..];
        is_next
    }

    /// `what` describes the word that must follow.
    fn next(&mut self, what: &str) -> Result<&'a str, Diagnostic> {
        self.words.split_off_first().copied().ok_or_else(|| {
            Diagnostic::new(
                format!("the selection ends where {what} must follow"),
                "complete it, as in \"protein and name CA\"",
            )
        })
    }

    fn expect(&mut self, wanted: &str) -> Result<(), Diagnostic> {
        match self.next(&quoted(wanted))? {
            found if found == wanted => Ok(()),
            found => Err(Diagnostic::new(
                format!("the selection has {} where `{wanted}` must be", quoted(found)),
                "join its parts with `and` or `or`, and check its parentheses",
            )),
        }
    }

    fn mask(&self, is_selected: impl Fn(usize) -> bool + Send + Sync) -> Mask {
        (0..self.atoms.len()).into_par_iter().with_min_len(4096).map(is_selected).collect()
    }

    fn any_of(&mut self, depth: usize) -> Result<Mask, Diagnostic> {
        let mut mask = self.all_of(depth)?;
        while self.take("or") {
            mask.iter_mut().zip(self.all_of(depth)?).for_each(|(own, other)| *own |= other);
        }
        Ok(mask)
    }

    fn all_of(&mut self, depth: usize) -> Result<Mask, Diagnostic> {
        let mut mask = self.factor(depth)?;
        while self.take("and") {
            mask.iter_mut().zip(self.factor(depth)?).for_each(|(own, other)| *own &= other);
        }
        Ok(mask)
    }

    fn factor(&mut self, depth: usize) -> Result<Mask, Diagnostic> {
        if depth > MAX_DEPTH {
            return Err(Diagnostic::new(
                "the selection is nested too deeply",
                format!("use at most {MAX_DEPTH} levels"),
            ));
        }
        match self.next("a word")? {
            "not" => Ok(self.factor(depth + 1)?.into_iter().map(|is_selected| !is_selected).collect()),
            "(" => self.any_of(depth + 1).and_then(|mask| self.expect(")").map(|()| mask)),
            "within" => self.within(depth),
            "same" => self.same(depth),
            "group" => self.next("a group's name").and_then(|name| self.group(name)),
            word if let Some(axis) = AXES.iter().position(|&axis| axis == word) => self.half_space(axis),
            word if CLASSES.contains(&word) => Ok(self.class(word)),
            word if PROPERTIES.contains(&word) => self.property(word),
            word => self.group(word),
        }
    }

    fn by_residue(&self, is_selected: impl Fn(&Residue) -> bool) -> Mask {
        let labels = &self.atoms.labels;
        let residues: Vec<_> = labels.residues.iter().map(is_selected).collect();
        self.mask(|id| residues[labels.residue_of[id] as usize])
    }

    fn class(&self, word: &str) -> Mask {
        let StartingAtoms { labels, topology, species, .. } = self.atoms;
        let in_protein = |is_selected: fn(&str) -> bool| {
            let protein = self.by_residue(Residue::is_amino_acid);
            self.mask(|id| protein[id] && is_selected(labels.name(id)))
        };
        match word {
            "all" | "none" => self.mask(|_| word == "all"),
            "protein" => in_protein(|_| true),
            "backbone" => in_protein(|name| BACKBONE.contains(&name)),
            "sidechain" => in_protein(|name| !BACKBONE.contains(&name) && !ON_BACKBONE.contains(&name)),
            "nucleic" => self.by_residue(Residue::is_nucleotide),
            "water" => self.by_residue(Residue::is_water),
            "hydrogen" => self.mask(|id| labels.elements[id] == "H"),
            "heavy" => self.mask(|id| labels.elements[id] != "H" && self.atoms.mass(id) > 0.0),
            _ => self.mask(|id| {
                let is_alone = topology
                    .template_of(id)
                    .is_none_or(|(template, _, atom)| template.graph.partners(atom).is_empty());
                is_alone && topology.charge(id, species[id].into()) != 0.0
            }),
        }
    }

    fn property(&mut self, property: &str) -> Result<Mask, Diagnostic> {
        let ends_values =
            |word: &&str| ["and", "or", "not", "(", ")"].contains(word) || PROPERTIES.contains(word);
        let values;
        (values, self.words) =
            self.words.split_at(self.words.iter().position(ends_values).unwrap_or(self.words.len()));
        if values.is_empty() {
            return Err(Diagnostic::new(
                format!("`{property}` has no value after it"),
                "give one or more, as in \"name CA CB\" or \"resid 1 to 10\"",
            ));
        }
        let StartingAtoms { labels, species, species_names, molecule_of, .. } = self.atoms;
        let is_named = |name: &str| values.iter().any(|value| fits(value, name));
        Ok(match property {
            "name" => labels.with_name(is_named),
            "type" | "species" => {
                let wanted: Vec<_> = species_names.iter().map(|name| is_named(name)).collect();
                self.mask(|id| wanted[usize::from(species[id])])
            }
            "element" => {
                self.mask(|id| values.iter().any(|value| value.eq_ignore_ascii_case(labels.elements[id])))
            }
            "resname" => self.by_residue(|residue| is_named(&residue.name)),
            "chain" => self.by_residue(|residue| is_named(&residue.chain.to_string())),
            _ => {
                let ranges = ranges(property, values)?;
                self.mask(|id| {
                    let number = match property {
                        "resid" => labels.residue(id).number,
                        "residue" => self.atoms.residue_index(id) as i64,
                        "molecule" => i64::from(molecule_of[id]) + 1 + (self.atoms.id(id) - id) as i64,
                        _ => self.atoms.id(id) as i64 + i64::from(property == "serial"),
                    };
                    ranges.iter().any(|range| range.contains(&number))
                })
            }
        })
    }

    fn group(&self, word: &str) -> Result<Mask, Diagnostic> {
        let name = unquoted(word).unwrap_or(word);
        let Some(group) = self.groups.iter().find(|group| group.name == name) else {
            let known: Vec<_> = CLASSES
                .into_iter()
                .chain(PROPERTIES)
                .chain(self.groups.iter().map(|group| group.name.as_str()))
                .collect();
            let help = match closest(&name.to_lowercase(), &known) {
                _ if self.atoms.species_names.iter().any(|species| species == name) => {
                    format!("for the atoms of that species, write \"type {name}\"")
                }
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "write a selection such as \"protein and name CA\", \"resname LIG\" or \"not water\""
                    .into(),
            };
            return Err(Diagnostic::new(
                format!("{} is neither a word of selections nor a group", quoted(name)),
                help,
            ));
        };
        let mut mask = vec![false; self.atoms.len()];
        self.atoms.indices(&group.ids).for_each(|index| mask[index] = true);
        Ok(mask)
    }

    /// A number, which needs a unit after it in a scene with physical units.
    fn length(&mut self) -> Result<f64, Diagnostic> {
        let mut text = self.next("a length")?.to_owned();
        let invalid = |text: &str| {
            Diagnostic::new(
                format!("{} is not a length with its unit", quoted(text)),
                "write it as in 0.5 nm or 5 Å; in reduced units, write a plain number",
            )
        };
        match text.parse::<f64>() {
            Ok(plain) if self.atoms.units == Units::Reduced && plain.is_finite() => return Ok(plain),
            Ok(_) if let Some(unit) = self.words.first().filter(|unit| Quantity::unit(unit).is_ok()) => {
                text = format!("{text} {unit}");
                self.words = &self.words[1..];
            }
            _ => {}
        }
        let is_length = |length: &Quantity| {
            length.dimension == QuantityKind::LENGTH.dimension
                && length.value.is_finite()
                && self.atoms.units != Units::Reduced
        };
        Quantity::parse(&text).ok().filter(is_length).map(|length| length.value).ok_or_else(|| invalid(&text))
    }

    /// Compares a coordinate of the atoms, wrapped into the box.
    fn half_space(&mut self, axis: usize) -> Result<Mask, Diagnostic> {
        let compare: fn(&f64, &f64) -> bool = match self.next("a comparison")? {
            "<" => f64::lt,
            "<=" => f64::le,
            ">" => f64::gt,
            ">=" => f64::ge,
            other => {
                return Err(Diagnostic::new(
                    format!("{} is not a comparison", quoted(other)),
                    "write it as in \"z > 2 nm\"",
                ));
            }
        };
        let limit = self.length()?;
        Ok(self.mask(|id| compare(&self.atoms.wrapped_position(id)[axis], &limit)))
    }

    fn within(&mut self, depth: usize) -> Result<Mask, Diagnostic> {
        let StartingAtoms { positions, domain, units, ranks, total, .. } = self.atoms;
        let distance = self.length()?;
        let spacing = (domain.volume() / *total as f64).powf(1.0 / domain.dimensions as f64);
        let longest = domain
            .narrowest_periodic()
            .map_or(f64::INFINITY, |(_, width)| width / 2.0)
            .min(MAX_WITHIN * spacing);
        if !(1e-6..=longest).contains(&distance) {
            return Err(Diagnostic::new(
                "the distance of `within` is out of range",
                format!("use a positive length of at most {}", units.format_length(longest)),
            ));
        }
        self.expect("of")?;
        let inner = self.factor(depth + 1)?;
        let points: Vec<_> = positions
            .iter()
            .zip(&inner)
            .filter(|(_, is_inner)| **is_inner)
            .map(|(&point, _)| point)
            .collect();
        let points = ranks.points_near(domain, points, positions.iter().copied(), distance);
        let hash = SpatialHash::new(domain, distance, &points, 0);
        Ok(self.mask(|id| {
            inner[id] || hash.candidates_near(&points, positions[id]).any(|(_, apart)| apart <= distance)
        }))
    }

    fn same(&mut self, depth: usize) -> Result<Mask, Diagnostic> {
        let unit = self.next("`residue` or `molecule`")?;
        let owner_of = match unit {
            "residue" => &self.atoms.labels.residue_of,
            "molecule" => &self.atoms.molecule_of,
            other => {
                return Err(Diagnostic::new(
                    format!("`same` cannot be followed by {}", quoted(other)),
                    "write \"same residue as\" or \"same molecule as\"",
                ));
            }
        };
        self.expect("as")?;
        let mut is_owner = vec![false; owner_of.len()];
        owner_of
            .iter()
            .zip(self.factor(depth + 1)?)
            .for_each(|(&owner, is_inner)| is_owner[owner as usize] |= is_inner);
        if unit == "residue" {
            self.atoms.join_divided_residues(&mut is_owner);
        }
        Ok(self.mask(|id| is_owner[owner_of[id] as usize]))
    }
}

/// Parses numbers and inclusive ranges, which are written `1-10`, `1:10` or `1 to 10`.
fn ranges(property: &str, values: &[&str]) -> Result<Vec<std::ops::RangeInclusive<i64>>, Diagnostic> {
    let joined = values.join(" ").replace(" to ", ":");
    let range = |text: &str| {
        let dash = text
            .char_indices()
            .skip(1)
            .find(|&(_, c)| c == '-')
            .map(|(at, _)| (&text[..at], &text[at + 1..]));
        let (from, to) = text.split_once(':').or(dash).unwrap_or((text, text));
        let range = from
            .parse()
            .ok()
            .zip(to.parse().ok())
            .filter(|(from, to)| from <= to)
            .map(|(from, to)| from..=to);
        range.ok_or_else(|| {
            Diagnostic::new(
                format!("{} is not a number or a range for `{property}`", quoted(text)),
                "write it as in 7, 1-10 or 1 to 10",
            )
        })
    };
    joined.split(' ').map(range).collect()
}
