//! Decides when a trajectory frame is due.
//!
//! No time passes during energy minimization, so its steps are not counted: the first frame is the state from
//! which dynamics starts, and an interval in steps counts only steps of dynamics. Readers treat XTC and DCD
//! as evenly spaced series, so these formats get no extra frame at the end of the run. DCD stores one
//! interval for all frames, so a scene whose frames would be unevenly spaced is refused.

use meniscus_engine::internal::{
    CheckedScene, Format, Interval, Key, QuantityKind, Result, RunSettings, SceneModel,
};
use meniscus_engine::{Scene, Simulation};
use serde::{Deserialize, Serialize};

use super::schedule::{AdvanceLimit, LastOutput, OutputSchedule};

/// The number of minimization steps that the frame schedule has not counted. Checkpoints store it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct SkippedSteps(u64);

pub(super) struct FrameSchedule {
    /// Counts only steps of dynamics.
    pub schedule: OutputSchedule,
    /// Minimization steps so far.
    pub skipped: SkippedSteps,
    /// Whether the run's last state is written even if it falls between two frames.
    ends_with_last_state: bool,
    /// Whether minimization steps count after all, so that the frames show the minimization. True if the
    /// scene has no dynamics and the format labels frames by step.
    follows_minimization: bool,
}

impl FrameSchedule {
    /// `None` if the scene asks for no trajectory.
    pub(super) fn new(
        settings: &RunSettings,
        last: Option<LastOutput>,
        skipped: SkippedSteps,
    ) -> Option<Self> {
        let (name, interval) = settings.output.trajectory.as_ref()?;
        let format = Format::by_extension(name);
        let is_series = matches!(format, Some(Format::Xtc | Format::Dcd));
        let has_dynamics = settings.stages.iter().any(|stage| stage.1);
        Some(Self {
            schedule: OutputSchedule::new(*interval, last),
            skipped,
            ends_with_last_state: !is_series,
            follows_minimization: !has_dynamics && !is_series && format != Some(Format::Pvd),
        })
    }

    pub(super) fn count_minimizer_steps(&mut self, steps: u64) {
        if !self.follows_minimization {
            self.skipped.0 += steps;
        }
    }

    fn dynamics_steps(&self, simulation: &Simulation) -> u64 {
        simulation.step().saturating_sub(self.skipped.0)
    }

    /// Whether a frame is due. If so it counts as written, and is not due again at this step.
    pub(super) fn take_if_due(&mut self, simulation: &Simulation) -> bool {
        let step = self.dynamics_steps(simulation);
        let awaits_dynamics = step == 0 && !self.follows_minimization && simulation.solver().minimizes_next();
        let is_last = self.ends_with_last_state && simulation.is_finished();
        !awaits_dynamics && self.schedule.take_if_due(step, simulation.time(), is_last)
    }

    pub(super) fn next_due(&self, simulation: &Simulation) -> AdvanceLimit {
        self.schedule.next_due(self.dynamics_steps(simulation), simulation.time())
    }
}

/// A stage that advances time, as opposed to a minimization.
#[derive(Clone, Copy)]
struct DynamicsStage {
    steps: u64,
    dt: f64,
}

/// The time of the first frame that breaks the even spacing, if any.
fn first_uneven_time(stages: &[DynamicsStage], interval: Interval) -> Option<f64> {
    let is_whole = |number: f64| (number - number.round()).abs() <= 1e-6 + 1e-11 * number.abs();
    let mut start = 0.0;
    let mut first_step = 0;
    // For an interval in steps: the time between frames, and the time of the last frame.
    let mut gap: Option<f64> = None;
    let mut last_time = 0.0;
    for &DynamicsStage { steps, dt } in stages {
        let end = start + steps as f64 * dt;
        // Within a stage, frames after the second repeat the gap between the first two.
        match interval {
            Interval::Time(every) => {
                let first = (start / every * (1.0 + 1e-12)).floor() + 1.0;
                let mut times = [first, first + 1.0].map(|frame| frame * every).into_iter();
                let is_missed = |&time: &f64| time <= end * (1.0 + 1e-12) && !is_whole((time - start) / dt);
                if let Some(time) = times.find(is_missed) {
                    return Some(time);
                }
            }
            Interval::Steps(every) => {
                let time_of = |frame: u64| start + (frame * every - first_step) as f64 * dt;
                let frames = first_step / every + 1..=(first_step + steps) / every;
                for time in frames.clone().take(2).map(time_of) {
                    let this_gap = time - std::mem::replace(&mut last_time, time);
                    if (this_gap / *gap.get_or_insert(this_gap) - 1.0).abs() > 1e-6 {
                        return Some(time);
                    }
                }
                last_time = frames.last().map_or(last_time, time_of);
            }
        }
        start = end;
        first_step += steps;
    }
    None
}

/// Refuses a DCD trajectory whose frame spacing would become uneven after the time `after`.
pub(crate) fn check_even_times(scene: &Scene, checked: &CheckedScene, after: f64) -> Result<()> {
    let (SceneModel::Molecules(model), Some((name, interval))) =
        (&checked.model, &checked.settings.output.trajectory)
    else {
        return Ok(());
    };
    let dynamics = model.stages.iter().filter(|stage| !stage.minimizes() && stage.steps > 0);
    let stages: Vec<_> = dynamics.map(|stage| DynamicsStage { steps: stage.steps, dt: stage.dt() }).collect();
    let end = checked.settings.script.end.unwrap_or(f64::INFINITY);
    let is_refused =
        |&time: &f64| Format::by_extension(name) == Some(Format::Dcd) && time > after && time <= end;
    let Some(time) = first_uneven_time(&stages, *interval).filter(is_refused) else { return Ok(()) };
    let cause = match interval {
        Interval::Steps(_) => "the stages have different time steps",
        Interval::Time(_) => "the interval is not a whole number of time steps",
    };
    let message = format!(
        "a DCD file stores one interval for all frames, but the frames would be unevenly spaced from {} on, because {cause}",
        checked.settings.units.format_value(time, QuantityKind::TIME)
    );
    let help = "set `output.trajectory_every` to a time that is a multiple of each stage's `dt` and divides its \
                duration; or give `output.trajectory` the extension .xtc, which stores a time for each frame";
    Err(scene.error_from(&[Key::new("output.trajectory").diagnostic(message, help)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uneven(stages: &[(u64, f64)], interval: Interval) -> Option<f64> {
        first_uneven_time(
            &stages.iter().map(|&(steps, dt)| DynamicsStage { steps, dt }).collect::<Vec<_>>(),
            interval,
        )
    }

    #[test]
    fn an_interval_in_steps_is_even_while_the_time_step_stays() {
        assert_eq!(uneven(&[(150, 0.5), (375, 0.5)], Interval::Steps(100)), None);
        assert_eq!(uneven(&[(200, 0.5), (200, 0.25)], Interval::Steps(100)), Some(125.0));
        assert_eq!(uneven(&[(10, 0.25), (300, 0.5)], Interval::Steps(100)), Some(97.5));
        // The second stage is too short for a frame.
        assert_eq!(uneven(&[(500, 0.5), (50, 0.25)], Interval::Steps(100)), None);
    }

    #[test]
    fn an_interval_in_time_is_even_if_each_frame_falls_on_a_step() {
        assert_eq!(uneven(&[(100, 0.001), (1_000_000_000, 0.004)], Interval::Time(0.1)), None);
        assert_eq!(uneven(&[(100, 0.75)], Interval::Time(1.0)), Some(1.0));
        assert_eq!(uneven(&[(3, 0.25), (100, 0.5)], Interval::Time(1.0)), Some(1.0));
    }
}
