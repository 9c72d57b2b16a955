//! Thin walls are thickened on their dry side, so that they keep the fluid's true shape.

use glam::DVec3;

use super::files::{cuboid, stl};
use super::{G, record, tank};
use crate::rig::{Rig, RowValues, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    a_cup_of_plates_holds_its_true_contents,
    a_cup_that_starts_dry_keeps_its_inside,
    a_pipe_keeps_its_bore,
    a_sheet_keeps_the_side_that_is_wet,
];

const CUP: &str = "solid=[{ name = 'floor', shape.box = { min = [0.098, 0.098], max = [0.502, 0.1] } }, \
    { name = 'wall', shape.box = { min = [0.098, 0.1], max = [0.1, 0.4] } }, \
    { shape.box = { min = [0.5, 0.1], max = [0.502, 0.4] } }]";

fn a_cup_of_plates_holds_its_true_contents(rig: &Rig) {
    let gauges = "gauge={ floor.force = 'floor', wall.force = 'wall' }";
    let fill = "fill.0.region.box={ min = [0.1, 0.1], max = [0.5, 0.3] }";
    let mut simulation = rig.start(&tank("[0.6, 0.5]", 0.02, &["box.boundary=open", CUP, fill, gauges]));
    assert_contains(&simulation.take_warnings().concat(), &["thickened", "on its dry side"]);
    let row = record(&mut simulation, 1.0, 1.0).remove(0);
    assert_near("volume", row.get("volume"), 0.08, 1e-6);
    assert_near("weight on the floor", -row.get("floor.y") / (1000.0 * G * 0.08), 1.0, 0.02);
    assert_near("thrust on a wall", -row.get("wall.x") / (500.0 * G * 0.04), 1.0, 0.02);
    assert_near("top speed over √gH", row.get("max_speed") / (G * 0.2).sqrt(), 0.0, 0.02);
}

fn a_cup_that_starts_dry_keeps_its_inside(rig: &Rig) {
    let tap =
        "inlet.0={ position = [0.3, 0.55], direction = [0, -1], size = 0.06, flow_rate = 0.03, stop = 2 }";
    let overrides = ["box.boundary=open", "fluid.viscosity=10", CUP, tap];
    let row = record(&mut rig.start(&tank("[0.6, 0.7]", 0.02, &overrides)), 5.0, 5.0).remove(0);
    let center = row.potential() / (1000.0 * G * row.get("volume"));
    assert_near("height of the center of mass", center, 0.1 + row.get("volume") / 0.4 / 2.0, 0.004);
}

/// The pipe's faces are long and narrow, as CAD programs write them.
fn a_pipe_keeps_its_bore(rig: &Rig) {
    let corner = |radius: f64, x: f64, k: u32| {
        let (sin, cos) = (std::f64::consts::TAU * f64::from(k % 48) / 48.0).sin_cos();
        DVec3::new(x, 0.1 + radius * cos, 0.1 + radius * sin)
    };
    let outline = [(0.05, -0.01), (0.052, -0.01), (0.052, 0.31), (0.05, 0.31), (0.05, -0.01)];
    let mut triangles = Vec::new();
    for k in 0..48 {
        for pair in outline.windows(2) {
            let [a, b, c, d] =
                [(0, k), (0, k + 1), (1, k + 1), (1, k)].map(|(end, k)| corner(pair[end].0, pair[end].1, k));
            triangles.extend([[a, b, c], [a, c, d]]);
        }
    }
    let dir = TestDir::new();
    let pipe = format!("solid.0.shape.mesh={}", dir.write("pipe.stl", stl(&triangles)));
    let fill = "fill.0.region.cylinder={ from = [0, 0.1, 0.1], to = [0.3, 0.1, 0.1], radius = 0.055 }";
    let row = rig.start(&tank("[0.3, 0.2, 0.2]", 0.01, &[&pipe, fill])).measure().unwrap();
    assert_near("bore", (row.get("volume") / 0.3 / std::f64::consts::PI).sqrt(), 0.05, 0.0005);
}

fn a_sheet_keeps_the_side_that_is_wet(rig: &Rig) {
    let dir = TestDir::new();
    let sheet = stl(&cuboid(DVec3::splat(0.1), DVec3::splat(0.3))[2..]);
    let solid = format!("solid.0.shape.mesh={}", dir.write("open.stl", sheet));
    let cube = "{ min = [0.1, 0.1, 0.1], max = [0.3, 0.3, 0.3] }";
    for (fill, volume) in [
        (format!("fill.0.region.box={cube}"), 0.008),
        (
            format!(
                "fill.0.region={{ box = {{ min = [0, 0, 0], max = [0.4, 0.4, 0.4] }}, minus = [{{ box = {cube} }}] }}"
            ),
            0.056,
        ),
    ] {
        let row = rig.start(&tank("[0.4, 0.4, 0.5]", 0.025, &[&solid, &fill])).measure().unwrap();
        // The wall reaches half a spacing beyond the sheet's edge, which takes up to 0.0004 from the outside.
        assert_near(&fill, row.get("volume"), volume - 0.0002, 0.00025);
    }
}
