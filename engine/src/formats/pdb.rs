//! The Protein Data Bank's format, version 3.3 (wwpdb.org): its cell, its atoms and its models. It is in Å.

use std::collections::HashSet;

use glam::DVec3;

use super::lines::Lines;
use crate::structure::{Structure, TypeNames, cell_from_angles, cosine};
use crate::units::Mistake;

pub(super) fn next_frame(
    lines: &mut Lines,
    _: u64,
    structure: &mut Structure,
    wanted: bool,
) -> Result<bool, Mistake> {
    let (mut types, mut bonds, mut has_atoms) = (TypeNames::default(), HashSet::new(), false);
    while lines.advance()? {
        // A serial number of six digits runs into the record's name.
        match &*lines.columns(0..6).trim_end_matches(|c: char| c.is_ascii_digit() || c == ' ').to_uppercase()
        {
            "CRYST" => {
                let (edges, angles) = (lines.fixed_vector(6, 9)?, lines.fixed_vector(33, 7)?);
                let cell = cell_from_angles(edges, angles.to_array().map(cosine));
                // A unit cube is the format's way to say that there is no cell.
                structure.cell = Some(cell).filter(|_| edges != DVec3::ONE && edges != DVec3::ZERO);
                if structure.cell.is_some() && !cell.is_finite() {
                    return Err(lines.mistake("no cell has these angles", "check them; they are in degrees"));
                }
            }
            "ATOM" | "HETATM" => {
                has_atoms = true;
                // Of an atom's alternative places, the first is taken.
                if wanted && ["", "A", "1"].contains(&lines.columns(16..17)) {
                    let (first, rest) = lines.columns(76..78).split_at_checked(1).unwrap_or_default();
                    let element = if first.starts_with(char::is_alphabetic) {
                        first.to_uppercase() + &rest.to_lowercase()
                    } else {
                        String::new()
                    };
                    types.assign(structure, lines.columns(12..16), &element, None);
                    structure.positions.push(lines.fixed_vector(30, 8)?);
                }
            }
            "CONECT" => {
                let serial = |k: usize| lines.columns(6 + 5 * k..11 + 5 * k).to_owned();
                let others = (1..5).map(serial).filter(|other| !other.is_empty());
                bonds.extend(others.map(|other| (serial(0).min(other.clone()), serial(0).max(other))));
            }
            "END" | "ENDMDL" if has_atoms => break,
            other if other.starts_with("ATOM") => {
                return Err(lines.mistake(
                    "this line has tabs or special spaces",
                    "the format has fixed columns, filled with spaces",
                ));
            }
            _ => {}
        }
    }
    structure.bonds = bonds.len() as u64;
    Ok(has_atoms)
}
