//! How much memory and work a scene needs, known before anything is allocated.

use crate::problem::Key;

pub(crate) struct Demand {
    pub particles: f64,
    /// In steps of one atom.
    pub work: f64,
    /// In bytes.
    pub on_the_cpu: f64,
    pub on_a_card: f64,
    pub beside_a_card: f64,
    /// The key to blame if it is too much.
    pub largest: Key,
}

impl Demand {
    pub(crate) fn host_bytes(&self, with_card: bool) -> f64 {
        /// The program itself.
        const OVERHEAD: f64 = 15e6;
        OVERHEAD + if with_card { self.beside_a_card } else { self.on_the_cpu }
    }
}
