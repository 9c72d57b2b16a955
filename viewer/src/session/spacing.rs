//! Chooses the finest spacing at which this machine runs a fluid scene in real time, by trying.
//!
//! The choice is written into the scene as any other spacing would be, so a recording repeats it.

use std::time::{Duration, Instant};

use meniscus_engine::internal::significant;
use meniscus_engine::view::Live;
use meniscus_engine::{Error, Options, Scene};

/// A calm start must run this many times faster than real time, to leave room for splashing and for drawing.
const HEADROOM: f64 = 1.7;
const TRIAL: Duration = Duration::from_millis(250);
const TRIALS: usize = 5;
/// The first trial has at most so many particles, the last no fewer and no more than these.
const FIRST_PARTICLES: f64 = 8000.0;
const PARTICLES: [f64; 2] = [2500.0, 1.5e6];

fn at(scene: &Scene, spacing: f64) -> Result<Scene, Error> {
    let mut scene = scene.clone();
    scene.set("fluid.spacing", &significant(spacing, 3)).map(|()| scene)
}

/// How many times faster than real time it runs.
fn trial(scene: &Scene, options: &Options, particles: f64) -> Result<f64, Error> {
    let mut live = Live::new(scene, options, true)?;
    live.advance(3, f64::INFINITY)?;
    let (started, first) = (Instant::now(), live.simulation.time());
    while started.elapsed() < TRIAL {
        live.advance(2, f64::INFINITY)?;
    }
    // A scene that starts empty will slow down as it fills.
    let filled = (live.particles() as f64 / particles).clamp(0.1, 1.0);
    Ok((live.simulation.time() - first) / started.elapsed().as_secs_f64() * filled)
}

/// `None` if the scene is not a fluid's, has its spacing fixed, or allows no other.
pub(super) fn fit(scene: &Scene, options: &Options) -> Result<Option<Scene>, Error> {
    let Some((own, particles, dimensions)) = Live::free_spacing(scene)? else { return Ok(None) };
    let with = |count: f64| own * (particles / count).powf(1.0 / dimensions as f64);
    let (coarsest, finest) = (with(PARTICLES[0]).max(own), with(PARTICLES[1]));
    let (mut spacing, mut best) = (with(FIRST_PARTICLES).max(own), None);
    for _ in 0..TRIALS {
        let count = particles * (own / spacing).powi(dimensions as i32);
        let Ok(speed) = trial(&at(scene, spacing)?, options, count) else {
            // Something in it is too small for particles this large.
            spacing = (spacing * own).sqrt();
            continue;
        };
        let next = (spacing * (HEADROOM / speed).powf(1.0 / (dimensions + 1) as f64).max(0.45))
            .clamp(finest.min(coarsest), coarsest);
        let is_settled = (next / spacing - 1.0).abs() < 0.04;
        best = Some(spacing);
        spacing = next;
        if is_settled {
            break;
        }
    }
    let Some(best) = best else { return Ok(None) };
    let chosen = at(scene, spacing)?;
    Ok(Some(if Live::free_spacing(&chosen).is_ok() { chosen } else { at(scene, best)? }))
}
