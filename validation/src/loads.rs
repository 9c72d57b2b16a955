//! Checks of the loads between the fluid and bodies, ropes and cloths.

use std::f64::consts::{PI, TAU};

use crate::Result;
use crate::context::{CheckContext, Series, rows_until, value};
use crate::flows::G;

/// A box with a low center of mass floats upright, and then under a steady heeling moment.
pub(crate) fn ballast(context: &mut CheckContext, dimensions: usize) -> Result {
    let spacing = 0.02;
    let (beam, height, draft, keel_to_mass) = (0.4, 0.24, 0.14, 0.06);
    let length = if dimensions == 3 { 0.5 } else { 1.0 };
    let mass = 1000.0 * beam * draft * length;
    let (heel, radius) = (8f64.to_radians(), beam * beam / (12.0 * draft));
    let metacentric_height = draft / 2.0 + radius - keel_to_mass;
    let moment = mass * G * heel.sin() * (metacentric_height + radius / 2.0 * heel.tan().powi(2));
    let [tank, zero, near, far, middle] =
        if dimensions == 3 { ["0.8, ", "0, ", "0.15, ", "0.65, ", "0.4, "] } else { [""; 5] };
    let (up, angle) = if dimensions == 3 { ("hull.z", "hull.ry") } else { ("hull.y", "hull.rz") };
    let keel = 0.3 - draft;
    let float = |moment: f64| {
        let torque = if dimensions == 3 { format!("[0, {moment:?}, 0]") } else { format!("{moment:?}") };
        let mut simulation = context.start_text(&format!(
            "box = {{ size = [1, {tank}0.6], boundary = 'slip_wall' }}
             fluid.spacing = {spacing}
             fill = [{{ region.box = {{ min = [0, {zero}0], max = [1, {tank}0.3] }} }}]
             gauge = {{ hull.pose = 'hull', left.height = [0.1, {middle}], right.height = [0.9, {middle}] }}
             [[solid]]
             name = 'hull'
             shape.box = {{ min = [0.3, {near}{keel}], max = [0.7, {far}{}] }}
             mass = {mass}
             center_of_mass = [0.5, {middle}{}]
             torque = {torque}",
            keel + height,
            keel + keel_to_mass
        ))?;
        Series::record(&mut simulation, [2.0, 7.0], 250)
    };
    let (upright, heeled) = (float(0.0)?, float(moment)?);
    let level = (upright.mean("left") + upright.mean("right")) / 2.0;
    context.compare("draft", level - (upright.mean(up) - keel_to_mass), draft, spacing / 2.0);
    context.compare_relative("heel", heeled.mean(angle), heel, 0.1);
    context.plot("heel", ["s", "rad"], heeled.points(angle), Vec::new());
    Ok(())
}

/// A cylinder turns inside another, with oil between them.
pub(crate) fn couette(context: &mut CheckContext) -> Result {
    let (inner, outer, rate) = (0.05f64, 0.1f64, TAU);
    // The outer cylinder is two half rings.
    let half_ring = |side: f64| {
        let arc = (0..=90).map(|k| (PI * f64::from(k) / 90.0).sin_cos());
        let arc = arc.map(|(sine, cosine)| [outer * cosine, side * outer * sine]);
        let corners = [[-0.13, 0.0], [-0.13, side * 0.13], [0.13, side * 0.13], [0.13, 0.0]];
        format!("{{ shape.polygon = {:?} }}", arc.chain(corners).collect::<Vec<_>>())
    };
    let mut simulation = context.start_text(&format!(
        "gravity = [0, 0]
         box = {{ size = [0.26, 0.26], origin = [-0.13, -0.13] }}
         fluid = {{ spacing = 0.0025, viscosity = 1 }}
         fill = [{{}}]
         gauge.rotor.torque = 'rotor'
         solid = [{}, {},
           {{ name = 'rotor', shape.sphere = {{ center = [0, 0], radius = {inner} }}, motion.rotation.rate = {rate} }}]",
        half_ring(1.0),
        half_ring(-1.0)
    ))?;
    let rows = Series::record(&mut simulation, [1.5, 2.5], 100)?;
    let expected = 4.0 * PI * rate / (inner.powi(-2) - outer.powi(-2));
    context.compare_relative("torque on the rotor", -rows.mean("rotor.z"), expected, 0.03);
    Ok(())
}

/// A floating log runs into a pier, which gets what the log loses, less what the water takes.
pub(crate) fn impact(context: &mut CheckContext) -> Result {
    let (mass, speed) = (15.0, 1.5);
    let mut simulation = context.start_text(&format!(
        "box = {{ size = [2, 0.5], boundary = 'slip_wall' }}
         fluid.spacing = 0.02
         fill = [{{ region.box = {{ min = [0, 0], max = [2, 0.2] }} }}]
         gauge = {{ log.pose = 'log', drag.force = 'log', pier.contact = 'pier' }}
         solid = [
           {{ name = 'log', shape.box = {{ min = [0.7, 0.15], max = [1, 0.25] }}, mass = {mass}, velocity = [{speed}, 0] }},
           {{ name = 'pier', shape.box = {{ min = [1.05, 0.22], max = [1.15, 0.45] }} }}]"
    ))?;
    let rows = rows_until(&mut simulation, 0.2)?;
    let mut momentum_lost = Vec::new();
    let mut from_water = 0.0;
    for pair in rows.windows(2) {
        let [(before, first), (time, second)] = pair else { continue };
        from_water += value(second, "drag.x") * (time - before);
        let now = (value(second, "log.x") - value(first, "log.x")) / (time - before);
        momentum_lost.push((*time, mass * (speed - now) + from_water));
    }
    let received: Vec<_> = rows.iter().map(|(time, row)| (*time, value(row, "pier.impulse.x"))).collect();
    let last = |points: &[(f64, f64)]| points.last().map_or(f64::NAN, |point| point.1);
    context.compare_relative("impulse on the pier", last(&received), last(&momentum_lost), 0.05);
    context.plot("impulse on the pier", ["s", "N s"], received, momentum_lost);
    Ok(())
}

/// A slack cloth that is pinned at its edges is flooded, and settles under the water. What leaks leaves the box.
pub(crate) fn cloth_pool(context: &mut CheckContext, dimensions: usize) -> Result {
    let (size, corners, sag, center, up) = match dimensions {
        3 => (
            "[0.8, 0.8, 0.6]",
            "[[0.1, 0.1, 0.4], [0.7, 0.1, 0.4], [0.7, 0.7, 0.4], [0.1, 0.7, 0.4]]",
            "[0, 0, -0.22]",
            "[0.4, 0.4, 0.25]",
            "load.z",
        ),
        _ => ("[0.8, 0.6]", "[[0.1, 0.4], [0.7, 0.4]]", "[0, -0.22]", "[0.4, 0.25]", "load.y"),
    };
    let mut simulation = context.start_text(&format!(
        "box = {{ size = {size}, boundary = 'open' }}
         fluid.spacing = 0.016
         fill = [{{ flood = {{ from = {center}, level = 0.34 }} }}]
         cloth = [{{ name = 'cloth', corners = {corners}, sag = {sag}, pin = 'edges' }}]
         gauge.load.force = 'cloth'"
    ))?;
    let count = simulation.snapshot()?.positions().len() as f64;
    let volume = value(&simulation.measure()?, "volume");
    let rows = Series::record(&mut simulation, [2.0, 5.0], 150)?;
    let left = simulation.snapshot()?.positions().len() as f64;
    context.compare("share of the water that is lost", 1.0 - left / count, 0.0, 0.01);
    context.compare_relative("weight on the cloth", -rows.mean(up), 1000.0 * G * volume, 0.03);
    Ok(())
}
