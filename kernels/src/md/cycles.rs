//! Queues the steps of a batch without knowing when the neighbor lists will go stale.
//!
//! Asking the GPU would stall it. So the host queues *cycles*, each one rebuild followed by a few steps, and
//! every kernel checks on the GPU whether it has work to do. A cycle's length follows the recent interval
//! between rebuilds. A wrong guess costs empty launches and changes no result.

/// The longest interval between rebuilds, in steps, that a cycle is sized for.
const MAX_LENGTH: f64 = 64.0;
/// The host synchronizes with the GPU after at most this many cycles.
const MAX_CYCLES: u32 = 32;
/// The GPU idles for some microseconds between two graphs, so one graph holds up to this many cycles.
const MAX_CYCLES_IN_A_GRAPH: u32 = 4;

/// Cycles of equal length, which are launched as one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cycles {
    pub count: u32,
    pub length: u32,
    /// False if the lists are known to be current at the start of the first.
    pub starts_with_rebuild: bool,
}

/// Exponentially decaying counts of recent steps and rebuilds.
pub(super) struct RebuildHistory {
    steps: f64,
    rebuilds: f64,
}

impl RebuildHistory {
    pub(super) fn new() -> Self {
        Self { steps: 8.0, rebuilds: 1.0 }
    }

    pub(super) fn add(&mut self, steps: u32, rebuilds: u32) {
        let decay = 0.5f64.powf(f64::from(steps) / 100.0);
        self.steps = self.steps * decay + f64::from(steps);
        self.rebuilds = self.rebuilds * decay + f64::from(rebuilds);
    }

    /// About enough cycles for `steps` steps. The caller asks again if they fall short. With `box_changes`
    /// they come one by one, since a barostat will soon change their launch arguments again.
    pub(super) fn cycles_for(&self, steps: u32, is_stale: bool, box_changes: bool) -> Vec<Cycles> {
        let interval = (self.steps / self.rebuilds).clamp(1.0, MAX_LENGTH);
        // A cycle that is too short wastes most of the next, and one that is too long only its last steps.
        let length = (interval * 1.08 - 0.55).ceil().max(1.0) as u32;
        if steps <= length {
            return vec![Cycles { count: 1, length: steps, starts_with_rebuild: is_stale }];
        }
        // Current lists have on average half their life behind them.
        let wanted = f64::from(steps) / interval.min(length.into()) + if is_stale { 0.0 } else { 0.5 };
        let count = (wanted.ceil() as u32).min(MAX_CYCLES);
        let together = if box_changes { 1 } else { MAX_CYCLES_IN_A_GRAPH };
        // A single cycle comes first, so that the GPU has work while the host launches the larger graphs.
        let (large, single) = ((count - 1) / together, (count - 1) % together + 1);
        let counts =
            std::iter::repeat_n(1, single as usize).chain(std::iter::repeat_n(together, large as usize));
        counts.map(|count| Cycles { count, length, starts_with_rebuild: true }).collect()
    }
}
