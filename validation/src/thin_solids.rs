//! Checks of SPH with plates and walls that are a tenth of a spacing thick.

use crate::Result;
use crate::context::{CheckContext, Series};
use crate::flows::G;
use crate::meshes::{open_box, start_with_mesh};

const WEIGHT: f64 = 1000.0 * G;

/// A gate holds 0.4 m of water against 0.2 m.
pub(crate) fn gate(context: &mut CheckContext, dimensions: usize) -> Result {
    let (width, low, high, middle) =
        if dimensions == 3 { (0.16, "0, ", "0.16, ", "0.08, ") } else { (1.0, "", "", "") };
    let mut simulation = context.start_text(&format!(
        "box.size = [0.8, {high}0.5]
         fluid.spacing = 0.02
         fill = [{{ region.box = {{ min = [0, {low}0], max = [0.4, {high}0.4] }} }},
                 {{ region.box = {{ min = [0.4, {low}0], max = [0.8, {high}0.2] }} }}]
         solid = [{{ name = 'gate', shape.box = {{ min = [0.399, {low}0], max = [0.401, {high}0.5] }} }}]
         gauge = {{ gate.force = 'gate', face.pressure = [0.401, {middle}0.1] }}"
    ))?;
    let rows = Series::record(&mut simulation, [1.0, 2.0], 50)?;
    context.compare_relative("thrust", rows.mean("gate.x"), WEIGHT * (0.16 - 0.04) / 2.0 * width, 0.03);
    context.compare_relative("pressure on its low side", rows.mean("face"), WEIGHT * 0.1, 0.03);
    context.compare("highest speed / √gH", rows.mean("max_speed") / (G * 0.4).sqrt(), 0.0, 0.02);
    Ok(())
}

/// A fixed plate under water has its true buoyancy, and a free one of steel sinks.
pub(crate) fn plate(context: &mut CheckContext) -> Result {
    let tank = |density: &str| {
        format!(
            "box.size = [0.6, 0.4]
             fluid.spacing = 0.02
             fill = [{{ region.box = {{ min = [0, 0], max = [0.6, 0.3] }} }}]
             solid = [{{ name = 'p', shape.box = {{ min = [0.15, 0.159], max = [0.45, 0.161] }}{density} }}]
             gauge = {{ lift.force = 'p', p.pose = 'p' }}"
        )
    };
    let fixed = Series::record(&mut context.start_text(&tank(""))?, [0.5, 1.0], 25)?;
    let displaced = fixed.mean("lift.y") / (WEIGHT * 0.3);
    context.compare("thickness from the buoyancy of a fixed plate", displaced, 0.002, 0.001);
    let free = Series::record(&mut context.start_text(&tank(", density = 7800"))?, [4.0, 4.5], 10)?;
    context.compare("height at which a steel plate comes to rest", free.mean("p.y"), 0.0, 0.03);
    Ok(())
}

/// A tank of 2 mm plate holds its true contents; afloat, it has Archimedes' draft.
pub(crate) fn hull(context: &mut CheckContext) -> Result {
    let spacing = 0.02;
    let faces = open_box(0.3, 0.15, 0.002);
    let tank = format!(
        "box = {{ size = [0.5, 0.5, 0.3], origin = [-0.25, -0.25, -0.1], boundary = 'open' }}
         fluid.spacing = {spacing}
         fill = [{{ region.box = {{ min = [-0.15, -0.15, 0], max = [0.15, 0.15, 0.122] }} }}]
         solid = [{{ name = 'tank' }}]
         gauge.load.force = 'tank'"
    );
    let rows = Series::record(&mut start_with_mesh(context, &tank, &faces)?, [0.5, 1.0], 25)?;
    let contents = 0.296 * 0.296 * 0.12;
    context.compare_relative("contents of a tank", rows.mean("volume"), contents, 0.01);
    context.compare_relative("weight on it", -rows.mean("load.z"), WEIGHT * contents, 0.02);
    context.compare("highest speed in it / √gH", rows.mean("max_speed") / (G * 0.12).sqrt(), 0.0, 0.05);

    // The hull starts at the right draft, in a hollow of its own shape.
    let draft = 7.85 * (0.09 * 0.15 - 0.296 * 0.296 * 0.148) / 0.09;
    let afloat = format!(
        "box = {{ size = [0.6, 0.6, 0.4], origin = [-0.3, -0.3, -0.16], boundary = 'slip_wall' }}
         fluid.spacing = {spacing}
         solid = [{{ name = 'hull', density = 7850 }}]
         gauge = {{ hull.pose = 'hull', water.height = [-0.24, 0] }}
         [[fill]]
         region.box = {{ min = [-0.3, -0.3, -0.16], max = [0.3, 0.3, {draft}] }}
         region.minus = [{{ box = {{ min = [-0.15, -0.15, 0], max = [0.15, 0.15, 1] }} }}]"
    );
    let mut simulation = start_with_mesh(context, &afloat, &faces)?;
    let center_of_mass = crate::context::value(&simulation.measure()?, "hull.z");
    let rows = Series::record(&mut simulation, [1.0, 3.0], 100)?;
    let keel = rows.mean("hull.z") - center_of_mass;
    context.compare("draft of a steel hull", rows.mean("water") - 0.16 - keel, draft, spacing / 2.0);
    Ok(())
}
