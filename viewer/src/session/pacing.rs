//! Paces a run to the wall clock, measures its rate, and limits the time spent on periodic tasks.

use std::time::{Duration, Instant};

/// A run that has fallen behind the wall clock catches up by at most this many seconds.
const MAX_CREDIT: f64 = 0.1;
const METER_INTERVAL: Duration = Duration::from_millis(700);

/// Tracks how far a run is behind the wall clock.
pub(super) struct Pacer {
    credit: f64,
    since: Instant,
}

impl Pacer {
    pub(super) fn new() -> Self {
        Self { credit: 0.0, since: Instant::now() }
    }

    /// The seconds by which the run is behind; negative if it is ahead.
    pub(super) fn owed(&mut self) -> f64 {
        let now = Instant::now();
        self.credit =
            (self.credit + (now - std::mem::replace(&mut self.since, now)).as_secs_f64()).min(MAX_CREDIT);
        self.credit
    }

    pub(super) fn spend(&mut self, seconds: f64) {
        self.credit -= seconds;
    }
}

/// Measures steps and simulated time per second of wall-clock time.
pub(super) struct RateMeter {
    pub steps_per_second: f64,
    pub time_per_second: f64,
    /// The wall-clock time, the step and the simulated time at which the current interval began.
    since: Instant,
    step: u64,
    time: f64,
}

impl RateMeter {
    pub(super) fn new(step: u64, time: f64) -> Self {
        Self { steps_per_second: 0.0, time_per_second: 0.0, since: Instant::now(), step, time }
    }

    pub(super) fn update(&mut self, step: u64, time: f64) {
        let elapsed = self.since.elapsed();
        if elapsed >= METER_INTERVAL {
            *self = Self {
                steps_per_second: (step as f64 - self.step as f64) / elapsed.as_secs_f64(),
                time_per_second: (time - self.time) / elapsed.as_secs_f64(),
                ..Self::new(step, time)
            };
        }
    }
}

/// Work that is repeated at an interval, or more rarely if it would take more than a fraction of the time.
pub(super) struct PeriodicTask {
    interval: Duration,
    max_time_fraction: f64,
    due: Instant,
}

impl PeriodicTask {
    pub(super) fn new(seconds: f64, max_time_fraction: f64) -> Self {
        Self { interval: Duration::from_secs_f64(seconds), max_time_fraction, due: Instant::now() }
    }

    pub(super) fn if_due<T>(&mut self, work: impl FnOnce() -> T) -> Option<T> {
        let started = Instant::now();
        let done = (started >= self.due).then(work)?;
        self.due = started + self.interval.max(started.elapsed().div_f64(self.max_time_fraction));
        Some(done)
    }
}
