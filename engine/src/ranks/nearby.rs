//! Gives each rank the points of all ranks that lie near some part of the box. That serves the set-up, before there are
//! subdomains.

use bytemuck::Pod;
use glam::DVec3;

use super::Ranks;
use crate::space::Domain;

/// The lowest and the highest fractional coordinates of a part of the box.
pub(crate) type Extent = [DVec3; 2];

/// The extent of some points.
pub(crate) fn extent_of(domain: &Domain, points: impl Iterator<Item = DVec3>) -> Extent {
    let fractions = points.map(|point| domain.fractional(point));
    fractions.fold([DVec3::INFINITY, DVec3::NEG_INFINITY], |[low, high], fraction| {
        [low.min(fraction), high.max(fraction)]
    })
}

/// The `extent` with a margin of `distance`.
pub(crate) fn widened(domain: &Domain, [low, high]: Extent, distance: f64) -> Extent {
    let margin = DVec3::from([0, 1, 2].map(|axis| 1.001 * distance / domain.width(axis)));
    [low - margin, high + margin]
}

/// Whether a point with these fractional coordinates, or a periodic image of it, is in an extent.
pub(crate) fn is_within(domain: &Domain, [low, high]: &Extent, fraction: DVec3) -> bool {
    (0..domain.dimensions).all(|axis| match domain.is_periodic(axis) && low[axis].is_finite() {
        true => (fraction[axis] - low[axis]).rem_euclid(1.0) <= high[axis] - low[axis],
        false => (low[axis]..=high[axis]).contains(&fraction[axis]),
    })
}

impl Ranks {
    /// Returns a `record`, by its index, of each of the `points` of all ranks that is in this rank's `extent`.
    pub(crate) fn gather_within<T: Pod>(
        &self,
        domain: &Domain,
        extent: Extent,
        points: &[DVec3],
        record: impl Fn(usize) -> T,
    ) -> Vec<T> {
        let extents = self.all_gather(extent);
        let mut lists = vec![Vec::new(); extents.len()];
        for (index, &point) in points.iter().enumerate() {
            let fraction = domain.fractional(point);
            for (extent, list) in extents.iter().zip(&mut lists) {
                list.extend(is_within(domain, extent, fraction).then(|| record(index)));
            }
        }
        self.all_to_all(&lists)
    }

    /// Of the `points` of all ranks, at least those within `distance` of one of this rank's `centers`.
    pub(crate) fn points_near(
        &self,
        domain: &Domain,
        points: Vec<DVec3>,
        centers: impl Iterator<Item = DVec3>,
        distance: f64,
    ) -> Vec<DVec3> {
        if self.is_single() {
            return points;
        }
        self.gather_within(domain, widened(domain, extent_of(domain, centers), distance), &points, |index| {
            points[index]
        })
    }
}
