//! Time spent in each phase of a step, for `--profile`.

use std::time::Instant;

/// Seconds by phase, in the order in which the phases first occurred.
/// The names are keys of `profile` in a run's summary, so they must not change.
#[derive(Clone, Debug, Default)]
pub struct Timings(pub Vec<(&'static str, f64)>);

impl Timings {
    pub const SORT: &'static str = "sorting";
    pub const LISTS: &'static str = "neighbor lists";
    pub const SPREADING: &'static str = "spreading charges";
    pub const FFT: &'static str = "Fourier transforms";
    pub const GATHERING: &'static str = "mesh forces";
    pub const BONDS: &'static str = "bonds";
    pub const MANY_BODY: &'static str = "many-body forces";
    pub const MEASURING: &'static str = "measuring";
    pub const MIGRATING: &'static str = "migrating particles";
    pub const PACKING: &'static str = "packing ghosts";
    pub const COPYING: &'static str = "copying ghosts";
    pub const WAITING: &'static str = "waiting for other ranks";
    pub const MOVING: &'static str = "moving molecules";

    pub fn add(&mut self, phase: &'static str, seconds: f64) {
        match self.0.iter_mut().find(|(name, _)| *name == phase) {
            Some((_, total)) => *total += seconds,
            None => self.0.push((phase, seconds)),
        }
    }

    /// Adds the time since `start` to `phase`, and resets `start` for the next phase.
    pub fn end_phase(&mut self, phase: &'static str, start: &mut Instant) {
        let before = std::mem::replace(start, Instant::now());
        self.add(phase, (*start - before).as_secs_f64());
    }

    pub fn take_from(&mut self, other: &mut Self) {
        other.0.drain(..).for_each(|(phase, seconds)| self.add(phase, seconds));
    }

    pub fn total(&self) -> f64 {
        self.0.iter().map(|(_, seconds)| seconds).sum()
    }
}
