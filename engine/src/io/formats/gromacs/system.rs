//! Sorts the lines of a GROMACS topology into sections, and repeats each molecule as `[ molecules ]` says.

use std::collections::HashMap;
use std::path::Path;

use super::molecule::{MoleculeLines, MoleculeType, SeenImpropers};
use super::parameters::{AtomTypeEntry, Parameters};
use super::preprocessor::{Line, Preprocessed};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::quoted;
use crate::io::formats::force_field::{ForceFieldFile, count_mismatch};
use crate::io::structure::NonbondedSettings;
use crate::md::topology::{AtomLabels, BondedType, SiteDefinition};

#[derive(Default)]
struct Sections<'a> {
    parameters: Parameters<'a>,
    molecule_types: Vec<MoleculeLines<'a>>,
    /// The lines of `[ molecules ]`: the index of a molecule type, and the number of its copies.
    molecules: Vec<(usize, u32, &'a Line)>,
}

impl<'a> Sections<'a> {
    fn read(lines: &'a [Line], headings: &'a [Option<String>]) -> Result<Self, Diagnostic> {
        let mut this = Self::default();
        let mut numbers = HashMap::new();
        // Text before the first section is a banner.
        let mut section = "system";
        for (line, heading) in lines.iter().zip(headings) {
            if let Some(heading) = heading {
                if heading == "intermolecular_interactions" {
                    return Err(line.error(
                        "[ intermolecular_interactions ] is not supported",
                        "merge the molecules into one [ moleculetype ], or use a [restraint] in the scene",
                    ));
                }
                section = heading;
                continue;
            }
            match (section, &line.words()[..]) {
                ("system", _) => {}
                ("moleculetype", words) => {
                    if numbers.insert(words[0].to_lowercase(), this.molecule_types.len()).is_some()
                        && this.find(words[0]).is_some()
                    {
                        return Err(line.error(
                            format!("the molecule type {} is defined twice", quoted(words[0])),
                            "include its file once",
                        ));
                    }
                    this.molecule_types.push(MoleculeLines { heading: line, lines: Vec::new() });
                }
                ("molecules", &[name, count, ..]) => {
                    // GROMACS ignores case only if no name matches exactly.
                    let folded = numbers.get(&name.to_lowercase()).copied();
                    let is_exact = |&number: &usize| this.molecule_types[number].heading.words()[0] == name;
                    let number = folded.filter(is_exact).or_else(|| this.find(name)).or(folded);
                    let number = number.ok_or_else(|| {
                        line.error(
                            format!("there is no molecule type {}", quoted(name)),
                            "include the file that defines it",
                        )
                    })?;
                    this.molecules.push((number, line.integer(count, "a number of molecules")?, line));
                }
                ("molecules", _) => {
                    return Err(line.too_short("a molecule's name and the number of its copies"));
                }
                _ if this.parameters.read_line(section, line)? => {}
                _ => match this.molecule_types.last_mut() {
                    Some(molecule) => molecule.lines.push((section, line)),
                    None => {
                        return Err(line.error(
                            format!(
                                "the section {} is unknown, or comes before any [ moleculetype ]",
                                quoted(&format!("[ {section} ]"))
                            ),
                            "check its spelling and its place",
                        ));
                    }
                },
            }
        }
        Ok(this)
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.molecule_types
            .iter()
            .position(|molecule| molecule.heading.text.split_whitespace().next() == Some(name))
    }
}

/// Collects the copies of the molecules into one system.
#[derive(Default)]
struct SystemBuilder<'a> {
    file: ForceFieldFile,
    labels: AtomLabels,
    types: Vec<&'a AtomTypeEntry<'a>>,
    type_numbers: HashMap<&'a str, u32>,
    last_residue_number: i64,
}

impl<'a> SystemBuilder<'a> {
    /// Appends a molecule type's bonded types, and returns the index of the first.
    fn add_types(&mut self, molecule: &MoleculeType) -> u32 {
        let all = &mut self.file.topology.types;
        let first = all.len();
        all.extend(
            (first + 1..)
                .zip(&molecule.topology.types)
                .map(|(number, own)| BondedType { name: number.to_string(), ..own.clone() }),
        );
        first as u32
    }

    fn add_copy(&mut self, molecule: &MoleculeType<'a>, first_type: u32) {
        let first = self.file.masses.len() as u32;
        let ForceFieldFile { topology, masses, type_of, position_restraints, .. } = &mut self.file;
        masses.extend(&molecule.masses);
        topology.charges.extend(&molecule.topology.charges);
        type_of.extend(molecule.types.iter().map(|&own| {
            *self.type_numbers.entry(own.name).or_insert_with(|| {
                self.types.push(own);
                self.types.len() as u32 - 1
            })
        }));
        let mut atoms = Vec::new();
        for term in &molecule.topology.terms {
            atoms.clear();
            atoms.extend(molecule.topology.atoms_of(term).iter().map(|atom| first + atom));
            topology.add_term(&atoms, first_type + term.type_index);
        }
        topology.sites.extend(molecule.topology.sites.iter().map(|site| SiteDefinition {
            atom: first + site.atom,
            parents: site.parents.map(|parent| first + parent),
            ..*site
        }));
        position_restraints
            .extend(molecule.position_restraints.iter().map(|&(atom, constants)| (first + atom, constants)));

        self.labels.extend_from(&molecule.labels, 0..molecule.labels.len());
        // Like GROMACS, this numbers molecules of one residue, such as water, on from the last residue.
        if let Some(last) = self.labels.residues.last_mut() {
            if molecule.labels.residues.len() == 1 {
                last.number = self.last_residue_number.saturating_add(1);
            }
            self.last_residue_number = self.last_residue_number.max(last.number);
        }
    }
}

pub(in crate::io::formats) fn read(
    path: &Path,
    defines: &[&str],
    atom_count: usize,
) -> Result<ForceFieldFile, Diagnostic> {
    let source = Preprocessed::read(path, defines)?;
    let heading = |line: &Line| {
        Some(line.text.strip_prefix('[')?.split(']').next()?.trim().to_lowercase().replace('-', "_"))
    };
    let headings: Vec<_> = source.lines.iter().map(heading).collect();
    let Sections { parameters, molecule_types, mut molecules } = Sections::read(&source.lines, &headings)?;
    let Some(&(.., last_line)) = molecules.last() else {
        let message = "the topology ends without any [ molecules ]";
        let located = source
            .lines
            .last()
            .map_or_else(|| format!("{}: {message}", path.display()), |line| line.located(message));
        return Err(Diagnostic::new(
            located,
            "check that it is complete; an .itp file is only a part of a topology",
        ));
    };
    let sizes: Vec<_> = molecule_types.iter().map(MoleculeLines::atom_count).collect();
    molecules.retain(|&(number, copies, _)| copies > 0 && sizes[number] > 0);
    let stated = molecules
        .iter()
        .fold(0u64, |sum, &(number, copies, _)| sum.saturating_add(sizes[number] as u64 * u64::from(copies)));
    if stated != atom_count as u64 {
        return Err(count_mismatch(|message| last_line.located(message), stated, atom_count));
    }

    let mut is_used = vec![false; sizes.len()];
    molecules.iter().for_each(|&(number, ..)| is_used[number] = true);
    let mut system = SystemBuilder::default();
    let mut seen_impropers = SeenImpropers::new();
    let mut built = HashMap::new();
    for (number, lines) in molecule_types.iter().enumerate().filter(|&(number, _)| is_used[number]) {
        let molecule = lines.build(&parameters, &mut seen_impropers)?;
        built.insert(number, (system.add_types(&molecule), molecule));
    }
    for &(number, copies, _) in &molecules {
        let (first_type, molecule) = &built[&number];
        (0..copies).for_each(|_| system.add_copy(molecule, *first_type));
    }

    let SystemBuilder { mut file, labels, types, .. } = system;
    let defaults = parameters.defaults(last_line)?;
    let names: Vec<_> = types.iter().map(|own| own.name.to_owned()).collect();
    file.set_types(&names, NonbondedSettings::default(), |a, b| {
        defaults.nonbonded(&parameters, types[a], types[b])
    })
    .map_err(|error| Diagnostic::new(format!("{}: {}", path.display(), error.message), error.help))?;
    file.pairs.mixing_warning =
        (defaults.combination_rule != 2).then(|| "the topology has `geometric`".into());
    file.topology.lists_exclusions = true;
    Ok(ForceFieldFile {
        labels: Some(labels),
        unused_macros: source.unused_macros(),
        self_contained_text: source.self_contained_text(),
        ..file
    })
}
