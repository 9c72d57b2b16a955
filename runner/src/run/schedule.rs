//! Decides when periodic output is due: at the start, at the first step at or after each multiple of the
//! interval, and at the end.

use meniscus_engine::internal::Interval;
use serde::{Deserialize, Serialize};

/// When an output was last written. Checkpoints store it as the pair `[step, intervals]`.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "(u64, u64)", into = "(u64, u64)")]
pub(super) struct LastOutput {
    step: u64,
    /// The number of whole intervals that had elapsed by then.
    intervals: u64,
}

impl From<(u64, u64)> for LastOutput {
    fn from((step, intervals): (u64, u64)) -> Self {
        Self { step, intervals }
    }
}

impl From<LastOutput> for (u64, u64) {
    fn from(last: LastOutput) -> Self {
        (last.step, last.intervals)
    }
}

/// How far a run may advance before an output is due: by `steps`, or to `time`, whichever comes first.
#[derive(Clone, Copy)]
pub(super) struct AdvanceLimit {
    pub steps: u64,
    pub time: f64,
}

impl AdvanceLimit {
    pub(super) fn min(self, other: Self) -> Self {
        Self { steps: self.steps.min(other.steps), time: self.time.min(other.time) }
    }
}

pub(super) struct OutputSchedule {
    interval: Interval,

    pub last: Option<LastOutput>,
}

impl OutputSchedule {
    pub(super) fn new(interval: Interval, last: Option<LastOutput>) -> Self {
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
        let intervals = self.intervals_elapsed(step, time);
        let due = self.last.is_none_or(|last| step > last.step && (is_last || intervals > last.intervals));
        if due {
            self.last = Some(LastOutput { step, intervals });
        }
        due
    }

    pub(super) fn next_due(&self, step: u64, time: f64) -> AdvanceLimit {
        match self.interval {
            Interval::Steps(steps) => AdvanceLimit { steps: steps - step % steps, time: f64::INFINITY },
            Interval::Time(interval) => {
                let next_multiple = (self.intervals_elapsed(step, time) as f64 + 1.0) * interval;
                AdvanceLimit { steps: u64::MAX, time: next_multiple * (1.0 - 2e-12) }
            }
        }
    }
}
