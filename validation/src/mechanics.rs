//! Checks of rigid bodies, joints and ropes in scenes without a fluid.

use std::f64::consts::TAU;

use crate::Result;
use crate::context::{CheckContext, Points, Series, evaluate_at, value};
use crate::fitting::slope;
use crate::flows::G;

/// The times at which a curve falls through zero.
fn falling_zeros(points: &Points) -> Vec<f64> {
    let falls = points.windows(2).filter(|pair| pair[0].1 > 0.0 && pair[1].1 <= 0.0);
    falls.map(|pair| pair[0].0 + (pair[1].0 - pair[0].0) * pair[0].1 / (pair[0].1 - pair[1].1)).collect()
}

/// A ball on an arm of 1 m is released from the horizontal.
pub(crate) fn pendulum(context: &mut CheckContext) -> Result {
    for (name, joint) in [("hinge", "type = 'hinge', axis = [0, 1, 0]"), ("ball joint", "type = 'ball'")] {
        let mut simulation = context.start_text(&format!(
            "box = {{ size = [2.4, 0.4, 1.4], origin = [-1.2, -0.2, -1.2] }}
             solid = [{{ name = 'bob', mass = 1, shape.sphere = {{ center = [1, 0, 0], radius = 0.05 }} }}]
             joint = [{{ {joint}, between = ['box', 'bob'], position = [0, 0, 0] }}]
             gauge.bob.pose = 'bob'"
        ))?;
        let swing = Series::record(&mut simulation, [0.0, 3.5], 700)?.points("bob.x");
        let period = if let [first, second] = falling_zeros(&swing)[..] { second - first } else { f64::NAN };
        let length = 1.0 + 0.4 * 0.05 * 0.05;
        let expected = 1.18034 * TAU * (length / G).sqrt();
        context.compare_relative(format!("period on a {name}"), period, expected, 0.002);
        context.plot(&format!("pendulum on a {name}"), ["s", "x in m"], swing, Vec::new());
    }
    Ok(())
}

/// A ball falls 0.8 m onto the floor, and rises to e² times that.
pub(crate) fn bounce(context: &mut CheckContext) -> Result {
    for restitution in [0.5, 0.8, 0.95] {
        let mut simulation = context.start_text(&format!(
            "box.size = [0.4, 0.4, 1]
             gauge.ball.pose = 'ball'
             [[solid]]
             name = 'ball'
             shape.sphere = {{ center = [0.2, 0.2, 0.85], radius = 0.05 }}
             density = 1000
             restitution = {restitution}"
        ))?;
        let heights = Series::record(&mut simulation, [0.42, 0.9], 240)?.points("ball.z");
        let highest = heights.iter().map(|point| point.1 - 0.05).fold(0.0, f64::max);
        context.compare_relative(
            format!("restitution of {restitution}"),
            (highest / 0.8).sqrt(),
            restitution,
            0.01,
        );
    }
    Ok(())
}

/// Bodies go down a slope of 20°.
pub(crate) fn rolling(context: &mut CheckContext) -> Result {
    let (sine, cosine) = 20f64.to_radians().sin_cos();
    let cylinder = "cylinder = { from = [0.2, 0.1, 0.05], to = [0.2, 0.3, 0.05], radius = 0.05 }";
    for (what, shape, friction, expected) in [
        ("rolling sphere", "sphere = { center = [0.2, 0.2, 0.05], radius = 0.05 }", 0.3, 5.0 / 7.0 * sine),
        ("rolling cylinder", cylinder, 0.3, 2.0 / 3.0 * sine),
        ("sliding box", "box = { min = [0.1, 0.1, 0], max = [0.3, 0.3, 0.1] }", 0.2, sine - 0.2 * cosine),
    ] {
        let mut simulation = context.start_text(&format!(
            "gravity = [{}, 0, {}]
             box.size = [2, 0.4, 0.4]
             solid = [{{ name = 'b', density = 1000, friction = {friction}, shape.{shape} }}]
             gauge.b.pose = 'b'",
            G * sine,
            -G * cosine
        ))?;
        let path = Series::record(&mut simulation, [0.0, 1.0], 20)?.points("b.x");
        let path: Points = path.into_iter().map(|(time, x)| (time * time / 2.0, x)).collect();
        context.compare_relative(format!("acceleration of a {what}"), slope(&path), G * expected, 0.01);
    }
    Ok(())
}

/// A rope of 1.2 m starts nearly taut, and one end is slowly brought to 1 m from the other.
pub(crate) fn catenary(context: &mut CheckContext) -> Result {
    let mut simulation = context.start_text(
        "box.size = [1.5, 0.4, 0.7]
         gauge = { rope.pose = 'rope', pull.tension = 'rope' }
         [[solid]]
         name = 'carriage'
         shape.box = { min = [1.28, 0.15, 0.45], max = [1.38, 0.25, 0.55] }
         mass = 1
         [[joint]]
         type = 'slider'
         between = ['box', 'carriage']
         axis = [1, 0, 0]
         limits = [-0.18, 0]
         motor = { speed = -0.06, force = 10 }
         [[rope]]
         name = 'rope'
         from = [0.1, 0.2, 0.5]
         to = [1.28, 0.2, 0.5]
         between = ['box', 'carriage']
         length = 1.2
         diameter = 0.01",
    )?;
    let rows = Series::record(&mut simulation, [4.0, 6.0], 100)?;
    // The catenary's parameter a solves 2a sinh(1 / 2a) = 1.2, and the tension at an end is w (a + sag).
    let (parameter, sag) = (0.4695, 0.2923);
    let weight = 1140.0 * TAU / 8.0 * 0.01 * 0.01 * G;
    context.compare_relative("sag", 0.5 - rows.mean("rope.z"), sag, 0.01);
    context.compare_relative("tension at an end", rows.mean("pull.from"), weight * (parameter + sag), 0.01);
    Ok(())
}

/// Ten boxes of 1 kg stand on each other, each up to 1 cm out of line.
pub(crate) fn stack(context: &mut CheckContext) -> Result {
    let mut text =
        "box.size = [0.5, 0.5, 1.2]\ngauge = { top.pose = '9', floor.contact = 'z_min' }\n".to_string();
    for level in 0..10 {
        let [x, y] = [2.4, 1.7].map(|turn| 0.25 + 0.01 * (turn * f64::from(level)).sin());
        text += &format!(
            "[[solid]]
             name = '{level}'
             shape.box = {{ min = [0, 0, 0], max = [0.1, 0.1, 0.1] }}
             position = [{x}, {y}, {}]
             mass = 1\n",
            0.05 + 0.1 * f64::from(level)
        );
    }
    let mut simulation = context.start_text(&text)?;
    let start = simulation.measure()?;
    let rows = Series::record(&mut simulation, [0.0, 60.0], 120)?;
    let end = simulation.measure()?;
    let moved = ["top.x", "top.y", "top.z"].map(|name| (value(&end, name) - value(&start, name)).powi(2));
    context.compare("movement of the top box in a minute, in m", moved.iter().sum::<f64>().sqrt(), 0.0, 1e-3);
    context.compare_relative("load on the floor", -value(&end, "floor.z"), 10.0 * G, 0.001);
    let path = rows.points("top.x");
    let still = evaluate_at(&path, |_| value(&start, "top.x"));
    context.plot("the top of the stack", ["s", "x in m"], path, still);
    Ok(())
}
