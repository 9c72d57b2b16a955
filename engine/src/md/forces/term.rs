//! What the CPU back end asks of each force term after the pair term.

use std::time::Instant;

use glam::Vec3A;
use meniscus_kernels::layout::{BoxScaling, IntegratorParams, PairForces, Timings};

use super::atom_lookup::{AtomLookup, Coordinates};
use crate::md::reductions::MdReductions;

/// One [`ForceTerm`](meniscus_kernels::layout::ForceTerm) on the CPU. GPU twin: `CudaForceTerm` in
/// `kernels/src/md/term.rs`.
pub(crate) trait CpuForceTerm: Send {
    /// Adds the term's force to each atom's. A measurement also adds each atom's energy, and the term's
    /// energies and virial to the totals.
    fn add_forces(&mut self, inputs: &TermInputs, outputs: &mut TermOutputs);

    /// Follows a barostat's change of the box.
    fn scale_box(&mut self, _scaling: &BoxScaling) {}
}

pub(crate) struct TermInputs<'a> {
    pub lookup: &'a AtomLookup,
    pub coordinates: Coordinates<'a>,
    pub pair: &'a PairForces,
    /// The longest cutoff in model units, which is the unit of length of `coordinates`.
    pub cutoff: f32,
    pub is_measured: bool,
    pub integrator: &'a IntegratorParams,
    pub step: u64,
}

/// The sum of the force terms so far.
pub(crate) struct AtomForces {
    /// By atom index: the three components of the force, and in a measurement the energy.
    pub column: Vec<[f32; 4]>,
    /// The uniform acceleration that cancels PME's net force, so that momentum is conserved.
    pub net_force_correction: Vec3A,
}

pub(crate) struct TermOutputs<'a> {
    pub forces: &'a mut AtomForces,
    pub total: &'a mut MdReductions,
    pub timer: PhaseTimer<'a>,
}

/// Books the time of each phase of a step. All phases of a measurement are booked as measuring.
pub(crate) struct PhaseTimer<'a> {
    timings: &'a mut Timings,
    start: Instant,
    is_measured: bool,
}

impl<'a> PhaseTimer<'a> {
    pub(crate) fn start(timings: &'a mut Timings, is_measured: bool) -> Self {
        Self { timings, start: Instant::now(), is_measured }
    }

    /// Books the time since the last phase ended, and starts the next.
    pub(crate) fn end_phase(&mut self, phase: &'static str) {
        self.timings.end_phase(if self.is_measured { Timings::MEASURING } else { phase }, &mut self.start);
    }
}
