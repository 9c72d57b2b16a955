//! Reads a box's `boundary`.

use super::reader::Entry;
use crate::space::{AXES, Side};

/// By axis, its two sides, if the scene gives them.
pub(super) fn read(
    boundary: &Entry,
    dimensions: usize,
    choices: &[(&str, Side)],
) -> Option<[Option<[Side; 2]>; 3]> {
    if !boundary.is_table() {
        if boundary.is_list() {
            return boundary.wrong(
                "`boundary` is one word, or a table by axis",
                "write { x = \"periodic\", z = [\"wall\", \"open\"] }",
            );
        }
        return Some([Some([boundary.choice(choices)?; 2]); 3]);
    }
    let axes = boundary.section(&AXES[..dimensions])?;
    let [x, y, z] = AXES.map(|name| {
        axes.optional(name, |axis| match axis.is_list().then(|| axis.each(2, |side| side.choice(choices))) {
            None => Some([axis.choice(choices)?; 2]),
            Some(sides) => match sides?[..] {
                [low, high] if (low == Side::Periodic) == (high == Side::Periodic) => Some([low, high]),
                [_, _] => {
                    axis.wrong("only one side of this axis is periodic", "make both periodic, or neither")
                }
                _ => axis.wrong(
                    "an axis has two sides",
                    "give the lower and the upper, as in [\"wall\", \"open\"]",
                ),
            },
        })
    });
    Some([x?, y?, z?])
}
