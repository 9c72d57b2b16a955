//! The runner's part of a checkpoint: how far each output file had been written.
//!
//! The serialized names are a file format. They must not change, so that older checkpoints can be resumed.

use std::collections::BTreeMap;

use meniscus_engine::internal::WriterState;
use serde::{Deserialize, Serialize};

use super::averages::RunningAverages;
use super::frame_schedule::SkippedSteps;
use super::schedule::LastOutput;

/// The state of a run's output, as a checkpoint stores it. A checkpoint is taken before its step's output.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct OutputState {
    #[serde(rename = "rows")]
    pub last_row: Option<LastOutput>,
    #[serde(rename = "frames")]
    pub last_frame: Option<LastOutput>,
    /// The lengths of `thermo.csv` and `gauges.csv` in bytes. Resuming truncates the files to these.
    #[serde(rename = "tables")]
    pub table_lengths: [u64; 2],
    /// The CRC-32 of those bytes.
    #[serde(rename = "table_sums")]
    pub table_checksums: [u32; 2],
    pub trajectory: WriterState,
    /// One for each stage.
    pub averages: Vec<RunningAverages>,
    #[serde(rename = "seconds")]
    pub stepping_seconds: f64,
    pub peak_device_bytes: u64,
    /// Checkpoints of version 0.1 lack this field and those below.
    #[serde(default)]
    pub minimizer_steps: SkippedSteps,
    #[serde(default)]
    pub warnings: Option<Vec<String>>,
    /// The CRC-32 of each input file, by the key that names it.
    #[serde(default, rename = "inputs")]
    pub input_checksums: Option<BTreeMap<String, Option<u32>>>,
    /// A stage whose earlier rows used version 0.1's definitions of energy, pressure and temperature with
    /// frozen atoms. Its averages restart if it takes another step, so that they do not mix the two
    /// definitions.
    #[serde(skip)]
    pub restarts_averages: Option<usize>,
}
