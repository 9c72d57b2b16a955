//! Checks of SPH: fluids at rest, and flows without a free surface.

use std::f64::consts::{PI, TAU};

use meniscus_engine::Simulation;

use crate::Result;
use crate::context::{CheckContext, Points, evaluate_at, sample_every, value};
use crate::fitting::{max_abs_error, mean};

pub(crate) const G: f64 = 9.81;

/// The scene override that fills the box with fluid to a depth.
pub fn filled_to(depth: f64, dimensions: usize) -> String {
    let (low, high) = ("-99, ".repeat(dimensions - 1), "99, ".repeat(dimensions - 1));
    format!("fill.0.region.box={{ min = [{low}0], max = [{high}{depth}] }}")
}

fn as_strs(overrides: &[String]) -> Vec<&str> {
    overrides.iter().map(String::as_str).collect()
}

/// The pressure profile, floor force and level of still water, ten seconds after the start.
pub(crate) fn hydrostatic(context: &mut CheckContext, dimensions: usize) -> Result {
    let (size, floor, up) = [("[1, 0.7]", 1.0, "y"), ("[0.8, 0.8, 0.7]", 0.64, "z")][dimensions - 2];
    let depth = 0.5;
    let spacing = 0.02;
    let across = "0.1, ".repeat(dimensions - 1);
    let heights = [0.0, 0.1, 0.25, 0.4];
    let mut overrides = vec![
        filled_to(depth, dimensions),
        format!("gauge.floor.force={up}_min"),
        format!("gauge.level.height=[{across}]"),
    ];
    overrides.extend(
        heights.iter().enumerate().map(|(k, height)| format!("gauge.p{k}.pressure=[{across}{height}]")),
    );
    let mut simulation = context.tank(size, spacing, &as_strs(&overrides))?;
    context.compare("volume", value(&simulation.measure()?, "volume"), floor * depth, 1e-4 * floor * depth);
    let row = simulation.advance_to(10.0).and_then(|_| simulation.measure())?;
    let frame = simulation.snapshot()?;
    let pressure = |k| value(&row, &format!("p{k}")) / (1000.0 * G * depth);
    let measured: Points = heights.into_iter().enumerate().map(|(k, height)| (height, pressure(k))).collect();
    let expected = evaluate_at(&measured, |height| 1.0 - height / depth);
    let weight = 1000.0 * G * floor * depth;
    context.compare(
        "largest pressure error, relative to the pressure at the floor",
        max_abs_error(&measured, &expected),
        0.0,
        0.02,
    );
    context.compare("force on the floor", -value(&row, &format!("floor.{up}")), weight, 0.01 * weight);
    context.compare("level", value(&row, "level"), depth, spacing / 2.0);
    context.compare("RMS speed / √gH", (2.0 * row.kinetic() / (weight * depth)).sqrt(), 0.0, 0.01);
    let lowest =
        frame.positions().iter().map(|point| point[dimensions - 1] / spacing).filter(|&height| height < 1.0);
    context.compare("height of the first layer, in spacings", mean(lowest), 0.5, 0.25);
    context.plot("hydrostatic column", ["height in m", "pressure / ρgH"], measured, expected);
    Ok(())
}

pub(crate) fn buoyancy(context: &mut CheckContext) -> Result {
    let solid = "solid.0={ name = 'ball', shape.sphere = { center = [0.2, 0.2, 0.2], radius = 0.1 } }";
    let weight = 1000.0 * G * 4.0 / 3.0 * PI * 1e-3;
    for spacing in [0.025, 0.016] {
        let mut simulation = context.tank(
            "[0.4, 0.4, 0.5]",
            spacing,
            &[&filled_to(0.4, 3), solid, "gauge.lift.force=ball", "fluid.preset=interactive"],
        )?;
        simulation.advance_to(0.3)?;
        let lifts = sample_every(&mut simulation, 0.02, 0.8, Simulation::measure)?;
        let lift = mean(lifts.iter().map(|row| value(&row.1, "lift.z")));
        context.compare(
            format!("buoyancy of a sphere in N, at a spacing of {spacing}"),
            lift,
            weight,
            0.03 * weight,
        );
    }
    Ok(())
}

/// Start-up Poiseuille flow against its series solution. Speeds are in units of the final centerline speed,
/// and times in units of width² / kinematic viscosity.
pub(crate) fn poiseuille(context: &mut CheckContext, dimensions: usize) -> Result {
    let (size, flat, third) =
        [("[0.4, 1]", "", ""), ("[0.3, 1, 0.3]", ", 0", ", z = 'periodic'")][dimensions - 2];
    let heights: [f64; 19] = std::array::from_fn(|k| (k + 1) as f64 / 20.0);
    let mut overrides = vec![
        format!("box.boundary={{ x = 'periodic', y = 'wall'{third} }}"),
        format!("gravity=[0.08, 0{flat}]"),
        "fill.0={}".into(),
        "fluid.viscosity=10".into(),
    ];
    overrides
        .extend(heights.iter().enumerate().map(|(k, y)| format!("gauge.u{k}.velocity=[0.1, {y}{flat}]")));
    let mut simulation = context.tank(size, 1.0 / 30.0, &as_strs(&overrides))?;
    for time in [0.05, 0.1, 1.0] {
        let row = simulation.advance_to(100.0 * time).and_then(|_| simulation.measure())?;
        let mode =
            |m: f64, y: f64| 32.0 / (PI * m).powi(3) * (m * PI * y).sin() * (-m * m * PI * PI * time).exp();
        let exact =
            |y: f64| 4.0 * y * (1.0 - y) - (0..20).map(|k| mode(f64::from(2 * k + 1), y)).sum::<f64>();
        let measured: Points =
            heights.into_iter().enumerate().map(|(k, y)| (y, value(&row, &format!("u{k}.x")))).collect();
        context.compare(
            format!("largest error of the speed at {time}"),
            max_abs_error(&measured, &evaluate_at(&measured, exact)),
            0.0,
            0.02,
        );
        if time == 0.1 {
            context.plot(
                "Poiseuille flow",
                ["across the channel", "speed"],
                measured,
                (0..=50).map(|k| f64::from(k) / 50.0).map(|y| (y, exact(y))).collect(),
            );
        }
    }
    Ok(())
}

/// The speed of Taylor–Green vortices in a unit box decays as exp(−8π² t / Re).
pub(crate) fn taylor_green(context: &mut CheckContext, reynolds_numbers: &[f64]) -> Result {
    let fill = "fill.0={ velocity = ['-cos(2*pi*x) * sin(2*pi*y)', 'sin(2*pi*x) * cos(2*pi*y)'], pressure = '-250 * (cos(4*pi*x) + cos(4*pi*y))' }";
    for reynolds in reynolds_numbers {
        let viscosity = format!("fluid.viscosity={}", 1000.0 / reynolds);
        let rate = 2.0 * TAU * TAU / reynolds;
        let mut simulation =
            context.tank("[1, 1]", 0.01, &["box.boundary=periodic", "gravity=[0, 0]", &viscosity, fill])?;
        let start = simulation.measure()?.kinetic();
        let speeds = sample_every(&mut simulation, 0.1, 1.0, |simulation| {
            Ok((simulation.measure()?.kinetic() / start).sqrt())
        })?;
        for (time, speed) in [speeds[4], speeds[9]] {
            context.compare(
                format!("decay rate at Re {reynolds}, to {time:.1} s"),
                -speed.ln() / time,
                rate,
                0.05 * rate,
            );
        }
        context.plot(
            &format!("vortices at Re {reynolds}"),
            ["s", "speed"],
            speeds.clone(),
            evaluate_at(&speeds, |time| (-rate * time).exp()),
        );
    }
    Ok(())
}

/// Ghia et al. (1982), tables I and II, for Re 100: u along x = 0.5, and v along y = 0.5.
#[rustfmt::skip]
const GHIA: [[(f64, f64); 15]; 2] = [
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

/// The lid-driven cavity at Re 100, with `across` particles along each side.
pub(crate) fn cavity(context: &mut CheckContext, across: f64, tolerance: f64) -> Result {
    let mut overrides: Vec<_> = [
        "box={ size = [1, 1], wall_velocity.y_max = [1, 0] }",
        "gravity=[0, 0]",
        "fill.0={}",
        "fluid.viscosity=10",
    ]
    .map(String::from)
    .into();
    overrides.extend(
        GHIA[0].iter().enumerate().map(|(k, point)| format!("gauge.x{k}.velocity=[0.5, {}]", point.0)),
    );
    overrides.extend(
        GHIA[1].iter().enumerate().map(|(k, point)| format!("gauge.y{k}.velocity=[{}, 0.5]", point.0)),
    );
    let mut simulation = context.tank("[1, 1]", 1.0 / across, &as_strs(&overrides))?;
    let row = simulation.advance_to(15.0).and_then(|_| simulation.measure())?;
    for (axis, expected) in ["x", "y"].into_iter().zip(GHIA) {
        let measured: Points = expected
            .iter()
            .enumerate()
            .map(|(k, point)| (point.0, value(&row, &format!("{axis}{k}.{axis}"))))
            .collect();
        context.compare(
            format!("largest error of the velocity along {axis}"),
            max_abs_error(&measured, &expected),
            0.0,
            tolerance,
        );
        context.plot(
            &format!("cavity at {across}²"),
            ["across the middle", &format!("velocity along {axis}")],
            measured,
            expected.into(),
        );
    }
    Ok(())
}
