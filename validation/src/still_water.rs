//! Checks of SPH in water at rest: forces on walls and solids, and suction.

use crate::Result;
use crate::context::{CheckContext, Series};
use crate::flows::G;
use crate::meshes::{start_with_mesh, through_squares};

const WEIGHT: f64 = 1000.0 * G;

/// The thrust on a wall and on a caisson, and the weight on a block with sloping sides, 8 spacings wide.
pub(crate) fn wall_forces(context: &mut CheckContext, dimensions: usize) -> Result {
    let (width, across, up) = if dimensions == 3 { (0.3, "0.3, ", "z") } else { (1.0, "", "y") };
    let (front, turn) = if dimensions == 3 { ("0, ", "[0, '45 deg', 0]") } else { ("", "'45 deg'") };
    // The block is a square on its corner, half of it below the floor. In 3D it spans the tank.
    let half = 0.1 / 2f64.sqrt();
    let mut simulation = context.start_text(&format!(
        "box.size = [1, {across}0.6]
         fluid.spacing = 0.025
         fill = [{{ region.box = {{ min = [0, {front}0], max = [0.8, {across}0.4] }} }}]
         gauge = {{ wall.force = 'x_min', caisson.force = 'caisson', ridge.force = 'ridge', floor.force = '{up}_min' }}
         [[solid]]
         name = 'caisson'
         shape.box = {{ min = [0.8, {front}0], max = [1, {across}0.55] }}
         [[solid]]
         name = 'ridge'
         shape.box = {{ min = [{left}, {front}-{half}], max = [{right}, {across}{half}] }}
         rotation = {turn}",
        left = 0.4 - half,
        right = 0.4 + half,
    ))?;
    let start = Series::record(&mut simulation, [0.0, 0.2], 100)?;
    let rows = Series::record(&mut simulation, [0.5, 1.0], 50)?;
    let thrust = WEIGHT * 0.4 * 0.4 / 2.0 * width;
    let on_ridge = WEIGHT * (0.2 * 0.4 - 0.01) * width;
    context.compare_relative("thrust on a side wall", -rows.mean("wall.x"), thrust, 0.01);
    context.compare_relative("thrust on a caisson", rows.mean("caisson.x"), thrust, 0.01);
    context.compare_relative("weight on a ridge", -rows.mean(&format!("ridge.{up}")), on_ridge, 0.02);
    context.compare_relative(
        "weight on the floor",
        -rows.mean(&format!("floor.{up}")),
        WEIGHT * 0.6 * 0.4 * width,
        0.01,
    );
    context.compare(
        "RMS swing of the weight on the ridge at the start",
        start.unsteadiness(&format!("ridge.{up}")),
        0.0,
        0.02,
    );
    Ok(())
}

/// The weight of the water on a square pyramid that is 8 spacings wide and high.
pub(crate) fn pyramid(context: &mut CheckContext) -> Result {
    let scene = "box = { size = [0.4, 0.4, 0.4], origin = [-0.2, -0.2, 0] }
         fluid.spacing = 0.025
         fill = [{ region.box = { min = [-0.2, -0.2, 0], max = [0.2, 0.2, 0.3] } }]
         solid = [{ name = 'pyramid' }]
         gauge.load.force = 'pyramid'";
    let mut simulation = start_with_mesh(context, scene, &through_squares(&[[0.2, 0.0], [0.0, 0.2]]))?;
    let rows = Series::record(&mut simulation, [0.2, 0.5], 30)?;
    context.compare_relative("weight on it", -rows.mean("load.z"), WEIGHT * 0.04 * (0.3 - 0.2 / 3.0), 0.02);
    Ok(())
}

/// A tube that is closed at the top stands full of water in a basin.
fn tube(context: &CheckContext, scale: f64, fluid: &str) -> Result<meniscus_engine::Simulation> {
    let point = |x: f64, y: f64| format!("[{}, {}]", x * scale, y * scale);
    let block = |min: [f64; 2], max: [f64; 2]| {
        format!("{{ min = {}, max = {} }}", point(min[0], min[1]), point(max[0], max[1]))
    };
    context.start_text(&format!(
        "box = {{ size = {size}, boundary.y = ['wall', 'open'] }}
         fluid = {{ spacing = {scale}, {fluid} }}
         fill = [{{ region.box = {basin} }}, {{ region.box = {column} }}]
         solid = [{{ shape.box = {wall} }}, {{ shape.box = {lid} }}]
         gauge = {{ tube.height = {in_tube}, basin.height = {in_basin}, top.pressure = {top} }}",
        size = point(26.0, 56.0),
        basin = block([0.0, 0.0], [26.0, 12.0]),
        column = block([0.0, 12.0], [8.0, 50.0]),
        wall = block([8.0, 6.0], [14.0, 56.0]),
        lid = block([0.0, 50.0], [8.0, 56.0]),
        in_tube = 4.0 * scale,
        in_basin = 20.0 * scale,
        top = point(4.0, 46.0),
    ))
}

/// The air holds up the water in an upturned cup, but in a barometer no more than 10.1 m of it.
pub(crate) fn suction(context: &mut CheckContext) -> Result {
    let cup = Series::record(&mut tube(context, 0.01, "viscosity = 0.001")?, [1.0, 1.5], 100)?;
    context.compare("level in an upturned cup", cup.mean("tube"), 0.5, 0.005);
    context.compare_relative("pressure near its top", cup.mean("top"), -WEIGHT * 0.34, 0.02);
    // The viscosity stops the column from swinging.
    let barometer = Series::record(&mut tube(context, 0.32, "viscosity = 1000")?, [12.0, 15.0], 30)?;
    let column = barometer.mean("tube") - barometer.mean("basin");
    context.compare("height of a water barometer", column, 99e3 / WEIGHT, 0.16);
    Ok(())
}
