//! Estimates the highest speed that a flow will reach, from which the speed of sound is chosen.

use std::f64::consts::PI;

use glam::DVec3;

use super::model::{Geometry, Mobility, Opening, OpeningCondition, SphModel};
use crate::bodies::joint::JointKind;
use crate::space::{BoundaryKind, SIDES};

/// The most that a turbulent flow along a smooth wall reaches, in friction velocities.
const TURBULENT_SPEED: f64 = 30.0;

/// Properties of the fluid at the start, from which the reference speed is estimated.
#[derive(Clone, Copy, Default)]
pub(super) struct InitialFluid {
    pub volume: f64,
    /// The height of the highest point, along [`SphModel::up`].
    pub top: f64,
    /// The highest initial speed.
    pub speed: f64,
    /// The lowest and the highest initial pressure.
    pub pressures: [f64; 2],
    /// False if the fluid fills a closed box.
    pub has_free_surface: bool,
    /// As in [`super::constants::SphConstants`].
    pub is_duct: bool,
    pub is_sealed: bool,
}

/// The highest of the speeds that follow from everything in the scene that drives the flow.
pub(super) fn reference_speed(model: &SphModel, initial: &InitialFluid, length_scale: f64) -> f64 {
    let domain = &model.domain;
    let fluid = &model.fluid;
    let up = model.up();
    let box_center = domain.center();
    let half = domain.flatten(domain.cell.diagonal() / 2.0);
    let after_falling = |top: f64, speed: f64| {
        (speed * speed
            + 2.0
                * model.hydrostatic_gravity().length()
                * (top - box_center.dot(up) + half.dot(up.abs())).max(0.0))
        .sqrt()
    };
    let mut speeds = vec![
        after_falling(initial.top, 0.0),
        initial.speed,
        (fluid.surface_tension / (fluid.density * length_scale / 2.0)).sqrt(),
    ];
    speeds.extend(model.wall_velocities.map(DVec3::length));
    speeds.extend(model.motion.iter().map(|motion| motion.max_speed(box_center, half.length())));
    let magnitude = |[lowest, highest]: [f64; 2]| highest.max(-lowest);
    speeds.extend(model.openings.iter().map(|Opening { inlet, condition, .. }| {
        let height = inlet.pose.position.dot(up);
        let peak_over_mean =
            if inlet.is_parabolic { 1.5 + 0.5 * (domain.dimensions - 2) as f64 } else { 1.0 };
        match condition {
            OpeningCondition::Speed(speed) => {
                after_falling(height, peak_over_mean * magnitude(speed.range(model.duration())))
            }
            OpeningCondition::Pressure(pressure) => after_falling(
                height,
                (2.0 * magnitude(pressure.range(model.duration())) / fluid.density).sqrt(),
            ),
            OpeningCondition::Level(level) => after_falling(level.range(model.duration())[1], 0.0),
        }
    }));
    speeds.extend(model.tools.iter().flat_map(|script| {
        script.path.iter().map(|point| after_falling(point.dot(up), script.tool.speed.unwrap_or(0.0)))
    }));
    speeds.extend(model.solids.iter().map(|solid| {
        match (&solid.mobility, solid.geometry.pose.position, solid.geometry.bounding_radius()) {
            (Mobility::Fixed, ..) => 0.0,
            (Mobility::Driven(motion), center, radius) => motion.max_speed(center, radius),
            (Mobility::Free(body), center, radius) => {
                // A constant force may act across the whole box, and a constant torque for half a turn.
                let work = body.load.linear.length() * 2.0 * half.length() + body.load.angular.length() * PI;
                let moved = body.mass + fluid.density * solid.geometry.volume * f64::from(!model.is_dry);
                let speed = body.velocity.linear.length() + body.velocity.angular.length() * radius;
                after_falling(center.dot(up), speed).max((work / moved).sqrt())
            }
        }
    }));
    speeds.extend(model.joints.iter().map(|joint| {
        let solid = joint.solids.iter().filter_map(|solid| model.solids.get(solid.checked_sub(SIDES.len())?));
        let reach = |geometry: &Geometry| {
            geometry.pose.position.distance(joint.frame.position) + geometry.bounding_radius()
        };
        let arm = solid
            .filter(|solid| solid.body().is_some())
            .map(|solid| reach(&solid.geometry))
            .fold(0.0, f64::max);
        joint.motor_speed.unwrap_or(0.0).abs() * if joint.kind == JointKind::Slider { 1.0 } else { arm }
    }));
    // Air slows a falling cloth, and a rope stirs little water; so these count only where they are all there is.
    let nodes = model.flexibles.iter().flat_map(|spec| &spec.nodes).filter(|_| model.is_dry);
    speeds.extend(nodes.map(|node| after_falling(node.position.dot(up), 0.0)));
    // In a full box only sound tells the fluid that a solid has reversed, so sound must cross the box many
    // times in one period of the motion.
    let driven = model.solids.iter().filter_map(|solid| match &solid.mobility {
        Mobility::Driven(motion) => Some(motion),
        _ => None,
    });
    let oscillations = driven.chain(&model.motion).filter(|_| !initial.has_free_surface);
    speeds.extend(oscillations.map(|motion| motion.frequency() * half.max_element() / 2.0));
    // A body force along a periodic axis accelerates the flow until the drag of the walls balances it.
    let gap = (0..domain.dimensions)
        .filter(|&axis| !domain.is_periodic(axis))
        .map(|axis| domain.width(axis))
        .reduce(f64::min)
        .unwrap_or(length_scale);
    let viscous_time = gap * gap / fluid.viscosity / if initial.has_free_surface { 2.0 } else { 8.0 };
    let drive = (model.gravity - model.hydrostatic_gravity()).length();
    let has_friction = domain.sides.as_flattened().contains(&BoundaryKind::Wall);
    let turbulent = if has_friction { TURBULENT_SPEED * (drive * gap).sqrt() } else { f64::INFINITY };
    speeds.push((drive * viscous_time.min(model.duration().max(1.0))).min(turbulent));
    // The viscous pressure drop Δp of an inflow between the walls (Poiseuille flow), as the speed √(Δp / ρ).
    let length = half.max_element() * 2.0;
    let section = gap.powi(domain.dimensions as i32 - 1);
    let inflow: f64 =
        model.inlet_speeds().map(|(inlet, speeds)| magnitude(speeds) * inlet.section.area()).sum();
    speeds.push((12.0 * fluid.viscosity * inflow / section * length).sqrt() / gap);
    // Solids may confine that flow to a pipe, which is as narrow as the fluid that starts in it, or the
    // inlets.
    if model.solids.len() > model.openings.len() {
        let openings: f64 = model.inlet_speeds().map(|(inlet, _)| inlet.section.area()).sum();
        let bore = (initial.volume / length).max(openings);
        let resistance = if domain.dimensions == 3 { 8.0 * PI / bore.powi(2) } else { 12.0 / bore.powi(3) };
        speeds.push((resistance * fluid.viscosity * inflow * length).sqrt());
    }
    // So too the pressures that fills start with. In a full box only their differences compress anything.
    let [lowest, highest] = initial.pressures;
    let range = if initial.has_free_surface { magnitude(initial.pressures) } else { highest - lowest };
    speeds.push((range / fluid.density).sqrt());
    let speed = speeds.into_iter().fold(0.0, f64::max);
    // If nothing in the scene sets a speed, allow for a tool that crosses the fluid in a second.
    let speed = if speed > 0.0 { speed } else { length_scale };
    // At low Reynolds number, viscous stress sets the pressures rather than inertia.
    speed.max((10.0 * fluid.viscosity * speed / length_scale).sqrt().min(3.0 * speed))
}
