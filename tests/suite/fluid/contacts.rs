//! Many bodies, their contacts, their mass properties and their locked axes.

use glam::DVec3;
use meniscus_engine::Simulation;

use super::files::{cuboid, stl};
use super::{G, at, dry, record, tank, water};
use crate::rig::{Rig, RowValues, TestDir, assert_near, mean};
use crate::{Test, named};

pub const TESTS: [Test; 18] = named![
    friction_holds_a_box_on_a_slope,
    friction_stops_a_box_that_cannot_turn,
    a_wheel_has_its_own_inertia_about_each_axis,
    balls_collide_across_a_periodic_side,
    a_ball_comes_to_rest_in_a_cup,
    a_body_has_the_inertia_that_it_is_given,
    locked_axes_do_not_move,
    a_solid_moves_at_a_steady_velocity,
    a_heap_of_a_hundred_copies_floats_calmly,
    a_cork_lifts_off_a_sunken_slab,
    a_sunken_block_presses_on_another_with_its_weight_in_water,
    a_sunken_block_can_be_pulled_off_another,
    discs_that_sink_come_to_rest,
    a_buoyant_pack_of_blocks_rises,
    sunken_blocks_weigh_the_same_at_any_depth,
    a_sunken_pack_of_cubes_has_its_buoyancy,
    a_pack_that_dams_the_water_takes_its_pressure,
    a_light_pile_that_is_aground_has_its_buoyancy,
];

const CUBE: &str =
    "solid.0={ name = 'b', mass = 2, shape.box = { min = [0.4, 0.4, 0], max = [0.6, 0.6, 0.2] } }";

fn friction_holds_a_box_on_a_slope(rig: &Rig) {
    let gauges = "gauge={ b.pose = 'b', c.contact = 'b' }";
    let row = at(&mut rig.start(&dry("[1, 1, 1]", &[CUBE, gauges, "gravity=[2, 2, -10]"])), 3.0);
    assert_near("creep", row.get("b.x"), 0.5, 1e-4);
    for (column, expected) in [("c.x", -4.0), ("c.y", -4.0), ("c.z", 20.0), ("c.impulse.z", 60.0)] {
        assert_near(column, row.get(column) / expected, 1.0, 1e-3);
    }
}

fn friction_stops_a_box_that_cannot_turn(rig: &Rig) {
    let square = "solid.0={ name = 'b', mass = 2, shape.box = { min = [0.4, 0], max = [0.6, 0.2] } }";
    for (size, body, velocity, lock) in [
        ("[1, 1]", square, "[1, 0]", "[]"),
        ("[1, 1]", square, "[1, 0]", "['rz']"),
        ("[1, 1, 1]", CUBE, "[1, 0, 0]", "['y', 'rx', 'ry', 'rz']"),
    ] {
        let [velocity, lock] = [format!("solid.0.velocity={velocity}"), format!("solid.0.lock={lock}")];
        let row = at(&mut rig.start(&dry(size, &[body, &velocity, &lock, "gauge.b.pose=b"])), 1.0);
        assert_near(&lock, row.get("b.x") - 0.5, 1.0 / (2.0 * 0.3 * G), 0.002);
    }
}

fn a_wheel_has_its_own_inertia_about_each_axis(rig: &Rig) {
    for (axle, turned) in (0..9).map(|case| (case / 3, case % 3)) {
        let [from, to] = [-0.03, 0.03].map(|end| (0.5 + DVec3::AXES[axle] * end).to_array());
        let wheel = format!(
            "solid.0={{ name = 'b', mass = 1, torque = {:?}, shape.cylinder = {{ from = {from:?}, to = {to:?}, radius = 0.2 }} }}",
            (DVec3::AXES[turned] * 0.01).to_array()
        );
        let row =
            at(&mut rig.start(&dry("[1, 1, 1]", &[&wheel, "gravity=[0, 0, 0]", "gauge.b.pose=b"])), 1.0);
        let inertia = if axle == turned { 0.02 } else { 0.01 + 0.06 * 0.06 / 12.0 };
        let angle = row.get(["b.rx", "b.ry", "b.rz"][turned]);
        assert_near("angle", angle * inertia / (0.01 * row.time().powi(2) / 2.0), 1.0, 0.01);
    }
}

fn balls_collide_across_a_periodic_side(rig: &Rig) {
    let ball = |index: usize, x: f64, speed: f64| {
        format!(
            "solid.{index}={{ name = '{index}', mass = 1, restitution = 1, velocity = [{speed}, 0], \
             shape.sphere = {{ center = [{x}, 0.5], radius = 0.05 }} }}"
        )
    };
    let rest = ["box.boundary=periodic", "gravity=[0, 0]", "gauge={ a.pose = '0', b.pose = '1' }"];
    let scene = dry("[1, 1]", &[&[&*ball(0, 0.7, 1.0), &ball(1, 0.06, 0.0)], &rest[..]].concat());
    let row = at(&mut rig.start(&scene), 0.5);
    assert_near("the first stops", row.get("a.x"), 0.96, 0.003);
    assert_near("the second goes on", row.get("b.x"), 0.3, 0.003);
}

/// The faces of a box without a lid, whose walls and floor are 2 cm thick.
pub fn cup(low: DVec3, high: DVec3) -> Vec<[DVec3; 3]> {
    let [inner_low, inner_high] = [low + 0.02, high - DVec3::new(0.02, 0.02, 0.0)];
    let is_lid = |triangle: &[DVec3; 3]| triangle.iter().all(|corner| (corner.z - high.z).abs() < 1e-9);
    let inside = cuboid(inner_low, inner_high).into_iter().map(|[a, b, c]| [a, c, b]);
    let top = |low: DVec3, high: DVec3| [low.with_z(high.z), high.with_y(low.y), high, high.with_x(low.x)];
    let [outer, inner] = [top(low, high), top(inner_low, inner_high)];
    let rim = (0..4).flat_map(|k| {
        let next = (k + 1) % 4;
        [[outer[k], outer[next], inner[next]], [outer[k], inner[next], inner[k]]]
    });
    cuboid(low, high).into_iter().chain(inside).filter(|triangle| !is_lid(triangle)).chain(rim).collect()
}

fn a_ball_comes_to_rest_in_a_cup(rig: &Rig) {
    let dir = TestDir::new();
    let file = dir.write("cup.stl", stl(&cup(DVec3::new(0.1, 0.1, 0.02), DVec3::new(0.4, 0.4, 0.22))));
    let cup = format!("solid.0={{ shape.mesh = {file}, density = 800 }}");
    let ball =
        "solid.1={ name = 'b', mass = 1, shape.sphere = { center = [0.25, 0.25, 0.4], radius = 0.05 } }";
    let row = at(&mut rig.start(&dry("[0.5, 0.5, 0.5]", &[&cup, ball, "gauge.b.pose=b"])), 1.0);
    assert_near("height", row.get("b.z"), 0.07, 1e-3);
}

fn a_body_has_the_inertia_that_it_is_given(rig: &Rig) {
    let overrides = [
        CUBE,
        "gravity=[0, 0, 0]",
        "solid.0.position=[0.5, 0.5, 0.5]",
        "solid.0.center_of_mass=[0.55, 0.5, 0.1]",
        "solid.0.inertia=[0.01, 0.02, 0.025]",
        "solid.0.torque=[0, 0.02, 0]",
        "solid.0.force=[0, 0.4, 0]",
        "gauge.b.pose=b",
    ];
    let row = at(&mut rig.start(&dry("[1, 1, 1]", &overrides)), 1.0);
    let half_square = row.time().powi(2) / 2.0;
    for (column, expected) in [("b.x", 0.55), ("b.y", 0.5 + 0.2 * half_square), ("b.ry", half_square)] {
        assert_near(column, row.get(column), expected, 1e-3);
    }
}

fn locked_axes_do_not_move(rig: &Rig) {
    let loads = ["solid.0.force=[0.4, 0.4, 0]", "solid.0.torque=[0.01, 0.01, 0.01]"];
    let rest = ["solid.0.position=[0.5, 0.5, 0.5]", "solid.0.lock=['x', 'z', 'rx', 'ry']", "gauge.b.pose=b"];
    let row = at(&mut rig.start(&dry("[1, 1, 1]", &[&[CUBE], &loads[..], &rest].concat())), 1.0);
    let turned = 0.01 / (2.0 * 0.04 / 6.0) / 2.0;
    let expected = [("x", 0.5), ("y", 0.6), ("z", 0.5), ("rx", 0.0), ("ry", 0.0), ("rz", turned)];
    for (axis, expected) in expected {
        assert_near(axis, row.get(&format!("b.{axis}")), expected, 2e-3);
    }
}

fn a_solid_moves_at_a_steady_velocity(rig: &Rig) {
    let piston = "solid.0={ name = 'p', shape.box = { min = [-0.5, -0.1], max = [0.1, 0.6] }, \
        motion.translation = { velocity = [0.05, 0], ramp = 2 } }";
    let gauges = "gauge={ p.pose = 'p', q.discharge = { position = [0.6, 0.1], direction = [1, 0] }, \
        wall.run_up = { from = [1, 0], to = [1, 0.5] } }";
    let mut simulation = rig.start(&tank("[1, 0.5]", 0.02, &[&water(0.2, 2), piston, gauges]));
    simulation.advance_to(2.0).unwrap();
    let rows = record(&mut simulation, 0.02, 5.0);
    let end = rows.last().unwrap();
    assert_near("position", end.get("p.x"), -0.2 + 0.05 * (end.time() - 1.0), 1e-6);
    // The level rises from 0.18 m² over 0.85 m to the same over 0.7 m.
    let rise = 0.18 / 0.7 - 0.18 / 0.85;
    assert_near("discharge", mean(rows.iter().map(|row| row.get("q"))) / (0.4 * rise / 3.0), 1.0, 0.1);
    let level = 0.18 / 0.15 * (0.85f64 / 0.7).ln();
    assert_near("run-up", mean(rows.iter().map(|row| row.get("wall"))), level, 0.005);
}

fn a_heap_of_a_hundred_copies_floats_calmly(rig: &Rig) {
    let discs = "solid.0={ name = 'd', density = 400, shape.sphere = { center = [0.06, 0.36], radius = 0.03 }, \
        copies = { count = [50, 2], step = [0.078, 0.08], jitter = 0.005 } }";
    let gauges = "gauge={ lift.force = 'd', last.pose = 'd.99' }";
    let mut simulation = rig.start(&tank("[4, 0.6]", 0.02, &[&water(0.3, 2), discs, gauges]));
    simulation.advance_to(1.5).unwrap();
    let rows = record(&mut simulation, 0.005, 2.5);
    let weight = 100.0 * 400.0 * std::f64::consts::PI * 0.03 * 0.03 * G;
    assert_near("lift", mean(rows.iter().map(|row| row.get("lift.y"))) / weight, 1.0, 0.03);
    assert_near("height of the last", rows[0].get("last.y"), 0.35, 0.06);
    assert_near("highest speed", mean(rows.iter().map(|row| row.get("max_speed"))), 0.0, 0.3);
}

fn a_cork_lifts_off_a_sunken_slab(rig: &Rig) {
    let solids = "solid=[{ density = 7800, shape.box = { min = [0.1, 0], max = [0.5, 0.1] } }, \
        { name = 'cork', density = 400, shape.box = { min = [0.2, 0.1], max = [0.4, 0.2] } }]";
    let mut simulation =
        rig.start(&tank("[0.6, 0.7]", 0.02, &[&water(0.5, 2), solids, "gauge.cork.pose=cork"]));
    assert_near("height", at(&mut simulation, 2.0).get("cork.y"), 0.48, 0.1);
}

/// The upper block's weight in water, in N/m. Without seepage, the water would press it down with five times that.
const BLOCK_WEIGHT: f64 = 1000.0 * G * 0.2 * 0.08;

fn stacked_blocks(rig: &Rig, pull: f64) -> Simulation {
    let solids = format!(
        "solid=[{{ density = 7800, shape.box = {{ min = [0.2, 0], max = [0.4, 0.1] }} }}, \
        {{ name = 'top', density = 2000, force = [0, {pull}], shape.box = {{ min = [0.2, 0.1], max = [0.4, 0.18] }} }}]"
    );
    let gauges = "gauge={ top.pose = 'top', c.contact = 'top' }";
    rig.start(&tank("[0.6, 0.7]", 0.02, &[&water(0.5, 2), &solids, gauges]))
}

fn a_sunken_block_presses_on_another_with_its_weight_in_water(rig: &Rig) {
    let mut simulation = stacked_blocks(rig, 0.0);
    simulation.advance_to(0.5).unwrap();
    let force = mean(record(&mut simulation, 0.01, 1.5).iter().map(|row| row.get("c.y")));
    assert_near("contact force", force / BLOCK_WEIGHT, 1.0, 0.1);
}

fn a_sunken_block_can_be_pulled_off_another(rig: &Rig) {
    let height = at(&mut stacked_blocks(rig, 1.5 * BLOCK_WEIGHT), 1.2).get("top.y");
    assert!(height > 0.25, "it has risen only to {height} m");
}

fn discs_that_sink_come_to_rest(rig: &Rig) {
    let discs = "solid.0={ density = 2000, shape.sphere = { center = [0.05, 0.36], radius = 0.03 }, \
        copies = { count = [7, 2], step = [0.078, 0.08], jitter = 0.004 } }";
    // Their fall releases 170 J/m. They can go on rolling into place for twenty seconds, and how long is a matter of chance.
    let mut energies = ["seed=0", "seed=1", "seed=2"].map(|seed| {
        let mut simulation = rig.start(&tank("[0.6, 0.8]", 0.02, &[&water(0.3, 2), discs, seed]));
        simulation.advance_to(22.0).unwrap();
        mean(record(&mut simulation, 0.02, 24.0).iter().map(|row| row.get("kinetic")))
    });
    energies.sort_by(f64::total_cmp);
    assert_near("the median kinetic energy", energies[1], 0.0, 0.75);
}

/// They start on the floor with no gap between them, so the water wets neither the middle block nor that below it.
fn a_buoyant_pack_of_blocks_rises(rig: &Rig) {
    let blocks = "solid.0={ name = 'b', density = 500, shape.box = { min = [0.18, 0], max = [0.26, 0.08] }, \
        copies = { count = [3, 3], step = [0.08, 0.08] } }";
    let mut simulation =
        rig.start(&tank("[0.6, 0.6]", 0.0125, &[&water(0.4, 2), blocks, "gauge.lowest.pose='b.1'"]));
    let height = at(&mut simulation, 2.0).get("lowest.y");
    assert!(height > 0.15, "it has risen only to {height} m");
}

/// The mean of a gauge over the second half of a run.
fn settled(simulation: &mut Simulation, gauge: &str, end: f64) -> f64 {
    simulation.advance_to(end / 2.0).unwrap();
    mean(record(simulation, 0.01, end).iter().map(|row| row.get(gauge)))
}

/// At this depth the water presses on the pack's top with three times its weight in water.
fn sunken_blocks_weigh_the_same_at_any_depth(rig: &Rig) {
    for count in [1.0, 3.0] {
        let blocks = format!(
            "solid.0={{ density = 2000, shape.box = {{ min = [0.12, 0], max = [0.2, 0.08] }}, \
            copies = {{ count = [{count}, {count}], step = [0.08, 0.08] }} }}"
        );
        let scene = tank("[0.5, 1.15]", 0.016, &[&water(1.0, 2), &blocks, "gauge.floor.contact='box'"]);
        let mut simulation = rig.start(&scene);
        let force = -settled(&mut simulation, "floor.y", 1.0);
        // The blocks lie off the lattice of the particles, and still the water must stay at rest.
        assert_near("the highest speed", simulation.measure().unwrap().get("max_speed"), 0.0, 0.05);
        assert_near("force on the floor", force / (1000.0 * G * (0.08f64 * count).powi(2)), 1.0, 0.02);
    }
}

fn a_sunken_pack_of_cubes_has_its_buoyancy(rig: &Rig) {
    let cubes = "solid.0={ density = 2000, shape.box = { min = [0.1, 0.1, 0], max = [0.18, 0.18, 0.08] }, \
        copies = { count = [3, 3, 3], step = [0.08, 0.08, 0.08] } }";
    let scene = tank("[0.45, 0.45, 0.5]", 0.025, &[&water(0.4, 3), cubes, "gauge.floor.contact='box'"]);
    let force = -settled(&mut rig.start(&scene), "floor.z", 0.5);
    assert_near("force on the floor", force / (1000.0 * G * 0.24f64.powi(3)), 1.0, 0.02);
}

/// The seepage pressure must not act on its dry side.
fn a_pack_that_dams_the_water_takes_its_pressure(rig: &Rig) {
    let blocks = "solid.0={ density = 20000, friction = 1, shape.box = { min = [0.3, 0], max = [0.5, 0.2] }, \
        copies = { count = [2, 3], step = [0.2, 0.2] } }";
    let fill = "fill.0.region.box={ min = [0, 0], max = [0.3, 0.5] }";
    let scene = tank("[0.9, 0.7]", 0.0125, &[fill, blocks, "gauge.floor.contact='box'"]);
    let force = settled(&mut rig.start(&scene), "floor.x", 1.0);
    assert_near("friction on the floor", force / (1000.0 * G * 0.5 * 0.5 / 2.0), 1.0, 0.1);
}

fn a_light_pile_that_is_aground_has_its_buoyancy(rig: &Rig) {
    let blocks = "solid.0={ density = 700, shape.box = { min = [0.15, 0], max = [0.25, 0.1] }, \
        copies = { count = [3, 3], step = [0.1, 0.1] } }";
    let scene = tank("[0.6, 0.5]", 0.0125, &[&water(0.15, 2), blocks, "gauge.floor.contact='box'"]);
    let buoyancy = 700.0 * G * 0.3 * 0.3 + settled(&mut rig.start(&scene), "floor.y", 1.0);
    assert_near("buoyancy", buoyancy / (1000.0 * G * 0.3 * 0.15), 1.0, 0.05);
}
