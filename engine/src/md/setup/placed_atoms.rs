//! The atoms placed so far, and the rules that every way of placing more of them follows.
//!
//! A *fill* is one `[[fill]]` table of the scene: atoms or molecules on a lattice, at random, or at listed
//! positions. The *gap* of two species is the least distance at which they are placed: by default the
//! distance at which their pair energy rises to 20 ε. When a dense random fill runs out of room it goes on
//! with reduced gaps, and the overlaps are then removed by a soft-sphere relaxation (`overlap_removal.rs`).

use std::ops::Range;

use glam::DVec3;
use meniscus_kernels::layout::AtomKind;

use crate::base::random::{Purpose, random};
use crate::md::model::{FillPlacement, MdFill, MdModel};
use crate::ranks::Ranks;

/// When a random fill finds no more room, its gaps to movable atoms are scaled by the next of these factors.
pub(super) const GAP_FACTORS: [f64; 4] = [1.0, 0.7, 0.4, 0.0];

/// Counts the insertion attempts of a random fill at one gap factor.
#[derive(Default)]
pub(super) struct AttemptCounter {
    pub tries: u64,
    /// Attempts that fell inside the fill's region.
    pub hits: u64,
    /// Atoms placed.
    pub atoms: u64,
}

impl AttemptCounter {
    /// Whether to give up at this gap factor. Random insertion slows sharply as the room runs out, so it is
    /// abandoned sooner if a smaller factor is left to try.
    pub(super) fn is_exhausted(&self, is_last_resort: bool) -> bool {
        self.tries >= 1_000_000 + 300 * self.atoms || !is_last_resort && self.hits >= 20_000 + 40 * self.atoms
    }
}

/// The atoms placed so far, in order of their ids. If several ranks place them together, each has a part of every fill.
#[derive(Default)]
pub(in crate::md) struct PlacedAtoms {
    pub positions: Vec<DVec3>,
    pub kinds: Vec<AtomKind>,
    /// Empty if these are all the atoms, so that an index is an id.
    pub ids: Vec<u32>,
    pub ranks: Ranks,
    /// The index of each fill's first atom.
    pub fill_starts: Vec<usize>,
    /// Remarks for the user, such as sites that were skipped.
    pub notes: Vec<String>,
    /// Whether a lattice was strained to fit the box, so that atoms may be closer than its lattice constant
    /// says.
    pub is_lattice_strained: bool,
    /// Whether the last fill was placed with reduced gaps, and has left overlaps that must be removed.
    pub has_overlaps: bool,
}

impl PlacedAtoms {
    pub(super) fn id(&self, index: usize) -> usize {
        self.ids.get(index).map_or(index, |&id| id as usize)
    }

    /// `None` if another rank has the atom.
    pub(super) fn index(&self, id: u32) -> Option<usize> {
        if self.ranks.is_single() { Some(id as usize) } else { self.ids.binary_search(&id).ok() }
    }

    /// Gives the rank that has the atom with some id.
    pub(super) fn holders(&self) -> impl Fn(u32) -> usize + use<> {
        let own = self
            .fill_starts
            .iter()
            .filter_map(|&start| Some([*self.ids.get(start)?, self.ranks.rank() as u32]));
        let mut starts = self.ranks.concat(own.collect());
        starts.sort_unstable();
        move |id| starts[starts.partition_point(|start| start[0] <= id) - 1][1] as usize
    }

    /// The id of each fill's first atom.
    pub(super) fn first_ids(&self) -> Vec<usize> {
        let mut firsts = self.fill_starts.clone();
        self.ranks.sum_each(&mut firsts);
        firsts
    }

    pub(super) fn species(&self, id: usize) -> usize {
        self.kinds[id].species()
    }

    pub(in crate::md) fn is_frozen(&self, id: usize) -> bool {
        self.kinds[id].is_frozen()
    }

    pub(super) fn fill_of(&self, id: usize) -> usize {
        self.fill_starts.partition_point(|&first| first <= id) - 1
    }

    /// Whether an atom may be moved to make room for the current fill. Atoms of crystals, atoms at listed
    /// positions and frozen atoms of earlier fills may not.
    pub(super) fn is_movable(&self, model: &MdModel, id: usize) -> bool {
        let fill = &model.fills[self.fill_of(id)];
        let is_loose = match fill.placement {
            FillPlacement::Random(_) => true,
            FillPlacement::Lattice(_) => fill.molecule.is_some(),
            FillPlacement::ListedAtoms(_) => false,
        };
        is_loose && (id >= self.fill_starts[self.fill_starts.len() - 1] || !self.is_frozen(id))
    }
}

/// Two atoms closer than this count as coincident: single precision cannot resolve their separation.
pub(super) fn coincidence_distance(model: &MdModel) -> f64 {
    1e-5 * model.cutoff
}

/// The species of `count` atoms: in the mixture's proportions, rounded to whole atoms, and shuffled. `stream`
/// selects the random numbers, together with `seed`.
pub(super) fn assign_species(seed: u64, stream: u64, mixture: &[(usize, f64)], count: usize) -> Vec<u16> {
    let total: f64 = mixture.iter().map(|part| part.1).sum();
    let mut all = Vec::with_capacity(count);
    let mut cumulative = 0.0;
    for &(species, part) in mixture {
        cumulative += part;
        all.resize((cumulative / total * count as f64).round() as usize, species as u16);
    }
    if mixture.len() > 1 {
        for k in 1..count {
            all.swap(k, random(seed, stream, k as u32, Purpose::Mixture).index_below(k + 1));
        }
    }
    all
}

/// The part `kept` of [`assign_species`].
pub(super) fn assign_some_species(
    seed: u64,
    stream: u64,
    mixture: &[(usize, f64)],
    count: usize,
    kept: Range<usize>,
) -> Vec<u16> {
    match mixture {
        &[(species, _)] => vec![species as u16; kept.len()],
        _ => assign_species(seed, stream, mixture, count)[kept].to_vec(),
    }
}

/// The least distance at which a fill places an atom of species `own` from one of species `other`.
pub(super) fn gap(model: &MdModel, fill: &MdFill, own: usize, other: usize) -> f64 {
    let pair = model.pairs.get(own, other);
    fill.min_distance.unwrap_or(pair.contact).max(pair.inner).max(2.0 * coincidence_distance(model))
}

/// For each species: the largest gap that any of the fill's species keeps from it.
pub(super) fn max_gaps(model: &MdModel, fill: &MdFill) -> Vec<f64> {
    let max_gap =
        |other| fill.mixture.iter().map(|&(own, _)| gap(model, fill, own, other)).fold(0.0, f64::max);
    (0..model.species.len()).map(max_gap).collect()
}

/// Whether an atom at `point` is out of contact with all walls. Walls do not act on frozen atoms, so those
/// may lie anywhere.
pub(super) fn clears_walls(model: &MdModel, fill: &MdFill, species: usize, point: DVec3) -> bool {
    let species = &model.species[species];
    let clears = |(side, distance): (usize, f64)| distance >= species.walls[side].contact_distance();
    fill.frozen || species.frozen || model.domain.wall_distances(point).all(clears)
}
