//! Reads the `flood` of a `[[fill]]`, and finds what it reaches once the solids are known.

use std::f64::consts::TAU;
use std::sync::Arc;

use glam::DVec3;

use super::FluidContext;
use super::gauges::read_inside;
use crate::base::diagnostic::{Diagnostic, Key};
use crate::base::units::QuantityKind;
use crate::bodies::nearby::Obstacles;
use crate::bodies::shape::ShapeContext;
use crate::scene::reader::{Entry, Sign};
use crate::space::flood::FloodedCells;
use crate::space::{Domain, Region, RegionShape};
use crate::sph::model::SolidSpec;

const MAX_CELLS: f64 = 5e8;
/// A point is in a tank if at least this share of the level rays from it hit a solid. The rest may leave by a hole.
const ENCLOSED_SHARE: f64 = 0.75;

#[derive(Clone)]
pub(super) struct Flood {
    key: Key,
    source: DVec3,
    /// A height against gravity.
    pub level: f64,
}

pub(super) fn read(entry: &Entry, domain: &Domain) -> Option<Flood> {
    let section = entry.section(&["from", "level"])?;
    let source = section
        .require("from", "give a point that is to be under water")
        .and_then(|point| read_inside(point, domain));
    let level =
        section.require("level", "give the height of the surface")?.quantity(QuantityKind::LENGTH, Sign::Any);
    Some(Flood { key: entry.key.clone(), source: source?, level: level? })
}

/// The solids and the cloths, as a flood meets them.
pub(super) struct Basin<'a> {
    pub context: FluidContext<'a>,
    pub shapes: ShapeContext<'a>,
    pub obstacles: &'a Obstacles,
    pub solids: &'a [SolidSpec],
}

impl Basin<'_> {
    /// The part of the region `within` that a flood reaches.
    pub(super) fn flood(&self, flood: &Flood, within: &Region) -> Result<Region, Diagnostic> {
        let domain = self.context.domain;
        let spacing = self.context.fluid.spacing;
        let up = self.context.up();
        let &Flood { source, level, .. } = flood;
        if source.dot(up) > level {
            return Err(flood
                .key
                .diagnostic("the flood starts above its `level`", "lower `from`, and check the units"));
        }
        let (low, high) = within.bounds();
        let low = low.max(domain.bounds().0);
        let mut high = high.min(domain.bounds().1);
        if let Some(axis) = (0..3).find(|&axis| up == DVec3::AXES[axis]) {
            high[axis] = high[axis].min(level);
        }
        let bounds = if domain.dimensions == 2 {
            (low.with_z(-spacing / 2.0), high.with_z(spacing / 2.0))
        } else {
            (low, high)
        };
        if ((bounds.1 - bounds.0) / spacing).max(DVec3::ONE).element_product() > MAX_CELLS {
            return Err(flood.key.diagnostic(
                "at this spacing there is too much space to flood",
                "raise `fluid.spacing`, or give the fill a `region`",
            ));
        }
        let is_open = |point: DVec3| {
            point.dot(up) <= level
                && within.contains(point)
                && self.obstacles.distance(self.shapes, point) > 0.0
        };
        let flooded = (is_open(source) && bounds.1.cmpgt(bounds.0).all())
            .then(|| FloodedCells::new(domain, bounds, spacing, source, is_open));
        let Some((mut cells, centers)) = flooded.flatten() else {
            let cause = match self.first_hit(source, source) {
                Some(obstacle) => format!("the flood starts inside {}", self.name(obstacle)),
                None => {
                    "the flood starts outside its fill's region, or in a gap that is thinner than a spacing"
                        .into()
                }
            };
            return Err(flood.key.diagnostic(cause, "move `from` to a point that is to be under water; a tank's mesh must have its walls, not its contents"));
        };
        self.check_leaks(flood, &centers)?;
        cells.bounds = (domain.flatten(cells.bounds.0), domain.flatten(cells.bounds.1));
        let shape =
            RegionShape::Flood { cells: Arc::new(cells), within: Box::new(within.clone()), up, level };
        Ok(Region { shape, minus: Vec::new() })
    }

    fn name(&self, obstacle: usize) -> String {
        self.solids.get(obstacle).map_or("a cloth".into(), |solid| solid.key.to_string())
    }

    /// The first obstacle on the straight way between two points, within the box.
    fn first_hit(&self, from: DVec3, to: DVec3) -> Option<usize> {
        let steps = (2.0 * from.distance(to) / self.context.fluid.spacing).ceil().max(1.0);
        let points = (0..=steps as u32).map(|step| from.lerp(to, f64::from(step) / steps));
        let mut inside = points.take_while(|&point| self.context.domain.contains(point));
        inside
            .find_map(|point| self.obstacles.near(self.shapes, point).find(|near| near.1 <= 0.0))
            .map(|near| near.0)
    }

    /// The obstacle under a point, if it and others make a tank around that point.
    fn enclosing_tank(&self, point: DVec3) -> Option<usize> {
        let domain = self.context.domain;
        let up = self.context.up();
        let reach = domain.flatten(domain.cell.diagonal()).length();
        let directions: Vec<_> = match (domain.dimensions, up.any_orthonormal_pair()) {
            (2, _) => vec![up.cross(DVec3::Z), DVec3::Z.cross(up)],
            (_, (x, y)) => (0..16)
                .map(|k| (TAU * f64::from(k) / 16.0).sin_cos())
                .map(|(sin, cos)| x * cos + y * sin)
                .collect(),
        };
        let bottom =
            directions.iter().find_map(|&aside| self.first_hit(point, point + (0.3 * aside - up) * reach))?;
        let is_wall =
            |&hit: &usize| hit == bottom || self.solids.get(hit).is_none_or(|solid| solid.body().is_none());
        let walls = directions
            .iter()
            .filter_map(|&aside| self.first_hit(point, point + aside * reach))
            .filter(is_wall);
        (walls.count() as f64 >= ENCLOSED_SHARE * directions.len() as f64).then_some(bottom)
    }

    /// A flood has leaked if it starts in a tank, and reaches a side of the box that the tank hides from its source.
    fn check_leaks(&self, flood: &Flood, centers: &[DVec3]) -> Result<(), Diagnostic> {
        let Some(tank) = self.enclosing_tank(flood.source) else { return Ok(()) };
        let domain = self.context.domain;
        let (low, high) = domain.bounds();
        let is_at_side = |center: &&DVec3| {
            (0..domain.dimensions)
                .any(|axis| (**center - low).min(high - **center)[axis] < self.context.fluid.spacing)
        };
        let is_hidden = |center: &&DVec3| self.first_hit(flood.source, **center).is_some();
        let Some(&reached) = centers.iter().filter(is_at_side).find(is_hidden) else { return Ok(()) };
        let way_out = centers.iter().find(is_hidden).copied().unwrap_or(reached);
        Err(flood.key.diagnostic(
            format!(
                "the flood leaks out of {}, probably near {}, and reaches the side of the box at {}",
                self.name(tank),
                domain.format_point(way_out),
                domain.format_point(reached)
            ),
            "close the hole, or lower the `level` under the rim; to flood the outside too, start from a point there",
        ))
    }
}
