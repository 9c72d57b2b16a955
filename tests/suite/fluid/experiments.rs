//! Flows that others have measured or computed.

use super::{G, record, tank};
use crate::rig::{Rig, RowValues, assert_near, mean, reference_folder, scene};
use crate::{Test, named};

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

/// The front of a collapsing column of width a and height 2a, as (t √(2g/a), x/a).
fn surge_front(rig: &Rig) -> Vec<(f64, f64)> {
    let width = 0.146;
    let spacing = 0.146 / 20.0;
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

/// The experiments had a gate and a rough floor, so a correct solver runs ahead of them.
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

/// Kleefsman's dam break. `tolerances` bound the RMS errors of the two heights, relative to their measured
/// peaks. Returns the pressure at the gauge P1 against time.
fn kleefsman(rig: &Rig, spacing: f64, tolerances: [f64; 2]) -> Vec<(f64, f64)> {
    let mut simulation = rig.start(&scene("dam-break", &[&format!("fluid.spacing={spacing}")]));
    let first = simulation.measure().unwrap();
    let rows = [record(&mut simulation, 0.002, 0.6), record(&mut simulation, 0.01, 6.0)].concat();
    let series = |name: &str| {
        [&first].into_iter().chain(&rows).map(|row| (row.time(), row.get(name))).collect::<Vec<_>>()
    };
    let measured = table("kleefsman_heights.csv");
    for (column, (name, tolerance)) in ["H2", "H4"].into_iter().zip(tolerances).enumerate() {
        let ours = series(name);
        let peak = measured.iter().map(|row| row[column + 1]).fold(0.0, f64::max);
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

    pub const WITH_DATA: [Test; 1] = named![kleefsman_at_20_mm];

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
