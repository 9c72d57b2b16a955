//! When several ranks place the atoms together: gives each rank a copy of the atoms that are near its part of the box.

use glam::DVec3;
use meniscus_kernels::layout::AtomKind;

use super::placed_atoms::PlacedAtoms;
use crate::ranks::nearby::{Extent, widened};
use crate::space::Domain;

/// The fractional coordinates of a point, from 0 to 1 along periodic axes.
pub(super) fn wrapped_fraction(domain: &Domain, point: DVec3) -> DVec3 {
    let fraction = domain.fractional(point);
    fraction - fraction.floor() * DVec3::from([0, 1, 2].map(|axis| f64::from(domain.is_periodic(axis))))
}

/// Divides the box into parallel slabs, one for each rank, that have about as many atoms.
pub(super) struct Slabs<'a> {
    domain: &'a Domain,
    axis: usize,
    rank: usize,
    /// The fractional coordinates at which the slabs after the first start.
    cuts: Vec<f64>,
}

impl<'a> Slabs<'a> {
    pub(super) fn new(domain: &'a Domain, placed: &PlacedAtoms) -> Self {
        Self::expecting(domain, placed, 0, std::iter::empty())
    }

    /// Also allows for `count` atoms that are still to come, and will lie as these `points` do.
    pub(super) fn expecting(
        domain: &'a Domain,
        placed: &PlacedAtoms,
        count: usize,
        points: impl Iterator<Item = DVec3>,
    ) -> Self {
        const SAMPLES_PER_RANK: usize = 256;
        let ranks = &placed.ranks;
        let stride = (ranks.sum(placed.positions.len()) + count) / (SAMPLES_PER_RANK * ranks.count()) + 1;
        // A fixed stride could meet the same site in every row of a lattice.
        let own = placed.positions.chunks(stride).enumerate().map(|(k, chunk)| chunk[k * k % chunk.len()]);
        let sample = ranks.concat(own.collect()).into_iter().chain(points.take(count.div_ceil(stride)));
        let mut sample: Vec<_> = sample.map(|point| wrapped_fraction(domain, point)).collect();
        let mean = sample.iter().sum::<DVec3>() / sample.len() as f64;
        let spread = |axis: usize| {
            domain.width(axis) * sample.iter().map(|own| (*own - mean)[axis].abs()).sum::<f64>()
        };
        let axis = (0..domain.dimensions).max_by(|&a, &b| spread(a).total_cmp(&spread(b))).unwrap_or(0);
        sample.sort_unstable_by(|a, b| a[axis].total_cmp(&b[axis]));
        let cut = |rank: usize| sample.get(rank * sample.len() / ranks.count()).map_or(0.5, |own| own[axis]);
        Self { domain, axis, rank: ranks.rank(), cuts: (1..ranks.count()).map(cut).collect() }
    }

    pub(super) fn is_own(&self, point: DVec3) -> bool {
        let coordinate = wrapped_fraction(self.domain, point)[self.axis];
        self.cuts.partition_point(|&cut| cut <= coordinate) == self.rank
    }

    /// The outermost slabs reach beyond a side that is not periodic.
    pub(super) fn own(&self) -> Extent {
        let [mut low, mut high] = [DVec3::NEG_INFINITY, DVec3::INFINITY];
        if self.domain.is_periodic(self.axis) {
            (low[self.axis], high[self.axis]) = (0.0, 1.0);
        }
        low[self.axis] = self.cuts[..self.rank].last().copied().unwrap_or(low[self.axis]);
        high[self.axis] = self.cuts.get(self.rank).copied().unwrap_or(high[self.axis]);
        [low, high]
    }
}

impl PlacedAtoms {
    /// The atoms of all ranks within `distance` of this rank's `extent`, or `None` if this rank has all atoms anyway.
    pub(super) fn nearby(&self, domain: &Domain, extent: Extent, distance: f64) -> Option<Self> {
        if self.ranks.is_single() {
            return None;
        }
        // A position, and then the bits of an id and a kind.
        let record = |index: usize| {
            let [x, y, z] = self.positions[index].to_array().map(f64::to_bits);
            [x, y, z, u64::from(self.ids[index]) << 32 | u64::from(self.kinds[index].0)]
        };
        let mut atoms =
            self.ranks.gather_within(domain, widened(domain, extent, distance), &self.positions, record);
        atoms.sort_unstable_by_key(|atom| atom[3]);
        let ids: Vec<_> = atoms.iter().map(|atom| (atom[3] >> 32) as u32).collect();
        Some(Self {
            positions: atoms
                .iter()
                .map(|atom| DVec3::from([0, 1, 2].map(|axis| f64::from_bits(atom[axis]))))
                .collect(),
            kinds: atoms.iter().map(|atom| AtomKind(atom[3] as u32)).collect(),
            fill_starts: self
                .first_ids()
                .into_iter()
                .map(|first| ids.partition_point(|&id| (id as usize) < first))
                .collect(),
            ids,
            ..Self::default()
        })
    }
}
