//! The simulation box: a parallelepiped with a boundary condition on each side.

use glam::{DMat3, DVec3};

pub(crate) const AXES: [&str; 3] = ["x", "y", "z"];
/// The names of the sides. A side's index is 2 × axis, plus 1 for the upper side.
pub(crate) const SIDES: [&str; 6] = ["x_min", "x_max", "y_min", "y_max", "z_min", "z_max"];

/// The boundary condition on one side of the box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BoundaryKind {
    Periodic,
    Open,
    Wall,
    /// A free-slip wall, for fluids.
    SlipWall,
}

/// The simulation box. The edge of a non-periodic axis lies along that Cartesian axis, at right angles to the
/// other edges. In two dimensions the third edge is the unit vector along z, with open sides.
#[derive(Clone, Debug)]
pub struct Domain {
    pub dimensions: usize,
    pub origin: DVec3,
    /// The cell matrix, whose columns are the box's edges.
    pub cell: DMat3,
    inverse: DMat3,
    /// The boundary conditions by axis, the lower side first.
    pub sides: [[BoundaryKind; 2]; 3],
    /// False if neither the scene nor the imported file gave a box, so that it merely encloses the particles.
    pub sized: bool,
}

impl Domain {
    pub(crate) fn new(
        dimensions: usize,
        origin: DVec3,
        cell: DMat3,
        sides: [[BoundaryKind; 2]; 3],
        sized: bool,
    ) -> Self {
        Self { dimensions, origin, cell, inverse: cell.inverse(), sides, sized }
    }

    pub(crate) fn with_cell(&self, cell: DMat3) -> Self {
        Self::new(self.dimensions, self.origin, cell, self.sides, self.sized)
    }

    pub(crate) fn is_periodic(&self, axis: usize) -> bool {
        self.sides[axis][0] == BoundaryKind::Periodic
    }

    /// Whether any side is a [`BoundaryKind::Wall`]. Free-slip walls do not count.
    pub(crate) fn has_walls(&self) -> bool {
        self.sides.as_flattened().contains(&BoundaryKind::Wall)
    }

    /// Whether a side, by its index in [`SIDES`], is a wall of either kind.
    pub(crate) fn is_wall(&self, side: usize) -> bool {
        matches!(self.sides[side / 2][side % 2], BoundaryKind::Wall | BoundaryKind::SlipWall)
    }

    /// The volume, or in two dimensions the area.
    pub(crate) fn volume(&self) -> f64 {
        self.cell.determinant().abs()
    }

    /// The perpendicular distance between the two sides of an axis.
    pub(crate) fn width(&self, axis: usize) -> f64 {
        1.0 / self.inverse.row(axis).length()
    }

    /// The narrowest periodic axis and its width.
    pub(crate) fn narrowest_periodic(&self) -> Option<(usize, f64)> {
        let periodic = (0..3).filter(|&axis| self.is_periodic(axis));
        periodic.map(|axis| (axis, self.width(axis))).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Coordinates that run from 0 to 1 across the box.
    pub(crate) fn fractional(&self, point: DVec3) -> DVec3 {
        self.inverse * (point - self.origin)
    }

    /// Whether a point is in the box.
    /// Lower sides are inside and upper sides are not, despite rounding errors.
    pub(crate) fn contains(&self, point: DVec3) -> bool {
        let nudged = self.fractional(point) + 1e-12;
        nudged.min_element() >= 0.0 && nudged.max_element() < 1.0
    }

    /// The lowest and highest corners of the axis-aligned bounding box.
    pub(crate) fn bounds(&self) -> (DVec3, DVec3) {
        (0..self.dimensions)
            .map(|axis| self.cell.col(axis))
            .fold((self.origin, self.origin), |(low, high), edge| {
                (low + edge.min(DVec3::ZERO), high + edge.max(DVec3::ZERO))
            })
    }

    /// The minimum image of a separation. In a triclinic box it is certain to be the shortest only if that is
    /// under half the narrowest periodic width.
    pub(crate) fn minimum_image(&self, separation: DVec3) -> DVec3 {
        let fraction = self.inverse * separation;
        let images =
            std::array::from_fn(|axis| if self.is_periodic(axis) { fraction[axis].round() } else { 0.0 });
        separation - self.cell * DVec3::from_array(images)
    }

    /// The shortest periodic image of a separation, even if that is long and the box is triclinic.
    pub(crate) fn shortest_image(&self, separation: DVec3) -> DVec3 {
        let near = self.minimum_image(separation);
        let step = |number: u32, axis: usize| {
            f64::from(self.is_periodic(axis)) * (f64::from(number / 3u32.pow(axis as u32) % 3) - 1.0)
        };
        let images =
            (0..27).map(|number| near + self.cell * DVec3::from([0, 1, 2].map(|axis| step(number, axis))));
        images.fold(
            near,
            |best, image| if image.length_squared() < best.length_squared() { image } else { best },
        )
    }

    /// The side index of each wall, and the point's signed distance from it: negative behind the wall.
    pub(crate) fn wall_distances(&self, point: DVec3) -> impl Iterator<Item = (usize, f64)> {
        (0..6).filter(|&side| self.is_wall(side)).map(move |side| {
            let axis = side / 2;
            let along = (point - self.origin)[side / 2];
            (side, if side % 2 == 0 { along } else { self.cell.col(axis)[axis] - along })
        })
    }

    /// Zeroes the z component if the box is two-dimensional.
    pub(crate) fn flatten(&self, vector: DVec3) -> DVec3 {
        if self.dimensions == 2 { vector.with_z(0.0) } else { vector }
    }

    /// Zeroes the components along periodic axes.
    pub(crate) fn nonperiodic_part(&self, vector: DVec3) -> DVec3 {
        DVec3::from_array([0, 1, 2].map(|axis| if self.is_periodic(axis) { 0.0 } else { vector[axis] }))
    }

    pub(crate) fn center(&self) -> DVec3 {
        self.origin + self.flatten(self.cell * DVec3::splat(0.5))
    }

    /// A point as messages show it, such as "(1, 2.5)".
    pub(crate) fn format_point(&self, point: DVec3) -> String {
        format!(
            "({})",
            point.to_array()[..self.dimensions]
                .iter()
                .map(|&part| crate::base::text::significant(part, 4))
                .collect::<Vec<_>>()
                .join(", ")
        )
    }

    /// The volume of a sphere, or in two dimensions the area of a disk.
    pub(crate) fn ball_volume(&self, radius: f64) -> f64 {
        std::f64::consts::PI * radius * radius * if self.dimensions == 3 { 4.0 / 3.0 * radius } else { 1.0 }
    }
}
