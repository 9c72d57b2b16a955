//! Archimedes' principle, and rigid bodies that float, sink, tumble and collide.

use std::f64::consts::PI;

use glam::DVec3;

use super::files::{cuboid, stl};
use super::{G, record, tank, water};
use crate::rig::{Rig, RowValues, TestDir, assert_contains, assert_near, mean};
use crate::{Test, named};

pub const TESTS: [Test; 11] = named![
    viscosity_conserves_angular_momentum,
    boxes_float_at_their_draft,
    a_neutrally_buoyant_body_hovers_and_a_heavy_one_sinks,
    a_thin_plate_has_the_buoyancy_of_its_true_volume,
    water_seeps_under_a_body_on_the_floor,
    a_rising_level_lifts_a_box_off_the_floor,
    a_shaken_disc_has_its_added_mass,
    a_tall_post_falls_over,
    a_mesh_with_a_density_floats_at_its_draft,
    body_and_fluid_conserve_momentum_together,
    bodies_stack_and_tumble_in_air,
];

fn viscosity_conserves_angular_momentum(rig: &Rig) {
    let fill = "fill.0={ region.sphere = { center = [0, 0], radius = 0.02 }, velocity = ['-y', 'x'] }";
    let overrides =
        ["box.origin=[-0.05, -0.05]", "gravity=[0, 0]", "fluid.viscosity=1", "fluid.sound_speed=0.5", fill];
    let mut simulation = rig.start(&tank("[0.1, 0.1]", 0.002, &overrides));
    let mut spin = |time| {
        simulation.advance_to(time).unwrap();
        let frame = simulation.snapshot().unwrap();
        mean(
            frame.positions().iter().zip(frame.velocities()).map(|(&r, &v)| DVec3::from(r).cross(v.into()).z),
        )
    };
    // A viscous force that did not conserve angular momentum would stop it within a tenth of this time.
    assert_near("angular momentum", 1.0 / spin(0.0) * spin(2.0), 1.0, 0.03);
}

/// Releases a body with its center at the water level, and returns the center's mean height above that level.
fn float(rig: &Rig, size: &str, dimensions: usize, spacing: f64, shape: &str, ratio: f64) -> f64 {
    let body = format!("solid.0={{ name = 'b', density = {}, shape.{shape} }}", 1000.0 * ratio);
    let up = ["b.y", "b.z"][dimensions - 2];
    let level = format!("gauge.level.height=[{}]", "0.06, ".repeat(dimensions - 1));
    let mut simulation = rig.start(&tank(
        size,
        spacing,
        &[&water(0.3, dimensions), &body, "gauge.b.pose=b", &level, "fluid.viscosity=5"],
    ));
    simulation.advance_to(4.0).unwrap();
    let rows = record(&mut simulation, 0.02, 7.0);
    assert!(
        !shape.starts_with("box") || rows.iter().all(|row| row.get("b.rz").abs() < 0.1),
        "it should stay upright"
    );
    mean(rows.iter().map(|row| row.get(up) - row.get("level")))
}

fn boxes_float_at_their_draft(rig: &Rig) {
    for ratio in [0.25, 0.5, 0.75] {
        let height = float(rig, "[1, 0.7]", 2, 0.02, "box = { min = [0.3, 0.2], max = [0.7, 0.4] }", ratio);
        assert_near(&format!("draft at {ratio}, in spacings"), (0.1 - height) / 0.02, 10.0 * ratio, 0.5);
    }
}

fn a_neutrally_buoyant_body_hovers_and_a_heavy_one_sinks(rig: &Rig) {
    let body = |density| {
        format!(
            "solid.0={{ name = 'b', density = {density}, shape.sphere = {{ center = [0.4, 0.4], radius = 0.1 }} }}"
        )
    };
    let height = |density| {
        record(
            &mut rig.start(&tank("[0.8, 1]", 0.02, &[&water(0.8, 2), &body(density), "gauge.b.pose=b"])),
            2.0,
            2.0,
        )[0]
        .get("b.y")
    };
    // A body that was 0.3% too heavy would sink by a spacing in this time.
    assert_near("neutral", height(1000), 0.4, 0.02);
    assert_near("heavy", height(3000), 0.11, 0.012);
}

/// The plate is 2 mm thick, and is thickened twelve times.
fn a_thin_plate_has_the_buoyancy_of_its_true_volume(rig: &Rig) {
    let height = |density: u32, start: f64, time: f64| {
        let shape = "shape.box = { min = [0.2, 0], max = [0.4, 0.002] }";
        let plate =
            format!("solid.0={{ name = 'b', density = {density}, {shape}, position = [0.3, {start}] }}");
        let overrides = [&*water(0.3, 2), &plate, "gauge.b.pose=b"];
        record(&mut rig.start(&tank("[0.6, 0.4]", 0.02, &overrides)), time, time)[0].get("b.y")
    };
    assert_near("steel, let go at the surface", height(7800, 0.3, 4.0), 0.012, 0.02);
    assert!(height(100, 0.13, 1.5) > 0.18, "foam should rise");
}

fn water_seeps_under_a_body_on_the_floor(rig: &Rig) {
    for (shape, area) in [
        ("sphere = { center = [0.3, 0.05], radius = 0.05 }", PI * 0.0025),
        ("box = { min = [0.2, 0], max = [0.4, 0.1] }", 0.02),
    ] {
        let start = |density: u32| {
            let body = format!("solid.0={{ name = 'b', density = {density}, shape.{shape} }}");
            rig.start(&tank(
                "[0.6, 0.4]",
                0.01,
                &[&water(0.3, 2), &body, "gauge.b.pose=b", "gauge.lift.force=b"],
            ))
        };
        let mut heavy = start(3000);
        heavy.advance_to(0.4).unwrap();
        let lift = mean(record(&mut heavy, 0.01, 1.0).iter().map(|row| row.get("lift.y")));
        // Without water under the body, the lift would be negative.
        assert_near("buoyancy on the floor", lift / (1000.0 * G * area), 1.0, 0.1);
        let highest = record(&mut start(500), 0.05, 2.0).iter().map(|row| row.get("b.y")).fold(0.0, f64::max);
        assert!(highest > 0.25, "a light body rose only to {highest}");
    }
}

fn a_rising_level_lifts_a_box_off_the_floor(rig: &Rig) {
    let mut simulation = rig.start(&tank(
        "[0.8, 0.3]",
        0.01,
        &[
            "solid.0={ name = 'b', density = 500, shape.box = { min = [0.45, 0], max = [0.65, 0.12] } }",
            "fill.0.region.box={ min = [0, 0], max = [0.8, 0.03] }",
            "inlet.0={ position = [0.1, 0.15], direction = [0, -1], size = 0.04, flow_rate = 0.008 }",
            "inlet.1={ position = [0.74, 0.15], direction = [0, -1], size = 0.02, flow_rate = 0.0027 }",
            "gauge.b.pose=b",
        ],
    ));
    let rows = record(&mut simulation, 0.05, 4.0);
    let lifted = rows.iter().find(|row| row.get("b.y") > 0.063).expect("it should float");
    assert_near("depth at which it lifts, in spacings", lifted.get("volume") / 0.6 / 0.01, 6.0, 1.5);
}

fn a_shaken_disc_has_its_added_mass(rig: &Rig) {
    let disc = "solid.0={ name = 'd', slip = true, shape.sphere = { center = [0.5, 0.5], radius = 0.15 }, motion.sine = { amplitude = [0.01, 0], period = 1, ramp = 2 } }";
    let mut simulation =
        rig.start(&tank("[1, 1]", 0.02, &["gravity=[0, 0]", "fill.0={}", disc, "gauge.f.force=d"]));
    simulation.advance_to(1.99).unwrap();
    let rows = record(&mut simulation, 0.02, 4.0);
    let in_phase = 2.0 * mean(rows.iter().map(|row| row.get("f.x") * (2.0 * PI * row.time()).sin()));
    // The mirror images in the walls give a factor (1 + φ) / (1 − φ), where φ is the disc's area fraction.
    let area_fraction = PI * 0.15 * 0.15;
    assert_near(
        "added mass",
        in_phase / (1000.0 * area_fraction * 0.01 * 4.0 * PI * PI),
        (1.0 + area_fraction) / (1.0 - area_fraction),
        0.08,
    );
}

/// To float upright it would need (width / height)² > 6 s (1 − s), where s is its relative density.
fn a_tall_post_falls_over(rig: &Rig) {
    let post = "solid.0={ name = 'b', density = 500, shape.box = { min = [0.45, 0.25], max = [0.55, 0.55] }, rotation = '3 deg' }";
    let mut simulation =
        rig.start(&tank("[1, 0.8]", 0.02, &[&water(0.4, 2), post, "gauge.b.pose=b", "fluid.viscosity=5"]));
    simulation.advance_to(5.0).unwrap();
    assert_near(
        "turned by",
        mean(record(&mut simulation, 0.05, 7.0).iter().map(|row| row.get("b.rz"))).to_degrees(),
        87.0,
        10.0,
    );
}

fn a_mesh_with_a_density_floats_at_its_draft(rig: &Rig) {
    let dir = TestDir::new();
    let mut raft = cuboid(DVec3::new(-0.15, -0.15, -0.06), DVec3::new(0.15, 0.15, 0.06));
    raft.iter_mut().step_by(3).for_each(|triangle| triangle.swap(0, 1));
    let body = format!(
        "solid.0={{ name = 'b', density = 400, shape.mesh = {} }}",
        dir.write("raft.stl", stl(&raft))
    );
    let overrides = [
        &*water(0.21, 3),
        &body,
        "gauge.b.pose=b",
        "gauge.level.height=[0.05, 0.05]",
        "fluid.preset=interactive",
        "fluid.viscosity=10",
    ];
    let mut simulation = rig.start(&tank("[0.6, 0.6, 0.5]", 0.03, &overrides));
    assert_contains(&simulation.take_warnings().concat(), &["starts at the box's center"]);
    simulation.advance_to(2.0).unwrap();
    let height = mean(record(&mut simulation, 0.02, 3.5).iter().map(|row| row.get("b.z") - row.get("level")));
    assert_near("draft, in spacings", (0.06 - height) / 0.03, 0.4 * 4.0, 0.5);
}

fn body_and_fluid_conserve_momentum_together(rig: &Rig) {
    let body = "solid.0={ name = 'b', density = 2000, velocity = [1, 0], shape.sphere = { center = [0.5, 0.3], radius = 0.1 } }";
    let mut simulation = rig.start(&tank(
        "[0.6, 0.6]",
        0.02,
        &[
            "box.boundary=periodic",
            "gravity=[0, 0]",
            "fluid.viscosity=20",
            "fill.0={}",
            body,
            "gauge.b.pose=b",
        ],
    ));
    let rows = record(&mut simulation, 1.0, 5.0);
    let common = 2.0 * PI * 0.01 / (0.36 + PI * 0.01);
    assert_near("the body's speed", (rows[4].get("b.x") - rows[3].get("b.x")) / common, 1.0, 0.03);
    assert_near(
        "the fluid's",
        mean(simulation.snapshot().unwrap().velocities().iter().map(|velocity| velocity[0])) / common,
        1.0,
        0.03,
    );
}

fn bodies_stack_and_tumble_in_air(rig: &Rig) {
    let puddle = "fill.0.region.box={ min = [0, 0, 0], max = [0.1, 0.1, 0.05] }";
    let solids = "solid=[
        { name = 'low', density = 500, shape.box = { min = [0.4, 0.4, 0.3], max = [0.8, 0.8, 0.5] } },
        { name = 'high', density = 900, shape.box = { min = [0.5, 0.5, 0.7], max = [0.7, 0.7, 0.9] }, rotation = ['10 deg', '5 deg', '30 deg'] },
        { shape.box = { min = [0.2, 0.2, 0], max = [1, 1, 0.15] } },
    ]";
    let gauges = "gauge={ low.pose = 'low', high.pose = 'high' }";
    let row = record(
        &mut rig.start(&tank("[1, 1, 1]", 0.05, &[puddle, solids, gauges, "fluid.preset=interactive"])),
        2.0,
        2.0,
    )
    .remove(0);
    assert_near("the lower", row.get("low.z"), 0.25, 0.003);
    assert_near("the upper", row.get("high.z"), 0.45, 0.005);

    // By Euler's equations, a brick spun about its intermediate axis flips over repeatedly.
    let brick = "solid.0={ name = 'b', density = 500, angular_velocity = [0.1, 10, 0], shape.box = { min = [0.2, 0.3, 0.45], max = [0.8, 0.6, 0.55] } }";
    let rows = record(
        &mut rig.start(&tank(
            "[1, 1, 1]",
            0.05,
            &[puddle, brick, "gravity=[0, 0, 0]", "gauge.b.pose=b", "fluid.preset=interactive"],
        )),
        0.05,
        2.0,
    );
    let along = |row: &meniscus_engine::Observables| {
        (glam::DQuat::from_scaled_axis(["b.rx", "b.ry", "b.rz"].map(|name| row.get(name)).into()) * DVec3::Y)
            .y
    };
    assert_near("its axis at its most reversed", rows.iter().map(along).fold(1.0, f64::min), -1.0, 0.02);
}

pub mod large {
    use super::*;

    pub const TESTS: [Test; 1] = named![spheres_float_at_their_draft];

    /// q² (3 − q) = 4 s, where q is the draft over the radius and s is the relative density.
    fn spheres_float_at_their_draft(rig: &Rig) {
        for (ratio, draft) in [(0.25, 0.6527), (0.5, 1.0), (0.75, 1.3473)] {
            let height = float(
                rig,
                "[0.6, 0.6, 0.6]",
                3,
                0.02,
                "sphere = { center = [0.33, 0.33, 0.3], radius = 0.1 }",
                ratio,
            );
            assert_near(&format!("draft at {ratio}, in spacings"), (0.1 - height) / 0.02, 5.0 * draft, 0.5);
        }
    }
}
