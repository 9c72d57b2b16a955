//! The inside of a closed mesh, as a region of space.

use glam::DVec3;

use super::bvh::{Aabb, Bvh};
use super::rays::crossing;
use super::triangle::{Triangle, bounds};

/// Pieces of the mesh that overlap form their union.
#[derive(Debug)]
pub struct MeshInterior {
    triangles: Vec<Triangle>,
    /// Of the triangles' bounds, flattened along x.
    tree: Bvh,
    pub bounds: (DVec3, DVec3),
}

impl MeshInterior {
    /// The triangles must face outward.
    pub(crate) fn new(triangles: Vec<Triangle>) -> Self {
        let flat = |(low, high): Aabb| (low.with_x(0.0), high.with_x(0.0));
        let tree = Bvh::new(triangles.iter().map(|triangle| flat(bounds([triangle]))).enumerate());
        Self { bounds: bounds(&triangles), triangles, tree }
    }

    /// Whether a ray along x enters the mesh more often than it leaves it before it reaches the point.
    pub(crate) fn contains(&self, point: DVec3) -> bool {
        // Irregular offsets keep the ray off the triangles' edges.
        let point =
            point + DVec3::new(0.0, 1.234_567e-9, 2.718_281e-9) * self.bounds.0.distance(self.bounds.1);
        let flat = point.with_x(0.0);
        let mut depth = 0;
        self.tree.search(&|(low, high)| low.cmple(flat).all() && high.cmpge(flat).all(), &mut |index| {
            depth +=
                crossing(&self.triangles[index], point).filter(|hit| hit.0 < point.x).map_or(0, |hit| hit.1);
        });
        depth > 0
    }
}
