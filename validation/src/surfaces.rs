//! Flows with a free surface.

use std::f64::consts::{PI, TAU};

use meniscus_engine::Simulation;

use crate::Result;
use crate::fitting::{mean, ringing, slope};
use crate::flows::{G, filled_to};
use crate::trial::{Points, Trial, along, value, watch};

/// Under a free surface, friction acts along the line between particles, and depends on their arrangement by 3%.
pub(crate) fn film(trial: &mut Trial) -> Result {
    let overrides = [
        "box.boundary={ x = 'periodic', y = 'wall' }",
        "gravity=[0.4, -1]",
        "fluid.viscosity=50",
        &filled_to(0.5, 2),
        "gauge.u.velocity=[0.1, 0.4]",
    ];
    let mut simulation = trial.tank("[0.3, 0.8]", 0.025, &overrides)?;
    simulation.advance_to(12.0)?;
    let (rows, expected) = (watch(&mut simulation, 0.1, 15.0, Simulation::measure)?, 0.4 / 0.05 * 0.4 * 0.3);
    trial.compare("speed", mean(rows.iter().map(|row| value(&row.1, "u.x"))), expected, 0.05 * expected);
    Ok(())
}

fn mean_over_particles(simulation: &mut Simulation, of: impl Fn(&[f64; 3]) -> f64) -> Result<f64> {
    Ok(mean(simulation.snapshot()?.positions().iter().map(of)))
}

pub(crate) fn standing_wave(trial: &mut Trial) -> Result {
    let frequency = (G * PI * (PI / 2.0).tanh()).sqrt();
    let (speed, expected) = (0.05 * frequency / (PI / 2.0).sinh(), TAU / frequency);
    let velocity =
        format!("fill.0.velocity=['-{speed} * cosh(pi*y) * sin(pi*x)', '{speed} * sinh(pi*y) * cos(pi*x)']");
    for preset in ["accurate", "interactive"] {
        let mut simulation = trial.tank(
            "[1, 0.8]",
            0.02,
            &[&filled_to(0.5, 2), &velocity, &format!("fluid.preset={preset}")],
        )?;
        let centers = watch(&mut simulation, 0.05, 6.5, |simulation| {
            mean_over_particles(simulation, |point| point[0] - 0.5)
        })?;
        let (period, loss) = ringing(&centers, expected);
        trial.compare(format!("{preset}: period"), period, expected, 0.02 * expected);
        trial.compare(format!("{preset}: loss a period"), loss, 0.0, 0.05);
        // The first moment of a surface of height 0.05 cos(πx), over the depth.
        let exact = along(&centers, |time| -0.2 / (PI * PI) * (frequency * time).sin());
        trial.plot(&format!("wave, {preset}"), ["s", "centre of mass in m"], centers, exact);
    }
    Ok(())
}

/// The front of a column that is a wide and 2a high. Times are in √(a/2g), and places in a.
pub(crate) fn surge(trial: &mut Trial) -> Result {
    let (width, spacing) = (0.146, 0.146 / 20.0);
    let mut simulation =
        trial.tank("[0.876, 0.4]", spacing, &["fill.0.region.box={ min = [0, 0], max = [0.146, 0.292] }"])?;
    let unit = (width / (2.0 * G)).sqrt();
    let farthest = |simulation: &mut Simulation| {
        Ok(simulation.snapshot()?.positions().iter().map(|point| point[0]).fold(0.0, f64::max))
    };
    let front = watch(&mut simulation, 0.05 * unit, 3.05 * unit, farthest)?;
    let front: Points =
        front.into_iter().map(|(time, place)| (time / unit, (place + spacing / 2.0) / width)).collect();
    let late: Points = front.iter().copied().filter(|point| (1.5..2.9).contains(&point.0)).collect();
    trial.compare("speed of the front", slope(&late), 1.37, 0.07 * 1.37);
    let (middle, place) = (mean(late.iter().map(|point| point.0)), mean(late.iter().map(|point| point.1)));
    trial.plot(
        "surge, and its slope",
        ["time over √(a/2g)", "front over a"],
        front,
        along(&late, |time| place + 1.37 * (time - middle)),
    );
    Ok(())
}

/// Weightless drops of water, so many spacings in radius, set ringing in their lowest mode.
pub(crate) fn drop(trial: &mut Trial, dimensions: usize, sizes: [f64; 2]) -> Result {
    let (radius, tension, d) = (0.01f64, 0.072, dimensions as f64);
    let list = |items: [&str; 3]| format!("[{}]", items[..dimensions].join(", "));
    let (expected, laplace) =
        (TAU / ((2.0 * d + 2.0) * tension / (1000.0 * radius.powi(3))).sqrt(), (d - 1.0) * tension / radius);
    let overrides = [
        &*format!("box.origin={}", list(["-0.02"; 3])),
        &format!("gravity={}", list(["0"; 3])),
        &format!("fill.0.region.sphere={{ center = {}, radius = {radius} }}", list(["0"; 3])),
        &format!("fill.0.velocity={}", list(["'2 * x'", "'-2 * y'", "0"])),
        &format!("gauge.p.pressure={}", list(["0"; 3])),
        "box.boundary=open",
        "fluid.surface_tension=0.072",
    ];
    for across in sizes {
        let mut simulation = trial.tank(&list(["0.04"; 3]), radius / across, &overrides)?;
        let (mut pressures, mut shapes) = (Vec::new(), Points::new());
        for k in 1..=50 {
            pressures.extend(watch(
                &mut simulation,
                expected / 200.0,
                expected * f64::from(k) / 20.0,
                Simulation::measure,
            )?);
            shapes.push((
                simulation.time(),
                mean_over_particles(&mut simulation, |point| {
                    (point[0].powi(2) - point[1].powi(2)) / radius.powi(2)
                })?,
            ));
        }
        let (period, loss) = ringing(&shapes, expected);
        trial.compare(format!("period at {across} spacings"), period, expected, 0.05 * expected);
        // The numerical viscosity that calms a surface under tension takes about 40% at 15 spacings.
        trial.compare("loss a period, all of it numerical", loss, 0.3, 0.25);
        trial.compare(
            "pressure",
            mean(pressures[200..].iter().map(|row| value(&row.1, "p"))),
            laplace,
            0.05 * laplace,
        );
        trial.compare(
            "particles lost",
            value(&simulation.measure()?, "outflow") / (radius / across).powf(d),
            0.0,
            0.1,
        );
        // A strain of 2 t makes x² − y² grow at 8 ⟨x²⟩, and ⟨x²⟩ is R² / (d + 2).
        let exact = along(&shapes, |time| 8.0 / (d + 2.0) * expected / TAU * (TAU * time / expected).sin());
        trial.plot(&format!("drop of {across}"), ["s", "elongation"], shapes, exact);
    }
    Ok(())
}
