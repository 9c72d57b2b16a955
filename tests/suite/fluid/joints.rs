//! Joints with their limits, springs, dampers and motors.

use std::f64::consts::TAU;

use meniscus_engine::Simulation;

use super::{G, at, dry, record};
use crate::rig::{Rig, RowValues, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 5] = named![
    a_damper_takes_the_energy_of_a_spring,
    a_motor_holds_its_speed_up_to_its_torque,
    a_hinge_stops_at_its_limit,
    a_fixed_joint_makes_one_body_of_two,
    a_chain_hangs_from_its_first_link,
];

const BLOCK: &str =
    "solid.0={ name = 'b', mass = 2, shape.box = { min = [0.45, 0.45], max = [0.55, 0.55] } }";

fn jointed(rig: &Rig, joint: &str, gravity: f64) -> Simulation {
    let joint = format!("joint.0={{ name = 'j', between = ['b', 'box'], {joint} }}");
    rig.start(&dry("[1, 1]", &[BLOCK, &joint, "gauge.j.joint=j", &format!("gravity=[0, {}]", -gravity)]))
}

fn a_damper_takes_the_energy_of_a_spring(rig: &Rig) {
    let (stiffness, damping, mass) = (200.0, 4.0, 2.0f64);
    let joint = format!("type = 'slider', axis = [0, 1], stiffness = {stiffness}, damping = {damping}");
    let rows = record(&mut jointed(rig, &joint, G), 0.005, 6.0);
    let (sag, decay) = (mass * G / stiffness, damping / (2.0 * mass));
    let frequency = (stiffness / mass - decay * decay).sqrt();
    for row in rows.iter().step_by(70) {
        let (sine, cosine) = (frequency * row.time()).sin_cos();
        let expected = sag * ((-decay * row.time()).exp() * (cosine + decay / frequency * sine) - 1.0);
        assert_near("position", row.get("j.position"), expected, 0.005 * sag);
    }
    let taken: f64 = rows.iter().map(|row| row.get("j.power") * 0.005).sum();
    assert_near("energy", taken / (stiffness * sag * sag / 2.0), 1.0, 0.01);
}

fn a_motor_holds_its_speed_up_to_its_torque(rig: &Rig) {
    let hinge = "type = 'hinge', position = [0.3, 0.5]";
    let row = at(&mut jointed(rig, &format!("{hinge}, motor.speed = '60 rpm'"), G), 2.5);
    assert_near("angle", row.get("j.angle"), 2.5 * TAU, 0.01);
    assert_near("torque against the weight", row.get("j.torque"), -2.0 * G * 0.2, 0.04);
    let row = at(&mut jointed(rig, &format!("{hinge}, motor = {{ speed = 9, torque = 0.1 }}"), 0.0), 1.0);
    let inertia = 2.0 * (0.2 * 0.2 + 0.1 * 0.1 / 6.0);
    assert_near("speed under the most torque", row.get("j.speed") * inertia / 0.1, 1.0, 0.01);
}

fn a_hinge_stops_at_its_limit(rig: &Rig) {
    let joint = "type = 'hinge', position = [0.3, 0.5], limits = ['-30 deg', 0]";
    assert_near("angle", at(&mut jointed(rig, joint, G), 1.0).get("j.angle"), -30f64.to_radians(), 1e-3);
}

fn a_fixed_joint_makes_one_body_of_two(rig: &Rig) {
    let other = "solid.1={ name = 'c', mass = 2, velocity = [0, 0.2], shape.sphere = { center = [0.7, 0.5], radius = 0.05 } }";
    let joint = "joint.0={ type = 'fixed', between = ['b', 'c'] }";
    let gauges = "gauge={ b.pose = 'b', c.pose = 'c' }";
    let row = at(&mut rig.start(&dry("[1, 1]", &[BLOCK, other, joint, gauges, "gravity=[0, 0]"])), 1.0);
    assert_near("center of mass", (row.get("b.y") + row.get("c.y")) / 2.0, 0.6, 1e-3);
    let inertia = 2.0 * (0.02 + 0.01 / 6.0 + 0.05 * 0.05 / 2.0);
    for angle in ["b.rz", "c.rz"] {
        assert_near(angle, row.get(angle), 2.0 * 0.2 * 0.1 / inertia, 0.01);
    }
}

fn a_chain_hangs_from_its_first_link(rig: &Rig) {
    let links = "solid.0={ name = 'link', density = 7800, shape.box = { min = [1.01, 1.19], max = [1.09, 1.21] }, \
        copies = { count = [10, 1], step = [0.1, 0] } }";
    let joints = "joint=[{ type = 'hinge', chain = 'link', position = [1.1, 1.2], damping = 20 }, \
        { type = 'hinge', between = ['box', 'link.0'], position = [1, 1.2], damping = 100 }]";
    let row = at(&mut rig.start(&dry("[2.2, 1.3]", &[links, joints, "gauge.end.pose='link.9'"])), 12.0);
    assert_near("length", (row.get("end.x") - 1.0).hypot(row.get("end.y") - 1.2), 0.95, 0.005);
    assert_near("distance from the plumb line", row.get("end.x"), 1.0, 0.05);
}
