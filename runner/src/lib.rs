//! Whole runs and sweeps: their folders, output files, checkpoints, reports and plots.
//!
//! The engine does the physics, and this crate decides when to write what, and where.
//! It is internal to the `meniscus` program: any release may change it.
#![allow(missing_docs)]

mod plot;
mod report;
mod run;
mod sweep;

pub use plot::{Plot, PlotCurve, svg};
pub use report::html::HtmlPage;
pub use report::{AverageOrigin, StageAverage, averages, with_error};
pub use run::{
    Destination, Minimizing, ResultFile, RunEvent, RunOutcome, WorkDone, check, estimate, resume, run,
    stored_scene, temp_file_beside,
};
pub use sweep::{Sweep, SweepPoint, SweepRun, SweepStatus};
