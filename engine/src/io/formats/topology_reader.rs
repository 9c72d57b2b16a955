//! Picks the reader of a force-field topology: AMBER's, GROMACS's or OpenMM's.

use std::path::Path;

use super::force_field::ForceFieldFile;
use super::lines::LineReader;
use super::text::{extension, uncompressed_name};
use super::{amber, gromacs, openmm};
use crate::base::diagnostic::Diagnostic;

pub(crate) struct TopologyOptions<'a> {
    /// The number of atoms that the coordinates have. A topology of another size is refused before it is
    /// built.
    pub atom_count: usize,
    /// Macros for the preprocessor of a GROMACS topology, as `NAME` or `NAME=VALUE`.
    pub defines: &'a [&'a str],
}

pub(crate) fn read_topology(path: &Path, options: &TopologyOptions) -> Result<ForceFieldFile, Diagnostic> {
    if extension(path) == "tpr" {
        let message = format!("{} is a run input file of GROMACS, which cannot be read", path.display());
        return Err(Diagnostic::new(message, "give the .top file that it was made from"));
    }
    // AMBER's topologies are often named `.top` too, so the first line decides.
    let mut lines = LineReader::open(path)?;
    lines.advance_to_content()?;
    let is_amber = ["%VERSION", "%FLAG"].iter().any(|start| lines.text().starts_with(start));
    let extension = extension(uncompressed_name(path));
    if !options.defines.is_empty() && (is_amber || extension != "top") {
        return Err(lines.file_error("only a GROMACS topology has macros", "remove `import.define`"));
    }
    match &*extension {
        _ if is_amber => amber::read_topology(path, options.atom_count),
        "prmtop" | "parm7" => amber::read_topology(path, options.atom_count),
        "top" => gromacs::read_topology(path, options.defines, options.atom_count),
        "xml" => openmm::read_system(path, options.atom_count),
        "psf" => Err(lines.file_error(
            "a PSF file holds no parameters",
            "turn it into an OpenMM System, as the manual's page on proteins shows",
        )),
        _ => Err(lines.file_error(
            "this is in no format of topologies that can be read",
            "use AMBER's .prmtop or .parm7, GROMACS's .top, or an OpenMM System as .xml",
        )),
    }
}
