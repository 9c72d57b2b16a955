//! What gauges read beside walls and solids, and how a run's folder reports them.

use meniscus_engine::internal::{TrajectoryReader, Units};

use super::{G, record, tank, water};
use crate::rig::{Rig, RowValues, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 5] = named![
    solids_on_a_solid_bed_bear_their_own_loads,
    a_force_gauge_is_filtered_whatever_the_output_interval,
    a_height_gauge_is_right_at_any_distance_from_a_wall,
    still_water_has_units_and_does_not_drift,
    map_coordinates_keep_their_precision,
];

fn solids_on_a_solid_bed_bear_their_own_loads(rig: &Rig) {
    let bed = "{ name = 'bed', shape.box = { min = [0, 0], max = [1.2, 0.15] } }";
    let others = "{ name = 'block', shape.box = { min = [0.3, 0.15], max = [0.5, 0.25] } }, \
        { name = 'caisson', shape.box = { min = [0.9, 0.15], max = [1.1, 0.7] } }";
    for solids in [format!("solid=[{bed}, {others}]"), format!("solid=[{others}, {bed}]")] {
        let fill = "fill.0.region.box={ min = [0, 0.15], max = [0.9, 0.55] }";
        let gauges = "gauge={ bed.force = 'bed', block.force = 'block', caisson.force = 'caisson' }";
        let row =
            record(&mut rig.start(&tank("[1.2, 0.75]", 0.025, &[&solids, fill, gauges])), 1.0, 1.0).remove(0);
        for (column, volume) in
            [("bed.y", -0.7 * 0.4), ("block.y", -0.2 * 0.3), ("caisson.x", 0.4 * 0.4 / 2.0)]
        {
            assert_near(column, row.get(column) / (1000.0 * G * volume), 1.0, 0.01);
        }
    }
}

/// A column of water collapses against a wall.
fn a_force_gauge_is_filtered_whatever_the_output_interval(rig: &Rig) {
    let gauges =
        "gauge={ slow = { force = 'x_max', response = 0.05 }, raw = { force = 'x_max', response = 0 } }";
    let start = || {
        rig.start(&tank(
            "[0.8, 0.5]",
            0.02,
            &["fill.0.region.box={ min = [0, 0], max = [0.3, 0.3] }", gauges],
        ))
    };
    let mut simulation = start();
    let mut filtered = 0.0;
    let mut last = simulation.measure().unwrap();
    for _ in 0..900 {
        simulation.advance(1).unwrap();
        let row = simulation.measure().unwrap();
        filtered += (row.get("raw.x") - filtered) * -((last.time() - row.time()) / 0.05).exp_m1();
        last = row;
    }
    assert!(filtered > 100.0, "the water should have arrived: {filtered}");
    // The gauge samples only every sixth step.
    assert_near("reading over the filtered force", last.get("slow.x") / filtered, 1.0, 0.1);
    let mut unobserved = start();
    unobserved.advance(900).unwrap();
    assert_eq!(unobserved.measure().unwrap().get("slow.x"), last.get("slow.x"));
}

/// The gauges run from a wall of the box to the face of a pier, and then over a step in the bed.
fn a_height_gauge_is_right_at_any_distance_from_a_wall(rig: &Rig) {
    for dimensions in [2, 3] {
        let (low, high, middle) = if dimensions == 3 { ("0, ", "0.2, ", ", 0.05") } else { ("", "", "") };
        let places: Vec<_> = (0..=16).map(|k| (0.0125 * f64::from(k), 0.3)).chain([(0.45, 0.2)]).collect();
        let mut overrides = vec![
            water(0.3, dimensions),
            format!("solid.0.shape.box={{ min = [0.2, {low}0], max = [0.35, {high}0.4] }}"),
            format!("solid.1.shape.box={{ min = [0.35, {low}0], max = [0.6, {high}0.1] }}"),
        ];
        overrides
            .extend(places.iter().enumerate().map(|(k, (x, _))| format!("gauge.h{k}.height=[{x}{middle}]")));
        let overrides: Vec<_> = overrides.iter().map(String::as_str).collect();
        let row = record(&mut rig.start(&tank(&format!("[0.6, {high}0.4]"), 0.025, &overrides)), 0.05, 0.05)
            .remove(0);
        for (k, (x, depth)) in places.into_iter().enumerate() {
            assert_near(&format!("depth at {x} in {dimensions}D"), row.get(&format!("h{k}")), depth, 0.003);
        }
    }
}

fn still_water_has_units_and_does_not_drift(rig: &Rig) {
    let dir = TestDir::new();
    let gauges =
        "gauge={ h.height = 0.2, p.pressure = [0.2, 0.1], u.velocity = [0.2, 0.1], f.force = 'x_max' }";
    let scene =
        tank("[0.4, 0.4]", 0.02, &[&water(0.3, 2), gauges, "stage.0.duration=2", "output.every=0.01"]);
    dir.write("still.toml", scene.to_string());
    let reply = dir.run(rig, "still.toml", "still", &[]).expect_status(0);
    let averages = &dir.json("still/summary.json")["averages"][0];
    let units = ["h", "p", "u.x", "f.x"].map(|name| averages["gauges"][name]["unit"].clone());
    assert_eq!(units, ["m", "Pa", "m/s", "N/m"]);
    assert_eq!(averages["volume"]["unit"], "m²");
    assert_contains(&dir.read("still/report.html"), &["f.x (N/m)"]);
    assert!(!(reply.stdout + &reply.stderr).contains("drifting"), "{averages}");

    let inlet = "inlet.0={ position = [0, 0.1], direction = [1, 0], size = 0.1, flow_rate = 0.005 }";
    dir.run(rig, "still.toml", "filling", &[inlet]).expect_status(0);
    assert_eq!(dir.json("filling/summary.json")["averages"][0]["gauges"]["h"]["drifting"], true);
}

fn map_coordinates_keep_their_precision(rig: &Rig) {
    let dir = TestDir::new();
    let fill = "fill.0.region.box={ min = [500000, 0], max = [500000.4, 0.1] }";
    dir.write(
        "far.toml",
        tank("[0.4, 0.2]", 0.02, &["box.origin=[500000, 0]", fill, "stage.0={ steps = 1 }"]).to_string(),
    );
    dir.run(rig, "far.toml", "out", &[]).expect_status(0);
    let reader = TrajectoryReader::open(&dir.path("out/final.vtp"), Units::Si).unwrap();
    let frame = reader.frame(0, None).unwrap();
    assert_eq!(frame.positions().len(), 100);
    for point in frame.positions() {
        assert_near("place within its cell", (point[0] - 500_000.0) % 0.02, 0.01, 1e-4);
    }
}
