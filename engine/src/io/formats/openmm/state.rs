//! An OpenMM `State`: the box, the positions and perhaps the velocities.

use std::path::Path;

use glam::{DMat3, DVec3};

use super::xml::{Document, Element};
use crate::base::diagnostic::Diagnostic;
use crate::io::structure::Structure;

pub(in crate::io::formats) fn read(path: &Path) -> Result<Structure, Diagnostic> {
    let document = Document::read(path)?;
    let state = document
        .root("State", "give a System as `import.topology`, and a State or a PDB file as `import.file`")?;
    let vectors = |name| state.list(name).iter().map(Element::vector).collect::<Result<Vec<DVec3>, _>>();
    let positions = vectors("Positions")?;
    let velocities = vectors("Velocities")?;
    if positions.is_empty() || ![0, positions.len()].contains(&velocities.len()) {
        return Err(state.error(
            "the State has no positions, or not as many as velocities",
            "get it with `getState(positions=True)`",
        ));
    }
    let cell = match vectors("PeriodicBoxVectors")?[..] {
        [a, b, c] => DMat3::from_cols(a, b, c),
        _ => DMat3::ZERO,
    };
    Ok(Structure {
        time: state.number("time").ok(),
        velocities,
        frame_count: 1,
        ..Structure::untyped(positions, cell)
    })
}
