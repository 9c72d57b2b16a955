//! Flows that others have measured or computed.

use super::{G, record, tank};
use crate::rig::{Rig, Row, assert_near, mean, reference_folder, scene};
use crate::{Test, named};

pub const TESTS: [Test; 2] = named![a_surge_front_runs_at_the_measured_speed, the_cavity_agrees_with_ghia];
pub const WITH_DATA: [Test; 2] = named![a_surge_front_follows_the_experiments, kleefsman_at_50_mm];

fn table(name: &str) -> Vec<Vec<f64>> {
    let text = std::fs::read_to_string(reference_folder().unwrap().join("fluid").join(name)).unwrap();
    text.lines()
        .skip(1)
        .map(|line| line.split(',').map(|cell| cell.trim().parse().unwrap()).collect())
        .collect()
}

fn interpolate(samples: &[(f64, f64)], x: f64) -> f64 {
    let next = samples.partition_point(|sample| sample.0 < x).clamp(1, samples.len() - 1);
    let (a, b) = (samples[next - 1], samples[next]);
    a.1 + (b.1 - a.1) * (x - a.0) / (b.0 - a.0)
}

/// The front of a column a wide and 2a high, as (t √(2g/a), x/a).
fn surge_front(rig: &Rig) -> Vec<(f64, f64)> {
    let (width, spacing) = (0.146, 0.146 / 20.0);
    let mut simulation = rig.start(&tank(
        "[0.876, 0.4]",
        spacing,
        &["fill.0.region.box={ min = [0, 0], max = [0.146, 0.292] }"],
    ));
    let front = |k: u32| {
        simulation.advance_to(0.05 * f64::from(k) / (2.0 * G / width).sqrt()).unwrap();
        let front =
            simulation.snapshot().unwrap().positions().iter().map(|point| point[0]).fold(0.0, f64::max);
        (simulation.time() * (2.0 * G / width).sqrt(), (front + spacing / 2.0) / width)
    };
    (0..=61).map(front).collect()
}

/// Martin and Moyce, Phil. Trans. R. Soc. A 244, 312 (1952).
fn a_surge_front_runs_at_the_measured_speed(rig: &Rig) {
    let late: Vec<_> = surge_front(rig).into_iter().filter(|point| (1.5..2.9).contains(&point.0)).collect();
    let middle = mean(late.iter().map(|point| point.0));
    let slope = mean(late.iter().map(|point| (point.0 - middle) * point.1))
        / mean(late.iter().map(|point| (point.0 - middle).powi(2)));
    assert_near("speed of the front", slope, 1.37, 0.07 * 1.37);
}

/// The experiments had a gate and a rough floor, so a right solver runs ahead of them.
fn a_surge_front_follows_the_experiments(rig: &Rig) {
    let front = surge_front(rig);
    for (name, lead, tolerance) in [
        ("martin_moyce_a1.125in", 0.1, 0.15),
        ("martin_moyce_a2.25in", 0.1, 0.15),
        ("koshizuka_oka", 0.1, 0.15),
        ("peer_mps_simulation", 0.0, 0.08),
    ] {
        let leads: Vec<_> = table(&format!("dambreak2d_front_{name}.csv"))
            .iter()
            .filter(|row| row[0] < 3.0)
            .map(|row| interpolate(&front, row[0]) / row[1] - 1.0)
            .collect();
        assert_near(
            &format!("least lead over {name}"),
            leads.iter().copied().fold(9.0, f64::min),
            lead,
            tolerance,
        );
        assert_near(
            &format!("most lead over {name}"),
            leads.iter().copied().fold(-9.0, f64::max),
            lead,
            tolerance,
        );
    }
}

/// Ghia, Ghia and Shin, J. Comput. Phys. 48, 387 (1982), tables I and II: u along x = 0.5, and v along y = 0.5.
#[rustfmt::skip]
const GHIA_100: [[(f64, f64); 15]; 2] = [
    [
        (0.0547, -0.03717), (0.0625, -0.04192), (0.0703, -0.04775), (0.1016, -0.06434), (0.1719, -0.1015),
        (0.2813, -0.15662), (0.4531, -0.2109), (0.5, -0.20581), (0.6172, -0.13641), (0.7344, 0.00332),
        (0.8516, 0.23151), (0.9531, 0.68717), (0.9609, 0.73722), (0.9688, 0.78871), (0.9766, 0.84123),
    ],
    [
        (0.0625, 0.09233), (0.0703, 0.10091), (0.0781, 0.1089), (0.0938, 0.12317), (0.1563, 0.16077),
        (0.2266, 0.17507), (0.2344, 0.17527), (0.5, 0.05454), (0.8047, -0.24533), (0.8594, -0.22445),
        (0.9063, -0.16914), (0.9453, -0.10313), (0.9531, -0.08864), (0.9609, -0.07391), (0.9688, -0.05906),
    ],
];

fn cavity(rig: &Rig, across: f64, tolerance: f64) {
    let mut overrides = vec![
        "box={ size = [1, 1], wall_velocity.y_max = [1, 0] }".into(),
        "gravity=[0, 0]".into(),
        "fill.0={}".into(),
        "fluid.viscosity=10".to_string(),
    ];
    overrides.extend(
        GHIA_100[0].iter().enumerate().map(|(k, point)| format!("gauge.x{k}.velocity=[0.5, {}]", point.0)),
    );
    overrides.extend(
        GHIA_100[1].iter().enumerate().map(|(k, point)| format!("gauge.y{k}.velocity=[{}, 0.5]", point.0)),
    );
    let mut simulation =
        rig.start(&tank("[1, 1]", 1.0 / across, &overrides.iter().map(String::as_str).collect::<Vec<_>>()));
    let row = record(&mut simulation, 15.0, 15.0).remove(0);
    for (axis, points) in ["x", "y"].into_iter().zip(GHIA_100) {
        let worst = points
            .iter()
            .enumerate()
            .map(|(k, point)| (row.get(&format!("{axis}{k}.{axis}")) - point.1).abs())
            .fold(0.0, f64::max);
        assert_near(&format!("worst error of the velocity along {axis} at {across}²"), worst, 0.0, tolerance);
    }
}

fn the_cavity_agrees_with_ghia(rig: &Rig) {
    cavity(rig, 50.0, 0.04);
}

/// `tolerances` are for the rms errors of the two heights, over their measured peaks.
fn kleefsman(rig: &Rig, spacing: f64, tolerances: [f64; 2]) -> Vec<(f64, f64)> {
    let mut simulation = rig.start(&scene("dam-break", &[&format!("fluid.spacing={spacing}")]));
    let (first, rows) = (
        simulation.measure().unwrap(),
        [record(&mut simulation, 0.002, 0.6), record(&mut simulation, 0.01, 6.0)].concat(),
    );
    let series = |name: &str| {
        [&first].into_iter().chain(&rows).map(|row| (row.time(), row.get(name))).collect::<Vec<_>>()
    };
    let measured = table("kleefsman_heights.csv");
    for (column, (name, tolerance)) in ["H2", "H4"].into_iter().zip(tolerances).enumerate() {
        let (ours, peak) = (series(name), measured.iter().map(|row| row[column + 1]).fold(0.0, f64::max));
        let rms =
            mean(measured.iter().map(|row| (interpolate(&ours, row[0]) - row[column + 1]).powi(2))).sqrt();
        assert_near(&format!("{name} at {spacing}: rms over the peak"), rms / peak, 0.0, tolerance);
    }
    let is_inside = |&[x, y, z]: &[f64; 3]| (0.0..3.22).contains(&x) && (0.0..1.0).contains(&y) && z > 0.0;
    assert!(simulation.snapshot().unwrap().positions().iter().all(is_inside));
    series("P1")
}

fn kleefsman_at_50_mm(rig: &Rig) {
    kleefsman(rig, 0.05, [0.12, 0.08]);
}

pub mod large {
    use super::*;

    pub const TESTS: [Test; 1] = named![the_cavity_at_100_by_100];
    pub const WITH_DATA: [Test; 1] = named![kleefsman_at_20_mm];

    fn the_cavity_at_100_by_100(rig: &Rig) {
        cavity(rig, 100.0, 0.02);
    }

    fn kleefsman_at_20_mm(rig: &Rig) {
        let pressure = kleefsman(rig, 0.02, [0.10, 0.06]);
        assert_near(
            "arrival at P1",
            pressure.iter().find(|sample| sample.1 > 1000.0).unwrap().0,
            0.395,
            0.03,
        );
        assert_near(
            "integral at P1",
            pressure
                .windows(2)
                .map(|pair| (pair[1].0 - pair[0].0) * (pair[0].1 + pair[1].1) / 2.0)
                .sum::<f64>()
                / 13.4e3,
            1.0,
            0.15,
        );
        assert_near(
            "peak at P1",
            pressure.iter().map(|sample| sample.1).fold(0.0, f64::max) / 11.2e3,
            1.0,
            0.3,
        );
    }
}
