//! The viewer: what it asks of the engine, its pictures, and its window.

mod pictures;
mod steering;
mod window;

use crate::rig::Rig;
use crate::{Needs, Suite};

pub use window::missing_program;

pub fn add_to(suite: &mut Suite) {
    let both = &[Rig::CPU, Rig::CUDA];
    suite.add(&steering::TESTS, both, Needs::Nothing);
    suite.add(&steering::ON_A_CARD, &[Rig::CUDA], Needs::Nothing);
    suite.add(&pictures::TESTS, both, Needs::Graphics);
    suite.add(&pictures::ON_A_CARD, &[Rig::CUDA], Needs::Graphics);
    suite.add(&pictures::ONCE, &[Rig::CPU], Needs::Graphics);
    suite.add(&window::TESTS, both, Needs::Display);
}
