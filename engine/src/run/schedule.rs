//! When an output is due: at the start, at the first step at or after each multiple of its interval,
//! and at the end.

use crate::scene::Interval;

pub(super) struct Schedule {
    interval: Interval,
    /// The step of the last output, and how many whole intervals had passed by then.
    pub last: Option<(u64, u64)>,
}

impl Schedule {
    pub(super) fn new(interval: Interval, last: Option<(u64, u64)>) -> Self {
        Self { interval, last }
    }

    fn passed(&self, step: u64, time: f64) -> u64 {
        match self.interval {
            Interval::Steps(steps) => step / steps,
            // A time that falls on a multiple may be a rounding error short of it.
            Interval::Time(interval) => (time / interval * (1.0 + 1e-12)) as u64,
        }
    }

    /// Whether the output is due now. It will not be due again at this step.
    pub(super) fn take(&mut self, step: u64, time: f64, is_last: bool) -> bool {
        let passed = self.passed(step, time);
        let due = self.last.is_none_or(|last| step > last.0 && (is_last || passed > last.1));
        if due {
            self.last = Some((step, passed));
        }
        due
    }

    /// How many steps may pass before it is due, and until when.
    pub(super) fn next(&self, step: u64, time: f64) -> (u64, f64) {
        match self.interval {
            Interval::Steps(steps) => (steps - step % steps, f64::INFINITY),
            Interval::Time(interval) => {
                (u64::MAX, (self.passed(step, time) as f64 + 1.0) * interval * (1.0 - 2e-12))
            }
        }
    }
}
