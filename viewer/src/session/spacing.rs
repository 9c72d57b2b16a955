//! Finds by trial runs the finest particle spacing at which this machine runs a fluid in real time.
//!
//! The result is written into the scene as `fluid.spacing`, so a recording repeats it.

use std::time::{Duration, Instant};

use meniscus_engine::internal::significant;
use meniscus_engine::view::{AdjustableSpacing, LiveSimulation};
use meniscus_engine::{Error, Options, Scene};

/// A calm start must run this many times faster than real time, to leave time for splashing and for drawing.
const HEADROOM: f64 = 1.7;
const TRIAL: Duration = Duration::from_millis(250);
const TRIALS: usize = 5;
/// The most particles in the first trial.
const FIRST_PARTICLES: f64 = 8000.0;
/// The range of particle counts that is searched. A scene that has fewer may keep its own spacing.
const MIN_PARTICLES: f64 = 2500.0;
const MAX_PARTICLES: f64 = 1.5e6;

fn with_spacing(scene: &Scene, spacing: f64) -> Result<Scene, Error> {
    let mut scene = scene.clone();
    scene.set("fluid.spacing", &significant(spacing, 3)).map(|()| scene)
}

/// How many times faster than real time a scene runs. `particles` is its expected final count.
fn trial(scene: &Scene, options: &Options, particles: f64) -> Result<f64, Error> {
    let mut live = LiveSimulation::new(scene, options, true)?;
    live.advance(3, f64::INFINITY)?;
    let started = Instant::now();
    let first = live.simulation.time();
    while started.elapsed() < TRIAL {
        live.advance(2, f64::INFINITY)?;
    }
    // A scene that starts empty will slow down as it fills.
    let filled = (live.particles() as f64 / particles).clamp(0.1, 1.0);
    Ok((live.simulation.time() - first) / started.elapsed().as_secs_f64() * filled)
}

/// The scene with the chosen spacing. `None` if it is not a fluid, its spacing is fixed, or every trial
/// fails.
pub(super) fn fit(scene: &Scene, options: &Options) -> Result<Option<Scene>, Error> {
    let Some(AdjustableSpacing { spacing: own, particles, dimensions }) =
        LiveSimulation::adjustable_spacing(scene)?
    else {
        return Ok(None);
    };
    let spacing_for = |count: f64| own * (particles / count).powf(1.0 / dimensions as f64);
    let coarsest = spacing_for(MIN_PARTICLES).max(own);
    let finest = spacing_for(MAX_PARTICLES);
    let mut spacing = spacing_for(FIRST_PARTICLES).max(own);
    let mut best = None;
    for _ in 0..TRIALS {
        let count = particles * (own / spacing).powi(dimensions as i32);
        let Ok(speed) = trial(&with_spacing(scene, spacing)?, options, count) else {
            // Some feature of the scene is too small for this spacing, so move toward the scene's own.
            spacing = (spacing * own).sqrt();
            continue;
        };
        let next = (spacing * (HEADROOM / speed).powf(1.0 / (dimensions + 1) as f64).max(0.45))
            .clamp(finest.min(coarsest), coarsest);
        let has_converged = (next / spacing - 1.0).abs() < 0.04;
        best = Some(spacing);
        spacing = next;
        if has_converged {
            break;
        }
    }
    let Some(best) = best else { return Ok(None) };
    let chosen = with_spacing(scene, spacing)?;
    Ok(Some(if LiveSimulation::adjustable_spacing(&chosen).is_ok() {
        chosen
    } else {
        with_spacing(scene, best)?
    }))
}
