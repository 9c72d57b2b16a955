//! PDB files, version 3.3 (wwpdb.org): the cell, atoms and `CONECT` bonds. Each model is a frame.
//! Lengths are in Å.

use std::collections::{HashMap, HashSet};

use std::io::{self, Write};

use glam::DVec3;

use super::aligned_frame::AlignedFrame;
use super::elements::{self, AtomNames};
use super::gro;
use super::lines::LineReader;
use super::output::write_lines;
use crate::base::diagnostic::Diagnostic;
use crate::io::structure::{Structure, cell_from_angles, cos_degrees};
use crate::md::topology::{BondedKind, BondedStyle, BondedType};

/// Reads or skips the next model. Returns false if no atoms are left in the file.
pub(super) fn next_frame(
    lines: &mut LineReader,
    frame_index: u64,
    structure: &mut Structure,
    wanted: bool,
) -> Result<bool, Diagnostic> {
    let mut names = AtomNames::default();
    let mut alternates = AlternateLocations::default();
    let mut has_atoms = false;
    let share = structure.atom_count.map_or(0..u64::MAX, |count| structure.share(count));
    let mut found = 0;
    structure.time = None;
    // A file of a single structure often has no `END`, but one of models has.
    let mut needs_end = frame_index > 0;
    while lines.advance()? {
        // A six-digit serial number overflows into the record name, so trailing digits are stripped.
        match &*lines.columns(0..6).trim_end_matches(|c: char| c.is_ascii_digit() || c == ' ').to_uppercase()
        {
            "CRYST" => {
                let edges = lines.fixed_vector(6, 9)?;
                let angles = lines.fixed_vector(33, 7)?;
                let cell = cell_from_angles(edges, angles.to_array().map(cos_degrees));
                // By the format's convention, a unit cube means that there is no cell.
                structure.cell = Some(cell).filter(|_| edges != DVec3::ONE && edges != DVec3::ZERO);
                if structure.cell.is_some() && !cell.is_finite() {
                    return Err(lines.error("no cell has these angles", "check them; they are in degrees"));
                }
            }
            "ATOM" | "HETATM" => {
                has_atoms = true;
                if wanted && alternates.accepts(lines) {
                    let element =
                        Some(lines.columns(76..78)).filter(|symbol| symbol.chars().all(char::is_alphabetic));
                    let is_kept = share.contains(&found);
                    found += 1;
                    let fields = [12..16, 17..21, 22..26, 21..22].map(|columns| lines.columns(columns));
                    names.push(fields, element.unwrap_or(""), is_kept);
                    structure.positions.extend(is_kept.then_some(lines.fixed_vector(30, 8)?));
                    structure.ids.extend(is_kept.then(|| serial(lines, 0).unwrap_or(found)));
                }
            }
            "TITLE" => structure.time = gro::time_in_title(lines.text()).or(structure.time),
            "CONECT" if !structure.ranks.is_single() => {
                structure.has_skipped_terms |= serial(lines, 1).is_some()
            }
            "CONECT" => {
                let bonds = (1..5).filter_map(|field| Some([serial(lines, 0)?, serial(lines, field)?]));
                structure.connections.extend(bonds.map(|[a, b]| [a.min(b), a.max(b)]));
            }
            // Some programs start the next `MODEL` without an `ENDMDL`.
            "END" | "ENDMDL" | "MODEL" if has_atoms => {
                needs_end = false;
                break;
            }
            "MODEL" => needs_end = true,
            _ if ["ATOM", "HETATM", "CRYST1"].iter().any(|record| lines.text().starts_with(record)) => {
                return Err(lines.error(
                    "this line is indented, or has tabs",
                    "the format has fixed columns, filled with spaces",
                ));
            }
            _ => {}
        }
    }
    if wanted {
        names.finish(structure);
        structure.is_unfinished = has_atoms && needs_end;
    }
    Ok(has_atoms)
}

/// Parses the serial number in a five-column field after the record name; `field` counts from 0.
/// Beyond 99,999, programs continue from `A0000` in base 36 (the hybrid-36 convention).
fn serial(lines: &LineReader, field: usize) -> Option<u64> {
    let text = lines.columns(6 + 5 * field..11 + 5 * field);
    let with_letters = || u64::from_str_radix(text, 36).ok()?.checked_sub(10 * 36u64.pow(4) - 100_000);
    text.parse().ok().or_else(with_letters)
}

/// Chooses among alternate locations (altLoc): each atom is taken once, at the first location listed.
#[derive(Default)]
struct AlternateLocations {
    /// The residues that have alternate locations, by chain and residue number.
    residues: HashMap<String, AlternateResidue>,
}

/// What has been read so far of a residue with alternate locations.
struct AlternateResidue {
    /// The altLoc indicator that the file lists first.
    first_indicator: String,
    /// The residue's name at that location.
    name: String,
    seen_atoms: HashSet<String>,
}

impl AlternateLocations {
    /// Whether to keep the atom on the current line.
    fn accepts(&mut self, lines: &LineReader) -> bool {
        let indicator = lines.columns(16..17);
        if indicator.is_empty() {
            return true;
        }
        let name = lines.columns(17..21);
        let residue = self.residues.entry(lines.columns(21..27).into()).or_insert_with(|| AlternateResidue {
            first_indicator: indicator.into(),
            name: name.into(),
            seen_atoms: HashSet::new(),
        });
        let is_new = residue.seen_atoms.insert(lines.columns(12..16).into());
        // An alternate may be a different residue altogether, whose atoms must not be mixed with the first's.
        indicator == residue.first_indicator || is_new && name == residue.name
    }
}

/// Turns `CONECT` records into bonds. A bond type is named by its elements in alphabetical order, as `C-O`.
pub(super) fn add_bonds(structure: &mut Structure) {
    if structure.connections.is_empty() {
        return;
    }
    let Structure { connections, ids, types, type_of, topology, .. } = structure;
    let index_of: HashMap<u64, u32> = ids.iter().copied().zip(0..ids.len() as u32).rev().collect();
    let mut numbers = HashMap::new();
    for [first, second] in std::mem::take(connections) {
        // Skip the bonds of alternate locations that were dropped.
        let (Some(&a), Some(&b)) = (index_of.get(&first), index_of.get(&second)) else { continue };
        let mut ends = [a, b].map(|atom| {
            let atom_type = &types[type_of[atom as usize] as usize];
            atom_type.alias.as_deref().unwrap_or(&atom_type.name)
        });
        ends.sort_unstable();
        if a != b {
            let number = *numbers.entry(ends).or_insert_with(|| {
                topology.types.push(BondedType {
                    kind: BondedKind::Bond,
                    name: ends.join("-"),
                    style: BondedStyle::Unsupported(None),
                });
                topology.types.len() as u32 - 1
            });
            topology.add_term(&[a, b], number);
        }
    }
    structure.bond_count = structure.topology.terms.len() as u64;
}

/// Writes one model. Numbers of atoms start again after 99,999, and those of residues after 9,999.
pub(super) fn write(out: &mut impl Write, model: u64, aligned: &AlignedFrame) -> io::Result<()> {
    let frame = aligned.frame;

    aligned.check_range(-999.0..9999.0)?;
    writeln!(out, "TITLE     Written by Meniscus t= {:.5} step= {}", frame.time, frame.step)?;
    if frame.cell.is_some() {
        let edges = [0, 1, 2].map(|axis| aligned.cell.col(axis));
        let [a, b, c] = edges.map(DVec3::length);
        let [alpha, beta, gamma] =
            [(1, 2), (0, 2), (0, 1)].map(|(i, j)| edges[i].angle_between(edges[j]).to_degrees());
        writeln!(out, "CRYST1{a:9.3}{b:9.3}{c:9.3}{alpha:7.2}{beta:7.2}{gamma:7.2} P 1           1")?;
    }
    writeln!(out, "MODEL {model:8}")?;
    let guess = |(name, &mass): (&String, &f64)| elements::of_species(name, mass, aligned.units);
    let symbols = elements::of_frame(frame)
        .filter(|_| !frame.atomic_numbers.is_empty())
        .unwrap_or_else(|| frame.species_names.iter().zip(&frame.masses).map(guess).collect());
    let mut last_chain = ' ';
    for (_, piece) in frame.with_names().pieces().filter(|(_, piece)| piece.count() > 0) {
        let aligned = aligned.of(&piece);
        let chain = |id: usize| aligned.label(id).1.chain;
        write_lines(out, piece.count(), |text, id| {
            let before = id.checked_sub(1).map_or(last_chain, chain);
            if before != ' ' && before != chain(id) {
                writeln!(text, "TER")?;
            }
            let named = piece.labels.as_ref().and_then(|labels| labels.elements.get(id));
            write_atom(text, &aligned, id, named.unwrap_or_else(|| &symbols[piece.species[id] as usize]))
        })?;
        last_chain = chain(piece.count() - 1);
    }
    if last_chain != ' ' {
        writeln!(out, "TER")?;
    }
    writeln!(out, "ENDMDL")
}

fn write_atom(out: &mut impl Write, aligned: &AlignedFrame, id: usize, element: &str) -> io::Result<()> {
    let (name, residue) = aligned.label(id);
    // The first two columns of a name are for the element's symbol, which is aligned to the right.
    let name = if name.chars().count() < 4 && element.len() < 2 { format!(" {name}") } else { name.into() };
    let [x, y, z] = aligned.position(id).to_array();
    let residue_name = format!("{:>3}", residue.name);
    write!(
        out,
        "ATOM  {:5} {name:<4.4} {residue_name:<4.4}{}{:4}    ",
        (aligned.frame.ids[id] + 1) % 100_000,
        residue.chain,
        residue.number.max(-999) % 10_000
    )?;
    writeln!(out, "{x:8.3}{y:8.3}{z:8.3}  1.00  0.00          {:>2}", element.to_uppercase())
}
