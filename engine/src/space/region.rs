//! Parts of space that a fill can be confined to.

use glam::DVec3;

/// In two dimensions a sphere is a disc, and a cylinder a rectangle at any angle.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Everywhere,
    Box { min: DVec3, max: DVec3 },
    Sphere { center: DVec3, radius: f64 },
    Cylinder { from: DVec3, to: DVec3, radius: f64 },
}

#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub shape: Shape,
    pub minus: Vec<Region>,
}

impl Region {
    pub(crate) const EVERYWHERE: Self = Self { shape: Shape::Everywhere, minus: Vec::new() };

    pub(crate) fn is_everywhere(&self) -> bool {
        matches!(self.shape, Shape::Everywhere) && self.minus.is_empty()
    }

    pub(crate) fn contains(&self, point: DVec3) -> bool {
        let inside = match self.shape {
            Shape::Everywhere => true,
            Shape::Box { min, max } => point.cmpge(min).all() && point.cmple(max).all(),
            Shape::Sphere { center, radius } => point.distance_squared(center) <= radius * radius,
            Shape::Cylinder { from, to, radius } => {
                let along = (point - from).dot(to - from) / from.distance_squared(to);
                (0.0..=1.0).contains(&along)
                    && point.distance_squared(from.lerp(to, along)) <= radius * radius
            }
        };
        inside && !self.minus.iter().any(|hole| hole.contains(point))
    }

    /// The corners of an upright box around it.
    pub(crate) fn bounds(&self) -> (DVec3, DVec3) {
        match self.shape {
            Shape::Everywhere => (DVec3::NEG_INFINITY, DVec3::INFINITY),
            Shape::Box { min, max } => (min, max),
            Shape::Sphere { center, radius } => (center - radius, center + radius),
            Shape::Cylinder { from, to, radius } => {
                let margin =
                    (to - from).normalize().map(|cosine| radius * (1.0 - cosine * cosine).max(0.0).sqrt());
                (from.min(to) - margin, from.max(to) + margin)
            }
        }
    }

    /// How many shapes describe it.
    pub(crate) fn shapes(&self) -> usize {
        1 + self.minus.iter().map(Self::shapes).sum::<usize>()
    }
}
