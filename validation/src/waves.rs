//! Checks of wavemakers, their absorption and damping zones, in a flume that is 0.5 m deep.

use crate::Result;
use crate::context::{CheckContext, Points, Series};
use crate::fitting::{mean, mean_and_variance};

const HEIGHT: f64 = 0.08;
const PERIOD: f64 = 1.2;
/// From the dispersion relation.
const WAVELENGTH: f64 = 2.048;
/// Where the paddle rests.
const PADDLE: f64 = 0.24;
const SAMPLES_PER_PERIOD: u32 = 48;

/// The flume's `length` and the `gauges` are counted from the paddle, in wavelengths. Gauges are named by number.
fn flume(spacing: f64, length: f64, wavemaker: &str, gauges: &[f64]) -> String {
    let end = PADDLE + length * WAVELENGTH;
    let gauge = |(index, place)| format!("gauge.{index}.height = {}\n", PADDLE + place * WAVELENGTH);
    format!(
        "box = {{ size = [{end}, 0.8], boundary = 'slip_wall' }}
         fluid.spacing = {spacing}
         fill = [{{ region.box = {{ min = [0, 0], max = [{end}, 0.5] }} }}]
         wavemaker = [{{ height = {HEIGHT}, period = {PERIOD}, position = {PADDLE}, {wavemaker} }}]
         {}",
        gauges.iter().enumerate().map(gauge).collect::<String>()
    )
}

/// A damping zone, between two distances from the paddle in wavelengths.
fn damping_zone(ends: [f64; 2]) -> String {
    let [from, to] = ends.map(|end| PADDLE + end * WAVELENGTH);
    format!("damping_zone = [{{ from = {from}, to = {to} }}]")
}

fn record(simulation: &mut meniscus_engine::Simulation, [first, last]: [u32; 2]) -> Result<Series> {
    let times = [first, last].map(|period| f64::from(period) * PERIOD);
    Series::record(simulation, times, (last - first) * SAMPLES_PER_PERIOD)
}

/// The height from trough to crest in each period.
fn heights(levels: &Points) -> Vec<f64> {
    let height = |period: &[(f64, f64)]| {
        let levels = period.iter().map(|point| point.1);
        levels.clone().fold(f64::MIN, f64::max) - levels.fold(f64::MAX, f64::min)
    };
    levels.chunks_exact(SAMPLES_PER_PERIOD as usize).map(height).collect()
}

/// Regular waves run three wavelengths, into a damping zone.
pub(crate) fn regular(context: &mut CheckContext, paddle: &str) -> Result {
    let places = [0.5, 1.25, 2.0, 2.75, 3.0];
    let text = flume(0.008, 4.25, &format!("paddle = '{paddle}'"), &places) + &damping_zone([3.1, 4.25]);
    let rows = record(&mut context.start_text(&text)?, [9, 13])?;
    for (gauge, place) in places.into_iter().enumerate() {
        let height = mean(heights(&rows.points(&gauge.to_string())));
        context.compare_relative(format!("wave height after {place} wavelengths"), height, HEIGHT, 0.05);
    }
    context.plot("waves after three wavelengths", ["s", "depth in m"], rows.points("4"), Vec::new());
    Ok(())
}

/// A wall at a whole number of wavelengths would make the waves grow without bound, if the paddle reflected them.
/// Since it does not, they stand at twice their height.
pub(crate) fn reflection(context: &mut CheckContext) -> Result {
    let rows = record(&mut context.start_text(&flume(0.016, 1.0, "", &[1.0]))?, [0, 20])?;
    let levels = rows.points("0");
    let heights = heights(&levels);
    let [early, late] = [&heights[5..10], &heights[15..]].map(|part| mean(part.iter().copied()));
    context.compare_relative("height at the wall, in periods 6 to 10", early, 2.0 * HEIGHT, 0.1);
    context.compare_relative("height in periods 16 to 20, against that", late, early, 0.05);
    context.plot("waves at the wall", ["s", "depth in m"], levels, Vec::new());
    Ok(())
}

/// A JONSWAP sea, over the whole time in which it repeats.
pub(crate) fn spectrum(context: &mut CheckContext) -> Result {
    let sea = format!("spectrum = 'jonswap', repeat = {}", 30.0 * PERIOD);
    let text = flume(0.01, 2.5, &sea, &[0.5, 1.0]) + &damping_zone([1.1, 2.5]);
    let rows = record(&mut context.start_text(&text)?, [7, 37])?;
    for (gauge, place) in [("0", "half a wavelength"), ("1", "a wavelength")] {
        let (_, variance) = mean_and_variance(rows.points(gauge).iter().map(|point| point.1));
        context.compare_relative(
            format!("significant height after {place}"),
            4.0 * variance.sqrt(),
            HEIGHT,
            0.1,
        );
    }
    context.plot("irregular waves", ["s", "depth in m"], rows.points("1"), Vec::new());
    Ok(())
}
