//! Finds the solids near a point, so that the cost of a query does not grow with the number of solids.
//!
//! Each cell of a coarse grid lists the solids that come within their *reach* of it. The lists have a skin, like
//! neighbor lists, and are built again when a solid has moved by that much. They only ever hold too many solids,
//! so no result depends on when they were built.

use glam::{BVec3, DVec3, IVec3};
use meniscus_kernels::layout::fluid::{ObjectGrid, SdfShape};

use super::motion::Pose;
use super::shape::{Geometry, ShapeContext};

/// Up to this many solids share one list.
const FEW_SOLIDS: usize = 8;
const MAX_CELLS: f64 = 32_768.0;
const MAX_CELLS_IN_A_ROW: f64 = 1024.0;
/// The least width of a cell, and the skin, in spacings.
const CELL_WIDTH: f64 = 3.5;
const SKIN: f64 = 1.5;
/// An interpolated distance grid can be this many times too steep.
const GRID_SLOPE: f64 = 1.75;

#[derive(Clone, Copy)]
pub(crate) struct PlacedShape {
    pub shape: SdfShape,
    pub pose: Pose,
    /// Of a bounding sphere about the pose's position.
    pub radius: f64,
    /// The distance from its surface within which it must be found.
    pub reach: f64,
}

#[derive(Clone, Default)]
pub(crate) struct NearbySolids {
    /// The point from which the grid's coordinates count.
    origin: DVec3,
    grid: ObjectGrid,
    /// Laid out as [`meniscus_kernels::layout::fluid::SphObjects::lists`].
    pub lists: Vec<u32>,
    pub revision: u64,
    built_at: Vec<Pose>,
}

impl NearbySolids {
    /// Builds the lists if they are out of date. The shapes are numbered from `first`.
    pub(crate) fn update(
        &mut self,
        context: ShapeContext,
        first: usize,
        shapes: impl Iterator<Item = PlacedShape> + Clone,
    ) {
        let count = shapes.clone().count();
        let has_moved = |(now, then): (PlacedShape, &Pose)| {
            let chord = 2.0 * (now.pose.rotation * then.rotation.inverse()).xyz().length();
            now.pose.position.distance(then.position) + chord * now.radius > SKIN * context.spacing
        };
        if self.lists.is_empty()
            || count != self.built_at.len()
            || (count > FEW_SOLIDS && shapes.clone().zip(&self.built_at).any(has_moved))
        {
            self.build(context, first as u32, &shapes.collect::<Vec<_>>());
        }
    }

    /// Makes the next update build the lists, after the solids have been replaced.
    pub(crate) fn invalidate(&mut self) {
        self.lists.clear();
    }

    pub(crate) fn at(&self, point: DVec3) -> impl Iterator<Item = usize> {
        self.grid
            .list_at(&self.lists, (point - self.origin).as_vec3().into())
            .iter()
            .map(|&index| index as usize)
    }

    /// The grid, for positions that count from `origin`.
    pub(crate) fn grid_from(&self, origin: DVec3) -> ObjectGrid {
        let corner = glam::Vec3::from(self.grid.origin).as_dvec3() + self.origin - origin;
        ObjectGrid { origin: corner.as_vec3().into(), ..self.grid }
    }

    fn build(&mut self, context: ShapeContext, first: u32, shapes: &[PlacedShape]) {
        let cells = Cells::new(context, shapes.len());
        let mut entries = Vec::new();
        for (index, shape) in (first..).zip(shapes) {
            cells.for_each_near(context, shape, |cell| entries.push((cell, index)));
        }
        let count = cells.counts.element_product() as usize;
        self.lists.clear();
        self.lists.resize(count + 1 + entries.len(), 0);
        entries.iter().for_each(|&(cell, _)| self.lists[cell] += 1);
        let mut end = count as u32 + 1;
        for start in &mut self.lists[..=count] {
            end += *start;
            *start = end;
        }
        for &(cell, index) in entries.iter().rev() {
            self.lists[cell] -= 1;
            let slot = self.lists[cell] as usize;
            self.lists[slot] = index;
        }
        self.origin = context.domain.origin;
        self.grid = ObjectGrid {
            origin: (cells.low - self.origin).as_vec3().into(),
            cells_per_length: cells.step.recip().as_vec3().into(),
            counts: cells.counts.as_uvec3().into(),
            wraps: <[bool; 3]>::from(cells.wraps).map(u32::from),
        };
        self.built_at = shapes.iter().map(|shape| shape.pose).collect();
        self.revision += 1;
    }
}

/// The cells cover the box. Along an axis that is not periodic, one more on either side holds all that is outside.
struct Cells {
    low: DVec3,
    step: DVec3,
    counts: IVec3,
    wraps: BVec3,
}

impl Cells {
    fn new(ShapeContext { domain, spacing, .. }: ShapeContext, solids: usize) -> Self {
        let size = domain.cell.diagonal();
        let wraps = BVec3::from([0, 1, 2].map(|axis| domain.is_periodic(axis)));
        if solids <= FEW_SOLIDS {
            return Self { low: domain.origin, step: size, counts: IVec3::ONE, wraps };
        }
        let least_width = (CELL_WIDTH * spacing).max(domain.flatten(size).max_element() / MAX_CELLS_IN_A_ROW);
        let width = (domain.volume() / MAX_CELLS).powf(1.0 / domain.dimensions as f64).max(least_width);
        let inner = domain.flatten(size / width).floor().max(DVec3::ONE);
        let border = domain.flatten(domain.nonperiodic_part(DVec3::ONE));
        let step = size / inner;
        Self { low: domain.origin - border * step, step, counts: (inner + 2.0 * border).as_ivec3(), wraps }
    }

    fn for_each_near(&self, context: ShapeContext, placed: &PlacedShape, mut visit: impl FnMut(usize)) {
        let domain = context.domain;
        if self.counts == IVec3::ONE {
            return visit(0);
        }
        let center = domain.center() + domain.minimum_image(placed.pose.position - domain.center());
        // A little more than the skin, for the rounding of single precision.
        let skin = 1.05 * SKIN * context.spacing;
        let range = placed.radius + placed.reach + skin;
        let row = |offset: f64| {
            let row = ((center + offset - self.low) / self.step)
                .floor()
                .clamp(DVec3::splat(-1e6), DVec3::splat(1e6));
            IVec3::select(self.wraps, row.as_ivec3(), row.as_ivec3().clamp(IVec3::ZERO, self.counts - 1))
        };
        let first = row(-range);
        let last = row(range).min(first + self.counts - 1);
        let half_diagonal = domain.flatten(self.step).length() / 2.0;
        let slope = if placed.shape.kind == SdfShape::GRID { GRID_SLOPE } else { 1.0 };
        // Where its images overlap, the nearest one to a cell's center is not the nearest to all of the cell.
        let spans_period = (self.wraps & (last - first).cmpeq(self.counts - 1)).any();
        let is_near = |cell: IVec3| {
            let arm = domain.flatten(self.low + (cell.as_dvec3() + 0.5) * self.step - center);
            let gap = || context.distance(&placed.shape, placed.pose.rotation.inverse() * arm);
            arm.length() < range + half_diagonal
                && (placed.radius < 2.0 * half_diagonal
                    || gap() < placed.reach + slope * (skin + half_diagonal))
        };
        let has_border = !self.wraps & self.counts.cmpgt(IVec3::ONE);
        for z in first.z..=last.z {
            for y in first.y..=last.y {
                for x in first.x..=last.x {
                    let cell = IVec3::new(x, y, z);
                    let is_border =
                        (has_border & (cell.cmpeq(IVec3::ZERO) | cell.cmpeq(self.counts - 1))).any();
                    if spans_period || is_border || is_near(cell) {
                        let cell = if self.wraps.any() { cell.rem_euclid(self.counts) } else { cell };
                        visit(((cell.z * self.counts.y + cell.y) * self.counts.x + cell.x) as usize);
                    }
                }
            }
        }
    }
}

/// The shapes that take up space at the start of a run.
#[derive(Default)]
pub struct Obstacles {
    geometries: Vec<Geometry>,
    nearby: NearbySolids,
    reach: f64,
}

impl Obstacles {
    pub(crate) fn new(context: ShapeContext, geometries: Vec<Geometry>, reach: f64) -> Self {
        let place = |geometry: &Geometry| PlacedShape {
            shape: geometry.shape,
            pose: geometry.pose,
            radius: geometry.bounding_radius(),
            reach,
        };
        let mut nearby = NearbySolids::default();
        nearby.update(context, 0, geometries.iter().map(place));
        Self { geometries, nearby, reach }
    }

    /// The index and the signed distance of each shape within the reach of a point, and of some farther ones.
    pub(crate) fn near(&self, context: ShapeContext, point: DVec3) -> impl Iterator<Item = (usize, f64)> {
        let distance =
            move |index: usize| self.geometries[index].distance(context.distances, context.domain, point);
        self.nearby.at(point).map(move |index| (index, distance(index)))
    }

    /// The signed distance to the nearest shape, or the reach if that is less.
    pub(crate) fn distance(&self, context: ShapeContext, point: DVec3) -> f64 {
        self.near(context, point).fold(self.reach, |least, (_, gap)| least.min(gap))
    }

    /// The signed distance to the nearest shape, however far that is. It takes every shape.
    pub(crate) fn far_distance(&self, context: ShapeContext, point: DVec3) -> f64 {
        let distance = |geometry: &Geometry| geometry.distance(context.distances, context.domain, point);
        self.geometries.iter().map(distance).fold(f64::INFINITY, f64::min)
    }
}
