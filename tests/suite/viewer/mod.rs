//! The viewer: the engine's interactive interface, rendered images, and the window.

mod pictures;
mod steering;
mod window;

use crate::rig::Rig;
use crate::{Needs, Suite};

pub use window::missing_program;

pub fn add_to(suite: &mut Suite) {
    suite.add(&steering::TESTS, &Rig::ALL, Needs::Nothing);
    suite.add(&steering::ON_GPU, &[Rig::CUDA, Rig::WGPU], Needs::Nothing);
    suite.add(&pictures::TESTS, &Rig::ALL, Needs::Graphics);
    suite.add(&pictures::ON_GPU, &[Rig::CUDA, Rig::WGPU], Needs::Graphics);
    suite.add(&pictures::ONCE, &[Rig::CPU], Needs::Graphics);
    suite.add(&window::TESTS, &Rig::ALL, Needs::Display);
}
