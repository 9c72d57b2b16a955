//! The engine of Meniscus: molecular dynamics and SPH fluids from a scene, on an NVIDIA card or on the CPU.
//!
//! ```
//! use meniscus_engine::{Options, Scene, Simulation};
//!
//! let mut scene = Scene::builtin("melt")?;
//! scene.set("fill.0.cells", "[5, 5, 5]")?;
//! let mut simulation = Simulation::new(&scene, &Options::default())?;
//! simulation.advance(100)?;
//! assert!(simulation.measure()?.column("temperature") < Some(1.44));
//! assert_eq!(simulation.snapshot()?.positions().len(), 500);
//! # Ok::<(), meniscus_engine::Error>(())
//! ```
//!
//! Numbers are in the units of `thermo.csv`: SI for a fluid; for molecules reduced, or else nm, ps,
//! g/mol, kJ/mol, K and bar.
//! The CUDA back end needs the `cuda` feature.

mod backend;
mod checkpoint;
mod command;
mod demand;
mod error;
mod formats;
mod formula;
mod frame;
mod geometry;
#[cfg_attr(not(feature = "cuda"), path = "no_gpu.rs")]
mod gpu;
mod machine;
mod md;
mod neighbor;
mod observables;
mod options;
mod plot;
mod prepare;
mod problem;
mod random;
mod report;
mod run;
mod scene;
mod script;
mod simulation;
mod solver;
mod space;
mod sph;
mod statistics;
mod sweep;
mod units;
#[doc(hidden)]
pub mod view;
mod words;

pub use command::Command;
pub use error::Error;
pub use frame::Frame;
pub use observables::Observables;
pub use options::{Backend, Options};
pub use scene::Scene;
pub use simulation::Simulation;

/// What the `meniscus` program needs besides. Any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use crate::backend::{count_cards, probe_card};
    pub use crate::formats::describe;
    pub use crate::machine::{Lack, auto_thresholds, examine_cards, examine_cpu};
    pub use crate::plot::{Plot, svg};
    pub use crate::prepare::{Forecast, check};
    pub use crate::report::{Average, averages, with_error};
    pub use crate::run::{Destination, Event, Outcome, resume, run};
    pub use crate::scene::{BUILTINS, GIANT, schema};
    pub use crate::sweep::{Point, Sweep};
    pub use crate::units::parse_time;
    pub use crate::words::{bytes, counted, grouped, significant};
}
