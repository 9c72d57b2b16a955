//! Casts rays along x through triangles, to tell the inside of a closed surface from its outside.

use glam::DVec3;

use super::bvh::{Aabb, Bvh};
use super::triangle::{Triangle, bounds};

/// Where the line along x through `point` crosses a triangle: its x, and 1 if it enters there or
/// −1 if it exits.
pub(super) fn crossing(triangle: &Triangle, point: DVec3) -> Option<(f64, i16)> {
    let [p, q, r] = triangle.map(|corner| corner - point.with_x(0.0));
    let weights = DVec3::new(q.cross(r).x, r.cross(p).x, p.cross(q).x);
    (weights.min_element() > 0.0 || weights.max_element() < 0.0)
        .then(|| (weights.dot(DVec3::new(p.x, q.x, r.x)) / weights.element_sum(), -weights.x.signum() as i16))
}

/// The integer (y, z), from zero up to `last`, whose rays may cross a triangle. They are found row by row,
/// because the bounding box of a slanted sliver holds far more rays than the sliver does.
pub(super) fn rays_near(triangle: Triangle, last: [i32; 2]) -> impl Iterator<Item = (i32, i32)> {
    /// Absorbs rounding errors, so that no hit is missed here and [`crossing`] alone decides.
    const MARGIN: f64 = 1e-4;
    let integers_between = |low: f64, high: f64, last: i32| {
        ((low - MARGIN).ceil() as i32).max(0)..=((high + MARGIN).floor() as i32).min(last)
    };
    let [a, b, c] = triangle;
    integers_between(a.y.min(b.y).min(c.y), a.y.max(b.y).max(c.y), last[0]).flat_map(move |row| {
        let y = f64::from(row);
        let mut low = f64::INFINITY;
        let mut high = f64::NEG_INFINITY;
        for (from, to) in [(a, b), (b, c), (c, a)] {
            if y + MARGIN >= from.y.min(to.y) && y - MARGIN <= from.y.max(to.y) {
                for side in [y - MARGIN, y + MARGIN] {
                    let z = from.z + (to.z - from.z) * ((side - from.y) / (to.y - from.y)).clamp(0.0, 1.0);
                    low = low.min(z);
                    high = high.max(z);
                }
            }
        }
        integers_between(low, high, last[1]).map(move |z| (row, z))
    })
}

/// A closed surface, indexed for many point-in-mesh tests.
pub(super) struct ClosedSurface<'a> {
    triangles: &'a [Triangle],
    tree: Bvh,
    /// The diagonal of the bounding box.
    size: f64,
}

impl<'a> ClosedSurface<'a> {
    pub(super) fn new(triangles: &'a [Triangle]) -> Self {
        // Whether a ray along x meets a box does not depend on x, so the boxes are flattened along it.
        let flat = |(low, high): Aabb| (low.with_x(0.0), high.with_x(0.0));
        let tree = Bvh::new(triangles.iter().map(|triangle| flat(bounds([triangle]))).enumerate());
        let (low, high) = bounds(triangles);
        Self { triangles, tree, size: low.distance(high) }
    }

    /// Whether `point` is strictly inside: all corners of a tiny tetrahedron around it must be inside.
    /// Their irregular coordinates also keep the rays off the triangles' edges.
    pub(super) fn contains(&self, point: DVec3) -> bool {
        const CORNERS: [[f64; 3]; 4] =
            [[1.03, 1.17, 0.91], [0.97, -1.09, -1.21], [-1.13, 0.89, -1.07], [-0.93, -1.19, 1.11]];
        CORNERS
            .into_iter()
            .all(|corner| self.has_odd_crossings(point + 1e-7 * self.size * DVec3::from(corner)))
    }

    fn has_odd_crossings(&self, point: DVec3) -> bool {
        let flat = point.with_x(0.0);
        let mut is_odd = false;
        self.tree.search(&|(low, high)| low.cmple(flat).all() && high.cmpge(flat).all(), &mut |index| {
            is_odd ^= crossing(&self.triangles[index], point).is_some_and(|(x, _)| x > point.x);
        });
        is_odd
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slanted_sliver_is_given_its_own_rays_and_few_others() {
        let sliver = [[0.0, 0.3, 0.1], [5.0, 400.2, 399.7], [2.0, 400.9, 398.4]].map(DVec3::from);
        let level = [[0.0, 2.0, 1.5], [0.0, 2.0, 9.5], [1.0, 7.5, 3.3]].map(DVec3::from);
        for triangle in [sliver, level] {
            let is_hit =
                |&(y, z): &(i32, i32)| crossing(&triangle, DVec3::new(0.0, y.into(), z.into())).is_some();
            let hits: Vec<_> =
                (0..=410).flat_map(|y| (0..=410).map(move |z| (y, z))).filter(is_hit).collect();
            let near: Vec<_> = rays_near(triangle, [410; 2]).collect();
            assert_eq!(near.iter().copied().filter(is_hit).collect::<Vec<_>>(), hits);
            assert!(hits.len() > 10 && near.len() < hits.len() + 12, "{} for {}", near.len(), hits.len());
        }
    }
}
