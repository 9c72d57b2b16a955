//! Places the particles of each `[[fill]]`, with hydrostatic pressure: on a lattice that is stretched to fit
//! the region, or in concentric shells for a sphere.

use glam::DVec3;
use rayon::prelude::*;

use crate::base::diagnostic::Diagnostic;
use crate::base::units::{QuantityKind, Units};
use crate::ranks::Ranks;
use crate::space::{Domain, RegionShape};
use crate::sph::boundaries::particles::CellLattice;
use crate::sph::model::{FluidFill, SphModel};
use crate::sph::particles::NewParticle;

/// The bounding box of a fill's region within the simulation box, minus any slab taken by an earlier fill.
fn bounds(model: &SphModel, fill: &FluidFill) -> (DVec3, DVec3) {
    let within = fill.region.bounds();
    let inside = model.domain.bounds();
    let (mut low, mut high) = (within.0.max(inside.0), within.1.min(inside.1));
    for earlier in model.fills.iter().take_while(|earlier| earlier.key != fill.key) {
        let (RegionShape::Box { min, max }, []) = (&earlier.region.shape, &earlier.region.minus[..]) else {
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

pub(crate) fn cells(model: &SphModel, fill: &FluidFill) -> CellLattice {
    let (low, high) = bounds(model, fill);
    CellLattice::new(model.domain.dimensions, low, high, model.fluid.spacing)
}

/// This rank's share of the lattice sites of a fill that are outside the solids and `is_own`, and the volume per particle.
fn lattice(
    model: &SphModel,
    fill: &FluidFill,
    ranks: &Ranks,
    is_own: impl Fn(DVec3) -> bool + Sync,
) -> (Vec<DVec3>, f64) {
    let cells = cells(model, fill);
    let corner = model.domain.flatten(cells.step).length() / 2.0;
    let classify = |cell: usize| {
        let center = cells.center(cell);
        let gap = if is_own(center) { model.distance_to_solids(center) } else { f64::NEG_INFINITY };
        (gap > 0.0, gap.abs() < corner)
    };
    let strides = [1, cells.counts.x as usize, cells.counts.x as usize * cells.counts.y as usize];
    let share = ranks.share(cells.len());
    // With the cells next to those.
    let margin = strides[model.domain.dimensions - 1];
    let first = share.start.saturating_sub(margin);
    let classes: Vec<_> =
        (first..cells.len().min(share.end + margin)).into_par_iter().map(classify).collect();
    let free = |cell: usize| classes[cell - first].0;
    // The share of a small cube that is outside the solids, from the distances at its corners.
    let free_share = |point: DVec3, width: f64| {
        let gap = if is_own(point) { model.distance_to_solids(point) } else { f64::NEG_INFINITY };
        if gap.abs() >= width {
            return f64::from(gap > 0.0);
        }
        let (mut outside, mut total) = (0.0, f64::MIN_POSITIVE);
        for bits in 0..1 << model.domain.dimensions {
            let offset = DVec3::from([0, 1, 2].map(|axis| f64::from(bits >> axis & 1) - 0.5));
            let gap = model.distance_to_solids(point + model.domain.flatten(offset) * width);
            outside += gap.max(0.0);
            total += gap.abs();
        }
        (outside / total * 256.0).round() / 256.0
    };
    // Cells that a surface crosses are subsampled, so that the particles have the true volume.
    let fraction = |cell: usize| {
        let differs = |axis: usize| {
            let row = cells.coordinates(cell)[axis];
            let stride = strides[axis];
            (row > 0 && free(cell - stride) != free(cell))
                || (row + 1 < cells.counts[axis] && free(cell + stride) != free(cell))
        };
        if classes[cell - first].1 || (0..3).any(differs) {
            cells.cut(cells.center(cell), free_share).0
        } else {
            free(cell).into()
        }
    };
    // The fractions are multiples of 2⁻¹⁴, so their sum is exact in any order.
    let volume =
        ranks.sum(share.clone().into_par_iter().map(fraction).sum::<f64>()) * cells.step.element_product();
    let points: Vec<_> =
        share.into_par_iter().filter(|&cell| free(cell)).map(|cell| cells.center(cell)).collect();
    let particle_volume = volume / ranks.sum(points.len()) as f64;
    (points, particle_volume)
}

/// Fills a sphere with shells of evenly spread points; returns them and the volume per particle. A lattice
/// would give a stepped surface, whose surface energy far exceeds that of an oscillating drop.
fn shells(domain: &Domain, center: DVec3, radius: f64, spacing: f64, ranks: &Ranks) -> (Vec<DVec3>, f64) {
    const GOLDEN_ANGLE: f64 = 2.399_963_229_728_653;
    let count = (radius / spacing).round().max(1.0);
    let unit = spacing.powi(domain.dimensions as i32);
    // The number of each shell's first point, and then that of all points.
    let mut starts = vec![0];
    for shell in 0..count as usize {
        let enclosed = (domain.ball_volume((shell + 1) as f64 * radius / count) / unit).round() as usize;
        starts.push(enclosed.max(starts[shell] + 1));
    }
    let point = |number: usize| {
        let shell = starts.partition_point(|&start| start <= number) - 1;
        let [site, sites, shell] =
            [number - starts[shell], starts[shell + 1] - starts[shell], shell].map(|whole| whole as f64);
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
    };
    let total = starts[count as usize];
    (ranks.share(total).map(point).collect(), domain.ball_volume(radius) / total as f64)
}

/// The center and radius of a fill that is a whole sphere, which no side, solid or earlier fill cuts.
pub(crate) fn as_ball(model: &SphModel, fill: &FluidFill) -> Option<(DVec3, f64)> {
    let (&RegionShape::Sphere { center, radius }, []) = (&fill.region.shape, &fill.region.minus[..]) else {
        return None;
    };
    let low = bounds(model, fill).0;
    let high = bounds(model, fill).1;
    let half_extents = model.domain.flatten(DVec3::splat(radius));
    let mut earlier = model
        .fills
        .iter()
        .take_while(|earlier| earlier.key != fill.key)
        .map(|earlier| earlier.region.bounds());
    let is_whole = (low, high) == (center - half_extents, center + half_extents)
        && model.obstacles.far_distance(model.shape_context(), center) >= radius;
    (is_whole && earlier.all(|(min, max)| center.distance(center.clamp(min, max)) >= radius))
        .then_some((center, radius))
}

/// This rank's share of a fill's particles.
pub(crate) fn place(model: &SphModel, index: usize, ranks: &Ranks) -> Result<Vec<NewParticle>, Diagnostic> {
    let fill = &model.fills[index];
    let is_own = |point: DVec3| {
        fill.region.contains(point)
            && !model.fills[..index].iter().any(|earlier| earlier.region.contains(point))
    };
    let (points, volume) = match as_ball(model, fill) {
        Some((center, radius)) => shells(&model.domain, center, radius, model.fluid.spacing, ranks),
        None => lattice(model, fill, ranks, is_own),
    };
    if !ranks.any(!points.is_empty()) {
        let why = "this fill holds no fluid: its region is outside the box, thinner than a spacing, \
                   or taken by solids and earlier fills";
        return Err(fill.key.diagnostic(
            why,
            format!(
                "move or enlarge it, or lower the spacing of {}",
                Units::Si.format_value(model.fluid.spacing, QuantityKind::LENGTH)
            ),
        ));
    }
    if !(0.2..3.0).contains(&(volume / model.unit_volume())) {
        return Err(fill.key.diagnostic(
            "this fill is too thin for the spacing",
            "make it at least a spacing thick, or lower `fluid.spacing`",
        ));
    }

    let level = surface_level(model, fill);
    let weight = model.fluid.density * model.hydrostatic_gravity().length();
    let up = model.up();
    let particle = |point: DVec3| NewParticle {
        point,
        velocity: DVec3::from_array([0, 1, 2].map(|axis| fill.velocity[axis].at(point))),
        pressure: fill.pressure.at(point) + level.map_or(0.0, |level| weight * (level - point.dot(up))),
        dye: fill.dye.at(point),
        emerged: None,
        volume,
    };
    let new_particles: Vec<_> = points.into_par_iter().map(particle).collect();
    ranks.agree(
        match new_particles.iter().find(|particle| {
            !(particle.velocity.length() < 1e6 && particle.pressure.abs() < 1e15 && particle.dye.is_finite())
        }) {
            Some(particle) => Err(fill.key.diagnostic(
                format!(
                    "a value of this fill is undefined or enormous at {}",
                    model.domain.format_point(particle.point)
                ),
                "check its formulas",
            )),
            None => Ok(new_particles),
        },
    )
}

/// The height of the free surface above a fill, including any fills stacked on it. `None` if the fill rests
/// on nothing, and so starts in free fall with no hydrostatic pressure.
fn surface_level(model: &SphModel, fill: &FluidFill) -> Option<f64> {
    let (low, high) = bounds(model, fill);
    let up = model.up();
    let step = model.fluid.spacing / 2.0;
    let center = model.domain.flatten((low + high) / 2.0);
    let half = model.domain.flatten(high - low).dot(up.abs()) / 2.0;
    if let RegionShape::Flood { level, .. } = fill.region.shape {
        return Some(level);
    }
    let in_fill = |point: DVec3| {
        model.fills.iter().find(|fill| model.domain.contains(point) && fill.region.contains(point))
    };
    let first_point_outside = |from: DVec3, towards: DVec3| {
        (1..)
            .map(move |k| from + towards * step * (f64::from(k) - 0.5))
            .find(|&point| in_fill(point).is_none())
    };
    let below = first_point_outside(center - up * half, -up)?;
    let rests = model.domain.wall_distances(below).any(|(_, distance)| distance < step)
        || model.distance_to_solids(below) < model.fluid.support_radius();
    let last = in_fill(first_point_outside(center + up * half, up)? - up * step)
        .map_or((low, high), |top| bounds(model, top));
    let top = model.domain.flatten((last.0 + last.1) / 2.0).dot(up)
        + model.domain.flatten(last.1 - last.0).dot(up.abs()) / 2.0;
    rests.then_some(top.max(center.dot(up) + half))
}
