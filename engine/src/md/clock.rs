//! Where a run stands among its stages.

/// The span of the current stage.
///
/// A stage becomes current only when its first step is taken. What is reported at the boundary between two
/// stages therefore belongs to the earlier one, and reporting never changes what follows.
#[derive(Clone, Copy, Default)]
pub(super) struct StageClock {
    /// The stage of the last step, or `None` before the first step.
    pub stage: Option<usize>,
    pub start_step: u64,
    pub start_time: f64,
    /// The step at which the stage ends. A minimization that converges brings it forward.
    pub end_step: u64,
}

impl StageClock {
    /// The index of the first stage that has not begun.
    pub(super) fn first_unstarted_stage(&self) -> usize {
        self.stage.map_or(0, |stage| stage + 1)
    }
}
