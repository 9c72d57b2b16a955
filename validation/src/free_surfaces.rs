//! Checks of SPH flows with a free surface.

use std::f64::consts::{PI, TAU};

use meniscus_engine::Simulation;

use crate::Result;
use crate::context::{CheckContext, Points, Series, evaluate_at, sample_every, value};
use crate::fitting::{fit_damped_sine, mean, slope};
use crate::flows::{G, filled_to};

/// The speed of a viscous film on an incline. Near a free surface the viscous force acts along the line
/// between two particles, so it varies by 3% with their arrangement.
pub(crate) fn film(context: &mut CheckContext) -> Result {
    let overrides = [
        "box.boundary={ x = 'periodic', y = 'wall' }",
        "gravity=[0.4, -1]",
        "fluid.viscosity=50",
        &filled_to(0.5, 2),
        "gauge.u.velocity=[0.1, 0.4]",
    ];
    let mut simulation = context.tank("[0.3, 0.8]", 0.025, &overrides)?;
    simulation.advance_to(12.0)?;
    let rows = sample_every(&mut simulation, 0.1, 15.0, Simulation::measure)?;
    let expected = 0.4 / 0.05 * 0.4 * 0.3;
    context.compare("speed", mean(rows.iter().map(|row| value(&row.1, "u.x"))), expected, 0.05 * expected);
    Ok(())
}

fn mean_over_particles(simulation: &mut Simulation, of: impl Fn(&[f64; 3]) -> f64) -> Result<f64> {
    Ok(mean(simulation.snapshot()?.positions().iter().map(of)))
}

/// The period and damping of the lowest sloshing mode, against linear wave theory.
pub(crate) fn standing_wave(context: &mut CheckContext) -> Result {
    let frequency = (G * PI * (PI / 2.0).tanh()).sqrt();
    let speed = 0.05 * frequency / (PI / 2.0).sinh();
    let expected = TAU / frequency;
    let velocity =
        format!("fill.0.velocity=['-{speed} * cosh(pi*y) * sin(pi*x)', '{speed} * sinh(pi*y) * cos(pi*x)']");
    for preset in ["accurate", "interactive"] {
        let mut simulation = context.tank(
            "[1, 0.8]",
            0.02,
            &[&filled_to(0.5, 2), &velocity, &format!("fluid.preset={preset}")],
        )?;
        let centers = sample_every(&mut simulation, 0.05, 6.5, |simulation| {
            mean_over_particles(simulation, |point| point[0] - 0.5)
        })?;
        let (period, loss) = fit_damped_sine(&centers, expected);
        context.compare(format!("{preset}: period"), period, expected, 0.02 * expected);
        context.compare(format!("{preset}: amplitude lost per period"), loss, 0.0, 0.03);
        // The center of mass under a surface wave of height 0.05 cos(πx): its first moment divided
        // by the depth.
        let exact = evaluate_at(&centers, |time| -0.2 / (PI * PI) * (frequency * time).sin());
        context.plot(&format!("wave, {preset}"), ["s", "center of mass in m"], centers, exact);
    }
    Ok(())
}

/// Regular waves from a piston, against Biesel's linear theory, in 20 spacings of depth. They are 1.94 m long.
pub(crate) fn piston_waves(context: &mut CheckContext) -> Result {
    let mut simulation = context.start_text(
        "box = { size = [11, 0.7], boundary = { x = 'slip_wall', y = ['slip_wall', 'open'] } }
         fluid.spacing = 0.02
         fill = [{ region.box = { min = [0.2, 0], max = [11, 0.4] } }]
         gauge = { near.height = 1.2, far.height = 6.02 }
         [[solid]]
         shape.box = { min = [0.05, -0.1], max = [0.2, 0.7] }
         motion.sine = { amplitude = [0.03, 0], period = 1.2, ramp = 1.2 }
         slip = true
         [[solid]] # a beach
         shape.box = { min = [7, -0.6], max = [12, 0.3] }
         rotation = '7 deg'
         slip = true",
    )?;
    let rows = Series::record(&mut simulation, [8.4, 12.0], 180)?;
    for (gauge, place, tolerance) in [("near", "near the piston", 0.05), ("far", "three wavelengths on", 0.1)]
    {
        let levels = rows.points(gauge);
        let crest_to_trough = |period: &[(f64, f64)]| {
            let levels = period.iter().map(|point| point.1);
            levels.clone().fold(f64::MIN, f64::max) - levels.fold(f64::MAX, f64::min)
        };
        let height = mean(levels.chunks_exact(60).map(crest_to_trough));
        context.compare_relative(format!("wave height {place}"), height, 0.0744, tolerance);
        context.plot(&format!("waves {place}"), ["s", "depth in m"], levels, Vec::new());
    }
    Ok(())
}

/// The front of a collapsing water column of width a and height 2a. Times are in √(a/2g), and positions in a.
pub(crate) fn surge(context: &mut CheckContext) -> Result {
    let width = 0.146;
    let spacing = 0.146 / 20.0;
    let mut simulation = context.tank(
        "[0.876, 0.4]",
        spacing,
        &["fill.0.region.box={ min = [0, 0], max = [0.146, 0.292] }"],
    )?;
    let unit = (width / (2.0 * G)).sqrt();
    let farthest = |simulation: &mut Simulation| {
        Ok(simulation.snapshot()?.positions().iter().map(|point| point[0]).fold(0.0, f64::max))
    };
    let front = sample_every(&mut simulation, 0.05 * unit, 3.05 * unit, farthest)?;
    let front: Points =
        front.into_iter().map(|(time, position)| (time / unit, (position + spacing / 2.0) / width)).collect();
    let late: Points = front.iter().copied().filter(|point| (1.5..2.9).contains(&point.0)).collect();
    context.compare("speed of the front", slope(&late), 1.37, 0.07 * 1.37);
    let (middle, position) = (mean(late.iter().map(|point| point.0)), mean(late.iter().map(|point| point.1)));
    context.plot(
        "surge, and its slope",
        ["time / √(a/2g)", "front / a"],
        front,
        evaluate_at(&late, |time| position + 1.37 * (time - middle)),
    );
    Ok(())
}

/// Weightless water drops that oscillate in their lowest mode. `sizes` are their radii in particle spacings.
pub(crate) fn drop(context: &mut CheckContext, dimensions: usize, sizes: [f64; 2]) -> Result {
    let radius = 0.01f64;
    let tension = 0.072;
    let d = dimensions as f64;
    let list = |items: [&str; 3]| format!("[{}]", items[..dimensions].join(", "));
    let expected = TAU / ((2.0 * d + 2.0) * tension / (1000.0 * radius.powi(3))).sqrt();
    let laplace = (d - 1.0) * tension / radius;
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
        let mut simulation = context.tank(&list(["0.04"; 3]), radius / across, &overrides)?;
        let mut pressures = Vec::new();
        let mut shapes = Points::new();
        for k in 1..=50 {
            pressures.extend(sample_every(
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
        let (period, loss) = fit_damped_sine(&shapes, expected);
        context.compare(
            format!("period at a radius of {across} spacings"),
            period,
            expected,
            0.05 * expected,
        );
        // The numerical viscosity that stabilizes surface tension damps less as the spacing shrinks.
        context.compare(
            "amplitude lost per period (numerical damping)",
            loss,
            0.0,
            0.15 * (25.0 / across).powf(0.75),
        );
        context.compare(
            "pressure",
            mean(pressures[200..].iter().map(|row| value(&row.1, "p"))),
            laplace,
            0.05 * laplace,
        );
        context.compare(
            "particles lost",
            value(&simulation.measure()?, "outflow") / (radius / across).powf(d),
            0.0,
            0.1,
        );
        // A strain of 2t makes ⟨x² − y²⟩ grow at the rate 8 ⟨x²⟩, and ⟨x²⟩ is R² / (d + 2).
        let exact =
            evaluate_at(&shapes, |time| 8.0 / (d + 2.0) * expected / TAU * (TAU * time / expected).sin());
        context.plot(&format!("drop, radius {across} spacings"), ["s", "elongation"], shapes, exact);
    }
    Ok(())
}
