//! Keeps a run in step with the clock, and its chores from taking much of its time.

use std::time::{Duration, Instant};

/// A run that has fallen behind makes up at most so many seconds.
const MOST_CREDIT: f64 = 0.1;
const METERED: Duration = Duration::from_millis(700);

/// How many seconds of the clock a run is owed.
pub(super) struct Pace {
    credit: f64,
    since: Instant,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self { credit: 0.0, since: Instant::now() }
    }

    pub(super) fn owed(&mut self) -> f64 {
        let now = Instant::now();
        self.credit =
            (self.credit + (now - std::mem::replace(&mut self.since, now)).as_secs_f64()).min(MOST_CREDIT);
        self.credit
    }

    pub(super) fn spend(&mut self, seconds: f64) {
        self.credit -= seconds;
    }
}

/// Steps and simulated time in a second of the clock.
pub(super) struct Meter {
    pub rates: [f64; 2],
    since: (Instant, [f64; 2]),
}

impl Meter {
    pub(super) fn new(progress: [f64; 2]) -> Self {
        Self { rates: [0.0; 2], since: (Instant::now(), progress) }
    }

    pub(super) fn note(&mut self, progress: [f64; 2]) {
        let (then, before) = self.since;
        if then.elapsed() >= METERED {
            self.rates = [0, 1].map(|k| (progress[k] - before[k]) / then.elapsed().as_secs_f64());
            self.since = (Instant::now(), progress);
        }
    }
}

/// Work that comes round at an interval, or more rarely if it would take more than a share of the time.
pub(super) struct Chore {
    interval: Duration,
    share: f64,
    due: Instant,
}

impl Chore {
    pub(super) fn new(seconds: f64, share: f64) -> Self {
        Self { interval: Duration::from_secs_f64(seconds), share, due: Instant::now() }
    }

    pub(super) fn if_due<T>(&mut self, work: impl FnOnce() -> T) -> Option<T> {
        let started = Instant::now();
        let done = (started >= self.due).then(work)?;
        self.due = started + self.interval.max(started.elapsed().div_f64(self.share));
        Some(done)
    }
}
