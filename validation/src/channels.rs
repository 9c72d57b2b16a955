//! Checks of SPH flows through inlets and outlets, and over a rough bed.

use std::f64::consts::TAU;

use meniscus_engine::Simulation;

use crate::Result;
use crate::context::{CheckContext, Series, sample_every, value};
use crate::fitting::mean;
use crate::flows::G;
use crate::meshes::{start_with_mesh, tube};

/// Laminar flow at Re 10 from a uniform inlet: between plates in 2D, and through a square duct in 3D.
pub(crate) fn duct(context: &mut CheckContext, dimensions: usize) -> Result {
    // The speed on the axis, and the pressure gradient in μ U / w², in units of the mean speed U.
    let (peak, gradient) = if dimensions == 3 { (2.096, 28.45) } else { (1.5, 12.0) };
    let (third, middle, size) =
        if dimensions == 3 { (", 0.1", ", 0.05", "[0.1, 0.1]") } else { ("", "", "0.1") };
    let mut simulation = context.start_text(&format!(
        "gravity = [0, 0{zero}]
         box = {{ size = [0.5, 0.1{third}], boundary.x = ['wall', 'open'] }}
         fluid = {{ spacing = 0.005, viscosity = 1 }}
         fill = [{{}}]
         inlet = [{{ position = [0, 0.05{middle}], direction = [1, 0{zero}], size = {size}, velocity = 0.1 }}]
         gauge = {{ u.velocity = [0.27, 0.05{middle}], a.pressure = [0.17, 0.05{middle}], b.pressure = [0.37, 0.05{middle}] }}",
        zero = ", 0".repeat(dimensions - 2),
    ))?;
    let rows = Series::record(&mut simulation, [5.0, 7.0], 200)?;
    context.compare_relative("speed on the axis", rows.mean("u.x"), peak * 0.1, 0.03);
    context.compare_relative(
        "pressure drop",
        rows.mean("a") - rows.mean("b"),
        gradient * 0.1 / 0.01 * 0.2,
        0.05,
    );
    context.compare_relative("volume", rows.mean("volume"), 0.5 * 0.1_f64.powi(dimensions as i32 - 1), 0.01);
    Ok(())
}

/// Laminar flow at Re 10 from a uniform inlet, through a round pipe that is ten spacings wide.
pub(crate) fn pipe(context: &mut CheckContext) -> Result {
    let scene = "gravity = [0, 0, 0]
         box = { size = [0.16, 0.16, 0.5], origin = [-0.08, -0.08, 0], boundary.z = ['wall', 'open'] }
         fluid = { spacing = 0.01, viscosity = 1 }
         solid = [{ name = 'pipe' }]
         fill = [{ region.cylinder = { from = [0, 0, 0], to = [0, 0, 0.5], radius = 0.05 } }]
         inlet = [{ position = [0, 0, 0], direction = [0, 0, 1], radius = 0.05, velocity = 0.1 }]
         gauge = { u.velocity = [0, 0, 0.27], a.pressure = [0, 0, 0.17], b.pressure = [0, 0, 0.37] }";
    let mut simulation = start_with_mesh(context, scene, &tube(0.05, [-0.01, 0.51]))?;
    let rows = Series::record(&mut simulation, [6.0, 10.0], 200)?;
    context.compare_relative("speed on the axis", rows.mean("u.z"), 0.2, 0.03);
    context.compare_relative("pressure drop", rows.mean("a") - rows.mean("b"), 64.0, 0.05);
    context.compare_relative("volume", rows.mean("volume"), TAU / 2.0 * 0.05 * 0.05 * 0.5, 0.01);
    Ok(())
}

/// A level reach between an inlet and a tailwater; then a closed basin that follows a tide in and out.
pub(crate) fn tailwater(context: &mut CheckContext, dimensions: usize) -> Result {
    let spacing = 0.02;
    let y = |value: &str| if dimensions == 3 { format!("{value}, ") } else { String::new() };
    let (zero, width, middle) = (y("0"), y("0.12"), y("0.06"));
    let reach = |speed: f64, level: &str, inlet: &str| {
        format!(
            "box = {{ size = [1.1, {width}0.4], boundary = 'slip_wall' }}
             fluid.spacing = {spacing}
             fill = [{{ region.box = {{ min = [0, {zero}0], max = [1, {width}0.2] }}, velocity = [{speed}, {zero}0] }}]
             outlet = [{{ shape.box = {{ min = [1, {zero}0], max = [1.1, {width}0.4] }}, level = {level} }}]
             gauge = {{ level.height = [0.5, {middle}], u.velocity = [0.5, {middle}0.1] }}
             {inlet}"
        )
    };
    let size = if dimensions == 3 { "[0.12, 0.2]" } else { "0.2" };
    let inlet = format!(
        "inlet = [{{ position = [0, {middle}0.1], direction = [1, {zero}0], size = {size}, velocity = 0.3 }}]"
    );
    let rows = Series::record(&mut context.start_text(&reach(0.3, "0.2", &inlet))?, [4.0, 7.0], 100)?;
    context.compare("level of a reach", rows.mean("level"), 0.2, spacing / 2.0);
    context.compare_relative("its speed", rows.mean("u.x"), 0.3, 0.03);

    // The tide is five times as slow as the basin's seiche.
    let mut basin = context.start_text(&reach(0.0, "'0.23 - 0.03 * cos(2 * pi * t / 14)'", ""))?;
    let mut squared_errors = Vec::new();
    for (what, time, level) in [("high", 7.0, 0.26), ("low", 14.0, 0.2)] {
        squared_errors.extend(sample_every(&mut basin, 0.1, time - 0.6, |basin| {
            let tide = 0.23 - 0.03 * (TAU * basin.time() / 14.0).cos();
            Ok((value(&basin.measure()?, "level") - tide).powi(2))
        })?);
        let rows = Series::record(&mut basin, [time - 0.5, time + 0.5], 20)?;
        context.compare(format!("level of a basin at {what} tide"), rows.mean("level"), level, spacing / 2.0);
    }
    let error = mean(squared_errors.iter().map(|sample| sample.1)).sqrt();
    context.compare("RMS error of its level in between", error, 0.0, spacing / 4.0);
    Ok(())
}

/// The built-in weir, against the discharge of a broad crest with a square edge: 0.85 × (2 H / 3)^1.5 √g.
pub(crate) fn weir(context: &mut CheckContext) -> Result {
    let rows = Series::record(&mut context.start("weir", &[])?, [5.0, 8.0], 1500)?;
    let head = rows.mean("head") - 0.2 + (0.07 / rows.mean("head")).powi(2) / (2.0 * G);
    let coefficient = 0.07 / ((2.0 * head / 3.0).powf(1.5) * G.sqrt());
    context.compare_relative("discharge coefficient", coefficient, 0.85, 0.1);
    context.compare("tailwater level", rows.mean("tail"), 0.225, 0.0125 / 2.0);
    context.compare("RMS swing of the pressure upstream", rows.unsteadiness("bed"), 0.0, 0.02);
    context.plot("weir", ["s", "thrust in N/m"], rows.points("load.x"), Vec::new());

    let mut overfall = context.start_text(
        "box = { size = [2, 0.5], boundary = { x = ['wall', 'open'], y = ['slip_wall', 'open'] } }
         fluid.spacing = 0.0125
         fill = [{ region.box = { min = [0, 0], max = [1.2, 0.33] } }]
         solid = [{ name = 'weir', shape.box = { min = [1.2, 0], max = [1.7, 0.2] }, slip = true }]
         inlet = [{ position = [0.075, 0.1], direction = [1, 0], size = 0.2, flow_rate = 0.07 }]
         gauge.load.force = 'weir'",
    )?;
    let rows = Series::record(&mut overfall, [4.0, 6.0], 1000)?;
    context.compare("RMS swing of the thrust at a free overfall", rows.unsteadiness("load.x"), 0.0, 0.05);
    Ok(())
}

/// A plane jet from a slot in a thin plate, a fifth as wide as the duct. Its pressure is 30 times what the
/// inflow's speed suggests, so the speed of sound has to follow. Von Mises' contraction coefficient is 0.616.
pub(crate) fn orifice(context: &mut CheckContext) -> Result {
    let mut simulation = context.start_text(
        "gravity = [0, 0]
         box = { size = [0.7, 0.4], boundary = { x = ['wall', 'open'], y = 'slip_wall' } }
         fluid.spacing = 0.005
         fill = [{ region.box = { min = [0, 0], max = [0.4, 0.4] } }]
         inlet = [{ position = [0, 0.2], direction = [1, 0], size = 0.4, velocity = 0.2 }]
         solid = [{ shape.box = { min = [0.4, 0], max = [0.402, 0.16] }, slip = true },
                  { shape.box = { min = [0.4, 0.24], max = [0.402, 0.4] }, slip = true }]
         gauge.p.pressure = [0.1, 0.2]",
    )?;
    let rows = Series::record(&mut simulation, [3.0, 4.0], 100)?;
    let jet_speed = (2.0 * rows.mean("p") / 1000.0 + 0.2 * 0.2).sqrt();
    context.compare_relative("contraction coefficient", 5.0 * 0.2 / jet_speed, 0.616, 0.1);
    // The elastic energy is p² V / (2 ρ c²), and the compression p / (ρ c²).
    let compression = 2.0 * rows.mean("elastic") / (rows.mean("p") * 0.4 * 0.4);
    context.compare("compression of the fluid before it", compression, 0.0, 0.02);
    Ok(())
}

/// Uniform flow, 0.2 m deep, down a slope of 1 in 1000. Manning's n is roughness^(1/6) / 26.
pub(crate) fn rough_bed(context: &mut CheckContext) -> Result {
    for (roughness, spacing) in [(0.0015, 0.02), (0.0015, 0.01), (0.02, 0.02), (0.02, 0.01)] {
        let expected = 0.2_f64.powf(2.0 / 3.0) * 0.001_f64.sqrt() * 26.0 / f64::powf(roughness, 1.0 / 6.0);
        let mut simulation = context.start_text(&format!(
            "gravity = [0.00981, -9.81]
             box = {{ size = [0.16, 0.3], boundary = {{ x = 'periodic', y = ['wall', 'open'] }}, roughness = {roughness} }}
             fluid.spacing = {spacing}
             fill = [{{ region.box = {{ min = [0, 0], max = [0.16, 0.2] }}, velocity = [{expected}, 0] }}]"
        ))?;
        // The flow settles with a time constant of about 40 s.
        let rows = Series::record(&mut simulation, [110.0, 120.0], 20)?;
        let speed = (2.0 * rows.mean("kinetic") / (1000.0 * rows.mean("volume"))).sqrt();
        context.compare_relative(
            format!("speed at a roughness of {roughness} and a spacing of {spacing}"),
            speed,
            expected,
            0.15,
        );
    }
    Ok(())
}

/// The largest distance, in spacings, from a point in the cylinder's wake to the nearest particle.
fn widest_gap(simulation: &mut Simulation, spacing: f64) -> Result<f64> {
    let frame = simulation.snapshot()?;
    let near: Vec<_> = frame
        .positions()
        .iter()
        .filter(|point| (point[0] - 1.3).abs() < 0.35 && (point[1] - 1.2).abs() < 0.2)
        .collect();
    let gap = |k: u32| {
        let (x, y) = (1.06 + 0.005 * f64::from(k % 100), 1.05 + 0.005 * f64::from(k / 100));
        near.iter().map(|point| (point[0] - x).hypot(point[1] - y)).fold(f64::INFINITY, f64::min)
    };
    Ok((0..6000).map(gap).fold(0.0, f64::max) / spacing)
}

/// A cylinder at Re 100, in a stream that is 24 diameters wide.
pub(crate) fn cylinder(context: &mut CheckContext) -> Result {
    let spacing = 0.01;
    let mut simulation = context.start_text(&format!(
        "gravity = [0, 0]
         box = {{ size = [2.6, 2.4], boundary = {{ x = ['wall', 'open'], y = 'slip_wall' }} }}
         fluid = {{ spacing = {spacing}, viscosity = 1 }}
         fill = [{{ velocity = [1, '0.7 * exp(-((x - 1.13)^2 + (y - 1.2)^2) / 0.005)'] }}]
         inlet = [{{ position = [0, 1.2], direction = [1, 0], size = 2.4, velocity = 1 }}]
         solid = [{{ name = 'c', shape.sphere = {{ center = [1, 1.2], radius = 0.05 }} }}]
         gauge.c.force = 'c'"
    ))?;
    let rows = Series::record(&mut simulation, [4.5, 7.5], 600)?;
    let lift = rows.points("c.y");
    let amplitude = |strouhal: f64| {
        let phase = |time: f64| TAU * strouhal / 0.1 * time;
        let [sine, cosine] = [f64::sin, f64::cos]
            .map(|wave| lift.iter().map(|&(time, force)| force * wave(phase(time))).sum::<f64>());
        sine.hypot(cosine)
    };
    let strouhal =
        (200..600).map(|k| 0.0005 * f64::from(k)).max_by(|&a, &b| amplitude(a).total_cmp(&amplitude(b)));
    context.compare_relative("Strouhal number", strouhal.unwrap_or(f64::NAN), 0.165, 0.05);
    context.compare_relative("drag coefficient", rows.mean("c.x") / (500.0 * 0.1), 1.35, 0.1);
    context.compare("widest gap in the wake, in spacings", widest_gap(&mut simulation, spacing)?, 0.7, 0.3);
    context.plot("cylinder", ["s", "lift in N/m"], lift, Vec::new());
    Ok(())
}
