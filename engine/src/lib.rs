//! The engine of Meniscus: molecular dynamics from a scene, on an NVIDIA card or on the CPU.
//!
//! ```
//! use meniscus_engine::{Options, Scene, Simulation};
//!
//! let mut scene = Scene::builtin("melt")?;
//! scene.set("fill.0.cells", "[5, 5, 5]")?;
//! let mut simulation = Simulation::new(&scene, &Options::default())?;
//! simulation.advance(100)?;
//! assert!(simulation.measure()?.temperature() < 1.44);
//! assert_eq!(simulation.snapshot()?.positions().len(), 500);
//! # Ok::<(), meniscus_engine::Error>(())
//! ```
//!
//! Numbers are in the units of `thermo.csv`: reduced, or else nm, ps, g/mol, kJ/mol, K and bar.
//! The CUDA back end needs the `cuda` feature.

mod backend;
mod error;
mod formats;
mod formula;
mod frame;
mod md;
mod neighbor;
mod observables;
mod options;
mod problem;
mod random;
mod run;
mod scene;
mod simulation;
mod space;
mod units;
mod words;

pub use error::Error;
pub use frame::Frame;
pub use observables::Observables;
pub use options::{Backend, Options};
pub use scene::Scene;
pub use simulation::Simulation;

/// What the `meniscus` program needs besides. Any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use crate::backend::probe_card;
    pub use crate::formats::describe;
    pub use crate::run::{Destination, Event, Outcome, run};
    pub use crate::scene::BUILTINS;
    pub use crate::simulation::{Forecast, check};
    pub use crate::words::{bytes, counted, grouped, significant};
}
