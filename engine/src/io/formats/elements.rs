//! The chemical elements, and the inference of an element from an atom name in a GRO or PDB file.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use crate::api::frame::Frame;
use crate::base::units::Units;
use crate::io::structure::{AtomType, Structure};
use crate::md::topology::{AtomLabels, BondedKind, Residue, Topology};

/// Symbols and masses in g/mol: IUPAC's standard atomic weights of 2013, or else the most stable isotope.
const ELEMENTS: &str = "H:1.008 He:4.0026 Li:6.94 Be:9.0122 B:10.81 C:12.011 N:14.007 O:15.999 F:18.9984
    Ne:20.1797 Na:22.9898 Mg:24.305 Al:26.9815 Si:28.085 P:30.9738 S:32.06 Cl:35.45 Ar:39.948 K:39.0983
    Ca:40.078 Sc:44.9559 Ti:47.867 V:50.9415 Cr:51.9961 Mn:54.938 Fe:55.845 Co:58.9332 Ni:58.6934
    Cu:63.546 Zn:65.38 Ga:69.723 Ge:72.63 As:74.9216 Se:78.971 Br:79.904 Kr:83.798 Rb:85.4678 Sr:87.62
    Y:88.9058 Zr:91.224 Nb:92.9064 Mo:95.95 Tc:97.9072 Ru:101.07 Rh:102.906 Pd:106.42 Ag:107.868
    Cd:112.414 In:114.818 Sn:118.71 Sb:121.76 Te:127.6 I:126.904 Xe:131.293 Cs:132.905 Ba:137.327
    La:138.905 Ce:140.116 Pr:140.908 Nd:144.242 Pm:144.913 Sm:150.36 Eu:151.964 Gd:157.25 Tb:158.925
    Dy:162.5 Ho:164.93 Er:167.259 Tm:168.934 Yb:173.054 Lu:174.967 Hf:178.49 Ta:180.948 W:183.84
    Re:186.207 Os:190.23 Ir:192.217 Pt:195.084 Au:196.967 Hg:200.592 Tl:204.38 Pb:207.2 Bi:208.98
    Po:208.982 At:209.987 Rn:222.018 Fr:223.02 Ra:226.025 Ac:227.028 Th:232.038 Pa:231.036 U:238.029
    Np:237.048 Pu:244.064 Am:243.061 Cm:247.07 Bk:247.07 Cf:251.08 Es:252.083 Fm:257.095 Md:258.098
    No:259.101 Lr:262.11 Rf:267.122 Db:268.126 Sg:271.134 Bh:270.133 Hs:269.134 Mt:278.156 Ds:281.165
    Rg:281.166 Cn:285.177 Nh:286.182 Fl:289.19 Mc:289.194 Lv:293.204 Ts:293.208 Og:294.214";
/// In these residues the first letter of an atom's name is its element: CA is a carbon, and HG a hydrogen.
const BIOMOLECULAR: &str = "ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL
    HID HIE HIP HSD HSE HSP HISA HISB HISD HISE HISH CYX CYM CYS2 CYSH ASH ASPH GLH GLUH LYN LYSH ACE NME NH2
    A C G T U DA DC DG DT RA RC RG RU ADE CYT GUA THY URA";
/// CHARMM's names for ions, with their elements.
const IONS: [(&str, &str); 6] =
    [("LIT", "Li"), ("SOD", "Na"), ("POT", "K"), ("CES", "Cs"), ("CAL", "Ca"), ("CLA", "Cl")];

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ChemicalElement {
    pub symbol: &'static str,
    pub mass: f64,
}

/// In order of atomic number.
static ALL: LazyLock<Vec<ChemicalElement>> = LazyLock::new(|| {
    let entries = ELEMENTS.split_whitespace().filter_map(|entry| entry.split_once(':'));
    entries
        .map(|(symbol, mass)| ChemicalElement {
            symbol,
            mass: mass.parse().expect("the table holds numbers"),
        })
        .collect()
});

/// The element with this symbol, ignoring case.
pub(crate) fn find(symbol: &str) -> Option<ChemicalElement> {
    ALL.iter().copied().find(|element| element.symbol.eq_ignore_ascii_case(symbol))
}

pub(crate) fn with_atomic_number(number: i64) -> Option<&'static str> {
    Some(ALL.get(usize::try_from(number).ok()?.checked_sub(1)?)?.symbol)
}

/// The element whose mass this is, within the rounding of force fields.
fn with_mass(mass: f64) -> Option<&'static str> {
    let error = |element: &&ChemicalElement| (element.mass - mass).abs();
    ALL.iter()
        .filter(|element| error(element) < 0.06)
        .min_by(|a, b| error(a).total_cmp(&error(b)))
        .map(|element| element.symbol)
}

/// The symbol that the atoms of a species get in files and selections. It is empty if they have none.
pub(crate) fn of_species(name: &str, mass: f64, units: Units) -> &'static str {
    guess(name, mass).filter(|_| units == Units::Physical && mass > 0.0).unwrap_or("")
}

/// The element of an atom in a topology that states none. Its name decides if its mass may be that of a
/// repartitioned or a united atom.
pub(crate) fn guess(name: &str, mass: f64) -> Option<&'static str> {
    let first_letter = name.chars().find(|c| !c.is_ascii_digit())?.to_ascii_uppercase();
    let by_mass = with_mass(mass);
    match first_letter {
        _ if by_mass.is_some_and(|symbol| symbol.starts_with(first_letter)) && mass > 4.5 => by_mass,
        'H' if mass < 6.0 && !name.eq_ignore_ascii_case("he") => Some("H"),
        'C' if mass < 16.5 => Some("C"),
        'N' if mass < 17.5 => Some("N"),
        'O' if mass < 18.5 => Some("O"),
        _ => by_mass,
    }
}

/// Each atom's element, or an empty text, from masses that may have been repartitioned onto the hydrogens.
pub(crate) fn from_masses(masses: &[f64], topology: &Topology) -> Vec<&'static str> {
    /// Repartitioning gives a hydrogen up to about 4 u, and may leave a methyl carbon with only 3 u.
    const HEAVIEST_HYDROGEN: f64 = 4.5;
    let bonds = || {
        topology
            .typed_terms()
            .filter(|term| term.1.kind == BondedKind::Bond)
            .map(|(atoms, _)| [atoms[0] as usize, atoms[1] as usize])
    };
    let mut bond_counts = vec![0; masses.len()];
    bonds().flatten().for_each(|atom| bond_counts[atom] += 1);
    let hydrogen = ALL[0].mass;
    let mut original = masses.to_vec();
    for [atom, partner] in bonds().flat_map(|[a, b]| [[a, b], [b, a]]) {
        if bond_counts[atom] == 1 && masses[atom] < HEAVIEST_HYDROGEN {
            original[partner] += masses[atom] - hydrogen;
            original[atom] = hydrogen;
        }
    }
    original.into_iter().map(|mass| with_mass(mass).unwrap_or("")).collect()
}

pub(crate) fn atomic_number(symbol: &str) -> Option<usize> {
    Some(ALL.iter().position(|element| element.symbol == symbol)? + 1)
}

/// The element of each species, if many-body potentials or the species' names tell them all.
pub(super) fn of_frame(frame: &Frame) -> Option<Vec<&'static str>> {
    match &frame.atomic_numbers[..] {
        [] => {
            frame.species_names.iter().map(|name| with_atomic_number(atomic_number(name)? as i64)).collect()
        }
        numbers => numbers.iter().map(|&number| with_atomic_number(number as i64)).collect(),
    }
}

/// Whether every name is an element's symbol, with its usual capitalization.
pub(super) fn are_elements(names: &[String]) -> bool {
    names.iter().all(|name| find(name).is_some_and(|element| element.symbol == name))
}

/// Infers the element from an atom's name and its residue's name.
/// Returns `None` if the name could mean several elements, a united atom or a coarse-grained bead.
fn from_name(name: &str, residue: &str) -> Option<ChemicalElement> {
    let letters = |text: &'_ str| -> String {
        let text = text.trim_start_matches(|c: char| c.is_ascii_digit());
        text.chars().take_while(char::is_ascii_alphabetic).collect()
    };
    let symbol_letters = letters(name);
    let first = symbol_letters.get(..1).filter(|first| "HCNOSP".contains(first)).and_then(find);
    // AMBER marks terminal residues with a prefix (NALA, CALA) or a suffix (DA5, DA3).
    let is_biomolecular = BIOMOLECULAR.split_whitespace().any(|known| {
        let terminal = residue.strip_prefix(['N', 'C']).filter(|rest| rest.len() == 3);
        known == residue || terminal == Some(known) || known.len() == 2 && known == letters(residue)
    });
    if is_biomolecular {
        return first;
    }
    if let Some((_, symbol)) = IONS.iter().find(|ion| ion.0 == name) {
        return find(symbol);
    }
    // An ion or a noble gas has the same name as its residue. `W` is Martini's water bead, not tungsten.
    let is_alone = symbol_letters.eq_ignore_ascii_case(&letters(residue)) && symbol_letters != "W";
    let exact = find(&symbol_letters)
        .filter(|element| is_alone || element.symbol == symbol_letters && symbol_letters != "W");
    let is_united = ["CH1", "CH2", "CH3", "CH4"].contains(&name);
    let may_be_another = symbol_letters.get(..2).and_then(find);
    match (first, may_be_another) {
        _ if is_united => None,
        _ if exact.is_some() => exact,
        (Some(first), None) => Some(first),
        (None, Some(element)) if symbol_letters.len() == 2 => Some(element),
        _ => None,
    }
}

/// Collects the atom names of a frame and turns them into atom types: one for each name and element.
/// A type has an element only if the file states it or the name leaves no doubt.
#[derive(Default)]
pub(super) struct AtomNames {
    /// Each distinct label (atom name, residue name, stated element), with its number.
    labels: HashMap<[String; 3], u32>,
    /// The label number of each atom that is kept.
    label_of: Vec<u32>,
    atoms: AtomLabels,
    /// That of the last atom, even if it was not kept.
    last_residue: Option<Residue>,
}

impl AtomNames {
    /// Takes the file's next atom, which is kept unless it belongs to another rank. `element` is empty if the file
    /// states none.
    pub(super) fn push(&mut self, [name, residue, number, chain]: [&str; 4], element: &str, is_kept: bool) {
        // Beyond 9,999 some programs write hexadecimal numbers.
        let number = number.parse().or_else(|_| i64::from_str_radix(number, 16)).unwrap_or(0);
        let chain = chain.chars().next().unwrap_or(' ');
        let next = self.labels.len() as u32;
        let label = *self.labels.entry([name, residue, element].map(String::from)).or_insert(next);
        let part = &mut self.atoms.part;
        if self.last_residue.as_ref().is_none_or(|last| !last.is(residue, number, chain)) {
            self.last_residue = Some(Residue { name: residue.into(), number, chain });
            part.total_residues += 1;
            part.last_residue_number = number;
        }
        if is_kept && self.label_of.is_empty() {
            (part.first_atom, part.first_residue) = (part.total_atoms, part.total_residues - 1);
        }
        part.total_atoms += 1;
        if is_kept {
            self.atoms.enter_residue(residue, number, chain);
            self.atoms.push(name, "");
            self.label_of.push(label);
        }
    }

    pub(super) fn finish(mut self, structure: &mut Structure) {
        let mut labels: Vec<_> = self.labels.into_iter().collect();
        labels.sort_by_key(|label| label.1);
        let guess = |[name, residue, _]: &[String; 3]| from_name(name, residue);
        // One name that is not an element marks its whole residue as coarse-grained, even if its other names
        // look like elements. The massless site of a water model (`MW`) does not count.
        let coarse_grained: HashSet<_> = labels
            .iter()
            .filter(|(label @ [name, _, stated], _)| {
                stated.is_empty() && name != "MW" && guess(label).is_none()
            })
            .map(|([_, residue, _], _)| residue)
            .collect();
        let mut numbers = HashMap::new();
        let mut type_of_label = Vec::new();
        let mut symbols = Vec::new();
        for (label @ [name, residue, stated], _) in &labels {
            let element = match stated.as_str() {
                "" => guess(label).filter(|_| !coarse_grained.contains(residue)),
                symbol => find(symbol),
            };
            symbols.push(element.map_or("", |element| element.symbol));
            let alias = element.map(|element| element.symbol).or((!stated.is_empty()).then_some(stated));
            type_of_label.push(*numbers.entry((name, alias)).or_insert_with(|| {
                structure.types.push(AtomType {
                    name: name.clone(),
                    alias: alias.map(String::from),
                    element_mass: element.map(|element| element.mass),
                    ..AtomType::default()
                });
                structure.types.len() as u32 - 1
            }));
        }
        structure.type_of = self.label_of.iter().map(|&label| type_of_label[label as usize]).collect();
        self.atoms.elements = self.label_of.iter().map(|&label| symbols[label as usize]).collect();
        structure.labels = Some(self.atoms);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_an_element_only_where_it_is_certain() {
        for (name, residue, symbol) in [
            ("OW", "SOL", Some("O")),
            ("HW1", "SOL", Some("H")),
            ("CA", "ALA", Some("C")),
            ("CA", "NALA", Some("C")),
            ("CA", "CA", Some("Ca")),
            ("1HG1", "VAL", Some("H")),
            ("CH2", "TRP", Some("C")),
            ("NA", "NA+", Some("Na")),
            ("CLA", "CLA", Some("Cl")),
            ("AR", "LIG", Some("Ar")),
            ("Cl1", "LIG", Some("Cl")),
            ("C12", "LIG", Some("C")),
            ("CL1", "LIG", None),
            ("CH2", "HEX", None),
            ("BB", "ALA", None),
            ("W", "W", None),
        ] {
            assert_eq!(from_name(name, residue).map(|element| element.symbol), symbol, "{name} in {residue}");
        }
    }
}
