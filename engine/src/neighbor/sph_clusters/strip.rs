//! How clusters and their lists are stored, and how a pass reads them.

use std::ops::Range;

use glam::IVec3;

pub(crate) struct SphCluster {
    /// Particle indices. The lanes from `count` on repeat the last member.
    pub members: [u32; 8],
    pub(super) count: u8,
    pub is_passive: bool,
    /// Whether its list may have a ghost.
    pub is_border: bool,
    /// The cluster's list, as a range of its strip's segments.
    pub(super) segments: Range<u32>,
}

impl SphCluster {
    #[inline(always)]
    pub(crate) fn members(&self) -> &[u32] {
        &self.members[..self.count.into()]
    }
}

/// The part of a list whose particles all need the same periodic shift.
pub(super) struct ListSegment {
    pub(super) shift: IVec3,
    pub(super) entries: Range<u32>,
}

/// A piece of one row of cells, with its clusters and their lists.
///
/// Passive particles with no active one in range belong to no cluster, so dry walls cost almost nothing.
#[derive(Default)]
pub(crate) struct Strip {
    pub(super) row: u32,
    pub(super) particles: Range<usize>,
    pub clusters: Vec<SphCluster>,
    /// Passive particles that are in no cluster, since no active one is near. A cluster may still list
    /// them, because its search uses a bounding box.
    pub unclustered: Vec<u32>,
    pub(super) segments: Vec<ListSegment>,
    pub(super) entries: Vec<u32>,
    /// Every entry is less than this, which is the number of particles at the last rebuild.
    pub(super) index_bound: usize,
}

impl Strip {
    /// The segments of a cluster's list: the shift to add to the neighbors' scaled positions, and their
    /// records. An active cluster lists its own members too. Panics unless there is a record for each
    /// particle.
    #[inline(always)]
    pub(crate) fn list<'a, T>(
        &'a self,
        cluster: &SphCluster,
        records: &'a [T],
    ) -> impl Iterator<Item = (IVec3, ListedRecords<'a, T>)> {
        assert!(self.index_bound <= records.len(), "a record for each listed particle");
        let part = |range: &Range<u32>| range.start as usize..range.end as usize;
        self.segments[part(&cluster.segments)].iter().map(move |segment| {
            (segment.shift, ListedRecords { records, indices: &self.entries[part(&segment.entries)] })
        })
    }
}

/// The records of the particles in part of a list. Every index is in bounds, so the pair loop checks none.
pub(crate) struct ListedRecords<'a, T> {
    records: &'a [T],
    indices: &'a [u32],
}

impl<'a, T> ListedRecords<'a, T> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.indices.len()
    }

    /// The record of the list's `k`-th entry.
    #[inline(always)]
    pub(crate) fn get(&self, k: usize) -> &'a T {
        // SAFETY: `Strip::list` checked the strip's bound on its entries against the number of records.
        unsafe { self.records.get_unchecked(self.indices[k] as usize) }
    }

    /// The records of the entries from `4 * k` to `4 * k + 3`.
    ///
    /// This is not an iterator, because the compiler left that as a call in the pair loop.
    #[inline(always)]
    pub(crate) fn four(&self, k: usize) -> [&'a T; 4] {
        let four = Self { records: self.records, indices: &self.indices.as_chunks::<4>().0[k] };
        [four.get(0), four.get(1), four.get(2), four.get(3)]
    }

    #[inline(always)]
    pub(crate) fn chunks(&self, size: usize) -> impl Iterator<Item = Self> {
        self.indices.chunks(size).map(|indices| Self { records: self.records, indices })
    }
}
