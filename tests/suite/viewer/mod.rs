//! The viewer: the engine's interactive interface, rendered images, and the window.

mod pictures;
mod steering;
mod window;

use crate::rig::Rig;
use crate::{Needs, Suite};

pub use window::missing_program;

pub fn add_to(suite: &mut Suite) {
    let both = &[Rig::CPU, Rig::CUDA];
    suite.add(&steering::TESTS, both, Needs::Nothing);
    suite.add(&steering::ON_GPU, &[Rig::CUDA], Needs::Nothing);
    suite.add(&pictures::TESTS, both, Needs::Graphics);
    suite.add(&pictures::ON_GPU, &[Rig::CUDA], Needs::Graphics);
    suite.add(&pictures::ONCE, &[Rig::CPU], Needs::Graphics);
    suite.add(&window::TESTS, both, Needs::Display);
}
