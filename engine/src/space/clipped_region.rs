//! The intersection of a region and the box: its volume, and sample points in it.

use glam::{DMat3, DVec3};

use super::domain::Domain;
use super::region::{Region, RegionShape};

/// A region clipped to the box, with a *bounding cell*: a parallelepiped that encloses the intersection.
pub(crate) struct ClippedRegion<'a> {
    domain: &'a Domain,
    region: &'a Region,
    /// The origin of the bounding cell.
    corner: DVec3,
    /// The edges of the bounding cell, as columns.
    edges: DMat3,
}

impl<'a> ClippedRegion<'a> {
    pub(crate) fn new(domain: &'a Domain, region: &'a Region) -> Self {
        if matches!(region.shape, RegionShape::Everywhere) {
            return Self { domain, region, corner: domain.origin, edges: domain.cell };
        }
        let (box_low, box_high) = domain.bounds();
        let (low, high) = region.bounds();
        Self::within_bounds(domain, region, box_low.max(low), box_high.min(high))
    }

    /// Uses the axis-aligned box from `low` to `high` as the bounding cell, which clips the region further.
    pub(crate) fn within_bounds(domain: &'a Domain, region: &'a Region, low: DVec3, high: DVec3) -> Self {
        let size = (high - low).max(DVec3::ZERO);
        let (corner, size) =
            if domain.dimensions == 2 { (low.with_z(0.0), size.with_z(1.0)) } else { (low, size) };
        Self { domain, region, corner, edges: DMat3::from_diagonal(size) }
    }

    pub(crate) fn bounding_volume(&self) -> f64 {
        self.edges.determinant().abs()
    }

    /// The point at these fractional coordinates of the bounding cell, if it is in the region and the box.
    pub(crate) fn point(&self, fraction: DVec3) -> Option<DVec3> {
        let point = self.corner
            + self.edges * if self.domain.dimensions == 2 { fraction.with_z(0.0) } else { fraction };
        (self.region.contains(point) && self.domain.contains(point)).then_some(point)
    }

    /// Spreads `count` points evenly over the bounding cell, and yields those in the region and the box.
    pub(crate) fn sample(&self, count: usize) -> impl Iterator<Item = DVec3> {
        // A low-discrepancy additive sequence, whose steps are the inverse powers of the root of x⁴ = x + 1.
        const STEP: DVec3 =
            DVec3::new(0.819_172_513_396_164_4, 0.671_043_606_703_789_2, 0.549_700_477_901_970_2);
        (0..count).filter_map(|k| self.point((STEP * k as f64 + 0.5).fract()))
    }

    /// The volume of the intersection. It is exact if that fills the bounding cell, and otherwise sampled, to
    /// about 10⁻⁴ of the bounding cell's volume.
    pub(crate) fn volume_inside(&self) -> f64 {
        // A convex shape contains the bounding cell if it contains its corners, and so does the box.
        let is_convex = self.region.minus.is_empty() && !matches!(self.region.shape, RegionShape::Mesh(_));
        let corner = |bits: u32| {
            DVec3::from([0, 1, 2].map(|axis| if bits >> axis & 1 == 1 { 1.0 - 1e-9 } else { 1e-9 }))
        };
        if is_convex && (0..8).all(|bits| self.point(corner(bits)).is_some()) {
            return self.bounding_volume();
        }
        let samples = (1 << 17) / self.region.shape_count().min(8);
        self.bounding_volume() * self.sample(samples).count() as f64 / samples as f64
    }
}
