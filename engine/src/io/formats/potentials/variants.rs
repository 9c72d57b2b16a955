//! What the name and the first line of a potential's file tell: its kind, and its unit of energy.

use std::path::Path;

use crate::base::diagnostic::Diagnostic;
use crate::base::text::quoted;
use crate::base::units::{EV, KILOCALORIE};
use crate::io::formats::lines::LineReader;
use crate::io::formats::text::uncompressed_name;

/// Potentials that Meniscus lacks, by the ends of their files' names. Some would pass for a supported one.
const UNSUPPORTED: [(&str, &str); 11] = [
    (".adp", "an angular-dependent potential (LAMMPS's `adp`)"),
    (".cdeam", "a concentration-dependent EAM potential (LAMMPS's `eam/cd`)"),
    (".eam.he", "an EAM potential with negative densities (LAMMPS's `eam/he`)"),
    (".meam", "a MEAM potential"),
    (".spline", "a spline MEAM potential"),
    (".poly", "a polymorphic potential"),
    (".quip", "a potential for QUIP"),
    (".mod", "a modified Tersoff potential (LAMMPS's `tersoff/mod`)"),
    (".modc", "a modified Tersoff potential (LAMMPS's `tersoff/mod/c`)"),
    (".zbl", "a Tersoff potential with a ZBL core (LAMMPS's `tersoff/zbl`)"),
    (".table", "a tabulated potential"),
];

pub(super) fn unsupported(lines: &LineReader, what: &str) -> Diagnostic {
    lines.file_error(
        format!("this is {what}, which is not supported"),
        "use an EAM file (funcfl, setfl or Finnis–Sinclair), or a plain Tersoff or Stillinger–Weber file",
    )
}

/// Opens a file and moves to its first line. Also returns the file's unit of energy, in kJ/mol.
pub(super) fn open(path: &Path) -> Result<(LineReader, f64), Diagnostic> {
    let mut lines = LineReader::open(path)?;
    let name = uncompressed_name(path).to_string_lossy().to_lowercase();
    if let Some((_, what)) = UNSUPPORTED.iter().find(|(end, _)| name.ends_with(end)) {
        return Err(unsupported(&lines, what));
    }
    if !lines.advance()? {
        return Err(lines.file_error("the file is empty", "download it again"));
    }
    let energy_unit = match lines.text().split_whitespace().skip_while(|&word| word != "UNITS:").nth(1) {
        None | Some("metal") => EV,
        Some("real") => KILOCALORIE,
        Some(other) => {
            let message = format!("the file is in {} units", quoted(other));
            return Err(lines.error(message, "use a file in `metal` or `real` units"));
        }
    };
    Ok((lines, energy_unit))
}
