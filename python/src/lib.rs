//! `meniscus._native`, the compiled part of the Python package: the engine, the runner and the renderer behind
//! plain arguments.
//!
//! What users call is in `python/meniscus`, which checks the arguments, takes turns between threads, and answers
//! Ctrl-C. `_native.pyi` there declares this module.

mod arrays;
mod calls;
mod commands;
mod frames;
mod pictures;
mod runs;
mod scene;
mod simulation;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        calls::Machine,
        commands::Command,
        frames::{Frame, Trajectory},
        pictures::Camera,
        runs::{Monitor, command, resume, run, sweep},
        scene::{Scene, builtin_scenes, inline_value},
        simulation::{SavedState, Simulation},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        super::calls::note_first_process();
        Ok(())
    }
}
