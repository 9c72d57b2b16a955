//! When several ranks place the atoms together: gives each rank a copy of the atoms that are near its part of the box.

use glam::DVec3;
use meniscus_kernels::layout::AtomKind;

use super::placed_atoms::PlacedAtoms;
use crate::ranks::Ranks;
use crate::space::Domain;

/// The lowest and the highest fractional coordinates of a part of the box.
pub(super) type Extent = [DVec3; 2];

/// The extent of some points.
pub(super) fn extent_of(domain: &Domain, points: impl Iterator<Item = DVec3>) -> Extent {
    let fractions = points.map(|point| domain.fractional(point));
    fractions.fold([DVec3::INFINITY, DVec3::NEG_INFINITY], |[low, high], fraction| {
        [low.min(fraction), high.max(fraction)]
    })
}

/// Divides the box into equal slabs across its widest axis, one for each rank.
pub(super) struct Slabs<'a> {
    domain: &'a Domain,
    axis: usize,
    rank: usize,
    count: usize,
}

impl<'a> Slabs<'a> {
    pub(super) fn new(domain: &'a Domain, placed: &PlacedAtoms) -> Self {
        let widest = (0..domain.dimensions).max_by(|&a, &b| domain.width(a).total_cmp(&domain.width(b)));
        Self { domain, axis: widest.unwrap_or(0), rank: placed.ranks.rank(), count: placed.ranks.count() }
    }

    /// For a point in the box.
    pub(super) fn is_own(&self, point: DVec3) -> bool {
        ((self.domain.fractional(point)[self.axis] * self.count as f64) as usize).min(self.count - 1)
            == self.rank
    }

    /// The outermost slabs reach beyond a side that is not periodic.
    pub(super) fn own(&self) -> Extent {
        let mut extent = [DVec3::NEG_INFINITY, DVec3::INFINITY];
        for (corner, edge) in extent.iter_mut().zip([self.rank, self.rank + 1]) {
            if self.domain.is_periodic(self.axis) || (1..self.count).contains(&edge) {
                corner[self.axis] = edge as f64 / self.count as f64;
            }
        }
        extent
    }
}

/// Of the `points` of all ranks, at least those within `distance` of one of this rank's `atoms`.
pub(in crate::md) fn points_near(
    ranks: &Ranks,
    domain: &Domain,
    points: Vec<DVec3>,
    atoms: &[DVec3],
    distance: f64,
) -> Vec<DVec3> {
    if ranks.is_single() {
        return points;
    }
    let (kinds, ids) = (vec![AtomKind(0); points.len()], vec![0; points.len()]);
    let own = PlacedAtoms { positions: points, kinds, ids, ranks: ranks.clone(), ..PlacedAtoms::default() };
    own.nearby(domain, extent_of(domain, atoms.iter().copied()), distance).unwrap_or(own).positions
}

impl PlacedAtoms {
    /// The atoms of all ranks within `distance` of this rank's `extent`, or `None` if this rank has all atoms anyway.
    pub(super) fn nearby(&self, domain: &Domain, extent: Extent, distance: f64) -> Option<Self> {
        if self.ranks.is_single() {
            return None;
        }
        let margin = DVec3::from([0, 1, 2].map(|axis| 1.001 * distance / domain.width(axis)));
        let extents = self.ranks.all_gather([extent[0] - margin, extent[1] + margin]);
        let mut indices = vec![Vec::new(); extents.len()];
        for (index, &point) in self.positions.iter().enumerate() {
            let fraction = domain.fractional(point);
            for ([low, high], list) in extents.iter().zip(&mut indices) {
                let is_within = |axis: usize| match domain.is_periodic(axis) && low[axis].is_finite() {
                    true => (fraction[axis] - low[axis]).rem_euclid(1.0) <= high[axis] - low[axis],
                    false => (low[axis]..=high[axis]).contains(&fraction[axis]),
                };
                if (0..domain.dimensions).all(is_within) {
                    list.push(index as u32);
                }
            }
        }
        // A position, and then the bits of an id and a kind.
        let record = |&index: &u32| {
            let index = index as usize;
            let [x, y, z] = self.positions[index].to_array().map(f64::to_bits);
            [x, y, z, u64::from(self.ids[index]) << 32 | u64::from(self.kinds[index].0)]
        };
        let mut atoms = self.ranks.all_to_all(
            &indices.into_iter().map(|list| list.iter().map(record).collect()).collect::<Vec<_>>(),
        );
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
