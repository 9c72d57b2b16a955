//! Reads the checkpoint of a molecular run as a structure, so that another scene can import it.

use std::path::Path;

use crate::base::diagnostic::Diagnostic;
use crate::base::text::quoted;
use crate::io::checkpoint::file::{Checkpoint, SavedSolver};
use crate::io::structure::{Structure, WallPresence};
use crate::ranks::Ranks;

/// Reads the atoms. The walls and the mixing rule come from the scene that the checkpoint stores.
pub(super) fn read(path: &Path, ranks: &Ranks) -> Result<Structure, Diagnostic> {
    let checkpoint = <Checkpoint>::read_part(path, ranks).map_err(Diagnostic::from)?;
    let SavedSolver::Molecules(saved) = checkpoint.solver else {
        let message = format!("{} is a checkpoint of a fluid", path.display());
        return Err(Diagnostic::new(message, "only a fluid scene can import it"));
    };
    let scene = checkpoint.scene.parse::<toml_edit::DocumentMut>().unwrap_or_default();
    let pair_styles = scene.get("pair").and_then(|pair| pair.as_table_like());
    let mut rules = pair_styles
        .iter()
        .flat_map(|pair| pair.iter())
        .filter_map(|(_, style)| style.get("mixing")?.as_str());
    let boundary = scene.get("box").and_then(|table| table.get("boundary"));
    let mut structure = if ranks.is_single() { saved.into_structure() } else { saved.into_part(ranks) };
    structure.needs_topology = scene.get("import").is_some_and(|import| import.get("topology").is_some());
    structure.had_fills =
        scene.get("fill").is_some_and(|fills| fills.as_array().is_none_or(|all| !all.is_empty()));
    if boundary.is_some_and(names_a_wall) {
        structure.walls = WallPresence::Present;
    }
    structure.pairs.mixing_warning = rules
        .find(|&rule| rule != "lorentz_berthelot")
        .map(|rule| format!("the imported run had {}", quoted(rule)));
    Ok(structure)
}

/// Whether a scene's `box.boundary` has a wall. It is a word, or a table by axis of words or pairs of words.
fn names_a_wall(boundary: &toml_edit::Item) -> bool {
    let is_wall = |side: &toml_edit::Value| side.as_str() == Some("wall");
    match (boundary.as_table_like(), boundary.as_array()) {
        (Some(axes), _) => axes.iter().any(|(_, axis)| names_a_wall(axis)),
        (_, Some(sides)) => sides.iter().any(is_wall),
        _ => boundary.as_value().is_some_and(is_wall),
    }
}
