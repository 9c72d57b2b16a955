//! The window and the renderer of Meniscus. They draw what the engine sketches and send it commands, and hold no physics.
//!
//! This crate is internal: any release may change it.
#![allow(missing_docs)]

mod camera;
mod encode;
mod film;
mod graphics;
mod overlay;
mod rehearsal;
mod render;
mod session;
mod sharing;
mod source;
mod style;
mod ui;
mod window;

pub use film::{Film, Progress, shoot};
pub use rehearsal::{Rehearsal, rehearse};
pub use source::Opening;
pub use window::Desktop;

/// The name of the adapter that `render` would draw with and whether it is the CPU, or why there is none.
pub fn probe_adapter() -> Result<(String, bool), meniscus_engine::Error> {
    graphics::Graphics::headless().map(|graphics| (graphics.name(), graphics.is_software()))
}
