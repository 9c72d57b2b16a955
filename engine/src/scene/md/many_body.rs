//! Reads `[pair.eam]`, `[pair.tersoff]` and `[pair.stillinger_weber]`.
//!
//! The files are read before the species, because they can supply those and their masses.

use meniscus_kernels::layout::MAX_ELEMENTS;

use super::species::{SpeciesDecl, SpeciesOrigin, SpeciesTable};
use crate::base::diagnostic::Key;
use crate::base::text::{counted, quoted, significant};
use crate::base::units::Units;
use crate::io::formats::elements;
use crate::io::formats::potentials::eam::{self, EamFile, EamPairs};
use crate::io::formats::potentials::triplets::{self, TripletFile, TripletKind};
use crate::md::forces::many_body::eam::EamFunctions;
use crate::md::forces::many_body::potential::{ManyBodyForm, ManyBodyPotential};
use crate::scene::reader::{Entry, Section};

pub(super) const STYLES: [&str; 3] = ["eam", "tersoff", "stillinger_weber"];
/// In `elements`, as in LAMMPS: a species that the potential does not cover.
const NOT_COVERED: &str = "NULL";
const MAX_LISTED: usize = 512;

enum Files {
    /// One file, or several in the funcfl format.
    Eam(Vec<EamFile>),
    Triplets(TripletFile),
}

/// One style's table, with its files read.
pub(super) struct ManyBodyInput<'a> {
    section: Section<'a>,
    file: Entry<'a>,
    /// The names of the files, for messages.
    source: String,
    files: Files,
    /// The scene's `elements`.
    listed: Option<Vec<&'a str>>,
}

pub(super) fn read<'a>(root: &Section<'a>) -> Option<Vec<ManyBodyInput<'a>>> {
    let Some(pair) = root.get("pair").filter(Entry::is_table).and_then(|pair| pair.table()) else {
        return Some(Vec::new());
    };
    let given = STYLES.into_iter().filter_map(|style| Some(read_style(style, &pair.get(style)?)));
    given.collect::<Vec<_>>().into_iter().collect()
}

fn read_style<'a>(style: &str, entry: &Entry<'a>) -> Option<ManyBodyInput<'a>> {
    let section = entry.section(&["file", "elements"])?;
    if entry.reader.units.get() == Units::Reduced {
        return entry.reject(
            "the files of many-body potentials are in physical units",
            "remove `units = \"reduced\"`",
        );
    }
    let listed = section.optional("elements", |list| list.map_items(MAX_LISTED, Entry::text));
    let file = section
        .require("file", "give the path of the potential's file; \"builtin:Cu.eam.alloy\" is copper")?;
    let mut names = Vec::new();
    let mut path_of = |entry: &Entry| {
        entry
            .path()
            .inspect(|path| names.push(quoted(&path.file_name().unwrap_or_default().to_string_lossy())))
    };
    let files = match style {
        "eam" if file.is_list() => {
            let all = file.map_items(MAX_ELEMENTS, |own| own.ok_or_reject(eam::read(&path_of(own)?)))?;
            let is_funcfl = |own: &EamFile| {
                matches!(own.pairs, EamPairs::Charge(_)) && own.energy_unit == all[0].energy_unit
            };
            if all.is_empty() || all.len() > 1 && !all.iter().all(is_funcfl) {
                return file.reject(
                    "only funcfl files can be combined into an alloy",
                    "give one setfl or Finnis–Sinclair file that has all the elements",
                );
            }
            Files::Eam(all)
        }
        "eam" => Files::Eam(vec![file.ok_or_reject(eam::read(&path_of(&file)?))?]),
        _ => {
            let kind = if style == "tersoff" { TripletKind::Tersoff } else { TripletKind::StillingerWeber };
            Files::Triplets(file.ok_or_reject(triplets::read(&path_of(&file)?, kind))?)
        }
    };
    let input = ManyBodyInput { section, file, source: names.join(" and "), files, listed: listed? };
    let known = input.elements();
    match known.iter().enumerate().find(|&(k, name)| known[..k].contains(name)) {
        Some((_, name)) => {
            input.file.reject(format!("{} is in {} twice", quoted(name), input.source), "keep one of them")
        }
        None => Some(input),
    }
}

/// The species of a scene that neither declares nor imports any.
pub(super) fn default_species(inputs: &[ManyBodyInput]) -> Vec<String> {
    let names = inputs.iter().flat_map(|input| input.listed.clone().unwrap_or_else(|| input.elements()));
    names.filter(|&name| name != NOT_COVERED).map(String::from).collect()
}

/// Matches the species with the files' elements, and gives them their masses.
pub(super) fn finish(
    inputs: &[ManyBodyInput],
    species_table: &mut SpeciesTable,
) -> Option<Vec<ManyBodyPotential>> {
    if !species_table.is_complete {
        return None;
    }
    let mut all: Vec<ManyBodyPotential> = Vec::new();
    for input in inputs {
        let in_file = input.elements_of(&species_table.decls, species_table.origin)?;
        let mut used: Vec<_> = in_file.iter().flatten().copied().collect();
        used.sort_unstable();
        used.dedup();
        if used.len() > MAX_ELEMENTS {
            return input.file.reject(
                format!("the scene uses {} elements of {}", used.len(), input.source),
                format!("list at most {MAX_ELEMENTS} in `elements`"),
            );
        }
        for (species, (decl, element)) in species_table.decls.iter_mut().zip(&in_file).enumerate() {
            let Some(element) = *element else { continue };
            if let Some(other) = all.iter().find(|other| other.covers(species)) {
                let message =
                    format!("both {} and {} cover {}", other.source, input.source, quoted(&decl.name));
                return input.file.reject(
                    message,
                    format!("give `elements`, with \"{NOT_COVERED}\" for that species in one of them"),
                );
            }
            input.give_mass(decl, element);
        }
        let element_of = in_file.iter().map(|element| used.binary_search(&(*element)?).ok()).collect();
        let mut potential = ManyBodyPotential::new(input.source.clone(), element_of, input.form(&used)?);
        potential.atomic_numbers =
            used.iter().map(|&element| elements::atomic_number(input.symbol(element))).collect();
        if !(0.01..100.0).contains(&potential.cutoff) {
            return input.file.reject(
                format!("the cutoff of {} is out of all proportion", input.source),
                "its lengths must be in Å",
            );
        }
        all.push(potential);
    }
    for decl in species_table.decls.iter().filter(|decl| !inputs.is_empty() && decl.mass.is_none()) {
        decl.section.require("mass", "give a mass, such as \"39.948 g/mol\"; no many-body potential of the scene has one for this species");
    }
    Some(all)
}

impl ManyBodyInput<'_> {
    pub(super) fn key(&self) -> Key {
        self.file.key.clone()
    }

    fn elements(&self) -> Vec<&str> {
        match &self.files {
            Files::Eam(files) => {
                files.iter().flat_map(|file| &file.elements).map(|element| &*element.name).collect()
            }
            Files::Triplets(file) => file.elements.iter().map(String::as_str).collect(),
        }
    }

    /// An element's name without the mark of a parameter set, as in `Si(B)`.
    fn symbol(&self, element: usize) -> &str {
        self.elements()[element].split('(').next().unwrap_or_default()
    }

    /// Says which elements the files have, for messages.
    pub(super) fn describe(&self) -> String {
        format!(
            "{} has {}",
            self.source,
            self.elements().into_iter().map(quoted).collect::<Vec<_>>().join(", ")
        )
    }

    /// For each species, the index of its element in the files, if the potential covers it.
    fn elements_of(&self, decls: &[SpeciesDecl], origin: SpeciesOrigin) -> Option<Vec<Option<usize>>> {
        let known = self.elements();
        let find = |name: &str| known.iter().position(|&own| own == name);
        let Some(listed) = &self.listed else {
            let by_name = |decl: &SpeciesDecl| find(&decl.name).or_else(|| find(decl.alias.as_deref()?));
            let found: Vec<_> = decls.iter().map(by_name).collect();
            return match decls {
                _ if found.iter().any(Option::is_some) => Some(found),
                [only]
                    if known.len() == 1
                        && (known[0] == "X"
                            || [Some(&only.name), only.alias.as_ref()]
                                .iter()
                                .flatten()
                                .all(|name| elements::find(name).is_none())) =>
                {
                    Some(vec![Some(0)])
                }
                _ => self.file.reject(
                    format!("no species is named as an element of this potential: {}", self.describe()),
                    "rename the species, or list the element of each in `elements`",
                ),
            };
        };
        let entry = self.section.get("elements")?;
        if let Some(name) = listed.iter().find(|&&name| name != NOT_COVERED && find(name).is_none()) {
            return entry.reject(
                format!("there is no element {}: {}", quoted(name), self.describe()),
                format!(
                    "use one of those, or \"{NOT_COVERED}\" for a species that the potential does not cover"
                ),
            );
        }
        // A LAMMPS file may have types that none of its atoms has, and those become no species.
        let by_type = |decl: &SpeciesDecl| listed.get(decl.lammps_index? as usize).copied();
        let names: Option<Vec<_>> = match listed.len() {
            _ if origin == SpeciesOrigin::Potentials => Some(
                decls
                    .iter()
                    .map(|decl| if listed.contains(&&*decl.name) { &decl.name } else { NOT_COVERED })
                    .collect(),
            ),
            count if count == decls.len() => Some(listed.clone()),
            _ => decls.iter().map(by_type).collect(),
        };
        // A table in the scene overrides what the imported file calls a type.
        let own_element = |decl: &SpeciesDecl| {
            find(&decl.name)
                .or_else(|| find(decl.alias.as_deref().filter(|_| origin != SpeciesOrigin::Scene)?))
        };
        for (decl, name) in decls.iter().zip(names.iter().flatten()) {
            let species = quoted(&decl.name);
            match (own_element(decl), find(name)) {
                (Some(own), Some(given)) if own != given && known[own] == decl.name => {
                    return entry.reject(
                        format!("this makes the species {species} the element {}", quoted(name)),
                        "list the elements in the order of the species, or rename the species",
                    );
                }
                (Some(own), Some(given)) if own != given => {
                    return entry.reject(
                        format!("this makes the type {species} {}, but the imported file calls it {}", quoted(name), quoted(known[own])),
                        "list the elements in the order of the types; to override the file, list its types in [species]",
                    );
                }
                (own, given)
                    if own != given
                        && origin == SpeciesOrigin::FileAtoms
                        && listed.iter().any(|other| other != name) =>
                {
                    return entry.reject(
                        format!("the imported file does not number its types, so it is unclear which element {species} is"),
                        "list the types in [species], in the order of `elements`",
                    );
                }
                _ => {}
            }
        }
        match names.map(|names| names.into_iter().map(find).collect::<Vec<_>>()) {
            Some(found) if found.iter().any(Option::is_some) => Some(found),
            Some(_) => entry.reject("the potential covers no species", "name an element"),
            None => entry.reject(
                format!("`elements` has {}, and the scene has {} species", counted(listed.len() as u64, "name"), decls.len()),
                format!("give an element for each species in order, or \"{NOT_COVERED}\" for one that the potential does not cover"),
            ),
        }
    }

    /// As in LAMMPS, the mass in an EAM file replaces that of an imported structure. The other files have no masses.
    fn give_mass(&self, decl: &mut SpeciesDecl, element: usize) {
        let Files::Eam(files) = &self.files else {
            decl.mass = decl.mass.or(elements::find(self.symbol(element)).map(|element| element.mass));
            return;
        };
        if decl.section.get("mass").is_some() {
            return;
        }
        let mass = files.iter().flat_map(|file| &file.elements).nth(element).map(|element| element.mass);
        if let Some((imported, own)) =
            decl.mass.zip(mass).filter(|(imported, own)| (imported / own - 1.0).abs() > 0.01)
        {
            let [imported, own] = [imported, own].map(|mass| significant(mass, 5));
            self.section.reader.note(format!(
                "{} has the mass {own} from {}, not the imported {imported}; its `mass` in [species] would override both",
                quoted(&decl.name), self.source
            ));
        }
        decl.mass = mass;
    }

    /// The potential of the elements with these indices.
    fn form(&self, used: &[usize]) -> Option<ManyBodyForm> {
        let file = match &self.files {
            Files::Triplets(file) => file,
            Files::Eam(files) => {
                let all: Vec<_> =
                    files.iter().flat_map(|file| (0..file.elements.len()).map(move |k| (file, k))).collect();
                return Some(ManyBodyForm::EmbeddedAtom(EamFunctions::new(&Vec::from_iter(
                    used.iter().map(|&k| all[k]),
                ))));
            }
        };
        let triplets =
            used.iter().flat_map(|&i| used.iter().flat_map(move |&j| used.iter().map(move |&k| [i, j, k])));
        let entry = |triplet: [usize; 3]| {
            let name = quoted(&triplet.map(|element| &*file.elements[element]).join(" "));
            let Some(numbers) = file.entries.get(&triplet) else {
                let help = "it needs one for every ordered triplet of the elements in use; to use fewer, list them in `elements`";
                return self
                    .file
                    .reject(format!("{} has no entry for the triplet {name}", self.source), help);
            };
            let value =
                |column: &str| file.kind.columns().iter().position(|&own| own == column).map(|k| numbers[k]);
            let is_zero = |column: &str| value(column) == Some(0.0);
            let fault = match () {
                () if value("D") > value("R") => "a `D` above its `R`",
                () if is_zero("d") && !is_zero("c") => "a `d` of zero",
                () if triplet[1] == triplet[2] && is_zero("n") && !is_zero("beta") && !is_zero("B") => {
                    "an `n` of zero"
                }
                () => return Some(numbers.clone()),
            };
            self.file.reject(
                format!("the entry {name} of {} has {fault}", self.source),
                "check the order of its numbers",
            )
        };
        Some(ManyBodyForm::Triplets {
            kind: file.kind,
            entries: triplets.map(entry).collect::<Option<_>>()?,
            energy_unit: file.energy_unit,
        })
    }
}
