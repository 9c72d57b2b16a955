//! The samples that one analysis has collected.

use std::collections::VecDeque;

use glam::DMat3;

use crate::base::statistics::BlockAverages;
use crate::space::Domain;

#[derive(Clone, Default)]
pub(in crate::md) struct AnalysisRecord {
    pub blocks: BlockAverages,
    /// For diffusion, the open window; for viscosity, the recent stresses, newest first; for clusters, the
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
    /// The box at the first sample, given the scene's box.
    pub(super) fn domain(&self, initial: &Domain) -> Domain {
        initial.with_cell(self.cell.unwrap_or(initial.cell))
    }
}
