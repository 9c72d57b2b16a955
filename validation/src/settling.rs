//! Checks of SPH with free bodies that are only a little heavier or lighter than the fluid.

use std::f64::consts::PI;

use crate::Result;
use crate::context::{CheckContext, Series};
use crate::fitting::slope;
use crate::flows::G;

/// A cylinder settles in syrup, midway between walls that are four diameters apart.
pub(crate) fn faxen(context: &mut CheckContext) -> Result {
    let k: f64 = 0.25;
    let mobility =
        -k.ln() - 0.9157 + 1.7244 * k.powi(2) - 1.7302 * k.powi(4) + 2.4056 * k.powi(6) - 4.5913 * k.powi(8);
    for density in [1050.0, 1200.0] {
        let mut simulation = context.start_text(&format!(
            "box = {{ size = [0.08, 0.3], boundary.y = ['wall', 'open'] }}
             fluid = {{ spacing = 0.0025, viscosity = 1 }}
             fill = [{{ region.box = {{ min = [0, 0], max = [0.08, 0.24] }} }}]
             solid = [{{ name = 'c', density = {density}, shape.sphere = {{ center = [0.04, 0.16], radius = 0.01 }} }}]
             gauge.c.pose = 'c'"
        ))?;
        let speed = -slope(&Series::record(&mut simulation, [0.5, 2.0], 30)?.points("c.y"));
        let expected = (density - 1000.0) * G * 0.01 * 0.01 * mobility / 4.0;
        context.compare_relative(format!("speed at {density} kg/m³"), speed, expected, 0.1);
    }
    Ok(())
}

/// Bodies that are 1% heavy, 1% light and neutral, let go in still water. Without viscosity they would
/// accelerate at g Δρ / (ρ + the added mass); the numerical viscosity takes about a sixth off the distance.
pub(crate) fn near_neutral(context: &mut CheckContext, dimensions: usize) -> Result {
    let (across, middle, up) = if dimensions == 3 { ("0.5, ", "0.25, ", "c.z") } else { ("", "", "c.y") };
    let (added_mass, blocked) = if dimensions == 3 { (0.5, 0.02) } else { (1.0, PI * 0.08 * 0.08 / 0.25) };
    let time: f64 = 2.0;
    let inviscid = 0.01 * G / (1.0 + added_mass * (1.0 + blocked) / (1.0 - blocked)) * time.powi(2) / 2.0;
    for excess in [1.0, -1.0, 0.0] {
        let mut simulation = context.start_text(&format!(
            "box = {{ size = [0.5, {across}0.9], boundary = 'slip_wall' }}
             fluid.spacing = 0.02
             fill = [{{ region.box = {{ min = [0, {zero}0], max = [0.5, {across}0.8] }} }}]
             solid = [{{ name = 'c', density = {density}, shape.sphere = {{ center = [0.25, {middle}{start}], radius = 0.08 }} }}]
             gauge.c.pose = 'c'",
            zero = "0, ".repeat(dimensions - 2),
            density = 1000.0 + 10.0 * excess,
            start = 0.3 + 0.06 * excess,
        ))?;
        let heights = Series::record(&mut simulation, [0.0, time], 40)?.points(up);
        let fallen = (0.3 + 0.06 * excess - heights[39].1) / inviscid;
        if excess == 0.0 {
            context.compare(
                "distance of a neutral body, over that of an inviscid 1% heavy one",
                fallen,
                0.0,
                0.1,
            );
            continue;
        }
        let name = if excess > 0.0 { "heavy" } else { "light" };
        context.compare(
            format!("distance of a 1% {name} body, over the inviscid one"),
            fallen * excess,
            0.8,
            0.2,
        );
        let speedup = slope(&heights[30..]) / slope(&heights[10..20]);
        context.compare("its speed in the last quarter, over that in the second", speedup, 2.0, 0.5);
    }
    Ok(())
}
