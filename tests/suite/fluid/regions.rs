//! Fills by polygons, meshes and floods.

use glam::DVec3;

use super::contacts::cup;
use super::files::{cuboid, stl};
use super::tank;
use crate::rig::{Rig, RowValues, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    polygons_have_their_area,
    a_mesh_is_a_region,
    a_flood_fills_only_its_tank,
    a_flood_over_the_rim_is_refused,
];

fn volume(rig: &Rig, size: &str, overrides: &[&str]) -> f64 {
    rig.start(&tank(size, 0.02, overrides)).measure().unwrap().get("volume")
}

fn polygons_have_their_area(rig: &Rig) {
    let notched = "[[0.1, 0.1], [0.9, 0.1], [0.9, 0.5], [0.5, 0.2], [0.1, 0.5]]";
    let clockwise = "[[0.1, 0.5], [0.5, 0.2], [0.9, 0.5], [0.9, 0.1], [0.1, 0.1], [0.1, 0.5]]";
    for corners in [notched, clockwise] {
        assert_near(
            "a fill",
            volume(rig, "[1, 1]", &[&format!("fill.0.region.polygon={corners}")]),
            0.2,
            0.002,
        );
        let solid = format!("solid.0.shape.polygon={corners}");
        assert_near("a solid", volume(rig, "[1, 1]", &["fill.0={}", &solid]), 0.8, 0.002);
    }
}

fn a_mesh_is_a_region(rig: &Rig) {
    let dir = TestDir::new();
    let file = dir.write("a.stl", stl(&cuboid(DVec3::splat(105.0), DVec3::new(300.0, 330.0, 250.0))));
    let fill = format!("fill.0.region.mesh={{ file = {file}, unit = 'mm' }}");
    assert_near("volume", volume(rig, "[0.4, 0.4, 0.4]", &[&fill]) / (0.195 * 0.225 * 0.145), 1.0, 0.02);
}

fn flooded_cup(dir: &TestDir, level: f64) -> [String; 2] {
    let file = dir.write("cup.stl", stl(&cup(DVec3::new(0.1, 0.1, 0.1), DVec3::new(0.4, 0.4, 0.3))));
    [
        format!("solid.0.shape.mesh={file}"),
        format!("fill.0.flood={{ from = [0.25, 0.25, 0.15], level = {level} }}"),
    ]
}

fn a_flood_fills_only_its_tank(rig: &Rig) {
    let dir = TestDir::new();
    let [cup, flood] = flooded_cup(&dir, 0.25);
    assert_near("volume", volume(rig, "[0.5, 0.5, 0.4]", &[&cup, &flood]) / (0.26 * 0.26 * 0.13), 1.0, 0.02);
}

fn a_flood_over_the_rim_is_refused(rig: &Rig) {
    let dir = TestDir::new();
    let [cup, flood] = flooded_cup(&dir, 0.35);
    let scene = tank("[0.5, 0.5, 0.4]", 0.02, &[&cup, &flood]);
    let error = meniscus_engine::Simulation::new(&scene, &rig.options()).err().unwrap();
    assert_contains(&error.to_string(), &["the flood leaks out of solid.0", "under the rim"]);
}
