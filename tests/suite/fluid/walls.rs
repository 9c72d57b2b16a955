//! Walls hold the fluid in, leave no gap, and let it keep its volume.

use glam::DVec3;
use meniscus_engine::{Command, Simulation};

use super::files::{cuboid, stl};
use super::{G, record, tank, water};
use crate::rig::{Rig, RowValues, TestDir, assert_contains, assert_near, mean};
use crate::{Test, named};

pub const TESTS: [Test; 10] = named![
    a_closed_tank_loses_no_particle,
    a_shaken_cup_with_thin_walls_does_not_leak,
    water_drains_through_a_slot,
    a_fill_starts_at_rest_around_solids,
    the_level_holds_and_returns_after_stirring,
    a_gate_holds_two_levels_apart,
    a_grab_opens_no_void_in_a_full_box,
    any_viscosity_runs_stably,
    a_shaken_tank_tilts_its_surface,
    a_table_moves_a_piston_and_a_rotor_stirs,
];

fn assert_inside(simulation: &mut Simulation, low: DVec3, high: DVec3) {
    let frame = simulation.snapshot().unwrap();
    let outside = frame
        .positions()
        .iter()
        .find(|&&point| !(DVec3::from(point).cmpge(low).all() && DVec3::from(point).cmple(high).all()));
    assert!(outside.is_none(), "{outside:?} at {} s", frame.time());
}

fn a_closed_tank_loses_no_particle(rig: &Rig) {
    for (spacing, preset) in [(0.1, "interactive"), (0.04, "interactive"), (0.02, "accurate")] {
        let overrides =
            ["fill.0.region.box={ min = [0, 0], max = [0.6, 1] }", &format!("fluid.preset={preset}")];
        let mut simulation = rig.start(&tank("[1.6, 1]", spacing, &overrides));
        let count = simulation.measure().unwrap().get("particles");
        for k in 1..=60 {
            simulation.advance_to(0.05 * f64::from(k)).unwrap();
            assert_inside(&mut simulation, DVec3::ZERO, DVec3::new(1.6, 1.0, 0.0));
        }
        assert_eq!(simulation.measure().unwrap().get("particles"), count);
    }
}

fn a_shaken_cup_with_thin_walls_does_not_leak(rig: &Rig) {
    let dir = TestDir::new();
    let middle = DVec3::splat(0.5);
    let file = dir.write(
        "cup.stl",
        stl(&[cuboid(middle - 0.152, middle + 0.152), cuboid(middle - 0.15, middle + 0.15)].concat()),
    );
    let cup = format!(
        "solid.0={{ shape.mesh = {file}, motion.sine = {{ amplitude = [0.1, 0.03, 0.12], period = 0.4 }} }}"
    );
    let overrides = [
        "box.boundary=open",
        "fluid.preset=interactive",
        "fill.0.region.box={ min = [0.35, 0.35, 0.35], max = [0.65, 0.65, 0.5] }",
        &cup,
    ];
    let mut simulation = rig.start(&tank("[1, 1, 1]", 0.025, &overrides));
    assert_contains(&simulation.take_warnings().concat(), &["thickened"]);
    let last = record(&mut simulation, 1.2, 1.2).remove(0);
    assert!(last.get("outflow") == 0.0 && last.get("particles") > 400.0, "{last:?}");
    assert_inside(&mut simulation, middle - 0.155, middle + 0.155);
}

fn water_drains_through_a_slot(rig: &Rig) {
    let floor = "solid=[{ shape.box = { min = [0, 0.2], max = [0.46, 0.26] } }, { shape.box = { min = [0.54, 0.2], max = [1, 0.26] } }]";
    let overrides =
        ["box.boundary={ y = 'open' }", "fill.0.region.box={ min = [0, 0.26], max = [1, 0.76] }", floor];
    let row = record(&mut rig.start(&tank("[1, 1]", 0.02, &overrides)), 1.5, 1.5).remove(0);
    // Torricelli's law over a slot of 4 spacings, with the usual 0.6 for a sharp one.
    let coefficient =
        2.0 * (0.5f64.sqrt() - (0.5 - row.get("outflow")).sqrt()) / (0.08 * (2.0 * G).sqrt() * 1.35);
    assert_near("discharge coefficient", coefficient, 0.6, 0.2);
    assert_near("volume left and gone", row.get("volume") + row.get("outflow"), 0.5, 1e-4);
}

fn a_fill_starts_at_rest_around_solids(rig: &Rig) {
    let solids = "solid=[{ shape.sphere = { center = [0.3, 0.25], radius = 0.113 } }, { shape.box = { min = [0.6, 0.3], max = [0.83, 0.6] }, rotation = '25 deg' }]";
    let halves = "fill=[{ region.box = { min = [0, 0], max = [1, 0.23] } }, { region.box = { min = [0, 0.1], max = [1, 0.5] }, dye = 1 }]";
    let mut simulation = rig.start(&tank("[1, 0.7]", 0.02, &[solids, halves]));
    let fastest =
        record(&mut simulation, 0.01, 1.0).iter().map(|row| row.get("max_speed")).fold(0.0, f64::max);
    assert_near("top speed over √gH", fastest / (G * 0.5).sqrt(), 0.0, 0.05);
    let frame = simulation.snapshot().unwrap();
    let gaps = frame
        .positions()
        .iter()
        .map(|&point| (DVec3::from(point).distance(DVec3::new(0.3, 0.25, 0.0)) - 0.113) / 0.02);
    assert_near("first layer on the disc, in spacings", mean(gaps.filter(|&gap| gap < 1.0)), 0.5, 0.25);
}

/// The level is measured as twice the height of the center of mass, which small waves hardly move.
fn level(rig: &Rig, size: &str, dimensions: usize, spacing: f64, preset: &str) {
    let point =
        |x: f64, height: f64| format!("[{x}, {}{height}]", if dimensions == 3 { "0.15, " } else { "" });
    let path = [
        point(0.2, 0.3),
        point(0.8, 0.1),
        point(0.7, 0.45),
        point(0.2, 0.15),
        point(0.8, 0.35),
        point(0.3, 0.4),
    ]
    .join(", ");
    let tool = format!(
        "tool.0={{ action = 'stir', radius = 0.12, speed = 2, start = 60, stop = 64, path = [{path}] }}"
    );
    let mut simulation =
        rig.start(&tank(size, spacing, &[&water(0.4, dimensions), &tool, &format!("fluid.preset={preset}")]));
    for (what, time) in [("at rest for a minute", 59.9), ("after stirring", 90.0)] {
        let row = record(&mut simulation, time, time).remove(0);
        assert_near(
            &format!("{preset}: level {what}, in spacings"),
            2.0 * row.potential() / (1000.0 * G * row.get("volume")) / spacing,
            0.4 / spacing,
            0.5,
        );
    }
}

fn the_level_holds_and_returns_after_stirring(rig: &Rig) {
    level(rig, "[1, 1]", 2, 0.025, "interactive");
    level(rig, "[1, 1]", 2, 0.025, "accurate");
}

/// The gates are two and five spacings thick, and the second cuts through a column of the fill's lattice.
fn a_gate_holds_two_levels_apart(rig: &Rig) {
    let fills = "fill=[{ region.box = { min = [0, 0], max = [0.5, 0.4] } }, { region.box = { min = [0.5, 0], max = [1, 0.2] } }]";
    for half in [0.02, 0.055] {
        let gate = format!(
            "solid.0={{ name = 'g', shape.box = {{ min = [{}, 0], max = [{}, 0.6] }} }}",
            0.5 - half,
            0.5 + half
        );
        let rows =
            record(&mut rig.start(&tank("[1, 0.6]", 0.02, &[fills, &gate, "gauge.g.force=g"])), 0.02, 1.5);
        let thrust = mean(rows.iter().map(|row| row.get("g.x")));
        assert_near("thrust over the hydrostatic one", thrust / (500.0 * G * 0.12), 1.0, 0.03);
        let fastest = rows.iter().map(|row| row.get("max_speed")).fold(0.0, f64::max);
        assert_near("top speed over √gH", fastest / (G * 0.4).sqrt(), 0.0, 0.05);
    }
}

fn a_grab_opens_no_void_in_a_full_box(rig: &Rig) {
    let mut simulation =
        rig.start(&tank("[0.5, 0.5]", 0.01, &["gravity=[0, 0]", "fill.0={}", "fluid.sound_speed=10"]));
    simulation.apply(Command::Grab { point: [0.12, 0.25, 0.0], radius: 0.06 }).unwrap();
    simulation.apply(Command::MoveTo { point: [0.4, 0.25, 0.0] }).unwrap();
    for time in [0.04, 0.08, 0.12, 0.16] {
        simulation.advance_to(time).unwrap();
        let frame = simulation.snapshot().unwrap();
        let gap = |k: u32| {
            let point = DVec3::new(f64::from(k % 49 + 1), f64::from(k / 49 + 1), 0.0) * 0.01;
            frame.positions().iter().map(|&other| point.distance(other.into())).fold(1.0, f64::min)
        };
        assert_near("widest gap, in spacings", (0..49 * 49).map(gap).fold(0.0, f64::max) / 0.01, 0.7, 0.4);
    }
}

fn any_viscosity_runs_stably(rig: &Rig) {
    let fronts = [1e-3, 1.0, 100.0, 1000.0].map(|viscosity| {
        let overrides = [
            "box.boundary=wall",
            "fill.0.region.box={ min = [0, 0], max = [0.4, 0.4] }",
            &format!("fluid.viscosity={viscosity}"),
        ];
        let mut simulation = rig.start(&tank("[3, 0.6]", 0.025, &overrides));
        let first = simulation.measure().unwrap();
        let last = record(&mut simulation, 0.6, 0.6).remove(0);
        assert!(last.kinetic() + last.potential() < first.potential(), "{viscosity}: {last:?}");
        mean(simulation.snapshot().unwrap().positions().iter().map(|point| point[0])) - 0.2
    });
    assert!(fronts[0] > 0.4 && fronts[2] < 0.7 * fronts[1] && fronts[3] < 0.7 * fronts[2], "{fronts:?}");
}

/// Shaken far below its natural frequency, the surface stays normal to the effective gravity in the
/// tank's frame.
fn a_shaken_tank_tilts_its_surface(rig: &Rig) {
    let gauges = ["gauge.left.height=0.1", "gauge.right.height=0.5", "gauge.tank.force=box"];
    let motion = "box.motion.sine={ amplitude = [0.8, 0], period = 6, ramp = 6 }";
    let mut simulation =
        rig.start(&tank("[0.6, 0.5]", 0.02, &[&water(0.3, 2), motion, gauges[0], gauges[1], gauges[2]]));
    simulation.advance_to(7.2).unwrap();
    let rows = record(&mut simulation, 0.01, 7.8);
    let acceleration = -0.8 * (std::f64::consts::TAU / 6.0).powi(2) * 0.984;
    assert_near(
        "slope",
        mean(rows.iter().map(|row| row.get("right") - row.get("left"))) / 0.4 / (-acceleration / G),
        1.0,
        0.1,
    );
    assert_near("force", mean(rows.iter().map(|row| row.get("tank.x"))) / (-180.0 * acceleration), 1.0, 0.05);
}

fn a_table_moves_a_piston_and_a_rotor_stirs(rig: &Rig) {
    let dir = TestDir::new();
    let file = dir.write("stroke.csv", "time;x\r\n0;0\r\n0,5;0\r\n2;0,15\r\n3,5;0,3\r\n4;0,3\r\n");
    let piston = format!(
        "solid.0={{ name = 'p', slip = true, shape.box = {{ min = [0, -0.1], max = [0.2, 0.8] }}, motion.table.file = {file} }}"
    );
    let mut simulation = rig.start(&tank(
        "[1.2, 0.8]",
        0.02,
        &[&water(0.28, 2), &piston, "gauge.p.pose=p", "gauge.h.height=0.85"],
    ));
    simulation.advance_to(4.0).unwrap();
    let rows = record(&mut simulation, 0.02, 6.0);
    assert_near("the piston", rows[0].get("p.x"), 0.4, 1e-9);
    assert_near("the level", mean(rows.iter().map(|row| row.get("h"))), 0.4, 0.01);

    // Couette flow: around a rotating disc the speed is Ω R² / r, less a correction for the distant wall.
    let rotor =
        "solid.0={ shape.sphere = { center = [0.5, 0.5], radius = 0.15 }, motion.rotation.rate = '60 rpm' }";
    let overrides = [
        "box.boundary=wall",
        "gravity=[0, 0]",
        "fluid.viscosity=50",
        "fill.0={}",
        rotor,
        "gauge.u.velocity=[0.75, 0.5]",
    ];
    let speed = record(&mut rig.start(&tank("[1, 1]", 0.02, &overrides)), 2.0, 2.0)[0].get("u.y");
    let couette = |outer: f64| {
        std::f64::consts::TAU * 0.0225 / 0.25 * (outer * outer - 0.0625) / (outer * outer - 0.0225)
    };
    assert_near("speed round the rotor", speed, couette(0.53), 0.03);
}

pub mod large {
    use super::*;

    pub const TESTS: [Test; 1] = named![the_level_holds_in_three_dimensions];

    fn the_level_holds_in_three_dimensions(rig: &Rig) {
        level(rig, "[1, 0.3, 1]", 3, 0.025, "interactive");
    }
}
