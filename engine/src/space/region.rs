//! Regions of space, such as the one that a fill is confined to: a shape with other regions cut out of it.

use std::sync::Arc;

use glam::DVec3;

use super::flood::FloodedCells;
use super::mesh::MeshInterior;

/// In two dimensions a sphere is a disk, and a cylinder is a rectangle at any angle.
#[derive(Clone, Debug)]
pub enum RegionShape {
    Everywhere,
    Box {
        min: DVec3,
        max: DVec3,
    },
    Sphere {
        center: DVec3,
        radius: f64,
    },
    Cylinder {
        from: DVec3,
        to: DVec3,
        radius: f64,
    },
    /// The inside of a mesh, or of a polygon.
    Mesh(Arc<MeshInterior>),
    /// What a flood reaches of the region `within`, up to the height `level` along `up`.
    Flood {
        cells: Arc<FloodedCells>,
        within: Box<Region>,
        up: DVec3,
        level: f64,
    },
}

#[derive(Clone, Debug)]
pub struct Region {
    pub shape: RegionShape,
    /// The regions that are cut out of the shape.
    pub minus: Vec<Region>,
}

impl Region {
    pub(crate) const EVERYWHERE: Self = Self { shape: RegionShape::Everywhere, minus: Vec::new() };

    pub(crate) fn is_everywhere(&self) -> bool {
        matches!(self.shape, RegionShape::Everywhere) && self.minus.is_empty()
    }

    pub(crate) fn contains(&self, point: DVec3) -> bool {
        let inside = match self.shape {
            RegionShape::Everywhere => true,
            RegionShape::Box { min, max } => point.cmpge(min).all() && point.cmple(max).all(),
            RegionShape::Sphere { center, radius } => point.distance_squared(center) <= radius * radius,
            RegionShape::Cylinder { from, to, radius } => {
                let along = (point - from).dot(to - from) / from.distance_squared(to);
                (0.0..=1.0).contains(&along)
                    && point.distance_squared(from.lerp(to, along)) <= radius * radius
            }
            RegionShape::Mesh(ref mesh) => mesh.contains(point),
            RegionShape::Flood { ref cells, ref within, up, level } => {
                point.dot(up) <= level && within.contains(point) && cells.contains(point)
            }
        };
        inside && !self.minus.iter().any(|hole| hole.contains(point))
    }

    /// The lowest and highest corners of the shape's axis-aligned bounding box.
    pub(crate) fn bounds(&self) -> (DVec3, DVec3) {
        match self.shape {
            RegionShape::Everywhere => (DVec3::NEG_INFINITY, DVec3::INFINITY),
            RegionShape::Box { min, max } => (min, max),
            RegionShape::Sphere { center, radius } => (center - radius, center + radius),
            RegionShape::Cylinder { from, to, radius } => {
                let margin =
                    (to - from).normalize().map(|cosine| radius * (1.0 - cosine * cosine).max(0.0).sqrt());
                (from.min(to) - margin, from.max(to) + margin)
            }
            RegionShape::Mesh(ref mesh) => mesh.bounds,
            RegionShape::Flood { ref cells, .. } => cells.bounds,
        }
    }

    /// The number of shapes, including those that are cut out.
    pub(crate) fn shape_count(&self) -> usize {
        1 + self.minus.iter().map(Self::shape_count).sum::<usize>()
    }
}
