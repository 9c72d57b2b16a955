//! The window and the renderer of Meniscus. They draw the engine's render frames and send it commands, and
//! hold no physics.
//!
//! This crate is internal: any release may change it.
#![allow(missing_docs)]

mod benchmark;
mod camera;
mod encode;
mod file_dialog;
mod graphics;
mod interop;
mod numbered;
mod offscreen;
mod overlay;
mod render;
mod render_job;
mod session;
mod source;
mod still;
mod style;
mod ui;
mod window;

pub use benchmark::{BenchmarkResult, run_benchmark};
pub use render_job::{RenderJob, RenderProgress, render_to_file};
pub use source::OpenTarget;
pub use still::StillRenderer;
pub use window::Desktop;

/// The name of the adapter that `meniscus render` would use, and whether it is a software rasterizer.
pub fn probe_adapter() -> Result<(String, bool), meniscus_engine::Error> {
    graphics::Graphics::headless().map(|graphics| (graphics.name(), graphics.is_software()))
}
