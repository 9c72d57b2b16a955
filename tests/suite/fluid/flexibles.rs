//! Ropes and cloths, in air and in water.

use std::f64::consts::{FRAC_PI_4, PI};

use meniscus_engine::Command;

use super::{G, at, dry, record, tank, water};
use crate::rig::{Rig, RowValues, assert_near, mean};
use crate::{Test, named};

pub const TESTS: [Test; 6] = named![
    a_mooring_holds_a_buoy_under_water,
    a_heavy_chain_starts_at_rest,
    a_rope_sinks_at_its_terminal_speed,
    a_cloth_catches_a_ball,
    a_cloth_across_a_tank_holds_the_water_back,
    a_cloth_can_be_picked_up,
];

fn a_mooring_holds_a_buoy_under_water(rig: &Rig) {
    let buoy =
        "solid.0={ name = 'b', density = 500, shape.sphere = { center = [0.3, 0.28], radius = 0.08 } }";
    let rope =
        "rope.0={ name = 'r', from = [0.3, 0], to = [0.3, 0.2], between = ['box', 'b'], diameter = 0.01 }";
    let mut simulation =
        rig.start(&tank("[0.6, 0.7]", 0.02, &[&water(0.6, 2), buoy, rope, "gauge.r.tension=r"]));
    simulation.advance_to(1.0).unwrap();
    let tension = mean(record(&mut simulation, 0.005, 2.0).iter().map(|row| row.get("r.to")));
    assert_near("tension", tension / (500.0 * PI * 0.08 * 0.08 * G), 1.0, 0.02);
}

fn a_heavy_chain_starts_at_rest(rig: &Rig) {
    let chain = "rope.0={ name = 'r', from = [10, 0], to = [400, 100], length = 420, between = ['box', 'box'], \
        diameter = 0.14, mass_per_length = 120, stiffness = '500 MN' }";
    for row in record(&mut rig.start(&dry("[500, 120]", &[chain, "gauge.r.tension=r"])), 0.5, 5.0) {
        // The tension of a catenary grows by its weight per length, times the height.
        assert_near("difference", (row.get("r.to") - row.get("r.from")) / (120.0 * G * 100.0), 1.0, 0.02);
    }
}

fn a_rope_sinks_at_its_terminal_speed(rig: &Rig) {
    let (diameter, mass) = (0.004, 0.02);
    let rope = format!(
        "rope.0={{ name = 'r', from = [0.1, 0.12, 0.3], to = [0.3, 0.12, 0.3], between = ['free', 'free'], \
         diameter = {diameter}, mass_per_length = {mass}, stiffness = 10 }}"
    );
    let overrides = [&water(0.44, 3), &rope, "gauge.r.pose=r", "fluid.preset=interactive"];
    let mut simulation = rig.start(&tank("[0.4, 0.24, 0.48]", 0.04, &overrides));
    let [first, second] = [0.4, 0.9].map(|time| at(&mut simulation, time));
    let speed = (first.get("r.z") - second.get("r.z")) / (second.time() - first.time());
    let weight = (mass - 1000.0 * FRAC_PI_4 * diameter * diameter) * G;
    assert_near("speed", speed / (weight / (0.5 * 1000.0 * 1.2 * diameter)).sqrt(), 1.0, 0.1);
}

const SHEET: &str =
    "cloth.0={ name = 'c', corners = [[0.3, 0.3, 0.5], [0.7, 0.3, 0.5], [0.7, 0.7, 0.5], [0.3, 0.7, 0.5]] }";

fn a_cloth_catches_a_ball(rig: &Rig) {
    let ball =
        "solid.0={ name = 'b', mass = 0.5, shape.sphere = { center = [0.5, 0.5, 0.56], radius = 0.05 } }";
    let gauges = "gauge={ b.pose = 'b', c.contact = 'b' }";
    let overrides = [SHEET, "cloth.0.pin=edges", "cloth.0.stiffness=2000", ball, gauges];
    let row = at(&mut rig.start(&dry("[2, 2, 1]", &overrides)), 2.0);
    assert_near("height", row.get("b.z"), 0.53, 0.03);
    assert_near("impulse", row.get("c.impulse.z") / (0.5 * G * 2.0), 1.0, 0.03);
}

fn a_cloth_across_a_tank_holds_the_water_back(rig: &Rig) {
    let cloth = "cloth.0={ name = 'c', corners = [[0.4, 0], [0.4, 0.4]], pin = 'edges', stiffness = 1e6 }";
    let fill = "fill.0.flood={ from = [0.1, 0.1], level = 0.3 }";
    let mut simulation =
        rig.start(&tank("[0.8, 0.5]", 0.02, &[cloth, fill, "gauge={ c.force = 'c', h.height = 0.2 }"]));
    simulation.advance_to(1.0).unwrap();
    let rows = record(&mut simulation, 0.005, 2.0);
    let [thrust, depth] = ["c.x", "h"].map(|name| mean(rows.iter().map(|row| row.get(name))));
    assert_near("thrust", thrust / (500.0 * G * depth * depth), 1.0, 0.05);
    assert!(simulation.snapshot().unwrap().positions().iter().all(|point| point[0] < 0.45));
}

fn a_cloth_can_be_picked_up(rig: &Rig) {
    let mut simulation = rig.start(&dry("[2, 2, 1]", &[SHEET, "cloth.0.stiffness=500", "gauge.c.pose=c"]));
    let fallen = at(&mut simulation, 1.0).get("c.z");
    assert_near("on the floor", fallen, 0.0, 0.02);
    simulation.apply(Command::Carry { point: [0.5, 0.5, fallen] }).unwrap();
    simulation.apply(Command::MoveTo { point: [0.5, 0.5, 0.7] }).unwrap();
    assert_near("in the hand", at(&mut simulation, 2.5).get("c.z"), 0.7, 0.03);
}
