//! Flows with an exact solution.

use std::f64::consts::{PI, TAU};

use glam::DVec3;

use super::{G, fit_ringing, record, tank, water};
use crate::rig::{Rig, Row, assert_near, mean};
use crate::{Test, named};

pub const TESTS: [Test; 7] = named![
    a_column_stays_hydrostatic,
    poiseuille_flow_starts_up,
    a_film_runs_down_a_wall,
    taylor_green_vortices_decay,
    a_standing_wave_keeps_its_period_and_height,
    a_disc_rings_and_has_laplace_s_pressure,
    a_spinning_blob_of_honey_keeps_spinning,
];

fn hydrostatic(rig: &Rig, size: &str, dimensions: usize, floor: f64) {
    let (depth, spacing, across) = (0.5, 0.02, "0.1, ".repeat(dimensions - 1));
    let gauges =
        [0.0, 0.1, 0.25, 0.4].map(|height| format!("gauge.p{}.pressure=[{across}{height}]", 100.0 * height));
    let (side, level) = (
        format!("gauge.floor.force={}_min", ["y", "z"][dimensions - 2]),
        format!("gauge.level.height=[{across}]"),
    );
    let mut simulation = rig.start(&tank(
        size,
        spacing,
        &[&water(depth, dimensions), &side, &level, &gauges[0], &gauges[1], &gauges[2], &gauges[3]],
    ));
    assert_near("volume", simulation.measure().unwrap().get("volume") / (floor * depth), 1.0, 1e-4);
    let row = record(&mut simulation, 10.0, 10.0).remove(0);
    for height in [0.0, 10.0, 25.0, 40.0] {
        assert_near(
            "pressure over ρgH",
            row.get(&format!("p{height}")) / (1000.0 * G * depth),
            1.0 - height / 50.0,
            0.02,
        );
    }
    assert_near(
        "force on the floor over the weight",
        -row.get(["floor.y", "floor.z"][dimensions - 2]) / (1000.0 * G * floor * depth),
        1.0,
        0.01,
    );
    assert_near("level, in spacings", row.get("level") / spacing, depth / spacing, 0.5);
    assert_near(
        "rms speed over √gH",
        (2.0 * row.kinetic() / (1000.0 * floor * depth) / (G * depth)).sqrt(),
        0.0,
        0.01,
    );
    let frame = simulation.snapshot().unwrap();
    let first_layer =
        frame.positions().iter().map(|point| point[dimensions - 1] / spacing).filter(|&height| height < 1.0);
    assert_near("first layer, in spacings", mean(first_layer), 0.5, 0.25);
}

fn a_column_stays_hydrostatic(rig: &Rig) {
    hydrostatic(rig, "[1, 0.7]", 2, 1.0);
}

fn poiseuille(rig: &Rig, size: &str, flat: &str) {
    let (viscosity, force) = (0.01, 0.08);
    let heights = [0.05, 0.15, 0.3, 0.5, 0.8];
    let mut overrides = heights
        .iter()
        .enumerate()
        .map(|(k, y)| format!("gauge.u{k}.velocity=[0.1, {y}{flat}]"))
        .collect::<Vec<_>>();
    let boundary = format!(
        "box.boundary={{ x = 'periodic', y = 'wall'{} }}",
        if flat.is_empty() { "" } else { ", z = 'periodic'" }
    );
    overrides.extend([
        boundary,
        format!("gravity=[{force}, 0{flat}]"),
        "fill.0={}".into(),
        "fluid.viscosity=10".into(),
    ]);
    let mut simulation =
        rig.start(&tank(size, 1.0 / 30.0, &overrides.iter().map(String::as_str).collect::<Vec<_>>()));
    for time in [0.05, 0.1, 1.0] {
        simulation.advance_to(time / viscosity).unwrap();
        let mode =
            |m: f64, y: f64| 32.0 / (PI * m).powi(3) * (m * PI * y).sin() * (-m * m * PI * PI * time).exp();
        let exact =
            |y: f64| 4.0 * y * (1.0 - y) - (0..20).map(|k| mode(f64::from(2 * k + 1), y)).sum::<f64>();
        let row = simulation.measure().unwrap();
        let worst = heights
            .iter()
            .enumerate()
            .map(|(k, &y)| (row.get(&format!("u{k}.x")) - exact(y)).abs())
            .fold(0.0, f64::max);
        assert_near(&format!("Poiseuille at {time}"), worst, 0.0, 0.02);
    }
}

fn poiseuille_flow_starts_up(rig: &Rig) {
    poiseuille(rig, "[0.4, 1]", "");
}

/// Under a free surface, friction acts along the line between particles, and depends on their arrangement by 3%.
fn a_film_runs_down_a_wall(rig: &Rig) {
    let overrides = [
        "box.boundary={ x = 'periodic', y = 'wall' }",
        "gravity=[0.4, -1]",
        "fluid.viscosity=50",
        &water(0.5, 2),
        "gauge.u.velocity=[0.1, 0.4]",
    ];
    let mut simulation = rig.start(&tank("[0.3, 0.8]", 0.025, &overrides));
    simulation.advance_to(12.0).unwrap();
    assert_near(
        "speed over Nusselt's",
        mean(record(&mut simulation, 0.1, 15.0).iter().map(|row| row.get("u.x"))) / (0.4 / 0.05 * 0.4 * 0.3),
        1.0,
        0.05,
    );
}

fn taylor_green(rig: &Rig, reynolds: f64) {
    let fill = "fill.0={ velocity = ['-cos(2*pi*x) * sin(2*pi*y)', 'sin(2*pi*x) * cos(2*pi*y)'], pressure = '-250 * (cos(4*pi*x) + cos(4*pi*y))' }";
    let mut simulation = rig.start(&tank(
        "[1, 1]",
        0.01,
        &["box.boundary=periodic", "gravity=[0, 0]", &format!("fluid.viscosity={}", 1000.0 / reynolds), fill],
    ));
    let start = simulation.measure().unwrap().kinetic();
    for row in record(&mut simulation, 0.5, 1.0) {
        let rate = (row.kinetic() / start).ln() / (2.0 * row.time());
        assert_near(&format!("decay rate at Re {reynolds}"), rate / (-2.0 * TAU * TAU / reynolds), 1.0, 0.05);
    }
}

fn taylor_green_vortices_decay(rig: &Rig) {
    taylor_green(rig, 100.0);
}

fn a_standing_wave_keeps_its_period_and_height(rig: &Rig) {
    let frequency = (G * PI * (PI / 2.0).tanh()).sqrt();
    let speed = 0.05 * frequency / (PI / 2.0).sinh();
    let velocity =
        format!("fill.0.velocity=['-{speed} * cosh(pi*y) * sin(pi*x)', '{speed} * sinh(pi*y) * cos(pi*x)']");
    for preset in ["accurate", "interactive"] {
        let mut simulation = rig.start(&tank(
            "[1, 0.8]",
            0.02,
            &[&water(0.5, 2), &velocity, &format!("fluid.preset={preset}")],
        ));
        let center = |k: u32| {
            simulation.advance_to(0.05 * f64::from(k)).unwrap();
            (simulation.time(), mean(simulation.snapshot().unwrap().positions().iter().map(|point| point[0])))
        };
        let (period, loss) = fit_ringing(&(0..=130).map(center).collect::<Vec<_>>(), TAU / frequency);
        assert_near(&format!("{preset}: period"), period * frequency / TAU, 1.0, 0.02);
        assert_near(&format!("{preset}: loss a period"), loss, 0.0, 0.05);
    }
}

/// A weightless drop of water, `across` spacings in radius, set ringing in its lowest mode.
fn drop(rig: &Rig, dimensions: usize, across: f64) {
    let (radius, tension, d) = (0.01f64, 0.072, dimensions as f64);
    let list = |items: [&str; 3]| format!("[{}]", items[..dimensions].join(", "));
    let expected = TAU / ((2.0 * d + 2.0) * tension / (1000.0 * radius.powi(3))).sqrt();
    let overrides = [
        &*format!("box.origin={}", list(["-0.02"; 3])),
        &format!("gravity={}", list(["0"; 3])),
        &format!("fill.0.region.sphere={{ center = {}, radius = {radius} }}", list(["0"; 3])),
        &format!("fill.0.velocity={}", list(["'2 * x'", "'-2 * y'", "0"])),
        &format!("gauge.p.pressure={}", list(["0"; 3])),
        "box.boundary=open",
        "fluid.surface_tension=0.072",
    ];
    let (mut simulation, mut pressures) =
        (rig.start(&tank(&list(["0.04"; 3]), radius / across, &overrides)), Vec::new());
    let shape = |k: u32| {
        pressures.extend(
            record(&mut simulation, expected / 200.0, expected * f64::from(k) / 20.0)
                .iter()
                .map(|row| row.get("p")),
        );
        (
            simulation.time(),
            mean(
                simulation
                    .snapshot()
                    .unwrap()
                    .positions()
                    .iter()
                    .map(|point| point[0].powi(2) - point[1].powi(2)),
            ),
        )
    };
    let (period, loss) = fit_ringing(&(1..=50).map(shape).collect::<Vec<_>>(), expected);
    assert_near(&format!("{dimensions}D drop of {across}: period"), period / expected, 1.0, 0.05);
    // The numerical viscosity that calms a surface under tension takes about 40% at 15 spacings.
    assert_near("loss a period", loss, 0.3, 0.25);
    assert_near(
        "Laplace pressure",
        mean(pressures[200..].iter().copied()) / ((d - 1.0) * tension / radius),
        1.0,
        0.05,
    );
    assert_eq!(simulation.measure().unwrap().get("outflow"), 0.0);
}

fn a_disc_rings_and_has_laplace_s_pressure(rig: &Rig) {
    drop(rig, 2, 15.0);
    drop(rig, 2, 25.0);
}

fn a_spinning_blob_of_honey_keeps_spinning(rig: &Rig) {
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
    // Friction that ignored the line between particles would stop it within a tenth of this time.
    assert_near("angular momentum", 1.0 / spin(0.0) * spin(2.0), 1.0, 0.03);
}

pub mod large {
    use super::*;

    pub const TESTS: [Test; 4] = named![
        a_column_in_three_dimensions,
        poiseuille_flow_in_three_dimensions,
        taylor_green_at_other_reynolds_numbers,
        a_sphere_rings
    ];

    fn a_column_in_three_dimensions(rig: &Rig) {
        hydrostatic(rig, "[0.8, 0.8, 0.7]", 3, 0.64);
    }

    fn poiseuille_flow_in_three_dimensions(rig: &Rig) {
        poiseuille(rig, "[0.3, 1, 0.3]", ", 0");
    }

    fn taylor_green_at_other_reynolds_numbers(rig: &Rig) {
        taylor_green(rig, 50.0);
        taylor_green(rig, 200.0);
    }

    fn a_sphere_rings(rig: &Rig) {
        drop(rig, 3, 15.0);
        drop(rig, 3, 20.0);
    }
}
