//! Warnings about a fluid scene that can run, but probably not as it was meant.

use glam::{DVec3, Vec3};

use crate::space::SIDES;
use crate::sph::Model;
use crate::sph::model::{Action, Gauge, Nature, Solid};
use crate::words::{quoted, significant};

/// A motion is looked at this many times.
const MOMENTS: u32 = 500;

pub(super) fn doubts(model: &Model) -> Vec<String> {
    let mut doubts = Vec::new();
    let around = |point: DVec3, depth: f64| {
        model.solids.iter().filter(|solid| matches!(solid.nature, Nature::Fixed)).find(|solid| {
            solid.geometry.distance(&model.distances, &model.domain, point) < -depth * model.fluid.spacing
        })
    };
    for (name, gauge) in &model.gauges {
        if let Gauge::Pressure(point, _) | Gauge::Velocity(point) = *gauge
            && let Some(solid) = around(point, 0.5)
        {
            doubts.push(format!(
                "the gauge {} is inside {}: put it on the surface or in the fluid",
                quoted(name),
                solid.key
            ));
        }
    }
    for (name, gauge) in &model.gauges {
        let reaches = |point: DVec3| {
            model.solids.iter().find(|solid| {
                let above = |k: u32| point + model.up() * model.fluid.spacing * f64::from(k);
                let gaps = (0..MOMENTS).map(above).take_while(|&point| model.domain.contains(point));
                let gaps = gaps.filter(|&point| model.fills.iter().any(|fill| fill.region.contains(point)));
                let mut gaps = gaps
                    .map(|point| solid.geometry.distance(&model.distances, &model.domain, point))
                    .peekable();
                matches!(solid.nature, Nature::Fixed)
                    && gaps.peek().is_some()
                    && gaps.all(|gap| gap < 1.5 * model.fluid.spacing)
            })
        };
        if let Gauge::Height(point) = *gauge
            && let Some(solid) = reaches(point)
        {
            doubts.push(format!(
                "the footprint of the gauge {} meets {}, so it reads low: keep it two spacings away",
                quoted(name),
                solid.key
            ));
        }
    }
    for (index, inlet) in model.inlets.iter().enumerate() {
        if let Some(solid) = around(inlet.pose.apply(DVec3::X * model.fluid.spacing), 0.5) {
            doubts
                .push(format!("inlet.{index} opens into {}, which blocks it: move it or turn it", solid.key));
        }
    }
    for (index, gesture) in model.tools.iter().enumerate() {
        if gesture.path.iter().all(|&point| wall_before(model, point, gesture.tool.radius).is_some()) {
            doubts.push(format!("tool.{index} is behind a wall, out of the fluid's reach: check its units"));
        }
        let below = gesture.path[0] + model.up() * model.fluid.spacing;
        if gesture.tool.action == Action::Pour
            && model.domain.contains(below)
            && model.fills.iter().any(|fill| fill.region.contains(below))
        {
            doubts.push(format!(
                "tool.{index} pours where the fluid starts: pour from above the surface, or use an [[inlet]]"
            ));
        }
    }
    for solid in model.solids.iter().filter(|solid| matches!(solid.nature, Nature::Free { .. })) {
        if let Some(side) = wall_before(model, middle(solid), 0.0) {
            doubts.push(format!(
                "{} starts behind the wall at {}: check its `position`",
                solid.key, SIDES[side]
            ));
        } else if let Some(other) = around(middle(solid), 0.5) {
            doubts.push(format!(
                "{} starts with its middle inside {}, and may be shot out",
                solid.key, other.key
            ));
        }
    }
    for solid in &model.solids {
        if let Some(time) = leaves_the_box(model, solid) {
            doubts.push(format!(
                "{} is driven through a wall at {} s, and will crush the fluid that it traps there",
                solid.key,
                significant(time, 2)
            ));
        }
    }
    doubts
}

fn middle(solid: &Solid) -> DVec3 {
    solid.geometry.pose.apply(Vec3::from(solid.geometry.form.center).as_dvec3())
}

/// A wall of the box that the point is more than `depth` behind.
fn wall_before(model: &Model, point: DVec3, depth: f64) -> Option<usize> {
    model.domain.wall_distances(point).find(|wall| wall.1 < -depth).map(|wall| wall.0)
}

/// When the middle of a driven solid first passes through a wall from inside.
fn leaves_the_box(model: &Model, solid: &Solid) -> Option<f64> {
    let Nature::Driven(motion) = &solid.nature else { return None };
    let (middle, (low, high)) = (middle(solid), model.domain.bounds());
    let beyond = |point: DVec3, side: usize| [low - point, point - high][side % 2][side / 2] > 0.0;
    let walls = || {
        (0..2 * model.domain.dimensions).filter(|&side| model.domain.is_wall(side) && !beyond(middle, side))
    };
    (1..=MOMENTS)
        .map(|moment| model.duration() * f64::from(moment) / f64::from(MOMENTS))
        .find(|&time| walls().any(|side| beyond(motion.at(time).apply(middle), side)))
}
