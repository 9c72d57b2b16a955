//! Cluster lists for charged molecules on the CPU: sixteen nearby atoms of a tile share one list.
//!
//! The force pass gives each member of a cluster a SIMD lane and broadcasts the listed neighbors one by one.
//! In water it evaluates twice as many pairs as with per-atom lists, but it needs no gathers, and a rebuild
//! makes a sixteenth of the searches.
//!
//! A list holds halo slots, in three parts (see [`MdClusterList`]). Exclusions are applied as lane masks.

mod build;

pub(crate) const MD_CLUSTER_SIZE: usize = 16;

#[derive(Clone, Copy, Default)]
pub(crate) struct ClusterMember {
    /// The atom's number among those that the tile owns.
    pub rank: u32,
    pub slot: u16,
    index: u32,
}

/// The clusters of one tile, and their lists.
#[derive(Default)]
pub(crate) struct MdClusters {
    /// The members of each cluster in turn. Only the last cluster may have fewer than sixteen.
    members: Vec<ClusterMember>,
    /// By cluster.
    lengths: Vec<PartLengths>,
    entries: Vec<u16>,
}

/// How many entries each part of a cluster's list takes.
struct PartLengths {
    charge_only: u32,
    others: u32,
    masked: u32,
}

/// One cluster's neighbors, as slots in the tile's halo.
pub(crate) struct MdClusterList<'a> {
    /// Neighbors of a species without a pair potential, which need only the Coulomb term.
    pub charge_only: &'a [u16],
    /// Neighbors that need both terms.
    pub others: &'a [u16],
    /// Neighbors that some members must skip: the slot, and a bit for each such member. The reason is an
    /// exclusion, an alias, a frozen pair, or that the neighbor is the member itself.
    pub masked: &'a [[u16; 2]],
}

impl MdClusters {
    #[inline(always)]
    pub(crate) fn each(&self) -> impl Iterator<Item = (&[ClusterMember], MdClusterList<'_>)> {
        let mut rest = &self.entries[..];
        self.members.chunks(MD_CLUSTER_SIZE).zip(&self.lengths).map(move |(members, lengths)| {
            let mut take = |length: u32| rest.split_off(..length as usize).expect("every list is there");
            let list = MdClusterList {
                charge_only: take(lengths.charge_only),
                others: take(lengths.others),
                masked: take(lengths.masked).as_chunks().0,
            };
            (members, list)
        })
    }
}

/// One thread's scratch space for building cluster lists.
#[derive(Default)]
pub(super) struct ClusterScratch {
    /// By slot: a bit for each member of the present cluster that must skip it. Zero between clusters.
    excluded_lanes: Vec<u16>,
    /// By slot: whether the species has no pair potential.
    is_charge_only: Vec<bool>,
    /// The slots within the list radius of the cluster's bounding box.
    near: Vec<u16>,
    /// For each of `near`: a bit for each member that has it within the list radius.
    hits: Vec<u16>,
    /// The parts of the list that is being built.
    charge_only: Vec<u16>,
    others: Vec<u16>,
    masked: Vec<u16>,
}
