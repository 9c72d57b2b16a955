//! The names of atoms and residues. They stay on the host, for selections, files and the viewer.

use std::collections::HashMap;

/// The amino acids, with their protonation states and caps, as AMBER, GROMACS and CHARMM name them.
const AMINO_ACIDS: &str = "ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL \
    HID HIE HIP HSD HSE HSP HISA HISB HISD HISE HISH HIS1 CYX CYM CYS2 CYSH ASH ASPH ASPP GLH GLUH GLUP LYN LYSH \
    LYSN LSN ARGN HYP MSE AIB ORN DAB SEP TPO PTR ACE NME NMA NAC NHE NH2 CT3";
const NUCLEOTIDES: &str = "A C G T U DA DC DG DT DU RA RC RG RU ADE CYT GUA THY URA";
const WATERS: &str = "HOH WAT SOL H2O TIP TIP3 TIP4 TIP5 TP3 TP4 T3P T4P T4E T5P SPC SPCE OPC OPC3 HO4 HO5";

#[derive(Clone, Debug, PartialEq)]
pub struct Residue {
    pub name: String,
    /// Its number in the file, which need not be unique.
    pub number: i64,
    /// The chain's letter, or a space if the file gives none.
    pub chain: char,
}

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| known.eq_ignore_ascii_case(name))
}

impl Residue {
    pub(crate) fn is(&self, name: &str, number: i64, chain: char) -> bool {
        (&*self.name, self.number, self.chain) == (name, number, chain)
    }

    /// AMBER force fields mark terminal residues with a prefix, as in NALA and CALA.
    pub(crate) fn is_amino_acid(&self) -> bool {
        let terminal = self.name.strip_prefix(['N', 'C']).filter(|rest| rest.len() == 3);
        is_among(AMINO_ACIDS, &self.name) || terminal.is_some_and(|rest| is_among(AMINO_ACIDS, rest))
    }

    /// Whether it ends a protein in place of a charged terminus.
    pub(crate) fn is_cap(&self) -> bool {
        is_among("ACE NME NMA NAC NHE NH2 CT3", &self.name)
    }

    /// Terminal nucleotides have a suffix, as in DA5 and DA3.
    pub(crate) fn is_nucleotide(&self) -> bool {
        is_among(NUCLEOTIDES, self.name.trim_end_matches(['3', '5']))
    }

    /// Whether it is a unit of a protein or of a nucleic acid.
    pub(crate) fn is_in_chain(&self) -> bool {
        self.is_amino_acid() || self.is_nucleotide()
    }

    pub(crate) fn is_water(&self) -> bool {
        is_among(WATERS, &self.name)
    }
}

/// Where one rank's part of the names in a GRO or PDB file lies among all of them. Two parts may share a residue.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FilePart {
    pub first_atom: usize,
    pub first_residue: usize,
    pub total_atoms: usize,
    pub total_residues: usize,
    pub last_residue_number: i64,
}

impl FilePart {
    /// The residue number of the atom with this id, which comes after the file's and is a residue of its own.
    pub(crate) fn residue_number_after(&self, id: usize) -> i64 {
        self.last_residue_number.saturating_add((id + 1 - self.total_atoms) as i64)
    }
}

/// Each atom's name, residue and element.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AtomLabels {
    /// The distinct names, and the index of each.
    names: Vec<String>,
    numbers: HashMap<String, u32>,
    name_of: Vec<u32>,
    pub residues: Vec<Residue>,
    /// By atom: an index into `residues`.
    pub residue_of: Vec<u32>,
    /// By atom: the element's symbol. It is empty for a virtual site, and where it is not known.
    pub elements: Vec<&'static str>,
    pub part: FilePart,
}

impl AtomLabels {
    pub(crate) fn len(&self) -> usize {
        self.name_of.len()
    }

    pub(crate) fn name(&self, atom: usize) -> &str {
        &self.names[self.name_of[atom] as usize]
    }

    /// For each atom, whether `is_wanted` accepts its name.
    pub(crate) fn with_name(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<bool> {
        let wanted: Vec<_> = self.names.iter().map(|name| is_wanted(name)).collect();
        self.name_of.iter().map(|&name| wanted[name as usize]).collect()
    }

    pub(crate) fn residue(&self, atom: usize) -> &Residue {
        &self.residues[self.residue_of[atom] as usize]
    }

    /// Starts a residue, to which the following atoms belong.
    pub(crate) fn start_residue(&mut self, name: &str, number: i64, chain: char) {
        self.residues.push(Residue { name: name.into(), number, chain });
    }

    /// Starts a residue unless the last one has this name, number and chain.
    pub(crate) fn enter_residue(&mut self, name: &str, number: i64, chain: char) {
        if self.residues.last().is_none_or(|last| !last.is(name, number, chain)) {
            self.start_residue(name, number, chain);
        }
    }

    /// Appends an atom to the last residue.
    pub(crate) fn push(&mut self, name: &str, element: &'static str) {
        let number = self.numbers.get(name).copied().unwrap_or_else(|| {
            self.names.push(name.into());
            self.numbers.insert(name.into(), self.names.len() as u32 - 1);
            self.names.len() as u32 - 1
        });
        self.name_of.push(number);
        self.residue_of.push(self.residues.len() as u32 - 1);
        self.elements.push(element);
    }

    /// Appends these atoms of `other`, with their residues.
    pub(crate) fn extend_from(&mut self, other: &Self, atoms: impl IntoIterator<Item = usize>) {
        let mut last_residue = None;
        for atom in atoms {
            if last_residue.replace(other.residue_of[atom]) != Some(other.residue_of[atom]) {
                self.residues.push(other.residue(atom).clone());
            }
            self.push(other.name(atom), other.elements[atom]);
        }
    }
}
