//! The samples that one analysis has collected.

use std::collections::VecDeque;

use glam::DMat3;

use crate::base::statistics::BlockAverages;
use crate::space::Domain;

#[derive(Clone, Default)]
pub(in crate::md) struct AnalysisRecord {
    pub blocks: BlockAverages,
    /// For diffusion, the open window; for viscosity, the recent stresses, newest first; for others, the
    /// thinned time series.
    pub history: VecDeque<Vec<f64>>,
    /// The number of times that the analysis has been sampled.
    pub taken: u64,
    /// The number of times that `history` has been halved.
    pub thinnings: u32,
    /// The box at the first sample. If a barostat changes the box, later samples are scaled to this one.
    pub cell: Option<DMat3>,
    /// For viscosity: the correlators of the stress averaged over 2, 4, 8 and more samples.
    pub coarser: Vec<CorrelatorLevel>,
    /// For a profile: the sums that give each bin's velocity and temperature.
    pub velocity_sums: BlockAverages,
    /// For g(r): whether a checkpoint of version 0.1.0 began it. That version counted bonded pairs, so later
    /// samples do too, whatever the scene says.
    pub began_with_bonded: bool,
}

/// One level of a multiple-tau correlator.
#[derive(Clone, Default)]
pub(in crate::md) struct CorrelatorLevel {
    /// The stress autocorrelation, by lag.
    pub blocks: BlockAverages,
    /// The recent stresses, newest first.
    pub history: VecDeque<Vec<f64>>,
    /// A stress from the finer level that waits to be averaged with the next one.
    pub waiting: Option<Vec<f64>>,
}

impl AnalysisRecord {
    /// Adds the current sample's row to a time series. When that has `max_rows`, every second row is dropped,
    /// and from then on only every second sample gets one.
    pub(super) fn add_to_series(&mut self, row: Vec<f64>, max_rows: usize) {
        if self.history.len() == max_rows {
            self.history = self.history.drain(..).step_by(2).collect();
            self.thinnings += 1;
        }
        if self.taken.is_multiple_of(1 << self.thinnings) {
            self.history.push_back(row);
        }
    }

    /// The time series as the rows of a table.
    pub(super) fn series(&self) -> Vec<Vec<Option<f64>>> {
        self.history.iter().map(|row| row.iter().copied().map(Some).collect()).collect()
    }

    /// The box at the first sample, given the scene's box.
    pub(super) fn domain(&self, initial: &Domain) -> Domain {
        initial.with_cell(self.cell.unwrap_or(initial.cell))
    }
}

/// What one frame adds to the record of an analysis.
#[derive(Clone)]
pub(super) struct FrameSample {
    pub values: Vec<f64>,
    /// The time and the value, for an analysis with a time series.
    pub point: Option<[f64; 2]>,
}

impl FrameSample {
    pub(super) fn length(time: f64, length: f64) -> Self {
        Self { values: vec![length], point: Some([time, length]) }
    }

    pub(super) fn add_to(self, record: &mut AnalysisRecord) {
        const MAX_ROWS: usize = 20_000;
        if let Some(point) = self.point {
            record.add_to_series(point.into(), MAX_ROWS);
        }
        record.blocks.add(self.values);
    }
}
