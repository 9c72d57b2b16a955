//! Decides when periodic output is due: at the start, at the first step at or after each multiple of the
//! interval, and at the end.

use meniscus_engine::internal::Interval;

pub(super) struct OutputSchedule {
    interval: Interval,
    /// The step of the last output, and the number of whole intervals that had elapsed by then.
    pub last: Option<(u64, u64)>,
}

impl OutputSchedule {
    pub(super) fn new(interval: Interval, last: Option<(u64, u64)>) -> Self {
        Self { interval, last }
    }

    fn intervals_elapsed(&self, step: u64, time: f64) -> u64 {
        match self.interval {
            Interval::Steps(steps) => step / steps,
            // Rounding may leave a time just short of an exact multiple of the interval.
            Interval::Time(interval) => (time / interval * (1.0 + 1e-12)) as u64,
        }
    }

    /// Whether output is due. If so it counts as written, and is not due again at this step.
    pub(super) fn take_if_due(&mut self, step: u64, time: f64, is_last: bool) -> bool {
        let passed = self.intervals_elapsed(step, time);
        let due = self.last.is_none_or(|last| step > last.0 && (is_last || passed > last.1));
        if due {
            self.last = Some((step, passed));
        }
        due
    }

    /// The most steps that may be taken, and the latest time that may be reached, before the next output.
    pub(super) fn next_due(&self, step: u64, time: f64) -> (u64, f64) {
        match self.interval {
            Interval::Steps(steps) => (steps - step % steps, f64::INFINITY),
            Interval::Time(interval) => {
                (u64::MAX, (self.intervals_elapsed(step, time) as f64 + 1.0) * interval * (1.0 - 2e-12))
            }
        }
    }
}
