//! Cluster lists for charged molecules on the CPU: sixteen nearby atoms of a tile share one list.
//!
//! The force pass gathers sixteen neighbors into SIMD lanes, and runs all members of the cluster past them.
//! It evaluates twice as many pairs as per-atom lists would, but makes a sixteenth of the gathers and of the
//! searches.
//!
//! These are *half lists*: a pair is listed once, and its force is applied to both atoms. A tile's halo holds
//! only the tiles that come after it along z, y or x, and a cluster lists only the clusters of its tile that
//! come after it. Each tile sums forces by halo slot, and the tile that owns an atom then adds up its slots
//! (`halo_copies.rs`).

mod build;
pub(super) mod search;

pub(crate) const MD_CLUSTER_SIZE: usize = 16;

/// Sixteen entries of a list. An entry has a halo slot in its low half. Its high half has a bit for each
/// member that must skip that neighbor, because of an exclusion, an alias, a frozen pair, or a pair within
/// the cluster that the other atom lists. Zeros pad the last line.
pub(crate) type ClusterLine = [u32; 16];

#[derive(Clone, Copy, Default)]
pub(crate) struct ClusterMember {
    pub slot: u16,
    index: u32,
}

/// The clusters of one tile, and their lists.
#[derive(Default)]
pub(crate) struct MdClusters {
    /// The members of each cluster in turn, by species within a cluster. Only the last may have fewer than
    /// sixteen.
    members: Vec<ClusterMember>,
    /// By cluster: how many lines each part of its [`MdClusterList`] takes.
    lengths: Vec<[u32; 3]>,
    entries: Vec<u32>,
}

/// One cluster's neighbors.
pub(crate) struct MdClusterList<'a> {
    /// Lines with a neighbor that some member must skip.
    pub masked: &'a [ClusterLine],
    pub plain: &'a [ClusterLine],
    /// Lines in which no neighbor has a pair potential, as water's hydrogens have none.
    pub charge_only: &'a [ClusterLine],
}

impl MdClusters {
    #[inline(always)]
    pub(crate) fn each(&self) -> impl Iterator<Item = (&[ClusterMember], MdClusterList<'_>)> {
        let mut rest = self.entries.as_chunks().0;
        self.members.chunks(MD_CLUSTER_SIZE).zip(&self.lengths).map(move |(members, lengths)| {
            let [masked, plain, charge_only] =
                lengths.map(|length| rest.split_off(..length as usize).expect("every list is there"));
            (members, MdClusterList { masked, plain, charge_only })
        })
    }
}
