//! The engine of Meniscus: molecular dynamics and SPH fluids from a scene, on an NVIDIA GPU or on the CPU.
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
//! The GPU back ends need the features `cuda` and `wgpu`. What these pages show stays in every later release.
//! The `internal` feature is for the `meniscus` program alone, and makes no such promise.

// Without it, nothing calls the code that serves the runner and the viewer.
#![cfg_attr(not(feature = "internal"), allow(dead_code, unused_imports))]
// The build without it checks that the public API is documented.
#![cfg_attr(feature = "internal", allow(missing_docs))]

mod api;
mod base;
mod bodies;
mod device;
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod internal;
mod io;
mod md;
mod neighbor;
mod ranks;
mod scene;
mod space;
mod sph;
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod view;
#[cfg(not(feature = "internal"))]
mod view;

pub use api::command::{BodyShape, Command};
pub use api::error::{Error, ErrorKind};
pub use api::frame::Frame;
pub use api::observables::Observables;
pub use api::options::{Backend, Options};
pub use api::saved_state::SavedState;
pub use api::simulation::Simulation;
pub use scene::Scene;
