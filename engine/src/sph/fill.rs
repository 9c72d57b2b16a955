//! Puts fluid on a lattice that is stretched to fit each fill, or in shells, in hydrostatic balance.

use glam::DVec3;
use rayon::prelude::*;

use super::model::{Fill, Model};
use super::walls::Cells;
use crate::problem::Problem;
use crate::space::{Domain, Shape};
use crate::units::{Kind, Units};

#[derive(Clone, Copy)]
pub(super) struct Drop {
    pub point: DVec3,
    pub velocity: DVec3,
    pub pressure: f64,
    pub dye: f64,
    pub volume: f64,
}

/// The corners of the part of a fill's region that lies in the box, less any slab that an earlier fill has taken.
fn bounds(model: &Model, fill: &Fill) -> (DVec3, DVec3) {
    let (within, inside) = (fill.region.bounds(), model.domain.bounds());
    let (mut low, mut high) = (within.0.max(inside.0), within.1.min(inside.1));
    for earlier in model.fills.iter().take_while(|earlier| earlier.key != fill.key) {
        let (Shape::Box { min, max }, []) = (&earlier.region.shape, &earlier.region.minus[..]) else {
            continue;
        };
        for axis in 0..model.domain.dimensions {
            if (0..3).all(|other| other == axis || (min[other] <= low[other] && max[other] >= high[other])) {
                low[axis] = if min[axis] <= low[axis] { low[axis].max(max[axis]) } else { low[axis] };
                high[axis] = if max[axis] >= high[axis] { high[axis].min(min[axis]) } else { high[axis] };
            }
        }
    }
    (low, high)
}

pub(super) fn cells(model: &Model, fill: &Fill) -> Cells {
    let (low, high) = bounds(model, fill);
    Cells::new(model.domain.dimensions, low, high, model.fluid.spacing)
}

/// The free sites of a lattice over a fill, and the volume of each.
fn lattice(model: &Model, fill: &Fill, is_free: impl Fn(DVec3) -> bool + Sync) -> (Vec<DVec3>, f64) {
    let cells = cells(model, fill);
    let free: Vec<_> = (0..cells.len()).into_par_iter().map(|cell| is_free(cells.center(cell))).collect();
    // Cells that an edge runs through are measured more finely, so that the particles hold the true volume.
    let strides = [1, cells.counts.x as usize, cells.counts.x as usize * cells.counts.y as usize];
    let share = |cell: usize| {
        let differs = |axis: usize| {
            let (place, stride) = (cells.place(cell)[axis], strides[axis]);
            (place > 0 && free[cell - stride] != free[cell])
                || (place + 1 < cells.counts[axis] && free[cell + stride] != free[cell])
        };
        if (0..3).any(differs) {
            cells.cut(cells.center(cell), |point, _| is_free(point).into()).0
        } else {
            free[cell].into()
        }
    };
    // The shares are multiples of 1/64, so their sum is exact in any order.
    let volume = (0..cells.len()).into_par_iter().map(share).sum::<f64>() * cells.step.element_product();
    let points: Vec<_> =
        (0..cells.len()).into_par_iter().filter(|&cell| free[cell]).map(|cell| cells.center(cell)).collect();
    let each = volume / points.len() as f64;
    (points, each)
}

/// A ball as shells of evenly spread points. A lattice would give it a stepped surface, which under
/// surface tension has far more energy than a ringing drop.
fn shells(domain: &Domain, center: DVec3, radius: f64, spacing: f64) -> (Vec<DVec3>, f64) {
    const GOLDEN_ANGLE: f64 = 2.399_963_229_728_653;
    let (count, unit, mut points) =
        ((radius / spacing).round().max(1.0), spacing.powi(domain.dimensions as i32), Vec::new());
    for shell in (0..count as u32).map(f64::from) {
        let sites =
            ((domain.ball((shell + 1.0) * radius / count) / unit).round() - points.len() as f64).max(1.0);
        points.extend((0..sites as u32).map(f64::from).map(|site| {
            let (height, angle) = match domain.dimensions {
                2 => (0.0, std::f64::consts::TAU * site / sites),
                _ => (1.0 - (2.0 * site + 1.0) / sites, GOLDEN_ANGLE * site),
            };
            let (sin, cos) = (angle + GOLDEN_ANGLE * shell).sin_cos();
            center
                + (DVec3::new(cos, sin, 0.0) * (1.0 - height * height).sqrt()).with_z(height)
                    * (shell + 0.5)
                    * radius
                    / count
        }));
    }
    let each = domain.ball(radius) / points.len() as f64;
    (points, each)
}

/// Its centre and radius, if the fill is a whole ball that nothing cuts into.
pub(super) fn as_ball(model: &Model, fill: &Fill) -> Option<(DVec3, f64)> {
    let (&Shape::Sphere { center, radius }, []) = (&fill.region.shape, &fill.region.minus[..]) else {
        return None;
    };
    let (low, high, reach) =
        (bounds(model, fill).0, bounds(model, fill).1, model.domain.flatten(DVec3::splat(radius)));
    let mut earlier = model
        .fills
        .iter()
        .take_while(|earlier| earlier.key != fill.key)
        .map(|earlier| earlier.region.bounds());
    let is_whole = (low, high) == (center - reach, center + reach) && model.clearance(center) >= radius;
    (is_whole && earlier.all(|(min, max)| center.distance(center.clamp(min, max)) >= radius))
        .then_some((center, radius))
}

pub(super) fn place(model: &Model, index: usize) -> Result<Vec<Drop>, Problem> {
    let fill = &model.fills[index];
    let is_free = |point: DVec3| {
        fill.region.contains(point)
            && !model.fills[..index].iter().any(|earlier| earlier.region.contains(point))
            && model.clearance(point) > 0.0
    };
    let (points, volume) = match as_ball(model, fill) {
        Some((center, radius)) => shells(&model.domain, center, radius, model.fluid.spacing),
        None => lattice(model, fill, is_free),
    };
    if points.is_empty() {
        let why = "this fill holds no fluid: its region is outside the box, thinner than a spacing, or taken by solids and earlier fills";
        return Err(fill.key.problem(
            why,
            format!(
                "move or enlarge it, or lower the spacing of {}",
                Units::Si.show(model.fluid.spacing, Kind::LENGTH)
            ),
        ));
    }
    if !(0.2..3.0).contains(&(volume / model.unit_volume())) {
        return Err(fill.key.problem(
            "this fill is too thin for the spacing",
            "make it at least a spacing thick, or lower `fluid.spacing`",
        ));
    }

    let (level, weight, up) =
        (surface_level(model, fill), model.fluid.density * model.borne_gravity().length(), model.up());
    let drop = |point: DVec3| Drop {
        point,
        velocity: DVec3::from_array([0, 1, 2].map(|axis| fill.velocity[axis].at(point))),
        pressure: fill.pressure.at(point) + level.map_or(0.0, |level| weight * (level - point.dot(up))),
        dye: fill.dye.at(point),
        volume,
    };
    let drops: Vec<_> = points.into_par_iter().map(drop).collect();
    match drops
        .iter()
        .find(|drop| !(drop.velocity.length() < 1e6 && drop.pressure.abs() < 1e15 && drop.dye.is_finite()))
    {
        Some(drop) => Err(fill.key.problem(
            format!("a value of this fill is undefined or enormous at {}", model.domain.show(drop.point)),
            "check its formulas",
        )),
        None => Ok(drops),
    }
}

/// The height of the surface above a fill, through any fills on top of it. `None` if it rests on nothing.
fn surface_level(model: &Model, fill: &Fill) -> Option<f64> {
    let ((low, high), up, step) = (bounds(model, fill), model.up(), model.fluid.spacing / 2.0);
    let (middle, half) =
        (model.domain.flatten((low + high) / 2.0), model.domain.flatten(high - low).dot(up.abs()) / 2.0);
    let in_fill = |point: DVec3| {
        model.fills.iter().find(|fill| model.domain.contains(point) && fill.region.contains(point))
    };
    let leave = |from: DVec3, towards: DVec3| {
        (1..)
            .map(move |k| from + towards * step * (f64::from(k) - 0.5))
            .find(|&point| in_fill(point).is_none())
    };
    let below = leave(middle - up * half, -up)?;
    let rests = model.domain.wall_distances(below).any(|(_, distance)| distance < step)
        || model.clearance(below) < model.fluid.radius();
    let last =
        in_fill(leave(middle + up * half, up)? - up * step).map_or((low, high), |top| bounds(model, top));
    let top = model.domain.flatten((last.0 + last.1) / 2.0).dot(up)
        + model.domain.flatten(last.1 - last.0).dot(up.abs()) / 2.0;
    rests.then_some(top.max(middle.dot(up) + half))
}
