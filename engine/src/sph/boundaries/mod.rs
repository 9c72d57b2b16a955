//! What confines and feeds the fluid: walls, solids, inlets and outlets.
//!
//! A solid acts on the fluid in two ways. Its *boundary particles* (`particles.rs`) take part in the pair
//! sums. As an *object* (`objects.rs`), its signed distance stops any particle that would still cross it.
//! Outlets, inlet buffers, damping zones and tools are objects without boundary particles. A rope or a cloth is
//! many small objects (`points.rs`).

pub(super) mod free_bodies;
mod heaps;
pub(super) mod immersion;
pub(super) mod inlets;
pub(super) mod junctions;
pub(super) mod objects;
pub(super) mod openings;
pub(super) mod particles;
pub(super) mod points;
mod seepage;
pub(super) mod solids;
