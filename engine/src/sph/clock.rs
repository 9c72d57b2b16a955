//! The step count, the time and the progress through the stages of a fluid run.

use super::model::{SphStage, SphStageLength};

/// A time within this fraction of a stage's end counts as the end, since the steps add up with rounding.
const END_TOLERANCE: f64 = 1e-13;

/// A stage, and when it began.
#[derive(Clone, Copy, Default)]
pub(super) struct StageStart {
    pub index: usize,
    pub step: u64,
    pub time: f64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct SphClock {
    pub step: u64,
    pub time: f64,
    /// The lengths of the last step and of the next.
    pub last_dt: f64,
    pub dt: f64,
    /// The stages of the last step and of the next.
    pub stage: StageStart,
    pub upcoming: StageStart,
    /// Whether the fluid's stored velocities are at the present time rather than half a step behind. That is
    /// so from when a caller sets the particles until the next step.
    pub is_synchronized: bool,
}

impl SphClock {
    /// Twice the time by which the fluid's stored velocities are behind its positions.
    pub(super) fn fluid_last_dt(&self) -> f64 {
        if self.is_synchronized { 0.0 } else { self.last_dt }
    }

    /// The interval over which the next kick advances the fluid's velocities.
    pub(super) fn fluid_kick_dt(&self) -> f64 {
        (self.fluid_last_dt() + self.dt) / 2.0
    }

    pub(super) fn finish_step(&mut self, stages: &[SphStage]) {
        self.step += 1;
        self.time += self.dt;
        self.last_dt = self.dt;
        self.is_synchronized = false;
        self.stage = self.upcoming;
        self.skip_finished_stages(stages);
    }

    pub(super) fn skip_finished_stages(&mut self, stages: &[SphStage]) {
        while let Some(stage) = stages.get(self.upcoming.index) {
            match stage.length {
                SphStageLength::Steps(steps) if self.step - self.upcoming.step < steps => break,
                SphStageLength::Duration(duration)
                    if self.time < (self.upcoming.time + duration) * (1.0 - END_TOLERANCE) =>
                {
                    break;
                }
                SphStageLength::Duration(duration) => self.time = self.upcoming.time + duration,
                SphStageLength::Steps(_) => {}
            }
            self.upcoming = StageStart { index: self.upcoming.index + 1, step: self.step, time: self.time };
        }
    }

    /// Sets the next time step to `stable_dt`, except that the last few steps of a stage divide its remaining
    /// time evenly.
    pub(super) fn choose_dt(&mut self, stages: &[SphStage], stable_dt: f64) {
        self.dt = stable_dt;
        if let Some(SphStageLength::Duration(duration)) =
            stages.get(self.upcoming.index).map(|stage| stage.length)
        {
            let left = self.upcoming.time + duration - self.time;
            if left < 4.0 * stable_dt {
                self.dt = left / (left / stable_dt).ceil();
            }
        }
    }

    /// Whether the stage of the last step exists in `stages`, and is at least as long as what has run of it.
    pub(super) fn fits(&self, stages: &[SphStage]) -> bool {
        stages.get(self.stage.index).is_some_and(|stage| match stage.length {
            SphStageLength::Steps(steps) => self.stage.step + steps >= self.step,
            SphStageLength::Duration(duration) => {
                self.stage.time + duration >= self.time * (1.0 - END_TOLERANCE)
            }
        })
    }

    /// The step at which the run will end if the time step stays as it is.
    pub(super) fn last_step(&self, stages: &[SphStage]) -> u64 {
        let Self { step, time, dt, upcoming, .. } = *self;
        let left =
            stages[upcoming.index..].iter().enumerate().map(|(later, stage)| match (stage.length, later) {
                (SphStageLength::Steps(steps), 0) => steps - (step - upcoming.step),
                (SphStageLength::Steps(steps), _) => steps,
                (SphStageLength::Duration(duration), 0) => {
                    ((upcoming.time + duration - time) / dt).ceil() as u64
                }
                (SphStageLength::Duration(duration), _) => (duration / dt).ceil() as u64,
            });
        left.fold(step, u64::saturating_add)
    }
}
