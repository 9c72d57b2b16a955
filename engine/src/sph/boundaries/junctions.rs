//! Where a fixed solid stands on a side of the box, the side's boundary particles lie close under the solid's
//! foot, and feel fluid that really presses on the solid. This module finds that share for force gauges.

use glam::{DVec3, IVec3};
use meniscus_kernels::layout::fluid::{Junction, SIDES};
use rayon::prelude::*;

use crate::sph::model::{Gauge, Mobility, SphModel};

/// The junction of each particle of a side, given the particles' `points`. Empty if no gauge needs them.
pub(crate) fn junctions(model: &SphModel, side: usize, points: &[DVec3]) -> Vec<Junction> {
    let has_gauge = model.gauges.iter().any(|(_, gauge)| matches!(gauge, Gauge::Force(_)));
    if !has_gauge || !model.solids.iter().any(|solid| matches!(solid.mobility, Mobility::Fixed)) {
        return Vec::new();
    }
    points.par_iter().map(|&point| junction(model, side, point)).collect()
}

/// The index of the nearest fixed solid, and the signed distance to it.
fn nearest_fixed_solid(model: &SphModel, point: DVec3) -> (usize, f64) {
    let fixed =
        model.solids.iter().enumerate().filter(|(_, solid)| matches!(solid.mobility, Mobility::Fixed));
    fixed
        .map(|(index, solid)| (index, solid.geometry.distance(&model.distances, &model.domain, point)))
        .fold((0, f64::INFINITY), |nearest, other| if other.1 < nearest.1 { other } else { nearest })
}

/// A particle's normal force comes from the open space above the side. The side's own part is what it would
/// be if that space lay straight above the uncovered part of the side; the rest is the solid's.
fn junction(model: &SphModel, side: usize, point: DVec3) -> Junction {
    let domain = &model.domain;
    let radius = model.fluid.support_radius();
    let axis = side / 2;
    let inward = DVec3::AXES[axis] * if side.is_multiple_of(2) { 1.0 } else { -1.0 };
    let depth = (domain.center() - point).dot(inward) - domain.width(axis) / 2.0;
    let foot = point + inward * depth;
    let (solid, gap) = nearest_fixed_solid(model, foot);
    if gap > radius {
        return Junction::default();
    }
    let step = model.fluid.spacing / 2.0;
    let reach = (radius / step).ceil() as i32;
    let span = |along: usize| if along == axis || along >= domain.dimensions { 0..1 } else { -reach..reach };
    let columns = span(0).flat_map(|x| span(1).flat_map(move |y| span(2).map(move |z| IVec3::new(x, y, z))));
    let mut through_any = 0.0;
    let mut through_side = 0.0;
    for column in columns {
        let offset = domain.flatten(column.as_dvec3() + 0.5).reject_from_normalized(inward) * step;
        if offset.length() >= radius
            || domain.wall_distances(foot + offset + inward * step).any(|wall| wall.1 < 0.0)
        {
            continue;
        }
        let gap_at = |height: f64| nearest_fixed_solid(model, foot + offset + inward * height).1;
        // The solid's base lies in the side, so the gap there is extrapolated from above.
        let lowest = gap_at(0.5 * step);
        let uncovered = f64::from(lowest.min(1.5 * lowest - 0.5 * gap_at(1.5 * step)) > 0.0);
        for height in (0..reach).map(|layer| (f64::from(layer) + 0.5) * step) {
            let t = 1.0 - (offset + inward * (depth + height)).length() / radius;
            if t > 0.0 {
                let weight = t.powi(3) * (depth + height);
                through_side += weight * uncovered;
                through_any += weight * f64::from(gap_at(height) > 0.0);
            }
        }
    }
    // Under an overhang the share is negative. Where the gap is too thin for fluid it would have no bound.
    let share = if through_any > 0.0 { (1.0 - through_side / through_any).max(-2.0) } else { 0.0 };
    Junction { solid: (SIDES + solid) as u32, share: share as f32 }
}
