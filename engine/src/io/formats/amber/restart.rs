//! AMBER's coordinate and restart files in text (`.inpcrd`, `.rst7`): a title, the number of atoms, and then
//! the positions, perhaps the velocities and perhaps the box, in fields of 12 characters.

use glam::DVec3;

use super::VELOCITY_UNIT;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::counted;
use crate::io::formats::lines::{LineReader, parse_real};
use crate::io::structure::{Structure, cell_from_angles, cos_degrees};
use crate::ranks::Ranks;

const WIDTH: usize = 12;

/// The numbers of the positions, the velocities or the box.
#[derive(Default)]
struct Block {
    length: usize,
    /// As many as a box can have.
    first: Vec<f64>,
    /// Those that would belong to this rank's atoms.
    own: Vec<f64>,
}

pub(in crate::io::formats) fn read(mut lines: LineReader, ranks: &Ranks) -> Result<Structure, Diagnostic> {
    if !lines.advance()? || !lines.advance()? {
        return Err(lines.error("the file ends before the number of atoms", "check that it is complete"));
    }
    let mut words = lines.text().split_whitespace();
    let count = lines.integer::<u32>(words.next().unwrap_or(""), "a number of atoms")? as usize;
    let time = words.next().and_then(parse_real);

    // The positions and the velocities each start on a new line, which tells them from a box.
    let mut blocks: Vec<Block> = Vec::new();
    let share = ranks.share(count);
    while lines.advance()? {
        let length = lines.trimmed_width();
        if !length.is_multiple_of(WIDTH) {
            return Err(lines.error(
                format!("this line does not have fields of {WIDTH} characters"),
                "check that the file is complete, and that no editor has changed its spacing",
            ));
        }
        if length > 0 && blocks.last().is_none_or(|block| block.length >= 3 * count) {
            blocks.push(Block::default());
        }
        for start in (0..length).step_by(WIDTH) {
            let number = lines.real(lines.columns(start..start + WIDTH))?;
            let block = blocks.last_mut().expect("one was added above");
            block.first.extend((block.length < 6).then_some(number));
            block.own.extend(share.contains(&(block.length / 3)).then_some(number));
            block.length += 1;
        }
    }

    let is_per_atom = |block: &Block| block.length == 3 * count;
    // The velocities of one or two atoms are as long as a box, whose angles give it away.
    let is_box = |block: &Block| {
        matches!(block.length, 3 | 6) && (!is_per_atom(block) || block.first.iter().all(|&value| value > 5.0))
    };
    let sides = if blocks.len() > 1 { blocks.pop_if(|block| is_box(block)) } else { None };
    if !matches!(blocks.len(), 1 | 2) || !blocks.iter().all(is_per_atom) {
        let found = counted(blocks.iter().map(|block| block.length).sum::<usize>() as u64, "number");
        return Err(lines.error(
            format!(
                "the file ends after {found}, which are not the positions, or the positions and \
             velocities, of {}",
                counted(count as u64, "atom")
            ),
            "check that it is complete",
        ));
    }
    let vectors = |block: &Block, unit: f64| {
        block.own.chunks(3).map(|vector| DVec3::from_slice(vector) * unit).collect::<Vec<_>>()
    };
    let cell = sides.map(|Block { first: sides, .. }| {
        cell_from_angles(
            DVec3::from_slice(&sides),
            [3, 4, 5].map(|k| sides.get(k).map_or(0.0, |&angle| cos_degrees(angle))),
        )
    });
    Ok(Structure {
        time,
        frame_count: 1,
        velocities: blocks.get(1).map(|block| vectors(block, VELOCITY_UNIT)).unwrap_or_default(),
        ..Structure::untyped(vectors(&blocks[0], 1.0), cell.unwrap_or(glam::DMat3::ZERO))
    })
}
