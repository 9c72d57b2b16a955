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
    pub rates: [f64; 2],
    since: (Instant, [f64; 2]),
}

impl RateMeter {
    pub(super) fn new(progress: [f64; 2]) -> Self {
        Self { rates: [0.0; 2], since: (Instant::now(), progress) }
    }

    pub(super) fn update(&mut self, progress: [f64; 2]) {
        let (then, before) = self.since;
        if then.elapsed() >= METER_INTERVAL {
            self.rates = [0, 1].map(|k| (progress[k] - before[k]) / then.elapsed().as_secs_f64());
            self.since = (Instant::now(), progress);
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
