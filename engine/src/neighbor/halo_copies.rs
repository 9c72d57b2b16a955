//! Finds all the slots, in the halos of all tiles, that hold copies of an atom.

use std::ops::Range;

use super::tile::Tile;

/// The index is kept for blocks of this many consecutive atoms.
const BLOCK: usize = 128;

/// Consecutive atoms of one block that fill consecutive slots of a tile's halo.
struct CopiedRange {
    tile: u32,
    slot: u32,
    atoms: Range<u32>,
}

/// By block of atoms, in the order of the tiles.
#[derive(Default)]
pub(crate) struct HaloCopies(Vec<Vec<CopiedRange>>);

impl HaloCopies {
    pub(super) fn update(&mut self, tiles: &[Tile], atoms: usize) {
        self.0.resize_with(atoms.div_ceil(BLOCK), Vec::new);
        self.0.iter_mut().for_each(Vec::clear);
        for (tile, run) in
            (0..).zip(tiles).flat_map(|(number, tile)| tile.runs.iter().map(move |run| (number, run)))
        {
            let atoms = run.particles();
            for block in atoms.start / BLOCK..atoms.end.div_ceil(BLOCK) {
                let first = atoms.start.max(block * BLOCK);
                let slot = (run.slots().start + first - atoms.start) as u32;
                self.0[block].push(CopiedRange {
                    tile,
                    slot,
                    atoms: first as u32..atoms.end.min((block + 1) * BLOCK) as u32,
                });
            }
        }
    }

    /// Calls `visit(tile, slots, offset)` for each range of slots that holds some of `atoms`, from the one at
    /// `offset` on. The order does not depend on the number of threads.
    #[inline(always)]
    pub(crate) fn for_each(&self, atoms: Range<usize>, mut visit: impl FnMut(usize, Range<usize>, usize)) {
        for copied in self.0[atoms.start / BLOCK..atoms.end.div_ceil(BLOCK)].iter().flatten() {
            let first = atoms.start.max(copied.atoms.start as usize);
            let end = atoms.end.min(copied.atoms.end as usize);
            if first < end {
                let slot = copied.slot as usize + first - copied.atoms.start as usize;
                visit(copied.tile as usize, slot..slot + end - first, first - atoms.start);
            }
        }
    }
}
