//! What the many-body passes on the CPU share: the walk over the tiles, and over each tile's atoms.
//! CUDA twin: `many_body_pass` in `kernels/cuda/md/many_body.cuh`.

use fearless_simd::{Level, dispatch};
use meniscus_kernels::layout::{EnergyTerm, ManyBodyTerm, NO_ELEMENT};
use rayon::prelude::*;

use crate::md::forces::pair::lists::TileScratch;
use crate::md::reductions::MdReductions;
use crate::neighbor::{DisjointSlice, FAR_AWAY, Halo, ListLine, MdNeighborList, Part, PerThread, Tile};

/// An atom that the potential covers.
pub(super) struct ListedAtom<'a> {
    pub index: usize,
    pub element: usize,
    pub slot: usize,
    /// What its slot of the halo holds.
    pub staged: [f32; 4],
    pub list: &'a [ListLine],
}

pub(crate) struct TileWalk<'a> {
    pub neighbors: &'a MdNeighborList,
    pub part: Part<'a>,
    pub scratch: &'a PerThread<TileScratch>,
    /// By index, if a measurement is to add up the virial of each atom.
    pub virials: Option<&'a DisjointSlice<'a, [f32; 6]>>,
    pub is_minimizing: bool,
}

impl TileWalk<'_> {
    /// Stages each tile and calls `visit` for it. A slot's fourth number is `word(index, element)`. An atom that
    /// the term does not cover is staged far away, so that the loops over neighbors need not test for it.
    pub(super) fn run<const MEASURED: bool>(
        &self,
        term: &ManyBodyTerm,
        word: impl Fn(usize, u32) -> u32 + Sync,
        visit: impl Fn(&Tile, &Halo, &mut MdReductions) + Sync,
        total: &mut MdReductions,
    ) {
        let MdNeighborList { cell_grid, columns, tiles, .. } = self.neighbors;
        let sums = tiles[self.neighbors.tiles_of(self.part)].par_iter().map(|tile| {
            let halo = &mut *self.scratch.get().halo;
            dispatch!(Level::new(), simd => tile.stage::<_, MEASURED>(simd, cell_grid, &columns.positions, halo));
            tile.restage(halo, |index, staged| match term.element_of[staged[3].to_bits() as usize] {
                NO_ELEMENT => *staged = [FAR_AWAY, 0.0, 0.0, 0.0],
                element => staged[3] = f32::from_bits(word(index, element.into())),
            });
            let mut reductions = MdReductions::default();
            visit(tile, halo, &mut reductions);
self.part.poll();
            reductions
        });
        total.add_all(&sums.collect::<Vec<_>>());
    }

    /// The atoms that a tile owns and the term covers.
    #[inline(always)]
    pub(super) fn atoms<'a>(
        &'a self,
        term: &'a ManyBodyTerm,
        tile: &'a Tile,
        halo: &'a Halo,
    ) -> impl Iterator<Item = ListedAtom<'a>> {
        let mut lines = &tile.lines[..];
        let members = tile.own.iter().flat_map(|run| run.particles().zip(run.slots())).zip(&tile.lengths);
        members.filter_map(move |((index, slot), &length)| {
            let list = lines.split_off(..length.into()).expect("every list is there");
            let element = term.element_of[self.neighbors.columns.positions[index].species()];
            let is_ghost = length == 0 && self.neighbors.columns.velocities[index].is_ghost();
            (element != NO_ELEMENT && !is_ghost).then_some(ListedAtom {
                index,
                element: element.into(),
                slot,
                staged: halo.0[slot],
                list,
            })
        })
    }

    pub(super) fn flag_unstable(&self, index: usize, reductions: &mut MdReductions) {
        reductions.flag_unstable(self.neighbors.columns.velocities[index].id);
    }

    /// Books an atom's share of the energy and of the virial.
    ///
    /// # Safety
    /// No other thread may book the same atom.
    pub(super) unsafe fn book(
        &self,
        index: usize,
        energy: f64,
        virial: [f64; 6],
        reductions: &mut MdReductions,
    ) {
        let totals = &mut reductions.totals;
        totals.interaction_energy += energy;
        totals.energies[EnergyTerm::ManyBody as usize] += energy;
        totals.virial.iter_mut().zip(virial).for_each(|(sum, part)| *sum += part);
        if let Some(virials) = self.virials {
            // SAFETY: the caller keeps the same contract.
            let own = unsafe { &mut virials.part(index..index + 1)[0] };
            own.iter_mut().zip(virial).for_each(|(sum, part)| *sum += part as f32);
        }
    }
}
