//! What a viewer needs of the engine: things to draw, from a simulation or from files. It holds no graphics.
//!
//! It is internal: any release may change it.
#![allow(missing_docs)]

mod elements;
mod live;
mod playback;
mod setting;

pub use live::{Live, Saved};
pub use meniscus_kernels::layout::fluid::Form;
pub use meniscus_kernels::layout::paint::{Dot, Dots, Tint};
pub use playback::Playback;
pub use setting::{Role, Setting, Shape, Species};

pub use crate::gpu::SharedMemory;
pub use crate::sketch::{Dials, Framing, Look, Order, Placement, Props, Sketch, TINTS};
use crate::sketch::{paint, sticks, suits};
