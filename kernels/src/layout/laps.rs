//! Where the time of steps goes.

use std::time::Instant;

/// Seconds by phase, in the order in which the phases first came up.
#[derive(Clone, Debug, Default)]
pub struct Laps(pub Vec<(&'static str, f64)>);

impl Laps {
    pub const SORT: &'static str = "sorting";
    pub const LISTS: &'static str = "neighbor lists";
    pub const SPREADING: &'static str = "spreading charges";
    pub const MESH: &'static str = "Fourier transforms";
    pub const GATHERING: &'static str = "mesh forces";
    pub const BONDS: &'static str = "bonds";
    pub const MEASURING: &'static str = "measuring";
    pub const MOVING: &'static str = "moving molecules";

    pub fn add(&mut self, phase: &'static str, seconds: f64) {
        match self.0.iter_mut().find(|lap| lap.0 == phase) {
            Some(lap) => lap.1 += seconds,
            None => self.0.push((phase, seconds)),
        }
    }

    /// Adds the time since `start`, and moves that on to now.
    pub fn end(&mut self, phase: &'static str, start: &mut Instant) {
        let before = std::mem::replace(start, Instant::now());
        self.add(phase, (*start - before).as_secs_f64());
    }

    pub fn total(&self) -> f64 {
        self.0.iter().map(|lap| lap.1).sum()
    }
}
