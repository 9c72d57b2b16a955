//! An OpenMM `State`: the box, the positions and perhaps the velocities.

use std::ops::Range;
use std::path::Path;

use glam::{DMat3, DVec3};

use super::xml::for_each_element;
use crate::base::diagnostic::Diagnostic;
use crate::io::structure::Structure;
use crate::ranks::Ranks;

const LISTS: [&str; 3] = ["Positions", "Velocities", "PeriodicBoxVectors"];

pub(in crate::io::formats) fn read(path: &Path, ranks: &Ranks) -> Result<Structure, Diagnostic> {
    // The file does not say how many atoms it has, so several ranks first count them.
    let share = if ranks.is_single() { 0..usize::MAX } else { ranks.share(read_atoms(path, 0..0)?.1) };
    read_atoms(path, share).map(|(structure, _)| structure)
}

/// Keeps the atoms of the `share`, and counts all.
fn read_atoms(path: &Path, share: Range<usize>) -> Result<(Structure, usize), Diagnostic> {
    let mut lists: [Vec<DVec3>; 3] = Default::default();
    let mut counts = [0; 3];
    let (mut time, mut incomplete) = (None, None);
    for_each_element(path, |parents, element| {
        match parents {
            [] => {
                let help = "give a System as `import.topology`, and a State or a PDB file as `import.file`";
                element.expect_root("State", help)?;
                time = element.number("time").ok();
                incomplete = Some(element.error(
                    "the State has no positions, or not as many as velocities",
                    "get it with `getState(positions=True)`",
                ));
            }
            [_, parent] if let Some(list) = LISTS.iter().position(|name| name == parent) => {
                let is_kept = list == 2 || share.contains(&counts[list]);
                lists[list].extend(is_kept.then_some(element.vector()?));
                counts[list] += 1;
            }
            _ => {}
        }
        Ok(())
    })?;
    if counts[0] == 0 || ![0, counts[0]].contains(&counts[1]) {
        return Err(incomplete.expect("a document has an outermost element"));
    }
    let [positions, velocities, edges] = lists;
    let cell = match edges[..] {
        [a, b, c] => DMat3::from_cols(a, b, c),
        _ => DMat3::ZERO,
    };
    Ok((Structure { time, velocities, frame_count: 1, ..Structure::untyped(positions, cell) }, counts[0]))
}
