//! Checks of the contact angle in SPH.

use std::f64::consts::PI;

use meniscus_engine::Simulation;

use crate::Result;
use crate::context::{CheckContext, sample_every, value};
use crate::fitting::mean;
use crate::flows::G;

/// The height of the centroid of a circular segment (2D) or a spherical cap (3D) of unit volume.
fn centroid_height(dimensions: usize, angle: f64) -> f64 {
    let (sin, cos) = angle.sin_cos();
    if dimensions == 2 {
        let area = angle - sin * cos;
        (2.0 * sin.powi(3) / (3.0 * area) - cos) / area.sqrt()
    } else {
        let volume = PI * (1.0 - cos).powi(2) * (2.0 + cos) / 3.0;
        (3.0 * (1.0 + cos).powi(2) / (4.0 * (2.0 + cos)) - cos) / volume.cbrt()
    }
}

/// A weightless drop on a floor becomes a cap, whose angle follows from the height of its center of mass.
pub(crate) fn sessile_drop(context: &mut CheckContext, dimensions: usize, angles: &[f64]) -> Result {
    let (zero, width, middle) = if dimensions == 3 { ("0, ", "0.016, ", "0.008, ") } else { ("", "", "") };
    for angle in angles {
        // A hemisphere would release so much surface energy on a repellent floor that it jumped off.
        let (height, radius) = if *angle > 130.0 { (0.0011, 0.0017) } else { (0.0, 0.002) };
        let mut simulation = context.start_text(&format!(
            "gravity = [0, {zero}0]
             box = {{ size = [0.016, {width}0.006], boundary = {{ x = 'periodic'{across} }} }}
             fluid = {{ spacing = 0.000125, surface_tension = 0.072, contact_angle = '{angle} deg' }}
             fill = [{{ region.sphere = {{ center = [0.008, {middle}{height}], radius = {radius} }} }}]",
            across = if dimensions == 3 { ", y = 'periodic'" } else { "" },
        ))?;
        let size = value(&simulation.measure()?, "volume").powf(1.0 / dimensions as f64);
        let end = if dimensions == 3 { 0.15 } else { 0.4 };
        simulation.advance_to(end / 2.0)?;
        let heights = sample_every(&mut simulation, end / 100.0, end, |simulation| {
            Ok(mean(simulation.snapshot()?.positions().iter().map(|point| point[dimensions - 1])))
        })?;
        let height = mean(heights.iter().map(|sample| sample.1)) / size;
        let mut tenths = (1..1800).map(|tenths| f64::from(tenths) / 10.0);
        let measured = tenths.find(|angle| centroid_height(dimensions, angle.to_radians()) > height);
        context.compare(format!("angle of a drop at {angle}°"), measured.unwrap_or(180.0), *angle, 5.0);
    }
    Ok(())
}

/// The mean levels in the two gaps of the built-in `capillary` differ as Jurin's law says.
pub(crate) fn capillary_rise(context: &mut CheckContext, angles: &[f64]) -> Result {
    let [narrow, wide] = [0.003, 0.007];
    let difference = |simulation: &mut Simulation| {
        let frame = simulation.snapshot()?;
        let masses = frame.positions().iter().zip(frame.field("mass").unwrap_or_default());
        let level = |(point, mass): (&[f64; 3], &f64)| match point[0] {
            ..0.003 => mass / (1000.0 * narrow),
            0.0042.. => -mass / (1000.0 * wide),
            _ => 0.0,
        };
        Ok(masses.map(level).sum::<f64>())
    };
    for angle in angles {
        let mut simulation = context
            .start("capillary", &[&format!("fluid.contact_angle={angle} deg"), "stage.1.duration=1"])?;
        simulation.advance_to(0.25)?;
        let rises = sample_every(&mut simulation, 0.005, 1.0, difference)?;
        let expected = 2.0 * 0.072 * angle.to_radians().cos() / (1000.0 * G) * (1.0 / narrow - 1.0 / wide);
        context.compare_relative(
            format!("rise in mm at {angle}°"),
            1e3 * mean(rises.iter().map(|rise| rise.1)),
            1e3 * expected,
            0.1,
        );
    }
    Ok(())
}
