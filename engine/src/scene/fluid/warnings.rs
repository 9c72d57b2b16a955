//! Warnings about a fluid scene that is valid but probably does not do what was intended.

use std::f64::consts::FRAC_PI_2;

use glam::{DVec3, Vec3};

use crate::base::text::{quoted, significant};
use crate::bodies::flexible::spec::Pin;
use crate::bodies::motion::MotionProfile;
use crate::space::SIDES;
use crate::sph::SphModel;
use crate::sph::model::{Gauge, Mobility, Opening, OpeningCondition, SolidSpec, ToolAction};

/// The number of points at which a prescribed motion, or the line above a height gauge, is sampled.
const SAMPLES: u32 = 500;
/// In m/s. That is faster than the flow down the highest spillways.
const UNUSUAL_SPEED: f64 = 60.0;

pub(super) fn warnings(model: &SphModel) -> Vec<String> {
    let mut warnings = Vec::new();
    let enclosing_solid = |point: DVec3, depth: f64| {
        model.solids.iter().filter(|solid| matches!(solid.mobility, Mobility::Fixed)).find(|solid| {
            solid.geometry.distance(&model.distances, &model.domain, point) < -depth * model.fluid.spacing
        })
    };
    for (name, gauge) in &model.gauges {
        if let Gauge::Pressure(point, _) | Gauge::Velocity(point) = *gauge
            && let Some(solid) = enclosing_solid(point, 0.5)
            // A pressure gauge in a thickened wall reads the pressure on the nearer face.
            && !(matches!(gauge, Gauge::Pressure(..)) && solid.geometry.thickening.is_some())
        {
            warnings.push(format!(
                "the gauge {} is inside {}: put it on the surface or in the fluid",
                quoted(name),
                solid.key
            ));
        }
    }
    for (name, gauge) in &model.gauges {
        let obstructing_solid = |point: DVec3| {
            model.solids.iter().find(|solid| {
                let above = |k: u32| point + model.up() * model.fluid.spacing * (f64::from(k) + 0.5);
                let gaps = (0..SAMPLES).map(above).take_while(|&point| model.domain.contains(point));
                let gaps = gaps.filter(|&point| model.fills.iter().any(|fill| fill.region.contains(point)));
                let mut gaps = gaps
                    .map(|point| solid.geometry.distance(&model.distances, &model.domain, point))
                    .peekable();
                matches!(solid.mobility, Mobility::Fixed)
                    && gaps.peek().is_some()
                    && gaps.all(|gap| gap < -0.01 * model.fluid.spacing)
            })
        };
        if let Gauge::Height(point) = *gauge
            && let Some(solid) = obstructing_solid(point)
        {
            warnings.push(format!(
                "the gauge {} is inside {} up to the surface: put it on the solid's face or in the fluid",
                quoted(name),
                solid.key
            ));
        }
    }
    for Opening { key, inlet, .. } in &model.openings {
        if let Some(solid) = enclosing_solid(inlet.pose.apply(DVec3::X * model.fluid.spacing), 0.5) {
            warnings.push(format!("{key} opens into {}, which blocks it: move it or turn it", solid.key));
        }
    }
    warnings.extend(model.openings.iter().filter_map(|opening| implausible_series(model, opening)));
    let angles = model.solids.iter().map(|solid| solid.contact_angle).chain([model.fluid.contact_angle]);
    if model.fluid.surface_tension == 0.0 && angles.into_iter().any(|angle| angle != FRAC_PI_2) {
        warnings.push("`contact_angle` has no effect without `fluid.surface_tension`".into());
    }
    for (index, scripted) in model.tools.iter().enumerate() {
        if scripted.path.iter().all(|&point| violated_wall(model, point, scripted.tool.radius).is_some()) {
            warnings
                .push(format!("tool.{index} is behind a wall, out of the fluid's reach: check its units"));
        }
        let below = scripted.path[0] + model.up() * model.fluid.spacing;
        if scripted.tool.action == ToolAction::Pour
            && model.domain.contains(below)
            && model.fills.iter().any(|fill| fill.region.contains(below))
        {
            warnings.push(format!(
                "tool.{index} pours where the fluid starts: pour from above the surface, or use an [[inlet]]"
            ));
        }
    }
    for solid in model.solids.iter().filter(|solid| matches!(solid.mobility, Mobility::Free { .. })) {
        if let Some(side) = violated_wall(model, center(solid), 0.0) {
            warnings.push(format!(
                "{} starts behind the wall at {}: check its `position`, and any `copies`",
                solid.key, SIDES[side]
            ));
        } else if let Some(other) = enclosing_solid(center(solid), 0.5) {
            warnings.push(format!(
                "{} starts with its center inside {}, and may be ejected",
                solid.key, other.key
            ));
        }
    }
    for flexible in &model.flexibles {
        let far_solid = |pin: &Pin| {
            let solid = model.solids.get(pin.solid.checked_sub(SIDES.len())?)?;
            let gap =
                solid.geometry.distance(&model.distances, &model.domain, flexible.nodes[pin.node].position);
            (gap > solid.geometry.bounding_radius()).then_some(&solid.key)
        };
        if let Some(solid) = flexible.pins.iter().find_map(far_solid) {
            warnings.push(format!(
                "{} is tied to {solid} at a point far from it: check the positions, and the order of the names",
                flexible.key
            ));
        }
    }
    for solid in &model.solids {
        if let Some(time) = time_leaving_box(model, solid) {
            warnings.push(format!(
                "{} is driven through a wall at {} s, and will crush the fluid that it traps there",
                solid.key,
                significant(time, 2)
            ));
        }
    }
    warnings
}

/// A warning if an opening's table starts after the run ends, or if it drives the fluid unusually fast.
fn implausible_series(model: &SphModel, opening: &Opening) -> Option<String> {
    let (OpeningCondition::Speed(series)
    | OpeningCondition::Pressure(series)
    | OpeningCondition::Level(series)) = &opening.condition;
    let samples = series.samples(model.duration());
    if samples[0][0] > model.duration() && model.duration() > 0.0 {
        let start = significant(samples[0][0], 3);
        return Some(format!("the table of {} starts at {start} s, after the run has ended", opening.key));
    }
    let speed = |value: f64| match opening.condition {
        OpeningCondition::Speed(_) => value.abs(),
        OpeningCondition::Pressure(_) => (2.0 * value.abs() / model.fluid.density).sqrt(),
        OpeningCondition::Level(_) => (2.0 * model.gravity.length() * (value - opening.bottom).abs()).sqrt(),
    };
    let [time, value] = samples.into_iter().find(|sample| speed(sample[1]) > UNUSUAL_SPEED)?;
    Some(format!(
        "{} drives the fluid at {} m/s at {} s: check its units, and any value that marks missing data",
        opening.key,
        significant(speed(value), 2),
        significant(time, 3)
    ))
}

fn center(solid: &SolidSpec) -> DVec3 {
    solid.geometry.pose.apply(Vec3::from(solid.geometry.shape.center).as_dvec3())
}

/// The index of a box wall that `point` lies more than `depth` behind.
fn violated_wall(model: &SphModel, point: DVec3, depth: f64) -> Option<usize> {
    model.domain.wall_distances(point).find(|wall| wall.1 < -depth).map(|wall| wall.0)
}

/// The time at which the center of a solid with prescribed motion first leaves the box through a wall.
fn time_leaving_box(model: &SphModel, solid: &SolidSpec) -> Option<f64> {
    let Mobility::Driven(motion) = &solid.mobility else { return None };
    if matches!(motion.profile, MotionProfile::Stroke { .. }) {
        return None;
    }
    let center = center(solid);
    let (low, high) = model.domain.bounds();
    let beyond = |point: DVec3, side: usize| [low - point, point - high][side % 2][side / 2] > 0.0;
    let walls = || {
        (0..2 * model.domain.dimensions).filter(|&side| model.domain.is_wall(side) && !beyond(center, side))
    };
    (1..=SAMPLES)
        .map(|sample| model.duration() * f64::from(sample) / f64::from(SAMPLES))
        .find(|&time| walls().any(|side| beyond(motion.at(time).apply(center), side)))
}
