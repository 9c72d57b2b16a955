//! Reads `box.boundary`, the boundary conditions of molecular and fluid scenes alike.

use super::reader::Entry;
use crate::space::{AXES, BoundaryKind};

/// Returns the lower and the upper boundary of each axis, with `None` for an axis that the scene omits.
/// `choices` are the boundary kinds that this type of scene allows.
pub(super) fn read(
    boundary: &Entry,
    dimensions: usize,
    choices: &[(&str, BoundaryKind)],
) -> Option<[Option<[BoundaryKind; 2]>; 3]> {
    if !boundary.is_table() {
        if boundary.is_list() {
            return boundary.reject(
                "`boundary` must be one kind for all axes, or a table with a kind for each axis",
                "write { x = \"periodic\", z = [\"wall\", \"open\"] }",
            );
        }
        return Some([Some([boundary.choice(choices)?; 2]); 3]);
    }
    let axes = boundary.section(&AXES[..dimensions])?;
    let [x, y, z] = AXES.map(|name| {
        axes.optional(name, |axis| {
            match axis.is_list().then(|| axis.map_items(2, |side| side.choice(choices))) {
                None => Some([axis.choice(choices)?; 2]),
                Some(sides) => match sides?[..] {
                    [low, high] if (low == BoundaryKind::Periodic) == (high == BoundaryKind::Periodic) => {
                        Some([low, high])
                    }
                    [_, _] => axis
                        .reject("only one side of this axis is periodic", "make both periodic, or neither"),
                    _ => axis.reject(
                        "the list for an axis must have two boundaries",
                        "give the lower and the upper, as in [\"wall\", \"open\"]",
                    ),
                },
            }
        })
    });
    Some([x?, y?, z?])
}
