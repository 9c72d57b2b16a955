//! Neighbor lists on the CPU. For molecules the layout is the card's: particles sorted by bin, cut into tiles, and
//! for each particle a full list of 16-bit slots in its tile's halo. A fluid has the same sort, and [`Clusters`].
//!
//! Nothing here depends on the number of threads.

mod bunches;
mod clusters;
mod gather;
mod lists;
mod shared;
mod sort;
mod tile;
mod within;

use std::time::Instant;

use fearless_simd::{Level, dispatch};
use meniscus_kernels::layout::{Columns, Fault, Laps, Listing, MAX_SLOTS, Position, TileShape, Torus};
use rayon::prelude::*;

pub(crate) use bunches::BUNCH;
pub(crate) use clusters::{CUTOFF, Cluster, Clusters, Strip};
pub(crate) use gather::gather;
pub(crate) use shared::{PerThread, Scattered};
pub(crate) use tile::{FAR_AWAY, Halo, Line, Tile};

/// For each pattern of eight hits, the lanes that hit, packed to the front.
macro_rules! packed_lanes {
    ($lane:ty) => {{
        let mut table = [[0; 8]; 256];
        let mut k = 0;
        while k < 256 * 8 {
            let (hits, lane) = (k / 8, k % 8);
            if hits >> lane & 1 == 1 {
                table[hits][(hits & ((1 << lane) - 1)).count_ones() as usize] = lane as $lane;
            }
            k += 1;
        }
        table
    }};
}
use packed_lanes;

pub(crate) struct Neighbors {
    pub torus: Torus,
    shape: TileShape,
    pub columns: Columns,
    /// A second position column, free between rebuilds.
    pub spare: Vec<Position>,
    /// The positions at the last rebuild.
    pub anchors: Vec<[u32; 3]>,
    pub tiles: Vec<Tile>,
    /// Whether tiles have bunches in place of lists. [`Self::finish_lists`] makes those.
    pub is_bunched: bool,
    pub stale: bool,
    pub rebuilds: u64,
    pub laps: Laps,
    sorter: sort::Sorter,
    searches: PerThread<lists::Search>,
}

impl Neighbors {
    /// Must be made, and used, inside one thread pool.
    pub(crate) fn new(torus: Torus, shape: TileShape, columns: Columns, is_bunched: bool) -> Self {
        Self {
            torus,
            shape,
            columns,
            spare: Vec::new(),
            anchors: Vec::new(),
            tiles: Vec::new(),
            is_bunched,
            stale: true,
            rebuilds: 0,
            laps: Laps::default(),
            sorter: sort::Sorter::new(&torus),
            searches: PerThread::new(),
        }
    }

    /// Rebuilds the lists if they are stale.
    pub(crate) fn refresh(&mut self) -> Result<(), Fault> {
        if !self.stale {
            return Ok(());
        }
        let lap = &mut Instant::now();
        self.sorter.sort(&self.torus, &mut self.columns, &mut self.spare, &mut self.anchors)?;
        self.laps.end(Laps::SORT, lap);
        while self.cut_tiles() > MAX_SLOTS {
            if self.shape == self.shape.smallest() {
                return Err(Fault::Crowded);
            }
            self.shape = self.shape.smallest();
        }
        let (level, torus, starts) = (Level::new(), &self.torus, &self.sorter.starts);
        self.tiles.par_iter_mut().filter(|_| !self.is_bunched).for_each(|tile| {
            let search = &mut *self.searches.get();
            dispatch!(level, simd => search.build_lists(simd, torus, starts, &self.columns, tile));
        });
        self.laps.end(Laps::LISTS, lap);
        self.stale = false;
        self.rebuilds += 1;
        Ok(())
    }

    /// For molecules, after a rebuild. `struck` gives the others that a particle must not feel, all by index.
    /// Bunches list the species that have a bit in `simple` apart.
    pub(crate) fn finish_lists<I: Iterator<Item = usize>>(
        &mut self,
        struck: impl Fn(usize) -> I + Sync,
        simple: u64,
    ) {
        let (level, particles) = (Level::new(), (&self.torus, &self.columns));
        self.tiles.par_iter_mut().for_each(|tile| {
            if !self.is_bunched {
                return tile.strike(&struck);
            }
            let search = &mut *self.searches.get();
            dispatch!(level, simd => search.build_bunches(simd, particles, (&struck, simple), tile));
        });
    }

    pub(crate) fn listing(&self) -> Listing {
        Listing {
            anchors: self.anchors.clone(),
            is_narrow: self.shape == self.shape.smallest(),
            ..Listing::default()
        }
    }

    pub(crate) fn shape_as(&mut self, listing: &Listing) {
        if listing.is_narrow {
            self.shape = self.shape.smallest();
        }
    }

    /// Returns the size of the largest halo.
    fn cut_tiles(&mut self) -> u32 {
        let (torus, starts) = (&self.torus, &self.sorter.starts);
        let pencils = (0..self.shape.pencils(torus)).into_par_iter();
        let spans: Vec<_> =
            pencils.flat_map_iter(|pencil| tile::cut(torus, self.shape, starts, pencil)).collect();
        self.tiles.resize_with(spans.len(), Tile::default);
        let tiles = self.tiles.par_iter_mut().zip(spans).with_min_len(16);
        tiles.map(|(tile, span)| tile.lay_out(torus, starts, span)).max().unwrap_or(0)
    }
}
