//! Setting the positions and the velocities of a fluid through the API.

use glam::DVec3;
use meniscus_engine::{Error, ErrorKind, Frame, Simulation};

use super::{G, tank, water};
use crate::rig::{Rig, RowValues, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    what_is_set_is_read_back,
    a_thrown_blob_follows_its_parabola,
    setting_the_present_state_barely_changes_a_run,
    senseless_values_are_refused,
];

/// A repeatable vector with components between −1 and 1, from the SplitMix64 hash.
pub fn noise(index: usize, stream: u64, dimensions: usize) -> DVec3 {
    DVec3::from([0, 1, 2].map(|axis| {
        let mut bits = (1 + 3 * index as u64 + axis + (stream << 40)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        if axis < dimensions as u64 { (bits >> 11) as f64 / (1u64 << 52) as f64 - 1.0 } else { 0.0 }
    }))
}

fn largest_difference(a: &[[f64; 3]], b: &[[f64; 3]]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(&a, &b)| DVec3::from(a).distance(b.into())).fold(0.0, f64::max)
}

/// An outlet has removed particles by then, so ids have gaps.
fn what_is_set_is_read_back(rig: &Rig) {
    let outlet = "outlet.0.shape.box={ min = [0.15, 0], max = [0.2, 0.02] }";
    let mut simulation =
        rig.start(&tank("[0.2, 0.2]", 0.01, &[&water(0.1, 2), outlet, "fluid.surface_tension=0.07"]));
    simulation.advance(60).unwrap();
    let old = simulation.snapshot().unwrap();
    assert!(simulation.measure().unwrap().get("outflow") > 0.0);
    let positions: Vec<_> = old.positions().iter().map(|&[x, y, z]| [x, y + 0.05, z]).collect();
    let velocities: Vec<_> =
        (0..positions.len()).map(|index| (noise(index, 0, 2) * 0.1).to_array()).collect();

    // Positions are rounded to 2⁻²² of a cell, and velocities to `f32`.
    simulation.set_positions(&positions).unwrap();
    let moved = simulation.snapshot().unwrap();
    assert_near("positions", largest_difference(moved.positions(), &positions), 0.0, 1e-8);
    assert_eq!(moved.velocities(), old.velocities());
    simulation.set_velocities(&velocities).unwrap();
    let new = simulation.snapshot().unwrap();
    assert_near("velocities", largest_difference(new.velocities(), &velocities), 0.0, 1e-8);
    assert_eq!(new.positions(), moved.positions());
    assert_eq!((new.step(), new.time()), (old.step(), old.time()));

    let saved = simulation.save().unwrap();
    simulation.advance(10).unwrap();
    let continued = simulation.snapshot().unwrap();
    simulation.restore(&saved).unwrap();
    simulation.advance(10).unwrap();
    assert_eq!(simulation.snapshot().unwrap().positions(), continued.positions());
}

/// Leapfrog is exact under a constant force, so half a kick too many or too few would show.
fn a_thrown_blob_follows_its_parabola(rig: &Rig) {
    let blob = "fill.0.region.box={ min = [0.1, 0.3], max = [0.2, 0.4] }";
    let mut simulation = rig.start(&tank("[0.5, 0.5]", 0.01, &[blob]));
    simulation.advance(10).unwrap();
    let start = simulation.snapshot().unwrap();
    simulation.set_velocities(&vec![[1.0, 0.5, 0.0]; start.positions().len()]).unwrap();
    simulation.advance(100).unwrap();
    let t = simulation.time() - start.time();
    let center =
        |frame: &Frame| frame.positions().iter().map(|&point| DVec3::from(point)).sum::<DVec3>() / 100.0;
    let expected = center(&start) + DVec3::new(t, 0.5 * t - G * t * t / 2.0, 0.0);
    // Half a kick would make 1e-4 m.
    assert_near("center of mass", center(&simulation.snapshot().unwrap()).distance(expected), 0.0, 2e-6);
}

fn setting_the_present_state_barely_changes_a_run(rig: &Rig) {
    let column = "fill.0.region.box={ min = [0, 0], max = [0.1, 0.15] }";
    let body = "solid.0={ density = 500, shape.box = { min = [0.03, 0.13], max = [0.07, 0.17] } }";
    let run = |interrupt: fn(&mut Simulation)| {
        let mut simulation = rig.start(&tank("[0.3, 0.3]", 0.01, &[column, body]));
        for _ in 0..5 {
            simulation.advance(20).unwrap();
            interrupt(&mut simulation);
        }
        simulation.snapshot().unwrap()
    };
    let interrupted = run(|simulation| {
        let frame = simulation.snapshot().unwrap();
        simulation.set_positions(frame.positions()).unwrap();
        simulation.set_velocities(frame.velocities()).unwrap();
    });
    // Only viscosity differs, for one step, as it is evaluated at other velocities. The front moves two
    // spacings.
    assert_near("positions", largest_difference(interrupted.positions(), run(|_| {}).positions()), 0.0, 1e-4);
}

fn senseless_values_are_refused(rig: &Rig) {
    let solid = "solid.0.shape.sphere={ center = [0.1, 0.15], radius = 0.02 }";
    let mut simulation = rig.start(&tank("[0.2, 0.2]", 0.01, &[&water(0.1, 2), solid]));
    let frame = simulation.snapshot().unwrap();
    let with = |values: &[[f64; 3]], value| [&values[..7], &[value], &values[8..]].concat();
    let refused = |result: Result<(), Error>, phrase| {
        let error = result.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert_contains(&error.to_string(), &[phrase]);
    };
    refused(simulation.set_positions(&frame.positions()[1..]), "199");
    refused(
        simulation.set_positions(&with(frame.positions(), [0.1, 0.15, 0.0])),
        "index 7 is outside the box, or inside a solid",
    );
    refused(simulation.set_positions(&with(frame.positions(), [0.3, 0.1, 0.0])), "outside the box");
    refused(simulation.set_velocities(&with(frame.velocities(), [0.0, 0.0, 1.0])), "two-dimensional");
    refused(simulation.set_velocities(&with(frame.velocities(), [f64::NAN, 0.0, 0.0])), "finite");
    refused(simulation.set_velocities(&with(frame.velocities(), [1e3, 0.0, 0.0])), "speed of sound");
    refused(simulation.set_box(frame.cell().unwrap()), "cannot be changed");
    assert_eq!(simulation.snapshot().unwrap().positions(), frame.positions());
    simulation.advance(5).unwrap();
}
