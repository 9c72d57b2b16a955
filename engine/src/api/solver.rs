//! [`Solver`], the interface that the molecular and the fluid solver both offer to a simulation.

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::{Fault, ParticleColumns, Timings};
use rayon::ThreadPool;

use super::command::Command;
use super::error::{Error, ErrorKind, Result};
use super::frame::Frame;
use super::observables::Observables;
use crate::base::statistics::AnalysisResults;
use crate::ranks::Ranks;
use crate::view::render_frame::{Controls, RenderFrame, RenderRequest};

/// A measured column's unit, and the changes during a stage that are too small to count as drift.
#[derive(Clone, Copy)]
pub struct ColumnScale {
    pub unit: &'static str,
    pub absolute: f64,
    /// As a share of the mean.
    pub relative: f64,
}

/// Why a run cannot continue. The solver turns this into an error that names the step and the cause.
pub(crate) enum Halt {
    /// The back end could not take a step.
    Fault(Fault),
    /// The GPU or its driver failed.
    Device(String),
    /// The solver itself found the cause.
    Explained { cause: String, help: &'static str },
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

#[cfg(feature = "cuda")]
impl From<meniscus_kernels::Error> for Halt {
    fn from(error: meniscus_kernels::Error) -> Self {
        match error {
            meniscus_kernels::Error::Fault(fault) => Self::Fault(fault),
            other => Self::Device(other.to_string()),
        }
    }
}

#[cfg(feature = "wgpu")]
impl From<meniscus_kernels::portable::WgpuError> for Halt {
    fn from(error: meniscus_kernels::portable::WgpuError) -> Self {
        match error {
            meniscus_kernels::portable::WgpuError::Fault(fault) => Self::Fault(fault),
            other => Self::Device(other.to_string()),
        }
    }
}

impl Halt {
    /// Gives every rank the fault of the lowest one that has any. After a failure of its GPU a rank does not take part,
    /// since it is about to end them all.
    pub(crate) fn agree(ranks: &Ranks, outcome: Result<(), Self>) -> Result<(), Self> {
        let own = match outcome {
            Ok(()) => Ok(()),
            Err(Self::Fault(Fault::Unstable { id })) => Err((0, id)),
            Err(Self::Fault(Fault::Escaped { id })) => Err((1, id)),
            Err(Self::Fault(Fault::HaloOverflow)) => Err((2, 0)),
            Err(other) => return Err(other),
        };
        ranks.agree(own).map_err(|(number, id): (usize, u32)| {
            let id = id & !ranks.ghost_bit();
            [Fault::Unstable { id }, Fault::Escaped { id }, Fault::HaloOverflow][number].into()
        })
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        match self {
            Self::Device(_) => ErrorKind::Device,
            Self::Fault(_) | Self::Explained { .. } => ErrorKind::Unstable,
        }
    }
}

/// For failures while a solver is being built, when none exists to diagnose them.
impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        Self::new(
            halt.kind(),
            match halt {
                Halt::Device(message) | Halt::Explained { cause: message, .. } => message,
                Halt::Fault(fault) => format!("the saved state cannot be restored ({fault:?})"),
            },
        )
    }
}

/// The figures that `summary.json` gives for a run so far.
pub struct SolverStats {
    pub particles: u64,
    pub particle_steps: f64,
    pub rebuilds: u64,
    pub peak_device_bytes: u64,
    /// Entries that only this kind of solver has.
    pub extra: Vec<(&'static str, serde_json::Value)>,
}

/// A copy of the particles that any thread can turn into a frame while the run continues. The conversion
/// runs in the given thread pool.
pub(crate) type DeferredFrame = Box<dyn FnOnce(&ThreadPool) -> Result<Frame> + Send>;

/// A back end's copy of the particles and of one vector for each, which any thread can fetch.
pub(crate) type DeferredColumns = Box<dyn FnOnce() -> Result<(ParticleColumns, Vec<[f32; 4]>), Halt> + Send>;

/// What a frame is wanted for.
#[derive(Clone, Copy, PartialEq)]
pub enum FrameRequest {
    /// The caller needs it before the next step.
    Now,
    /// Another thread will make it. A GPU then keeps a copy for that thread, if it has room.
    Later,
    /// The same, but a frame of atoms lacks `velocities`, `forces`, `energies` and `frozen`.
    PositionsLater,
}

pub trait Solver: Send {
    /// Takes up to `steps` steps within one stage. It stops at the first step that reaches the time `until`.
    fn advance(&mut self, steps: u64, until: f64) -> Result<()>;

    /// Measuring, capturing and rendering never affect the trajectory.
    fn measure(&mut self) -> Result<Observables>;
    fn capture(&mut self, request: FrameRequest) -> Result<DeferredFrame>;
    fn render_frame(&mut self, request: &RenderRequest) -> Result<RenderFrame>;
    /// The positions of a frame, if there is a quicker way to them than `capture`.
    fn positions(&mut self) -> Result<Option<Vec<[f64; 3]>>> {
        Ok(None)
    }

    /// The caller has checked that the command is valid for this kind of scene.
    fn apply(&mut self, command: Command) -> Result<()>;
    /// For each column of `thermo.csv`, then of `gauges.csv`. Empty if the solver has no such scales.
    fn column_scales(&self) -> Vec<ColumnScale> {
        Vec::new()
    }

    fn controls(&self) -> Controls;

    /// Replaces every particle's position. They come in id order, in the units of `thermo.csv`.
    /// The caller has checked that the arguments of these three are finite. If one of them refuses its
    /// argument, nothing has changed.
    fn set_positions(&mut self, positions: &[DVec3]) -> Result<()>;
    /// Replaces every particle's velocity, likewise.
    fn set_velocities(&mut self, velocities: &[DVec3]) -> Result<()>;
    /// Replaces the box's edge vectors, which are the columns of `cell`.
    fn set_box(&mut self, cell: DMat3) -> Result<()>;

    fn step(&self) -> u64;
    fn time(&self) -> f64;
    /// The stage of the last step taken, or 0 before the first step.
    fn stage(&self) -> usize;
    fn is_finished(&self) -> bool;
    /// Whether the next step belongs to a minimization.
    fn minimizes_next(&self) -> bool {
        false
    }
    /// During a minimization whose only row of output is its result: whether it has ended, perhaps without a step.
    fn has_minimized(&self) -> Option<bool> {
        None
    }
    /// Whether the next step of a molecular run is in the same stage as the last.
    fn continues_stage(&self) -> bool {
        false
    }
    /// The step at which the run is expected to end.
    fn last_step(&self) -> u64;

    /// The results of a stage's analyses so far.
    fn results(&self, _stage: usize) -> AnalysisResults {
        AnalysisResults::default()
    }

    fn take_warnings(&mut self) -> Vec<String>;
    /// The back end's timings since the last call. A GPU has them only while it is being profiled.
    fn take_timings(&mut self) -> Timings;
    fn stats(&self) -> SolverStats;
}
