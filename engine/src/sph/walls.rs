//! Makes the particles of walls and solids.
//!
//! A solid is cut into cells about a spacing wide. Each cell near its surface becomes a particle with
//! the volume and the centroid of its solid part, so any shape displaces the right volume without normals.

use glam::{DMat3, DVec3, UVec3};
use rayon::prelude::*;

use super::model::{Geometry, Model, Nature};
use super::objects::distance;

/// A cell with less of it solid is left out.
const SLIVER: f64 = 0.02;
const SUBDIVISIONS: u32 = 4;

/// A box cut into equal cells. In two dimensions it is one unit thick, about z = 0.
#[derive(Clone, Copy)]
pub(super) struct Cells {
    low: DVec3,
    pub step: DVec3,
    pub counts: UVec3,
    dimensions: usize,
}

impl Cells {
    /// With cells as near to `spacing` as fit.
    pub(super) fn new(dimensions: usize, low: DVec3, high: DVec3, spacing: f64) -> Self {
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

    pub(super) fn len(&self) -> usize {
        self.counts.to_array().iter().fold(1, |all: usize, &count| all.saturating_mul(count as usize))
    }

    pub(super) fn place(&self, index: usize) -> UVec3 {
        let (across, deep) = (self.counts.x as usize, self.counts.y as usize);
        UVec3::new((index % across) as u32, (index / across % deep) as u32, (index / across / deep) as u32)
    }

    pub(super) fn center(&self, index: usize) -> DVec3 {
        self.low + (self.place(index).as_dvec3() + 0.5) * self.step
    }

    /// The mean of `inside` over a cell, and its centroid. `inside` is also told how fine the samples are.
    pub(super) fn cut(&self, center: DVec3, inside: impl Fn(DVec3, f64) -> f64) -> (f64, DVec3) {
        let counts = UVec3::splat(SUBDIVISIONS).with_z(if self.dimensions == 2 { 1 } else { SUBDIVISIONS });
        let fine =
            Self { low: center - self.step / 2.0, step: self.step / counts.as_dvec3(), counts, ..*self };
        let grain = fine.step.to_array()[..self.dimensions].iter().copied().fold(f64::INFINITY, f64::min);
        let samples =
            (0..fine.len()).map(|index| fine.center(index)).map(|point| (inside(point, grain), point));
        let (share, moment) =
            samples.fold((0.0, DVec3::ZERO), |sum, (share, point)| (sum.0 + share, sum.1 + share * point));
        (share / fine.len() as f64, moment / share)
    }
}

/// In its object's frame.
#[derive(Clone, Copy)]
pub(super) struct Brick {
    pub home: DVec3,
    pub volume: f64,
}

/// The cells outside one side of the box, about the box's centre. Corners go to the later axis.
pub(super) fn side_cells(model: &Model, side: usize) -> Vec<Cells> {
    let (domain, spacing, axis) = (&model.domain, model.fluid.spacing, side / 2);
    let (half, depth) =
        (domain.cell.diagonal() / 2.0, (model.fluid.radius() / spacing - 1e-9).ceil() * spacing);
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
        Cells::new(domain.dimensions, DVec3::new(x.0, y.0, z.0), DVec3::new(x.1, y.1, z.1), spacing)
    });
    cells.filter(|_| domain.is_wall(side)).collect()
}

pub(super) fn side_bricks(model: &Model, side: usize) -> Vec<Brick> {
    let bricks = |cells: Cells| {
        (0..cells.len())
            .map(move |index| Brick { home: cells.center(index), volume: cells.step.element_product() })
    };
    side_cells(model, side).into_iter().flat_map(bricks).collect()
}

/// The cells of a solid, in its own frame. A fixed one matters only inside the box.
pub(super) fn solid_cells(model: &Model, index: usize) -> Cells {
    let (solid, domain) = (&model.solids[index], &model.domain);
    let (Geometry { pose, half, .. }, center) =
        (&solid.geometry, glam::Vec3::from(solid.geometry.form.center).as_dvec3());
    let (mut low, mut high) = (center - half, center + half);
    if matches!(solid.nature, Nature::Fixed) {
        // Along a periodic axis, the period is taken about the solid.
        let middle = domain.middle();
        let middle = DVec3::from_array(
            [0, 1, 2].map(|axis| if domain.is_periodic(axis) { pose.position[axis] } else { middle[axis] }),
        );
        let reach = DMat3::from_quat(pose.rotation.inverse()).abs() * domain.cell.diagonal() / 2.0;
        (low, high) = (low.max(pose.undo(middle) - reach), high.min(pose.undo(middle) + reach));
    }
    Cells::new(domain.dimensions, low, high, model.fluid.spacing)
}

/// A solid's particles, and with `whole` also those too deep inside for the fluid to feel.
pub(super) fn solid_bricks(model: &Model, index: usize, whole: bool) -> Vec<Brick> {
    let (solid, domain, cells) = (&model.solids[index], &model.domain, solid_cells(model, index));
    let (geometry, is_fixed) = (&solid.geometry, matches!(solid.nature, Nature::Fixed));
    let own = |home: DVec3| f64::from(distance(&geometry.form, &model.distances, home.as_vec3a()));
    // Fixed solids yield to the box's sides and to earlier fixed solids, so that no place is solid twice.
    let solidity = |home: DVec3| {
        let point = geometry.pose.apply(home);
        let earlier =
            model.solids[..index].iter().filter(|other| is_fixed && matches!(other.nature, Nature::Fixed));
        let others = earlier.map(|other| other.geometry.distance(&model.distances, domain, point));
        let sides = (0..domain.dimensions).filter(|_| is_fixed).map(|axis| {
            let middle = if domain.is_periodic(axis) {
                geometry.pose.position[axis]
            } else {
                domain.origin[axis] + domain.width(axis) / 2.0
            };
            domain.width(axis) / 2.0 - (point[axis] - middle).abs()
        });
        others.chain(sides).fold(own(home), |most, gap| most.max(-gap))
    };
    let (corner, deepest) =
        (domain.flatten(cells.step).length() / 2.0, model.fluid.radius() + model.fluid.spacing / 4.0);
    let brick = |cell: usize| {
        let center = cells.center(cell);
        let (share, home) = match own(center) {
            depth if depth > corner || (depth < -deepest && !whole) => return None,
            _ if solidity(center) < -corner => (1.0, center),
            _ => cells.cut(center, |home, grain| (0.5 - solidity(home) / grain).clamp(0.0, 1.0)),
        };
        (share > SLIVER).then(|| Brick { home, volume: share * cells.step.element_product() })
    };
    (0..cells.len()).into_par_iter().filter_map(brick).collect()
}
