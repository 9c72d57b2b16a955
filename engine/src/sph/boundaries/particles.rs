//! Generates the boundary particles of the box's walls and of solids.
//!
//! A solid is divided into cells about one spacing wide. Each cell near the surface becomes a particle with
//! the volume and the centroid of its solid part (a *cut cell*). Any shape therefore displaces the right
//! volume, and no surface normals are needed.

use glam::{DMat3, DVec3, UVec3};
use rayon::prelude::*;

use crate::bodies::shape::{CutCell, signed_distance};
use crate::space::SpatialHash;
use crate::sph::constants::lattice_sum;
use crate::sph::model::{Geometry, Mobility, SphModel};

/// A cell whose solid fraction is below this gets no particle.
const MIN_SOLID_FRACTION: f64 = 0.02;
/// A solid is thin where it is less than this many support radii thick. The limit is lower for a free body,
/// which holds back a difference of pressure only if it is a hull.
const THIN_WALL: f64 = 1.5;
const THIN_BODY: f64 = 0.6;
/// Samples along each axis of a cell that a surface crosses.
const SUBDIVISIONS: u32 = 4;

/// A box divided into equal cells. In 2D it is one unit thick, centered on z = 0.
#[derive(Clone, Copy)]
pub(crate) struct CellLattice {
    low: DVec3,
    pub step: DVec3,
    pub counts: UVec3,
    dimensions: usize,
}

impl CellLattice {
    /// The cells are as close to `spacing` wide as a whole number of them allows.
    pub(crate) fn new(dimensions: usize, low: DVec3, high: DVec3, spacing: f64) -> Self {
        let (low, high) = if dimensions == 2 { (low.with_z(-0.5), high.with_z(0.5)) } else { (low, high) };
        let mut counts = ((high - low) / spacing).round().max(DVec3::ONE);
        counts.z = if dimensions == 2 { 1.0 } else { counts.z };
        let is_empty = (high - low).min_element() <= 0.0;
        Self {
            low,
            step: (high - low) / counts,
            counts: if is_empty { UVec3::ZERO } else { counts.as_uvec3() },
            dimensions,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.counts.to_array().iter().fold(1, |all: usize, &count| all.saturating_mul(count as usize))
    }

    pub(crate) fn coordinates(&self, index: usize) -> UVec3 {
        let across = self.counts.x as usize;
        let deep = self.counts.y as usize;
        UVec3::new((index % across) as u32, (index / across % deep) as u32, (index / across / deep) as u32)
    }

    pub(crate) fn center(&self, index: usize) -> DVec3 {
        self.low + (self.coordinates(index).as_dvec3() + 0.5) * self.step
    }

    /// The mean of `inside` over the cell at `center`, and the centroid that it weights. `inside` is given a
    /// point and the spacing of the samples.
    pub(crate) fn cut(&self, center: DVec3, inside: impl Fn(DVec3, f64) -> f64) -> (f64, DVec3) {
        let counts = UVec3::splat(SUBDIVISIONS).with_z(if self.dimensions == 2 { 1 } else { SUBDIVISIONS });
        let fine =
            Self { low: center - self.step / 2.0, step: self.step / counts.as_dvec3(), counts, ..*self };
        let resolution =
            fine.step.to_array()[..self.dimensions].iter().copied().fold(f64::INFINITY, f64::min);
        let samples =
            (0..fine.len()).map(|index| fine.center(index)).map(|point| (inside(point, resolution), point));
        let (fraction, moment) = samples
            .fold((0.0, DVec3::ZERO), |sum, (fraction, point)| (sum.0 + fraction, sum.1 + fraction * point));
        (fraction / fine.len() as f64, moment / fraction)
    }
}

/// The blocks of cells behind one side of the box, relative to the box's center. Edges and corners belong
/// to the side with the higher axis.
pub(crate) fn side_cells(model: &SphModel, side: usize) -> Vec<CellLattice> {
    let domain = &model.domain;
    let spacing = model.fluid.spacing;
    let axis = side / 2;
    let half = domain.cell.diagonal() / 2.0;
    let depth = (model.fluid.support_radius() / spacing - 1e-9).ceil() * spacing;
    let outside = |side: usize| {
        if side.is_multiple_of(2) {
            (-half[side / 2] - depth, -half[side / 2])
        } else {
            (half[side / 2], half[side / 2] + depth)
        }
    };
    let spans = |other: usize| -> Vec<_> {
        let corners = [2 * other, 2 * other + 1]
            .into_iter()
            .filter(|&side| other < axis && domain.is_wall(side))
            .map(outside);
        if other == axis {
            vec![outside(side)]
        } else {
            corners.chain([(-half[other], half[other])]).collect()
        }
    };
    let blocks = spans(0)
        .into_iter()
        .flat_map(|x| spans(1).into_iter().flat_map(move |y| spans(2).into_iter().map(move |z| (x, y, z))));
    let cells = blocks.map(|(x, y, z)| {
        CellLattice::new(domain.dimensions, DVec3::new(x.0, y.0, z.0), DVec3::new(x.1, y.1, z.1), spacing)
    });
    cells.filter(|_| domain.is_wall(side)).collect()
}

pub(crate) fn side_cut_cells(model: &SphModel, side: usize) -> Vec<CutCell> {
    let cut_cells = |cells: CellLattice| {
        (0..cells.len())
            .map(move |index| CutCell { position: cells.center(index), volume: cells.step.element_product() })
    };
    side_cells(model, side).into_iter().flat_map(cut_cells).collect()
}

/// The cells that cover a solid, in its own frame. A fixed solid is clipped to the box.
pub(crate) fn solid_cells(model: &SphModel, index: usize) -> CellLattice {
    let solid = &model.solids[index];
    let domain = &model.domain;
    let Geometry { pose, half_extents, .. } = &solid.geometry;
    let center = glam::Vec3::from(solid.geometry.shape.center).as_dvec3();
    let (mut low, mut high) = (center - half_extents, center + half_extents);
    if matches!(solid.mobility, Mobility::Fixed) {
        // Along a periodic axis, clip to one period centered on the solid.
        let box_center = domain.center();
        let box_center = DVec3::from_array(
            [0, 1, 2]
                .map(|axis| if domain.is_periodic(axis) { pose.position[axis] } else { box_center[axis] }),
        );
        let half_box = DMat3::from_quat(pose.rotation.inverse()).abs() * domain.cell.diagonal() / 2.0;
        (low, high) =
            (low.max(pose.to_local(box_center) - half_box), high.min(pose.to_local(box_center) + half_box));
    }
    CellLattice::new(domain.dimensions, low, high, model.fluid.spacing)
}

/// A solid's cut cells near its surface, and with `whole` also those deeper than the kernel's support.
pub(crate) fn solid_cut_cells(model: &SphModel, index: usize, whole: bool) -> Vec<CutCell> {
    let solid = &model.solids[index];
    let domain = &model.domain;
    let cells = solid_cells(model, index);
    let geometry = &solid.geometry;
    let is_fixed = matches!(solid.mobility, Mobility::Fixed);
    let own =
        |position: DVec3| f64::from(signed_distance(&geometry.shape, &model.distances, position.as_vec3a()));
    // A fixed solid excludes the box's walls and earlier fixed solids, so that no volume counts twice.
    let clipped_distance = |position: DVec3| {
        let point = geometry.pose.apply(position);
        let near = is_fixed.then(|| model.obstacles.near(model.shape_context(), point)).into_iter().flatten();
        let others =
            near.filter(|&(other, _)| other < index && model.solids[other].is_fixed()).map(|(_, gap)| gap);
        let sides = (0..domain.dimensions).filter(|_| is_fixed).map(|axis| {
            let box_center = if domain.is_periodic(axis) {
                geometry.pose.position[axis]
            } else {
                domain.origin[axis] + domain.width(axis) / 2.0
            };
            domain.width(axis) / 2.0 - (point[axis] - box_center).abs()
        });
        others.chain(sides).fold(own(position), |most, gap| most.max(-gap))
    };
    let corner = domain.flatten(cells.step).length() / 2.0;
    let deepest = model.fluid.support_radius() + model.fluid.spacing / 4.0;
    let cut_cell = |cell: usize| {
        let center = cells.center(cell);
        let (fraction, position) = match own(center) {
            depth if depth > corner || (depth < -deepest && !whole) => return None,
            _ if clipped_distance(center) < -corner => (1.0, center),
            _ => cells.cut(center, |position, resolution| {
                (0.5 - clipped_distance(position) / resolution).clamp(0.0, 1.0)
            }),
        };
        (fraction > MIN_SOLID_FRACTION)
            .then(|| CutCell { position, volume: fraction * cells.step.element_product() })
    };
    (0..cells.len()).into_par_iter().filter_map(cut_cell).collect()
}

/// Whether a solid is anywhere a wall so thin that its boundary particles would mix the pressures of the
/// fluid on its two sides.
pub(crate) fn is_thin(model: &SphModel, solid: usize, cut_cells: &[CutCell]) -> bool {
    let context = model.shape_context();
    let solid = &model.solids[solid];
    let shape = &solid.geometry.shape;
    let limit = model.fluid.support_radius()
        * if matches!(solid.mobility, Mobility::Free { .. }) { THIN_BODY } else { THIN_WALL };
    cut_cells.par_iter().any(|&CutCell { position, .. }| {
        let depth = -context.distance(shape, position);
        let inward = -context.normal(shape, position);
        // The normal vanishes in the middle of a plate.
        depth < limit / 2.0
            && (inward == DVec3::ZERO || context.distance(shape, position + inward * (limit - depth)) > 0.0)
    })
}

/// Sums over the fluid neighbors that a body's particle would have if the body were submerged.
#[derive(Clone, Copy, Default)]
pub(crate) struct WettedSums {
    /// Σ V t³.
    pub weight: f64,
    /// Σ V t³ d.
    pub gradient: DVec3,
}

/// The sums for each of a body's `cut_cells`: those over a full support, minus those over the `whole` body.
pub(crate) fn wetted_sums(model: &SphModel, cut_cells: &[CutCell], whole: &[CutCell]) -> Vec<WettedSums> {
    let radius = model.fluid.support_radius();
    let points = whole.iter().map(|cut_cell| cut_cell.position).collect::<Vec<_>>();
    let hash = SpatialHash::new(&model.domain, radius, &points, 0);
    let full = WettedSums { weight: lattice_sum(model, 0.0, |_, t| t.powi(3)), gradient: DVec3::ZERO };
    let sums = |cut_cell: &CutCell| {
        let mut near: Vec<_> =
            hash.candidates_near(&points, cut_cell.position).filter(|near| near.1 < radius).collect();
        near.sort_unstable_by_key(|near| near.0);
        near.dedup_by_key(|near| near.0);
        near.into_iter().fold(full, |sums, (other, distance)| {
            let weight = whole[other].volume / model.unit_volume() * (1.0 - distance / radius).powi(3);
            let offset = model.domain.minimum_image(points[other] - cut_cell.position) / radius;
            WettedSums { weight: sums.weight - weight, gradient: sums.gradient + offset * weight }
        })
    };
    cut_cells.par_iter().map(sums).collect()
}
