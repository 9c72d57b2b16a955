//! Reads `[[joint]]`.

use std::f64::consts::PI;

use glam::{DQuat, DVec3};

use super::motion::read_direction;
use super::names::{Named, Names};
use crate::base::units::QuantityKind;
use crate::bodies::joint::{JointKind, JointSpec};
use crate::bodies::motion::Pose;
use crate::scene::reader::{Entry, Section, Sign};
use crate::space::SIDES;
use crate::sph::model::SolidSpec;

const KINDS: [(&str, JointKind); 4] = [
    ("hinge", JointKind::Hinge),
    ("slider", JointKind::Slider),
    ("ball", JointKind::Ball),
    ("fixed", JointKind::Fixed),
];
/// The keys of a hinge or a slider, which act along its axis.
const AXIAL_KEYS: [&str; 6] = ["axis", "limits", "stiffness", "rest", "damping", "motor"];

/// Appends a joint to `joints`; or for a `chain`, one between each copy and the next.
pub(super) fn read(
    entry: &Entry,
    solids: &[SolidSpec],
    names: &mut Names,
    joints: &mut Vec<JointSpec>,
) -> Option<()> {
    let section =
        entry.section(&[&["name", "type", "between", "chain", "position"], &AXIAL_KEYS[..]].concat())?;
    let kind = section
        .require("type", "use \"hinge\", \"slider\", \"ball\" or \"fixed\"")
        .and_then(|kind| kind.choice(&KINDS));
    let pairs = read_pairs(&section, solids, names);
    names.read(&section, Named::Joint(joints.len()));
    let (kind, pairs) = (kind?, pairs?);
    let center =
        |solid: usize| solid.checked_sub(SIDES.len()).map(|solid| solids[solid].geometry.pose.position);
    let position = match kind {
        JointKind::Slider | JointKind::Fixed if section.get("position").is_none() => {
            center(pairs[0][1]).or(center(pairs[0][0]))
        }
        _ => section
            .require("position", "give the point about which the joint turns")?
            .vector(QuantityKind::LENGTH),
    };
    let rotation = read_axis(&section, kind);
    let joint = read_drive(&section, kind)?;
    for &pair in &pairs {
        let moved = center(pair[0]).zip(center(pairs[0][0])).map_or(DVec3::ZERO, |(own, first)| own - first);
        joints.push(JointSpec {
            solids: pair,
            frame: Pose { position: position? + moved, rotation: rotation? },
            ..joint
        });
    }
    Some(())
}

fn read_pairs(section: &Section, solids: &[SolidSpec], names: &Names) -> Option<Vec<[usize; 2]>> {
    let (entry, pairs) = if let Some(("chain", entry)) = section.at_most_one_of(&["between", "chain"]) {
        section.forbid(&["name"], "in a chain, which is many joints");
        let copies = names.solids(&entry, &[])?;
        if copies.len() < 2 {
            return entry.reject(
                "a chain needs a solid with `copies`",
                "add them, or join two solids with `between`",
            );
        }
        (entry, copies.skip(1).map(|solid| [solid - 1, solid]).collect())
    } else {
        let entry = section.require("between", "name two solids, or one and \"box\"")?;
        let [first, second] = entry.map_items(2, |name| names.anchor(name, &[]))?[..] else {
            return entry.reject("a joint is between two solids", "name two, or one and \"box\"");
        };
        // The joint's position and force are those of the solid relative to the box, whichever is named first.
        (entry, vec![if second == 0 { [second, first] } else { [first, second] }])
    };
    let is_free =
        |solid: &usize| solid.checked_sub(SIDES.len()).is_some_and(|solid| solids[solid].body().is_some());
    match pairs[0] {
        [first, second] if first == second => {
            entry.reject("this joins a solid to itself", "name two different ones")
        }
        pair if !pair.iter().any(is_free) => {
            entry.reject("neither of these is a free body", "give one of them a `density` or a `mass`")
        }
        _ => Some(pairs),
    }
}

/// The rotation that takes x to the joint's axis.
fn read_axis(section: &Section, kind: JointKind) -> Option<DQuat> {
    let is_2d = section.reader.dimensions.get() == 2;
    let help = "give the direction of the hinge's pin, or that in which the slider moves";
    let axis = match kind {
        JointKind::Ball if is_2d => {
            return section.get("type")?.reject("in two dimensions a ball joint is a hinge", "use \"hinge\"");
        }
        JointKind::Ball | JointKind::Fixed => DVec3::X,
        JointKind::Hinge if is_2d => {
            section.forbid(&["axis"], "for a hinge in two dimensions");
            DVec3::Z
        }
        _ => read_direction(&section.require("axis", help)?)?,
    };
    Some(if is_2d && axis.z == 0.0 {
        DQuat::from_rotation_z(axis.y.atan2(axis.x))
    } else {
        DQuat::from_rotation_arc(DVec3::X, axis)
    })
}

/// A joint with its limits, spring, damper and motor, but without its solids and its frame.
fn read_drive(section: &Section, kind: JointKind) -> Option<JointSpec> {
    if matches!(kind, JointKind::Ball | JointKind::Fixed) {
        section.forbid(&AXIAL_KEYS, "except for a hinge or a slider");
    }
    let is_slider = kind == JointKind::Slider;
    let by_kind = |of_slider, of_hinge| if is_slider { of_slider } else { of_hinge };
    let position = |entry: &Entry| {
        if is_slider {
            entry.quantity(QuantityKind::LENGTH, Sign::Any)
        } else {
            entry.quantity(QuantityKind::NUMBER, Sign::Any)
        }
    };
    let amount = |name, kind| {
        section.optional(name, |entry| entry.quantity(kind, Sign::NotNegative)).map(Option::unwrap_or_default)
    };
    let stiffness =
        amount("stiffness", by_kind(QuantityKind::LINEAR_STIFFNESS, QuantityKind::ANGULAR_STIFFNESS));
    let damping = amount("damping", by_kind(QuantityKind::DAMPING, QuantityKind::ANGULAR_DAMPING));
    let rest = section.optional("rest", position);
    if section.get("stiffness").is_none() {
        section.forbid(&["rest"], "without a `stiffness`");
    }
    let limits = section.optional("limits", |entry| match entry.map_items(2, position)?[..] {
        [low, high] if !is_slider && (low <= -PI || high >= PI) => entry.reject(
            "a hinge's limits must be within half a turn of its start",
            "a plain angle is in radians; for degrees, write \"30 deg\"",
        ),
        [low, high] if low <= 0.0 && high >= 0.0 => Some([low, high]),
        _ => entry.reject(
            "the joint starts outside its limits",
            "give the lowest and the highest position, counted from the start",
        ),
    });
    let [own, other] = if is_slider { ["force", "torque"] } else { ["torque", "force"] };
    let motor = section.section("motor", &["speed", "force", "torque"]);
    motor.forbid(&[other], if is_slider { "for a slider" } else { "for a hinge" });
    let motor_speed = motor.optional("speed", |entry| {
        entry.quantity(by_kind(QuantityKind::VELOCITY, QuantityKind::RATE), Sign::Any)
    })?;
    let sign = if motor_speed.is_some() { Sign::Positive } else { Sign::Any };
    let motor_force =
        motor.optional(own, |entry| entry.quantity(by_kind(QuantityKind::FORCE, QuantityKind::TORQUE), sign));
    if motor_speed.is_some() {
        section.forbid(&["damping"], "beside a motor that holds a `speed`");
    }
    Some(JointSpec {
        kind,
        solids: [0; 2],
        frame: Pose::IDENTITY,
        limits: limits?,
        stiffness: stiffness?,
        rest: rest?.unwrap_or(0.0),
        damping: damping?,
        motor_speed,
        motor_force: motor_force?.unwrap_or(if motor_speed.is_some() { f64::MAX } else { 0.0 }),
    })
}
